// deadlock -DN=3
// pass -DN=3 -DORDERED
// pass -DN=3 -DBACK_OFF
// pass -DN=3 -DWAITER
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
pthread_mutex_t forks[N];
sem_t seats;
int uses[N];

void *dine(void *arg) {
  int first = (intptr_t)arg, second = (first + 1) % N;
#ifdef ORDERED
  if (second < first) second = first, first = 0;
#endif
  sem_wait(&seats);
  pthread_mutex_lock(&forks[first]);
#ifdef BACK_OFF
  while (pthread_mutex_trylock(&forks[second]) != 0) {
    pthread_mutex_unlock(&forks[first]);
    pthread_mutex_lock(&forks[first]);
  }
#else
  pthread_mutex_lock(&forks[second]);
#endif
  uses[first]++, uses[second]++;
  pthread_mutex_unlock(&forks[second]);
  pthread_mutex_unlock(&forks[first]);
  sem_post(&seats);
  return NULL;
}

int main(void) {
  pthread_t t[N];
#ifdef WAITER
  sem_init(&seats, 0, N - 1);
#else
  sem_init(&seats, 0, N);
#endif
  for (int i = 0; i < N; i++) pthread_mutex_init(&forks[i], NULL);
  for (intptr_t i = 0; i < N; i++) pthread_create(&t[i], NULL, dine, (void *)i);
  for (int i = 0; i < N; i++) pthread_join(t[i], NULL);
}
