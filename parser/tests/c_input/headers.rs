//! The system's headers: all that they declare can be used, and their macros give plain calls.

use std::collections::BTreeSet;
use std::process::{Command, Output};

use itertools::Itertools;
use presv_parser::Options;

use crate::listing::{listing, lower, lower_with};

const HEADERS: &str = "assert complex ctype dirent errno fcntl fenv inttypes locale math netdb omp poll pthread regex \
    semaphore setjmp signal stdatomic stdio stdlib string sys/mman sys/socket sys/stat sys/wait threads time unistd wchar";
const HARDENED: &str = "-O2 -D_FORTIFY_SOURCE=2 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64";

fn under(flags: &str) -> Options {
    Options { flags: flags.parse().unwrap(), ..Options::default() }
}

fn cc(text: &str, flags: &str) -> Output {
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    std::fs::write(&file, text).unwrap();
    Command::new("cc")
        .args(["-w", "-fopenmp"])
        .args(flags.split_whitespace())
        .arg(file.path())
        .output()
        .unwrap()
}

fn preprocessed(text: &str, flags: &str) -> String {
    String::from_utf8(cc(text, &format!("-E {flags}")).stdout).unwrap()
}

#[test]
fn every_name_that_the_compiler_finds_in_them_is_found() {
    let includes = HEADERS.split(' ').map(|name| format!("#include <{name}.h>\n")).join("");
    let whole = preprocessed(&includes, &format!("-P {HARDENED}"));
    let words = whole.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect_vec();
    let words =
        words.into_iter().filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic())).collect_vec();
    let keywords = ["struct", "union", "enum", "if", "else", "while", "do", "for", "return", "sizeof"];
    let tags = words
        .iter()
        .tuple_windows()
        .filter(|(word, _)| **word == "struct")
        .map(|(_, tag)| format!("sizeof(struct {tag})"));
    let names = words
        .iter()
        .filter(|word| !keywords.contains(word))
        .map(|word| format!("sizeof(__typeof__({word}) *)"));
    let uses = names
        .chain(tags)
        .unique()
        .enumerate()
        .map(|(at, it)| format!("void f{at}(void) {{ {it}; }}\n"))
        .collect_vec();

    let log = cc(
        &format!("{includes}#line 1\n{}", uses.concat()),
        &format!("-fsyntax-only -fno-builtin -ftrack-macro-expansion=0 {HARDENED}"),
    );
    let log = String::from_utf8_lossy(&log.stderr);
    let refused: BTreeSet<usize> = log
        .lines()
        .filter_map(|line| line.split(':').nth(1)?.parse().ok().filter(|_| line.contains("error")))
        .collect();
    let valid =
        uses.iter().zip(1..).filter(|(_, line)| !refused.contains(line)).map(|(text, _)| text).collect_vec();
    assert!(valid.len() > 2000, "{log}");
    lower_with(&format!("{includes}{}", valid.into_iter().join("")), &under(HARDENED));
    lower(&whole);
}

#[test]
fn what_the_file_does_not_use_is_not_in_the_program() {
    let program = lower(
        "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\nint f(void) { return fflush(stderr); }",
    );
    assert_eq!(program.functions.iter().map(|function| &function.name).collect_vec(), ["fflush", "f"]);
    assert_eq!(program.variables.iter().filter(|variable| variable.is_static()).count(), 1);
    assert_eq!(program.sources.files().iter().filter(|file| !file.text().is_empty()).count(), 1);
}

#[test]
fn the_librarys_macros_and_inline_functions_are_plain_calls() {
    let cases = [
        ("ctype", "return isdigit(*s) + tolower(*s);", "int isdigit(int), tolower(int);"),
        ("stdlib", "return atoi(s);", "int atoi(const char *);"),
        (
            "stdio",
            "putchar(1); return printf(s) + sscanf(s, s);",
            "int putchar(int), printf(char *, ...), sscanf(char *, char *, ...);",
        ),
        ("string", "memcpy(s, s + 1, 1); return 0;", ""),
        (
            "assert",
            "assert(s); return 0;",
            "void __assert_fail(char *);\n#define assert(c) (c ? (void)0 : __assert_fail(#c))",
        ),
        ("stdatomic", "return atomic_load(s);", "#define atomic_load(p) __atomic_load_n(p, 5)"),
    ];
    for (header, code, plain) in cases {
        let function = format!("int f(char *s) {{ {code} }}");
        let (source, expected) =
            (format!("#include <{header}.h>\n{function}"), listing(&lower(&format!("{plain}\n{function}"))));
        for flags in ["", "-std=c11", HARDENED] {
            assert_eq!(listing(&lower_with(&source, &under(flags))), expected, "{flags}");
            assert_eq!(listing(&lower(&preprocessed(&source, flags))), expected, "-E {flags}");
        }
    }
}

#[test]
fn a_type_of_the_users_with_a_librarys_name_is_the_users() {
    let source = "typedef struct { int count; } sem_t; int f(sem_t *s) { return s->count; }";
    assert_eq!(listing(&lower(source)), "return s[0].count");
}

#[test]
fn the_built_in_functions_have_the_compilers_types() {
    let mut text = String::new();
    for (names, ty) in
        include_str!("../../src/c/lower/builtins.txt").lines().filter_map(|line| line.split_once(": "))
    {
        let (result, parameters) = ty.trim_end_matches(')').split_once('(').unwrap();
        let arguments =
            parameters.split(", ").filter(|it| !matches!(*it, "" | "...")).map(|_| "0").join(", ");
        for name in names.split(' ') {
            let fits =
                format!("__builtin_types_compatible_p(__typeof__(__builtin_{name}({arguments})), {result})");
            text += &format!("_Static_assert(__has_builtin({name}) && {fits}, \"{name}\");\n");
        }
    }
    let output = cc(&text, "-fsyntax-only");
    assert!(output.status.success() && !text.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
}
