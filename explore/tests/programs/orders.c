// pass -DMESSAGE -DSTORE=release -DLOAD=acquire
// race -DMESSAGE -DSTORE=release -DLOAD=relaxed
// race -DMESSAGE -DSTORE=relaxed -DLOAD=seq_cst
// pass -DMESSAGE -DSTORE=relaxed -DLOAD=relaxed -DFENCE=acq_rel
// race -DMESSAGE -DSTORE=relaxed -DLOAD=relaxed -DFENCE=release
// pass -DATOMIC_MESSAGE -DSTORE=release -DLOAD=acquire
// incomplete -DATOMIC_MESSAGE -DSTORE=relaxed -DLOAD=relaxed
// pass -DSTORE_BUFFERING -DSTORE=seq_cst -DLOAD=seq_cst
// incomplete -DSTORE_BUFFERING -DSTORE=release -DLOAD=acquire
// incomplete -DSTORE_BUFFERING -DSTORE=release -DLOAD=seq_cst
// incomplete -DSTORE_BUFFERING -DSTORE=relaxed -DLOAD=relaxed -DFENCE=acq_rel
// pass -DSTORE_BUFFERING -DSTORE=relaxed -DLOAD=relaxed -DFENCE=seq_cst
// incomplete -DLOAD_BUFFERING -DSTORE=relaxed -DLOAD=relaxed
// pass -DLOAD_BUFFERING -DSTORE=release -DLOAD=acquire
// incomplete -DTWO_WRITES -DSTORE=release -DLOAD=acquire
// pass -DTWO_WRITES -DSTORE=seq_cst -DLOAD=seq_cst
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#define PASTE(order) memory_order_##order
#define ORDER(order) PASTE(order)
#define store(at, value) atomic_store_explicit(&at, value, ORDER(STORE))
#define load(at) atomic_load_explicit(&at, ORDER(LOAD))
#ifdef FENCE
#define fence() atomic_thread_fence(ORDER(FENCE))
#else
#define fence()
#endif
atomic_int flag[2], calls;
int message, seen[2];

void *run(void *argument) {
  long me = (long)argument;
  atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
#if defined MESSAGE
  if (me) message = 1; else while (!load(flag[0])) {}
  fence();
  if (me) store(flag[0], 1); else assert(message);
#elif defined ATOMIC_MESSAGE
  if (me) store(flag[1], 1), store(flag[0], 1);
  else if (load(flag[0])) assert(load(flag[1]));
#elif defined STORE_BUFFERING
  store(flag[me], 1);
  fence();
  seen[me] = !load(flag[!me]);
#elif defined LOAD_BUFFERING
  seen[me] = load(flag[!me]);
  store(flag[me], 1);
#else
  store(flag[me], 2);
  store(flag[!me], 1);
#endif
  return 0;
}

int main(void) {
  pthread_t t[2];
  for (long i = 0; i < 2; i++) pthread_create(&t[i], 0, run, (void *)i);
  for (long i = 0; i < 2; i++) pthread_join(t[i], 0);
  assert(!(seen[0] && seen[1]) && flag[0] + flag[1] < 4 && calls == 2);
}
