//! Expressions and places.
//!
//! Handwritten code converts as C does. In a dump the operands already agree, and arithmetic stays in
//! their type, however narrow.

use itertools::Itertools;
use presv_ir::library::math_function;
use presv_ir::{self as ir, Base, BinaryOp, ExprKind, Place, Scalar, Span, Step, Type, UnaryOp};

use super::{Lowerer, constant};
use crate::tac::Fault;
use crate::tac::syntax::{Expr, Op};

impl Lowerer<'_> {
    /// `wanted` is the type of a dump's constant; no other value is converted to it.
    pub(super) fn value(&mut self, expr: &Expr, wanted: Option<Scalar>) -> Result<ir::Expr, Fault> {
        if self.unit.is_net
            && let Some(value) = self.net_value(expr, wanted)?
        {
            return Ok(value);
        }
        let span = expr.span;
        match (&expr.op, &expr.operands[..]) {
            (Op::Number(text), _) => constant::number(text, wanted.filter(|_| self.unit.is_dump), span),
            (Op::Text(bytes), _) => Ok(pointer(ExprKind::Text(bytes.as_slice().into()))),
            (Op::Name(_) | Op::Index | Op::Member(_) | Op::Cell | Op::Prefix("*"), _) => {
                let (mut place, ty) = self.place(expr)?;
                if ty.is_array() {
                    place
                        .path
                        .extend(ty.extents().iter().map(|_| Step::Index(ir::Expr::integer(0, Scalar::INT))));
                    return Ok(pointer(ExprKind::Address(place)));
                }
                Ok(ir::Expr::load(
                    place,
                    ty.scalar().ok_or_else(|| Fault::invalid(span, "this has no value"))?,
                ))
            }
            (Op::Prefix("&"), [target]) => Ok(pointer(ExprKind::Address(self.place(target)?.0))),
            (Op::Prefix("!"), [operand]) => Ok(ir::Expr::unary(UnaryOp::Not, self.condition(operand)?)),
            (Op::Prefix(symbol), [operand]) => {
                let operand = self.number(operand, wanted)?;
                match (*symbol, operand.ty) {
                    ("~", Scalar::Bool) => Ok(ir::Expr::unary(UnaryOp::Not, operand)),
                    ("~", Scalar::Int { .. }) => Ok(ir::Expr::unary(UnaryOp::BitNot, operand)),
                    ("-", ty) if ty != Scalar::Bool => Ok(ir::Expr::unary(UnaryOp::Neg, operand)),
                    (_, ty) => Err(misapplied(symbol, ty, span)),
                }
            }
            (Op::Infix(symbol), [left, right]) => self.infix(symbol, left, right, wanted, span),
            (Op::Named(name), operands) => self.named(name, operands, wanted, span),
            (Op::Cast(ty), [operand]) => match ty.scalar().filter(|_| ty.layers.is_empty()) {
                Some(scalar) => self.converted(operand, scalar),
                None => Err(Fault::invalid(span, "a cast must be to an arithmetic type")),
            },
            (Op::Convert(ty), [operand]) => match self.value(operand, None)? {
                // In GIMPLE a conversion to `_Bool` keeps the lowest bit.
                whole if *ty == Scalar::Bool && matches!(whole.ty, Scalar::Int { .. }) => {
                    let one = ir::Expr::integer(1, whole.ty);
                    Ok(ir::Expr::binary(BinaryOp::BitAnd, whole, one).cast(*ty))
                }
                value => convert(value, *ty, span),
            },
            (Op::Select, [condition, then, otherwise]) => {
                let condition = self.condition(condition)?;
                let (then, otherwise) = self.balanced(then, otherwise, wanted)?;
                Ok(ir::Expr::select(condition, then, otherwise))
            }
            (Op::Call(name), arguments) => match math_function(name).filter(|_| self.is_pure(name)) {
                Some(signature) if signature.parameters.len() == arguments.len() => {
                    let typed = arguments.iter().zip(signature.parameters);
                    let mut operands: Vec<_> =
                        typed.map(|(argument, ty)| self.converted(argument, ty)).try_collect()?;
                    Ok(match operands.pop_if(|_| signature.is_absolute_value) {
                        Some(operand) => ir::Expr::unary(UnaryOp::Abs, operand),
                        None => ir::Expr {
                            kind: ExprKind::Math(name.as_str().into(), operands),
                            ty: signature.result,
                        },
                    })
                }
                Some(signature) => Err(Fault::invalid(
                    span,
                    format!("`{name}` takes {} arguments", signature.parameters.len()),
                )),
                None => {
                    Err(Fault::invalid(span, "a call must be a whole statement, or all that is assigned"))
                }
            },
            _ => Err(Fault::invalid(span, "this has no value")),
        }
    }

    pub(super) fn converted(&mut self, expr: &Expr, ty: Scalar) -> Result<ir::Expr, Fault> {
        convert(self.value(expr, Some(ty))?, ty, expr.span)
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Result<ir::Expr, Fault> {
        convert(self.value(expr, None)?, Scalar::Bool, expr.span)
    }

    pub(super) fn integer(&mut self, expr: &Expr) -> Result<ir::Expr, Fault> {
        Some(self.value(expr, None)?)
            .filter(|value| value.ty.is_integer())
            .ok_or_else(|| Fault::invalid(expr.span, "expected an integer"))
    }

    /// Is it an operator of nets, or a function of `math.h` that the file neither defines nor declares otherwise?
    pub(super) fn is_pure(&self, name: &str) -> bool {
        let own = self.unit.functions.get(name).map(|&id| &self.unit.program[id]);
        self.net_operator(name).is_some()
            || math_function(name).is_some_and(|math| {
                own.is_none_or(|own| own.body.is_none() && own.result == Type::Scalar(math.result))
            })
    }

    pub(super) fn place(&mut self, expr: &Expr) -> Result<(Place, Type), Fault> {
        if self.unit.is_net
            && let Some(place) = self.net_place(expr)?
        {
            return Ok(place);
        }
        let span = expr.span;
        match (&expr.op, &expr.operands[..]) {
            (Op::Member(path), [whole]) => {
                self.place(whole).and_then(|whole| self.members(whole, path, span))
            }
            (Op::Name(name), _) => {
                if let Some((var, path)) = self.struct_and_members(name) {
                    return self.members(
                        (Place::var(var, span), self.unit.program[var].ty.clone()),
                        path,
                        span,
                    );
                }
                let var = self.variable(name, span)?;
                Ok((Place::var(var, span), self.unit.program[var].ty.clone()))
            }
            (Op::Prefix("*"), [array]) => {
                subscript(self.place(array)?, ir::Expr::integer(0, Scalar::INT), span)
            }
            (Op::Index, [array, index]) => subscript(self.place(array)?, self.integer(index)?, span),
            (Op::Cell, [array, position]) => {
                let (array, mut position) = (self.place(array)?, self.converted(position, Scalar::LONG)?);
                let (Type::Array { element: row, .. } | Type::Pointer(row)) = &array.1 else {
                    return subscript(array, position, span);
                };
                let mut subscripts = Vec::new();
                for extent in row.extents().into_iter().rev() {
                    let extent = extent.ok_or_else(|| Fault::no_model(span, "a row of unknown length"))?;
                    let (rows, column) = divide(position, extent.clone().cast(Scalar::LONG));
                    subscripts.push(column);
                    position = rows;
                }
                [position]
                    .into_iter()
                    .chain(subscripts.into_iter().rev())
                    .try_fold(array, |array, index| subscript(array, index, span))
            }
            _ => Err(Fault::invalid(span, "expected a variable or a cell of an array")),
        }
    }

    /// An arithmetic operand, promoted where C's rules hold.
    fn number(&mut self, expr: &Expr, wanted: Option<Scalar>) -> Result<ir::Expr, Fault> {
        match self.value(expr, wanted)? {
            value if value.ty == Scalar::Pointer => {
                Err(Fault::no_model(expr.span, "arithmetic on a pointer"))
            }
            value if value.ty.size() < 4 && !self.unit.is_dump => Ok(value.cast(Scalar::INT)),
            value => Ok(value),
        }
    }

    /// Two operands of one type.
    fn balanced(
        &mut self,
        left: &Expr,
        right: &Expr,
        wanted: Option<Scalar>,
    ) -> Result<(ir::Expr, ir::Expr), Fault> {
        if self.takes_its_type(left) && !self.takes_its_type(right) {
            return self.balanced(right, left, wanted).map(|(right, left)| (left, right));
        }
        let left = self.number(left, wanted)?;
        let right = self.number(right, Some(left.ty))?;
        let ty = common_type(left.ty, right.ty);
        Ok((left.cast(ty), right.cast(ty)))
    }

    fn infix(
        &mut self,
        symbol: &str,
        left: &Expr,
        right: &Expr,
        wanted: Option<Scalar>,
        span: Span,
    ) -> Result<ir::Expr, Fault> {
        use BinaryOp::*;
        let binary = ir::Expr::binary;
        let not = |operand| ir::Expr::unary(UnaryOp::Not, operand);
        match symbol {
            "&&" | "||" => {
                return Ok(binary(
                    if symbol == "&&" { And } else { Or },
                    self.condition(left)?,
                    self.condition(right)?,
                ));
            }
            "<<" | ">>" | "r<<" | "r>>" => {
                let (value, count) = (self.number(left, wanted)?, self.integer(right)?);
                return match symbol {
                    _ if !matches!(value.ty, Scalar::Int { .. }) => Err(misapplied(symbol, value.ty, span)),
                    "<<" => Ok(binary(Shl, value, count)),
                    ">>" => Ok(binary(Shr, value, count)),
                    _ => Ok(rotate(simple(value, span)?, simple(count, span)?, symbol == "r<<")),
                };
            }
            _ => {}
        }
        let plain = [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Eq, Ne, Lt, Le, Gt, Ge];
        let op = plain.into_iter().find(|op| op.symbol() == symbol.trim_end_matches("[ex]"));
        let (a, b) =
            self.balanced(left, right, wanted.filter(|_| op.is_some_and(|op| !op.is_comparison())))?;
        let ty = a.ty;
        let differ =
            |a: ir::Expr, b: ir::Expr| binary(Or, binary(Lt, a.clone(), b.clone()), binary(Gt, a, b));
        let unordered =
            |a: ir::Expr, b: ir::Expr| binary(Or, binary(Ne, a.clone(), a), binary(Ne, b.clone(), b));
        Ok(match (op, symbol) {
            (Some(BitAnd), _) if ty == Scalar::Bool => binary(And, a, b),
            (Some(BitOr), _) if ty == Scalar::Bool => binary(Or, a, b),
            (Some(op @ (Eq | Ne)), _) if ty == Scalar::Bool && b.as_integer() == Some(0) => {
                if op == Ne {
                    a
                } else {
                    not(a)
                }
            }
            (Some(op), _) if ty == Scalar::Bool && (op == BitXor || op.is_comparison()) => {
                binary(if op == BitXor { Ne } else { op }, a.cast(Scalar::INT), b.cast(Scalar::INT))
            }
            _ if ty == Scalar::Bool => return Err(misapplied(symbol, ty, span)),
            (Some(Rem | BitAnd | BitOr | BitXor), _) if ty.is_floating() => {
                return Err(misapplied(symbol, ty, span));
            }
            (Some(op), _) => binary(op, a, b),
            (_, "u<") => not(binary(Ge, a, b)),
            (_, "u<=") => not(binary(Gt, a, b)),
            (_, "u>") => not(binary(Le, a, b)),
            (_, "u>=") => not(binary(Lt, a, b)),
            (_, "u==") => not(differ(simple(a, span)?, simple(b, span)?)),
            (_, "<>") => differ(simple(a, span)?, simple(b, span)?),
            (_, "unord") => unordered(simple(a, span)?, simple(b, span)?),
            (_, "ord") => not(unordered(simple(a, span)?, simple(b, span)?)),
            _ => return Err(misapplied(symbol, ty, span)),
        })
    }

    pub(super) fn named(
        &mut self,
        name: &str,
        operands: &[Expr],
        wanted: Option<Scalar>,
        span: Span,
    ) -> Result<ir::Expr, Fault> {
        use BinaryOp::*;
        match (name, operands) {
            ("ABS_EXPR", [operand]) => match self.number(operand, wanted)? {
                value if value.ty.is_signed() || value.ty.is_floating() => {
                    Ok(ir::Expr::unary(UnaryOp::Abs, value))
                }
                value => Ok(value),
            },
            ("ASSUME_EXPR", [operand]) => Ok(ir::Expr::unary(UnaryOp::Assume, self.condition(operand)?)),
            ("ABSU_EXPR", [operand]) => {
                let value = simple(self.integer(operand)?, span)?;
                let Scalar::Int { bits, .. } = value.ty else { return Err(misapplied(name, value.ty, span)) };
                let (unsigned, zero) =
                    (value.clone().cast(Scalar::Int { bits, signed: false }), ir::Expr::integer(0, value.ty));
                Ok(ir::Expr::select(
                    ir::Expr::binary(Lt, value, zero),
                    ir::Expr::unary(UnaryOp::Neg, unsigned.clone()),
                    unsigned,
                ))
            }
            ("MIN_EXPR" | "MAX_EXPR" | "FLOOR_DIV_EXPR" | "CEIL_DIV_EXPR", [left, right]) => {
                let (a, b) = self.balanced(left, right, wanted)?;
                let divides = a.ty.is_signed() && b.as_integer().is_some_and(|divisor| divisor > 0);
                let op = match (name, a.ty) {
                    ("MIN_EXPR", Scalar::Int { .. }) => Min,
                    ("MAX_EXPR", Scalar::Int { .. }) => Max,
                    ("MIN_EXPR", Scalar::Bool) => And,
                    ("MAX_EXPR", Scalar::Bool) => Or,
                    ("FLOOR_DIV_EXPR", _) if divides => FloorDiv,
                    ("CEIL_DIV_EXPR", _) if divides => CeilDiv,
                    _ => return Err(Fault::no_model(span, format!("{name} on these operands"))),
                };
                Ok(ir::Expr::binary(op, a, b))
            }
            _ => Err(Fault::no_model(span, name)),
        }
    }
}

