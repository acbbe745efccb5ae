//! GCC's dumps: what has a model runs as its C source does, and what has none says so.

use std::process::Command;

use presv_ir::{Scalar, Type};

use crate::running::{compare, kernel, result};
use crate::{FUNCTIONS, paired, read, unsupported};

/// The dump of one pass, from the GCC on this machine.
pub fn dump(source: &str, flags: &[&str], pass: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.c"), source).unwrap();
    let mut gcc = Command::new("gcc");
    // Some systems harden by default, which replaces calls, and some targets fuse operations.
    gcc.args(["-w", "-S", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-ffp-contract=off", "-fsigned-char"]);
    let status =
        gcc.args(flags).args([&format!("-fdump-tree-{pass}=dump"), "a.c"]).current_dir(&folder).status();
    assert!(status.expect("these tests need GCC").success());
    std::fs::read_to_string(folder.path().join("dump")).unwrap()
}

fn check_against_source(flags: &[&str], pass: &str) {
    let (source, dumped) = paired(("a.c", FUNCTIONS), ("a.tac", &dump(FUNCTIONS, flags, pass)));
    let names: Vec<_> =
        source.defined_functions().filter(|&id| source[id].exported).map(|id| &source[id].name).collect();
    let (mut faults, mut gaps) = (Vec::new(), Vec::new());
    for name in &names {
        match unsupported(&dumped, name) {
            Some(gap) => gaps.push(format!("{name}: {}", gap.what)),
            None => faults.extend(
                compare(&kernel(&source, name), &kernel(&dumped, name))
                    .err()
                    .map(|fault| format!("{name}: {fault}")),
            ),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    // Another version of GCC may write a few things that have no model.
    assert!(gaps.len() <= if is_gcc_12() { 0 } else { names.len() / 5 }, "{gaps:#?}");
}

fn is_gcc_12() -> bool {
    Command::new("gcc").arg("-dumpversion").output().unwrap().stdout.starts_with(b"12")
}

#[test]
fn unoptimised_dumps_run_as_their_source() {
    check_against_source(&["-O0"], "cfg");
}

#[test]
fn optimised_dumps_run_as_their_source() {
    check_against_source(&["-O1"], "optimized");
    check_against_source(&["-O2", "-fno-tree-vectorize"], "optimized");
}

#[test]
fn debug_statements_and_line_numbers_change_nothing() {
    check_against_source(&["-Os", "-g", "-fno-tree-vectorize"], "optimized-lineno");
}

/// A dump of one function.
fn function(header: &str, body: &str) -> String {
    let lines: Vec<_> = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    format!(";; Function f (f, funcdef_no=0)\n\n{header}\n{{\n{}}}\n", lines.concat())
}

#[test]
fn what_has_no_model_is_named() {
    let cases = [
        ("int f (int x)", "<bb 2> :\n_1 = CSWTCH.3[x_2(D)];\nreturn _1;", "table"),
        ("int f (struct p * q)", "<bb 2> :\n_1 = q->x;\nreturn _1;", "struct field"),
        ("int f ()", "<bb 2> :\n_1 = point.x;\nreturn _1;", "struct field"),
        ("void f ()", "vector(4) int v;\n<bb 2> :\nreturn;", "vector"),
        ("void f ()", "<bb 2> :\nport ={v} 1;\nreturn;", "volatile"),
        ("int f (int x)", "int y;\nint y;\n<bb 2> :\ny = x;\nreturn y;", "several variables"),
        ("int f (unsigned int x)", "<bb 2> :\n_1 = __builtin_popcount (x);\nreturn _1;", "popcount"),
        (
            "int f (int * a, int * b)",
            "int * p;\n<bb 2> :\np = a;\np = b;\n_1 = *p;\nreturn _1;",
            "several objects",
        ),
        ("int f (int * a, sizetype k)", "<bb 2> :\n_1 = a + k;\n_2 = *_1;\nreturn _2;", "between two cells"),
        ("float f (int * a)", "<bb 2> :\n_1 = MEM[(float *)a];\nreturn _1;", "both as"),
        ("void f (int * a)", "<bb 2> :\nMEM <unsigned long> [(int *)a] = 4294967297;\nreturn;", "both as"),
        (
            "void f (int * a, int * b)",
            "<bb 2> :\nMEM <int[4]> [(int *)a] = MEM <int[4]> [(int *)b];\nreturn;",
            "whole array",
        ),
        ("void f (float * a)", "<bb 2> :\n*a = 1065353216;\nreturn;", "constant"),
        ("long int f (int * a)", "<bb 2> :\n_1 = (long int) a;\nreturn _1;", "address"),
        ("void f (int * a)", "<bb 2> :\nkept = a;\nreturn;", "stored"),
        ("_Bool f (int * a)", "<bb 2> :\n_1 = a == 0B;\nreturn _1;", "null"),
        ("double f (double x)", "<bb 2> :\n_1 = MIN_EXPR <x, 0.0>;\nreturn _1;", "MIN_EXPR"),
        ("long double f ()", "<bb 2> :\nreturn 1.00000000000000000010842e+0;", "constant"),
        ("void f ()", "<bb 2> :\ng.0_1 = g;\n_2 = g.0_1 / 2;\ng = _2;\nreturn;", "`g`, whose type"),
        ("void f ()", "<bb 2> :\ng.0_1 = g;\n_2 = g.0_1 + 255;\ng = _2;\nreturn;", "`g`, whose type"),
        ("void f ()", "<bb 2> :\ng = 255;\ng.0_1 = g;\n_2 = g.0_1 + 1;\ng = _2;\nreturn;", "`g`, whose type"),
        ("int f ()", "<bb 2> :\n_1 = m[1][2];\nreturn _1;", "neither file states"),
        ("int f ()", "<bb 2> :\n_1 = _setjmp (0B);\nreturn _1;", "setjmp"),
    ];
    for (header, body, named) in cases {
        let text = function(header, body);
        let (program, _) = paired(("a.tac", &text), ("b.tac", &text));
        let what = unsupported(&program, "f").map(|gap| &gap.what);
        assert!(what.is_some_and(|what| what.contains(named)), "{what:?} for\n{text}");
    }
}

#[test]
fn a_global_takes_its_type_from_wherever_it_is_stated() {
    let silent = function("void f ()", "<bb 2> :\ng.0_1 = g;\n_2 = g.0_1 + 1;\ng = _2;\nreturn;");
    let stating = function("void f ()", "unsigned char _1;\n<bb 2> :\n_1 = g;\nreturn;");
    let declared = format!("unsigned char g;\n{silent}");
    let pairs = [
        (("a.tac", silent.as_str()), ("b.tac", stating.as_str())),
        (("a.tac", &silent), ("b.c", "unsigned char g; void f(void) {}")),
        (("a.tac", &declared), ("b.tac", &silent)),
    ];
    for (original, transformed) in pairs {
        let (program, _) = paired(original, transformed);
        let global = program.variables.iter().find(|variable| variable.name == "g").unwrap();
        assert_eq!(global.ty, Type::Scalar(Scalar::Int { bits: 8, signed: false }));
        assert_eq!(unsupported(&program, "f"), None);
    }
}

#[test]
fn a_type_that_one_side_only_assumed_is_not_lent_to_the_other() {
    let stores = function("void f ()", "<bb 2> :\ng = 1;\nreturn;");
    let halves = function("void f ()", "<bb 2> :\ng.0_1 = g;\n_2 = g.0_1 / 2;\ng = _2;\nreturn;");
    let (original, transformed) = paired(("a.tac", &stores), ("b.tac", &halves));
    assert!(unsupported(&original, "f").is_none() && unsupported(&transformed, "f").is_some());
}

#[test]
fn a_local_that_hides_a_global_in_use_has_no_model() {
    let source = "int g; int f(int x) { g = x; { int g = 2; return g; } }";
    let (_, dumped) = paired(("a.c", source), ("b.tac", &dump(source, &["-O0"], "cfg")));
    assert!(unsupported(&dumped, "f").is_some());
}

#[test]
fn a_call_that_may_stand_for_another_has_no_model() {
    for (body, level) in [(r#"printf("a\n"); printf("%s\n", "a");"#, "-O0"), ("putchar(c);", "-O2")] {
        let source = format!("#include <stdio.h>\nvoid f(int c) {{ {body} }}");
        let (_, dumped) = paired(("a.c", &source), ("b.tac", &dump(&source, &[level], "optimized")));
        assert!(unsupported(&dumped, "f").is_some(), "{body}");
    }
}

#[test]
fn the_same_text_with_a_hidden_table_is_not_the_same_code() {
    let text = function("int f (int x)", "<bb 2> :\n_1 = CSWTCH.3[x_2(D)];\nreturn _1;");
    let (original, transformed) = paired(("a.tac", &text), ("b.tac", &text));
    assert_ne!(unsupported(&original, "f").unwrap().tokens, unsupported(&transformed, "f").unwrap().tokens);
}

#[test]
fn a_conversion_to_bool_keeps_the_lowest_bit() {
    let program =
        read("a.dump", &function("int f (int x)", "<bb 2> :\n_1 = (_Bool) x;\n_2 = (int) _1;\nreturn _2;"));
    assert_eq!([2, 3].map(|x| result(&program, "f", &[x])), [0, 1]);
}

#[test]
fn integers_of_odd_widths_wrap() {
    let body = "<unnamed-unsigned:3> _1;\n<unnamed-unsigned:3> _2;\n<bb 2> :\n\
        _1 = (<unnamed-unsigned:3>) x_4(D);\n_2 = _1 + 5;\n_3 = (int) _2;\nreturn _3;";
    assert_eq!(result(&read("a.dump", &function("int f (int x)", body)), "f", &[12]), 1);
}

#[test]
fn an_inlined_helper_is_not_missed() {
    let source = "static int h(int x) { return x + 1; } int f(int x) { return h(x); }";
    let (original, _) =
        paired(("a.tac", &dump(source, &["-O0"], "cfg")), ("b.tac", &dump(source, &["-O2"], "optimized")));
    assert_eq!(
        ["h", "f"].map(|name| original[original.function_named(name).unwrap()].exported),
        [false, true]
    );
}
