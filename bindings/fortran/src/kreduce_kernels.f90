! The plans and the text of kernels. What the caller leaves out is left to the library.
module kreduce_kernels
  use kreduce_c
  use kreduce_composites
  use kreduce_covariances
  use kreduce_handles
  use kreduce_plans, only: kr_create
  use kreduce_status
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: kr_kernel, kr_kernel_formula, kr_model_kernel, model_kernel, or_default

  interface kr_kernel
    module procedure named_kernel, composite_kernel
  end interface

  interface kr_kernel_formula
    module procedure named_formula, composite_formula
  end interface

contains

  pure integer(int64) function or_default(number)
    integer, intent(in), optional :: number

    or_default = c_default
    if (present(number)) or_default = number
  end function

  pure integer(int64) function scale_dim(dim, per_coordinate)
    integer(int64), intent(in) :: dim
    logical, intent(in), optional :: per_coordinate

    scale_dim = c_default
    if (present(per_coordinate)) scale_dim = merge(dim, 1_int64, per_coordinate)
  end function

  subroutine named_formula(name, dim, formula, aliases, per_coordinate, degree, stat, errmsg)
    character(*), intent(in) :: name
    integer, intent(in) :: dim
    character(:), allocatable, intent(out) :: formula, aliases
    logical, intent(in), optional :: per_coordinate
    integer, intent(in), optional :: degree
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    type(c_ptr) :: texts(2)

    texts = c_null_ptr
    call state%check_abi()
    if (state%ok()) state%status = c_kernel_formula(c_text(name), int(dim, int64), &
        scale_dim(int(dim, int64), per_coordinate), or_default(degree), texts(1), texts(2), &
        state%error)
    call take_text(texts(1), formula)
    call take_text(texts(2), aliases)
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine model_kernel(state, plan, kind, dim, name, per_coordinate, degree)
    class(outcome), intent(inout) :: state
    type(kr_plan), intent(inout) :: plan
    character(*), intent(in) :: kind
    integer(int64), intent(in) :: dim
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: per_coordinate
    integer, intent(in), optional :: degree
    character(kind=c_char), allocatable :: c_name(:)
    type(c_ptr) :: handle

    handle = c_null_ptr
    call optional_c_text(name, c_name)
    call state%check_abi()
    if (state%ok()) state%status = c_model_kernel(c_text(kind), c_name, dim, &
        scale_dim(dim, per_coordinate), or_default(degree), handle, state%error)
    call adopt(state, plan, handle)
  end subroutine

  ! The kernel that every language gives a model of `kind` "gp" or "nystrom".
  subroutine kr_model_kernel(plan, kind, dim, name, per_coordinate, degree, stat, errmsg)
    type(kr_plan), intent(inout) :: plan
    character(*), intent(in) :: kind
    integer, intent(in) :: dim
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: per_coordinate
    integer, intent(in), optional :: degree
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state

    call model_kernel(state, plan, kind, int(dim, int64), name, per_coordinate, degree)
    call state%deliver(stat, errmsg)
  end subroutine

  ! The plan of a named kernel. With `variance`, it is scaled by one more parameter.
  subroutine named_kernel(plan, name, dim, per_coordinate, degree, variance, stat, errmsg)
    type(kr_plan), intent(inout) :: plan
    character(*), intent(in) :: name
    integer, intent(in) :: dim
    logical, intent(in), optional :: per_coordinate, variance
    integer, intent(in), optional :: degree
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: formula, aliases
    logical :: has_variance

    has_variance = .false.
    if (present(variance)) has_variance = variance
    if (has_variance) then
      call kr_model_kernel(plan, "gp", dim, name, per_coordinate, degree, stat, errmsg)
    else
      call named_formula(name, dim, formula, aliases, per_coordinate, degree, stat, errmsg)
      if (formula /= "") call kr_create(plan, formula, aliases, stat=stat, errmsg=errmsg)
    end if
  end subroutine

  subroutine composite_formula(kernel, dim, formula, aliases, stat, errmsg)
    type(kr_covariance), intent(in) :: kernel
    integer, intent(in) :: dim
    character(:), allocatable, intent(out) :: formula, aliases
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(chosen_kernel) :: chosen
    type(outcome) :: state

    call chosen%compose(state, kernel, int(dim, int64))
    formula = chosen%formula
    aliases = chosen%aliases
    call state%deliver(stat, errmsg)
  end subroutine

  ! `parameters` gets the kernel's values in the order of the plan's inputs.
  subroutine composite_kernel(plan, kernel, dim, parameters, stat, errmsg)
    type(kr_plan), intent(inout) :: plan
    type(kr_covariance), intent(in) :: kernel
    integer, intent(in) :: dim
    real(real64), allocatable, intent(out), optional :: parameters(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(chosen_kernel) :: chosen
    type(outcome) :: state

    call chosen%compose(state, kernel, int(dim, int64))
    if (present(parameters)) call chosen%require_all_values(state)
    if (state%ok()) plan = chosen%plan
    if (state%ok() .and. present(parameters)) call move_alloc(chosen%values, parameters)
    call state%deliver(stat, errmsg)
  end subroutine
end module
