#include "compiler/reference/reference.h"

#include "base/files.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

TEST(Reference, TheGeneratedFilesAreUpToDate) {
  for (const auto& [path, content] : GeneratedFiles()) {
    EXPECT_TRUE(ReadFile(path, 1 << 20).value_or("") == content)
        << path << ": run ./bazelw run //compiler/reference:write";
  }
}

}  // namespace
}  // namespace tributary
