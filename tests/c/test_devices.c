/* Buffers and calls on every device that is present, up to three GPUs. Without any, on the CPU. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "pair_counts.h"
#include "reference.h"

enum { CPU = -1, MOST_GPUS = 3, MOST_BUFFERS = INPUT_COUNT + 3 };

static int gpu_count(void) {
  int64_t count = -1;
  assert_ok(kr_device_count(KR_DEVICE_CUDA, &count, &failure));
  return count < MOST_GPUS ? (int)count : MOST_GPUS;
}

static int random_device(void) { return (int)random_below(gpu_count() + 1) - 1; }
static Layout random_layout(void) { return (Layout)random_below(LAYOUT_COUNT); }

/* An array's twin on a device, with the same layout. */
typedef struct {
  const Array* array;
  kr_buffer buffer;
  void* storage;
} Twin;

static int64_t words_in(const Array* array) {
  return array->capacity * array->buffer.dtype_bits / 32;
}

static void copy_storage(const Twin* twin, int inward) {
  const int64_t words = words_in(twin->array);
  const kr_buffer host = {
      twin->array->storage, KR_DEVICE_CPU, 0, 1, KR_DTYPE_INT, 32, 1, &words, NULL, 0};
  kr_buffer device = host;
  device.data = twin->storage;
  device.device_type = twin->buffer.device_type;
  device.device_id = twin->buffer.device_id;
  assert_ok(kr_buffer_copy(inward ? &host : &device, inward ? &device : &host, NULL, &failure));
}

static Twin twin_on(int device, const Array* array) {
  Twin twin = {array, array->buffer, NULL};
  twin.buffer.device_type = device == CPU ? KR_DEVICE_CPU : KR_DEVICE_CUDA;
  twin.buffer.device_id = device == CPU ? 0 : device;
  assert_ok(kr_device_allocate(twin.buffer.device_type, twin.buffer.device_id, 4 * words_in(array),
                               &twin.storage, &failure));
  if (array->count > 0) {
    twin.buffer.data = (char*)twin.storage + ((unsigned char*)array->buffer.data - array->storage);
  }
  copy_storage(&twin, 1);
  return twin;
}

static void bring_back(const Twin* twin) {
  copy_storage(twin, 0);
  kr_device_free(twin->buffer.device_type, twin->buffer.device_id, twin->storage);
}

static Array* random_array(Type type, Layout layout, Dims dims) {
  return array_of(type, layout, dims, random_reals(count_of(dims), COARSE));
}

/* Any set of the devices, where the empty one means the default. */
static kr_options* random_options(void) {
  char list[64] = "";
  for (int device = CPU; device < gpu_count(); ++device) {
    if (random_below(device == CPU ? 4 : 2) != 0) continue;
    char* end = list + strlen(list);
    if (end != list) *end++ = ',';
    if (device == CPU) {
      sprintf(end, "cpu");
    } else {
      sprintf(end, "cuda:%d", device);
    }
  }
  return options_with("devices", list);
}

static void set_budget(kr_options* options, int64_t bytes) {
  char text[32];
  sprintf(text, "%ld", (long)bytes);
  assert_ok(kr_options_set(options, "memory_budget", text, &failure));
}

/* Runs on twins of the arrays (inputs, then outputs) at random, under a budget at random. */
static void run_anywhere(const kr_plan* plan, Array* const* arrays, int n_inputs, int n_outputs,
                         const kr_ranges* ranges) {
  Twin twins[MOST_BUFFERS];
  kr_buffer in[MOST_BUFFERS];
  const kr_buffer* out = in + n_inputs;
  for (int at = 0; at < n_inputs + n_outputs; ++at) {
    twins[at] = twin_on(random_device(), arrays[at]);
    in[at] = twins[at].buffer;
  }
  kr_options* options = random_options();
  int64_t budget = 0;
  assert_ok(kr_plan_memory(plan, in, n_inputs, ranges, out, n_outputs, options, &budget, &failure));
  for (int64_t halvings = random_below(4); halvings > 0 && budget > 1; --halvings) {
    int64_t need = 0;
    budget = budget / 2 < 32000 ? budget / 2 : 32000;
    set_budget(options, budget);
    const kr_status status =
        kr_plan_memory(plan, in, n_inputs, ranges, out, n_outputs, options, &need, NULL);
    assert_true(status == KR_ERR_MEMORY || (status == KR_OK && need <= budget));
    if (status != KR_OK) set_budget(options, 0);
    if (status != KR_OK) break;
  }
  assert_ok(kr_plan_run(plan, in, n_inputs, ranges, out, n_outputs, options, &failure));
  for (int at = 0; at < n_inputs + n_outputs; ++at) bring_back(&twins[at]);
  for (int at = n_inputs; at < n_inputs + n_outputs; ++at) {
    assert_int_equal(written(arrays[at]), arrays[at]->count);
  }
}

