// violation
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

atomic_int count;

void *bump(void *arg) {
  int seen = count;
  count = seen + 1;
  return 0;
}

int main(void) {
  pthread_t t[2];
  pthread_create(&t[0], 0, bump, 0);
  pthread_create(&t[1], 0, bump, 0);
  for (int i = 0; i < 2; i++)
    pthread_join(t[i], 0);
  assert(count == 2);
  return 0;
}
