/* Usage: host SCENARIO LIBRARY FILE [ARGUMENT]. Each scenario prints one number.
 * FILE maps a row of `width` floats to another. It is a graph, or a model if LIBRARY is the compiler's. */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "graphmill/compile.h"
#include "graphmill/stream.h"
#include "stand_ins.h"

#define CALL(name, ...) ((__typeof__(&gmill_##name))dlsym(library, "gmill_" #name))(__VA_ARGS__)
/* Does nothing once a call has failed. */
#define TRY(...) (void)(status == GMILL_OK && (status = CALL(__VA_ARGS__)))
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

enum { width = 64, rows = 256 };

static const char *library_path, *file;
static void* library;
static gmill_graph* graph;
static gmill_context* context;
static gmill_status status;
static float x[rows * width], y[rows * width];

static void fail(const char* condition) {
  fprintf(stderr, "not so: %s; status %d: %s\n", condition, status, CALL(last_error));
  _exit(1);
}

static void load(void) {
  library = dlopen(library_path, RTLD_NOW | RTLD_LOCAL);
  if (!library) abort();
}

static bool compiles(void) { return strstr(library_path, "libgraphmill-compile") != NULL; }

static void start(size_t threads) {
  status = GMILL_OK;
  compiles() ? TRY(compile_from_file, file, NULL, NULL, &graph) : TRY(graph_open, file, 0, &graph);
  TRY(context_make, graph, &context);
  TRY(context_set_thread_count, context, threads);
  TRY(context_set_batch_size, context, NULL, rows);
}

/* The tests' models give 1 for 0. */
static void run(void) {
  gmill_argument arguments[] = {{{y}, sizeof y}, {{x}, sizeof x}};
  memset(y, 0, sizeof y);
  TRY(context_execute, context, NULL, 2, arguments, 0, NULL);
  for (int i = 0; status == GMILL_OK && i < rows * width; ++i) REQUIRE(y[i] == 1);
}

static void stop(void) {
  CALL(context_destroy, context);
  CALL(graph_destroy, graph);
  context = NULL;
  graph = NULL;
}

static void start_and_run(size_t threads) {
  start(threads);
  run();
  REQUIRE(status == GMILL_OK);
}

/* None may be pinned. The folder also lists any that a sanitizer has for itself. */
static long count_threads(void) {
  cpu_set_t own, other;
  sched_getaffinity(0, sizeof own, &own);
  DIR* const tasks = opendir("/proc/self/task");
  for (const struct dirent* task; (task = readdir(tasks));) {
    if (task->d_name[0] == '.') continue;
    REQUIRE(sched_getaffinity((pid_t)strtol(task->d_name, NULL, 10), sizeof other, &other) == 0);
    REQUIRE(CPU_EQUAL(&own, &other));
  }
  closedir(tasks);
  return 1 + threads_started;
}

static long threads(void) {
  start_and_run(0);
  return count_threads();
}

static long no_threads(void) {
  refuses_threads = true;
  start_and_run(4);
  return count_threads();
}

/* The microseconds of processor time in half a second after a call. */
static long idle(void) {
  start_and_run(4);
  REQUIRE(count_threads() == 4);
  const clock_t before = clock();
  usleep(500000);
  return clock() - before;
}

/* The blocks that 50 rounds leak. */
static long reload(void) {
  long before = 0;
  for (int round = -1; round < 50; ++round) {
    if (round == 0) before = live_blocks;
    start_and_run(2);
    stop();
    dlclose(library);
    load();
  }
  return live_blocks - before;
}

static long unload_while_running(void) {
  static gmill_argument arguments[] = {{{y}, sizeof y}, {{x}, sizeof x}};
  start_and_run(4);
  for (int call = 0; call < 1000; ++call) TRY(context_execute_async, context, NULL, 2, arguments, 0, NULL, NULL, NULL);
  dlclose(library);
  usleep(20000);
  return status;
}

/* It is registered before the library is loaded, so it runs after the library's own destructors. */
static void use_at_exit(void) {
  if (!getenv("USE_AT_EXIT")) return;
  run();
  stop();
  start_and_run(2);
  printf("0");
}

static long exit_with_handles(void) {
  start_and_run(4);
  setenv("USE_AT_EXIT", "1", 1);
  return status;
}

static void* prepare_and_run(void* unused) {
  start_and_run(2);
  TRY(context_prepare, context, NULL, 0, NULL, 0);
  run();
  stop();
  return unused;
}

static long small_stack(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, 128 << 10) == 0);
  REQUIRE(pthread_create(&thread, &attributes, prepare_and_run, NULL) == 0 && pthread_join(thread, NULL) == 0);
  return status;
}

static void push_to_stream(void) {
  bool can_stream = false;
  gmill_stream* stream = NULL;
  gmill_tensor input = {GMILL_FLOAT32, 2, {rows, width}, .data = x, .size = sizeof x}, output = {.type = GMILL_FLOAT32};
  TRY(graph_can_stream, graph, NULL, &can_stream);
  if (!can_stream) return;
  TRY(stream_make, graph, NULL, 1, 0, &stream);
  TRY(stream_prepare, stream, 1, &(gmill_shape){2, input.shape}, 0);
  TRY(stream_push, stream, 1, &input, 1, &output);
  TRY(stream_flush, stream, 1, &output);
  CALL(stream_destroy, stream);
}

/* Fails the first allocation, then the second, and so on. Returns how many there are. */
static long starve(void) {
  for (long which = -2;; ++which) {
    const long before = live_blocks;
    allocations_left = which;
    start(2);
    run();
    TRY(context_prepare, context, NULL, 0, NULL, 0);
    push_to_stream();
    const bool has_failed = which > 0 && allocations_left <= 0;
    allocations_left = 0;
    REQUIRE(status == GMILL_OK || (has_failed && status == GMILL_OUT_OF_MEMORY));
    status = GMILL_OK;
    if (context) {
      TRY(context_set_batch_size, context, NULL, rows);
      run();
    }
    REQUIRE(status == GMILL_OK);
    /* The first rounds set up what lasts: the thread's errors and exceptions, and the C library's cache of stacks. */
    if (which < 0) REQUIRE(CALL(context_make, NULL, NULL) == GMILL_INVALID_ARGUMENT);
    if (which < 0 && compiles()) REQUIRE(CALL(compile_options_make, NULL) == GMILL_INVALID_ARGUMENT);
    stop();
    if (which > 0 && live_blocks != before) fprintf(stderr, "allocation %ld leaks %ld\n", which, live_blocks - before);
    REQUIRE(CALL(memory_in_use) == 0);
    if (which > 0 && !has_failed) return which - 1;
  }
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    long (*run)(void);
  } scenarios[] = {{"threads", threads},
                   {"no-threads", no_threads},
                   {"idle", idle},
                   {"reload", reload},
                   {"unload", unload_while_running},
                   {"exit", exit_with_handles},
                   {"small-stack", small_stack},
                   {"starve", starve}};
  if (count < 4) return 2;
  library_path = arguments[2];
  file = arguments[3];
  system_root = arguments[4];
  atexit(use_at_exit);
  load();
  for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(arguments[1], scenarios[i].name) == 0) printf("%ld", scenarios[i].run());
  }
  return 0;
}
