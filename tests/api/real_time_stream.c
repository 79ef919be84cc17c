/* Runs a stream as an audio thread would, and counts all that the real-time guarantee rules out.
 *
 *   real_time_stream GRAPH FLAGS SIZE...
 *
 * The sizes are the bounds of each input in turn. An automatic stream gets chunks of all lengths up to its bound. */
#include <stdio.h>
#include <stdlib.h>

#include "graphmill/stream.h"
#include "watch.h"

enum { most_arguments = 16, rounds = 2, pushes = 40 };

static gmill_stream* stream;
static gmill_tensor inputs[most_arguments], outputs[most_arguments];
static size_t input_count, output_count, snapshot_size;
static void* snapshot;

static gmill_status push(int number) {
  for (size_t i = 0; i < input_count; ++i) {
    int axis = -1;
    gmill_tensor largest;
    gmill_stream_get_input_axis(stream, i, &axis);
    gmill_stream_get_input(stream, i, &largest);
    if (axis >= 0) inputs[i].shape[axis] = number % 3 ? largest.shape[axis] : number * 37 % (largest.shape[axis] + 1);
  }
  return gmill_stream_push(stream, input_count, inputs, output_count, outputs);
}

static gmill_status play(void) {
  gmill_status status = GMILL_OK;
  for (int round = 0; round < rounds && !status; ++round) {
    for (int number = 0; number < pushes && !status; ++number) status = push(number + round);
    if (!status) status = gmill_stream_snapshot(stream, snapshot, snapshot_size, NULL);
    if (!status) status = gmill_stream_flush(stream, output_count, outputs);
    if (!status) status = gmill_stream_restore(stream, snapshot, snapshot_size);
    if (!status) status = push(1);
    if (!status) status = gmill_stream_reset(stream);
  }
  return status;
}

int main(int count, char** words) {
  gmill_graph* graph = NULL;
  check(gmill_graph_open(words[1], GMILL_OPEN_SKIP_WEIGHT_CHECKSUM, &graph));
  check(gmill_stream_make(graph, NULL, 0, (uint32_t)strtol(words[2], NULL, 10), &stream));
  check(gmill_stream_get_input_count(stream, &input_count));
  check(gmill_stream_get_output_count(stream, &output_count));
  if (input_count > most_arguments || output_count > most_arguments) abort();
  gmill_shape bounds[most_arguments];
  int word = 3;
  for (size_t i = 0; i < input_count; ++i) {
    check(gmill_stream_get_input(stream, i, &inputs[i]));
    for (size_t axis = 0; axis < inputs[i].rank && word < count; ++axis)
      inputs[i].shape[axis] = strtol(words[word++], NULL, 10);
    check(gmill_tensor_get_allocation_size(&inputs[i], &inputs[i].size));
    inputs[i].data = resident(inputs[i].size);
    bounds[i] = (gmill_shape){inputs[i].rank, inputs[i].shape};
  }
  check(gmill_stream_prepare(stream, input_count, bounds, 1 << 14));
  const char* obstacle = NULL;
  check(gmill_stream_get_real_time_guarantee(stream, NULL, &obstacle));
  if (obstacle) return printf("{\"obstacle\": \"%s\"}\n", obstacle) < 0;
  check(gmill_stream_get_snapshot_size(stream, &snapshot_size));
  snapshot = resident(snapshot_size);
  for (size_t i = 0; i < output_count; ++i) outputs[i] = (gmill_tensor){0};
  print_watched(play);
  return printf("}\n") < 0;
}
