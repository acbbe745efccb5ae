//! A second solver, cvc5, confirms what the proofs rest on.

use std::process::Command;

use presv_equiv::paths::prove;
use presv_ir::Pair;
use presv_proof::ObligationFormat;

use super::{ENGINES, options, problem};

fn cvc5(script: &str) -> String {
    let file = tempfile::Builder::new().suffix(".smt2").tempfile().unwrap();
    std::fs::write(&file, script).unwrap();
    let output =
        Command::new("cvc5").arg("--tlimit=120000").arg(file.path()).output().expect("cvc5 is installed");
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned()
}

/// Each obligation is confirmed, and those that `claims` names are among them.
fn check(original: &str, transformed: &str, claims: &[&str]) {
    let mut options = options("");
    options.record_obligations = true;
    let account =
        prove(&problem(Pair { original, transformed }, &options), ENGINES[0]).unwrap().into_account();
    for claim in claims {
        assert!(
            account.obligations.iter().any(|it| it.claim.contains(claim) && !it.at.is_empty()),
            "none says {claim}"
        );
    }
    for obligation in &account.obligations {
        assert_eq!(obligation.format, ObligationFormat::SmtLib);
        assert_eq!(cvc5(&obligation.text), "unsat", "{}", obligation.text);
    }
}

#[test]
fn code_motion_that_normal_forms_settle() {
    check(
        "int f(int a, int b, int c) { int x; if (c > 0) x = a + b; else x = a - 1; return x + (a + b); }",
        "int f(int a, int b, int c) { int h = b + a; return h + a + (c < 1 ? -1 : b); }",
        &["return the same value", "normal form"],
    );
}

#[test]
fn a_rotated_loop_over_an_array() {
    check(
        "double f(int n, double a[n]) { double s = 1; for (int i = 0; i < n && a[i] > 0; i++) s = s * a[i]; return s; }",
        "double f(int n, double a[n]) { double s = 1; int i = 0; if (n > 0) do { if (!(a[i] > 0)) break; s *= a[i]; } while (++i != n); return s; }",
        &["holds at first", "keeps the relation", "out of bounds"],
    );
}

#[test]
fn a_closed_form() {
    check(
        "int f(int n, int a) { int s = 0; for (int i = 0; i < n; i++) s += a; return s; }",
        "int f(int n, int a) { return n > 0 ? n * a : 0; }",
        &["keeps the relation", "return the same value"],
    );
}

#[test]
fn bits_and_calls() {
    check(
        "void put(int); void f(unsigned char a, unsigned char b) { put(a | b); }",
        "void put(int); void f(unsigned char a, unsigned char b) { put((a ^ b) + (a & b)); }",
        &["the same calls"],
    );
}

#[test]
fn a_merge_that_reorders_the_operands_of_a_bit_operator() {
    check(
        "int f(int x, int y, int z, int w) { if (y > z) x = x + y; else if (y == z) x = x + z; return x ^ y ^ z ^ w; }",
        "int f(int x, int y, int z, int w) { int t = w ^ (z + 1u); if (z <= y) x += y; return x ^ y ^ z ^ t ^ (z + 1u); }",
        &["return the same value"],
    );
}
