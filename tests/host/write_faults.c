/* Preloaded into a process, it spoils the writing of cache entries as WRITE_FAULT says:
 * "kill" writes half of one and dies, and "full" writes half and finds the disk full. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_in_cache(int fd) {
  char link[64];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  const char* folder = getenv("KREDUCE_CACHE_DIR");
  return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, folder, strlen(folder)) == 0;
}

ssize_t write(int fd, const void* buf, size_t n) {
  if (!is_in_cache(fd)) return syscall(SYS_write, fd, buf, n);
  if (lseek(fd, 0, SEEK_CUR) == 0) return syscall(SYS_write, fd, buf, n / 2);
  if (strcmp(getenv("WRITE_FAULT"), "kill") == 0) kill(getpid(), SIGKILL);
  errno = ENOSPC;
  return -1;
}
