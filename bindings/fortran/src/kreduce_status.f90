! How a procedure went, and its delivery through `stat` and `errmsg`.
module kreduce_status
  use kreduce_c
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  private
  public :: outcome

  integer, parameter, public :: kr_not_converged = -1, kr_ok = 0, kr_err_argument = 1, &
      kr_err_formula = 2, kr_err_shape = 3, kr_err_dtype = 4, kr_err_ranges = 5, &
      kr_err_option = 6, kr_err_limit = 7, kr_err_memory = 8, kr_err_cancelled = 9, &
      kr_err_device = 10, kr_err_format = 11, kr_err_unsupported = 12, kr_err_internal = 13, &
      kr_err_nonlinear = 14, kr_err_not_finite = 15, kr_err_indefinite = 16, kr_err_dependency = 17

  ! Each has a blank, so that it cannot rename a variable of the user's formula.
  character(*), parameter :: usual_names = "the output=values,the output of values=values,"// &
      "the output of indices=indices,the solution=solution,the cotangent=cotangent,"// &
      "the noise=noise"

  ! A C function is called as `if (state%ok()) state%status = c_function(..., state%error)`.
  type :: outcome
    integer :: status = kr_ok
    type(c_ptr) :: error = c_null_ptr
    logical :: has_complex = .false.
    character(:), allocatable :: message
  contains
    procedure, non_overridable :: ok, refuse, check_abi, read_error, deliver
  end type

contains

  pure logical function ok(state)
    class(outcome), intent(in) :: state

    ok = state%status == kr_ok
  end function

  ! The first failure is the one reported.
  subroutine refuse(state, status, message)
    class(outcome), intent(inout) :: state
    integer, intent(in) :: status
    character(*), intent(in) :: message

    if (.not. state%ok()) return
    state%status = status
    state%message = message
  end subroutine

  ! Fortran runs no code on loading, so every procedure begins with this.
  subroutine check_abi(state)
    class(outcome), intent(inout) :: state

    if (c_abi_version() == abi_version) return
    call state%refuse(kr_err_dependency, "this module needs a libkreduce of ABI version "// &
                      trim(decimal(int(abi_version, int64)))//", but the one loaded has "// &
                      "version "//trim(decimal(int(c_abi_version(), int64))))
  end subroutine

  ! Turns the library's error, if there is one, into the message. `names` has the caller's own
  ! for some arguments, as "theirs=ours" between commas.
  subroutine read_error(state, names)
    class(outcome), intent(inout) :: state
    character(*), intent(in), optional :: names
    character(:), allocatable :: all_names

    if (state%ok() .or. .not. c_associated(state%error)) return
    all_names = usual_names
    if (present(names)) all_names = names//","//usual_names
    call copy_text(c_error_reword(state%error, language_fortran, c_text(all_names)), state%message)
    call c_error_free(state%error)
    state%error = c_null_ptr
    if (state%has_complex .and. state%status == kr_err_shape) then
      state%message = state%message//" (a complex number counts as two reals)"
    end if
  end subroutine

  subroutine deliver(state, stat, errmsg)
    class(outcome), intent(inout) :: state
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = state%status
    if (state%ok()) return
    call state%read_error()
    if (present(errmsg)) errmsg = state%message
    if (.not. present(stat)) error stop "kreduce: "//state%message
  end subroutine
end module
