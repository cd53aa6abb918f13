#!/usr/bin/env bash
set -euo pipefail
tests/tensor/eager/manual | diff tests/tensor/eager/manual.txt -
