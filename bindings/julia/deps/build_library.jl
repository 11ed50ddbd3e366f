# Builds libkreduce from the repository that the package came from.

using LibGit2: LibGit2
using Pkg: Pkg

# Pkg keeps only the package's own folder of a repository, so the rest is cloned into `folder`.
function core_sources(folder::String)
    package = Pkg.dependencies()[Base.UUID(PROJECT["uuid"])]
    package.is_tracking_repo || return dirname(dirname(package.source))
    LibGit2.with(LibGit2.clone(package.git_source, folder)) do repository
        # A fresh clone has most branches only under the name of their remote.
        revision = package.git_revision
        LibGit2.lookup_branch(repository, "origin/$revision", true) === nothing || (revision = "origin/$revision")
        LibGit2.checkout!(repository, string(LibGit2.revparseid(repository, "$revision^{commit}")))
    end
    return folder
end

function build_library(folder::String)
    Sys.which("cmake") === nothing && error("there is no cmake on the path")
    sources, build = core_sources(joinpath(folder, "sources")), joinpath(folder, "build")
    isfile(joinpath(sources, "CMakeLists.txt")) || error("the package did not come from kreduce's repository")
    jobs = get(ENV, "CMAKE_BUILD_PARALLEL_LEVEL", string(Sys.CPU_THREADS))
    run(`cmake -S $sources -B $build -G Ninja -DCMAKE_INSTALL_LIBDIR=lib`)
    run(`cmake --build $build --target kreduce --parallel $jobs`)
    run(`cmake --install $build --prefix $(built_prefix()) --strip`)
end

# A failure leaves the package added, since the library may be installed afterwards. Until then,
# `using KReduce` says what is needed.
try
    mktempdir(build_library)
catch cause
    println(stderr, "libkreduce was not built: ", sprint(showerror, cause), "\n", HOW_TO_INSTALL)
end
