//! Volatile accesses, variable arguments, wide integers, `long double` and thread-local variables.

use crate::{check, never_proved, with};

/// The first two fill the `@` alike, and each of the others is refuted.
#[track_caller]
fn tells_apart(template: &str, [original, same]: [&str; 2], others: &[&str]) {
    let original = with(template, original);
    check(&original, &with(template, same), &[], "equivalent");
    others.iter().for_each(|other| _ = check(&original, &with(template, other), &[], "not-equivalent"));
}

#[test]
fn the_sequence_of_volatile_accesses_is_observed() {
    tells_apart(
        "struct port { volatile unsigned mode, data; }; unsigned f(struct port *p, unsigned x) { unsigned r = 0; @ return r; }",
        [
            "p->mode |= 1; p->data = x; r = p->data;",
            "r = p->mode; p->mode = 1 | r; p->data = x; r = p->data;",
        ],
        &[
            "p->data = x; p->mode |= 1; r = p->data;",
            "p->mode |= 1; r = p->data = x;",
            "p->mode |= 1; p->data = x; p->data; r = p->data;",
            "p->mode |= 1; p->data = x; p->data; r = x;",
            "p->mode |= 1; p->data = x; r = *(volatile unsigned char *)&p->data;",
        ],
    );
}

#[test]
fn plain_accesses_move_across_volatile_ones() {
    tells_apart(
        "volatile int port; int count; void f(int x) { @ }",
        ["count = x; port = 1;", "port = 1; count = x;"],
        &["count = x; port = 2;", "count = x;"],
    );
}

#[test]
fn a_volatile_access_is_also_an_access() {
    tells_apart(
        "#define ONCE(x) (*(volatile int *)&(x))\nint f(int *p, int x) { int r; @ return r; }",
        ["ONCE(*p) = x; r = *p;", "ONCE(*p) = x; r = x;"],
        &["r = *p; ONCE(*p) = x;"],
    );
    never_proved(
        "int g; int f(void) { g = 1; int r = *(volatile int *)&g; g = 3; return r; }",
        "int g; int f(void) { g = 2; int r = *(volatile int *)&g; g = 3; return r; }",
        &[],
    );
    never_proved(
        "int f(void) { int a = 0; int *volatile p = &a; *p = 1; return a; }",
        "int f(void) { int a = 0; int *volatile p = &a; *p = 1; return 0; }",
        &[],
    );
}

#[test]
fn registers_at_fixed_addresses() {
    tells_apart(
        "#define REG(n) (((volatile unsigned *)0x40001000)[n])\nvoid f(unsigned x) { @ }",
        [
            "while (!(REG(0) & 0x80000000)); REG(1) = x;",
            "unsigned s; do s = REG(0); while (s >> 31 == 0); REG(1) = x;",
        ],
        &["while (!(REG(0) & 0x80000000)); REG(2) = x;", "while (!(REG(0) & 0x40000000)); REG(1) = x;"],
    );
}

#[test]
fn volatile_bit_fields() {
    tells_apart(
        "volatile struct { unsigned on : 1, speed : 3; } port; void f(unsigned x) { @ }",
        ["port.speed = x; port.on = 1;", "port.speed = x & 7; port.on = 1;"],
        &["port.on = 1; port.speed = x;"],
    );
}

#[test]
fn two_volatile_reads_in_one_expression_have_no_order() {
    let template = "volatile unsigned a, b; unsigned f(void) { @ }";
    check(&with(template, "unsigned x = a; return x - b;"), &with(template, "return a - b;"), &[], "unknown");
}

#[test]
fn variable_arguments_are_read_in_order_and_by_type() {
    tells_apart(
        "#include <stdarg.h>\nstatic long take(va_list l) { return va_arg(l, long); }
         long f(int n, ...) { va_list l, m; long r; va_start(l, n); @ va_end(l); return r; }",
        [
            "r = va_arg(l, long); r ^= va_arg(l, long) / 2;",
            "r = take(l); va_copy(m, l); r ^= take(m) / 2; va_end(m);",
        ],
        &[
            "va_copy(m, l); r = take(l); r ^= take(m) / 2;",
            "r = va_arg(l, int); r ^= take(l) / 2;",
            "r = take(l); r ^= take(l) / 2; take(l);",
        ],
    );
    let skipping = "#include <stdarg.h>\nlong f(int n, ...) { va_list l; va_start(l, n); va_arg(l, @); return va_arg(l, long); }";
    never_proved(&with(skipping, "long"), &with(skipping, "double"), &[]);
}

#[test]
fn a_helper_with_variable_arguments_is_inlined() {
    tells_apart(
        "#include <stdarg.h>
         static long mix(int n, ...) { va_list l; va_start(l, n); long r = va_arg(l, long); r ^= *va_arg(l, int *); va_end(l); return r; }
         long f(int a, int b) { return @; }",
        ["mix(2, (long)a, &b)", "a ^ (long)b"],
        &["mix(2, (long)b, &b)", "mix(2, a, &b)", "mix(1, (long)a)"],
    );
}

#[test]
fn a_function_without_a_body_uses_up_a_list() {
    tells_apart(
        "#include <stdarg.h>\nvoid start(void), put(const char *, va_list);
         void f(const char *s, ...) { va_list l, m; @ }",
        [
            "start(); va_start(l, s); put(s, l); va_end(l); va_start(l, s); put(s, l); va_end(l);",
            "va_start(l, s); va_copy(m, l); start(); put(s, l); put(s, m); va_end(m); va_end(l);",
        ],
        &["start(); va_start(l, s); put(s, l); put(s, l); va_end(l);"],
    );
}

