// pass
// race -DTAKE=memory_order_relaxed
// deadlock -DKEEP
// race -DTEST_THEN_SET
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#ifndef TAKE
#define TAKE memory_order_acquire
#endif
atomic_flag busy = ATOMIC_FLAG_INIT;
atomic_int taken;
int count;

void *bump(void *arg) {
  for (int i = 0; i < 2; i++) {
#ifdef TEST_THEN_SET
    while (taken) {}
    taken = 1;
    count++;
    taken = 0;
#else
    while (atomic_flag_test_and_set_explicit(&busy, TAKE)) sched_yield();
    count++;
#ifdef KEEP
    if (count == 5) return 0;
#endif
    atomic_flag_clear(&busy);
#endif
  }
  return 0;
}

int main(void) {
  pthread_t t[4];
  for (int i = 0; i < 4; i++) pthread_create(&t[i], 0, bump, 0);
  for (int i = 0; i < 4; i++) pthread_join(t[i], 0);
  assert(count == 8);
}
