# CUDA.jl's arrays as inputs and outputs.
module KReduceCUDAExt

using CUDA: CUDA, StridedCuArray
using KReduce: KReduce, DeviceArray

function KReduce.borrow(array::StridedCuArray{T}) where {T}
    device = CUDA.device(parent(array))
    # Taking the pointer hands the array to this task's stream, so the wait comes second.
    address = CUDA.device!(device) do
        taken = pointer(array)
        CUDA.synchronize()
        taken
    end
    return unsafe_wrap(DeviceArray{T}, address, size(array); device="cuda:$(CUDA.deviceid(device))",
                       strides=strides(array), owner=array)
end

end