/// The type that C's usual arithmetic conversions give to two promoted types.
pub(super) fn common_type(a: Scalar, b: Scalar) -> Scalar {
    std::cmp::max_by_key(a, b, |ty| (ty.is_floating(), ty.size(), *ty != Scalar::Bool, !ty.is_signed()))
}

pub(super) fn convert(value: ir::Expr, ty: Scalar, span: Span) -> Result<ir::Expr, Fault> {
    match (value.ty == Scalar::Pointer) == (ty == Scalar::Pointer) {
        true => Ok(value.cast(ty)),
        false => Err(Fault::no_model(span, "a conversion between a pointer and a number")),
    }
}

pub(super) fn subscript(
    (mut place, ty): (Place, Type),
    index: ir::Expr,
    span: Span,
) -> Result<(Place, Type), Fault> {
    let element = match ty {
        Type::Array { element, .. } => element,
        Type::Pointer(element) => {
            let pointer = Box::new(ir::Expr::load(place, Scalar::Pointer));
            place =
                Place { base: Base::Pointee { pointer, element: element.clone() }, path: Vec::new(), span };
            element
        }
        _ => return Err(Fault::invalid(span, "only an array or a pointer takes a subscript")),
    };
    place.path.push(Step::Index(index));
    Ok((Place { span, ..place }, *element))
}

