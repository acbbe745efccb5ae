//! Two functions with the same value graph do the same, and no solver is asked.
//!
//! The definitions of both graphs are numbered in one table, so that equal numbers mean equal values
//! (Tristan, Govereau and Morrisett, 2011). Inside loops a number stands for a value in each pass. The
//! values at loop heads are first taken to be equal if they start so, and are told apart in further
//! rounds until all with one number also get one number back.
//!
//! The two agree if their outputs have the same numbers, and each operation of the transformed side that
//! may trap is one that the original performs there. Memory is one value, so stores keep their order.
//! This is sound whatever the callees do, given that those do the same on both sides.

mod side;
mod table;
mod walker;

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::graph::ValueGraph;
use presv_ir::library::Role;
use presv_ir::{Callee, FunctionId, InstrKind, Pair, Program, Side};
use rustc_hash::FxHashSet;

use self::side::{Numbered, Subject};
use self::table::Numbering;
use super::pairing::Pairing;
use super::sameness::Matcher;

/// A chain of variables that hand a value on, one in each pass, takes a round for each.
const MOST_ROUNDS: usize = 24;

/// If the two have the same graph, the callees that this rests on.
pub(super) fn same_graph(pairing: &Pairing, functions: Pair<FunctionId>) -> Option<BTreeSet<FunctionId>> {
    let sides = pairing.programs.zip(functions);
    let mut matcher = Matcher::renaming(pairing, functions);
    (sides.both().into_iter().all(shows_all_control) && matcher.same_parameters(functions)).then_some(())?;
    let graphs = sides.map(|(program, id)| ValueGraph::over_one_class(program, id).ok()).transpose()?;
    let subjects = Side::PAIR.map(|side| Subject::new(pairing, side, graphs.of(side))).transpose()?;
    let mut heads = Pair { original: Vec::new(), transformed: Vec::new() };
    for _ in 0..MOST_ROUNDS {
        let mut numbering = Numbering::default();
        let numbered =
            Side::PAIR.map(|side| numbering.number(subjects.of(side), heads.of(side))).transpose()?;
        // Further rounds only tell more values apart.
        (numbered.original.outputs == numbered.transformed.outputs).then_some(())?;
        heads = numbered.as_ref().map(|side| side.heads.clone());
        if heads.as_ref().both().into_iter().flatten().unique().map(|head| head.0).all_unique() {
            return agree(numbered, matcher);
        }
    }
    None
}

fn agree(
    Pair { original, transformed }: Pair<Numbered>,
    mut matcher: Matcher,
) -> Option<BTreeSet<FunctionId>> {
    let performed: FxHashSet<_> =
        original.hazards.iter().map(|it| (original.context(it), it.operation)).collect();
    let mut hazards = transformed.hazards.iter();
    let is_safe =
        hazards.all(|it| transformed.contexts_around(it).any(|at| performed.contains(&(at, it.operation))));
    let locals = original.residents.iter().copied().zip(transformed.residents.iter().copied());
    let mut variables = locals.chain(transformed.paired.iter().map(|pair| (pair.original, pair.transformed)));
    (is_safe
        && original.residents.len() == transformed.residents.len()
        && variables.all(|(a, b)| matcher.variable(a, b)))
    .then(|| &matcher.callees | &original.callees)
}

/// The graph does not show a jump in code without a model, a call that returns twice, or a directive.
fn shows_all_control((program, function): (&Program, FunctionId)) -> bool {
    let hides = |kind: &InstrKind| match *kind {
        InstrKind::Unsupported(_) | InstrKind::Marker(_) => true,
        InstrKind::Call { callee: Callee::Function(callee), .. } => {
            program.library_function(callee).is_some_and(|entry| entry.role == Role::Unmodelled)
        }
        _ => false,
    };
    program[function].body.as_ref().is_some_and(|body| !body.instrs().any(|instr| hides(&instr.kind)))
}
