//! What a round of numbering is given of one side, and what it finds.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use presv_flow::graph::{OneClass, ValueGraph};
use presv_flow::kernel::Liveness;
use presv_ir::{Body, FunctionId, Pair, Program, Side, VarId};
use rustc_hash::FxBuildHasher;

use super::table::Number;
use crate::comparison::pairing::Pairing;

/// A function's graph, and what every round needs to know of it.
pub(super) struct Subject<'a> {
    pub pairing: &'a Pairing<'a>,
    pub side: Side,
    pub program: &'a Program,
    pub graph: &'a ValueGraph,
    pub class: &'a OneClass,
    /// The locals that may be read before they are written.
    pub read_unwritten: BTreeSet<VarId>,
}

/// What a round found of one side.
#[derive(Default)]
pub(super) struct Numbered {
    pub outputs: Vec<Option<Number>>,
    /// For each value that a loop changes, its numbers at the start and at the end of a pass.
    pub heads: Vec<(Number, Number)>,
    pub hazards: Vec<Hazard>,
    /// The locals in memory, in the order in which they are met.
    pub residents: IndexSet<VarId, FxBuildHasher>,
    /// The parameters in memory and the static variables, with their partners.
    pub paired: IndexSet<Pair<VarId>, FxBuildHasher>,
    /// As the original's.
    pub callees: BTreeSet<FunctionId>,
    pub contexts: Vec<Context>,
}

/// An operation that may trap, with the progress that was made before it.
pub(super) struct Hazard {
    pub operation: Number,
    pub context: usize,
}

/// The function, an arm or a loop.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    pub parent: usize,
    /// Is it run only where its parent is, and as often at most?
    pub is_arm: bool,
    /// That of its condition until the round ends, and then its own.
    pub number: Number,
}

impl<'a> Subject<'a> {
    pub fn new(
        pairing: &'a Pairing<'a>,
        side: Side,
        (graph, class): &'a (ValueGraph, OneClass),
    ) -> Option<Self> {
        let program = side.of(pairing.programs);
        let body = program[graph.function].body.as_ref()?;
        let liveness = Liveness::new(program, body, []);
        let mut read_unwritten: BTreeSet<_> =
            liveness.read_before_written().into_iter().map(|it| it.0).collect();
        read_unwritten.extend(body.locals.iter().filter(|&&var| liveness.is_live_at(Body::ENTRY, var)));
        Some(Subject { pairing, side, program, graph, class, read_unwritten })
    }

    /// A parameter or a static variable, with its partner.
    pub fn pair(&self, var: VarId) -> Option<Pair<VarId>> {
        let mut functions = self.pairing.partners();
        let functions = functions.find(|&pair| self.side.of(pair) == self.graph.function)?;
        let [a, b] = self.pairing.programs.zip(functions).map(|(program, id)| &program[id].parameters).both();
        let all = a.iter().zip(b).chain(&self.pairing.statics);
        all.map(|(&original, &transformed)| Pair { original, transformed })
            .find(|&pair| self.side.of(pair) == var)
    }
}

impl Numbered {
    pub fn context(&self, hazard: &Hazard) -> Number {
        self.contexts[hazard.context].number
    }

    /// Its own context, and those that are sure to be run if that is.
    pub fn contexts_around(&self, hazard: &Hazard) -> impl Iterator<Item = Number> {
        let outer = |context: &Context| context.is_arm.then(|| self.contexts[context.parent]);
        std::iter::successors(Some(self.contexts[hazard.context]), outer).map(|context| context.number)
    }
}
