// pass -DUSE=usleep(rand()%100)
// incomplete -DUSE=if(rand()==7)x=2
// incomplete -DUSE=if(argc>1)x=2
// incomplete -DUSE=puts(argv[0])
// incomplete -DUSE=if(unset)x=2
// incomplete -DUSE=elsewhere()
// incomplete -DUSE=__asm__("nop")
// incomplete -DUSE=if(puts("a")==0)abort()
// violation -DUSE=if(rand()==0)abort()
// violation -DUSE=x=1/(x-x)
// violation -DUSE=cells[x+2]=1
// pass -DUSE=cells[x]=1
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void elsewhere(void);
int x, cells[2];

void *work(void *arg) {
  x = 1;
  return 0;
}

int main(int argc, char **argv) {
  pthread_t t;
  int unset;
  pthread_create(&t, 0, work, 0);
  pthread_join(t, 0);
  USE;
}
