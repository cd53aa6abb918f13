load("//bazel:cc.bzl", "cc_binary")

package(default_visibility = ["//bazel:may_use_products"])

# Each Python loads the first module that suits it, so one wheel serves them all.
MODULES = {
    "_native.abi3.so": "stable_abi",
    "_native.cpython-311-x86_64-linux-gnu.so": "oldest",
}

[cc_binary(
    name = name,
    srcs = glob([
        "native/*.cc",
        "native/*.h",
    ]),
    linkopts = ["-Wl,--version-script=$(location native/exports.lds)"],
    linkshared = True,
    optimization = "light",
    tags = ["wheel"],
    deps = [
        "native/exports.lds",
        "//compiler:script",
        "//compiler/onnx",
        "//compiler/source",
        "//launch",
        "@nanobind//:" + python,
    ],
) for name, python in MODULES.items()]

filegroup(
    name = "modules",
    srcs = MODULES.keys(),
    tags = ["wheel"],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.py",
        "tributary/**/*.py",
        "tributary/**/*.pyi",
    ]) + ["tributary/py.typed"],
)
