//! Every rewrite keeps the value, and the normal forms that spare the solver are reached.

use presv_ir::Scalar;
use proptest::proptest;
use proptest::test_runner::{Config, RngSeed};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rustc_hash::FxHashMap;

use super::{BitOp, FloatOp, Op, Range, Sort, Term, Terms, Val};

const BYTE: Scalar = Scalar::Int { bits: 8, signed: false };
const TYPES: [Scalar; 4] = [Scalar::CHAR, BYTE, Scalar::INT, Scalar::UNSIGNED];
const REALS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 2.0, 0.25, 0.1, 1e308, f64::INFINITY, f64::NAN];

/// Terms of each sort, from which more are made at random.
struct Pool {
    terms: Terms,
    random: SmallRng,
    made: Vec<Term>,
}

impl Pool {
    fn new(seed: u64) -> Pool {
        let mut terms = Terms::new(false, true);
        let mut made = vec![Term::TRUE, terms.symbol("c", Sort::Bool, Range::ALL)];
        made.extend(TYPES.map(|ty| terms.symbol("x", Sort::Int, Range::of(ty))));
        made.extend([0, 1, -1, 3, 4, 12, 255].map(|value| terms.int(value)));
        made.extend(["u", "v"].map(|name| terms.symbol(name, Sort::Float(Scalar::Double), Range::ALL)));
        made.extend(REALS.map(|value| terms.float(value, Scalar::Double)));
        made.push(terms.symbol("a", Sort::Array { rank: 1, float: None }, Range::of(Scalar::CHAR)));
        Pool { terms, random: SmallRng::seed_from_u64(seed), made }
    }

    fn pick(&mut self, sort: Sort) -> Term {
        let fitting: Vec<_> =
            self.made.iter().copied().filter(|&term| self.terms.sort(term) == sort).collect();
        let recent = &fitting[fitting.len().saturating_sub(self.random.random_range(1..24))..];
        *recent.choose(&mut self.random).unwrap()
    }

    fn grow(&mut self) {
        let [a, b, c] = [Sort::Int; 3].map(|sort| self.pick(sort));
        let [p, q, r] = [Sort::Bool; 3].map(|sort| self.pick(sort));
        let [u, v] = [Sort::Float(Scalar::Double); 2].map(|sort| self.pick(sort));
        let [array, other] = [Sort::Array { rank: 1, float: None }; 2].map(|sort| self.pick(sort));
        let (terms, random) = (&mut self.terms, &mut self.random);
        let (ty, small) = (*TYPES.choose(random).unwrap(), random.random_range(1..9));
        let number =
            terms.int([small, -small, (1 << small) - 1, 256 - (1 << small)][random.random_range(0..4)]);
        let bit_op = *[BitOp::And, BitOp::Or, BitOp::Xor, BitOp::Left, BitOp::Right].choose(random).unwrap();
        let float_op = *[FloatOp::Add, FloatOp::Mul, FloatOp::Div, FloatOp::Less, FloatOp::Equal]
            .choose(random)
            .unwrap();
        let new = match random.random_range(0..27) {
            0 => terms.add(a, b),
            1 => terms.sum(&[(small, a), (-1, b)], small - 4),
            2 => terms.mul(a, b),
            3 => terms.floor(a, small),
            4 => terms.quotient(a, if small < 6 { number } else { b }),
            5 => terms.remainder(a, number),
            6 | 7 => terms.wrap(a, ty),
            8 => terms.modulo(a, small),
            9 => terms.bits(bit_op, ty.size() as u8 * 8, a, b),
            10 => terms.bits(bit_op, 8, a, number),
            11 | 12 => terms.ite(p, a, b),
            13 => terms.ite(p, number, Term::ZERO),
            14 => terms.less(a, b),
            15 => terms.same(a, if small < 4 { number } else { b }),
            16 => terms.fits(a, ty),
            17 => terms.and_not(p, q),
            18 => terms.or(p, q),
            19 => terms.ite(p, q, r),
            20 => {
                let rising = terms.less(a, b);
                terms.ite(rising, b, a)
            }
            21 => terms.store(array, &[a], c),
            22 => terms.select(array, &[a]),
            23 => terms.ite(p, array, other),
            24 => terms.same(array, other),
            25 => terms.floating(float_op, &[u, v]),
            _ => terms.floating(if small < 6 { FloatOp::Neg } else { FloatOp::Abs }, &[u]),
        };
        // Values are worked out in 128 bits.
        if terms.sort(new) != Sort::Int || terms.range(new).within(-1 << 40, 1 << 40) {
            self.made.push(new);
        }
    }

