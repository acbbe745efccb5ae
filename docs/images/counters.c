int counters(void) {
  int i = 1, j = 1;
  while (i <= 10)
    i++;
  while (j <= 10)
    j++;
  return i + j;
}
