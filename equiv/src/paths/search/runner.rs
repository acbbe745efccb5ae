//! Runs an outline on concrete values, and keeps what each pass of each loop saw.

use std::rc::Rc;

use presv_ir::Trap;
use presv_logic::term::{Op, Term, Terms, Val, mix};
use presv_proof::paths::outline::{EventKind, Hazard, Outline, Path, Piece, PieceId, Run};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_PASSES_OF_A_LOOP: usize = 300;
/// The terms that one side may evaluate on one input.
const FUEL: usize = 40_000;
/// The most values of a pass that are kept, beyond its parameters.
const MOST_PROBES: usize = 120;

pub struct Sample {
    pub seed: u64,
    pub inputs: FxHashMap<Term, Val>,
    pub outermost: Vec<Rc<Trace>>,
    /// Did both sides run to their ends? If not, it cannot tell what is left after an induction.
    pub is_complete: bool,
}

/// One execution of a piece.
pub struct Trace {
    pub piece: PieceId,
    pub passes: Vec<Pass>,
    /// Was the last pass seen to leave?
    pub has_ended: bool,
    /// Once it has ended, the passes that did more than test and leave.
    pub trips: usize,
}

pub struct Pass {
    /// Of [`probes`].
    pub values: Vec<Val>,
    pub inner: Vec<Rc<Trace>>,
}

impl Pass {
    pub fn inner_trips(&self) -> usize {
        self.inner.iter().map(|trace| trace.trips).sum()
    }
}

/// Does a pass that leaves change nothing, as in a `while` loop?
pub fn leaves_at_once(terms: &Terms, piece: &Piece) -> bool {
    let is_kept =
        |&result: &Term| terms.is_choice(result) || piece.params.iter().any(|param| param.symbol == result);
    let is_tested = |path: &Path| {
        let tested = terms.subterms(&[path.again]);
        piece.params.iter().zip(&path.next).all(|(param, next)| {
            *next == param.symbol || !tested.contains(next) || terms.args(*next).is_empty()
        })
    };
    piece
        .path
        .as_ref()
        .is_some_and(|path| path.results.iter().all(is_kept) && (!path.results.is_empty() || is_tested(path)))
}

/// A loop's parameters, then terms of its pass that follow from them alone.
pub fn probes(terms: &Terms, outline: &Outline, id: PieceId) -> Vec<Term> {
    let mut probes: Vec<_> = outline[id].params.iter().map(|param| param.symbol).collect();
    let Some(path) = &outline[id].path else { return probes };
    let results = path.runs().flat_map(|(_, run)| &outline[run.piece].results).map(|result| result.symbol);
    let mut later: rustc_hash::FxHashSet<_> =
        results.chain(path.undefined.iter().map(|it| it.symbol)).collect();
    let mut inner = Vec::new();
    for term in terms.subterms(&path.terms()) {
        if terms.args(term).iter().any(|arg| later.contains(arg)) {
            later.insert(term);
        } else if !terms.args(term).is_empty() && !matches!(terms.op(term), Op::Fits(_)) {
            inner.push(term);
        }
    }
    probes.extend(inner.into_iter().take(MOST_PROBES));
    probes
}

/// The value of a term whose symbols are `known`, or else arbitrary.
pub fn evaluate(terms: &Terms, order: &[Term], seed: u64, known: impl Fn(Term) -> Option<Val>) -> Val {
    let mut values = Vec::<Val>::with_capacity(order.len());
    for &term in order {
        let value = terms.is_symbol(term).then(|| known(term)).flatten().unwrap_or_else(|| {
            let slot = |arg: &Term| &values[order.partition_point(|other| other < arg)];
            terms.evaluate(term, &terms.args(term).iter().map(slot).collect::<SmallVec<[_; 4]>>(), seed)
        });
        values.push(value);
    }
    values.pop().unwrap_or(Val::Int(0))
}

/// A path's terms in an order in which they can be evaluated.
struct Plan {
    order: Vec<Term>,
    sources: Vec<Source>,
    probes: Vec<usize>,
    leaves_at_once: bool,
}

enum Source {
    Param(usize),
    /// The position of a run among the path's runs, and of a result among the run's.
    Result(usize, usize),
    Operands(SmallVec<[u32; 4]>),
}

impl Plan {
    fn slot(&self, term: Term) -> usize {
        self.order.partition_point(|&other| other < term)
    }
}

pub struct Runner<'a> {
    terms: &'a Terms,
    outline: &'a Outline,
    plans: FxHashMap<PieceId, Rc<Plan>>,
    /// At zero, nothing more of this side can be known.
    fuel: usize,
    /// How many terms it has evaluated.
    pub work: usize,
}

