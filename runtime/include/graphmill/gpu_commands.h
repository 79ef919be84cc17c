/* Runs graphs among a host's own work on wgpu-native: on its device, on its buffers and in its command encoder.
 * The host must use the same copy of that library as libgraphmill-gpu. The conventions are those of graphmill.h.
 */
#ifndef GRAPHMILL_GPU_COMMANDS_H
#define GRAPHMILL_GPU_COMMANDS_H

#include <webgpu.h>

#include "graphmill/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices ---- */

/* As gmill_gpu_open, for a device that the host has made from that adapter. It needs 32 KB of workgroup memory. Steps
 * on 64-bit integers need the feature ShaderInt64, and float16 storage needs ShaderF16. */
GMILL_API gmill_status gmill_gpu_wrap(WGPUAdapter adapter, WGPUDevice wgpu_device, gmill_device** device);

/* No reference is added. */
GMILL_API gmill_status gmill_gpu_get_wgpu_device(const gmill_device* device, WGPUDevice* wgpu_device);

/* ---- Commands ---- */

/* A command encoder, with its temporary states. One thread may use it, and those, at a time. */
typedef struct gmill_gpu_commands gmill_gpu_commands;

/* It keeps a reference to the encoder, which must be of that device, and have no open pass in any call here. */
GMILL_API gmill_status gmill_gpu_commands_make(gmill_device* device, WGPUCommandEncoder encoder,
                                               gmill_gpu_commands** commands);

/* Releases its temporaries. What was encoded stays valid, for the host to finish and submit. NULL is ignored. */
GMILL_API void gmill_gpu_commands_destroy(gmill_gpu_commands* commands);

/* Finishes the encoder, submits it and returns. Nothing more can be encoded. A thread of the device's runs
 * `completion`, which may be NULL, when the work is done. If this fails, nothing was submitted. */
GMILL_API gmill_status gmill_gpu_commands_submit(gmill_gpu_commands* commands, gmill_completion_fn completion,
                                                 void* user);

/* ---- States ---- */

/* A label and some buffers, which are its resources. A persistent state lasts until it is destroyed. A temporary one
 * is released when its read count reaches 0 or its commands end. Its memory then serves other temporaries, and to read
 * it, write it or change its count gives GMILL_INVALID_ARGUMENT. */
typedef struct gmill_gpu_state gmill_gpu_state;

/* Each resource gets its memory when it is first needed, with the usages Storage, CopySrc and CopyDst. */
GMILL_API gmill_status gmill_gpu_state_make(gmill_device* device, size_t count, const uint64_t* sizes,
                                            gmill_gpu_state** state);
GMILL_API gmill_status gmill_gpu_state_make_temporary(gmill_gpu_commands* commands, size_t count, const uint64_t* sizes,
                                                      gmill_gpu_state** state);
/* A persistent state that keeps references to the host's buffers. */
GMILL_API gmill_status gmill_gpu_state_wrap(gmill_device* device, size_t count, const WGPUBuffer* buffers,
                                            gmill_gpu_state** state);

/* It is always destroyed, but a temporary that was not yet released gives GMILL_INVALID_ARGUMENT, since some read was
 * forgotten. NULL is ignored. */
GMILL_API gmill_status gmill_gpu_state_destroy(gmill_gpu_state* state);

/* Messages name a state by its label, which is copied. That of an output starts as the output's name. */
GMILL_API gmill_status gmill_gpu_state_set_label(gmill_gpu_state* state, const char* label);
/* It is valid until it is set again. */
GMILL_API gmill_status gmill_gpu_state_get_label(const gmill_gpu_state* state, const char** label);
GMILL_API gmill_status gmill_gpu_state_is_temporary(const gmill_gpu_state* state, bool* is_temporary);

GMILL_API gmill_status gmill_gpu_state_get_resource_count(const gmill_gpu_state* state, size_t* count);
GMILL_API gmill_status gmill_gpu_state_get_resource_size(const gmill_gpu_state* state, size_t index, uint64_t* size);
/* NULL if it has no memory yet and `allocate` is false. The buffer may be larger than the resource. No reference is
 * added, and this counts as no read. */
GMILL_API gmill_status gmill_gpu_state_get_resource(gmill_gpu_state* state, size_t index, bool allocate,
                                                    WGPUBuffer* buffer);

/* A temporary starts at 1. Raise that to read it again, or set 0 to release it. A persistent state always has 0. */
GMILL_API gmill_status gmill_gpu_state_get_read_count(const gmill_gpu_state* state, size_t* count);
GMILL_API gmill_status gmill_gpu_state_set_read_count(gmill_gpu_state* state, size_t count);

/* ---- Encoding ---- */

/* Row-major elements of the current shape: in `buffer`, or else in a resource of `state`. */
typedef struct gmill_gpu_argument {
  WGPUBuffer buffer; /* With the usage Storage, and not mapped when the commands are submitted. */
  uint64_t offset;   /* In bytes, and a multiple of the device's minStorageBufferOffsetAlignment. */
  gmill_gpu_state* state;
  size_t resource;
} gmill_gpu_argument;

/* Makes a state whose first resource has at least `output->size` bytes. */
typedef gmill_status (*gmill_gpu_allocator_fn)(void* user, gmill_gpu_commands* commands, const gmill_tensor* output,
                                               gmill_gpu_state** state);

/* For outputs that have no buffer or state. NULL, the default, makes persistent states. */
GMILL_API gmill_status gmill_gpu_commands_set_destination_allocator(gmill_gpu_commands* commands,
                                                                    gmill_gpu_allocator_fn allocator, void* user);
/* An allocator that makes temporary states. */
GMILL_API gmill_status gmill_gpu_allocate_temporary(void* user, gmill_gpu_commands* commands,
                                                    const gmill_tensor* output, gmill_gpu_state** state);

/* Encodes a function, under the context's current shapes, for `batch` sets of `count` arguments. The context must be on
 * the same device, and leave no step to the CPU. An output with neither buffer nor state gets a new state, which the
 * caller owns. Each temporary input loses its read count once, however many arguments it serves.
 *
 * Nothing comes back to the host, so an index that is out of range is no error. The context may be used again, or
 * destroyed, before the commands are submitted. If the arguments are refused, nothing was encoded or counted. */
GMILL_API gmill_status gmill_gpu_encode(gmill_context* context, const char* function, gmill_gpu_commands* commands,
                                        size_t batch, size_t count, gmill_gpu_argument* arguments);

/* What encoding takes from the read count of the argument at `position`: 1 for an input that any step reads, or 0. */
GMILL_API gmill_status gmill_gpu_get_source_read_count(gmill_context* context, const char* function, size_t position,
                                                       size_t* count);

#ifdef __cplusplus
}
#endif

#endif
