! Making, differentiating, saving and running plans.
module kreduce_plans
  use kreduce_c
  use kreduce_arrays
  use kreduce_calls
  use kreduce_handles
  use kreduce_indices
  use kreduce_options
  use kreduce_ranges
  use kreduce_status
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: kr_create, kr_vjp, kr_jvp, kr_saving, kr_to_text, kr_from_text
  public :: kr_variable, kr_variables
  public :: kr_run, kr_output_shape, kr_memory, kr_compile, kr_explain

  ! An input of a plan. The category is "Vi", "Vj", "Pm", "Vij" or "Table", or else blank.
  type :: kr_variable
    character(255) :: name = ""
    character(5) :: category = ""
    integer :: dim = 0
    logical :: is_integer = .false.
  end type

  interface kr_run
    module procedure run_views, run_gradients
  end interface

  interface kr_vjp
    module procedure vjp_in_one, vjp_in_several
  end interface

contains

  pure integer function value_or(number, default)
    integer, intent(in), optional :: number
    integer, intent(in) :: default

    value_or = default
    if (present(number)) value_or = number
  end function

  subroutine kr_create(plan, formula, aliases, reduction, axis, k, formula2, stat, errmsg)
    type(kr_plan), intent(inout) :: plan
    character(*), intent(in) :: formula
    character(*), intent(in), optional :: aliases, reduction, formula2
    integer, intent(in), optional :: axis, k
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable :: c_aliases(:), c_reduction(:), c_formula2(:)
    type(outcome) :: state
    type(c_ptr) :: handle

    call optional_c_text(aliases, c_aliases)
    call optional_c_text(reduction, c_reduction)
    call optional_c_text(formula2, c_formula2)
    handle = c_null_ptr
    call state%check_abi()
    if (state%ok()) state%status = c_plan_create(c_text(formula), c_aliases, c_reduction, &
        int(value_or(axis, 1), c_int32_t), int(value_or(k, 0), int64), c_formula2, handle, &
        state%error)
    call adopt(state, plan, handle)
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine differentiate(c_function, plan, name, derivative, stat, errmsg)
    procedure(c_plan_vjp) :: c_function
    type(kr_plan), intent(in) :: plan
    character(*), intent(in) :: name
    type(kr_plan), intent(inout) :: derivative
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(open_call) :: state
    type(c_ptr) :: handle
    integer :: input

    handle = c_null_ptr
    call state%begin(plan)
    call state%find_input(name, input)
    if (state%ok()) state%status = c_function(state%object%handle, input - 1_int64, handle, &
                                              state%error)
    call adopt(state, derivative, handle)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine vjp_in_one(plan, input, derivative, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(*), intent(in) :: input
    type(kr_plan), intent(inout) :: derivative
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call differentiate(c_plan_vjp, plan, input, derivative, stat, errmsg)
  end subroutine

  subroutine vjp_in_several(plan, inputs, derivative, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(*), intent(in) :: inputs(:)
    type(kr_plan), intent(inout) :: derivative
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(open_call) :: state
    type(c_ptr) :: handle
    integer(int64) :: numbers(size(inputs))
    integer :: input, k

    handle = c_null_ptr
    call state%begin(plan)
    do k = 1, size(inputs)
      call state%find_input(inputs(k), input)
      numbers(k) = input - 1
    end do
    if (state%ok()) state%status = c_plan_gradients(state%object%handle, numbers, &
        size(numbers, kind=int64), handle, state%error)
    call adopt(state, derivative, handle)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine kr_jvp(plan, input, derivative, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(*), intent(in) :: input
    type(kr_plan), intent(inout) :: derivative
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call differentiate(c_plan_jvp, plan, input, derivative, stat, errmsg)
  end subroutine

  ! `saving` gives the values of `plan`, and then the results that its derivatives would recompute.
  subroutine kr_saving(plan, saving, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_plan), intent(inout) :: saving
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(open_call) :: state
    type(c_ptr) :: handle

    handle = c_null_ptr
    call state%begin(plan)
    if (state%ok()) state%status = c_plan_saving(state%object%handle, handle, state%error)
    call adopt(state, saving, handle)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine kr_variables(plan, variables, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_variable), allocatable, intent(out) :: variables(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), parameter :: words(0:*) = [character(5) :: "Vi", "Vj", "Pm", "", "", "", &
                                             "Table", "Vij"]
    character(:), allocatable :: name
    type(open_call) :: state
    type(c_ptr) :: address
    integer(int64) :: dim
    integer :: input, category

    call state%begin(plan)
    allocate (variables(state%input_count()))
    do input = 1, size(variables)
      call state%describe_input(input, address, category, dim)
      call copy_text(address, name)
      variables(input)%name = name
      variables(input)%dim = int(dim)
      variables(input)%is_integer = category >= category_integer
      category = modulo(category, category_integer)
      if (category < size(words)) variables(input)%category = words(category)
    end do
    call state%finish(stat, errmsg)
  end subroutine

  subroutine kr_to_text(plan, text, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(:), allocatable, intent(out) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(open_call) :: state
    type(c_ptr) :: address

    address = c_null_ptr
    call state%begin(plan)
    if (state%ok()) state%status = c_plan_to_text(state%object%handle, address, state%error)
    call take_text(address, text)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine kr_from_text(plan, text, stat, errmsg)
    type(kr_plan), intent(inout) :: plan
    character(*), intent(in) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state

    call restore(state, plan, transfer(trim(text), [c_null_char], len_trim(text)))
    call state%deliver(stat, errmsg)
  end subroutine

  ! The arrays of a run, as C expects them.
  subroutine read_arrays(state, given, values, indices, ranges, inputs, outputs)
    type(open_call), intent(inout) :: state
    type(kr_array), intent(in) :: given(:)
    type(kr_array), intent(in), optional :: values, indices
    type(kr_ranges), intent(in), optional :: ranges
    type(kr_array), allocatable, intent(out) :: inputs(:), outputs(:)
    type(kr_array) :: both(2)

    call state%read_inputs(given, inputs, ranges)
    if (present(values)) both(1) = state%fit_output(inputs, values, 1)
    if (present(indices)) both(2) = state%fit_output(inputs, indices, 1)
    call keep_given(both, outputs)
    call check_views(state, outputs)
  end subroutine

  recursive subroutine run_plan(state, from, to)
    type(open_call), intent(inout) :: state
    type(kr_array), allocatable, intent(in), target :: from(:)
    type(kr_array), allocatable, intent(inout), target :: to(:)
    type(wide_indices), target :: indices

    if (size(to) > 0) call indices%stand_in(state, to(size(to)))
    call state%spread_failure()
    if (state%ok()) state%status = c_plan_run(state%object%handle, buffer_of(from), &
        size(from, kind=int64), state%ranges, buffer_of(to), size(to, kind=int64), state%options, &
        state%error)
    call indices%write_back(state, "indices")
  end subroutine

  recursive subroutine run_views(plan, inputs, values, indices, ranges, prune, tolerance, options, &
                                 stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    type(kr_array), intent(in), optional :: values, indices
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    real(real64), intent(in), optional :: tolerance
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), allocatable, target :: from(:), to(:)
    type(open_call) :: state

    call state%begin(plan, options, ranges)
    call state%set_pruning(prune, tolerance)
    call read_arrays(state, inputs, values, indices, ranges, from, to)
    call run_plan(state, from, to)
    ! A single output has the name that it was passed by, even if that was the wrong one.
    if (size(to) == 1) then
      if (present(values)) then
        if (is_given(values)) call state%read_error("the output of indices=values")
      end if
      call state%read_error("the output=indices")
    end if
    call state%finish(stat, errmsg)
  end subroutine

  ! Runs a plan that gives several gradients, or saved results.
  recursive subroutine run_gradients(plan, inputs, gradients, ranges, prune, tolerance, options, &
                                     stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:), gradients(:)
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    real(real64), intent(in), optional :: tolerance
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), allocatable, target :: from(:), to(:)
    type(open_call) :: state
    integer :: k

    call state%begin(plan, options, ranges)
    call state%set_pruning(prune, tolerance)
    call state%read_inputs(inputs, from, ranges)
    allocate (to(size(gradients)))
    do k = 1, size(gradients)
      to(k) = state%fit_output(from, gradients(k), k)
    end do
    call check_views(state, to)
    call run_plan(state, from, to)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine kr_memory(plan, inputs, bytes, values, indices, ranges, options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    integer(int64), intent(out) :: bytes
    type(kr_array), intent(in), optional :: values, indices
    type(kr_ranges), intent(in), optional :: ranges
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), allocatable, target :: from(:), to(:)
    type(wide_indices), target :: wide
    type(open_call) :: state

    bytes = 0
    call state%begin(plan, options, ranges)
    call read_arrays(state, inputs, values, indices, ranges, from, to)
    if (size(to) > 0) call wide%stand_in(state, to(size(to)))
    if (state%ok()) state%status = c_plan_memory(state%object%handle, buffer_of(from), &
        size(from, kind=int64), state%ranges, buffer_of(to), size(to, kind=int64), state%options, &
        bytes, state%error)
    call state%finish(stat, errmsg)
  end subroutine

  ! The shape of the values, and of the indices.
  subroutine kr_output_shape(plan, inputs, shape, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    integer(int64), allocatable, intent(out) :: shape(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), allocatable, target :: from(:)
    integer(c_int32_t) :: code, bits, ndim
    integer(c_int64_t) :: extents(max_ndim)
    type(open_call) :: state

    call state%begin(plan)
    call state%read_inputs(inputs, from)
    if (state%ok()) then
      state%status = c_plan_output(state%object%handle, buffer_of(from), size(from, kind=int64), &
                                   0_int64, code, bits, ndim, extents, state%error)
      if (state%ok()) shape = extents(ndim:1:-1)
    end if
    call state%finish(stat, errmsg)
  end subroutine

  ! `bits` is the storage_size of the reals.
  subroutine kr_compile(plan, bits, options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    integer, intent(in) :: bits
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(open_call) :: state

    call state%begin(plan, options)
    if (state%ok()) state%status = c_plan_compile(state%object%handle, int(bits, c_int32_t), &
                                                  state%options, state%error)
    call state%finish(stat, errmsg)
  end subroutine

  subroutine kr_explain(plan, text, part, bits, options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    character(:), allocatable, intent(out) :: text
    character(*), intent(in), optional :: part
    integer, intent(in), optional :: bits
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable :: c_part(:)
    type(open_call) :: state
    type(c_ptr) :: address

    address = c_null_ptr
    call optional_c_text(part, c_part)
    call state%begin(plan, options)
    if (state%ok()) state%status = c_plan_explain(state%object%handle, c_part, &
        int(value_or(bits, 32), c_int32_t), state%options, address, state%error)
    call take_text(address, text)
    call state%finish(stat, errmsg)
  end subroutine
end module
