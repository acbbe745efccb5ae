// pass -DAT=i
// race -DAT=i+1
// race -DAT=i==70?3:i
#include <assert.h>
#include <omp.h>
#include <stdio.h>
#define N 200
double a[N + 1];

static double twice(double x) { return 2 * x; }

int main(void) {
  double started = omp_get_wtime(), norm = 0;
  int last, t, count = 0;
#pragma omp parallel for private(t) reduction(+ : norm, count)
  for (int i = 0; i < N; i++) {
    t = i;
    a[i] = twice(a[AT]) + t;
    norm += a[i];
    count++;
  }
#pragma omp parallel for lastprivate(last)
  for (int i = 0; i < 4; i++) last = i;
  printf("%f %f\n", norm, omp_get_wtime() - started);
  assert(count == N && last == 3);
}