impl<'a> Runner<'a> {
    pub fn new(terms: &'a Terms, outline: &'a Outline) -> Runner<'a> {
        Runner { terms, outline, plans: FxHashMap::default(), fuel: 0, work: 0 }
    }

    pub fn sample(&mut self, functions: [PieceId; 2], seed: u64, inputs: FxHashMap<Term, Val>) -> Sample {
        let mut sample = Sample { seed, inputs, outermost: Vec::new(), is_complete: true };
        for function in functions {
            self.fuel = FUEL + 2 * self.plan(function).order.len();
            let (trace, _) = self.run(&sample, function, Vec::new());
            sample.is_complete &= trace.has_ended;
            sample.outermost.extend(trace.passes.into_iter().flat_map(|pass| pass.inner));
        }
        sample
    }

    fn plan(&mut self, id: PieceId) -> Rc<Plan> {
        let (terms, outline) = (self.terms, self.outline);
        let make = || {
            let piece = &outline[id];
            let probes = if piece.params.is_empty() { Vec::new() } else { probes(terms, outline, id) };
            let order = terms.subterms(
                &piece.path.iter().flat_map(|path| path.terms()).chain(probes.clone()).collect::<Vec<_>>(),
            );
            let mut plan = Plan {
                order,
                sources: Vec::new(),
                probes: Vec::new(),
                leaves_at_once: leaves_at_once(terms, piece),
            };
            let operands = |&term: &Term| {
                Source::Operands(terms.args(term).iter().map(|&arg| plan.slot(arg) as u32).collect())
            };
            let mut sources: Vec<_> = plan.order.iter().map(operands).collect();
            let mut set = |symbol: Term, source| {
                plan.order.binary_search(&symbol).map(|slot| sources[slot] = source).unwrap_or(())
            };
            piece.params.iter().enumerate().for_each(|(at, param)| set(param.symbol, Source::Param(at)));
            for (position, (_, run)) in piece.path.iter().flat_map(|path| path.runs()).enumerate() {
                let results = outline[run.piece].results.iter().enumerate();
                results.for_each(|(at, result)| set(result.symbol, Source::Result(position, at)));
            }
            (plan.sources, plan.probes) = (sources, probes.iter().map(|&probe| plan.slot(probe)).collect());
            Rc::new(plan)
        };
        self.plans.entry(id).or_insert_with(make).clone()
    }

    /// The trace, and the results. A region without a path changes each variable in a way that
    /// depends only on what it held, so that what was equal before is equal after.
    fn run(&mut self, sample: &Sample, id: PieceId, mut args: Vec<Val>) -> (Trace, Vec<Val>) {
        let (piece, plan) = (&self.outline[id], self.plan(id));
        let mut trace = Trace { piece: id, passes: Vec::new(), has_ended: false, trips: 0 };
        while let Some(path) =
            piece.path.as_ref().filter(|_| self.fuel > 0 && trace.passes.len() < MOST_PASSES_OF_A_LOOP)
        {
            let (values, inner) = self.pass(sample, &plan, path, &args);
            trace
                .passes
                .push(Pass { values: plan.probes.iter().map(|&slot| values[slot].clone()).collect(), inner });
            let value = |&term: &Term| values[plan.slot(term)].clone();
            let overflows = path.events.iter().any(|event| match event.kind {
                EventKind::Defined { claim, hazard: Hazard::Trap(Trap::Overflow | Trap::DivisionByZero) } => {
                    value(&event.guard).is_true() && !value(&claim).is_true()
                }
                _ => false,
            });
            self.work += plan.order.len();
            self.fuel = if overflows { 0 } else { self.fuel.saturating_sub(plan.order.len()) };
            if self.fuel > 0 && !value(&path.again).is_true() {
                (trace.has_ended, trace.trips) =
                    (true, trace.passes.len() - usize::from(plan.leaves_at_once));
                return (trace, path.results.iter().map(value).collect());
            }
            args = path.next.iter().map(value).collect();
        }
        match piece.path {
            Some(_) => self.fuel = 0,
            None => trace.passes.push(Pass { values: Vec::new(), inner: Vec::new() }),
        }
        (trace, self.arbitrary_results(id, &args))
    }

    fn arbitrary_results(&self, id: PieceId, args: &[Val]) -> Vec<Val> {
        let piece = &self.outline[id];
        let results = piece.results.iter().map(|result| {
            let before =
                piece.params.iter().position(|param| param.holds == result.holds).and_then(|at| args.get(at));
            Val::arbitrary(self.terms.sort(result.symbol), self.terms.range(result.symbol), mix(before))
        });
        results.collect()
    }

    fn pass(
        &mut self,
        sample: &Sample,
        plan: &Plan,
        path: &Path,
        args: &[Val],
    ) -> (Vec<Val>, Vec<Rc<Trace>>) {
        let runs: Vec<(Term, &Run)> = path.runs().map(|(event, run)| (event.guard, run)).collect();
        let (mut results, mut inner) = (vec![None; runs.len()], Vec::new());
        let mut values = Vec::<Val>::with_capacity(plan.order.len());
        let mut take = |this: &mut Self, position: usize, values: &[Val]| -> Vec<Val> {
            let (guard, run) = runs[position];
            let value = |&term: &Term| values.get(plan.slot(term)).cloned().unwrap_or(Val::Int(0));
            if !value(&guard).is_true() {
                return this.arbitrary_results(run.piece, &[]);
            }
            let (trace, results) = this.run(sample, run.piece, run.args.iter().map(value).collect());
            inner.push(Rc::new(trace));
            results
        };
        for (&term, source) in plan.order.iter().zip(&plan.sources) {
            let value = match source {
                Source::Param(at) => args[*at].clone(),
                &Source::Result(run, at) => {
                    results[run].get_or_insert_with(|| take(self, run, &values))[at].clone()
                }
                Source::Operands(slots) => {
                    slots.is_empty().then(|| sample.inputs.get(&term).cloned()).flatten().unwrap_or_else(
                        || {
                            let operands: SmallVec<[_; 4]> =
                                slots.iter().map(|&slot| &values[slot as usize]).collect();
                            self.terms.evaluate(term, &operands, sample.seed)
                        },
                    )
                }
            };
            values.push(value);
        }
        (0..runs.len()).filter(|&run| results[run].is_none()).for_each(|run| drop(take(self, run, &values)));
        (values, inner)
    }
}
