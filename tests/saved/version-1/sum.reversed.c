int total;

int sum(int n, int a[restrict n])
{
    int s = 0;
    for (int i = n; i > 0; i--)
        a[i - 1] = 2 * a[i - 1];
    while (total % 4 != 0 && s < 3) {
        s = 1 + s;
        total = total / 2;
    }
    return s;
}
