//! The pairs of the original's statement instances whose order matters.
//!
//! These are all pairs that may touch one cell, one of them writing. Any order of the instances
//! that keeps these pairs in order leaves the same content in every cell.

use std::cell::RefCell;
use std::rc::Rc;

use presv_flow::nest::{Access, Statement};
use presv_ir::Side;
use presv_logic::affine::Cond;
use presv_logic::sets::{Family, Polyhedron};
use rustc_hash::FxHashMap;

use super::matching::Update;
use super::spaces::same_cell;
use super::{AccessEvent, Checked, Fault, IterationSpace, Prover};
use crate::problem::Rules;

pub(super) struct Dependences<'a> {
    pub statements: Vec<(IterationSpace<'a>, &'a Statement)>,
    /// For each statement, a polyhedron that holds its `First` instances.
    pub hulls: Vec<Polyhedron>,
    known: RefCell<BySourceAndSink<'a>>,
}

type BySourceAndSink<'a> = FxHashMap<(usize, usize), Rc<[Dependence<'a>]>>;

/// Instance `First` of one statement runs before instance `Second` of another, or is it.
pub(super) struct Dependence<'a> {
    pub pairs: Polyhedron,
    /// The two accesses, each with whether it writes. Without them, the instances are the same.
    accesses: Option<[(&'a Access, bool); 2]>,
    /// Both are updates that the rules allow to swap. They still must not run together.
    pub commutes: bool,
    /// Swapping them may make a partial result overflow.
    pub may_overflow: bool,
}

impl Dependence<'_> {
    pub fn is_on_scalar(&self) -> bool {
        self.accesses.is_some_and(|[(access, _), _]| access.subscripts.is_empty())
    }
}

impl<'a> Dependences<'a> {
    pub fn new(prover: &Prover<'a>) -> Dependences<'a> {
        let statements = IterationSpace::statements(&prover.sides.nests.original, Side::Original);
        let hulls = statements
            .iter()
            .map(|(space, _)| space.hull().substitute(&Family::First.for_counters()))
            .collect();
        Dependences { statements, hulls, known: RefCell::default() }
    }

    pub fn between(&self, prover: &Prover<'_>, source: usize, sink: usize) -> Checked<Rc<[Dependence<'a>]>> {
        if let Some(known) = self.known.borrow().get(&(source, sink)) {
            return Ok(known.clone());
        }
        let ((first, early), (second, late)) = (&self.statements[source], &self.statements[sink]);
        let mut found = Vec::new();
        if source == sink {
            let same = super::spaces::same_counters(first.loops.len());
            found.push(Dependence {
                pairs: Polyhedron::meet(&[&same, &self.hulls[source]]),
                accesses: None,
                commutes: false,
                may_overflow: false,
            });
        }
        let updates = Update::of(early).zip(Update::of(late));
        let updates = updates.filter(|(one, other)| {
            (one.op, one.may_overflow) == (other.op, other.may_overflow)
                && may_regroup(one, prover.sides.problem.rules)
        });
        let mut seen = Vec::new();
        for (one, other) in itertools::iproduct!(first.accesses(), second.accesses()) {
            if one.0.store != other.0.store || !(one.1 || other.1) {
                continue;
            }
            let commutes =
                updates.is_some_and(|(own, others)| own.owns(one.0, one.1) && others.owns(other.0, other.1));
            let overlap = (same_cell(one.0, other.0), commutes, one.0.subscripts.is_empty());
            if seen.contains(&overlap) {
                continue;
            }
            let (one_runs, other_runs) = (
                first.domain().substitute(&Family::First.for_counters()),
                second.domain().substitute(&Family::Second.for_counters()),
            );
            for case in prover
                .solver
                .cases(&Cond::all([overlap.0.clone(), one_runs, other_runs]), &[&prover.known])?
            {
                for order in first.precedes(second) {
                    if !prover.is_empty(
                        &[&case, &order, &prover.known],
                        ("these instances have no dependence", Side::Original, early.span),
                    )? {
                        found.push(Dependence {
                            pairs: Polyhedron::meet(&[&case, &order]),
                            accesses: Some([one, other]),
                            commutes,
                            may_overflow: commutes && updates.is_some_and(|(own, _)| own.may_overflow),
                        });
                    }
                }
            }
            seen.push(overlap);
        }
        let found: Rc<[_]> = found.into();
        self.known.borrow_mut().insert((source, sink), found.clone());
        Ok(found)
    }

    /// The fault of running the sink of a dependence first.
    pub fn fault(&self, source: usize, sink: usize, dependence: &Dependence<'_>) -> Fault {
        let event = |statement: usize, (access, writes), family| {
            AccessEvent::new(&self.statements[statement].0, access, writes, Some(family))
        };
        match dependence.accesses {
            Some([one, other]) => {
                Fault::Reversed(event(source, one, Family::First), event(sink, other, Family::Second))
            }
            None => Fault::Repeated(self.instance(source)),
        }
    }

    /// The write of a statement's `First` instance.
    pub fn instance(&self, statement: usize) -> AccessEvent {
        let (space, statement) = &self.statements[statement];
        AccessEvent {
            span: statement.span,
            ..AccessEvent::new(space, &statement.target, true, Some(Family::First))
        }
    }
}

/// May updates like this one be applied in any order? For integers, another order may overflow.
fn may_regroup(update: &Update<'_>, rules: Rules) -> bool {
    match update.ty.is_floating() {
        true => rules.reassociate,
        false => !(rules.strict_overflow && update.may_overflow),
    }
}
