! Composite kernels, the posterior of a Gaussian process, and files.
module composites
  use checks
  use kreduce
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use, intrinsic :: iso_fortran_env, only: int8, real32
  implicit none
  private
  public :: test_composites

  integer, parameter :: n = 30, m = 4
  real(dp), parameter :: pi = acos(-1.0_dp)
  real(dp), target :: x(2, n)
  real(dp) :: y(n), new(2, m), noise(n), mean(m)
  type(kr_model) :: model
  character(300) :: errmsg
  integer :: stat

contains

  subroutine test_composites()
    x = points(2, n, 1)
    new = points(2, m, 2)
    y = sin(4*x(1, :)) + cos(9*x(2, :)) + 0.1_dp*sin(1000*x(1, :))
    noise = 0.01_dp*(1 + x(2, :))
    call algebra()
    call posterior()
    call samples()
    call searches()
    call nystrom()
    call files()
    call bad_kernels()
    call bad_data()
  end subroutine

  type(kr_covariance) function held_kernel()
    held_kernel = kr_part("matern", [1], 0.5_dp, variance=2.0_dp, nu=1.5_dp, &
                          fixed="scale, variance") + &
                  kr_part("periodic", [2], 3.0_dp, 0.7_dp, variance=0.5_dp, label="cycle", &
                          fixed="variance,period,scale")
  end function

  ! The values of held_kernel.
  pure function dense(a, b) result(k)
    real(dp), intent(in) :: a(:, :), b(:, :)
    real(dp), dimension(size(a, 2), size(b, 2)) :: k, t

    t = sqrt(3*squared_distances(a(:1, :), b(:1, :)))/0.5_dp
    k = 2*(1 + t)*exp(-t)
    t = sqrt(squared_distances(a(2:, :), b(2:, :)))
    k = k + exp(-2*sin(pi*t/0.7_dp)**2/3)/2
  end function

  real(dp) function estimate(name, at)
    character(*), intent(in) :: name
    integer, intent(in) :: at
    real(dp), allocatable :: values(:)

    call kr_model_estimate(model, name, values)
    estimate = values(at)
  end function

  subroutine algebra()
    real(dp) :: matrix(m, n), expected(m, n), likelihood, log_determinant, b(n, 1)
    real(dp), allocatable :: parameters(:)
    type(kr_variable), allocatable :: inputs(:)
    type(kr_covariance) :: kernel
    type(kr_plan) :: plan

    call kr_kernel_matrix(held_kernel(), new, x, matrix)
    call check_close("kernels add", [matrix], [dense(new, x)], 1e-14_dp)
    ! This one is too long to be held without allocating.
    kernel = kr_part("gaussian", scale=[1.0_dp, 2.0_dp])
    kernel = (1.0_dp + 3.0_dp*kernel)**2*(kernel*2.0_dp + 0.5_dp)*(kernel + kernel + kernel) + &
             kr_part("polynomial", scale=2.0_dp, offset=1.0_dp, degree=2, per_coordinate=.true.)
    call kr_kernel_matrix(kernel, new, x, matrix)
    expected = exp(-squared_distances(new(:1, :), x(:1, :))/2 - &
                   squared_distances(new(2:, :), x(2:, :))/8)
    expected = (1 + 3*expected)**2*(2*expected + 0.5_dp)*3*expected + &
               (1 + matmul(transpose(new), x)/4)**2
    call check_close("and multiply, by numbers too", [matrix], [expected], 1e-14_dp)

    call kr_kernel(plan, held_kernel(), 2, parameters)
    call kr_variables(plan, inputs)
    call check("a plan lists its inputs", size(inputs) == 7 .and. inputs(2)%category == "Vj" .and. &
               inputs(2)%dim == 2 .and. inputs(6)%name == "cycle_period")
    call kr_gp_likelihood(plan, x, y, parameters, noise, likelihood)
    b = solved(dense(x, x), noise, reshape(y, [n, 1]), log_determinant)
    call check_close("the likelihood of a composite", [likelihood], &
                     [-(dot_product(y, b(:, 1)) + log_determinant + n*log(2*pi))/2], 1e-10_dp)
  end subroutine

  subroutine posterior()
    real(dp) :: gain(n, m), joint(m, m), variance(m), noisy(m)
    type(kr_options) :: raw
    integer :: i

    call raw%set("standardize", .false.)
    call kr_gp_fit(model, held_kernel(), x, y, known_noise=noise, options=raw)
    call kr_predict(model, new, mean, covariance=joint)
    gain = solved(dense(x, x), noise, dense(x, new))
    call check_close("fixed values and a known noise are kept", mean, matmul(y, gain), 1e-8_dp)
    call check_close("the joint covariance", [joint], &
                     [dense(new, new) - matmul(dense(new, x), gain)], 1e-8_dp)
    call kr_predict(model, new, mean, variance)
    call kr_predict(model, new, mean, noisy, include_noise=.true.)
    call check_close("has the variances", variance, [(joint(i, i), i=1, m)], 1e-8_dp)
    call check_close("to which the noise adds", noisy, variance + sum(noise)/n, 1e-8_dp)
  end subroutine

  subroutine samples()
    integer, parameter :: s = 4000
    real(dp), allocatable :: draws(:, :), both(:, :, :)
    real(dp) :: joint(m, m), again(m, 2), means(2, m)

    allocate (draws(m, s), both(2, m, s))
    call kr_predict(model, new, mean, covariance=joint)
    call kr_sample(model, new, draws, seed=3)
    draws = draws - spread(mean, 2, s)
    call check_close("draws are columns", [matmul(draws, transpose(draws))/s], [joint], 0.1_dp)
    call kr_sample(model, new, again, seed=4)
    call check("the seed decides them", all(abs(again(:, 1) - mean - draws(:, 1)) > 1e-9_dp))
    call kr_sample(model, new, draws(:3, :7), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "shape (3, 7) but must have shape (4, 7)")

    call kr_gp_fit(model, x=real(x, real32), y=real(transpose(reshape([y, 9 - y], [n, 2])), real32))
    call kr_predict(model, real(new, real32), means)
    call kr_sample(model, real(new, real32), both)
    call check_close("real64 draws of two real32 targets", [sum(both, 3)/s], [means], 0.01_dp)
  end subroutine

  subroutine searches()
    type(kr_options) :: options
    type(kr_report) :: report
    type(kr_plan) :: plan
    real(dp) :: figure

    call options%set("bounds", "noise:0.5:0.6")
    call kr_gp_fit(model, kr_part("gaussian", scale_bounds=[0.01_dp, 0.02_dp]), x, &
                   y + 1000*x(2, :), trend="linear", options=options, report=report)
    call check("a part's bounds hold", abs(estimate("parameter.scale", 1) - 0.015_dp) < 0.005001_dp)
    call check("beside those of the options", abs(estimate("noise", 1) - 0.55_dp) < 0.050001_dp)
    call check("a trend has a slope", abs(estimate("trend", 3) - 1000) < 3)
    call kr_report_value(report, "log_likelihood", figure)
    call check_close("a report's values have names", [figure], [report%log_likelihood], 0.0_dp)
    call kr_report_value(report, "likelihood", figure, stat, errmsg)
    call check_refused(stat, errmsg, kr_err_argument, " log_likelihood")

    call kr_kernel(plan, "gaussian", 2, variance=.true.)
    call options%set("bounds", "")
    call options%set("fixed", "variance")
    call kr_gp_fit(model, plan, x, y, [7.0_dp], given="variance", known_noise=0.01_dp, &
                   options=options)
    call check_close("some of a plan's parameters may be given", &
                     [estimate("parameter.variance", 1), estimate("noise", 1)], [7.0_dp, 0.01_dp], &
                     1e-12_dp)
    call kr_gp_fit(model, plan, x, y, [7.0_dp], given="x", stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "x is no parameter")
  end subroutine

  subroutine nystrom()
    real(dp) :: weights(n), repeated(m)
    type(kr_covariance) :: kernel
    integer :: i

    kernel = kr_part("gaussian", scale=0.3_dp)
    weights = 1
    weights(:5) = 2
    call kr_nystrom_fit(model, kernel, x(:, [(1 + mod(i, n), i=0, n + 4)]), &
                        y([(1 + mod(i, n), i=0, n + 4)]), 1e-2_dp, x(:, :9), tolerance=1e-12_dp)
    call kr_predict(model, new, repeated)
    call kr_nystrom_fit(model, kernel, x, y, 1e-2_dp, x(:, :9), weights=weights, tolerance=1e-12_dp)
    call kr_predict(model, new, mean)
    call check_close("a weight of 2 repeats a point", mean, repeated, 1e-9_dp)
    weights(3) = -1
    call kr_nystrom_fit(model, x=x, y=y, weights=weights, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "weights holds -1 at (3)")
    block
      type(kr_plan) :: plan

      call kr_create(plan, "x * sample_weight", "x=Vi(1), sample_weight=Vj(1)")
      call kr_run(plan, y, x, values=weights, stat=stat, errmsg=errmsg)
      call check_refused(stat, errmsg, kr_err_shape, "sample_weight has shape (2, 30)")
    end block
  end subroutine

  subroutine files()
    character(:), allocatable :: kind
    integer(int8), allocatable :: bytes(:)
    type(kr_plan) :: plan, bound
    type(kr_model) :: loaded
    real(dp) :: found(m)
    integer :: dim, targets

    call kr_save(model, "ridge.model")
    call kr_load(loaded, "ridge.model")
    call kr_predict(loaded, new, found)
    call check_close("a model outlasts a file", found, mean, 0.0_dp)
    call kr_model_describe(loaded, kind, plan, dim, targets)
    call check("and says what it is", kind == "nystrom" .and. dim == 2 .and. targets == 1)
    call kr_bind(plan, "y", kr_view(x), bound)
    call kr_save(bound, "bound.plan")
    call kr_load(plan, "bound.plan")
    call kr_to_bytes(plan, bytes)
    call kr_from_bytes(bound, bytes)
    call kr_run(bound, new, 0.3_dp, values=found)
    call check_close("so does its kernel, with its points bound", found, &
                     sum(exp(-squared_distances(new, x)/0.18_dp), 2), 1e-14_dp)
    call kr_load(loaded, "bound.plan", stat, errmsg)
    call check_refused(stat, errmsg, kr_err_format, "not a saved model")
    call kr_load(loaded, "missing.model", stat, errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "cannot read missing.model")
    call kr_save(loaded, "missing/ridge.model", stat, errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "cannot write missing/ridge.model")
  end subroutine

  subroutine check_bad(kernel, words)
    type(kr_covariance), intent(in) :: kernel
    character(*), intent(in) :: words

    call kr_gp_fit(model, kernel, x, y, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, words)
  end subroutine

  subroutine bad_kernels()
    type(kr_covariance) :: unset, good
    real(dp) :: matrix(m, n)

    good = kr_part("gaussian")
    call check_bad(good*kr_part("gausian"), "did you mean gaussian")
    call check_bad(good + unset, "has no value yet")
    call check_bad(good + kr_part("linear", [3]), "acts on coordinate 3, but the points have 2")
    call check_bad(good + kr_part("gaussian", scale=-1.0_dp), "gaussian2_scale must be above 0")
    call check_bad(kr_part("gaussian", period=1.0_dp), '"period"')
    call check_bad(kr_part("gaussian", nu=1.0_dp), "takes no nu")
    call check_bad(kr_part("gaussian", scale=x), "scale must be a number")
    call check_bad(kr_part("gaussian", fixed="scale"), "scale is fixed but has no value")
    call check_bad(good**0, "power")
    call kr_kernel_matrix(good, new, x, matrix, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "needs a value for scale")
    call kr_kernel_matrix(held_kernel(), x, new, matrix, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "shape (4, 30) but must have shape (30, 4)")
  end subroutine

  subroutine bad_data()
    real(dp) :: holed(2, n)

    holed = x
    holed(1, 5) = ieee_value(0.0_dp, ieee_quiet_nan)
    call kr_gp_fit(model, x=holed, y=y, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_not_finite, "x holds NaN at (1, 5),")
    call kr_gp_fit(model, x=x, y=y, known_noise=holed(1, :), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_not_finite, "known_noise holds NaN at (5),")
    call kr_gp_fit(model, x=x, y=y(2:), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "y has size 29 but must have size 30")
    call kr_predict(model, transpose(new), mean, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "x has shape (4, 2) but must have shape (2, M)")
    call kr_gp_fit(model, x=x, y=y, tolerance=-1.0_dp, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_option, "the option tolerance takes")
    call kr_gp_fit(model, x=x, y=y, prune_tolerance=-1.0_dp, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_option, "the option prune_tolerance takes")
  end subroutine
end module
