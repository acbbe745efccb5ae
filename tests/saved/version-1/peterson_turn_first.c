// violation
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

atomic_int flag[2], turn, inside;

void *left(void *arg) {
  turn = 1;
  flag[0] = 1;
  while (flag[1] && turn == 1)
    ;
  inside++;
  assert(inside == 1);
  inside--;
  flag[0] = 0;
  return 0;
}

void *right(void *arg) {
  turn = 0;
  flag[1] = 1;
  while (flag[0] && turn == 0)
    ;
  inside++;
  assert(inside == 1);
  inside--;
  flag[1] = 0;
  return 0;
}

int main(void) {
  pthread_t t[2];
  pthread_create(&t[0], 0, left, 0);
  pthread_create(&t[1], 0, right, 0);
  for (int i = 0; i < 2; i++)
    pthread_join(t[i], 0);
  return 0;
}
