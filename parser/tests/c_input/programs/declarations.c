#include <stdint.h>

typedef int T, row[3], *pointer, function(int);
typedef unsigned long size_t;
struct T { T T; T other; };
static function negate;
_Static_assert(sizeof(row) == 12, "three ints");

old(a, b, p) char b; int *p; { return a + b + *p; }
static implicit = 4;
double halve();
static __inline__ __attribute__((always_inline, unused)) int negate(int x) { return -x; }
int shadow(int T) { return T * T; }
int (*choose(int which))(int) { return which ? negate : shadow; }
int first(const int a[static restrict 1], int (b), int[*]);
int first(const int *a, int b, int c[]) { return *a + b; }

int main() {
  T value = 3;
  { long T = 2; SHOW(sizeof(T)); SHOW((T) * value); }
  T * p = &value; SHOW((T) * p);
  { typedef char T; T small = 300; SHOW(small); }
  struct T both = {.T = 1, other: 2}; SHOW(both.T + both.other);
  { struct T { char only; }; SHOW(sizeof(struct T)); }
  const row fixed = {1, 2, 3}; SHOW(first(fixed, 1, 0));
  SHOW(old(1, 2, p)); SHOW(implicit); SHOW(undeclared(5)); REAL(halve(3.0f)); SHOW(choose(1)(2)); SHOW(choose(0)(5));
  __extension__ typeof(value + 1L) wide = 1; __auto_type inferred = 1.5f; SHOW(sizeof wide); SHOW(sizeof inferred);
  long unsigned int long odd = -1; short int signed mixed = -1; SHOW(odd > 0); SHOW(mixed);
  register uint8_t uint = 255; SHOW(++uint);
  _Alignas(32) int aligned[2] __attribute__((unused)) = {1}; SHOW(aligned[0]);
  int digraph<:1:> = <% 6 %>; SHOW(digraph<:0:>);
  { extern int implicit; SHOW(implicit); }
  SHOW(sizeof __func__);
}

int undeclared(int x) { return x + 1; }
double halve(double x) { return x / 2; }
