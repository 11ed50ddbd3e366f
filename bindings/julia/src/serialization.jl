# What Serialization writes of a matrix, and how it reads the objects that release 0.1.0 wrote.

next_fields(stream::AbstractSerializer, count::Int) = Any[deserialize(stream) for _ in 1:count]

# The panels are left out.
function Serialization.serialize(stream::AbstractSerializer, K::KernelMatrix)
    Serialization.serialize_type(stream, typeof(K))
    options = setindex!(copy(K.options), K.symmetric, :symmetric)
    for field in Any[K.formula, K.aliases, K.inputs, K.size, K.transposed, K.factor, K.diagonal, options]
        serialize(stream, field)
    end
end

function Serialization.deserialize(stream::AbstractSerializer, ::Type{KernelMatrix{T}}) where {T}
    fields = next_fields(stream, 8)
    return KernelMatrix{T}(fields..., pop!(last(fields), :symmetric, false))
end

# These types are abstract now, so only that release wrote objects of them.
Serialization.deserialize(stream::AbstractSerializer, ::Type{Reduction}) =
    Reduction(Plan(first(next_fields(stream, 4))))

for M in (GaussianProcess, NystromRidge)
    @eval Serialization.deserialize(stream::AbstractSerializer, ::Type{$M}) = model_of(next_fields(stream, 2)...)
end

function Serialization.deserialize(stream::AbstractSerializer, ::Type{Kernel})
    source, parameters, per_coordinate, degree = next_fields(stream, 4)
    source isa Symbol || return FormulaKernel(source, parameters)
    return NamedKernel(source, parameters, per_coordinate, [], degree, nothing, [], [])
end
