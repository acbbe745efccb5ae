//! What a statement computes, and the cells that it touches.

use std::sync::Arc;

use presv_ir::{BinaryOp, Scalar, Span, UnaryOp, Value, VarId, ops};
use presv_logic::affine::{Atom, Cond, MAX_SIZE, Term};

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    /// A floating-point constant.
    Real(Value, Scalar),
    /// An integer that the counters and the parameters fix. Unless it has overflowed, it lies in the range of its type.
    Index(Term, Scalar),
    Load(Access),
    Apply(Operator, Scalar, Vec<Formula>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Cast,
    Select,
    Math(Arc<str>),
    /// Reads an array that the kernel never writes, at subscripts that are not affine.
    Lookup(VarId),
    /// A part of the code of a [joined call](super::join_calls).
    Act(Action),
}

/// What the code of a joined call is made of. Its scalars are numbered, and are written before they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Does each operand in turn.
    Sequence,
    /// Does the second operand if the first holds, and else the third.
    Branch,
    /// Puts the second operand into the cell that the first, a [`Formula::Load`], names.
    Store,
    /// Puts its operand into a scalar.
    Set(usize),
    Get(usize),
}

/// One cell. Equality ignores the span.
#[derive(Clone, Debug)]
pub struct Access {
    pub store: Store,
    pub subscripts: Vec<Term>,
    /// One for each subscript; `None` where nobody stated it.
    pub extents: Arc<[Option<Term>]>,
    pub ty: Scalar,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Store {
    Var(VarId),
    /// The returned value.
    Result,
    /// The outcome of a condition on data, with the enclosing counters as subscripts.
    Flag(u32),
}

impl PartialEq for Access {
    fn eq(&self, other: &Access) -> bool {
        self.store == other.store && self.subscripts == other.subscripts
    }
}

impl Operator {
    /// Is the operand at this position evaluated only for some values of the first?
    pub fn is_lazy_in(&self, position: usize) -> bool {
        position > 0 && matches!(self, Operator::Select | Operator::Binary(BinaryOp::And | BinaryOp::Or))
    }
}

impl Formula {
    /// Applies an operator that gives a `ty`. Constants and affine arithmetic are folded, which
    /// loses the signed overflow that the latter may have.
    pub fn apply(operator: Operator, ty: Scalar, mut operands: Vec<Formula>) -> Formula {
        if operator == Operator::Select && operands.len() == 3 {
            if let Some(chosen) = operands[0].as_constant() {
                return operands.swap_remove(if chosen.is_true() { 1 } else { 2 });
            }
            if let Some(extreme) = Formula::extreme(&operands).filter(|_| ty.is_integer()) {
                return Formula::Apply(Operator::Binary(extreme), ty, operands.split_off(1));
            }
        }
        Formula::folded(&operator, ty, &operands).unwrap_or(Formula::Apply(operator, ty, operands))
    }

    pub fn ty(&self) -> Scalar {
        match self {
            Formula::Real(_, ty) | Formula::Index(_, ty) | Formula::Apply(_, ty, _) => *ty,
            Formula::Load(access) => access.ty,
        }
    }

    /// Visits every part and then its operands. The flag tells whether the part is sure to be
    /// evaluated, given that the whole is when `certain`.
    pub fn walk<'a>(&'a self, certain: bool, visit: &mut impl FnMut(&'a Formula, bool)) {
        visit(self, certain);
        if let Formula::Apply(operator, _, operands) = self {
            for (position, operand) in operands.iter().enumerate() {
                operand.walk(certain && !operator.is_lazy_in(position), visit);
            }
        }
    }

    /// Visits the operands of every part and then the part.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Formula)) {
        if let Formula::Apply(_, _, operands) = self {
            operands.iter_mut().for_each(|operand| operand.walk_mut(visit));
        }
        visit(self);
    }

    pub fn for_each_term_mut(&mut self, visit: &mut impl FnMut(&mut Term)) {
        self.walk_mut(&mut |part| match part {
            Formula::Index(term, _) => visit(term),
            Formula::Load(access) => access.for_each_term_mut(visit),
            _ => {}
        });
    }

    /// Folds again, after a change to its terms.
    pub fn refold(&mut self) {
        self.walk_mut(&mut |part| {
            if let Formula::Apply(operator, ty, operands) = part {
                *part = Formula::apply(operator.clone(), *ty, std::mem::take(operands));
            }
        });
    }

    pub(super) fn constant(value: Value, ty: Scalar) -> Formula {
        value
            .to_integer(ty)
            .map_or(Formula::Real(value, ty), |whole| Formula::Index(Term::constant(whole), ty))
    }

    fn as_constant(&self) -> Option<Value> {
        match self {
            Formula::Real(value, _) => Some(*value),
            Formula::Index(term, ty) => Some(Value::wrapped(term.as_constant()?, *ty)),
            _ => None,
        }
    }

