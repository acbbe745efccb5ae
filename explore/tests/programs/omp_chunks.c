// pass -DKIND=dynamic -DCELL=i/4
// race -DKIND=dynamic -DCELL=i/5
// race -DKIND=guided -DCELL=i/4
// pass -DKIND=guided -DCELL=i<4?0:i
int cells[400];

int main(void) {
  int j = 0;
#pragma omp parallel for schedule(KIND, 4) linear(j : 2)
  for (int i = 0; i < 400; i++) {
    cells[CELL] += j;
    j += 2;
  }
}
