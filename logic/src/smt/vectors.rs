//! Terms as Z3 formulas over bit-vectors, for bitwise operators.
//!
//! An integer gets as many bits as its range needs, so nothing wraps that should not. Whatever has
//! no such encoding becomes a fresh constant, so a formula has at least the models that its term has.

use rustc_hash::FxHashMap;
use z3::ast::{BV, Bool};

use crate::term::{BitOp, Op, Sort, Term, Terms};

const WIDEST: u32 = 128;
/// Terms below this depth become fresh constants, which bounds the recursion.
const DEEPEST: usize = 400;

/// The most earlier uses of one function that a new one is tied to.
const MOST_TIED: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Function {
    Name(u32),
    Array(Term),
}

#[derive(Default)]
pub struct Vectors {
    conditions: FxHashMap<Term, Bool>,
    vectors: FxHashMap<(Term, u32), BV>,
    cells: FxHashMap<(Term, Vec<Term>, u32), Option<BV>>,
    equations: FxHashMap<(Term, Term), Bool>,
    /// For each function and array, the operands that it was applied to, and the constant for the result.
    applications: FxHashMap<Function, Vec<(Vec<Term>, BV)>>,
    /// The ranges of the constants, and that equal operands give equal results.
    pub axioms: Vec<Bool>,
    depth: usize,
}

impl Vectors {
    pub fn boolean(&mut self, terms: &Terms, term: Term) -> Bool {
        if !self.conditions.contains_key(&term) {
            let exact = self.deeper(|this| this.encode_condition(terms, term));
            self.conditions
                .insert(term, exact.unwrap_or_else(|| Bool::new_const(format!("b{}", term.index()))));
        }
        self.conditions[&term].clone()
    }

    /// The integer in two's complement, if its range is bounded.
    pub fn exact(&mut self, terms: &Terms, term: Term) -> Option<BV> {
        width(terms, term).map(|bits| self.low(terms, term, bits))
    }

    fn deeper<T>(&mut self, encode: impl FnOnce(&mut Vectors) -> Option<T>) -> Option<T> {
        (self.depth < DEEPEST).then_some(())?;
        self.depth += 1;
        let encoded = encode(self);
        self.depth -= 1;
        encoded
    }

    fn encode_condition(&mut self, terms: &Terms, term: Term) -> Option<Bool> {
        let args = terms.args(term);
        Some(match *terms.op(term) {
            Op::Bool(truth) => Bool::from_bool(truth),
            Op::Not => self.boolean(terms, args[0]).not(),
            Op::And if terms.args(term).is_empty() => Bool::from_bool(true),
            Op::And => Bool::and(&args.iter().map(|&arg| self.boolean(terms, arg)).collect::<Vec<_>>()),
            Op::Ite => {
                self.boolean(terms, args[0]).ite(&self.boolean(terms, args[1]), &self.boolean(terms, args[2]))
            }
            Op::Same => self.equal(terms, args[0], args[1]),
            Op::NonNegative | Op::Zero => {
                let value = self.exact(terms, args[0])?;
                let zero = constant(0, value.get_size());
                if terms.op(term) == &Op::Zero { value.eq(zero) } else { value.bvsge(zero) }
            }
            Op::Fits(ty) => {
                let bits = width(terms, args[0])?.max(ty.size() as u32 * 8 + 1);
                within(&self.low(terms, args[0], bits), ty.range()?)
            }
            _ => return None,
        })
    }

    /// For what is no bounded integer, a constant that follows from equal operands.
    fn equal(&mut self, terms: &Terms, a: Term, b: Term) -> Bool {
        let (a, b) = (a.min(b), a.max(b));
        if a == b {
            return Bool::from_bool(true);
        }
        if let Some(known) = self.equations.get(&(a, b)) {
            return known.clone();
        }
        let constant = || Bool::new_const(format!("e{}.{}", a.index(), b.index()));
        let encode = |this: &mut Self| {
            if terms.sort(a) == Sort::Bool {
                return Some(this.boolean(terms, a).eq(this.boolean(terms, b)));
            }
            if let Some(bits) = width(terms, a).zip(width(terms, b)).map(|(a, b)| a.max(b)) {
                return Some(this.low(terms, a, bits).eq(this.low(terms, b, bits)));
            }
            if let Some([choice, other]) = [[b, a], [a, b]].into_iter().find(|it| terms.op(it[0]) == &Op::Ite)
            {
                let [then, otherwise] = [1, 2].map(|arm| this.equal(terms, terms.args(choice)[arm], other));
                return Some(this.boolean(terms, terms.args(choice)[0]).ite(&then, &otherwise));
            }
            let sorts = |term: Term| terms.args(term).iter().map(|&arg| terms.sort(arg));
            (terms.op(a) == terms.op(b) && sorts(a).eq(sorts(b))).then_some(())?;
            let operands = this.all_equal(terms, terms.args(a), terms.args(b));
            this.axioms.push(operands.implies(constant()));
            None
        };
        let equation = self.deeper(encode).unwrap_or_else(constant);
        self.equations.entry((a, b)).or_insert(equation).clone()
    }

