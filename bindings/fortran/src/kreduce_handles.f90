! Plans and models are plain values: a saved form, and a serial number that all copies share.
!
! Fortran copies and drops objects without telling them, and a defined assignment would turn off
! allocation on assignment. So none owns a C handle. A call borrows one from a pool, or rebuilds it.
module kreduce_handles
  use kreduce_c
  use kreduce_bytes
  use kreduce_pools
  use kreduce_status
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  private
  public :: kr_plan, kr_model, saved_object, lease, adopt, adopt_copy, restore, saved_form

  type, abstract :: saved_object
    private
    type(held_bytes) :: saved = no_bytes
    integer(int64) :: serial = 0
  end type

  type, extends(saved_object) :: kr_plan
  end type

  type, extends(saved_object) :: kr_model
  end type

  ! The handle of an object, from `take` to `give_back`.
  type :: lease
    type(c_ptr) :: handle = c_null_ptr
    integer, private :: kind = plans
  contains
    procedure, non_overridable :: take, give_back
  end type

contains

  integer function kind_of(object)
    class(saved_object), intent(in) :: object

    kind_of = plans
    select type (object)
    class is (kr_model)
      kind_of = models
    end select
  end function

  subroutine rebuild(state, saved, kind, handle)
    class(outcome), intent(inout) :: state
    character(kind=c_char), intent(in), contiguous :: saved(:)
    integer, intent(in) :: kind
    type(c_ptr), intent(out) :: handle

    handle = c_null_ptr
    call state%check_abi()
    if (.not. state%ok()) return
    if (kind == models) then
      state%status = c_model_from_bytes(saved, size(saved, kind=c_int64_t), handle, state%error)
    else
      state%status = c_plan_from_bytes(saved, size(saved, kind=c_int64_t), handle, state%error)
    end if
  end subroutine

  subroutine save_handle(state, handle, kind, saved)
    class(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: handle
    integer, intent(in) :: kind
    character(kind=c_char), allocatable, intent(out) :: saved(:)
    procedure(c_plan_to_bytes), pointer :: to_bytes
    integer(c_int64_t) :: bytes
    integer :: failed

    to_bytes => c_plan_to_bytes
    if (kind == models) to_bytes => c_model_to_bytes
    bytes = 0
    state%status = to_bytes(handle, size=bytes, error=state%error)
    allocate (saved(bytes), stat=failed)
    if (failed /= 0) call state%refuse(kr_err_memory, "out of memory for a copy of the object")
    if (state%ok()) state%status = to_bytes(handle, saved, bytes, state%error)
  end subroutine

  ! Gives `object` the value of a new handle. After a failure it keeps what it had.
  subroutine adopt(state, object, handle)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(inout) :: object
    type(c_ptr), intent(in) :: handle
    character(kind=c_char), allocatable :: saved(:)

    if (state%ok()) call save_handle(state, handle, kind_of(object), saved)
    if (.not. state%ok()) then
      call destroy_handle(kind_of(object), handle)
      return
    end if
    call hold(object%saved, saved)
    object%serial = 0
    call add_handle(kind_of(object), handle, object%serial)
    call return_handle(kind_of(object), handle)
  end subroutine

  ! The same for a handle that belongs to another object.
  subroutine adopt_copy(state, object, handle)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(inout) :: object
    type(c_ptr), intent(in) :: handle
    character(kind=c_char), allocatable :: saved(:)

    if (state%ok()) call save_handle(state, handle, kind_of(object), saved)
    if (state%ok()) call restore(state, object, saved)
  end subroutine

  ! The saved form is the object's bytes, which for a plan without bound inputs are its text.
  subroutine restore(state, object, saved)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(inout) :: object
    character(kind=c_char), intent(in), contiguous :: saved(:)
    type(c_ptr) :: handle

    call rebuild(state, saved, kind_of(object), handle)
    call adopt(state, object, handle)
  end subroutine

  subroutine require_made(state, object)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(in) :: object

    if (.not. is_empty(object%saved)) return
    if (kind_of(object) == models) then
      call state%refuse(kr_err_argument, "the model has not been fitted")
    else
      call state%refuse(kr_err_argument, "the plan has not been created: call kr_create first")
    end if
  end subroutine

  subroutine saved_form(state, object, saved)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(in) :: object
    character(kind=c_char), allocatable, intent(out) :: saved(:)

    call require_made(state, object)
    if (state%ok()) call copy_bytes(object%saved, saved)
  end subroutine

  subroutine take(leased, state, object)
    class(lease), intent(inout) :: leased
    class(outcome), intent(inout) :: state
    class(saved_object), intent(in) :: object
    character(kind=c_char), allocatable :: saved(:)
    integer(int64) :: serial

    call require_made(state, object)
    if (.not. state%ok()) return
    leased%kind = kind_of(object)
    serial = object%serial
    call borrow_handle(leased%kind, serial, leased%handle)
    if (c_associated(leased%handle)) return
    call copy_bytes(object%saved, saved)
    call rebuild(state, saved, leased%kind, leased%handle)
    if (state%ok()) call add_handle(leased%kind, leased%handle, serial)
  end subroutine

  subroutine give_back(leased)
    class(lease), intent(inout) :: leased

    if (c_associated(leased%handle)) call return_handle(leased%kind, leased%handle)
    leased%handle = c_null_ptr
  end subroutine
end module
