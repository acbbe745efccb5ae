//! `-I`, `-D`, `--param` and `--assume`.

use presv_ir::Storage;
use presv_parser::{Options, c, load};

use crate::listing::{error_of, listing, lower, lower_with, unsupported};

fn with_sizes(names: &[&str]) -> Options {
    Options { size_macros: names.iter().map(|&name| name.to_owned()).collect(), ..Default::default() }
}

#[test]
fn headers_are_found_beside_their_includer_and_then_in_the_folders() {
    let root = tempfile::tempdir().unwrap();
    let files = [
        (
            "my src/main.c",
            "#include \"a.h\"\n#define NAME <a.h>\n#include NAME\n#include \"./a.h\"\nint f(void) { return A + B + C + D + E(2); }",
        ),
        ("my src/a.h", "#pragma once\nenum { A = 1 };"),
        ("first/a.h", "#include_next <a.h>\n#include \"b.h\""),
        ("first/b.h", "#define B 10"),
        ("second/a.h", "#if __has_include(<b.h>) && !__has_include(\"c.h\")\n#define C 100\n#endif"),
        ("loop.c", "#include \"loop.c\""),
    ];
    for (name, text) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let options = Options {
        include_dirs: vec![root.path().join("first"), root.path().join("second")],
        defines: vec!["D".to_owned(), "E(x)=x*1000".to_owned()],
        ..Default::default()
    };
    assert_eq!(listing(&load(&root.path().join("my src/main.c"), &options).unwrap()), "return 2112");
    assert!(
        load(&root.path().join("loop.c"), &options).unwrap_err().to_string().contains("limit of 200 files")
    );
}

#[test]
fn a_latin_1_string_keeps_its_bytes() {
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    std::fs::write(&file, b"/* caf\xE9 */ char *f(void) { return \"\xE9\xE8\"; }").unwrap();
    assert_eq!(listing(&load(file.path(), &Options::default()).unwrap()), r#"return "\xe9\xe8""#);
}

#[test]
fn a_size_macro_is_a_variable() {
    let source = "#if !defined(N) && !defined(M)\n#define N 500\n#define M (N + 1)\n#endif\nint a[M]; int f(void) { return a[N / 2]; }";
    let program = lower_with(source, &with_sizes(&["N"]));
    assert_eq!(listing(&program), "return a[N / 2]");
    assert_eq!(
        (program.variables[0].storage, program.show_type(&program.variables[1].ty)),
        (Storage::Size, "int[N + 1]".to_owned())
    );
}

#[test]
fn a_size_macro_cannot_be_taken_for_a_constant() {
    let sizes = with_sizes(&["N"]);
    assert!(error_of("#define N 5\n#if N > 4\n#endif", &sizes).contains("2:5: `#if` needs the value of `N`"));
    assert!(error_of("#define N 5\n#undef N\n#define N 6", &sizes).contains("`N` has two values"));
    assert!(error_of("void f(void) { N = 1; }", &sizes).contains("cannot be assigned"));
    assert_eq!(unsupported(&lower_with("enum { K = N }; int f(void) { return K; }", &sizes)).len(), 1);
}

#[test]
fn volatile_objects_are_plain_on_request() {
    let options = Options { plain_volatile: true, ..Default::default() };
    assert_eq!(
        listing(&lower_with("volatile int v; void f(void) { volatile int w = v; }", &options)),
        "w = v; return"
    );
}

#[test]
fn a_condition_reads_parameters_and_globals() {
    let program = lower("struct box { long size; } box; int n; void f(unsigned n, double *a) { int local; }");
    let read = |text| {
        let condition = c::condition(&program, program.function_named("f").unwrap(), "--assume", text);
        condition.map_or_else(|error| error.to_string(), |condition| program.show(&condition))
    };
    assert_eq!(read("n >= 100 && box.size < INT_MAX"), "n >= 100 && box.size < 2147483647");
    assert_eq!(read("n % 32"), "n % 32 != 0");
    assert_eq!(read("fabs(a[0]) < 1"), "abs(a[0]) < 1.0");
    assert_eq!(read("local > 0"), "--assume:1:1: `local` is not declared");
    assert_eq!(read("n = 1"), "--assume:1:1: a condition may not assign, or call anything but `math.h`");
    assert_eq!(read("n >"), "--assume:1:3: expected an expression before the end of the input");
}
