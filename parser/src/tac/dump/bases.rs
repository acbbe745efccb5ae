//! Finds the object that each pointer of a dump points into.
//!
//! GCC's optimiser moves addresses through integers, and adds and subtracts them. So every value is
//! a sum of objects' addresses plus an offset. The analysis ignores the order of statements: a
//! variable must hold the same sum wherever it is assigned, and a number holds the empty sum.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::names::{Locals, Role};
use crate::tac::Fault;
use crate::tac::syntax::{Expr, Op, Statement, TypeName};

/// The pointers that a program only hands to the C library.
pub(super) const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

/// Enough for definitions that stand this many blocks after their uses.
const MOST_ROUNDS: usize = 64;

/// Names, each with a factor other than zero.
pub(super) type Sum = BTreeMap<String, i64>;

#[derive(Default)]
pub(super) struct Bases {
    /// `None` until one of the variable's values is known.
    sums: FxHashMap<String, Option<Sum>>,
}

/// A place that is reached through a pointer: `*p`, `MEM[(int *)p + 4B]` or `(*p)[i]`.
pub(super) struct Indirect<'a> {
    pub pointer: &'a Expr,
    pub subscripts: Vec<&'a Expr>,
    /// The type of the pointer, where `MEM` states it.
    pub stated: Option<&'a TypeName>,
}

impl Bases {
    /// `pointers` are the parameters that are pointers.
    pub fn new<'a>(
        statements: &[Statement],
        locals: &Locals,
        pointers: impl Iterator<Item = &'a str>,
    ) -> Result<Bases, Fault> {
        let mut bases = Bases::default();
        let registers =
            locals.iter().filter(|(_, local)| matches!(local.role, Role::Variable | Role::Version));
        bases.sums.extend(
            registers
                .filter(|(_, local)| local.assignments > 0 && !local.is_addressed)
                .map(|(name, _)| (name.clone(), None)),
        );
        bases.sums.extend(pointers.map(|name| (name.to_owned(), Some(single(name)))));
        bases.sums.extend(
            STREAMS
                .into_iter()
                .filter(|&name| !locals.contains_key(name))
                .map(|name| (name.to_owned(), Some(single(name)))),
        );
        let definitions: Vec<_> =
            statements.iter().filter_map(|statement| statement.kind.definition()).collect();
        for _ in 0..MOST_ROUNDS {
            let mut has_grown = false;
            for (name, values) in &definitions {
                if bases.sums.get(*name) == Some(&None)
                    && let Some(sum) = values.iter().find_map(|value| bases.so_far(value))
                {
                    bases.sums.insert((*name).to_owned(), Some(sum));
                    has_grown = true;
                }
            }
            if !has_grown {
                break;
            }
        }
        bases.sums.retain(|_, sum| sum.as_ref().is_some_and(|sum| !sum.is_empty()));
        for (name, values) in &definitions {
            let expected = bases.sums.get(*name).cloned().flatten().unwrap_or_default();
            if let Some(odd) =
                values.iter().find(|value| bases.sum(value) != expected || STREAMS.contains(name))
            {
                return Err(Fault::no_model(
                    odd.span,
                    "a pointer that is stored, or that may point into several objects",
                ));
            }
        }
        match locals.iter().find(|(name, local)| local.is_addressed && bases.is_pointer(name)) {
            Some((_, local)) => Err(Fault::no_model(local.span, "the address of a pointer")),
            None => Ok(bases),
        }
    }

    /// Does the variable hold an address, be its type an integer?
    pub fn is_pointer(&self, name: &str) -> bool {
        self.sums.contains_key(name)
    }

    pub fn sum(&self, expr: &Expr) -> Sum {
        self.so_far(expr).unwrap_or_default()
    }

    /// Is it, or one of its operands, an address?
    pub fn is_involved(&self, expr: &Expr) -> bool {
        let is_arithmetic = matches!(expr.op, Op::Infix(_) | Op::Cast(_));
        !self.sum(expr).is_empty()
            || (is_arithmetic && expr.operands.iter().any(|operand| !self.sum(operand).is_empty()))
    }

    /// The variable or pointer parameter whose storage `pointer` points into.
    pub fn object(&self, pointer: &Expr) -> Result<String, Fault> {
        let mut sum = self.sum(pointer).into_iter();
        match (sum.next(), sum.next()) {
            (Some((object, 1)), None) => Ok(object),
            _ => Err(Fault::no_model(
                pointer.span,
                "a pointer that does not come from a parameter or a variable",
            )),
        }
    }

    fn so_far(&self, expr: &Expr) -> Option<Sum> {
        match (&expr.op, &expr.operands[..]) {
            (Op::Name(name), _) => self.sums.get(name).cloned().unwrap_or(Some(Sum::new())),
            (Op::Prefix("&"), [place]) => match (indirect(place), place.subscripted().0.as_name()) {
                (Some(place), _) => self.so_far(place.pointer),
                (None, name) => Some(name.map(single).unwrap_or_default()),
            },
            (Op::Cast(_), [operand]) => self.so_far(operand),
            (Op::Prefix("-"), [operand]) => Some(add(Sum::new(), &self.so_far(operand)?, -1)),
            (Op::Infix("+"), [a, b]) => Some(add(self.so_far(a)?, &self.so_far(b)?, 1)),
            (Op::Infix("-"), [a, b]) => Some(add(self.so_far(a)?, &self.so_far(b)?, -1)),
            (Op::Infix("*"), [a, b]) => match b.as_integer() {
                Some(factor) => Some(add(Sum::new(), &self.so_far(a)?, factor as i64)),
                None => Some(Sum::new()),
            },
            _ => Some(Sum::new()),
        }
    }
}

pub(super) fn indirect(place: &Expr) -> Option<Indirect<'_>> {
    let (root, mut subscripts) = place.subscripted();
    match &root.op {
        Op::Prefix("*") => Some(Indirect { pointer: &root.operands[0], subscripts, stated: None }),
        Op::Name(name) if name == "MEM" && !subscripts.is_empty() => {
            let pointer = subscripts.remove(0);
            let first = std::iter::successors(Some(pointer), |expr| expr.operands.first())
                .find(|expr| !matches!(expr.op, Op::Infix(_)));
            let stated = first.and_then(|first| if let Op::Cast(ty) = &first.op { Some(ty) } else { None });
            Some(Indirect { pointer, subscripts, stated })
        }
        _ => None,
    }
}

/// `sum + factor * more`, wrapping as addresses do.
pub(super) fn add(mut sum: Sum, more: &Sum, factor: i64) -> Sum {
    for (name, count) in more {
        let total = sum.entry(name.clone()).or_default();
        *total = total.wrapping_add(count.wrapping_mul(factor));
    }
    sum.retain(|_, count| *count != 0);
    sum
}

pub(super) fn single(name: &str) -> Sum {
    Sum::from([(name.to_owned(), 1)])
}
