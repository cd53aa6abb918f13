"""Declares no JDK."""

def local_java_repository(**_kwargs):
    pass
