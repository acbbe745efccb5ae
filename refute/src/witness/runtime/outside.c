/* ---- Calls to functions without a body ---- */

#define PRESV_QUOTE(x) #x
#define PRESV_LABEL(prefix, name) __asm__(PRESV_QUOTE(prefix) #name)
#define PRESV_REPLACE(name, by) void presv_as_##name(void) PRESV_LABEL(__USER_LABEL_PREFIX__, name) __attribute__((alias(#by)));

/* One thing that a call did in presv's run, at `offset` bytes past the place with this `number`. */
enum { PRESV_TAKES, PRESV_PULLS, PRESV_READS, PRESV_NOTES, PRESV_KEEPS, PRESV_LOOKS, PRESV_STORES, PRESV_GIVES, PRESV_CALLS_BACK, PRESV_STAYS };
enum { PRESV_NOWHERE, PRESV_ARGUMENT, PRESV_BLOCK, PRESV_KEPT };
typedef struct { int call, deed, place, number; long offset; int type; long long whole; double real; } presv_deed;

static const presv_deed presv_script[] = {PRESV_SCRIPT {-1}};
/* Null while constructors run. */
static const presv_deed *presv_next;
static presv_value *presv_log;
static long presv_logged[2], presv_calls, presv_allocations, presv_keeps;
static char *presv_kept[sizeof presv_script / sizeof *presv_script];

static presv_value presv_visit(int visit);

/* What the original shows is logged, and the transformed side is held to that log. */
static void presv_see(const char *what, presv_value v) {
  if (!presv_next) return;
  long position = presv_logged[presv_side]++;
  char where[96];
  if (presv_side == 0) {
    if ((position & (position - 1)) == 0) presv_log = realloc(presv_log, (2 * position + 1) * sizeof v);
    presv_log[position] = v;
    return;
  }
  snprintf(where, sizeof where, "%s call %ld", what, presv_calls + 1);
  presv_expect(where, position < presv_logged[0] ? presv_log[position] : presv_text("no call", -1), v);
}

static void presv_take(void **pointer, int type, va_list rest) {
  if (type >> 8 == 'p') *pointer = va_arg(rest, void *);
  else if (type >> 8 == 'f') presv_see("an argument of", presv_real(type, va_arg(rest, double)));
  else presv_see("an argument of", presv_whole(type, (type & 255) == 8 ? va_arg(rest, long) : va_arg(rest, int)));
}

/* Does what the call did in presv's run, and gives its result. A callback may make calls of its own. */
static presv_value presv_answer(void **pointers, va_list rest) {
  presv_value result = {0};
  const presv_deed *e = presv_next, *end = e;
  int is_counted = 0;
  if (!e) return result;
  while (end->call == presv_calls) end++;
  for (presv_next = end; e < end; e++) {
    presv_value v = {e->type, e->whole, e->real, 0};
    char *at = e->place == PRESV_ARGUMENT ? pointers[e->number] : e->place == PRESV_KEPT ? presv_kept[e->number]
             : e->place == PRESV_BLOCK ? presv_at(e->number, 0) : 0;
    if (at) at += e->offset;
    switch (e->deed) {
    case PRESV_TAKES: presv_take(pointers + e->number, e->type, rest); break;
    case PRESV_PULLS: presv_take(pointers + e->number, e->type, *(va_list *)pointers[e->whole]); break;
    case PRESV_READS: presv_see("an argument of", presv_text(at, -1)); break;
    case PRESV_NOTES: presv_see("an argument of", presv_pointer(at)); break;
    case PRESV_KEEPS: presv_kept[presv_keeps++] = e->type ? *(char **)at : at; break;
    case PRESV_LOOKS: presv_see("a value that can be read in", presv_load(at, e->type)); break;
    case PRESV_STORES: presv_store(at, v); break;
    case PRESV_GIVES: result = v, result.to = at; break;
    case PRESV_CALLS_BACK: presv_calls += !is_counted++, presv_visit(e->number); break;
    case PRESV_STAYS: presv_end("is in a call that does not return", 0);
    }
  }
  presv_calls += !is_counted;
  return result;
}

long presv_unexpected(void) {
  presv_see("the function of", presv_text("one that presv's run did not call", -1));
  return 0;
}

void presv_exit(int status) { presv_end("exits with status %d", status); }

/* Output counts as text, whichever function writes it. */
size_t presv_fwrite(const void *bytes, size_t size, size_t count, FILE *stream) {
  presv_value v = {PRESV_TYPE('c', 1), 0, 0, presv_pointer(stream).text};
  for (size_t k = 0; k < size * count; k++) v.whole = ((const unsigned char *)bytes)[k], presv_see("the output before", v);
  return size ? count : 0;
}

int presv_vfprintf(FILE *stream, const char *format, va_list rest) {
  va_list again;
  va_copy(again, rest);
  int length = vsnprintf(0, 0, format, again);
  char *text = malloc(length + 1);
  vsnprintf(text, length + 1, format, rest);
  presv_fwrite(text, 1, length, stream);
  free(text);
  return length;
}

int presv_fprintf(FILE *to, const char *format, ...) { va_list rest; va_start(rest, format); return presv_vfprintf(to, format, rest); }
int presv_printf(const char *format, ...) { va_list rest; va_start(rest, format); return presv_vfprintf(stdout, format, rest); }
int presv_vprintf(const char *format, va_list rest) { return presv_vfprintf(stdout, format, rest); }
int presv_puts(const char *text) { return presv_printf("%s\n", text); }
int presv_fputs(const char *text, FILE *to) { return presv_fprintf(to, "%s", text), 1; }
int presv_fputc(int byte, FILE *to) { return presv_fprintf(to, "%c", byte), byte & 255; }
int presv_putc(int byte, FILE *to) { return presv_fputc(byte, to); }
int presv_putchar(int byte) { return presv_fputc(byte, stdout); }

static int presv_may_allocate(void) { return presv_allocations++ != PRESV_FAILING_ALLOCATION; }
void *presv_malloc(size_t size) { return presv_may_allocate() ? malloc(size) : 0; }
void *presv_calloc(size_t count, size_t size) { return presv_may_allocate() ? calloc(count, size) : 0; }
void *presv_realloc(void *old, size_t size) { return presv_may_allocate() ? realloc(old, size) : 0; }
int presv_posix_memalign(void **to, size_t step, size_t size) { return presv_may_allocate() ? posix_memalign(to, step, size) : 12; }
void *presv_memalign(size_t step, size_t size) { void *to; return presv_posix_memalign(&to, step < 8 ? 8 : step, size) ? 0 : to; }
void *presv_aligned_alloc(size_t step, size_t size) { return presv_memalign(step, size); }
void *presv_polybench_alloc_data(unsigned long long count, int size) { return calloc(count, size); }
