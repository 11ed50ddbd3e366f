! The call of large_call.c, from Fortran.
! Usage: large_call [n [float32|float64]]. Prints the best of 5 warm times, in seconds.
program large_call
  use kreduce
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  implicit none
  real(real64), allocatable :: x(:, :), y(:, :), b(:, :), out(:)
  real(real32), allocatable :: x32(:, :), y32(:, :), b32(:, :), out32(:)
  character(20) :: count = "30000", dtype = "float32"
  integer(int64) :: start, finish, rate
  real(real64) :: best
  type(kr_plan) :: plan
  integer :: n, repeat

  if (command_argument_count() > 0) call get_command_argument(1, count)
  if (command_argument_count() > 1) call get_command_argument(2, dtype)
  read (count, *) n
  if (n < 1 .or. all(dtype /= ["float32", "float64"])) then
    error stop "usage: large_call [n [float32|float64]]"
  end if
  x = points(3, seed=4)
  y = points(3, seed=9)
  b = points(1, seed=1)
  x32 = real(x, real32)
  y32 = real(y, real32)
  b32 = real(b, real32)
  allocate (out(n), out32(n))

  call kr_create(plan, "Exp(-SqDist(x, y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1)")
  best = huge(best)
  do repeat = 0, 5
    call system_clock(start)
    if (dtype == "float32") call kr_run(plan, x32, y32, b32, values=out32, prune=.false.)
    if (dtype == "float64") call kr_run(plan, x, y, b, values=out, prune=.false.)
    call system_clock(finish, rate)
    if (repeat > 0) best = min(best, real(finish - start, real64)/real(rate, real64))
  end do
  print "(f0.6)", best

contains

  function points(dim, seed)
    integer, intent(in) :: dim, seed
    real(real64) :: points(dim, n)
    integer :: d, i

    do concurrent(d=1:dim, i=1:n)
      points(d, i) = mod(i*sqrt(real(seed + d, real64)), 1.0_real64)
    end do
  end function
end program
