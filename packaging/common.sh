# Sourced by each part of a release: gets the toolchain, and copies the sources out of the checkout.
# shellcheck shell=bash disable=SC2034 # the parts use the variables

venv_name=release-venv
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../scripts/common.sh"
# shellcheck source=scripts/snapshot.sh
source "$root/scripts/snapshot.sh"

glibc=2.28 # the oldest that the files run on
version=$(sed -nE 's/^project\(kreduce VERSION ([0-9.]+).*/\1/p' "$root/CMakeLists.txt")
dist=$root/dist
tarball=libkreduce-$version-Linux-x86_64.tar.gz

# What a failed build from source must tell its user to install.
build_packages="g++ cmake ninja-build llvm-19-dev libffi-dev libxxhash-dev zlib1g-dev libzstd-dev"

need_packages binutils ccache cmake gcc git libc6-dev ninja-build
# packaging/conda asks for the same compiler and LLVM, so that it shares the compiled objects.
# Python is the oldest that the package supports.
need_conda_packages release gxx_linux-64=14.3 "sysroot_linux-64=$glibc" llvmdev=19.1.7 libffi xxhash \
  zlib zstd-static 'openblas=0.3.34=pthreads*' python=3.10 pip rattler-build patchelf
toolchain=$tools/release
cc=$toolchain/bin/x86_64-conda-linux-gnu-cc
"$toolchain/bin/python" "$root/scripts/write_version.py" --check

make_scratch
mkdir -p "$dist"
cd "$scratch" || exit
snapshot "$scratch/source"
jobs=$scratch/source/tests/install
unset KREDUCE_LIBRARY KREDUCE_LAPACK_PATH PYTHONPATH PKG_CONFIG_PATH LD_LIBRARY_PATH
unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_ARGS CMAKE_BUILD_TYPE
export CMAKE_CXX_COMPILER_LAUNCHER=$scratch/source/packaging/compile-cached

# A prefix for a command that builds the library from source, as a user with these compilers would.
with_toolchain=(env "CC=$cc" "CXX=$toolchain/bin/x86_64-conda-linux-gnu-c++"
  "CMAKE_TOOLCHAIN_FILE=$scratch/source/packaging/toolchain.cmake" "KREDUCE_DEPENDENCIES=$toolchain")

# conda-forge's GCC has a specs file that puts its own folder in every RPATH. These specs lack that.
"$cc" -dumpspecs >"$scratch/specs"
no_rpath=-specs=$scratch/specs

# A prefix and a CMake option that build the library of a release. LLVM 19 needs a newer C++ runtime
# than old systems have, so that is linked in. The link maps say what else is.
portable=("${with_toolchain[@]}" "LDFLAGS=$no_rpath -static-libstdc++ -Wl,-Map=%.map")
with_lapack=-DKREDUCE_OPENBLAS_ARCHIVE=$toolchain/lib/libopenblas.a

# A prefix for a command that runs as a user without LLVM, a compiler or an earlier installation.
# The programs on the path are those that R's shell scripts and the installers call.
mkdir "$scratch/bin" "$scratch/home"
for program in basename cat chmod cp dirname env expr git grep gzip head ln ls mkdir mktemp mv rm sed \
  sh sort tail tar tr uname which; do
  ln -s "$(type -P "$program")" "$scratch/bin"
done
as_user=(env -i "PATH=$scratch/bin" "HOME=$scratch/home" LC_ALL=C.UTF-8)

# A prefix that runs a program on the oldest glibc, with none of this system's libraries. It has
# a cache of its own, so that kernels are compiled there too.
sysroot=$toolchain/x86_64-conda-linux-gnu/sysroot
on_oldest_glibc=("${as_user[@]}" "KREDUCE_CACHE_DIR=$scratch/oldest-cache"
  "$sysroot/lib64/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$sysroot/lib64:$toolchain/lib")

# quietly COMMAND...: shows its output only if it fails.
quietly() { "$@" &>"$scratch/log" || die "$(<"$scratch/log")"$'\n'"this failed: $*"; }

# prints TEXT... -- COMMAND...: it succeeds, and its output has each text.
prints() {
  local texts=() text
  while [[ $1 != -- ]]; do texts+=("$1") && shift; done
  quietly "${@:2}"
  cat "$scratch/log"
  for text in "${texts[@]}"; do
    grep -qF -- "$text" "$scratch/log" || die "the output above lacks '$text'"
  done
}

# asks_for_packages COMMAND...: it fails, and says what a build needs.
asks_for_packages() {
  if "$@" &>"$scratch/log"; then die "this should have failed: $*"; fi
  grep -qF -- "$build_packages" "$scratch/log" || die "$(<"$scratch/log")"$'\n'"lists no packages"
}

# check_portable FILE...: each needs only a C runtime as old as $glibc, and names no build folder.
check_portable() {
  local file dynamic newest
  for file in "$@"; do
    dynamic=$(readelf --dynamic "$file")
    if grep -F '(NEEDED)' <<<"$dynamic" |
      grep -vE '\[(lib(c|m|dl|rt|pthread|gcc_s|kreduce)\.so|ld-linux)'; then
      die "$file needs the above at run time"
    fi
    if grep -E 'R(UN)?PATH.*(\[|:)/' <<<"$dynamic"; then die "$file searches the above"; fi
    # GCC 7 is the newest libgcc_s that the policy manylinux_2_28 allows.
    for limit in "GLIBC_$glibc" GCC_7.0.0; do
      newest=$({ readelf --version-info "$file" && echo "$limit"; } |
        grep -oE "\b${limit%_*}_[0-9.]+" | sort --version-sort | tail -n 1)
      [[ $newest == "$limit" ]] || die "$file needs $newest"
    done
  done
}

# check_notices BUILD_FOLDER: the notices and the licence fields match what was linked there.
check_notices() { "$toolchain/bin/python" -B "$scratch/source/packaging/check_notices.py" "$1"/*.so*.map; }

need_tarball() { [[ -e $dist/$tarball ]] || "$root/packaging/parts/library"; }

# make_environment FOLDER: an empty one of the oldest Python.
make_environment() { "$toolchain/bin/python" -m venv --without-pip "$1"; }

# The start of a command that installs into the environment of the Python that follows.
pip=("$toolchain/bin/python" -m pip --disable-pip-version-check --python)