static const Case* const kCases[] = {&kSum, &kLogSumExp, &kMin, &kKMin, &kDense};

/* Of any size from none to some tiles. Every other one has ranges. */
static Problem any_problem(const Case* c, const kr_ranges** ranges) {
  const int64_t m = random_below(random_below(4) == 0 ? 4 : 90);
  Problem problem = random_problem(m, random_below(random_below(6) == 0 ? 3 : 200), COARSE);
  *ranges = NULL;
  if (c->fold != DENSE && random_below(2) == 0) {
    Array* arrays[3];
    random_range_arrays(problem.m, problem.n, 0, INT64, PACKED, arrays);
    problem.counts = counts_of_arrays(arrays, 0, problem.m, problem.n, 0);
    *ranges = new_ranges(arrays, 3, 0);
  }
  return problem;
}

TEST(memory_is_aligned_and_bad_requests_are_refused) {
  for (int device = CPU; device < gpu_count(); ++device) {
    const int32_t type = device == CPU ? KR_DEVICE_CPU : KR_DEVICE_CUDA;
    const int32_t id = device == CPU ? 0 : device;
    void* data = NULL;
    assert_ok(kr_device_allocate(type, id, 3, &data, &failure));
    assert_true(data != NULL && (uintptr_t)data % 256 == 0);
    kr_device_free(type, id, data);
    assert_ok(kr_device_allocate(type, id, 0, &data, &failure));
    assert_null(data);
    kr_device_free(type, id, NULL);
    assert_refused(KR_ERR_ARGUMENT, "-1 bytes", kr_device_allocate(type, id, -1, &data, &failure));
  }
  void* data = NULL;
  int64_t count = 0;
  assert_refused(KR_ERR_DEVICE, "cuda:999",
                 kr_device_allocate(KR_DEVICE_CUDA, 999, 8, &data, &failure));
  assert_refused(KR_ERR_DEVICE, "type 7", kr_device_allocate(7, 0, 8, &data, &failure));
  assert_refused(KR_ERR_ARGUMENT, "type 7", kr_device_count(7, &count, &failure));
}

TEST(a_copy_joins_any_two_layouts_and_devices) {
  for (int trial = 0; trial < 150; ++trial) {
    const Type type = trial % 2 == 0 ? FLOAT32 : FLOAT64;
    const Dims dims = DIMS(1 + random_below(3), random_below(40), 1 + random_below(9));
    const Array* source = random_array(type, random_layout(), dims);
    const Array* target = new_array(type, random_layout(), dims);
    const Twin from = twin_on(random_device(), source);
    const Twin to = twin_on(random_device(), target);
    /* Under a small budget, strided memory travels in several pieces. */
    const kr_options* options = trial % 3 == 0 ? options_with("memory_budget", "2048") : NULL;
    assert_ok(kr_buffer_copy(&from.buffer, &to.buffer, options, &failure));
    bring_back(&from);
    bring_back(&to);
    assert_int_equal(written(target), target->count);
    for (int64_t at = 0; at < target->count; ++at) {
      assert_true(element(target, at) == element(source, at));
    }
  }
}