/// The row and the column of a position. Behind a pointer, the row may be negative.
fn divide(position: ir::Expr, length: ir::Expr) -> (ir::Expr, ir::Expr) {
    let binary = ir::Expr::binary;
    if length.as_integer().is_none_or(|length| length <= 0) {
        return (
            binary(BinaryOp::Div, position.clone(), length.clone()),
            binary(BinaryOp::Rem, position, length),
        );
    }
    let row = binary(BinaryOp::FloorDiv, position.clone(), length.clone());
    (row.clone(), binary(BinaryOp::Sub, position, binary(BinaryOp::Mul, row, length)))
}

fn rotate(value: ir::Expr, count: ir::Expr, leftwards: bool) -> ir::Expr {
    use BinaryOp::*;
    let (ty, bits) = (value.ty, value.ty.size() as u8 * 8);
    let (value, count) = (value.cast(Scalar::Int { bits, signed: false }), count.cast(Scalar::UNSIGNED));
    let within = |sign: i128| match count.as_integer() {
        Some(count) => ir::Expr::integer((sign * count).rem_euclid(bits.into()), Scalar::INT),
        None => {
            let signed = if sign > 0 { count.clone() } else { ir::Expr::unary(UnaryOp::Neg, count.clone()) };
            ir::Expr::binary(BitAnd, signed, ir::Expr::integer((bits - 1).into(), Scalar::UNSIGNED))
        }
    };
    let sign = if leftwards { 1 } else { -1 };
    ir::Expr::binary(
        BitOr,
        ir::Expr::binary(Shl, value.clone(), within(sign)),
        ir::Expr::binary(Shr, value, within(-sign)),
    )
    .cast(ty)
}

/// An operand that is copied must be small, or nested copies would grow exponentially.
fn simple(operand: ir::Expr, span: Span) -> Result<ir::Expr, Fault> {
    let mut size = 0;
    operand.walk(&mut |_| size += 1);
    if size <= 4 {
        Ok(operand)
    } else {
        Err(Fault::invalid(span, "the operands of this operator must be variables or constants"))
    }
}

fn pointer(kind: ExprKind) -> ir::Expr {
    ir::Expr { kind, ty: Scalar::Pointer }
}

fn misapplied(symbol: &str, ty: Scalar, span: Span) -> Fault {
    Fault::invalid(span, format!("`{symbol}` does not apply to {ty}"))
}
