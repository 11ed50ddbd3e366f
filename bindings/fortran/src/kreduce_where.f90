! The reduction Where, whose arrays the library asks for once it knows their size.
module kreduce_where
  use kreduce_c
  use kreduce_arrays
  use kreduce_calls
  use kreduce_handles
  use kreduce_options
  use kreduce_ranges
  use kreduce_status
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: lists, list_pairs, take_integers

  interface take_integers
    module procedure take_int32, take_int64
  end interface

  ! What a running call shares with its callback. `bits` is that of the values, or 0 without any.
  type :: lists
    integer :: bits = 0, index_bits = 64
    integer(int32), allocatable :: offsets32(:), indices32(:)
    integer(int64), allocatable :: offsets64(:), indices64(:)
    real(real32), allocatable :: values32(:, :)
    real(real64), allocatable :: values64(:, :)
  end type

  interface
    integer(c_int32_t) function c_where_output_count(plan, count, error) &
        bind(c, name="kr_where_output_count")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), intent(out) :: count
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_where_run(plan, inputs, n_inputs, ranges, allocate, user_data, &
                                            columns, options, error) bind(c, name="kr_where_run")
      import
      type(c_ptr), value :: plan, ranges, user_data, options
      type(c_buffer), intent(in) :: inputs(*)
      integer(c_int64_t), value :: n_inputs
      type(c_funptr), value :: allocate
      integer(c_int64_t), intent(out) :: columns
      type(c_ptr), intent(out) :: error
    end function
  end interface

contains

  ! The arrays are on the host, wherever the inputs are.
  integer(c_int32_t) function allocate_lists(outputs, n_outputs, user_data) bind(c, name="")
    integer(c_int64_t), value :: n_outputs
    type(c_buffer), intent(inout) :: outputs(n_outputs)
    type(c_ptr), value :: user_data
    type(lists), pointer :: made
    integer(c_int64_t), pointer :: extents(:)
    integer(int64) :: pairs, rows, dim
    integer :: failed

    allocate_lists = 1
    call c_f_pointer(user_data, made)
    outputs%device_type = device_cpu
    outputs%device_id = 0
    call c_f_pointer(outputs(2)%shape, extents, [1])
    pairs = extents(1)
    call c_f_pointer(outputs(1)%shape, extents, [outputs(1)%ndim])
    rows = product(extents)
    ! The library refuses integers that are too narrow for the result.
    outputs(:2)%dtype_bits = int(made%index_bits, c_int8_t)
    if (made%index_bits == 32) then
      allocate (made%offsets32(rows), made%indices32(pairs), stat=failed)
      if (failed /= 0) return
      if (rows > 0) outputs(1)%data = c_loc(made%offsets32)
      if (pairs > 0) outputs(2)%data = c_loc(made%indices32)
    else
      allocate (made%offsets64(rows), made%indices64(pairs), stat=failed)
      if (failed /= 0) return
      if (rows > 0) outputs(1)%data = c_loc(made%offsets64)
      if (pairs > 0) outputs(2)%data = c_loc(made%indices64)
    end if
    if (n_outputs > 2) then
      call c_f_pointer(outputs(3)%shape, extents, [outputs(3)%ndim])
      dim = product(extents(2:))
      ! The library refuses a kind that is not that of the inputs.
      outputs(3)%dtype_bits = int(made%bits, c_int8_t)
      if (made%bits == 32) allocate (made%values32(dim, pairs), stat=failed)
      if (made%bits == 64) allocate (made%values64(dim, pairs), stat=failed)
      if (failed /= 0) return
      if (pairs > 0 .and. made%bits == 32) outputs(3)%data = c_loc(made%values32)
      if (pairs > 0 .and. made%bits == 64) outputs(3)%data = c_loc(made%values64)
    end if
    allocate_lists = 0
  end function

  ! After a failure, nothing is allocated.
  recursive subroutine list_pairs(plan, inputs, made, ranges, prune, options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    type(lists), intent(inout), target :: made
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), allocatable, target :: from(:)
    type(open_call) :: state
    integer(c_int64_t) :: count, columns

    count = 0
    call state%begin(plan, options, ranges)
    call state%set_pruning(prune)
    call state%read_inputs(inputs, from, ranges)
    if (state%ok()) state%status = c_where_output_count(state%object%handle, count, state%error)
    if (count == 3 .and. made%bits == 0) then
      call state%refuse(kr_err_argument, "the plan has a formula2, so kr_where needs values")
    else if (count == 2 .and. made%bits /= 0) then
      call state%refuse(kr_err_argument, "the plan has no formula2, so kr_where takes no values")
    end if
    if (state%ok()) state%status = c_where_run(state%object%handle, buffer_of(from), &
        size(from, kind=int64), state%ranges, c_funloc(allocate_lists), c_loc(made), columns, &
        state%options, state%error)
    if (.not. state%ok()) call clear(made)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine clear(made)
    type(lists), intent(out) :: made

    made%bits = 0
  end subroutine

  subroutine take_int32(made, offsets, indices)
    type(lists), intent(inout) :: made
    integer(int32), allocatable, intent(out) :: offsets(:), indices(:)

    call move_alloc(made%offsets32, offsets)
    call move_alloc(made%indices32, indices)
  end subroutine

  subroutine take_int64(made, offsets, indices)
    type(lists), intent(inout) :: made
    integer(int64), allocatable, intent(out) :: offsets(:), indices(:)

    call move_alloc(made%offsets64, offsets)
    call move_alloc(made%indices64, indices)
  end subroutine
end module
