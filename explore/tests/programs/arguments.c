// pass -DARGUMENT=&ids[i]
// race -DARGUMENT=&i
#include <pthread.h>
#include <stdio.h>

void *greet(void *arg) {
  printf("%s %d\n", "thread", *(int *)arg);
  return 0;
}

int main(int argc, char **argv) {
  pthread_t t[2];
  int ids[2] = {0, 1};
  for (int i = 0; i < 2; i++) pthread_create(&t[i], 0, greet, ARGUMENT);
  for (int i = 0; i < 2; i++) pthread_join(t[i], 0);
}
