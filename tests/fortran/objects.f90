! Errors, lifetimes, options, threads and the process.
module objects
  use checks
  use kreduce
  use, intrinsic :: ieee_arithmetic
  use, intrinsic :: iso_fortran_env, only: int64
  implicit none
  private
  public :: test_objects

  character(*), parameter :: xy = "x=Vi(3), y=Vj(3)"
  real(dp) :: x(3, 5), y(3, 8), sums(5), out(5)
  character(300) :: errmsg
  integer :: stat, polls = 0

contains

  subroutine test_objects()
    x = points(3, 5, 1)
    y = points(3, 8, 2)
    sums = sum(squared_distances(x, y), 2)
    call errors()
    call copies()
    call copies_that_return()
    call options()
    call pruning()
    call far_field()
    call traps()
    call threads()
    call process()
  end subroutine

  subroutine check_runs(claim, plan)
    character(*), intent(in) :: claim
    type(kr_plan), intent(in) :: plan

    out = 0
    call kr_run(plan, x, y, values=out)
    call check_close(claim, out, sums, 1e-14_dp)
  end subroutine

  subroutine errors()
    type(kr_plan) :: plan, derivative

    call kr_run(plan, x, y, values=out, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "has not been created")
    errmsg = "untouched"
    call kr_create(plan, "SqDist(x, y)    ", xy//"  ", "Sum  ", stat=stat, errmsg=errmsg)
    call check("success leaves errmsg", stat == kr_ok .and. errmsg == "untouched")
    call kr_create(plan, "Expp(x)", xy, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_formula, "Expp")
    call check_runs("a failure leaves the old plan", plan)
    call kr_run(plan, x(:2, :), y, values=out, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "x has shape (2, 5) but must have shape (3, M)")
    call kr_run(plan, x, y, values=out(:4), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "values has size 4 but must have size 5")
    call kr_run(plan, x, values=out, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "2 inputs")
    call kr_run(plan, x, y, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "output")
    call kr_vjp(plan, "z", derivative, stat, errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "Its inputs are: x y")
    call kr_from_text(derivative, "kreduce plan 1", stat, errmsg)
    call check("damaged text is refused", stat == kr_err_format)
    call kr_kernel(derivative, "gausian", 2, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "gaussian")
    call check_close("refusals leave the output", out, sums, 1e-14_dp)
  end subroutine

  subroutine copies()
    type :: holder
      type(kr_plan) :: plan
    end type
    type(kr_plan), allocatable :: original, cloned
    type(kr_plan) :: assigned, several(2), restored
    type(holder) :: held, held_again
    character(:), allocatable :: text

    allocate (original)
    call kr_create(original, "Sum_Reduction(SqDist(x, y), 1)", xy)
    assigned = original
    several = original
    held%plan = original
    held_again = held
    allocate (cloned, source=original)
    call kr_to_text(original, text)
    deallocate (original)
    call kr_create(held%plan, "x + y", xy)
    call kr_from_text(restored, text)
    assigned = assigned
    call check_runs("an assigned plan outlives the original", assigned)
    call check_runs("so does an element", several(2))
    call check_runs("so does a component", held_again%plan)
    call check_runs("so does a clone", cloned)
    call check_runs("so does its text", restored)
  end subroutine

  ! malloc gives the second array the address of the first.
  subroutine copies_that_return()
    type(kr_plan), allocatable :: plans(:), aside(:)
    type(kr_plan) :: other

    allocate (plans(1))
    call kr_create(plans(1), "SqDist(x, y)", xy)
    allocate (aside, source=plans)
    deallocate (plans)
    allocate (plans, source=aside)
    call kr_create(other, "(x|y)", xy)
    call check_runs("a copy at the address of the freed original", plans(1))
  end subroutine

  subroutine cancel_at_once(done, cancel)
    real(dp), intent(in) :: done
    logical, intent(inout) :: cancel

    polls = polls + 1
    cancel = done >= 0 .and. done <= 1
  end subroutine

  subroutine options()
    real(dp), allocatable :: many(:, :), totals(:)
    type(kr_options) :: settings, copy
    type(kr_plan) :: plan

    call kr_create(plan, "SqDist(x, y)", xy)
    call settings%set("thread", 1, stat, errmsg)
    call check_refused(stat, errmsg, kr_err_option, "threads")
    call settings%set("tolerance", -1.0, stat, errmsg)
    call check_refused(stat, errmsg, kr_err_option, "tolerance")
    call settings%set("index_base", 0, stat, errmsg)
    call check_refused(stat, errmsg, kr_err_option, "always 1")
    call settings%set("seed", 2.5, stat, errmsg)
    call check_refused(stat, errmsg, kr_err_option, "seed")
    call settings%set("prune", .false.)
    call settings%set("memory_budget", 1_int64)
    copy = settings
    call settings%set("memory_budget", 0)
    call kr_run(plan, x, y, values=out, options=copy, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_memory, "budget")
    call settings%set("devices", "cuda:99")
    call kr_run(plan, x, y, values=out, options=settings, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_device, "cuda:99")
    call settings%set("devices", "cpu")
    settings%progress => cancel_at_once
    allocate (many(3, 300000), totals(300000), source=0.5_dp)
    call kr_run(plan, many, many, values=totals, options=settings, stat=stat)
    call check("the callback cancels", stat == kr_err_cancelled .and. polls > 0)
  end subroutine

  subroutine pruning()
    real(dp), allocatable :: cloud(:, :), exact(:), rough(:)
    type(kr_plan) :: plan

    allocate (cloud, source=points(3, 3000, 1))
    allocate (exact(3000), rough(3000))
    call kr_create(plan, "Exp(-500 * SqDist(x, y))", xy)
    call kr_run(plan, cloud, cloud, values=exact, prune=.false.)
    call kr_run(plan, cloud, cloud, values=rough, tolerance=1e-6_dp)
    call check("the tolerance holds in every row", all(abs(rough - exact) <= 1e-6_dp*exact))
    call kr_run(plan, cloud, cloud, values=rough, tolerance=-1.0_dp, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_option, "tolerance")
  end subroutine

  subroutine far_field()
    real(dp), allocatable :: line(:, :), sums(:)
    type(kr_options) :: fast
    type(kr_plan) :: plan
    real(dp) :: exact(20)
    integer(int64) :: before, after

    allocate (line, source=points(1, 40000, 1))
    allocate (sums(40000))
    call kr_create(plan, "Inv(1 + SqDist(x, y))", "x=Vi(1), y=Vj(1)")
    call fast%set("accuracy", 1e-6_dp)
    call kr_statistic("far_field_sums", before)
    call kr_run(plan, line, line, values=sums, options=fast)
    call kr_statistic("far_field_sums", after)
    exact = sum(1/(1 + squared_distances(line(:, :20), line)), 2)
    call check("an accuracy reaches the far field", after > before)
    call check_close("which meets it", sums(:20), exact, 1e-5_dp)
  end subroutine

  subroutine traps()
    real(dp), allocatable :: cloud(:, :), totals(:)
    type(kr_plan) :: plan
    logical :: halting(3)

    allocate (cloud(3, 2000), totals(2000), source=1.0_dp)
    call kr_create(plan, "Exp(1000 + SqDist(x, y)) - 1 / SqDist(x, y)", xy)
    call kr_run(plan, cloud, cloud, values=totals)
    call check("overflow, 1/0 and inf - inf give NaN", all(ieee_is_nan(totals)))
    call ieee_get_halting_mode(ieee_usual, halting)
    call check("the traps are on, and stay on", all(halting))
  end subroutine

  subroutine threads()
    real(dp) :: found(5, 64), own_found(5, 64)
    type(kr_plan) :: shared
    logical :: named(64)
    integer :: task

    call kr_create(shared, "s * SqDist(x, y)", xy//", s=Pm(1)")
    !$omp parallel do num_threads(8) schedule(static, 1)
    do task = 1, 64
      call work(shared, task, found(:, task), own_found(:, task), named(task))
    end do
    call check_close("threads share a plan", [found], [(task*sums, task=1, 64)], 1e-14_dp)
    call check_close("threads make plans", [own_found], [(sums, task=1, 64)], 1e-14_dp)
    call check("each thread gets its own error", all(named))
  end subroutine

  subroutine work(shared, task, found, own_found, named)
    type(kr_plan), intent(in) :: shared
    integer, intent(in) :: task
    real(dp), intent(inout) :: found(:), own_found(:)
    logical, intent(out) :: named
    character(300) :: message
    type(kr_plan) :: own
    integer :: status

    call kr_run(shared, x, y, real(task, dp), values=found)
    call kr_create(own, "SqDist(x,"//repeat(" ", task)//"y)", xy)
    call kr_run(own, x, y, values=own_found, tolerance=0.0_dp)
    call kr_create(own, "q"//repeat("z", task)//"q", xy, stat=status, errmsg=message)
    named = status == kr_err_formula .and. index(message, "q"//repeat("z", task)//"q") > 0
  end subroutine

  subroutine process()
    character(:), allocatable :: text, aliases
    type(kr_entry), allocatable :: entries(:)
    integer(int64) :: before, after
    type(kr_plan) :: plan
    integer :: gpus, at

    call kr_version(text)
    call check("the version has three parts", index(text, ".") < index(text, ".", back=.true.))
    call kr_setting_set("cache_kernels", "77")
    call kr_setting_get("cache_kernels", text)
    call check("a setting is kept", text == "77")
    call kr_setting_set("cache_kernels")
    call kr_setting_get("cache_kernels", text)
    call check("a setting is restored", text /= "77")
    call kr_list("kernels", entries)
    call check("kernels are listed", any([(entries(at)%name == "matern52", at=1, size(entries))]))
    call kr_gpu_count(gpus)
    call kr_diagnostics(text)
    call check("diagnostics mention the cache", index(text, "cache") > 0 .and. gpus >= 0)
    call kr_kernel_formula("gaussian", 3, text, aliases, per_coordinate=.true.)
    call check("one scale for each coordinate", index(aliases, "scale=Pm(3)") > 0)
    call kr_create(plan, text, aliases)
    call kr_explain(plan, text, "formula")
    call check("a plan explains itself", index(text, "Exp") > 0)
    call kr_setting_set("cache_dir", "own-cache")  ! Other compilers' runs share the usual one.
    call kr_cache_clear()
    call kr_statistic("compilations", before)
    call kr_compile(plan, 64)
    call kr_statistic("compilations", after)
    call check("kernels compile ahead of time", after > before)
    call kr_release_memory()
    call kr_statistic("loaded_kernels", after)
    call check("kernels are released", after == 0)
    call kr_setting_set("cache_dir")
  end subroutine
end module
