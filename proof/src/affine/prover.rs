//! Decides the obligations: sets that must be empty wherever the original is defined.
//!
//! The claim covers the parameters that lie in their types, meet the assumptions, and lead the
//! original into no trap. The last of these is costly, so it is worked out only for a set that is
//! not empty without it.

use std::cell::{Cell, OnceCell, RefCell};

use indexmap::IndexMap;
use presv_flow::nest::{Access, Check, CheckKind, Node};
use presv_ir::{Scalar, Side, Span};
use presv_logic::affine::{Affine, Atom, Cond, Term};
use presv_logic::sets::{Constraint, Described, Limit, Polyhedron, Solver, describe};

use super::spaces::counters;
use super::{Checked, Failure, Fault, IterationSpace, Sides, Stop};
use crate::Obligation;

pub struct Prover<'a> {
    pub solver: &'a Solver,
    pub sides: &'a Sides<'a>,
    /// Plain facts about the parameters, cheap enough to take into every question.
    pub known: Polyhedron,
    ranges: Polyhedron,
    /// Sets of parameters that are outside the claim.
    excluded: OnceCell<Vec<Polyhedron>>,
    trusts_original: bool,
    pub(super) log: &'a ProofLog,
}

/// What a proof rests on: the lines of each obligation, by its subject, and the exceptions.
#[derive(Clone, Default)]
pub struct ProofLog {
    lines: RefCell<IndexMap<Subject, Vec<String>>>,
    pub(super) exceptions: Exceptions,
}

/// How far a proof relies on the exceptions to the rule that new overflow is a difference.
#[derive(Clone, Default)]
pub(super) struct Exceptions {
    pub size_limit: Cell<Option<u64>>,
    /// Does it take arrays that are indexed in 32 bits to have few cells?
    pub limits_arrays: Cell<bool>,
    pub cancels: Cell<bool>,
    /// Does it take a [assumed check](CheckKind::Assumed) for granted?
    pub assumes_no_wrap: Cell<bool>,
}

