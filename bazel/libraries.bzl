"""Exposes the libraries that ./bazelw installed, as @libraries//:NAME."""

# `packages` are pkg-config names; `links` are for libraries that ship no .pc file.
_LIBRARIES = {
    "abseil": {"packages": [
        "absl_cleanup",
        "absl_clock_interface",
        "absl_cord",
        "absl_flat_hash_map",
        "absl_flat_hash_set",
        "absl_status_builder",
        "absl_statusor",
        "absl_str_format",
        "absl_strings",
        "absl_synchronization",
        "absl_time",
    ]},
    "archive": {"packages": ["libarchive"]},
    "arrow": {"packages": ["arrow", "arrow-csv"]},
    "cli11": {},
    "crc32c": {"packages": ["absl_crc32c"]},
    "eigen": {},
    "expat": {"links": ["-lexpat"]},
    "grpc": {"packages": ["grpc++", "protobuf"]},
    "grpc_reflection": {"links": ["-Wl,--push-state,--no-as-needed", "-lgrpc++_reflection", "-Wl,--pop-state"]},
    "gtest": {"packages": ["gmock_main"]},
    "highway": {"packages": ["libhwy"]},
    "indicators": {},
    "json": {},
    "onednn": {"links": ["-ldnnl", "-lgomp"]},
    "onnx": {"defines": ["ONNX_NAMESPACE=onnx", "ONNX_ML=1"], "links": ["-lonnx", "-lonnx_proto"], "packages": ["protobuf"]},
    "openssl": {"packages": ["libcrypto"]},
    "parquet": {"packages": ["parquet"]},
    "prometheus": {"links": ["-lprometheus-cpp-pull", "-lprometheus-cpp-core"]},
    "protobuf": {"packages": ["protobuf"]},
    "readstat": {"links": ["-lreadstat"]},
    "spdlog": {"defines": ["SPDLOG_COMPILED_LIB", "SPDLOG_FMT_EXTERNAL"], "packages": ["spdlog"]},
    "sqlite": {"packages": ["sqlite3"]},
    "toml": {},
    "utf8": {"packages": ["utf8_range"]},
    "utf8proc": {"links": ["-lutf8proc"]},
}

# Each single file, with the variable that names its prefix and its folder there.
_FILES = {
    "digits.csv.gz": ("TRIBUTARY_DIGITS", "lib/python3.13/site-packages/sklearn/datasets/data"),
    "grpc_cpp_plugin": ("TRIBUTARY_LIBRARIES", "bin"),
    "patchelf": ("TRIBUTARY_TOOLS", "bin"),
    "protoc": ("TRIBUTARY_LIBRARIES", "bin"),
}

# Nothing links to CUDA. The tests open its compiler, and its stubs of the driver and of cuBLAS.
_CUDA = """
cc_library(name = "cuda_headers", hdrs = glob(["cuda/include/*.h*", "cuda/include/crt/*", "cuda/include/nv/**"]), includes = ["cuda/include"])
filegroup(name = "cuda_libraries", srcs = glob(["cuda/lib/libnvrtc*", "cuda/lib/stubs/*"]))
"""

def _link_flags(ctx, prefix, packages):
    if not packages:
        return []
    result = ctx.execute(
        [prefix + "/bin/pkg-config", "--libs-only-l"] + packages,
        environment = {"PKG_CONFIG_PATH": "{0}/lib/pkgconfig:{0}/share/pkgconfig".format(prefix)},
    )
    if result.return_code:
        fail(result.stderr)
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _prebuilt_libraries(ctx):
    prefix = ctx.os.environ.get("TRIBUTARY_LIBRARIES")
    if not prefix:
        fail("run Bazel through ./bazelw, which installs the libraries")
    build = ['package(default_visibility = ["//visibility:public"])', "exports_files(%r)" % _FILES.keys(), _CUDA]
    search = ["-L%s/lib" % prefix, "-Wl,-rpath,%s/lib" % prefix, "-Wl,--as-needed", "-pthread"]
    for name, library in _LIBRARIES.items():
        links = _link_flags(ctx, prefix, library.get("packages")) + library.get("links", [])
        build.append("cc_library(name = %r, defines = %r, linkopts = %r)" % (name, library.get("defines", []), search + links))
    for name, (variable, folder) in _FILES.items():
        ctx.symlink("/".join([ctx.os.environ[variable], folder, name]), name)
    ctx.symlink(ctx.os.environ["TRIBUTARY_CUDA"] + "/targets/x86_64-linux", "cuda")
    ctx.file("BUILD", "\n".join(build))

prebuilt_libraries = repository_rule(
    implementation = _prebuilt_libraries,
    environ = ["TRIBUTARY_CUDA", "TRIBUTARY_DIGITS", "TRIBUTARY_LIBRARIES", "TRIBUTARY_TOOLS"],
)
