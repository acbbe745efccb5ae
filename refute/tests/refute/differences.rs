//! Every difference here is also shown by its witness, which passes once the two files are the same.

use std::process::Command;
use std::time::Duration;

use presv_ir::{Pair, Program, Value, VarId};
use presv_parser::Options;
use presv_proof::problem::{Hint, Rules};
use presv_refute::{Difference, Effort, Findings, Subject, search};

use super::{parse, words};

/// The transformed text is the original with `from` replaced by `to`.
#[derive(Clone, Copy, Default)]
pub(super) struct Case {
    original: &'static str,
    from: &'static str,
    to: &'static str,
    size_macro: Option<&'static str>,
    inputs: &'static [&'static str],
    observed: &'static [&'static str],
    hint: Option<(&'static str, i64)>,
    assumption: Option<&'static str>,
    reassociate: bool,
    strict_overflow: bool,
    no_alias: bool,
    is_brief: bool,
}

pub(super) fn case(original: &'static str, from: &'static str, to: &'static str) -> Case {
    assert!(original.contains(from));
    Case { original, from, to, ..Case::default() }
}

impl Case {
    pub(super) fn assuming(self, condition: &'static str) -> Case {
        Case { assumption: Some(condition), ..self }
    }

    /// Only short runs are made.
    pub(super) fn briefly(self) -> Case {
        Case { is_brief: true, ..self }
    }

    pub(super) fn strictly(self) -> Case {
        Case { strict_overflow: true, ..self }
    }

    pub(super) fn without_aliasing(self) -> Case {
        Case { no_alias: true, ..self }
    }

    fn texts(self) -> Pair<String> {
        Pair {
            original: self.original.to_owned(),
            transformed: self.original.replacen(self.from, self.to, 1),
        }
    }

    fn search(self) -> Option<Difference> {
        self.findings(if self.is_brief { Effort::Sample } else { Effort::Thorough }).difference
    }

    pub(super) fn findings(self, effort: Effort) -> Findings {
        let mut options = Options::default();
        options.size_macros.extend(self.size_macro.map(String::from));
        let programs = Pair { original: "a.c", transformed: "b.c" }
            .zip(self.texts())
            .map(|(name, text)| parse(name, &text, &options));
        let var = |program: &Program, name: &str| {
            VarId::new(program.variables.iter().position(|var| var.name == name).unwrap())
        };
        let locals = |names: &[&str]| {
            names.iter().map(|name| programs.as_ref().map(|program| var(program, name))).collect()
        };
        let Case { reassociate, strict_overflow, no_alias, .. } = self;
        let functions = programs
            .as_ref()
            .map(|program| program.function_named("f").or(program.function_named("main")).unwrap());
        let condition = |text| {
            presv_parser::c::condition(&programs.original, functions.original, "--assume", text).unwrap()
        };
        let subject = Subject {
            programs: programs.as_ref(),
            functions,
            shared_locals: locals(self.inputs),
            observed_locals: locals(self.observed),
            ignored: vec!["scratch".to_owned()],
            observed: Vec::new(),
            conditions: Vec::new(),
            assumptions: self.assumption.into_iter().map(condition).collect(),
            rules: Rules {
                reassociate,
                strict_overflow,
                no_alias,
                ..Rules::within(Duration::from_secs(600))
            },
        };
        let hint = self.hint.map(|(name, value)| Hint {
            scalars: vec![(var(&programs.original, name), Value::Int(value))],
            ..Hint::default()
        });
        search(&subject, &programs.original, hint.as_slice(), effort)
    }

    /// For a difference that no witness has to show.
    #[track_caller]
    pub(super) fn shows(self, expected: &str) -> Difference {
        let difference = self.search().expect("a difference");
        let said = words(difference.explanation());
        assert!(said.contains(expected), "{said}");
        difference
    }

