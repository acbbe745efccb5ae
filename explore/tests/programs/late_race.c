// race
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

int warm, shared;

void *slow(void *arg) {
  for (int i = 0; i < 1000; i++)
    warm += i;
  shared = 1;
  return 0;
}

void *fast(void *arg) {
  shared = 2;
  return 0;
}

int main(void) {
  pthread_t t[2];
  pthread_create(&t[0], 0, slow, 0);
  pthread_create(&t[1], 0, fast, 0);
  for (int i = 0; i < 2; i++)
    pthread_join(t[i], 0);
  return 0;
}
