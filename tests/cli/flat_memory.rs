//! Linked structures, unions, byte views, the heap and function pointers.

use crate::{check, never_proved, proved_but_not_near_miss, with};

#[test]
fn a_list() {
    proved_but_not_near_miss(
        "struct node { struct node *next; int key; }; struct node *f(unsigned key, struct node *at) { @ return at; }",
        [
            "while (at && at->key != 3) at = at->next;",
            "for (; at != 0; at = at->next) if (at->key == 3) break;",
            "while (at->key != 3 && at->next) at = at->next; if (at->key != 3) at = 0;",
        ],
        &[],
    );
}

#[test]
fn a_string_by_pointer_and_by_index() {
    proved_but_not_near_miss(
        "unsigned long f(unsigned key, const char *s) { unsigned long n = 0; @ return n; }",
        [
            "const char *p = s; while (*p) p++; n = p - s;",
            "while (s[n]) n++;",
            "while (s[n + 1] * 0 + s[n]) n++;",
        ],
        &[],
    );
}

#[test]
fn a_union() {
    proved_but_not_near_miss(
        "unsigned f(unsigned key, unsigned x) { union { unsigned word; unsigned char bytes[4]; } u = {x}; unsigned r = 0; @ return r; }",
        ["r = u.bytes[1];", "r = x >> 8 & 255;", "r = x >> 16 & 255;"],
        &[],
    );
}

#[test]
fn a_converted_pointer() {
    proved_but_not_near_miss(
        "void f(unsigned key, void *p) { @ }",
        [
            "*(int *)p = 1; *(float *)p = 2;",
            "int *q = p; *q = 1; *(float *)q = 2;",
            "*(float *)p = 2; *(int *)p = 1;",
        ],
        &[],
    );
}

#[test]
fn a_wider_access_may_be_misaligned() {
    proved_but_not_near_miss(
        "#include <string.h>\nunsigned f(unsigned key, const unsigned char *p) { unsigned short r = 0; @ return r; }",
        ["r = p[0] + 256 * p[1];", "memcpy(&r, p, 2);", "r = *(const unsigned short *)p;"],
        &[],
    );
}

#[test]
fn a_pointer_to_either_of_two_locals() {
    proved_but_not_near_miss(
        "int f(unsigned key, int c) { int a = 0, b = 0; @ return a - b; }",
        ["*(c ? &a : &b) = 1;", "if (c) a = 1; else b = 1;", "(c ? &a : &b)[c == 9] = 1;"],
        &[],
    );
}

#[test]
fn a_pointer_that_outlives_its_block() {
    proved_but_not_near_miss(
        "int f(unsigned key, int x) { int r = 0, *p; @ return r; }",
        ["int v = x; p = &v; r = *p;", "{ int v = x; p = &v; r = *p; }", "{ int v = x; p = &v; } r = *p;"],
        &[],
    );
}

#[test]
fn a_local_that_is_declared_again_loses_its_content() {
    let code =
        "void keep(int *); int f(unsigned key) { int r = 0; if (key * 2654435761u == 77u) { @ } return r; }";
    never_proved(
        &with(code, "int v; for (int i = 0; i < 2; i++) { if (i) r = v; else v = 5; keep(&v); }"),
        &with(code, "for (int i = 0; i < 2; i++) { int v; if (i) r = v; else v = 5; keep(&v); }"),
        &[],
    );
}

#[test]
fn freed_memory() {
    proved_but_not_near_miss(
        "#include <stdlib.h>\nint f(unsigned key, int *owner, const int *at) { int r = 0; @ return r; }",
        ["r = *at; free(owner);", "int c = at[0]; free(owner); r = c;", "free(owner); r = *at;"],
        &[],
    );
}

#[test]
fn an_allocation_may_fail() {
    proved_but_not_near_miss(
        "#include <stdlib.h>\nint *f(unsigned key) { int *p = 0; @ return p; }",
        [
            "p = malloc(8); if (p) p[0] = 1;",
            "if ((p = malloc(2 * sizeof *p)) != 0) *p = 1;",
            "p = malloc(8); p[0] = 1;",
        ],
        &[],
    );
}

