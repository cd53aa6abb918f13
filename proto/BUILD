load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = ["//bazel:may_use_proto"])

exports_files(glob(["*.proto"]))

cc_proto(name = "checkpoint")

cc_proto(name = "program")

cc_proto(name = "sharing")

cc_proto(
    name = "worker",
    imports = ["program"],
    services = True,
)

cc_proto(
    name = "jobs",
    imports = [
        "program",
        "worker",
    ],
    services = True,
)
