# Sourced by the scripts that install packages from conda-forge.

tributary_cache="${XDG_CACHE_HOME:-${HOME:-}/.cache}/tributary"

# prefix FILE.yml [FLAG...]
# Prints the folder that holds the packages of an environment file, and installs
# them first if needed. The folder is keyed by the file's hash, so checkouts
# share it and an edited file gets a new one.
prefix() {
  local file=$1 folder
  shift
  folder="$tributary_cache/$(basename "$file" .yml)-$(sha256sum <"$file" | cut -c1-12)"
  if [[ ! -e "$folder/.installed" ]]; then
    mkdir -p "$tributary_cache"
    (
      flock 9
      [[ -e "$folder/.installed" ]] || install_prefix "$file" "$folder" "$@"
    ) 9>"$tributary_cache/lock" >&2 || return
  fi
  echo "$folder"
}

install_prefix() {
  local file=$1 folder=$2 installer packages
  shift 2
  if ! installer=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "error: Tributary installs its toolchain with micromamba, mamba or conda, and none is on the PATH."
    echo "help: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    return 1
  fi
  echo "Installing $(basename "$file") into $folder"
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - //p' "$file")
  rm -rf "$folder"
  if ! "$installer" create --yes --prefix "$folder" --override-channels --channel conda-forge \
    "$@" "${packages[@]}" >"$folder.log" 2>&1; then
    tail -n 20 "$folder.log"
    return 1
  fi
  keep_licenses "$folder"
  touch "$folder/.installed"
}

# The installer leaves them in its own cache, which may be cleaned.
keep_licenses() {
  local record texts
  mkdir -p "$1/licenses"
  for record in "$1"/conda-meta/*.json; do
    texts=$(package_field "$record" extracted_package_dir)/info/licenses
    [[ ! -d $texts ]] || cp -rLT "$texts" "$1/licenses/$(package_field "$record" name)"
  done
}

package_field() { grep -m1 -oP "^ +\"$2\": \"\K[^\"]*" "$1"; }

# credit FOLDER PREFIX FILE...
# Lists the packages that those files of a prefix are from in FOLDER/README.md, and copies their
# licences into that folder.
credit() {
  local record texts
  printf '"%s"\n' "${@:3}" |
    grep --fixed-strings --files-with-matches --file - "$2"/conda-meta/*.json |
    while read -r record; do
      field() { package_field "$record" "$1"; }
      echo "| $(field name) | $(field version) | $(field license) |" >>"$1/README.md"
      texts=$2/licenses/$(field name)
      [[ ! -d $texts ]] || cp -r "$texts" "$1"
    done
}
