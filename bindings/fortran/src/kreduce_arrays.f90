! Arrays as C sees them: the same memory with the dimensions reversed, so x(d, n) is [n, d].
module kreduce_arrays
  use kreduce_c
  use kreduce_status
  use kreduce_text, only: shape_text
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: kr_array, kr_device_view, shaped, has_elements, locate, flawed, transposed_view
  public :: is_given, rank_of, extent, element_count, element_size, part_size, address_of
  public :: is_int32, parts_of, as_reals, extents_of_view, first_axis_last
  public :: moving_axis, span_of, reach, stretch, keep_given
  public :: widened, segment, placeholder, shaped_like
  public :: check_views, require_shape, buffer_of, optional_buffer, extents_of, copy_in, copy_out

  integer, parameter, public :: max_rank = 7, assumed_size = 1, no_memory = 2
  integer, parameter, public :: lost_span = 3, lost_component = 4
  integer, parameter :: no_flaw = 0, lost_start = 5, high_rank = 6, uneven_strides = 7
  integer, parameter :: apart_components = 8
  integer, parameter, public :: dtype_complex = 5  ! The library takes pairs of reals instead.
  integer, parameter :: not_given = -1

  ! Shape and strides are in C's order. The strides of a complex array count its real parts, since
  ! in a derived type its elements need not be a multiple of their size apart.
  type :: kr_array
    private
    type(c_ptr) :: data = c_null_ptr
    integer :: rank = not_given, code = dtype_float, bits = 0, flaw = no_flaw
    integer :: device_type = device_cpu, device_id = 0
    logical :: was_complex = .false.
    integer(c_int64_t) :: shape(max_rank + 1) = 1, strides(max_rank + 1) = 0
  end type

  interface kr_device_view
    module procedure device_real32, device_real64, device_complex32, device_complex64
    module procedure device_int32, device_int64
  end interface

  interface copy_out
    module procedure copy_out_int64, copy_out_real64
  end interface

