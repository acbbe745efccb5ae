#include <assert.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <threads.h>
#include <time.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t readers = PTHREAD_RWLOCK_INITIALIZER;
struct guarded { char tag; omp_lock_t lock; pthread_spinlock_t spin; sem_t count; mtx_t mutex; char end; };

int main(void) {
  SHOW(NAME_MAX); SHOW(PATH_MAX); SHOW(INT_MIN); SHOW(ULLONG_MAX); SHOW(CHAR_MIN); SHOW(BYTE_ORDER); SHOW(ERANGE);
  SHOW(INT64_C(1) << 40); SHOW(sizeof(UINT32_C(1))); SHOW(SIZE_MAX); SHOW(sizeof PRId64); SHOW(RAND_MAX); SHOW(true + true);
  REAL(DBL_MAX); REAL(DBL_MIN); REAL(DBL_EPSILON); REAL(DBL_TRUE_MIN); REAL(FLT_MAX); REAL(FLT_EPSILON); REAL(LDBL_EPSILON);
  REAL(M_PI); REAL(HUGE_VAL); REAL(INFINITY); REAL(NAN); REAL(MAX(M_E, M_SQRT2));
  SHOW(isnan(NAN)); SHOW(isinf(-HUGE_VAL)); SHOW(isfinite(1.0)); SHOW(isnormal(DBL_TRUE_MIN)); SHOW(isless(1.0, NAN));
  SHOW(sizeof(struct stat)); SHOW(offsetof(struct tm, tm_gmtoff)); SHOW(sizeof timegm(NULL)); SHOW(sizeof(lldiv_t));
  SHOW(sizeof lock); SHOW(sizeof(omp_nest_lock_t)); SHOW(sizeof(pthread_attr_t)); SHOW(offsetof(struct guarded, end));
  SHOW(CLOCK_MONOTONIC); SHOW(PTHREAD_MUTEX_ERRORCHECK); SHOW(thrd_busy); SHOW(omp_sched_guided); SHOW(S_ISDIR(040755));

  atomic_int count = 1;
  atomic_flag flag = ATOMIC_FLAG_INIT;
  int expected = 0;
  atomic_init(&count, 2);
  atomic_store(&count, atomic_load(&count) + 3);
  SHOW(atomic_exchange(&count, 7)); SHOW(atomic_compare_exchange_strong(&count, &expected, 9)); SHOW(expected);
  SHOW(atomic_fetch_add(&count, 1)); SHOW(atomic_flag_test_and_set(&flag)); SHOW(atomic_flag_test_and_set(&flag));
  assert(count == 8);
  return 0;
}
