// pass -DSIZE=4 -DWORTH=1
// pass -DSIZE=1 -DWORTH=0
// violation -DSIZE=4 -DWORTH=0
#include <assert.h>
#include <omp.h>

int main(void) {
  int wanted = 4, worth = WORTH, count = 0;
#pragma omp parallel num_threads(wanted) if (worth) reduction(+ : count)
  count++;
  assert(count == SIZE);
  omp_set_num_threads(5);
#pragma omp parallel
#pragma omp single
  count = omp_get_num_threads();
  assert(count == 5);
}
