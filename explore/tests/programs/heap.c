// pass
// race -DEARLY
// violation -DAFTER=free(data)
// violation -DAFTER=data->n=1
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
struct data { mtx_t lock; int n; int *at; };

int add(void *arg) {
  struct data *data = arg, copy;
  mtx_lock(&data->lock);
  memcpy(&copy.at, &data->at, sizeof copy.at);
  ++*copy.at;
  mtx_unlock(&data->lock);
  return 7;
}

int main(void) {
  struct data *data = calloc(1, sizeof *data);
  thrd_t t;
  int result;
  mtx_init(&data->lock, mtx_plain);
  data->at = &data->n;
  thrd_create(&t, add, data);
  add(data);
#ifndef EARLY
  thrd_join(t, &result);
  assert(result == 7 && data->n == 2);
#endif
  free(data);
#ifdef AFTER
  AFTER;
#endif
}
