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

// What is wrong with a program, or with the values that it met.
//
// Code that reads as mathematics or as typing rules (tensor ops, building blocks, the front end,
// plans) throws this. The entry points of those layers turn it into a Status with Catch.
class Error : public std::exception {
 public:
  // `code` is the word in `error[code]`. The rest is concatenated into the message.
  template <typename... Parts>
  explicit Error(const char* code, const Parts&... message)
      : code_(code), message_(absl::StrCat(message...)) {}

  // Says what to do about it.
  template <typename... Parts>
  Error&& Help(const Parts&... help) && {
    help_ = absl::StrCat(help...);
    return std::move(*this);
  }
  Error&& At(const Location& location) && {
    Locate(location);
    return std::move(*this);
  }

  // The first known location stays, so the innermost handler wins.
  void Locate(const Location& location) {
    if (!location_.known()) location_ = location;
  }
  // For an error in a shared function, whose own locations do not say who called it.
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

  // `file:line:column: error[code]: message`, the line, the calls that led there, and the help.
  std::string Render() const;

 private:
  std::string code_;
  std::string message_;
  std::string help_;
  Location location_;
  std::vector<std::pair<Location, std::string>> marks_;
};

// A command, program or input that is turned down before it runs has this code; exit status 2.
inline constexpr absl::StatusCode kRefused = absl::StatusCode::kInvalidArgument;
// A program that went wrong while it ran has this one. Every code but kRefused is exit status 1.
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

// Runs `function`, and returns its result or, under `code`, the Error that it threw.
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

// Runs `function`, and gives `location` to an Error that leaves it without one.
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
