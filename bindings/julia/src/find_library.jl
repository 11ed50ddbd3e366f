# Finds libkreduce and loads it.

const ABI_VERSION = 1
const SONAME = "libkreduce.so.$ABI_VERSION"

const HOW_TO_INSTALL = """
    Install the kreduce .deb or tarball, or run this in a checkout of kreduce:
        cmake -B build -G Ninja
        cmake --build build --target kreduce
        cmake --install build --prefix ~/.local
    For a library in any other place, set KREDUCE_LIBRARY to its full path."""

# Each ccall reads this when it first runs, so no path is fixed by precompilation.
library::String = ""

function library_candidates()
    chosen = get(ENV, "KREDUCE_LIBRARY", "")
    isempty(chosen) || return [chosen]
    prefixes = ["/usr/local"]
    haskey(ENV, "HOME") && pushfirst!(prefixes, joinpath(ENV["HOME"], ".local"))
    return [SONAME; [joinpath(prefix, lib, SONAME) for prefix in prefixes for lib in ("lib", "lib64")]]
end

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
