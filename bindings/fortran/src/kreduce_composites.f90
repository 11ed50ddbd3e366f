! A kernel as a fit takes it: a plan, and what the user has said about its parameters.
module kreduce_composites
  use kreduce_c
  use kreduce_covariances
  use kreduce_handles
  use kreduce_options, only: real_text
  use kreduce_plans, only: kr_variable, kr_variables
  use kreduce_status
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: chosen_kernel

  ! `given` names some parameters, between commas. Of a composite, `lengths` counts their `values`.
  ! `fixed` and `bounds` are items for the options of those names, each after a comma.
  type :: chosen_kernel
    type(kr_plan) :: plan
    character(:), allocatable :: formula, aliases, given, fixed, bounds
    integer(int64), allocatable :: lengths(:)
    real(real64), allocatable :: values(:)
  contains
    procedure, non_overridable :: compose, require_all_values
  end type

  interface
    integer(c_int32_t) function c_covariance_create(name, label, columns, n_columns, scale_dim, &
        order, covariance, error) bind(c, name="kr_covariance_create")
      import
      character(kind=c_char), intent(in) :: name(*), label(*)
      integer(c_int64_t), intent(in) :: columns(*)
      integer(c_int64_t), value :: n_columns, scale_dim
      real(c_double), value :: order
      type(c_ptr), intent(out) :: covariance, error
    end function

    integer(c_int32_t) function c_covariance_add(left, right, sum, error) &
        bind(c, name="kr_covariance_add")
      import
      type(c_ptr), value :: left, right
      type(c_ptr), intent(out) :: sum, error
    end function

    integer(c_int32_t) function c_covariance_multiply(left, right, product, error) &
        bind(c, name="kr_covariance_multiply")
      import
      type(c_ptr), value :: left, right
      type(c_ptr), intent(out) :: product, error
    end function

    integer(c_int32_t) function c_covariance_power(base, exponent, power, error) &
        bind(c, name="kr_covariance_power")
      import
      type(c_ptr), value :: base
      integer(c_int64_t), value :: exponent
      type(c_ptr), intent(out) :: power, error
    end function

    integer(c_int32_t) function c_covariance_prefix(covariance, part, prefix, error) &
        bind(c, name="kr_covariance_prefix")
      import
      type(c_ptr), value :: covariance
      integer(c_int64_t), value :: part
      type(c_ptr), intent(out) :: prefix, error
    end function

    integer(c_int32_t) function c_covariance_check(parameter, values, n_values, error) &
        bind(c, name="kr_covariance_check")
      import
      character(kind=c_char), intent(in) :: parameter(*)
      real(c_double), intent(in) :: values(*)
      integer(c_int64_t), value :: n_values
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_covariance_text(covariance, kind, dim, parameters, lengths, &
        n_parameters, formula, aliases, error) bind(c, name="kr_covariance_text")
      import
      type(c_ptr), value :: covariance
      character(kind=c_char), intent(in), optional :: kind(*)
      integer(c_int64_t), value :: dim, n_parameters
      type(c_ptr), intent(in) :: parameters(*)
      integer(c_int64_t), intent(in) :: lengths(*)
      type(c_ptr), intent(out) :: formula, aliases, error
    end function

    subroutine c_covariance_destroy(covariance) bind(c, name="kr_covariance_destroy")
      import
      type(c_ptr), value :: covariance
    end subroutine
  end interface

