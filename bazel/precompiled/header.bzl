"""Precompiles headers with GCC, using the flags that Bazel gives to a C++ source."""

# buildifier: disable=native-cc-common
# buildifier: disable=native-cc-info
def _precompiled_header(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)

    # GCC reads NAME.h.gch in place of the NAME.h beside it.
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(ctx.label.name + ".h.gch")
    ctx.actions.write(header, "".join(['#include "%s"\n' % file.path for file in ctx.files.hdrs]))

    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        output_file = compiled.path,
        quote_include_directories = depset(["."]),
        source_file = header.path,
        use_pic = True,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}
    ctx.actions.run(
        arguments = ["-xc++-header"] + cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        env = {"PATH": "/bin:/usr/bin"},
        executable = cc_common.get_tool_for_action(**action),
        inputs = depset([header] + ctx.files.hdrs, transitive = [toolchain.all_files]),
        mnemonic = "CppPrecompile",
        outputs = [compiled],
    )

    # A source with other flags, as under a sanitizer, reads the headers as text.
    context = cc_common.create_compilation_context(
        headers = depset([header, compiled] + ctx.files.hdrs),
        quote_includes = depset(["."]),
    )
    return [DefaultInfo(files = depset([header])), CcInfo(compilation_context = context)]

precompiled_header = rule(
    implementation = _precompiled_header,
    attrs = {
        "copts": attr.string_list(),
        "hdrs": attr.label_list(allow_files = [".h"]),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
