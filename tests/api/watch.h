/* Counts all that the real-time guarantee rules out. It replaces glibc's allocator. */
#pragma once

#include "graphmill/graphmill.h"

/* Ends the program on a failure. */
void check(gmill_status status);
/* Memory whose pages have been touched. */
void* resident(size_t size);

/* Runs `play` on a new thread, and prints the counts as a JSON object that is left open. */
void print_watched(gmill_status (*play)(void));
