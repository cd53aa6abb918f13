#include "executors/cpu/routine.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/passes/rewriter.h"

namespace tributary::plan {
namespace {

using Registers = absl::flat_hash_set<Register>;

// The gradient of a dense layer is a product, and one example's factors are far smaller than that.
ir::Expr WithFactors(const ir::Expr& function, std::vector<bool>& is_factored) {
  const std::span<const ir::Binding> bindings = ir::BindingsOf(function);
  ir::ExprMap<const ir::OpCall*> products;
  for (const auto& [pattern, value] : bindings) {
    const auto* call = value.As<ir::OpCall>();
    if (call != nullptr && call->op->primitive->traits.algebra == Algebra::kMatmul &&
        !value.node().touches_secret && call->attributes == Attributes{true, false} &&
        value.type().spec().rank() == 2) {
      products.emplace(pattern, call);
    }
  }
  std::vector<ir::Expr> results;
  for (const ir::Expr& leaf : ir::Leaves(ir::ResultOf(function))) {
    const auto product = products.find(leaf);
    is_factored.push_back(product != products.end());
    if (is_factored.back()) {
      std::ranges::copy(product->second->operands, std::back_inserter(results));
    } else {
      results.push_back(leaf);
    }
  }
  return ir::MakeLambda(
      function.As<ir::Lambda>()->parameter,
      ir::MakeBlock({bindings.begin(), bindings.end()}, ir::MakeStruct(std::move(results))));
}

bool IsStaleness(const ir::Expr& node) { return ir::IsData(node, ir::Data::Source::kStaleness); }

// Whether it is more than one pass over its inputs.
bool IsCostly(const Segment& segment) {
  return std::ranges::any_of(segment.nodes, [](const Segment::Node& node) {
    return node.op != nullptr && node.op->primitive->traits.rows == RowRule::kMatmul;
  });
}

class Lowering {
 public:
  explicit Lowering(Routine& routine) : routine_(routine) {}

  Register RegisterOf(const ir::Expr& leaf) {
    const auto [known, is_new] = registers_.try_emplace(leaf, routine_.registers);
    if (!is_new) return known->second;
    if (const auto* literal = leaf.As<ir::Literal>())
      routine_.constants.emplace_back(known->second, literal->value);
    if (IsStaleness(leaf)) {
      routine_.staleness.push_back(known->second);
    } else if (const auto* data = leaf.As<ir::Data>()) {
      routine_.data.emplace_back(known->second, *data);
    }
    return routine_.registers++;
  }

  std::vector<Register> RegistersOf(const ir::Expr& pattern) {
    std::vector<Register> registers;
    for (const ir::Expr& leaf : ir::Leaves(pattern)) registers.push_back(RegisterOf(leaf));
    return registers;
  }

  // With `awaits_staleness`, it also finds where that is due.
  Block Lower(const ir::Expr& lambda, bool awaits_staleness = false) {
    Block block;
    OpenSegment open;
    for (const ir::Binding& binding : ir::BindingsOf(lambda)) {
      if (awaits_staleness && ir::Contains(binding.value, IsStaleness)) {
        awaits_staleness = false;
        if (!open.nodes.empty() && IsCostly(std::get<Segment>(block.instructions.back().kind)))
          open = {};
        routine_.staleness_due = block.instructions.size() - (open.nodes.empty() ? 0 : 1);
      }
      if (const auto* op = binding.value.As<ir::OpCall>();
          op && !op->op->primitive->evaluate && !binding.value.node().touches_secret) {
        AddOp(binding, WithOwnFill(*op, block, open), block, open);
        if (op->op->primitive->traits.rows == RowRule::kBroadcast &&
            std::ranges::all_of(op->operands,
                                [](const ir::Expr& x) { return x.As<ir::Literal>() != nullptr; })) {
          fills_.emplace(binding.pattern, binding.value);
        }
      } else {
        open = {};
        block.instructions.push_back(LowerOther(binding));
      }
    }
    if (awaits_staleness) routine_.staleness_due = block.instructions.size();
    block.results = UsesOf(ir::ResultOf(lambda));
    return block;
  }

 private:
  // The segment at the end of the block being lowered.
  struct OpenSegment {
    ir::ExprMap<int> nodes;
    // For each node, whether a plan knows its value. It knows shapes, and what is computed from
    // them.
    std::vector<bool> is_static;
  };

  // An op that updates a constant array of an earlier segment would have to copy it. Filling one
  // anew costs less, and shows the plan what is in it.
  ir::OpCall WithOwnFill(ir::OpCall call, Block& block, OpenSegment& open) {
    if (!call.op->primitive->updates_in_place || open.nodes.contains(call.operands[0])) return call;
    const auto fill = fills_.find(call.operands[0]);
    if (fill == fills_.end()) return call;
    call.operands[0] = ir::MakeReference("", fill->second.type());
    AddOp({call.operands[0], fill->second}, *fill->second.As<ir::OpCall>(), block, open);
    return call;
  }

