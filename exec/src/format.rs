//! The formats of `printf` and `scanf`.

use fish_printf::{Arg, printf_c_locale};
use presv_ir::{Scalar, Trap, Value};

use super::Argument;

/// The widest field that is printed.
const WIDEST: usize = 4096;

/// One conversion, with the text before it. The last of a format is only text, and has the letter 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Directive<'a> {
    text: &'a [u8],
    /// The flags, the width and the precision.
    shape: &'a [u8],
    /// The letters that give the size of the argument.
    size: &'a [u8],
    pub(super) letter: u8,
}

/// The types of the arguments that a format of `printf` takes, or that one of `scanf` stores into.
/// `None` is a string, or several characters.
pub fn conversions(format: &[u8], scanning: bool) -> Vec<Option<Scalar>> {
    let mut types = Vec::new();
    for directive in directives(format).filter(|directive| directive.takes_argument(scanning)) {
        types.extend(vec![Some(Scalar::INT); directive.stars()]);
        types.push(directive.ty(scanning));
    }
    types
}

pub(super) fn directives(mut rest: &[u8]) -> impl Iterator<Item = Directive<'_>> {
    std::iter::from_fn(move || {
        rest.first()?;
        let text = take(&mut rest, |byte| byte != b'%');
        rest.split_off_first();
        let shape = take(&mut rest, |byte| b"-+ #'.*0123456789".contains(&byte));
        let size = take(&mut rest, |byte| b"hlLzjtq".contains(&byte));
        let letter = rest.split_off_first().copied().unwrap_or(0);
        if letter == b'[' {
            rest = rest.strip_prefix(b"^").unwrap_or(rest);
            rest.split_off_first();
            take(&mut rest, |byte| byte != b']');
        }
        Some(Directive { text, shape, size, letter })
    })
}

/// The bytes that `printf` writes.
pub(super) fn print(format: &[u8], arguments: &[Argument]) -> Result<Vec<u8>, Trap> {
    let (mut bytes, mut arguments) = (Vec::new(), arguments.iter());
    for directive in directives(format) {
        bytes.extend(directive.text);
        match directive.letter {
            0 => {}
            b'%' => bytes.push(b'%'),
            _ => bytes.extend(directive.print(&mut arguments).ok_or(Trap::NotModelled)?),
        }
    }
    Ok(bytes)
}

impl Directive<'_> {
    pub(super) fn takes_argument(self, scanning: bool) -> bool {
        let is_exempt = if scanning { self.shape.contains(&b'*') } else { self.letter == b'm' };
        !matches!(self.letter, 0 | b'%') && !is_exempt
    }

    /// The width of a field of `scanf`.
    pub(super) fn width(self) -> Option<usize> {
        str::from_utf8(self.shape).ok()?.parse().ok()
    }

    /// How many arguments of `printf` give its width and its precision.
    pub(super) fn stars(self) -> usize {
        self.shape.iter().filter(|&&byte| byte == b'*').count()
    }

    /// `given` is the argument that a star stands for.
    pub(super) fn precision(self, given: impl Fn() -> Option<i64>) -> Option<usize> {
        match str::from_utf8(self.shape).ok()?.split_once('.')?.1 {
            "*" => given()?.try_into().ok(),
            digits => Some(digits.parse().unwrap_or(0)),
        }
    }

    pub(super) fn ty(self, scanning: bool) -> Option<Scalar> {
        let bits = if scanning { self.bits() } else { self.bits().max(32) };
        match self.letter {
            _ if self.size == b"L" => None,
            b'd' | b'i' => Some(Scalar::Int { bits, signed: true }),
            b'u' | b'x' | b'X' | b'o' => Some(Scalar::Int { bits, signed: false }),
            b'c' if !scanning => Some(Scalar::INT),
            b'c' => Some(Scalar::CHAR).filter(|_| self.size.is_empty() && self.width().unwrap_or(1) == 1),
            b'p' => Some(Scalar::Pointer),
            _ if b"fFeEgGaA".contains(&self.letter) => {
                Some(if scanning && bits < 64 { Scalar::Float } else { Scalar::Double })
            }
            _ => None,
        }
    }

    /// Does it convert a string of plain characters?
    pub(super) fn is_string(self) -> bool {
        self.letter == b's' && self.size.is_empty()
    }

    fn bits(self) -> u8 {
        match self.size {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        }
    }

    fn print<'a>(self, arguments: &mut impl Iterator<Item = &'a Argument>) -> Option<Vec<u8>> {
        let mut given = Vec::new();
        for _ in 0..self.stars() {
            let &Argument::Number(Value::Int(count), _) = arguments.next()? else { return None };
            given.push((count.unsigned_abs() <= WIDEST as u64).then_some(Arg::SInt(count, 32))?);
        }
        // The crate counts characters, so each byte is one.
        let characters = |bytes: &[u8]| bytes.iter().map(|&byte| char::from(byte)).collect::<String>();
        given.push(match (arguments.next()?, self.ty(false)) {
            (Argument::Text(text), _) if self.is_string() => Arg::String(characters(text)),
            (&Argument::Number(Value::Int(code), _), _) if self.letter == b'c' => {
                Arg::UInt((code as u8).into())
            }
            (&Argument::Number(Value::Int(whole), from), Some(ty @ Scalar::Int { signed, .. }))
                if from.size().max(4) >= ty.size() =>
            {
                let shown = Scalar::Int { bits: self.bits(), signed };
                let whole = Value::wrapped(whole.into(), shown).to_integer(shown)?;
                if signed { Arg::SInt(whole as i64, 64) } else { Arg::UInt(whole as u64) }
            }
            (&Argument::Number(Value::Float(real), _), Some(Scalar::Double)) => {
                Arg::Float(if real.is_nan() { f64::NAN } else { real })
            }
            _ => return None,
        });
        let shape = characters(self.shape);
        let mut counts = shape.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        if !counts.all(|digits| digits.parse().is_ok_and(|count: usize| count <= WIDEST)) {
            return None;
        }
        let mut text = String::new();
        printf_c_locale(&mut text, format!("%{shape}{}", char::from(self.letter)).as_str(), &mut given)
            .ok()?;
        Some(text.chars().map(|character| character as u8).collect())
    }
}

/// Splits off the longest start whose bytes all fit.
fn take<'a>(rest: &mut &'a [u8], fits: impl Fn(u8) -> bool) -> &'a [u8] {
    let (start, end) = rest.split_at(rest.iter().take_while(|&&byte| fits(byte)).count());
    *rest = end;
    start
}
