! One leapfrog step of a star cluster under softened gravity, by kreduce and by a plain loop.
! Usage: nbody [stars]
program nbody
  use kreduce
  use, intrinsic :: iso_fortran_env, only: int64, wp => real64
  implicit none
  real(wp), parameter :: softening = 0.02_wp, dt = 1e-3_wp, pi = acos(-1.0_wp)
  real(wp), allocatable :: mass(:), x(:, :), v(:, :), plain_x(:, :), plain_v(:, :)
  character(20) :: argument = "20000"
  real(wp) :: seconds, plain_seconds, difference
  type(kr_plan) :: gravity, potential
  integer :: n

  if (command_argument_count() > 0) call get_command_argument(1, argument)
  read (argument, *) n
  call make_cluster()
  allocate (plain_x, source=x)
  allocate (plain_v, source=v)

  call kr_create(gravity, "m * (y - x) * Rsqrt(SqDist(x, y) + e2)**3", &
                 "x=Vi(3), y=Vj(3), m=Vj(1), e2=Pm(1)")
  call kr_create(potential, "-m * Rsqrt(SqDist(x, y) + e2)", "x=Vi(3), y=Vj(3), m=Vj(1), e2=Pm(1)")
  call kr_compile(gravity, storage_size(x))

  print "(a, f12.9)", "Energy before: ", energy()
  call leapfrog(x, v, seconds, plain=.false.)
  print "(a, f12.9)", "Energy after:  ", energy()
  call leapfrog(plain_x, plain_v, plain_seconds, plain=.true.)

  difference = maxval(abs(v - plain_v))/maxval(abs(v))
  print "(a, i0, 2(a, f7.3), a, f6.1)", "A step of ", n, " stars: kreduce", seconds, &
      " s, plain Fortran", plain_seconds, " s, a ratio of", plain_seconds/seconds
  print "(a, es7.1)", "The velocities differ by ", difference
  if (.not. difference < 1e-10_wp) error stop "the two steps disagree"

contains

  ! A Plummer sphere that starts at rest.
  subroutine make_cluster()
    real(wp) :: u(3), radius, z
    integer :: i

    allocate (mass(n), source=1.0_wp/n)
    allocate (x(3, n), v(3, n), source=0.0_wp)
    call random_init(repeatable=.true., image_distinct=.false.)
    do i = 1, n
      call random_number(u)
      radius = 1/sqrt((0.001_wp + 0.98_wp*u(1))**(-2.0_wp/3) - 1)
      z = 2*u(2) - 1
      x(:, i) = radius*[sqrt(1 - z**2)*[cos(2*pi*u(3)), sin(2*pi*u(3))], z]
    end do
  end subroutine

  subroutine by_plain_loop(position, acceleration)
    real(wp), intent(in) :: position(3, n)
    real(wp), intent(out) :: acceleration(3, n)
    real(wp) :: total(3), apart(3), squared
    integer :: i, j

    !$omp parallel do private(total, apart, squared)
    do i = 1, n
      total = 0
      do j = 1, n
        apart = position(:, j) - position(:, i)
        squared = sum(apart**2) + softening**2
        total = total + mass(j)/(squared*sqrt(squared))*apart
      end do
      acceleration(:, i) = total
    end do
  end subroutine

  subroutine leapfrog(position, velocity, elapsed, plain)
    real(wp), intent(inout) :: position(3, n), velocity(3, n)
    real(wp), intent(out) :: elapsed
    logical, intent(in) :: plain
    real(wp), allocatable :: acceleration(:, :)
    integer(int64) :: start, finish, rate

    allocate (acceleration(3, n))
    call system_clock(start)
    position = position + dt/2*velocity
    if (plain) then
      call by_plain_loop(position, acceleration)
    else
      call kr_run(gravity, position, position, mass, softening**2, values=acceleration)
    end if
    velocity = velocity + dt*acceleration
    position = position + dt/2*velocity
    call system_clock(finish, rate)
    elapsed = real(finish - start, wp)/real(rate, wp)
  end subroutine

  real(wp) function energy()
    real(wp), allocatable :: phi(:)

    allocate (phi(n))
    call kr_run(potential, x, x, mass, softening**2, values=phi)
    phi = phi + mass/softening  ! A star does not attract itself.
    energy = sum(mass*(sum(v**2, dim=1) + phi))/2
  end function
end program
