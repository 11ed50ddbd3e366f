# Pkg runs this when it adds the package. It builds libkreduce, unless there is one already.

using Libdl: Libdl
using TOML: TOML

include(joinpath("..", "src", "find_library.jl"))

const PROJECT = TOML.parsefile(joinpath(@__DIR__, "..", "Project.toml"))

function is_recent(path::String)
    handle = Libdl.dlopen(path; throw_error=false)
    handle === nothing && return false
    version = unsafe_string(ccall(Libdl.dlsym(handle, :kr_version), Cstring, ()))
    return VersionNumber(version) >= VersionNumber(PROJECT["version"])
end

# A library that an earlier run built does not count, so Pkg.build makes it anew.
has_library() = !isempty(get(ENV, "KREDUCE_LIBRARY", "")) ||
                any(path -> !startswith(path, built_prefix()) && is_recent(path), library_candidates())

has_library() || include("build_library.jl")
