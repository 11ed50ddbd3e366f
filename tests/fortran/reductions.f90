module reductions_real32
  use checks
  use kreduce
  use, intrinsic :: iso_fortran_env, only: int64, wp => real32
  implicit none
  include "reductions.inc"
end module

module reductions_real64
  use checks
  use kreduce
  use, intrinsic :: iso_fortran_env, only: int64, wp => real64
  implicit none
  include "reductions.inc"
end module
