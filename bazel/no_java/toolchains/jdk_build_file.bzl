"""Declares no JDK."""

JDK_BUILD_TEMPLATE = ""
