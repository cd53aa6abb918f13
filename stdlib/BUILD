load("//bazel:cc.bzl", "cc_library")

filegroup(
    name = "sources",
    srcs = glob(["**/*.py"]),
    visibility = ["//tests:__subpackages__"],
)

# Embeds each module's source as a string, so that the commands need no files beside them. A module
# is named after its file alone, whatever its folder, so no two files may have the same name.
genrule(
    name = "embed",
    srcs = [":sources"],
    outs = ["modules.cc"],
    cmd = """{
      echo '#include "stdlib/modules.h"'
      echo 'const std::map<std::string, std::string_view>& tributary::StandardLibrary() {'
      echo 'static const std::map<std::string, std::string_view> modules = {'
      for file in $(SRCS); do
        printf '{"%s", R"module(' "$$(basename "$$file" .py)"
        cat "$$file"
        echo ')module"},'
      done
      echo '}; return modules; }'
    } > $@""",
)

cc_library(
    name = "stdlib",
    srcs = ["modules.cc"],
    hdrs = ["modules.h"],
    visibility = ["//bazel:may_use_stdlib"],
)
