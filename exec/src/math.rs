//! The functions of `math.h`, as glibc gives them.
//!
//! Those that IEEE 754 defines are computed here. The others come from the C library that this
//! program is linked with, and only when that is glibc. All else is [`Trap::NotModelled`].

pub(super) use presv_ir::extended::{binary, cast};
use presv_ir::wide::WideOp;
use presv_ir::{Scalar, Trap, Value, ops};

/// Applies the function with this C name; `result` is the type that it returns.
pub fn math(name: &str, operands: &[Value], result: Scalar) -> Result<Value, Trap> {
    if let Some(op) = WideOp::named(name) {
        return op.apply(operands, result);
    } else if result == Scalar::LongDouble {
        return Err(Trap::NotModelled);
    }
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    let single = name.strip_suffix('f').filter(|_| !matches!(name, "erf" | "modf" | "isinf"));
    let value = match (single, operands) {
        (Some(name), _) if result == Scalar::Float => of_floats(name, operands).map(f64::from),
        _ if result == Scalar::Double => of_doubles(name, operands),
        (_, &[Value::Float(x)]) => return to_integer(single.unwrap_or(name), x, result),
        _ => None,
    };
    value.map(Value::Float).ok_or(Trap::NotModelled)
}

fn to_integer(name: &str, x: f64, result: Scalar) -> Result<Value, Trap> {
    let whole = match name {
        "isnan" => return Ok(x.is_nan().into()),
        "isfinite" | "finite" => return Ok(x.is_finite().into()),
        "isinf" if x == f64::NEG_INFINITY => return Ok(Value::wrapped(-1, result)),
        "isinf" => return Ok(x.is_infinite().into()),
        // Which value other than zero `signbit` gives depends on the compiler.
        "signbit" if !x.is_nan() && x.is_sign_positive() => return Ok(false.into()),
        "lround" | "llround" => x.round(),
        "lrint" | "llrint" => x.round_ties_even(),
        _ => return Err(Trap::NotModelled),
    };
    ops::cast(Value::Float(whole), Scalar::Double, result).map_err(|_| Trap::NotModelled)
}

macro_rules! functions_on {
    ($function:ident, $real:ty) => {
        fn $function(name: &str, operands: &[Value]) -> Option<$real> {
            let real = |position: usize| match operands.get(position)? {
                Value::Float(value) => Some(*value as $real),
                _ => None,
            };
            let x = real(0)?;
            Some(match (name, real(1)) {
                ("sqrt", _) => x.sqrt(),
                ("fabs", _) => x.abs(),
                ("floor", _) => x.floor(),
                ("ceil", _) => x.ceil(),
                ("trunc", _) => x.trunc(),
                ("round", _) => x.round(),
                ("rint" | "nearbyint", _) => x.round_ties_even(),
                ("fmod", Some(y)) => x % y,
                ("fma", Some(y)) => x.mul_add(y, real(2)?),
                ("fdim", Some(y)) if x <= y => 0.0,
                ("fdim", Some(y)) => x - y,
                // All NaNs are alike here, so a NaN has no sign to copy.
                ("copysign", Some(y)) if !y.is_nan() => x.copysign(y),
                // C leaves the choice between the two zeros open.
                ("fmin" | "fmax", Some(y)) if x == y && x.to_bits() != y.to_bits() => return None,
                ("fmin", Some(y)) => x.min(y),
                ("fmax", Some(y)) => x.max(y),
                ("ldexp" | "scalbn", _) => match operands.get(1)? {
                    Value::Int(exponent @ -126..=126) => x * (2.0 as $real).powi(*exponent as i32),
                    _ => return None,
                },
                _ if !cfg!(all(target_os = "linux", target_env = "gnu")) => return None,
                ("exp", _) => x.exp(),
                ("exp2", _) => x.exp2(),
                ("expm1", _) => x.exp_m1(),
                ("log", _) => x.ln(),
                ("log2", _) => x.log2(),
                ("log10", _) => x.log10(),
                ("log1p", _) => x.ln_1p(),
                ("sin", _) => x.sin(),
                ("cos", _) => x.cos(),
                ("tan", _) => x.tan(),
                ("asin", _) => x.asin(),
                ("acos", _) => x.acos(),
                ("atan", _) => x.atan(),
                ("sinh", _) => x.sinh(),
                ("cosh", _) => x.cosh(),
                ("tanh", _) => x.tanh(),
                ("pow", Some(y)) => x.powf(y),
                ("atan2", Some(y)) => x.atan2(y),
                ("hypot", Some(y)) => x.hypot(y),
                _ => return None,
            })
        }
    };
}

functions_on!(of_doubles, f64);
functions_on!(of_floats, f32);
