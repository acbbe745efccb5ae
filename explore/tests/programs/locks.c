// pass -DWRITE_LOCK=pthread_rwlock_wrlock -DKIND=PTHREAD_MUTEX_RECURSIVE
// race -DWRITE_LOCK=pthread_rwlock_rdlock -DKIND=PTHREAD_MUTEX_RECURSIVE
// deadlock -DWRITE_LOCK=pthread_rwlock_wrlock -DKIND=PTHREAD_MUTEX_NORMAL
// violation -DWRITE_LOCK=pthread_rwlock_wrlock -DKIND=PTHREAD_MUTEX_RECURSIVE -DSTRAY_UNLOCK
#include <assert.h>
#include <pthread.h>
pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
pthread_once_t once = PTHREAD_ONCE_INIT;
pthread_mutex_t m;
int value, setups;

void set_up(void) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_settype(&kind, KIND);
  pthread_mutex_init(&m, &kind);
  setups++;
}

void *work(void *writes) {
  pthread_once(&once, set_up);
  assert(setups == 1);
  if (writes) WRITE_LOCK(&rw); else pthread_rwlock_rdlock(&rw);
  int seen = writes ? ++value : value;
  pthread_rwlock_unlock(&rw);
  pthread_mutex_lock(&m);
  pthread_mutex_lock(&m);
  pthread_mutex_unlock(&m);
  pthread_mutex_unlock(&m);
#ifdef STRAY_UNLOCK
  pthread_mutex_unlock(&m);
#endif
  pthread_exit((void *)(long)seen);
}

int main(void) {
  pthread_t t[3];
  for (long i = 0; i < 3; i++) pthread_create(&t[i], 0, work, (void *)(i / 2));
  pthread_exit(0);
}