TEST(a_copy_between_unlike_or_overlapping_buffers_is_refused) {
  const kr_buffer* from = &new_array(FLOAT32, PACKED, DIMS(2, 3))->buffer;
  const kr_buffer* wider = &new_array(FLOAT64, PACKED, DIMS(2, 3))->buffer;
  const kr_buffer* turned = &new_array(FLOAT32, PACKED, DIMS(3, 2))->buffer;
  assert_refused(KR_ERR_DTYPE, "float32 to float64", kr_buffer_copy(from, wider, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "[2, 3] to [3, 2]", kr_buffer_copy(from, turned, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "overlaps the source", kr_buffer_copy(from, from, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "to is NULL", kr_buffer_copy(from, NULL, NULL, &failure));
}

TEST(results_do_not_depend_on_devices_layouts_or_budget) {
  for (int trial = 0; trial < 100; ++trial) {
    const void* mark = current_mark();
    const Case* c = kCases[trial % COUNT(kCases)];
    const kr_ranges* ranges = NULL;
    const Problem problem = any_problem(c, &ranges);
    const Expected expected = reference(c, 1, &problem);
    Array* arrays[MOST_BUFFERS];
    for (int at = 0; at < INPUT_COUNT; ++at) {
      arrays[at] = array_of(FLOAT32, random_layout(), input_dims(&problem, at), problem.inputs[at]);
    }
    Array** outputs = arrays + INPUT_COUNT;
    outputs[0] = new_array(FLOAT32, random_layout(), expected.dims);
    outputs[1] = expected.indices == NULL ? NULL : new_array(INT64, random_layout(), expected.dims);
    run_anywhere(plan_for(c, 1), arrays, INPUT_COUNT, outputs[1] == NULL ? 1 : 2, ranges);
    assert_matches(&expected, outputs[0], outputs[1], 0, 0);
    release_since(mark);
  }
}

static Dims batched(Dims batch, Dims dims) {
  for (int axis = 0; axis < dims.ndim; ++axis) batch.extents[batch.ndim++] = dims.extents[axis];
  return batch;
}

TEST(batched_gradients_match_those_on_the_cpu) {
  for (int trial = 0; trial < 40; ++trial) {
    const void* mark = current_mark();
    const Case* c = kCases[trial % COUNT(kCases)];
    const kr_ranges* ranges = NULL;
    const Problem problem = any_problem(c, &ranges);
    const kr_plan* plan = plan_for(c, 1);
    Array* arrays[MOST_BUFFERS];
    kr_buffer inputs[INPUT_COUNT + 1];
    for (int at = 0; at < INPUT_COUNT; ++at) {
      const Dims batch = DIMS(1 + random_below(2), at == X ? 1 + random_below(3) : 1);
      arrays[at] = random_array(FLOAT64, random_layout(), batched(batch, input_dims(&problem, at)));
      inputs[at] = arrays[at]->buffer;
    }
    const Dims values = new_output(plan, inputs, INPUT_COUNT, 0, PACKED)->dims;
    arrays[INPUT_COUNT] = random_array(FLOAT64, random_layout(), values);
    inputs[INPUT_COUNT] = arrays[INPUT_COUNT]->buffer;
    const kr_plan* gradient = vjp_of(plan, c == &kSum && trial % 2 == 0 ? S : Y);
    const Array* want = run_plan(gradient, inputs, INPUT_COUNT + 1, ranges);
    const Array* got = arrays[INPUT_COUNT + 1] = new_array(FLOAT64, random_layout(), want->dims);
    run_anywhere(gradient, arrays, INPUT_COUNT + 1, 1, ranges);
    for (int64_t at = 0; at < want->count; ++at) {
      const Real error = fabsl(element(got, at) - element(want, at));
      assert_true(error <= 1e-10L * (1 + fabsl(element(want, at))));
    }
    release_since(mark);
  }
}

TEST(ranges_are_made_from_arrays_on_any_device) {
  const int counts[] = {0, 1, 1, 1, 0, 0};
  for (int device = CPU; device < gpu_count(); ++device) {
    const Twin i = twin_on(device, ARRAY(INT64, DIMS(2, 2), 0, 1, 1, 2));
    const Twin j = twin_on(device, ARRAY(INT32, DIMS(2, 2), 0, 1, 1, 3));
    const Twin mask = twin_on(device, array_of(BOOL8, REVERSED, DIMS(2, 2), (Real[]){0, 1, 1, 0}));
    kr_ranges* ranges = NULL;
    assert_ok(kr_ranges_from_mask(&i.buffer, &j.buffer, &mask.buffer, NULL, &ranges, &failure));
    assert_counts(keep_ranges(ranges), counts, 2, 3, 0);
    bring_back(&i);
    bring_back(&j);
    bring_back(&mask);
  }
}

TEST(the_memory_that_a_call_needs_is_known_without_data_and_is_a_sufficient_budget) {
  const Problem problem = random_problem(70, 300, COARSE);
  const kr_plan* plan = plan_for(&kSum, 1);
  kr_buffer inputs[INPUT_COUNT];
  make_inputs(&problem, FLOAT32, PACKED, inputs);
  kr_buffer output = new_output(plan, inputs, INPUT_COUNT, 0, PACKED)->buffer;
  output.data = NULL;
  for (int at = 0; at < INPUT_COUNT; ++at) inputs[at].data = NULL;
  kr_options* options = options_with("devices", gpu_count() > 0 ? "cuda:0" : "cpu");
  int64_t need = 0;
  assert_ok(kr_plan_memory(plan, inputs, INPUT_COUNT, NULL, &output, 1, options, &need, &failure));
  assert_in_range(need, 1000, 1 << 24);
  set_budget(options, need);
  assert_case(&kSum, 1, &problem, (Call){.options = options});
  set_budget(options, 1);
  assert_refused(
      KR_ERR_MEMORY, "memory_budget",
      kr_plan_memory(plan, inputs, INPUT_COUNT, NULL, &output, 1, options, &need, &failure));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(memory_is_aligned_and_bad_requests_are_refused),
      ENTRY(a_copy_joins_any_two_layouts_and_devices),
      ENTRY(a_copy_between_unlike_or_overlapping_buffers_is_refused),
      ENTRY(results_do_not_depend_on_devices_layouts_or_budget),
      ENTRY(batched_gradients_match_those_on_the_cpu),
      ENTRY(ranges_are_made_from_arrays_on_any_device),
      ENTRY(the_memory_that_a_call_needs_is_known_without_data_and_is_a_sufficient_budget),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
