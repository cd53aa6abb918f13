workspace(name = "tributary")

load("//bazel:libraries.bzl", "prebuilt_libraries")
load("//bazel:nanobind.bzl", "nanobind")

local_repository(
    name = "rules_cc",
    path = "bazel/rules_cc",
)

prebuilt_libraries(name = "libraries")

nanobind(name = "nanobind")
