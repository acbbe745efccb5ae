#include <assert.h>
#include <omp.h>
#include <stdatomic.h>

#define CHUNK 2
atomic_int shared = 5;
_Atomic(unsigned char) small;
atomic_flag lock = ATOMIC_FLAG_INIT;
int bound = 4;

int main(void) {
  int i = -1, j = -1, t = 7, sum = 0, a[6] = {0}, n = 6;
#pragma omp parallel for private(t) reduction(+ : sum) schedule(dynamic, CHUNK)
  for (i = 0; i < n; i++) { t = i * i; if (i == 2) continue; a[i] = t; sum += t; }
  SHOW(i); SHOW(t); SHOW(sum);
#pragma omp parallel for firstprivate(t, a) lastprivate(t, i)
  for (i = 5; 0 <= i; i -= 2) { t += a[i]; a[i] = 0; }
  SHOW(i); SHOW(t); SHOW(a[5]);
#pragma omp parallel for firstprivate(t) lastprivate(t)
  for (i = n; i < 3; i++) t = 0;
  SHOW(t);
#pragma omp parallel for
  for (i = 0; i < bound; i++) { bound = 100; SHOW(i); }
#pragma omp parallel for collapse(2) lastprivate(j)
  for (i = 0; i < 2; i++) { for (j = 1; j != 3; ++j) SHOW(10 * i + j); }
  SHOW(j);
#pragma omp simd safelen(CHUNK)
  for (i = 0; i < n; i = i + 4) a[i]++;
  SHOW(i);
#pragma omp parallel for simd
  for (j = 0; j < n; j++) a[j]++;
  SHOW(j);
#pragma omp parallel for
  for (int *p = a; p < a + 6; p += 2) SHOW(*p);
  t = 3;
#pragma omp parallel for linear(t : 2)
  for (i = 2; i < n; i++) { SHOW(t); t += 2; }
  SHOW(t);
#pragma GCC ivdep
  for (i = 0; i < 3; i++) a[i] = i;
  SHOW(i);
#pragma omp parallel num_threads(1) if (n > 2) firstprivate(n)
  {
    n++;
#pragma omp sections lastprivate(t)
    {
      t = 1;
#pragma omp section
      t = n;
    }
#pragma omp single nowait
    SHOW(t);
#pragma omp barrier
    _Pragma("omp master") SHOW(omp_get_thread_num());
#pragma omp critical(name)
    sum++;
  }
  SHOW(n);
#pragma omp atomic
  a[a[1]] = 10 - a[a[1]];
#pragma omp atomic capture
  t = sum++;
  SHOW(t); SHOW(a[1]);
#pragma omp atomic capture
  { sum *= n + 1; t = sum; }
  SHOW(t);
#pragma omp atomic capture
  { t = sum; sum = n; }
#pragma omp atomic read
  j = sum;
#pragma omp atomic write
  sum = t;
  SHOW(j); SHOW(sum);

  SHOW(shared++); SHOW(shared *= 2); small = 255; SHOW(++small); SHOW(atomic_fetch_sub(&small, 1)); SHOW(small);
  atomic_store(&shared, 2147483647); SHOW(atomic_fetch_add_explicit(&shared, 1, memory_order_relaxed)); SHOW(atomic_load(&shared));
  SHOW(atomic_exchange(&shared, 3)); t = 4;
  SHOW(atomic_compare_exchange_strong(&shared, &t, 8)); SHOW(t); SHOW(atomic_compare_exchange_strong(&shared, &t, 8)); SHOW(shared);
  SHOW(__sync_add_and_fetch(&sum, 2)); SHOW(__sync_val_compare_and_swap(&sum, sum, 1)); SHOW(__atomic_fetch_or(&sum, 6, __ATOMIC_SEQ_CST));
  SHOW(__sync_lock_test_and_set(&sum, 1)); __sync_lock_release(&sum); SHOW(sum);
  SHOW(atomic_flag_test_and_set(&lock)); SHOW(atomic_flag_test_and_set(&lock)); atomic_flag_clear(&lock); SHOW(atomic_flag_test_and_set(&lock));
  assert(sum == 0);
}