    #[track_caller]
    pub(super) fn differs(self, expected: &str) {
        let difference = self.shows(expected);
        let said = words(difference.explanation());
        let (folder, texts) = (tempfile::tempdir().unwrap(), self.texts());
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let passes = |flags: &[&str]| {
            let build = Command::new("cc")
                .current_dir(&folder)
                .args(["-w", "-fopenmp", "witness.c", "-lm"])
                .args(flags)
                .output()
                .unwrap();
            assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
            Command::new(folder.path().join("a.out"))
                .env("ASAN_OPTIONS", "detect_leaks=0")
                .output()
                .unwrap()
                .status
                .success()
        };
        write("witness.c", &difference.witness(Pair { original: "a.c", transformed: "b.c" }).unwrap());
        write("a.c", &texts.original);
        write("b.c", &texts.transformed);
        let flags: &[&str] = if passes(&[]) { &["-fsanitize=address"] } else { &[] };
        assert!(flags.is_empty() || !passes(flags), "the witness shows nothing of: {said}");
        write("b.c", &format!("/* again */\n{}", texts.original));
        assert!(passes(flags), "the witness fails on the original alone");
    }

    #[track_caller]
    pub(super) fn agrees(self) {
        assert_eq!(self.search().map(|difference| words(difference.explanation())), None);
    }
}

#[test]
fn the_input_is_the_smallest_found() {
    case("int f(int n) { return n; }", "return n", "return n > 40 ? 0 : n")
        .differs("`f` returns 0 instead of 41 when n = 41");
    case("double f(double x) { return x; }", "return x", "return x + 0.0")
        .differs("returns 0.0 instead of -0.0 when x = -0.0");
    Case { hint: Some(("n", 7919)), ..case("int f(int n) { return 1; }", "1", "n * 13L != 102947") }
        .differs("when n = 7919");
}

#[test]
fn a_cell_comes_with_its_cause() {
    const PREFIX: &str = "void f(int n, double a[n]) {\n for (int i = 1; i < n; i++)\n a[i] += a[i - 1];\n}";
    case(PREFIX, "i = 1; i < n; i++", "i = n - 1; i > 0; i--")
        .differs("reversed: a.c:3 (i = 1) writes a[1] before a.c:3 (i = 2) reads it");
    case(PREFIX, "i < n", "i < n - 1")
        .differs("a.c:3 (i = 1) writes a[1] in the original, and that instance never runs");
    case(PREFIX, "i++)", "i++) for (int k = 0; k < 2; k++)").differs("repeats an instance");
    case(PREFIX, "i - 1", "0").differs("reads a[0] where a.c:3 (i = 2) reads a[1]");
}

#[test]
fn a_new_trap_is_a_difference() {
    case("int f(int a, int b) { return a; }", "return", "int q = a / b; return")
        .differs("divides by zero when a = 0, b = 0");
    case("void f(int n, int a[n]) { for (int i = 0; i < n; i++) a[i] = 0; }", "<", "<=")
        .differs("a[0] is out of bounds");
    case("int f(unsigned x, int n) { return n > 31 || n < 0 ? 0 : x << n; }", "n > 31 || n < 0 ? 0 :", "")
        .differs("a shift out of range");
    case(
        "int f(double x) { return x > -9 && x < 9 ? (int)x : 0; }",
        "x > -9 && x < 9",
        "!(x <= -9 || x >= 9)",
    )
    .differs("conversion out of range");
    case("int f(int *p) { return p[0]; }", "return", "int q = p[1]; return").differs("p[1] is out of bounds");
    case("int f(int n) { while (n > 1) n -= 2; return n; }", "n -= 2", "n -= n == 900 ? 0 : 2")
        .differs("never stops when n = 900");
}

#[test]
fn inputs_outside_the_claim_are_no_evidence() {
    case("int f(int a, int b) { return a / b; }", "a / b", "b ? a / b : 7").agrees();
    case("int f(int a) { return a + 1 > a; }", "a + 1 > a", "a != 2147483647").agrees();
    case("int f(int i, int a[2][2]) { return a[0][i]; }", "[i]", "[i & 1]").agrees();
    case("int f(int i) { int a[2]; a[0] = 1; return a[i & 1]; }", "a[i & 1]", "1").agrees();
    case("void f(int scratch[1], int out[1]) { out[0] = 1; }", "out[0]", "scratch[0] = out[0]").agrees();
}

