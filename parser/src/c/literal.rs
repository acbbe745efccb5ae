//! The values of number, character and string literals.

use presv_ir::{BinaryOp, Dialect, Expr, ExprKind, Scalar, Value, extended};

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
    let constant = |value| Expr { kind: ExprKind::Const(Value::Float(value)), ty };
    let value = match ty {
        _ if digits.starts_with("0x") => extended::parse(digits, ty),
        Scalar::Float => digits.parse::<f32>().ok().map(f64::from),
        Scalar::Double => digits.parse().ok(),
        _ => digits.parse::<f64>().ok().and_then(|_| extended::parse(digits, ty)),
    };
    let Some(long) = value.filter(|_| ty == Scalar::LongDouble) else { return Ok(value.map(constant)) };
    // The constants of the blocks are values of `double`.
    match extended::as_sum(long) {
        Some([high, 0.0]) => Ok(Some(constant(high))),
        Some([high, low]) => Ok(Some(Expr::binary(BinaryOp::Add, constant(high), constant(low)))),
        None => Err(LiteralError::Unmodelled("a `long double` constant past the range of `double`")),
    }
}
