//! Writes expressions, places and types the way C does, for messages and pictures.

use std::fmt::Write;

use itertools::Itertools;

use super::{Base, BinaryOp, Expr, ExprKind, Place, Program, Scalar, Step, Type, UnaryOp, Value, VarId};

const TIGHTEST: u8 = 12;

impl Program {
    pub fn show(&self, expr: &Expr) -> String {
        self.show_with(expr, &|var| self[var].name.clone())
    }

    pub fn show_place(&self, place: &Place) -> String {
        self.show_place_with(place, &|var| self[var].name.clone())
    }

    /// Like [`Program::show`], with the caller's names for variables.
    pub fn show_with(&self, expr: &Expr, name: &dyn Fn(VarId) -> String) -> String {
        Printer { program: self, name }.expr(expr, 0)
    }

    pub fn show_place_with(&self, place: &Place, name: &dyn Fn(VarId) -> String) -> String {
        Printer { program: self, name }.place(place)
    }

    /// A type, such as `double[n][m]` or `int *`.
    pub fn show_type(&self, ty: &Type) -> String {
        match ty {
            Type::Void => "void".to_owned(),
            Type::Scalar(scalar) => scalar.to_string(),
            Type::Pointer(pointee) => format!("{} *", self.show_type(pointee)),
            Type::Array { .. } => {
                let extents =
                    ty.extents().into_iter().map(|extent| extent.map(|e| self.show(e)).unwrap_or_default());
                format!("{}[{}]", self.show_type(ty.innermost()), extents.format("]["))
            }
            Type::Struct(id) => self.structs[id.index()].name.clone().unwrap_or_else(|| "struct".to_owned()),
            Type::Function => "function".to_owned(),
            Type::Opaque { name, .. } => name.clone(),
        }
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match *self {
            Scalar::Bool => "_Bool",
            Scalar::Int { bits: 8, signed: true } => "signed char",
            Scalar::Int { bits: 8, .. } => "unsigned char",
            Scalar::Int { bits: 16, signed: true } => "short",
            Scalar::Int { bits: 16, .. } => "unsigned short",
            Scalar::Int { bits: 32, signed: true } => "int",
            Scalar::Int { bits: 32, .. } => "unsigned int",
            Scalar::Int { signed: true, .. } => "long",
            Scalar::Int { .. } => "unsigned long",
            Scalar::Float => "float",
            Scalar::Double => "double",
            Scalar::LongDouble => "long double",
            Scalar::Pointer => "void *",
        })
    }
}

impl Value {
    /// The value of type `ty`, with as many digits as tell it from its neighbours and no suffix.
    pub fn show(self, ty: Scalar) -> String {
        match self {
            Value::Int(_) => self.to_integer(ty).unwrap_or_default().to_string(),
            Value::Float(real) if crate::ops::is_boxed(real) => crate::extended::show(real),
            Value::Float(real) if ty == Scalar::Float => format!("{:?}", real as f32),
            Value::Float(real) => format!("{real:?}"),
            Value::Pointer(pointer) if pointer.object == 0 => pointer.offset.to_string(),
            Value::Pointer(pointer) => format!("object {} + {}", pointer.object, pointer.offset),
        }
    }
}

impl BinaryOp {
    /// C's symbol, or the name of a function where C has none.
    pub fn symbol(self) -> &'static str {
        self.spelling().0
    }

    fn spelling(self) -> (&'static str, u8) {
        use BinaryOp::*;
        match self {
            Or => ("||", 1),
            And => ("&&", 2),
            BitOr => ("|", 3),
            BitXor => ("^", 4),
            BitAnd => ("&", 5),
            Eq => ("==", 6),
            Ne => ("!=", 6),
            Lt => ("<", 7),
            Le => ("<=", 7),
            Gt => (">", 7),
            Ge => (">=", 7),
            Shl => ("<<", 8),
            Shr => (">>", 8),
            Add => ("+", 9),
            Sub => ("-", 9),
            Mul => ("*", 10),
            Div => ("/", 10),
            Rem => ("%", 10),
            Min => ("min", TIGHTEST),
            Max => ("max", TIGHTEST),
            FloorDiv => ("floord", TIGHTEST),
            CeilDiv => ("ceild", TIGHTEST),
        }
    }
}

