// pass -DUSE=assert(strlen(line)==3&&atoi(line)==123)
// race -DOTHER=line[2]=0 -DUSE=strlen(line)
// pass -DOTHER=line[5]=0 -DUSE=strlen(line)
// race -DOTHER=block[0]=1 -DUSE=block=realloc(block,16)
// violation -DUSE=realloc(block,16),block[0]=1
// pass -DUSE=block[0]=7,block=realloc(block,16),assert(block[0]==7)
// incomplete -DUSE=block=realloc(block,16),assert(!block[9])
// incomplete -DUSE=puts(block)
// violation -DUSE=memcpy(line,line+1,2)
// pass -DUSE=memmove(line,line+1,2)
// violation -DUSE=memset(none,0,1)
// violation -DUSE=free(block),printf("%s",block)
// pass -DUSE=free(block),fprintf(stderr,"%p",block)
// violation -DUSE=printf("%d%d",1)
// violation -DUSE=nothing()
// incomplete -DUSE=if((long)block%32)abort()
// pass -DUSE=memcpy(line,block,3)
// incomplete -DUSE=memcpy(line,block,3),assert(!line[1])
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef OTHER
#define OTHER
#endif
char line[8] = "123", *none;
void (*nothing)(void);

void *work(void *argument) {
  char *block = argument;
  OTHER;
  return 0;
}

int main(void) {
  char *block = malloc(8);
  pthread_t t;
  pthread_create(&t, 0, work, block);
  USE;
  pthread_join(t, 0);
}
