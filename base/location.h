#ifndef TRIBUTARY_BASE_LOCATION_H_
#define TRIBUTARY_BASE_LOCATION_H_

#include <memory>
#include <string>

namespace tributary {

// One line of a program. It carries its text so that a worker, which has no source file, can
// still show it.
struct SourceLine {
  std::string file;
  int number = 0;
  std::string text;
};

inline constexpr int kMaxCallsShown = 12;
// What the names of the standard library's files start with.
inline constexpr const char* kLibraryFolder = "<tributary>/";

// A place in a program, with the chain of calls that led there. Cheap to copy.
struct Location {
  std::shared_ptr<const SourceLine> line;  // Null if the place is unknown.
  int column = 0;                          // In bytes, from 1.
  std::shared_ptr<const Location> caller;

  bool known() const { return line != nullptr; }

  // "file:line:column". Requires known().
  std::string ToString() const;

  // The innermost call that is not inside the standard library, or else this place.
  const Location& InProgram() const;

  // The source line and, below it, a caret and `label`. Requires known().
  std::string Excerpt(const std::string& label = "") const;
  // The same place, with its chain of calls going on from `call`. Only the innermost calls of a
  // chain that is too long to show are kept.
  Location CalledFrom(const std::shared_ptr<const Location>& call, int room = kMaxCallsShown) const;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_LOCATION_H_