contains

  pure type(kr_array) function device_real32(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in), contiguous :: shape(:)
    integer, intent(in) :: device
    real(real32), intent(in) :: mold

    view = on_device(address, shape, dtype_float, storage_size(mold), device)
  end function

  pure type(kr_array) function device_real64(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in), contiguous :: shape(:)
    integer, intent(in) :: device
    real(real64), intent(in) :: mold

    view = on_device(address, shape, dtype_float, storage_size(mold), device)
  end function

  pure type(kr_array) function device_complex32(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in), contiguous :: shape(:)
    integer, intent(in) :: device
    complex(real32), intent(in) :: mold

    view = on_device(address, shape, dtype_complex, storage_size(mold), device)
  end function

  pure type(kr_array) function device_complex64(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in), contiguous :: shape(:)
    integer, intent(in) :: device
    complex(real64), intent(in) :: mold

    view = on_device(address, shape, dtype_complex, storage_size(mold), device)
  end function

  pure type(kr_array) function device_int32(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in), contiguous :: shape(:)
    integer, intent(in) :: device
    integer(int32), intent(in) :: mold

    view = on_device(address, shape, dtype_int, storage_size(mold), device)
  end function

  pure type(kr_array) function device_int64(address, shape, mold, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in), contiguous :: shape(:)
    integer, intent(in) :: device
    integer(int64), intent(in) :: mold

    view = on_device(address, shape, dtype_int, storage_size(mold), device)
  end function

  pure type(kr_array) function on_device(address, shape, code, bits, device) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: shape(:), code, bits, device

    view = shaped(int(shape, int64), code, bits)
    if (any(shape < 0)) view%flaw = assumed_size
    view%data = address
    view%device_type = device_cuda
    view%device_id = device
  end function

  ! A contiguous array with no address yet. gfortran gives x(:, 9:1) a negative extent.
  pure type(kr_array) function shaped(extents, code, bits) result(view)
    integer(int64), intent(in) :: extents(:)
    integer, intent(in) :: code, bits
    integer(int64) :: stride
    integer :: axis

    view%code = code
    view%bits = bits
    view%rank = 0
    if (size(extents) > max_rank) view%flaw = high_rank
    if (view%flaw /= no_flaw) return
    view%rank = size(extents)
    stride = parts_of(view)
    do axis = 1, view%rank
      view%shape(view%rank + 1 - axis) = max(extents(axis), 0_int64)
      view%strides(view%rank + 1 - axis) = stride
      stride = stride*extent(view, axis)
    end do
  end function

  pure type(kr_array) function flawed(flaw) result(view)
    integer, intent(in) :: flaw

    view%rank = 0
    view%flaw = flaw
  end function

  pure logical function has_elements(view)
    type(kr_array), intent(in) :: view

    has_elements = view%flaw == no_flaw .and. all(view%shape > 0)
  end function

  pure integer(int64) function distance(from, to)
    type(c_ptr), intent(in) :: from, to

    distance = transfer(to, 0_c_intptr_t) - transfer(from, 0_c_intptr_t)
  end function

  ! addresses(0) is that of the first element, and addresses(n) that of the next along dimension n.
  pure subroutine locate(view, addresses)
    type(kr_array), intent(inout) :: view
    type(c_ptr), intent(in) :: addresses(0:max_rank)
    integer(int64) :: bytes
    integer :: axis

    view%data = addresses(0)
    do axis = 1, view%rank
      bytes = distance(addresses(0), addresses(axis))
      if (iand(bytes, part_size(view) - 1) /= 0) view%flaw = uneven_strides
      view%strides(view%rank + 1 - axis) = shifta(bytes, trailz(part_size(view)))
    end do
  end subroutine

  ! The first dimension along which the elements differ, or 0 if there is none.
  pure integer function moving_axis(view)
    type(kr_array), intent(in) :: view

    do moving_axis = 1, merge(view%rank, 0, has_elements(view))
      if (extent(view, moving_axis) > 1) return
    end do
    moving_axis = 0
  end function

  ! The bytes that a stride of 1 stands for, if `next` follows the first element along `axis`.
  pure integer(int64) function span_of(view, axis, next)
    type(kr_array), intent(in) :: view
    integer, intent(in) :: axis
    type(c_ptr), intent(in) :: next

    span_of = element_size(view)
    associate (bytes => distance(view%data, next), stride => view%strides(view%rank + 1 - axis))
      if (bytes /= stride*part_size(view)) span_of = bytes*parts_of(view)/stride
    end associate
  end function

  ! How many elements after the first the highest one lies.
  pure integer(int64) function reach(view)
    type(kr_array), intent(in) :: view

    reach = sum((view%shape - 1)*max(view%strides, 0_int64))/parts_of(view)
  end function

  pure subroutine stretch(view, span)
    type(kr_array), intent(inout) :: view
    integer(int64), intent(in) :: span

    view%strides = view%strides/parts_of(view)*(span/part_size(view))
    if (any(view%strides < 0)) view%flaw = lost_start
    if (mod(span, part_size(view)) /= 0) view%flaw = uneven_strides
  end subroutine

  pure type(kr_array) function transposed_view(view) result(swapped)
    type(kr_array), intent(in) :: view

    swapped = view
    if (view%rank < 2) return
    swapped%shape(view%rank - 1:view%rank) = view%shape(view%rank:view%rank - 1:-1)
    swapped%strides(view%rank - 1:view%rank) = view%strides(view%rank:view%rank - 1:-1)
  end function

  ! False for the view of an absent argument.
  elemental logical function is_given(view)
    type(kr_array), intent(in) :: view

    is_given = view%rank /= not_given
  end function

  pure subroutine keep_given(views, given)
    type(kr_array), intent(in) :: views(:)
    type(kr_array), allocatable, intent(out) :: given(:)
    integer :: at, kept

    allocate (given(count(views%rank /= not_given)))
    kept = 0
    do at = 1, size(views)
      if (.not. is_given(views(at))) cycle
      kept = kept + 1
      given(kept) = views(at)
    end do
  end subroutine

  pure integer function rank_of(view)
    type(kr_array), intent(in) :: view

    rank_of = view%rank
  end function

  ! `axis` counts as in Fortran. Beyond the rank, extents are 1.
  pure integer(int64) function extent(view, axis)
    type(kr_array), intent(in) :: view
    integer, intent(in) :: axis

    extent = 1
    if (axis <= view%rank) extent = view%shape(view%rank + 1 - axis)
  end function

  pure integer(int64) function element_count(view)
    type(kr_array), intent(in) :: view

    element_count = product(view%shape)
  end function

  ! In bytes.
  pure integer(int64) function element_size(view)
    type(kr_array), intent(in) :: view

    element_size = view%bits/8
  end function

  ! How many numbers make an element.
  pure integer function parts_of(view)
    type(kr_array), intent(in) :: view

    parts_of = merge(2, 1, view%code == dtype_complex)
  end function

  pure integer(int64) function part_size(view)
    type(kr_array), intent(in) :: view

    part_size = shifta(element_size(view), parts_of(view) - 1)
  end function

  pure logical function is_int32(view)
    type(kr_array), intent(in) :: view

    is_int32 = view%code == dtype_int .and. view%bits == 32
  end function

  ! In Fortran's order.
  pure function extents_of_view(view) result(extents)
    type(kr_array), intent(in) :: view
    integer(int64) :: extents(max(view%rank, 0))

    extents = view%shape(view%rank:1:-1)
  end function

  pure integer(c_intptr_t) function address_of(view)
    type(kr_array), intent(in) :: view

    address_of = transfer(view%data, address_of)
  end function

  ! An array that is one short of `rank` gains a first dimension of extent 1: b(n) becomes b(1, n).
  pure type(kr_array) function widened(view, rank)
    type(kr_array), intent(in) :: view
    integer, intent(in) :: rank

    widened = view
    if (is_given(view) .and. view%rank == rank - 1 .and. view%rank <= max_rank) widened%rank = rank
  end function

  ! A complex z(d, n) becomes the reals (2*d, n) that the formulas read. Any other array is kept.
  pure type(kr_array) function as_reals(view)
    type(kr_array), intent(in) :: view

    as_reals = view
    if (view%code /= dtype_complex) return
    as_reals%code = dtype_float
    as_reals%bits = view%bits/2
    as_reals%was_complex = .true.
    as_reals%rank = max(view%rank, 1)
    associate (first => as_reals%rank)
      if (has_elements(view) .and. view%shape(first) > 1 .and. view%strides(first) /= 2) then
        as_reals%flaw = apart_components
      end if
      as_reals%shape(first) = 2*view%shape(first)
      as_reals%strides(first) = 1
    end associate
  end function

  ! Moves C's first axis to its end: (t, m, s) becomes (s, t, m).
  pure type(kr_array) function first_axis_last(view) result(moved)
    type(kr_array), intent(in) :: view

    moved = view
    moved%shape(:view%rank) = cshift(view%shape(:view%rank), 1)
    moved%strides(:view%rank) = cshift(view%strides(:view%rank), 1)
  end function

  ! The `length` elements of a vector that follow the first `skipped`.
  pure type(kr_array) function segment(view, skipped, length)
    type(kr_array), intent(in) :: view
    integer(int64), intent(in) :: skipped, length
    integer(c_intptr_t) :: address

    address = address_of(view) + skipped*view%strides(1)*element_size(view)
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

  ! The first elements of a contiguous vector, in the shape of `view`.
  pure type(kr_array) function shaped_like(view, vector)
    type(kr_array), intent(in) :: view, vector

    shaped_like = shaped(extents_of_view(view), vector%code, vector%bits)
    shaped_like%data = vector%data
  end function

  subroutine check_views(state, views)
    class(outcome), intent(inout) :: state
    type(kr_array), intent(in) :: views(:)

    if (any(views%was_complex)) state%has_complex = .true.
    if (any(views%code == dtype_complex)) then
      call state%refuse(kr_err_dtype, "only the variables and the results of a formula can be "// &
                        "complex")
    end if
    if (all(views%flaw == no_flaw)) return
    if (any(views%flaw == assumed_size)) then
      call state%refuse(kr_err_shape, "an array has an assumed size or a negative extent: "// &
                        "pass a section such as x(:, :n)")
    else if (any(views%flaw == high_rank)) then
      call state%refuse(kr_err_limit, "an array has more than 7 dimensions, which is the limit")
    else if (any(views%flaw == uneven_strides)) then
      call state%refuse(kr_err_shape, "the elements of an array are not a multiple of their "// &
                        "size apart: pass a copy")
    else if (any(views%flaw == apart_components)) then
      call state%refuse(kr_err_shape, "the components of a complex vector must be next to each "// &
                        "other in memory: pass a copy")
    else if (any(views%flaw == lost_span)) then
      call state%refuse(kr_err_shape, "gfortran did not say whether an allocated array is a "// &
                        "component: pass stars%mass and not a pointer to it, and allocate x "// &
                        "before an assignment such as x(:, :) = reshape(...)")
    else if (any(views%flaw == lost_component)) then
      call state%refuse(kr_err_shape, "gfortran does not tell kr_view which component of an "// &
                        "array it was given: pass the array without kr_view, or view a copy")
    else if (any(views%flaw == lost_start)) then
      call state%refuse(kr_err_shape, "gfortran loses the start of a reversed section of a "// &
                        "pointer to a component: pass a copy")
    else if (any(views%flaw == no_memory)) then
      call state%refuse(kr_err_argument, "kr_view was given an array that is not allocated, "// &
                        "or a pointer that is not associated")
    end if
  end subroutine

  subroutine require_shape(state, name, found, wanted)
    class(outcome), intent(inout) :: state
    character(*), intent(in) :: name
    integer(int64), intent(in) :: found(:), wanted(:)

    if (size(found) == size(wanted)) then
      if (all(found == wanted)) return
    end if
    call state%refuse(kr_err_shape, name//" has shape "//trim(shape_text(found))// &
                      " but must have shape "//trim(shape_text(wanted)))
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
    type(*), intent(inout), target :: elements(*)
    type(c_buffer) :: packed

    packed = buffer
    packed%data = c_loc(elements)
    packed%strides = c_null_ptr
    packed%byte_offset = 0
    state%status = c_buffer_copy(buffer, packed, c_null_ptr, state%error)
  end subroutine

  ! Fills a view from packed elements of its own type, which are on the host.
  subroutine copy_in(state, elements, view)
    class(outcome), intent(inout) :: state
    type(*), intent(in), target :: elements(*)
    type(kr_array), intent(in), target :: view
    type(c_buffer) :: packed

    packed = buffer_of(view)
    packed%data = c_loc(elements)
    packed%device_type = device_cpu
    packed%device_id = 0
    packed%strides = c_null_ptr
    state%status = c_buffer_copy(packed, buffer_of(view), c_null_ptr, state%error)
  end subroutine

  ! Copies the elements of a buffer that the library gave.
  subroutine copy_out_int64(state, buffer, elements)
    class(outcome), intent(inout) :: state
    type(c_buffer), intent(in) :: buffer
    integer(int64), allocatable, target, intent(out) :: elements(:)

    allocate (elements(product(extents_of(buffer))))
    call copy_packed(state, buffer, elements)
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
      call copy_packed(state, buffer, elements)
    else
      allocate (narrow(size(elements, kind=int64)))
      call copy_packed(state, buffer, narrow)
      if (state%ok()) elements(:) = real(narrow, real64)
    end if
  end subroutine
end module
