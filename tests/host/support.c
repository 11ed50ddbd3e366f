#include "support.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60, MOST_THREADS = 32, SMALL_STACK = 256 << 10, LINE = 512 };

void require_at(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
  _exit(1);
}

int in_child(int (*body)(void*), void* argument) {
  fflush(NULL);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    /* CMocka's handlers would run the remaining tests in the child. */
    for (int number = 1; number < SIGRTMIN; ++number) signal(number, SIG_DFL);
    alarm(PATIENCE_SECONDS);
    _exit(body(argument));
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

typedef struct {
  void (*body)(int);
  int number;
  pthread_t thread;
} Runner;

static void* run(void* runner) {
  ((Runner*)runner)->body(((Runner*)runner)->number);
  return NULL;
}

void on_threads(int count, void (*body)(int)) {
  REQUIRE(count <= MOST_THREADS);
  Runner runners[MOST_THREADS];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, SMALL_STACK) == 0);
  for (int k = 0; k < count; ++k) {
    runners[k] = (Runner){.body = body, .number = k};
    REQUIRE(pthread_create(&runners[k].thread, &attributes, run, &runners[k]) == 0);
  }
  for (int k = 0; k < count; ++k) pthread_join(runners[k].thread, NULL);
  pthread_attr_destroy(&attributes);
}

bool eventually(bool (*condition)(void)) {
  for (int waited = 0; waited < 1000 * PATIENCE_SECONDS; ++waited) {
    if (condition()) return true;
    sleep_ms(1);
  }
  return false;
}

void sleep_ms(int milliseconds) { usleep(1000 * milliseconds); }

static int count_lines(const char* path, const char* prefix, char last_match[LINE]) {
  FILE* file = fopen(path, "re");
  if (file == NULL) return 0;
  int count = 0;
  for (char line[LINE]; fgets(line, LINE, file) != NULL;) {
    if (strncmp(line, prefix, strlen(prefix)) != 0) continue;
    memcpy(last_match, line, LINE);
    ++count;
  }
  fclose(file);
  return count;
}

int64_t process_status(const char* field) {
  char line[LINE];
  REQUIRE(count_lines("/proc/self/status", field, line) == 1);
  return strtoll(line + strlen(field) + 1, NULL, 10);
}

int threads_named(const char* name) {
  char wanted[LINE];
  char line[LINE];
  snprintf(wanted, LINE, "%s\n", name);
  glob_t names;
  REQUIRE(glob("/proc/self/task/*/comm", 0, NULL, &names) == 0);
  int count = 0;
  for (size_t k = 0; k < names.gl_pathc; ++k) count += count_lines(names.gl_pathv[k], wanted, line);
  globfree(&names);
  return count;
}

int count_mappings(void) {
  char line[LINE];
  return count_lines("/proc/self/maps", "", line);
}

void cap_memory(int64_t room) {
  struct rlimit limit;
  REQUIRE(getrlimit(RLIMIT_AS, &limit) == 0);
  limit.rlim_cur = room < 0 ? limit.rlim_max : (rlim_t)(1024 * process_status("VmSize") + room);
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
}
