//! Terms as Z3 formulas over unbounded integers and arrays.
//!
//! What is not encoded exactly becomes an uninterpreted function, so a formula has at least the
//! models that its term has.

use presv_ir::Scalar;
use rustc_hash::{FxHashMap, FxHashSet};
use z3::FuncDecl;
use z3::ast::{Ast, Bool, Dynamic, Float, Int, RoundingMode};

use super::axioms;
use crate::term::{BitOp, FloatOp, Op, Sort, Term, Terms};

const LARGE_FACTOR: i128 = 256;

pub struct Arithmetic {
    /// Do products have their meaning?
    products: bool,
    /// Do `float` and `double` have theirs?
    floats: bool,
    /// Are division, wrapping and large factors uninterpreted too?
    is_coarse: bool,
    /// Each term's formula, and what must be asserted along with it.
    encoded: FxHashMap<Term, (Dynamic, Vec<Bool>)>,
    side_conditions: Vec<Bool>,
}

impl Arithmetic {
    pub fn new(products: bool, floats: bool) -> Arithmetic {
        let (encoded, side_conditions) = Default::default();
        Arithmetic { products, floats, is_coarse: false, encoded, side_conditions }
    }

    /// For words that are taken apart into bytes and put together again, on which Z3's integers are slow.
    pub fn coarse() -> Arithmetic {
        Arithmetic { is_coarse: true, ..Arithmetic::new(false, false) }
    }

    /// Encodes the roots, and gives the axioms of the terms under them that were not `seen`.
    pub fn introduce(&mut self, terms: &mut Terms, roots: &[Term], seen: &mut FxHashSet<Term>) -> Vec<Bool> {
        // Axioms bring new terms, which need axioms in turn. Leaving some out is always safe.
        const ROUNDS: usize = 4;
        let (mut asserted, mut roots) = (Vec::new(), roots.to_vec());
        for round in 0..ROUNDS {
            let new = terms.unseen(&roots, seen);
            for &term in &new {
                if !self.encoded.contains_key(&term) {
                    let formula = self.encode(terms, term);
                    self.bound(terms, term, &formula);
                    self.encoded.insert(term, (formula, std::mem::take(&mut self.side_conditions)));
                }
                asserted.extend(self.encoded[&term].1.iter().cloned());
            }
            asserted.extend(roots.iter().filter(|_| round > 0).map(|&axiom| self.boolean(axiom)));
            roots = new.into_iter().flat_map(|term| axioms::about(terms, term)).collect();
        }
        asserted
    }

    /// Of a term that has been introduced.
    pub fn formula(&self, term: Term) -> &Dynamic {
        &self.encoded[&term].0
    }

    pub fn boolean(&self, term: Term) -> Bool {
        self.formula(term).as_bool().expect("conditions are encoded as Booleans")
    }

    fn integer(&self, term: Term) -> Int {
        self.formula(term).as_int().expect("integers are encoded as integers")
    }

    fn encode(&mut self, terms: &Terms, term: Term) -> Dynamic {
        let args = terms.args(term);
        let first = || self.integer(args[0]);
        match *terms.op(term) {
            Op::Bool(truth) => Bool::from_bool(truth).into(),
            Op::Int(value) => number(value).into(),
            Op::Float(bits, Scalar::Float) if self.floats => {
                Float::from_f32(f64::from_bits(bits) as f32).into()
            }
            Op::Float(bits, Scalar::Double) if self.floats => Float::from_f64(f64::from_bits(bits)).into(),
            Op::Float(bits, ty) => self.opaque(terms, term, &format!("{ty:?}.{bits:x}")),
            Op::Name(index) => self.opaque(terms, term, &symbol_name(terms, index)),
            Op::Not => self.boolean(args[0]).not().into(),
            // SMT-LIB has no empty conjunction.
            Op::And if args.is_empty() => Bool::from_bool(true).into(),
            Op::And => Bool::and(&args.iter().map(|&arg| self.boolean(arg)).collect::<Vec<_>>()).into(),
            Op::Ite => self.boolean(args[0]).ite(self.formula(args[1]), self.formula(args[2])),
            Op::Same => self.formula(args[0]).eq(self.formula(args[1])).into(),
            Op::NonNegative => first().ge(number(0)).into(),
            Op::Zero => self.zero(terms, args[0]).into(),
            Op::Fits(ty) => {
                ty.range().map_or(Bool::from_bool(true), |(low, high)| within(&first(), low, high)).into()
            }
            Op::Sum(ref factors) if self.is_coarse => {
                let parts = args.iter().zip(factors.iter());
                parts
                    .fold(number(factors[args.len()]), |sum, (&arg, &factor)| {
                        sum + self.coarsely_scaled(terms, arg, factor)
                    })
                    .into()
            }
            Op::Floor(divisor) if self.is_coarse && divisor >= LARGE_FACTOR => {
                self.opaque(terms, term, &format!("floor{divisor}"))
            }
            Op::Wrap { low, modulus }
                if self.is_coarse && !is_near(terms.range(args[0]).ends(), low, modulus) =>
            {
                let outside = self.opaque(terms, term, &format!("wrap{modulus}from{low}"));
                within(&first(), low, low + modulus - 1).ite(self.formula(args[0]), &outside)
            }
            Op::Sum(ref factors) => {
                let scaled = args.iter().zip(factors.iter()).map(|(&arg, &factor)| match factor {
                    1 => self.integer(arg),
                    _ => number(factor) * self.integer(arg),
                });
                scaled.fold(number(factors[args.len()]), |sum, part| sum + part).into()
            }
            Op::Product if self.products => {
                args[1..].iter().fold(first(), |a, &b| a * self.integer(b)).into()
            }
            Op::Product => self.commutative(terms, term, "times"),
            Op::Floor(divisor) => first().div(number(divisor)).into(),
            Op::Quotient => match terms.as_int(args[1]) {
                Some(0) => number(0).into(),
                Some(divisor) => {
                    let (value, divisor) = (first(), number(divisor));
                    value.ge(number(0)).ite(&value.div(&divisor), &-(-&value).div(&divisor)).into()
                }
                None => self.opaque(terms, term, "quotient"),
            },
            Op::Wrap { low, modulus } => wrapped(&first(), terms.range(args[0]).ends(), low, modulus).into(),
            Op::Bits(kind @ (BitOp::Left | BitOp::Right), width) => {
                self.opaque(terms, term, &format!("{kind:?}{width}"))
            }
            Op::Bits(kind, width) => self.commutative(terms, term, &format!("{kind:?}{width}")),
            Op::Floating(kind) => self.floating(terms, term, kind),
            Op::Select => {
                args[1..].iter().fold(self.formula(args[0]).clone(), |array, &at| self.row(&array, at))
            }
            Op::Store => self.stored(self.formula(args[0]), &args[1..]),
        }
    }

