//! Calls. Where C leaves the order of evaluation open, it is that of GCC on x86-64: arguments from
//! right to left, and operands from left to right.

use presv_ir::library::{self, MathFunction, Role};
use presv_ir::{
    Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Scalar, Span, Terminator, UnaryOp,
};

use super::by_value::is_record;
use super::code::Position;
use super::object::{Operand, Rvalue, address};
use super::scope::Binding;
use super::types::{CType, Shape, Signature, promoted};
use super::{Lowered, Lowerer, Stop, invalid, unmodelled};
use crate::c::syntax::ast::ExprId;
use crate::c::token::Symbol;

/// A point in the evaluation of an expression.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    position: Position,
    writing_calls: usize,
}

impl<'a> Lowerer<'a> {
    pub(super) fn call(
        &mut self,
        callee: ExprId,
        mut arguments: &[ExprId],
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        let mut name = "";
        let function = match self.ast.as_name(callee).filter(|&name| self.is_external(name)) {
            Some(symbol) => {
                name = self.text(symbol);
                if let Some(result) = self.builtin(symbol, arguments, wanted, span)? {
                    return Ok(result);
                }
                name = name.strip_prefix("__builtin_").unwrap_or(name);
                if let Some(math) =
                    library::math_function(name).filter(|math| self.is_declared_as(symbol, math))
                {
                    return self.math(name, math, arguments, span);
                }
                self.undeclared_or_external(symbol, name, self.expr_span(callee))?
            }
            None => match self.ast.as_name(callee).map(|name| (name, self.scopes.get(name))) {
                Some((later, None)) => {
                    self.undeclared_or_external(later, self.text(later), self.expr_span(callee))?
                }
                Some((_, Some(&Binding::Function(id)))) if self.takes_slots(id) => {
                    self.function_value(id).and_then(|function| self.load(Operand::Value(function), span))?
                }
                _ => self.value(callee)?,
            },
        };
        let Some(Shape::Function(signature)) = function.ty.pointee().map(|pointee| &pointee.shape) else {
            if function.ty.pointee().is_some_and(|pointee| matches!(pointee.shape, Shape::Opaque(_, 0))) {
                return unmodelled("a call through a pointer of this type");
            }
            return invalid(span, format!("`{}` cannot be called", self.show(&function.ty)));
        };
        let has_body = self.ast.as_name(callee).is_some_and(|name| self.defined.contains(&name))
            && matches!(function.expr.kind, ExprKind::Function(_));
        let mut arguments = if name == "__assert_fail" {
            // The system's own `assert` also passes its file, its line and its function.
            arguments = &arguments[..arguments.len().min(1)];
            arguments.iter().map(|&text| Ok(self.value(text)?.expr)).collect::<Lowered<_>>()?
        } else {
            self.arguments(signature, arguments, has_body, span)?
        };
        let mut lent = Vec::new();
        match function.expr.kind {
            ExprKind::Function(id) if self.takes_slots(id) => {
                let rest = arguments.split_off(signature.parameters.as_ref().map_or(0, Vec::len));
                arguments.push(self.pass_slots(rest, span)?);
            }
            ExprKind::Function(id) if !self.is_defined(id) => {
                lent = self.lend_lists(signature, &mut arguments, span)?
            }
            _ => {}
        }
        let result_type = signature.result.unqualified();
        let record = (has_body && is_record(&result_type))
            .then(|| self.unnamed_variable(result_type.clone(), span))
            .transpose()?;
        let record = record.map(|var| self.variable(var, span));
        arguments.splice(0..0, record.clone().map(|record| address(record.place)));
        let result = match result_type.scalar() {
            None if !result_type.is_void() && record.is_none() => {
                return unmodelled(format!("a call that returns `{}`", self.show(&result_type)));
            }
            scalar => scalar.filter(|_| wanted).map(|scalar| (self.temporary(&result_type, span), scalar)),
        };
        let callee = match function.expr.kind {
            ExprKind::Function(id) => Callee::Function(id),
            _ => Callee::Pointer(function.expr),
        };
        let is_harmless = matches!(callee, Callee::Function(id) if self.functions[id.index()].writes_nothing);
        self.code.writing_calls += usize::from(!is_harmless);
        self.code.emit(InstrKind::Call { result: result.map(|(var, _)| var), callee, arguments }, span);
        self.take_back(lent, span)?;
        if Role::of(name) == Some(Role::Stops) {
            self.code.leave(Terminator::Halt, span);
        }
        let load = |(var, scalar)| {
            Operand::Value(Rvalue::new(Expr::load(Place::var(var, span), scalar), result_type))
        };
        Ok(result.map(load).or(record.map(Operand::Object)).unwrap_or(Operand::Void))
    }

    /// The address of a function, with the function's own type.
    pub(super) fn function_value(&self, id: FunctionId) -> Lowered<Rvalue> {
        let info = &self.functions[id.index()];
        if let Some((gap, _)) = &info.gap {
            return Err(Stop::Unmodelled(gap.clone()));
        }
        Ok(Rvalue::new(
            Expr { kind: ExprKind::Function(id), ty: Scalar::Pointer },
            Shape::Function(info.signature.clone()).into(),
        ))
    }

