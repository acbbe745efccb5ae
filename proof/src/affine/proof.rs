//! Puts the rules together. This is the only place that builds a [`Proof`].

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_flow::nest::{Check, CheckKind, Frame, Node, Store};
use presv_ir::{ConstructKind, Location, Pair, Side};
use presv_logic::affine::Atom;
use presv_logic::sets::{Family, Limit, Solver};

use super::prover::ProofLog;
use super::writers::require_written;
use super::{
    AccessEvent, Checked, Fault, IterationSpace, Origins, Prover, Sides, Stop, conditions, dataflow, flat,
    order, overflow,
};
use crate::Sealed;
use crate::problem::{Account, Pairing, Problem};
use crate::sizes::FEW_CELLS;

/// The answer to a [`Problem`] is yes. Only the checker builds one.
#[derive(Debug)]
pub struct Proof<'a>(&'a Problem, Account);

impl Proof<'_> {
    pub fn into_account(self) -> Account {
        self.1
    }

    /// The account, if it is a proof of this problem and not of another.
    pub(crate) fn of(self, problem: &Problem) -> Option<Account> {
        std::ptr::eq(self.0, problem).then_some(self.1)
    }
}

/// Two trees that are proved exact, with affine subscripts.
pub struct Checker<'a> {
    sides: Sides<'a>,
    solver: &'a Solver,
    log: ProofLog,
}

/// The two sides agree on one thread.
pub struct Agreement<'a> {
    sides: &'a Sides<'a>,
    /// What each statement stands for, when the transformed side is a reordering.
    origins: Option<Origins>,
    independent: BTreeSet<usize>,
}

impl<'a> Checker<'a> {
    pub fn new(problem: &'a Problem, solver: &'a Solver) -> Checked<Checker<'a>> {
        const MAX_RANK: usize = 8;
        let (mut sides, log) = (Sides::new(problem)?, ProofLog::default());
        // Until its tree is exact, the original's traps are not known.
        let wary = Prover::new(&sides, solver, &log, false);
        let is_exact = |check: &Check| check.kind == CheckKind::Exact;
        overflow::require(&wary, Side::Original, &is_exact)?;
        sides.same_extents = conditions::same_extents(&wary)?;
        for round in 0.. {
            match flat::split_once(&Prover::new(&sides, solver, &log, false))? {
                changes if changes.is_empty() => break,
                _ if round == MAX_RANK => return Err(Limit::Size.into()),
                changes => flat::apply(&mut sides, changes),
            }
        }
        let checker = Checker { sides, solver, log };
        let prover = checker.prover();
        overflow::require(&prover, Side::Transformed, &is_exact)?;
        conditions::demands(&prover)?;
        Ok(checker)
    }

    /// The same question with each call as one statement and without dead stores, if it has either.
    pub fn coarse(&self) -> Option<Checker<'a>> {
        Some(Checker { sides: self.sides.coarse()?, solver: self.solver, log: self.log.clone() })
    }

    pub fn prover(&self) -> Sealed<Prover<'_>> {
        Sealed(Prover::new(&self.sides, self.solver, &self.log, true))
    }
}

