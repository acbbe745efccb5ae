// violation -DINCREASING
// violation -DINCREASING -DCLAUSES=schedule(dynamic)
// violation -DINCREASING -DCLAUSES=schedule(guided,2)
// pass -DINCREASING -DCLAUSES=schedule(monotonic:dynamic)
// pass -DINCREASING -DCLAUSES=schedule(monotonic:guided)
// pass -DINCREASING -DCLAUSES=schedule(monotonic:runtime)
// pass -DINCREASING -DCLAUSES=schedule(static,1)
// pass -DCOUNT=40
// incomplete -DCOUNT=40 -DAWAITS=i-i-1
// deadlock -DAWAITS=i-1
// pass -DAWAITS=i-1 -DCLAUSES=schedule(monotonic:auto)
// deadlock -DAWAITS=i==0?1:-1 -DCLAUSES=schedule(monotonic:auto)
// pass -DAWAITS=i==0?1:-1 -DCLAUSES=schedule(dynamic)
// race -DCELL=i/2 -DCLAUSES=schedule(guided,2)
// pass -DCELL=i/2 -DCLAUSES=schedule(dynamic,2)
// pass -DCELL=i<2?0:i -DCLAUSES=schedule(guided,2)
// race -DCELL=i<3?0:i -DCLAUSES=schedule(static)
// pass -DCELL=i<2?0:i -DCLAUSES=schedule(static)
// pass -DLAST -DCLAUSES=lastprivate(last)
// pass -DLAST -DCLAUSES=firstprivate(last),lastprivate(last)
// pass -DLAST -DCLAUSES=firstprivate(last),lastprivate(last),schedule(static)
#include <assert.h>
#include <stdatomic.h>
#ifndef CLAUSES
#define CLAUSES
#endif
#ifndef COUNT
#define COUNT 5
#endif
#ifndef CELL
#define CELL i
#endif
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define OMP(...) PRAGMA(omp __VA_ARGS__)
atomic_int done[COUNT];
int cells[COUNT], last;

int main(void) {
#pragma omp parallel num_threads(2)
  {
    int previous = -1;
    OMP(for CLAUSES)
    for (int i = 0; i < COUNT; i++) {
#ifdef INCREASING
      assert(previous < i);
      previous = i;
#endif
#ifdef AWAITS
      while ((AWAITS) >= 0 && !done[AWAITS]) {}
#endif
#ifdef LAST
      last = i;
#endif
      cells[CELL]++;
      done[i]++;
    }
  }
  for (int i = 0; i < COUNT; i++) assert(done[i] == 1);
#ifdef LAST
  assert(last == COUNT - 1);
#endif
}
