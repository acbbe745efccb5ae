//! Terms as C-like text, cut short for messages.

use itertools::Itertools;

use super::{BitOp, FloatOp, Op, Term, Terms};

const DEEPEST: usize = 5;
const MOST_OPERANDS: usize = 6;
const LONGEST: usize = 160;

impl Terms {
    pub fn show(&self, term: Term) -> String {
        let text = self.show_within(term, DEEPEST);
        match text.char_indices().nth(LONGEST) {
            Some((cut, _)) => format!("{}...", &text[..cut]),
            None => text,
        }
    }

    fn show_within(&self, term: Term, depth: usize) -> String {
        let args = self.args(term);
        if depth == 0 && !args.is_empty() {
            return "...".to_owned();
        }
        let operand = |arg: Term| match self.op(arg) {
            Op::Name(_) | Op::Select => self.show_within(arg, depth - 1),
            _ if self.args(arg).is_empty() || depth == 1 => self.show_within(arg, depth - 1),
            _ => format!("({})", self.show_within(arg, depth - 1)),
        };
        let joined = |args: &[Term], separator: &str| {
            let more = (args.len() > MOST_OPERANDS).then(|| "...".to_owned());
            args.iter().take(MOST_OPERANDS).map(|&arg| operand(arg)).chain(more).join(separator)
        };
        let call = |name: &str| format!("{name}({})", joined(args, ", "));
        match self.op(term) {
            Op::Bool(truth) => truth.to_string(),
            Op::Int(value) => value.to_string(),
            Op::Float(bits, _) => format!("{:?}", f64::from_bits(*bits)),
            Op::Name(name) if args.is_empty() => self.name(*name).text.clone(),
            Op::Name(name) => call(&self.name(*name).text),
            Op::Not => format!("!{}", operand(args[0])),
            Op::And => joined(args, " && "),
            Op::Ite => format!("{} ? {} : {}", operand(args[0]), operand(args[1]), operand(args[2])),
            Op::Same | Op::Floating(FloatOp::Equal) => joined(args, " == "),
            Op::NonNegative => format!("{} >= 0", self.show_within(args[0], depth)),
            Op::Zero => format!("{} == 0", self.show_within(args[0], depth)),
            Op::Fits(_) | Op::Floating(FloatOp::Fits(_)) => call("fits"),
            Op::Sum(factors) => {
                let scaled =
                    args.iter().zip(factors.iter()).take(MOST_OPERANDS).map(|(&arg, factor)| match factor {
                        1 => operand(arg),
                        -1 => format!("-{}", operand(arg)),
                        _ => format!("{factor} * {}", operand(arg)),
                    });
                let last = match factors[args.len()] {
                    _ if args.len() > MOST_OPERANDS => Some("...".to_owned()),
                    0 => None,
                    constant => Some(constant.to_string()),
                };
                scaled.chain(last).join(" + ").replace("+ -", "- ")
            }
            Op::Product | Op::Floating(FloatOp::Mul) => joined(args, " * "),
            Op::Floor(divisor) => format!("floor({} / {divisor})", operand(args[0])),
            Op::Quotient | Op::Floating(FloatOp::Div) => joined(args, " / "),
            Op::Wrap { low: 0, modulus } => format!("{} mod {modulus}", operand(args[0])),
            Op::Wrap { modulus, .. } => format!("(int{}_t){}", modulus.ilog2(), operand(args[0])),
            Op::Bits(BitOp::And, _) => joined(args, " & "),
            Op::Bits(BitOp::Or, _) => joined(args, " | "),
            Op::Bits(BitOp::Xor, _) => joined(args, " ^ "),
            Op::Bits(BitOp::Left, _) => joined(args, " << "),
            Op::Bits(BitOp::Right, _) => joined(args, " >> "),
            Op::Floating(FloatOp::Add) => joined(args, " + "),
            Op::Floating(FloatOp::Neg) => format!("-{}", operand(args[0])),
            Op::Floating(FloatOp::Abs) => call("fabs"),
            Op::Floating(FloatOp::Less) => joined(args, " < "),
            Op::Floating(FloatOp::LessOrEqual) => joined(args, " <= "),
            Op::Floating(FloatOp::Convert(_) | FloatOp::FromInt(_) | FloatOp::ToInt(_)) => call("convert"),
            Op::Select => format!("{}[{}]", operand(args[0]), joined(&args[1..], "][")),
            Op::Store => call("store"),
        }
    }
}
