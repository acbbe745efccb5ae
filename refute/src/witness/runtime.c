#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A type is a letter and a size: 'i' signed, 'u' unsigned, 'f' floating, 'p' pointer, 's' text. */
#define PRESV_TYPE(kind, size) ((kind) << 8 | (size))
#define PRESV_PAD 4096

typedef struct { int type; long long whole; double real; const char *text; } presv_value;
/* `start` is what the input points to; the offsets from `low` to `high` belong to it. */
typedef struct { const char *name; char *start; long low, high; int padded; } presv_block;
/* What a call does. `target` is an argument, PRESV_RESULT, or PRESV_GLOBAL minus a block. */
typedef struct { int call, target; long offset; int type, looks; long long whole; double real; } presv_effect;
enum { PRESV_RESULT = -1, PRESV_GLOBAL = -2 };

static int presv_side; /* 0 is the original */
static presv_block presv_blocks[2][PRESV_BLOCKS + 1];
static presv_value presv_result[2];
static char presv_ending[2][64];
static sigjmp_buf presv_escape;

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
static presv_value presv_real(int type, double real) { presv_value v = {type, 0, real, 0}; return v; }
static presv_value presv_text(const char *text) {
  presv_value v = {PRESV_TYPE('s', 8), 0, 0, strcpy(malloc(strlen(text) + 1), text)};
  return v;
}

/* A pointer counts by the block that it points into, and its offset there. */
static presv_value presv_pointer(const void *to) {
  presv_value v = {PRESV_TYPE('p', 8), 0, 0, !to ? "NULL" : to == stdout ? "stdout" : to == stderr ? "stderr" : "a local"};
  for (presv_block *b = presv_blocks[presv_side]; b->name; b++)
    if (to && b->start && (const char *)to >= b->start + b->low && (const char *)to < b->start + b->high + b->padded)
      v.text = b->name, v.whole = (const char *)to - b->start;
  return v;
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
  if (a.text && b.text) return !strcmp(a.text, b.text) && a.whole == b.whole;
  return a.whole == b.whole && (!memcmp(&a.real, &b.real, sizeof a.real) || (a.real != a.real && b.real != b.real));
}

static void presv_expect(const char *what, presv_value original, presv_value transformed) {
  char shown[2][256];
  if (presv_same(original, transformed)) return;
  for (int side = 0; side < 2; side++) {
    presv_value v = side ? transformed : original;
    switch (v.type >> 8) {
    case 'f': snprintf(shown[side], 256, "%.17g", v.real); break;
    case 'u': snprintf(shown[side], 256, "%llu", (unsigned long long)v.whole); break;
    case 'i': snprintf(shown[side], 256, "%lld", v.whole); break;
    case 'p': snprintf(shown[side], 256, "%s + %lld bytes", v.text, v.whole); break;
    default: snprintf(shown[side], 256, "%s", v.text ? v.text : "nothing");
    }
  }
  presv_fail("%s: %s in the original, %s in the transformed side", what, shown[0], shown[1]);
}

/* ---- Memory ---- */

static char *presv_at(int block, long offset) { return presv_blocks[presv_side][block].start + offset; }

static void presv_adopt(int block, const char *name, const volatile void *start, long size) {
  presv_block b = {name, (char *)start, 0, size, 0};
  presv_blocks[presv_side][block] = b;
}

#if defined(__has_feature)
#if __has_feature(address_sanitizer) && !defined(__SANITIZE_ADDRESS__)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

/* Distinct values around it show a stray write. Under the sanitizer, any access to them does. */
static void presv_allocate(int block, const char *name, long low, long high) {
  char *memory = calloc(high - low + 2 * PRESV_PAD, 1);
  presv_block b = {name, memory + PRESV_PAD - low, low, high, 1};
  if (!memory) exit(2);
  presv_blocks[presv_side][block] = b;
#ifdef __SANITIZE_ADDRESS__
  void __asan_poison_memory_region(void const volatile *, size_t);
  __asan_poison_memory_region(memory, PRESV_PAD);
  __asan_poison_memory_region(b.start + high, PRESV_PAD);
#else
  for (int k = 0; k < PRESV_PAD; k += 4) {
    /* Moderate both as a float and as half of a double. */
    unsigned before = 0x3fe00001 + 2477u * (k + 8 * block) % 0x180000, after = before + 1201;
    memcpy(memory + k, &before, 4);
    memcpy(b.start + high + k, &after, 4);
  }
#endif
}

