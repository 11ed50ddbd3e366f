/* Whatever goes wrong on the last rank comes back on all, and the next call works. */
#include <stdio.h>

#include "support.h"

static kr_plan* plan;
static kr_buffer buffers[4];
static char culprit[32];

static kr_status run(const kr_plan* which, const kr_buffer* given, const kr_options* options) {
  return kr_plan_run(which, given, 3, NULL, given + 3, 1, options, &error);
}

static void local_faults(int faulty) {
  check_refused(run(faulty ? NULL : plan, buffers, together), KR_ERR_ARGUMENT, culprit);
  kr_buffer wrong[] = {buffers[0], buffers[1], buffers[2], buffers[3]};
  const int64_t narrow[] = {1, 2};
  if (faulty) wrong[1].shape = narrow;
  check_refused(run(plan, wrong, together), KR_ERR_SHAPE, "y has shape [1, 2]");
  check_refused(run(NULL, buffers, together), KR_ERR_ARGUMENT, "on rank 0: ");

  const kr_transport* transport = NULL;
  OK(kr_mpi_transport(MPI_Comm_c2f(MPI_COMM_WORLD), &transport, &error));
  check_refused(faulty ? kr_transport_fail(transport, KR_ERR_FORMAT, "no d\xc3\xa9tail", &error)
                       : run(plan, buffers, together),
                KR_ERR_FORMAT, ": no d\xc3\xa9tail");

  kr_options* options = new_options();
  if (faulty) OK(kr_options_set(options, "devices", "cuda:99", &error));
  check_refused(run(plan, buffers, options), KR_ERR_DEVICE, culprit);
  OK(kr_options_set(options, "devices", "cpu", &error));
  /* From too little for the results, to too little for a kernel while a block is on its way. */
  for (int budget = 64; budget <= 2048; budget *= 2) {
    char text[16];
    snprintf(text, sizeof text, "%d", faulty ? budget : 0);
    OK(kr_options_set(options, "memory_budget", text, &error));
    check_refused(run(plan, buffers, options), KR_ERR_MEMORY, culprit);
  }
  kr_options_destroy(options);
}

static void disagreements(int faulty) {
  kr_plan* other = new_plan("s * SqDist(x, y)", "x=Vi(3), y=Vj(3), s=Pm(1)", "Max", 1, 0, NULL);
  check_refused(run(faulty ? other : plan, buffers, together), KR_ERR_ARGUMENT,
                "the plan must be the same on every rank");
  kr_plan_destroy(other);
  const int bits = faulty ? 32 : 64;
  const kr_buffer mixed[] = {shard(new_points(bits, kM, 3)), shard(new_points(bits, kN, 3)),
                             shard(new_parameter(bits, 2)), shard(new_points(bits, kM, 1))};
  check_refused(run(plan, mixed, together), KR_ERR_ARGUMENT, "the dtype");
  const kr_buffer scaled[] = {buffers[0], buffers[1], whole(new_parameter(64, 2 + faulty)),
                              buffers[3]};
  check_refused(run(plan, scaled, together), KR_ERR_ARGUMENT, "the parameter s must be the same");
}

static void unsupported(void) {
  const char* aliases = "x=Vi(3), y=Vj(3), s=Pm(1)";
  check_refused(kr_reduce("x", aliases, "Dense", 1, 0, NULL, buffers, 3, NULL, buffers + 3, 1,
                          together, &error),
                KR_ERR_UNSUPPORTED, "Dense");
  check_refused(kr_reduce("Sum(x)", "x=Vi(3)", NULL, 1, 0, NULL, buffers, 1, NULL, buffers + 3, 1,
                          together, &error),
                KR_ERR_UNSUPPORTED, "needs a Vj");
  const kr_buffer label = whole(new_array(KR_DTYPE_INT, 64, 1, (int64_t[]){1}, kWhole, 0));
  kr_ranges* ranges = NULL;
  OK(kr_ranges_from_groups(&label, NULL, together, &ranges, &error));
  check_refused(kr_plan_run(plan, buffers, 3, ranges, buffers + 3, 1, together, &error),
                KR_ERR_UNSUPPORTED, "no ranges");
  kr_ranges_destroy(ranges);
}

static int32_t broken_sum(void* context, double* values, int64_t count) {
  (void)context, (void)count;
  values[0] = 0;
  return 42;
}

static int32_t broken_maximum(void* context, int64_t* values, int64_t count) {
  (void)context, (void)count;
  values[0] = 0;
  return 42;
}

static void transports(void) {
  kr_options* options = new_options();
  check_refused(kr_mpi_set_comm(options, MPI_COMM_NULL, &error), KR_ERR_ARGUMENT, "comm");
  const kr_transport* real = NULL;
  OK(kr_mpi_transport(MPI_Comm_c2f(MPI_COMM_WORLD), &real, &error));
  kr_transport broken = *real;
  broken.sum = NULL;
  check_refused(kr_options_set_transport(options, &broken, &error), KR_ERR_ARGUMENT, "NULL");
  broken.sum = broken_sum;
  broken.maximum = broken_maximum;
  OK(kr_options_set_transport(options, &broken, &error));
  check_refused(run(plan, buffers, options), KR_ERR_DEPENDENCY, "code 42");

  /* A failure among the odd ranks is nothing to the even ones. */
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  OK(kr_mpi_set_comm(options, half, &error));
  const kr_status status = run(rank == 1 ? NULL : plan, buffers, options);
  check_refused(status, rank % 2 == 1 ? KR_ERR_ARGUMENT : KR_OK, "");
  kr_options_destroy(options);
  MPI_Comm_free(&half);
}

void test_failures(void) {
  const int faulty = rank == ranks - 1;
  snprintf(culprit, sizeof culprit, "on rank %d: ", ranks - 1);
  plan = new_plan("s * SqDist(x, y)", "x=Vi(3), y=Vj(3), s=Pm(1)", "Sum", 1, 0, NULL);
  buffers[0] = shard(new_points(64, kM, 3));
  buffers[1] = shard(new_points(64, kN, 3));
  buffers[2] = shard(new_parameter(64, 2));
  buffers[3] = shard(new_points(64, kM, 1));
  local_faults(faulty);
  if (ranks > 1) disagreements(faulty);
  unsupported();
  transports();
  OK(run(plan, buffers, together));
  kr_plan_destroy(plan);
  free_arrays();
}
