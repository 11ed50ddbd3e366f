! Views of Fortran arrays. C sees the same memory with the dimensions reversed: x(d, n) is [n, d].
module kreduce_arrays
  use kreduce_c
  use kreduce_status
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: kr_array, kr_view, kr_device_view
  public :: is_given, rank_of, extent, widened, segment, placeholder
  public :: check_views, buffer_of, optional_buffer, copy_out

  integer, parameter :: max_rank = 7, not_given = -1
  integer, parameter :: no_flaw = 0, assumed_size = 1, high_rank = 2, uneven_strides = 3

  ! Shape and strides are in C's order.
  type :: kr_array
    private
    type(c_ptr) :: data = c_null_ptr
    integer :: rank = not_given, code = dtype_float, bits = 0, flaw = no_flaw
    integer :: device_type = device_cpu, device_id = 0
    integer(c_int64_t) :: shape(max_rank + 1) = 1, strides(max_rank + 1) = 0
  end type

  ! The argument is a pointer so that compilers refuse what is not a target, such as an expression.
  interface kr_view
    module procedure view_real32, view_real64, view_int32, view_int64
  end interface

  interface kr_device_view
    module procedure device_real32, device_real64, device_int64
  end interface

  interface copy_out
    module procedure copy_out_int64, copy_out_real64
  end interface

