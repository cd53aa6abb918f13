#include "executors/cuda/lowering/kernel_text.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tributary::cuda {

using Column = Stretch::Column;

std::string_view TypeName(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return "bool";
    case DType::kUint8:
      return "uint8_t";
    case DType::kInt32:
      return "int32_t";
    case DType::kInt64:
      return "int64_t";
    case DType::kBFloat16:
      return "BFloat16";
    case DType::kFloat16:
      return "Float16";
    case DType::kFloat32:
      return "float";
    case DType::kFloat64:
      return "double";
    case DType::kString:
      break;
  }
  return "void";
}

std::string CallText(std::string_view function, std::initializer_list<std::string_view> arguments) {
  return absl::StrCat(function, "(", absl::StrJoin(arguments, ", "), ")");
}

std::string StructText(std::string_view type, std::initializer_list<std::string_view> fields) {
  return absl::StrCat(type, "{", absl::StrJoin(fields, ", "), "}");
}

std::string KernelText::AddWord(Word value) {
  words_.push_back(value);
  return absl::StrCat("a.words[", words_.size() - 1, "]");
}

std::string KernelText::Int(int64_t value) { return CallText("int", {AddWord(value)}); }
std::string KernelText::Long(int64_t value) { return CallText("int64_t", {AddWord(value)}); }
std::string KernelText::Cell(int column) { return absl::StrCat("row[", AddWord(column), "]"); }

std::string KernelText::Divisor(int64_t value) {
  const auto divisor = static_cast<Word>(value);
  const Word multiplier = ((std::bit_ceil(divisor) - divisor) << 32) / divisor + 1;
  return StructText("Divisor", {AddWord(multiplier << 32 | divisor)});
}

std::string KernelText::Length(const OpUse& use, int operand, int axis) {
  const int node = use.operand(operand);
  if (axis > 0 || !builder_.sources().assignments[node].has_own_rows)
    return Long(use.site().dims(operand)[axis]);
  return CallText("int64_t", {Cell(builder_.ColumnOf(Column::kRows, node))});
}

std::string KernelText::Guard(const OpUse& use) {
  const std::string flag = Cell(builder_.ColumnOf(Column::kFlag));
  const std::string launch = Cell(builder_.ColumnOf(Column::kLaunch));
  const std::string op = AddWord(builder_.sources().culprit_of(use.graph.node(use.node)));
  const std::string name = absl::StrCat("guard", variables_++);
  absl::StrAppend(&declarations_, "const Guard ", name, "{{Locate<Word>(", flag,
                  ", kFlagWords), kFlagWords}, ", launch, " << 32 | ", op, "};\n");
  return name;
}

std::string KernelText::Span(StretchBuilder::Buffer buffer, std::string_view type, bool is_in_step,
                             absl::FunctionRef<std::string()> count) {
  const auto known = std::ranges::find(accesses_, buffer, &StretchBuilder::Access::buffer);
  const std::string name = absl::StrCat("x", known - accesses_.begin());
  if (known != accesses_.end()) {
    known->is_in_step &= is_in_step;
    return name;
  }
  accesses_.push_back({buffer, words_.size(), is_in_step});
  const std::string place = AddWord(0);
  absl::StrAppend(&declarations_, "const auto ", name, " = SpanAt<", type, ">(row, ", place, ", ",
                  count(), ");\n");
  return name;
}

std::string KernelText::SpanOf(int node, bool is_in_step) {
  const TensorSpec& spec = builder_.sources().graph[node].spec();
  const Assignment& own = builder_.sources().assignments[node];
  const std::string type = absl::StrCat("const ", TypeName(spec.dtype));
  if (own.is_number) {
    return absl::StrCat("Span<", type, ">{reinterpret_cast<", type, "*>(&",
                        Cell(builder_.ColumnOf(Column::kNumber, node)), "), 1}");
  }
  return Span(builder_.BufferOf(node), type, is_in_step, [&] {
    if (!own.has_own_rows) return Long(spec.size());
    const std::string rows = Cell(builder_.ColumnOf(Column::kRows, node));
    return absl::StrCat(rows, " * ", Long(Product(std::span(spec.dims).subspan(1))));
  });
}

std::string KernelText::Memory(int node) { return SpanOf(node, false); }

