//! The values and types of numbers.

use presv_ir::{Expr, ExprKind, Scalar, Span, Value};

use crate::tac::Fault;

/// A number as C types it or, given `ty`, as a dump means it.
pub(super) fn number(text: &str, ty: Option<Scalar>, span: Span) -> Result<Expr, Fault> {
    let malformed = || Fault::invalid(span, format!("`{text}` is not a number of any type"));
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    if digits == "0B" {
        return Ok(Expr { kind: ExprKind::Const(Value::zero(Scalar::Pointer)), ty: Scalar::Pointer });
    }
    let is_hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
    if !is_hexadecimal && (digits.contains(['.', 'e', 'E']) || matches!(digits, "Inf" | "Nan")) {
        return real(text, ty)
            .ok_or_else(|| if ty.is_some() { mismatch(text, ty, span) } else { malformed() });
    }
    let bare = digits.trim_end_matches(['u', 'U', 'l', 'L']);
    let suffix = digits[bare.len()..].to_ascii_lowercase();
    let radix = if is_hexadecimal {
        16
    } else if bare.starts_with('0') {
        8
    } else {
        10
    };
    let magnitude = u64::from_str_radix(if is_hexadecimal { &bare[2..] } else { bare }, radix)
        .map_err(|_| malformed())?;
    let value = sign * i128::from(magnitude);
    let fits = |ty: &Scalar| ty.range().is_some_and(|(low, high)| (low..=high).contains(&value));
    if let Some(ty) = ty {
        return if fits(&ty) { Ok(Expr::integer(value, ty)) } else { Err(mismatch(text, Some(ty), span)) };
    }
    let allowed = |ty: &Scalar| match suffix.contains('u') {
        true => !ty.is_signed(),
        false => ty.is_signed() || radix != 10 || ty.size() == 8,
    };
    let types = [Scalar::INT, Scalar::UNSIGNED, Scalar::LONG, Scalar::UNSIGNED_LONG].into_iter();
    let holds = |ty: &Scalar| {
        fits(ty) || (!ty.is_signed() && ty.range().is_some_and(|(_, high)| value.abs() <= high))
    };
    let ty = types.filter(|ty| allowed(ty) && (ty.size() == 8 || !suffix.contains('l'))).find(holds);
    ty.map(|ty| Expr::integer(value, ty)).ok_or_else(malformed)
}

fn real(text: &str, ty: Option<Scalar>) -> Option<Expr> {
    let (digits, written) = match text.strip_suffix(['f', 'F']).filter(|_| !text.ends_with("Inf")) {
        Some(digits) => (digits, Scalar::Float),
        None => text
            .strip_suffix(['l', 'L'])
            .map_or((text, Scalar::Double), |digits| (digits, Scalar::LongDouble)),
    };
    let ty = ty.unwrap_or(written);
    let value = match ty {
        Scalar::Float => digits.parse::<f32>().ok()?.into(),
        Scalar::Double => digits.parse().ok()?,
        // A value is held as a `double`, which must not make two constants alike.
        Scalar::LongDouble if digits.len() <= 15 => digits
            .parse::<f64>()
            .ok()
            .filter(|value| (value * 1024.0).fract() == 0.0 && value.abs() < 1e12)?,
        _ => return None,
    };
    Some(Expr { kind: ExprKind::Const(Value::Float(value)), ty })
}

fn mismatch(text: &str, ty: Option<Scalar>, span: Span) -> Fault {
    Fault::no_model(span, format!("the constant {text} as a value of type {}", ty.unwrap_or(Scalar::INT)))
}
