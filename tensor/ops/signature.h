#ifndef TRIBUTARY_TENSOR_OPS_SIGNATURE_H_
#define TRIBUTARY_TENSOR_OPS_SIGNATURE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tributary {

// How a function takes its arguments, in Python's terms. Ops, built-ins and users' functions all
// have one, so that one binder serves them all.
struct Signature {
  enum class Passing { kPositionalOnly, kEither, kStar, kKeywordOnly, kDoubleStar };

  struct Parameter {
    std::string name;
    Passing passing = Passing::kEither;
    std::string annotation;
    std::optional<std::string> default_text;
  };

  // Reads a declaration in our own source, such as "sum(x, /, axis: Ints = None, *, keep=False)".
  static Signature Parse(std::string_view declaration);

  std::string ToString() const;

  std::string name;
  std::vector<Parameter> parameters;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_SIGNATURE_H_
