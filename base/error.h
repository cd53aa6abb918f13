#ifndef TRIBUTARY_BASE_ERROR_H_
#define TRIBUTARY_BASE_ERROR_H_

#include <exception>
#include <new>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/location.h"

namespace tributary {

// An exception that describes a fault in a program, or in the values that the program was given.
//
// Code that reads as mathematics or as typing rules (tensor ops, building blocks, the front end,
// plans) throws this. The entry points of those layers turn it into a Status with Catch.
class Error : public std::exception {
 public:
  // `code` is the word in `error[code]`. The rest is concatenated into the message.
  template <typename... Parts>
  explicit Error(const char* code, const Parts&... message)
      : code_(code), message_(absl::StrCat(message...)) {}

  // Adds the `help:` line, which tells the user what to do.
  template <typename... Parts>
  Error&& Help(const Parts&... help) && {
    help_ = absl::StrCat(help...);
    return std::move(*this);
  }
  Error&& At(const Location& location) && {
    Locate(location);
    return std::move(*this);
  }

  // Sets the location unless the error already has one, so the innermost handler wins.
  void Locate(const Location& location) {
    if (!location_.known()) location_ = location;
  }
  // Adds `call` to the chain of calls. A memoized function is compiled once for all of its callers,
  // so its own locations do not say which of them led to the error.
  void CalledFrom(const Location& call) {
    if (location_.known()) location_ = location_.CalledFrom(std::make_shared<const Location>(call));
  }
  // Shows one more source line, with `label` at its caret.
  void Mark(Location location, std::string label) {
    marks_.emplace_back(std::move(location), std::move(label));
  }
  void Prefix(const std::string& text) { message_.insert(0, text); }

  const std::string& code() const { return code_; }
  const Location& location() const { return location_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Returns the text for the user: `file:line:column: error[code]: message`, then the source line,
  // the calls that led there, and the help.
  std::string Render() const;

 private:
  std::string code_;
  std::string message_;
  std::string help_;
  Location location_;
  std::vector<std::pair<Location, std::string>> marks_;
};

// The code for a command, program or input that is rejected before it runs. Its exit status is 2.
inline constexpr absl::StatusCode kRefused = absl::StatusCode::kInvalidArgument;
// The code for a program that fails while it runs. Every code except kRefused has exit status 1.
inline constexpr absl::StatusCode kFailed = absl::StatusCode::kAborted;

template <typename... Parts>
absl::Status Refused(const Parts&... message) {
  return {kRefused, absl::StrCat(message...)};
}

template <typename... Parts>
absl::Status Failed(const Parts&... message) {
  return {kFailed, absl::StrCat(message...)};
}

// Puts `context` in front of a failed status's message.
absl::Status Annotate(const absl::Status& status, const std::string& context);

// Runs `function` and returns its result. If it throws an Error, returns a status with `code`.
template <typename Function, typename Result = std::invoke_result_t<Function>>
auto Catch(absl::StatusCode code, Function&& function)
    -> std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>> {
  try {
    if constexpr (std::is_void_v<Result>) {
      std::forward<Function>(function)();
      return absl::OkStatus();
    } else {
      return std::forward<Function>(function)();
    }
  } catch (const Error& error) {
    return absl::Status(code, error.Render());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

// Runs `function`. If it throws an Error that has no location, the error gets `location`.
template <typename Function>
decltype(auto) Located(const Location& location, Function&& function) {
  try {
    return std::forward<Function>(function)();
  } catch (Error& error) {
    error.Locate(location);
    throw;
  }
}

}  // namespace tributary

#endif  // TRIBUTARY_BASE_ERROR_H_
