! Complex arrays, integers of every kind, and numbers as Fortran writes them.
module kinds
  use checks
  use kreduce
  use kreduce_indices, only: wide_indices
  use kreduce_status, only: outcome
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real32
  implicit none
  private
  public :: test_kinds

  integer, parameter :: m = 5, n = 8
  character(*), parameter :: xy = "x=Vi(2), y=Vj(2)"
  character(*), parameter :: waves = "ComplexMult(ComplexExp1j(k * (x|y)), q)"

  ! Its size is no multiple of that of a complex number.
  type :: source
    real(dp) :: mass = -1
    complex(dp) :: charge
  end type

  real(dp), target :: x(2, m), y(2, n), k = 3
  complex(dp), target :: q(n), field(m)
  complex(dp) :: phases(m, n)
  real(dp) :: d2(m, n)
  type(source), target :: sources(n), probes(m)
  type(kr_plan) :: plan
  character(300) :: errmsg
  integer :: stat

contains

  subroutine test_kinds()
    x = points(2, m, 1)
    y = points(2, n, 2)
    q = cmplx(y(2, :), -2*y(1, :), dp)
    d2 = squared_distances(x, y)
    phases = exp(cmplx(0, k*matmul(transpose(x), y), dp))
    call complex_arrays()
    call complex_components()
    call complex_vectors()
    call complex_solve()
    call default_indices()
    call too_many_points()
    call small_integers_and_literals()
  end subroutine

  subroutine check_complex(claim, found, expected, tolerance)
    character(*), intent(in) :: claim
    complex(dp), intent(in) :: found(:), expected(:)
    real(dp), intent(in) :: tolerance

    call check_close(claim, [real(found), aimag(found)], [real(expected), aimag(expected)], &
                     tolerance)
  end subroutine

  subroutine check_field(claim)
    character(*), intent(in) :: claim

    call check_complex(claim, field, matmul(phases, q), 1e-14_dp)
    field = 0
  end subroutine

  subroutine complex_arrays()
    complex(real32) :: narrow(m)
    complex(dp), target :: slope(n), cotangent(m)
    type(kr_plan) :: other

    call kr_create(other, waves, xy//", k=Pm(1), q=Vj(2)")
    call kr_run(other, x, y, k, q, values=field)
    call check_field("complex weights come fourth")
    call kr_create(plan, waves, xy//", q=Vj(2), k=Pm(1)")
    call kr_run(plan, x, y, q, k, values=field)
    call check_field("or third")
    call kr_run(plan, x(:, m:1:-1), y(:, n:1:-1), conjg(conjg(q(n:1:-1))), k, values=field(m:1:-1))
    call check_field("complex sections and expressions")
    call kr_run(plan, real(x, real32), real(y, real32), cmplx(q, kind=real32), 3.0, values=narrow)
    call check_complex("complex(real32)", cmplx(narrow, kind=dp), matmul(phases, q), 1e-5_dp)
    call kr_bind(plan, "q", kr_view(q), other)
    call kr_run(other, x, y, k, values=field)
    call check_field("complex weights may be bound, which leaves real inputs")

    cotangent = cmplx(x(1, :), 1, dp)
    call kr_vjp(plan, "q", other)
    call kr_run(other, [kr_view(x), kr_view(y), kr_view(q), kr_view(k), kr_view(cotangent)], &
                kr_view(slope))
    call check_complex("the gradient is the adjoint", slope, matmul(cotangent, conjg(phases)), &
                       1e-14_dp)
    call kr_run(plan, x, y, q(2:), k, values=field, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "q has shape (2, 7) but must have shape (2, 8)")
    call check_refused(stat, errmsg, kr_err_shape, "a complex number counts as two reals")
  end subroutine

  subroutine complex_components()
    complex(dp), pointer :: charges(:), readings(:)

    sources%charge = q
    call kr_run(plan, x, y, sources%charge, k, values=probes%charge)
    field = probes%charge
    call check_field("complex components")
    probes%charge = 0
    charges => sources(:)%charge
    readings => probes(:)%charge
    call by_pointers(charges, readings)
    field = probes%charge
    call check_field("pointers to complex components")
    call check("which leave the other fields", all(nint(probes%mass) == -1))
  contains
    subroutine by_pointers(from, to)
      complex(dp), pointer, intent(in) :: from(:), to(:)

      call kr_run(plan, x, y, from, k, values=to)
    end subroutine
  end subroutine

  subroutine complex_vectors()
    complex(dp), target :: z(2, m), w(3, n), sums(2, m)
    real(dp), target :: sizes(2, m)
    type(kr_plan) :: product

    z = cmplx(x, 1 - x, dp)
    w = cmplx(points(3, n, 3), points(3, n, 4), dp)
    call kr_create(product, "ComplexMult(s, ComplexMult(z, w))", "z=Vi(4), w=Vj(4), s=Pm(2)")
    call kr_run(product, z, w(2:, :), (0.0_dp, 2.0_dp), values=sums)
    call check_complex("complex vectors and scalars", [sums], &
                       [(0.0_dp, 2.0_dp)*z*spread(sum(w(2:, :), 2), 2, m)], 1e-14_dp)
    call kr_run(product, z, w(::2, :), q(1), values=sums, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "next to each other")
    call kr_create(product, "ComplexSquareAbs(ComplexMult(z, w))", "z=Vi(4), w=Vj(2)")
    call kr_run(product, [kr_view(z), kr_view(w(3, :))], kr_view(sizes))
    call check_close("real results", [sizes], [abs(z)**2*sum(abs(w(3, :))**2)], 1e-14_dp)
  end subroutine

  ! A Hermitian matrix is symmetric on pairs of reals.
  subroutine complex_solve()
    complex(dp), target :: b(n), back(n)
    real(dp), target :: alpha = 0.5_dp
    type(kr_plan) :: system

    call kr_create(system, "Exp(-SqDist(x, y)) * ComplexMult(ComplexExp1j(Sum(x - y)), q)", &
                   xy//", q=Vj(2)")
    call kr_solve(system, [kr_view(y), kr_view(y), kr_view(q)], "q", kr_view(b), kr_view(alpha), &
                  tolerance=1e-12_dp)
    call kr_run(system, y, y, b, values=back)
    call check_complex("a complex solve", back + alpha*b, q, 1e-10_dp)
    call kr_solve(system, [kr_view(y), kr_view(y), kr_view(q)], "q", kr_view(b), kr_view(back), &
                  stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_dtype, "can be complex")
  end subroutine

  subroutine default_indices()
    integer, target :: nearest(2*m), order_x(m), order_y(n)
    integer(int64) :: wide_x(m), wide_y(n), bytes
    integer, allocatable :: offsets(:), indices(:)
    real(dp), allocatable :: squares(:, :)
    real(dp), target :: least(m)
    type(kr_ranges) :: cells
    type(kr_plan) :: saving
    integer :: i, j

    call kr_create(plan, "SqDist(x, y)", xy, "Min_ArgMin")
    nearest = -1
    call kr_run(plan, x, y, values=least, indices=nearest(2*m:1:-2))
    call check("default integers hold indices", all(nearest(2*m:1:-2) == minloc(d2, 2)))
    call check("and the gaps are left alone", all(nearest(1::2) == -1))
    call kr_run(plan, x, y, values=least, indices=nearest, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "indices has size 10 but must have size 5")
    call check("a refusal leaves them", all(nearest(1::2) == -1))
    call kr_memory(plan, [kr_view(x), kr_view(y)], bytes, kr_view(least), kr_view(order_x))
    call kr_create(plan, "SqDist(x, y)", xy, "Min")
    call kr_run(plan, x, y, indices=order_x, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_dtype, "indices is int")
    call kr_saving(plan, saving)
    call kr_run(saving, [kr_view(x), kr_view(y)], [kr_view(least), kr_view(order_x)])
    call check("a selection saves its indices", all(order_x == minloc(d2, 2)))

    call kr_ranges_from_grid(cells, x, y, 0.3_dp, 0.2_dp, wide_x, wide_y)
    call kr_ranges_from_grid(cells, x, y, 0.3_dp, 0.2_dp, order_x, order_y)
    call check("and the order of a grid", all([order_x, order_y] == [wide_x, wide_y]))

    call kr_create(plan, "SqDist(x, y) <= 0.25d0", xy, "Where", formula2="SqDist(x, y)")
    call kr_where(plan, x, y, offsets=offsets, indices=indices, values=squares)
    call check("and offsets", all(offsets == [(1 + count(d2(:i, :) <= 0.25_dp), i=0, m)]))
    call check("and lists", &
               all(indices == pack(spread([(j, j=1, n)], 2, m), transpose(d2) <= 0.25_dp)))
  end subroutine

  ! No test can hold so many points, so this stands in for the library.
  subroutine too_many_points()
    type(wide_indices), target :: wide
    integer, target :: narrow(2)
    type(outcome) :: state
    type(kr_array) :: view

    narrow = 7
    view = kr_view(narrow)
    call wide%stand_in(state, view)
    wide%values(:) = [1_int64, 2_int64**31]
    call wide%write_back(state, "indices")
    call state%deliver(stat, errmsg)
    call check_refused(stat, errmsg, kr_err_limit, "indices reaches 2147483648")
    call check("an overflow writes nothing", all(narrow == 7))
  end subroutine

  subroutine small_integers_and_literals()
    integer(int8), target :: a(2) = [-3_int8, 4_int8]
    integer(int16), target :: b(2) = [1000_int16, 2000_int16]
    real(dp), target :: sums(2)

    call kr_create(plan, "1.5d0 * a + 25D-2 * b + 0.5_dp", "a=Vi(1):int, b=Vj(1)")
    call kr_run(plan, [kr_view(a), kr_view(b)], kr_view(sums))
    call check_close("small integers and literals", sums, [742.0_dp, 763.0_dp], 0.0_dp)
  end subroutine
end module
