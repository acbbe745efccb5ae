//! Expressions and the places that they read.
//!
//! Evaluating an expression changes nothing, but may trap. Equality and hashing ignore spans.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{FunctionId, Scalar, Type, Value, VarId};
use crate::Span;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Scalar,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Const(Value),
    /// Reads a place of scalar or pointer type.
    Load(Place),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// Converts the operand to the type of this expression, as C does.
    Cast(Box<Expr>),
    /// `condition ? then : otherwise`. Only the chosen side is evaluated.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A pure function of `math.h` under its C name (`sqrt`, `fabsf`), on operands of its C types,
    /// or a [`WideOp`](crate::wide::WideOp).
    Math(Arc<str>, Vec<Expr>),
    /// The address of a place. `p + i` is the address of `p[i]`.
    Address(Place),
    /// The distance from the second pointer to the first, in bytes. C asks that it be a multiple of the
    /// number, which is the size of what they point to, or 1.
    Distance(Box<Expr>, Box<Expr>, u32),
    Function(FunctionId),
    /// A pointer to a string literal with these bytes, and a zero after them.
    Text(Arc<[u8]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UnaryOp {
    Neg,
    /// On `Bool`.
    Not,
    BitNot,
    /// On signed integers and floating types.
    Abs,
    /// On `Bool`: the operand, and undefined when that is false. Preconditions are written with it.
    Assume,
}

/// Both operands have one type, except that the count of a shift may have any integer type.
/// Comparisons give `Bool`; all others give the type of the first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// On `Bool`. The second operand is evaluated only when the first is true.
    And,
    /// On `Bool`. The second operand is evaluated only when the first is false.
    Or,
    /// On integers.
    Min,
    /// On integers.
    Max,
    /// On signed integers; the divisor is a positive constant.
    FloorDiv,
    /// On signed integers; the divisor is a positive constant.
    CeilDiv,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }
}

/// A piece of storage: a variable or what a pointer points to, narrowed by subscripts and fields.
#[derive(Clone, Debug)]
pub struct Place {
    pub base: Base,
    pub path: Vec<Step>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Var(VarId),
    /// The array of `element`s that `pointer` points into, counted from the pointer. The path
    /// always starts with a subscript, so `*p` is `p[0]` and `p->x` is `p[0].x`.
    Pointee {
        pointer: Box<Expr>,
        element: Box<Type>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A subscript, of any integer type.
    Index(Expr),
    /// A position in [`Struct::fields`](super::Struct::fields).
    Field(u32),
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.base == other.base && self.path == other.path
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.base, &self.path).hash(state);
    }
}

impl Place {
    /// A whole variable.
    pub fn var(var: VarId, span: Span) -> Place {
        Place { base: Base::Var(var), path: Vec::new(), span }
    }

    /// A cell of an array variable.
    pub fn cell(var: VarId, subscripts: impl IntoIterator<Item = Expr>, span: Span) -> Place {
        Place { base: Base::Var(var), path: subscripts.into_iter().map(Step::Index).collect(), span }
    }

    /// The variable that it is part of, unless it lies behind a pointer.
    pub fn root(&self) -> Option<VarId> {
        match self.base {
            Base::Var(var) => Some(var),
            Base::Pointee { .. } => None,
        }
    }

    /// The variable, when the place is all of one.
    pub fn as_var(&self) -> Option<VarId> {
        self.root().filter(|_| self.path.is_empty())
    }

    pub fn subscripts(&self) -> impl Iterator<Item = &Expr> {
        self.path.iter().filter_map(|step| match step {
            Step::Index(subscript) => Some(subscript),
            Step::Field(_) => None,
        })
    }

    /// Visits the expressions that finding the place evaluates.
    pub fn for_each_operand<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        if let Base::Pointee { pointer, element } = &self.base {
            visit(pointer);
            element.for_each_extent(visit);
        }
        self.subscripts().for_each(visit);
    }

    pub fn for_each_operand_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        if let Base::Pointee { pointer, element } = &mut self.base {
            visit(pointer);
            element.for_each_extent_mut(visit);
        }
        for step in &mut self.path {
            if let Step::Index(subscript) = step {
                visit(subscript);
            }
        }
    }
}

