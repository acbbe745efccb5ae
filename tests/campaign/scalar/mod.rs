//! Functions on integers of mixed types, with branches, loops, a global and a small array.

mod faults;
mod legal;
mod syntax;

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use self::syntax::{Expr, Form, Function, Loop, Statement, TYPES, VARIABLES};
use crate::case::{Case, Shape};

pub fn pair(family: &'static str, random: &mut SmallRng, has_fault: bool) -> Case {
    let mut generator = Generator { random, counters: Vec::new() };
    let original = generator.function();
    let mut transformed = original.clone();
    for _ in 0..random.random_range(1..=4) {
        legal::transform(&mut transformed, random);
    }
    if has_fault {
        faults::inject(&mut transformed, random);
    }
    let [original, transformed] = [original, transformed].map(|function| function.to_string());
    Case {
        number: 0,
        family,
        original,
        transformed,
        is_legal: !has_fault,
        through_gcc: false,
        watched: None,
        shape: Shape::Scalar,
    }
}

struct Generator<'a> {
    random: &'a mut SmallRng,
    /// Those of the loops around the statement that is being made.
    counters: Vec<&'static str>,
}

impl Generator<'_> {
    fn function(&mut self) -> Function {
        let is_mixed = self.random.random_ratio(2, 3);
        let types = VARIABLES.map(|_| if is_mixed { *TYPES.choose(self.random).unwrap() } else { "int" });
        Function { types, body: self.block(2..=5, 2) }
    }

    fn block(&mut self, length: std::ops::RangeInclusive<usize>, depth: u32) -> Vec<Statement> {
        (0..self.random.random_range(length)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> Statement {
        match self.random.random_range(0..if depth == 0 { 7 } else { 12 }) {
            0..=5 => Statement::Assign(VARIABLES[3..].choose(self.random).unwrap(), self.expr(2)),
            6 => Statement::Store(self.expr(1), self.expr(1)),
            7 | 8 => {
                Statement::If(self.condition(), self.block(1..=2, depth - 1), self.block(0..=1, depth - 1))
            }
            9 if !self.counters.is_empty() => {
                Statement::If(self.condition(), vec![Statement::Return(self.expr(1))], Vec::new())
            }
            _ => {
                let counter = ["i", "j"][self.counters.len()];
                let bound = match self.random.random_range(0..4) {
                    0 => Expr::Constant(self.random.random_range(2..6)),
                    _ => Expr::Name(self.counters.last().unwrap_or(&"n")),
                };
                self.counters.push(counter);
                let body = self.block(1..=2, depth - 1);
                self.counters.pop();
                Statement::Loop(Loop { counter, bound, body, form: Form::For })
            }
        }
    }

    fn condition(&mut self) -> Expr {
        match self.random.random_range(0..6) {
            0 => {
                Expr::binary(["&&", "||"].choose(self.random).unwrap(), self.comparison(), self.comparison())
            }
            _ => self.comparison(),
        }
    }

    fn comparison(&mut self) -> Expr {
        Expr::binary(
            ["<", "<=", ">", ">=", "==", "!="].choose(self.random).unwrap(),
            self.expr(1),
            self.expr(0),
        )
    }

    fn expr(&mut self, depth: u32) -> Expr {
        let constant = |random: &mut SmallRng, among: &[i64]| Expr::Constant(*among.choose(random).unwrap());
        match self.random.random_range(0..if depth == 0 { 6 } else { 22 }) {
            0 => constant(self.random, &[0, 1, 2, 3, 5, -1, 7, 100, 255, 65_536]),
            1 if !self.counters.is_empty() => Expr::Name(self.counters.choose(self.random).unwrap()),
            1..=5 => Expr::Name(VARIABLES.choose(self.random).unwrap()),
            6..=12 => {
                let op = ["+", "+", "+", "-", "-", "-", "*", "&", "|", "^"].choose(self.random).unwrap();
                Expr::binary(op, self.expr(depth - 1), self.expr(depth - 1))
            }
            13..=15 => {
                let op = ["*", "*", "/", "%", "<<", ">>"].choose(self.random).unwrap();
                Expr::binary(op, self.expr(depth - 1), constant(self.random, &[1, 2, 2, 3, 4, 8]))
            }
            16 => Expr::binary(["/", "%"].choose(self.random).unwrap(), self.expr(depth - 1), self.expr(0)),
            17 => Expr::Prefix(
                ["-", "~", "!"].choose(self.random).unwrap().to_string(),
                self.expr(depth - 1).into(),
            ),
            18 | 19 => {
                Expr::Prefix(format!("({})", TYPES.choose(self.random).unwrap()), self.expr(depth - 1).into())
            }
            20 => Expr::Select([self.comparison(), self.expr(depth - 1), self.expr(depth - 1)].into()),
            _ => Expr::Cell(self.expr(depth - 1).into()),
        }
    }
}
