//! Where signed overflow is a trap.
//!
//! In the original, and under `--strict-overflow`, that is at each operation. Otherwise the transformed
//! side computes `+`, `-` and `*` exactly, and a value must fit its type only where something else
//! uses it. An observation needs no such test, since it must equal the original's, which fits.
//!
//! A value that crosses a cut point must fit too, unless its symbol there has no bounds. Which
//! variables get such symbols is a guess: either choice is sound.

use presv_flow::kernel::is_unbounded;
use presv_ir::{BinaryOp, Callee, Expr, ExprKind, InstrKind, Place, Scalar, Side, Trap, VarId};
use presv_logic::term::{Range, Sort, Term};
use presv_pres::Holds;

use super::carriers::is_wrapping_count;
use super::meaning::Bindings;
use super::{EventKind, Hazard, Meaning, Param, Path, Size};

impl Meaning<'_, '_> {
    /// The value of an operation on sizes and counters that may wrap, if it is to be shown not to.
    pub(super) fn unwrapped(&mut self, bindings: &mut dyn Bindings, expr: &Expr) -> Option<Term> {
        let applies = self.inputs.counts_exactly && self.is_lenient();
        (applies && is_wrapping_count(expr, |var| self.steers(var))).then_some(())?;
        let mut operands = Vec::new();
        expr.for_each_operand(&mut |operand| operands.push(self.integer(bindings, operand)));
        let exact = match (&expr.kind, &operands[..]) {
            (ExprKind::Binary(BinaryOp::Add, ..), &[a, b]) => self.terms.add(a, b),
            (ExprKind::Binary(BinaryOp::Sub, ..), &[a, b]) => self.terms.sub(a, b),
            (_, &[a, b]) => self.terms.mul(a, b),
            _ => operands[0],
        };
        let fits = self.terms.fits(exact, expr.ty);
        self.require(fits, Hazard::Trap(Trap::Overflow));
        Some(exact)
    }

    /// The value of an expression, for a use that no overflow may reach.
    pub(super) fn value(&mut self, bindings: &mut dyn Bindings, expr: &Expr) -> Term {
        let value = self.exact(bindings, expr);
        self.require_fit(value, expr.ty);
        value
    }

    /// The value that an assignment stores.
    pub(super) fn stored(&mut self, bindings: &mut dyn Bindings, var: VarId, expr: &Expr) -> Term {
        if self.program[var].ty.is_array() && !self.carries_overflow(var) {
            return self.value(bindings, expr);
        }
        self.is_unbounded = is_unbounded(&self.program[var]);
        let value = self.exact(bindings, expr);
        self.is_unbounded = false;
        value
    }

    /// Notes that a signed operation has this exact result.
    pub(super) fn may_overflow(&mut self, exact: Term, ty: Scalar) {
        let fits = self.terms.fits(exact, ty);
        if self.is_lenient() {
            self.require(fits, Hazard::Cancelling);
        } else if !self.is_unbounded {
            self.require(fits, Hazard::Trap(Trap::Overflow));
        }
    }

    /// A new symbol for a parameter of a loop or a region, or for a result that may hold anything.
    pub(super) fn param(&mut self, holds: Holds) -> Param {
        let is_bounded = holds.var().is_none_or(|var| !self.carries_overflow(var));
        self.symbol_for(holds, is_bounded)
    }

    /// A new symbol for a result of a loop, or without its `value` for one of a region.
    pub(super) fn outcome_for(&mut self, holds: Holds, value: Option<Term>) -> Param {
        let ty = holds.var().and_then(|var| self.program[var].ty.scalar());
        let Some((low, high)) = ty.filter(|ty| ty.is_signed() && self.is_lenient()).and_then(Scalar::range)
        else {
            return self.param(holds);
        };
        self.symbol_for(holds, value.is_some_and(|value| self.terms.range(value).within(low, high)))
    }

