# Sourced after common.sh by the scripts that run Julia.
# shellcheck shell=bash disable=SC2154 # common.sh sets the variables

# Sets $julia.
need_julia() {
  need_packages git
  need_conda_packages julia julia=1.12
  julia=$tools/julia/bin/julia
}

# add_julia_package, after make_scratch: installs KReduce.jl as a user would, from a git URL, but
# into a depot of its own and without a network. The URL is that of a copy of the working tree.
add_julia_package() {
  local repository=$scratch/kreduce-repository registry=$scratch/depot/registries/Empty
  unset JULIA_PROJECT JULIA_LOAD_PATH
  # The empty entry stands for the depot that holds the compiled standard library.
  export JULIA_DEPOT_PATH=$scratch/depot: JULIA_PKG_OFFLINE=true JULIA_PKG_SERVER=

  # Pkg would download the General registry into a depot that has none.
  mkdir -p "$registry" "$repository/bindings"
  printf '%s\n' 'name = "Empty"' 'uuid = "00000000-0000-4000-8000-000000000000"' '[packages]' \
    >"$registry/Registry.toml"

  cp -r "$root/bindings/julia" "$repository/bindings"
  (
    cd "$repository" || exit
    export GIT_CONFIG_GLOBAL=/dev/null
    git init --quiet
    git add .
    git -c user.name=kreduce -c user.email= commit --quiet --message "The Julia package"
  )
  "$julia" --startup-file=no -e 'using Pkg; Pkg.add(url=ARGS[1], subdir="bindings/julia")' \
    "file://$repository"
}
