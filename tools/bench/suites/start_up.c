/* One runtime in a new process: it loads a model and runs it. Each side is loaded by dlopen, so none pays for another.
 *
 *   start_up RUNTIME LIBRARY MODEL THREADS CACHE OUTPUT_COUNT {NAME ONNX_TYPE SIZE,SIZE,... BYTES FILE}...
 *
 * The outputs come first, and are written to their files. It prints the monotonic clock at the first result, the peak
 * resident bytes by then, and the median seconds of a warm call. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "graphmill/graphmill.h"

enum { MOST_TENSORS = 128, FIXED_WORDS = 7, TENSOR_WORDS = 5, MOST_WARM_CALLS = 25 };

typedef struct Tensor {
  const char *name, *file;
  intptr_t type, rank, bytes;
  int64_t shape[GMILL_MAX_RANK];
  void* data;
} Tensor;

static void* library;
static const char *model, *threads, *cache;
static Tensor tensors[MOST_TENSORS];
static intptr_t count, output_count;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s failed\n", what);
  _Exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Every function here takes only pointers and integers, so one signature serves for all, without the peers' headers. */
typedef intptr_t (*Function)(intptr_t, ...);

static Function find(const char* name) {
  Function function = NULL;
  *(void**)&function = dlsym(library, name);
  require(function != NULL, name);
  return function;
}

#define CALL(name, ...) require((int)find(#name)((intptr_t)__VA_ARGS__) == 0, #name)

/* ---- Graphmill ---- */

static gmill_context* context;
static gmill_argument arguments[MOST_TENSORS];

static void open_graphmill(void) {
  gmill_graph* graph = NULL;
  CALL(gmill_graph_open, model, 0, &graph);
  CALL(gmill_context_make, graph, &context);
  CALL(gmill_context_set_thread_count, context, strtol(threads, NULL, 10));
  for (const Tensor* tensor = tensors; tensor < tensors + count; ++tensor) {
    size_t position = 0;
    CALL(gmill_graph_get_argument_position, graph, NULL, tensor->name, &position);
    arguments[position] = (gmill_argument){.data = tensor->data, .size = tensor->bytes};
  }
}

static void run_graphmill(void) { CALL(gmill_context_execute, context, NULL, count, arguments, (size_t)0, NULL); }

/* ---- ONNX Runtime, on a model that it has optimised already ---- */

/* Positions in the OrtApi table of onnxruntime_c_api.h, which only ever grows at its end. */
enum {
  CreateEnv = 3,
  CreateSession = 7,
  Run = 9,
  CreateSessionOptions = 10,
  SetSessionGraphOptimizationLevel = 23,
  SetIntraOpNumThreads = 24,
  CreateTensorWithDataAsOrtValue = 49,
  CreateCpuMemoryInfo = 69,
};
enum { ORT_LOGGING_LEVEL_ERROR = 3, ORT_DISABLE_ALL = 0 };

static const Function* ort;
static void *session, *values[MOST_TENSORS];
static const char* names[MOST_TENSORS];

#define ORT(name, ...) require(ort[name]((intptr_t)__VA_ARGS__) == 0, #name)

static void open_onnxruntime(void) {
  /* NOLINTBEGIN(performance-no-int-to-ptr) */
  ort = (const Function*)((const Function*)find("OrtGetApiBase")(0))[0](1);
  /* NOLINTEND(performance-no-int-to-ptr) */
  void *environment = NULL, *options = NULL, *memory = NULL;
  ORT(CreateEnv, ORT_LOGGING_LEVEL_ERROR, "start-up", &environment);
  ORT(CreateSessionOptions, &options);
  ORT(SetSessionGraphOptimizationLevel, options, ORT_DISABLE_ALL);
  ORT(SetIntraOpNumThreads, options, strtol(threads, NULL, 10));
  ORT(CreateSession, environment, model, options, &session);
  ORT(CreateCpuMemoryInfo, 0, 0, &memory);
  for (intptr_t i = 0; i < count; ++i) {
    const Tensor* tensor = &tensors[i];
    names[i] = tensor->name;
    ORT(CreateTensorWithDataAsOrtValue, memory, tensor->data, tensor->bytes, tensor->shape, tensor->rank, tensor->type,
        &values[i]);
  }
}

static void run_onnxruntime(void) {
  ORT(Run, session, NULL, names + output_count, values + output_count, count - output_count, names, output_count,
      values);
}

/* ---- OpenVINO, which maps the compiled model from its cache ---- */

