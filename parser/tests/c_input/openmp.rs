//! Directives become markers, and data-sharing clauses become copies.

use presv_ir::{BinaryOp, ConstructKind, InstrKind, Program, VarId};

use crate::listing::{body_of, listing, lower, unsupported};

fn program(directive: &str, statement: &str) -> Program {
    lower(&format!(
        "int g; void f(int n, int *a, int i, int j, int t) {{\n#pragma {directive}\n{statement}\n}}"
    ))
}

fn check(directive: &str, statement: &str, expected: &str) {
    assert_eq!(listing(&program(directive, statement)), expected, "{directive} {statement}");
}

#[test]
fn only_the_counter_of_the_construct_is_private() {
    let program = program(
        "omp parallel for private(t)",
        "for (i = 0; i < n; i++) for (j = 0; j < n; j++) { int k = t; }",
    );
    assert_eq!(
        listing(&program),
        "enter 0; enter 1; i' = 0; goto 1 | if i' < n 2 6 | begin 1; j = 0; goto 3 | if j < n 4 5 | \
         k = t'; j = j + 1; goto 3 | end 1; i' = i' + 1; goto 1 | leave 1; leave 0; return"
    );
    let names = |list: &[VarId]| list.iter().map(|&var| &program[var].name[..]).collect::<Vec<_>>();
    let [team, work] = &body_of(&program, "f").constructs[..] else { panic!() };
    assert_eq!([names(&team.private), names(&work.private)], [["i", "t", "k"]; 2]);
    assert_eq!(names(&work.counters), ["i"]);
}

#[test]
fn bounds_are_evaluated_once() {
    let lowered =
        |bound, body| listing(&program("omp for", &format!("for (i = 0; i < {bound}; i++) {body};")));
    for (bound, body) in
        [("n", "n = 0"), ("a[0]", "a[i] = 0"), ("g", "h()"), ("g", "*a = 0"), ("a[0]", "g = 0"), ("h()", "")]
    {
        assert!(lowered(bound, body).contains("if i' < _t"), "{bound} {body}");
    }
    for (bound, body) in [("n", "h()"), ("g", "t = 0"), ("a[0]", "t = 0")] {
        assert!(lowered(bound, body).contains(&format!("if i' < {bound}")), "{bound} {body}");
    }
    assert!(listing(&program("omp for private(n)", "for (i = 0; i < n; i++) n = 0;")).contains("if i' < n "));
}

#[test]
fn last_values_are_undefined_without_an_iteration() {
    let statement = "for (i = j; i < n; i++) t = i;";
    let iterations = "i' = j; goto 1 | if i' < n 2 3 | begin 0; t' = i'; end 0; i' = i' + 1; goto 1";
    check("omp for lastprivate(t)", statement, &format!("enter 0; {iterations} | t = t'; leave 0; return"));
    check(
        "omp for lastprivate(t) firstprivate(t)",
        statement,
        &format!("enter 0; t' = t; {iterations} | t = t'; leave 0; return"),
    );
    let program = program("omp for lastprivate(i) private(t)", statement);
    assert_eq!(
        listing(&program),
        format!("enter 0; {iterations} | if !(j < n) 4 5 | goto 5 | i = i'; leave 0; return")
    );
    let body = body_of(&program, "f");
    assert_eq!(body.blocks[4].instrs[0].kind, InstrKind::Declare(body.constructs[0].counters[0]));
}

#[test]
fn an_atomic_step_touches_only_its_location() {
    check(
        "omp atomic",
        "a[g] += a[0] * n;",
        "_t1 = g; _t2 = a[0]; enter 0; a[_t1] = a[_t1] + _t2 * n; leave 0; return",
    );
    check(
        "omp atomic",
        "#define SQ(x) ((x) * (x))\na[SQ(1 + n + 1)] = a[SQ(1 + n + 1)] + 1;",
        &format!("enter 0; {0} = {0} + 1; leave 0; return", "a[(1 + n + 1) * (1 + n + 1)]"),
    );
    check("omp atomic read", "a[0] = g;", "enter 0; _t1 = g; leave 0; a[0] = _t1; return");
    check(
        "omp parallel\n#pragma omp atomic",
        "g = n - g;",
        "enter 0; _t1 = n; enter 1; g = _t1 - g; leave 1; leave 0; return",
    );
}

#[test]
fn clauses_reach_their_constructs() {
    let kinds = |directive| {
        let program = program(directive, "for (i = 0; i < n; i++) t += i;");
        body_of(&program, "f").constructs.iter().map(|construct| construct.kind.clone()).collect::<Vec<_>>()
    };
    let team = |threads| ConstructKind::Parallel { threads };
    let work =
        |nowait, schedule: Option<&str>| ConstructKind::For { nowait, schedule: schedule.map(str::to_owned) };
    assert_eq!(
        kinds("omp parallel for num_threads(1 + 2), schedule(monotonic: static, 4)"),
        [team(Some(3)), work(false, Some("monotonic:static,4"))]
    );
    assert_eq!(kinds("omp parallel if(0)"), [team(Some(1))]);
    assert_eq!(
        kinds("omp for simd nowait safelen(8) simdlen(4)"),
        [work(true, None), ConstructKind::Simd { safelen: Some(8) }]
    );
    assert_eq!(
        kinds("omp for\n#pragma ivdep\n#pragma vector always"),
        [work(false, None), ConstructKind::Ivdep]
    );
    assert_eq!(kinds("omp critical(x)"), [ConstructKind::Critical { name: "x".to_owned() }]);
    assert_eq!([kinds("scop"), kinds("omp flush(t)")], [[], []]);
    let program = program("omp for reduction(-: t) reduction(max: j)", "for (i = 0; i < n; i++) t -= i;");
    let operators: Vec<_> =
        body_of(&program, "f").constructs[0].reductions.iter().map(|each| each.op).collect();
    assert_eq!(operators, [BinaryOp::Add, BinaryOp::Max]);
}

#[test]
fn no_parallel_claim_is_dropped() {
    let plain = "for (i = 0; i < n; i++) a[i] = 0;";
    let cases = [
        ("omp task", plain),
        ("omp target teams distribute parallel for", plain),
        ("omp parallel loop", plain),
        ("omp taskwait", ""),
        ("omp parallel for ordered(1)", plain),
        ("omp parallel for reduction(+: a[0:n])", plain),
        ("omp parallel for reduction(mine: t)", plain),
        ("omp parallel default(private)", plain),
        ("omp simd aligned(a: 32)", plain),
        ("omp threadprivate(g)", "g = 1;"),
        ("acc parallel loop", plain),
        ("clang loop vectorize(assume_safety)", plain),
        ("omp for", "for (i = 1; i < n; i *= 2);"),
        ("omp for", "for (i = 0; i < n; i++) i++;"),
        ("omp for collapse(2)", plain),
        ("omp for", "for (i = 0; i < n; i++) break;"),
        ("omp parallel", "return;"),
        ("omp critical", "goto out; out:;"),
        ("ivdep", "while (n--) a[n] = 0;"),
        ("omp atomic", "g = -g;"),
        ("omp atomic compare", "if (g < n) g = n;"),
    ];
    for (directive, statement) in cases {
        assert!(
            unsupported(&program(directive, statement)).iter().any(|found| found.parallel),
            "{directive}"
        );
    }
}
