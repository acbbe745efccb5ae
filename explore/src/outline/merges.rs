//! Finds the loops that synchronise only to merge results, as by `omp atomic` on a sum.
//!
//! Such a loop may be run as an independent one. The text only makes it a candidate: the run checks that
//! nothing but additions meet under its lock.

use itertools::Itertools;
use presv_ir::{BinaryOp, ConstructId, ConstructKind, Expr, ExprKind, InstrKind, Place, Scalar};

use super::{AtomicStep, Outline, Pc};

/// Are such loops run as independent ones?
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Merging {
    /// Not until one is too long to be shared out in every way.
    Untried,
    On,
    Off,
}

/// `x = x + e` or `x = x - e`, where any order of several gives one result, up to rounding and overflow.
pub(crate) struct Addition<'p> {
    /// The `x` that is read.
    pub operand: &'p Place,
    pub ty: Scalar,
    pub may_overflow: bool,
}

impl<'p> Addition<'p> {
    pub fn of(instr: &'p InstrKind) -> Option<Addition<'p>> {
        let InstrKind::Assign { place, value } = instr else { return None };
        let bare = |expr: &'p Expr| if let ExprKind::Cast(operand) = &expr.kind { &**operand } else { expr };
        let (sum, ty) = (bare(value), value.ty);
        let ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, _) = &sum.kind else { return None };
        let ExprKind::Load(operand) = &bare(left).kind else { return None };
        let wraps = matches!((ty, sum.ty), (Scalar::Int { bits, .. }, Scalar::Int { bits: wide, signed: false }) if bits <= wide);
        let commutes =
            wraps || (sum.ty == ty && ty.is_signed()) || (ty.is_floating() && sum.ty.is_floating());
        (operand == place && commutes).then_some(Addition { operand, ty, may_overflow: sum.ty.is_signed() })
    }
}

impl Outline<'_> {
    /// Are the only lines of a loop's body that are not `plain` the markers of blind atomic steps, or else
    /// of critical sections with one name that are not nested?
    pub(super) fn only_merges(
        &self,
        id: ConstructId,
        body: impl Iterator<Item = Pc>,
        plain: impl Fn(Pc) -> bool,
    ) -> bool {
        let guard = |pc: Pc| {
            let guard = self.line(pc).marker()?.construct()?;
            let (construct, shape) = self.construct(pc, guard);
            let is_guard = |other| matches!(self.construct(pc, other).0.kind, ConstructKind::Critical { .. });
            let is_nested = self.around(pc).skip(1).take_while(|&outer| outer != id).any(is_guard);
            let fits = match construct.kind {
                ConstructKind::Atomic => self.atomic_step(shape.enter).1 == AtomicStep::Blind,
                _ => is_guard(guard),
            };
            (fits && !is_nested).then_some(&construct.kind)
        };
        body.filter(|&pc| !plain(pc)).map(guard).all_equal_value().is_ok_and(|kind| kind.is_some())
    }
}
