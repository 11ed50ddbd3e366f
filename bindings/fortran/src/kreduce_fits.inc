  ! The procedures of models, for points of real(xp) and the rest of real(wp).
  private
  public :: kr_gp_likelihood, kr_gp_fit, kr_nystrom_fit, kr_predict, kr_sample

  interface kr_gp_likelihood
    module procedure gp_likelihood
  end interface

  interface kr_gp_fit
    module procedure gp_fit, composite_gp_fit
  end interface

  interface kr_nystrom_fit
    module procedure nystrom_fit, composite_nystrom_fit
  end interface

  interface kr_predict
    module procedure predict
  end interface

  interface kr_sample
    module procedure sample
  end interface

contains

  ! `gradient` is in the parameters, and then in the noise.
  subroutine gp_likelihood(kernel, x, y, parameters, noise, log_likelihood, gradient, tolerance, &
                           prune, prune_tolerance, options, report, stat, errmsg)
    type(kr_plan), intent(in) :: kernel
    real(xp), intent(in), target :: x(..)
    real(wp), intent(in), target :: y(..), parameters(..), noise(..)
    real(wp), intent(inout) :: log_likelihood
    real(wp), intent(inout), target, optional :: gradient(..)
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    real(real64) :: wide

    wide = 0
    call begin(state, kernel, tolerance, prune, prune_tolerance, options)
    call find_likelihood(state, points_view(x), view(y), view(parameters), view(noise), wide, &
                         view(gradient))
    if (state%ok()) log_likelihood = real(wide, wp)
    call state%conclude(report, stat, errmsg)
  end subroutine

  ! `parameters` has the values of those that `given` names, or of all.
  subroutine gp_fit(model, kernel, x, y, parameters, noise, tolerance, prune, prune_tolerance, &
                    options, report, stat, errmsg, given, known_noise, trend)
    type(kr_model), intent(inout) :: model
    type(kr_plan), intent(in), optional :: kernel
    real(xp), intent(in), target :: x(..)
    real(wp), intent(in), target :: y(..)
    real(wp), intent(in), target, optional :: parameters(..), noise(..), known_noise(..)
    character(*), intent(in), optional :: given, trend
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    type(chosen_kernel) :: chosen

    call choose_plan(state, chosen, kernel, "gp", points_view(x), given)
    call begin(state, chosen%plan, tolerance, prune, prune_tolerance, options)
    call fit_gp(state, model, chosen, points_view(x), view(y), view(parameters), view(noise), &
                view(known_noise), trend)
    call state%conclude(report, stat, errmsg)
  end subroutine

  subroutine composite_gp_fit(model, kernel, x, y, noise, known_noise, trend, tolerance, prune, &
                              prune_tolerance, options, report, stat, errmsg)
    type(kr_model), intent(inout) :: model
    type(kr_covariance), intent(in) :: kernel
    real(xp), intent(in), target :: x(..)
    real(wp), intent(in), target :: y(..)
    real(wp), intent(in), target, optional :: noise(..), known_noise(..)
    character(*), intent(in), optional :: trend
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    type(chosen_kernel), target :: chosen
    type(kr_array) :: parameters

    call choose_composite(state, chosen, kernel, "gp", points_view(x), parameters)
    call begin(state, chosen%plan, tolerance, prune, prune_tolerance, options)
    call fit_gp(state, model, chosen, points_view(x), view(y), parameters, view(noise), &
                view(known_noise), trend)
    call state%conclude(report, stat, errmsg)
  end subroutine

  subroutine nystrom_fit(model, kernel, x, y, parameters, penalty, centers, n_centers, tolerance, &
                         prune, prune_tolerance, options, report, stat, errmsg, given, weights)
    type(kr_model), intent(inout) :: model
    type(kr_plan), intent(in), optional :: kernel
    real(xp), intent(in), target :: x(..)
    real(wp), intent(in), target :: y(..)
    real(wp), intent(in), target, optional :: parameters(..), weights(..)
    real(wp), intent(in), optional :: penalty
    real(xp), intent(in), target, optional :: centers(..)
    integer, intent(in), optional :: n_centers
    character(*), intent(in), optional :: given
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    real(real64), allocatable :: wide_penalty
    type(chosen_kernel) :: chosen

    call widen(penalty, wide_penalty)
    call choose_plan(state, chosen, kernel, "nystrom", points_view(x), given)
    call begin(state, chosen%plan, tolerance, prune, prune_tolerance, options)
    call fit_nystrom(state, model, chosen, points_view(x), view(y), view(weights), &
                     view(parameters), wide_penalty, points_view(centers), n_centers)
    call state%conclude(report, stat, errmsg)
  end subroutine

  subroutine composite_nystrom_fit(model, kernel, x, y, penalty, centers, n_centers, weights, &
                                   tolerance, prune, prune_tolerance, options, report, stat, errmsg)
    type(kr_model), intent(inout) :: model
    type(kr_covariance), intent(in) :: kernel
    real(xp), intent(in), target :: x(..)
    real(wp), intent(in), target :: y(..)
    real(wp), intent(in), optional :: penalty
    real(xp), intent(in), target, optional :: centers(..)
    integer, intent(in), optional :: n_centers
    real(wp), intent(in), target, optional :: weights(..)
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"
    real(real64), allocatable :: wide_penalty
    type(chosen_kernel), target :: chosen
    type(kr_array) :: parameters

    call widen(penalty, wide_penalty)
    call choose_composite(state, chosen, kernel, "nystrom", points_view(x), parameters)
    call begin(state, chosen%plan, tolerance, prune, prune_tolerance, options)
    call fit_nystrom(state, model, chosen, points_view(x), view(y), view(weights), parameters, &
                     wide_penalty, points_view(centers), n_centers)
    call state%conclude(report, stat, errmsg)
  end subroutine

  subroutine predict(model, x, mean, variance, tolerance, prune, prune_tolerance, options, report, &
                     stat, errmsg, covariance, include_noise)
    type(kr_model), intent(in) :: model
    real(xp), intent(in), target :: x(..)
    real(wp), intent(inout), target :: mean(..)
    real(wp), intent(inout), target, optional :: variance(..), covariance(..)
    logical, intent(in), optional :: include_noise
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"

    call begin(state, model, tolerance, prune, prune_tolerance, options)
    call predict_at(state, points_view(x), view(mean), view(variance), view(covariance), &
                    include_noise)
    call state%conclude(report, stat, errmsg)
  end subroutine

  ! Fills samples(m, s) or samples(t, m, s) with s draws.
  subroutine sample(model, x, samples, seed, include_noise, tolerance, prune, prune_tolerance, &
                    options, report, stat, errmsg)
    type(kr_model), intent(in) :: model
    real(xp), intent(in), target :: x(..)
    real(wp), intent(inout), target :: samples(..)
    integer, intent(in), optional :: seed
    logical, intent(in), optional :: include_noise
    real(wp), intent(in), optional :: tolerance, prune_tolerance
    include "kreduce_solver_arguments.inc"

    call begin(state, model, tolerance, prune, prune_tolerance, options)
    call sample_at(state, points_view(x), view(samples), seed, include_noise)
    call state%conclude(report, stat, errmsg)
  end subroutine
