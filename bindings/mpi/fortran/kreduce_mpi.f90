! After kr_mpi_set_comm(options, comm), calls of kr_run, kr_solve and kr_nystrom_fit with those
! options are collective: each rank passes its own shard of the points.
module kreduce_mpi
  use kreduce_options, only: kr_options, set_transport
  use kreduce_status, only: outcome
  use mpi_f08, only: MPI_Comm
  use, intrinsic :: iso_c_binding, only: c_int, c_int32_t, c_null_ptr, c_ptr
  implicit none
  private
  public :: kr_mpi_set_comm

  ! For the communicators of `use mpi_f08`, and the integers of `use mpi`.
  interface kr_mpi_set_comm
    module procedure set_comm, set_comm_handle
  end interface

  interface
    integer(c_int32_t) function c_mpi_transport(comm, transport, error) &
        bind(c, name="kr_mpi_transport")
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: transport, error
    end function
  end interface

contains

  subroutine set_comm(options, comm, stat, errmsg)
    type(kr_options), intent(inout) :: options
    type(MPI_Comm), intent(in) :: comm
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_comm_handle(options, comm%MPI_VAL, stat, errmsg)
  end subroutine

  subroutine set_comm_handle(options, comm, stat, errmsg)
    type(kr_options), intent(inout) :: options
    integer, intent(in) :: comm
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(outcome) :: state
    type(c_ptr) :: transport

    transport = c_null_ptr
    call state%check_abi()
    if (state%ok()) state%status = c_mpi_transport(comm, transport, state%error)
    if (state%ok()) call set_transport(options, transport)
    call state%deliver(stat, errmsg)
  end subroutine
end module
