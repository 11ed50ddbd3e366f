! Bytes inside a derived type. gfortran leaks or frees twice the allocatable components of some
! expressions, such as [f(), g()] and merge(a, b, mask). So few bytes are kept without allocating.
module kreduce_bytes
  use, intrinsic :: iso_c_binding, only: c_char, c_null_char, c_size_t
  implicit none
  private
  public :: held_bytes, hold, copy_bytes, hold_text, copy_held_text, is_empty

  type :: held_bytes
    private
    integer :: count = 0
    character(kind=c_char) :: few(500) = c_null_char
    character(kind=c_char), allocatable :: many(:)
  end type

  type(held_bytes), parameter, public :: no_bytes = held_bytes()

contains

  ! It may take `bytes` over.
  subroutine hold(held, bytes)
    type(held_bytes), intent(out) :: held
    character(kind=c_char), allocatable, intent(inout) :: bytes(:)

    if (size(bytes, kind=c_size_t) > size(held%few)) then
      call move_alloc(bytes, held%many)
    else
      held%count = size(bytes)
      held%few(:held%count) = bytes
    end if
  end subroutine

  subroutine copy_bytes(held, bytes)
    type(held_bytes), intent(in) :: held
    character(kind=c_char), allocatable, intent(out) :: bytes(:)

    if (allocated(held%many)) then
      bytes = held%many
    else
      bytes = held%few(:held%count)
    end if
  end subroutine

  subroutine hold_text(held, text)
    type(held_bytes), intent(out) :: held
    character(*), intent(in) :: text
    character(kind=c_char), allocatable :: bytes(:)

    bytes = transfer(text, [c_null_char], len(text))
    call hold(held, bytes)
  end subroutine

  subroutine copy_held_text(held, text)
    type(held_bytes), intent(in) :: held
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), allocatable :: bytes(:)

    call copy_bytes(held, bytes)
    allocate (character(size(bytes)) :: text)
    if (size(bytes) > 0) text(:) = transfer(bytes, text)
  end subroutine

  pure logical function is_empty(held)
    type(held_bytes), intent(in) :: held

    is_empty = held%count == 0 .and. .not. allocated(held%many)
  end function
end module
