# Sourced after common.sh by the scripts that run Julia.
# shellcheck shell=bash disable=SC2154 # common.sh sets the variables

# shellcheck source=scripts/snapshot.sh
source "$root/scripts/snapshot.sh"

# Sets $julia.
need_julia() {
  need_packages git
  need_conda_packages julia julia=1.12
  julia=$tools/julia/bin/julia
}

# empty_julia_depot, after make_scratch: sets $julia_environment, the variables that make Julia use
# a depot of its own and no network.
empty_julia_depot() {
  local registry=$scratch/depot/registries/Empty
  # The empty entry stands for the depot that holds the compiled standard library.
  julia_environment=("JULIA_DEPOT_PATH=$scratch/depot:" JULIA_PKG_OFFLINE=true JULIA_PKG_SERVER=)
  # Pkg would download the General registry into a depot that has none.
  mkdir -p "$registry"
  printf '%s\n' 'name = "Empty"' 'uuid = "00000000-0000-4000-8000-000000000000"' '[packages]' \
    >"$registry/Registry.toml"
}

# add_julia_package, after make_scratch: installs KReduce.jl as a user would, from a git URL, into
# such a depot. The URL is that of a copy of the package without the core, so nothing is built.
add_julia_package() {
  local repository=$scratch/kreduce-repository
  unset JULIA_PROJECT JULIA_LOAD_PATH
  empty_julia_depot
  export "${julia_environment[@]}"
  mkdir -p "$repository/bindings"
  cp -r "$root/bindings/julia" "$repository/bindings"
  commit_folder "$repository" "The Julia package"
  "$julia" --startup-file=no -e 'using Pkg; Pkg.add(url=ARGS[1], subdir="bindings/julia")' \
    "file://$repository"
}
