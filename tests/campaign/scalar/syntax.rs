//! The syntax of the generated scalar functions.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

pub const TYPES: [&str; 10] = [
    "int",
    "int",
    "int",
    "unsigned",
    "unsigned",
    "long",
    "unsigned long",
    "short",
    "signed char",
    "unsigned char",
];
/// Three parameters, three locals and the global. Only the last four are assigned.
pub const VARIABLES: [&str; 7] = ["a", "b", "c", "x", "y", "z", "g"];

#[derive(Clone)]
pub struct Function {
    pub types: [&'static str; 7],
    pub body: Vec<Statement>,
}

#[derive(Clone)]
pub enum Statement {
    Assign(&'static str, Expr),
    /// An assignment by way of a temporary of this type.
    Spill(&'static str, &'static str, Expr),
    Store(Expr, Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Loop(Loop),
    Return(Expr),
    Sections(Box<[Statement; 2]>),
}

#[derive(Clone)]
pub struct Loop {
    pub counter: &'static str,
    pub bound: Expr,
    pub body: Vec<Statement>,
    pub form: Form,
}

/// Ways to count from 0 up to a bound.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    For,
    Rotated,
    Peeled,
    Unrolled,
    CountingDown,
    Shifted,
}

#[derive(Clone)]
pub enum Expr {
    Name(&'static str),
    Constant(i64),
    Cell(Box<Expr>),
    /// An operator or a cast.
    Prefix(String, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    Select(Box<[Expr; 3]>),
}

/// The variables that code reads and writes. The array is `v`, and a return writes `return`.
#[derive(Default)]
pub struct Effects {
    pub reads: BTreeSet<&'static str>,
    pub writes: BTreeSet<&'static str>,
}

impl Expr {
    pub fn binary(op: &'static str, left: Expr, right: Expr) -> Expr {
        Expr::Binary(op, [left, right].into())
    }

    pub fn not(self) -> Expr {
        Expr::Prefix("!".to_owned(), self.into())
    }

    pub fn walk(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match self {
            Expr::Name(_) | Expr::Constant(_) => {}
            Expr::Cell(operand) | Expr::Prefix(_, operand) => operand.walk(visit),
            Expr::Binary(_, operands) => operands.iter_mut().for_each(|operand| operand.walk(visit)),
            Expr::Select(operands) => operands.iter_mut().for_each(|operand| operand.walk(visit)),
        }
        visit(self);
    }
}

impl Statement {
    /// Visits every expression in it, and every part of those.
    pub fn walk(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match self {
            Statement::Assign(_, value) | Statement::Spill(_, _, value) | Statement::Return(value) => {
                value.walk(visit)
            }
            Statement::Store(index, value) => [index, value].into_iter().for_each(|expr| expr.walk(visit)),
            Statement::If(condition, then, otherwise) => {
                condition.walk(visit);
                then.iter_mut().chain(otherwise).for_each(|statement| statement.walk(visit));
            }
            Statement::Loop(Loop { bound, body, .. }) => {
                bound.walk(visit);
                body.iter_mut().for_each(|statement| statement.walk(visit));
            }
            Statement::Sections(sections) => sections.iter_mut().for_each(|statement| statement.walk(visit)),
        }
    }

    pub fn effects(&self) -> Effects {
        let mut effects = Effects::default();
        self.clone().walk(&mut |expr| match expr {
            Expr::Name(name) => _ = effects.reads.insert(name),
            Expr::Cell(_) => _ = effects.reads.insert("v"),
            _ => {}
        });
        effects.writes = match self {
            Statement::Assign(name, _) | Statement::Spill(name, ..) => [*name].into(),
            Statement::Store(..) => ["v"].into(),
            Statement::Return(_) => ["return"].into(),
            Statement::If(_, then, otherwise) => {
                then.iter().chain(otherwise).flat_map(|inner| inner.effects().writes).collect()
            }
            Statement::Loop(Loop { body, .. }) => {
                body.iter().flat_map(|inner| inner.effects().writes).collect()
            }
            Statement::Sections(sections) => {
                sections.iter().flat_map(|inner| inner.effects().writes).collect()
            }
        };
        effects
    }

    /// May the two run in either order?
    pub fn is_independent_of(&self, other: &Statement) -> bool {
        let spares = |first: &Effects, second: &Effects| {
            !first.writes.contains("return")
                && first.writes.is_disjoint(&second.reads)
                && first.writes.is_disjoint(&second.writes)
        };
        let (first, second) = (self.effects(), other.effects());
        spares(&first, &second) && spares(&second, &first)
    }
}

/// Visits each list of statements, inner ones first. Parallel sections are left as they are.
pub fn for_each_block(block: &mut Vec<Statement>, visit: &mut impl FnMut(&mut Vec<Statement>)) {
    for statement in block.iter_mut() {
        match statement {
            Statement::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|inner| for_each_block(inner, visit))
            }
            Statement::Loop(Loop { body, .. }) => for_each_block(body, visit),
            _ => {}
        }
    }
    visit(block);
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [a, b, c, x, y, z, g] = self.types;
        writeln!(
            out,
            "{g} g;\nunsigned long f({a} a, {b} b, {c} c, int n, int v[restrict 8]) {{\n/* start */"
        )?;
        writeln!(out, "{x} x = a;\n{y} y = b;\n{z} z = 1;\n{}", self.body.iter().format("\n"))?;
        writeln!(out, "return (unsigned long)x + 3 * (unsigned long)y + 7 * (unsigned long)z;\n}}")
    }
}

impl Display for Statement {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Statement::Assign(name, value) => write!(out, "{name} = {value};"),
            Statement::Spill(name, ty, value) => write!(out, "{{ {ty} t = {value}; {name} = t; }}"),
            Statement::Store(index, value) => write!(out, "v[{index} & 7] = {value};"),
            Statement::If(condition, then, otherwise) => {
                write!(
                    out,
                    "if ({condition}) {{\n{}\n}} else {{\n{}\n}}",
                    then.iter().format("\n"),
                    otherwise.iter().format("\n")
                )
            }
            Statement::Loop(repeated) => repeated.fmt(out),
            Statement::Return(value) => write!(out, "return {value};"),
            Statement::Sections(sections) => {
                let sections = sections.iter().format_with("", |section, add| {
                    add(&format_args!("#pragma omp section\n{{\n{section}\n}}\n"))
                });
                write!(out, "#pragma omp parallel sections\n{{\n{sections}}}")
            }
        }
    }
}

