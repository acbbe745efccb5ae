//! The table of value numbers.
//!
//! An operator is known by its name and its operands' numbers. Only comparisons, negation, choice and the
//! order of integer operands have normal forms, so nothing here knows what an operator computes.

use std::sync::Arc;

use indexmap::IndexSet;
use presv_ir::{BinaryOp, FunctionId, Scalar, StructId, Type, UnaryOp, Value, VarId};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

pub(super) type Number = usize;

#[derive(Default)]
pub(super) struct Numbering(IndexSet<(Operator, SmallVec<[Number; 3]>), FxBuildHasher>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    Const(Value, Scalar),
    Text(Arc<[u8]>),
    Defined(FunctionId),
    Outside(String),
    /// A parameter, a static variable, or memory, at entry.
    Input(VarId),
    /// The two sides share what a local holds before it is written, by name and by declaration.
    Unwritten {
        name: String,
        ty: Option<Scalar>,
        declaration: usize,
        depth: usize,
    },
    /// A value that nothing reads.
    Unread,
    /// Where a selector leads.
    Target(usize),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Cast(Scalar),
    Math(Arc<str>, Scalar),
    Distance(u32),
    Load(Scalar),
    Address,
    // Places.
    Paired(VarId),
    Resident(usize),
    Pointee,
    Index,
    Field(u32),
    // Types.
    PointerTo,
    ArrayOf,
    Struct(StructId),
    Simple(Type),
    // Steps that change memory.
    Store,
    Declare,
    Retire,
    Call(Option<Scalar>),
    /// Of a call: 0 for memory, 1 for progress, and 2 for its value.
    Part(u8),
    Choice,
    /// In the loop that is so deep: its first value, and its numbers in the round before.
    Head(usize, Option<(Number, Number)>),
    /// Its second operand in the first pass in which the first is false.
    Exit(usize),
    Context {
        is_arm: bool,
    },
    After,
    /// The memory and the progress at entry.
    Start(u8),
}

impl Numbering {
    pub fn of(&mut self, operator: Operator, operands: &[Number]) -> Number {
        self.0.insert_full((operator, operands.into())).0
    }

    fn negated(&self, condition: Number) -> Option<Number> {
        let (operator, operands) = &self.0[condition];
        (*operator == Operator::Unary(UnaryOp::Not)).then(|| operands[0])
    }

    pub fn not(&mut self, condition: Number) -> Number {
        self.negated(condition).unwrap_or_else(|| self.of(Operator::Unary(UnaryOp::Not), &[condition]))
    }

    pub fn choice(&mut self, condition: Number, then: Number, otherwise: Number) -> Number {
        match self.negated(condition) {
            _ if then == otherwise => then,
            Some(opposite) => self.of(Operator::Choice, &[opposite, otherwise, then]),
            None => self.of(Operator::Choice, &[condition, then, otherwise]),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, ty: Scalar, a: Number, b: Number) -> Number {
        use BinaryOp::*;
        let negate = |table: &mut Self, op| {
            let opposite = table.binary(op, ty, a, b);
            table.not(opposite)
        };
        match op {
            Gt => self.binary(Lt, ty, b, a),
            Le => self.binary(Ge, ty, b, a),
            Ne => negate(self, Eq),
            Ge if !ty.is_floating() => negate(self, Lt),
            Eq => self.of(Operator::Binary(op), &[a.min(b), a.max(b)]),
            Add | Mul | BitAnd | BitOr | BitXor | Min | Max if ty.is_integer() => {
                self.of(Operator::Binary(op), &[a.min(b), a.max(b)])
            }
            _ => self.of(Operator::Binary(op), &[a, b]),
        }
    }
}
