//! Invalid input is refused with its place and its cause.

use presv_parser::Options;

use crate::listing::error_of;

#[test]
fn each_error_has_its_place_and_cause() {
    let cases = [
        ("int f(void) {\n  int a = 1\n  return a;\n}", "3:3: expected `;` before `return`"),
        ("int f(void) { return 1 +; }", "1:25: expected an expression before `;`"),
        ("int f(void) { return (1; }", "1:24: expected `)` before `;`"),
        ("int f(void) { return 1;", "1:23: expected a statement or `}` before the end of the input"),
        ("int f(void) { return total; }", "1:22: `total` is not declared"),
        ("void f(real x) {}", "1:8: `real` is not a known type"),
        ("#include <polybench.h>", "1:1: the header <polybench.h> was not found; pass its folder with -I"),
        ("\n#include <bits/byteswap.h>", "2:1: /usr/include/"),
        ("#define F(a) a\nF(\n#include <stdio.h>\n)", "3:1: the arguments of a macro cannot hold `#include`"),
        ("/* open", "1:1: this comment is never closed"),
        ("char *s = \"open;\n", "1:11: this quote is never closed"),
        ("int @;", "1:5: `@` is not part of C"),
        ("int a = 09;", "1:9: `09` is not a valid number"),
        ("#include \"absent.h\"", "1:1: the header \"absent.h\" was not found"),
        ("#if 1\n", "1:1: this `#if` has no `#endif`"),
        ("#endif", "1:1: this directive has no `#if`"),
        ("#if 0\n#else\n#elif 1\n#endif", "3:1: this directive comes after `#else`"),
        ("#if 1 / 0\n#endif", "1:1: this condition divides by zero"),
        ("#if 1.5\n#endif", "1:1: this condition is not an integer expression"),
        ("#error no \"N\"", "1:1: #error no \"N\""),
        ("#inclde <x>", "1:2: `#inclde` is not a directive"),
        ("#define F(a, b) a\nF(1)", "2:1: the macro `F` takes 2 arguments, not 1"),
        ("#define F(a) a\nF(1", "2:1: the arguments of `F` are never closed"),
        ("#define F(a) a ## +\nF(1)", "2:1: this macro makes `1+`, which is not one token"),
        ("#define F(a, a) a", "1:1: the parameters of this macro are malformed"),
        ("void f(void) { break; }", "1:16: `break` is outside any loop or `switch`"),
        ("void f(void) { case 1:; }", "1:16: this label is outside any `switch`"),
        (
            "void f(int a) { switch (a) { case 1: case 2 - 1:; } }",
            "1:38: this `switch` has this case already",
        ),
        ("void f(void) { goto out; }", "1:16: there is no label `out`"),
        ("void f(void) { int a; int a; }", "1:27: `a` is declared twice"),
        ("void f(void) {} void f(void) {}", "1:22: `f` is defined twice"),
        ("void f(const int a) { a = 1; }", "1:23: this is `const`, so it cannot be assigned"),
        ("void f(int a) { (a + 1) = 1; }", "1:18: this cannot be assigned"),
        ("int f(double x) { return x % 2; }", "1:26: `%` does not apply to `double` and `int`"),
        ("int f(int a) { return a[0]; }", "1:23: `int` is neither an array nor a pointer"),
        ("int f(int *a) { return a[0.5]; }", "1:24: expected an integer, not `double`"),
        ("struct s { int a; } s; int f(void) { return s.b; }", "1:45: `struct s` has no member `b`"),
        ("int g(int); int f(void) { return g(); }", "1:34: this function takes 1 arguments, not 0"),
        ("int n; int a[n];", "1:14: this is not a constant"),
        ("int a[-1];", "1:7: this array extent is negative"),
        ("int n; int m = n;", "1:12: the initialiser of a static variable must be constant"),
        ("_Static_assert(sizeof(int) == 8, \"\");", "1:1: this static assertion fails"),
        ("void f(void) {\n#pragma omp parallel private(x)\n;}", "2:30: `x` is not declared"),
        ("void f(int x) {\n#pragma omp parallel private(x\n;}", "2:29: this OpenMP clause is malformed"),
    ];
    let wrong = cases.map(|(source, expected)| (error_of(source, &Options::default()), expected));
    let wrong: Vec<_> = wrong.iter().filter(|(error, expected)| !error.contains(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
