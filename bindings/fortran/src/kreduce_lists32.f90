module kreduce_lists32
  use kreduce_arrays
  use kreduce_handles
  use kreduce_options
  use kreduce_ranges
  use kreduce_where
  use, intrinsic :: iso_fortran_env, only: real32, real64, ip => int32
  implicit none
  include "kreduce_lists.inc"
end module
