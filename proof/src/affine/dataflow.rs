//! Checks that two trees compute the same values, whatever storage the values pass through.
//!
//! It starts from the last content of each output and follows each read back to the write that it
//! sees, comparing operations on the way. A goal is two formulas and the pairs of instances at which
//! they must be equal. A goal that comes round again is assumed, after widening its pairs to their
//! affine hull and proving that instead. Each step goes to an earlier instance or a smaller formula,
//! so the assumptions are an induction.

use presv_flow::nest::{Access, Formula, Operator, Store};
use presv_ir::{BinaryOp, Pair, Scalar, Side, UnaryOp};
use presv_isl::{Map, Set};
use presv_logic::affine::{Atom, Cond, Term};
use presv_logic::sets::{Family, Limit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::matching::{Equations, commutes, leaves, same_operator};
use super::sources::{Step, Steps};
use super::{Checked, Fault, Prover, Stop};

pub(super) fn check(prover: &Prover<'_>) -> Checked {
    let parameters = super::sources::parameters(prover);
    let steps = |side| Steps::new(prover, side, &parameters);
    let steps = Pair { original: steps(Side::PAIR.original)?, transformed: steps(Side::PAIR.transformed)? };
    let mut carriers = FxHashSet::default();
    while let Some(step) = steps.transformed.all.iter().find(|step| {
        !carriers.contains(&step.target.store) && may_not_fit(&step.value, &|store| carriers.contains(&store))
    }) {
        carriers.insert(step.target.store);
    }
    let mut search = Search { prover, carriers, steps: &steps, table: Table::default(), open: Vec::new() };
    for (original, transformed) in steps.original.outputs().zip(steps.transformed.outputs()) {
        let ends = Pair { original: Operand::whole(original), transformed: Operand::whole(transformed) };
        search.equal(ends, &original.domain.identity()?, true)?;
    }
    search.no_new_trap()
}

/// A part of a step's value.
#[derive(Clone, Copy)]
struct Operand<'a> {
    step: &'a Step<'a>,
    formula: &'a Formula,
    /// Is it evaluated in each instance of the step?
    certain: bool,
}

impl<'a> Operand<'a> {
    fn whole(step: &'a Step<'a>) -> Operand<'a> {
        Operand { step, formula: &step.value, certain: true }
    }
}

/// Formulas are told apart by their addresses.
type Key = *const Formula;

#[derive(Clone, Default)]
struct Table {
    /// The pairs of instances at which two formulas are proved or assumed to be equal.
    equal: FxHashMap<(Key, Key), Map>,
    /// The instances at which an operation of the transformed side traps only if the original does.
    harmless: FxHashMap<Key, Set>,
}

struct Search<'a> {
    prover: &'a Prover<'a>,
    steps: &'a Pair<Steps<'a>>,
    /// The transformed side's stores that may hold a value that has overflowed.
    carriers: FxHashSet<Store>,
    table: Table,
    /// The goals whose proofs are under way.
    open: Vec<(Key, Key)>,
}

impl<'a> Search<'a> {
    /// `in_step` says that the original evaluates its operand whenever the transformed side does.
    fn equal(&mut self, goal: Pair<Operand<'a>>, pairs: &Map, in_step: bool) -> Checked {
        let Pair { original, transformed } = goal;
        let mut pairs = pairs.clone();
        if let Formula::Load(access) = original.formula {
            let sources = self.steps.original.sources(original.step, access)?;
            for (source, map) in &sources.written {
                let earlier = Operand::whole(&self.steps.original.all[*source]);
                self.follow(Pair { original: earlier, transformed }, &pairs.apply_domain(map)?, true)?;
            }
            pairs = pairs.intersect_domain(&sources.unwritten)?;
        }
        if pairs.is_empty()? {
            return Ok(());
        }
        if let Formula::Load(access) = transformed.formula {
            let sources = self.steps.transformed.sources(transformed.step, access)?;
            for (source, map) in &sources.written {
                let earlier = Operand::whole(&self.steps.transformed.all[*source]);
                self.follow(
                    Pair { original, transformed: earlier },
                    &pairs.apply_range(map)?,
                    original.certain,
                )?;
            }
            pairs = pairs.intersect_range(&sources.unwritten)?;
            if pairs.is_empty()? {
                return Ok(());
            }
        }
        if let Some(equations) = self.leaves(original.formula, transformed.formula) {
            return self.require(goal, &pairs, Some(equations));
        }
        match (original.formula, transformed.formula) {
            (Formula::Apply(own, ty, originals), Formula::Apply(other, other_ty, copies))
                if same_operator(self.prover.sides, own, other)
                    && ty == other_ty
                    && originals.len() == copies.len() =>
            {
                self.operands(goal, own, [originals, copies], &pairs, in_step)?;
                if in_step && (may_overflow(transformed.formula) || self.may_trap(transformed.formula)) {
                    let (key, more) = (transformed.formula as Key, pairs.range()?);
                    let all =
                        self.table.harmless.get(&key).map_or(Ok(more.clone()), |known| known.union(&more))?;
                    self.table.harmless.insert(key, all);
                }
                Ok(())
            }
            _ => self.require(goal, &pairs, None),
        }
    }

