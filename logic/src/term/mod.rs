//! Hash-consed terms in normal form.
//!
//! Integers are unbounded and every operator is total: wrapping is an operator of its own, and
//! whether an operation traps is a separate term. Two terms with one id are equal for all values of
//! their symbols. The converse often holds too, which is what spares most calls to the solver.
//!
//! Trusted: a constructor returns a term with the value of the operator that it was asked for.

mod array;
mod bits;
mod fingerprint;
mod float;
mod integer;
mod logic;
mod range;
mod rewrite;
mod show;
mod sum;
#[cfg(test)]
mod tests;
mod value;

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use indexmap::IndexSet;
use presv_ir::Scalar;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

pub use bits::BitOp;
pub use float::FloatOp;
pub use range::Range;
pub use rewrite::Substitution;
pub use value::{Val, mix};

/// A sum, conjunction or the like with more operands than this is not merged into a larger one,
/// which keeps the cost of a statement constant.
const WIDEST: usize = 64;

/// An operand always has a smaller id than the term that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

impl Term {
    pub const FALSE: Term = Term(0);
    pub const TRUE: Term = Term(1);
    pub const ZERO: Term = Term(2);
    pub const ONE: Term = Term(3);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<bool> for Term {
    fn from(truth: bool) -> Term {
        if truth { Term::TRUE } else { Term::FALSE }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Int,
    Float(Scalar),
    /// The calls made so far, and so all that is outside the program.
    World,
    /// A total map from subscripts to integers, or to values of a floating type.
    Array {
        rank: usize,
        float: Option<Scalar>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Bool(bool),
    Int(i128),
    /// The bits of an `f64`.
    Float(u64, Scalar),
    /// An entry of the name table, applied to the operands. Nothing is known of it but its range.
    Name(u32),
    Not,
    And,
    Ite,
    /// The same value. Floats are the same when their bits are, with all NaNs alike.
    Same,
    NonNegative,
    Zero,
    /// Is the integer a value of the type?
    Fits(Scalar),
    /// A factor for each operand, then a constant.
    Sum(Rc<[i128]>),
    Product,
    /// Division by a positive constant, rounded down.
    Floor(i128),
    /// Division rounded to zero. It gives 0 when the divisor is 0.
    Quotient,
    /// The value in `low..low + modulus` that is congruent to the operand.
    Wrap {
        low: i128,
        modulus: i128,
    },
    /// On the low bits of the operands, this many. The result is not negative.
    Bits(BitOp, u8),
    Floating(FloatOp),
    /// An array, then subscripts.
    Select,
    /// An array, subscripts, then the value.
    Store,
}

/// A symbol, or an uninterpreted function.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub sort: Sort,
    /// Holds the value, or every cell.
    pub range: Range,
    /// Does it stand for something that the checker will work out later?
    pub pending: bool,
}

pub type Args = SmallVec<[Term; 3]>;

/// All terms of one proof.
pub struct Terms {
    id: u64,
    nodes: IndexSet<(Op, Args), FxBuildHasher>,
    traits: Vec<Traits>,
    names: Vec<Name>,
    functions: FxHashMap<(String, Vec<Sort>, Sort), u32>,
    residues: FxHashMap<(Term, i128), Term>,
    decided_choices: FxHashMap<(Op, Term), Term>,
    /// The first result of the programs' arithmetic with each [`Traits::fingerprint`].
    first_forms: FxHashMap<u64, Term>,
    reassociate: bool,
    /// Each operator and operands that became something else, when obligations are recorded.
    rewrites: Option<IndexSet<(Op, Args, Term), FxBuildHasher>>,
}

#[derive(Clone, Copy)]
struct Traits {
    sort: Sort,
    range: Range,
    pending: bool,
    /// For a tree of `Ite`s with integer constants as leaves, its height.
    choice_height: Option<u8>,
    /// The same for all groupings of one sum.
    fingerprint: u64,
}

impl Terms {
    pub fn new(reassociate: bool, record_rewrites: bool) -> Terms {
        static STORES: AtomicU64 = AtomicU64::new(0);
        let mut terms = Terms {
            id: STORES.fetch_add(1, Ordering::Relaxed),
            nodes: IndexSet::default(),
            traits: Vec::new(),
            names: Vec::new(),
            functions: FxHashMap::default(),
            residues: FxHashMap::default(),
            decided_choices: FxHashMap::default(),
            first_forms: FxHashMap::default(),
            reassociate,
            rewrites: record_rewrites.then(IndexSet::default),
        };
        for op in [Op::Bool(false), Op::Bool(true), Op::Int(0), Op::Int(1)] {
            terms.intern(op, &[]);
        }
        terms
    }

    /// Tells it from every other store, in which the same [`Term`] means something else.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn op(&self, term: Term) -> &Op {
        &self.nodes[term.index()].0
    }

    pub fn args(&self, term: Term) -> &[Term] {
        &self.nodes[term.index()].1
    }

    pub fn sort(&self, term: Term) -> Sort {
        self.traits[term.index()].sort
    }

    /// Holds the value of an integer, or every cell of an array of them.
    pub fn range(&self, term: Term) -> Range {
        self.traits[term.index()].range
    }

    /// Does it hold a [`Name::pending`] symbol?
    pub fn is_pending(&self, term: Term) -> bool {
        self.traits[term.index()].pending
    }

    pub fn name(&self, index: u32) -> &Name {
        &self.names[index as usize]
    }

    pub fn is_symbol(&self, term: Term) -> bool {
        matches!(self.op(term), Op::Name(_)) && self.args(term).is_empty()
    }

    /// Is it an integer constant, or a choice among some?
    pub fn is_choice(&self, term: Term) -> bool {
        self.traits[term.index()].choice_height.is_some()
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn reassociates(&self) -> bool {
        self.reassociate
    }

    /// A symbol that is unlike all others.
    pub fn symbol(&mut self, text: impl Into<String>, sort: Sort, range: Range) -> Term {
        self.declare(Name { text: text.into(), sort, range, pending: false })
    }

    /// A symbol to be replaced later. Nothing bounds it, since nothing bounds its replacement.
    pub fn pending(&mut self, text: impl Into<String>, sort: Sort) -> Term {
        self.declare(Name { text: text.into(), sort, range: Range::ALL, pending: true })
    }

    /// Applies an uninterpreted function. The text and the sorts identify it, so the text must
    /// also determine `range`.
    pub fn function(&mut self, text: &str, args: &[Term], sort: Sort, range: Range) -> Term {
        let key = (text.to_owned(), args.iter().map(|&arg| self.sort(arg)).collect(), sort);
        let names = &mut self.names;
        let index = *self.functions.entry(key).or_insert_with(|| {
            names.push(Name { text: text.to_owned(), sort, range, pending: false });
            names.len() as u32 - 1
        });
        self.intern(Op::Name(index), args)
    }

    /// The normal form of an operator on operands that are in normal form.
    pub fn apply(&mut self, op: Op, args: &[Term]) -> Term {
        let normal = match &op {
            Op::Bool(_) | Op::Int(_) | Op::Float(..) | Op::Name(_) => return self.intern(op, args),
            Op::Not => self.normal_not(args[0]),
            Op::And => self.normal_and(args),
            Op::Ite => self.normal_ite(args[0], args[1], args[2]),
            Op::Same => self.normal_same(args[0], args[1]),
            Op::NonNegative => self.normal_non_negative(args[0]),
            Op::Zero => self.normal_zero(args[0]),
            Op::Fits(ty) => self.normal_fits(args[0], *ty),
            Op::Sum(factors) => self.normal_sum(factors, args),
            Op::Product => args.iter().fold(Term::ONE, |product, &arg| self.normal_product(product, arg)),
            Op::Floor(divisor) => self.normal_floor(args[0], *divisor),
            Op::Quotient => self.normal_quotient(args[0], args[1]),
            Op::Wrap { low, modulus } => self.normal_wrap(args[0], *low, *modulus),
            Op::Bits(kind, width) => self.normal_bits(*kind, *width, args),
            Op::Floating(kind) => self.normal_float(*kind, args),
            Op::Select => self.normal_select(args[0], &args[1..]),
            Op::Store => self.normal_store(args),
        };
        let rewritten = self.rewrites.is_some() && (self.op(normal) != &op || self.args(normal) != args);
        if let Some(rewrites) = self.rewrites.as_mut().filter(|_| rewritten) {
            rewrites.insert((op, args.into(), normal));
        }
        normal
    }

    /// The recorded rewrites, each as a term that is not in normal form and says that it was right.
    pub fn take_rewrites(&mut self) -> Vec<Term> {
        let rewrites = self.rewrites.take().unwrap_or_default();
        self.as_claims(rewrites)
    }

    /// What `work` gives, and the claims of the rewrites of bit operators that it recorded.
    pub fn with_bit_rewrites<T>(&mut self, work: impl FnOnce(&mut Terms) -> T) -> (T, Vec<Term>) {
        let Some(mut all) = self.rewrites.as_mut().map(std::mem::take) else {
            return (work(self), Vec::new());
        };
        let result = work(self);
        let new = self.rewrites.take().unwrap_or_default();
        let claims = self.as_claims(new.iter().filter(|(op, ..)| matches!(op, Op::Bits(..))).cloned());
        all.extend(new);
        self.rewrites = Some(all);
        (result, claims)
    }

    fn as_claims(&mut self, rewrites: impl IntoIterator<Item = (Op, Args, Term)>) -> Vec<Term> {
        let mut claims = Vec::new();
        for (op, args, normal) in rewrites {
            // Under reassociation these are the user's premise, and no fact about IEEE 754.
            if !(self.reassociate && matches!(op, Op::Floating(_))) {
                let plain = self.intern(op, &args);
                claims.push(self.intern(Op::Same, &[plain, normal]));
            }
        }
        claims
    }

    fn declare(&mut self, name: Name) -> Term {
        self.names.push(name);
        self.intern(Op::Name(self.names.len() as u32 - 1), &[])
    }

    fn node(&self, term: Term) -> (Op, Args) {
        self.nodes[term.index()].clone()
    }

    /// The term with exactly this operator and these operands.
    fn intern(&mut self, op: Op, args: &[Term]) -> Term {
        let (index, new) = self.nodes.insert_full((op, Args::from_slice(args)));
        if new {
            let op = &self.nodes[index].0;
            let height = |term: Term| self.traits[term.index()].choice_height;
            let traits = Traits {
                sort: self.sort_of(op, args),
                range: self.range_of(op, args),
                pending: matches!(op, Op::Name(name) if self.name(*name).pending)
                    || args.iter().any(|&arg| self.is_pending(arg)),
                choice_height: match op {
                    Op::Int(_) => Some(0),
                    Op::Ite => {
                        height(args[1]).zip(height(args[2])).and_then(|(a, b)| a.max(b).checked_add(1))
                    }
                    _ => None,
                },
                fingerprint: self.fingerprint_of(op, args, index),
            };
            self.traits.push(traits);
        }
        Term(index as u32)
    }

    fn sort_of(&self, op: &Op, args: &[Term]) -> Sort {
        match op {
            Op::Bool(_) | Op::Not | Op::And | Op::Same | Op::NonNegative | Op::Zero | Op::Fits(_) => {
                Sort::Bool
            }
            Op::Float(_, ty) => Sort::Float(*ty),
            Op::Name(name) => self.name(*name).sort,
            Op::Ite => self.sort(args[1]),
            Op::Floating(kind) => kind.sort(self.sort(args[0])),
            Op::Store => self.sort(args[0]),
            Op::Select => match self.sort(args[0]) {
                Sort::Array { float: Some(ty), .. } => Sort::Float(ty),
                _ => Sort::Int,
            },
            _ => Sort::Int,
        }
    }
}
