//! Proves that integers fit their types, with a limit on the sizes where that is needed and allowed.
//!
//! Intervals over the loop bounds settle most checks and find the limit. The rest go to the solver,
//! and those with products are compared with what the original computes ([`super::magnitudes`]).

use presv_flow::nest::{Check, CheckKind, Node, Store};
use presv_flow::sizes::MOST_CELLS;
use presv_ir::{BinaryOp, Side, VarId};
use presv_logic::affine::{Affine, Atom, Cond, Intervals};
use presv_logic::sets::{Constraint, Limit, Polyhedron};
use presv_logic::term::Range;
use rustc_hash::FxHashSet;

use super::{Checked, Fault, IterationSpace, Prover, Stop, magnitudes};

/// The questions that are spent on doing without an exception.
const BUDGET: u64 = 4000;

/// The transformed side has no new overflow, given that it agrees with the original on exact integers.
/// In a reordering, each subscript has the value of one of the original's.
pub(super) fn check(prover: &Prover<'_>, is_reordering: bool) -> Checked {
    let (sides, exceptions) = (prover.sides, &prover.log.exceptions);
    let mut subscripts = FxHashSet::default();
    for node in &sides.nests.original.body {
        node.walk(&mut |node| {
            if let Node::Check(Check { kind: CheckKind::Subscript(array), or_fits: Some((_, ty)), .. }) = node
            {
                subscripts.insert((Store::Var(*array), *ty));
            }
        });
    }
    let is_inherited = |array: VarId, check: &Check| {
        let Some((partner, (_, own))) = sides.partner(Store::Var(array)).zip(check.or_fits.as_ref()) else {
            return false;
        };
        is_reordering && subscripts.iter().all(|&(store, ty)| store != partner || own.holds(ty))
    };
    require(prover, Side::Transformed, &|check| match check.kind {
        CheckKind::Subscript(array) => !is_inherited(array, check),
        kind => kind == CheckKind::Overflow,
    })?;
    for side in Side::BOTH {
        let holds = is_proved(prover, || require(prover, side, &|check| check.kind == CheckKind::Assumed))?;
        exceptions.assumes_no_wrap.set(exceptions.assumes_no_wrap.get() || !holds);
    }

    let kernel = sides.kernel(Side::Transformed);
    let regroups = kernel.body().constructs.iter().flat_map(|it| &it.reductions).any(|reduction| {
        matches!(reduction.op, BinaryOp::Add | BinaryOp::Mul)
            && kernel.program()[reduction.var].cell_type().is_some_and(|ty| ty.is_signed())
    });
    let fits = || {
        let wanted = |check: &Check| check.kind == CheckKind::Cancelling;
        match exceptions.size_limit.get() {
            Some(_) => require(prover, Side::Transformed, &wanted),
            None => unsettled(prover, Side::Transformed, &wanted, None)
                .iter()
                .try_for_each(|it| prove(prover, it, None, false)),
        }
    };
    let cancels = exceptions.cancels.get() || regroups || !is_proved(prover, fits)?;
    exceptions.cancels.set(cancels && !sides.problem.rules.strict_overflow);
    Ok(())
}

/// Proves the `wanted` checks of one side, and lowers the limit on sizes as far as they need.
pub(super) fn require(prover: &Prover<'_>, side: Side, wanted: &dyn Fn(&Check) -> bool) -> Checked {
    let (sizes, exceptions) = (&prover.sides.sizes, &prover.log.exceptions);
    let mut spaces = unsettled(prover, side, wanted, exceptions.size_limit.get());
    if sizes.are_absent() {
        return spaces.iter().try_for_each(|space| prove(prover, space, None, false));
    }
    if exceptions.size_limit.get().is_none() {
        let mut proved = 0;
        is_proved(prover, || {
            spaces.iter().try_for_each(|space| prove(prover, space, None, false).map(|()| proved += 1))
        })?;
        spaces.drain(..proved);
    }
    if spaces.is_empty() {
        return Ok(());
    }

    let hard = beyond_intervals(prover, side, wanted, Some(sizes.least));
    let (hard, easy): (Vec<_>, Vec<_>) =
        spaces.iter().partition(|space| hard.contains(&address(space.site.node)));
    if !easy.is_empty() {
        let settles = |limit| {
            let open = beyond_intervals(prover, side, wanted, Some(limit));
            Ok::<_, Limit>(easy.iter().all(|space| !open.contains(&address(space.site.node))))
        };
        exceptions
            .size_limit
            .set(Some(sizes.largest(exceptions.size_limit.get(), settles)?.unwrap_or(sizes.least)));
    }
    hard.into_iter().try_for_each(|space| prove_for_limited_sizes(prover, space))
}

fn prove_for_limited_sizes(prover: &Prover<'_>, space: &IterationSpace<'_>) -> Checked {
    let (sizes, exceptions) = (&prover.sides.sizes, &prover.log.exceptions);
    let holds = |limit, arrays| match prover.log.attempt(|| prove(prover, space, limit, arrays)) {
        Err(Stop::Failed(_)) => Ok(false),
        outcome => outcome.map(|()| true),
    };
    let present = exceptions.size_limit.get();
    if present.is_none() && holds(None, false)? {
        return Ok(());
    }
    for arrays in [false, true] {
        let top = present.into_iter().chain(arrays.then_some(MOST_CELLS)).min();
        if let limit @ Some(_) = sizes.largest(top, |limit| holds(Some(limit), arrays))? {
            exceptions.size_limit.set(limit);
            exceptions.limits_arrays.set(exceptions.limits_arrays.get() || arrays);
            return Ok(());
        }
    }
    // It fails at sizes that no limit may leave out.
    prove(prover, space, Some(sizes.least), false)
}

