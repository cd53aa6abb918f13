#include "compiler/frontend/values/tree_template.h"

#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/text.h"
#include "compiler/ir/blocks.h"
#include "tensor/ragged/kind.h"

namespace tributary::frontend {

bool IsTraced(const Object& leaf) {
  const auto* x = leaf.As<Tensor>();
  // No building block holds the size of a ragged axis.
  return leaf.As<Opaque>() || (x && !x->is_dense() && !x->kind<ragged::Size>());
}

TreeTemplate::TreeTemplate(Interpreter& in, const Object& tree, bool (*is_hole)(const Object&))
    : in_(in), is_hole_(is_hole), holes_(ir::MakeStruct({})) {
  std::vector<ir::Expr> holes;
  tree_ = MapTrees(in, {tree}, [&](const Objects& leaf) {
    if (is_hole(leaf[0])) holes.push_back(Pack(leaf[0]).expr);
    return leaf[0];
  });
  holes_ = ir::MakeStruct(std::move(holes));
}

Object TreeTemplate::Fill(const ir::Expr& values) const {
  const std::vector<ir::Expr> leaves = ir::Leaves(values);
  size_t next = 0;
  return MapTrees(in_, {tree_}, [&](const Objects& leaf) -> Object {
    if (!is_hole_(leaf[0])) return leaf[0];
    const auto* opaque = leaf[0].As<Opaque>();
    return opaque ? Opaque{leaves[next++], opaque->member}
                  : FromTensor(ir::ToTensor(leaves[next++]));
  });
}

}  // namespace tributary::frontend