    fn coarsely_scaled(&mut self, terms: &Terms, term: Term, factor: i128) -> Int {
        let (value, size) = (self.integer(term), factor.unsigned_abs());
        if size < LARGE_FACTOR as u128 || !terms.range(term).at_least(0) {
            return number(factor) * value;
        }
        let function = FuncDecl::new(format!("times{size}"), &[&z3::Sort::int()], &z3::Sort::int());
        let scaled = function.apply(&[&value]).as_int().expect("it was declared to give an integer");
        let greatest = terms.range(term).high.and_then(|high| high.checked_mul(factor.checked_abs()?));
        self.side_conditions.extend([scaled.ge(&value), value.eq(number(0)).implies(scaled.eq(number(0)))]);
        self.side_conditions.extend(greatest.map(|greatest| scaled.le(number(greatest))));
        if factor < 0 { -scaled } else { scaled }
    }

    /// An equation between two terms lets Z3 use congruence at once.
    fn zero(&self, terms: &Terms, term: Term) -> Bool {
        let parts = terms.parts(term);
        match parts.scaled[..] {
            [(1, a), (-1, b)] if parts.constant == 0 => self.integer(a).eq(self.integer(b)),
            _ => self.integer(term).eq(number(0)),
        }
    }

    fn row(&self, array: &Dynamic, subscript: Term) -> Dynamic {
        array.as_array().expect("an array has a level for each subscript").select(self.formula(subscript))
    }

    /// `rest` is the subscripts and then the value.
    fn stored(&self, array: &Dynamic, rest: &[Term]) -> Dynamic {
        let Some(level) = array.as_array().filter(|_| rest.len() > 1) else {
            return self.formula(rest[0]).clone();
        };
        level.store(self.formula(rest[0]), &self.stored(&self.row(array, rest[0]), &rest[1..])).into()
    }

    fn floating(&mut self, terms: &Terms, term: Term, kind: FloatOp) -> Dynamic {
        let args: Option<Vec<_>> = terms.args(term).iter().map(|&arg| self.formula(arg).as_float()).collect();
        // Z3 settles nothing about a product of two unknowns, and takes long to say so.
        let has_constant = terms.args(term).iter().any(|&arg| matches!(terms.op(arg), Op::Float(..)));
        let args = args.filter(|_| has_constant || !matches!(kind, FloatOp::Mul | FloatOp::Div));
        if let Some(exact) = args.and_then(|args| exact_float(kind, &args, &self.sort(terms.sort(term)))) {
            return exact;
        }
        let name = format!("{kind:?}.{:?}", terms.sort(terms.args(term)[0]))
            .replace(|c: char| !c.is_alphanumeric(), "");
        match kind {
            FloatOp::Add | FloatOp::Mul | FloatOp::Equal => self.commutative(terms, term, &name),
            _ => self.opaque(terms, term, &name),
        }
    }

    fn opaque(&self, terms: &Terms, term: Term, name: &str) -> Dynamic {
        let args = terms.args(term);
        let domain: Vec<_> = args.iter().map(|&arg| self.sort(terms.sort(arg))).collect();
        let function = FuncDecl::new(name, &domain.iter().collect::<Vec<_>>(), &self.sort(terms.sort(term)));
        function.apply(&args.iter().map(|&arg| self.formula(arg) as &dyn Ast).collect::<Vec<_>>())
    }

