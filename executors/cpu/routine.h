#ifndef TRIBUTARY_EXECUTORS_CPU_ROUTINE_H_
#define TRIBUTARY_EXECUTORS_CPU_ROUTINE_H_

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/expr.h"
#include "tensor/ops/op.h"

// A local function as instructions over numbered registers, each of which holds one leaf.
namespace tributary::plan {

using Register = int;

struct Use {
  Register source;
  // Nothing reads the register afterwards, so its value may be moved, and overwritten if unique.
  bool is_last = false;
};
using Uses = std::vector<Use>;

// A run of tensor ops whose shapes all follow from those of its inputs and from the values of a
// few of them. It is planned as a whole.
struct Segment {
  // An input, a constant or an op.
  struct Node {
    TensorSpec spec;
    int input = -1;
    Tensor constant;
    const Op* op = nullptr;
    std::vector<int> operands;
    Attributes attributes;
    Location location;
    Register target = -1;
  };

  int id;
  std::vector<Node> nodes;
  Uses inputs;
  std::vector<int> open_inputs;    // The inputs with a dimension that only a run knows.
  std::vector<int> sizing_inputs;  // The inputs whose value is a dimension.
  std::vector<int> outputs;        // The nodes whose targets are read later.
};

struct Instruction;

struct Block {
  std::vector<Instruction> instructions;
  Uses results;
};

struct Branch {
  Use condition;
  Block then_block;
  Block else_block;
};

// The state lives in the instruction's targets.
struct Loop {
  Uses initial;
  Block condition;
  Block body;
};

struct Routine;

// One of the private intrinsics. Its arguments end in the captures of its function, if it has one.
struct PrivateCall {
  ir::IntrinsicId id;
  ir::Type argument;
  std::shared_ptr<const Routine> function;
  // For each array of a contribution: whether the function gives `a` and `b` in place of `aᵀ b`.
  std::vector<bool> is_factored;
  Uses arguments;
};

struct IntrinsicCall {
  ir::IntrinsicId id;
  Uses arguments;
};

// A primitive that has no kernel to plan: it takes a secret, puts a ragged tensor together, or
// looks into one.
struct Evaluation {
  const Op* op;
  Attributes attributes;
  Uses arguments;
};

struct Instruction {
  std::variant<Segment, Branch, Loop, IntrinsicCall, PrivateCall, Evaluation> kind;
  std::vector<Register> targets;
  Location location;
  // Registers that are dead afterwards. Emptying them frees memory, and makes other handles unique.
  std::vector<Register> released;
};

struct Routine {
  // Lowers a local lambda.
  explicit Routine(const ir::Expr& lambda);

  // The free variables of the lambda. They follow the parameter's leaves as arguments.
  std::vector<ir::Expr> captures;
  std::vector<Register> arguments;
  // These registers are never released.
  std::vector<std::pair<Register, Tensor>> constants;
  std::vector<std::pair<Register, ir::Data>> data;
  // The server may step while a client trains, so these are filled as late as can be: before the
  // instruction of the body that has this index.
  std::vector<Register> staleness;
  size_t staleness_due = 0;

  Block body;
  int registers = 0;
  int segments = 0;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_CPU_ROUTINE_H_
