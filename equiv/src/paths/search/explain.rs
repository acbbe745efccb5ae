//! Says why there is no proof: the paths and the values that did not match, at their source lines.

use presv_ir::{Explanation, Location, Side, Terminator};
use presv_logic::term::{Sort, Terms};
use presv_proof::paths::checker::{Checker, Gap, Observation, Observed, Relation};
use presv_proof::paths::outline::PieceId;
use presv_proof::problem::{Cause, Stuck};

use super::Search;
use super::guess::Candidates;

/// The most unmatched variables that a message lists.
const MOST_LISTED: usize = 4;

pub(super) struct Failure {
    pub gap: Gap,
    /// As it stood when it failed.
    pub checker: Box<Checker>,
    pub unmatched: Vec<Unmatched>,
}

/// A variable of a loop for which no relation was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Unmatched {
    piece: PieceId,
    position: usize,
}

impl Unmatched {
    pub(super) fn of(terms: &Terms, candidates: &Candidates, relation: &Relation) -> Vec<Unmatched> {
        let defined = relation.definitions.iter().flat_map(|&(symbol, definition)| [symbol, definition]);
        let related = terms.symbols(&defined.collect::<Vec<_>>());
        let unrelated = candidates.variables.iter().filter(|it| !it.is_base && !related.contains(&it.symbol));
        unrelated.map(|it| Unmatched { piece: it.piece, position: it.position }).collect()
    }
}

impl Search<'_, '_> {
    pub(super) fn explain(&mut self, start: &Checker, failure: Failure) -> Stuck {
        let from_regions = self.region_failure.take();
        if self.setting.problem.rules.deadline.has_passed() {
            return Stuck {
                hints: from_regions.map(|stuck| stuck.hints).unwrap_or_default(),
                ..Stuck::timeout()
            };
        }
        let Failure { gap, checker, unmatched } = failure;
        // A trap inside a loop explains more than the results that were lost with that loop.
        let (gap, checker) = self.induction_failure.take().unwrap_or((gap, checker));
        let mut hints = if self.is_hopeless { Vec::new() } else { self.hints(start, &checker, &gap) };
        if let Some(mut stuck) =
            from_regions.clone().filter(|stuck| stuck.cause != Cause::OutOfScope || self.is_hopeless)
        {
            stuck.hints.append(&mut hints);
            return stuck;
        }
        let mut why = match &gap {
            Gap::Duty(duty) => Explanation::new(format!("the transformed side may meet {}", duty.hazard))
                .label(
                    self.setting.locate(Side::Transformed, duty.span),
                    format!("this needs {}", self.setting.terms.show(duty.goal.claim)),
                )
                .note("that does not follow from the original being defined"),
            Gap::Observation(observation) => self.mismatch(observation),
            Gap::Unfollowed(piece) => Explanation::new("a loop that may trap has no partner in the original")
                .label(self.setting.place_of(*piece), "this loop"),
            _ => Explanation::new("the paths could not be paired")
                .label(self.setting.place_of(self.setting.functions.transformed), "in this function"),
        };
        for (at, text) in self.loop_labels(&checker, &unmatched) {
            why = why.label(at, text);
        }
        why.notes.extend(
            from_regions.map(|stuck| format!("the affine prover did not apply: {}", stuck.why.message)),
        );
        Stuck { cause: Cause::Mismatch, why, hints }
    }

    fn mismatch(&self, observation: &Observation) -> Explanation {
        let mut why = Explanation::new(format!(
            "it could not be proved that {}",
            observation.what.in_words(self.setting)
        ));
        for side in [Side::Transformed, Side::Original] {
            let value = self.setting.terms.show(side.of(observation.values));
            let name = if side == Side::Original { "the original" } else { "the transformed side" };
            let text = match observation.what {
                Observed::Stopping if side.of(observation.values) == true.into() => {
                    format!("{name} always stops")
                }
                Observed::Stopping => format!("{name} stops when {value}"),
                Observed::Halting => format!("{name} exits when {value}"),
                Observed::Calls => format!("{name} calls {value}"),
                Observed::Result | Observed::Output(_) => format!("the path of {name} gives {value}"),
            };
            why = why.label(self.last_source(side, observation.what), text);
        }
        why
    }

    /// The last statement that has a hand in an observation.
    fn last_source(&self, side: Side, what: Observed) -> Location {
        let kernel = self.setting.inputs.kernel(side);
        let spans = kernel.body().blocks.iter().flat_map(|block| {
            let instrs = block.instrs.iter().filter(move |instr| match what {
                Observed::Output(position) => {
                    instr.target() == Some(side.of(self.setting.problem.outputs[position]))
                }
                Observed::Calls | Observed::Halting => {
                    matches!(instr.kind, presv_ir::InstrKind::Call { .. })
                }
                Observed::Stopping | Observed::Result => false,
            });
            let returns = what == Observed::Result && matches!(block.terminator, Terminator::Return(Some(_)));
            instrs.map(|instr| instr.span).chain(returns.then_some(block.terminator_span))
        });
        let loops = self.setting.outline.pieces().filter(|it| {
            what == Observed::Stopping && it.side == side && !it.always_ends() && !it.params.is_empty()
        });
        self.setting
            .locate(side, spans.chain(loops.map(|piece| piece.span)).max().unwrap_or(kernel.function().span))
    }

    fn loop_labels(&self, checker: &Checker, unmatched: &[Unmatched]) -> Vec<(Location, String)> {
        let (terms, mut labels) = (&self.setting.terms, Vec::new());
        for &Unmatched { piece: id, position } in unmatched {
            let piece = &self.setting.outline[id];
            let (param, next) = (piece.params[position], piece.path.as_ref().map(|path| path.next[position]));
            let Some(next) = next.filter(|&next| terms.sort(next) != Sort::World) else { continue };
            let text = format!(
                "each pass makes `{}` {}, and nothing on the other side matches it",
                piece.name(param.holds),
                terms.show(next)
            );
            labels.push((self.setting.place_of(id), text));
        }
        let unfollowed = checker
            .cursors()
            .map(|(_, cursor)| (self.setting.place_of(cursor.piece), "this loop was not paired".to_owned()));
        labels.extend(unfollowed.filter(|_| unmatched.is_empty()));
        labels.dedup();
        labels.truncate(MOST_LISTED);
        labels
    }
}
