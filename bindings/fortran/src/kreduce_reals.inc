  ! The procedures that take arrays of real(wp). Their dummies are targets for the whole call, so
  ! callers may pass any section or expression.
  private
  public :: kr_run, kr_solve, kr_where, kr_kernel_matrix, begin, widen

  interface kr_run
    module procedure run, run_int32, complex_none, complex_third, complex_fourth, complex_all
  end interface

  interface kr_where
    module procedure list_int32, list_int64
  end interface

  interface kr_solve
    module procedure solve
  end interface

  interface kr_kernel_matrix
    module procedure kernel_matrix
  end interface

contains

  ! An absent number leaves `wide` unallocated, and so absent in turn.
  subroutine widen(number, wide)
    real(wp), intent(in), optional :: number
    real(real64), allocatable, intent(out) :: wide

    if (present(number)) wide = real(number, real64)
  end subroutine

  subroutine begin(state, object, tolerance, prune, prune_tolerance, options, ranges)
    type(solver_call), intent(inout) :: state
    class(saved_object), intent(in) :: object
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), target, optional :: options
    type(kr_ranges), intent(in), optional :: ranges
    real(real64), allocatable :: wide_tolerance, wide_prune_tolerance

    call widen(tolerance, wide_tolerance)
    call widen(prune_tolerance, wide_prune_tolerance)
    call state%begin(object, options, ranges)
    call state%set_tolerances(wide_tolerance, prune, wide_prune_tolerance)
  end subroutine

  recursive subroutine run_listed(plan, inputs, values, indices, ranges, prune, tolerance, &
                                  options, stat, errmsg)
    type(kr_array), intent(in) :: values, indices
    include "kreduce_run_arguments.inc"
    real(real64), allocatable :: wide_tolerance

    call widen(tolerance, wide_tolerance)
    call kr_run(plan, inputs, values, indices, ranges, prune, wide_tolerance, options, stat, errmsg)
  end subroutine

  recursive subroutine run(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, &
                           values, indices, ranges, prune, tolerance, options, &
                           stat, errmsg)
    real(wp), intent(in), target :: a1(..)
    real(wp), intent(in), target, optional, dimension(..) :: a2, a3, a4, a5, a6, a7, a8, a9, a10
    real(wp), intent(inout), target, optional :: values(..)
    integer(int64), intent(inout), target, optional :: indices(..)
    include "kreduce_run_arguments.inc"

    inputs = [view(a1), view(a2), view(a3), view(a4), view(a5), view(a6), view(a7), view(a8), &
              view(a9), view(a10)]
    call run_listed(plan, inputs, view(values), view_int64(indices), ranges, prune, &
                    tolerance, options, stat, errmsg)
  end subroutine

  recursive subroutine run_int32(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, &
                                 values, indices, ranges, prune, tolerance, options, &
                                 stat, errmsg)
    real(wp), intent(in), target :: a1(..)
    real(wp), intent(in), target, optional, dimension(..) :: a2, a3, a4, a5, a6, a7, a8, a9, a10
    real(wp), intent(inout), target, optional :: values(..)
    integer(int32), intent(inout), target :: indices(..)
    include "kreduce_run_arguments.inc"

    inputs = [view(a1), view(a2), view(a3), view(a4), view(a5), view(a6), view(a7), view(a8), &
              view(a9), view(a10)]
    call run_listed(plan, inputs, view(values), view_int32(indices), ranges, prune, &
                    tolerance, options, stat, errmsg)
  end subroutine

  ! This and the next three give complex values, and are named after their complex inputs. Dummies
  ! of class(*) would take any mix, but gfortran passes those the wrong elements of a component.
  recursive subroutine complex_none(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, &
                                    values, indices, ranges, prune, tolerance, options, &
                                    stat, errmsg)
    real(wp), intent(in), target :: a1(..)
    real(wp), intent(in), target, optional, dimension(..) :: a2, a3, a4, a5, a6, a7, a8, a9, a10
    complex(wp), intent(inout), target :: values(..)
    integer(int64), intent(inout), target, optional :: indices(..)
    include "kreduce_run_arguments.inc"

    inputs = [view(a1), view(a2), view(a3), view(a4), view(a5), view(a6), view(a7), view(a8), &
              view(a9), view(a10)]
    call run_listed(plan, inputs, view_complex(values), view_int64(indices), ranges, prune, &
                    tolerance, options, stat, errmsg)
  end subroutine

  recursive subroutine complex_third(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, &
                                     values, indices, ranges, prune, tolerance, options, &
                                     stat, errmsg)
    real(wp), intent(in), target :: a1(..), a2(..)
    complex(wp), intent(in), target :: a3(..)
    real(wp), intent(in), target, optional, dimension(..) :: a4, a5, a6, a7, a8, a9, a10
    complex(wp), intent(inout), target :: values(..)
    integer(int64), intent(inout), target, optional :: indices(..)
    include "kreduce_run_arguments.inc"

    inputs = [view(a1), view(a2), view_complex(a3), view(a4), view(a5), view(a6), view(a7), &
              view(a8), view(a9), view(a10)]
    call run_listed(plan, inputs, view_complex(values), view_int64(indices), ranges, prune, &
                    tolerance, options, stat, errmsg)
  end subroutine

  recursive subroutine complex_fourth(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, &
                                      values, indices, ranges, prune, tolerance, options, &
                                      stat, errmsg)
    real(wp), intent(in), target :: a1(..), a2(..), a3(..)
    complex(wp), intent(in), target :: a4(..)
    real(wp), intent(in), target, optional, dimension(..) :: a5, a6, a7, a8, a9, a10
    complex(wp), intent(inout), target :: values(..)
    integer(int64), intent(inout), target, optional :: indices(..)
    include "kreduce_run_arguments.inc"

    inputs = [view(a1), view(a2), view(a3), view_complex(a4), view(a5), view(a6), view(a7), &
              view(a8), view(a9), view(a10)]
    call run_listed(plan, inputs, view_complex(values), view_int64(indices), ranges, prune, &
                    tolerance, options, stat, errmsg)
  end subroutine

  recursive subroutine complex_all(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, &
                                   values, indices, ranges, prune, tolerance, options, &
                                   stat, errmsg)
    complex(wp), intent(in), target :: a1(..)
    complex(wp), intent(in), target, optional, dimension(..) :: a2, a3, a4, a5, a6, a7, a8, a9, a10
    complex(wp), intent(inout), target :: values(..)
    integer(int64), intent(inout), target, optional :: indices(..)
    include "kreduce_run_arguments.inc"

    inputs = [view_complex(a1), view_complex(a2), view_complex(a3), view_complex(a4), &
              view_complex(a5), view_complex(a6), view_complex(a7), view_complex(a8), &
              view_complex(a9), view_complex(a10)]
    call run_listed(plan, inputs, view_complex(values), view_int64(indices), ranges, prune, &
                    tolerance, options, stat, errmsg)
  end subroutine

  recursive subroutine list_int32(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, offsets, &
                                  indices, values, ranges, prune, options, stat, errmsg)
    integer(int32), allocatable, intent(out) :: offsets(:), indices(:)
    include "kreduce_list.inc"
  end subroutine

  recursive subroutine list_int64(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, offsets, &
                                  indices, values, ranges, prune, options, stat, errmsg)
    integer(int64), allocatable, intent(out) :: offsets(:), indices(:)
    include "kreduce_list.inc"
  end subroutine

  subroutine solve(plan, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, unknown, solution, alpha, start, &
                   ranges, tolerance, prune, prune_tolerance, options, report, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    real(wp), intent(in), target :: a1(..)
    real(wp), intent(in), target, optional, dimension(..) :: a2, a3, a4, a5, a6, a7, a8, a9, a10
    character(*), intent(in) :: unknown
    real(wp), intent(inout), target :: solution(..)
    real(wp), intent(in), target, optional :: alpha(..), start(..)
    type(kr_ranges), intent(in), optional :: ranges
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    type(kr_array) :: inputs(10)

    inputs = [view(a1), view(a2), view(a3), view(a4), view(a5), view(a6), view(a7), view(a8), &
              view(a9), view(a10)]
    call begin(state, plan, tolerance, prune, prune_tolerance, options, ranges)
    call state%solve(inputs, unknown, view(solution), view(alpha), view(start), ranges)
    call state%conclude(report, stat, errmsg)
  end subroutine

  ! matrix(i, j) is the kernel between x(:, i) and y(:, j).
  subroutine kernel_matrix(kernel, x, y, matrix, options, stat, errmsg)
    type(kr_covariance), intent(in) :: kernel
    real(wp), intent(in), target :: x(..), y(..)
    real(wp), intent(inout), target :: matrix(..)
    type(kr_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(wp), allocatable, target :: values(:)
    type(chosen_kernel) :: dense
    type(kr_array) :: views(3)
    type(outcome) :: state
    integer :: at

    views = [widened(view(x), 2), widened(view(y), 2), view(matrix)]
    call check_views(state, views)
    call dense%compose(state, kernel, extent(views(1), 1), reduction="Dense")
    call dense%require_all_values(state)
    if (extent(views(2), 1) == extent(views(1), 1)) call require_shape(state, "matrix", &
        extents_of_view(views(3)), [extent(views(1), 2), extent(views(2), 2)])
    if (.not. state%ok()) then
      call state%deliver(stat, errmsg)
      return
    end if
    allocate (values(size(dense%values)))
    values(:) = real(dense%values, wp)
    associate (lengths => dense%lengths)
      call kr_run(dense%plan, [views(:2), (segment(view(values), sum(lengths(:at - 1)), &
                                                   lengths(at)), at=1, size(lengths))], &
                  transposed_view(views(3)), options=options, stat=stat, errmsg=errmsg)
    end associate
  end subroutine