static void presv_compare_padding(void) {
#ifndef __SANITIZE_ADDRESS__
  for (presv_block *a = presv_blocks[0], *b = presv_blocks[1]; a->name; a++, b++) {
    if (a->padded && memcmp(a->start + a->low - PRESV_PAD, b->start + b->low - PRESV_PAD, PRESV_PAD))
      presv_fail("the transformed side writes before the start of %s", a->name);
    if (a->padded && memcmp(a->start + a->high, b->start + b->high, PRESV_PAD))
      presv_fail("the transformed side writes past the end of %s", a->name);
  }
#endif
}

static unsigned long long presv_mix(unsigned long long state, unsigned long long next) {
  unsigned long long bits = state + (next + 1) * 0x9e3779b97f4a7c15ull;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
  return bits ^ bits >> 31;
}

/* Gives each cell the value that presv drew for it. `row` is the length of a matrix's rows. */
static void presv_fill(int block, int type, int is_bool, unsigned long long seed, long row) {
  presv_block b = presv_blocks[presv_side][block];
  for (long offset = b.low, size = type & 255; offset + size <= b.high; offset += size) {
    unsigned long long random = presv_mix(seed, offset);
    double real = PRESV_REAL(random) / PRESV_DIVISOR;
    if (row && PRESV_DIAGONAL != 0 && offset / size / row == offset / size % row) real += PRESV_DIAGONAL;
    presv_store(b.start + offset,
                type >> 8 == 'f' ? presv_real(type, real) : presv_whole(type, PRESV_WHOLE(random) & (is_bool ? 1 : -1)));
  }
}

static void presv_compare_cell(const char *name, int block, long offset, int type) {
  presv_value v[2];
  for (presv_side = 0; presv_side < 2; presv_side++) v[presv_side] = presv_load(presv_at(block, offset), type);
  presv_expect(name, v[0], v[1]);
}

/* `cells` holds, for each subscript, how many cells one step of it passes. */
static void presv_compare(int block, int type, int rank, const long *cells) {
  presv_block a = presv_blocks[0][block], b = presv_blocks[1][block];
  for (long offset = a.low, size = type & 255; offset + size <= a.high; offset += size) {
    if (presv_same(presv_load(a.start + offset, type), presv_load(b.start + offset, type))) continue;
    char name[512];
    long cell = offset / size, used = snprintf(name, 256, "%.200s", a.name);
    for (int k = 0; k < rank && k < 10; cell %= cells[k++]) used += sprintf(name + used, "[%ld]", cell / cells[k]);
    presv_compare_cell(name, block, offset, type);
  }
}

/* ---- Calls to functions without a body ---- */

static const presv_effect presv_effects[] = {PRESV_EFFECTS{-1}};
static const presv_effect *presv_next;
static presv_value *presv_log;
static long presv_logged[2], presv_calls;

/* The original's calls are logged, and the transformed side's are held to that log. */
static void presv_see(const char *what, presv_value v) {
  long position = presv_logged[presv_side]++;
  char where[64];
  if (presv_side == 0) {
    if ((position & (position - 1)) == 0) presv_log = realloc(presv_log, (2 * position + 1) * sizeof v);
    presv_log[position] = v;
    return;
  }
  snprintf(where, sizeof where, "%s call %ld", what, presv_calls + 1);
  presv_expect(where, position < presv_logged[0] ? presv_log[position] : presv_text("no call"), v);
}

static void presv_argument(presv_value v) { presv_see("an argument of", v); }