  Uses UsesOf(const ir::Expr& atom) {
    Uses uses;
    for (const Register source : RegistersOf(atom)) uses.push_back({source});
    return uses;
  }

  Instruction LowerOther(const ir::Binding& binding) {
    const auto& [pattern, value] = binding;
    Instruction instruction{.targets = RegistersOf(pattern), .location = value.location()};
    if (const auto* branch = value.As<ir::If>()) {
      instruction.kind = Branch{
          {RegisterOf(branch->condition)}, Lower(branch->then_branch), Lower(branch->else_branch)};
    } else if (const auto* loop = value.As<ir::While>()) {
      for (const ir::Expr& part : {loop->condition, loop->body}) {
        const std::vector<ir::Expr> state = ir::Leaves(*part.As<ir::Lambda>()->parameter);
        for (size_t i = 0; i < state.size(); ++i)
          registers_.emplace(state[i], instruction.targets[i]);
      }
      instruction.kind = Loop{UsesOf(loop->initial), Lower(loop->condition), Lower(loop->body)};
    } else if (const auto* call = value.As<ir::OpCall>()) {
      instruction.kind =
          Evaluation{call->op, call->attributes, UsesOf(ir::MakeStruct(call->operands))};
    } else if (ir::IsPrivate(ir::CalledIntrinsic(value))) {
      instruction.kind = LowerPrivate(value);
    } else {
      instruction.kind = IntrinsicCall{*ir::CalledIntrinsic(value), UsesOf(ir::ArgumentOf(value))};
    }
    return instruction;
  }

  PrivateCall LowerPrivate(const ir::Expr& value) {
    PrivateCall call{*ir::CalledIntrinsic(value), ir::ArgumentOf(value).type()};
    std::vector<ir::Expr> leaves = ir::Leaves(ir::ArgumentOf(value));
    if (call.id != ir::IntrinsicId::kPrivateNoise) {
      call.function = std::make_shared<const Routine>(WithFactors(leaves[0], call.is_factored));
      leaves.erase(leaves.begin());
      leaves.insert(leaves.end(), call.function->captures.begin(), call.function->captures.end());
    }
    call.arguments = UsesOf(ir::MakeStruct(std::move(leaves)));
    return call;
  }

  int NodeOf(const ir::Expr& operand, Segment& segment, OpenSegment& open) {
    const auto [known, is_new] = open.nodes.try_emplace(operand, segment.nodes.size());
    if (!is_new) return known->second;
    Segment::Node& node = segment.nodes.emplace_back(operand.type().spec());
    if (const auto* literal = operand.As<ir::Literal>()) {
      node.constant = literal->value;
    } else {
      node.input = static_cast<int>(segment.inputs.size());
      segment.inputs.push_back({RegisterOf(operand)});
      if (!node.spec.is_static()) segment.open_inputs.push_back(node.input);
    }
    open.is_static.push_back(node.constant.defined());
    return known->second;
  }

  // A size that this segment computes from data ends it, and is an input of the next.
  void AddOp(const ir::Binding& binding, const ir::OpCall& call, Block& block, OpenSegment& open) {
    const size_t arrays = ArrayOperandCount(*call.op, call.operands.size());
    const auto is_computed_from_data = [&](const ir::Expr& size) {
      const auto node = open.nodes.find(size);
      return node != open.nodes.end() && !open.is_static[node->second] &&
             std::get<Segment>(block.instructions.back().kind).nodes[node->second].op != nullptr;
    };
    if (open.nodes.empty() ||
        std::ranges::any_of(call.operands | std::views::drop(arrays), is_computed_from_data)) {
      open = {};
      block.instructions.push_back({Segment{routine_.segments++}});
    }
    auto& segment = std::get<Segment>(block.instructions.back().kind);
    Segment::Node node{.spec = binding.value.type().spec(),
                       .op = call.op,
                       .attributes = call.attributes,
                       .location = binding.value.location(),
                       .target = RegisterOf(binding.pattern)};
    bool is_static = node.spec.is_scalar() && node.spec.dtype != DType::kString;
    for (const ir::Expr& operand : call.operands) {
      const int index = NodeOf(operand, segment, open);
      if (node.operands.size() >= arrays && !open.is_static[index]) {
        segment.sizing_inputs.push_back(segment.nodes[index].input);
        open.is_static[index] = true;
      }
      is_static &= open.is_static[index] || call.op->primitive->reads_shape_only;
      node.operands.push_back(index);
    }
    open.nodes.emplace(binding.pattern, segment.nodes.size());
    open.is_static.push_back(is_static);
    segment.nodes.push_back(std::move(node));
  }

