struct inner { int a[2]; char name[4]; };
struct outer { int first; struct inner in[2]; union { long wide; char narrow; }; double last; };

const int base = 4;
int plain[5] = {1, 2}, derived = base * 2 + sizeof(int), *into = &plain[1], *past = plain + 2;
int elided[][3] = {1, 2, 3, 4, {5}, 6, 7};
int placed[] = {[4] = 1, 2, [1] = 3, 4, [4] = 9, [7 ... 9] = 6};
struct outer nested = {1, 2, 3, "ab", {{4}, {'x'}}, 5, 6};
struct outer named = {.in[1].a[1] = 1, 120, 121, 122, 0, 2, .first = 3, .in[0] = {7, 8}, .in[0] = {9}, .narrow = 4, 0.5};
char word[] = "hi", exact[2] = "hi", braced[] = {"abc"}, table[][3] = {"a", "bc"};
const char *words[] = {"one", "two"};
int *literal = (int[]){5, 6};
extern int later[];
int later[3] = {[2] = 1};
int tentative; int tentative = 3; int tentative;

void dump(struct outer *o) {
  SHOW(o->first); SHOW(o->wide); REAL(o->last);
  for (int i = 0; i < 2; i++) { SHOW(o->in[i].a[0]); SHOW(o->in[i].a[1]); SHOW(o->in[i].name[0]); SHOW(o->in[i].name[3]); }
}

int main(void) {
  SHOW(plain[1]); SHOW(plain[4]); SHOW(derived); SHOW(*into); SHOW(past - into); SHOW(sizeof elided); SHOW(elided[1][1]); SHOW(elided[2][1]);
  SHOW(sizeof placed); for (int i = 0; i < 10; i++) SHOW(placed[i]);
  dump(&nested); dump(&named);
  SHOW(sizeof word); SHOW(exact[1]); SHOW(sizeof braced); SHOW(table[1][1]); SHOW(words[1][2]); SHOW(literal[1]); SHOW(sizeof later); SHOW(tentative);

  for (int pass = 1; pass < 3; pass++) {
    int local[100] = {pass, [50] = pass * 2}, full[2] = {pass, pass + 1}, scalar = {pass};
    struct inner part = {{pass}, "q"};
    struct outer whole = {pass, {part, [1].name = "r"}, .last = pass};
    char text[8] = "ab";
    SHOW(local[50]); SHOW(local[99]); SHOW(full[1]); SHOW(scalar); SHOW(text[7]); dump(&whole);
    local[99] = 5; text[7] = 1; whole.in[1].a[0] = 9;
    SHOW(((int[]){pass, 8})[0]); SHOW((struct inner){.a[1] = pass}.a[1]);
  }
}
