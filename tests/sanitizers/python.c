/* Python, linked with the sanitizer's runtime. A preloaded one would also get into every tool that the tests start. */
#include <Python.h>

/* A suppression matches any frame of a leak's stack. With only the allocator's caller in that, suppressing Python does
 * not hide what it asked Graphmill to allocate. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
const char* __asan_default_options(void) { return "malloc_context_size=2"; }

int main(int count, char** arguments) { return Py_BytesMain(count, arguments); }