    fn commutative(&mut self, terms: &Terms, term: Term, name: &str) -> Dynamic {
        let args = terms.args(term);
        let operand = self.sort(terms.sort(args[0]));
        let function = FuncDecl::new(name, &[&operand, &operand], &self.sort(terms.sort(term)));
        let mut result = self.formula(args[0]).clone();
        for &arg in &args[1..] {
            let (a, b) = (result, self.formula(arg).clone());
            result = function.apply(&[&a, &b]);
            self.side_conditions.push(result.eq(function.apply(&[&b, &a])));
            for (factor, other) in [(&a, &b), (&b, &a)].into_iter().filter(|_| terms.op(term) == &Op::Product)
            {
                let [zero, one] = [0, 1].map(|value| Dynamic::from(number(value)));
                self.side_conditions.push(factor.eq(&zero).implies(result.eq(&zero)));
                self.side_conditions.push(factor.eq(&one).implies(result.eq(other)));
            }
            if let (Op::Product, [Some(a), Some(b), Some(product)]) =
                (terms.op(term), [&a, &b, &result].map(Dynamic::as_int))
            {
                let is_natural = |value: &Int| value.ge(number(0));
                self.side_conditions.push(is_natural(&a).eq(is_natural(&b)).implies(is_natural(&product)));
            }
        }
        result
    }

    /// States the range of what Z3 cannot work out for itself.
    fn bound(&mut self, terms: &Terms, term: Term, formula: &Dynamic) {
        let is_opaque = match terms.op(term) {
            Op::Name(_) | Op::Select | Op::Bits(..) | Op::Floating(_) => true,
            Op::Product => !self.products,
            Op::Floor(_) | Op::Wrap { .. } => self.is_coarse,
            _ => false,
        };
        if let Some(value) = formula.as_int().filter(|_| is_opaque) {
            let range = terms.range(term);
            self.side_conditions.extend(range.low.map(|low| value.ge(number(low))));
            self.side_conditions.extend(range.high.map(|high| value.le(number(high))));
        }
    }

    fn sort(&self, sort: Sort) -> z3::Sort {
        match sort {
            Sort::Bool => z3::Sort::bool(),
            Sort::Int => z3::Sort::int(),
            Sort::Float(Scalar::Float) if self.floats => z3::Sort::float32(),
            Sort::Float(Scalar::Double) if self.floats => z3::Sort::double(),
            Sort::Float(ty) => z3::Sort::uninterpreted(format!("Any{ty:?}").into()),
            Sort::World => z3::Sort::uninterpreted("World".into()),
            Sort::Array { rank, float } => {
                let cell = self.sort(float.map_or(Sort::Int, Sort::Float));
                (0..rank).fold(cell, |row, _| z3::Sort::array(&z3::Sort::int(), &row))
            }
        }
    }
}

/// A name that no other symbol and nothing in SMT-LIB has.
pub fn symbol_name(terms: &Terms, index: u32) -> String {
    let plain =
        terms.name(index).text.chars().take(24).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    format!("_{}.{index}", plain.collect::<String>())
}

fn number(value: i128) -> Int {
    i64::try_from(value).map_or_else(|_| Int::from_i128(value), Int::from_i64)
}

fn within(value: &Int, low: i128, high: i128) -> Bool {
    Bool::and(&[value.ge(number(low)), value.le(number(high))])
}

/// The common case, that nothing wraps, needs no division.
fn wrapped(value: &Int, range: Option<(i128, i128)>, low: i128, modulus: i128) -> Int {
    let outside = if is_near(range, low, modulus) {
        value.lt(number(low)).ite(&(value + number(modulus)), &(value - number(modulus)))
    } else {
        (value - number(low)).modulo(number(modulus)) + number(low)
    };
    within(value, low, low + modulus - 1).ite(value, &outside)
}

/// Does it wrap at most once?
fn is_near(range: Option<(i128, i128)>, low: i128, modulus: i128) -> bool {
    range.is_some_and(|(from, to)| from >= low - modulus && to < low + 2 * modulus)
}

fn exact_float(kind: FloatOp, args: &[Float], result: &z3::Sort) -> Option<Dynamic> {
    let nearest = RoundingMode::round_nearest_ties_to_even();
    Some(match (kind, args) {
        (FloatOp::Add, [a, b]) => nearest.add(a, b).into(),
        (FloatOp::Mul, [a, b]) => nearest.mul(a, b).into(),
        (FloatOp::Div, [a, b]) => nearest.div(a, b).into(),
        (FloatOp::Neg, [a]) => a.unary_neg().into(),
        (FloatOp::Abs, [a]) => a.unary_abs().into(),
        (FloatOp::Less, [a, b]) => a.lt(b).into(),
        (FloatOp::LessOrEqual, [a, b]) => a.le(b).into(),
        (FloatOp::Equal, [a, b]) => a.eq_fpa(b).into(),
        (FloatOp::Convert(Scalar::Float | Scalar::Double), [a]) => {
            a.to_fp_with_rounding_mode(&nearest, result).into()
        }
        _ => return None,
    })
}
