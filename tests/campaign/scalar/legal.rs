//! Transformations that keep a function's meaning, as compilers make them.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::syntax::{Expr, Form, Function, Loop, Statement, VARIABLES, for_each_block};

/// Tries one kind of transformation at about half of the places.
pub fn transform(function: &mut Function, random: &mut SmallRng) {
    let (kind, types) = (random.random_range(0..12), function.types);
    if kind < 2 {
        let mut visit = |expr: &mut Expr| {
            *expr = rewrite(expr).filter(|_| random.random_bool(0.5)).unwrap_or(expr.clone())
        };
        return function.body.iter_mut().for_each(|statement| statement.walk(&mut visit));
    }
    for_each_block(&mut function.body, &mut |block| {
        for at in (0..block.len()).rev() {
            if random.random_ratio(2, 3) {
                let change = if kind < 7 {
                    one(&block[at], &types, random).map(|new| (1, vec![new]))
                } else {
                    two(&block[at..], random).map(|new| (2, new))
                };
                change.into_iter().for_each(|(old, new)| drop(block.splice(at..at + old, new)));
            }
        }
    });
}

fn rewrite(expr: &Expr) -> Option<Expr> {
    Some(match expr.clone() {
        Expr::Binary(op, operands) => match (op, *operands) {
            ("*", [left, Expr::Constant(2)]) => Expr::binary("+", left.clone(), left),
            ("*", [left, Expr::Constant(8)]) => Expr::binary("<<", left, Expr::Constant(3)),
            ("+" | "*" | "&" | "|" | "^" | "==" | "!=", [left, right]) => Expr::binary(op, right, left),
            ("<", [left, right]) => Expr::binary(">", right, left),
            ("<=", [left, right]) => Expr::binary(">", left, right).not(),
            (">", [left, right]) => Expr::binary(">=", right, left).not(),
            ("&&", [left, right]) => Expr::binary("||", left.not(), right.not()).not(),
            ("%", [left, right]) => Expr::binary(
                "-",
                left.clone(),
                Expr::binary("*", Expr::binary("/", left, right.clone()), right),
            ),
            _ => return None,
        },
        Expr::Select(operands) => {
            let [condition, then, otherwise] = *operands;
            Expr::Select([condition.not(), otherwise, then].into())
        }
        _ => return None,
    })
}

fn one(statement: &Statement, types: &[&'static str; 7], random: &mut SmallRng) -> Option<Statement> {
    Some(match statement.clone() {
        Statement::Assign(name, value) => {
            Statement::Spill(name, types[VARIABLES.iter().position(|&other| other == name)?], value)
        }
        Statement::If(condition, then, otherwise) => Statement::If(condition.not(), otherwise, then),
        Statement::Loop(repeated) => unswitch(&repeated).unwrap_or_else(|| {
            let forms = [Form::Rotated, Form::Peeled, Form::Unrolled, Form::CountingDown, Form::Shifted];
            Statement::Loop(Loop { form: *forms.choose(random).unwrap(), ..repeated })
        }),
        _ => return None,
    })
}

/// The test stays under the loop's guard, since it may trap.
fn unswitch(repeated: &Loop) -> Option<Statement> {
    let [Statement::If(condition, then, otherwise)] = &repeated.body[..] else { return None };
    let (test, whole) =
        (Statement::Return(condition.clone()).effects(), Statement::Loop(repeated.clone()).effects());
    let copy = |body: &Vec<Statement>| vec![Statement::Loop(Loop { body: body.clone(), ..repeated.clone() })];
    let inner = Statement::If(condition.clone(), copy(then), copy(otherwise));
    let guard = Expr::binary("<", Expr::Constant(0), repeated.bound.clone());
    (test.reads.is_disjoint(&whole.writes) && !test.reads.contains(repeated.counter))
        .then(|| Statement::If(guard, vec![inner], Vec::new()))
}

/// Replaces the first two statements.
fn two(statements: &[Statement], random: &mut SmallRng) -> Option<Vec<Statement>> {
    let [first, second] = statements.first_chunk::<2>()?.clone();
    let is_independent = first.is_independent_of(&second);
    Some(match (first, second) {
        (Statement::Loop(mut first), Statement::Loop(second))
            if is_independent && first.bound.to_string() == second.bound.to_string() =>
        {
            first.body.extend(second.body);
            vec![Statement::Loop(first)]
        }
        (first, second)
            if is_independent
                && random.random_ratio(1, 6)
                && !format!("{first}{second}").contains("#pragma") =>
        {
            vec![Statement::Sections([first, second].into())]
        }
        (first, second) if is_independent => vec![second, first],
        (Statement::If(condition, mut then, mut otherwise), sunk @ Statement::Assign(..)) => {
            then.push(sunk.clone());
            otherwise.push(sunk);
            vec![Statement::If(condition, then, otherwise)]
        }
        _ => return None,
    })
}
