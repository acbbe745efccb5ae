#include <assert.h>

int classify(int x) {
  int score = 0;
  switch (x) {
    int unused;
  case -1: score += 1;
  default: score += 10;
  case 2: score += 100; break;
  case 3 ... 5: return -x;
  case 'a' - 91: switch (x & 1) { case 0: score = 7; break; } score++;
  case 7: }
  return score;
}

int duff(int count) {
  int total = 0, passes = (count + 3) / 4;
  switch (count % 4) {
  case 0: do { total += 1;
  case 3: total += 10;
  case 2: total += 100;
  case 1: total += 1000;
    } while (--passes > 0);
  }
  return total;
}

int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
int calls(void) { static int count = 10; return count++; }

int main(void) {
  int i, j;
  for (i = -2; i < 9; i++) SHOW(classify(i));
  for (i = 1; i < 7; i++) SHOW(duff(i));
  for (i = 0, j = 9; i < j; i++, j--) { if (i == 1) continue; if (j == 6) break; SHOW(i * j); }
  for (i = 0; i < 4; i++) { switch (i) { case 1: continue; case 2: break; } SHOW(i); }
  i = 0; do { if (++i == 2) continue; SHOW(i); } while (i < 2);
  do { SHOW(i); break; } while (0);
  while (i--) if (i) if (i > 5) SHOW(1); else SHOW(2);
  for (;;) { for (int i = 0;; i++) if (i == 3) goto out; }
out:
  goto middle;
  while (i < 3) { SHOW(100); middle: SHOW(i++); }
  switch ((unsigned char)300) { case 300: SHOW(0); break; case 44: SHOW(1); }
  switch (-1L + i - 3) { case 0xffffffffu: SHOW(0); break; case -1: SHOW(1); }
  for (i = 0; i < 3; i++) SHOW(({ if (i == 1) continue; i; }));
  { int i = 5; { int j = i, i = 6; SHOW(i * j); } }
  SHOW(factorial(6)); calls(); SHOW(calls());
  assert(i == 3);
}
