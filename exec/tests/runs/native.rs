//! Each function gives the same bits in the interpreter as natively.

use std::process::Command;

use presv_exec::Recorder;
use presv_ir::Value;

use super::{HEADERS, parse, run};

const SHARED: &str = "
#include <ctype.h>
#include <stdarg.h>
typedef unsigned __int128 wide;
struct odd { unsigned long a : 40; long b : 35; unsigned long c : 33; } odd;
wide limits[] = {-1, {5}, (wide)3 << 100};
static __int128 negated(__int128 x) { return -x; }
static double weigh(va_list l) { return va_arg(l, double) * 3; }
static double gather(int n, ...) { va_list l, m; va_start(l, n); double s = *va_arg(l, char *); va_copy(m, l);
  while (n--) s += weigh(l), s -= va_arg(l, int); return s + va_arg(m, double) + va_arg(l, long); }
static int format(char *to, const char *how, ...) { va_list l; va_start(l, how); return vsnprintf(to, 9, how, l); }
struct node { char tag; double weight; struct node *next; short pair[2]; };
union pun { float real; unsigned whole; unsigned char bytes[4]; };
int table[2][3] = {{1, 2, 3}, {4}}, *middle = &table[0][2];
const char *words[] = {\"alpha\", \"beta\"};
double big[2000][2000];
static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static int next(void) { static int count = 10; return count++; }
static int twice(int x) { return 2 * x; }
static void swap(int *a, int *b) { int t = *a; *a = *b; *b = t; }
static double trace(int n, int m, double a[n][m]) { double s = 0; for (int i = 0; i < n; i++) s += a[i][i % m]; return s; }
";

const BODIES: &[&str] = &[
    "return fibonacci(15);",
    "int a = next(); return a * 100 + next();",
    "int a = 1, b = 2; swap(&a, &b); return a * 10 + b;",
    "int (*g)(int) = twice; return g(21);",
    "return *middle * 100 + table[1][0] * 10 + table[1][2] + words[1][2];",
    "big[1999][1999] = 0.25; return big[1999][1999] + big[1000][3];",
    "int n = 3, m = 2; double a[n][m]; for (int i = 0; i < n * m; i++) a[i / m][i % m] = i * 0.1; return trace(n, m, a);",
    "struct node *head = 0; for (int i = 1; i < 5; i++) { struct node *n = malloc(sizeof *n); n->weight = 1.0 / i; n->next = head; head = n; }
     double s = 0; while (head) { struct node *n = head; s = s * 3 + n->weight; head = n->next; free(n); } return s;",
    "struct node a = {'x', 2.5, 0, {7, -8}}, b; b = a; b.pair[0]++; return b.tag + b.weight * b.pair[1] + a.pair[0] * b.pair[0];",
    "union pun p; p.real = 1.5f; p.bytes[0] = 1; return p.whole + (double)p.real;",
    "int a[6] = {1, 2, 3, 4, 5, 6}; memmove(a + 1, a, 4 * sizeof *a); memset(a, 1, 3); return a[0] + a[4] * 0.5 + a[5] * 0.125;",
    "long *p = calloc(4, sizeof *p); p[1] = 5; p = realloc(p, 64); p[7] = 2; return p[0] + p[1] * p[7] + (&p[7] - p);",
    "void *p; posix_memalign(&p, 64, 80); double (*rows)[2] = p; rows[4][1] = 3; return ((double *)p)[9];",
    "char s[8]; strcpy(s, \"-42x\"); return atoi(s) + 100.0 * strlen(s) + (strcmp(s, \"-42x\") == 0);",
    "int a[3] = {5, 6, 7}, *p = a, s = 0; while (p < a + 3) s = s * 10 + *p++; return s;",
    "unsigned char c = 250; short h = 32767; unsigned u = 3; c += 10; h++; return c + h + (double)(u - 4) + (-1 < u);",
    "int a = -7; return a / 2 * 1000 + a % 3 * 100 + (a >> 1) + (1ul << 63) / 3.0;",
    "long double x = 3, y = 0.25; return x < y ? 0 : (x * y - 7 + x) / 4;",
    "long double s = 0.1L; for (int i = 1; i < 50; i++) s += -s / (i + 2) + 1.0L / i; return (s - (double)s) * 1e20 + (long)(s * 1e17L) % 1000;",
    "long double x = 0xfffffffffffffff1ul; return (double)(x - 0x1p64L) + (float)(x / 7) / 1e18 + (x + 1 > x) + 0x1.8p-2f;",
    "return gather(2, \"a\", 1.5f, (char)2, 0.25, -7, 1L << 40);",
    "char s[9]; int n = format(s, \"%s=%03d%c%ld\", \"k\", 7, '!', 123456L); return n * 1000 + s[3] + s[7] * 0.5 + s[8];",
    "char s[16] = \"ab\"; strcat(s, \"c=d\"); strncat(s, \"=efg\", 2); return (strchr(s, '=') - s) + 10 * (strrchr(s, '=') - s) + 100 * strspn(s, \"ba\")
        + 1000 * (strstr(s, \"d=\") - s) + 1e4 * strnlen(strdup(s), 9) + 1e5 * !memchr(s, 'e', 6) + 1e6 * strcspn(s, \"d\");",
    "char s[6] = \"xxxxx\"; strncpy(s, \"ab\", 4); return s[1] + s[3] + 1000 * s[4] + 0.5 * (stpcpy(s, \"q\") - s);",
    "double s = 0; for (int c = -1; c < 256; c++) s = s * 0.99 + isalpha(c) + isspace(c) + ispunct(c) + isprint(c) + isxdigit(c) + isalnum(c) + toupper(c); return s;",
    "volatile int v = 3; int *volatile p = 0; int a = v++; v <<= 2; return a * 100 + v + !p;",
    "return (double)limits[0] / 1e30 + (long)limits[1] + (long)(limits[2] >> 99) + sizeof(struct { char c; wide w; });",
    "float s = 0; for (int i = 1; i < 50; i++) s += 1.0f / i * s + 0.1f; return s;",
    "double s = 0.1;\n#pragma omp parallel for reduction(+:s)\nfor (int i = 1; i < 30; i++) s += 1.0 / i;\nreturn s;",
    "int m = 7;\n#pragma omp parallel for reduction(max:m)\nfor (int i = 0; i < 5; i++) m = i;\nreturn m;",
];

/// Over the words `x` and `y`, the wide `a`, `b`, `s` and `t`, a count `n`, and the bit-fields of `odd`.
const ON_INTEGERS: &str = "a + b; a - b; a * b; a / (b | 1); a % (b >> n | 1); s / (t >> n | 1); s % (t | 1); a << n; a >> n; s >> n; \
    ~a ^ (b & s | t); -a; negated(s >> 1); (s >> 1) + (t >> 1); (s >> 65) * (t >> 65); (__int128)(long)x * y; (int)x + a; \
    (a < b) + 2 * (s < t) + 4 * (s >= b) + 8 * (a == (wide)s) + 16 * !(a >> n) + 32 * (t <= (long)x); \
    n & 1 ? s : (int)x; a && b >> n ? a : y; (a += y, a *= b, a++); (x -= a, x /= b >> 100 | 1); (unsigned long)((double)a / 0x1p70); \
    (long)((float)s / 0x1p70f); odd.a + 1; odd.a * odd.c; odd.a << n % 40; -odd.a; ~odd.c; odd.a - y; odd.a > -1; odd.b / 3 + odd.c; \
    odd.b >> 3; (odd.b >> 1) - 5; odd.a++ + 1u; odd.c -= x >> 40; odd.a | odd.b; \
    __builtin_popcountl(x) + 100 * __builtin_popcount(y) + 10000 * __builtin_parity(x); __builtin_clz(x >> n % 64 | 1); \
    __builtin_clzll(x >> n % 64 | 1); __builtin_ctzl(x << n % 64 | 1ul << 63); __builtin_ffs(x << n % 64); \
    __builtin_bswap64(x) ^ __builtin_bswap32(y) ^ __builtin_bswap16(x); (n = __builtin_mul_overflow(x >> n % 64, y, &x), x + n); \
    (n = __builtin_sub_overflow((long)x, y, (long *)&y), y + n); (x = __builtin_sadd_overflow(x, y, &n), 2 * x + n); \
    (x = __builtin_mul_overflow((unsigned)x, (int)y >> n % 32, &n), 2 * x + n)";

const UNARY: [&str; 22] = [
    "sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos",
    "atan", "sinh", "cosh", "tanh", "floor", "ceil", "round", "rint", "trunc",
];
const BINARY: [&str; 8] = ["pow", "atan2", "hypot", "fmod", "fmin", "fmax", "fdim", "copysign"];

#[test]
fn results_match_native_code() {
    // Every bit of every value reaches the hash.
    let sweep = |call: String| {
        format!(
            "unsigned long hash = 0, bits; for (int i = 1; i < 400; i++) {{ double x = i / 133.3 - 1, y = 5 - i * 0.021, r = {call};
             if (r == r) memcpy(&bits, &r, 8), hash = hash * 31 + bits, hash ^= hash >> 40; }} return hash >> 12;"
        )
    };
    let calls = UNARY.map(|name| (name, "x")).into_iter().chain(BINARY.map(|name| (name, "x, y")));
    let sweeps = calls
        .flat_map(|(name, operands)| ["", "f"].map(|suffix| sweep(format!("{name}{suffix}({operands})"))));
    let on_integers = ON_INTEGERS.split("; ").map(|expr| format!(
            "unsigned long hash = 0, seed = 1; for (int i = 0; i < 260; i++) {{ seed = seed * 6364136223846793005 + 1;
             unsigned long x = seed ^ seed >> 29, y = i % 5 ? x * x ^ x >> 7 : -(i % 3); int n = i % 128;
             wide a = (wide)x << 64 | y, b = i % 4 ? (wide)y << 64 | seed : a + i % 3; __int128 s = a, t = b; odd.a = y; odd.b = x; odd.c = y;
             wide r = ({expr}); hash = (hash * 31 + (unsigned long)r) * 31 + (unsigned long)(r >> 64); hash ^= hash >> 40; }} return hash >> 12;"
));
    let bodies: Vec<_> =
        BODIES.iter().map(|body| body.to_string()).chain(sweeps).chain(on_integers).collect();
    let functions: String =
        bodies.iter().enumerate().map(|(k, body)| format!("double f{k}(void) {{\n{body}\n}}\n")).collect();
    let text = SHARED.to_owned() + &functions;

    let folder = tempfile::tempdir().unwrap();
    let prints: String = (0..bodies.len()).map(|k| format!("printf(\"%.17g\\n\", f{k}());\n")).collect();
    std::fs::write(folder.path().join("all.c"), format!("{HEADERS}{text}int main(void) {{\n{prints}}}\n"))
        .unwrap();
    let build = Command::new("cc")
        .current_dir(&folder)
        .args(["-w", "-fopenmp", "-ffp-contract=off", "all.c", "-lm"])
        .status();
    assert!(build.unwrap().success());
    let output =
        Command::new(folder.path().join("a.out")).env("OMP_THREAD_LIMIT", "1").output().unwrap().stdout;
    let expected: Vec<f64> =
        String::from_utf8(output).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(expected.len(), bodies.len());

    let program = parse(&text);
    for (k, body) in bodies.iter().enumerate() {
        assert_eq!(
            run(&program, &format!("f{k}"), &mut Recorder::default()),
            Ok(Some(Value::Float(expected[k]))),
            "{body}"
        );
    }
}