#[test]
fn rounding_is_no_evidence_where_the_order_is_open() {
    const SUM: &str =
        "double f(double s, double a[9]) {\nfor (int i = 0; i < 9; i++) s += a[i];\nreturn s; }";
    case(SUM, "a[i];", "a[8 - i];").differs("`f` returns");
    Case { reassociate: true, ..case(SUM, "a[i];", "a[8 - i];") }.agrees();
    Case { reassociate: true, ..case(SUM, "i = 0", "i = 1") }.differs("`f` returns");
    case(SUM, "for", "#pragma omp parallel for reduction(+:s)\nfor").agrees();
    case(SUM, "for", "#pragma omp parallel for reduction(*:s)\nfor").differs("`f` returns");
}

#[test]
fn inputs_reach_through_pointers_and_globals() {
    case("void f(int n, double **a) { for (int i = 0; i < n; i++) a[i][i] += a[0][i]; }", "a[0]", "a[i]")
        .differs("leaves a[1][1]");
    const STRUCTS: &str = "enum { ONE = 1 }; typedef struct body { char tag; float mass; int *count; } body;
        static inline int next(int x) { return x + ONE; }\nvoid f(body *p) { p->mass *= 2; *p->count = next(p->tag); }";
    case(STRUCTS, "*= 2", "+= 2").differs("leaves p->mass");
    case(STRUCTS, "+ ONE", "- ONE").differs("leaves p->count[0]");
    case(
        "extern int limit; double a[2000][2000]; void f(void) { if (limit > 2) a[1999][7] += 1; }",
        "> 2",
        "> 3",
    )
    .differs("when limit = 3");
    case("const int k[2] = {3, 4}; int f(void) { return k[1]; }", "k[1]", "4").agrees();
}

#[test]
fn a_struct_argument_is_a_copy() {
    const BY_VALUE: &str =
        "struct pair { int x, y; }; struct pair f(struct pair p) { struct pair q = {p.y, p.x}; return q; }";
    case(BY_VALUE, "p.x", "-p.x").differs("leaves _result.y");
    case(BY_VALUE, "return", "p.x = 0; return").agrees();
}

#[test]
fn calls_are_observed_in_order() {
    const CONSOLE: &str = "#include <stdio.h>\n#include <stdlib.h>\nint main(int argc, char **argv) {
        int x; scanf(\"%d\", &x); if (argc > 1 && atoi(argv[1]) > 2) exit(1); printf(\"%d %s\\n\", x + rand() % 9, \"done\"); }";
    case(CONSOLE, "x + ", "x - ").differs("calls printf(");
    case(CONSOLE, "> 2", "> 3").differs("makes the extra call rand() when argc = 2");
    case(CONSOLE, "exit(1)", "return 1").agrees();
    Case { inputs: &["x"], ..case(CONSOLE, "scanf(\"%d\", &x);", "int y = x; scanf(\"%d\", &y); x = y;") }
        .agrees();
    const DEVICE: &str = "int level; int poll(int), send(double *);
        int f(int n) { double b[2] = {n, 1}; int before = level; poll(n); send(b); return before; }";
    case(DEVICE, "poll(n);", "").differs("calls send(&b) instead of poll(0)");
    case(DEVICE, "return before", "return level").differs("change exported globals");
    case(DEVICE, "{n, 1}", "{n, 2}").differs("read 2.0 instead of 1.0");
}

#[test]
fn a_witness_reaches_size_macros_and_locals() {
    const SIZED: &str = "#define N 64\ndouble a[N];\nvoid f(void) { for (int i = 0; i < N; i++) a[i] += 1; }";
    Case { size_macro: Some("N"), ..case(SIZED, "i < N", "i < N / 2 * 2") }.differs("when N = 1");
    const LOCALS: &str = "void main() {\n int a, b[2], out = 0, all[2], t;\n t = a + b[1]; if (t == 12) out = t; all[0] = 1; all[1] = t; }";
    let locals = |from, to| Case { inputs: &["a", "b"], observed: &["out", "all"], ..case(LOCALS, from, to) };
    locals("out = t", "out = -t").differs("leaves out = -12 instead of 12");
    locals("all[1] = t", "all[1] = a").differs("leaves all[1]");
}
