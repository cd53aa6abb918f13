#!/usr/bin/env bash
set -euo pipefail
tests/eager/manual | diff tests/eager/manual.txt -
