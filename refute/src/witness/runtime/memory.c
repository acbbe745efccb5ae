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

#ifdef __SANITIZE_ADDRESS__
void __asan_poison_memory_region(void const volatile *, size_t);
const char *__asan_default_options(void) { return "detect_stack_use_after_return=1:detect_leaks=0"; }
#endif
const char *__ubsan_default_options(void) { return "halt_on_error=1"; }

static char *presv_page(const char *at) { return (char *)((size_t)at / PRESV_PAD * PRESV_PAD); }

/* Blocks lie in order, each before a page that ends any overrun. Pages cost nothing until they are used.
   Distinct values around a block show a stray write. Under the sanitizer, any access to them does. */
static void presv_allocate(int block, const char *name, long low, long high, int skew) {
  static char *next[2];
  if (!next[presv_side]) next[presv_side] = mmap(0, PRESV_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (next[presv_side] == MAP_FAILED) perror("no room for the input"), _exit(2);
  char *memory = next[presv_side] + ((low + skew) & 63);
  presv_block b = {name, memory + PRESV_PAD - low, low, high, PRESV_PAD};
  presv_blocks[presv_side][block] = b;
  next[presv_side] = presv_page(b.start + high + 3 * PRESV_PAD);
  mprotect(next[presv_side] - PRESV_PAD, PRESV_PAD, PROT_NONE);
#ifdef __SANITIZE_ADDRESS__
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

static void presv_protect(int block) {
  presv_block b = presv_blocks[presv_side][block];
  char *first = presv_page(b.start + b.low);
  mprotect(first, b.start + b.high - first, PROT_READ);
}

/* The input did not come from `malloc`. What is freed of it is overwritten, or else forbidden. */
void presv_free(void *at) {
  presv_block *b = presv_blocks[presv_side];
  while (b->name && (!at || b->start != at)) b++;
  if (!b->name) return free(at);
  if (b->freed++) presv_end("frees memory twice", 0);
  memset(b->start, 0xdd, b->high < 1 << 20 ? b->high : 1 << 20);
#ifdef __SANITIZE_ADDRESS__
  __asan_poison_memory_region(b->start, b->high);
#endif
}

static void presv_compare_padding(void) {
  for (presv_block *a = presv_blocks[0], *b = presv_blocks[1]; a->name; a++, b++)
    if (b->freed > a->freed) presv_fail("the transformed side frees %s", a->name);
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
static void presv_fill(int block, long low, long high, int type, int is_bool, unsigned long long seed, long row) {
  presv_block b = presv_blocks[presv_side][block];
  for (long offset = low, size = type & 255; offset + size <= high; offset += size) {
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
static void presv_compare(int block, long low, long high, int type, int rank, const long *cells) {
  presv_block a = presv_blocks[0][block], b = presv_blocks[1][block];
  if (high <= low || !memcmp(a.start + low, b.start + low, high - low)) return;
  for (long offset = low, size = type & 255; offset + size <= high; offset += size) {
    if (presv_same(presv_load(a.start + offset, type), presv_load(b.start + offset, type))) continue;
    char name[512];
    long cell = offset / size, used = snprintf(name, 256, "%.200s", a.name);
    for (int k = 0; k < rank && k < 10; cell %= cells[k++]) used += sprintf(name + used, "[%ld]", cell / cells[k]);
    presv_compare_cell(name, block, offset, type);
  }
}
