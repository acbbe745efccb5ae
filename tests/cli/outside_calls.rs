//! What a function without a body may do, and what the standards say that some do.

use crate::{check, never_proved, proved_but_not_near_miss, with};

#[test]
fn it_may_keep_a_pointer() {
    proved_but_not_near_miss(
        "void bind(int *); void parse(void); int f(unsigned key) { int r = 0, level = 1; @ return r; }",
        [
            "bind(&level); parse(); r = level;",
            "int *p = &level; bind(p); parse(); r = *p;",
            "bind(&level); r = level; parse();",
        ],
        &[],
    );
}

#[test]
fn it_may_use_a_kept_pointer_after_the_scope_has_ended() {
    let code =
        "void bind(int *); void parse(void); void f(unsigned key) { if (key * 2654435761u == 77u) { @ } }";
    never_proved(
        &with(code, "int level = 1; bind(&level); parse();"),
        &with(code, "{ int level = 1; bind(&level); } parse();"),
        &[],
    );
}

#[test]
fn it_may_reach_a_struct_from_its_member() {
    proved_but_not_near_miss(
        "struct s { int w, h; }; void fill(void *); int f(unsigned key) { struct s e = {0, 0}; int r = 0; @ return r; }",
        ["fill(&e.w); r = e.h;", "fill(&e); r = e.h;", "fill(&e.w);"],
        &[],
    );
}

#[test]
fn it_may_call_back() {
    proved_but_not_near_miss(
        "void run(void); static int count; void bump(void) { count = 1; } int f(unsigned key) { int r = 0; @ return r; }",
        ["count = 0; run(); r = count;", "count = r; run(); r += count;", "count = 0; run();"],
        &[],
    );
}

#[test]
fn it_may_see_the_arguments_and_not_return() {
    proved_but_not_near_miss(
        "void check(void); void f(unsigned key, int *restrict a) { @ }",
        ["check(); a[0] = 1; a[1] = 2;", "check(); a[1] = 2; a[0] = 1;", "a[0] = 1; check(); a[1] = 2;"],
        &[],
    );
}

#[test]
fn scanf_may_fail() {
    proved_but_not_near_miss(
        "#include <stdio.h>\nint f(unsigned key) { int n = 0; @ return n; }",
        ["n = 10; scanf(\"%d\", &n);", "n = 5; n *= 2; scanf(\"%d\", &n);", "n = 11; scanf(\"%d\", &n);"],
        &[],
    );
}

#[test]
fn write_leaves_its_buffer_and_read_does_not() {
    let code = "#include <unistd.h>\nint f(char c) { char b[1] = {c}; $(0, b, 1); return @; }";
    let pair = |call: &str| ["b[0]", "c"].map(|result| with(code, result).replace('$', call));
    let [first, second] = pair("write");
    check(&first, &second, &[], "equivalent");
    let [first, second] = pair("read");
    never_proved(&first, &second, &[]);
}

#[test]
fn a_copy_through_untyped_pointers_is_not_dead() {
    proved_but_not_near_miss(
        "#include <string.h>\nvoid f(unsigned key, void *to, const void *from, size_t n) { @ }",
        ["memcpy(to, from, n);", "memmove(to, from, n);", ""],
        &[],
    );
}

#[test]
fn memcpy_asks_more_than_memmove() {
    let code = "#include <string.h>\nvoid f(unsigned key, char *to, size_t n) { if (key * 2654435761u == 77u) @(to, to + 1, n); }";
    never_proved(&with(code, "memmove"), &with(code, "memcpy"), &[]);
}

#[test]
fn puts_may_stand_for_printf() {
    proved_but_not_near_miss(
        "#include <stdio.h>\nvoid f(unsigned key) { @ }",
        ["printf(\"done\\n\");", "puts(\"done\");", "puts(\"done\\n\");"],
        &[],
    );
}

#[test]
fn errno_is_set_by_calls() {
    proved_but_not_near_miss(
        "#include <errno.h>\n#include <unistd.h>\nint f(unsigned key) { int r = 0; @ return r; }",
        ["close(9); r = errno;", "close(9); r += errno;", "r = errno; close(9);"],
        &[],
    );
    let code = "#include <errno.h>\n#include <math.h>\nint f(double x) { errno = 0; @ return errno; }";
    never_proved(&with(code, "double y = log(x);"), &with(code, ""), &[]);
}

#[test]
fn it_may_set_a_stored_pointer() {
    proved_but_not_near_miss(
        "struct s { int *data; }; void grow(void); void f(unsigned key, struct s *p) { @ }",
        ["grow(); p->data[0] = 1;", "grow(); int *d = p->data; *d = 1;", "int *d = p->data; grow(); *d = 1;"],
        &[],
    );
}

#[test]
fn it_may_hand_a_local_back() {
    proved_but_not_near_miss(
        "int *slot; void bind(int *); int f(unsigned key) { int r = 0, x = 0; @ return r; }",
        ["bind(&x); *slot = 1; r = x;", "bind(&x); slot[0] = 1; r += x;", "bind(&x); r = x; *slot = 1;"],
        &[],
    );
}
