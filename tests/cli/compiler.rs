//! The program is the one that the user's compiler sees, under the user's flags.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Run, Scratch};
use crate::{check, run, with};

const HALF: &str = "#include <stdlib.h>\nint f(int n) { return n / 2; }";

fn checking(scratch: &Scratch) -> std::process::Command {
    let mut command = scratch.command(env!("CARGO_BIN_EXE_presv"));
    command.args(["check", "a.c", "b.c"]).env("XDG_CACHE_HOME", scratch.path("cache"));
    command
}

#[test]
fn only_the_branch_that_is_compiled_counts() {
    for (header, condition, flags) in [
        ("stdlib.h", "BYTE_ORDER != BIG_ENDIAN", ""),
        ("limits.h", "NAME_MAX == 255", ""),
        ("stddef.h", "__has_builtin(__builtin_expect) && __has_include(<sys/mman.h>)", ""),
        ("stddef.h", "defined __SIZEOF_INT128__ && defined _OPENMP && !defined __AVX2__", ""),
        (
            "stddef.h",
            "__AVX2__ && __OPTIMIZE__ && A == 2",
            "-O2 -mavx2 -DA=2 -Wall -Werror -MD -MF a.d -c a.c -o a.o",
        ),
        ("limits.h", "CHAR_MIN == 0 && !defined _OPENMP", "-funsigned-char -fno-openmp"),
    ] {
        let file = |live, dead| {
            format!(
                "#include <{header}>\nint f(int n) {{\n#if {condition}\nreturn n ^ {live};\n#else\nreturn n ^ {dead};\n#endif\n}}"
            )
        };
        check(&file(1, 2), &file(1, 3), &["--cflags", flags], "equivalent");
        check(&file(1, 2), &file(3, 2), &["--cflags", flags], "not-equivalent");
    }
}

#[test]
fn a_library_function_has_the_type_that_its_header_gives() {
    let days = "#include <unistd.h>\nlong f(void) { @ id = gethostid(); return id / 86400; }";
    check(&with(days, "long"), &with(days, "long long"), &[], "equivalent");
    check(&with(days, "long"), &with(days, "int"), &[], "not-equivalent");
}

#[test]
fn a_flag_that_has_no_model_is_refused() {
    for (flags, cause) in [
        ("-m32", "a 64-bit `long`"),
        ("-O2 -ffast-math", "--reassociate"),
        ("-Ofast", "--reassociate"),
        ("-fpack-struct=2", "no model of C under `-fpack-struct=2`"),
        ("-fshort-wchar", "`wchar_t`"),
        ("-mfpmath=387", "excess precision"),
        ("-fno-such-flag", "-fno-such-flag"),
        ("-I", "`-I` needs a value"),
        ("'-DA", "a quote is never closed"),
    ] {
        let run = run(HALF, HALF, &["--cflags", flags]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{flags}: {run:#?}");
    }
    check(HALF, HALF, &["--cflags", "-ffast-math -fno-fast-math"], "equivalent");
}

#[test]
fn pragmas_count_unless_openmp_is_off() {
    let racy = "void f(int n, int *s) {\n@\nfor (int i = 0; i < n; i++) *s ^= i; }";
    let (original, transformed) = (with(racy, ""), with(racy, "#pragma omp parallel for"));
    check(&original, &transformed, &["--cflags", "-O2"], "race");
    check(&original, &transformed, &["--cflags", "-fno-openmp"], "equivalent");
}

#[test]
fn the_compiler_is_the_one_in_cc_as_it_is_now() {
    let scratch = Scratch::with(&[
        ("a.c", "int f(int n) { return n ^ VALUE; }"),
        ("b.c", "int f(int n) { return n ^ 1; }"),
    ]);
    for (value, code) in [(1, 0), (2, 1)] {
        scratch.write("own-cc", format!("#!/bin/sh\nexec cc -DVALUE={value} \"$@\"\n"));
        std::fs::set_permissions(scratch.path("own-cc"), PermissionsExt::from_mode(0o755)).unwrap();
        assert_eq!(Run::of(checking(&scratch).env("CC", "./own-cc")).code, code);
        assert_eq!(Run::of(checking(&scratch).env("CC", format!("cc -DVALUE={value}"))).code, code);
    }
    let run = Run::of(checking(&scratch).env("CC", "./absent"));
    assert!(run.code == 2 && run.stderr.contains("cannot run the C compiler `./absent`"), "{run:#?}");
}

#[test]
fn the_cache_may_be_shared_or_unwritable() {
    let scratch = Scratch::with(&[("a.c", HALF), ("b.c", HALF)]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(Run::of(&mut checking(&scratch)).code, 0));
        }
    });
    assert!(std::fs::read_dir(scratch.path("cache/presv")).unwrap().count() > 1);
    let run = Run::of(checking(&scratch).env("XDG_CACHE_HOME", scratch.path("a.c")));
    assert_eq!((run.code, &run.stderr[..]), (0, ""));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let c = "int größe; // note\nint f(int n) { return n + größe; }\n";
    let tac = "int größe; // note\nint f (int n)\n{\n#pragma scop\nreturn n + größe;\n}\n";
    for (name, text) in [("b.c", c), ("b.tac", tac)] {
        let scratch = Scratch::with(&[("a.c", &c.replace('ö', "\\u00f6").replace('ß', "\\U000000DF"))]);
        let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        for saved in [
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            marked.into_bytes(),
            text.replace('\n', "\r").into_bytes(),
        ] {
            scratch.write(name, saved);
            let run = scratch.presv(&["check", "a.c", name]);
            assert_eq!(run.code, 0, "{run:#?}");
        }
        scratch.write(name, utf16(text, u16::to_le_bytes));
        assert!(scratch.presv(&["check", "a.c", name]).stderr.contains("UTF-16"));
    }
}
