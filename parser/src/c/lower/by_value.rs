//! Structs that are passed to, or returned from, a function with a body.
//!
//! The blocks pass only scalars. So the caller makes a copy and passes its address, and the callee
//! reads that into a local, or works on the copy itself if it holds a pointer. A result is stored through a first parameter, `_result`.

use presv_ir::{Expr, Program, Scalar, Span, Storage, Type, VarId};

use super::object::{Object, Operand, address};
use super::types::{CType, Shape};
use super::{Lowered, Lowerer};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{ExprId, Tokens};
use crate::c::token::{Kind, Symbol, Token};

pub(super) fn is_record(ty: &CType) -> bool {
    matches!(ty.shape, Shape::Record(_))
}

fn holds_pointer(program: &Program, ty: &Type) -> bool {
    let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
    while let Some(ty) = pending.pop() {
        match ty.innermost() {
            Type::Pointer(_) => return true,
            Type::Struct(id) if seen.insert(id) => {
                pending.extend(program.structs[id.index()].fields.iter().map(|field| &field.ty))
            }
            _ => {}
        }
    }
    false
}

impl Lowerer<'_> {
    /// Turns the struct parameters of the function that is being defined into pointers, and adds
    /// one for a struct result. `head` is the function's declaration.
    pub(super) fn receive_records(
        &mut self,
        parameters: &mut Vec<VarId>,
        result: &CType,
        head: Tokens,
    ) -> Result<(), Fault> {
        for &parameter in parameters.iter() {
            let (ty, span) = (self.variables[parameter.index()].ty.clone(), self.program[parameter].span);
            if is_record(&ty) {
                let has_pointer = holds_pointer(&self.program, &self.program[parameter].ty);
                self.point_to(parameter, &ty);
                // A kernel follows the pointers in its inputs, but not those in a local.
                if has_pointer {
                    continue;
                }
                let name = self.unit.names.find(&self.program[parameter].name).unwrap_or(Symbol::EMPTY);
                let local = self.declare_local(Token::new(Kind::Name, name, span), ty);
                let read = self.tentatively(|this| {
                    let (to, from) = (this.variable(local, span), this.behind(parameter, span)?);
                    this.require_complete(&to.ty, span).and_then(|()| this.copy(to, from, span))
                })?;
                if let Err(gap) = read {
                    self.emit_gap(gap, head, span)?;
                    self.note_use(parameter);
                }
            }
        }
        if is_record(result) {
            let parameter =
                self.add_variable(Symbol::EMPTY, result.clone(), Storage::Parameter, self.span(head));
            self.program[parameter].name = "_result".to_owned();
            self.point_to(parameter, result);
            self.code.result = Some(parameter);
            parameters.insert(0, parameter);
        }
        Ok(())
    }

    /// Evaluates a struct into the function's result.
    pub(super) fn return_record(&mut self, result: VarId, value: ExprId, span: Span) -> Lowered<()> {
        let (to, from) = (self.behind(result, span)?, self.operand(value, true)?);
        self.store_whole(to, from, span)
    }

    /// Evaluates a struct into a new local, and gives its address.
    pub(super) fn pass_record(&mut self, argument: ExprId, ty: &CType) -> Lowered<Expr> {
        let (from, span) = (self.operand(argument, true)?, self.expr_span(argument));
        let copy = self.unnamed_variable(ty.unqualified(), span)?;
        self.store_whole(self.variable(copy, span), from, span)?;
        Ok(address(self.variable(copy, span).place))
    }

    fn point_to(&mut self, parameter: VarId, ty: &CType) {
        self.set_type(parameter, ty.unqualified().pointer());
        let variable = &mut self.program[parameter];
        (variable.declared_extent, variable.constant) = (Some(Expr::integer(1, Scalar::INT)), false);
        variable.by_value = true;
    }

    pub(super) fn behind(&mut self, parameter: VarId, span: Span) -> Lowered<Object> {
        let pointer = self.load(Operand::Object(self.variable(parameter, span)), span)?;
        self.object_behind(pointer, span)
    }
}