    fn value_for(&mut self, symbol: Term) -> Val {
        match (self.terms.sort(symbol), self.terms.range(symbol).ends()) {
            (Sort::Int, Some((low, high))) => {
                let values =
                    [low, high, self.random.random_range(low..=high), self.random.random_range(-3..5), 0, 1];
                Val::Int((*values.choose(&mut self.random).unwrap()).clamp(low, high))
            }
            (Sort::Float(_), _) => Val::float(*REALS.choose(&mut self.random).unwrap()),
            (sort, _) => Val::arbitrary(sort, Range::ALL, self.random.random()),
        }
    }
}

#[test]
fn rewrites_keep_values_and_ranges_hold_them() {
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    // A failure shrinks to the fewest terms that show it.
    proptest!(config, |(seed: u64, size in 1..100)| check_rewrites(seed, size));
}

fn check_rewrites(seed: u64, size: i32) {
    let mut pool = Pool::new(seed);
    (0..size).for_each(|_| pool.grow());
    let claims = pool.terms.take_rewrites();
    let order = pool.terms.subterms(&claims);
    for _ in 0..8 {
        let mut values = FxHashMap::<Term, Val>::default();
        for &term in &order {
            let args: Vec<_> = pool.terms.args(term).iter().map(|arg| &values[arg]).collect();
            let value = if pool.terms.is_symbol(term) {
                pool.value_for(term)
            } else {
                pool.terms.evaluate(term, &args, 0)
            };
            let range = pool.terms.range(term).ends().filter(|_| pool.terms.sort(term) == Sort::Int);
            assert!(
                range.is_none_or(|(low, high)| (low..=high).contains(&value.int())),
                "{}",
                pool.terms.show(term)
            );
            values.insert(term, value);
        }
        for claim in &claims {
            assert!(values[claim].is_true(), "seed {seed}: {}", pool.terms.show(*claim));
        }
    }
}

#[test]
fn equal_things_have_one_form() {
    let terms = &mut Terms::new(false, false);
    let [x, y] = ["x", "y"].map(|name| terms.symbol(name, Sort::Int, Range::of(Scalar::INT)));
    let (below, above) = (terms.less(x, y), terms.less(y, x));
    assert_eq!(terms.ite(below, y, x), terms.ite(above, x, y), "a maximum, whichever way it breaks a tie");

    let (plus, twice) = (terms.offset(x, 1), terms.add(y, y));
    let (moved, choice) = (terms.add(x, twice), terms.ite(below, Term::ONE, twice));
    assert_eq!(terms.ite(below, plus, moved), terms.add(x, choice), "code motion across a branch");

    let unsigned = terms.wrap(x, Scalar::UNSIGNED);
    let raised = terms.offset(unsigned, 0xffff_ffff);
    let (raised, lowered) = (terms.wrap(raised, Scalar::UNSIGNED), terms.offset(x, -1));
    assert_eq!(terms.wrap(raised, Scalar::INT), terms.wrap(lowered, Scalar::INT), "GCC's unsigned detour");

    let flag = terms.ite(below, Term::ONE, Term::ZERO);
    assert_eq!(terms.differ(flag, Term::ZERO), below, "a flag");
}

#[test]
fn a_long_chain_keeps_its_terms_narrow() {
    let terms = &mut Terms::new(false, false);
    let mut total = Term::ZERO;
    for _ in 0..3000 {
        let next = terms.symbol("x", Sort::Int, Range::ALL);
        total = terms.sum(&[(3, total), (1, next)], 1);
        assert!(matches!(terms.op(total), Op::Sum(factors) if factors.len() < 2 * super::WIDEST));
    }
}

#[test]
fn a_long_sum_has_one_first_form_in_any_order() {
    let terms = &mut Terms::new(false, false);
    let mut symbols: Vec<_> = (0..300).map(|_| terms.symbol("x", Sort::Int, Range::ALL)).collect();
    let total = |terms: &mut Terms, symbols: &[Term], start: Term| {
        let sum = symbols.iter().fold(start, |sum, &symbol| terms.add(sum, symbol));
        terms.first_form(sum)
    };
    let forwards = total(terms, &symbols, Term::ZERO);
    symbols.reverse();
    assert_eq!(total(terms, &symbols, Term::ZERO), forwards);
    assert_ne!(total(terms, &symbols[1..], Term::ZERO), forwards);

    let unseen_by_the_fingerprint = terms.int(1 << 64);
    assert_ne!(total(terms, &symbols, unseen_by_the_fingerprint), forwards);
}
