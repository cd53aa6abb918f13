#!/usr/bin/env bash
# Makes a tar file of the commands, the libraries that they need, and the licences of those.
#
#   bazel/commands.sh OUT.tar PATCHELF PROTOC COMMAND...
#
# PROTOC leads to the prefix of the libraries.
set -euo pipefail
source "$(dirname "$0")/prefix.sh"
out=$1 patchelf=$2
libraries=$(dirname "$(dirname "$(readlink -f "$3")")")
shift 3
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
mkdir "$top"/{bin,lib,licenses}

install=(install --strip --strip-program "$libraries"/bin/*-gnu-strip)
"${install[@]}" "$@" "$top/bin"
ldd "$@" | grep -oP "=> \K\Q$libraries\E.*(?= \(0x)" | sed 's|.*/||' | sort --unique |
  while read -r name; do "${install[@]}" "$libraries/lib/$name" "$top/lib"; done
# shellcheck disable=SC2016 # The loader expands it. An RPATH goes before LD_LIBRARY_PATH.
"$patchelf" --force-rpath --set-rpath '$ORIGIN/../lib' "$top"/bin/*

# Libraries look for their settings and plug-ins under the prefix, which is in the builder's home.
# The path that replaces it belongs to root, and has the same length.
export LC_ALL=C
neutral=$(printf "%-${#libraries}s" /etc/tributary | tr ' ' /)
grep --fixed-strings --files-with-matches --null "$libraries" "$top"/{bin,lib}/* |
  xargs -0 sed -i "s|$libraries|$neutral|g"

header_only=(include/CLI/CLI.hpp include/indicators/progress_bar.hpp include/nlohmann/json.hpp
  include/toml++/toml.h include/eigen3/Eigen/Core)
printf '| Package | Version | Licence |\n|---|---|---|\n' >"$top/licenses/README.md"
(cd "$top" && credit licenses "$libraries" lib/* "${header_only[@]}")
cp -r "$libraries/share/licenses/gcc-libs" "$top/licenses"

tar --create --file "$out" --directory "$top" --sort=name --mtime=2000-01-01Z bin lib licenses
