//! What a declaration states beyond its type reaches the program.

use itertools::Itertools;
use presv_ir::{InstrKind, Program, Type, Variable};

use crate::listing::lower;

fn variable<'a>(program: &'a Program, name: &str) -> &'a Variable {
    program.variables.iter().find(|variable| variable.name == name).unwrap()
}

#[test]
fn restrict_in_each_spelling() {
    let program = lower(
        "typedef int *restrict alone; int *restrict global;
        void f(int n, int *restrict a, int b[restrict n], alone c, int *__restrict d, int e[static 2], int *restrict *g) {
            int *restrict local = a;
        }",
    );
    let names =
        |has: fn(&Variable) -> bool| program.variables.iter().filter(|v| has(v)).map(|v| &v.name).join(" ");
    assert_eq!(names(|variable| variable.restrict), "global a b c d local");
    assert_eq!(names(|variable| variable.demands_extent), "e");
}

#[test]
fn an_attribute_belongs_to_its_own_declarator() {
    let program = lower(
        "int __attribute__((weak)) a, b __attribute__((aligned(2 * 8))), c asm(\"other\");
        struct __attribute__((aligned(32))) s { int m __attribute__((packed)); } d;
        #pragma GCC visibility push(hidden)
        _Thread_local int e;
        #pragma GCC visibility pop
        #pragma weak g
        int g __attribute__((unused));",
    );
    let shown = |name| {
        variable(&program, name).attributes.iter().map(|(name, text)| format!("{name}={text}")).join(" ")
    };
    let expected =
        ["weak=", "aligned=16 weak=", "asm=other weak=", "", "thread_local= visibility=hidden", "weak="];
    assert_eq!(["a", "b", "c", "d", "e", "g"].map(shown), expected);
}

#[test]
fn only_an_external_definition_is_exported() {
    let cases = [
        ("int f(void) { return 0; }", true),
        ("inline int f(void) { return 0; }", false),
        ("extern inline int f(void) { return 0; }", true),
        ("inline int f(void) { return 0; } int f(void);", true),
        ("int f(void); extern inline __attribute__((gnu_inline)) int f(void) { return 0; }", false),
        ("inline __attribute__((gnu_inline)) int f(void) { return 0; }", true),
        ("static int f(void) { return 0; } int g(void) __attribute__((alias(\"f\")));", true),
    ];
    for (source, exported) in cases {
        assert_eq!(lower(source).functions[0].exported, exported, "{source}");
    }
}

#[test]
fn a_local_that_is_pointed_to_ends_on_each_way_out_of_its_block() {
    let cases = [
        ("{ int a[2]; use(a); }", 1),
        ("{ int a[2], i = 0; a[i] = n; }", 0),
        ("int a[2]; use(a);", 0),
        (
            "while (n) { int x; use(&x); if (x) break; if (n) continue; if (n > 1) goto out; if (x) return; } out:;",
            4,
        ),
        ("{ int x; again: use(&x); if (x) goto again; }", 1),
        ("for (int i = 0; i < n; i++) { use(&i); if (i) break; }", 1),
        ("if (n) use((int[]){1});", 1),
    ];
    for (body, expected) in cases {
        let program = lower(&format!("void use(int *); void f(int n) {{ {body} }}"));
        let instrs =
            program.functions.iter().flat_map(|function| &function.body).flat_map(|body| body.instrs());
        assert_eq!(
            instrs.filter(|instr| matches!(instr.kind, InstrKind::Retire(_))).count(),
            expected,
            "{body}"
        );
    }
}

#[test]
fn a_last_member_has_no_upper_bound_behind_a_pointer() {
    let cases = [
        ("int a[1]; }; int f(struct s *p) { return p->n; }", true),
        ("int a[4]; }; int f(struct s *p) { return p->a[p->n]; }", true),
        ("int a[4]; }; int f(struct s *p) { return p->a[3]; }", false),
        ("int a[4]; } s; int f(void) { return s.a[s.n]; }", false),
        ("int a[4]; }; int f(struct s *p, int k) { return p[k].a[k]; }", false),
        ("int a[1], z; }; int f(struct s *p) { return p->a[p->n]; }", false),
    ];
    for (rest, is_open) in cases {
        let program = lower(&format!("struct s {{ int n; {rest}"));
        assert_eq!(
            matches!(program.structs[0].fields[1].ty, Type::Array { extent: None, .. }),
            is_open,
            "{rest}"
        );
    }
}