    /// Hands values to the parameters of a piece.
    pub(super) fn cross(&mut self, params: &[Param], values: &[Term]) {
        for (param, &value) in params.iter().zip(values) {
            if let Some(ty) =
                param.ty.filter(|_| self.is_lenient() && self.terms.range(param.symbol) != Range::ALL)
            {
                self.require_fit(value, ty);
            }
        }
    }

    /// Does a loop that is known to end or overflow still end, now that some overflow may go unseen?
    /// Such knowledge comes from a signed variable that moves by a constant.
    pub(super) fn must_end(&self, params: &[Param], path: &Path) -> bool {
        let moves = |is_bounded: bool| {
            params.iter().zip(&path.next).any(|(param, &next)| {
                let from = match self.terms.parts(next).scaled[..] {
                    [(1, from)] if next != param.symbol && param.ty.is_some_and(Scalar::is_signed) => from,
                    _ => return false,
                };
                match self.terms.range(param.symbol) == Range::ALL {
                    true => !is_bounded && params.iter().any(|other| other.symbol == from),
                    false => is_bounded && from == param.symbol,
                }
            })
        };
        !self.is_lenient() || moves(true) || !moves(false)
    }

    /// Notes a loaded cell that is a size.
    pub(super) fn note_load(&mut self, place: &Place, var: VarId, value: Term) {
        if self.inputs.sizes.steering.of(self.side).cells.contains(&(var, place.span)) {
            self.note_size(value, false);
        }
    }

    /// Notes a subscript that the original computes from its sizes and counters in 32 bits.
    pub(super) fn note_subscript(&mut self, subscript: &Expr, value: Term) {
        if self.side == Side::Original && subscript.unwidened().ty.size() <= 4 {
            let mut is_counted = false;
            subscript
                .for_each_load(&mut |place| is_counted |= place.as_var().is_some_and(|var| self.steers(var)));
            is_counted.then(|| self.note_size(value, true));
        }
    }

    /// Notes the sizes that a call has just delivered.
    pub(super) fn note_delivery(&mut self, bindings: &mut dyn Bindings, call: &InstrKind) {
        let InstrKind::Call { result, callee: Callee::Function(id), arguments } = call else { return };
        let filled = arguments.iter().filter_map(|argument| match &argument.kind {
            ExprKind::Address(place) => place.as_var(),
            _ => None,
        });
        for var in filled.chain(*result) {
            if self.program[*id].body.is_none() && self.steers(var) {
                let value = bindings.get(self, Holds::Var(var));
                self.note_size(value, false);
            }
        }
    }

    fn note_size(&mut self, value: Term, is_subscript: bool) {
        if self.terms.sort(value) == Sort::Int {
            self.event(EventKind::Size(Size { value, is_subscript }));
        }
    }

    fn is_lenient(&self) -> bool {
        self.side == Side::Transformed && !self.inputs.problem.rules.strict_overflow
    }

    /// The original's uses say nothing new, but the transformed side's then often restate them.
    fn require_fit(&mut self, value: Term, ty: Scalar) {
        if ty.is_signed() && self.terms.sort(value) == Sort::Int && !self.inputs.problem.rules.strict_overflow
        {
            let fits = self.terms.fits(value, ty);
            self.require(fits, Hazard::Trap(Trap::Overflow));
        }
    }

    fn steers(&self, var: VarId) -> bool {
        self.inputs.sizes.steering.of(self.side).bounds.contains(&self.home(var))
    }

    fn carries_overflow(&self, var: VarId) -> bool {
        is_unbounded(&self.program[var])
            || (self.is_lenient() && self.inputs.carriers.contains(&self.home(var)))
    }

    /// The kernel's variable of which an FSMD's `x'` is a spare.
    fn home(&self, var: VarId) -> VarId {
        let (kernel, spare) = (self.inputs.kernel(self.side).program(), &self.program[var]);
        let Some((name, _)) = spare.name.split_once('\'') else { return var };
        kernel
            .var_ids()
            .find(|&home| kernel[home].span == spare.span && kernel[home].name == name)
            .unwrap_or(var)
    }
}
