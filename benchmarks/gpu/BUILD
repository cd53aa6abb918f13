filegroup(
    name = "sources",
    srcs = glob(
        ["**/*.py"],
        exclude = ["*_test.py"],
    ),
    visibility = ["//tests:__subpackages__"],
)

# The script `bundle` compresses this.
genrule(
    name = "bundle_files",
    srcs = [
        ":sources",
        "//:commands",
        "//examples:digits_table",
        "//examples:programs",
    ],
    outs = ["tributary-gpu.tar"],
    cmd = """
      top=$$(mktemp -d)/tributary-gpu && mkdir -p "$$top/digits"
      tar --extract --file $(location //:commands) --directory "$$top" --exclude=trib-server
      for file in $(locations :sources); do
        install -D --mode=644 "$$file" "$$top/$${file#benchmarks/gpu/}"
      done
      install --mode=644 examples/digits/{fedavg.py,digits.toml} "$$top/digits"
      install --mode=644 $(location //examples:digits_table) "$$top/digits"
      tar --create --file $@ --directory "$$top/.." --sort=name --mtime=2000-01-01Z tributary-gpu
      rm -r "$$(dirname "$$top")"
    """,
    visibility = ["//tests:__subpackages__"],
)
