! The likelihood and the fits of Gaussian processes and Nystrom regression, on views.
module kreduce_regression
  use kreduce_c
  use kreduce_arrays
  use kreduce_composites
  use kreduce_covariances, only: kr_covariance
  use kreduce_handles
  use kreduce_kernels, only: model_kernel, or_default
  use kreduce_options
  use kreduce_solvers, only: solver_call
  use kreduce_status
  use kreduce_text
  use kreduce_views, only: indexed_real64
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: choose_plan, choose_composite, find_likelihood, fit_gp, fit_nystrom

contains

  ! Without a kernel, it is the library's default for that kind of model.
  subroutine choose_plan(state, chosen, kernel, kind, x, given)
    type(solver_call), intent(inout) :: state
    type(chosen_kernel), intent(inout) :: chosen
    type(kr_plan), intent(in), optional :: kernel
    character(*), intent(in) :: kind
    type(kr_array), intent(in) :: x
    character(*), intent(in), optional :: given

    if (present(kernel)) then
      chosen%plan = kernel
    else
      call model_kernel(state, chosen%plan, kind, extent(widened(x, 2), 1))
    end if
    chosen%fixed = ""
    chosen%bounds = ""
    if (present(given)) chosen%given = given
  end subroutine

  ! `parameters` is a view of the values in `chosen`.
  subroutine choose_composite(state, chosen, kernel, kind, x, parameters)
    type(solver_call), intent(inout) :: state
    type(chosen_kernel), intent(inout), target :: chosen
    type(kr_covariance), intent(in) :: kernel
    character(*), intent(in) :: kind
    type(kr_array), intent(in) :: x
    type(kr_array), intent(out) :: parameters

    call chosen%compose(state, kernel, extent(widened(x, 2), 1), kind)
    parameters = indexed_real64(chosen%values)
  end subroutine

  ! Cuts a vector into pieces of these lengths.
  subroutine split(state, what, vector, lengths, pieces)
    type(solver_call), intent(inout) :: state
    character(*), intent(in) :: what
    type(kr_array), intent(in) :: vector
    integer(int64), intent(in) :: lengths(:)
    type(kr_array), allocatable, intent(out) :: pieces(:)
    integer :: at

    allocate (pieces(size(lengths)))
    call check_views(state, [vector])
    if (rank_of(vector) /= 1) then
      call state%refuse(kr_err_shape, what//" must be a vector")
    else if (extent(vector, 1) == sum(lengths)) then
      pieces = [(segment(vector, sum(lengths(:at - 1)), lengths(at)), at=1, size(lengths))]
    else
      call state%refuse(kr_err_shape, what//" has "//trim(decimal(extent(vector, 1)))// &
                        " elements, but the kernel needs "//trim(decimal(sum(lengths))))
    end if
  end subroutine

  subroutine parameter_lengths(state, lengths)
    type(solver_call), intent(in) :: state
    integer(int64), allocatable, intent(out) :: lengths(:)
    integer :: at

    allocate (lengths, source=[(state%input_dim(at), at=3, state%input_count())])
  end subroutine

  ! The numbers among the kernel's parameters of those that `given` names.
  subroutine find_parameters(state, given, numbers)
    type(solver_call), intent(inout) :: state
    character(*), intent(in) :: given
    integer, allocatable, intent(out) :: numbers(:)
    character(:), allocatable :: names, name
    integer :: input

    allocate (numbers(0))
    names = given
    do while (names /= "" .and. state%ok())
      call next_item(names, name)
      call state%find_input(name, input)
      if (input < 3) call state%refuse(kr_err_argument, name//" is no parameter of the kernel")
      if (any(numbers == input - 2)) call state%refuse(kr_err_argument, name//" is given twice")
      if (state%ok()) numbers = [numbers, input - 2]
    end do
  end subroutine

  ! One piece for each of the kernel's parameters. One that is left to the fit has no data.
  subroutine list_parameters(state, chosen, vector, x, pieces)
    type(solver_call), intent(inout) :: state
    type(chosen_kernel), intent(in) :: chosen
    type(kr_array), intent(in) :: vector, x
    type(kr_array), allocatable, intent(out) :: pieces(:)
    type(kr_array), allocatable :: given(:)
    integer(int64), allocatable :: lengths(:)
    integer, allocatable :: numbers(:)
    integer :: at

    call parameter_lengths(state, lengths)
    pieces = [(placeholder(x, lengths(at)), at=1, size(lengths))]
    if (allocated(chosen%given)) then
      call find_parameters(state, chosen%given, numbers)
      if (.not. is_given(vector)) call state%refuse(kr_err_argument, "given needs parameters")
    else
      numbers = [(at, at=1, size(lengths))]
    end if
    if (.not. state%ok() .or. .not. is_given(vector)) return
    lengths = lengths(numbers)
    if (allocated(chosen%lengths)) lengths = chosen%lengths
    call split(state, "parameters", vector, lengths, given)
    pieces(numbers) = given
  end subroutine

  subroutine find_likelihood(state, x, y, parameters, noise, log_likelihood, gradient)
    type(solver_call), intent(inout) :: state
    type(kr_array), intent(in) :: x, y, parameters, noise, gradient
    real(real64), intent(inout) :: log_likelihood
    type(kr_array), allocatable, target :: pieces(:), gradients(:)
    type(kr_array), target :: views(3)
    type(c_buffer), allocatable :: c_gradients(:)
    integer(int64), allocatable :: lengths(:)

    views = [widened(x, 2), widened(y, 2), widened(noise, 1)]
    call check_views(state, views)
    call parameter_lengths(state, lengths)
    call split(state, "parameters", parameters, lengths, pieces)
    if (is_given(gradient)) then
      call split(state, "gradient", gradient, [lengths, extent(views(3), 1)], gradients)
      c_gradients = buffer_of(gradients)
    end if
    if (state%ok()) state%status = c_gp_likelihood(state%object%handle, buffer_of(views(1)), &
        buffer_of(views(2)), buffer_of(pieces), size(pieces, kind=int64), buffer_of(views(3)), &
        log_likelihood, c_gradients, state%options, state%report, state%error)
  end subroutine

  subroutine fit_gp(state, model, chosen, x, y, parameters, noise, known_noise, trend)
    type(solver_call), intent(inout) :: state
    type(kr_model), intent(inout) :: model
    type(chosen_kernel), intent(in) :: chosen
    type(kr_array), intent(in) :: x, y, parameters, noise, known_noise
    character(*), intent(in), optional :: trend
    type(kr_array), allocatable, target :: pieces(:)
    type(kr_array), target :: views(3)
    type(c_buffer), allocatable :: c_noise
    type(c_ptr) :: handle

    handle = c_null_ptr
    views = [widened(x, 2), widened(y, 2), widened(noise, 1)]
    if (is_given(known_noise)) then
      if (is_given(noise)) call state%refuse(kr_err_argument, "give either noise or known_noise")
      views(3) = widened(known_noise, 1)
      call extend_option(state, (state%options), "fixed", ",noise")
    end if
    call check_views(state, views)
    call list_parameters(state, chosen, parameters, x, pieces)
    call extend_option(state, (state%options), "fixed", chosen%fixed)
    call extend_option(state, (state%options), "bounds", chosen%bounds)
    if (present(trend)) call set_option(state, (state%options), "trend", trend)
    call optional_buffer(views(3), c_noise)
    if (state%ok()) state%status = c_gp_fit(state%object%handle, buffer_of(views(1)), &
        buffer_of(views(2)), buffer_of(pieces), size(pieces, kind=int64), c_noise, state%options, &
        handle, state%report, state%error)
    if (is_given(known_noise)) call state%read_error("the noise=known_noise")
    call adopt(state, model, handle)
  end subroutine

  subroutine fit_nystrom(state, model, chosen, x, y, weights, parameters, penalty, centers, &
                         n_centers)
    type(solver_call), intent(inout) :: state
    type(kr_model), intent(inout) :: model
    type(chosen_kernel), intent(in) :: chosen
    type(kr_array), intent(in) :: x, y, weights, parameters, centers
    real(real64), intent(in), optional :: penalty
    integer, intent(in), optional :: n_centers
    type(kr_array), allocatable, target :: pieces(:)
    type(kr_array), target :: views(4)
    type(c_buffer), allocatable :: c_centers, c_weights
    integer(int64) :: drawn
    real(real64) :: c_penalty
    type(c_ptr) :: handle

    handle = c_null_ptr
    c_penalty = real(c_default, real64)
    if (present(penalty)) c_penalty = penalty
    drawn = merge(0_int64, or_default(n_centers), is_given(centers))
    if (is_given(centers) .and. present(n_centers)) then
      call state%refuse(kr_err_argument, "give either centers or n_centers")
    end if
    views = [widened(x, 2), widened(y, 2), widened(centers, 2), weights]
    call check_views(state, views)
    call list_parameters(state, chosen, parameters, x, pieces)
    call optional_buffer(views(3), c_centers)
    call optional_buffer(views(4), c_weights)
    call state%spread_failure()
    if (state%ok()) state%status = c_nystrom_fit(state%object%handle, buffer_of(views(1)), &
        buffer_of(views(2)), c_weights, buffer_of(pieces), size(pieces, kind=int64), c_centers, &
        drawn, c_penalty, state%options, handle, state%report, state%error)
    call state%read_error("sample_weight=weights")
    call adopt(state, model, handle)
  end subroutine
end module
