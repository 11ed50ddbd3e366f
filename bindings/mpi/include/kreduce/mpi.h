/* libkreduce_mpi: kreduce over the ranks of an MPI communicator. <kreduce/transport.h> says which
 * calls then become collective. MPI is called from the calling thread only, so MPI_THREAD_FUNNELED
 * is enough. */
#ifndef KREDUCE_MPI_H
#define KREDUCE_MPI_H

#include <kreduce/transport.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes calls with these options span `comm`, an intracommunicator that must outlive them.
 * It is collective. The messages travel on a duplicate, which is freed with `comm`, so they never
 * meet the caller's own. One communicator carries one call at a time. */
KR_API kr_status kr_mpi_set_comm(kr_options* options, MPI_Comm comm, kr_error** error);

/* The same for bindings, which hold a Fortran handle. The transport lives as long as `comm`. */
KR_API kr_status kr_mpi_transport(MPI_Fint comm, const kr_transport** transport, kr_error** error);

#ifdef __cplusplus
}
#endif

#endif
