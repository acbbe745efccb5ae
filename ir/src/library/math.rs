//! The pure functions of `math.h`, and `abs`.

use crate::Scalar;

const ONE_OPERAND: &str = "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs \
    floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt tan tanh tgamma trunc y0 y1";
const TWO_OPERANDS: &str = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";

pub struct MathFunction {
    pub parameters: Vec<Scalar>,
    pub result: Scalar,
    pub is_absolute_value: bool,
}

pub fn math_function(name: &str) -> Option<MathFunction> {
    let absolute = |ty| Some(MathFunction { parameters: vec![ty], result: ty, is_absolute_value: true });
    match name {
        "abs" => absolute(Scalar::INT),
        "labs" | "llabs" | "imaxabs" => absolute(Scalar::LONG),
        _ => family(name, Scalar::Double)
            .or_else(|| family(name.strip_suffix('f')?, Scalar::Float))
            .or_else(|| family(name.strip_suffix('l')?, Scalar::LongDouble)),
    }
}

/// The member of a family of functions that works on `real`.
fn family(name: &str, real: Scalar) -> Option<MathFunction> {
    let is_in = |list: &str| list.split(' ').any(|known| known == name);
    let (parameters, result) = match name {
        "fma" => (vec![real; 3], real),
        "ldexp" | "scalbn" => (vec![real, Scalar::INT], real),
        "scalbln" => (vec![real, Scalar::LONG], real),
        "nexttoward" => (vec![real, Scalar::LongDouble], real),
        "jn" | "yn" => (vec![Scalar::INT, real], real),
        "ilogb" => (vec![real], Scalar::INT),
        "lround" | "llround" | "lrint" | "llrint" => (vec![real], Scalar::LONG),
        _ if is_in(ONE_OPERAND) => (vec![real], real),
        _ if is_in(TWO_OPERANDS) => (vec![real; 2], real),
        _ => return None,
    };
    Some(MathFunction { parameters, result, is_absolute_value: name == "fabs" })
}
