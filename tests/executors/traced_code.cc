#include "tests/executors/traced_code.h"

#include <utility>

#include "base/random.h"
#include "executors/cuda/side_by_side.h"
#include "executors/plan/plan.h"
#include "tensor/autograd.h"
#include "tensor/core_functions.h"

namespace tributary {

Tensor Random(const Dims& dims, uint64_t seed) {
  RandomStream stream(seed);
  std::vector<float> values(Product(dims));
  for (float& value : values) value = static_cast<float>(stream.Normal());
  return Tensor::Of<float>(dims, values);
}

ir::Expr Trace(const std::vector<int>& ranks, const Code& code) {
  std::vector<TensorSpec> specs;
  specs.reserve(ranks.size());
  for (const int rank : ranks) specs.push_back({DType::kFloat32, Dims(rank, kUnknown)});
  return cuda::TraceCode(specs, code);
}

Code Differentiated(Code code) {
  return [code = std::move(code)](const Tensors& given) {
    const bool is_nested = given[0].requires_grad();
    Tensors inputs = given;
    for (Tensor& x : inputs) x = is_nested ? x : x.Detach().set_requires_grad();
    Tensor loss = 0;
    for (const Tensor& y : code(inputs)) loss = loss + Sum(y * y);
    Tensors gradients = Grad(loss, inputs, {.record = is_nested});
    for (Tensor& g : gradients) g = is_nested ? g : g.Detach();
    return gradients;
  };
}

void ExpectTheBitsOfRunningOpByOp(const LocalFunction& function, const Code& code,
                                  const std::function<Tensors()>& inputs, const Context& context) {
  const Tensors expected = code(inputs());
  // Arguments that the caller holds must survive; those that it gives away may be overwritten.
  const Tensors held = inputs();
  Value given = ToValue(inputs());
  const Value results[] = {function.Call(ToValue(held), context),
                           function.Call(std::move(given), context)};
  for (size_t i = 0; i < expected.size(); ++i) {
    for (const Value& result : results) EXPECT_TRUE(Identical(result[i].tensor, expected[i]));
  }
  const Tensors again = inputs();
  for (size_t i = 0; i < held.size(); ++i) EXPECT_TRUE(Identical(held[i], again[i]));
}

plan::Schedule ScheduleOf(const ir::Expr& function, const Value& arguments) {
  const plan::Routine routine(function);
  std::vector<Leaf> registers(routine.registers);
  for (size_t i = 0; i < arguments.size(); ++i) registers[routine.arguments[i]] = arguments[i];
  EXPECT_EQ(routine.body.instructions.size(), 1);
  return plan::Plan(std::get<plan::Segment>(routine.body.instructions[0].kind), registers)
      .schedule();
}

}  // namespace tributary