    fn operands(
        &mut self,
        goal: Pair<Operand<'a>>,
        operator: &Operator,
        [originals, copies]: [&'a [Formula]; 2],
        pairs: &Map,
        in_step: bool,
    ) -> Checked {
        let part = |whole: Operand<'a>, formula, position| Operand {
            formula,
            certain: whole.certain && !operator.is_lazy_in(position),
            ..whole
        };
        let compare = |this: &mut Self, is_swapped: bool| {
            (0..originals.len()).try_for_each(|at| {
                let copy = &copies[if is_swapped { copies.len() - 1 - at } else { at }];
                let goal = Pair {
                    original: part(goal.original, &originals[at], at),
                    transformed: part(goal.transformed, copy, at),
                };
                this.equal(goal, pairs, in_step)
            })
        };
        if !commutes(operator)
            || !originals
                .iter()
                .zip(copies.iter().rev())
                .all(|(original, copy)| self.may_match(original, copy))
        {
            return compare(self, false);
        }
        if !originals.iter().zip(copies).all(|(original, copy)| self.may_match(original, copy)) {
            return compare(self, true);
        }
        let (table, open) = (self.table.clone(), self.open.len());
        match compare(self, false) {
            Err(failure @ Stop::Failed(_)) => {
                self.table = table;
                self.open.truncate(open);
                compare(self, true).map_err(|other| {
                    if matches!(other, Stop::Limit(Limit::Deadline)) { other } else { failure }
                })
            }
            outcome => outcome,
        }
    }

    /// Proves a goal that a read has led to, unless it is known.
    fn follow(&mut self, goal: Pair<Operand<'a>>, pairs: &Map, in_step: bool) -> Checked {
        const MAX_OPEN: usize = 1000;
        if pairs.is_empty()? {
            return Ok(());
        }
        if self.open.len() > MAX_OPEN {
            return Err(Limit::Size.into());
        }
        let key = (goal.original.formula as Key, goal.transformed.formula as Key);
        let (mut pairs, mut all) = (pairs.coalesce()?, pairs.clone());
        if let Some(known) = self.table.equal.get(&key) {
            if pairs.is_subset(known)? {
                let subject = (
                    "the values that are assumed equal are among those proved so",
                    Side::Transformed,
                    goal.transformed.step.span,
                );
                let text = |map: &Map| map.wrap().and_then(|set| set.to_text()).unwrap_or_default();
                self.prover.record(subject, "subset", || format!("{} ; {}", text(&pairs), text(known)));
                return Ok(());
            }
            all = known.union(&pairs)?.coalesce()?;
            if self.open.contains(&key) {
                let hull = Map::from_basic_map(&all.affine_hull()?)?;
                all = hull
                    .intersect_domain(&goal.original.step.domain)?
                    .intersect_range(&goal.transformed.step.domain)?;
                pairs = all.clone();
            }
        }
        self.table.equal.insert(key, all);
        self.open.push(key);
        self.equal(goal, &pairs, in_step)?;
        self.open.pop();
        Ok(())
    }

    /// What must be equal for two formulas to be, when their reads see what the cells held at entry.
    fn leaves(&self, original: &Formula, copy: &Formula) -> Option<Equations> {
        let sides = self.prover.sides;
        let parameter = |side, access: &Access| match access.store {
            Store::Var(var)
                if access.subscripts.is_empty() && sides.parameters.contains(&sides.parameter(side, var)) =>
            {
                Some(Formula::Index(Term::atom(Atom::Param(sides.parameter(side, var))), access.ty))
            }
            _ => None,
        };
        match (original, copy) {
            (Formula::Load(own), Formula::Load(other)) => {
                let is_alike = sides.start_equal(own.store, other.store)
                    && own.ty == other.ty
                    && own.subscripts.len() == other.subscripts.len();
                let is_cut_alike = own.subscripts.is_empty() || sides.partner(other.store) == Some(own.store);
                (is_alike && is_cut_alike)
                    .then(|| own.subscripts.iter().cloned().zip(other.subscripts.iter().cloned()).collect())
            }
            (Formula::Load(own), _) => leaves(&parameter(Side::Original, own)?, copy),
            (_, Formula::Load(other)) => leaves(original, &parameter(Side::Transformed, other)?),
            _ => leaves(original, copy),
        }
    }

