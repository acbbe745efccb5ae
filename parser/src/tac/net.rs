//! The code of saved nets. Guards and functions are three-address code, with these differences:
//!
//! - A constant without a suffix has the type of the operand beside it, if it is of that kind and fits.
//! - `min`, `max`, `abs`, `floord`, `ceild` and `assume` are operators, unless a prototype declares them.
//! - A member of a struct is an array of its own, so `p.row[i][j]` is `p[i].row[j]`.

use std::ops::Range;

use presv_ir::library::math_function;
use presv_ir::{Dialect, Program};

pub use super::print::{Header, header};
use super::syntax::{self, Expr, Kind, Op};
use crate::Error;

/// The first line of a text in this dialect.
pub const FIRST_LINE: &str = ";; Net";

/// Reads functions with headers. `text` starts with [`FIRST_LINE`].
pub fn parse(name: &str, text: &str) -> Result<Program, Error> {
    super::parse(name, text, Dialect::default())
}

/// A name as three-address code writes it.
pub fn escaped(name: &str) -> String {
    syntax::escaped(name)
}

/// Is a call of this name an operator or a function of `math.h`, where nothing declares it?
pub fn is_pure(name: &str) -> bool {
    operator(name).is_some() || math_function(name).is_some()
}

pub(super) fn operator(name: &str) -> Option<&'static str> {
    Some(match name {
        "min" => "MIN_EXPR",
        "max" => "MAX_EXPR",
        "abs" => "ABS_EXPR",
        "floord" => "FLOOR_DIV_EXPR",
        "ceild" => "CEIL_DIV_EXPR",
        "assume" => "ASSUME_EXPR",
        _ => return None,
    })
}

/// One expression or one statement that has been parsed, so it can stand in a text and be nothing more.
#[derive(Clone, Debug)]
pub struct Phrase {
    text: String,
    /// In the order of the text.
    names: Vec<(Range<usize>, Use)>,
    /// The condition or the assigned value, without outer parentheses.
    value: Range<usize>,
    /// What follows the `!` that the value starts with.
    negated: Option<Range<usize>>,
    callee: Option<String>,
}

/// What a phrase does with a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    /// It gets a new value as a whole.
    Assigned,
    /// One of its cells does.
    Stored,
    Addressed,
}

impl Phrase {
    pub fn expression(text: &str) -> Result<Phrase, String> {
        const BEFORE: &str = "if (";
        let text = one_line(text);
        match syntax::statement(&format!("{BEFORE}{text}) goto end;")).map_err(|fault| fault.what)? {
            Kind::If(value, _) => Ok(Phrase::new(text, BEFORE.len(), None, &value)),
            _ => Err("expected an expression".to_owned()),
        }
    }

    /// An assignment or a call.
    pub fn statement(text: &str) -> Result<Phrase, String> {
        let text = one_line(text.trim_end().trim_end_matches(';'));
        match syntax::statement(&format!("{text};")).map_err(|fault| fault.what)? {
            Kind::Assign(target, value) => Ok(Phrase::new(text, 0, Some(&target), &value)),
            Kind::Evaluate(call) => Ok(Phrase::new(text, 0, None, &call)),
            _ => Err("expected an assignment or a call".to_owned()),
        }
    }

    fn new(text: String, offset: usize, target: Option<&Expr>, value: &Expr) -> Phrase {
        let range = |expr: &Expr| {
            let at = |position: u32| (position as usize).saturating_sub(offset).min(text.len());
            at(expr.span.start)..at(expr.span.end)
        };
        let how = |target: &Expr| if target.as_name().is_some() { Use::Assigned } else { Use::Stored };
        let mut names = Vec::from_iter(target.and_then(|target| Some((range(root(target)?), how(target)))));
        for whole in target.into_iter().chain([value]) {
            whole.walk(&mut |part| match &part.op {
                Op::Name(_) => names.push((range(part), Use::Read)),
                Op::Prefix("&") => names.extend(root(part).map(|name| (range(name), Use::Addressed))),
                _ => {}
            });
        }
        // A name's other use was noted before its reading.
        names.sort_by_key(|name| name.0.start);
        names.dedup_by_key(|name| name.0.start);
        let negated = value.operands.first().filter(|_| matches!(value.op, Op::Prefix("!"))).map(range);
        let callee = if let Op::Call(name) = &value.op { Some(name.clone()) } else { None };
        let value = range(value);
        Phrase { text, names, value, negated, callee }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn value(&self) -> &str {
        &self.text[self.value.clone()]
    }

    /// `c`, if the value is `!c`.
    pub fn negated(&self) -> Option<&str> {
        self.negated.clone().map(|range| &self.text[range])
    }

    /// `f`, if the value is `f(...)`.
    pub fn callee(&self) -> Option<&str> {
        self.callee.as_deref()
    }

    pub fn names(&self) -> impl Iterator<Item = (&str, Use)> {
        self.names.iter().map(|(range, how)| (&self.text[range.clone()], *how))
    }

    pub fn renamed(&self, mut rename: impl FnMut(&str, Use) -> String) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for (range, how) in &self.names {
            text += &self.text[done..range.start];
            text += &rename(&self.text[range.clone()], *how);
            done = range.end;
        }
        text + &self.text[done..]
    }
}

fn one_line(text: &str) -> String {
    text.trim().replace(['\n', '\r'], " ")
}

/// The variable that a place is part of.
fn root(place: &Expr) -> Option<&Expr> {
    if place.as_name().is_some() { Some(place) } else { root(place.operands.first()?) }
}
