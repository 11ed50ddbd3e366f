! Plans and models as bytes and as files, in the formats that every language reads.
module kreduce_files
  use kreduce_c
  use kreduce_handles
  use kreduce_status
  use, intrinsic :: iso_fortran_env, only: int8, int64
  implicit none
  private
  public :: kr_to_bytes, kr_from_bytes, kr_save, kr_load

contains

  ! `model` may be a plan too, here and in the next.
  subroutine kr_to_bytes(model, bytes, stat, errmsg)
    class(saved_object), intent(in) :: model
    integer(int8), allocatable, intent(out) :: bytes(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable :: saved(:)
    type(outcome) :: state

    call saved_form(state, model, saved)
    if (state%ok()) bytes = transfer(saved, [0_int8])
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine kr_from_bytes(model, bytes, stat, errmsg)
    class(saved_object), intent(inout) :: model
    integer(int8), intent(in), contiguous :: bytes(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state

    call restore(state, model, transfer(bytes, [c_null_char]))
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine kr_save(object, file, stat, errmsg)
    class(saved_object), intent(in) :: object
    character(*), intent(in) :: file
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable :: saved(:)
    type(outcome) :: state

    call saved_form(state, object, saved)
    if (state%ok()) call write_file(state, file, saved)
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine kr_load(object, file, stat, errmsg)
    class(saved_object), intent(inout) :: object
    character(*), intent(in) :: file
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable :: saved(:)
    type(outcome) :: state

    call read_file(state, file, saved)
    if (state%ok()) call restore(state, object, saved)
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine write_file(state, file, bytes)
    type(outcome), intent(inout) :: state
    character(*), intent(in) :: file
    character(kind=c_char), intent(in), contiguous :: bytes(:)
    character(500) :: reason
    integer(int64) :: written
    integer :: unit, failed, ignored

    open (newunit=unit, file=file, access="stream", action="write", status="replace", &
          iostat=failed, iomsg=reason)
    if (failed == 0) then
      write (unit, iostat=failed, iomsg=reason) bytes
      close (unit, iostat=ignored)
    end if
    ! gfortran says nothing if a disk fills as it empties its buffer.
    if (failed == 0) inquire (file=file, size=written, iostat=failed, iomsg=reason)
    if (failed == 0) then
      if (written == size(bytes, kind=int64)) return
      reason = "it was cut short, as when a disk is full"
    end if
    call state%refuse(kr_err_argument, "cannot write "//trim(file)//": "//trim(reason))
  end subroutine

  subroutine read_file(state, file, bytes)
    type(outcome), intent(inout) :: state
    character(*), intent(in) :: file
    character(kind=c_char), allocatable, intent(out) :: bytes(:)
    character(500) :: reason
    integer(int64) :: count
    integer :: unit, failed, ignored

    open (newunit=unit, file=file, access="stream", action="read", status="old", iostat=failed, &
          iomsg=reason)
    if (failed == 0) then
      inquire (unit, size=count, iostat=failed, iomsg=reason)
      if (failed == 0) allocate (bytes(count), stat=failed, errmsg=reason)
      if (failed == 0) read (unit, iostat=failed, iomsg=reason) bytes
      close (unit, iostat=ignored)
    end if
    if (failed == 0) return
    call state%refuse(kr_err_argument, "cannot read "//trim(file)//": "//trim(reason))
  end subroutine
end module
