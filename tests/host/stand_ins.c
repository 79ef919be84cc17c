#include "stand_ins.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

atomic_long live_blocks, allocations_left, threads_started;
bool refuses_threads;
const char* system_root;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*), void* argument) {
  __typeof__(&pthread_create) real = dlsym(RTLD_NEXT, "pthread_create");
  threads_started += !refuses_threads;
  return refuses_threads ? EAGAIN : real(thread, attributes, start, argument);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  char moved[4096];
  const bool is_moved = system_root && (strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/sys/", 5) == 0);
  snprintf(moved, sizeof moved, "%s%s", is_moved ? system_root : "", path);
  return openat(AT_FDCWD, moved, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
