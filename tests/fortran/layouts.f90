! Sections, batches and ranges.
module layouts
  use checks
  use kreduce
  use, intrinsic :: iso_c_binding, only: c_loc
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  private
  public :: test_layouts

  integer, parameter :: m = 6, n = 9
  real(dp), target :: x(3, m), y(3, n)
  real(dp) :: d2(m, n)
  type(kr_plan) :: plan

contains

  subroutine test_layouts()
    x = points(3, m, 1)
    y = points(3, n, 2)
    d2 = squared_distances(x, y)
    call kr_create(plan, "SqDist(x, y)", "x=Vi(3), y=Vj(3)")
    call sections()
    call views()
    call batches()
    call ranges()
    call grid()
  end subroutine

  subroutine sections()
    real(dp), target :: wide(-1:4, 0:2*m - 1), out(2*m)
    real(dp), allocatable :: shifted(:, :)
    real(dp), pointer :: pointed(:, :)
    character(200) :: errmsg
    integer :: stat

    wide = 9
    wide(4:0:-2, 2*m - 1:0:-2) = x
    out = -1
    call kr_run(plan, wide(4:0:-2, 2*m - 1:0:-2), y, values=out(2*m:1:-2))
    call check_close("reversed sections", out(2*m:1:-2), sum(d2, 2), 1e-14_dp)
    call check("the gaps in an output are left alone", all(out(1::2) < 0))
    allocate (shifted(0:2, -3:n - 4), source=y)
    pointed(5:, -2:) => wide(4:0:-2, 2*m - 1:0:-2)
    call kr_run(plan, pointed, shifted, values=out(:m))
    call check_close("other lower bounds", out(:m), sum(d2, 2), 1e-14_dp)
    call kr_run(plan, x + 1, y(:, [2, 5]) + 1, values=out(:m))
    call check_close("expressions", out(:m), d2(:, 2) + d2(:, 5), 1e-14_dp)
    call kr_run(plan, x(:, 3:3), y, values=out(:1))
    call check_close("one row", out(:1), [sum(d2(3, :))], 1e-14_dp)
    call kr_run(plan, x(:, :0), y, values=out(:0))
    call kr_run(plan, x, y(:, :0), values=out(:m))
    call check("no columns", all(abs(out(:m)) <= 0))
    ! The library can only see this overlap if neither section was copied.
    call kr_run(plan, wide(0:4:2, 1::2), y, values=wide(2, 1::2), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "overlap")
  end subroutine

  subroutine views()
    real(dp), target :: rows(m, 3), out(m), block(m, n)
    integer(int64), allocatable :: extents(:)
    integer(int64) :: bytes
    type(kr_plan) :: dense
    character(200) :: errmsg
    integer :: stat

    rows = transpose(x)
    call kr_run(plan, [kr_view(rows, transposed=.true.), kr_view(y)], values=kr_view(out))
    call check_close("points as rows", out, sum(d2, 2), 1e-14_dp)
    call kr_create(dense, "SqDist(x, y)", "x=Vi(3), y=Vj(3)", "Dense")
    call kr_run(dense, [kr_view(x), kr_view(y)], values=kr_view(block, transposed=.true.))
    call check_close("a dense block as (i, j)", [block], [d2], 1e-14_dp)
    call kr_output_shape(dense, [kr_view(x), kr_view(y)], extents)
    call check("the shape is in Fortran's order", all(extents == [1, n, m]))
    call kr_memory(plan, [kr_view(x), kr_view(y)], bytes, values=kr_view(out))
    call check("a call needs some memory", bytes > 0)
    call kr_run(plan, [kr_device_view(c_loc(x), [3, m], 0.0_dp, 99), kr_view(y)], &
                values=kr_view(out), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_device, "cuda:99")
  end subroutine

  subroutine batches()
    real(dp) :: many_x(3, m, 2, 1), scales(1, 1, 4), out(m, 2, 4), expected(m, 2, 4)
    type(kr_plan) :: scaled
    integer :: a, c

    many_x = reshape(points(3, 2*m, 4), shape(many_x))
    scales(1, 1, :) = [1, 2, 3, 5]
    do concurrent(a=1:2, c=1:4)
      expected(:, a, c) = sum(exp(-scales(1, 1, c)*squared_distances(many_x(:, :, a, 1), y)), 2)
    end do
    call kr_create(scaled, "Exp(-s * SqDist(x, y))", "x=Vi(3), y=Vj(3), s=Pm(1)")
    call kr_run(scaled, many_x, y, scales, values=out)
    call check_close("batches come last, and broadcast", [out], [expected], 1e-14_dp)
  end subroutine

  subroutine check_pairs(claim, pairs, kept)
    character(*), intent(in) :: claim
    type(kr_ranges), intent(in) :: pairs
    logical, intent(in) :: kept(m, n)
    real(dp) :: out(m)

    call kr_run(plan, x, y, values=out, ranges=pairs)
    call check_close(claim, out, sum(d2, 2, kept), 1e-14_dp)
  end subroutine

  subroutine ranges()
    integer, parameter :: of_i(m) = [1, 1, 4, 4, 4, 7], of_j(n) = [0, 1, 1, 1, 4, 4, 5, 7, 7]
    type(kr_ranges) :: pairs
    logical :: kept(m, n)
    character(200) :: errmsg
    real(dp) :: out(m)
    integer :: stat

    call kr_run(plan, x, y, values=out, ranges=pairs, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_ranges, "ranges need ranges_i")
    kept = .false.
    kept(1:2, [1, 2, 3, 8, 9]) = .true.
    kept(4:6, 4:7) = .true.
    pairs%ranges_i = reshape([1, 2, 4, 6], [2, 2])
    pairs%slices_i = [2, 3]
    pairs%redranges_j = reshape([1, 3, 8, 9, 4, 7], [2, 3])
    call check_pairs("intervals are inclusive", pairs, kept)
    call kr_ranges_from_mask(pairs, reshape([1, 2, 4, 6], [2, 2]), &
                             reshape([1, 3, 4, 7, 8, 9], [2, 3]), &
                             reshape([.true., .false., .false., .true., .true., .false.], [2, 3]))
    call check_pairs("a mask", pairs, kept)
    call kr_ranges_from_mask(pairs, reshape([1, 2, 4, 6], [2, 2]), reshape([1, 9], [2, 1]), &
                             kept(:1, :2), stat, errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "shape (1, 2) but must have shape (2, 1)")
    call kr_ranges_from_groups(pairs, of_i, of_j)
    call check_pairs("groups", pairs, spread(of_i, 2, n) == spread(of_j, 1, m))
    call kr_ranges_from_groups(pairs, int(of_i, int64))
    call check("groups on one side", all([pairs%redranges_j] == [1, 2, 3, 5, 6, 6]))
    call kr_run(plan, x, y, values=out, ranges=pairs, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_ranges, "made for 6 points over j")
    call kr_ranges_from_groups(pairs, [2, 1], stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_ranges, "labels_i(2) = 1 follows 2")
  end subroutine

  subroutine grid()
    real(dp) :: from(2, 90), to(2, 70), counts(90)
    integer(int64) :: order_from(90), order_to(70)
    type(kr_ranges) :: pairs
    type(kr_plan) :: near

    from = points(2, 90, 1)
    to = points(2, 70, 2)
    call kr_ranges_from_grid(pairs, from, to, 0.25_dp, 0.2_dp, order_from, order_to)
    call kr_create(near, "Step(0.04 - SqDist(x, y))", "x=Vi(2), y=Vj(2)")
    call kr_run(near, from(:, order_from), to(:, order_to), values=counts, ranges=pairs)
    call check("a grid keeps the pairs within its radius", all(nint(counts) == &
               count(squared_distances(from(:, order_from), to) <= 0.04_dp, 2)))
  end subroutine
end module