std::string KernelText::Scratch(StretchBuilder::Buffer buffer, std::string_view type, int64_t count,
                                bool writes) {
  return Span(buffer, absl::StrCat(writes ? "" : "const ", type), false,
              [&] { return Long(count); });
}

std::string KernelText::Result() {
  const TensorSpec& spec = builder_.sources().graph[builder_.root()].spec();
  return Scratch(builder_.BufferOf(builder_.root()), TypeName(spec.dtype), spec.size(), true);
}

std::string KernelText::Let(std::string_view type, std::string_view value) {
  const std::string name = absl::StrCat("v", variables_++);
  absl::StrAppend(&scopes_.back().statements, "  const ", type, " ", name, " = ", value, ";\n");
  return name;
}

// Unless a lambda is inlined, the kernel's arguments are copied to each thread's stack for it.
std::string KernelText::Lambda(std::string_view parameters, absl::FunctionRef<std::string()> body) {
  scopes_.emplace_back();
  const std::string result = body();
  const std::string text = absl::StrCat("[&](", parameters, ") __attribute__((always_inline)) {\n",
                                        scopes_.back().statements, "  return ", result, ";\n}");
  scopes_.pop_back();
  return text;
}

std::string KernelText::Read(int node, const std::string& position) {
  if (const auto known = scopes_.back().elements.find({node, position});
      known != scopes_.back().elements.end()) {
    return known->second;
  }
  const std::string element =
      builder_.sources().assignments[node].is_fused
          ? Compute(node, position)
          : Let("auto", absl::StrCat(SpanOf(node, position == "i"), "[", position, "]"));
  return scopes_.back().elements[{node, position}] = element;
}

std::string KernelText::Compute(int node, const std::string& position) {
  const PlanSources& sources = builder_.sources();
  const std::string value = node == builder_.anchor() ? anchor_value_
                                                      : sources.assignments[node].kernel->element(
                                                            *this, {sources.graph, node}, position);
  return Let(TypeName(sources.graph[node].spec().dtype), value);
}

std::string KernelText::Reader(int node) {
  return Lambda("int j", [&] { return Read(node, "j"); });
}

std::string KernelText::Finish(std::string_view value) {
  anchor_value_ = value;
  return Lambda("int i, auto total", [&] { return Compute(builder_.root(), "i"); });
}

std::string KernelText::Strided(const std::string& position, const Dims& dims,
                                const Dims& strides) {
  struct Run {
    int64_t size, stride;
  };
  // Axes that follow each other in memory count as one. The innermost comes first.
  std::vector<Run> runs;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().size * runs.back().stride) {
      runs.back().size *= dims[axis];
    } else {
      runs.push_back({dims[axis], strides[axis]});
    }
  }
  std::vector<std::string> terms;
  int64_t inner = 1;
  for (const Run& run : runs) {
    const int64_t below = std::exchange(inner, inner * run.size);
    if (run.stride == 0) continue;
    std::string index = position;
    if (below > 1) index = CallText(Divisor(below) + ".Quotient", {index});
    if (&run != &runs.back()) index = CallText(Divisor(run.size) + ".Remainder", {index});
    terms.push_back(run.stride == 1 ? index : absl::StrCat(index, " * ", Int(run.stride)));
  }
  if (terms.empty()) return "0";
  return terms.size() == 1 && terms[0] == position ? position
                                                   : Let("int", absl::StrJoin(terms, " + "));
}

void KernelText::End(int64_t blocks, int threads, std::string_view statement) {
  builder_.Add(
      {.source = absl::StrCat(
           "#include \"executors/cuda/kernels/all.h\"\nusing namespace tributary;\n"
           "using namespace kernels;\nextern \"C\" __global__ void __launch_bounds__(",
           threads, ") Run(const __grid_constant__ Arguments<", words_.size(),
           "> a) {\nconst Word* const row = a.Row();\n", declarations_, statement, ";\n}\n"),
       .blocks = static_cast<int>(blocks),
       .threads = threads,
       .words = std::move(words_)},
      std::move(accesses_));
}

void KernelText::EndLoop(int64_t count, std::string_view element, std::string_view out,
                         std::string_view place, std::string_view prefix) {
  const std::string statement =
      absl::StrCat(prefix, CallText("Loop", {Int(count), element, place, out}));
  End(DivideUp(count, kernels::kThreads * kernels::kLoopElements), kernels::kThreads, statement);
}

}  // namespace tributary::cuda
