#!/usr/bin/env bash
# The quick part of the comparison with CPython. ./bazelw installs the interpreter.
exec "$TRIBUTARY_PYTHON" -B tests/differential/compare.py --trib "$1" --count 60
