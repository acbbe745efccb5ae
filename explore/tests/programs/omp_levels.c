// violation -DHOLDS=visits==4
// violation -DHOLDS=visits==2
// pass -DHOLDS=visits==2||visits==4
// pass -DHOLDS=visits==4 -DSET=omp_set_nested(1)
// pass -DHOLDS=visits==2 -DSET=omp_set_max_active_levels(1)
// violation -DHOLDS=visits==4 -DSET=omp_set_nested(1),omp_set_dynamic(1)
#include <assert.h>
#include <omp.h>
int visits;

int main(void) {
#ifdef SET
  SET;
#endif
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
#pragma omp critical
  visits++;
  assert(HOLDS);
}
