//! The paper's dialect: forks, headerless files, and what is refused.

use presv_ir::{InstrKind, Marker, Program};
use presv_parser::Options;

use crate::running::result;
use crate::{paired, read, unsupported};

/// The markers in the order of the blocks: `(` and `)` for a fork, `[` and `]` for a branch.
fn forks(program: &Program) -> String {
    let body = program[program.function_named("kernel").unwrap()].body.as_ref().unwrap();
    let signs = body.instrs().filter_map(|instr| match instr.kind {
        InstrKind::Marker(Marker::Enter(_)) => Some('('),
        InstrKind::Marker(Marker::Leave(_)) => Some(')'),
        InstrKind::Marker(Marker::Begin(..)) => Some('['),
        InstrKind::Marker(Marker::End(..)) => Some(']'),
        _ => None,
    });
    signs.collect::<String>().replace("((", "(").replace("))", ")")
}

fn parameters(program: &Program) -> Vec<&str> {
    let function = &program[program.defined_functions().next().unwrap()];
    function.parameters.iter().map(|&var| program[var].name.as_str()).collect()
}

#[test]
fn programs_give_their_results_and_their_forks() {
    let cases: &[(&str, &[i64], i64, &str)] = &[
        // The paper's Figure 1(b).
        (
            "int k,j,i;\n<bb2>: i = 1;j = 1;\ngoto <bb3>;\ngoto <bb5>;\n<bb3>: i = i + 1;\n<bb4>:\nif (i <= 9) goto <bb3>;\n\
             else goto <bb7> ;\n<bb5>: j = j + 1;\n<bb6>:\nif (j <= 9) goto <bb5>;\nelse goto <bb7>;\n<bb7>: k = i + j; return k;",
            &[],
            20,
            "([][])",
        ),
        ("int x; if (x > 0) goto a; goto b; a: return 1; b: return 2;", &[5], 1, ""),
        ("int x; if (x > 0) goto a; goto b; a: return 1; b: return 2;", &[0], 2, ""),
        (
            "int a, b, c; goto p; goto q; goto r; p: a = 1; goto e; q: b = 2; goto e; r: c = 4; e: return a + b + c;",
            &[0, 0, 0],
            7,
            "([][][])",
        ),
        // An inner fork with its own join, and one that shares the outer join.
        (
            "a = 0; b = 0; c = 0; goto p; goto q; p: goto r; goto s; r: a = 1; goto j; s: b = 2; j: a = a + b; goto e; q: c = 4; e: return a + c;",
            &[],
            7,
            "([([][])][])",
        ),
        (
            "a = 0; b = 0; c = 0; goto p; goto q; p: goto r; goto s; r: a = 1; goto e; s: b = 2; goto e; q: c = 4; e: return a + b + c;",
            &[],
            7,
            "([([][])][])",
        ),
        // Both branches may pass through `s`, and then it runs twice.
        (
            "n = 0; goto p; goto q; p: if (x) goto s; goto e; q: if (x) goto s; goto e; s: n = n + 1; e: return n;",
            &[1],
            2,
            "([][])",
        ),
        (
            "s = 0; t = 0; top: goto p; goto q; p: s = s + 1; goto j; q: t = t + 2; j: if (s < n) goto top; return t;",
            &[3],
            6,
            "([][])",
        ),
        (
            "char c = 100; int a[3]; a[1] = c + c; /* promoted */ return a[1] * -2 + 010 + 0x10; // as in C",
            &[],
            -376,
            "",
        ),
        ("unsigned u = 1; return (u - 2 > 0) + (-1 < 1u) + 2 * MAX_EXPR <u, 3> + (int) 2.9;", &[], 9, ""),
        ("int x; switch (x) <default: d, case 1 ... 3: a> a: return 1; d: return 0;", &[3], 1, ""),
        (
            "int x; <bb 2>: <bb 3>:\n# a = PHI <1(2), b(3)>\n# b = PHI <2(2), a(3)>\nx = x - 1; if (x > 0) goto <bb 3>; return a;",
            &[2],
            2,
            "",
        ),
        ("\u{feff}int x;\r\n#pragma scop\r\nreturn x;\r\n", &[4], 4, ""),
    ];
    for (text, arguments, expected, shape) in cases {
        let program = read("a.tac", text);
        assert_eq!(
            (result(&program, "kernel", arguments), forks(&program).as_str()),
            (*expected, *shape),
            "{text}"
        );
    }
}

#[test]
fn the_inputs_are_what_some_path_reads_first() {
    let program = read("a.tac", "int t, b, a, c; t = a; if (t) goto skip; b = 1; skip: c = b; return c;");
    assert_eq!(parameters(&program), ["b", "a"]);
}

