/* Runs a graph file with fixed shapes and one float32 input, on numbers from the standard input.
 *
 *   cc -std=c11 run_graph.c $(pkg-config --cflags --libs graphmill) -o run_graph
 *   echo 1 2 3 | ./run_graph model.gmill
 */
#include <graphmill/graphmill.h>
#include <stdio.h>
#include <stdlib.h>

static void require(bool condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(gmill_status status) {
  if (status != GMILL_OK) require(false, gmill_last_error());
}

static gmill_argument allocate(const gmill_context* context, size_t position) {
  gmill_tensor tensor;
  gmill_argument argument;
  check(gmill_context_get_tensor(context, NULL, position, &tensor));
  require(tensor.type == GMILL_FLOAT32, "the graph must take and give float32");
  check(gmill_tensor_get_allocation_size(&tensor, &argument.size));
  argument.data = malloc(argument.size);
  require(argument.data != NULL, "out of memory");
  return argument;
}

int main(int argc, char** argv) {
  require(argc == 2, "usage: run_graph GRAPH < NUMBERS");
  gmill_graph* graph;
  gmill_context* context;
  check(gmill_graph_open(argv[1], 0, &graph));
  check(gmill_context_make(graph, &context));

  /* Outputs come first. */
  gmill_argument arguments[] = {allocate(context, 0), allocate(context, 1)};
  float* output = arguments[0].data;
  float* input = arguments[1].data;
  for (size_t i = 0; i < arguments[1].size / sizeof(float); ++i) {
    char word[64];
    require(scanf("%63s", word) == 1, "there are too few numbers for the input");
    input[i] = strtof(word, NULL);
  }
  check(gmill_context_execute(context, NULL, 2, arguments, 0, NULL));
  for (size_t i = 0; i < arguments[0].size / sizeof(float); ++i) printf("%g\n", output[i]);

  free(input);
  free(output);
  gmill_context_destroy(context);
  gmill_graph_destroy(graph);
  return EXIT_SUCCESS;
}
