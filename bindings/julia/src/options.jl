# The options of a call, and the callback through which Ctrl-C and progress reach Julia.

const Options = Dict{Symbol,Any}

function to_options(@nospecialize(keywords))
    options = Options()
    for name in keys(keywords)
        options[name] = keywords[name]
    end
    return options
end

function option_text(@nospecialize(value))::String
    value isa Union{Tuple,AbstractVector} && return join(String[option_text(v) for v in value], ',')
    value isa Integer && return string(value)
    value isa Real || return string(value)
    number = Float64(value)::Float64
    return isinteger(number) && abs(number) < 2.0^63 ? string(Int64(number)) : string(number)
end

set_option(options::Ptr{Cvoid}, name::String, value::String) =
    @call kr_options_set(options::Ptr{Cvoid}, name::Cstring, value::Cstring)

# What a running call shares with its callback.
mutable struct Watch
    const report::Any
    exception::Any
end

# Nothing may unwind through the library, so an exception cancels the call and is kept for later.
function poll(done::Float64, address::Ptr{Cvoid})::Int32
    watch = unsafe_pointer_to_objref(address)::Watch
    try
        reenable_sigint() do
            GC.safepoint()  # where a pending Ctrl-C is thrown
            watch.report === nothing || watch.report(done)
        end
        return 0
    catch exception
        watch.exception = exception
        return 1
    end
end

# Gives `call(kr_options)`. Options whose value is `nothing` keep their defaults.
function with_options(@nospecialize(call), values::Options)
    haskey(values, :index_base) && throw(ArgumentError("index_base is always 1 in Julia"))
    defaults = get(task_local_storage(), :kreduce_defaults, nothing)
    defaults === nothing || (values = merge(defaults::Options, filter(option -> last(option) !== nothing, values)))
    watch = Watch(reporter(get(values, :progress, nothing)), nothing)
    options = @result kr_options_create()::Ptr{Cvoid}
    try
        set_option(options, "index_base", "1")
        for (name, value) in values
            name === :progress || value === nothing || set_option(options, String(name), option_text(value))
        end
        result = watched(call, options, watch)
        watch.report === nothing || watch.report(1.0)
        return result
    finally
        @ccall library.kr_options_destroy(options::Ptr{Cvoid})::Cvoid
        watch.report isa ProgressBar && finish(watch.report)
    end
end

function watched(@nospecialize(call), options::Ptr{Cvoid}, watch::Watch)
    callback = @cfunction(poll, Int32, (Float64, Ptr{Cvoid}))
    @call kr_options_set_progress(options::Ptr{Cvoid}, callback::Ptr{Cvoid}, watch::Ref{Watch})
    # A callback that prints yields. The task must then come back on the thread that it left.
    task = current_task()
    was_sticky, task.sticky = task.sticky, true
    result = try
        GC.@preserve watch disable_sigint(() -> call(options))
    catch
        watch.exception === nothing && rethrow()
    finally
        task.sticky = was_sticky
    end
    watch.exception === nothing || throw(watch.exception)
    return result
end

"""
    KReduce.with_defaults(f; options...)

Gives `f()`, during which the calls of this task take these options unless they have their own. That
reaches calls that another package makes. Other tasks follow [`configure`](@ref).
"""
function with_defaults(f; keywords...)
    defaults = merge(get(task_local_storage(), :kreduce_defaults, Options())::Options, to_options(keywords))
    with_options(identity, delete!(copy(defaults), :progress))  # so that a bad value is refused now
    return task_local_storage(f, :kreduce_defaults, defaults)
end
