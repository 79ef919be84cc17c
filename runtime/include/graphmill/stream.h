/* Streams: run a model on a signal as it arrives, while the runtime holds whatever must be remembered.
 * The conventions are those of graphmill.h. A stream's inputs and outputs are the function's, in the same order, but
 * for its states.
 *
 * A function can stream if it was compiled with stream axes (an automatic stream), or has states or in-out arguments.
 */
#ifndef GRAPHMILL_STREAM_H
#define GRAPHMILL_STREAM_H

#include "graphmill/graphmill.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It keeps its graph's weights alive. One thread may use it at a time. A call that fails leaves its state as it was. */
typedef struct gmill_stream gmill_stream;

typedef enum gmill_stream_flags GMILL_INT {
  /* For automatic streams: each push gives exactly as many frames as its length times the rate, rounded so that no
   * error builds up. The output begins with `delay` frames of zeros. */
  GMILL_STREAM_FIXED_LATENCY = 1,
  /* As GMILL_PREPARE_LOCK_PAGES, whenever the stream is prepared. */
  GMILL_STREAM_LOCK_PAGES = 2
} gmill_stream_flags;

/* `thread_count` is as for a context, and `flags` joins gmill_stream_flags. If the inputs have fixed shapes, the
 * stream is prepared already. */
GMILL_API gmill_status gmill_stream_make(const gmill_graph* graph, const char* function, size_t thread_count,
                                         uint32_t flags, gmill_stream** stream);

/* NULL is ignored. */
GMILL_API void gmill_stream_destroy(gmill_stream* stream);

#define GMILL_STREAM_DEFAULT_CAPACITY 1024

/* Allocates and touches all that the stream needs for inputs up to `bounds`, which has an entry for each. An entry of
 * rank 0, or a size of GMILL_DYNAMIC, takes what the model fixes. Sizes that the states share, such as that of the
 * batch, must be exact. `capacity` is the most frames that a growing state, such as a key/value cache, may hold; 0 asks
 * for the default. Preparing again keeps the state. */
GMILL_API gmill_status gmill_stream_prepare(gmill_stream* stream, size_t count, const gmill_shape* bounds,
                                            int64_t capacity);

/* As for a context, with gmill_stream_prepare. [real-time] */
GMILL_API gmill_status gmill_stream_get_real_time_guarantee(const gmill_stream* stream, bool* holds,
                                                            const char** reason);

/* ---- Queries, which are all [real-time] ---- */

/* Whether the function can stream at all. */
GMILL_API gmill_status gmill_graph_can_stream(const gmill_graph* graph, const char* function, bool* can_stream);

GMILL_API gmill_status gmill_stream_get_input_count(const gmill_stream* stream, size_t* count);
GMILL_API gmill_status gmill_stream_get_output_count(const gmill_stream* stream, size_t* count);
GMILL_API gmill_status gmill_stream_get_state_count(const gmill_stream* stream, size_t* count);

/* The name, type and largest shape. Until the stream is prepared, sizes that can vary are GMILL_DYNAMIC. */
GMILL_API gmill_status gmill_stream_get_input(const gmill_stream* stream, size_t index, gmill_tensor* tensor);
GMILL_API gmill_status gmill_stream_get_output(const gmill_stream* stream, size_t index, gmill_tensor* tensor);

/* The stream axis of an input, or -1 if it was given none. */
GMILL_API gmill_status gmill_stream_get_input_axis(const gmill_stream* stream, size_t index, int* axis);

/* How an output of an automatic stream follows time. */
typedef struct gmill_stream_timing {
  size_t struct_size; /* Set by the caller to sizeof(gmill_stream_timing). */
  int64_t axis;
  /* The rate: every `frames_in` input frames give `frames_out` output frames. */
  int64_t frames_out, frames_in;
  /* The most output frames by which it lags behind the rate. It is the latency of a fixed-latency stream. */
  int64_t delay;
  /* The most output frames that wait for later input, and so come from a flush. The rest of the delay is history that
   * an unpadded model takes from the start of its input: it is no longer felt once the stream has settled. */
  int64_t lookahead;
  /* The most input frames that one output frame spans, or GMILL_DYNAMIC if there is no limit. */
  int64_t receptive_field;
} gmill_stream_timing;

GMILL_API gmill_status gmill_stream_get_timing(const gmill_stream* stream, size_t output, gmill_stream_timing* timing);

/* The frames that the longest growing state holds, or -1 if no state grows. */
GMILL_API gmill_status gmill_stream_get_length(const gmill_stream* stream, int64_t* length);

