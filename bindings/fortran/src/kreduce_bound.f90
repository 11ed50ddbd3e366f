! Plans with some of their inputs bound.
module kreduce_bound
  use kreduce_c
  use kreduce_arrays
  use kreduce_calls
  use kreduce_handles
  use kreduce_options
  use kreduce_status
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  private
  public :: kr_bind, kr_bound_memory

  interface kr_bind
    module procedure bind_one, bind_several
  end interface

contains

  ! `bound` holds a copy of each value, and is run on the other inputs, in order.
  subroutine bind_several(plan, inputs, values, bound, options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(*), intent(in) :: inputs(:)
    type(kr_array), intent(in) :: values(:)
    type(kr_plan), intent(inout) :: bound
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), allocatable, target :: from(:)
    type(open_call) :: state
    type(c_ptr) :: handle
    integer(int64) :: numbers(size(inputs))
    integer :: input, k

    handle = c_null_ptr
    call state%begin(plan, options)
    call keep_given(values, from)
    if (size(from) /= size(inputs)) call state%refuse(kr_err_argument, "each name needs one value")
    do k = 1, size(inputs)
      call state%find_input(inputs(k), input)
      numbers(k) = input - 1
      if (state%ok()) from(k) = state%fit_input(from(k), input)
    end do
    call check_views(state, from)
    if (state%ok()) state%status = c_plan_bind(state%object%handle, numbers, buffer_of(from), &
        size(from, kind=int64), state%options, handle, state%error)
    call adopt(state, bound, handle)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine bind_one(plan, input, value, bound, options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(*), intent(in) :: input
    type(kr_array), intent(in) :: value
    type(kr_plan), intent(inout) :: bound
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call bind_several(plan, [input], [value], bound, options, stat, errmsg)
  end subroutine

  ! What the library's copies take now, with all that runs have kept about them.
  subroutine kr_bound_memory(plan, host_bytes, gpu_bytes, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    integer(int64), intent(out) :: host_bytes
    integer(int64), intent(out), optional :: gpu_bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(open_call) :: state
    integer(int64) :: on_gpus

    host_bytes = 0
    on_gpus = 0
    call state%begin(plan)
    if (state%ok()) state%status = c_plan_bound_memory(state%object%handle, host_bytes, on_gpus, &
                                                       state%error)
    if (present(gpu_bytes)) gpu_bytes = on_gpus
    call state%finish(stat, errmsg)
  end subroutine
end module
