//! Runs programs as lowered blocks and as GCC's code, and compares what they pass to `show` and `real`.

use std::fmt::Write;
use std::process::Command;

use presv_exec::{Call, Code, Host, Limits, Memory, Reply, Stop, Thread, library};
use presv_ir::{Program, Trap, Value};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::listing::{lower, unsupported};

const DECLARATIONS: &str = "void show(int line, long value); void real(int line, double value);
#define SHOW(x) show(__LINE__, (long)(x))
#define REAL(x) real(__LINE__, (x))
#line 1
";

const PRINTING: &str = r#"#include <stdio.h>
#include <string.h>
void show(int line, long value) { printf("%d: %ld\n", line, value); }
void real(int line, double value) { long bits = 0; if (value == value) memcpy(&bits, &value, 8); show(line, bits); }
"#;

#[test]
fn conversions_and_literals() {
    check(include_str!("programs/conversions.c"));
}

#[test]
fn effects_and_their_order() {
    check(include_str!("programs/effects.c"));
}

#[test]
fn control_flow() {
    check(include_str!("programs/control.c"));
}

#[test]
fn arrays_pointers_and_structs() {
    check(include_str!("programs/memory.c"));
}

#[test]
fn initialisers() {
    check(include_str!("programs/initialisers.c"));
}

#[test]
fn unions_scopes_and_lifetimes() {
    check(include_str!("programs/unusual.c"));
}

#[test]
fn bit_fields() {
    check(include_str!("programs/bit_fields.c"));
}

/// The size, the alignment, and the bytes that storing to each member changes.
#[test]
fn random_layouts() {
    let mut random = SmallRng::seed_from_u64(1);
    let mut types =
        "typedef short loose __attribute__((aligned(1))); typedef int strict __attribute__((aligned(8)));\
        enum __attribute__((packed)) tiny { TINY = 200 }; typedef int half __attribute__((mode(HI)));\n"
            .to_owned();
    let mut uses = String::new();
    for case in 0..150 {
        let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
        let (pragma, keyword) =
            (pick(&["", "", "", "1", "2", "4"]), pick(&["struct", "struct", "struct", "union"]));
        let whole = pick(&["", "", "", "packed", "aligned(16)", "packed, aligned(sizeof(int))"]);
        let mut members = String::new();
        write!(uses, "{{ SHOW(sizeof(t{case})); SHOW(_Alignof(t{case}));").unwrap();
        for member in 0..5 {
            let own = pick(&["", "", "", "", "", "packed", "aligned(2)", "aligned(8)"]);
            let written = pick(&[
                "char @",
                "short @",
                "int @",
                "long @",
                "loose @",
                "strict @",
                "half @",
                "enum tiny @",
                "_Alignas(long) char @",
                "int @ : 3",
                "char @ : 7",
                "short @ : 9",
                "unsigned @ : 30",
                "long @ : 20",
                "long @ : 64",
                "int : 0",
                "int : 5",
            ]);
            write!(members, "{} __attribute__(({own})); ", written.replace('@', &format!("m{member}")))
                .unwrap();
            if written.contains('@') {
                write!(uses, " {{ static t{case} s; s.m{member} = -1; SHOW(hash(&s, sizeof s)); }}").unwrap();
            }
        }
        writeln!(uses, " }}").unwrap();
        writeln!(types, "#pragma pack(push, 0{pragma})\ntypedef {keyword} {{ {members}}} __attribute__(({whole})) t{case};\n#pragma pack(pop)").unwrap();
    }
    let hash = "unsigned hash(void *p, int n) { unsigned h = 0; while (n--) h = h * 31 + ((unsigned char *)p)[n]; return h; }";
    check(&format!("{types}{hash}\nint main(void) {{\n{uses}}}"));
}

#[test]
fn old_and_gnu_declarations() {
    check(include_str!("programs/declarations.c"));
}

#[test]
fn openmp_and_atomics_on_one_thread() {
    check(include_str!("programs/parallel.c"));
}

#[test]
fn a_file_preprocessed_with_the_systems_headers() {
    let folder = tempfile::tempdir().unwrap();
    let headers =
        "assert float limits math omp pthread sched stdint stdio stdlib string sys/time time unistd";
    let includes: String = headers.split(' ').map(|name| format!("#include <{name}.h>\n")).collect();
    let source = format!("{includes}{DECLARATIONS}{}", include_str!("programs/parallel.c"));
    std::fs::write(folder.path().join("test.c"), &source).unwrap();
    let text = output(Command::new("cc").current_dir(&folder).args(["-E", "-fopenmp", "test.c"]));
    let program = presv_parser::parse("test.i", &text, &Default::default()).unwrap();
    assert_eq!(interpret(&program, "main").unwrap(), natively(&source));
}

#[test]
fn the_macros_and_types_of_the_systems_headers() {
    check(include_str!("programs/headers.c"));
}

#[test]
fn random_expressions() {
    let mut random = SmallRng::seed_from_u64(1);
    let (mut kept, mut calls, mut expected) = (String::new(), String::new(), String::new());
    for case in 0..800 {
        let function = random_function(case, &mut random);
        // Undefined behaviour has no native result to compare with.
        match interpret(&lower(&format!("{DECLARATIONS}{function}")), &format!("f{case}")) {
            Ok(shown) => {
                kept += &function;
                calls += &format!("f{case}();");
                expected += &shown;
            }
            Err(stop) => {
                assert!(matches!(stop, Stop::Trap(trap) if trap != Trap::NotModelled), "{stop}: {function}")
            }
        }
    }
    assert!(kept.lines().count() > 500);
    compare(&expected, &natively(&format!("{DECLARATIONS}{kept}int main(void) {{ {calls} }}")), &kept);
}

