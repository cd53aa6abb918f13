#include "compiler/frontend/interpreter/interpreter.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/computation.h"
#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/layout.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

constexpr int kDeepestSearch = 8;

bool TakesFieldsByName(const Builtin& function) {
  const std::string& name = function.signature.name;
  return name == "getattr" || name == "hasattr" || name == "isinstance" || name == "_replace" ||
         name == "federated_map";
}

void NoteWhole(const Object& record_class, bool is_in_library) {
  const auto* record = record_class.As<RecordClass>();
  if (record != nullptr && record->use && (!is_in_library || record->use->counts_library))
    record->use->is_whole = true;
}

void NoteWhole(const Layout& layout, bool is_in_library) {
  NoteWhole(layout.record_class, is_in_library);
  for (const Layout& child : layout.children) NoteWhole(child, is_in_library);
}

}  // namespace

std::shared_ptr<Frame> Interpreter::NewFrame(std::shared_ptr<Frame> enclosing,
                                             const std::vector<std::string>& names) {
  Charge(std::ssize(names));
  auto frame = std::make_shared<Frame>(std::move(enclosing));
  for (const std::string& name : names) frame->cells.emplace(name, store_.NewCell({}, name));
  return frame;
}

const CellPtr* Interpreter::Resolve(const std::string& name) const {
  bool global = false;
  for (const Frame* frame = frame_.get(); frame != nullptr; frame = frame->enclosing.get()) {
    global |= frame->body != nullptr && frame->body->globals.contains(name);
    const CellPtr* const cell = global && frame->enclosing ? nullptr : frame->Find(name);
    if (cell != nullptr) return cell;
  }
  return nullptr;
}

void Interpreter::SetVariable(const std::string& name, Object value) {
  frame_->captors += value.As<Function>() || value.As<Partial>() || value.As<Builtin>() ||
                     value.As<Range>() || value.As<SliceIndex>() || value.As<Iterator>() ||
                     value.As<Generator>() || value.As<Batches>();
  const CellPtr* const cell = Resolve(name);
  if (cell == nullptr)
    throw Error("unbound-name", "there is no outer variable '", name, "' to assign");
  if (IsTraced(value)) builder_.Suggest(Pack(value).expr, name);
  store_.Write(*cell, std::move(value));
}

std::shared_ptr<Frame> Interpreter::RunModule(const syntax::Body& body) {
  const auto entered = Enter(NewFrame(nullptr, body.locals));
  Execute(body.statements);
  return frame_;
}

Object Interpreter::EvaluateIn(std::shared_ptr<Frame> frame, const syntax::Expression& expression) {
  const auto entered = Enter(std::move(frame));
  return Evaluate(expression);
}

Object Interpreter::Call(const Object& callee, Arguments arguments) {
  const absl::Cleanup ascend = [this] { --nesting_; };
  ++nesting_;
  Charge(std::ssize(arguments.positional) + std::ssize(arguments.keywords));
  if (const auto* function = callee.As<Function>()) {
    return memoized_calls_.Call(
        callee, BindArguments(function->definition->signature, std::move(arguments), store_));
  }
  const auto* builtin = callee.As<Builtin>();
  if (callee.As<OpFunction>() || (builtin && !TakesFieldsByName(*builtin))) {
    for (const Object& argument : arguments.positional) NoteWholeUseWithin(argument);
    for (const auto& [name, argument] : arguments.keywords) NoteWholeUseWithin(argument);
  }
  if (builtin && builtin->call) {
    return builtin->call(*this, BindArguments(builtin->signature, std::move(arguments), store_));
  }
  if (const auto* op = callee.As<OpFunction>()) return CallOp(*this, *op->op, std::move(arguments));
  if (const auto* partial = callee.As<Partial>()) {
    Arguments all{partial->positional, partial->keywords};
    all.positional.insert(all.positional.end(), arguments.positional.begin(),
                          arguments.positional.end());
    for (auto& keyword : arguments.keywords) {
      std::erase_if(all.keywords,
                    [&](const auto& earlier) { return earlier.first == keyword.first; });
    }
    all.keywords.insert(all.keywords.end(), arguments.keywords.begin(), arguments.keywords.end());
    return Call(partial->function, std::move(all));
  }
  if (const auto* record = callee.As<RecordClass>()) {
    Objects fields = BindArguments(record->signature, std::move(arguments), store_);
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!fields[i].defined()) fields[i] = record->defaults[i];
    }
    return Tuple{std::move(fields), callee};
  }
  if (const auto* method = callee.As<Descriptor>();
      method && method->kind == Descriptor::Kind::kStatic) {
    return Call(method->function, std::move(arguments));
  }
  if (const Object method = CallMethodOf(*this, callee); method.defined())
    return Call(method, std::move(arguments));
  if (callee.As<Computation>()) return CallComputation(*this, callee, std::move(arguments));
  if (const auto* annotation = callee.As<Annotation>();
      annotation && annotation->type.is_tensor()) {
    const Signature signature = Signature::Parse(annotation->type.ToString() + "(x, /)");
    return Convert(*this, BindArguments(signature, std::move(arguments), store_)[0],
                   annotation->type.spec());
  }
  throw Error("call", Describe(callee), " cannot be called");
}