#[test]
fn a_headerless_file_takes_its_parameters_from_the_other_side() {
    let cases: &[(_, _, _, &[&str], &[&str])] = &[
        ("int a, b; return a - b;", "b.tac", "int b, a; return a - b;", &["a", "b"], &["a", "b"]),
        ("int a, b; return a;", "b.tac", "int a, b; return b;", &["a", "b"], &["a", "b"]),
        ("int a, n; return a - n;", "b.tac", "int m, a; return a - m;", &["a", "n"], &["a", "m"]),
        (
            "int b, a; return a - b;",
            "b.c",
            "int f(int a, int unused, int b) { return a - b; }",
            &["a", "unused", "b"],
            &["a", "unused", "b"],
        ),
        ("int y, x; return x - y;", "b.c", "int f(int a, int b) { return b - a; }", &["y", "x"], &["a", "b"]),
        ("int g, n; g = g + n;", "b.c", "int g; void f(int n) { g += n; }", &["n"], &["n"]),
        (
            "int n; double a[n]; a[0] = a[n - 1];",
            "b.c",
            "void f(int n, double a[n]) { a[0] = a[n - 1]; }",
            &["n", "a"],
            &["n", "a"],
        ),
    ];
    for (text, name, other, ours, theirs) in cases {
        let (original, transformed) = paired(("a.tac", text), (name, other));
        assert_eq!((&parameters(&original)[..], &parameters(&transformed)[..]), (*ours, *theirs), "{text}");
        let name = |program: &Program| program[program.defined_functions().next().unwrap()].name.clone();
        assert_eq!(name(&original), name(&transformed));
    }
}

#[test]
fn an_unknown_directive_has_no_model() {
    for text in [
        "int f (int x) {\n#pragma omp parallel for\nreturn x; }",
        "int x;\n#pragma omp parallel for\nreturn x;",
    ] {
        let program = read("a.tac", text);
        let name = &program[program.defined_functions().next().unwrap()].name;
        assert!(unsupported(&program, name).is_some_and(|gap| gap.parallel));
    }
}

#[test]
fn bad_input_is_refused_at_its_place() {
    let deep = format!("x = {}1;", "-~".repeat(1500));
    let long = format!("x = 1{};", " + x".repeat(3000));
    // Each fork reaches the next through both of its branches, and may skip it.
    let doubling: String = (0..40).map(|k| format!("f{k}: goto a{k}; goto b{k}; a{k}: if (x) goto e; goto f{0}; b{k}: if (x) goto e; goto f{0};\n", k + 1)).collect();
    let cases = [
        ("", "1:1: the file holds no statement"),
        ("int x;\nx = ;", "2:5: unexpected `;`"),
        ("x = 1", "1:6: the statement ends too soon"),
        ("x = 1 ` 2;", "1:7: unexpected character ```"),
        ("x = 1; /* open", "1:8: the comment never ends"),
        ("x = 99999999999999999999;", "1:5: `99999999999999999999` is not a number"),
        ("x = 1;\ngoto <bb9>;", "2:1: the label <bb9> is not defined"),
        ("a: x = 1; a: x = 2;", "1:11: the label a is defined twice"),
        ("int x, x; x = 1;", "1:8: `x` is declared twice"),
        ("double x; y = x % 2;", "1:15: `%` does not apply to double"),
        ("int f () { return y; }", "1:19: `y` is not declared"),
        ("int f () { return 1;", "1:5: `f` lacks its closing brace"),
        ("goto a; goto b; a: return 1; b: return 2;", "1:1: the branches of this fork never join"),
        ("goto a; goto b; a: goto a; b: return 2;", "never join"),
        ("f: goto a; goto b; a: if (x) goto f; goto e; b: y = 1; e: return 0;", "comes back to this fork"),
        ("int n; int a[n]; n = n + 1; a[0] = 1;", "`n` is an extent, yet it changes"),
        ("void f () {\n#pragma enter(c) parallel\nreturn;\n}", "3:1: this jump enters or leaves"),
        ("void f () {\n#pragma leave(c)\n}", "2:1: the markers of constructs must nest"),
        (
            ";; Function f (f)\nvoid f ()\n{\n  <bb 2> :\n  goto <bb 7>; [INV]\n}\n",
            "5:3: the label <bb7> is not defined",
        ),
        (";; Function f (f)\nvoid f ()\n{\n  <bb 2> :\n", "2:6: `f` lacks its closing brace"),
        (&deep, "nesting limit of 2000"),
        (&long, "nesting limit of 2000"),
        (&(doubling + "f40: e: return 0;"), "forks are past the limit"),
    ];
    for (text, message) in cases {
        let error =
            presv_parser::parse("a.tac", text, &Options::default()).map(drop).expect_err(text).to_string();
        assert!(error.contains(message), "{error}");
    }
}
