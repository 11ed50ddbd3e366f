! Text between Fortran and C. No function here returns a deferred length: gfortran keeps that length
! in a static variable, which threads would share.
module kreduce_text
  use kreduce_c
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  private
  public :: c_text, optional_c_text, copy_text, take_text, point_at_text, decimal
  public :: next_item, shape_text

contains

  pure function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1) :: c_text

    c_text = text
    c_text(len(c_text):) = c_null_char
  end function

  ! Without a text, `characters` is unallocated, and so absent as an argument.
  subroutine optional_c_text(text, characters)
    character(*), intent(in), optional :: text
    character(kind=c_char), allocatable, intent(out) :: characters(:)

    if (present(text)) characters = transfer(c_text(text), [c_null_char])
  end subroutine

  ! NULL gives "".
  subroutine copy_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: characters(:)
    integer(c_size_t) :: length, at

    length = 0
    if (c_associated(address)) length = c_strlen(address)
    allocate (character(length) :: text)
    if (length > 0) call c_f_pointer(address, characters, [length])
    do at = 1, length
      text(at:at) = characters(at)
    end do
  end subroutine

  ! For text that the caller must free.
  subroutine take_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text

    call copy_text(address, text)
    call c_text_free(address)
  end subroutine

  subroutine point_at_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), pointer, intent(out) :: text
    integer(c_size_t) :: length

    length = c_strlen(address)
    block
      character(length), pointer :: whole

      call c_f_pointer(address, whole)
      text => whole
    end block
  end subroutine

  ! Takes the first item from a list with commas between its items.
  subroutine next_item(list, item)
    character(:), allocatable, intent(inout) :: list
    character(:), allocatable, intent(out) :: item
    integer :: comma

    comma = index(list//",", ",")
    item = trim(adjustl(list(:comma - 1)))
    list = list(comma + 1:)
  end subroutine

  ! As in "(3, 200)", padded with blanks.
  pure function shape_text(extents)
    integer(int64), intent(in) :: extents(:)
    character(22*size(extents) + 2) :: shape_text

    write (shape_text, '("(", *(i0, :, ", "))') extents
    shape_text = trim(shape_text)//")"
  end function

  ! Padded with blanks.
  pure function decimal(number)
    integer(int64), intent(in) :: number
    character(20) :: decimal

    write (decimal, "(i0)") number
  end function
end module
