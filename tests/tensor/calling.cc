#include "tests/tensor/calling.h"

#include <algorithm>
#include <stdexcept>

#include "base/error.h"
#include "gtest/gtest.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"

namespace tributary {
namespace {

Argument ParseDefault(const std::string& text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text[0] == '\'') return text.substr(1, text.size() - 2);
  if (const std::optional<DType> dtype = DTypeNamed(text)) return *dtype;
  if (text.find_first_of(".e") != std::string::npos) return std::stod(text);
  return int64_t{std::stoll(text)};
}

Argument Converted(const Argument& argument, ArgumentKind kind) {
  if (const auto* integer = std::get_if<int64_t>(&argument)) {
    if (kind == ArgumentKind::kTensor) return Tensor(*integer);
    if (kind == ArgumentKind::kFloat) return static_cast<double>(*integer);
    if (kind != ArgumentKind::kInt) return Converted(Dims{*integer}, kind);
  } else if (const auto* real = std::get_if<double>(&argument)) {
    if (kind == ArgumentKind::kTensor) return Tensor(*real);
  } else if (const auto* dims = std::get_if<Dims>(&argument)) {
    if (kind == ArgumentKind::kShape) return Shape(dims->begin(), dims->end());
    if (kind == ArgumentKind::kPadding) return Padding(Ints(*dims));
  } else if (const auto* text = std::get_if<std::string>(&argument)) {
    if (kind == ArgumentKind::kPadding) return Padding(*text);
  }
  return argument;
}

}  // namespace

Tensor Eval(std::string_view name, const std::vector<Argument>& positional,
            const std::map<std::string, Argument>& keywords) {
  const Op* const op = OpTable::Get().Find(name);
  if (op == nullptr) throw std::logic_error(absl::StrCat("no op is named ", name));
  std::vector<Argument> arguments;
  size_t used = 0;
  for (const Signature::Parameter& parameter : op->signature.parameters) {
    const size_t i = arguments.size();
    const bool named = keywords.contains(parameter.name);
    used += i < positional.size() || named;
    arguments.push_back(Converted(i < positional.size() ? positional[i]
                                  : named               ? keywords.at(parameter.name)
                                                        : ParseDefault(*parameter.default_text),
                                  op->types.at(i).kind));
  }
  EXPECT_EQ(used, positional.size() + keywords.size()) << op->signature.ToString();
  return Call(*op, arguments);
}

Tensor RunGuarded(const Kernel& kernel, const Tensors& inputs, const TensorSpec& result) {
  constexpr int64_t kGuard = 64;
  constexpr char kPoison = 0x7F;
  const auto poisoned = [](DType dtype, int64_t size) {
    Tensor memory = Tensor::Allocate({dtype, {size + kGuard}});
    if (dtype != DType::kString) {
      std::fill_n(memory.mutable_data<char>(), memory.bytes().size(), +kPoison);
    }
    return memory;
  };
  Tensor output = poisoned(result.dtype, result.size());
  Tensor scratch = poisoned(DType::kUint8, kernel.scratch_bytes);
  std::vector<const void*> pointers;
  for (const Tensor& input : inputs) pointers.push_back(input.data());
  kernel.run({pointers.data(), output.mutable_data(), scratch.mutable_data<std::byte>()});
  for (const Tensor& memory : {output, scratch}) {
    EXPECT_TRUE(
        Identical(memory.Rows(memory.size() - kGuard, memory.size()), poisoned(memory.dtype(), 0)))
        << "a kernel wrote out of bounds";
  }
  return output.Rows(0, result.size()).View(result);
}

std::string ErrorCodeOf(const std::function<void()>& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.code();
  }
  return "no error";
}

}  // namespace tributary