    /// The operator that `a < b ? a : b` and its like stand for.
    fn extreme(operands: &[Formula]) -> Option<BinaryOp> {
        let Formula::Apply(Operator::Binary(comparison), _, sides) = &operands[0] else { return None };
        let first_is_lower = match comparison {
            BinaryOp::Lt | BinaryOp::Le => true,
            BinaryOp::Gt | BinaryOp::Ge => false,
            _ => return None,
        };
        let takes_first = sides[..] == operands[1..];
        let takes_second = sides[0] == operands[2] && sides[1] == operands[1];
        (takes_first || takes_second).then_some(if takes_first == first_is_lower {
            BinaryOp::Min
        } else {
            BinaryOp::Max
        })
    }

    fn folded(operator: &Operator, ty: Scalar, operands: &[Formula]) -> Option<Formula> {
        if let Some(values) = operands.iter().map(Formula::as_constant).collect::<Option<Vec<_>>>() {
            let value = match (operator, &values[..]) {
                (Operator::Unary(op), &[value]) => ops::unary(*op, value, operands[0].ty()),
                (Operator::Binary(op), &[left, right]) => ops::binary(*op, left, right, operands[0].ty()),
                (Operator::Cast, &[value]) => ops::cast(value, operands[0].ty(), ty),
                _ => return None,
            };
            return Some(Formula::constant(value.ok()?, ty));
        }
        let term = match (operator, operands) {
            (Operator::Cast, [Formula::Index(term, from)]) if ty.holds(*from) => term.clone(),
            (Operator::Binary(op), [Formula::Index(left, _), Formula::Index(right, _)])
                if ty.is_signed() && !matches!(op, BinaryOp::Shl | BinaryOp::Shr) =>
            {
                arithmetic(*op, left, right, &|_| false)?
            }
            _ => return None,
        };
        (!term.has(&mut |atom| matches!(atom, Atom::Product(_) | Atom::TooLarge)))
            .then_some(Formula::Index(term, ty))
    }
}

impl Access {
    pub fn for_each_term_mut(&mut self, visit: &mut impl FnMut(&mut Term)) {
        self.subscripts.iter_mut().for_each(&mut *visit);
        Arc::make_mut(&mut self.extents).iter_mut().flatten().for_each(visit);
    }
}

/// The exact result of an integer operator, if it is a term. `is_known` may vouch for a condition.
pub(super) fn arithmetic(
    op: BinaryOp,
    left: &Term,
    right: &Term,
    is_known: &dyn Fn(&Cond) -> bool,
) -> Option<Term> {
    if left.size() * right.size() > MAX_SIZE {
        return None;
    }
    let constant = right.as_constant().and_then(|value| i64::try_from(value).ok());
    let positive = constant.filter(|&value| value > 0);
    let power = constant.filter(|count| (0..63).contains(count)).map(|count| 1 << count);
    let by_sign = |natural: Term, negative: &dyn Fn() -> Term| {
        let zero = Term::constant(0);
        let is_natural = Cond::at_most(&zero, left);
        match (is_known(&is_natural), is_known(&Cond::at_most(left, &zero))) {
            (true, _) => natural,
            (_, true) => negative(),
            _ => Term::select(is_natural, natural, negative()),
        }
    };
    // A remainder repeats its operand, so its size is squared.
    let modulo = |term: &Term, divisor| (term.size().pow(2) <= MAX_SIZE).then(|| term.modulo(divisor));
    Some(match op {
        BinaryOp::Add => left.plus(right),
        BinaryOp::Sub => left.minus(right),
        BinaryOp::Mul => match (left.as_constant(), right.as_constant()) {
            (_, Some(factor)) => left.scaled(factor),
            (Some(factor), _) => right.scaled(factor),
            _ => Term::Affine(left.as_affine()?.times(right.as_affine()?)?),
        },
        BinaryOp::Div => {
            let divisor = constant.filter(|&value| value != 0)?.checked_abs()?;
            by_sign(left.floor(divisor), &|| left.ceil(divisor)).scaled(constant?.signum().into())
        }
        BinaryOp::Rem => {
            let negative = modulo(&left.scaled(-1), positive?)?;
            by_sign(modulo(left, positive?)?, &|| negative.scaled(-1))
        }
        BinaryOp::FloorDiv => left.floor(positive?),
        BinaryOp::CeilDiv => left.ceil(positive?),
        BinaryOp::Shl => left.scaled(power?.into()),
        BinaryOp::Shr => left.floor(power?),
        BinaryOp::BitAnd => match constant? {
            low if low >= 0 && low.checked_add(1)?.count_ones() == 1 => modulo(left, low + 1)?,
            high if high < 0 && high.checked_neg()?.count_ones() == 1 => {
                left.floor(-high).scaled((-high).into())
            }
            _ => return None,
        },
        BinaryOp::Min => left.clone().min(right.clone()),
        BinaryOp::Max => left.clone().max(right.clone()),
        _ => return None,
    })
}
