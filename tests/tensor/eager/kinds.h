#ifndef TRIBUTARY_TESTS_TENSOR_EAGER_KINDS_H_
#define TRIBUTARY_TESTS_TENSOR_EAGER_KINDS_H_

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"

// Kinds and modes that tests share.
namespace tributary {

using Names = std::vector<std::string>;

// A mode that notes each op, and then declines it or passes it on.
class Spy : public Mode {
 public:
  explicit Spy(bool passes_on = false) : passes_on_(passes_on) {}

  Handled Handle(const BoundOp& call) override {
    names_.push_back(call.name());
    return passes_on_ ? Handled(call.PassOn()) : std::nullopt;
  }
  const Names& names() const { return names_; }

 private:
  bool passes_on_;
  Names names_;
};

// Hides its elements from the library, as a secret tensor does, and has the required ops alone.
class Sealed : public KindOf<Sealed> {
 public:
  explicit Sealed(Tensor inside) : inside_(std::move(inside)) {}

  static Tensor Seal(const Tensor& x) {
    return Tensor::OfKind(x.spec(), std::make_shared<Sealed>(x.Detach()));
  }
  static Tensor Open(const Tensor& x) { return x.kind<Sealed>() ? x.kind<Sealed>()->inside_ : x; }

  std::string name() const override { return "sealed"; }
  Handled Handle(const BoundOp& call, Kinds /*kinds*/) const override {
    static const Names& required = *new Names(RequiredOps());
    if (!std::ranges::binary_search(required, call.name())) return std::nullopt;
    const Tensor result = call.Map(Open).Restart()[0];
    return IsFloating(result.dtype()) || result.rank() > 0 ? Seal(result) : result;
  }

 private:
  Tensor inside_;
};

// Wraps all that is computed from it.
struct Marked : KindOf<Marked> {
  static Tensor Mark(const Tensor& x) { return x.Wrap(std::make_shared<Marked>()); }

  std::string name() const override { return "marked"; }
  Handled Handle(const BoundOp& call, Kinds /*kinds*/) const override {
    return call.op().primitive ? Handled(Mark(call.PassOn()[0])) : std::nullopt;
  }
};

// What `function` throws, as a user sees it, or "no error".
inline std::string MessageOf(const std::function<void()>& function) {
  const absl::Status status = Catch(kRefused, function);
  return status.ok() ? "no error" : std::string(status.message());
}

#define EXPECT_MESSAGE(text, ...) \
  EXPECT_THAT(MessageOf([&] { (void)(__VA_ARGS__); }), testing::HasSubstr(text))

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_TENSOR_EAGER_KINDS_H_