/* ---- Running ---- */

/* Takes the next chunk, and gives the output frames that are now determined, which may be none. The streamed inputs
 * have one length, which may be 0. Any other input applies to all that this call computes.
 *
 * Each output is told its name, type and shape. If its `data` is NULL, or what the last call gave, it gets memory of
 * the stream's, which is valid until the next call. Outputs may overlap inputs. [real-time once prepared] */
GMILL_API gmill_status gmill_stream_push(gmill_stream* stream, size_t input_count, const gmill_tensor* inputs,
                                         size_t output_count, gmill_tensor* outputs);

/* Ends the input, and gives the rest of the output. Only a reset or a restore makes the stream take more. A stream
 * that is not automatic holds nothing back, and gives empty outputs. [real-time once prepared] */
GMILL_API gmill_status gmill_stream_flush(gmill_stream* stream, size_t output_count, gmill_tensor* outputs);

/* As for a context. After a cancelled call, reset or restore the stream. [real-time] */
GMILL_API gmill_status gmill_stream_set_cancel_callback(gmill_stream* stream, gmill_cancel_fn callback, void* user);

/* ---- State. The stream must be prepared. ---- */

/* A view of one state, with strides, which is valid until the stream next changes. [real-time] */
GMILL_API gmill_status gmill_stream_get_state(const gmill_stream* stream, size_t index, gmill_tensor* tensor);

/* Resets the stream, and gives the state that `value` names a starting value other than zeros. */
GMILL_API gmill_status gmill_stream_set_initial_state(gmill_stream* stream, const gmill_tensor* value);

/* Resets the stream, pushes `silence` again and again, drops the output, and makes the result the starting state.
 * With 0 for `repeats`, it goes on until the state stops changing, or else for the receptive field or 1024 pushes,
 * whichever is longer. */
GMILL_API gmill_status gmill_stream_settle(gmill_stream* stream, size_t input_count, const gmill_tensor* silence,
                                           size_t repeats);

/* Goes back to the starting state. [real-time] */
GMILL_API gmill_status gmill_stream_reset(gmill_stream* stream);

/* Resets one of the signals in a batch, and leaves the others. The batch is the first axis of the first input that is
 * not its stream axis. It fails unless the starting state is in step with the present one, as it is for recurrent and
 * causal models, and for others that have settled and are pushed whole strides. [real-time] */
GMILL_API gmill_status gmill_stream_reset_lane(gmill_stream* stream, size_t lane);

/* The most bytes that a snapshot takes, until the stream is prepared again. [real-time] */
GMILL_API gmill_status gmill_stream_get_snapshot_size(const gmill_stream* stream, size_t* size);

/* Copies the state into `snapshot`, which is aligned to 8 bytes. `used` may be NULL. [real-time] */
GMILL_API gmill_status gmill_stream_snapshot(const gmill_stream* stream, void* snapshot, size_t size, size_t* used);

/* Takes a snapshot of any stream that has the same graph file, function, latency mode and batch, and was made by the
 * same version of the library. [real-time] */
GMILL_API gmill_status gmill_stream_restore(gmill_stream* stream, const void* snapshot, size_t size);

/* ---- Steps and profiling, as for a context. Sizes are those of the latest call. ---- */

GMILL_API gmill_status gmill_stream_set_profiling(gmill_stream* stream, bool enabled);
GMILL_API gmill_status gmill_stream_get_step_count(const gmill_stream* stream, size_t* count);
GMILL_API gmill_status gmill_stream_get_step(gmill_stream* stream, size_t index, gmill_step* step);

/* ---- Streaming contexts, as in BNNSGraph ---- */

/* Makes a context that holds the in-out arguments and the declared states of one function. gmill_context_execute
 * ignores what it is given for those, and points them at their new values, which are valid until the next call. A
 * history lies in a ring, so only GMILL_ARGUMENT_TENSOR, or gmill_context_get_tensor, tells its strides.
 *
 * Initial states are matched by name, and the others start as zeros. The function runs on the calling thread, in
 * memory of its own. */
GMILL_API gmill_status gmill_context_make_streaming(const gmill_graph* graph, const char* function, size_t count,
                                                    const gmill_tensor* initial_states, gmill_context** context);

/* The frames by which later calls advance the histories. The shapes of a call decide that already, so this is only a
 * check: a call that would advance by another count fails. [real-time] */
GMILL_API gmill_status gmill_context_set_streaming_advance_count(gmill_context* context, size_t count);

#ifdef __cplusplus
}
#endif

#endif
