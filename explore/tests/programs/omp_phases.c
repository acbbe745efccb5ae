// pass
// race -DFIRST=nowait
// pass -DFIRST=nowait -DSCHEDULE=schedule(static)
// race -DONE=master
// deadlock -DSOME_WAIT
// violation -DSIZE=2
// pass -DSIZE=2 --threads=2
#include <assert.h>
#include <omp.h>
#ifndef FIRST
#define FIRST
#endif
#ifndef SCHEDULE
#define SCHEDULE
#endif
#ifndef ONE
#define ONE single
#endif
#define PRAGMA(text) _Pragma(#text)
#define OMP(text) PRAGMA(omp text)

int main(void) {
  int n = 5, a[n], b[5], scale, seen[8] = {0};
#pragma omp parallel
  {
    seen[omp_get_thread_num()] = omp_get_num_threads();
    OMP(ONE)
    scale = 2;
    OMP(for SCHEDULE FIRST)
    for (int i = 0; i < n; i++) a[i] = i * scale;
    OMP(for SCHEDULE)
    for (int i = 0; i < n; i++) b[i] = a[i] + 1;
#ifdef SOME_WAIT
    if (omp_get_thread_num() == 1) {
#pragma omp barrier
    }
#endif
  }
  assert(b[4] == 9 && seen[seen[0] - 1] == seen[0]);
#ifdef SIZE
  assert(seen[0] == SIZE);
#endif
}
