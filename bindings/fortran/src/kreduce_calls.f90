! One call on a plan or a model: the C objects that it needs, and its arrays as C expects them.
module kreduce_calls
  use kreduce_c
  use kreduce_arrays
  use kreduce_handles
  use kreduce_options
  use kreduce_ranges
  use kreduce_status
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: open_call

  type, extends(outcome) :: open_call
    type(lease) :: object
    type(c_ptr) :: options = c_null_ptr, ranges = c_null_ptr, transport = c_null_ptr
  contains
    procedure, non_overridable :: begin, set_pruning, input_count, input_dim, describe_input
    procedure, non_overridable :: find_input, read_inputs, fit_input, fit_output, spread_failure
    procedure, non_overridable :: finish
  end type

contains

  subroutine begin(state, object, options, ranges)
    class(open_call), intent(inout) :: state
    class(saved_object), intent(in) :: object
    type(kr_options), intent(in), target, optional :: options
    type(kr_ranges), intent(in), optional :: ranges
    type(c_ptr) :: handle
    type(lease) :: leased

    call open_options(state, options, handle)
    state%options = handle
    if (present(options)) state%transport = transport_of(options)
    call leased%take(state, object)
    state%object = leased
    if (.not. present(ranges)) return
    call open_ranges(state, ranges, (state%options), handle)
    state%ranges = handle
  end subroutine

  subroutine set_pruning(state, prune, tolerance)
    class(open_call), intent(inout) :: state
    logical, intent(in), optional :: prune
    real(real64), intent(in), optional :: tolerance

    if (present(prune)) call set_option(state, (state%options), "prune", logical_text(prune))
    if (.not. present(tolerance)) return
    call set_option(state, (state%options), "tolerance", real_text(tolerance))
  end subroutine

  ! This and the next ask the plan what cannot fail, unless the call already has. Then they give 0.
  integer function input_count(state)
    class(open_call), intent(in) :: state
    integer(c_int64_t) :: count
    type(c_ptr) :: error

    input_count = 0
    if (.not. state%ok()) return
    if (c_plan_input_count(state%object%handle, count, error) == kr_ok) input_count = int(count)
    call c_error_free(error)
  end function

  integer(int64) function input_dim(state, input)
    class(open_call), intent(in) :: state
    integer, intent(in) :: input
    type(c_ptr) :: name
    integer :: category

    call describe_input(state, input, name, category, input_dim)
  end function

  subroutine describe_input(state, input, name, category, dim)
    class(open_call), intent(in) :: state
    integer, intent(in) :: input
    type(c_ptr), intent(out) :: name
    integer, intent(out) :: category
    integer(int64), intent(out) :: dim
    integer(c_int32_t) :: status, c_category
    type(c_ptr) :: error

    c_category = -1
    status = c_plan_input(state%object%handle, input - 1_int64, name, c_category, dim, error)
    category = c_category
    if (status == kr_ok) return
    call c_error_free(error)
    name = c_null_ptr
    dim = 0
  end subroutine

  subroutine find_input(state, name, input)
    class(open_call), intent(inout) :: state
    character(*), intent(in) :: name
    integer, intent(out) :: input
    character(:), allocatable :: known, names
    type(c_ptr) :: address
    integer(int64) :: dim
    integer :: category

    names = ""
    do input = 1, state%input_count()
      call describe_input(state, input, address, category, dim)
      call copy_text(address, known)
      if (known == name) return
      names = names//" "//known
    end do
    call state%refuse(kr_err_argument, 'the plan has no input named "'//trim(name)// &
                      '". Its inputs are:'//names)
  end subroutine

  ! Drops the inputs that are absent, and gives those of dimension 1 their first extent.
  subroutine read_inputs(state, given, inputs, ranges)
    class(open_call), intent(inout) :: state
    type(kr_array), intent(in) :: given(:)
    type(kr_array), allocatable, intent(out) :: inputs(:)
    type(kr_ranges), intent(in), optional :: ranges
    type(c_ptr) :: name
    integer(int64) :: dim
    integer :: input, category

    call keep_given(given, inputs)
    do input = 1, min(size(inputs), state%input_count())
      inputs(input) = state%fit_input(inputs(input), input)
    end do
    call check_views(state, inputs(:input - 1))
    if (.not. present(ranges)) return
    do input = 1, min(size(inputs), state%input_count())
      if (rank_of(inputs(input)) < 2) cycle
      call describe_input(state, input, name, category, dim)
      category = modulo(category, category_integer)
      if (category /= category_i .and. category /= category_j) cycle
      call check_points(state, ranges, category, extent(inputs(input), 2))
    end do
  end subroutine

  ! Gives an input of one component its first extent, and a complex one as reals.
  type(kr_array) function fit_input(state, array, input) result(fitted)
    class(open_call), intent(in) :: state
    type(kr_array), intent(in) :: array
    integer, intent(in) :: input
    type(c_ptr) :: name
    integer(int64) :: dim
    integer :: category

    fitted = array
    call describe_input(state, input, name, category, dim)
    select case (modulo(category, category_integer))
    case (category_ij)
      ! It keeps its first extent, or a square matrix could pass for its transpose.
    case (category_parameter)
      fitted = widened(array, 1)
    case default
      if (dim == parts_of(array)) fitted = widened(array, 2)
    end select
    fitted = as_reals(fitted)
  end function

  ! An output may lack a first extent of 1. If the inputs are at fault, the run will say so.
  type(kr_array) function fit_output(state, inputs, output, number) result(fitted)
    class(open_call), intent(in) :: state
    type(kr_array), intent(in), target :: inputs(:)
    type(kr_array), intent(in) :: output
    integer, intent(in) :: number
    integer(c_int32_t) :: code, bits, ndim
    integer(c_int64_t) :: extents(max_ndim)
    type(c_ptr) :: error

    fitted = as_reals(output)
    if (.not. state%ok() .or. .not. is_given(output)) return
    if (c_plan_output(state%object%handle, buffer_of(inputs), size(inputs, kind=int64), &
                      number - 1_int64, code, bits, ndim, extents, error) == kr_ok) then
      if (extents(ndim) == parts_of(output)) fitted = as_reals(widened(output, int(ndim)))
    end if
    call c_error_free(error)
  end function

  ! Goes just before a collective call. If this rank will not make it, the others must not wait.
  subroutine spread_failure(state)
    class(open_call), intent(inout) :: state

    if (state%ok() .or. .not. c_associated(state%transport)) return
    call state%read_error()
    state%status = c_transport_fail(state%transport, int(state%status, c_int32_t), &
                                    c_text(state%message), state%error)
  end subroutine

  subroutine finish(state, stat, errmsg)
    class(open_call), intent(inout) :: state
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call c_ranges_destroy(state%ranges)
    call c_options_destroy(state%options)
    call state%object%give_back()
    call state%deliver(stat, errmsg)
  end subroutine
end module
