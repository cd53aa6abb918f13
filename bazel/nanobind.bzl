"""Exposes nanobind for each Python that the package is built for, as @nanobind//:NAME."""

_BUILD = """
package(default_visibility = ["//visibility:public"])

exports_files(["python3"])

[cc_library(
    name = name,
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob([name + "/**/*.h", "nanobind/**/*.h"]),
    copts = ["-w", "-fno-strict-aliasing"],
    # The domain keeps our types and exceptions apart from those of other modules, such as JAX's.
    defines = ["NB_DOMAIN=tributary"] + defines,
    includes = [name, "nanobind/include", "nanobind/ext/robin_map/include"],
    textual_hdrs = glob(["nanobind/src/*.cpp"]),
) for name, defines in {"oldest": [], "stable_abi": ["Py_LIMITED_API=0x030C0000"]}.items()]
"""

def _nanobind(ctx):
    bindings = ctx.os.environ["TRIBUTARY_BINDINGS"]
    ctx.symlink(bindings + "/bin/python3", "python3")
    ctx.symlink(bindings + "/lib/python3.11/site-packages/nanobind", "nanobind")
    ctx.symlink(bindings + "/include/python3.11", "oldest")
    ctx.symlink(ctx.os.environ["TRIBUTARY_STABLE_ABI"] + "/include/python3.12", "stable_abi")
    ctx.file("BUILD", _BUILD)

nanobind = repository_rule(
    implementation = _nanobind,
    environ = ["TRIBUTARY_BINDINGS", "TRIBUTARY_STABLE_ABI"],
)
