#include "base/cgroup.h"

#include <fstream>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/folders.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

class CgroupTest : public testing::Test {
 protected:
  // A `$` in `text` stands for the test's folder.
  void Write(const std::string& name, std::string_view text) const {
    const std::filesystem::path file = folder_.path() / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << absl::StrReplaceAll(text, {{"$", folder_.path().string()}});
  }

  CgroupLimits Read() const { return CgroupLimits::Read(folder_.path() / "self"); }

 private:
  const TemporaryFolder folder_ = TemporaryFolder::Create().value();
};

TEST_F(CgroupTest, Version2HasTheTightestLimitsOfTheGroupAndItsAncestors) {
  Write("self/cgroup", "0::/slurm/job/step\n");
  Write("self/mountinfo", "30 23 0:26 / $/a\\040b rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  Write("a b/slurm/memory.max", "9000\n");
  Write("a b/slurm/job/memory.max", "4000\n");
  Write("a b/slurm/job/cpu.max", "max 100000\n");
  Write("a b/slurm/job/step/memory.max", "max\n");
  Write("a b/slurm/job/step/cpu.max", "250000 100000\n");
  Write("a b/slurm/other/memory.max", "1\n");
  EXPECT_EQ(Read().memory_bytes, 4000);
  EXPECT_EQ(Read().cores, 3);
}

TEST_F(CgroupTest, Version1HasAGroupForEachController) {
  Write("self/cgroup", "4:memory:/job/step\n3:cpu,cpuacct:/other\n0::/\n");
  Write("self/mountinfo",
        "31 25 0:27 / $/memory rw - cgroup cgroup rw,memory\n"
        "32 25 0:28 / $/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  Write("memory/job/memory.limit_in_bytes", "8192\n");
  Write("memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
  Write("cpu/cpu.cfs_quota_us", "-1\n");
  Write("cpu/cpu.cfs_period_us", "100000\n");
  Write("cpu/other/cpu.cfs_quota_us", "200000\n");
  Write("cpu/other/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(Read().memory_bytes, 8192);
  EXPECT_EQ(Read().cores, 2);
}

TEST_F(CgroupTest, AContainerMountsItsOwnGroup) {
  Write("self/cgroup", "4:memory:/docker/abc\n");
  Write("self/mountinfo", "31 25 0:27 /docker/abc $/memory ro - cgroup cgroup rw,memory\n");
  Write("memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(Read().memory_bytes, 4096);
  EXPECT_EQ(Read().cores, INT64_MAX);
}

TEST_F(CgroupTest, WithoutGroupsThereIsNoLimit) { EXPECT_EQ(Read().memory_bytes, INT64_MAX); }

}  // namespace
}  // namespace tributary
