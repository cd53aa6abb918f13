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
// The prefix of the names of the standard library's files.
inline constexpr const char* kLibraryFolder = "<tributary>/";

// A place in a program, with the chain of calls that led there. Cheap to copy.
struct Location {
  std::shared_ptr<const SourceLine> line;  // Null if the place is unknown.
  int column = 0;                          // In bytes, from 1.
  std::shared_ptr<const Location> caller;

  bool known() const { return line != nullptr; }

  // Whether the place is a layer of an imported model. Its line then has the layer's name as its
  // file, and no number.
  bool is_layer() const { return known() && line->number == 0 && !line->file.empty(); }

  // Returns "file:line:column", or the name of a layer. Requires known().
  std::string ToString() const;

  // Returns the innermost call that is outside the standard library and imported models, or this
  // place if there is none.
  const Location& InProgram() const;

  // Returns the source line, with a caret and `label` below it. Requires known().
  std::string Excerpt(const std::string& label = "") const;
  // Returns this place with `call` added at the outer end of its chain of calls. If the chain is
  // too long to show, only the innermost calls are kept.
  Location CalledFrom(const std::shared_ptr<const Location>& call, int room = kMaxCallsShown) const;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_LOCATION_H_