impl Display for Loop {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (Loop { counter: i, bound: n, .. }, body) = (self, self.body.iter().join("\n"));
        match self.form {
            Form::For => write!(out, "for (int {i} = 0; {i} < {n}; {i}++) {{\n{body}\n}}"),
            Form::Rotated => {
                write!(out, "if (0 < {n}) {{\nint {i} = 0;\ndo {{\n{body}\n}} while (++{i} < {n});\n}}")
            }
            Form::Peeled => write!(
                out,
                "if (0 < {n}) {{\nint {i} = 0;\n{body}\nfor ({i} = 1; {i} < {n}; {i}++) {{\n{body}\n}}\n}}"
            ),
            Form::Unrolled => {
                write!(
                    out,
                    "{{\nint {i} = 0;\nfor (; {i} + 1 < {n}; {i}++) {{\n{body}\n{i}++;\n{body}\n}}\nif ({i} < {n}) {{\n{body}\n}}\n}}"
                )
            }
            Form::CountingDown => write!(
                out,
                "for (int {i} = 0, {i}_left = {n}; {i}_left > 0; {i}_left--, {i}++) {{\n{body}\n}}"
            ),
            Form::Shifted => write!(
                out,
                "for (int {i}_next = 1; {i}_next <= {n}; {i}_next++) {{\nint {i} = {i}_next - 1;\n{body}\n}}"
            ),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Name(name) => out.write_str(name),
            Expr::Constant(value) if *value < 0 => write!(out, "({value})"),
            Expr::Constant(value) => write!(out, "{value}"),
            Expr::Cell(index) => write!(out, "v[{index} & 7]"),
            Expr::Prefix(op, operand) => write!(out, "({op}{operand})"),
            Expr::Binary(op, operands) => write!(out, "({} {op} {})", operands[0], operands[1]),
            Expr::Select(operands) => write!(out, "({} ? {} : {})", operands[0], operands[1], operands[2]),
        }
    }
}
