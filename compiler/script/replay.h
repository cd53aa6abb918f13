#ifndef TRIBUTARY_COMPILER_SCRIPT_REPLAY_H_
#define TRIBUTARY_COMPILER_SCRIPT_REPLAY_H_

#include <memory>
#include <vector>

#include "compiler/script/script.h"
#include "compiler/workspace/workspace.h"

namespace tributary::script {

// What the steps of a script have made so far in one workspace.
class Replay {
 public:
  struct Variable {
    std::string name;
    frontend::CellPtr cell;
  };

  // The syntax that the workspace's values point to. It must outlive the workspace.
  struct Syntax {
    std::vector<std::unique_ptr<syntax::FunctionDefinition>> functions;
    syntax::Expressions expressions;
  };

  Replay(Workspace& workspace, Syntax& kept) : in(workspace.interpreter()), syntax(kept) {}

  frontend::Objects Values(const std::vector<ValueId>& ids) const {
    frontend::Objects objects;
    objects.reserve(ids.size());
    for (const ValueId id : ids) objects.push_back(values.at(id));
    return objects;
  }

  frontend::Interpreter& in;
  Syntax& syntax;
  frontend::Objects values;
  std::vector<std::shared_ptr<frontend::Frame>> scopes;
  std::vector<Variable> variables;
};

}  // namespace tributary::script

#endif  // TRIBUTARY_COMPILER_SCRIPT_REPLAY_H_
