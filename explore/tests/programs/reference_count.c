// pass -DDROP=memory_order_acq_rel
// race -DDROP=memory_order_release
// pass -DDROP=memory_order_release -DFENCE
// violation -DDROP=memory_order_acq_rel -DONE_TRY
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
struct shared { atomic_int users; int value; };

void *use(void *argument) {
  struct shared *it = argument;
  assert(it->value == 7);
  if (atomic_fetch_sub_explicit(&it->users, 1, DROP) == 1) {
#ifdef FENCE
    atomic_thread_fence(memory_order_acquire);
#endif
    free(it);
  }
  return 0;
}

int main(void) {
  struct shared *it = calloc(1, sizeof *it);
  pthread_t t[3];
  int none = 0;
  it->value = 7;
#ifdef ONE_TRY
  assert(atomic_compare_exchange_weak(&it->users, &none, 3));
#else
  while (!atomic_compare_exchange_weak(&it->users, &none, 3)) {}
#endif
  for (int i = 0; i < 3; i++) pthread_create(&t[i], 0, use, it);
  for (int i = 0; i < 3; i++) pthread_join(t[i], 0);
}
