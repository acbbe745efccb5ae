//! The spellings and the precedence of C's binary operators.

use presv_ir::BinaryOp;

/// The operator with this spelling, or that of an update such as `+=`.
pub fn binary_operator(text: &str) -> Option<BinaryOp> {
    use BinaryOp::*;
    Some(match text {
        "+" | "+=" | "++" => Add,
        "-" | "-=" | "--" => Sub,
        "*" | "*=" => Mul,
        "/" | "/=" => Div,
        "%" | "%=" => Rem,
        "<<" | "<<=" => Shl,
        ">>" | ">>=" => Shr,
        "&" | "&=" => BitAnd,
        "|" | "|=" => BitOr,
        "^" | "^=" => BitXor,
        "==" => Eq,
        "!=" => Ne,
        "<" => Lt,
        "<=" => Le,
        ">" => Gt,
        ">=" => Ge,
        "&&" => And,
        "||" => Or,
        _ => return None,
    })
}

/// Higher binds tighter; the least is 1.
pub fn precedence(op: BinaryOp) -> u8 {
    use BinaryOp::*;
    match op {
        Or => 1,
        And => 2,
        BitOr => 3,
        BitXor => 4,
        BitAnd => 5,
        Eq | Ne => 6,
        Lt | Le | Gt | Ge => 7,
        Shl | Shr => 8,
        Add | Sub => 9,
        Mul | Div | Rem | Min | Max | FloorDiv | CeilDiv => 10,
    }
}
