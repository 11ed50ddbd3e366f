# Sourced after common.sh by the scripts that run R.
# shellcheck shell=bash

need_r() { need_packages r-base-core libopenblas0-pthread gcc make "$@"; }

# build_r_package FOLDER: sets $r_package to a source tarball that it builds there.
build_r_package() {
  mkdir -p "$1"
  rm -f "$1"/kreduce_*.tar.gz
  (cd "$1" && R CMD build --no-manual "${root:?}/bindings/r" >/dev/null)
  r_package=$(echo "$1"/kreduce_*.tar.gz)
}

# install_r_package FOLDER, after build_library: lets Rscript find the package in that folder.
install_r_package() {
  build_r_package "$1"
  R CMD INSTALL --library="$1" --no-docs "$r_package" &>"$1/install.log" || die "$(<"$1/install.log")"
  export R_LIBS=$1
}
