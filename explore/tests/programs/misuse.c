// pass
// violation -DAFTER_JOIN=pthread_mutex_lock(&m),pthread_mutex_destroy(&m)
// violation -DAFTER_JOIN=pthread_mutex_lock(&m)
// violation -DAFTER_JOIN=pthread_mutex_destroy(&m),pthread_mutex_lock(&m)
// violation -DAFTER_JOIN=pthread_mutex_init(&m,0)
// pass -DAFTER_JOIN=pthread_mutex_destroy(&m),pthread_mutex_init(&m,0)
// violation -DAFTER_JOIN=pthread_mutex_lock(&unset)
// pass -DAFTER_JOIN=pthread_mutex_lock(&set)
// violation -DAFTER_JOIN=omp_set_lock(&lock)
// pass -DAFTER_JOIN=omp_init_lock(&lock),omp_set_lock(&lock)
// violation -DAFTER_JOIN=sem_post(&semaphore)
// violation -DBEFORE_JOIN=pthread_detach(t)
// violation -DAFTER_JOIN=pthread_detach(t)
// violation -DAFTER_JOIN=pthread_join(pthread_self(),0)
// violation -DSTATE=PTHREAD_CREATE_DETACHED
// pass -DBEFORE_JOIN=printf("%5.3s%.*s",line,4,line)
// race -DBEFORE_JOIN=printf("%.*s",5,line)
// race -DBEFORE_JOIN=printf("%3s",line)
// incomplete -DAFTER_JOIN=assert(!elsewhere)
#include <assert.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#ifndef BEFORE_JOIN
#define BEFORE_JOIN
#endif
#ifndef AFTER_JOIN
#define AFTER_JOIN
#endif
#ifndef STATE
#define STATE PTHREAD_CREATE_JOINABLE
#endif
pthread_mutex_t m;
omp_lock_t lock;
sem_t semaphore;
char line[] = "abcdef";
extern int elsewhere;

void *work(void *argument) {
  pthread_mutex_lock(&m);
  line[4] = '*';
  pthread_mutex_unlock(&m);
  return 0;
}

int main(void) {
  pthread_mutex_t unset, set = PTHREAD_MUTEX_INITIALIZER;
  pthread_attr_t attributes;
  pthread_t t;
  pthread_mutex_init(&m, 0);
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, STATE);
  pthread_create(&t, &attributes, work, 0);
  BEFORE_JOIN;
  pthread_join(t, 0);
  AFTER_JOIN;
  pthread_mutex_destroy(&m);
}
