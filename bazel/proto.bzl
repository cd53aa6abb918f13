"""C++ code generation for .proto files."""

load("//bazel:cc.bzl", "cc_library")

def cc_proto(name, imports = [], services = False):
    """Compiles NAME.proto into the library NAME.

    Args:
      name: The file's name without its extension.
      imports: The cc_proto targets of this package that it imports, directly or not.
      services: Whether to generate gRPC stubs too.
    """
    stems = [name + ".pb"]
    tools = ["@libraries//:protoc"]

    # The roots of this repository's sources and outputs, which may be another project's dependency.
    source = "$(location %s.proto)" % name
    command = "in=$$(dirname $$(dirname {0})) out=$$(dirname $(RULEDIR)); ".format(source)
    command += "$(location @libraries//:protoc) -I$$in --cpp_out=$$out " + source
    if services:
        stems.append(name + ".grpc.pb")
        tools.append("@libraries//:grpc_cpp_plugin")
        command += " --grpc_out=$$out --plugin=protoc-gen-grpc=$(location @libraries//:grpc_cpp_plugin)"
    native.genrule(
        name = name + "_generated",
        srcs = [file + ".proto" for file in [name] + imports],
        outs = [stem + extension for stem in stems for extension in (".cc", ".h")],
        cmd = command,
        tools = tools,
    )
    cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        optimization = "light",
        deps = imports + ["@libraries//:grpc" if services else "@libraries//:protobuf"],
    )
