#ifndef TRIBUTARY_TESTS_TENSOR_OPS_USES_H_
#define TRIBUTARY_TESTS_TENSOR_OPS_USES_H_

#include <map>
#include <string>
#include <vector>

#include "tensor/ops/op.h"

namespace tributary {

// A valid call of an op, on dense tensors.
struct Use {
  const Op* op;
  std::vector<Argument> arguments;
};

// By the name of the op. Those of ragged tensors are not here: they are compared in
// tests/tensor/eager/ and in the samples.
const std::map<std::string, std::vector<Use>>& AllUses();

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_TENSOR_OPS_USES_H_