#[test]
fn what_a_pointer_to_const_reaches_need_not_be_writable() {
    proved_but_not_near_miss(
        "int f(unsigned key, const int *p, int *q) { int r = 0; @ return r; }",
        ["*q = 1; r = *p;", "*q = 1; *q = *q; r = *p;", "*q = 1; r = *p; *(int *)p = r;"],
        &[],
    );
}

#[test]
fn a_struct_is_there_whole_but_its_neighbour_is_not() {
    proved_but_not_near_miss(
        "struct s { int x, y; struct s *next; }; int f(unsigned key, const struct s *p) { int r = 0; @ return r; }",
        ["r = p->x;", "struct s copy = *p; r = copy.x;", "struct s copy = p[1]; r = p->x;"],
        &[],
    );
}

#[test]
fn where_an_object_lies_is_not_known() {
    never_proved(
        "int f(void) { int a[4], b[4]; return 1; }",
        "int f(void) { int a[4], b[4]; return (unsigned long)a < (unsigned long)b; }",
        &[],
    );
    never_proved(
        "int f(int x) { char a[3]; return x; }",
        "int f(int x) { char a[3]; return x + ((unsigned long)a % 4096 == 77); }",
        &[],
    );
}

#[test]
fn a_table_of_functions() {
    let functions =
        "static unsigned inc(unsigned x) { return x + 1; } static unsigned dbl(unsigned x) { return 2 * x; }";
    let original =
        format!("{functions} unsigned f(unsigned op, unsigned x) {{ return op & 1 ? dbl(x) : inc(x); }}");
    let table = format!(
        "{functions} static unsigned (*const ops[2])(unsigned) = {{ @ }}; unsigned f(unsigned op, unsigned x) {{ return ops[op & 1](x); }}"
    );
    check(&original, &with(&table, "inc, dbl"), &[], "equivalent");
    check(&original, &with(&table, "dbl, inc"), &[], "not-equivalent");
}

#[test]
fn the_bits_of_a_nan_tell_equal_formulas_apart() {
    proved_but_not_near_miss(
        "unsigned f(unsigned key, float x) { union { float value; unsigned bits; } u = {0}; @ return u.bits; }",
        ["u.value = -x;", "float y = -x; u.value = y;", "u.value = x * -1.0f;"],
        &[],
    );
}

#[test]
fn a_link_for_the_node_before() {
    proved_but_not_near_miss(
        "struct node { int id; struct node *next; }; void f(unsigned key, struct node **head, int id) { @ }",
        [
            "struct node *before = 0, *t = *head; while (t && t->id != id) { before = t; t = t->next; }
             if (t) { if (before) before->next = t->next; else *head = t->next; }",
            "struct node **link = head; while (*link && (*link)->id != id) link = &(*link)->next; if (*link) *link = (*link)->next;",
            "struct node **link = head; while (*link && (*link)->id != id) link = &(*link)->next; if (*link) *head = (*link)->next;",
        ],
        &[],
    );
}

#[test]
fn bit_fields_through_a_copy() {
    proved_but_not_near_miss(
        "struct flags { unsigned on : 1, age : 3; int heat : 4; }; void f(unsigned key, struct flags *p, unsigned t) { @ }",
        [
            "if (p->on) p->age = (p->age + t) % 8;",
            "struct flags copy = *p; if (copy.on) { copy.age += t; *p = copy; }",
            "struct flags copy = *p; if (copy.on) { copy.age |= t; *p = copy; }",
        ],
        &[],
    );
}

#[test]
fn pointers_stored_among_characters() {
    proved_but_not_near_miss(
        "void f(unsigned key, int argc, char **argv, char **name) { int i = 1; @ }",
        [
            "for (; i < argc; i++) { if (argv[i][0] != '-') break; if (argv[i][1] == 'o') *name = &argv[i][2]; }",
            "while (i < argc && *argv[i] == '-') { char *arg = argv[i++]; if (arg[1] == 'o') *name = arg + 2; }",
            "while (i < argc && *argv[i] == '-') { char *arg = argv[i++]; if (arg[1] == 'o') *name = arg + 1; }",
        ],
        &[],
    );
}
