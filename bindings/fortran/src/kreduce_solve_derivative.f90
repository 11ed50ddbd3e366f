! The reverse derivative of a solve, on views of either precision.
module kreduce_solve_derivative
  use kreduce_c
  use kreduce_arrays
  use kreduce_handles
  use kreduce_options
  use kreduce_ranges
  use kreduce_solvers
  use kreduce_status
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: kr_solve_vjp

contains

  ! gradients(k) gets the gradient in the input named wrt(k), where the unknown stands for the
  ! right-hand side. Each gradient is shaped like its input.
  subroutine kr_solve_vjp(plan, inputs, unknown, solution, cotangent, wrt, gradients, alpha, &
                          alpha_gradient, ranges, tolerance, prune, prune_tolerance, options, &
                          report, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    character(*), intent(in) :: unknown
    type(kr_array), intent(in) :: solution, cotangent
    character(*), intent(in), optional :: wrt(:)
    type(kr_array), intent(in), optional :: gradients(:), alpha, alpha_gradient
    type(kr_ranges), intent(in), optional :: ranges
    real(real64), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    type(kr_array), allocatable, target :: arrays(:), outputs(:)
    type(kr_array), target :: views(3)
    type(c_buffer), allocatable :: c_alpha
    integer(int64), allocatable :: wanted(:)
    integer :: input

    call state%begin(plan, options, ranges)
    call state%set_tolerances(tolerance, prune, prune_tolerance)
    call state%find_input(unknown, input)
    call state%read_inputs(inputs, arrays, ranges)
    views(:2) = [as_reals(widened(solution, 2)), as_reals(widened(cotangent, 2))]
    if (present(alpha)) views(3) = widened(alpha, 1)
    call list_gradients(state, arrays, wrt, gradients, alpha_gradient, wanted, outputs)
    call check_views(state, views)
    call check_views(state, outputs)
    call optional_buffer(views(3), c_alpha)
    call state%spread_failure()
    if (state%ok()) state%status = c_solve_vjp(state%object%handle, buffer_of(arrays), &
        size(arrays, kind=int64), input - 1_int64, c_alpha, state%ranges, buffer_of(views(1)), &
        buffer_of(views(2)), wanted, buffer_of(outputs), size(outputs, kind=int64), state%options, &
        state%report, state%error)
    call state%conclude(report, stat, errmsg)
  end subroutine

  ! The numbers of the inputs as C counts them, and their outputs with the inputs' own ranks.
  subroutine list_gradients(state, inputs, wrt, gradients, alpha_gradient, wanted, outputs)
    type(solver_call), intent(inout) :: state
    type(kr_array), intent(in) :: inputs(:)
    character(*), intent(in), optional :: wrt(:)
    type(kr_array), intent(in), optional :: gradients(:), alpha_gradient
    integer(int64), allocatable, intent(out) :: wanted(:)
    type(kr_array), allocatable, intent(out) :: outputs(:)
    integer :: counts(2), at, input

    counts = 0
    if (present(wrt)) counts(1) = size(wrt)
    if (present(gradients)) counts(2) = size(gradients)
    if (counts(1) /= counts(2)) then
      call state%refuse(kr_err_argument, "wrt must have one name for each of the gradients")
    end if
    allocate (wanted(minval(counts)), outputs(minval(counts)))
    do at = 1, size(wanted)
      call state%find_input(wrt(at), input)
      wanted(at) = input - 1
      outputs(at) = gradients(at)
      if (input <= size(inputs)) outputs(at) = widened(gradients(at), rank_of(inputs(input)))
      outputs(at) = as_reals(outputs(at))
    end do
    if (.not. present(alpha_gradient)) return
    wanted = [wanted, c_input_alpha]
    outputs = [outputs, widened(alpha_gradient, 1)]
  end subroutine
end module
