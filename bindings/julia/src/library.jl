# Carries text and errors across the C API.

# KR_DEFAULT, which leaves a number to the library.
const DEFAULT = typemin(Int64)

"""
    KReduceError

A failure with a message `msg`, and a `status` that is one of `:formula`, `:ranges`, `:limit`,
`:memory`, `:cancelled`, `:device`, `:format`, `:unsupported`, `:internal`, `:nonlinear`,
`:not_finite`, `:indefinite`, `:dependency` and `:not_converged`. A wrong size is a
`DimensionMismatch` instead, and a wrong argument, element type or option is an `ArgumentError`.
"""
struct KReduceError <: Exception
    status::Symbol
    msg::String
end

Base.showerror(io::IO, error::KReduceError) = print(io, "KReduceError(:", error.status, "): ", error.msg)

const STATUSES = (:argument, :formula, :shape, :dtype, :ranges, :option, :limit, :memory, :cancelled,
                  :device, :format, :unsupported, :internal, :nonlinear, :not_finite, :indefinite,
                  :dependency, :not_converged)

const LANGUAGE_JULIA = Int32(2)

function take_error(number::Int32, error::Ptr{Cvoid})
    names = text_or_null(get(task_local_storage(), :kreduce_names, nothing))  # ours for the arguments of this call
    message = unsafe_string(@ccall library.kr_error_reword(error::Ptr{Cvoid}, LANGUAGE_JULIA::Int32,
                                                           names::Cstring)::Cstring)
    @ccall library.kr_error_free(error::Ptr{Cvoid})::Cvoid
    status = get(STATUSES, number, :unknown)
    status === :formula || (message = julia_names(message))  # That one points at a place in its text.
    status in (:argument, :dtype, :option) && return ArgumentError(message)
    return status === :shape ? DimensionMismatch(message) : KReduceError(status, message)
end

# `@call kr_name(argument::Type, ...)` appends the kr_error** argument, and throws on failure.
# From Julia 1.12, other threads can collect garbage during the call.
macro call(call::Expr)
    name, arguments = call.args[1], call.args[2:end]
    error = gensym(:error)
    target = :(library.$name($(arguments...), $error::Ref{Ptr{Cvoid}})::Int32)
    invocation = VERSION >= v"1.12" ? :(@ccall gc_safe = true $target) : :(@ccall $target)
    return esc(quote
        let $error = Ref(C_NULL), status = $invocation
            status == 0 || throw(take_error(status, $error[]))
            nothing
        end
    end)
end

# `@result kr_name(argument::Type, ...)::T` also appends a T* before that, and gives its value.
macro result(call::Expr)
    invocation, T = call.args
    result = gensym(:result)
    return esc(quote
        let $result = Ref{$T}()
            @call $(invocation.args[1])($(invocation.args[2:end]...), $result::Ref{$T})
            $result[]
        end
    end)
end

function take_text(text::Cstring)
    copy = unsafe_string(text)
    @ccall library.kr_text_free(text::Cstring)::Cvoid
    return copy
end

text_or_null(@nospecialize(value)) = value === nothing ? C_NULL : string(value)::String
