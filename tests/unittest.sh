#!/usr/bin/env bash
# Runs one module of tests, or what --test_filter picks of it. ./bazelw installs the interpreter.
PYTHONPATH=$PWD/$(dirname "$1"):$PWD/tests exec "$TRIBUTARY_PYTHON" -B -m unittest --verbose \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "$(basename "$1" .py)"
