//! Values and types as C text.

use itertools::Itertools;
use presv_ir::{Scalar, Value};

use crate::input::{Data, Draw, as_real};

/// The runtime's code for a type.
pub(super) fn type_code(ty: Scalar) -> String {
    let kind = match ty {
        Scalar::Pointer => 'p',
        _ if ty.is_floating() => 'f',
        _ if ty.is_signed() => 'i',
        _ => 'u',
    };
    format!("PRESV_TYPE('{kind}', {})", ty.size())
}

pub(super) fn type_name(ty: Scalar) -> String {
    if ty == Scalar::Pointer { "void *".to_owned() } else { ty.to_string() }
}

/// A constant expression of type `ty`, or of one that converts to it exactly.
pub(super) fn number(value: Value, ty: Scalar) -> String {
    match value {
        Value::Float(real) if ty == Scalar::Double => double(real),
        Value::Float(real) => format!("({ty}){}", double(real)),
        Value::Int(whole) if ty == Scalar::INT && whole != i64::from(i32::MIN) => whole.to_string(),
        Value::Int(whole) => format!("({ty}){}", long(whole)),
        Value::Pointer(_) => "0".to_owned(),
    }
}

/// The `presv_value` of a C expression of type `ty`.
pub(super) fn boxed(expression: &str, ty: Scalar) -> String {
    match ty {
        Scalar::Pointer => format!("presv_pointer({expression})"),
        _ if ty.is_floating() => format!("presv_real({}, {expression})", type_code(ty)),
        _ => format!("presv_whole({}, {expression})", type_code(ty)),
    }
}

pub(super) fn long(whole: i64) -> String {
    if whole == i64::MIN { format!("({}LL - 1)", whole + 1) } else { format!("{whole}LL") }
}

/// The shortest digits that give the same bits.
pub(super) fn double(real: f64) -> String {
    match real {
        f64::INFINITY => "__builtin_inf()".to_owned(),
        f64::NEG_INFINITY => "-__builtin_inf()".to_owned(),
        _ if real.is_nan() => "__builtin_nan(\"\")".to_owned(),
        _ => format!("{real:?}"),
    }
}

pub(super) fn text(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The macros by which the runtime draws the values of cells.
pub(super) fn data(data: &Data) -> String {
    let draw = |draw: &Draw, ty: &str, show: &dyn Fn(Value) -> String| match draw {
        Draw::Range { low, count } => format!("({ty})({low} + (long long)(random % {count}))"),
        Draw::Among(values) => {
            format!("({ty}[]){{{}}}[random % {}]", values.iter().copied().map(show).join(", "), values.len())
        }
    };
    format!(
        "#define PRESV_WHOLE(random) {}\n#define PRESV_REAL(random) {}\n#define PRESV_DIVISOR {}\n#define PRESV_DIAGONAL {}\n",
        draw(&data.integers, "long long", &|value| number(value, Scalar::LONG)),
        draw(&data.reals, "double", &|value| double(as_real(value))),
        double(data.divisor),
        double(data.diagonal),
    )
}
