// pass -DINNER=j
// race -DINNER=0
// race -DINNER=j -DSHARED_COUNTER
#include <assert.h>
int a[2][2];

int main(void) {
  int k;
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 2; i++) {
    int row[2] = {0};
#pragma omp parallel for
    for (int j = 0; j < 2; j++) row[INNER] = i + 1;
#ifdef SHARED_COUNTER
#pragma ivdep
    for (k = 0; k < 2; k++) a[i][k] = row[k];
#else
    for (int k = 0; k < 2; k++) a[i][k] = row[k];
#endif
  }
  assert(a[1][0] == 2);
}
