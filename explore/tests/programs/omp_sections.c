// pass -DFIRST=a -DSECOND=b
// deadlock -DFIRST=b -DSECOND=a
// pass -DFIRST=b -DSECOND=a --threads=1
// pass -DFIRST=a -DSECOND=b --serializable
// not-serializable -DFIRST=a -DSECOND=b -DTWICE --serializable
#include <omp.h>
omp_lock_t a, b;
int x = 1;

void update(omp_lock_t *first, omp_lock_t *second, int factor, int term) {
  omp_set_lock(first);
  omp_set_lock(second);
  x = x * factor + term;
  omp_unset_lock(second);
  omp_unset_lock(first);
}

int main(void) {
  omp_init_lock(&a);
  omp_init_lock(&b);
#pragma omp parallel sections
  {
#pragma omp section
    {
      update(&a, &b, 1, 3);
#ifdef TWICE
      update(&a, &b, 1, 3);
#endif
    }
#pragma omp section
    update(&FIRST, &SECOND, 2, 0);
  }
}
