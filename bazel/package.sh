#!/usr/bin/env bash
# Makes the tarball of //:dist.
#
#   bazel/package.sh OUT.tar.gz PATCHELF PROTOC DIGITS FILE...
#
# PROTOC leads to the prefix of the libraries, and DIGITS to that of the digits. A FILE is a command
# or the table of digits, or is copied to its own path.
set -euo pipefail
source "$(dirname "$0")/prefix.sh"
out=$1 patchelf=$2
libraries=$(dirname "$(dirname "$(readlink -f "$3")")")
digits=$(readlink -f "$4")
shift 4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/tributary
mkdir -p "$top"/{bin,lib,licenses,examples/digits}

for file; do
  case $file in
    */cmd/trib*)
      install --strip --strip-program "$libraries"/bin/*-gnu-strip "$file" "$top/bin"
      ldd "$file" | grep -oP "=> \K\Q$libraries\E.*(?= \(0x)" |
        xargs -d '\n' install --target-directory "$top/lib"
      ;;
    */digits.csv) install --mode=644 "$file" "$top/examples/digits" ;;
    */digits/train) install "$file" "$top/examples/digits" ;;
    *) cp --parents --dereference --no-preserve=mode "$file" "$top" ;;
  esac
done
# shellcheck disable=SC2016 # The loader expands it. An RPATH goes before LD_LIBRARY_PATH.
"$patchelf" --force-rpath --set-rpath '$ORIGIN/../lib' "$top"/bin/*

# Libraries look for their settings and plug-ins under the prefix, which is in the builder's home.
# The path that replaces it belongs to root, and has the same length.
export LC_ALL=C
neutral=$(printf "%-${#libraries}s" /etc/tributary | tr ' ' /)
grep --fixed-strings --files-with-matches --null "$libraries" "$top"/{bin,lib}/* |
  xargs -0 sed -i "s|$libraries|$neutral|g"

header_only=(include/CLI/CLI.hpp include/indicators/progress_bar.hpp include/nlohmann/json.hpp
  include/toml++/toml.h)
# credit PREFIX FILE...
# Lists the packages that those files of a prefix are from, and copies their licences.
credit() {
  local record texts
  printf '"%s"\n' "${@:2}" |
    grep --fixed-strings --files-with-matches --file - "$1"/conda-meta/*.json |
    while read -r record; do
      field() { package_field "$record" "$1"; }
      echo "| $(field name) | $(field version) | $(field license) |"
      texts=$1/licenses/$(field name)
      [[ ! -d $texts ]] || cp -r "$texts" "$top/licenses"
    done
}
{
  printf '| Package | Version | Licence |\n|---|---|---|\n'
  (cd "$top" && credit "$libraries" lib/* "${header_only[@]}")
  credit "${digits%/lib/python*}" "lib/python${digits##*/lib/python}"
} >"$top/licenses/README.md"
cp -r "$libraries/share/licenses/gcc-libs" "$top/licenses"

tar --create --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner \
  --mtime=2000-01-01Z --mode=u+w,go=rX tributary | gzip --no-name --fast >"$out"
