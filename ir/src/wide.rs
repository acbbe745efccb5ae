//! What 128-bit integers need beyond the operators on 64-bit words.
//!
//! The blocks hold such an integer as two `unsigned long` words, the low one first. These functions on
//! words are pure and total, and stand in [`ExprKind::Math`](crate::ExprKind::Math) under their names.

use crate::{Scalar, Trap, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WideOp {
    /// The high word of the product of two words.
    HighProduct,
    /// Is the product of two signed integers one?
    ProductFits,
    /// One word of a quotient or a remainder. A divisor of zero has trapped before.
    Divide {
        signed: bool,
        remainder: bool,
        high: bool,
    },
    ToFloating {
        signed: bool,
    },
    /// Its operand: that a signed result fits its type. A run ends where it does not, with nothing to
    /// show, since it cannot tell whether the overflow would cancel.
    Fits,
}

impl WideOp {
    pub fn named(name: &str) -> Option<WideOp> {
        let name = name.strip_prefix("__wide_")?;
        let (signed, plain) = name.strip_prefix("signed_").map_or((false, name), |plain| (true, plain));
        Some(match plain.split_once('_').unwrap_or((plain, "")) {
            ("product", "high") => WideOp::HighProduct,
            ("product", "fits") => WideOp::ProductFits,
            (part @ ("quotient" | "remainder"), word) => {
                WideOp::Divide { signed, remainder: part == "remainder", high: word == "high" }
            }
            ("floating", _) => WideOp::ToFloating { signed },
            ("fits", _) => WideOp::Fits,
            _ => return None,
        })
    }

    pub fn name(self) -> String {
        let sign = |signed| if signed { "signed_" } else { "" };
        match self {
            WideOp::HighProduct => "__wide_product_high".to_owned(),
            WideOp::ProductFits => "__wide_product_fits".to_owned(),
            WideOp::Divide { signed, remainder, high } => {
                let part = if remainder { "remainder" } else { "quotient" };
                format!("__wide_{}{part}_{}", sign(signed), if high { "high" } else { "low" })
            }
            WideOp::ToFloating { signed } => format!("__wide_{}floating", sign(signed)),
            WideOp::Fits => "__wide_fits".to_owned(),
        }
    }

    pub fn apply(self, operands: &[Value], result: Scalar) -> Result<Value, Trap> {
        let word = |position: usize| match operands.get(position) {
            Some(&Value::Int(bits)) => Ok(u128::from(bits as u64)),
            _ => Err(Trap::NotModelled),
        };
        let wide = |first: usize| Ok::<_, Trap>(word(first)? | word(first + 1)? << 64);
        Ok(match self {
            WideOp::HighProduct => Value::Int(((word(0)? * word(1)?) >> 64) as i64),
            WideOp::ProductFits => (wide(0)? as i128).checked_mul(wide(2)? as i128).is_some().into(),
            WideOp::Divide { signed, remainder, high } => {
                let (a, b) = (wide(0)?, wide(2)?);
                let quotient = match signed {
                    true => (a as i128).checked_div(b as i128).map(|quotient| quotient as u128),
                    false => a.checked_div(b),
                };
                let quotient = quotient.ok_or(Trap::NotModelled)?;
                let whole = if remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient };
                Value::Int((if high { whole >> 64 } else { whole }) as i64)
            }
            WideOp::ToFloating { signed } => Value::Float(match (result, signed, wide(0)?) {
                (Scalar::Float, true, whole) => (whole as i128 as f32).into(),
                (Scalar::Float, false, whole) => (whole as f32).into(),
                (Scalar::Double, true, whole) => whole as i128 as f64,
                (Scalar::Double, false, whole) => whole as f64,
                _ => return Err(Trap::NotModelled),
            }),
            WideOp::Fits if word(0)? != 0 => true.into(),
            WideOp::Fits => return Err(Trap::NotModelled),
        })
    }
}
