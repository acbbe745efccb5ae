// pass -DGUARD=atomic -DMERGE=sum+=i -DEXPECTED=780
// pass -DGUARD=atomic -DMERGE=bins[i%3]++ -DEXPECTED=0
// pass -DGUARD=critical -DMERGE={sum-=i%2?-1:1;real+=0.5;} -DEXPECTED=0
// violation -DGUARD=critical -DMERGE=sum+=i -DEXPECTED=781
// race -DGUARD=atomic -DMERGE=sum+=i -DEXPECTED=780 -DPLAIN=if(i==39)bins[0]=sum
// incomplete -DGUARD=critical -DMERGE={sum++;bins[0]=sum;} -DEXPECTED=40
// incomplete -DGUARD=atomic -DMERGE=sum+=i%20==0?1400000000:i%20<3?-700000000:0 -DEXPECTED=0
// incomplete -DGUARD=atomic -DMERGE=real+=0.5 -DEXPECTED=real-20
// incomplete -DGUARD=atomic -DMERGE=sum++ -DEXPECTED=40 -DCOMPANY
// Loops that are too long to be shared out in every way. Those that only add need not be.
#include <assert.h>
#include <pthread.h>
#ifndef PLAIN
#define PLAIN
#endif
#define PRAGMA(text) _Pragma(#text)
#define OMP(text) PRAGMA(omp text)
int sum, bins[3];
double real;

void *idle(void *argument) { return argument; }

int main(void) {
#ifdef COMPANY
  pthread_t other;
  pthread_create(&other, 0, idle, 0);
#endif
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 40; i++) {
    PLAIN;
    OMP(GUARD)
    MERGE;
  }
  assert(sum == EXPECTED);
}
