"""Switches off Bazel's Java toolchains, which would download Skylib."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
