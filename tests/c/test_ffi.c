/* The library as ctypes and ccall see it: no header and no linking, only dlopen and libffi. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <ffi.h>
#include <string.h>

typedef struct {
  void* data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
} Buffer;

typedef union {
  const void* pointer;
  int32_t int32;
  int64_t int64;
  ffi_sarg status;
} Value;

static void* library = NULL;

static ffi_type* type_of(char letter) {
  switch (letter) {
    case 'i': return &ffi_type_sint32;
    case 'l': return &ffi_type_sint64;
    case 'v': return &ffi_type_void;
    default: return &ffi_type_pointer;
  }
}

/* `signature` has a letter for the result, then one for each argument: i, l, p or v. */
static Value call(const char* name, const char* signature, ...) {
  enum { MOST = 16 };
  ffi_type* types[MOST];
  Value values[MOST];
  void* addresses[MOST];
  unsigned count = 0;
  va_list arguments;
  va_start(arguments, signature);
  for (const char* letter = signature + 1; *letter != '\0'; ++letter, ++count) {
    if (*letter == 'i') values[count].int32 = va_arg(arguments, int32_t);
    if (*letter == 'l') values[count].int64 = va_arg(arguments, int32_t);
    if (*letter == 'p') values[count].pointer = va_arg(arguments, const void*);
    types[count] = type_of(*letter);
    addresses[count] = &values[count];
  }
  va_end(arguments);

  void* symbol = dlsym(library, name);
  assert_non_null(symbol);
  void (*function)(void) = NULL;
  memcpy(&function, &symbol, sizeof function);
  ffi_cif interface;
  assert_int_equal(ffi_prep_cif(&interface, FFI_DEFAULT_ABI, count, type_of(*signature), types),
                   FFI_OK);
  Value result = {NULL};
  ffi_call(&interface, function, &result, addresses);
  return result;
}

static int load(void** state) {
  (void)state;
  library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) print_error("%s\n", dlerror());
  return library == NULL;
}

static int unload(void** state) {
  (void)state;
  return dlclose(library);
}

static void nearest_neighbours_of_columns_come_back_counted_from_1(void** state) {
  (void)state;
  assert_int_equal(call("kr_abi_version", "i").status, 1);
  void* plan = NULL;
  void* options = NULL;
  assert_int_equal(call("kr_plan_create", "ipppilppp", "SqDist(x,y)", "x=Vi(2), y=Vj(2)", "ArgKMin",
                        1, 2, NULL, &plan, NULL)
                       .status,
                   0);
  assert_int_equal(call("kr_options_create", "ipp", &options, NULL).status, 0);
  assert_int_equal(call("kr_options_set", "ipppp", options, "index_base", "1", NULL).status, 0);

  double x[] = {0, 10, 0, 0};      /* (0,0), (10,0) */
  double y[] = {9, 1, 4, 0, 1, 0}; /* (9,0), (1,1), (4,0) */
  int64_t nearest[4] = {0};
  const int64_t two[] = {2, 2};
  const int64_t three[] = {3, 2};
  const Buffer inputs[] = {{x, 1, 0, 2, 2, 64, 1, two, (int64_t[]){1, 2}, 0},
                           {y, 1, 0, 2, 2, 64, 1, three, (int64_t[]){1, 3}, 0}};
  const Buffer output = {nearest, 1, 0, 2, 0, 64, 1, two, NULL, 0};
  assert_int_equal(
      call("kr_plan_run", "ipplpplpp", plan, inputs, 2, NULL, &output, 1, options, NULL).status, 0);
  const int64_t expected[] = {2, 3, 1, 3};
  assert_memory_equal(nearest, expected, sizeof expected);
  call("kr_options_destroy", "vp", options);
  call("kr_plan_destroy", "vp", plan);
}

static void an_error_comes_back_as_an_object(void** state) {
  (void)state;
  void* plan = NULL;
  void* error = NULL;
  assert_int_equal(
      call("kr_plan_create", "ipppilppp", "Epx(x)", "x=Vi(1)", NULL, 1, 0, NULL, &plan, &error)
          .status,
      2);
  assert_int_equal(call("kr_error_status", "ip", error).status, 2);
  assert_non_null(strstr(call("kr_error_message", "pp", error).pointer, "did you mean Exp?"));
  call("kr_error_free", "vp", error);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(nearest_neighbours_of_columns_come_back_counted_from_1, load,
                                      unload),
      cmocka_unit_test_setup_teardown(an_error_comes_back_as_an_object, load, unload),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
