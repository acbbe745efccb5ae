// pass -DCOUNT=3
// race -DCOUNT=1
// deadlock -DCOUNT=4
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
pthread_barrier_t phase;
int cell[3];
atomic_int leaders;

void *work(void *arg) {
  long me = (long)arg;
  cell[me] = 1;
  if (pthread_barrier_wait(&phase) == PTHREAD_BARRIER_SERIAL_THREAD) leaders++;
  return (void *)(long)cell[(me + 1) % 3];
}

int main(void) {
  pthread_t t[3];
  pthread_barrier_init(&phase, 0, COUNT);
  for (long i = 0; i < 3; i++) pthread_create(&t[i], 0, work, (void *)i);
  for (int i = 0; i < 3; i++) pthread_join(t[i], 0);
  assert(leaders == 3 / COUNT);
}
