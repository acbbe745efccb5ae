//! Concrete values of terms, for the search. No proof rests on them: integers wrap at 128 bits, and
//! an uninterpreted function is a hash of its operands.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use presv_ir::{Scalar, Value};
use rustc_hash::FxBuildHasher;

use super::{FloatOp, Op, Range, Sort, Term, Terms};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Val {
    /// Also a condition, as 0 or 1, and a world.
    Int(i128),
    /// The bits of an `f64`.
    Float(u64),
    Array(Rc<Cells>),
}

/// A list of stores, so that each costs the same however many came before.
#[derive(Debug)]
pub struct Cells {
    seed: u64,
    /// May a cell be negative at first?
    is_signed: bool,
    /// If there is one, the values that cells have at first.
    palette: Option<Rc<[i128]>>,
    /// Of the content, whichever stores led to it.
    digest: u64,
    /// The latest store: a hash of its cell, its value, and the array before it.
    latest: Option<(u64, Val, Rc<Cells>)>,
}

impl PartialEq for Cells {
    fn eq(&self, other: &Cells) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Cells {}

impl Hash for Cells {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl Drop for Cells {
    /// In a loop, since the list may be long.
    fn drop(&mut self) {
        let mut latest = self.latest.take();
        while let Some(mut before) = latest.and_then(|(_, _, before)| Rc::into_inner(before)) {
            latest = before.latest.take();
        }
    }
}

/// A hash that is the same from run to run.
pub fn mix(value: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    (hash ^ hash >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

impl Val {
    /// A small value that depends only on the seed.
    pub fn arbitrary(sort: Sort, range: Range, seed: u64) -> Val {
        match sort {
            Sort::Bool => Val::Int((seed % 2).into()),
            Sort::Int => {
                let value = i128::from(seed % 12) - 3;
                Val::Int(if range.at_least(0) { value.abs().min(range.high.unwrap_or(8)) } else { value })
            }
            Sort::Float(_) => Val::float((seed % 4096) as f64 / 512.0 - 3.0),
            Sort::World => Val::Int(seed.into()),
            Sort::Array { .. } => {
                // Most stay natural, since cells may be sizes and subscripts.
                let is_signed = !range.at_least(0) && seed.is_multiple_of(3);
                Val::Array(Rc::new(Cells { seed, is_signed, palette: None, digest: seed, latest: None }))
            }
        }
    }

    /// An array of integers, each of them one of the `palette`, which must not be empty.
    pub fn array_of(palette: Rc<[i128]>, seed: u64) -> Val {
        Val::Array(Rc::new(Cells {
            seed,
            is_signed: false,
            palette: Some(palette),
            digest: seed,
            latest: None,
        }))
    }

    pub fn float(value: f64) -> Val {
        Val::Float(if value.is_nan() { f64::NAN } else { value }.to_bits())
    }

    pub fn int(&self) -> i128 {
        if let Val::Int(value) = *self { value } else { 0 }
    }

    pub fn is_true(&self) -> bool {
        self.int() != 0
    }
}

impl From<bool> for Val {
    fn from(truth: bool) -> Val {
        Val::Int(truth.into())
    }
}

impl Terms {
    /// The value of a term, given those of its operands. `seed` picks the uninterpreted functions.
    pub fn evaluate(&self, term: Term, args: &[&Val], seed: u64) -> Val {
        let int = |position: usize| args[position].int();
        let ints = || args.iter().map(|arg| arg.int());
        match *self.op(term) {
            Op::Bool(truth) => truth.into(),
            Op::Int(value) => Val::Int(value),
            Op::Float(bits, _) => Val::Float(bits),
            Op::Name(index) => {
                let name = self.name(index);
                Val::arbitrary(name.sort, name.range, mix((seed, &name.text, args)))
            }
            Op::Not => (int(0) == 0).into(),
            Op::And => args.iter().all(|arg| arg.is_true()).into(),
            Op::Ite => args[if args[0].is_true() { 1 } else { 2 }].clone(),
            Op::Same => (args[0] == args[1]).into(),
            Op::NonNegative => (int(0) >= 0).into(),
            Op::Zero => (int(0) == 0).into(),
            Op::Fits(ty) => ty.range().is_none_or(|(low, high)| (low..=high).contains(&int(0))).into(),
            Op::Sum(ref factors) => {
                let scaled = ints().zip(factors.iter()).map(|(value, factor)| value.wrapping_mul(*factor));
                Val::Int(scaled.fold(factors[args.len()], i128::wrapping_add))
            }
            Op::Product => Val::Int(ints().fold(1, i128::wrapping_mul)),
            Op::Floor(divisor) => Val::Int(int(0).div_euclid(divisor)),
            Op::Quotient => Val::Int(int(0).checked_div(int(1)).unwrap_or(0)),
            Op::Wrap { low, modulus } => Val::Int(int(0).wrapping_sub(low).rem_euclid(modulus) + low),
            Op::Bits(kind, width) => {
                let reduced = ints().map(|value| value.rem_euclid(1 << width));
                Val::Int(reduced.reduce(|a, b| kind.on(a, b, width)).unwrap_or(0))
            }
            Op::Floating(kind) => self.evaluate_float(term, kind, args),
            Op::Select | Op::Store => self.evaluate_access(term, args),
        }
    }

    fn evaluate_float(&self, term: Term, kind: FloatOp, args: &[&Val]) -> Val {
        let real = |arg: &&Val| if let Val::Float(bits) = arg { f64::from_bits(*bits) } else { 0.0 };
        let values: Vec<_> = args.iter().map(real).collect();
        let is_single = self.sort(self.args(term)[0]) == Sort::Float(Scalar::Float);
        match (kind, kind.on(&values, if is_single { Scalar::Float } else { Scalar::Double })) {
            (FloatOp::FromInt(Scalar::Float), _) => Val::float((args[0].int() as f32).into()),
            (FloatOp::ToInt(ty), Some(value)) => Val::Int(value.to_integer(ty).unwrap_or(0)),
            (_, Some(Value::Float(value))) => Val::float(value),
            (_, Some(value)) => value.is_true().into(),
            (_, None) => Val::float(args[0].int() as f64),
        }
    }

    fn evaluate_access(&self, term: Term, args: &[&Val]) -> Val {
        let array = self.args(term)[0];
        let (Val::Array(cells), Sort::Array { rank, float }) = (args[0], self.sort(array)) else {
            return Val::Int(0);
        };
        let cell = args[1..=rank].iter().fold(0, |hash, subscript| mix((hash, subscript.int())));
        let mut stores = std::iter::successors(cells.latest.as_ref(), |store| store.2.latest.as_ref());
        let range = if cells.is_signed { Range::ALL } else { Range::NATURAL };
        let first = || match (&cells.palette, mix((cells.seed, cell))) {
            (Some(palette), hash) => Val::Int(palette[hash as usize % palette.len()]),
            (None, hash) => Val::arbitrary(float.map_or(Sort::Int, Sort::Float), range, hash),
        };
        let old = stores.find(|store| store.0 == cell).map_or_else(first, |store| store.1.clone());
        let Some(&new) = args.get(rank + 1) else { return old };
        let digest = cells.digest ^ mix((cell, &old)) ^ mix((cell, new));
        Val::Array(Rc::new(Cells {
            seed: cells.seed,
            is_signed: cells.is_signed,
            palette: cells.palette.clone(),
            digest,
            latest: Some((cell, new.clone(), cells.clone())),
        }))
    }
}
