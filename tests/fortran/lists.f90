! The reduction Where, against a dense mask.
module lists
  use checks
  use kreduce
  use, intrinsic :: iso_fortran_env, only: int64, real32
  implicit none
  private
  public :: test_lists

  character(*), parameter :: near = "SqDist(x, y) <= r", aliases = "x=Vi(2), y=Vj(2), r=Pm(1)"

contains

  subroutine test_lists()
    integer, parameter :: m = 40, n = 30
    real(dp), target :: x(2, m), y(2, n), radius
    real(dp) :: d2(n, m)
    real(dp), allocatable :: values(:, :)
    real(real32), allocatable :: steps(:, :)
    integer(int64), allocatable :: offsets(:), indices(:)
    type(kr_plan) :: plan
    character(300) :: errmsg
    integer :: i, j, stat

    x = aint(8*points(2, m, 1))
    y = aint(8*points(2, n, 2))
    d2 = squared_distances(y, x)
    radius = 4

    call kr_create(plan, near, aliases, "Where", formula2="SqDist(x, y)")
    call kr_where(plan, x, y, radius, offsets=offsets, indices=indices, values=values)
    call check("offsets count from 1", all(offsets == [(1 + count(d2(:, :i) <= 4), i=0, m)]))
    call check("indices ascend", all(indices == pack(spread([(j, j=1, n)], 2, m), d2 <= 4)))
    call check_close("values are on the pairs", values(1, :), pack(d2, d2 <= 4), 0.0_dp)

    call kr_where(plan, x, y, radius, offsets=offsets, indices=indices, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "kr_where needs values")
    call kr_where(plan, [kr_view(x), kr_view(y), kr_view(radius)], offsets, indices, steps, &
                  stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_dtype, "is float32 but must be float64")
    call check("a failure leaves nothing allocated", .not. allocated(offsets))
    call kr_run(plan, x, y, radius, values=d2, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_unsupported, "kr_where in Fortran")

    call kr_create(plan, near, aliases, "Where", formula2="x - y")
    call kr_where(plan, real(x, real32), real(y, real32), 4.0_real32, offsets=offsets, &
                  indices=indices, values=steps)
    i = findloc(offsets > 1, .true., 1) - 1
    call check_close("vectors are columns", real(steps(:, 1), dp), x(:, i) - y(:, indices(1)), &
                     0.0_dp)

    call kr_create(plan, near, aliases, "Where", axis=0)
    call kr_where(plan, [kr_view(x), kr_view(y), kr_view(radius)], offsets, indices)
    call check("axis 0 has a row for each j", &
               all(offsets == [(1 + count(d2(:j, :) <= 4), j=0, n)]))
    call kr_where(plan, x, y, -radius, offsets=offsets, indices=indices)
    call check("there may be no pairs", all(offsets == 1) .and. size(indices) == 0)
  end subroutine
end module
