#!/usr/bin/env bash
# Makes the tarball of //:dist.
#
#   bazel/package.sh OUT.tar.gz DIGITS FILE...
#
# DIGITS leads to the prefix of the digits. A FILE is the result of commands.sh, the table of digits
# or a part of the Python package, or is copied to its own path.
set -euo pipefail
source "$(dirname "$0")/prefix.sh"
out=$1
digits=$(readlink -f "$2")
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/tributary
mkdir -p "$top/examples/digits"

for file; do
  case $file in
    */commands.tar) tar --extract --file "$file" --directory "$top" ;;
    */digits.csv) install --mode=644 "$file" "$top/examples/digits" ;;
    */digits/train) install "$file" "$top/examples/digits" ;;
    python/tributary/*) install -D --mode=644 "$file" "$top/typings/${file#python/}" ;;
    python/*) ;;
    *) cp --parents --dereference --no-preserve=mode "$file" "$top" ;;
  esac
done
credit "$top/licenses" "${digits%/lib/python*}" "lib/python${digits##*/lib/python}"

tar --create --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner \
  --mtime=2000-01-01Z --mode=u+w,go=rX tributary | gzip --no-name --fast >"$out"
