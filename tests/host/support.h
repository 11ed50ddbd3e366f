/* What the tests of the library's behaviour as a guest have in common. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>
#ifdef __cplusplus
#undef fail /* the library has a function of that name */
#endif

enum { MIB = 1 << 20 };

/* Like assert_true, for other threads and for children, from which CMocka cannot jump. */
#define REQUIRE(condition) require_at(condition, #condition, __FILE__, __LINE__)
void require_at(bool holds, const char* condition, const char* file, int line);

/* Runs `body` in a child of fork, and gives its result, or 128 plus the signal that ended it.
 * A child that hangs is ended by SIGALRM. */
int in_child(int (*body)(void*), void* argument);

/* Runs body(0) to body(count - 1) on a thread each, with the small stack that some hosts have. */
void on_threads(int count, void (*body)(int));

/* Polls for up to a minute, which only a fault uses up. */
bool eventually(bool (*condition)(void));

void sleep_ms(int milliseconds);

/* A number from /proc/self/status, such as "VmRSS" (in KiB). */
int64_t process_status(const char* field);

/* How many of this process's threads have this name. */
int threads_named(const char* name);

int count_mappings(void);

/* Lets the address space grow by this much only. A negative room lifts the cap. */
void cap_memory(int64_t room);

#ifdef __cplusplus
}
#endif