    fn all_equal(&mut self, terms: &Terms, a: &[Term], b: &[Term]) -> Bool {
        let equations: Vec<_> = a.iter().zip(b).map(|(&a, &b)| self.equal(terms, a, b)).collect();
        // SMT-LIB has no empty conjunction.
        Bool::and(&[&[Bool::from_bool(true)], &equations[..]].concat())
    }

    fn remembered_cell(&mut self, terms: &Terms, array: Term, subscripts: &[Term], bits: u32) -> Option<BV> {
        let key = (array, subscripts.to_vec(), bits);
        if !self.cells.contains_key(&key) {
            let cell = self.deeper(|this| this.cell(terms, array, subscripts, bits));
            self.cells.insert(key.clone(), cell);
        }
        self.cells[&key].clone()
    }

    /// A cell, modulo `2^bits`.
    fn cell(&mut self, terms: &Terms, array: Term, subscripts: &[Term], bits: u32) -> Option<BV> {
        if let (Op::Ite, &[condition, a, b]) = (terms.op(array), terms.args(array)) {
            let [then, otherwise] = [a, b].map(|arm| self.remembered_cell(terms, arm, subscripts, bits));
            return Some(self.boolean(terms, condition).ite(&then?, &otherwise?));
        }
        let Some((before, written, value)) = terms.as_store(array) else {
            return self.applied(terms, Function::Array(array), subscripts, terms.range(array).ends()?, bits);
        };
        let older = self.remembered_cell(terms, before, subscripts, bits)?;
        Some(self.all_equal(terms, written, subscripts).ite(&self.low(terms, value, bits), &older))
    }

    /// The result of an uninterpreted function with this range, modulo `2^bits`.
    fn applied(
        &mut self,
        terms: &Terms,
        function: Function,
        args: &[Term],
        range: (i128, i128),
        bits: u32,
    ) -> Option<BV> {
        let earlier = self.applications.get(&function).cloned().unwrap_or_default();
        if let Some((_, known)) = earlier.iter().find(|(other, _)| other == args) {
            return Some(resized(known, bits));
        }
        let result = BV::fresh_const("a", bits_for(range));
        self.applications.entry(function).or_default().push((args.to_vec(), result.clone()));
        self.axioms.push(within(&result, range));
        for (other, its_result) in earlier.iter().rev().take(MOST_TIED) {
            let operands = self.all_equal(terms, args, other);
            self.axioms.push(operands.implies(result.eq(its_result)));
        }
        Some(resized(&result, bits))
    }

    /// The integer modulo `2^bits`.
    fn low(&mut self, terms: &Terms, term: Term, bits: u32) -> BV {
        if let Some(known) = self.vectors.get(&(term, bits)) {
            return known.clone();
        }
        let own = width(terms, term);
        let is_modular = matches!(terms.op(term), Op::Int(_) | Op::Sum(_) | Op::Product | Op::Ite);
        let vector = match own {
            Some(own) if own < bits || (own > bits && !is_modular) => {
                resized(&self.low(terms, term, own), bits)
            }
            _ => self.deeper(|this| this.encode(terms, term, bits)).unwrap_or_else(|| {
                let fresh = BV::new_const(format!("v{}.{bits}", term.index()), bits);
                let range = terms.range(term).ends().filter(|_| own == Some(bits));
                self.axioms.extend(range.map(|range| within(&fresh, range)));
                fresh
            }),
        };
        self.vectors.insert((term, bits), vector.clone());
        vector
    }

