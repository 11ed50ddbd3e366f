module kreduce_fits64
  use kreduce_arrays, only: kr_array
  use kreduce_composites, only: chosen_kernel
  use kreduce_covariances, only: kr_covariance
  use kreduce_handles
  use kreduce_options
  use kreduce_predictions
  use kreduce_real64, only: begin, widen
  use kreduce_regression
  use kreduce_solvers
  use kreduce_views, only: points_view => view_real64, view => view_real64
  use, intrinsic :: iso_fortran_env, only: real64, xp => real64, wp => real64
  implicit none
  include "kreduce_fits.inc"
end module
