exports_files(
    ["clang_tidy.py"],
    visibility = ["//tests/tools:__pkg__"],
)
