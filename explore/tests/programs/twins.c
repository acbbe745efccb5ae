// pass
// violation -DBETWEEN=assert(finished!=2)
// race -DBETWEEN=seen=out[0]
// violation -DRESULT
// violation -DONLY_FIRST
// Identical threads, which the parent tells apart in ways that symmetry reduction must notice.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#ifndef BETWEEN
#define BETWEEN
#endif
atomic_int next, finished, idle;
int out[2], seen;

void *twin(void *arg) {
  long ticket = next++;
  out[ticket] = 1;
#ifdef ONLY_FIRST
  while (ticket == 1) for (;;) idle = !idle;
#endif
  finished += ticket + 1;
#ifdef RESULT
  return (void *)ticket;
#else
  return 0;
#endif
}

int main(void) {
  pthread_t a, b;
  void *result;
  pthread_create(&a, 0, twin, 0);
  pthread_create(&b, 0, twin, 0);
  pthread_join(a, &result);
#ifdef ONLY_FIRST
  assert(0);
#endif
  BETWEEN;
  pthread_join(b, 0);
  assert(result == 0);
}
