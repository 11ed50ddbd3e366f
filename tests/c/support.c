#include "support.h"

#include <stdlib.h>
#include <string.h>

kr_error* failure = NULL;

void check_status(kr_status expected, const char* message_part, kr_status status, const char* file,
                  int line) {
  const char* message = kr_error_message(failure);
  const int as_expected = status == expected && kr_error_status(failure) == status &&
                          (failure == NULL) == (status == KR_OK) &&
                          strstr(message, message_part) != NULL;
  if (!as_expected) {
    print_error("expected status %d with \"%s\", got status %d with \"%s\"\n", (int)expected,
                message_part, (int)status, message);
  }
  kr_error_free(failure);
  failure = NULL;
  if (!as_expected) _fail(file, line);
}

void assert_contains(const char* text, const char* part) {
  if (strstr(text, part) == NULL) fail_msg("\"%s\" is not in \"%s\"", part, text);
}

/* One of the pointers is set. */
typedef struct Kept {
  struct Kept* earlier;
  void* memory;
  kr_plan* plan;
  kr_ranges* ranges;
  kr_options* options;
  char* text;
} Kept;

static Kept* latest = NULL;
static uint64_t random_state = 0;

static Kept* keep(void) {
  Kept* kept = calloc(1, sizeof *kept);
  if (kept == NULL) abort();
  kept->earlier = latest;
  return latest = kept;
}

void* allocate(int64_t count, size_t size) {
  void* memory = calloc(count > 0 ? (size_t)count : 1, size);
  if (memory == NULL) abort();
  return keep()->memory = memory;
}

kr_plan* keep_plan(kr_plan* plan) { return keep()->plan = plan; }
kr_ranges* keep_ranges(kr_ranges* ranges) { return keep()->ranges = ranges; }
char* keep_text(char* text) { return keep()->text = text; }

kr_options* new_options(void) {
  kr_options* options = NULL;
  assert_ok(kr_options_create(&options, &failure));
  return keep()->options = options;
}

kr_options* options_with(const char* name, const char* value) {
  kr_options* options = new_options();
  assert_ok(kr_options_set(options, name, value, &failure));
  return options;
}

kr_options* options_in_base(int index_base) {
  return options_with("index_base", index_base == 1 ? "1" : "0");
}

kr_plan* new_plan(const char* formula, const char* aliases, const char* reduction, int32_t axis,
                  int64_t k) {
  kr_plan* plan = NULL;
  assert_ok(kr_plan_create(formula, aliases, reduction, axis, k, NULL, &plan, &failure));
  return keep_plan(plan);
}

kr_plan* vjp_of(const kr_plan* plan, int64_t input) {
  kr_plan* derivative = NULL;
  assert_ok(kr_plan_vjp(plan, input, &derivative, &failure));
  return keep_plan(derivative);
}

kr_plan* jvp_of(const kr_plan* plan, int64_t input) {
  kr_plan* derivative = NULL;
  assert_ok(kr_plan_jvp(plan, input, &derivative, &failure));
  return keep_plan(derivative);
}

const void* current_mark(void) { return latest; }

void release_since(const void* mark) {
  while (latest != mark && latest != NULL) {
    Kept* kept = latest;
    latest = kept->earlier;
    free(kept->memory);
    kr_plan_destroy(kept->plan);
    kr_ranges_destroy(kept->ranges);
    kr_options_destroy(kept->options);
    kr_text_free(kept->text);
    free(kept);
  }
}

int release_all(void** state) {
  (void)state;
  release_since(NULL);
  random_state = 0;
  return 0;
}

int64_t random_below(int64_t bound) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)((random_state >> 24U) % (uint64_t)bound);
}
