// pass
// race -DWHEN=constructor
// incomplete -DWHEN=destructor
// violation -DLEAVES
#include <pthread.h>
int writes, shared;

#ifdef WHEN
__attribute__((WHEN)) static void set(void) { writes = 1; }
#endif

void *work(void *argument) {
  if (writes) shared = *(int *)argument;
  return argument;
}

int main(void) {
  pthread_t t;
  void *result;
  {
    int value = 1;
    pthread_create(&t, 0, work, &value);
    shared += writes;
    pthread_join(t, &result);
  }
#ifdef LEAVES
  return *(int *)result;
#endif
}
