// The library headers that nearly every test reaches.
#ifndef TRIBUTARY_BAZEL_PRECOMPILED_TESTING_H_
#define TRIBUTARY_BAZEL_PRECOMPILED_TESTING_H_

#include "gmock/gmock.h"
#include "gtest/gtest.h"

#endif  // TRIBUTARY_BAZEL_PRECOMPILED_TESTING_H_
