//! Input within the limits is read, and input past one is refused by its name. The tests' threads
//! have small stacks, so these also show that nothing depends on the caller's.

use presv_parser::{Options, parse};

use crate::listing::error_of;

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

/// `first`, and then `count` lines in which `@` is the line's number and `$` the number before.
fn chain(first: &str, line: &str, count: usize) -> String {
    let lines =
        (1..=count).map(|at| line.replace('@', &at.to_string()).replace('$', &(at - 1).to_string()) + "\n");
    format!("{first}\n{}", lines.collect::<String>())
}

fn in_function(body: &str) -> String {
    format!("int g(int); int f(int a, int *p, double x) {{ {body} }}")
}

#[test]
fn depth_is_limited() {
    type Shape = (fn(usize) -> String, usize, &'static str);
    let shapes: [Shape; 12] = [
        (|n| in_function(&format!("return {};", nested("(", "a", ")", n))), 1_990, "2000 levels"),
        (|n| in_function(&format!("return {};", nested("g(p[", "a", "])", n))), 990, "2000 levels"),
        (|n| in_function(&nested("for (;a;) {", "a--;", "}", n)), 1_990, "2000 levels"),
        (|n| in_function(&format!("return {};", nested("({", "a", ";})", n))), 990, "2000 levels"),
        (|n| in_function(&format!("return a{};", " + a".repeat(n))), 9_900, "10000 levels"),
        (|n| in_function(&format!("if (a{}) a = 0;", " && g(a)".repeat(n))), 9_900, "10000 levels"),
        (|n| in_function(&format!("return {}a;", "a ? 1 : ".repeat(n))), 9_900, "10000 levels"),
        (|n| in_function(&format!("{};", "if (a) a++; else ".repeat(n))), 9_900, "10000 levels"),
        (|n| format!("int {}p;", "*".repeat(n)), 1_990, "2000 levels"),
        (|n| chain("struct s0 { int a; };", "struct s@ { struct s$ a; };", n), 1_990, "2000 levels"),
        (|n| format!("#if {}\n#endif", nested("(", "1", ")", n)), 1_990, "2000 levels"),
        (
            |n| chain("#define I(x) x\n#define M0 ;", "#define M@ I(M$)", n) + &format!("M{n}"),
            1_990,
            "2000 levels",
        ),
    ];
    for (shape, allowed, limit) in shapes {
        parse("test.c", &shape(allowed), &Options::default()).unwrap();
        let error = error_of(&shape(3 * allowed), &Options::default());
        assert!(error.contains(limit), "{error}");
    }
}

#[test]
fn growth_is_limited() {
    let cases = [
        (format!("#define MANY(x) {}\nMANY({})", "x ".repeat(4_000), "a ".repeat(4_000)), "10000000 tokens"),
        (format!("#define P(x) x ## x\n#define D(x) P(x)\n{}", nested("D(", "a", ")", 60)), "4096 bytes"),
        (format!("#define Q(x) #x\n#define S(x) Q(x)\n{}", nested("S(", "a", ")", 60)), "16 MiB"),
        (
            format!(
                "#define SQ(x) ((x) * (x))\n{}",
                in_function(&format!("return {};", nested("SQ(", "1 + x + 1", ")", 60)))
            ),
            "operations",
        ),
        (
            chain("struct s0 { int a; };", "struct s@ { struct s$ a, b; };", 40)
                + "void f(void) { struct s40 s = {0}; }",
            "operations",
        ),
        ("int a[] = {[0 ... 1000000000] = 1};".to_owned(), "operations"),
    ];
    for (source, limit) in cases {
        let error = error_of(&source, &Options::default());
        assert!(error.contains(limit), "{error}");
    }
}
