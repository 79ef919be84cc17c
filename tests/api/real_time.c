/* Runs a graph as an audio thread would, and counts all that the real-time guarantee rules out.
 *
 *   real_time GRAPH CALLS [tensors] [lent] [unprepared|ported] [plant-allocation|plant-lock|plant-call|plant-fault]
 *
 * CALLS holds int64 numbers: how many calls, and for each input of each its shape and its bytes, padded to 8. The first
 * call has the bounds, and runs last. It prints the counts, and whether a plain context gives other results. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "watch.h"

enum { most_calls = 16, most_arguments = 128 };

struct call {
  gmill_tensor tensors[most_arguments];
  gmill_shape shapes[most_arguments];
  gmill_argument arguments[most_arguments];
  uint64_t digest;
};

static struct call calls[most_calls];
static size_t call_count, output_count, argument_count;
static gmill_context* context;
static bool has_tensors, lends, is_ported, is_unprepared, plants_allocation, plants_lock, plants_call, plants_fault;
static void* workspace;
static size_t workspace_size;

/* Runs within a call, since the library asks the allocation callback for its workspace. */
static void misbehave(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static volatile char untouched[1 << 24];
  if (plants_lock && pthread_mutex_lock(&mutex) == 0) pthread_mutex_unlock(&mutex);
  if (plants_call) syscall(SYS_getppid);
  if (plants_fault) untouched[sizeof untouched / 2] = 1;
}

static int reallocate(void* user, size_t user_size, void** memory, size_t alignment, size_t size) {
  misbehave();
  *memory = plants_allocation ? aligned_alloc(alignment, size) : user;
  return size > user_size;
}

static void free_all(void* user, size_t user_size) { memset(user, 0, user_size); }

static uint64_t digest_of(const gmill_tensor* output, const void* data, uint64_t digest) {
  size_t size = 0;
  gmill_tensor_get_allocation_size(output, &size);
  for (size_t i = 0; i < size; ++i) digest = (digest ^ ((const unsigned char*)data)[i]) * 0x100000001b3;
  return digest + size;
}

static gmill_status play(struct call* call, bool as_tensors, uint64_t* digest) {
  gmill_status status = GMILL_OK;
  for (size_t i = 0; i < argument_count; ++i) {
    gmill_tensor* tensor = &call->tensors[i];
    if (i < output_count) memset(tensor->strides, 0, sizeof tensor->strides);
    if (i < output_count && lends) tensor->data = NULL;
    call->arguments[i] = (gmill_argument){{as_tensors ? tensor : tensor->data}, tensor->size};
  }
  if (!as_tensors) status = gmill_context_set_dynamic_shapes(context, NULL, argument_count, call->shapes, NULL);
  if (status == GMILL_OK)
    status = gmill_context_execute(context, NULL, argument_count, call->arguments, workspace_size, workspace);
  for (size_t i = 0; i < output_count && status == GMILL_OK; ++i) {
    gmill_tensor output;
    status = gmill_context_get_tensor(context, NULL, i, &output);
    *digest = digest_of(&output, as_tensors ? call->tensors[i].data : call->arguments[i].data, *digest);
  }
  return status;
}

static gmill_status play_all(void) {
  gmill_status status = GMILL_OK;
  for (size_t i = call_count; i-- > 0 && status == GMILL_OK;) status = play(&calls[i], has_tensors, &calls[i].digest);
  return status;
}

/* As tensors, inputs have a gap after each element, so that they must be gathered. */
static void read_input(FILE* file, gmill_tensor* tensor) {
  size_t size = 0;
  if (fread(tensor->shape, 8, tensor->rank, file) != tensor->rank) abort();
  check(gmill_tensor_get_allocation_size(tensor, &size));
  tensor->data = resident(2 * size + 8);
  tensor->size = 2 * size;
  if (fread(tensor->data, 8, (size + 7) / 8, file) != (size + 7) / 8) abort();
  if (!has_tensors) return;
  const size_t width = (tensor->type & 0xff) / 8;
  for (size_t end = size; end > width; end -= width)
    memcpy((char*)tensor->data + 2 * (end - width), (char*)tensor->data + end - width, width);
  int64_t stride = 2;
  for (size_t axis = tensor->rank; axis-- > 0; stride *= tensor->shape[axis]) tensor->strides[axis] = stride;
}