/// What an obligation establishes, and where.
pub(super) type Subject = (&'static str, Side, Span);

impl<'a> Prover<'a> {
    /// Unless it `trusts_original`, it draws no fact from the original's tree beyond the entry.
    pub(super) fn new(
        sides: &'a Sides<'a>,
        solver: &'a Solver,
        log: &'a ProofLog,
        trusts_original: bool,
    ) -> Prover<'a> {
        let original = &sides.nests.original;
        let mut known = Polyhedron::new(sides.equal_parameters().map(Constraint::zero));
        let entry = original.body.iter().map_while(|node| match node {
            Node::Check(check) if check.kind != CheckKind::Exact && check.kind != CheckKind::Assumed => {
                Some(check)
            }
            _ => None,
        });
        let extents =
            entry.filter(|check| check.certain && check.kind == CheckKind::Extent).map(|check| &check.holds);
        for fact in extents.chain(&original.assumptions) {
            known = Polyhedron::meet(&[&known, &Polyhedron::around(fact)]);
        }
        let mut ranges = Polyhedron::default();
        for &parameter in &sides.parameters {
            let Some((low, high)) = sides.type_of(parameter).and_then(|ty| ty.range()) else { continue };
            let value = Affine::from(Atom::Param(parameter));
            ranges.push(Constraint::at_least_zero(-&value + high));
            if low == 0 { &mut known } else { &mut ranges }.push(Constraint::at_least_zero(value + -low));
        }
        Prover { solver, sides, known, ranges, excluded: OnceCell::new(), trusts_original, log }
    }

    /// The intersection of `parts` must be empty.
    pub(super) fn forbid(
        &self,
        parts: &[&Polyhedron],
        subject: Subject,
        fault: impl FnOnce() -> Fault,
    ) -> Checked {
        let regions = self.offenders(parts, subject)?;
        if regions.is_empty() {
            Ok(())
        } else {
            Err(Stop::Failed(Box::new(Failure { fault: fault(), regions })))
        }
    }

    /// The condition must hold on the intersection of `within`.
    pub(super) fn require(
        &self,
        holds: &Cond,
        within: &[&Polyhedron],
        subject: Subject,
        fault: impl Fn() -> Fault,
    ) -> Checked {
        for part in holds.conjuncts() {
            let opposite = part.negated();
            if let Cond::AtLeastZero(form) = opposite {
                let opposite = Constraint::at_least_zero(form);
                if !within.iter().any(|known| known.plainly_implies(&opposite.negated()))
                    || self.is_recording()
                {
                    self.forbid(&[&[&opposite.into()], within].concat(), subject, &fault)?;
                }
            } else {
                self.forbid_cases(&opposite, within, subject, &fault)?;
            }
        }
        Ok(())
    }

    /// The condition must hold in each instance of a space.
    pub(super) fn require_at(
        &self,
        holds: &Cond,
        space: &IterationSpace<'_>,
        subject: Subject,
        fault: impl Fn() -> Fault,
    ) -> Checked {
        self.require_within(holds, space, &Polyhedron::default(), subject, fault)
    }

    /// Like [`Prover::require_at`], for only the parameters `within`.
    pub(super) fn require_within(
        &self,
        holds: &Cond,
        space: &IterationSpace<'_>,
        within: &Polyhedron,
        subject: Subject,
        fault: impl Fn() -> Fault,
    ) -> Checked {
        if *holds == Cond::TRUE {
            return Ok(());
        }
        match self.require(holds, &[space.hull(), &self.known, within], subject, &fault) {
            Err(Stop::Failed(_)) => self.forbid_cases(
                &Cond::all([space.domain().clone(), holds.negated()]),
                &[&self.known, within],
                subject,
                fault,
            ),
            outcome => outcome,
        }
    }

    /// No point of the intersection of `within` may meet the condition.
    pub(super) fn forbid_cases(
        &self,
        condition: &Cond,
        within: &[&Polyhedron],
        subject: Subject,
        fault: impl Fn() -> Fault,
    ) -> Checked {
        let mut forbid = |case: &Polyhedron| {
            self.forbid(&[&[case], within].concat(), subject, &fault).map(|()| None::<()>)
        };
        self.solver.find_case(condition, within, &mut forbid)?;
        // The cases that are empty for all parameters are never visited, so they are listed here.
        if self.is_recording() {
            for case in self.solver.cases(condition, &[])? {
                self.is_empty(&[&[&case], within].concat(), subject)?;
            }
        }
        Ok(())
    }

    /// Inside `within`, the pieces must cover the region.
    pub(super) fn require_cover(
        &self,
        region: &Polyhedron,
        pieces: &[Polyhedron],
        within: &[&Polyhedron],
        subject: Subject,
        fault: impl FnOnce() -> Fault,
    ) -> Checked {
        const ENOUGH: usize = 12;
        let (mut regions, mut excused) = (Vec::new(), Vec::new());
        self.solver.find_uncovered(region, pieces, within, &mut |rest| {
            regions.extend(self.offenders(&[&[rest], within].concat(), subject)?);
            excused.push(rest.clone());
            Ok::<_, Limit>((regions.len() >= ENOUGH).then_some(()))
        })?;
        if !regions.is_empty() {
            return Err(Stop::Failed(Box::new(Failure { fault: fault(), regions })));
        }
        self.record(subject, "subset", || {
            excused.extend_from_slice(pieces);
            self.text(&[
                Described::union(within, std::slice::from_ref(region)),
                Described::union(&[], &excused),
            ])
        });
        Ok(())
    }

    /// [`Solver::project`], as a step of the proof.
    pub(super) fn project(
        &self,
        set: &Polyhedron,
        atoms: &[Atom],
        within: &[&Polyhedron],
        subject: Subject,
    ) -> Checked<Vec<Polyhedron>> {
        let pieces = self.solver.project(set, atoms, within)?;
        let before = Described { within, hidden: atoms, pieces: std::slice::from_ref(set) };
        self.record(subject, "equal", || self.text(&[before, Described::union(within, &pieces)]));
        Ok(pieces)
    }

    /// [`Solver::merge`], as a step of the proof.
    pub(super) fn merge(
        &self,
        pieces: Vec<Polyhedron>,
        within: &[&Polyhedron],
        subject: Subject,
    ) -> Checked<Vec<Polyhedron>> {
        let before = (self.is_recording() && pieces.len() > 1).then(|| pieces.clone());
        let merged = self.solver.merge(pieces, within)?;
        if let Some(before) = before.filter(|before| *before != merged) {
            self.record(subject, "equal", || {
                self.text(&[Described::union(within, &before), Described::union(within, &merged)])
            });
        }
        Ok(merged)
    }

    /// Notes a fact that the proof rests on, when obligations are asked for.
    pub(super) fn record(&self, subject: Subject, relation: &str, sets: impl FnOnce() -> String) {
        if let Some(sets) = self.is_recording().then(sets) {
            self.log.lines.borrow_mut().entry(subject).or_default().push(format!("{relation} {sets}"));
        }
    }

    /// Is the intersection empty for all parameters?
    pub(super) fn is_empty(&self, parts: &[&Polyhedron], subject: Subject) -> Result<bool, Limit> {
        let is_empty = self.solver.is_empty(parts)?;
        if is_empty {
            self.record(subject, "empty", || self.text(&[Described::union(parts, &[Polyhedron::default()])]));
        }
        Ok(is_empty)
    }

    /// Some parts of the intersection that are inside the claim; none if it has none.
    pub fn offenders(&self, parts: &[&Polyhedron], subject: Subject) -> Result<Vec<Polyhedron>, Limit> {
        const ENOUGH: usize = 4;
        if self.is_empty(parts, subject)? {
            return Ok(Vec::new());
        }
        let region = Polyhedron::meet(&[parts, &[&self.known, &self.ranges]].concat());
        if self.is_empty(&[&region], subject)? {
            return Ok(Vec::new());
        }
        let (excluded, mut offenders) = (self.excluded()?, Vec::new());
        self.solver.find_uncovered(&region, excluded, &[], &mut |rest| {
            offenders.push(rest.clone());
            Ok::<_, Limit>((offenders.len() >= ENOUGH).then_some(()))
        })?;
        if offenders.is_empty() {
            self.record(subject, "subset", || {
                self.text(&[Described::union(&[], &[region]), Described::union(&[], excluded)])
            });
        }
        Ok(offenders)
    }

    fn is_recording(&self) -> bool {
        self.sides.problem.rules.record_obligations
    }

    fn text(&self, sets: &[Described<'_>]) -> String {
        let name = |atom: &Atom| match atom {
            Atom::Param(parameter) => {
                let (side, var) = self.sides.variable(*parameter);
                let name = &self.sides.program(side)[var].name;
                let plain = name.chars().filter(char::is_ascii_alphabetic).collect::<String>();
                if plain.is_empty() { "size".into() } else { plain }
            }
            Atom::Counter(_) => "counter".into(),
            Atom::Product(_) => "product".into(),
            _ => "x".into(),
        };
        describe(sets, &name)
    }

    fn excluded(&self) -> Result<&[Polyhedron], Limit> {
        if let Some(excluded) = self.excluded.get() {
            return Ok(excluded);
        }
        let (original, mut excluded) = (&self.sides.nests.original, Vec::new());
        let mut conditions: Vec<_> =
            original.assumptions.iter().map(|assumption| (assumption.negated(), 0)).collect();
        if self.trusts_original {
            let is_wide = |&parameter| self.sides.type_of(parameter) == Some(Scalar::UNSIGNED_LONG);
            let has_wide_sizes = self.sides.parameters.iter().any(is_wide);
            conditions.extend(traps(self.sides, has_wide_sizes));
        }
        let context = [&self.known, &self.ranges];
        for (condition, depth) in conditions {
            let mut project = |case: &Polyhedron| {
                for piece in self.solver.project(case, &counters(depth), &[&self.known])? {
                    let piece = self.solver.prune(piece, &[&self.known], |_| true)?;
                    if !excluded.contains(&piece) {
                        excluded.push(piece);
                    }
                }
                Ok(None::<()>)
            };
            // Leaving a trap out only widens the claim.
            if let Err(Limit::Deadline) =
                self.solver.within_budget(5000, || self.solver.find_case(&condition, &context, &mut project))
            {
                return Err(Limit::Deadline);
            }
        }
        Ok(self.excluded.get_or_init(|| excluded))
    }
}

impl ProofLog {
    /// Forgets what `work` recorded if it fails.
    pub(super) fn attempt<T>(&self, work: impl FnOnce() -> Checked<T>) -> Checked<T> {
        let before = self.lines.borrow().clone();
        work().inspect_err(|_| _ = self.lines.replace(before))
    }

    pub(super) fn obligations(&self, sides: &Sides<'_>) -> Vec<Obligation> {
        let obligation = |((claim, side, span), lines): (Subject, Vec<String>)| {
            Obligation::on_sets(claim, sides.program(side).locate(span), lines)
        };
        self.lines.take().into_iter().map(obligation).collect()
    }
}

/// The conditions under which the original is sure to trap, each with the number of its counters.
fn traps(sides: &Sides<'_>, has_wide_sizes: bool) -> Vec<(Cond, usize)> {
    let (nest, mut traps) = (&sides.nests.original, Vec::new());
    for space in
        IterationSpace::list(nest, Side::Original, |node| matches!(node, Node::Statement(_) | Node::Check(_)))
    {
        let needs = match space.site.node {
            Node::Check(check) if is_trap(check) => check.condition(),
            Node::Statement(statement) => {
                let accesses =
                    statement.reads().into_iter().chain([(&statement.target, statement.guard.is_none())]);
                let certain = accesses.filter(|&(_, certain)| certain);
                Cond::all(certain.flat_map(|(access, _)| {
                    [
                        in_bounds(access, sides.is_open(Side::Original, access.store)),
                        if has_wide_sizes { in_memory(access) } else { Cond::TRUE },
                    ]
                }))
            }
            _ => continue,
        };
        for part in itertools::Itertools::unique(needs.conjuncts().iter()) {
            traps.push((Cond::all([space.domain().clone(), part.negated()]), space.loops.len()));
        }
    }
    traps
}

fn is_trap(check: &Check) -> bool {
    check.certain && matches!(check.kind, CheckKind::Overflow | CheckKind::Extent | CheckKind::Precondition)
}

/// No object has 2^63 bytes. Subscripts close to 2^64 are left alone, since they work as negative ones.
fn in_memory(access: &Access) -> Cond {
    let (most, wrapped) = (i128::from(i64::MAX) / i128::from(access.ty.size()), i128::from(i64::MAX) + 1);
    Cond::all(access.subscripts.iter().map(|subscript| {
        Cond::any([
            Cond::less(subscript, &Term::constant(most)),
            Cond::less(&Term::constant(wrapped), subscript),
        ])
    }))
}

/// Each subscript with a stated extent is inside it, but for the first of an array that `is_open`.
pub(super) fn in_bounds(access: &Access, is_open: bool) -> Cond {
    let stated = access
        .subscripts
        .iter()
        .zip(access.extents.iter())
        .skip(is_open.into())
        .filter_map(|(subscript, extent)| Some((subscript, extent.as_ref()?)));
    Cond::all(stated.flat_map(|(subscript, extent)| {
        [Cond::at_most(&Term::constant(0), subscript), Cond::less(subscript, extent)]
    }))
}
