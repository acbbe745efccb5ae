// pass --serializable
// not-serializable --serializable -DGAP
// pass -DGAP
#include <pthread.h>
pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
pthread_t t[2];
int from = 5, to, total;

void *move(void *arg) {
  pthread_mutex_lock(&m);
  from -= 2;
#ifdef GAP
  pthread_mutex_unlock(&m);
  pthread_mutex_lock(&m);
#endif
  to += 2;
  pthread_mutex_unlock(&m);
  return 0;
}

void *audit(void *arg) {
  pthread_mutex_lock(&m);
  total = from + to;
  pthread_mutex_unlock(&m);
  return 0;
}

int main(void) {
  pthread_create(&t[0], 0, move, 0);
  pthread_create(&t[1], 0, audit, 0);
  for (int i = 0; i < 2; i++) pthread_join(t[i], 0);
}