fn random_function(case: usize, random: &mut SmallRng) -> String {
    let mut text = format!("void f{case}(void) {{ ");
    for (name, ty) in ["a", "b", "c"]
        .map(|name| (name, INTEGERS.choose(random).unwrap()))
        .into_iter()
        .chain([("x", &"float"), ("y", &"double")])
    {
        write!(text, "{ty} {name} = {}; ", CONSTANTS.choose(random).unwrap()).unwrap();
    }
    let (target, update) =
        (["a", "b", "x"].choose(random).unwrap(), ["=", "+=", "-=", "*=", "/="].choose(random).unwrap());
    let (first, second) = (random_expression(3, false, random), random_expression(2, true, random));
    writeln!(text, "show({case}, {first}); show({case}, sizeof({first})); real({case}, {target} {update} {second}); real({case}, {target}--); real({case}, {target}); }}").unwrap();
    text
}

const INTEGERS: [&str; 9] =
    ["_Bool", "char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "unsigned long"];
const CONSTANTS: [&str; 14] = [
    "0",
    "1",
    "2",
    "7",
    "-1",
    "-9",
    "200",
    "'\\377'",
    "70000",
    "3u",
    "0x80000000",
    "5L",
    "-1UL",
    "4294967296",
];

fn random_expression(depth: usize, floating: bool, random: &mut SmallRng) -> String {
    let leaves: &[&str] =
        if floating { &["a", "b", "x", "y", "0.1f", "2.5", "3"] } else { &["a", "b", "c", "a", "b", "c"] };
    let operators = if floating { "+ - * / < ==" } else { "+ - * / % << >> & | ^ < <= > >= == != && || ," };
    let operator = *operators.split(' ').collect::<Vec<_>>().choose(random).unwrap();
    let kind = if depth == 0 { random.random_range(0..2) } else { random.random_range(0..10) };
    let [first, second, third] = [(); 3]
        .map(|()| if kind < 2 { String::new() } else { random_expression(depth - 1, floating, random) });
    match kind {
        0 => (*leaves.choose(random).unwrap()).to_owned(),
        1 => format!("({})", [leaves, &CONSTANTS].choose(random).unwrap().choose(random).unwrap()),
        2 => format!(
            "({}({first}))",
            ["-", "!", "+", if floating { "(float)" } else { "~" }].choose(random).unwrap()
        ),
        3 => format!("(({})({first}))", INTEGERS.choose(random).unwrap()),
        4 => format!("({first} ? {second} : {third})"),
        5 => format!("({first} < {second} ? {first} : {second})"),
        6 => format!("({first} {operator} {second} {} {third})", ["+", "*", "<"].choose(random).unwrap()),
        _ => format!("({first} {operator} {second})"),
    }
}

fn check(source: &str) {
    let whole = format!("{DECLARATIONS}{source}");
    let program = lower(&whole);
    assert_eq!(unsupported(&program).first().map(|found| &found.tokens), None);
    compare(&interpret(&program, "main").unwrap(), &natively(&whole), &format!("\n{source}"));
}

fn compare(ours: &str, theirs: &str, source: &str) {
    for (ours, theirs) in ours.lines().zip(theirs.lines()) {
        let number = ours.split(':').next().unwrap();
        let line = || {
            source
                .lines()
                .find(|line| line.contains(&format!("f{number}(")))
                .or(source.lines().nth(number.parse().unwrap()))
        };
        assert_eq!(ours, theirs, "{:?}", line());
    }
    assert_eq!(ours.lines().count(), theirs.lines().count());
    assert!(!ours.is_empty());
}

struct Printer(String);

impl Host for Printer {
    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        let value = match (call.name, call.arguments.get(1)) {
            ("show", _) => call.integer(1)?,
            ("real", Some(&(Value::Float(value), _))) => {
                if value.is_nan() {
                    0
                } else {
                    value.to_bits() as i64
                }
            }
            _ => return library::call(call, memory, self)?.ok_or(Stop::Unsupported),
        };
        writeln!(self.0, "{}: {value}", call.integer(0)?).unwrap();
        Ok(Reply::Done)
    }
}

fn interpret(program: &Program, function: &str) -> Result<String, Stop> {
    let (code, mut printer) = (Code::new(program), Printer(String::new()));
    let mut memory = code.memory()?;
    let mut thread = Thread::new(&code, &mut memory, program.function_named(function).unwrap(), &[])?;
    match thread.run(&code, &mut memory, &mut printer, &mut Limits::fuel(10_000_000)) {
        Err(stop) if function == "main" => panic!("{stop} at {}", program.locate(code.span(thread.site()))),
        ended => ended.map(|_| printer.0),
    }
}

fn natively(source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.c"), source).unwrap();
    std::fs::write(folder.path().join("printing.c"), PRINTING).unwrap();
    let flags = ["-std=gnu11", "-D_GNU_SOURCE", "-w", "-fpermissive", "-fopenmp", "-ffp-contract=off"];
    output(Command::new("cc").current_dir(&folder).args(flags).args(["test.c", "printing.c", "-lm"]));
    output(Command::new(folder.path().join("a.out")).env("OMP_NUM_THREADS", "1"))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
