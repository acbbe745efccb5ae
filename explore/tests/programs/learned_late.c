// violation
// The search goes round `flicker`'s loop before it has seen that `watch` reads x, and later
// only on ways on which the loop is over. It must go back to the states of the loop.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
atomic_int stop, x, contested;

void *flicker(void *arg) {
  while (!stop) x = 1, x = 0;
  return 0;
}

void *halt(void *arg) {
  stop = 1;
  return 0;
}

void *watch(void *arg) {
  contested = 1;
  assert(x == 0);
  return 0;
}

void *rival(void *arg) {
  contested = 2;
  return 0;
}

int main(void) {
  void *(*starts[])(void *) = {flicker, halt, halt, watch, rival, rival};
  pthread_t t;
  for (int i = 0; i < 6; i++) pthread_create(&t, 0, starts[i], 0);
}
