#!/usr/bin/env bash
# Installs the wheel in a folder of the test's own, and runs one module of tests with it.
set -euo pipefail
"$TRIBUTARY_NOTEBOOK" -m pip install --quiet --no-index --no-deps --root-user-action=ignore \
  --disable-pip-version-check --target "$TEST_TMPDIR/site" ./*.whl
export HOME=$TEST_TMPDIR PYTHONPATH=$TEST_TMPDIR/site:$PWD/tests/python:$PWD/tests
exec "$TRIBUTARY_NOTEBOOK" -B -m unittest --verbose \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "$1"
