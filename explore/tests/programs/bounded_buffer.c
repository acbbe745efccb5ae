// pass -DCHECK=while -DWAKE=pthread_cond_broadcast
// violation -DCHECK=if -DWAKE=pthread_cond_broadcast
// violation -DCHECK=if -DWAKE=pthread_cond_broadcast --no-spurious-wakeups
// deadlock -DCHECK=while -DWAKE=pthread_cond_signal
// deadlock -DCHECK=while -DWAKE=pthread_cond_signal --no-spurious-wakeups
#include <assert.h>
#include <pthread.h>
struct { pthread_mutex_t lock; pthread_cond_t changed; int count, sum; } box;

void *produce(void *arg) {
  for (int i = 0; i < 2; i++) {
    pthread_mutex_lock(&box.lock);
    CHECK (box.count == 1) pthread_cond_wait(&box.changed, &box.lock);
    box.count++;
    WAKE(&box.changed);
    pthread_mutex_unlock(&box.lock);
  }
  return 0;
}

void *consume(void *arg) {
  pthread_mutex_lock(&box.lock);
  CHECK (box.count == 0) pthread_cond_wait(&box.changed, &box.lock);
  assert(box.count == 1);
  box.count--, box.sum++;
  WAKE(&box.changed);
  pthread_mutex_unlock(&box.lock);
  return 0;
}

int main(void) {
  pthread_t t[3];
  pthread_mutex_init(&box.lock, NULL);
  pthread_cond_init(&box.changed, NULL);
  pthread_create(&t[0], 0, consume, 0);
  pthread_create(&t[1], 0, consume, 0);
  pthread_create(&t[2], 0, produce, 0);
  for (int i = 0; i < 3; i++) pthread_join(t[i], 0);
  assert(box.sum == 2);
}
