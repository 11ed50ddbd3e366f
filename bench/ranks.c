/* A Gaussian product on n x n points in 3-D, in float32, shared evenly among one-thread ranks.
 * Usage: mpirun ranks [n]. Prints the best of 5 warm times in seconds, then the MiB of a rank's own
 * arrays, and the most MiB that the calls added to a rank's peak memory. */
#include <kreduce/mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { kRepeats = 5, kWidth = 8 }; /* A point has x, y, b and its result side by side. */

static double peak_mebibytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (double)usage.ru_maxrss / 1024;
}

static kr_status multiply(const kr_plan* plan, const kr_options* options, void* points,
                          int64_t count, kr_error** error) {
  const int64_t shapes[][2] = {{count, 3}, {count, 3}, {count, 1}, {count, 1}};
  const int64_t strides[] = {kWidth, 1}, columns[] = {0, 3, 6, 7};
  kr_buffer buffers[4];
  for (int k = 0; k < 4; ++k) {
    buffers[k] =
        (kr_buffer){points,  KR_DEVICE_CPU,           0, 2, KR_DTYPE_FLOAT, 32, 1, shapes[k],
                    strides, 4 * (uint64_t)columns[k]};
  }
  return kr_plan_run(plan, buffers, 3, NULL, buffers + 3, 1, options, error);
}

int main(int argc, char** argv) {
  int provided = 0, rank = 0, ranks = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int64_t n = argc > 1 ? strtoll(argv[1], NULL, 10) : 50000;
  const int64_t first = n * rank / ranks, count = n * (rank + 1) / ranks - first;
  float* points = malloc((size_t)count * kWidth * sizeof(float));
  for (int64_t i = 0; points != NULL && i < count; ++i) {
    for (int c = 0; c < kWidth; ++c) {
      points[i * kWidth + c] = (float)fmod((double)(first + i) * sqrt(c + 1.5), 1);
    }
  }

  kr_plan* plan = NULL;
  kr_options* options = NULL;
  kr_error* error = NULL;
  kr_status status = kr_plan_create("Exp(-SqDist(x, y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1)", "Sum", 1,
                                    0, NULL, &plan, &error);
  if (status == KR_OK) status = kr_options_create(&options, &error);
  if (status == KR_OK) status = kr_options_set(options, "prune", "false", &error);
  if (status == KR_OK) status = kr_options_set(options, "threads", "1", &error);
  if (status == KR_OK) status = kr_mpi_set_comm(options, MPI_COMM_WORLD, &error);
  if (status == KR_OK) status = kr_plan_compile(plan, 32, options, &error);
  const double before = peak_mebibytes();
  double best = INFINITY;
  for (int repeat = 0; status == KR_OK && repeat <= kRepeats; ++repeat) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    status = multiply(plan, options, points, count, &error); /* It ends when the last rank does. */
    if (repeat > 0) best = fmin(best, MPI_Wtime() - start);
  }
  if (status != KR_OK) {
    fprintf(stderr, "%s\n", kr_error_message(error));
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  double added = peak_mebibytes() - before;
  MPI_Allreduce(MPI_IN_PLACE, &added, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%.6f %.2f %.2f\n", best, (double)count * kWidth * 4 / (1 << 20), added);
  kr_options_destroy(options);
  kr_plan_destroy(plan);
  free(points);
  MPI_Finalize();
  return 0;
}
