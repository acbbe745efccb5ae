// pass -DSET=1
// deadlock -DSET=0
// race -DSET=1 -DUNLOCKED
// deadlock -DALONE -DUNLOCKED -DSET=1
#include <pthread.h>
pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
volatile int done;

void *finish(void *arg) {
  pthread_mutex_lock(&m);
  done = SET;
  pthread_mutex_unlock(&m);
  return 0;
}

int main(void) {
#ifndef ALONE
  pthread_t t;
  pthread_create(&t, 0, finish, 0);
#endif
#ifdef UNLOCKED
  while (!done) {}
#else
  for (int seen = 0; !seen;) {
    pthread_mutex_lock(&m);
    seen = done;
    pthread_mutex_unlock(&m);
  }
#endif
}
