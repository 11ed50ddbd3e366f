module kreduce_real32
  use kreduce_arrays
  use kreduce_composites
  use kreduce_covariances
  use kreduce_handles
  use kreduce_lists32
  use kreduce_lists64
  use kreduce_options
  use kreduce_plans
  use kreduce_ranges
  use kreduce_solvers
  use kreduce_status
  use kreduce_views, only: view => view_real32, view_complex => view_complex32, &
                           view_int32, view_int64
  use, intrinsic :: iso_fortran_env, only: int32, int64, real64, wp => real32
  implicit none
  include "kreduce_reals.inc"
end module
