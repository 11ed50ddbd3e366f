! The derived types are values, however Fortran copies them.
module values
  use checks
  use kreduce
  use, intrinsic :: iso_c_binding, only: c_size_t
  implicit none
  private
  public :: test_values

  type :: simulation
    type(kr_plan) :: plan
    type(kr_options) :: options
  end type

  real(dp), parameter :: line(4) = [0, 1, 2, 3]

contains

  subroutine test_values()
    call assignments()
    call expressions()
    call models()
    call many_plans()
    !$ call private_copies()
    call tasks()
    call leaks()
  end subroutine

  ! It multiplies by `factor`. A long text is held differently from a short one.
  type(kr_plan) function times(factor, padding) result(plan)
    integer, intent(in) :: factor
    integer, intent(in), optional :: padding
    character(12) :: digits
    integer :: blanks

    blanks = 0
    if (present(padding)) blanks = padding
    write (digits, "(i0)") factor
    call kr_create(plan, "x * y *"//repeat(" ", blanks)//digits, "x=Vi(1), y=Vj(1)")
  end function

  impure elemental integer function factor_of(plan)
    type(kr_plan), intent(in) :: plan
    real(dp) :: out(1)

    call kr_run(plan, [1.0_dp], [1.0_dp], values=out)
    factor_of = nint(out(1))
  end function

  type(kr_options) function starved()
    call starved%set("threads", 1)
    call starved%set("memory_budget", 0)
    call starved%set("prune", .false.)
    call starved%set("memory_budget", 1)
  end function

  impure elemental logical function is_starved(options)
    type(kr_options), intent(in) :: options
    real(dp) :: out(1)
    integer :: stat

    call kr_run(times(1), [1.0_dp], [1.0_dp], values=out, options=options, stat=stat)
    is_starved = stat == kr_err_memory
  end function

  ! It predicts `level` at 0.
  type(kr_model) function fitted(level) result(model)
    integer, intent(in) :: level
    type(kr_plan) :: kernel

    call kr_kernel(kernel, "gaussian", 1)
    call kr_nystrom_fit(model, kernel, line, level + line, [0.5_dp], 1e-9_dp, centers=line)
  end function

  impure elemental integer function level_of(model)
    type(kr_model), intent(in) :: model
    real(dp) :: mean(1)

    call kr_predict(model, [0.0_dp], mean)
    level_of = nint(mean(1))
  end function

  subroutine assignments()
    type(simulation), allocatable :: run, runs(:)
    type(kr_plan), allocatable :: one, many(:)
    type(kr_plan) :: first, second
    integer :: padding

    do padding = 0, 1000, 1000
      first = times(1, padding)
      second = times(2, padding)
      one = first
      many = [first, second]
      many = [many, one]
      call kr_create(first, "3 * x * y", "x=Vi(1), y=Vj(1)")
      many = [first, many]
      many = many(4:1:-1)
      call check("assignment allocates", size(many) == 4 .and. factor_of(one) == 1)
      call check("arrays grow and are reordered", all(factor_of(many) == [1, 2, 1, 3]))
      run = simulation(second, starved())
      allocate (runs(0))
      runs = [runs, run]
      runs = [runs, run]
      deallocate (run)
      call check("so do their holders", factor_of(runs(2)%plan) == 2)
      call check("with their options", is_starved(runs(2)%options))
      deallocate (runs)
    end do
  end subroutine

  subroutine expressions()
    type(kr_plan) :: plans(3), chosen
    type(kr_options) :: table(2, 2)
    integer :: i

    plans = [(times(i), i=1, 3)]
    chosen = merge(plans(1), plans(2), size(line) > 9)
    call check("merge", factor_of(chosen) == 2)
    where ([.true., .false., .false.]) plans = chosen
    plans = cshift(plans, 1)
    call check("where and cshift", all(factor_of(plans) == [2, 3, 2]))
    call check("a function result", factor_of(times(3)) == 3)
    call by_value(chosen)
    call check("a value argument is a copy", factor_of(chosen) == 2)
    table = reshape([starved(), kr_options(), kr_options(), starved()], [2, 2])
    call check("reshape", all([is_starved(table)] .eqv. [.true., .false., .false., .true.]))
  contains
    subroutine by_value(plan)
      type(kr_plan), value :: plan

      plan = times(1)
    end subroutine
  end subroutine

  subroutine models()
    type(kr_model), allocatable :: several(:)
    type(kr_model) :: model
    integer :: level

    allocate (several(0))
    do level = 1, 3
      model = fitted(level)
      several = [several, model]
    end do
    call check("models are values", all(level_of(several) == [1, 2, 3]))
    call kr_release_memory()
    call check("and outlast a release of memory", all(level_of(several(3:1:-1)) == [3, 2, 1]))
  end subroutine

  ! More than the library keeps ready, from several threads.
  subroutine many_plans()
    type(kr_plan) :: plans(40)
    integer :: found(3*size(plans)), i

    do i = 1, size(plans)
      plans(i) = times(1 + mod(i, 3))
    end do
    !$omp parallel do num_threads(4) schedule(static, 1)
    do i = 1, size(found)
      found(i) = factor_of(plans(1 + mod(i - 1, size(plans))))
    end do
    call check("every plan stays itself", &
               all(found == [(1 + mod(1 + mod(i - 1, size(plans)), 3), i=1, size(found))]))
  end subroutine

  subroutine private_copies()
    type(kr_entry), allocatable :: entries(:)
    type(simulation) :: run
    type(kr_options) :: options
    type(kr_report) :: report
    type(kr_ranges) :: pairs
    type(kr_model) :: model
    type(kr_plan) :: plan
    type(kr_entry) :: first
    logical :: whole(6, 2)
    integer :: i

    options = starved()
    plan = times(2, padding=1000)
    run = simulation(plan, options)
    model = fitted(3)
    report%message = "it converged"
    call kr_ranges_from_groups(pairs, [1, 1, 2])
    call kr_list("kernels", entries)
    first = entries(1)
    !$omp parallel do num_threads(2) firstprivate(options, plan, run, model, report, pairs, first)
    do i = 1, 2
      whole(:, i) = [is_starved(options) .and. is_starved(run%options), &
                     factor_of(plan) + factor_of(run%plan) == 4, level_of(model) == 3, &
                     report%message == "it converged", all([pairs%ranges_i] == [1, 2, 3, 3]), &
                     first%name == entries(1)%name]
      call options%set("memory_budget", 0)
      call kr_create(plan, "x * y", "x=Vi(1), y=Vj(1)")
    end do
    call check("firstprivate copies are whole", all(whole))
    call check("and separate", all([is_starved(options), factor_of(plan) == 2]))
  end subroutine

  subroutine tasks()
    integer :: found(6)
    logical :: refused(6)

    !$omp parallel num_threads(2)
    !$omp single
    call spawn(found, refused)
    !$omp end single
    !$omp end parallel
    call check("a task keeps the values that it began with", &
               all(found == [2, 3, 1, 2, 3, 1]) .and. all(refused))
  end subroutine

  subroutine spawn(found, refused)
    integer, intent(out) :: found(:)
    logical, intent(out) :: refused(:)
    type(kr_options) :: options
    type(kr_plan) :: plan
    integer :: i

    options = starved()
    do i = 1, size(found)
      plan = times(1 + mod(i, 3))
      !$omp task shared(found, refused)
      found(i) = factor_of(plan)
      refused(i) = is_starved(options)
      !$omp end task
    end do
    !$omp taskwait
  end subroutine

  ! The bytes that glibc's malloc has handed out.
  integer(c_size_t) function heap_in_use()
    type, bind(c) :: heap_figures
      integer(c_size_t) :: before(7), in_use, after(2)
    end type
    interface
      function mallinfo2() bind(c)
        import :: heap_figures
        type(heap_figures) :: mallinfo2
      end function
    end interface
    type(heap_figures) :: figures

    figures = mallinfo2()
    heap_in_use = figures%in_use
  end function

  subroutine leaks()
    integer(c_size_t) :: before
    real(dp) :: out(4)
    integer :: round, stat

    before = 0
    call kr_release_memory()
    do round = -100, 500
      if (round == 0) before = heap_in_use()
      block
        type(kr_plan), allocatable :: clone, several(:)
        type(kr_plan) :: plan, copy(2)
        type(kr_options) :: settings
        type(kr_ranges) :: pairs
        type(kr_model) :: model

        plan = times(1)
        copy = times(2000 + round, padding=1000)
        several = [times(2000 + round), times(3000 + round)]
        several = [several, copy]
        allocate (clone, source=plan)
        model = fitted(1)
        call settings%set("threads", 1)
        call kr_ranges_from_groups(pairs, [1, 1, 2, 2])
        call kr_run(clone, line, line, values=out, ranges=pairs, options=settings)
        call kr_run(plan, line, values=out, stat=stat)
      end block
    end do
    ! The smallest block is 32 bytes, so one leak in each round would be 16,000.
    call check("objects and errors are freed", heap_in_use() - before < 8000)
  end subroutine
end module
