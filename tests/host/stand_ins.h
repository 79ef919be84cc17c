/* Functions of the C library, replaced for the whole process so that a test can count them and make them fail. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_long live_blocks;
/* Counts allocations down. The one that takes it to 0 fails. */
extern atomic_long allocations_left;
extern atomic_long threads_started;
extern bool refuses_threads;
/* If it is set, /proc and /sys are looked for in this folder. */
extern const char* system_root;