impl Expr {
    /// An integer constant, wrapped into `ty`.
    pub fn integer(value: i128, ty: Scalar) -> Expr {
        Expr { kind: ExprKind::Const(Value::wrapped(value, ty)), ty }
    }

    pub fn boolean(value: bool) -> Expr {
        Expr::integer(value.into(), Scalar::Bool)
    }

    pub fn load(place: Place, ty: Scalar) -> Expr {
        Expr { kind: ExprKind::Load(place), ty }
    }

    pub fn unary(op: UnaryOp, operand: Expr) -> Expr {
        Expr { ty: operand.ty, kind: ExprKind::Unary(op, Box::new(operand)) }
    }

    pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let ty = if op.is_comparison() { Scalar::Bool } else { left.ty };
        Expr { kind: ExprKind::Binary(op, Box::new(left), Box::new(right)), ty }
    }

    pub fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        Expr { ty: then.ty, kind: ExprKind::Select(Box::new(condition), Box::new(then), Box::new(otherwise)) }
    }

    /// The same value converted to `ty`. A constant is converted at once, unless that traps.
    pub fn cast(self, ty: Scalar) -> Expr {
        if self.ty == ty {
            return self;
        }
        let folded = self.as_const().and_then(|value| super::ops::cast(value, self.ty, ty).ok());
        Expr { kind: folded.map_or_else(|| ExprKind::Cast(Box::new(self)), ExprKind::Const), ty }
    }

    pub fn as_const(&self) -> Option<Value> {
        match self.kind {
            ExprKind::Const(value) => Some(value),
            _ => None,
        }
    }

    /// The mathematical value of an integer constant.
    pub fn as_integer(&self) -> Option<i128> {
        self.as_const()?.to_integer(self.ty)
    }

    /// The variable, when the expression only loads a whole one.
    pub fn as_var(&self) -> Option<VarId> {
        match &self.kind {
            ExprKind::Load(place) => place.as_var(),
            _ => None,
        }
    }

    /// Visits the direct operands, subscripts included, from left to right.
    pub fn for_each_operand<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match &self.kind {
            ExprKind::Const(_) | ExprKind::Function(_) | ExprKind::Text(_) => {}
            ExprKind::Load(place) | ExprKind::Address(place) => place.for_each_operand(visit),
            ExprKind::Unary(_, a) | ExprKind::Cast(a) => visit(a),
            ExprKind::Binary(_, a, b) | ExprKind::Distance(a, b, _) => {
                [a, b].into_iter().for_each(|e| visit(e))
            }
            ExprKind::Select(a, b, c) => [a, b, c].into_iter().for_each(|e| visit(e)),
            ExprKind::Math(_, operands) => operands.iter().for_each(visit),
        }
    }

    pub fn for_each_operand_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match &mut self.kind {
            ExprKind::Const(_) | ExprKind::Function(_) | ExprKind::Text(_) => {}
            ExprKind::Load(place) | ExprKind::Address(place) => place.for_each_operand_mut(visit),
            ExprKind::Unary(_, a) | ExprKind::Cast(a) => visit(a),
            ExprKind::Binary(_, a, b) | ExprKind::Distance(a, b, _) => {
                [a, b].into_iter().for_each(|e| visit(e))
            }
            ExprKind::Select(a, b, c) => [a, b, c].into_iter().for_each(|e| visit(e)),
            ExprKind::Math(_, operands) => operands.iter_mut().for_each(visit),
        }
    }

    /// Visits every subexpression and then the expression itself.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.for_each_operand(&mut |operand| operand.walk(visit));
        visit(self);
    }

    /// Like [`Expr::walk`]. What `visit` puts in an expression's stead is not visited again.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.for_each_operand_mut(&mut |operand| operand.walk_mut(visit));
        visit(self);
    }

    /// Visits every place that evaluating the expression may read.
    pub fn for_each_load<'a>(&'a self, visit: &mut impl FnMut(&'a Place)) {
        self.walk(&mut |expr| {
            if let ExprKind::Load(place) = &expr.kind {
                visit(place);
            }
        });
    }
}
