# The layers, from the bottom up. Each group holds the packages that may depend
# on the layer that it is named after: the layer itself and all those above it.

package_group(
    name = "may_use_launch",
    packages = [
        "//",
        "//benchmarks/...",
        "//cmd/...",
        "//examples/...",
        "//launch/...",
        "//python/...",
        "//tests/...",
    ],
)

package_group(
    name = "may_use_report",
    includes = [":may_use_launch"],
    packages = ["//report/..."],
)

package_group(
    name = "may_use_runtime",
    includes = [":may_use_report"],
    packages = ["//runtime/..."],
)

package_group(
    name = "may_use_site",
    includes = [":may_use_runtime"],
    packages = ["//site/..."],
)

package_group(
    name = "may_use_transport",
    includes = [":may_use_site"],
    packages = ["//transport/..."],
)

package_group(
    name = "may_use_executors",
    includes = [":may_use_transport"],
    packages = ["//executors/..."],
)

package_group(
    name = "may_use_data",
    includes = [":may_use_executors"],
    packages = ["//data/..."],
)

package_group(
    name = "may_use_compiler",
    includes = [":may_use_data"],
    packages = ["//compiler/..."],
)

package_group(
    name = "may_use_stdlib",
    includes = [":may_use_compiler"],
    packages = ["//stdlib/..."],
)

package_group(
    name = "may_use_secure",
    includes = [":may_use_stdlib"],
    packages = ["//secure/..."],
)

package_group(
    name = "may_use_tensor",
    includes = [":may_use_secure"],
    packages = ["//tensor/..."],
)

package_group(
    name = "may_use_base",
    includes = [":may_use_tensor"],
    packages = ["//base/..."],
)

package_group(
    name = "may_use_proto",
    includes = [":may_use_base"],
    packages = ["//proto/..."],
)

# Only the tarball, the benchmarks and the tests use the commands, the examples and the manual.
package_group(
    name = "may_use_products",
    packages = [
        "//",
        "//benchmarks/...",
        "//tests/...",
    ],
)

exports_files([
    "commands.sh",
    "package.sh",
    "prefix.sh",
    "private_libraries.py",
    "make_wheel.py",
])
