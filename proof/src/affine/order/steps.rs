//! The transformed tree without what has no bearing on the order of its statements.

use std::collections::BTreeSet;

use presv_flow::nest::{Branch, Loop, Node, Statement};
use presv_ir::Span;
use presv_logic::affine::{Range, Term};

/// A node that runs statements.
pub(super) enum Step<'a> {
    Statement(&'a Statement),
    Branch(&'a Branch, [Vec<Step<'a>>; 2]),
    Loop(Looping<'a>),
    /// A loop, and one that goes on with its counter in steps of one.
    Unrolled(Looping<'a>, Looping<'a>),
}

pub(super) type Looping<'a> = (&'a Loop, Vec<Step<'a>>);

/// Also lists the loops whose iterations are the units of a construct.
pub(super) fn steps<'a>(nodes: &'a [Node], is_claimed: bool, claimed: &mut BTreeSet<usize>) -> Vec<Step<'a>> {
    let mut result = Vec::new();
    for node in nodes {
        let found = match node {
            Node::Statement(statement) => vec![Step::Statement(statement)],
            Node::Construct(claim) => steps(&claim.body, true, claimed),
            Node::Unit(unit) => steps(&unit.body, false, claimed),
            Node::If(branch) => {
                let sides = [&branch.then, &branch.otherwise].map(|side| steps(side, is_claimed, claimed));
                Vec::from_iter(
                    sides.iter().any(|side| !side.is_empty()).then_some(Step::Branch(branch, sides)),
                )
            }
            Node::Loop(inner) => {
                claimed.extend(is_claimed.then_some(inner.id));
                let body = steps(&inner.body, is_claimed, claimed);
                Vec::from_iter((!body.is_empty()).then_some(Step::Loop((inner, body))))
            }
            _ => Vec::new(),
        };
        for step in found {
            match (result.pop(), step) {
                (Some(Step::Loop(main)), Step::Loop(rest)) if resumes(&main.0.range, &rest.0.range) => {
                    result.push(Step::Unrolled(main, rest))
                }
                (earlier, step) => result.extend(earlier.into_iter().chain([step])),
            }
        }
    }
    result
}

fn resumes(main: &Range, rest: &Range) -> bool {
    matches!(&rest.start, Term::Exit(exit) if **exit == *main) && rest.step == main.step.signum()
}

pub(super) fn span_of(step: &Step<'_>) -> Span {
    match step {
        Step::Statement(statement) => statement.span,
        Step::Branch(branch, _) => branch.span,
        Step::Loop((looped, _)) | Step::Unrolled((looped, _), _) => looped.span,
    }
}
