// violation
// A reduction that keeps choosing the spinning thread never runs the other.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
atomic_int own, x;

void *toggle(void *arg) {
  for (;;) own = !own;
}

void *set(void *arg) {
  x = 1;
  return 0;
}

int main(void) {
  pthread_t t[2];
  pthread_create(&t[0], 0, toggle, 0);
  pthread_create(&t[1], 0, set, 0);
  assert(x == 0);
}
