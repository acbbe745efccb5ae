// violation
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
atomic_int ready, value;

void *get(void *arg) {
  if (!ready) {
    pthread_mutex_lock(&m);
    if (!ready) {
      ready = 1;
      value = 42;
    }
    pthread_mutex_unlock(&m);
  }
  assert(value == 42);
  return 0;
}

int main(void) {
  pthread_t t[2];
  pthread_create(&t[0], 0, get, 0);
  pthread_create(&t[1], 0, get, 0);
  for (int i = 0; i < 2; i++)
    pthread_join(t[i], 0);
  return 0;
}
