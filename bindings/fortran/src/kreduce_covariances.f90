! Kernels that add and multiply. One only records what the user wrote: a function has no `stat`, and
! the formula depends on the points and on the kind of model. kreduce_composites reads the record.
module kreduce_covariances
  use kreduce_c
  use kreduce_arrays
  use kreduce_bytes
  use kreduce_status
  use kreduce_text
  use kreduce_views, only: view_real64
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  private
  public :: kr_covariance, kr_part, operator(+), operator(*), operator(**), copy_steps, next_step

  ! The actions of steps. Those before `new_part` describe it, and the next four its parameters.
  character, parameter, public :: on_coordinate = "c", with_label = "l", with_order = "o", &
      with_scales = "s", new_part = "k", has_value = "v", is_fixed = "f", has_lowest = "<", &
      has_highest = ">", add_two = "+", multiply_two = "*", raise_one = "^", is_faulty = "!"

  ! Its steps are in postfix order. Each is an action, the bytes of a number, a text and a NUL.
  type :: kr_covariance
    private
    type(held_bytes) :: steps = no_bytes
  end type

  interface operator(+)
    module procedure sum_of, number_plus, plus_number
  end interface

  interface operator(*)
    module procedure product_of, number_times, times_number
  end interface

  interface operator(**)
    module procedure power_of
  end interface