    /// The equations must hold at the pairs. Without equations there must be no pairs.
    fn require(&self, goal: Pair<Operand<'a>>, pairs: &Map, equations: Option<Equations>) -> Checked {
        let equal = |(own, other): (Term, Term)| {
            Cond::equal(
                &own.substitute(&Family::First.for_counters()),
                &other.substitute(&Family::Second.for_counters()),
            )
        };
        let holds = equations.map_or(Cond::FALSE, |equations| Cond::all(equations.into_iter().map(equal)));
        if holds == Cond::TRUE {
            return Ok(());
        }
        let (original, transformed) = (goal.original.step, goal.transformed.step);
        let firsts = (0..original.depth).map(|position| Family::First.atom(position));
        let layout = self
            .steps
            .original
            .layout(firsts.chain((0..transformed.depth).map(|position| Family::Second.atom(position))));
        let subject = ("the two statements give the same value", Side::Transformed, transformed.span);
        let fault = || Fault::Values(original.event(Family::First), transformed.event(Family::Second));
        let pieces = layout.polyhedra(&pairs.wrap()?.flatten()?)?;
        pieces.iter().try_for_each(|piece| self.prover.require(&holds, &[piece], subject, fault))
    }

    /// A quick look that spares trying both orders of operands.
    fn may_match(&self, original: &Formula, copy: &Formula) -> bool {
        let sides = self.prover.sides;
        let is_written = |side, formula: &Formula| matches!(formula, Formula::Load(access) if sides.written.of(side).contains(&access.store));
        match (original, copy) {
            _ if is_written(Side::Original, original) || is_written(Side::Transformed, copy) => true,
            _ if self.leaves(original, copy).is_some() => true,
            (Formula::Apply(own, ..), Formula::Apply(other, ..)) => same_operator(sides, own, other),
            _ => false,
        }
    }

    /// An operation that may trap must, in all its instances, be one that the original makes too.
    fn no_new_trap(&self) -> Checked {
        for step in &self.steps.transformed.all {
            let mut risks = Vec::new();
            step.value.walk(true, &mut |part, _| {
                risks.extend((may_overflow(part) || self.may_trap(part)).then_some(part))
            });
            for risk in risks {
                let rest = self
                    .table
                    .harmless
                    .get(&(risk as Key))
                    .map_or(Ok(step.domain.clone()), |known| step.domain.subtract(known))?;
                if !self.may_trap(risk) {
                    let cancels = &self.prover.log.exceptions.cancels;
                    cancels.set(cancels.get() || !rest.is_empty()?);
                    continue;
                }
                let subject =
                    ("no operation traps that the original does not make", Side::Transformed, step.span);
                for piece in
                    self.steps.transformed.layout(super::spaces::counters(step.depth)).polyhedra(&rest)?
                {
                    self.prover.forbid(&[&piece], subject, || Fault::Trap(step.span))?;
                }
            }
        }
        Ok(())
    }
}

/// Is it a signed `+`, `-` or `*`?
fn may_overflow(formula: &Formula) -> bool {
    use BinaryOp::{Add, Mul, Sub};
    matches!(formula, Formula::Apply(Operator::Binary(Add | Sub | Mul) | Operator::Unary(UnaryOp::Neg), ty, _) if ty.is_signed())
}

/// May a value of the transformed side be one that has overflowed, given which stores may hold one?
fn may_not_fit(formula: &Formula, carries: &dyn Fn(Store) -> bool) -> bool {
    formula.ty().is_signed()
        && match formula {
            Formula::Index(term, _) => term.as_constant().is_none(),
            Formula::Load(access) => carries(access.store),
            Formula::Apply(Operator::Select, _, operands) => {
                operands.iter().any(|arm| may_not_fit(arm, carries))
            }
            _ => may_overflow(formula),
        }
}

impl Search<'_> {
    fn may_trap(&self, formula: &Formula) -> bool {
        use BinaryOp::*;
        let Formula::Apply(operator, ty, operands) = formula else { return false };
        let second = operands.get(1).and_then(|operand| {
            if let Formula::Index(term, _) = operand { term.as_constant() } else { None }
        });
        let is_strict = self.prover.sides.problem.rules.strict_overflow;
        // A converted index has a check of its own.
        let is_checked =
            |operand: &Formula| *operator == Operator::Cast && matches!(operand, Formula::Index(..));
        match operator {
            Operator::Select => false,
            _ if may_overflow(formula) => is_strict,
            _ if !is_strict
                && operands.iter().any(|operand| {
                    may_not_fit(operand, &|store| self.carriers.contains(&store)) && !is_checked(operand)
                }) =>
            {
                true
            }
            Operator::Lookup(_) | Operator::Unary(UnaryOp::Assume) => true,
            Operator::Cast => operands[0].ty().is_floating() && ty.is_integer() && *ty != Scalar::Bool,
            Operator::Binary(Div | Rem) => {
                ty.is_integer() && second.is_none_or(|divisor| divisor == 0 || divisor == -1)
            }
            Operator::Binary(Shl | Shr) => {
                second.is_none_or(|count| !(0..i128::from(ty.size() * 8)).contains(&count))
            }
            Operator::Unary(UnaryOp::Abs) => ty.is_signed(),
            _ => false,
        }
    }
}
