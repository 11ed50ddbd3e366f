! A model's means, variances, covariances and samples, on views.
module kreduce_predictions
  use kreduce_c
  use kreduce_arrays
  use kreduce_models, only: find_array, first_extent
  use kreduce_options
  use kreduce_solvers, only: solver_call
  use kreduce_status
  use kreduce_text
  use kreduce_views, only: kr_view
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  implicit none
  private
  public :: predict_at, sample_at

  ! The data decide whether real64 targets give a real32 model, so real64 results must suit both.
  type :: prediction
    type(kr_array) :: given, written
    real(real32), allocatable :: narrow(:)
  end type

contains

  subroutine prepare(state, output, view)
    type(solver_call), intent(inout) :: state
    type(prediction), intent(inout), target :: output
    type(kr_array), intent(in) :: view
    type(c_buffer) :: weights
    integer :: failed

    output%given = view
    output%written = view
    call check_views(state, [view])
    call find_array(state, "weights", weights)
    if (.not. state%ok()) return
    if (weights%dtype_bits >= 8*element_size(view)) return
    allocate (output%narrow(element_count(view)), stat=failed)
    if (failed /= 0) call state%refuse(kr_err_memory, "out of memory for a prediction in real32")
    if (state%ok()) output%written = shaped_like(view, kr_view(output%narrow))
  end subroutine

  subroutine write_back(state, output)
    type(solver_call), intent(inout) :: state
    type(prediction), intent(in) :: output
    real(real64), allocatable :: wide(:)

    if (.not. state%ok() .or. .not. allocated(output%narrow)) return
    wide = real(output%narrow, real64)
    call copy_in(state, wide, output%given)
  end subroutine

  subroutine set_noise(state, include_noise)
    type(solver_call), intent(inout) :: state
    logical, intent(in), optional :: include_noise

    if (.not. present(include_noise)) return
    call set_option(state, (state%options), "include_noise", logical_text(include_noise))
  end subroutine

  subroutine predict_at(state, x, mean, variance, covariance, include_noise)
    type(solver_call), intent(inout) :: state
    type(kr_array), intent(in) :: x, mean, variance, covariance
    logical, intent(in), optional :: include_noise
    type(prediction), target :: means, spread
    type(c_buffer), allocatable :: c_variance
    type(kr_array), target :: points

    if (is_given(variance) .and. is_given(covariance)) then
      call state%refuse(kr_err_argument, "give either variance or covariance")
    end if
    points = widened(x, 2)
    call check_views(state, [points])
    call set_noise(state, include_noise)
    call prepare(state, means, widened(mean, 2))
    if (is_given(covariance)) then
      call prepare(state, spread, widened(covariance, 3))
      if (state%ok()) state%status = c_model_covariance(state%object%handle, buffer_of(points), &
          buffer_of(means%written), buffer_of(spread%written), state%options, state%report, &
          state%error)
    else
      if (is_given(variance)) call prepare(state, spread, widened(variance, 2))
      call optional_buffer(spread%written, c_variance)
      if (state%ok()) state%status = c_model_predict(state%object%handle, buffer_of(points), &
          buffer_of(means%written), c_variance, state%options, state%report, state%error)
    end if
    call write_back(state, means)
    call write_back(state, spread)
  end subroutine

  ! Each draw is shaped like the means, and the draws come last, as a batch does.
  subroutine sample_at(state, x, samples, seed, include_noise)
    type(solver_call), intent(inout) :: state
    type(kr_array), intent(in) :: x, samples
    integer, intent(in), optional :: seed
    logical, intent(in), optional :: include_noise
    integer(int64), allocatable :: wanted(:)
    type(prediction), target :: draws
    type(kr_array), target :: points
    integer :: targets, dim

    points = widened(x, 2)
    call check_views(state, [points, samples])
    call set_noise(state, include_noise)
    if (present(seed)) call set_option(state, (state%options), "seed", decimal(int(seed, int64)))
    call first_extent(state, "weights", targets)
    call first_extent(state, "points", dim)
    ! The library has the draws first, so its message would not name the caller's shape.
    wanted = [int(targets, int64), extent(points, 2), extent(samples, max(rank_of(samples), 2))]
    if (targets == 1 .and. rank_of(samples) < 3) wanted = wanted(2:)
    if (extent(points, 1) == dim) then
      call require_shape(state, "samples", extents_of_view(samples), wanted)
    end if
    if (state%ok()) call prepare(state, draws, first_axis_last(widened(samples, 3)))
    if (state%ok()) state%status = c_model_sample(state%object%handle, buffer_of(points), &
        buffer_of(draws%written), state%options, state%report, state%error)
    call write_back(state, draws)
  end subroutine
end module
