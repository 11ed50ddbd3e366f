! A ticket is valid from `issue` until it or any copy of it is revoked. Its stub is reused but never
! freed, so that a copy can ask at any later time.
module kreduce_tickets
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
  implicit none
  private
  public :: ticket, issue, is_valid, revoke

  type :: ticket_stub
    integer(c_int64_t) :: serial = 0
    type(ticket_stub), pointer :: next => null()
  end type

  type :: ticket
    private
    type(ticket_stub), pointer :: stub => null()
    integer(c_int64_t) :: serial = 0
  end type

  type(ticket_stub), pointer, volatile :: spare => null()
  integer(c_int64_t) :: spare_lock(8) = 0  ! room for an unlocked pthread_mutex_t

  interface
    integer(c_int) function pthread_mutex_lock(mutex) bind(c)
      import
      integer(c_int64_t), intent(inout) :: mutex(*)
    end function

    integer(c_int) function pthread_mutex_unlock(mutex) bind(c)
      import
      integer(c_int64_t), intent(inout) :: mutex(*)
    end function
  end interface

contains

  subroutine issue(new)
    type(ticket), intent(out) :: new
    integer(c_int) :: ignored

    ignored = pthread_mutex_lock(spare_lock)
    new%stub => spare
    if (associated(spare)) spare => spare%next
    ignored = pthread_mutex_unlock(spare_lock)
    if (.not. associated(new%stub)) allocate (new%stub)
    new%serial = new%stub%serial
  end subroutine

  pure logical function is_valid(held)
    type(ticket), intent(in) :: held

    is_valid = associated(held%stub)
    if (is_valid) is_valid = held%stub%serial == held%serial
  end function

  ! The ticket must be valid.
  subroutine revoke(held)
    type(ticket), intent(inout) :: held
    integer(c_int) :: ignored

    ignored = pthread_mutex_lock(spare_lock)
    held%stub%serial = held%serial + 1
    held%stub%next => spare
    spare => held%stub
    ignored = pthread_mutex_unlock(spare_lock)
    held%stub => null()
  end subroutine
end module