  Routine& routine_;
  ir::ExprMap<Register> registers_;
  ir::ExprMap<ir::Expr> fills_;  // The variables that are a constant, broadcast to a fixed shape.
};

// Goes backward, with the set of registers that are read later, to mark last uses.
class Liveness {
 public:
  void Mark(Block& block, Registers& live) {
    Mark(block.results, live);
    for (Instruction& instruction : std::views::reverse(block.instructions)) {
      std::visit([&](auto& kind) { Mark(kind, instruction, live); }, instruction.kind);
    }
  }

 private:
  static void Mark(Uses& uses, Registers& live) {
    for (Use& use : std::views::reverse(uses)) use.is_last = live.insert(use.source).second;
  }

  static void Define(Instruction& instruction, Registers& live) {
    for (const Register target : instruction.targets) {
      if (live.erase(target) == 0) instruction.released.push_back(target);
    }
  }

  static void Mark(Segment& segment, Instruction& /*instruction*/, Registers& live) {
    for (int i = 0; i < std::ssize(segment.nodes); ++i) {
      if (live.erase(segment.nodes[i].target) > 0) segment.outputs.push_back(i);
    }
    Mark(segment.inputs, live);
  }

  template <typename Call>
  static void Mark(Call& call, Instruction& instruction, Registers& live) {
    Define(instruction, live);
    Mark(call.arguments, live);
  }

  // Adds what `block` reads from outside it and is not yet live, to `reads`.
  static void AddReads(const Block& block, const Registers& live, Registers& defined,
                       Registers& reads) {
    const auto read = [&](const Uses& uses) {
      for (const Use& use : uses) {
        if (!defined.contains(use.source) && !live.contains(use.source)) reads.insert(use.source);
      }
    };
    for (const Instruction& instruction : block.instructions) {
      defined.insert(instruction.targets.begin(), instruction.targets.end());
      if (const auto* segment = std::get_if<Segment>(&instruction.kind)) {
        read(segment->inputs);
        for (const Segment::Node& node : segment->nodes) defined.insert(node.target);
      } else if (const auto* branch = std::get_if<Branch>(&instruction.kind)) {
        read({branch->condition});
        for (const Block* arm : {&branch->then_block, &branch->else_block})
          AddReads(*arm, live, defined, reads);
      } else if (const auto* loop = std::get_if<Loop>(&instruction.kind)) {
        read(loop->initial);
        for (const Block* part : {&loop->condition, &loop->body})
          AddReads(*part, live, defined, reads);
      } else if (const auto* evaluation = std::get_if<Evaluation>(&instruction.kind)) {
        read(evaluation->arguments);
      } else if (const auto* call = std::get_if<PrivateCall>(&instruction.kind)) {
        read(call->arguments);
      } else {
        read(std::get<IntrinsicCall>(instruction.kind).arguments);
      }
    }
    read(block.results);
  }

  // The registers that die in `blocks`, which the instruction then releases.
  static Registers Dying(std::initializer_list<const Block*> blocks, Instruction& instruction,
                         const Registers& live) {
    Registers defined(instruction.targets.begin(), instruction.targets.end());
    Registers dying;
    for (const Block* block : blocks) AddReads(*block, live, defined, dying);
    instruction.released.insert(instruction.released.end(), dying.begin(), dying.end());
    return dying;
  }

  // Each arm may take what dies in the branch, since only one of them runs.
  void Mark(Branch& branch, Instruction& instruction, Registers& live) {
    Define(instruction, live);
    const Registers dying = Dying({&branch.then_block, &branch.else_block}, instruction, live);
    Mark(branch.then_block, live);
    for (const Register source : dying) live.erase(source);
    Mark(branch.else_block, live);
    live.insert(dying.begin(), dying.end());
    branch.condition.is_last = live.insert(branch.condition.source).second;
  }

  // The body may take the state, which it replaces, but nothing else from outside.
  void Mark(Loop& loop, Instruction& instruction, Registers& live) {
    Define(instruction, live);
    live.merge(Dying({&loop.condition, &loop.body}, instruction, live));
    Mark(loop.body, live);
    live.insert(instruction.targets.begin(), instruction.targets.end());
    Mark(loop.condition, live);
    for (const Register target : instruction.targets) live.erase(target);
    Mark(loop.initial, live);
  }
};

}  // namespace

Routine::Routine(const ir::Expr& lambda) {
  const ir::Expr normal = ir::Normalize(lambda, {.memoized_functions = false});
  Lowering lowering(*this);
  if (const auto& parameter = normal.As<ir::Lambda>()->parameter)
    arguments = lowering.RegistersOf(*parameter);
  captures = ir::FreeVariables(normal);
  for (const ir::Expr& capture : captures) arguments.push_back(lowering.RegisterOf(capture));
  body = lowering.Lower(normal, ir::Contains(normal, IsStaleness));

  Registers live;
  for (const auto& [target, value] : constants) live.insert(target);
  for (const auto& [target, source] : data) live.insert(target);
  live.insert(staleness.begin(), staleness.end());
  Liveness().Mark(body, live);
}

}  // namespace tributary::plan
