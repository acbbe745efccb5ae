/* Peterson's filter lock: N threads each enter the critical section once. The same as filter.pml. */
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

atomic_int level[N], victim[N], inside;

void *process(void *arg) {
  int me = (long)arg;
  for (int step = 1; step < N; step++) {
    level[me] = step;
    victim[step] = me;
    for (int other = 0; other < N; other++)
      while (other != me && level[other] >= step && victim[step] == me)
        ;
  }
  assert(inside++ == 0);
  inside--;
  level[me] = 0;
  return 0;
}

int main(void) {
  pthread_t t[N];
  for (long i = 0; i < N; i++)
    pthread_create(&t[i], 0, process, (void *)i);
  for (int i = 0; i < N; i++)
    pthread_join(t[i], 0);
  return 0;
}