contains

  ! One kernel of the catalogue. A parameter has one value, or one for each of its coordinates.
  function kr_part(name, coordinates, scale, period, alpha, offset, variance, nu, degree, &
                   per_coordinate, label, fixed, scale_bounds, period_bounds, alpha_bounds, &
                   offset_bounds, variance_bounds) result(part)
    character(*), intent(in) :: name
    integer, intent(in), optional :: coordinates(:), degree
    real(real64), intent(in), target, optional :: scale(..), period(..)
    real(real64), intent(in), target, optional :: alpha, offset, variance, nu
    logical, intent(in), optional :: per_coordinate
    character(*), intent(in), optional :: label, fixed
    real(real64), intent(in), optional, dimension(2) :: scale_bounds, period_bounds, alpha_bounds, &
                                                        offset_bounds, variance_bounds
    type(kr_covariance) :: part
    character(:), allocatable :: steps, names, item
    integer :: at

    steps = ""
    if (present(nu) .and. name /= "matern") then
      call add_step(steps, is_faulty, text="the "//trim(name)//" kernel takes no nu")
    else if (present(degree) .and. name == "matern") then
      call add_step(steps, is_faulty, text="the matern kernel takes nu, and no degree")
    end if
    if (present(coordinates)) then
      if (size(coordinates) == 0) call add_step(steps, is_faulty, text="coordinates is empty")
      do at = 1, size(coordinates)
        call add_step(steps, on_coordinate, real(coordinates(at), real64))
      end do
    end if
    if (present(label)) call add_step(steps, with_label, text=label)
    if (present(nu)) call add_step(steps, with_order, nu)
    if (present(degree)) call add_step(steps, with_order, real(degree, real64))
    if (present(per_coordinate)) then
      call add_step(steps, with_scales, merge(0.0_real64, 1.0_real64, per_coordinate))
    end if
    call add_step(steps, new_part, text=name)
    call add_values(steps, "scale", view_real64(scale))
    call add_values(steps, "period", view_real64(period))
    if (present(alpha)) call add_step(steps, has_value, alpha, "alpha")
    if (present(offset)) call add_step(steps, has_value, offset, "offset")
    if (present(variance)) call add_step(steps, has_value, variance, "variance")
    if (present(scale_bounds)) call add_bounds(steps, "scale", scale_bounds)
    if (present(period_bounds)) call add_bounds(steps, "period", period_bounds)
    if (present(alpha_bounds)) call add_bounds(steps, "alpha", alpha_bounds)
    if (present(offset_bounds)) call add_bounds(steps, "offset", offset_bounds)
    if (present(variance_bounds)) call add_bounds(steps, "variance", variance_bounds)
    names = ""
    if (present(fixed)) names = fixed
    do while (names /= "")
      call next_item(names, item)
      call add_step(steps, is_fixed, text=item)
    end do
    call hold_text(part%steps, steps)
  end function

  subroutine add_step(steps, action, number, text)
    character(:), allocatable, intent(inout) :: steps
    character, intent(in) :: action
    real(real64), intent(in), optional :: number
    character(*), intent(in), optional :: text
    character(8) :: bytes

    bytes = transfer(0.0_real64, bytes)
    if (present(number)) bytes = transfer(number, bytes)
    steps = steps//action//bytes
    if (present(text)) steps = steps//text(:index(c_text(text), c_null_char) - 1)
    steps = steps//c_null_char
  end subroutine

  ! Reads the step that begins at `first`, and moves that to the next.
  subroutine next_step(steps, first, action, number, text)
    character(*), intent(in) :: steps
    integer, intent(inout) :: first
    character, intent(out) :: action
    real(real64), intent(out) :: number
    character(:), allocatable, intent(out) :: text

    action = steps(first:first)
    number = transfer(steps(first + 1:first + 8), number)
    text = steps(first + 9:first + 7 + index(steps(first + 9:), c_null_char))
    first = first + 10 + len(text)
  end subroutine

  subroutine add_values(steps, name, view)
    character(:), allocatable, intent(inout) :: steps
    character(*), intent(in) :: name
    type(kr_array), intent(in), target :: view
    real(real64), allocatable :: values(:)
    type(outcome) :: state
    integer :: at

    if (.not. is_given(view)) return
    call check_views(state, [view])
    if (rank_of(view) > 1 .or. element_count(view) == 0) then
      call state%refuse(kr_err_shape, name//" must be a number, or one for each coordinate")
    end if
    if (state%ok()) call copy_out(state, buffer_of(view), values)
    if (state%ok()) then
      do at = 1, size(values)
        call add_step(steps, has_value, values(at), name)
      end do
    else
      call state%read_error()
      call add_step(steps, is_faulty, text=state%message)
    end if
  end subroutine

  subroutine add_bounds(steps, name, bounds)
    character(:), allocatable, intent(inout) :: steps
    character(*), intent(in) :: name
    real(real64), intent(in) :: bounds(2)

    call add_step(steps, has_lowest, bounds(1), name)
    call add_step(steps, has_highest, bounds(2), name)
  end subroutine

  subroutine copy_steps(kernel, steps)
    type(kr_covariance), intent(in) :: kernel
    character(:), allocatable, intent(out) :: steps

    call copy_held_text(kernel%steps, steps)
    if (len(steps) > 0) return
    call add_step(steps, is_faulty, text="the kernel has no value yet: make its parts by kr_part")
  end subroutine

  subroutine combine(left, action, right, whole)
    type(kr_covariance), intent(in) :: left, right
    character, intent(in) :: action
    type(kr_covariance), intent(out) :: whole
    character(:), allocatable :: steps, more

    call copy_steps(left, steps)
    call copy_steps(right, more)
    steps = steps//more
    call add_step(steps, action)
    call hold_text(whole%steps, steps)
  end subroutine

  type(kr_covariance) function sum_of(left, right)
    type(kr_covariance), intent(in) :: left, right

    call combine(left, add_two, right, sum_of)
  end function

  type(kr_covariance) function product_of(left, right)
    type(kr_covariance), intent(in) :: left, right

    call combine(left, multiply_two, right, product_of)
  end function

  type(kr_covariance) function power_of(base, exponent)
    type(kr_covariance), intent(in) :: base
    integer, intent(in) :: exponent
    character(:), allocatable :: steps

    call copy_steps(base, steps)
    call add_step(steps, raise_one, real(exponent, real64))
    call hold_text(power_of%steps, steps)
  end function

  ! In this and the next three, a number stands for a constant kernel that starts there.
  type(kr_covariance) function number_plus(number, kernel)
    real(real64), intent(in) :: number
    type(kr_covariance), intent(in) :: kernel

    call combine(kr_part("constant", variance=number), add_two, kernel, number_plus)
  end function

  type(kr_covariance) function plus_number(kernel, number)
    type(kr_covariance), intent(in) :: kernel
    real(real64), intent(in) :: number

    call combine(kernel, add_two, kr_part("constant", variance=number), plus_number)
  end function

  type(kr_covariance) function number_times(number, kernel)
    real(real64), intent(in) :: number
    type(kr_covariance), intent(in) :: kernel

    call combine(kr_part("constant", variance=number), multiply_two, kernel, number_times)
  end function

  type(kr_covariance) function times_number(kernel, number)
    type(kr_covariance), intent(in) :: kernel
    real(real64), intent(in) :: number

    call combine(kernel, multiply_two, kr_part("constant", variance=number), times_number)
  end function
end module
