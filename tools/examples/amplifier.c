/* A guitar amplifier in an audio callback. It reads and writes raw mono float32, in blocks of uneven length.
 *
 *   graphmill compile amp_wavenet.onnx -o amp.gmill --stream audio=2 --single-thread
 *   cc -std=c11 amplifier.c $(pkg-config --cflags --libs graphmill) -o amplifier
 *   arecord -t raw -f FLOAT_LE -r 48000 | ./amplifier amp.gmill | aplay -t raw -f FLOAT_LE -r 48000
 */
#include <graphmill/stream.h>
#include <stdio.h>
#include <stdlib.h>

enum { longest_block = 256 };

static void check(gmill_status status) {
  if (status == GMILL_OK) return;
  fprintf(stderr, "%s\n", gmill_last_error());
  exit(EXIT_FAILURE);
}

static gmill_tensor block_of(float* samples, size_t count) {
  return (gmill_tensor){.type = GMILL_FLOAT32,
                        .rank = 3,
                        .shape = {1, 1, (int64_t)count},
                        .data = samples,
                        .size = count * sizeof(float)};
}

/* Off the audio thread. Settling on silence keeps the first block from clicking. */
static gmill_stream* load_amplifier(const char* path) {
  static float silence[longest_block];
  gmill_tensor block = block_of(silence, longest_block);
  gmill_graph* graph = NULL;
  gmill_stream* stream = NULL;
  check(gmill_graph_open(path, 0, &graph));
  check(gmill_stream_make(graph, NULL, 1, GMILL_STREAM_FIXED_LATENCY, &stream));
  gmill_graph_destroy(graph);
  check(gmill_stream_prepare(stream, 1, &(gmill_shape){block.rank, block.shape}, 0));
  check(gmill_stream_settle(stream, 1, &block, 0));

  gmill_stream_timing timing = {.struct_size = sizeof timing};
  const char* obstacle = NULL;
  check(gmill_stream_get_timing(stream, 0, &timing));
  check(gmill_stream_get_real_time_guarantee(stream, NULL, &obstacle));
  fprintf(stderr, "latency: %lld samples; %s\n", (long long)timing.lookahead, obstacle ? obstacle : "real-time safe");
  return stream;
}

/* On the audio thread, in place. It neither allocates, locks nor calls the system. */
static gmill_status process(gmill_stream* stream, float* samples, size_t count) {
  const gmill_tensor input = block_of(samples, count);
  gmill_tensor output = input;
  return gmill_stream_push(stream, 1, &input, 1, &output);
}

int main(int count, char** words) {
  if (count != 2) return fprintf(stderr, "usage: amplifier GRAPH < IN.raw > OUT.raw\n") > 0;
  gmill_stream* stream = load_amplifier(words[1]);
  float samples[longest_block];
  for (size_t wanted = 64, got = 0; (got = fread(samples, sizeof *samples, wanted, stdin)) > 0;) {
    check(process(stream, samples, got));
    if (fwrite(samples, sizeof *samples, got, stdout) != got) return EXIT_FAILURE;
    wanted = wanted * 5 % longest_block + 1;
  }
  gmill_stream_destroy(stream);
  return EXIT_SUCCESS;
}
