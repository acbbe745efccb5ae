// pass
// deadlock -DNO_TURN
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
atomic_int wants[2], turn;
int inside;

void *process(void *arg) {
  int me = arg != 0, other = 1 - me;
  while (1) {
    wants[me] = 1;
#ifdef NO_TURN
    while (wants[other]) {}
#else
    turn = other;
    while (wants[other] && turn == other) {}
#endif
    assert(++inside == 1);
    inside--;
    wants[me] = 0;
  }
}

int main(void) {
  pthread_t a, b;
  pthread_create(&a, 0, process, 0);
  pthread_create(&b, 0, process, &b);
  pthread_join(a, 0);
  pthread_join(b, 0);
}
