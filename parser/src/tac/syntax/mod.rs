//! The syntax of three-address code: tokens, one grammar for a statement or declaration, and the
//! cutting of a file into those.
//!
//! Both dialects share the tree. It holds names and symbols as they are written; lowering gives
//! them a meaning.

mod file;
mod lexer;
mod types;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::pedantic)]
    grammar,
    "/tac/syntax/grammar.rs"
);

pub(super) use file::{read, statement};
pub(super) use lexer::escaped;
use presv_ir::{FileId, Scalar, Span};

use super::Fault;
use types::Piece;
pub(super) use types::{Layer, TypeName};

/// The deepest expression that is read.
const DEEPEST: u32 = 2000;

#[derive(Debug, Default)]
pub(super) struct File {
    /// Did GCC write it? Then constants have no type, and nothing is converted silently.
    pub is_dump: bool,
    /// In a headerless file, these are the variables of its one function.
    pub globals: Vec<Declaration>,
    pub functions: Vec<Function>,
    /// The statements of a headerless file.
    pub statements: Vec<Statement>,
    pub scops: Vec<Span>,
    pub types: Vec<Definition>,
}

/// Of a struct, a union or an opaque type.
#[derive(Debug, Default)]
pub(super) struct Definition {
    /// Such as `struct point`.
    pub name: String,
    /// What C calls an opaque type.
    pub opaque: Option<String>,
    pub size: Option<u64>,
    pub alignment: u64,
    /// Each with its offset.
    pub members: Vec<(Declaration, u64)>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Function {
    /// Its name and result type.
    pub head: Declaration,
    pub parameters: Vec<Declaration>,
    pub locals: Vec<Declaration>,
    pub statements: Vec<Statement>,
    /// From each `#pragma scop` to its `#pragma endscop`.
    pub scops: Vec<Span>,
    /// From its header to its last brace. A prototype has none.
    pub text: Option<Span>,
    /// The first line of a dump that the grammar does not cover.
    pub unread: Option<Fault>,
    /// The blocks that a dump lists as having no successor.
    pub dead_ends: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Declaration {
    pub name: String,
    pub ty: TypeName,
    pub initial: Option<Expr>,
    /// Its name.
    pub span: Span,
    /// All the text that declares it, and any other names with it.
    pub whole: Span,
}

#[derive(Clone, Debug)]
pub(super) struct Statement {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Label(String),
    Assign(Expr, Expr),
    Evaluate(Expr),
    If(Expr, String),
    /// A jump that starts no fork.
    Else(String),
    Goto(String),
    Switch(Expr, Vec<Case>),
    Return(Option<Expr>),
    /// A variable, and its value on the edge from each block.
    Phi(Expr, Vec<(Expr, String)>),
    /// The clauses of a `#pragma`, each a name or a call.
    Directive(Vec<Expr>),
    Halt,
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    /// The least and the greatest value; none for `default`.
    pub range: Option<(Expr, Expr)>,
    pub target: String,
}

#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub op: Op,
    pub operands: Vec<Expr>,
    pub span: Span,
    depth: u32,
}

#[derive(Clone, Debug)]
pub(super) enum Op {
    Name(String),
    /// With its sign and suffix.
    Number(String),
    Text(Vec<u8>),
    Prefix(&'static str),
    Infix(&'static str),
    Cast(TypeName),
    Select,
    Index,
    /// Such as `row.length`, after a subscript. After a name, members are part of that name.
    Member(String),
    Call(String),
    /// `MIN_EXPR <a, b>` and its like.
    Named(String),
    Braces,
    /// A cast whose type is settled. It has no spelling.
    Convert(Scalar),
    /// An array and the position of a cell in it, counted across its rows. It has no spelling.
    Cell,
}

/// What the grammar reads at a time.
enum Item {
    Statement(Kind),
    Declarations(Vec<(Vec<Piece>, Option<Expr>)>),
    Header { head: Vec<Piece>, parameters: Vec<Vec<Piece>>, has_body: bool },
}

impl Expr {
    pub fn new(op: Op, operands: Vec<Expr>, span: Span) -> Expr {
        let depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        Expr { op, operands, span, depth }
    }

    pub fn name(name: impl Into<String>, span: Span) -> Expr {
        Expr::new(Op::Name(name.into()), Vec::new(), span)
    }

    pub fn number(value: impl ToString, span: Span) -> Expr {
        Expr::new(Op::Number(value.to_string()), Vec::new(), span)
    }

    pub fn infix(self, symbol: &'static str, right: Expr) -> Expr {
        let span = self.span;
        Expr::new(Op::Infix(symbol), vec![self, right], span)
    }

    /// `op` applied to this expression alone.
    pub fn under(self, op: Op) -> Expr {
        let span = self.span;
        Expr::new(op, vec![self], span)
    }

    pub fn as_name(&self) -> Option<&str> {
        match &self.op {
            Op::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The value of a decimal constant, be it a number or a dump's byte offset such as `-4B`.
    pub fn as_integer(&self) -> Option<i128> {
        match &self.op {
            Op::Number(text) => text.trim_end_matches('B').parse().ok(),
            _ => None,
        }
    }

    /// What stands before all subscripts, and the subscripts.
    pub fn subscripted(&self) -> (&Expr, Vec<&Expr>) {
        let (mut root, mut subscripts) = (self, Vec::new());
        while let (Op::Index, [inner, subscript]) = (&root.op, &root.operands[..]) {
            subscripts.push(subscript);
            root = inner;
        }
        subscripts.reverse();
        (root, subscripts)
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.operands.iter().for_each(|operand| operand.walk(visit));
    }

    /// Visits the operands first.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.operands.iter_mut().for_each(|operand| operand.walk_mut(visit));
        visit(self);
    }

    /// A node for the grammar, within the nesting limit.
    fn parsed<T>(start: u32, op: Op, operands: Vec<Expr>, end: u32) -> Result<Expr, ParseError<T>> {
        let expr = match (&op, operands.first().map(|operand| &operand.op)) {
            (Op::Prefix("-"), Some(Op::Number(digits))) if !digits.starts_with('-') => {
                Expr::number(format!("-{digits}"), span(start, end))
            }
            _ => Expr::new(op, operands, span(start, end)),
        };
        if expr.depth > DEEPEST {
            let cause = format!("the expression is past the nesting limit of {DEEPEST} levels");
            return Err(ParseError::User { error: Fault::invalid(expr.span, cause) });
        }
        Ok(expr)
    }
}

type ParseError<T> = lalrpop_util::ParseError<u32, T, Fault>;

impl Kind {
    /// Its expressions, an assigned one first. Those of a directive are not evaluated, and are left out.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Kind::Assign(target, value) => vec![target, value],
            Kind::Evaluate(value) | Kind::If(value, _) | Kind::Switch(value, _) => vec![value],
            Kind::Return(value) => value.iter().collect(),
            Kind::Phi(target, values) => [target].into_iter().chain(values.iter().map(|v| &v.0)).collect(),
            _ => Vec::new(),
        }
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Kind::Assign(target, value) => vec![target, value],
            Kind::Evaluate(value) | Kind::If(value, _) | Kind::Switch(value, _) => vec![value],
            Kind::Return(value) => value.iter_mut().collect(),
            Kind::Phi(target, values) => {
                [target].into_iter().chain(values.iter_mut().map(|v| &mut v.0)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The labels that it jumps to.
    pub fn targets_mut(&mut self) -> Vec<&mut String> {
        match self {
            Kind::If(_, target) | Kind::Else(target) | Kind::Goto(target) => vec![target],
            Kind::Switch(_, cases) => cases.iter_mut().map(|case| &mut case.target).collect(),
            _ => Vec::new(),
        }
    }

    /// The whole variable that it assigns, with each value that it may give it.
    pub fn definition(&self) -> Option<(&str, Vec<&Expr>)> {
        match self {
            Kind::Assign(target, _) | Kind::Phi(target, _) => {
                Some((target.as_name()?, self.exprs().split_off(1)))
            }
            _ => None,
        }
    }

    pub fn at(self, span: Span) -> Statement {
        Statement { kind: self, span }
    }
}

/// Visits every subexpression of the statements.
pub(super) fn walk<'a>(statements: &'a [Statement], mut visit: impl FnMut(&'a Expr)) {
    statements.iter().flat_map(|statement| statement.kind.exprs()).for_each(|expr| expr.walk(&mut visit));
}

/// The variable of which `name` is a version in SSA form: `x` for `x_3` and `x_3(D)`, empty for `_3`.
pub(super) fn unversioned(name: &str) -> Option<&str> {
    let (base, version) = name.trim_end_matches("(D)").rsplit_once('_')?;
    (!version.is_empty() && version.bytes().all(|byte| byte.is_ascii_digit())).then_some(base)
}

fn span(start: u32, end: u32) -> Span {
    Span { file: FileId(0), start, end }
}
