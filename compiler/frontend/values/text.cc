#include "compiler/frontend/values/text.h"

#include <array>

#include "compiler/frontend/interpreter/interpreter.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/storage/format.h"

namespace tributary::frontend {
namespace {

class Writer {
 public:
  void Write(const Object& value, bool repr) {
    const NestingGuard guard;
    if (const auto* text = value.As<Str>()) {
      pending_ += repr ? QuoteText(text->text) : text->text;
    } else if (value.As<Tensor>() || AsPlaced(value)) {
      const Tensor x = RequireTensor(value, "what is printed");
      Append(repr && IsText(value) ? Apply("ops.quote", {x}) : Format(x));
    } else if (const Entries* const entries = EntriesOf(value)) {
      Separated("{", entries->keys.size(), "}", [&](size_t i) {
        Write(entries->InOrder().keys[i], true);
        pending_ += ": ";
        Write(entries->values[i], true);
      });
    } else if (ItemsOf(value)) {
      WriteItems(value);
    } else if (const auto* view = value.As<View>()) {
      WriteView(*view);
    } else if (const auto* range = value.As<Range>()) {
      const bool has_step = !range->step.is_dense() || range->step.As<int64_t>() != 1;
      pending_ += "range";
      WriteItems(Tuple{has_step ? Objects{range->start, range->stop, range->step}
                                : Objects{range->start, range->stop}});
    } else if (const auto* annotation = value.As<Annotation>()) {
      pending_ += annotation->type.ToString();
    } else if (value.As<None>()) {
      pending_ += "None";
    } else {
      throw Error("type", Describe(value), " cannot be written as text");
    }
  }

  Tensor Finish() && {
    if (!pending_.empty()) parts_.push_back(Text(pending_));
    return JoinText(parts_);
  }

 private:
  void Append(const Tensor& text) {
    if (text.is_dense()) {
      pending_ += *text.data<std::string>();
      return;
    }
    if (!pending_.empty()) parts_.push_back(Text(std::exchange(pending_, "")));
    parts_.push_back(text);
  }

  void Separated(const std::string& open, size_t count, const char* close,
                 absl::FunctionRef<void(size_t)> write) {
    pending_ += open;
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) pending_ += ", ";
      write(i);
    }
    pending_ += close;
  }

  void WriteView(const View& view) {
    constexpr std::array kOpenings = {"dict_keys([", "dict_values([", "dict_items(["};
    const Entries& entries = EntriesOf(view.dict)->InOrder();
    Separated(kOpenings[static_cast<int>(view.part)], entries.keys.size(), "])", [&](size_t i) {
      const Objects pair = {entries.keys[i], entries.values[i]};
      Write(view.part == View::Part::kItems ? Tuple{pair} : pair[static_cast<int>(view.part)],
            true);
    });
  }

  void WriteItems(const Object& value) {
    const Objects& items = *ItemsOf(value);
    const auto* tuple = value.As<Tuple>();
    const auto* record = tuple ? tuple->record_class.As<RecordClass>() : nullptr;
    const char* const close = !tuple ? "]" : items.size() == 1 && !record ? ",)" : ")";
    Separated(record  ? record->signature.name + "("
              : tuple ? "("
                      : "[",
              items.size(), close, [&](size_t i) {
                if (record) pending_ += record->signature.parameters[i].name + "=";
                Write(items[i], true);
              });
  }

  Tensors parts_;
  std::string pending_;
};

}  // namespace

bool IsText(const Object& value) {
  return value.As<Str>() ||
         (value.As<Tensor>() && value.As<Tensor>()->spec() == TensorSpec{DType::kString});
}

Object FromTensor(const Tensor& tensor) {
  if (tensor.is_dense() && tensor.spec() == TensorSpec{DType::kString})
    return Str{*tensor.data<std::string>()};
  return tensor;
}

Tensor ToText(const Object& value, bool repr) {
  Writer writer;
  writer.Write(value, repr);
  return std::move(writer).Finish();
}

Tensor FormatValue(const Object& value, const std::string& spec) {
  return spec.empty() ? ToText(value, false)
                      : Format(RequireTensor(value, "a formatted value"), spec);
}

Object Concatenate(Interpreter& in, const Tensors& parts) {
  for (const Tensor& part : parts) {
    if (part.is_dense()) in.Charge(std::ssize(*part.data<std::string>()) / 8);
  }
  return FromTensor(JoinText(parts));
}

Objects Characters(const std::string& text) {
  Objects characters;
  for (size_t begin = 0, end = 1; begin < text.size(); ++end) {
    if (end < text.size() && (text[end] & 0xC0) == 0x80) continue;
    characters.emplace_back(Str{text.substr(begin, end - begin)});
    begin = end;
  }
  return characters;
}

}  // namespace tributary::frontend
