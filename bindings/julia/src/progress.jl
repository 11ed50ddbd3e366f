# The keyword `progress`.

# One line on standard error.
mutable struct ProgressBar
    const start::Float64
    shown::String
end

const BAR_WIDTH = 30

function (bar::ProgressBar)(done::Float64)
    filled = rpad("#"^floor(Int, BAR_WIDTH * done), BAR_WIDTH)
    line = "\r[$filled] $(lpad(floor(Int, 100done), 3))% $(floor(Int, time() - bar.start)) s"
    line == bar.shown || show_progress(line)
    bar.shown = line
    return nothing
end

finish(bar::ProgressBar) = isempty(bar.shown) || show_progress("\n")

# A closed or broken stream is no reason to lose a long computation.
function show_progress(text::String)
    try
        print(stderr, text)
        flush(stderr)
    catch error
        error isa Union{Base.IOError,SystemError,ArgumentError} || rethrow()
    end
end

# The function that gets the share done, if there is one.
function reporter(@nospecialize(progress))
    (progress === nothing || progress === false) && return nothing
    progress === true && return ProgressBar(time(), "")
    applicable(progress, 1.0) && return progress
    throw(ArgumentError("progress must be true, false or a function of the share that is done"))
end
