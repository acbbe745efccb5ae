struct flags { unsigned on : 1; int level : 5; unsigned : 3; unsigned wide : 20; _Bool seen : 1; char tail; };
struct __attribute__((packed)) frame { char kind; unsigned length : 27; int delta : 32; unsigned long whole : 64; };
union both { unsigned low : 4; int all : 9; };
enum colour { RED, GREEN, BLUE };
struct pixel { enum colour colour : 2; struct { signed char up : 3, down : 3; }; };

struct flags defaults = {1, -7, 1000000, 5, 'x'};
static struct frame frames[2] = {[1] = {.delta = -2, .length = -1}};

int main(void) {
  SHOW(defaults.on); SHOW(defaults.level); SHOW(defaults.wide); SHOW(defaults.seen); SHOW(defaults.tail);
  SHOW(frames[1].length); SHOW(frames[1].delta); SHOW(frames[1].whole); SHOW(frames[0].delta);
  struct flags f = {.level = 15}, *p = &f;
  SHOW(f.level++); SHOW(f.level); SHOW(--p->level); SHOW(p->level += 20); SHOW(f.on); SHOW(f.wide);
  SHOW(f.wide = -1); SHOW(f.wide - 2000000 < 0); SHOW(f.seen = 2); SHOW(f.on = 2); SHOW(f.level);
  SHOW(f.wide >>= 3); SHOW(f.level = 3.9); REAL(f.level * 0.5);
  struct flags copy = f;
  SHOW(copy.wide); SHOW(copy.level); SHOW(copy.seen);
  int at = 0;
  frames[at++].whole = 0xfedcba9876543210;
  SHOW(at); SHOW(frames[0].whole); SHOW(frames[0].delta); SHOW(frames[0].whole > 0);
  union both u = {0};
  u.all = -3;
  SHOW(u.low); SHOW(u.all);
  struct pixel dot = {BLUE, {3, 4}};
  SHOW(dot.colour); SHOW(dot.up); SHOW(dot.down); SHOW(dot.colour - 3 < 0);
  return 0;
}
