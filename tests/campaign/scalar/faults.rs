//! Small changes that may or may not alter what a function does.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::syntax::{Expr, Function, Statement, TYPES, VARIABLES, for_each_block};

pub fn inject(function: &mut Function, random: &mut SmallRng) {
    // A change inside parallel sections could make a race, which no native run here would confirm.
    let has_sections = function.to_string().contains("#pragma");
    match random.random_range(0..10) {
        0 | 1 => function.types[random.random_range(3..6)] = TYPES.choose(random).unwrap(),
        2 | 3 => {
            let mut blocks = 0;
            for_each_block(&mut function.body, &mut |_| blocks += 1);
            let mut countdown = random.random_range(0..blocks);
            for_each_block(&mut function.body, &mut |block| {
                if countdown == 0 {
                    in_block(block, random);
                }
                countdown -= 1;
            });
        }
        _ => {
            let mut exprs = 0;
            function.body.iter_mut().for_each(|statement| statement.walk(&mut |_| exprs += 1));
            let mut countdown = random.random_range(0..exprs);
            let mut visit = |expr: &mut Expr| {
                if countdown == 0 {
                    *expr = in_expr(expr.clone(), !has_sections, random);
                }
                countdown -= 1;
            };
            function.body.iter_mut().for_each(|statement| statement.walk(&mut visit));
        }
    }
}

fn in_block(block: &mut Vec<Statement>, random: &mut SmallRng) {
    let at = random.random_range(0..block.len().max(1));
    match random.random_range(0..4) {
        0 if at + 1 < block.len() => block.swap(at, at + 1),
        1 if at < block.len() => _ = block.remove(at),
        // A needle: it shows for one value in four billion.
        2 => {
            let needle = Expr::binary(
                "==",
                Expr::binary("*", Expr::Name("a"), Expr::Constant(3)),
                Expr::Constant(3 * random.random_range(20..40_000)),
            );
            block
                .insert(at, Statement::If(needle, vec![Statement::Assign("z", Expr::Name("c"))], Vec::new()));
        }
        // Speculation: the branch that was not taken runs too.
        _ => {
            if let Some(Statement::If(_, then, _)) = block.get(at).cloned() {
                block.splice(at..at, then.into_iter().take(1));
            }
        }
    }
}

fn in_expr(expr: Expr, may_rename: bool, random: &mut SmallRng) -> Expr {
    match expr {
        Expr::Constant(value) => Expr::Constant(value + 1),
        Expr::Name("n" | "i" | "j") => Expr::binary("-", expr, Expr::Constant(1)),
        Expr::Name(_) if may_rename && random.random_bool(0.5) => {
            Expr::Name(VARIABLES.choose(random).unwrap())
        }
        Expr::Prefix(_, operand) => *operand,
        Expr::Binary(op, operands) => match (op, *operands) {
            ("/", [left, Expr::Constant(by @ (2 | 4 | 8))]) => {
                Expr::binary(">>", left, Expr::Constant(by.ilog2().into()))
            }
            ("%", [left, Expr::Constant(by @ (2 | 4 | 8))]) => {
                Expr::binary("&", left, Expr::Constant(by - 1))
            }
            (">>", [left, Expr::Constant(by)]) => Expr::binary("/", left, Expr::Constant(1 << by)),
            ("<" | "<=" | ">" | ">=", [left, right]) if random.random_bool(0.5) => {
                Expr::binary(op, Expr::binary("-", left, right), Expr::Constant(0))
            }
            (_, [left, right]) => {
                let near = [
                    ("<", "<="),
                    ("<=", "<"),
                    (">", ">="),
                    (">=", ">"),
                    ("==", "<="),
                    ("!=", ">"),
                    ("&&", "&"),
                    ("||", "|"),
                    ("+", "|"),
                    ("|", "^"),
                    ("^", "+"),
                    ("-", "^"),
                ];
                match near.iter().find(|(old, _)| *old == op) {
                    Some((_, new)) => Expr::binary(new, left, right),
                    None => Expr::binary(op, right, left),
                }
            }
        },
        _ => Expr::Prefix(format!("({})", TYPES.choose(random).unwrap()), expr.into()),
    }
}
