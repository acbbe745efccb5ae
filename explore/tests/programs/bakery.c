// pass
// violation -DNO_CHOOSING
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#define N 2
atomic_int choosing[N], number[N], inside;

void *customer(void *arg) {
  int me = *(int *)arg, top = 0;
#ifndef NO_CHOOSING
  choosing[me] = 1;
#endif
  for (int j = 0; j < N; j++) {
    int seen = number[j];
    if (seen > top) top = seen;
  }
  number[me] = ++top;
  choosing[me] = 0;
  for (int j = 0; j < N; j++) {
    while (choosing[j]) {}
    for (int n; (n = number[j]) != 0 && (n < top || (n == top && j < me));) {}
  }
  assert(atomic_fetch_add(&inside, 1) == 0);
  inside--;
  number[me] = 0;
  return 0;
}

int main(void) {
  pthread_t t[N];
  int id[N];
  for (int i = 0; i < N; i++) {
    id[i] = i;
    pthread_create(&t[i], NULL, customer, &id[i]);
  }
  for (int i = 0; i < N; i++) pthread_join(t[i], NULL);
}
