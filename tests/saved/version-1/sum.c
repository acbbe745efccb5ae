int total;

int sum(int n, int a[restrict n])
{
    int s = 0;
    for (int i = 0; i < n; i++)
        a[i] = 2 * a[i];
    while (total % 4 != 0 && s < 3) {
        s = s + 1;
        total = total / 2;
    }
    return s;
}
