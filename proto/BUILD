load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//bazel:may_use_proto"])

filegroup(
    name = "sources",
    srcs = glob(["*.proto"]),
)

cc_proto(
    name = "checkpoint",
    imports = ["privacy"],
)

cc_proto(name = "privacy")

cc_proto(name = "program")

cc_proto(name = "sharing")

cc_proto(name = "tensorboard")

cc_proto(
    name = "secure_sum",
    imports = ["sharing"],
)

cc_proto(
    name = "worker",
    imports = [
        "privacy",
        "program",
    ],
    services = True,
)

cc_proto(
    name = "jobs",
    imports = [
        "privacy",
        "program",
        "worker",
    ],
    services = True,
)
