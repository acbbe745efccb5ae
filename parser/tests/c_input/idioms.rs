//! Minimum, maximum, floor and ceiling are known by their bodies. Each rule has its nearest miss.

use presv_ir::{BinaryOp, Expr, ExprKind, Scalar, UnaryOp, Value, ops};
use presv_parser::Options;

use crate::listing::{body_of, listing, lower, lower_with};

const PLUTO: &str = "#include <math.h>
#define ceild(n,d)  (((n)<0) ? -((-(n))/(d)) : ((n)+(d)-1)/(d))
#define floord(n,d) (((n)<0) ? -((-(n)+(d)-1)/(d)) : (n)/(d))
#define old_ceild(n,d)  ceil(((double)(n))/((double)(d)))
#define old_floord(n,d) floor(((double)(n))/((double)(d)))
#define max(x,y)    ((x) > (y)? (x) : (y))
#define min(x,y)    ((x) < (y)? (x) : (y))
#define ppcg_min(x,y) ({ __typeof__(x) _x = (x); __typeof__(y) _y = (y); _x < _y ? _x : _y; })
";

fn source(result: &str, expr: &str) -> String {
    format!("{PLUTO}{result} f(int n, int m, long l, unsigned u, double x) {{ return {expr}; }}")
}

fn check(result: &str, expr: &str, expected: &str) {
    assert_eq!(listing(&lower(&source(result, expr))), format!("return {expected}"), "{expr}");
}

#[test]
fn minimum_and_maximum() {
    check("int", "min(n, max(m + 1, 2 * n))", "min(n, max(m + 1, 2 * n))");
    check("int", "n >= m ? m : n", "min(m, n)");
    check("int", "!(n < m) ? n : m", "max(n, m)");
    check("long", "min(n, l)", "min((long)n, l)");
    check("long", "ppcg_min(n, ppcg_min(l, m))", "min((long)n, min(l, (long)m))");
    check("int", "n < m ? n : m + 1", "n < m ? n : m + 1");
    check("int", "n != m ? n : m", "n != m ? n : m");
    check("double", "min(x, 1.0)", "x < 1.0 ? x : 1.0");
    check("long", "n < u ? (long)n : (long)u", "(unsigned int)n < u ? (long)n : (long)u");
}

#[test]
fn floor_and_ceiling() {
    check("int", "floord(n - 2, 16)", "floord(floord(n - 2 - 16, 1) + 16, 16)");
    check("int", "ceild(-n, 32)", "ceild(floord(floord(-n - 1, 1) + 1 + 31, 1) - 31, 32)");
    check("int", "-floord(-n, 3)", "-floord(floord(-n - 3, 1) + 3, 3)");
    check("long", "floord((long)n, 4)", "floord(floord((long)n - 4, 1) + 4, 4)");
    check("int", "(n < 0 ? n - 7 : n) / 8", "floord(floord(n - 7, 1) + 7, 8)");
    check("int", "n > 0 ? 1 + (n - 1) / 8 : n / 8", "ceild(n, 8)");
    check("int", "n / 8 - (n % 8 < 0)", "floord(n, 8)");
    check("int", "floord(-7, 2) + ceild(7, 2)", "0");
    check("int", "floord(n, m)", "n < 0 ? -((-n + m - 1) / m) : n / m");
    check("int", "floord(n, -2)", "n < 0 ? -((-n + -2 - 1) / -2) : n / -2");
    check("int", "n / 8 - (n % 4 < 0)", "n / 8 - (int)(n % 4 < 0)");
    check("unsigned", "ceild(u, 2)", "u < 0 ? -(-u / 2) : (u + 2 - 1) / 2");
}

#[test]
fn floor_and_ceiling_in_doubles() {
    check("int", "max(old_ceild(n, 2), min(m, old_floord(n, 4)))", "max(ceild(n, 2), min(m, floord(n, 4)))");
    check("_Bool", "m <= old_floord(n, 4) - 7", "(long)m <= (long)floord(n, 4) - 7");
    check("int", "min(old_floord(9, 4), n)", "min(2, n)");
    // The sign of zero shows, a long may round, and the conversion may be out of range.
    check("double", "old_ceild(n, 2)", "ceil((double)n / 2.0)");
    check("long", "old_floord(l, 2)", "(long)floor((double)l / 2.0)");
    check("int", "4 * old_floord(n, 2)", "(int)(4.0 * floor((double)n / 2.0))");
    check("int", "old_floord(n, 2.5)", "(int)floor((double)n / 2.5)");
    check("_Bool", "old_floord(n, 2) * m < 1", "floor((double)n / 2.0) * (double)m < 1.0");
}

#[test]
fn exact_overflow_keeps_the_arithmetic() {
    let options = Options { exact_overflow: true, ..Default::default() };
    let program = lower_with(&source("int", "min(m, ceild(n, 4))"), &options);
    assert_eq!(listing(&program), "return min(m, n < 0 ? -(-n / 4) : (n + 4 - 1) / 4)");
}

#[test]
fn deep_nests_stay_small() {
    let nest = |floor: &str| {
        (1..=40)
            .fold("m".to_owned(), |inner, k| format!("min({inner}, {})", floor.replace('K', &k.to_string())))
    };
    check("int", &nest("old_floord(n + K, 32)"), &nest("floord(n + K, 32)"));
    check("int", &nest("floord(n + K, 32)"), &nest("floord(floord(n + K - 32, 1) + 32, 32)"));
}

/// Every spelling near a floor or a ceiling keeps its value, whether or not it is recognised.
#[test]
fn near_misses_keep_their_values() {
    let mut recognised = 0;
    let sides: Vec<_> = itertools::iproduct!([1, -1], -3..=3, -1..=1).collect();
    let spell = |(sign, shift, after): (i64, i64, i64)| match sign {
        1 => format!("(n + {shift}) / 3 + {after}"),
        _ => format!("{after} - (-n + {shift}) / 3"),
    };
    for (bound, &below) in itertools::iproduct!(0..=1, &sides) {
        let cases = sides.iter().enumerate().map(|(at, &above)| {
            format!("int f{at}(int n) {{ return n < {bound} ? {} : {}; }}", spell(below), spell(above))
        });
        let program = lower(&cases.collect::<String>());
        for (at, &above) in sides.iter().enumerate() {
            let lowered = body_of(&program, &format!("f{at}")).blocks[0].terminator.operand().unwrap();
            recognised += usize::from(matches!(lowered.kind, ExprKind::Binary(..)));
            for n in -9..9 {
                let (sign, shift, after) = if n < bound { below } else { above };
                assert_eq!(
                    evaluate(lowered, n),
                    Value::Int(sign * ((sign * n + shift) / 3) + after),
                    "{}",
                    program.show(lowered)
                );
            }
        }
    }
    assert!(recognised >= 10, "{recognised}");
}

fn evaluate(expr: &Expr, n: i64) -> Value {
    let binary = |op: BinaryOp, a, b| ops::binary(op, evaluate(a, n), evaluate(b, n), Scalar::INT).unwrap();
    match &expr.kind {
        ExprKind::Const(value) => *value,
        ExprKind::Unary(UnaryOp::Neg, operand) => {
            ops::unary(UnaryOp::Neg, evaluate(operand, n), Scalar::INT).unwrap()
        }
        ExprKind::Binary(op, left, right) => binary(*op, left, right),
        ExprKind::Select(test, then, otherwise) => {
            evaluate(if evaluate(test, n).is_true() { then } else { otherwise }, n)
        }
        _ => Value::Int(n),
    }
}
