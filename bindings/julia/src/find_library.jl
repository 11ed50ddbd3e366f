# Finds libkreduce and loads it. deps/build.jl includes this too.

using Artifacts: Artifacts

const ABI_VERSION = 1
const SONAME = "libkreduce.so.$ABI_VERSION"

const HOW_TO_INSTALL = """
    The package builds the library when it is added from kreduce's repository. That needs a C++20
    compiler and LLVM 19. On Debian 12, these packages hold all of it:
        apt install g++ cmake ninja-build llvm-19-dev libffi-dev libxxhash-dev zlib1g-dev libzstd-dev
    Once you have them, run `using Pkg; Pkg.build("KReduce"; verbose=true)`.
    The Julia package of a release needs none of them, and nor does its .deb or tarball.
    For a library in any other place, set KREDUCE_LIBRARY to its full path."""

# The package of a release names its library in this file. One from git has no such file.
const ARTIFACT = let file = joinpath(@__DIR__, "..", "Artifacts.toml")
    isfile(file) ? Artifacts.artifact_hash("libkreduce", file) : nothing
end

# Each ccall reads this when it first runs, so no path is fixed by precompilation.
library::String = ""

function library_candidates()
    chosen = get(ENV, "KREDUCE_LIBRARY", "")
    isempty(chosen) || return [chosen]
    if ARTIFACT !== nothing && Artifacts.artifact_exists(ARTIFACT)
        # The tarball has one folder, which is named after its version.
        return [joinpath(only(readdir(Artifacts.artifact_path(ARTIFACT); join=true)), "lib", SONAME)]
    end
    built = joinpath(built_prefix(), "lib", SONAME)
    isfile(built) && return [built]
    prefixes = ["/usr/local"]
    haskey(ENV, "HOME") && pushfirst!(prefixes, joinpath(ENV["HOME"], ".local"))
    return [SONAME; [joinpath(prefix, lib, SONAME) for prefix in prefixes for lib in ("lib", "lib64")]]
end

# Where deps/build.jl installs the library.
built_prefix() = joinpath(dirname(@__DIR__), "deps", "usr")

function load_library()
    reasons = ""
    for path in library_candidates()
        handle = try
            Libdl.dlopen(path, Libdl.RTLD_NOW | Libdl.RTLD_LOCAL)
        catch cause
            cause isa ErrorException || rethrow()
            reasons *= "    $(last(split(cause.msg, '\n')))\n"
            continue
        end
        check_abi(handle, path)
        global library = Libdl.dlpath(handle)
        return
    end
    error("cannot load the kreduce library:\n", reasons, HOW_TO_INSTALL)
end

function check_abi(handle::Ptr{Cvoid}, path::String)
    version = Libdl.dlsym(handle, :kr_abi_version; throw_error=false)
    version === nothing && error("$path is not the kreduce library\n", HOW_TO_INSTALL)
    found = ccall(version, Int32, ())
    found == ABI_VERSION ||
        error("$path has ABI version $found, but KReduce.jl needs version $ABI_VERSION")
end
