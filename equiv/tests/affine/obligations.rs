//! A reader of the recorded obligations that shares nothing with the prover but isl's parser.

use presv_isl::{Ctx, Set};
use presv_proof::problem::Rules;

use crate::orders::{SMOOTH, SMOOTH_HEAD, SMOOTH_TILED};
use crate::storage::{BLOCKED, PRODUCT, PRODUCT_HEAD};
use crate::{problem, prove, rules};

fn holds(ctx: &Ctx, line: &str) -> bool {
    let (relation, operands) = line.split_once(' ').unwrap();
    let sets: Vec<_> = operands.split(" ; ").map(|text| Set::parse(ctx, text).unwrap()).collect();
    match (relation, &sets[..]) {
        ("empty", [set]) => set.is_empty().unwrap(),
        ("subset", [part, whole]) => part.is_subset(whole).unwrap(),
        ("equal", [one, other]) => one.is_equal(other).unwrap(),
        _ => panic!("not an obligation: {line}"),
    }
}

#[test]
fn isl_confirms_every_line() {
    let jammed = "int i; for (i = 0; i < n - 1; i += 2) for (int j = 0; j < n; j++) { y[i] += a[i][j] * x[j]; y[i + 1] += a[i + 1][j] * x[j]; }
        for (; i < n; i++) for (int j = 0; j < n; j++) y[i] += a[i][j] * x[j];";
    let clear = |cap: &str| format!("for (int i = 0; i < {cap}; i++) a[i] = 0;");
    let pairs = [
        (SMOOTH_HEAD, SMOOTH, SMOOTH_TILED),
        (PRODUCT_HEAD, PRODUCT, jammed),
        (PRODUCT_HEAD, PRODUCT, BLOCKED),
        ("double a[9]; void f(int n)", &clear("n"), &clear("min(n, 9)")),
    ];
    let ctx = Ctx::new().unwrap();
    for (head, original, transformed) in pairs {
        let account = prove(&problem(
            Rules { record_obligations: true, ..rules() },
            [head; 2],
            [original, transformed],
        ))
        .unwrap();
        let lines: Vec<_> = account
            .obligations
            .iter()
            .flat_map(|each| each.text.lines())
            .filter(|line| !line.starts_with('#'))
            .collect();
        assert!(lines.len() >= 5, "{transformed}");
        lines.iter().for_each(|line| assert!(holds(&ctx, line), "{line}"));
    }
}

#[test]
fn the_race_rules_write_their_obligations() {
    let head = "void f(int n, double a[n][n])";
    let nest = |directive| {
        format!("double w[n]; {directive} for (int i = 0; i < n; i++) {{ for (int j = 0; j < n; j++) w[j] = a[i][j];
            for (int j = 0; j < n; j++) a[i][j] = w[n - 1 - j]; }}")
    };
    let bodies = [&nest("")[..], &nest("@omp parallel for private(w)$")];
    let account = prove(&problem(Rules { record_obligations: true, ..rules() }, [head; 2], bodies)).unwrap();
    let ctx = Ctx::new().unwrap();
    for claim in ["what runs together does not conflict", "no private value passes between iterations"] {
        let obligation = account.obligations.iter().find(|each| each.claim == claim).expect(claim);
        let lines: Vec<_> = obligation.text.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(!lines.is_empty() && lines.iter().all(|line| holds(&ctx, line)), "{lines:?}");
    }
}

#[test]
fn the_reader_rejects_what_is_false() {
    let ctx = Ctx::new().unwrap();
    let lines = [
        "empty { [i] : 2i = 4 }",
        "subset { [i] : i >= 0 } ; { [i] : i > 0 }",
        "equal { [i] : i > 0 } ; { [i] : i >= 0 }",
    ];
    assert!(!lines.iter().any(|line| holds(&ctx, line)));
}
