@testset "settings, caches and diagnostics" begin
    KReduce.configure(threads=3)
    @test KReduce.settings()[:threads] == "3"
    @test fails(() -> KReduce.configure(threads=-1), ArgumentError, "threads")
    mktempdir() do folder
        KReduce.configure(threads=nothing, cache_dir=folder)
        op = Reduction("Atan(x | y)", POINTS)
        before = KReduce.statistics()[:compilations]
        KReduce.compile(op)
        @test KReduce.statistics()[:compilations] > before && !isempty(readdir(folder))
        @test occursin(folder, KReduce.diagnostics())
        KReduce.release_memory()
        @test KReduce.statistics()[:loaded_kernels] == 0
        KReduce.clear_cache()
        @test isempty(readdir(folder))
        KReduce.configure(cache_dir=nothing)
    end
    @test :matern52 in first.(KReduce.catalogue(:kernels))
end

@testset "tasks share a plan while garbage is collected" begin
    shared = reloaded(product)  # so that they race to restore it
    function work(g)
        own = KReduce.from_text(KReduce.to_text(product))
        g % 8 == 0 && GC.gc(false)
        yield()
        return shared(x, y, b, g), own(x, y, b, g), fails(() -> own(x, y, b, g; threads=-g), ArgumentError, "-$g")
    end
    for (g, task) in enumerate([Threads.@spawn(work(g)) for g in 1:32])
        first, second, failed = fetch(task)
        @test agree(first, dense_product(x, y, b, Float64(g))) && first == second && failed
    end
end

# Only a call that is stopped ends in time: it has 10^12 pairs.
const many = rand(Float32, 3, 10^6)
endless(progress) = product(many, many, view(many, 1:2, :), 1; progress, prune=false, threads=1)

@testset "progress, and stopping a call" begin
    shares = Float64[]
    product(x, y, b, 1; progress=share -> push!(shares, share))
    @test last(shares) == 1

    threads = Int[]
    function stop_soon(_)
        push!(threads, Threads.threadid())
        sleep(0.001)
        GC.gc(false)
        length(threads) == 3 && error("enough")
    end
    @test fetch(Threads.@spawn fails(() -> endless(stop_soon), ErrorException, "enough"))
    @test allequal(threads)
    @test fails(() -> endless("yes"), ArgumentError, "progress must be true, false or a function")

    drawn(progress) = mktemp() do path, file
        redirect_stderr(() -> product(x, y, b, 1; progress), file)
        read(path, String)
    end
    @test occursin(r"\[#{30}\] 100% \d+ s\n$", drawn(true)) && drawn(false) == ""
end

@testset "defaults reach the calls that leave an option out" begin
    KReduce.with_defaults(memory_budget=8) do
        @test fails(() -> product(x, y, b, 1), :memory, "budget")
        @test agree(product(x, y, b, 1; memory_budget=1e6), dense_product(x, y, b, 1.0))
    end
    @test agree(product(x, y, b, 1), dense_product(x, y, b, 1.0))
    @test fails(() -> KReduce.with_defaults(() -> 0; threads=-1), ArgumentError, "threads")
end

@testset "Ctrl-C stops a call" begin
    Base.exit_on_sigint(false)
    polls = Ref(0)
    # By the second poll nothing is being compiled, which could swallow the signal.
    function interrupt(_)
        polls[] += 1
        polls[] < 300 || error("the signal was lost")
        ccall(:kill, Cint, (Cint, Cint), getpid(), polls[] == 2 ? Base.SIGINT : 0)
    end
    @test try
        endless(interrupt)
    catch exception
        exception
    end isa InterruptException
    @test agree(product(x, y, b, 1), dense_product(x, y, b, 1.0))
end
