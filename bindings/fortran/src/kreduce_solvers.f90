! What every solver shares, and linear systems on views of either precision.
module kreduce_solvers
  use kreduce_c
  use kreduce_arrays
  use kreduce_calls
  use kreduce_handles
  use kreduce_options
  use kreduce_process, only: kr_entry, kr_list
  use kreduce_ranges
  use kreduce_status
  use kreduce_text
  use, intrinsic :: ieee_arithmetic, only: ieee_is_nan
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: kr_report, kr_report_value, kr_solve, solver_call

  ! A figure that a call does not give is NaN, or 0 for a count.
  type :: kr_report
    logical :: converged = .false.
    integer :: iterations = 0, preconditioner_rank = 0
    real(real64) :: residual = 0, log_likelihood = 0, standard_error = 0, jitter = 0
    character(1000) :: message = ""  ! gfortran's OpenMP does not copy a deferred length whole.
    real(real64) :: figures(64) = 0  ! every one, in the order of the list "report_values"
  end type

  type, extends(open_call) :: solver_call
    type(c_ptr) :: report = c_null_ptr
  contains
    procedure, non_overridable :: set_tolerances, solve, conclude
  end type

  interface kr_solve
    module procedure solve_views
  end interface

contains

  subroutine set_tolerances(state, tolerance, prune, prune_tolerance)
    class(solver_call), intent(inout) :: state
    real(real64), intent(in), optional :: tolerance, prune_tolerance
    logical, intent(in), optional :: prune

    call state%set_pruning(prune, prune_tolerance)
    if (present(tolerance)) then
      call set_option(state, (state%options), "solve_tolerance", real_text(tolerance))
    end if
    call state%read_error("solve_tolerance=tolerance,tolerance=prune_tolerance")
  end subroutine

  subroutine read_report(state, report)
    class(solver_call), intent(inout) :: state
    type(kr_report), intent(out) :: report
    type(kr_entry), allocatable :: known(:)
    character(:), allocatable :: message
    integer :: at

    call kr_list("report_values", known)
    do at = 1, min(size(known), size(report%figures))
      if (state%ok()) state%status = c_report_value(state%report, c_text(known(at)%name), &
                                                    report%figures(at), state%error)
      associate (figure => report%figures(at))
        select case (known(at)%name)
        case ("converged")  ! A call that does not iterate has converged.
          report%converged = count_of(figure, 1) > 0
        case ("iterations")
          report%iterations = count_of(figure, 0)
        case ("preconditioner_rank")
          report%preconditioner_rank = count_of(figure, 0)
        case ("residual")
          report%residual = figure
        case ("log_likelihood")
          report%log_likelihood = figure
        case ("standard_error")
          report%standard_error = figure
        case ("jitter")
          report%jitter = figure
        end select
      end associate
    end do
    call copy_text(c_report_message(state%report), message)
    report%message = message
  end subroutine

  ! Converting a NaN would trap.
  integer function count_of(figure, if_missing)
    real(real64), intent(in) :: figure
    integer, intent(in) :: if_missing

    count_of = if_missing
    if (.not. ieee_is_nan(figure)) count_of = nint(figure)
  end function

  subroutine kr_report_value(report, name, value, stat, errmsg)
    type(kr_report), intent(in) :: report
    character(*), intent(in) :: name
    real(real64), intent(out) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_entry), allocatable :: known(:)
    character(:), allocatable :: names
    type(outcome) :: state
    integer :: at

    value = 0
    call kr_list("report_values", known, stat, errmsg)
    names = ""
    do at = 1, min(size(known), size(report%figures))
      if (known(at)%name == name) then
        value = report%figures(at)
        return
      end if
      names = names//" "//known(at)%name
    end do
    call state%check_abi()
    call state%refuse(kr_err_argument, 'a report has no value named "'//trim(name)// &
                      '". Its values are:'//names)
    call state%deliver(stat, errmsg)
  end subroutine

  ! A caller who takes no report hears of a missed tolerance through `stat`.
  subroutine conclude(state, report, stat, errmsg)
    class(solver_call), intent(inout) :: state
    type(kr_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_report) :: found

    if (state%ok()) call read_report(state, found)
    call c_report_destroy(state%report)
    if (present(report)) then
      report = found
    else if (.not. found%converged) then
      call state%refuse(kr_not_converged, trim(found%message))
    end if
    call state%finish(stat, errmsg)
  end subroutine

  subroutine solve_views(plan, inputs, unknown, solution, alpha, start, ranges, tolerance, prune, &
                         prune_tolerance, options, report, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    type(kr_array), intent(in) :: solution
    character(*), intent(in) :: unknown
    type(kr_array), intent(in), optional :: alpha, start
    type(kr_ranges), intent(in), optional :: ranges
    real(real64), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    type(kr_array) :: views(2)

    if (present(alpha)) views(1) = alpha
    if (present(start)) views(2) = start
    call state%begin(plan, options, ranges)
    call state%set_tolerances(tolerance, prune, prune_tolerance)
    call state%solve(inputs, unknown, solution, views(1), views(2), ranges)
    call state%conclude(report, stat, errmsg)
  end subroutine

  subroutine solve(state, given, unknown, solution, alpha, start, ranges)
    class(solver_call), intent(inout) :: state
    type(kr_array), intent(in) :: given(:), solution, alpha, start
    character(*), intent(in) :: unknown
    type(kr_ranges), intent(in), optional :: ranges
    type(kr_array), allocatable, target :: inputs(:)
    type(kr_array), target :: views(3)
    type(c_buffer), allocatable :: c_alpha, c_start
    integer :: input

    call state%find_input(unknown, input)
    call state%read_inputs(given, inputs, ranges)
    views = [as_reals(widened(solution, 2)), widened(alpha, 1), as_reals(widened(start, 2))]
    call check_views(state, views)
    call optional_buffer(views(2), c_alpha)
    call optional_buffer(views(3), c_start)
    call state%spread_failure()
    if (state%ok()) state%status = c_solve(state%object%handle, buffer_of(inputs), &
        size(inputs, kind=int64), input - 1_int64, c_alpha, c_start, state%ranges, &
        buffer_of(views(1)), state%options, state%report, state%error)
  end subroutine
end module
