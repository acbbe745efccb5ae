//! Orders of growth. An assignment runs at most as often as the product of the lengths of its loops,
//! and a chain of dependences only grows along the loops that carry one.

use std::collections::BTreeSet;

use presv_flow::access::{
    self, Access, ObjectKind, ObstacleKind, Origin, OutOfTime, Promise, Request, Summaries,
};
use presv_ir::cfg::Cfg;
use presv_ir::{Explanation, Expr, FunctionId, InstrKind, Program, Storage, VarId};
use presv_logic::affine::{Affine, Cond, Symbol};
use presv_proof::problem::Rules;
use presv_proof::race::query::{Query, Sharing, Side, System};
use presv_proof::race::rules::Checker;
use rustc_hash::{FxHashMap, FxHashSet};

use super::order::{Order, Size};
use super::steering::steering_variables;
use super::{Bound, Growth};

/// A loop of more iterations than this, plus [`FACTOR`] times the sum of some sizes, outgrows those sizes.
const LONG: i128 = 1 << 30;
const FACTOR: i128 = 1 << 12;
/// The bounds are for sizes from here on, so that code for tiny ones does not count.
const LARGE: i128 = 8;

/// Bounds the work and the span of a function, with all that it calls, where `assumptions` hold.
pub fn growth(program: &Program, function: FunctionId, assumptions: &[Expr], rules: Rules) -> Growth {
    let summaries = Summaries::new(program);
    let is_marked = summaries.summary(function).directives;
    let request =
        Request { everything: true, ..Request::new(function, assumptions, Promise::NoRace, rules.deadline) };
    let [work, span, marked] = access::list(&summaries, request)
        .and_then(|list| {
            let checker = Checker::new(program, &list, Promise::SameResult, rules);
            Counter { checker, steering: steering_variables(program), carries: FxHashMap::default() }.bounds()
        })
        .unwrap_or_else(|OutOfTime| [(); 3].map(|()| Bound::Unknown(Explanation::new("time ran out"))));
    Growth { work, span, span_as_marked: is_marked.then_some(marked) }
}

struct Counter<'a> {
    checker: Checker<'a>,
    steering: FxHashSet<VarId>,
    /// By loop.
    carries: FxHashMap<usize, bool>,
}