    /// Has it variable arguments, and a body in the file?
    pub(super) fn takes_slots(&self, id: FunctionId) -> bool {
        self.functions[id.index()].signature.variadic && self.is_defined(id)
    }

    fn is_defined(&self, id: FunctionId) -> bool {
        self.unit.names.find(&self.program[id].name).is_some_and(|name| self.defined.contains(&name))
    }

    /// Does the name stand for a function that this file does not define?
    fn is_external(&self, name: Symbol) -> bool {
        !self.defined.contains(&name) && matches!(self.scopes.get(name), None | Some(Binding::Function(_)))
    }

    /// The address of the function `name`, which a call declares if nothing else has.
    fn undeclared_or_external(&mut self, symbol: Symbol, name: &'a str, span: Span) -> Lowered<Rvalue> {
        let is_own = self.defined.contains(&symbol);
        if Role::of(name) == Some(Role::Unmodelled) && !is_own {
            return unmodelled(format!("`{name}`"));
        }
        let mut known = self.linked.get(name).cloned();
        if known.is_none()
            && !is_own
            && let Some(signature) = super::library::built_in_signature(name)
        {
            known = Some(Binding::Function(self.declare_function(name, signature.into(), false, span)?));
        }
        let id = match known {
            Some(Binding::Function(id)) => id,
            _ if name != self.text(symbol)
                || name.starts_with("__atomic_")
                || name.starts_with("__sync_") =>
            {
                return unmodelled(format!("`{}`", self.text(symbol)));
            }
            _ => self.declare_function(name, Self::implicit_signature(), false, span)?,
        };
        let function = self.function_value(id)?;
        self.load(Operand::Value(function), span)
    }

    /// Is the name either not declared, or declared as `math.h` does?
    fn is_declared_as(&self, name: Symbol, math: &MathFunction) -> bool {
        let Some(Binding::Function(id)) = self.scopes.get(name) else { return true };
        let Signature { result, parameters, .. } = &*self.functions[id.index()].signature;
        result.scalar() == Some(math.result)
            && parameters.as_ref().is_none_or(|types| {
                types.iter().map(CType::scalar).eq(math.parameters.iter().copied().map(Some))
            })
    }

    fn math(&mut self, name: &str, math: MathFunction, arguments: &[ExprId], span: Span) -> Lowered<Operand> {
        let mut operands = self.arguments(&super::library::math_signature(&math), arguments, false, span)?;
        let expr = match operands.pop_if(|_| math.is_absolute_value) {
            Some(operand) => self.simplified(Expr::unary(UnaryOp::Abs, operand)),
            None => Expr { kind: ExprKind::Math(name.into(), operands), ty: math.result },
        };
        Ok(Operand::Value(Rvalue::number(expr)))
    }

    /// Only a callee that `has_body` can be passed a struct.
    fn arguments(
        &mut self,
        signature: &Signature,
        arguments: &[ExprId],
        has_body: bool,
        span: Span,
    ) -> Lowered<Vec<Expr>> {
        let parameters = signature.parameters.as_deref().unwrap_or_default();
        let takes_more = signature.variadic || signature.parameters.is_none();
        if arguments.len() < parameters.len() || (arguments.len() > parameters.len() && !takes_more) {
            return invalid(
                span,
                format!("this function takes {} arguments, not {}", parameters.len(), arguments.len()),
            );
        }
        let mut values = Vec::with_capacity(arguments.len());
        for (position, &argument) in arguments.iter().enumerate().rev() {
            if let Some(ty) = parameters.get(position).filter(|ty| has_body && is_record(ty)) {
                values.push((self.pass_record(argument, ty)?, self.moment()));
                continue;
            }
            let value = match parameters.get(position) {
                Some(ty) => self.value_for(argument, ty)?,
                None => self.value(argument)?,
            };
            let value = match (parameters.get(position), value.ty.scalar()) {
                (Some(ty), _) => self.convert(value, ty, self.expr_span(argument))?,
                (None, Some(Scalar::Float)) => value.expr.cast(Scalar::Double),
                (None, ty) => value.expr.cast(promoted(ty.unwrap_or(Scalar::Pointer))),
            };
            values.push((value, self.moment()));
        }
        Ok(values.into_iter().rev().map(|(value, moment)| self.as_it_was(value, moment, span)).collect())
    }

    pub(super) fn moment(&self) -> Moment {
        Moment { position: self.code.position(), writing_calls: self.code.writing_calls }
    }

    /// The value that an expression had at an earlier moment, though a call since may have changed what it reads.
    pub(super) fn as_it_was(&mut self, value: Expr, then: Moment, span: Span) -> Expr {
        if then.writing_calls == self.code.writing_calls || !self.callee_may_change(&value) {
            return value;
        }
        let (ty, Position { block, instrs }) = (value.ty, then.position);
        let place = Place::var(self.temporary(&CType::of_scalar(ty), span), span);
        let kind = InstrKind::Assign { place: place.clone(), value };
        self.code.body[block].instrs.insert(instrs, Instr { kind, span });
        Expr::load(place, ty)
    }

    fn callee_may_change(&self, value: &Expr) -> bool {
        let mut may = false;
        value.for_each_load(&mut |place| may |= place.root().is_none_or(|var| self.escapes(var)));
        may
    }
}
