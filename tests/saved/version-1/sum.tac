int total;

int sum (int n, int a[n])
{
  int s;
  int i;

<bb2>:
  #pragma declare(s)
  s = 0;
  #pragma declare(i)
  i = 0;

<bb3>:
  if (i < n) goto <bb4>; else goto <bb5>;

<bb4>:
  _1 = a[i];
  _2 = 2 * _1;
  a[i] = _2;
  i = i + 1;
  goto <bb3>;

<bb5>:

<bb6>:
  _3 = total % 4;
  _4 = _3 != 0;
  if (_4 && (s < 3)) goto <bb7>; else goto <bb8>;

<bb7>:
  s = s + 1;
  total = total / 2;
  goto <bb6>;

<bb8>:
  return s;
}
