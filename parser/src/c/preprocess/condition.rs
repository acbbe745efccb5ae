//! Evaluates the condition of `#if`, in 64-bit arithmetic that wraps.

use presv_ir::{BinaryOp, Scalar, Span};

use super::macros::Macro;
use super::{Preprocessor, sharing};
use crate::c::fault::{self, Fault};
use crate::c::literal::{self, LiteralError};
use crate::c::operators::{binary_operator, precedence};
use crate::c::token::{Kind, Token};

impl Preprocessor<'_> {
    pub(super) fn holds(&mut self, line: &[Token], span: Span) -> Result<bool, Fault> {
        self.in_condition = true;
        let expanded = self.expand_all(line, span)?;
        self.in_condition = false;
        let tokens = sharing::write_out(&expanded)?;
        self.charge(tokens.len(), span)?;
        let mut evaluator = Evaluator { preprocessor: self, rest: &tokens, span, depth: 0 };
        let value = evaluator.conditional(true)?;
        if evaluator.rest.is_empty() { Ok(value.bits != 0) } else { Err(evaluator.malformed()) }
    }

    /// Reads the operand of `defined`, and gives the answer as a token.
    pub(super) fn defined(&mut self, keyword: Token) -> Result<Token, Fault> {
        let mut name = self.next_raw()?;
        let in_parentheses = name.kind == Kind::LeftParen;
        if in_parentheses {
            name = self.next_raw()?;
        }
        if name.kind != Kind::Name || (in_parentheses && self.next_raw()?.kind != Kind::RightParen) {
            return Err(Fault::new(keyword.span, "`defined` takes the name of a macro"));
        }
        let answer = if self.is_defined(name.text) { "1" } else { "0" };
        Ok(Token::new(Kind::Number, self.unit.names.intern(answer), keyword.span))
    }
}

#[derive(Clone, Copy)]
struct Number {
    bits: i64,
    unsigned: bool,
}

impl Number {
    fn truth(holds: bool) -> Number {
        Number { bits: holds.into(), unsigned: false }
    }
}

/// Its methods take `live`, which is false in an operand whose value does not matter.
struct Evaluator<'a> {
    preprocessor: &'a Preprocessor<'a>,
    rest: &'a [Token],
    span: Span,
    depth: usize,
}

