#ifndef TRIBUTARY_TESTS_EXECUTORS_TRACED_CODE_H_
#define TRIBUTARY_TESTS_EXECUTORS_TRACED_CODE_H_

#include <atomic>
#include <functional>
#include <vector>

#include "executors/cpu/local_function.h"
#include "executors/plan/schedule.h"
#include "gtest/gtest.h"

// Code on tensors, which the tests both run op by op and trace into a LocalFunction.
namespace tributary {

using Code = std::function<Tensors(const Tensors&)>;

Tensor Random(const Dims& dims, uint64_t seed);

// `code` on float32 arrays of these ranks, whose dimensions only a run knows.
ir::Expr Trace(const std::vector<int>& ranks, const Code& code);

// The gradients of the sum of the squares of what `code` gives, for each of its inputs. It works
// both op by op and while it is traced.
Code Differentiated(Code code);

class LocalFunctions : public testing::Test {
 protected:
  const JobContext job;
  const Invocation invocation;
  const std::atomic<bool> cancelled = false;
  const Context context{job, invocation, cancelled};
};

// `inputs` makes new tensors on each call.
void ExpectTheBitsOfRunningOpByOp(const LocalFunction& function, const Code& code,
                                  const std::function<Tensors()>& inputs, const Context& context);

// Requires a function that is a single segment.
plan::Schedule ScheduleOf(const ir::Expr& function, const Value& arguments);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_EXECUTORS_TRACED_CODE_H_
