#ifndef TRIBUTARY_EXECUTORS_PLAN_TEXT_ROOM_H_
#define TRIBUTARY_EXECUTORS_PLAN_TEXT_ROOM_H_

#include <cstdint>
#include <span>
#include <string>

#include "tensor/storage/spec.h"

namespace tributary::plan {

// The elements of an array, or none unless they are strings.
std::span<const std::string> StringsAt(const void* address, const TensorSpec& spec);

// A kernel that repeats a long string could use up the machine's memory before its result is
// charged. So this throws unless the budget has room for `count` strings, each as long as those of
// the operands are on average.
void RequireRoomForText(std::span<const std::span<const std::string>> operands, int64_t count);

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_TEXT_ROOM_H_