impl Counter<'_> {
    /// Of the work, the span, and the span as marked.
    fn bounds(&mut self) -> Result<[Bound; 3], OutOfTime> {
        let (program, list) = (self.checker.program, self.checker.list);
        let obstacle = list
            .obstacles
            .iter()
            .find(|it| it.kind == ObstacleKind::Unmodelled)
            .map(|it| (&it.what[..], it.span));
        let call = list.summarised.map(|span| ("this call is recursive, or too large to follow", span));
        if let Some((what, span)) = obstacle.or(call) {
            let why = Explanation::new(what).label(program.locate(span), "here");
            return Ok([(); 3].map(|()| Bound::Unknown(why.clone())));
        }
        let mut totals = [(); 3].map(|()| Bound::UpperBound(Order::constant()));
        let mut seen = FxHashSet::default();
        for access in &list.accesses {
            if !(access.writes && self.counts(access) && seen.insert((&access.loops, &access.context.path))) {
                continue;
            }
            let mut products = [(); 3].map(|()| Bound::UpperBound(Order::constant()));
            for &id in access.loops.iter() {
                let length = self.length(id, access)?;
                let is_marked = list.units.iter().any(|unit| unit.loops.contains(&id));
                for (product, counts) in products.iter_mut().zip([true, self.carries(id)?, !is_marked]) {
                    if counts {
                        combine(product, &length, Order::times);
                    }
                }
            }
            totals
                .iter_mut()
                .zip(&products)
                .for_each(|(total, product)| combine(total, product, Order::plus));
        }
        Ok(totals)
    }

    /// Does an access touch data, rather than a counter or a temporary?
    fn counts(&self, access: &Access) -> bool {
        match self.checker.list.objects[access.address.object].kind {
            ObjectKind::Variable(var) => {
                !self.steering.contains(&var) && self.checker.program[var].storage != Storage::Temporary
            }
            ObjectKind::World => false,
            _ => true,
        }
    }

    fn carries(&mut self, id: usize) -> Result<bool, OutOfTime> {
        if let Some(&known) = self.carries.get(&id) {
            return Ok(known);
        }
        let (program, list) = (self.checker.program, self.checker.list);
        let found = &list.loops[id];
        let mut own = BTreeSet::new();
        if let Some(body) = &program[found.function].body {
            let blocks = Cfg::new(body)
                .loops()
                .into_iter()
                .filter(|it| it.header == found.header)
                .flat_map(|it| it.blocks);
            let instrs = blocks.flat_map(|block| &body[block].instrs);
            own.extend(
                instrs.filter_map(
                    |instr| if let InstrKind::Declare(var) = instr.kind { Some(var) } else { None },
                ),
            );
        }
        for unit in list.units.iter().filter(|unit| unit.loops.contains(&id)) {
            let directive = list.instances[unit.instance].construct.span;
            for construct in list.instances.iter().map(|it| &it.construct).filter(|it| it.span == directive) {
                own.extend(
                    construct.private.iter().copied().chain(construct.reductions.iter().map(|it| it.var)),
                );
            }
        }
        let mut accesses = self.checker.accesses_in(id);
        accesses.retain(|it| {
            self.counts(it) && list.objects.variable(it.address.object).is_none_or(|var| !own.contains(&var))
        });
        let carries = self.checker.carried(id, &accesses)?.is_some();
        self.carries.insert(id, carries);
        Ok(carries)
    }

    /// How many iterations of one pass through a loop may make an access.
    fn length(&mut self, id: usize, access: &Access) -> Result<Bound, OutOfTime> {
        let (program, list) = (self.checker.program, self.checker.list);
        let found = &list.loops[id];
        let mut query = Query::new(&list.symbols, Sharing::before(found.stamp));
        let gap = query.gap(&found.position, &found.position);
        [Side::First, Side::Second]
            .into_iter()
            .for_each(|side| query.assume(access.context.path.iter().rev(), side));
        let system = query.finish_unbounded().with_inputs_in((LARGE, i64::MAX.into()));
        let mut sizes = system.inputs().to_vec();
        sizes.retain(|size| self.size(size.0).is_some());
        if self.is_bounded(&system, &gap, &sizes)? {
            for position in (0..sizes.len()).rev() {
                let dropped = sizes.remove(position);
                if !self.is_bounded(&system, &gap, &sizes)? {
                    sizes.insert(position, dropped);
                }
            }
            return Ok(Bound::UpperBound(Order::sum_of(
                sizes.iter().filter_map(|size| Some(vec![self.size(size.0)?])),
            )));
        }
        if let Some(order) = self.polynomial_length(id) {
            return Ok(Bound::UpperBound(order));
        }
        let body = program[found.function].body.as_ref();
        let text =
            body.and_then(|body| body.loops.iter().find(|it| it.header == found.header)).map(|it| it.span);
        let span = text.or(body.map(|body| body[found.header].terminator_span)).unwrap_or(access.span);
        let why = Explanation::new("no bound on the length of this loop is known");
        Ok(Bound::Unknown(
            why.label(program.locate(span), "its end does not follow from the sizes by affine reasoning"),
        ))
    }

    fn is_bounded(
        &mut self,
        system: &System,
        gap: &Affine,
        sizes: &[(Symbol, Symbol)],
    ) -> Result<bool, OutOfTime> {
        let allowed =
            sizes.iter().fold(Affine::default(), |sum, size| sum.plus_scaled(&size.1.into(), FACTOR));
        self.checker.oracle.is_impossible(&system.with(Cond::less(&(&allowed + LONG), gap)))
    }

    /// The length of a loop such as `for (i = 0; i < n * n; i++)`.
    fn polynomial_length(&self, id: usize) -> Option<Order> {
        let found = &self.checker.list.loops[id];
        let ((start, step), counter) = (found.progress.as_ref()?, found.position.as_symbol()?);
        found.repeats_if.as_ref()?.iter().find_map(|test| {
            let Cond::AtLeastZero(slack) = test else { return None };
            let (slope, rest) = slack.linear_in(counter)?;
            let at_start = rest.plus_scaled(start, slope);
            let growing = at_start.monomials().map(|(factors, weight)| {
                let sizes = factors.into_iter().map(|factor| self.size(Affine::from(factor).as_symbol()?));
                sizes.collect::<Option<Vec<_>>>().map(|sizes| if weight > 0 { sizes } else { Vec::new() })
            });
            growing
                .collect::<Option<Vec<_>>>()
                .filter(|_| slope.signum() == -step.signum())
                .map(Order::sum_of)
        })
    }

    /// An input by name. A value that is read in goes by the first variable that is assigned it.
    fn size(&self, symbol: Symbol) -> Option<Size> {
        let (program, list) = (self.checker.program, self.checker.list);
        let var = match list.symbols[symbol].origin {
            Origin::Input(var) => var,
            _ => *list.holders.get(&symbol)?,
        };
        Some((var.0, program[var].name.clone()))
    }
}

fn combine(bound: &mut Bound, other: &Bound, operation: fn(&Order, &Order) -> Order) {
    match (&*bound, other) {
        (Bound::UpperBound(a), Bound::UpperBound(b)) => *bound = Bound::UpperBound(operation(a, b)),
        (Bound::UpperBound(_), unknown) => *bound = unknown.clone(),
        (Bound::Unknown(_), _) => {}
    }
}
