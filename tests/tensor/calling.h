#ifndef TRIBUTARY_TESTS_TENSOR_CALLING_H_
#define TRIBUTARY_TESTS_TENSOR_CALLING_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/ops/op.h"

namespace tributary {

// Calls an op as a program would: with keywords, defaults, and numbers in place of tensors.
Tensor Eval(std::string_view name, const std::vector<Argument>& positional,
            const std::map<std::string, Argument>& keywords = {});

// Runs a kernel, and fails the test if it writes past its output or its scratch memory.
Tensor RunGuarded(const Kernel& kernel, const Tensors& inputs, const TensorSpec& result);

// The code of the Error that `function` throws, or "no error".
std::string ErrorCodeOf(const std::function<void()>& function);

#define EXPECT_ERROR(code, ...) EXPECT_EQ(ErrorCodeOf([&] { (void)(__VA_ARGS__); }), code)

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_TENSOR_CALLING_H_
