! Views of Fortran arrays, however they are passed.
module kreduce_views
  use kreduce_c
  use kreduce_arrays
  use kreduce_spans
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  implicit none
  private
  public :: kr_view, view_real32, view_real64, view_complex32, view_complex64
  public :: view_int32, view_int64, indexed_int64, indexed_real64

  ! The argument is a pointer so that compilers refuse what is not a target, such as an expression.
  ! It is asynchronous so that gfortran refuses a vector subscript too.
  interface kr_view
    module procedure target_real32, target_real64, target_complex32, target_complex64
    module procedure target_int8, target_int16, target_int32, target_int64
  end interface

contains

  type(kr_array) function target_real32(array, transposed) result(view)
    real(real32), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_real32(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_real64(array, transposed) result(view)
    real(real64), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_real64(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_complex32(array, transposed) result(view)
    complex(real32), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_complex32(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_complex64(array, transposed) result(view)
    complex(real64), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_complex64(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_int8(array, transposed) result(view)
    integer(int8), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_int8(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_int16(array, transposed) result(view)
    integer(int16), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_int16(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_int32(array, transposed) result(view)
    integer(int32), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_int32(array)
    call correct_target(view, array, transposed)
  end function

  type(kr_array) function target_int64(array, transposed) result(view)
    integer(int64), pointer, intent(in), asynchronous :: array(..)
    logical, intent(in), optional :: transposed

    view = flawed(no_memory)
    if (.not. associated(array)) return
    view = indexed_int64(array)
    call correct_target(view, array, transposed)
  end function

  ! This and the next five take an assumed-rank dummy that is a target, or absent.
  type(kr_array) function view_real32(array) result(view)
    real(real32), target, optional :: array(..)
    logical :: from_zero

    if (.not. present(array)) return
    view = indexed_real32(array, from_zero)
    call correct_dummy(view, array, from_zero)
  end function

  type(kr_array) function view_real64(array) result(view)
    real(real64), target, optional :: array(..)
    logical :: from_zero

    if (.not. present(array)) return
    view = indexed_real64(array, from_zero)
    call correct_dummy(view, array, from_zero)
  end function

  type(kr_array) function view_complex32(array) result(view)
    complex(real32), target, optional :: array(..)
    logical :: from_zero

    if (.not. present(array)) return
    view = indexed_complex32(array, from_zero)
    call correct_dummy(view, array, from_zero)
  end function

  type(kr_array) function view_complex64(array) result(view)
    complex(real64), target, optional :: array(..)
    logical :: from_zero

    if (.not. present(array)) return
    view = indexed_complex64(array, from_zero)
    call correct_dummy(view, array, from_zero)
  end function

  type(kr_array) function view_int32(array) result(view)
    integer(int32), target, optional :: array(..)
    logical :: from_zero

    if (.not. present(array)) return
    view = indexed_int32(array, from_zero)
    call correct_dummy(view, array, from_zero)
  end function

  type(kr_array) function view_int64(array) result(view)
    integer(int64), target, optional :: array(..)
    logical :: from_zero

    if (.not. present(array)) return
    view = indexed_int64(array, from_zero)
    call correct_dummy(view, array, from_zero)
  end function

  function indexed_real32(array, from_zero) result(view)
    real(real32), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_float
    include "kreduce_view.inc"
  end function

  function indexed_real64(array, from_zero) result(view)
    real(real64), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_float
    include "kreduce_view.inc"
  end function

  function indexed_complex32(array, from_zero) result(view)
    complex(real32), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_complex
    include "kreduce_view.inc"
  end function

  function indexed_complex64(array, from_zero) result(view)
    complex(real64), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_complex
    include "kreduce_view.inc"
  end function

  function indexed_int8(array, from_zero) result(view)
    integer(int8), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_int
    include "kreduce_view.inc"
  end function

  function indexed_int16(array, from_zero) result(view)
    integer(int16), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_int
    include "kreduce_view.inc"
  end function

  function indexed_int32(array, from_zero) result(view)
    integer(int32), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_int
    include "kreduce_view.inc"
  end function

  function indexed_int64(array, from_zero) result(view)
    integer(int64), pointer, intent(in) :: array(..)
    integer, parameter :: code = dtype_int
    include "kreduce_view.inc"
  end function
end module