impl Evaluator<'_> {
    fn conditional(&mut self, live: bool) -> Result<Number, Fault> {
        let condition = self.binary(1, live)?;
        if !self.take(Kind::Question) {
            return Ok(condition);
        }
        let holds = condition.bits != 0;
        let then = self.nested(|this| this.conditional(live && holds))?;
        self.expect(Kind::Colon)?;
        let otherwise = self.nested(|this| this.conditional(live && !holds))?;
        Ok(Number {
            bits: if holds { then.bits } else { otherwise.bits },
            unsigned: then.unsigned || otherwise.unsigned,
        })
    }

    fn binary(&mut self, least: u8, live: bool) -> Result<Number, Fault> {
        let mut left = self.nested(|this| this.unary(live))?;
        while let Some(next) =
            self.rest.first().filter(|next| !matches!(next.kind, Kind::Update | Kind::Step))
            && let Some(op) =
                binary_operator(self.preprocessor.text(next)).filter(|&op| precedence(op) >= least)
        {
            self.rest = &self.rest[1..];
            let decided = op == if left.bits == 0 { BinaryOp::And } else { BinaryOp::Or };
            let right = self.binary(precedence(op) + 1, live && !decided)?;
            left = match apply(op, left, right) {
                None if live => return Err(Fault::new(self.span, "this condition divides by zero")),
                result => result.unwrap_or(left),
            };
        }
        Ok(left)
    }

    fn unary(&mut self, live: bool) -> Result<Number, Fault> {
        let token = self.rest.split_off_first().ok_or_else(|| self.malformed())?;
        let text = self.preprocessor.text(token);
        let constant = match token.kind {
            Kind::Number => literal::number(text),
            Kind::Character => literal::character(text, self.preprocessor.unit.dialect),
            Kind::Inquiry if live => literal::number(&self.preprocessor.answer(text, token.span)?),
            Kind::Name
                if live
                    && matches!(
                        self.preprocessor.definition(token.text).map(|m| &**m),
                        Some(Macro::Size { .. })
                    ) =>
            {
                return Err(Fault::new(
                    token.span,
                    format!("`#if` needs the value of `{text}`, which stands for any size"),
                ));
            }
            Kind::Name | Kind::Inquiry => {
                return Ok(Number::truth(text == "true" && self.preprocessor.unit.is_c23));
            }
            Kind::LeftParen | Kind::SharedParen => {
                let mut value = self.conditional(live)?;
                while self.take(Kind::Comma) {
                    value = self.conditional(live)?;
                }
                return self.expect(Kind::RightParen).map(|()| value);
            }
            _ if matches!(text, "+" | "-" | "~" | "!") => {
                let operand = self.nested(|this| this.unary(live))?;
                return Ok(match text {
                    "-" => Number { bits: operand.bits.wrapping_neg(), ..operand },
                    "~" => Number { bits: !operand.bits, ..operand },
                    "!" => Number::truth(operand.bits == 0),
                    _ => operand,
                });
            }
            _ => return Err(self.malformed()),
        };
        let constant = constant.map_err(|error| match error {
            LiteralError::Invalid(cause) => Fault::new(token.span, cause),
            LiteralError::Unmodelled(_) => self.malformed(),
        })?;
        let value = constant.as_integer().ok_or_else(|| self.malformed())?;
        let has_suffix = token.kind == Kind::Number && text.contains(['u', 'U']);
        let is_unsigned_character = token.kind == Kind::Character
            && (!constant.ty.is_signed()
                || (self.preprocessor.unit.dialect.unsigned_char && text.starts_with('\'') && value < 256));
        let unsigned = has_suffix || is_unsigned_character || constant.ty == Scalar::UNSIGNED_LONG;
        Ok(Number { bits: value as i64, unsigned })
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Number, Fault>) -> Result<Number, Fault> {
        self.depth += 1;
        if self.depth > fault::NESTING {
            return Err(Fault::past_limit(self.span, "the nesting", fault::NESTING, "levels"));
        }
        let value = read(self);
        self.depth -= 1;
        value
    }

    fn take(&mut self, kind: Kind) -> bool {
        self.rest.first().is_some_and(|token| token.kind == kind) && self.rest.split_off_first().is_some()
    }

    fn expect(&mut self, kind: Kind) -> Result<(), Fault> {
        if self.take(kind) { Ok(()) } else { Err(self.malformed()) }
    }

    fn malformed(&self) -> Fault {
        Fault::new(self.span, "this condition is not an integer expression")
    }
}

/// `None` for a division by zero.
fn apply(op: BinaryOp, left: Number, right: Number) -> Option<Number> {
    use BinaryOp::*;
    let is_shift = matches!(op, Shl | Shr);
    let unsigned = left.unsigned || (right.unsigned && !is_shift);
    let value = |number: Number| if unsigned { i128::from(number.bits as u64) } else { number.bits.into() };
    let (a, b) = (value(left), if is_shift { right.bits.into() } else { value(right) });
    let exact = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a.checked_div(b)?,
        Rem => a.checked_rem(b)?,
        // A negative count shifts the other way.
        Shl | Shr if (op == Shl) == (b >= 0) => a << b.abs().min(64),
        Shl | Shr => a >> b.abs().min(64),
        BitAnd => a & b,
        BitOr => a | b,
        BitXor => a ^ b,
        _ => {
            return Some(Number::truth(match op {
                Eq => a == b,
                Ne => a != b,
                Lt => a < b,
                Le => a <= b,
                Gt => a > b,
                Ge => a >= b,
                And => a != 0 && b != 0,
                _ => a != 0 || b != 0,
            }));
        }
    };
    Some(Number { bits: exact as i64, unsigned })
}
