// pass -DCHECK=while
// violation -DCHECK=if
// pass -DCHECK=if --no-spurious-wakeups
// deadlock -DCHECK=while -DFORGET
// pass -DCHECK=while -DFORGET -DTIMED
#include <assert.h>
#include <pthread.h>
#include <time.h>
pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t c = PTHREAD_COND_INITIALIZER;
int ready;

void *set(void *arg) {
  pthread_mutex_lock(&m);
  ready = 1;
#ifndef FORGET
  pthread_cond_signal(&c);
#endif
  pthread_mutex_unlock(&m);
  return 0;
}

int main(void) {
  pthread_t t;
  pthread_create(&t, 0, set, 0);
  pthread_mutex_lock(&m);
#ifdef TIMED
  struct timespec soon = {0};
  CHECK (!ready) pthread_cond_timedwait(&c, &m, &soon);
#else
  CHECK (!ready) pthread_cond_wait(&c, &m);
#endif
  assert(ready);
  pthread_mutex_unlock(&m);
  pthread_join(t, 0);
}
