#include "compiler/source/source.h"

#include "base/error.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/rejoin.h"
#include "compiler/passes/rewriter.h"
#include "compiler/source/function_writer.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

using source::FunctionWriter;

class FileWriter {
 public:
  explicit FileWriter(const Program& program) : program_(program) {}

  std::string Write() && {
    if (!program_.parameters().empty()) text_ += "\n";
    for (const Program::Parameter& parameter : program_.parameters()) Declare(parameter);
    for (const ir::Entry& entry : program_.entries()) {
      const ir::Expr lambda = ir::Rejoin(entry);
      DefineCallees(lambda);
      FunctionWriter::Parameters parameters;
      const std::optional<ir::Expr>& whole = lambda.As<ir::Lambda>()->parameter;
      for (const ir::Entry::Parameter& parameter : entry.parameters()) {
        parameters.emplace_back(parameter.name, entry.parameters().size() == 1
                                                    ? *whole
                                                    : ir::Select(*whole, std::ssize(parameters)));
      }
      text_ += "\n\n" + FunctionWriter(globals_, lambda).Computation(entry.name(), parameters);
    }
    return std::move(text_);
  }

 private:
  void Declare(const Program::Parameter& parameter) {
    const auto number = [](const Tensor& x) { return source::LiteralOf(ir::MakeLiteral(x)).text; };
    const std::string name = globals_.parameters[parameter.name] =
        globals_.names.Fresh(parameter.name);
    absl::StrAppend(&text_, name, " = tb.param(", QuoteText(parameter.name), ", ",
                    number(parameter.default_value), ", range=(", number(parameter.low), ", ",
                    number(parameter.high), "))\n");
  }

  // Finds the memoized functions that `lambda` calls. Each comes after those that it calls itself.
  void DefineCallees(const ir::Expr& lambda) {
    ir::ForEachChild(lambda, [this](const ir::Expr& child) {
      if (!ir::IsMemoizedFunction(child)) return DefineCallees(child);
      if (globals_.functions.contains(child)) return;
      const ir::Expr normal = ir::Normalize(child);
      DefineCallees(normal);
      const std::string name = globals_.functions[child] =
          globals_.names.Fresh(child.As<ir::Lambda>()->name);
      text_ += "\n\n" + FunctionWriter(globals_, normal).MemoizedFunction(name);
    });
  }

  const Program& program_;
  source::Globals globals_;
  std::string text_ = "import tributary as tb\n";
};

}  // namespace

absl::StatusOr<std::string> ToSource(const Program& program) {
  return Catch(kRefused, [&] { return FileWriter(program).Write(); });
}

}  // namespace tributary