#[test]
fn wide_products_and_sums() {
    tells_apart(
        "typedef unsigned long word; typedef unsigned __int128 wide; word f(word a, word b, word c) { @ }",
        [
            "wide p = (wide)a * b + c; return p >> 64;",
            "wide p = b; p *= a; word low = p, high = p >> 64; return high + (low + c < low);",
        ],
        &[
            "return ((wide)(a * b) + c) >> 64;",
            "return (wide)a * b >> 64;",
            "return ((__int128)(long)a * b + c) >> 64;",
        ],
    );
}

#[test]
fn wide_operators_trap_where_c_says() {
    let template = "unsigned long f(unsigned __int128 a, unsigned long n) { @ return a; }";
    for trapping in ["a / n;", "a << n;"] {
        check(&with(template, ""), &with(template, trapping), &[], "not-equivalent");
    }
    check(&with(template, ""), &with(template, "a << (n & 127); a / (n | 1);"), &[], "equivalent");
    let template = "long f(__int128 a) { return @; }";
    never_proved(&with(template, "0"), &with(template, "a + 1 < a"), &[]);
}

#[test]
fn wide_bit_fields_wrap_at_their_width() {
    tells_apart(
        "struct s { unsigned long at : 40; }; unsigned long f(struct s *p) { return @; }",
        ["p->at + 1", "(p->at + 1L) & 0xffffffffff"],
        &["p->at * 0 + (p->at + 1L) + (p->at << 8 >> 8 != p->at)"],
    );
}

#[test]
fn long_double_rounds_at_64_bits() {
    tells_apart(
        "long double f(double x) { return @; }",
        ["x * 0.1L", "0.10L * (long double)x"],
        &["x * 0.1", "x * (long double)0.1"],
    );
}

#[test]
fn bytes_are_swapped_and_copied_out_of_a_local() {
    tells_apart(
        "#include <arpa/inet.h>\n#include <string.h>\nvoid f(unsigned char *p, int at, unsigned short v) { @ }",
        ["p[at] = v >> 8; p[at + 1L] = v;", "v = htons(v); memcpy(p + at, &v, 2);"],
        &["memcpy(p + at, &v, 2);"],
    );
    let template = "#include <string.h>\nint f(int c) { int a[2] = {1, 2}; char *p = (char *)a + (c & 1); @(p, a, 4); return a[0]; }";
    never_proved(&with(template, "memmove"), &with(template, "memcpy"), &[]);
}

#[test]
fn a_last_member_starts_at_zero() {
    tells_apart(
        "struct s { long top, cells[4]; }; void f(struct s *p, char *mark) { *mark = 0; @ }",
        ["p->cells[p->top] = 1; p->top++;", "long at = p->top++; p->cells[at] = at >= 0;"],
        &["p->cells[p->top] = 1;"],
    );
}

#[test]
fn checks_for_overflow() {
    tells_apart(
        "int f(unsigned long a, unsigned long b, unsigned long *sum) { @ }",
        ["*sum = a + b; return a + b < a;", "return __builtin_add_overflow(a, b, sum);"],
        &["return __builtin_add_overflow((long)a, (long)b, (long *)sum);"],
    );
}

#[test]
fn a_thread_local_variable_is_plain_without_threads() {
    tells_apart(
        "_Thread_local unsigned t; unsigned f(void) { @ }",
        ["return t++;", "t += 1; return t - 1;"],
        &["return ++t;"],
    );
    let template = "_Thread_local int t; void f(int *a) {\n@\nfor (int i = 0; i < 8; i++) a[i] = t; }";
    check(&with(template, ""), &with(template, "#pragma omp parallel for"), &[], "unknown");
}

#[test]
fn the_odd_type_of_a_wide_bit_field_is_not_taken_for_long() {
    let function = "struct s { long a : 41; unsigned long b : 40; }; long f(struct s *p) { @ }";
    let differ = |a: &str, b: &str| never_proved(&with(function, a), &with(function, b), &["--timeout", "4"]);
    check(
        &with(function, "return p->a < p->b;"),
        &with(function, "return (long)p->a < (long)p->b;"),
        &[],
        "equivalent",
    );
    differ("switch (p->b) { case -1: return 1; } return p->b == 3;", "return p->b == 3;");
    differ("__auto_type t = p->b + 0; return t + 1;", "long t = p->b + 0; return t + 1;");
}

#[test]
fn a_wide_integer_rounds_to_the_type_that_is_named() {
    let function = "long double f(long a) { __int128 x = a; return (@)x; }";
    never_proved(&with(function, "float"), &with(function, "double"), &["--timeout", "4"]);
}

#[test]
fn a_list_is_not_read_after_its_end() {
    let function = "#include <stdarg.h>\nint f(int n, ...) { va_list list; va_start(list, n); @ return n; }";
    let (read, end) = ("n = va_arg(list, int);", "va_end(list);");
    never_proved(
        &with(function, &format!("{read}{end}")),
        &with(function, &format!("{end}{read}")),
        &["--timeout", "4"],
    );
}

#[test]
fn a_local_may_become_const_unless_it_is_written() {
    let file = |qualifier: &str, code: &str| {
        format!(
            "struct pair {{ int a, b; }}; static struct pair make(int x) {{ return (struct pair){{x, 2}}; }}
            static int get(const int *p) {{ return *p; }} static void set(const int *p, int x) {{ *(int *)p = x; }}
            int f(int x) {{ {qualifier} int c = 1; {qualifier} struct pair p = make(x); {code} return c + p.b; }}"
        )
    };
    check(&file("", "x = get(&c);"), &file("const", "x = get(&c);"), &[], "equivalent");
    for store in ["*(int *)&c = x;", "set(&c, x);", "const int *q = &p.b; set(q, x);"] {
        never_proved(&file("", store), &file("const", store), &["--timeout", "4"]);
    }
}
