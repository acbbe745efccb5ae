//! Recognises assignments that combine a cell with a value, in a way whose order does not matter.

use itertools::Itertools;
use presv_ir::{BinaryOp, Block, Expr, ExprKind, InstrKind, Place, Scalar, Value};

/// Two equal updates of one integer cell commute; of a floating one, they do up to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    /// `x = x op e`, where `e` does not name `x`. Subtraction counts as `Add`.
    Combine(BinaryOp),
    /// `x = c`. A floating constant is given by its bits.
    Store(i128),
}

/// The update that `place = value` is.
pub fn of_assignment(place: &Place, value: &Expr) -> Option<Update> {
    match value.as_const() {
        Some(Value::Float(real)) => return Some(Update::Store(real.to_bits().into())),
        Some(_) => return value.as_integer().map(Update::Store),
        None => {}
    }
    let cell = Cell { place, ty: value.ty };
    let op = cell.arithmetic(value).flatten().or_else(|| cell.logical(value)).or_else(|| cell.extreme(value));
    op.map(Update::Combine)
}

/// The update that `if (condition) then` is, as in `if (e > x) x = e;`, and its place.
pub(super) fn of_branch<'a>(condition: &Expr, then: &'a Block) -> Option<(&'a Place, Update)> {
    let [instr] = &then.instrs[..] else { return None };
    let InstrKind::Assign { place, value } = &instr.kind else { return None };
    let cell = Cell { place, ty: value.ty };
    let comparison = match &condition.kind {
        ExprKind::Binary(BinaryOp::And, guard, comparison) if !cell.is_named_in(guard) => comparison,
        _ => condition,
    };
    let kept = Expr::load(place.clone(), value.ty);
    Some((place, Update::Combine(cell.chooses(comparison, value, &kept)?)))
}

/// The cell that `expr`, the value or the test of an update of `place`, takes just as it is.
pub(super) fn sole_operand<'a>(place: &Place, expr: &'a Expr) -> Option<&'a Place> {
    let mut operands = Vec::new();
    match &bare(expr).kind {
        ExprKind::Select(test, ..) => return sole_operand(place, test),
        ExprKind::Binary(_, left, right) => operands.extend([&**left, right]),
        ExprKind::Math(_, both) => operands.extend(both),
        _ => operands.push(expr),
    }
    let others = operands.iter().filter(|it| !matches!(&bare(it).kind, ExprKind::Load(own) if own == place));
    if let ExprKind::Load(operand) = &bare(others.exactly_one().ok()?).kind { Some(operand) } else { None }
}

struct Cell<'a> {
    place: &'a Place,
    ty: Scalar,
}

impl Cell<'_> {
    fn is(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Load(place) if place == self.place)
    }

    fn is_named_in(&self, expr: &Expr) -> bool {
        let mut named = false;
        expr.for_each_load(&mut |place| named |= place == self.place);
        named
    }

    /// The two operands, the one that names the cell first, when only one does.
    fn split<'e>(&self, left: &'e Expr, right: &'e Expr) -> Option<(&'e Expr, &'e Expr)> {
        match (self.is_named_in(left), self.is_named_in(right)) {
            (true, false) => Some((left, right)),
            (false, true) => Some((right, left)),
            _ => None,
        }
    }

    /// The one operator on the way from `expr` down to the cell; `Some(None)` for the cell itself.
    fn arithmetic(&self, expr: &Expr) -> Option<Option<BinaryOp>> {
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Mul, Sub};
        let keeps_low_bits = matches!((self.ty, expr.ty), (Scalar::Int { bits: a, .. }, Scalar::Int { bits: b, .. }) if a <= b);
        if !(keeps_low_bits || self.ty.is_floating() && expr.ty.is_floating()) {
            return None;
        }
        match &expr.kind {
            ExprKind::Cast(operand) => self.arithmetic(operand),
            ExprKind::Binary(op @ (Add | Sub | Mul | BitAnd | BitOr | BitXor), left, right) => {
                let (own, _) = self.split(left, right).filter(|_| *op != Sub || self.is_named_in(left))?;
                let op = if *op == Sub { Add } else { *op };
                self.arithmetic(own)?.is_none_or(|inner| inner == op).then_some(Some(op))
            }
            _ => self.is(expr).then_some(None),
        }
    }

    fn logical(&self, expr: &Expr) -> Option<BinaryOp> {
        let ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) = &bare(expr).kind else {
            return None;
        };
        let (own, _) = self.split(left, right)?;
        let is_truth = match &own.kind {
            ExprKind::Cast(operand) => self.is(bare(operand)),
            ExprKind::Binary(BinaryOp::Ne, operand, zero) => {
                self.is(bare(operand)) && zero.as_integer() == Some(0)
            }
            _ => self.is(own),
        };
        (self.ty.is_integer() && (is_truth || self.logical(own) == Some(*op))).then_some(*op)
    }

    fn extreme(&self, expr: &Expr) -> Option<BinaryOp> {
        let of = |op, left, right| {
            let (own, other) = self.split(left, right)?;
            (self.is(bare(own)) && self.can_hold(other)).then_some(op)
        };
        // Narrowing the result loses nothing, since both operands fit.
        let expr = if let ExprKind::Cast(wide) = &expr.kind { wide } else { expr };
        match &expr.kind {
            ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), left, right) => of(*op, left, right),
            ExprKind::Math(name, operands) => match (&**name, &operands[..]) {
                ("fmax" | "fmaxf", [left, right]) => of(BinaryOp::Max, left, right),
                ("fmin" | "fminf", [left, right]) => of(BinaryOp::Min, left, right),
                _ => None,
            },
            ExprKind::Select(comparison, then, otherwise) => self.chooses(comparison, then, otherwise),
            _ => None,
        }
    }

    /// Is `comparison ? then : otherwise` the least or the greatest of the cell and another value?
    fn chooses(&self, comparison: &Expr, then: &Expr, otherwise: &Expr) -> Option<BinaryOp> {
        let (greater, lesser) = match &comparison.kind {
            ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, left, right) => (bare(left), bare(right)),
            ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, right) => (bare(right), bare(left)),
            _ => return None,
        };
        let (own, other) = self.split(greater, lesser)?;
        let arms = (bare(then), bare(otherwise));
        let op = if arms == (greater, lesser) { BinaryOp::Max } else { BinaryOp::Min };
        let same_operands = arms == (greater, lesser) || arms == (lesser, greater);
        (same_operands && self.is(own) && self.can_hold(other)).then_some(op)
    }

    fn can_hold(&self, expr: &Expr) -> bool {
        self.ty.is_floating() || self.ty.holds(bare(expr).ty)
    }
}

/// Without the casts that keep the value.
fn bare(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast(operand)
            if expr.ty.holds(operand.ty) || (operand.ty, expr.ty) == (Scalar::Float, Scalar::Double) =>
        {
            bare(operand)
        }
        _ => expr,
    }
}
