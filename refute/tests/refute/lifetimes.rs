//! Extents, lifetimes, constant memory, preconditions, and what a run may spend.

use presv_refute::Effort;

use super::differences::case;

#[test]
fn an_outermost_or_last_extent_is_no_upper_bound() {
    case("int f(int n, int a[2]) { return n > 0 ? a[n] : 0; }", "a[n] :", "a[1] :").differs("when n = 2");
    case("int f(int a[3]) { return a[0]; }", "return", "int x = a[2]; return").agrees();
    case(
        "struct s { int n; short v[1]; }; int f(struct s *s, unsigned char i) { return s->v[i]; }",
        "v[i]",
        "v[i < 9 ? i : 0]",
    )
    .differs("i = 9");
    case(
        "struct s { short v[1]; int n; }; int f(struct s *s, unsigned char i) { return s->v[i]; }",
        "v[i]",
        "v[0]",
    )
    .agrees();
    case("struct s { int a, b; }; int f(struct s *s) { return s->a; }", "return", "int b = s->b; return")
        .agrees();
}

#[test]
fn an_object_is_not_used_after_its_lifetime() {
    case(
        "int f(int n) { int *p, x = n; p = &x; return *p; }",
        ", x = n; p = &x;",
        "; { int x = n; p = &x; }",
    )
    .differs("after its lifetime");
    const FREED: &str =
        "#include <stdlib.h>\nint f(int *block, int *p) { int x = *p; free(block); return x; }";
    case(FREED, "int x = *p; free(block);", "free(block); int x = *p;").differs("p = block");
    case(FREED, "return", "free(p); return").shows("may not free");
    case("int *f(void) { static int a[1] = {4}; return a; }", "static", "").shows("outside any live object");
}

#[test]
fn memory_that_the_caller_reaches_is_observed() {
    const LIST: &str = "#include <stdlib.h>\nstruct n { struct n *next; int x; };
        struct n *f(void) { struct n *a = calloc(1, sizeof *a); a->next = calloc(1, sizeof *a); a->next->x = 1; return a; }";
    case(LIST, "x = 1", "x = 2").differs("leaves result->next->x = 2");
    case("const char *f(void) { return \"yes\"; }", "yes", "yet").differs("leaves result[2]");
    case("static int cells[2]; int *const all = cells; void f(void) { all[1] = 1; }", "= 1;", "= 2;")
        .differs("leaves cells[1]");
}

#[test]
fn padding_is_not_observed() {
    let cleared = |members: &str, to| {
        let text = format!(
            "#include <string.h>\nstruct s {{ {members} }}; void f(struct s *p) {{ memset(p, 0, sizeof *p); }}"
        );
        case(text.leak(), "memset(p, 0, sizeof *p)", to)
    };
    cleared("unsigned a : 3;", "p->a = 0").agrees();
    cleared("unsigned a : 3;", "p->a = 1").shows("leaves p->");
    cleared("long n; char v[2];", "p->n = p->v[0] = p->v[1] = 0").agrees();
    cleared("long n; char v[2];", "p->n = p->v[0] = 0").differs("leaves p->v[1]");
}

#[test]
fn constant_memory_need_not_be_writable() {
    case("int f(const int *p) { return *p; }", "return", "*(int *)p = *p; return")
        .shows("through a pointer to const");
    case("int f(int *p) { return *p; }", "return", "*p = *p; return").agrees();
    case("int f(void) { char s[] = \"ab\"; s[0] = 1; return s[1]; }", "s[]", "*s")
        .shows("a write to a constant object");
}

#[test]
fn a_precondition_binds_only_callers_of_the_original() {
    case("int f(int n) { if (n < 0) __builtin_unreachable(); return n / 2; }", "n / 2", "n >> 1").agrees();
    case("int f(int n) { return n; }", "return", "if (n == 3) __builtin_unreachable(); return")
        .shows("a precondition");
}

#[test]
fn a_length_from_the_input_does_not_exhaust_memory() {
    const COPY: &str =
        "#include <string.h>\nvoid f(char *restrict a, char *restrict b, unsigned n) { memcpy(a, b, n); }";
    case(COPY, "memcpy", "memmove").agrees();
    case(COPY, "b, n", "b, (unsigned short)n").differs("n = 65536");
}

#[test]
fn findings_say_whether_the_original_is_ever_defined() {
    let findings = |size: &str, effort| {
        let text = format!(
            "double a[{size}][{size}]; void f(void) {{ for (int i = 0; i < {size}; i++) for (int j = 0; j < {size}; j++) a[i][j] = a[i + 1][j]; }}"
        );
        case(text.leak(), "= a", "= -a").findings(effort)
    };
    assert!(findings("64", Effort::Quick).always_undefined.is_some());
    let undecided = findings("500", Effort::Quick);
    assert!(undecided.undefined.is_none() && !undecided.has_defined_run);
    assert!(findings("500", Effort::Defined).always_undefined.is_some());
    let partly = case("int f(int n) { return 6 / n; }", "6", "(6)").findings(Effort::Quick);
    assert!(partly.undefined.is_some() && partly.has_defined_run && partly.always_undefined.is_none());
}
