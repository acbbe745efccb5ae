//! An expression is noted as having an open order just when the order can matter.

use crate::listing::lower;

const CONTEXT: &str = "#include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <math.h>
    int shared, other; static int fixed = 3; const int table[2] = {1, 2};
    struct buffer { int *cells; int length; int spare; };
    int outside(void); int formula(int) __attribute__((const)); void pair(int, int);
    static int later(void);
    static int bump(void) { return ++shared; }
    static int peek(void) { return shared; }
    static int square(int x) { int t[1] = {x}; return t[0] * x; }
    static int clear(int *p) { return *p = 0; }
    static int relay(int *p) { return clear(p); }
    static int grow(struct buffer *b) { return b->length++; }
    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    #define max(a, b) ((a) > (b) ? (a) : (b))
    ";

fn open_orders(body: &str) -> usize {
    let head = "void f(int i, int j, int *a, double *d, char *s, struct buffer *b)";
    let program = lower(&format!(
        "{CONTEXT}{head} {{ int x = 0, y = 0; {body}; }} static int later(void) {{ return bump(); }}"
    ));
    program.functions.iter().map(|function| function.open_orders.len()).sum()
}

#[test]
fn orders_that_matter() {
    let bodies = [
        "x = shared + bump()",
        "x = peek() - bump()",
        "x = later() - shared",
        "pair(outside(), outside())",
        "x = rand() - rand()",
        "x = a[0] + outside()",
        "x = other + outside()",
        "a[shared] = bump()",
        "b->cells[b->length] = grow(b)",
        "y = x + relay(&x)",
        "y = a[0] + clear(b->cells)",
        "y = x + scanf(\"%d\", &x)",
        "int list[2] = {shared, bump()}",
        "int list[2] = {i++, i++}",
        "a[i] = i++",
        "i = i++",
        "pair(i++, i)",
        "x = a[i]++ + a[j]",
        "x = max(1 + shared + j, i) + bump()",
        "x = (shared + bump()) * (shared - bump())",
    ];
    for body in bodies {
        assert_eq!(open_orders(body), 1, "{body}");
    }
}

#[test]
fn orders_that_do_not() {
    let bodies = [
        "x = peek() + peek() + shared",
        "x = other + bump()",
        "x = square(a[i]) + square(a[j]) + fib(i)",
        "d[i] = sqrt(d[i]) + strlen(s) + abs(a[0]) + formula(i) + formula(j)",
        "x = i + fixed + table[i] + outside()",
        "a[i] = outside()",
        "shared = bump()",
        "shared += bump()",
        "x = bump() && shared ? bump() : (bump(), shared)",
        "x = y + clear(&x)",
        "y = a[0] + relay(&x)",
        "x = d[0] + clear(a)",
        "x = b->spare + grow(b)",
        "b->cells[b->length++] = a[i++]",
        "*a++ = *s++",
        "x = y = a[i] = a[j] = 0",
        "x = sizeof bump() + shared",
        "printf(\"%d %d\", a[i], rand())",
        "int *list[2] = {malloc(4), malloc(8)}",
    ];
    for body in bodies {
        assert_eq!(open_orders(body), 0, "{body}");
    }
}
