! Fortran's part of the suite. check.py describes it.
program models
  use kreduce
  use, intrinsic :: iso_fortran_env, only: wp => real64
  implicit none
  integer, parameter :: n = 80, m = 10
  real(wp) :: x(2, n), y(n), new(2, m)
  character(20) :: job
  integer :: at

  call read_numbers("x.bin", x, size(x))
  call read_numbers("y.bin", y, size(y))
  call read_numbers("new.bin", new, size(new))
  do at = 1, command_argument_count()
    call get_command_argument(at, job)
    if (job == "write") call write_all()
    if (job /= "write") call read_all(trim(job))
  end do

contains

  subroutine read_numbers(file, numbers, count)
    character(*), intent(in) :: file
    integer, intent(in) :: count
    real(wp), intent(out) :: numbers(count)
    integer :: unit

    open (newunit=unit, file=file, access="stream", action="read")
    read (unit) numbers
    close (unit)
  end subroutine

  subroutine write_all()
    type(kr_covariance) :: kernel
    type(kr_options) :: seeded
    type(kr_model) :: model
    type(kr_plan) :: plan

    call seeded%set("seed", 1)
    kernel = kr_part("matern", [1], nu=1.5_wp) + &
             kr_part("gaussian", [2])*kr_part("periodic", [2], period=3.0_wp)
    call kr_gp_fit(model, kernel, x, y, trend="linear", options=seeded)
    call kr_save(model, "fortran.composite")
    call kr_gp_fit(model, x=x, y=y, options=seeded)
    call kr_save(model, "fortran.default")
    call kr_nystrom_fit(model, x=x, y=y, n_centers=40, options=seeded)
    call kr_save(model, "fortran.ridge")
    call kr_create(plan, "Exp(-g * SqDist(x, y)) * b", "x=Vi(2), y=Vj(2), b=Vj(1), g=Pm(1)")
    call kr_save(plan, "fortran.plan")
  end subroutine

  subroutine read_all(writer)
    character(*), intent(in) :: writer
    real(wp) :: results(m, 6)
    type(kr_model) :: model
    type(kr_plan) :: plan
    integer :: unit

    call kr_load(model, writer//".composite")
    call kr_predict(model, new, results(:, 1), results(:, 2))
    call kr_load(model, writer//".default")
    call kr_predict(model, new, results(:, 3), results(:, 4))
    results(:, [2, 4]) = sqrt(results(:, [2, 4]))
    call kr_load(model, writer//".ridge")
    call kr_predict(model, new, results(:, 5))
    call kr_load(plan, writer//".plan")
    call kr_run(plan, new, x, y, 0.5_wp, values=results(:, 6))
    open (newunit=unit, file="fortran-"//writer//".bin", access="stream", status="replace")
    write (unit) results
    close (unit)
  end subroutine
end program
