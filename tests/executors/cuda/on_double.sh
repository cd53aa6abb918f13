#!/usr/bin/env bash
# Runs a command with the test double in place of NVIDIA's libraries, and with an empty kernel cache.
export LD_LIBRARY_PATH=$PWD/tests/executors/cuda/double XDG_CACHE_HOME=$TEST_TMPDIR/cache
exec "$@"
