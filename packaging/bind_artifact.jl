# bind_artifact.jl PACKAGE TARBALL ADDRESS: writes the package's Artifacts.toml.

using Base.BinaryPlatforms: Platform
using Pkg.Artifacts: bind_artifact!
using SHA: sha256
using Tar: tree_hash

package, tarball, address = ARGS
bind_artifact!(joinpath(package, "Artifacts.toml"), "libkreduce", Base.SHA1(tree_hash(`gzip -dc $tarball`));
               platform=Platform("x86_64", "linux"; libc="glibc"),
               download_info=[(address, bytes2hex(open(sha256, tarball)))])
