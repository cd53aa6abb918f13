#ifndef TRIBUTARY_EXECUTORS_PLAN_FUSION_H_
#define TRIBUTARY_EXECUTORS_PLAN_FUSION_H_

#include "executors/plan/graph.h"

namespace tributary::plan {

// Marks the nodes that run inside the kernel of their one reader: chains of element-wise ops, and
// products that are only added to something. No bits change. With `keeps_lines`, only the ops of
// one line of source fuse.
void Fuse(Graph& graph, bool keeps_lines);

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_FUSION_H_
