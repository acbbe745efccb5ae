#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef double real;
int total, table[10], grid[4][5];
unsigned char small;
long wide;
double level;
const int primes[5] = {2, 3, 5, 7, 11};
int ask(int);
void tell(long, float);
void lend(int *);

unsigned rotate(unsigned x, int k) { return (x << 3 | x >> 29) + (x >> (k & 31) | x << (-k & 31)); }
unsigned char rotate_byte(unsigned char x) { return x << 3 | x >> 5; }
unsigned magnitudes(int x, short s) { return abs(x) + abs(s) + (x < 0 ? -(unsigned)x : x); }
int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }
uint64_t widths(uint8_t a, int16_t b, size_t c, _Bool d, char e) {
  return (a + b) * c + !d + e + 0xffffffffffffffffull * c / 3 + (d && a > 3);
}
int bits(int x, unsigned y, long l) { return x % 8 + y / 7 + (l >> 3) + (~x ^ y) + (x & 1 ? x / -3 : x << 2); }
_Bool is_odd(int x) { return x & 1; }
int logic(int a, int b, _Bool c) { return ((a < b) ^ c) + ((a == 2) | (b > 4)) + ((a > 0) == (b > 0)); }
int swap_often(int n, int a, int b, int c) {
  for (int i = 0; i < (n & 15); i++) { int t = a; a = b; b = c; c = t; }
  return a - 2 * b + 5 * c;
}
int last_but_one(int n) {
  int before = -1, x = 0;
  do { before = x; x += 3; } while (x < n % 50);
  return before;
}
int choose(unsigned char x) {
  switch (x) {
  case 1: case 2: case 3: return ask(1);
  case 7: return ask(9) + 1;
  case 4: ask(2);
  case 5: ask(3);
  case 6: ask(4); break;
  case 8: ask(8);
  case 200: ask(5);
  default: return -1;
  }
  return 6;
}
int jumps(int n) {
  int s = 0;
  if (n & 1) goto middle;
again:
  s += 2;
middle:
  s++;
  if (s < n % 40) goto again;
  return s;
}
void globals(int x) {
  small++;
  wide += x;
  level = 2.5;
  total = primes[x];
  table[x] = 3;
  grid[1][x] = grid[2][2];
}
void constant_store(void) { total = 7; }
int counts_calls(int x) { static int calls = 4; calls++; return calls + x; }
double reals(double x, float y) {
  if (!(x < y)) return sqrt(x) + fabs(x) - 0.1f;
  if (y != y) return NAN;
  return pow(x, 3) + 1e300 + sinf(y) + (y > 2 ? INFINITY : -0.0);
}
int compares(double x, double y) { return (x < y || x > y) + 2 * !(x >= y) + 4 * (x != x || y != y) + 8 * !(x < y); }
real scaled(real x, int k) { real y = x * 0.3; return y + k + (int)(x > 0 ? x : 1); }
int talks(int x) {
  printf("a\"%d\t\x01" "b\n", x);
  printf("done\n");
  tell(2, 1.5f);
  if (x == 3) exit(1);
  if (x == 4) fprintf(stderr, "%d %d\n", x, x);
  return 0;
}
void prints_simply(int x) {
  printf("%s\n", "100%");
  printf("%s", "two\n");
  printf("%s", "!");
  printf("\n");
}
int reads(void) { int x; scanf("%d", &x); return x + 1; }
static int twice(int x) { return x + x; }
int uses_helper(int x) { return twice(x % 100) + twice(3); }
int fibonacci(int n) { return n < 2 || n > 9 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
double sum(int n, const double *a) { double s = 0; for (int i = 0; i < n % 20; i++) s += a[i]; return s; }
void stencil(int n, float *restrict a, const float *b) {
  for (int i = 1; i < n % 20; i++) a[i] = b[i + 1] * 0.1f + b[i - 1];
}
int last(int n, int a[n]) { return a[n - 1] + a[n / 2]; }
long last_of_many(size_t n, long a[10]) { return a[n - 1] - a[n - 2]; }
void backwards(int n, short a[n]) { for (int i = n - 1; i > 0; i--) a[i] -= a[i - 1]; }
int walks(int n, const char *p) { int s = 0; for (n %= 20; n > 0; n--) s = s / 2 + *p++; return s; }
long until(int n, int *p) {
  int *q = p, *end = p + (n & 15);
  while (q < end && *q != 3) q++;
  return q - p;
}
void reverse(int n, int a[n]) {
  if (n < 1) return;
  for (int *p = a, *q = a + n - 1; p < q; p++, q--) { int t = *p; *p = *q; *q = t; }
}
void rows(int n, int a[10][10]) { for (int i = 0; i < n % 10; i++) for (int j = 0; j < i; j++) a[i][j] += a[j][i]; }
void transpose(int n, double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = b[j][i] + i;
}
void clears(int n, int a[n]) { for (int i = 0; i < n; i++) a[i] = 0; }
void copies(int n, long a[restrict n], const long b[restrict n]) { for (int i = 0; i < n; i++) a[i] = b[i]; }
void histogram(int n, const unsigned char keys[n]) { for (int i = 0; i < n; i++) table[keys[i] % 10]++; }
void sweeps(int k) { for (int i = 0; i < 4; i++) for (int j = 1; j < 5; j++) grid[i][j] += grid[i][j - 1] % 9 * (k % 9); }
int scratch(int n) {
  int t[8], u[30] = {0};
  for (int i = 0; i < 8; i++) t[i] = i * (n % 100) + u[i + (n & 7)];
  lend(t + 2);
  return t[n & 7];
}
void through(int *result, int x) { *result = x; result[2] = result[1] / 2; }
void shrinks(int n, int a[n]) { while (n-- > 0) a[n] = n; }
int digits(int n, int b) { int s = 0; if (b > 1) for (n &= 1023; n > 0; n /= b) s += n % b; return s; }
int guarded(int a, int b) { int d = 0; if (b > 3) d = b; return b > 0 ? a / d : 0; }
