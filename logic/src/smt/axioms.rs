//! What Z3 is told about the operators that it does not interpret.

use itertools::Itertools;

use crate::term::{BitOp, FloatOp, Op, Term, Terms};

const MOST_NESTED_CHOICES: usize = 6;

/// Conditions that hold of a term for all values of its symbols.
pub fn about(terms: &mut Terms, term: Term) -> Vec<Term> {
    let args = terms.args(term).to_vec();
    match (terms.op(term).clone(), &args[..]) {
        (Op::Quotient, &[a, b]) if terms.as_int(b).is_none() => quotient(terms, term, a, b),
        (Op::Quotient, &[a, b]) => {
            terms.as_int(b).and_then(|b| exact_division(terms, term, a, b)).into_iter().collect()
        }
        (Op::Floor(divisor), &[a]) => exact_division(terms, term, a, divisor).into_iter().collect(),
        (Op::Product, _) => product_with_choice(terms, term, &args).into_iter().collect(),
        (Op::Bits(kind, width), _) => {
            let bounded = if kind == BitOp::Right { &args[..1] } else { &args[..] };
            let operands: Vec<_> = bounded.iter().map(|&arg| terms.modulo(arg, 1 << width)).collect();
            match kind {
                BitOp::And | BitOp::Right => {
                    operands.iter().map(|&arg| terms.less_or_equal(term, arg)).collect()
                }
                BitOp::Or => operands.iter().map(|&arg| terms.less_or_equal(arg, term)).collect(),
                BitOp::Xor | BitOp::Left => Vec::new(),
            }
        }
        (Op::Floating(FloatOp::Add | FloatOp::Mul), _) if terms.reassociates() => {
            let regrouped = inside_choices(terms, term, MOST_NESTED_CHOICES);
            Vec::from_iter((regrouped != term).then(|| terms.same(term, regrouped)))
        }
        (Op::Floating(FloatOp::Less), &[a, b]) => {
            let weaker = terms.floating(FloatOp::LessOrEqual, &[a, b]);
            let opposite = terms.floating(FloatOp::LessOrEqual, &[b, a]);
            let consequence = terms.and_not(weaker, opposite);
            vec![terms.same(term, consequence)]
        }
        _ => Vec::new(),
    }
}

/// These fix the quotient, and what they say of the remainder is linear in it.
fn quotient(terms: &mut Terms, quotient: Term, a: Term, b: Term) -> Vec<Term> {
    let whole = terms.mul(b, quotient);
    let (remainder, upward) = (terms.sub(a, whole), terms.non_negative(a));
    let negated = terms.neg(remainder);
    let (size, limit) = (terms.ite(upward, remainder, negated), terms.abs(b));
    let bounds = [terms.non_negative(size), terms.less(size, limit)];
    let (bounded, by_zero) = (terms.all(&bounds), terms.same(b, Term::ZERO));
    let is_zero = terms.same(quotient, Term::ZERO);
    let (own_size, size_of_a) = (terms.abs(quotient), terms.abs(a));
    let positive_divisor = terms.non_negative(b);
    let (same_signs, positive) = (terms.same(upward, positive_divisor), terms.non_negative(quotient));
    vec![
        terms.ite(by_zero, is_zero, bounded),
        terms.less_or_equal(own_size, size_of_a),
        terms.implies(same_signs, positive),
    ]
}

/// A polynomial such as `n * n + n` leaves no remainder, if it leaves none for any remainders of its factors.
fn exact_division(terms: &mut Terms, quotient: Term, dividend: Term, divisor: i128) -> Option<Term> {
    const MOST_CASES: i128 = 4096;
    let parts = terms.parts(dividend);
    let factors_of =
        |part: Term| if terms.op(part) == &Op::Product { terms.args(part).to_vec() } else { vec![part] };
    let monomials: Vec<_> = parts.scaled.iter().map(|&(scale, part)| (scale, factors_of(part))).collect();
    let factors: Vec<_> = monomials.iter().flat_map(|monomial| &monomial.1).copied().unique().collect();
    let cases = divisor.checked_pow(factors.len() as u32).filter(|cases| (2..=MOST_CASES).contains(cases))?;
    let divides = |case: i128| {
        let value = |factor: &Term| {
            let position = factors.iter().position(|other| other == factor).unwrap_or(0);
            case / divisor.pow(position as u32) % divisor
        };
        let product = |(scale, factors): &(i128, Vec<Term>)| {
            factors.iter().fold(scale % divisor, |product, factor| product * value(factor) % divisor)
        };
        (monomials.iter().map(product).sum::<i128>() + parts.constant % divisor) % divisor == 0
    };
    (divisor > 1 && (0..cases).all(divides)).then(|| {
        let whole = terms.sum(&[(divisor, quotient)], 0);
        terms.same(whole, dividend)
    })
}

/// The same sum or product with its choices outermost, so that each arm is regrouped with the other operands.
fn inside_choices(terms: &mut Terms, term: Term, depth: usize) -> Term {
    let (op, args) = (terms.op(term).clone(), terms.args(term).to_vec());
    let is_open = depth > 0 && matches!(op, Op::Floating(FloatOp::Add | FloatOp::Mul));
    let Some(&choice) = args.iter().find(|&&arg| is_open && terms.op(arg) == &Op::Ite) else { return term };
    let condition = terms.args(choice)[0];
    let [then, otherwise] = [1, 2].map(|arm| {
        let chosen = |&arg: &Term| match terms.args(arg) {
            arms if terms.op(arg) == &Op::Ite && arms[0] == condition => arms[arm],
            _ => arg,
        };
        let operands: Vec<_> = args.iter().map(chosen).collect();
        let regrouped = terms.apply(op.clone(), &operands);
        inside_choices(terms, regrouped, depth - 1)
    });
    terms.ite(condition, then, otherwise)
}

/// Multiplies into a choice of constants, which leaves no product behind.
fn product_with_choice(terms: &mut Terms, product: Term, args: &[Term]) -> Option<Term> {
    let is_choice = |&arg: &Term| {
        terms.op(arg) == &Op::Ite && terms.args(arg)[1..].iter().any(|&arm| terms.as_int(arm).is_some())
    };
    let position = args.iter().position(is_choice)?;
    let choice = terms.args(args[position]).to_vec();
    let [then, otherwise] = [choice[1], choice[2]].map(|arm| {
        let mut factors = args.to_vec();
        factors[position] = arm;
        terms.apply(Op::Product, &factors)
    });
    let chosen = terms.ite(choice[0], then, otherwise);
    Some(terms.same(product, chosen))
}
