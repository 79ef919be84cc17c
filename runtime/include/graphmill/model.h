/* What a tool needs in order to show or check a model: its layers, labels and test data. Link as for compile.h.
 *
 * The conventions are those of graphmill.h. What a callback is given is valid until it returns.
 */
#ifndef GRAPHMILL_MODEL_H
#define GRAPHMILL_MODEL_H

#include "graphmill/compile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A node of a model, as it was written. One that holds other nodes, such as a loop, is a single layer. */
typedef struct gmill_layer {
  size_t struct_size; /* Later versions may add fields. */
  const char* name;
  const char* operation;
  size_t input_count;
  const char* const* inputs; /* The names of all that it reads. */
  size_t output_count;
  const char* const* outputs; /* Those of its results that are tensors, which gmill_compile_options_add_output takes. */
} gmill_layer;

typedef void (*gmill_layer_fn)(void* user, const gmill_layer* layer);

/* Calls `callback` for each layer that a compile with these options would run, after the layers that it reads.
 * Those that give only constants are left out. `function` is NULL for the only one, and `options` may be NULL. */
GMILL_API gmill_status gmill_model_list_layers(const char* path, const char* function,
                                               const gmill_compile_options* options, gmill_layer_fn callback,
                                               void* user);

/* The same for a compiled graph, whose layers are its fused operators. A layer's name has those of the model's nodes
 * that it computes, one on each line. A tensor that is no argument is named by its number and type. */
GMILL_API gmill_status gmill_graph_list_layers(const gmill_graph* graph, const char* function, gmill_layer_fn callback,
                                               void* user);

typedef void (*gmill_text_fn)(void* user, const char* text);

/* Calls `callback` once, with what an ONNX model says of itself and a graph does not keep. The model is the file at
 * `path`, or else the bytes. The text is a JSON object, which is empty for a Core ML model:
 *   "producer_name", "domain", "description", "version", "graph_name", "graph_description";
 *   "metadata", an object of strings;
 *   "inputs" and "outputs", each with a "name", a "type", "has_default" and, if it is declared, a "shape" whose sizes
 *   are numbers, labels or null. */
GMILL_API gmill_status gmill_model_describe(const char* path, const void* data, size_t size, gmill_text_fn callback,
                                            void* user);

typedef void (*gmill_tensor_fn)(void* user, const gmill_tensor* tensor);

/* Reads the bytes of an ONNX TensorProto, as in the file input_0.pb of a model's test data, and calls `callback` once.
 * The tensor is row-major and read-only, and its name may be empty. */
GMILL_API gmill_status gmill_model_read_onnx_tensor(const void* data, size_t size, gmill_tensor_fn callback,
                                                    void* user);

#ifdef __cplusplus
}
#endif

#endif