contains

  function view_real32(array, transposed) result(view)
    real(real32), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_float
    include "kreduce_view.inc"
  end function

  function view_real64(array, transposed) result(view)
    real(real64), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_float
    include "kreduce_view.inc"
  end function

  function view_int32(array, transposed) result(view)
    integer(int32), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_int
    include "kreduce_view.inc"
  end function

  function view_int64(array, transposed) result(view)
    integer(int64), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_int
    include "kreduce_view.inc"
  end function

  pure type(kr_array) function device_real32(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: shape(:), device
    real(real32), intent(in) :: mold

    view = on_device(shaped(int(shape, int64), dtype_float, storage_size(mold)), address, device)
  end function

  pure type(kr_array) function device_real64(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: shape(:), device
    real(real64), intent(in) :: mold

    view = on_device(shaped(int(shape, int64), dtype_float, storage_size(mold)), address, device)
  end function

  pure type(kr_array) function device_int64(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: shape(:), device
    integer(int64), intent(in) :: mold

    view = on_device(shaped(int(shape, int64), dtype_int, storage_size(mold)), address, device)
  end function

  pure type(kr_array) function on_device(array, address, device) result(view)
    type(kr_array), intent(in) :: array
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: device

    view = array
    view%data = address
    view%device_type = device_cuda
    view%device_id = device
  end function

  ! A contiguous array with no address yet.
  pure type(kr_array) function shaped(extents, code, bits) result(view)
    integer(int64), intent(in) :: extents(:)
    integer, intent(in) :: code, bits
    integer :: axis

    view%code = code
    view%bits = bits
    view%rank = 0
    if (any(extents < 0)) view%flaw = assumed_size
    if (size(extents) > max_rank) view%flaw = high_rank
    if (view%flaw /= no_flaw) return
    view%rank = size(extents)
    do axis = 1, view%rank
      view%shape(view%rank + 1 - axis) = extents(axis)
      view%strides(view%rank + 1 - axis) = product(extents(:axis - 1))
    end do
  end function

  pure logical function has_elements(view)
    type(kr_array), intent(in) :: view

    has_elements = view%flaw == no_flaw .and. all(view%shape > 0)
  end function

  ! addresses(0) is that of the first element, and addresses(n) that of the next along dimension n.
  pure subroutine locate(view, addresses, transposed)
    type(kr_array), intent(inout) :: view
    type(c_ptr), intent(in) :: addresses(0:)
    logical, intent(in), optional :: transposed
    integer(c_intptr_t) :: bytes
    integer :: axis, last

    last = view%rank
    view%data = addresses(0)
    do axis = 1, last
      bytes = transfer(addresses(axis), bytes) - transfer(addresses(0), bytes)
      if (mod(bytes, int(view%bits/8, c_intptr_t)) /= 0) view%flaw = uneven_strides
      view%strides(last + 1 - axis) = bytes/(view%bits/8)
    end do
    if (.not. present(transposed) .or. last < 2) return
    if (.not. transposed) return
    view%shape(last - 1:last) = [view%shape(last), view%shape(last - 1)]
    view%strides(last - 1:last) = [view%strides(last), view%strides(last - 1)]
  end subroutine

  ! False for the view of an absent argument.
  elemental logical function is_given(view)
    type(kr_array), intent(in) :: view

    is_given = view%rank /= not_given
  end function

  pure integer function rank_of(view)
    type(kr_array), intent(in) :: view

    rank_of = view%rank
  end function

  ! `axis` counts as in Fortran.
  pure integer(int64) function extent(view, axis)
    type(kr_array), intent(in) :: view
    integer, intent(in) :: axis

    extent = view%shape(view%rank + 1 - axis)
  end function

  ! An array that is one short of `rank` gains a first dimension of extent 1: b(n) becomes b(1, n).
  pure type(kr_array) function widened(view, rank)
    type(kr_array), intent(in) :: view
    integer, intent(in) :: rank

    widened = view
    if (is_given(view) .and. view%rank == rank - 1 .and. view%rank <= max_rank) widened%rank = rank
  end function

  ! The `length` elements of a vector that follow the first `skipped`.
  pure type(kr_array) function segment(view, skipped, length)
    type(kr_array), intent(in) :: view
    integer(int64), intent(in) :: skipped, length
    integer(c_intptr_t) :: address

    address = transfer(view%data, address) + skipped*view%strides(1)*(view%bits/8)
    segment = view
    segment%data = transfer(address, view%data)
    segment%shape(1) = length
  end function

  ! A vector of the same type as `view`, with no data.
  pure type(kr_array) function placeholder(view, length)
    type(kr_array), intent(in) :: view
    integer(int64), intent(in) :: length

    placeholder = shaped([length], view%code, view%bits)
  end function

  subroutine check_views(state, views)
    class(outcome), intent(inout) :: state
    type(kr_array), intent(in) :: views(:)

    if (any(views%flaw == assumed_size)) then
      call state%refuse(kr_err_shape, "an array has an assumed size or a negative extent: "// &
                        "pass a section such as x(:, :n)")
    else if (any(views%flaw == high_rank)) then
      call state%refuse(kr_err_limit, "an array has more than 7 dimensions, which is the limit")
    else if (any(views%flaw == uneven_strides)) then
      call state%refuse(kr_err_shape, "the elements of an array are not a multiple of their "// &
                        "size apart: pass a copy")
    end if
  end subroutine

  ! The buffer points into `view`, which must be a target that outlives it.
  impure elemental type(c_buffer) function buffer_of(view)
    type(kr_array), intent(in), target :: view

    buffer_of = c_buffer(view%data, view%device_type, view%device_id, view%rank, &
                         int(view%code, c_int8_t), int(view%bits, c_int8_t), 1_c_int16_t, &
                         c_loc(view%shape), c_loc(view%strides), 0)
  end function

  subroutine optional_buffer(view, buffer)
    type(kr_array), intent(in), target :: view
    type(c_buffer), allocatable, intent(out) :: buffer

    if (is_given(view)) buffer = buffer_of(view)
  end subroutine

  ! The shape, in Fortran's order, of a buffer that the library gave.
  function extents_of(buffer) result(extents)
    type(c_buffer), intent(in) :: buffer
    integer(int64) :: extents(buffer%ndim)
    integer(c_int64_t), pointer :: reversed(:)

    if (buffer%ndim == 0) return
    call c_f_pointer(buffer%shape, reversed, [buffer%ndim])
    extents = reversed(buffer%ndim:1:-1)
  end function

  subroutine copy_packed(state, buffer, elements)
    class(outcome), intent(inout) :: state
    type(c_buffer), intent(in) :: buffer
    type(kr_array), intent(in) :: elements
    type(c_buffer) :: packed

    packed = buffer
    packed%data = elements%data
    packed%strides = c_null_ptr
    packed%byte_offset = 0
    state%status = c_buffer_copy(buffer, packed, c_null_ptr, state%error)
  end subroutine

  ! Copies the elements of a buffer that the library gave.
  subroutine copy_out_int64(state, buffer, elements)
    class(outcome), intent(inout) :: state
    type(c_buffer), intent(in) :: buffer
    integer(int64), allocatable, target, intent(out) :: elements(:)

    allocate (elements(product(extents_of(buffer))))
    call copy_packed(state, buffer, kr_view(elements))
  end subroutine

  subroutine copy_out_real64(state, buffer, elements, extents)
    class(outcome), intent(inout) :: state
    type(c_buffer), intent(in) :: buffer
    real(real64), allocatable, target, intent(out) :: elements(:)
    integer(int64), allocatable, intent(out), optional :: extents(:)
    real(real32), allocatable, target :: narrow(:)

    if (present(extents)) extents = extents_of(buffer)
    allocate (elements(product(extents_of(buffer))))
    if (buffer%dtype_bits == 64) then
      call copy_packed(state, buffer, kr_view(elements))
    else
      allocate (narrow(size(elements, kind=int64)))
      call copy_packed(state, buffer, kr_view(narrow))
      if (state%ok()) elements(:) = real(narrow, real64)
    end if
  end subroutine
end module
