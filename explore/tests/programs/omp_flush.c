// race
// pass -DORDER=seq_cst
// pass -DFLUSH
#include <assert.h>
#include <omp.h>
#ifndef ORDER
#define ORDER
#endif
int message, flag;

int main(void) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    message = 1;
#ifdef FLUSH
#pragma omp flush
#endif
#pragma omp atomic write ORDER
    flag = 1;
  } else {
    for (int seen = 0; !seen;) {
#pragma omp atomic read ORDER
      seen = flag;
    }
#ifdef FLUSH
#pragma omp flush
#endif
    assert(message);
  }
}
