/* Runs the functions of a batch on the inputs that it reads, and prints a hash of what each leaves. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long long bits;
typedef bits entry(const long long *integers, void **arrays);
extern entry *const entries[];

static sigjmp_buf escape;
static char *memory;
static int cell_size, raced;
static struct { long writer, reader; } *shadow;
static long stamp, pass_start, unit;

static bits mix(bits state, bits next) {
  bits mixed = ((state ^ next) + 1) * 0x9e3779b97f4a7c15ull;
  return mixed ^ mixed >> 29;
}

/* A parallel loop starts, tests its condition, and accesses a cell. */
void pass(void) { pass_start = stamp + 1; }

int iteration(int holds) { return unit = holds ? ++stamp : 0, holds; }

void *touch(void *cell, int writes) {
  long index = ((char *)cell - memory) / cell_size, writer = shadow[index].writer, reader = shadow[index].reader;
  if (!unit) return cell;
  raced |= (writer >= pass_start && writer != unit) || (writes && reader >= pass_start && reader != unit);
  if (writes) shadow[index].writer = unit;
  else if (reader < pass_start) shadow[index].reader = unit;
  return cell;
}

static void trap(int number) { siglongjmp(escape, number); }

int main(void) {
  int function, count, reals;
  long cells;
  long long n[5];
  bits seed;
  signal(SIGILL, trap), signal(SIGTRAP, trap), signal(SIGFPE, trap), signal(SIGSEGV, trap);
  while (scanf("%d %d %ld %d %llu %lld %lld %lld %lld %lld", &function, &count, &cells, &reals, &seed, n, n + 1, n + 2, n + 3, n + 4) == 10) {
    void *arrays[3];
    cell_size = reals ? sizeof(double) : sizeof(int);
    memory = realloc(memory, count * cells * cell_size + 1);
    free(shadow), shadow = calloc(count * cells + 1, sizeof *shadow);
    for (int k = 0; k < count; k++) arrays[k] = memory + k * cells * cell_size;
    for (long k = 0; k < count * cells; k++) {
      if (reals) ((double *)memory)[k] = ((long)(mix(seed, k) % 2001) - 1000) / 701.0;
      else ((int *)memory)[k] = (int)(mix(seed, k) % 19) - 9;
    }
    raced = unit = 0;
    if (sigsetjmp(escape, 1)) {
      puts("trap");
      continue;
    }
    bits hash = entries[function](n, arrays);
    for (long k = 0; k < count * cells; k++) {
      bits cell = 0;
      if (!reals) cell = ((int *)memory)[k];
      else if (((double *)memory)[k] == ((double *)memory)[k]) memcpy(&cell, (double *)memory + k, sizeof cell);
      hash = mix(hash, cell);
    }
    printf("%llu %d\n", hash, raced);
  }
  return 0;
}
