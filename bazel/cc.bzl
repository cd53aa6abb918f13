"""The project's C++ rules: Bazel's own, with the libraries' headers precompiled.

Parsing those headers for each source would take a third of a build.
"""

load("@rules_cc//cc:defs.bzl", _cc_binary = "cc_binary", _cc_library = "cc_library", _cc_test = "cc_test")

# The values of a target's `optimization`. GCC needs a precompiled header for each set of flags.
OPTIMIZATIONS = {
    "full": ["-O3"],
    "light": ["-O1"],
    "normal": [],
    "test": ["-O1"],
    "vectorized": ["-fvect-cost-model=dynamic"],
}

def _declare(rule, name, optimization, attribute, arguments):
    header = Label("//bazel/precompiled:" + optimization)
    rule(
        name = name,
        copts = OPTIMIZATIONS[optimization] + ["-Winvalid-pch", "-include", "$(location %s)" % header],
        **(arguments | {attribute: arguments.get(attribute, []) + [header]})
    )

def cc_library(name, optimization = "normal", **arguments):
    _declare(_cc_library, name, optimization, "implementation_deps", arguments)

def cc_binary(name, optimization = "normal", **arguments):
    _declare(_cc_binary, name, optimization, "deps", arguments)

def cc_test(name, **arguments):
    _declare(_cc_test, name, "test", "deps", arguments)
