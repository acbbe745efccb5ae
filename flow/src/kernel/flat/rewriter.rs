//! The state in which one side is rewritten, and the statements that it adds.
//!
//! Addresses and the conditions on them go into statements of their own, so that no expression is
//! repeated. Under `&&`, `||` and `?:` those statements are guarded.

use std::collections::BTreeMap;

use presv_ir::{
    Expr, ExprKind, Instr, InstrKind, Place, Program, Scalar, Side, Span, Storage, Type, UnaryOp, Value,
    VarId, Variable,
};

use super::Code;
use super::classes::Classes;
use super::objects::{ObjectId, Objects};
use super::points_to::PointsTo;
use super::teams::Teams;
use crate::kernel::edit::assign;

pub(super) type Rewritten<T> = Result<T, &'static str>;

pub(super) struct Rewriter<'a> {
    pub side: Side,
    pub code: &'a Code<'a>,
    pub objects: &'a Objects,
    pub points_to: &'a PointsTo<'a>,
    pub classes: &'a Classes,
    pub program: Program,
    /// The variable of each class.
    pub arrays: Vec<VarId>,
    /// Changes whenever memory may have been freed.
    pub epoch: VarId,
    /// Of the transformed side's objects that can end before the function does.
    pub is_alive: BTreeMap<ObjectId, VarId>,
    pub teams: Teams,
    pub span: Span,
    pub locals: Vec<VarId>,
    pub instrs: Vec<Instr>,
    /// The condition under which the present expression is evaluated.
    pub guard: Option<Expr>,
}

impl Rewriter<'_> {
    pub(super) fn hold(&mut self, value: Expr) -> Expr {
        if value.as_const().is_some() || value.as_var().is_some_and(|var| !self.arrays.contains(&var)) {
            return value;
        }
        let ty = value.ty;
        let nothing = Expr { kind: ExprKind::Const(Value::zero(ty)), ty };
        let var = self.temporary(match &self.guard {
            Some(guard) => Expr::select(guard.clone(), value, nothing),
            None => value,
        });
        self.read(var)
    }

    /// The claim holds wherever the present expression is evaluated.
    pub(super) fn assume(&mut self, claim: Expr) {
        let guarded = self
            .guard
            .iter()
            .fold(claim, |claim, guard| Expr::select(guard.clone(), claim, Expr::boolean(true)));
        self.temporary(Expr::unary(UnaryOp::Assume, guarded));
    }

    pub(super) fn temporary(&mut self, value: Expr) -> VarId {
        let var = self.variable(value.ty);
        self.set(var, value);
        var
    }

    pub(super) fn variable(&mut self, ty: Scalar) -> VarId {
        let name = format!("_m{}", self.locals.len());
        let var =
            self.program.add_variable(Variable::new(name, Type::Scalar(ty), Storage::Temporary, self.span));
        self.locals.push(var);
        var
    }

    pub(super) fn read(&self, var: VarId) -> Expr {
        Expr::load(Place::var(var, self.span), self.program[var].cell_type().unwrap_or(Scalar::Pointer))
    }

    pub(super) fn set(&mut self, var: VarId, value: Expr) {
        self.instrs.push(assign(var, value, self.span));
    }

    pub(super) fn emit(&mut self, kind: InstrKind) {
        self.instrs.push(Instr { kind, span: self.span });
    }
}