static void* request;

static void* openvino_memory(const char* name) {
  void *tensor = NULL, *data = NULL;
  CALL(ov_infer_request_get_tensor, request, name, &tensor);
  CALL(ov_tensor_data, tensor, &data);
  return data;
}

static void open_openvino(void) {
  void *core = NULL, *compiled = NULL;
  CALL(ov_core_create, &core);
  CALL(ov_core_compile_model_from_file, core, model, "CPU", (size_t)8, &compiled, "CACHE_DIR", cache,
       "PERFORMANCE_HINT", "LATENCY", "INFERENCE_PRECISION_HINT", "f32", "INFERENCE_NUM_THREADS", threads);
  CALL(ov_compiled_model_create_infer_request, compiled, &request);
  for (const Tensor* input = tensors + output_count; input < tensors + count; ++input) {
    memcpy(openvino_memory(input->name), input->data, input->bytes);
    munmap(input->data, input->bytes);
  }
}

static void run_openvino(void) {
  CALL(ov_infer_request_infer, request);
  for (intptr_t i = 0; i < output_count; ++i) tensors[i].data = openvino_memory(tensors[i].name);
}

/* ---- The same for all ---- */

static void save(const Tensor* tensor) {
  FILE* file = fopen(tensor->file, "wb");
  require(file && fwrite(tensor->data, 1, tensor->bytes, file) == (size_t)tensor->bytes && fclose(file) == 0,
          tensor->file);
}

/* An input is mapped, since the time to read it is the host's, and no runtime's. */
static Tensor parse_tensor(char** words, int is_output) {
  Tensor tensor = {words[0], words[4], strtol(words[1], NULL, 10), 0, strtol(words[3], NULL, 10), {0}, NULL};
  for (char* size = words[2]; *size && tensor.rank < GMILL_MAX_RANK; size += *size == ',')
    tensor.shape[tensor.rank++] = strtol(size, &size, 10);
  if (is_output) {
    require(posix_memalign(&tensor.data, 64, tensor.bytes) == 0, "allocating");
  } else {
    tensor.data = mmap(NULL, tensor.bytes, PROT_READ, MAP_PRIVATE, open(tensor.file, O_RDONLY), 0);
    require(tensor.data != MAP_FAILED, tensor.file);
  }
  return tensor;
}

/* getrusage would include the memory of the parent, from before the exec. */
static long peak_resident_bytes(void) {
  char text[4096] = "";
  FILE* file = fopen("/proc/self/status", "r");
  require(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0, "reading the process's status");
  const char* line = strstr(text, "VmHWM:");
  require(line != NULL, "finding the peak");
  return strtol(line + strlen("VmHWM:"), NULL, 10) * 1024;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double warm_seconds(void (*run)(void)) {
  double times[MOST_WARM_CALLS];
  size_t calls = 0;
  for (const double end = now() + 0.05; calls == 0 || (calls < MOST_WARM_CALLS && now() < end);) {
    const double start = now();
    run();
    times[calls++] = now() - start;
  }
  qsort(times, calls, sizeof *times, compare);
  return times[(calls - 1) / 2];
}

int main(int word_count, char** words) {
  static const struct {
    const char* name;
    void (*open)(void), (*run)(void);
  } runtimes[] = {{"graphmill", open_graphmill, run_graphmill},
                  {"onnxruntime", open_onnxruntime, run_onnxruntime},
                  {"openvino", open_openvino, run_openvino}};
  count = (word_count - FIXED_WORDS) / TENSOR_WORDS;
  require(count > 0 && count <= MOST_TENSORS, "reading the arguments");
  size_t chosen = 0;
  while (strcmp(runtimes[chosen].name, words[1]) != 0) require(++chosen < sizeof runtimes / sizeof *runtimes, words[1]);
  model = words[3], threads = words[4], cache = words[5], output_count = strtol(words[6], NULL, 10);
  for (intptr_t i = 0; i < count; ++i)
    tensors[i] = parse_tensor(words + FIXED_WORDS + TENSOR_WORDS * i, i < output_count);

  library = dlopen(words[2], RTLD_LAZY);
  require(library != NULL, words[2]);
  runtimes[chosen].open();
  runtimes[chosen].run();
  const double first_result = now();
  const long peak = peak_resident_bytes();

  for (intptr_t i = 0; i < output_count && i < count; ++i) save(&tensors[i]);
  printf("%.9f %ld %.9f\n", first_result, peak, warm_seconds(runtimes[chosen].run));
  return 0;
}