Object Interpreter::CallBound(const Function& function, const Objects& arguments) {
  const syntax::FunctionDefinition& definition = *function.definition;
  if (call_depth_ >= kMaxCallDepth) {
    throw Error("limit", "calls nest more than ", kMaxCallDepth, " deep")
        .Help("recursion must end at compile time; write a loop if it depends on run-time values");
  }
  const auto entered = Enter(NewFrame(function.enclosing, definition.body.locals));
  frame_->body = &definition.body;
  frame_->result = store_.NewCell(Unset{});
  for (size_t i = 0; i < arguments.size(); ++i) {
    SetVariable(definition.signature.parameters[i].name,
                arguments[i].defined() ? arguments[i] : function.defaults[i]);
  }
  // A computation is called by the compiler, so it has no calling line in the program.
  const bool has_caller = call_depth_ > 0 || !builder_.in_scope();
  const absl::Cleanup leave = [this, outer = caller_] {
    --call_depth_;
    caller_ = outer;
  };
  ++call_depth_;
  if (has_caller) caller_ = std::make_shared<const Location>(builder_.location());

  control_.Then(Execute(definition.body.statements), Exit::kNext, [this] {
    store_.Write(frame_->result, None{});
    return Flow::Of(Exit::kReturn);
  });
  if (const auto* unusable = frame_->result->value().As<Unusable>()) {
    throw Error(unusable->code, "what ", definition.signature.name, " returns ", unusable->reason)
        .At({definition.location.line, definition.location.column, caller_})
        .Help("return values of one type and shape on every path");
  }
  return frame_->result->value();
}

Object Interpreter::Isolated(absl::FunctionRef<Object()> code) {
  const Store::Region region(store_);
  Object result = code();
  if (!region.changes().empty()) {
    throw Error("mutation",
                "this function changes a variable, list, dict or iterator from outside it")
        .Help("it runs elsewhere, or many times, so return the new value instead");
  }
  return result;
}

Key Interpreter::NextKey() {
  if (!builder_.in_scope() && !seed_) {
    throw Error("scope", "a random draw needs a run's seed")
        .Help("move it inside a function that a computation calls");
  }
  memoized_calls_.Forbid();
  Tensor key = seed_ ? Tensor::Scalar(*seed_) : ir::ToTensor(ir::MakeData(ir::Data::Source::kKey));
  key = FoldKey(key, draws_++);
  for (const Tensor& counter : control_.counters()) key = FoldKey(key, counter);
  return {key};
}

void Interpreter::NoteInferredParameter(const std::shared_ptr<FieldUse>& use) {
  use->counts_library = true;
  inferred_parameters_.push_back(use);
}

void Interpreter::NoteWholeUse(const Object& value) const {
  if (const auto* tuple = value.As<Tuple>()) NoteWhole(tuple->record_class, is_in_library());
}

void Interpreter::NoteWholeUseWithin(const Object& value, int depth) const {
  if (std::ranges::all_of(inferred_parameters_, &FieldUse::is_whole)) return NoteWholeUse(value);
  if (const auto* placed = value.As<Opaque>()) return NoteWhole(placed->member, is_in_library());
  if (const Grown* const grown = GrownOf(value))
    return NoteWhole(grown->item.layout, is_in_library());
  NoteWholeUse(value);
  const Entries* const entries = EntriesOf(value);
  const Objects* const parts = entries != nullptr ? &entries->values : ItemsOf(value);
  if (parts == nullptr) return;
  // A list may contain itself, so the search gives up and keeps every field.
  if (depth == kDeepestSearch) {
    for (const auto& use : inferred_parameters_) use->is_whole = true;
    return;
  }
  for (const Object& part : *parts) NoteWholeUseWithin(part, depth + 1);
}

void Interpreter::Charge(int64_t steps) {
  if (nesting_ > kMaxNesting) throw Error("limit", "calls and expressions nest too deeply");
  steps_ += std::min(steps, kMaxSteps + 1);
  if (steps_ > kMaxSteps) {
    throw Error("limit", "compiling takes more than ", kMaxSteps, " steps")
        .Help(
            "a loop at module level, or over lists, runs at compile time; use arrays inside a "
            "computation");
  }
}

void Interpreter::Check(const Tensor& condition, absl::FunctionRef<Tensor()> message) {
  control_.Branch(
      condition, [] { return Flow::Of(Exit::kNext); },
      [&] {
        const Tensor text = message();
        if (!builder_.in_scope() && text.is_dense())
          throw Error("assert", *text.data<std::string>());
        builder_.Call(ir::IntrinsicId::kFail, ir::ToExpr(text));
        return Flow::Of(Exit::kNext);
      });
}

}  // namespace tributary::frontend