static void read_calls(const char* path, const gmill_graph* graph) {
  FILE* file = fopen(path, "rb");
  check(gmill_graph_get_output_count(graph, NULL, &output_count));
  check(gmill_graph_get_argument_count(graph, NULL, &argument_count));
  if (!file || fread(&call_count, 8, 1, file) != 1 || call_count > most_calls || argument_count > most_arguments)
    abort();
  for (struct call* call = calls; call < calls + call_count; ++call) {
    memset(call, 0, sizeof *call);
    for (size_t i = 0; i < argument_count; ++i) {
      gmill_tensor* tensor = &call->tensors[i];
      check(gmill_graph_get_tensor(graph, NULL, i, tensor));
      if (i >= output_count) read_input(file, tensor);
      call->shapes[i] = (gmill_shape){tensor->rank, tensor->shape};
    }
  }
  fclose(file);
}

static void make_context(const gmill_graph* graph) {
  check(gmill_context_make(graph, &context));
  if (has_tensors) check(gmill_context_set_argument_type(context, GMILL_ARGUMENT_TENSOR));
}

/* Each call gets outputs as large as the bounds that the context reports for its shapes. */
static void give_outputs(void) {
  for (struct call* call = calls; call < calls + call_count; ++call) {
    check(gmill_context_set_dynamic_shapes(context, NULL, argument_count, call->shapes, NULL));
    for (gmill_tensor* output = call->tensors; output < call->tensors + output_count; ++output) {
      check(gmill_tensor_get_allocation_size(output, &output->size));
      output->data = resident(output->size);
    }
  }
}

int main(int count, char** words) {
  for (int i = 3; i < count; ++i) {
    has_tensors |= !strcmp(words[i], "tensors");
    lends |= !strcmp(words[i], "lent");
    is_ported |= !strcmp(words[i], "ported");
    is_unprepared |= is_ported || !strcmp(words[i], "unprepared");
    plants_allocation |= !strcmp(words[i], "plant-allocation");
    plants_lock |= !strcmp(words[i], "plant-lock");
    plants_call |= !strcmp(words[i], "plant-call");
    plants_fault |= !strcmp(words[i], "plant-fault");
  }
  gmill_graph* graph = NULL;
  /* Summing the weights would bring them into RAM, which is the job of preparing. */
  check(gmill_graph_open(words[1], GMILL_OPEN_SKIP_WEIGHT_CHECKSUM, &graph));
  read_calls(words[2], graph);
  make_context(graph);
  if (!is_unprepared) check(gmill_context_prepare(context, NULL, argument_count, calls[0].shapes, 0));
  if (is_ported) {
    /* All that BNNSGraph asks of a host. */
    check(gmill_context_set_dynamic_shapes(context, NULL, argument_count, calls[0].shapes, NULL));
    check(gmill_context_get_workspace_size(context, NULL, &workspace_size));
    workspace = resident(workspace_size);
  }
  const char* obstacle = NULL;
  check(gmill_context_get_real_time_guarantee(context, NULL, NULL, &obstacle));
  if (obstacle && !is_unprepared) return printf("{\"obstacle\": \"%s\"}\n", obstacle) < 0;
  if (plants_allocation || plants_lock || plants_call || plants_fault) {
    check(gmill_context_set_workspace_allocation_callback(context, reallocate, free_all, 1 << 20, resident(1 << 20)));
  }

  /* Another context finds the sizes, so that the watched one has seen nothing but its bounds. */
  gmill_context* const watched = context;
  make_context(graph);
  gmill_context* const plain = context;
  if (!lends) give_outputs();
  context = watched;
  print_watched(play_all);

  context = plain;
  int differences = 0;
  for (size_t i = call_count; i-- > 0;) {
    uint64_t digest = 0;
    check(play(&calls[i], has_tensors, &digest));
    differences += digest != calls[i].digest;
  }
  return printf(", \"differences\": %d}\n", differences) < 0;
}
