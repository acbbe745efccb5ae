//! The values of number, character and string literals.

use presv_ir::{Dialect, Expr, ExprKind, Scalar, Value};

/// Reading a file turns a byte that is not UTF-8 into the character this far above it.
const RAW_BYTES: u32 = 0xF700;

pub(super) enum LiteralError {
    Invalid(String),
    /// Valid, but no [`Value`] holds it.
    Unmodelled(&'static str),
}

pub(super) fn number(text: &str) -> Result<Expr, LiteralError> {
    if let Ok(small) = text.parse::<i32>()
        && (small == 0 || !text.starts_with('0'))
    {
        return Ok(Expr::integer(small.into(), Scalar::INT));
    }
    let lower = text.to_ascii_lowercase();
    let exponent = if lower.starts_with("0x") { 'p' } else { 'e' };
    if lower.trim_end_matches(['f', 'l']).ends_with(['i', 'j']) {
        return Err(LiteralError::Unmodelled("an imaginary constant"));
    }
    let value = if lower.contains(['.', exponent]) { floating(&lower)? } else { integer(&lower) };
    value.ok_or_else(|| LiteralError::Invalid(format!("`{text}` is not a valid number")))
}

pub(super) fn character(text: &str, dialect: Dialect) -> Result<Expr, LiteralError> {
    let ty = unit_type(text);
    let units = units(text, ty)?;
    let value = match units[..] {
        [] => return Err(LiteralError::Invalid("this character constant is empty".to_owned())),
        [byte] if ty == Scalar::CHAR && !dialect.unsigned_char => (byte as i8).into(),
        [.., last] if ty != Scalar::CHAR => return Ok(Expr::integer(last.into(), ty)),
        _ => units.iter().fold(0u32, |all, byte| all << 8 | byte).into(),
    };
    Ok(Expr::integer(value, Scalar::INT))
}

/// The type of the elements of a quoted literal, by its prefix.
pub(super) fn unit_type(text: &str) -> Scalar {
    match text.as_bytes() {
        [b'L', ..] => Scalar::INT,
        [b'U', ..] => Scalar::UNSIGNED,
        [b'u', b'"' | b'\'', ..] => Scalar::Int { bits: 16, signed: false },
        _ => Scalar::CHAR,
    }
}

/// The elements of type `ty` that a quoted literal holds, without a final zero.
pub(super) fn units(text: &str, ty: Scalar) -> Result<Vec<u32>, LiteralError> {
    let inside = text.find(['"', '\'']).and_then(|open| text.get(open + 1..text.len() - 1)).unwrap_or("");
    let mut units = Vec::with_capacity(inside.len());
    let mut rest = inside.chars().peekable();
    while let Some(mut next) = rest.next() {
        if next == char::REPLACEMENT_CHARACTER {
            // Reading the file has lost which bytes these were.
            return Err(LiteralError::Unmodelled("a literal that is not UTF-8"));
        }
        if let Some(byte @ 0x80..=0xFF) = u32::from(next).checked_sub(RAW_BYTES).filter(|_| ty.size() == 1) {
            units.push(byte);
            continue;
        }
        if next == '\\' {
            let escape = rest.next().unwrap_or('\\');
            let mut digits = |radix: u32, most: usize, first: u32| {
                let more = std::iter::from_fn(|| rest.next_if(|c| c.is_digit(radix))?.to_digit(radix));
                more.take(most).fold(first, |all, digit| all.wrapping_mul(radix).wrapping_add(digit))
            };
            next = match escape {
                '0'..='7' | 'x' => {
                    let raw = escape.to_digit(8).map(|first| digits(8, 2, first));
                    let raw = raw.unwrap_or_else(|| digits(16, usize::MAX, 0));
                    units.push(raw & (u32::MAX >> (32 - 8 * ty.size())));
                    continue;
                }
                'u' | 'U' => char::from_u32(digits(16, if escape == 'u' { 4 } else { 8 }, 0))
                    .ok_or_else(|| LiteralError::Invalid("this escape names no character".to_owned()))?,
                'a' => '\x07',
                'b' => '\x08',
                'e' | 'E' => '\x1B',
                'f' => '\x0C',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0B',
                other => other,
            };
        }
        match ty.size() {
            1 => units.extend(next.encode_utf8(&mut [0; 4]).bytes().map(u32::from)),
            2 => units.extend(next.encode_utf16(&mut [0; 2]).iter().map(|&unit| u32::from(unit))),
            _ => units.push(next.into()),
        }
    }
    Ok(units)
}

fn integer(text: &str) -> Option<Expr> {
    let digits = text.trim_end_matches(['u', 'l']);
    let (unsigned, long) = match &text[digits.len()..] {
        "" => (false, false),
        "u" => (true, false),
        "l" | "ll" => (false, true),
        "ul" | "lu" | "ull" | "llu" => (true, true),
        _ => return None,
    };
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let allowed = |ty: &Scalar| {
        (ty.size() == 8 || !long)
            && if ty.is_signed() { !unsigned } else { unsigned || radix != 10 }
            && ty.range().is_some_and(|(_, most)| value <= most)
    };
    let ty = [Scalar::INT, Scalar::UNSIGNED, Scalar::LONG].into_iter().find(allowed);
    Some(Expr::integer(value, ty.unwrap_or(Scalar::UNSIGNED_LONG)))
}

fn floating(text: &str) -> Result<Option<Expr>, LiteralError> {
    let other_format = ["f16", "f32", "f64", "f128", "f32x", "f64x", "q", "w", "df", "dd", "dl"];
    if other_format.iter().any(|suffix| text.ends_with(suffix)) {
        return Err(LiteralError::Unmodelled("a constant of an extended floating type"));
    }
    let (digits, ty) = match (text.strip_suffix('f'), text.strip_suffix('l')) {
        (Some(digits), _) => (digits, Scalar::Float),
        (_, Some(digits)) => (digits, Scalar::LongDouble),
        _ => (text, Scalar::Double),
    };
    let read = match digits.strip_prefix("0x") {
        Some(digits) => hexadecimal(digits, ty),
        None if ty == Scalar::Float => digits.parse::<f32>().ok().map(|value| (value.into(), false)),
        None => digits.parse().ok().map(|value| (value, ty == Scalar::LongDouble && spells(digits, value))),
    };
    match read {
        Some((_, false)) if ty == Scalar::LongDouble => {
            Err(LiteralError::Unmodelled("a `long double` constant that no `double` holds"))
        }
        _ => Ok(read.map(|(value, _)| Expr { kind: ExprKind::Const(Value::Float(value)), ty })),
    }
}

/// Is `value` the `long double` that these decimal digits round to? They must be exactly its digits,
/// or so many of them that no other `long double` is nearer, as in the compiler's `DBL_MAX`.
fn spells(digits: &str, value: f64) -> bool {
    const ENOUGH: usize = 21;
    let significant =
        |text: &str| text.split('e').next().unwrap_or("").replace('.', "").trim_matches('0').to_owned();
    let written = significant(digits);
    let places = if written.len() < ENOUGH { 800 } else { written.len().min(800) - 1 };
    written == significant(&format!("{value:.places$e}"))
}

/// The rounded value of a hexadecimal constant, and whether it is known to be exact.
fn hexadecimal(text: &str, ty: Scalar) -> Option<(f64, bool)> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut mantissa = 0u128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if mantissa >> 116 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Far past the rounding position, all that counts is whether any digit is set.
            mantissa |= u128::from(digit != 0);
            exponent += 4;
        }
    }
    let (precision, least) = if ty == Scalar::Float { (24, -149) } else { (53, -1074) };
    let excess = (i64::from(128 - mantissa.leading_zeros()) - precision).max(least - exponent).clamp(0, 126);
    let (kept, dropped) = (mantissa >> excess, mantissa & ((1 << excess) - 1));
    let rounds_up = 2 * dropped + (kept & 1) > 1 << excess;
    let exponent = (exponent + excess).clamp(-2000, 2000) as i32;
    let value =
        (kept + u128::from(rounds_up)) as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
    let value = if ty == Scalar::Float { (value as f32).into() } else { value };
    Some((value, dropped == 0 && value.is_finite()))
}
