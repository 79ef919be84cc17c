#include "watch.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { page = 4096 };

static _Thread_local volatile bool is_watching;
static volatile long allocations, locks, system_calls, page_faults;

/* While the thread is watched, an allocation comes from here, since the trap would keep the heap from growing. */
static _Alignas(page) char spare[1 << 28];
static size_t spare_used;

static void* allocate_while_watched(size_t size) {
  ++allocations;
  spare_used += (size + page - 1) / page * page;
  if (spare_used > sizeof spare) abort();
  return spare + sizeof spare - spare_used;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);
extern const char __executable_start[], etext[];

void* malloc(size_t size) { return is_watching ? allocate_while_watched(size) : __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return is_watching ? malloc(count * size) : __libc_calloc(count, size); }
void* aligned_alloc(size_t alignment, size_t size) {
  return is_watching ? malloc(size) : __libc_memalign(alignment, size);
}
int posix_memalign(void** block, size_t alignment, size_t size) { return !(*block = aligned_alloc(alignment, size)); }

void* realloc(void* block, size_t size) {
  allocations += is_watching;
  return __libc_realloc(block, size);
}

void free(void* block) {
  allocations += is_watching && block;
  if (!is_watching && (uintptr_t)block - (uintptr_t)spare > sizeof spare) __libc_free(block);
}

#define COUNTED(name, type)                                       \
  int name(type* lock) {                                          \
    static int (*real)(type*);                                    \
    locks += is_watching;                                         \
    if (!real) real = (int (*)(type*))dlsym(RTLD_NEXT, __func__); \
    return real(lock);                                            \
  }
COUNTED(pthread_mutex_lock, pthread_mutex_t)
COUNTED(pthread_mutex_trylock, pthread_mutex_t)
COUNTED(pthread_rwlock_rdlock, pthread_rwlock_t)
COUNTED(pthread_rwlock_wrlock, pthread_rwlock_t)
COUNTED(pthread_spin_lock, pthread_spinlock_t)
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */

static void count_system_call(int signal) { system_calls += signal == SIGSYS; }

/* For this thread alone, and for good. */
static void trap_system_calls(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
  const struct sigaction action = {.sa_handler = count_system_call};
  sigaction(SIGSYS, &action, NULL);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) {
    perror("cannot trap system calls");
    exit(1);
  }
}

static long faults_so_far(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

void check(gmill_status status) {
  if (status == GMILL_OK) return;
  fprintf(stderr, "%s\n", gmill_last_error());
  exit(1);
}

void* resident(size_t size) {
  char* block = aligned_alloc(64, size + 1);
  memset(block, 1, size + 1);
  return block;
}

static gmill_status (*watched)(void);
static char failure[1024];

static void* run_watched(void* unused) {
  for (const volatile char* code = __executable_start; code < etext; code += page) (void)*code;
  gmill_prepare_thread();
  trap_system_calls();
  allocations = locks = system_calls = 0;
  page_faults = -faults_so_far();
  is_watching = true;
  const gmill_status status = watched();
  is_watching = false;
  page_faults += faults_so_far();
  if (status != GMILL_OK) strncpy(failure, gmill_last_error(), sizeof failure - 1);
  /* Ending in the usual way would make system calls. */
  syscall(SYS_exit, 0);
  return unused;
}

void print_watched(gmill_status (*play)(void)) {
  pthread_t thread;
  watched = play;
  if (pthread_create(&thread, NULL, run_watched, NULL) || pthread_join(thread, NULL)) abort();
  if (*failure) exit(fprintf(stderr, "%s\n", failure) > 0);
  printf("{\"allocations\": %ld, \"locks\": %ld, \"system calls\": %ld, \"page faults\": %ld", allocations, locks,
         system_calls, page_faults);
}
