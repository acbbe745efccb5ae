int counter, cells[4] = {1, 2, 3, 4};

int next(void) { return ++counter; }
int spoil(void) { cells[0] += 10; counter += 100; return 1; }
int digits(int a, int b, int c) { return 10000 * a + 100 * b + c; }
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define SAFE_MIN(a, b) ({ __typeof__(a) _a = (a); __typeof__(b) _b = (b); _a < _b ? _a : _b; })

int main(void) {
  int i = 0, j, k;
  SHOW(i++); SHOW(++i); SHOW(i--); SHOW(--i); SHOW(j = k = i + 5); SHOW((i++, i++, i));
  i = 0; cells[i++] += 5; cells[++i]++; SHOW(i); SHOW(cells[0]); SHOW(cells[2]);
  cells[0] = 0; SHOW(cells[cells[0]]++); SHOW(cells[0]); cells[0] = 0; SHOW(cells[cells[0]] = 3);
  SHOW(0 && next()); SHOW(1 || next()); SHOW(counter); SHOW(i && next()); SHOW(!i || next()); SHOW(counter);
  SHOW(i > 9 && cells[i * 100]); SHOW(i ? next() : 1 / (i - 2)); SHOW(!i ? next() : counter); SHOW(next() ?: 7); SHOW(0 ?: 7);
  if (!(next() > 100 || (i++ && !next())) && j) SHOW(counter); else SHOW(-1);
  i ? (void)next() : (void)spoil(); i && next(); SHOW(counter);
  SHOW(sizeof(i++)); SHOW(sizeof next()); SHOW(i); SHOW(counter);

  // The order of these is GCC's.
  SHOW(digits(next(), next(), next())); SHOW(digits(next(), counter, next())); SHOW(next() - next());
  SHOW(counter - spoil()); SHOW(counter + spoil()); SHOW(counter * 2 + spoil()); SHOW(cells[0] + spoil());
  SHOW(spoil() - counter); SHOW(counter < next()); SHOW((long)counter + spoil()); SHOW((counter = 1) + spoil());
  counter += spoil(); SHOW(counter);

  counter = 0; SHOW(MAX(1 + 2 * next() + 0, 0)); SHOW(counter); SHOW(MAX(MAX(2 * i + 1, 3 * j - 40), MAX(1 + next() + 0, 2 - k + 1)));
  SHOW(SAFE_MIN(next(), 100)); SHOW(SAFE_MIN(i, 2L)); SHOW(SAFE_MIN(-1, 2u)); SHOW(counter);
  SHOW(({ int sum = 0; for (int n = 0; n < 4; n++) sum += n; sum * 2; }));
  SHOW(__builtin_expect(i++ > 0, 0)); SHOW(i);
}
