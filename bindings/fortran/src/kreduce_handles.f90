! Plans and models behave as values, and free their C handles themselves.
!
! Fortran can copy an object without telling it: allocate(source=), array constructors, OpenMP's
! firstprivate. So each also keeps its saved form, and the address at which it owns the handle. A
! copy that finds itself elsewhere never touches the handle: it rebuilds one for each call. A copy
! of that may land at the owner's address after the owner has gone, and its ticket tells it so.
module kreduce_handles
  use kreduce_c
  use kreduce_status
  use kreduce_text
  use kreduce_tickets
  implicit none
  private
  public :: kr_plan, kr_model, saved_object, lease, adopt, restore, saved_form

  type, abstract :: saved_object
    private
    character(kind=c_char), allocatable :: saved(:)
    type(c_ptr) :: handle = c_null_ptr, owner = c_null_ptr
    type(ticket) :: claim
    logical :: is_model = .false.
  end type

  type, extends(saved_object) :: kr_plan
  contains
    procedure, private :: assign_plan
    generic :: assignment(=) => assign_plan
    final :: free_plan
  end type

  type, extends(saved_object) :: kr_model
  contains
    procedure, private :: assign_model
    generic :: assignment(=) => assign_model
    final :: free_model
  end type

  ! The handle of an object, from `take` to `give_back`.
  type :: lease
    type(c_ptr) :: handle = c_null_ptr
    logical, private :: rebuilt = .false., is_model = .false.
  contains
    procedure, non_overridable :: take, give_back
  end type

contains

  logical function names_model(object)
    class(saved_object), intent(in) :: object

    names_model = .false.
    select type (object)
    class is (kr_model)
      names_model = .true.
    end select
  end function

  logical function owns_handle(object)
    class(saved_object), intent(in), target :: object
    type(c_ptr) :: here

    here = c_loc(object%handle)
    owns_handle = c_associated(object%owner, here)
    if (owns_handle) owns_handle = is_valid(object%claim)
  end function

  subroutine destroy(handle, is_model)
    type(c_ptr), intent(in) :: handle
    logical, intent(in) :: is_model

    if (is_model) call c_model_destroy(handle)
    if (.not. is_model) call c_plan_destroy(handle)
  end subroutine

  subroutine clear(object)
    class(saved_object), intent(inout) :: object

    if (owns_handle(object)) then
      call revoke(object%claim)
      call destroy(object%handle, object%is_model)
    end if
    object%handle = c_null_ptr
    object%owner = c_null_ptr
    if (allocated(object%saved)) deallocate (object%saved)
  end subroutine

  impure elemental subroutine free_plan(plan)
    type(kr_plan), intent(inout) :: plan

    call clear(plan)
  end subroutine

  impure elemental subroutine free_model(model)
    type(kr_model), intent(inout) :: model

    call clear(model)
  end subroutine

  subroutine rebuild(state, saved, is_model, handle)
    class(outcome), intent(inout) :: state
    character(kind=c_char), intent(in), contiguous :: saved(:)
    logical, intent(in) :: is_model
    type(c_ptr), intent(out) :: handle

    handle = c_null_ptr
    call state%check_abi()
    if (.not. state%ok()) return
    if (is_model) then
      state%status = c_model_from_bytes(saved, size(saved, kind=c_int64_t), handle, state%error)
    else
      state%status = c_plan_from_text(saved, handle, state%error)
    end if
  end subroutine

  subroutine save_handle(state, handle, is_model, saved)
    class(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: handle
    logical, intent(in) :: is_model
    character(kind=c_char), allocatable, intent(out) :: saved(:)
    character(:), allocatable :: text
    type(c_ptr) :: address
    integer(c_int64_t) :: bytes
    integer :: failed

    if (is_model) then
      bytes = 0
      state%status = c_model_to_bytes(handle, size=bytes, error=state%error)
      allocate (saved(bytes), stat=failed)
      if (failed /= 0) call state%refuse(kr_err_memory, "out of memory for a copy of the model")
      if (state%ok()) state%status = c_model_to_bytes(handle, saved, bytes, state%error)
    else
      state%status = c_plan_to_text(handle, address, state%error)
      call take_text(address, text)
      call optional_c_text(text, saved)
    end if
  end subroutine

  ! Makes `object` the owner of a new handle. After a failure it keeps what it had.
  subroutine adopt(state, object, handle)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(inout), target :: object
    type(c_ptr), intent(in) :: handle
    character(kind=c_char), allocatable :: saved(:)

    if (state%ok()) call save_handle(state, handle, names_model(object), saved)
    if (.not. state%ok()) then
      call destroy(handle, names_model(object))
      return
    end if
    call clear(object)
    call move_alloc(saved, object%saved)
    object%is_model = names_model(object)
    object%handle = handle
    object%owner = c_loc(object%handle)
    call issue(object%claim)
  end subroutine

  ! A plan's saved form is its text with a final NUL, and a model's is its bytes.
  subroutine restore(state, object, saved)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(inout) :: object
    character(kind=c_char), intent(in), contiguous :: saved(:)
    type(c_ptr) :: handle

    call rebuild(state, saved, names_model(object), handle)
    call adopt(state, object, handle)
  end subroutine

  subroutine require_made(state, object)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(in) :: object

    if (allocated(object%saved)) return
    if (names_model(object)) call state%refuse(kr_err_argument, "the model has not been fitted")
    call state%refuse(kr_err_argument, "the plan has not been created: call kr_create first")
  end subroutine

  subroutine saved_form(state, object, saved)
    class(outcome), intent(inout) :: state
    class(saved_object), intent(in) :: object
    character(kind=c_char), allocatable, intent(out) :: saved(:)

    call require_made(state, object)
    if (state%ok()) saved = object%saved
  end subroutine

  subroutine assign_object(to, from)
    class(saved_object), intent(inout) :: to
    class(saved_object), intent(in) :: from
    type(outcome) :: state

    if (.not. allocated(from%saved)) then
      call clear(to)
      return
    end if
    call restore(state, to, from%saved)
    call state%deliver()
  end subroutine

  impure elemental subroutine assign_plan(to, from)
    class(kr_plan), intent(inout) :: to
    type(kr_plan), intent(in) :: from

    call assign_object(to, from)
  end subroutine

  impure elemental subroutine assign_model(to, from)
    class(kr_model), intent(inout) :: to
    type(kr_model), intent(in) :: from

    call assign_object(to, from)
  end subroutine

  subroutine take(leased, state, object)
    class(lease), intent(inout) :: leased
    class(outcome), intent(inout) :: state
    class(saved_object), intent(in) :: object

    call require_made(state, object)
    if (.not. state%ok()) return
    leased%is_model = object%is_model
    leased%rebuilt = .not. owns_handle(object)
    leased%handle = object%handle
    if (leased%rebuilt) call rebuild(state, object%saved, object%is_model, leased%handle)
  end subroutine

  subroutine give_back(leased)
    class(lease), intent(inout) :: leased

    if (leased%rebuilt) call destroy(leased%handle, leased%is_model)
    leased%rebuilt = .false.
    leased%handle = c_null_ptr
  end subroutine
end module
