! Reading fitted models.
module kreduce_models
  use kreduce_c
  use kreduce_arrays
  use kreduce_calls
  use kreduce_handles
  use kreduce_status
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: kr_model_estimate, kr_model_array, kr_model_describe, find_array, first_extent

contains

  ! A copy of what was fitted, such as "noise" or "parameter.scale", in the data's units.
  subroutine kr_model_estimate(model, name, values, shape, stat, errmsg)
    type(kr_model), intent(in) :: model
    character(*), intent(in) :: name
    real(real64), allocatable, intent(out) :: values(:)
    integer(int64), allocatable, intent(out), optional :: shape(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_buffer) :: buffer
    type(open_call) :: state

    call state%begin(model)
    if (state%ok()) state%status = c_model_estimate(state%object%handle, c_text(name), buffer, &
                                                    state%error)
    if (state%ok()) call copy_out(state, buffer, values, shape)
    call state%finish(stat, errmsg)
  end subroutine

  ! A copy of a stored array such as "points". The noise and the parameters are their estimates.
  subroutine kr_model_array(model, name, values, shape, stat, errmsg)
    type(kr_model), intent(in) :: model
    character(*), intent(in) :: name
    real(real64), allocatable, intent(out) :: values(:)
    integer(int64), allocatable, intent(out), optional :: shape(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_buffer) :: buffer
    type(open_call) :: state

    if (name == "noise" .or. index(name, "parameter.") == 1) then
      call kr_model_estimate(model, name, values, shape, stat, errmsg)
      return
    end if
    call state%begin(model)
    call find_array(state, name, buffer)
    if (state%ok()) call copy_out(state, buffer, values, shape)
    call state%finish(stat, errmsg)
  end subroutine

  ! `buffer` lasts as long as the call on the model.
  subroutine find_array(state, name, buffer)
    class(open_call), intent(inout) :: state
    character(*), intent(in) :: name
    type(c_buffer), intent(out) :: buffer
    character(:), allocatable :: known, names
    type(c_ptr) :: kind, kernel, address
    integer(int64) :: count, at

    count = 0
    names = ""
    if (state%ok()) state%status = c_model_describe(state%object%handle, kind, kernel, count, &
                                                    state%error)
    do at = 0, count - 1
      if (state%ok()) state%status = c_model_array(state%object%handle, at, address, buffer, &
                                                   state%error)
      if (.not. state%ok()) return
      call copy_text(address, known)
      if (known == name) return
      names = names//" "//known
    end do
    call state%refuse(kr_err_argument, 'the model has no array named "'//trim(name)// &
                      '". Its arrays are:'//names)
  end subroutine

  ! The first extent of a stored array, or 0 after a failure.
  subroutine first_extent(state, name, found)
    class(open_call), intent(inout) :: state
    character(*), intent(in) :: name
    integer, intent(out) :: found
    integer(int64) :: extents(2)
    type(c_buffer) :: buffer

    extents = 0
    call find_array(state, name, buffer)
    if (state%ok()) extents = extents_of(buffer)
    found = int(extents(1))
  end subroutine

  ! `kind` is "gp" or "nystrom". The points have dimension `dim`, and there are so many `targets`.
  subroutine kr_model_describe(model, kind, kernel, dim, targets, stat, errmsg)
    type(kr_model), intent(in) :: model
    character(:), allocatable, intent(out), optional :: kind
    type(kr_plan), intent(inout), optional :: kernel
    integer, intent(out), optional :: dim, targets, stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: c_kind, c_kernel
    type(open_call) :: state
    integer(int64) :: count

    c_kind = c_null_ptr
    call state%begin(model)
    if (state%ok()) state%status = c_model_describe(state%object%handle, c_kind, c_kernel, count, &
                                                    state%error)
    if (present(kind)) call copy_text(c_kind, kind)
    if (present(kernel)) call adopt_copy(state, kernel, c_kernel)
    if (present(dim)) call first_extent(state, "points", dim)
    if (present(targets)) call first_extent(state, "weights", targets)
    call state%finish(stat, errmsg)
  end subroutine
end module
