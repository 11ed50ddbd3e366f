! Indices of 32 bits. The library writes int64, so it gets an array that stands in for them.
module kreduce_indices
  use kreduce_arrays
  use kreduce_status
  use kreduce_text
  use kreduce_views, only: indexed_int64
  use, intrinsic :: iso_fortran_env, only: int32, int64
  implicit none
  private
  public :: wide_indices

  type :: wide_indices
    integer(int64), allocatable :: values(:)
    type(kr_array), allocatable :: narrow
  contains
    procedure, non_overridable :: stand_in, write_back
  end type

contains

  ! Takes the place of `view` if that is int32.
  subroutine stand_in(wide, state, view)
    class(wide_indices), intent(inout), target :: wide
    class(outcome), intent(inout) :: state
    type(kr_array), intent(inout) :: view
    integer :: failed

    if (.not. state%ok() .or. .not. is_int32(view)) return
    allocate (wide%values(element_count(view)), stat=failed)
    if (failed /= 0) then
      call state%refuse(kr_err_memory, "out of memory for the indices in int64")
      return
    end if
    wide%narrow = view
    view = shaped_like(view, indexed_int64(wide%values))
  end subroutine

  subroutine write_back(wide, state, name)
    class(wide_indices), intent(in) :: wide
    class(outcome), intent(inout) :: state
    character(*), intent(in) :: name
    integer(int32), allocatable :: narrowed(:)
    integer :: failed

    if (.not. state%ok() .or. .not. allocated(wide%narrow)) return
    if (any(wide%values > huge(0_int32))) then
      call state%refuse(kr_err_limit, name//" reaches "//trim(decimal(maxval(wide%values)))// &
                        ", which does not fit in int32")
    end if
    allocate (narrowed(size(wide%values, kind=int64)), stat=failed)
    if (failed /= 0) call state%refuse(kr_err_memory, "out of memory for the indices")
    if (.not. state%ok()) return
    narrowed(:) = int(wide%values, int32)
    call copy_in(state, narrowed, wide%narrow)
  end subroutine
end module
