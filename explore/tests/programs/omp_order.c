// pass -DGUARD=ordered
// violation -DGUARD=critical
#include <assert.h>
#define PRAGMA(text) _Pragma(#text)
#define OMP(text) PRAGMA(omp text)

int main(void) {
  int digits = 0, best = 0;
#pragma omp parallel for ordered reduction(max : best)
  for (int i = 1; i <= 4; i++) {
    if (i % 4 > best) best = i % 4;
    if (i != 3) {
      OMP(GUARD)
      digits = 10 * digits + i;
    }
  }
  assert(digits == 124 && best == 3);
}
