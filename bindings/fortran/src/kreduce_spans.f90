! gfortran counts the strides of an array in units of its span. That is the size of an element, or
! for a component such as stars%mass, the size of a star. Four of its habits matter here:
! - Indexing an assumed-rank dummy ignores the span. Only a C descriptor of the dummy includes it.
! - Allocation by an assignment such as `x = reshape(...)` leaves the span unset.
! - A pointer dummy that is given stars%mass gets `stars`, and nothing says which component.
! - It ignores the span of a pointer in finding where a section starts.
!
! No kind of dummy avoids them. For a contiguous one, gfortran copies contiguous assumed shapes,
! crashes on an absent one, and copies the wrong elements of a pointer function. For a bind(c) one,
! it moves the address in the caller's allocatable `stars`.
module kreduce_spans
  use kreduce_c
  use kreduce_addresses
  use kreduce_arrays
  use, intrinsic :: iso_fortran_env, only: compiler_version, int64
  implicit none
  private
  public :: correct_dummy, correct_target

  ! gfortran 12 passes an unset span only to a pointer dummy.
  logical, parameter :: is_gfortran_12 = index(compiler_version(), "GCC version 12.") == 1

  ! In bytes. A larger span was never set.
  integer(int64), parameter :: largest_type = 2_int64**31

  interface
    type(c_ptr) function cfi_address(array, subscripts) bind(c, name="CFI_address")
      import
      type(*), intent(in), target :: array(..)
      integer(c_ptrdiff_t), intent(in) :: subscripts(*)
    end function

    type(c_ptr) function copy_descriptor(words, array, bytes) bind(c, name="memcpy")
      import
      integer(c_size_t), intent(out) :: words(*)
      type(*), intent(in) :: array(..)
      integer(c_size_t), value :: bytes
    end function
  end interface

contains

  ! A C descriptor has an address, the size of an element and a word of codes. Then each dimension
  ! has a lower bound, an extent and a step.
  integer(int64) function descriptor_word(array, word)
    type(*), intent(in) :: array(..)
    integer, intent(in) :: word
    integer(c_size_t) :: words(3 + 3*15)
    type(c_ptr) :: ignored

    ignored = copy_descriptor(words, array, word*c_sizeof(words(1)))
    descriptor_word = words(word)
  end function

  ! Whether there could be derived types of `span` bytes around the elements.
  logical function is_possible(view, span)
    type(kr_array), intent(in) :: view
    integer(int64), intent(in) :: span

    is_possible = mod(span, part_size(view)) == 0 .and. reach(view) < 2_int64**62/span
    if (.not. is_possible) return
    ! A system that will not say what is mapped proves nothing.
    if (is_mapped(address_of(view))) is_possible = is_mapped(address_of(view) + reach(view)*span)
  end function

  ! If an allocated array has a possible span that may be unset, nothing tells it from a pointer to
  ! a component, so it is refused.
  subroutine apply_span(view, array, is_set)
    type(kr_array), intent(inout) :: view
    type(*), intent(in), target :: array(..)
    logical, intent(in) :: is_set
    integer(c_ptrdiff_t) :: subscripts(max_rank)
    integer(int64) :: span
    integer :: axis

    axis = moving_axis(view)
    if (axis == 0) return
    subscripts = 0
    subscripts(axis) = 1
    span = span_of(view, axis, cfi_address(array, subscripts))
    if (span <= element_size(view) .or. span >= largest_type) return
    if (is_set) then
      call stretch(view, span)
    else if (is_possible(view, span)) then
      call stretch(view, span)
      if (.not. is_static_or_local(address_of(view))) view = flawed(lost_span)
    end if
  end subroutine

  ! This and the next correct the view that indexing `array` gives. They take the rank from that,
  ! since flang 19 gives the wrong one for an assumed type.
  subroutine correct_dummy(view, array, from_zero)
    type(kr_array), intent(inout) :: view
    type(*), intent(in), target :: array(..)
    logical, intent(in) :: from_zero

    call apply_span(view, array, is_set=is_gfortran_12)
    if (rank_of(view) == 0) return
    if (size(array, rank_of(view), int64) /= -1) return
    ! gfortran marks an assumed size by a last upper bound of -1. An empty expression has that too,
    ! but all its lower bounds are 0.
    if (descriptor_word(array, 2 + 3*rank_of(view)) == 0 .and. from_zero) return
    view = flawed(assumed_size)
  end subroutine

  subroutine correct_target(view, array, transposed)
    type(kr_array), intent(inout) :: view
    type(*), intent(in), target :: array(..)
    logical, intent(in), optional :: transposed

    if (has_elements(view) .and. rank_of(view) > 0) then
      if (descriptor_word(array, 2) /= element_size(view)) view = flawed(lost_component)
    end if
    call apply_span(view, array, is_set=.false.)
    if (.not. present(transposed)) return
    if (transposed) view = transposed_view(view)
  end subroutine
end module
