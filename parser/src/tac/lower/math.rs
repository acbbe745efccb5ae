//! Which calls are to pure functions of `math.h`.

use crate::ir::Scalar;

pub(in crate::tac) struct Signature {
    pub parameters: Vec<Scalar>,
    pub result: Scalar,
}

/// The C types of a function such as `pow` or `sqrtf`.
pub(in crate::tac) fn signature(name: &str) -> Option<Signature> {
    let suffixes = [("", Scalar::Double), ("f", Scalar::Float), ("l", Scalar::LongDouble)];
    suffixes.into_iter().find_map(|(suffix, real)| {
        let (parameters, result) = match name.strip_suffix(suffix)? {
            "sqrt" | "cbrt" | "fabs" | "floor" | "ceil" | "trunc" | "round" | "rint" | "nearbyint"
            | "exp" | "exp2" | "expm1" | "log" | "log2" | "log10" | "log1p" | "logb" | "sin" | "cos"
            | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "asinh" | "acosh" | "atanh"
            | "erf" | "erfc" | "tgamma" | "lgamma" => (vec![real], real),
            "pow" | "fmod" | "atan2" | "hypot" | "fmin" | "fmax" | "fdim" | "copysign" | "remainder"
            | "nextafter" => (vec![real; 2], real),
            "fma" => (vec![real; 3], real),
            "ldexp" | "scalbn" => (vec![real, Scalar::INT], real),
            "lround" | "llround" | "lrint" | "llrint" => (vec![real], Scalar::LONG),
            "ilogb" => (vec![real], Scalar::INT),
            _ => return None,
        };
        Some(Signature { parameters, result })
    })
}
