// pass -DDIRECTIVE=simd -DBACK=0
// pass -DDIRECTIVE=simd -DBACK=-1
// race -DDIRECTIVE=both -DBACK=-1
// race -DDIRECTIVE=simd -DBACK=4
// pass -DDIRECTIVE=simd_of_4 -DBACK=4
// race -DDIRECTIVE=simd_of_4 -DBACK=3
// pass -DDIRECTIVE=both -DBACK=0
// race -DDIRECTIVE=both -DBACK=4
// incomplete -DDIRECTIVE=task -DBACK=0
#define simd_of_4 simd safelen(4)
#define both parallel for simd
#define PRAGMA(text) _Pragma(#text)
#define OMP(text) PRAGMA(omp text)

int main(void) {
  int a[17] = {0};
  OMP(DIRECTIVE)
  for (int i = 4; i < 16; i++) a[i] = a[i - BACK] + 1;
}
