! Options are plain values. The library's own object lasts for one call.
module kreduce_options
  use kreduce_c
  use kreduce_bytes
  use kreduce_status
  use kreduce_text
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: kr_options, kr_progress, open_options, set_option, extend_option, real_text
  public :: logical_text, set_transport, transport_of

  abstract interface
    ! `done` is the share of the work that is done. Setting `cancel` stops the call.
    subroutine kr_progress(done, cancel)
      import :: real64
      real(real64), intent(in) :: done
      logical, intent(inout) :: cancel
    end subroutine
  end interface

  type :: kr_options
    procedure(kr_progress), pointer, nopass :: progress => null()
    type(held_bytes), private :: entries = no_bytes  ! each is name=value and a NUL
    type(c_ptr), private :: transport = c_null_ptr
  contains
    procedure, private :: set_text, set_int32, set_int64, set_real32, set_real64, set_logical
    generic :: set => set_text, set_int32, set_int64, set_real32, set_real64, set_logical
  end type

contains

  ! The caller destroys `handle`, before `options` goes.
  subroutine open_options(state, options, handle)
    class(outcome), intent(inout) :: state
    type(kr_options), intent(in), target, optional :: options
    type(c_ptr), intent(out) :: handle
    character(:), allocatable :: text
    integer :: first, equals, last

    handle = c_null_ptr
    call state%check_abi()
    if (state%ok()) state%status = c_options_create(handle, state%error)
    call set_option(state, handle, "index_base", "1")
    if (.not. present(options)) return
    if (associated(options%progress) .and. state%ok()) then
      state%status = c_options_set_progress(handle, c_funloc(poll), c_loc(options), state%error)
    end if
    if (state%ok()) state%status = c_options_set_transport(handle, options%transport, state%error)
    if (is_empty(options%entries)) return
    call copy_held_text(options%entries, text)
    first = 1
    do while (first < len(text))
      equals = first - 1 + index(text(first:), "=")
      last = first - 1 + index(text(first:), c_null_char)
      call set_option(state, handle, text(first:equals - 1), text(equals + 1:last - 1))
      first = last + 1
    end do
  end subroutine

  subroutine set_transport(options, transport)
    type(kr_options), intent(inout) :: options
    type(c_ptr), intent(in) :: transport

    options%transport = transport
  end subroutine

  type(c_ptr) function transport_of(options)
    type(kr_options), intent(in) :: options

    transport_of = options%transport
  end function

  subroutine set_option(state, handle, name, text)
    class(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: handle
    character(*), intent(in) :: name, text

    if (state%ok()) state%status = c_options_set(handle, c_text(name), c_text(text), state%error)
  end subroutine

  ! Adds to an option that is a list. Each of `items` follows a comma.
  subroutine extend_option(state, handle, name, items)
    class(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: handle
    character(*), intent(in) :: name, items
    character(:), allocatable :: held
    type(c_ptr) :: address

    if (.not. state%ok() .or. items == "") return
    state%status = c_options_get(handle, c_text(name), address, state%error)
    call take_text(address, held)
    call set_option(state, handle, name, held//items(merge(2, 1, held == ""):))
  end subroutine

  recursive integer(c_int32_t) function poll(done, user_data) bind(c, name="")
    real(c_double), value :: done
    type(c_ptr), value :: user_data
    type(kr_options), pointer :: options
    logical :: cancel

    call c_f_pointer(user_data, options)
    cancel = .false.
    call options%progress(done, cancel)
    poll = merge(1, 0, cancel)
  end function

  pure character(25) function real_text(number)
    real(real64), intent(in) :: number

    write (real_text, "(es25.17e3)") number
    real_text = adjustl(real_text)
  end function

  pure character(5) function logical_text(on)
    logical, intent(in) :: on

    logical_text = merge("true ", "false", on)
  end function

  subroutine remember(options, name, value)
    type(kr_options), intent(inout) :: options
    character(*), intent(in) :: name, value
    character(:), allocatable :: text, key
    integer :: start

    call copy_held_text(options%entries, text)
    key = name(:c_length(name))//"="
    start = index(c_null_char//text, c_null_char//key)
    if (start > 0) text = text(:start - 1)//text(start + index(text(start:), c_null_char):)
    call hold_text(options%entries, text//key//value(:c_length(value))//c_null_char)
  end subroutine

  ! As much of a text as C reads.
  pure integer function c_length(text)
    character(*), intent(in) :: text

    c_length = index(c_text(text), c_null_char) - 1
  end function

  ! The library checks the value now, so that the error comes from the line at fault.
  subroutine set_text(options, name, value, stat, errmsg)
    class(kr_options), intent(inout) :: options
    character(*), intent(in) :: name, value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    type(c_ptr) :: handle

    call open_options(state, handle=handle)
    if (name == "index_base") call state%refuse(kr_err_option, "in Fortran, index_base is always 1")
    call set_option(state, handle, name, value)
    call c_options_destroy(handle)
    if (state%ok()) call remember(options, name, value)
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine set_int32(options, name, value, stat, errmsg)
    class(kr_options), intent(inout) :: options
    character(*), intent(in) :: name
    integer(int32), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_text(options, name, decimal(int(value, int64)), stat, errmsg)
  end subroutine

  subroutine set_int64(options, name, value, stat, errmsg)
    class(kr_options), intent(inout) :: options
    character(*), intent(in) :: name
    integer(int64), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_text(options, name, decimal(value), stat, errmsg)
  end subroutine

  subroutine set_real32(options, name, value, stat, errmsg)
    class(kr_options), intent(inout) :: options
    character(*), intent(in) :: name
    real(real32), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_text(options, name, real_text(real(value, real64)), stat, errmsg)
  end subroutine

  subroutine set_real64(options, name, value, stat, errmsg)
    class(kr_options), intent(inout) :: options
    character(*), intent(in) :: name
    real(real64), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_text(options, name, real_text(value), stat, errmsg)
  end subroutine

  subroutine set_logical(options, name, value, stat, errmsg)
    class(kr_options), intent(inout) :: options
    character(*), intent(in) :: name
    logical, intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_text(options, name, logical_text(value), stat, errmsg)
  end subroutine
end module