/* Sees the arguments that a format of printf takes, or collects those that one of scanf stores into. */
static void presv_formatted(const char *format, va_list rest, void **targets, int room) {
  for (const char *c = format; (c = strchr(c, '%')) && *++c; c++) {
    int wide = 0, skipped = 0;
    for (; *c && !strchr("%diuxXocfFeEgGaApsn[", *c); c++) {
      wide |= !!strchr("lzjt", *c);
      skipped |= *c == '*';
      if (*c == '*' && !targets) presv_argument(presv_whole(PRESV_TYPE('i', 4), va_arg(rest, int)));
    }
    if (!*c) break;
    if (*c == '%' || (targets && (skipped || room-- <= 0))) continue;
    if (targets) presv_argument(presv_pointer(*targets++ = va_arg(rest, void *)));
    else if (*c == 's') presv_argument(presv_text(va_arg(rest, char *)));
    else if (*c == 'p') presv_argument(presv_pointer(va_arg(rest, void *)));
    else if (strchr("fFeEgGaA", *c)) presv_argument(presv_real(PRESV_TYPE('f', 8), va_arg(rest, double)));
    else presv_argument(presv_whole(PRESV_TYPE('i', 8), wide ? va_arg(rest, long) : va_arg(rest, int)));
  }
}

/* Does what the call did in presv's run, and gives its result. */
static presv_value presv_answer(void **pointers) {
  presv_value result = {0};
  for (; presv_next->call == presv_calls; presv_next++) {
    presv_effect e = *presv_next;
    presv_value v = {e.type, e.whole, e.real, 0};
    if (e.target == PRESV_RESULT) result = v;
    else if (e.target <= PRESV_GLOBAL) presv_store(presv_at(PRESV_GLOBAL - e.target, 0), v);
    else if (e.looks) presv_see("a value behind an argument of", presv_load((char *)pointers[e.target] + e.offset, e.type));
    else presv_store((char *)pointers[e.target] + e.offset, v);
  }
  presv_calls++;
  return result;
}

/* ---- Running both sides ---- */

static void presv_end(const char *how, int number) {
  snprintf(presv_ending[presv_side], sizeof *presv_ending, how, number);
  siglongjmp(presv_escape, 1);
}

void presv_exit(int status) { presv_end("exits with status %d", status); }

static void presv_signal(int number) {
  if (presv_side == 0 && number != SIGALRM) {
    fprintf(stderr, "the original ends with signal %d\n", number);
    _exit(2);
  }
  presv_end(number == SIGALRM ? "does not stop" : number == SIGFPE ? "divides by zero" : "ends with signal %d", number);
}

static void presv_prepare(void);
static void presv_call(void);
static void presv_compare_results(void);

/* A local that nothing wrote then holds something other than zero. */
static void __attribute__((noinline)) presv_soil_stack(void) {
  volatile unsigned stack[1 << 14];
  for (int k = 0; k < 1 << 14; k++) stack[k] = 0x40490fdb + k;
}

static void *presv_run(void *signals) {
  pthread_sigmask(SIG_UNBLOCK, signals, 0);
#ifdef _OPENMP
  void omp_set_num_threads(int), omp_set_max_active_levels(int);
  omp_set_num_threads(1);
  omp_set_max_active_levels(0);
#endif
  for (presv_side = 0; presv_side < 2; presv_side++) {
    presv_prepare();
    presv_next = presv_effects, presv_calls = 0;
    strcpy(presv_ending[presv_side], "returns");
    alarm(PRESV_SECONDS);
    if (!sigsetjmp(presv_escape, 1)) presv_soil_stack(), presv_call();
    alarm(0);
  }
  presv_side = 1;
  if (strcmp(presv_ending[0], presv_ending[1]))
    presv_fail("the original %s, the transformed side %s", presv_ending[0], presv_ending[1]);
  if (presv_logged[1] < presv_logged[0]) presv_see("the function of", presv_text("no call"));
  if (!strcmp(presv_ending[0], "returns")) presv_compare_results();
  presv_compare_padding();
  puts("no difference");
  fflush(stdout);
  _exit(0);
}

int main(void) {
  static const int caught[] = {SIGALRM, SIGFPE, SIGSEGV, SIGBUS, SIGABRT, SIGILL};
  pthread_t thread;
  pthread_attr_t attributes;
  sigset_t signals;
  for (int k = 0; k < 6; k++) signal(caught[k], presv_signal);
  sigemptyset(&signals);
  sigaddset(&signals, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &signals, 0);
  /* A thread of its own has room for large local arrays. */
  pthread_attr_init(&attributes);
  for (size_t room = (size_t)1 << 30; room >= 1 << 20; room /= 2)
    if (!pthread_attr_setstacksize(&attributes, room) && !pthread_create(&thread, &attributes, presv_run, &signals))
      pthread_join(thread, 0);
  return 2;
}
