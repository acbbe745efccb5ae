//! What is read differently in the code of a [net](crate::tac::net).

use presv_ir::{self as ir, Place, Scalar, Type};

use super::expr::{convert, subscript};
use super::{Lowerer, constant};
use crate::tac::syntax::{Expr, Op};
use crate::tac::{Fault, net};

impl Lowerer<'_> {
    /// `None` where three-address code has the same rule.
    pub(super) fn net_value(
        &mut self,
        expr: &Expr,
        wanted: Option<Scalar>,
    ) -> Result<Option<ir::Expr>, Fault> {
        let span = expr.span;
        Ok(match (&expr.op, &expr.operands[..]) {
            (Op::Number(text), _) => {
                let own = constant::number(text, None, span)?;
                let is_plain = !text.ends_with(['u', 'U', 'l', 'L', 'B']) && own.ty != Scalar::Float;
                let is_alike = |ty: &Scalar| match ty {
                    Scalar::Int { bits: 32.., .. } => own.ty.is_integer(),
                    _ => *ty == Scalar::Float && own.ty == Scalar::Double,
                };
                let wanted = wanted.filter(|ty| is_plain && is_alike(ty));
                Some(wanted.and_then(|ty| constant::number(text, Some(ty), span).ok()).unwrap_or(own))
            }
            (Op::Cast(ty), [operand]) if ty.is_pointer() && operand.as_integer() == Some(0) => {
                Some(constant::number("0B", None, span)?)
            }
            // A cast says that its operand has another type.
            (Op::Cast(ty), [operand]) if !matches!(operand.op, Op::Number(_)) => {
                match ty.scalar().filter(|_| ty.layers.is_empty()) {
                    Some(scalar) => Some(convert(self.value(operand, None)?, scalar, span)?),
                    None => None,
                }
            }
            (Op::Call(name), operands) => {
                self.net_operator(name).map(|name| self.named(name, operands, wanted, span)).transpose()?
            }
            _ => None,
        })
    }

    pub(super) fn net_operator(&self, name: &str) -> Option<&'static str> {
        let has_prototype =
            self.unit.functions.get(name).is_some_and(|&id| self.unit.program[id].body.is_none());
        net::operator(name).filter(|_| self.unit.is_net && !has_prototype)
    }

    /// A cell of a struct's member, whose subscripts all stand after the member's name.
    pub(super) fn net_place(&mut self, expr: &Expr) -> Result<Option<(Place, Type)>, Fault> {
        let ((root, subscripts), span) = (expr.subscripted(), expr.span);
        let Some(name) = root.as_name().filter(|name| self.lookup(name).is_none()) else { return Ok(None) };
        let whole =
            name.rmatch_indices('.').find_map(|(at, _)| Some((self.lookup(&name[..at])?, &name[at + 1..])));
        let Some((var, members)) = whole else { return Ok(None) };
        let (mut place, mut subscripts) =
            ((Place::var(var, span), self.unit.program[var].ty.clone()), subscripts.into_iter());
        for member in members.split('.') {
            while matches!(place.1, Type::Array { .. } | Type::Pointer(_)) {
                let next = subscripts.next().ok_or_else(|| Fault::invalid(span, "a subscript is missing"))?;
                place = subscript(place, self.integer(next)?, span)?;
            }
            place = self.members(place, member, span)?;
        }
        subscripts.try_fold(place, |place, next| subscript(place, self.integer(next)?, span)).map(Some)
    }

    /// Does its type come from constants alone?
    pub(super) fn takes_its_type(&self, expr: &Expr) -> bool {
        match (&expr.op, &expr.operands[..]) {
            (Op::Number(_), _) => true,
            _ if !self.unit.is_net => false,
            (Op::Infix("<<" | ">>"), [value, _]) | (Op::Prefix("-" | "~"), [value]) => {
                self.takes_its_type(value)
            }
            (Op::Infix("+" | "-" | "*" | "/" | "%" | "&" | "|" | "^"), [a, b]) | (Op::Select, [_, a, b]) => {
                self.takes_its_type(b) && self.takes_its_type(a)
            }
            _ => false,
        }
    }
}
