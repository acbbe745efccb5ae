// pass -DGUARD=critical
// pass -DGUARD=atomic
// race
// pass -DCLAUSES=reduction(+:sum)
// pass -DCLAUSES=reduction(+:sum) -DGUARD=critical
// pass -DCLAUSES=num_threads(1)
// pass -DCLAUSES=schedule(static) -DGUARD=atomic
// pass -DCLAUSES=schedule(static,2) -DGUARD=atomic
// pass -DCLAUSES=schedule(dynamic,3) -DGUARD=atomic
// pass -DCLAUSES=schedule(dynamic,4)
// pass -DCLAUSES=ordered -DGUARD=ordered
// violation -DCLAUSES=firstprivate(sum)
#include <assert.h>
#ifndef CLAUSES
#define CLAUSES
#endif
#define PRAGMA(text) _Pragma(#text)
#define OMP(text) PRAGMA(omp text)

int main(void) {
  int sum = 0;
  OMP(parallel for CLAUSES)
  for (int i = 0; i < 4; i++) {
#ifdef GUARD
    OMP(GUARD)
#endif
    sum += i;
  }
  assert(sum == 6);
}
