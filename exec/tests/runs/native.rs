//! Each function gives the same bits in the interpreter as natively.

use std::process::Command;

use presv_exec::Recorder;
use presv_ir::Value;

use super::{HEADERS, parse, run};

const SHARED: &str = "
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
    "float s = 0; for (int i = 1; i < 50; i++) s += 1.0f / i * s + 0.1f; return s;",
    "double s = 0.1;\n#pragma omp parallel for reduction(+:s)\nfor (int i = 1; i < 30; i++) s += 1.0 / i;\nreturn s;",
    "int m = 7;\n#pragma omp parallel for reduction(max:m)\nfor (int i = 0; i < 5; i++) m = i;\nreturn m;",
];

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
    let bodies: Vec<_> = BODIES.iter().map(|body| body.to_string()).chain(sweeps).collect();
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