/// Runs work whose failure costs only an exception. If it fails, the limit is as it was.
fn is_proved(prover: &Prover<'_>, work: impl FnOnce() -> Checked) -> Checked<bool> {
    let (exceptions, before) = (&prover.log.exceptions, prover.log.exceptions.clone());
    match prover.solver.within_budget(BUDGET, work) {
        Ok(()) => Ok(true),
        Err(late @ Stop::Limit(Limit::Deadline)) => Err(late),
        Err(_) => {
            exceptions.size_limit.set(before.size_limit.get());
            exceptions.limits_arrays.set(before.limits_arrays.get());
            Ok(false)
        }
    }
}

/// Proves one check for sizes up to the limit, and with `arrays` for arrays of few cells.
fn prove(prover: &Prover<'_>, space: &IterationSpace<'_>, limit: Option<u64>, arrays: bool) -> Checked {
    let Node::Check(check) = space.site.node else { return Ok(()) };
    let claim = match check.kind {
        CheckKind::Exact | CheckKind::Assumed => "no index wraps, and each counter meets its bound",
        _ => "no index overflows",
    };
    let (subject, fault) =
        ((claim, space.side, check.span), || Fault::Check(space.side, check.kind, check.span));
    let ends = prover.sides.size_parameters.iter().flat_map(|&size| [1, -1].map(|sign| (size, sign)));
    let within = Polyhedron::new(ends.filter_map(|(size, sign)| {
        Some(Constraint::at_least_zero(Affine::from(Atom::Param(size)).scaled(sign) + i128::from(limit?)))
    }));
    match &check.or_fits {
        Some((term, ty))
            if space.side == Side::Transformed
                && (arrays || term.has(&mut magnitudes::is_varying_product)) =>
        {
            let reached = Cond::all([space.domain().clone(), check.holds.negated()]);
            // Where no larger integer is known, this one may still be small.
            magnitudes::require_fit(prover, (term, *ty), (&reached, &within), arrays, subject, &fault)
                .map_err(|stop| if matches!(stop, Stop::Failed(_)) { fault().without_points() } else { stop })
        }
        _ => prover.require_within(&check.condition(), space, &within, subject, fault),
    }
}

/// The spaces of the `wanted` checks that intervals do not settle.
fn unsettled<'a>(
    prover: &Prover<'a>,
    side: Side,
    wanted: &dyn Fn(&Check) -> bool,
    limit: Option<u64>,
) -> Vec<IterationSpace<'a>> {
    let open = beyond_intervals(prover, side, wanted, limit);
    if open.is_empty() {
        return Vec::new();
    }
    IterationSpace::list(prover.sides.nests.of(side), side, |node| open.contains(&address(node)))
}

fn beyond_intervals(
    prover: &Prover<'_>,
    side: Side,
    wanted: &dyn Fn(&Check) -> bool,
    limit: Option<u64>,
) -> FxHashSet<*const Node> {
    let (sides, mut known, mut open) = (prover.sides, Intervals::default(), FxHashSet::default());
    for &parameter in &sides.parameters {
        known.narrow(&Atom::Param(parameter), sides.type_of(parameter).map_or(Range::ALL, Range::of));
        if let Some(limit) = limit.map(i128::from).filter(|_| sides.size_parameters.contains(&parameter)) {
            known.narrow(&Atom::Param(parameter), Range::new(-limit, limit));
        }
    }
    let facts = prover.known.constraints.iter().flat_map(Constraint::halves);
    facts.for_each(|fact| known.assume(&Cond::AtLeastZero(fact.form)));
    sift(&sides.nests.of(side).body, &known, wanted, &mut open);
    open
}

fn sift(
    nodes: &[Node],
    known: &Intervals,
    wanted: &dyn Fn(&Check) -> bool,
    open: &mut FxHashSet<*const Node>,
) {
    let under = |narrow: &dyn Fn(&mut Intervals)| {
        let mut inside = known.clone();
        narrow(&mut inside);
        inside
    };
    for node in nodes {
        match node {
            Node::Check(check) if wanted(check) => {
                let fits = |known: &Intervals| {
                    let range =
                        check.or_fits.as_ref().and_then(|(term, ty)| Some((known.of(term), ty.range()?)));
                    range.is_some_and(|(range, (low, high))| range.within(low, high))
                };
                let fits_unless_excused =
                    || check.or_fits.is_some() && fits(&under(&|it| it.assume(&check.holds.negated())));
                if !fits(known) && !known.implies(&check.holds) && !fits_unless_excused() {
                    open.insert(address(node));
                }
            }
            Node::Loop(inner) => sift(
                &inner.body,
                &under(&|it| it.enter(&Atom::Counter(inner.depth), &inner.range)),
                wanted,
                open,
            ),
            Node::If(branch) => {
                sift(&branch.then, &under(&|it| it.assume(&branch.condition)), wanted, open);
                if !branch.otherwise.is_empty() {
                    sift(
                        &branch.otherwise,
                        &under(&|it| it.assume(&branch.condition.negated())),
                        wanted,
                        open,
                    );
                }
            }
            Node::Construct(claim) => sift(&claim.body, known, wanted, open),
            Node::Unit(unit) => sift(&unit.body, known, wanted, open),
            _ => {}
        }
    }
}

fn address(node: &Node) -> *const Node {
    node
}