struct Printer<'a> {
    program: &'a Program,
    name: &'a dyn Fn(VarId) -> String,
}

impl Printer<'_> {
    /// The expression, in parentheses when it binds less tightly than `context`.
    fn expr(&self, expr: &Expr, context: u8) -> String {
        const PREFIX: u8 = TIGHTEST - 1;
        let (text, binds) = match &expr.kind {
            ExprKind::Const(value) => {
                let text = value.show(expr.ty);
                let binds = if text.starts_with('-') { PREFIX } else { TIGHTEST };
                (text, binds)
            }
            ExprKind::Load(place) => (self.place(place), TIGHTEST),
            ExprKind::Unary(UnaryOp::Abs, a) => (format!("abs({})", self.expr(a, 0)), TIGHTEST),
            ExprKind::Unary(UnaryOp::Assume, a) => (format!("assume({})", self.expr(a, 0)), TIGHTEST),
            ExprKind::Unary(UnaryOp::Neg, a) => (format!("-{}", self.expr(a, TIGHTEST)), PREFIX),
            ExprKind::Unary(UnaryOp::Not, a) => (format!("!{}", self.expr(a, PREFIX)), PREFIX),
            ExprKind::Unary(UnaryOp::BitNot, a) => (format!("~{}", self.expr(a, PREFIX)), PREFIX),
            ExprKind::Binary(op, a, b) => match op.spelling() {
                (name, TIGHTEST) => (format!("{name}({}, {})", self.expr(a, 0), self.expr(b, 0)), TIGHTEST),
                (symbol, binds) => {
                    (format!("{} {symbol} {}", self.expr(a, binds), self.expr(b, binds + 1)), binds)
                }
            },
            ExprKind::Cast(a) => (format!("({}){}", expr.ty, self.expr(a, PREFIX)), PREFIX),
            ExprKind::Select(c, a, b) => {
                (format!("{} ? {} : {}", self.expr(c, 1), self.expr(a, 1), self.expr(b, 0)), 0)
            }
            ExprKind::Math(name, operands) => (
                format!("{name}({})", operands.iter().map(|operand| self.expr(operand, 0)).join(", ")),
                TIGHTEST,
            ),
            ExprKind::Address(place) => (format!("&{}", self.place(place)), PREFIX),
            ExprKind::Distance(a, b, _) => {
                (format!("(char *){} - (char *){}", self.expr(a, PREFIX), self.expr(b, PREFIX)), 9)
            }
            ExprKind::Function(id) => (self.program[*id].name.clone(), TIGHTEST),
            ExprKind::Text(bytes) => (format!("\"{}\"", bytes.escape_ascii()), TIGHTEST),
        };
        if binds < context { format!("({text})") } else { text }
    }

    fn place(&self, place: &Place) -> String {
        let (mut text, mut ty) = match &place.base {
            Base::Var(var) => ((self.name)(*var), Some(&self.program[*var].ty)),
            Base::Pointee { pointer, element } => (self.expr(pointer, TIGHTEST), Some(element.innermost())),
        };
        for step in &place.path {
            // Writing to a string cannot fail.
            let _ = match step {
                Step::Index(subscript) => write!(text, "[{}]", self.expr(subscript, 0)),
                Step::Field(position) => {
                    let field = match ty.map(Type::innermost) {
                        Some(Type::Struct(id)) => {
                            self.program.structs[id.index()].fields.get(*position as usize)
                        }
                        _ => None,
                    };
                    ty = field.map(|field| &field.ty);
                    write!(text, ".{}", field.map_or("?", |field| &field.name))
                }
            };
        }
        text
    }
}
