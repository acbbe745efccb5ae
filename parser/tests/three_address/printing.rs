//! Printed code reads back as a program that runs the same and makes the same claims of parallelism.

use presv_flow::kernel::Kernel;
use presv_ir::{InstrKind, Program, VarId};

use crate::dumps::dump;
use crate::running::{compare, kernel};
use crate::{FUNCTIONS, paired, printed, read};

const PARALLEL: &str = "
static const short weights[2][3] = {{1}, {0, 0, -2}};
long f(int n, int size_t_, long a[n][3]) {
  long sum = 0, last = 0, i, goto_ = size_t_, Nan = 1;
#pragma omp parallel for reduction(+: sum) lastprivate(last) firstprivate(Nan) schedule(static, 2)
  for (i = 0; i < n; i++) {
    long row[n + 1];
    row[i] = last = a[i][2] % 100 * weights[1][2] + Nan;
    sum += i && a[i - 1][0] > 0 ? row[i] / i : -1;
  }
#pragma omp parallel num_threads(2)
  {
#pragma omp sections nowait
    {
#pragma omp section
      { int i = 1; goto_ = i; }
#pragma omp section
      { int i = 2; last -= i; }
    }
#pragma omp barrier
#pragma omp critical(name)
    sum++;
  }
#pragma omp simd safelen(4)
  for (int j = 0; j < n; j++) a[j][1] = j;
  return sum + last + goto_;
}";

pub const STRUCTS: &str = "
struct point { int x; struct { short tag[2]; }; long y; } corners[3] = {[1].y = 5}, origin;
int _1, ord, $n, x_EXPR;
static int counted(void) { static int count = 3; return count++; }
long f(int n) { origin.tag[1] = ord++; corners[n & 1].x = _1 + $n; return corners[1].y + x_EXPR + counted(); }";

fn text_of(source: &Program, function: &str) -> String {
    printed(source, &kernel(source, function))
}

fn check(source: &Program, original: &Kernel) {
    let (text, name) = (printed(source, original), &original.function().name);
    let reread = kernel(&read("printed.tac", &text), name);
    compare(original, &reread).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    assert_eq!(claims(original), claims(&reread), "{text}");
}

/// The constructs, each with the types of the variables in its clauses.
fn claims(kernel: &Kernel) -> Vec<String> {
    let used = kernel.variables();
    let types = |variables: &[VarId]| {
        let mut types: Vec<_> = variables
            .iter()
            .filter(|var| used.contains(var))
            .map(|&var| kernel.program()[var].cell_type())
            .collect();
        types.sort();
        types
    };
    let markers = kernel
        .body()
        .instrs()
        .filter_map(|instr| if let InstrKind::Marker(marker) = instr.kind { Some(marker) } else { None });
    let mut claims: Vec<_> = markers
        .map(|marker| match marker.construct().map(|id| &kernel.body()[id]) {
            Some(one) => {
                let reductions: Vec<_> = one.reductions.iter().map(|reduction| reduction.op).collect();
                format!(
                    "{:?} {:?} {:?} {} {reductions:?}",
                    one.kind,
                    types(&one.private),
                    types(&one.counters),
                    one.last_private.len()
                )
            }
            None => "barrier".to_owned(),
        })
        .collect();
    claims.sort();
    claims
}

#[test]
fn kernels_from_c_and_from_dumps_read_back() {
    let (source, dumped) = paired(("a.c", FUNCTIONS), ("a.tac", &dump(FUNCTIONS, &["-O1"], "optimized")));
    for program in [source, dumped] {
        program
            .defined_functions()
            .flat_map(|id| Kernel::new(&program, id))
            .for_each(|kernel| check(&program, &kernel));
    }
}

#[test]
fn parallel_constructs_read_back() {
    let source = read("a.c", PARALLEL);
    assert!(claims(&kernel(&source, "f")).len() > 20);
    check(&source, &kernel(&source, "f"));
    let source = read("a.tac", "goto a; goto b; a: x = x + 1; goto e; b: y = y * 2; e: return x - y;");
    check(&source, &kernel(&source, "kernel"));
}

#[test]
fn structs_and_reserved_names_read_back() {
    let source = read("a.c", STRUCTS);
    check(&source, &kernel(&source, "f"));
    let text = text_of(&source, "f");
    for part in [
        "struct point size 16 align 8 { int x @ 0;",
        "int $_1;",
        "origin.$1.tag[1] = ",
        "static int counted.count = 3;",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn several_printed_functions_make_one_file() {
    let source = read("a.c", FUNCTIONS);
    let names = ["globals", "constant_store", "histogram", "choose", "talks", "twice", "uses_helper"];
    let together = read("printed.tac", &names.map(|name| text_of(&source, name)).join("\n"));
    for name in names {
        compare(&kernel(&source, name), &kernel(&together, name)).unwrap();
    }
}

#[test]
fn each_operator_has_a_statement_unless_it_may_be_skipped() {
    let text =
        text_of(&read("a.c", "int f(int x, int a[4]) { return x && a[x + 1] > 0 ? x * x - 1 : 0; }"), "f");
    assert!(text.contains("_2 = _1 && (a[x + 1] > 0);"), "{text}");
    let text = text_of(&read("a.c", "void f(int x, int a[4]) { a[x + 1] = x * x - 1; }"), "f");
    assert!(text.contains("  _1 = x + 1;\n  _2 = x * x;\n  _3 = _2 - 1;\n  a[_1] = _3;\n"), "{text}");
}