    fn encode(&mut self, terms: &Terms, term: Term, bits: u32) -> Option<BV> {
        let args = terms.args(term);
        let exact = match *terms.op(term) {
            Op::Int(value) => constant(value, bits),
            Op::Sum(ref factors) => {
                let mut sum = constant(factors[args.len()], bits);
                for (&arg, &factor) in args.iter().zip(factors.iter()) {
                    let value = self.low(terms, arg, bits);
                    let scaled = if factor.unsigned_abs() == 1 {
                        value
                    } else {
                        value.bvmul(constant(factor.checked_abs()?, bits))
                    };
                    sum = if factor < 0 { sum.bvsub(scaled) } else { sum.bvadd(scaled) };
                }
                sum
            }
            Op::Product => args.iter().map(|&arg| self.low(terms, arg, bits)).reduce(|a, b| a.bvmul(b))?,
            Op::Ite => self
                .boolean(terms, args[0])
                .ite(&self.low(terms, args[1], bits), &self.low(terms, args[2], bits)),
            Op::Wrap { low, modulus }
                if modulus.count_ones() == 1 && modulus > 1 && (low == 0 || low == -modulus / 2) =>
            {
                let kept = self.low(terms, args[0], modulus.ilog2());
                if low == 0 { kept.zero_ext(1) } else { kept }
            }
            Op::Wrap { low: 0, modulus } => {
                let wide = width(terms, args[0])?.max(modulus.ilog2() + 2);
                self.low(terms, args[0], wide).bvsmod(constant(modulus, wide))
            }
            Op::Floor(divisor) => {
                let wide = width(terms, args[0])?.max(divisor.ilog2() + 2) + 1;
                let (value, by) = (self.low(terms, args[0], wide), constant(divisor, wide));
                match divisor.count_ones() {
                    1 => value.bvashr(constant(divisor.ilog2().into(), wide)),
                    _ => value.bvsub(value.bvsmod(&by)).bvsdiv(by),
                }
            }
            Op::Quotient => {
                let wide = width(terms, args[0])?.max(width(terms, args[1])?) + 1;
                let (a, b, zero) =
                    (self.low(terms, args[0], wide), self.low(terms, args[1], wide), constant(0, wide));
                b.eq(&zero).ite(&zero, &a.bvsdiv(b))
            }
            Op::Bits(kind, size) => {
                let operands = args.iter().map(|&arg| self.low(terms, arg, size.into()));
                let combine = |a: BV, b: BV| match kind {
                    BitOp::And => a.bvand(b),
                    BitOp::Or => a.bvor(b),
                    BitOp::Xor => a.bvxor(b),
                    BitOp::Left => a.bvshl(b),
                    BitOp::Right => a.bvlshr(b),
                };
                operands.reduce(combine)?.zero_ext(1)
            }
            Op::Select => self.cell(terms, args[0], &args[1..], bits)?,
            Op::Name(name) if !args.is_empty() => {
                self.applied(terms, Function::Name(name), args, terms.name(name).range.ends()?, bits)?
            }
            _ => return None,
        };
        Some(resized(&exact, bits))
    }
}

/// The bits that hold every value of an integer term, the sign included.
fn width(terms: &Terms, term: Term) -> Option<u32> {
    terms.range(term).ends().filter(|_| terms.sort(term) == Sort::Int).map(bits_for)
}

fn bits_for((low, high): (i128, i128)) -> u32 {
    let needed = |end: i128| WIDEST + 1 - (if end < 0 { !end } else { end }).leading_zeros();
    needed(low).max(needed(high))
}

fn resized(vector: &BV, bits: u32) -> BV {
    match vector.get_size() {
        size if size < bits => vector.sign_ext(bits - size),
        size if size > bits => vector.extract(bits - 1, 0),
        _ => vector.clone(),
    }
}

fn constant(value: i128, bits: u32) -> BV {
    match i64::try_from(value) {
        Ok(small) => BV::from_i64(small, bits),
        Err(_) => {
            resized(&BV::from_i64((value >> 64) as i64, 64).concat(BV::from_u64(value as u64, 64)), bits)
        }
    }
}

/// The ends must be values of the vector's size.
fn within(value: &BV, (low, high): (i128, i128)) -> Bool {
    let bits = value.get_size();
    Bool::and(&[value.bvsge(constant(low, bits)), value.bvsle(constant(high, bits))])
}
