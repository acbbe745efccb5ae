enum { LEVEL = 1 };
union word { unsigned bits; float real; _Bool flag; };
union tagged { long whole; struct { _Bool flag; char rest; } parts; };

int main(void) {
  union word quiet = {0x7f800003}, copy;
  copy = quiet;
  SHOW(copy.bits);
  union tagged first = {0x1236}, second = first;
  SHOW(second.whole);
  if (sizeof(enum { LEVEL = 5 })) SHOW(LEVEL);
  SHOW(LEVEL);
  const int fixed = 1;
  SHOW(_Generic(fixed, const int: 1, default: 2));
  for (int i = 0; i < 3; i++)
    switch (i) {
      int cells[1], *p;
    default:
      p = cells;
      *p = i;
      SHOW(cells[0]);
    }
  SHOW(({ int cells[2] = {3, 4}, *p = cells; p[1]; }));
  return 0;
}