impl<'a> Prover<'a> {
    /// Checks that the transformed side runs the original's instances, as `origins` claim.
    pub fn reordering(&self, origins: Origins) -> Checked<Agreement<'a>> {
        self.log.attempt(|| {
            let independent = order::check(self, &origins)?;
            self.same_beginnings()?;
            conditions::bounds(self, |store| !self.sides.same_extents.contains(&store))?;
            Ok(Agreement { sides: self.sides, origins: Some(origins), independent })
        })
    }

    /// Checks that the outputs get the same values, within so many of isl's operations.
    pub fn same_values(&self, quota: u64) -> Checked<Agreement<'a>> {
        if self.sides.has_joined_calls {
            let span = self.sides.kernel(Side::Transformed).function().span;
            return Err(Stop::Scope(
                Side::Transformed,
                span,
                "values are not followed through a call".into(),
            ));
        }
        self.log.attempt(|| {
            let ctx = self.solver.isl()?;
            ctx.set_quota(Some(quota));
            let outcome = dataflow::check(self);
            ctx.set_quota(None);
            outcome?;
            conditions::bounds(self, |_| true)?;
            Ok(Agreement { sides: self.sides, origins: None, independent: BTreeSet::new() })
        })
    }

    /// `problem` is the one being judged. It is passed again so that the proof may outlive the solver.
    pub fn conclude<'p>(&self, problem: &'p Problem, agreement: Agreement) -> Checked<Proof<'p>> {
        assert!(std::ptr::eq(problem, self.sides.problem), "a proof is of the problem that was judged");
        assert!(std::ptr::eq(agreement.sides, self.sides), "an agreement is of the sides that were judged");
        overflow::check(self, agreement.origins.is_some())?;
        Ok(Proof(problem, self.account(&agreement)))
    }

    /// The transformed side's directives whose units differ only in the counters of these `loops`.
    fn directives_over(&self, loops: &BTreeSet<usize>) -> Vec<Location> {
        let (sides, mut verdicts) = (self.sides, BTreeMap::new());
        let body = sides.kernel(Side::Transformed).body();
        // An undefined private value differs from thread to thread, which a parameter cannot.
        let mut private = body.constructs.iter().flat_map(|construct| &construct.private);
        if loops.is_empty() || private.any(|var| sides.own_parameters.transformed.contains(var)) {
            return Vec::new();
        }
        for site in sides.nests.transformed.sites(|node| matches!(node, Node::Unit(_))) {
            let Node::Unit(unit) = site.node else { continue };
            let is_inside =
                |frame: &&Frame| !matches!(frame, Frame::Construct(it) if it.construct == unit.construct);
            let own = site.path.iter().rev().take_while(is_inside);
            let own = own.filter_map(|frame| if let Frame::Loop(it) = frame { Some(it.id) } else { None });
            let is_team = |frame: &Frame| matches!(frame, Frame::Construct(it) if matches!(body[it.construct].kind, ConstructKind::Parallel { .. }));
            // So may any parameter, if the team starts outside the tree.
            let agrees_on_parameters = match body[unit.construct].kind {
                ConstructKind::Simd { .. } | ConstructKind::Ivdep => true,
                ConstructKind::For { .. } => site.path.iter().any(is_team),
                _ => false,
            };
            *verdicts.entry(body[unit.construct].span).or_insert(true) &=
                agrees_on_parameters && own.map(|id| loops.contains(&id)).all_equal_value() == Ok(true);
        }
        let program = sides.program(Side::Transformed);
        verdicts.into_iter().filter(|verdict| verdict.1).map(|(span, _)| program.locate(span)).collect()
    }

    /// Under a reordering, partners end equal if they start so or if their old content is never seen.
    fn same_beginnings(&self) -> Checked {
        let sides = self.sides;
        let statements = IterationSpace::statements(&sides.nests.original, Side::Original);
        let writers = || statements.iter().map(|(space, _)| space);
        let equal: BTreeSet<_> = sides
            .stores
            .transformed
            .keys()
            .filter_map(|&own| sides.partner(own).filter(|&partner| sides.start_equal(partner, own)))
            .collect();
        for (reader, statement) in &statements {
            for (access, _) in
                statement.reads().into_iter().filter(|(access, _)| !equal.contains(&access.store))
            {
                let subject = ("a local is written before it is read", Side::Original, access.span);
                let fault =
                    || Fault::Unwritten(AccessEvent::new(reader, access, false, Some(Family::Second)));
                require_written(self, (Some(reader), access), writers(), subject, fault)?;
            }
        }
        for Pair { original, transformed } in sides.outputs() {
            let are_partners = sides.partner(transformed) == Some(original);
            let is_written = sides.written.original.contains(&original)
                || sides.written.transformed.contains(&transformed);
            if sides.start_equal(original, transformed) && (are_partners || !is_written) {
                continue;
            }
            let last = statements.iter().rfind(|(_, statement)| {
                statement.target.store == original && statement.target.subscripts.is_empty()
            });
            let Some((space, statement)) = last.filter(|_| are_partners) else {
                let span = if let Store::Var(var) = original {
                    sides.program(Side::Original)[var].span
                } else {
                    sides.kernel(Side::Original).function().span
                };
                return Err(Stop::Scope(
                    Side::Original,
                    span,
                    "this output is not written alike on both sides".into(),
                ));
            };
            let subject = ("an output is written", Side::Original, statement.span);
            let fault = || {
                Fault::Unwritten(AccessEvent {
                    counters: Vec::new(),
                    ..AccessEvent::new(space, &statement.target, false, None)
                })
            };
            require_written(self, (None, &statement.target), writers(), subject, fault)?;
        }
        Ok(())
    }

    fn account(&self, agreement: &Agreement) -> Account {
        let sides = self.sides;
        let statements = Side::PAIR.map(|side| IterationSpace::statements(sides.nests.of(side), side));
        let locate = |side, id: usize| sides.program(side).locate(statements.of(side)[id].1.span);
        let count =
            |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        let is_size = |&&var: &&_| {
            statements.original.iter().any(|(space, _)| space.hull().mentions(&Atom::Param(var)))
        };
        let sizes = sides
            .own_parameters
            .original
            .iter()
            .filter(is_size)
            .map(|&var| &sides.program(Side::Original)[var].name)
            .join(", ");
        let sizes = if sizes.is_empty() { sizes } else { format!(", for all {sizes}") };
        let (originals, copies) = (statements.original.len(), statements.transformed.len());

        let exceptions = &self.log.exceptions;
        let mut account = Account {
            size_limit: exceptions.size_limit.get(),
            overflow_cancels: exceptions.cancels.get(),
            ..Account::default()
        };
        account.assumptions.extend(exceptions.limits_arrays.get().then(|| FEW_CELLS.into()));
        account.assumptions.extend(
            exceptions.assumes_no_wrap.get().then(|| "no index wraps around in a 64-bit product".into()),
        );
        if let Some(origins) = &agreement.origins {
            account.lines.push(format!(
                "each instance of the original's {} runs exactly once, in an order that keeps every dependence{sizes}",
                count(originals, "statement")
            ));
            if copies > originals {
                account.lines.push(format!("the transformed side holds them in {copies} copies"));
            }
            for id in 0..originals {
                let own = (0..copies).filter(|&copy| {
                    origins
                        .get(copy)
                        .is_some_and(|origins| origins.iter().any(|origin| origin.statement == id))
                });
                let code = Pair {
                    original: vec![locate(Side::Original, id)],
                    transformed: own.map(|copy| locate(Side::Transformed, copy)).collect(),
                };
                account.pairings.push(Pairing {
                    title: format!("the statement on line {} and its copies", code.original[0].line()),
                    code,
                });
            }
        } else {
            account.lines.push(format!("every output gets its value by the same operations from the same inputs, through other storage{sizes}"));
            let code =
                Side::PAIR.map(|side| (0..statements.of(side).len()).map(|id| locate(side, id)).collect());
            account.pairings.push(Pairing { title: "statements that compute the same values".into(), code });
        }
        if !sides.unread.is_empty() {
            let names = sides.unread.iter().map(|&var| &sides.program(Side::Original)[var].name).join("`, `");
            account
                .lines
                .push(format!("the original's stores to `{names}` are left out, since they reach no output"));
        }
        account.independent = self.directives_over(&agreement.independent);
        account.obligations = self.log.obligations(sides);
        account
    }
}
