"""Runs clang-tidy as an aspect, so that Bazel caches each file's verdict. See tools/lint."""

def _clang_tidy(target, ctx):
    info = CcInfo  # buildifier: disable=native-cc-info
    if info not in target:
        return []
    parts = [target] + getattr(ctx.rule.attr, "implementation_deps", [])

    # buildifier: disable=native-cc-common
    context = cc_common.merge_compilation_contexts(compilation_contexts = [part[info].compilation_context for part in parts])
    only = ctx.attr.only.split(":") if ctx.attr.only else None
    flags = ["-std=c++20", "-DNDEBUG", "-iquote", ".", "-iquote", ctx.bin_dir.path]
    flags += ["-D" + define for define in context.defines.to_list()]
    flags += ctx.attr.toolchain_flags.split(" ")
    verdicts = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if not source.is_source or source.extension != "cc" or (only and source.path not in only):
            continue
        verdict = ctx.actions.declare_file("%s.tidy/%s" % (target.label.name, source.path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [verdict],
            command = '"$@" 2>{0} || {{ cat {0}; exit 1; }}'.format(verdict.path),
            arguments = [ctx.attr.binary, "--quiet", source.path, "--"] + flags,
            mnemonic = "ClangTidy",
            progress_message = "Linting %s" % source.path,
        )
        verdicts.append(verdict)
    return [OutputGroupInfo(tidy = depset(verdicts))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "binary": attr.string(doc = "The path of clang-tidy."),
        "only": attr.string(doc = "The files to lint, separated by colons. All if empty."),
        "toolchain_flags": attr.string(doc = "Flags that let clang find GCC's headers."),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
)
