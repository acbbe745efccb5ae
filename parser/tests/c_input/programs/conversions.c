#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum colour { RED, GREEN = 5, BLUE };
enum signs { MINUS = -1, PLUS };
enum wide { LARGE = 0x80000000, LARGER };

int main(void) {
  SHOW(2147483647); SHOW(sizeof 2147483648); SHOW(sizeof 0x80000000); SHOW(-0x80000000 > 0); SHOW(017); SHOW(0b101);
  SHOW(sizeof 1L); SHOW(sizeof 1llu); SHOW(18446744073709551615u); SHOW(-1 < 0u); SHOW(-1L < 0u); SHOW(-1 < sizeof(int));
  SHOW('a'); SHOW('\377'); SHOW('\x41'); SHOW('\0'); SHOW('ab'); SHOW(L'é'); SHOW(u'\u20ac'); SHOW(sizeof 'a'); SHOW('\'');
  SHOW(sizeof "a\n" "bc"); SHOW(sizeof "é"); SHOW(sizeof L"ab"); SHOW("\1011"[1]); SHOW("a\\"[1]); SHOW(u8"\u00e9"[0]);
  REAL(0.1f); REAL(0.1); REAL(1e-320); REAL(.5e+3); REAL(1.); REAL(16777217.0f); REAL(1.00000005960464477539062501f);
  REAL(0x1.8p1); REAL(0x1.000001p0f); REAL(0x1.000003p0f); REAL(0x1.00000000000008000000000000000000001p0);
  REAL(0x.8p-1073); REAL(0x3p-1075); REAL(0x1p1024); REAL(0.5L); REAL(1e3L);

  unsigned char byte = 250;
  byte += 10; SHOW(byte); byte -= 5; SHOW(byte); byte++; SHOW(byte); SHOW(~byte); SHOW(sizeof -byte);
  byte = 200; byte /= -3; SHOW(byte); byte >>= 1; SHOW(byte); byte <<= 3; SHOW(byte); SHOW(byte = 300);
  short half = 32767; half++; SHOW(half); half %= 1000u; SHOW(half); half |= 0x8000; SHOW(half); half ^= 1L; SHOW(half);
  int whole = 7; whole *= 0.5; SHOW(whole); whole = -7; whole /= 2u; SHOW(whole); whole = -7; SHOW(whole / 2); SHOW(whole % 2);
  SHOW(whole >> 1L); SHOW(sizeof(whole << 1L)); SHOW((unsigned)whole >> 1); SHOW((int)-2.9); SHOW((unsigned char)2.9f);
  bool flag = 0.25; SHOW(flag); flag++; SHOW(flag); flag--; SHOW(flag); flag--; SHOW(flag); flag = 256; SHOW(flag); flag &= 2; SHOW(flag);
  SHOW((1 < 2) + (2 < 3)); SHOW(sizeof(1 < 2)); SHOW(-(whole < 0)); SHOW(!whole); SHOW(!!whole); SHOW(!0.0); SHOW(~!whole);
  float single = 0.1f; REAL(single * 3); REAL(single * 3.0); single += 0.1; REAL(single); REAL(single + 16777217L); REAL(-0.0 * single);
  SHOW(sizeof(1 ? 1 : 1.0f)); SHOW(whole ? -1 : 0u); SHOW(whole ? byte : half);

  enum colour colour = RED; enum signs sign = PLUS;
  SHOW(BLUE); SHOW(colour - 1 > 0); SHOW(RED - 1 > 0); SHOW(sign - 1 > 0); SHOW(LARGER); SHOW(sizeof(enum wide)); SHOW(-LARGE > 0);

  double zero = 0, nan = zero / zero, inf = 1 / zero;
  SHOW(!nan); SHOW(!(nan < 1)); SHOW(isnan(nan) != 0); SHOW(isinf(-inf)); SHOW(isfinite(inf)); SHOW(isfinite(single) != 0);
  SHOW(isless(single, 1)); SHOW(isgreaterequal(nan, 0)); SHOW(islessgreater(nan, 1)); SHOW(isunordered(1, nan)); SHOW(isnormal(1e-310 + zero));
  REAL(sqrt(whole + 9)); REAL(sqrtf(0.3)); REAL(fabs(-zero)); REAL(pow(single, 2)); SHOW(abs(whole)); SHOW(labs(-5)); SHOW(abs(-2.5));
  REAL(ceil((double)(whole + 6) / (double)2)); SHOW(ceil((double)whole / (double)2)); SHOW(floor((double)whole / 2) < -3);
  SHOW(_Generic(single, float: 1, double: 2)); SHOW(_Generic(byte + 1, int: 1, default: 2)); SHOW(_Generic(1L, int: 1, default: 2));
}