contains

  ! `kind` is that of the model to be fitted, if there is one.
  subroutine compose(chosen, state, kernel, dim, kind, reduction)
    class(chosen_kernel), intent(inout) :: chosen
    class(outcome), intent(inout) :: state
    type(kr_covariance), intent(in) :: kernel
    integer(int64), intent(in) :: dim
    character(*), intent(in), optional :: kind, reduction
    character(kind=c_char), allocatable :: c_reduction(:)
    character(:), allocatable :: steps, bounded
    type(c_ptr) :: whole, plan

    plan = c_null_ptr
    call copy_steps(kernel, steps)
    call state%check_abi()
    call build(state, steps, whole)
    call read_parameters(chosen, state, steps, whole, bounded)
    call write_text(chosen, state, whole, dim, bounded, kind)
    call c_covariance_destroy(whole)
    call optional_c_text(reduction, c_reduction)
    if (state%ok()) state%status = c_plan_create(c_text(chosen%formula), c_text(chosen%aliases), &
        c_reduction, 1_c_int32_t, 0_int64, plan=plan, error=state%error)
    call adopt(state, chosen%plan, plan)
  end subroutine

  ! The caller destroys `whole`.
  subroutine build(state, steps, whole)
    class(outcome), intent(inout) :: state
    character(*), intent(in) :: steps
    type(c_ptr), intent(out) :: whole
    type(c_ptr) :: stack(len(steps)), made
    character(:), allocatable :: text, label
    integer(int64), allocatable :: columns(:)
    integer(int64) :: scale_dim
    real(real64) :: number, order
    character :: action
    integer :: first, top

    first = 1
    top = 0
    call begin_part()
    do while (first <= len(steps) .and. state%ok())
      call next_step(steps, first, action, number, text)
      select case (action)
      case (is_faulty)
        call state%refuse(kr_err_argument, text)
      case (on_coordinate)
        columns = [columns, nint(number, int64) - 1]
      case (with_label)
        label = text
      case (with_order)
        order = number
      case (with_scales)
        scale_dim = nint(number, int64)
      case (new_part)
        state%status = c_covariance_create(c_text(text), c_text(label), columns, &
            size(columns, kind=int64), scale_dim, order, made, state%error)
        call replace(0)
        call begin_part()
      case (add_two)
        state%status = c_covariance_add(stack(top - 1), stack(top), made, state%error)
        call replace(2)
      case (multiply_two)
        state%status = c_covariance_multiply(stack(top - 1), stack(top), made, state%error)
        call replace(2)
      case (raise_one)
        state%status = c_covariance_power(stack(top), nint(number, int64), made, state%error)
        call replace(1)
      end select
    end do
    made = c_null_ptr
    if (.not. state%ok()) call replace(top)
    whole = stack(1)
  contains
    subroutine begin_part()
      columns = [integer(int64) ::]
      label = ""
      order = real(c_default, real64)
      scale_dim = c_default
    end subroutine

    ! Puts what was made in the place of its operands.
    subroutine replace(operands)
      integer, value :: operands
      integer :: at

      do at = top - operands + 1, top
        call c_covariance_destroy(stack(at))
      end do
      top = top - operands + 1
      stack(top) = made
    end subroutine
  end subroutine

  ! `bounded` names the parameters that have bounds and no value, each after a comma.
  subroutine read_parameters(chosen, state, steps, whole, bounded)
    type(chosen_kernel), intent(inout) :: chosen
    class(outcome), intent(inout) :: state
    character(*), intent(in) :: steps
    type(c_ptr), intent(in) :: whole
    character(:), allocatable, intent(out) :: bounded
    character(:), allocatable :: given, prefix, name
    integer(int64) :: part
    real(real64) :: number
    type(c_ptr) :: address
    character :: action
    logical :: is_given
    integer :: first

    given = ""
    bounded = ""
    prefix = ""
    chosen%fixed = ""
    chosen%bounds = ""
    allocate (chosen%lengths(0), chosen%values(0))
    first = 1
    part = 0
    do while (first <= len(steps) .and. state%ok())
      call next_step(steps, first, action, number, name)
      name = prefix//name
      is_given = index(given//",", ","//name//",") > 0
      if (action == has_value .or. action == has_highest) then
        state%status = c_covariance_check(c_text(name), [number], 1_int64, state%error)
      end if
      select case (action)
      case (new_part)
        state%status = c_covariance_prefix(whole, part, address, state%error)
        if (state%ok()) call copy_text(address, prefix)
        part = part + 1
      case (has_value)
        if (.not. is_given) given = given//","//name
        if (.not. is_given) chosen%lengths = [chosen%lengths, 0_int64]
        chosen%lengths(size(chosen%lengths)) = chosen%lengths(size(chosen%lengths)) + 1
        chosen%values = [chosen%values, number]
      case (is_fixed)
        if (.not. is_given) call state%refuse(kr_err_argument, name//" is fixed but has no value")
        chosen%fixed = chosen%fixed//","//name
      case (has_lowest)
        if (.not. is_given) bounded = bounded//","//name
        chosen%bounds = chosen%bounds//","//name//":"//trim(real_text(number))
      case (has_highest)
        chosen%bounds = chosen%bounds//":"//trim(real_text(number))
      end select
    end do
    chosen%given = given(2:)
  end subroutine

  ! For a Gaussian process, to bound a variance is to ask for one.
  subroutine write_text(chosen, state, whole, dim, bounded, kind)
    type(chosen_kernel), intent(inout) :: chosen
    class(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: whole
    integer(int64), intent(in) :: dim
    character(*), intent(in) :: bounded
    character(*), intent(in), optional :: kind
    character(kind=c_char), allocatable, target :: letters(:)
    character(kind=c_char), allocatable :: c_kind(:)
    character(:), allocatable :: names
    type(c_ptr), allocatable :: addresses(:)
    integer(int64), allocatable :: lengths(:)
    type(c_ptr) :: texts(2)
    integer :: at, found

    names = ""
    if (chosen%given /= "") names = ","//chosen%given
    if (present(kind)) then
      if (kind == "gp") names = names//bounded
    end if
    call optional_c_text(names, letters)
    allocate (addresses(count(letters == ",")))
    allocate (lengths(size(addresses)), source=0_int64)
    lengths(:size(chosen%lengths)) = chosen%lengths
    found = 0
    do at = 1, len(names)
      if (letters(at) /= ",") cycle
      letters(at) = c_null_char
      found = found + 1
      addresses(found) = c_loc(letters(at + 1))
    end do
    texts = c_null_ptr
    call optional_c_text(kind, c_kind)
    if (state%ok()) state%status = c_covariance_text(whole, c_kind, dim, addresses, lengths, &
        size(lengths, kind=int64), texts(1), texts(2), state%error)
    call take_text(texts(1), chosen%formula)
    call take_text(texts(2), chosen%aliases)
  end subroutine

  ! Leaves `values` and `lengths` with every component of every parameter, in the plan's order.
  subroutine require_all_values(chosen, state)
    class(chosen_kernel), intent(inout) :: chosen
    class(outcome), intent(inout) :: state
    type(kr_variable), allocatable :: inputs(:)
    character(:), allocatable :: names, name
    real(real64), allocatable :: ordered(:)
    logical, allocatable :: has_value(:)
    integer :: k, at, before, start

    if (.not. state%ok()) return
    call kr_variables(chosen%plan, inputs)
    allocate (ordered(sum(inputs(3:)%dim)))
    allocate (has_value(size(inputs)), source=.false.)
    names = chosen%given
    before = 0
    do k = 1, size(chosen%lengths)
      call next_item(names, name)
      at = findloc(inputs%name == name, .true., 1)
      if (at == 0) then
        call state%refuse(kr_err_argument, "the kernel has no parameter "//name)
      else if (all(chosen%lengths(k) /= [1, inputs(at)%dim])) then
        call state%refuse(kr_err_shape, name//" has size "//trim(decimal(chosen%lengths(k)))// &
                          " but must have size "//trim(decimal(int(inputs(at)%dim, int64))))
      end if
      if (.not. state%ok()) return
      has_value(at) = .true.
      start = sum(inputs(3:at - 1)%dim)
      ordered(start + 1:start + inputs(at)%dim) = chosen%values(before + 1)
      ordered(start + 1:start + chosen%lengths(k)) = chosen%values(before + 1:before + &
                                                                   chosen%lengths(k))
      before = before + int(chosen%lengths(k))
    end do
    do at = 3, size(inputs)
      if (has_value(at)) cycle
      call state%refuse(kr_err_argument, "the kernel needs a value for "//trim(inputs(at)%name))
    end do
    chosen%lengths = inputs(3:)%dim
    call move_alloc(ordered, chosen%values)
  end subroutine
end module
