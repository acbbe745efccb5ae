//! Which traps an evaluation may meet, judged by its operators alone.

use presv_ir::{BinaryOp, Expr, ExprKind, Instr, InstrKind, Program, UnaryOp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    #[default]
    None,
    /// Signed overflow only.
    Overflow,
    Any,
}

impl Risk {
    pub fn of_expr(expr: &Expr) -> Risk {
        let mut risk = Risk::None;
        expr.walk(&mut |part| risk = risk.max(Risk::of_operator(part)));
        risk
    }

    pub fn of_instr(instr: &Instr, program: &Program) -> Risk {
        match &instr.kind {
            InstrKind::Assign { place, value } if place.path.is_empty() => Risk::of_expr(value),
            InstrKind::Declare(var) => {
                let fixed = |extent: &&Expr| extent.as_integer().is_some_and(|cells| cells >= 0);
                if program[*var].ty.extents().iter().flatten().all(fixed) { Risk::None } else { Risk::Any }
            }
            InstrKind::Retire(_) | InstrKind::Marker(_) => Risk::None,
            _ => Risk::Any,
        }
    }

    /// Of the outermost operator alone.
    pub fn of_operator(expr: &Expr) -> Risk {
        let overflow = if expr.ty.is_signed() { Risk::Overflow } else { Risk::None };
        let unless = |safe: bool| if safe { Risk::None } else { Risk::Any };
        match &expr.kind {
            ExprKind::Load(place) | ExprKind::Address(place) => unless(place.path.is_empty()),
            ExprKind::Unary(UnaryOp::Assume, _) => Risk::Any,
            ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, _) => overflow,
            ExprKind::Binary(op, _, right) if expr.ty.is_integer() => match op {
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => overflow,
                BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::CeilDiv => {
                    unless(right.as_integer().is_some_and(|divisor| divisor > 0))
                }
                BinaryOp::Shl | BinaryOp::Shr => {
                    let width = i128::from(expr.ty.size() * 8);
                    unless(right.as_integer().is_some_and(|count| (0..width).contains(&count)))
                }
                _ => Risk::None,
            },
            ExprKind::Cast(operand) => unless(!(operand.ty.is_floating() && expr.ty.is_integer())),
            ExprKind::Distance(..) => Risk::Any,
            _ => Risk::None,
        }
    }
}
