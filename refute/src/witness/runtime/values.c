#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A type is a letter and a size: 'i' signed, 'u' unsigned, 'f' floating, 'p' pointer, 's' text, 'c' printed byte. */
#define PRESV_TYPE(kind, size) ((kind) << 8 | (size))
#define PRESV_PAD 4096

typedef struct { int type; long long whole; long double real; const char *text; char *to; } presv_value;
/* `start` is what the input points to; the offsets from `low` to `high` belong to it. */
typedef struct { const char *name; char *start; long low, high; int padded, freed; } presv_block;

static int presv_side; /* 0 is the original */
static presv_block presv_blocks[2][PRESV_BLOCKS + 1];
static presv_value presv_result[2];
static char presv_ending[2][64];
static sigjmp_buf presv_escape;

static void presv_end(const char *how, int number) {
  snprintf(presv_ending[presv_side], sizeof *presv_ending, how, number);
  siglongjmp(presv_escape, 1);
}

static void presv_fail(const char *format, ...) {
  va_list rest;
  va_start(rest, format);
  vprintf(format, rest);
  va_end(rest);
  putchar('\n');
  fflush(stdout);
  _exit(1);
}

static presv_value presv_whole(int type, long long whole) { presv_value v = {type, whole, 0, 0}; return v; }
static presv_value presv_real(int type, long double real) { presv_value v = {type, 0, real, 0}; return v; }
static presv_value presv_text(const char *text, size_t most) {
  presv_value v = {PRESV_TYPE('s', 8), 0, 0, text ? strndup(text, most) : "NULL"};
  return v;
}

/* A pointer counts by the block that it points into or just past, and its offset there. */
static presv_value presv_pointer(const volatile void *pointer) {
  char *to = (char *)pointer;
  presv_value v = {PRESV_TYPE('p', 8), 0, 0, "memory of its own", to};
  if (!to || to == (char *)stdout || to == (char *)stderr) v.text = !to ? "NULL" : to == (char *)stdout ? "stdout" : "stderr";
  for (presv_block *b = presv_blocks[presv_side]; to && b->name; b++)
    if (b->start && to >= b->start + b->low - b->padded && to < b->start + b->high + b->padded)
      v.text = b->name, v.whole = to - b->start;
  return v;
}

static presv_value presv_first_byte(const volatile void *at) {
  return at ? presv_whole(PRESV_TYPE('i', 1), *(const char *)at) : presv_pointer(0);
}

#define PRESV_NUMBERS(X) \
  X('i', 1, signed char, whole) X('i', 2, short, whole) X('i', 4, int, whole) X('i', 8, long long, whole) \
  X('u', 1, unsigned char, whole) X('u', 2, unsigned short, whole) X('u', 4, unsigned, whole) \
  X('u', 8, unsigned long long, whole) X('f', 4, float, real) X('f', 8, double, real) X('f', 16, long double, real)

static presv_value presv_load(const void *at, int type) {
#define PRESV_LOAD(kind, size, T, field) \
  if (type == PRESV_TYPE(kind, size)) { T x; memcpy(&x, at, sizeof x); return presv_##field(type, x); }
  PRESV_NUMBERS(PRESV_LOAD)
  return presv_pointer(*(void *const *)at);
}

static void presv_store(void *at, presv_value v) {
#define PRESV_STORE(kind, size, T, field) \
  if (v.type == PRESV_TYPE(kind, size)) { T x = v.field; memcpy(at, &x, sizeof x); }
  PRESV_NUMBERS(PRESV_STORE)
}

/* Bit for bit, with all NaNs alike. */
static int presv_same(presv_value a, presv_value b) {
  if (a.text || b.text) return a.text && b.text && !strcmp(a.text, b.text) && a.whole == b.whole;
  return a.whole == b.whole && (a.real == b.real ? 1 / a.real == 1 / b.real : a.real != a.real && b.real != b.real);
}

static void presv_expect(const char *what, presv_value original, presv_value transformed) {
  char shown[2][256];
  if (presv_same(original, transformed)) return;
  for (int side = 0; side < 2; side++) {
    presv_value v = side ? transformed : original;
    switch (v.type >> 8) {
    case 'f': snprintf(shown[side], 256, "%.*Lg", (v.type & 255) == 16 ? 21 : 17, v.real); break;
    case 'u': snprintf(shown[side], 256, "%llu", (unsigned long long)v.whole); break;
    case 'i': snprintf(shown[side], 256, "%lld", v.whole); break;
    case 'p': snprintf(shown[side], 256, "%s + %lld bytes", v.text, v.whole); break;
    case 'c': snprintf(shown[side], 256, "printing byte %lld to %s", v.whole, v.text); break;
    default: snprintf(shown[side], 256, "%s", v.text ? v.text : "nothing");
    }
  }
  presv_fail("%s: %s in the original, %s in the transformed side", what, shown[0], shown[1]);
}
