// pass
// violation -DSTORE
// race -DFREE
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
struct node { int value; struct node *next; };
_Atomic(struct node *) top;

void push(int value) {
  struct node *fresh = malloc(sizeof *fresh), *old = atomic_load(&top);
  fresh->value = value;
#ifdef STORE
  fresh->next = old;
  top = fresh;
#else
  do fresh->next = old; while (!atomic_compare_exchange_weak(&top, &old, fresh));
#endif
}

int pop(void) {
  struct node *old = top;
  while (old && !atomic_compare_exchange_strong(&top, &old, old->next)) {}
  int value = old ? old->value : 0;
#ifdef FREE
  free(old);
#endif
  return value;
}

void *work(void *arg) {
  push((int)(long)arg);
  return (void *)(long)pop();
}

int main(void) {
  pthread_t t[2];
  long sum = 0;
  for (long i = 0; i < 2; i++) pthread_create(&t[i], 0, work, (void *)(i + 1));
  for (int i = 0; i < 2; i++) {
    void *popped;
    pthread_join(t[i], &popped);
    sum += (long)popped;
  }
  assert(sum == 3);
}
