// deadlock
// race -DLATE_FLAG
// Neither section ends, so no path of one thread leads to the second. One thread may get both.
#include <stdatomic.h>
atomic_int turn;
int last;

int main(void) {
#pragma omp parallel sections
  {
#pragma omp section
    for (;;) {
      while (turn != 0) {}
      last = 0;
#pragma omp flush
      turn = 1;
    }
#pragma omp section
    while (1) {
      while (turn != 1) {}
#ifdef LATE_FLAG
      turn = 0;
      last = 1;
#else
      last = 1;
      turn = 0;
#endif
    }
  }
}
