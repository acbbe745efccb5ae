#include <stddef.h>
#include <stdlib.h>

struct point { char tag; double x; short y; };
struct shape { struct point corners[2]; union { int id; float weight; }; struct shape *next; int many[40]; };
typedef struct { double re, im; } pair;

pair times(pair a, pair b) { a.re = a.re * b.re - a.im * b.im; b.im++; return (pair){a.re, b.im}; }
int tag_of(struct point p) { return p.tag; }
double x_of(void *p) { return ((struct point *)p)->x; }
int twice(int x) { return 2 * x; }
int apply(int f(int), int x) { return f(x) + (*f)(x); }

long rows(int n, int m, long a[n][m]) {
  long sum = 0;
  m++;
  while (n--) sum = 10 * sum + a[n][1];
  return sum + sizeof *a + m;
}

int main(void) {
  int a[3][4], *p = &a[1][0], (*row)[4] = a;
  for (int i = 0; i < 3; i++) for (int j = 0; j < 4; j++) *(*(a + i) + j) = 10 * i + j;
  SHOW(*p++); SHOW(*++p); SHOW(p[-1]); SHOW(1[p]); SHOW(*(p - 2u)); SHOW(p - a[1]); SHOW((p + 1)[-2]); SHOW(p > a[1]); SHOW(!p);
  SHOW(row[2][1]); SHOW((*++row)[3]); SHOW(row - a); SHOW(**a); SHOW(*&a[2][2]); SHOW((&a[2][1])[1]); SHOW((a + 1)[1][1]);
  SHOW(sizeof a); SHOW(sizeof a[0]); SHOW(sizeof(a + 0)); SHOW(sizeof *row); SHOW(sizeof(0, a)); SHOW(((int *)a)[5]);
  SHOW(*(int *)((void *)p + 4)); SHOW((char *)p - (char *)a); p -= 2; SHOW(*p); SHOW(*(p ? p : NULL)); SHOW((&p)[0][1]);

  int n = 2;
  long grid[n][n + 1];
  typedef char line[n];
  n = 50;
  SHOW(sizeof grid); SHOW(sizeof(line)); SHOW(sizeof(int[n]));
  grid[0][1] = 3; grid[1][1] = 4; SHOW(rows(2, 3, grid));
  double (*heap)[n] = malloc(2 * sizeof *heap);
  n = 1; heap[1][49] = 2.5; REAL(((double *)heap)[99]); free(heap);

  SHOW(sizeof(struct point)); SHOW(sizeof(struct shape)); SHOW(_Alignof(struct point)); SHOW(offsetof(struct shape, corners[1].y)); SHOW(offsetof(struct shape, weight));
  struct shape first = {0}, second = {0}, *at = &first;
  first.next = &second; second.id = 7; second.many[39] = 8; second.corners[1].x = 1.5;
  SHOW(at->next->id); *at = *at->next; SHOW(first.many[39]); SHOW(first.next == 0); REAL(at->corners[1].x);
  struct point corner = n ? first.corners[1] : first.corners[0]; REAL(corner.x);
  corner.tag = 3; SHOW(tag_of(corner)); REAL(x_of(&corner));
  { struct point; struct link { struct point *to; }; struct point { int only; }; SHOW(sizeof *(struct link){0}.to); }
  first.weight = 1; SHOW(first.id);

  pair z = {1, 2}, w = times(z, times(z, z)); REAL(z.re); REAL(w.re); REAL(w.im); z = times(z, z); REAL(z.re); REAL(times(w, z).im);
  int (*table[2])(int) = {twice, &twice}; SHOW(table[1](4)); SHOW(apply(twice, 5)); SHOW(table[0] == twice);
}
