//! Runs of both outlines on small inputs, and where each cursor stands in them.

use std::rc::Rc;

use presv_ir::{Scalar, Side, Trap, Type};
use presv_logic::smt::Fact;
use presv_logic::term::{Op, Sort, Term, Terms, Val, mix};
use presv_proof::paths::checker::RunId;
use presv_proof::paths::outline::{EventKind, Hazard, Outline, Path, PieceId, Run};
use presv_proof::paths::setting::Setting;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::align::leaves_at_once;
use super::{Attempt, Search};
use presv_proof::paths::satisfy::scalar_inputs;

const SAMPLES: usize = 28;
/// Inputs that the assumptions exclude do not count, up to this many tries in all.
const TRIES: u64 = 400;
const MOST_PASSES_OF_A_LOOP: usize = 300;
/// The terms that one side may evaluate on one input.
const FUEL: usize = 40_000;
/// The most values of a pass that are kept, beyond its parameters.
const MOST_PROBES: usize = 120;

/// Something that was done to the cursors.
pub enum Move {
    Begin(Vec<(RunId, PieceId)>),
    /// With the cursors that the pass made.
    Unfold(RunId, Vec<(RunId, PieceId)>),
    /// With the passes that each member takes in a step.
    Open(Vec<(RunId, usize)>),
    /// With the members that were rewound.
    Close(Vec<RunId>),
    /// Two regions ran to their ends together.
    Pair([RunId; 2]),
}

pub struct Sample {
    pub seed: u64,
    pub inputs: FxHashMap<Term, Val>,
    outermost: Vec<Rc<Trace>>,
    /// Did both sides run to their ends? If not, it cannot tell what is left after an induction.
    is_complete: bool,
}

/// One execution of a piece.
pub struct Trace {
    piece: PieceId,
    pub passes: Vec<Pass>,
    /// Was the last pass seen to leave?
    pub has_ended: bool,
    /// Once it has ended, the passes that did more than test and leave.
    pub trips: usize,
}

pub struct Pass {
    /// Of [`probes`].
    pub values: Vec<Val>,
    inner: Vec<Rc<Trace>>,
}

/// A trace, and the pass that comes next.
pub type TracePoint = (Rc<Trace>, usize);

impl Pass {
    pub fn inner_trips(&self) -> usize {
        self.inner.iter().map(|trace| trace.trips).sum()
    }
}

/// The passes at which loops with these strides start each step, and then where a last step would leave them.
pub fn step_starts(members: &[(&TracePoint, usize)]) -> Vec<Vec<usize>> {
    let mut starts = vec![members.iter().map(|((_, next), _)| *next).collect::<Vec<_>>()];
    loop {
        let now = members.iter().zip(&starts[starts.len() - 1]);
        let Some(passes) =
            now.clone().map(|((point, _), &at)| point.0.passes.get(at)).collect::<Option<Vec<_>>>()
        else {
            return starts;
        };
        let inner: usize = passes.iter().map(|pass| pass.inner_trips()).sum();
        starts.push(now.map(|(&(_, stride), at)| at + if stride == 0 { inner } else { stride }).collect());
    }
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

impl Search<'_, '_> {
    pub(super) fn samples(&mut self, attempt: &Attempt) -> Rc<[Sample]> {
        let setting = &*self.setting;
        self.samples.get_or_insert_with(|| run_samples(setting, attempt.checker.facts()).into()).clone()
    }

    /// For each sample, where the cursors that it reaches stand.
    pub(super) fn points(&mut self, attempt: &Attempt) -> Vec<FxHashMap<RunId, TracePoint>> {
        self.samples(attempt).iter().map(|sample| sample.replay(&attempt.moves)).collect()
    }

    /// How many passes the cursor still takes in each sample that reaches it.
    pub(super) fn pass_counts(&mut self, attempt: &Attempt, id: RunId) -> Vec<usize> {
        let left =
            |(trace, next): &TracePoint| if trace.has_ended { trace.passes.len() - next } else { usize::MAX };
        self.points(attempt).iter().filter_map(|points| points.get(&id).map(left)).collect()
    }

    pub(super) fn passes_left(&mut self, attempt: &Attempt, id: RunId) -> Option<usize> {
        self.pass_counts(attempt, id).into_iter().max()
    }
}

impl Sample {
    fn replay(&self, moves: &[Rc<Move>]) -> FxHashMap<RunId, TracePoint> {
        let mut points = FxHashMap::<RunId, TracePoint>::default();
        // For each open induction and member: where it stands before and after the last step.
        let mut open = Vec::<Vec<(RunId, [Option<TracePoint>; 2])>>::new();
        let place = |points: &mut FxHashMap<_, _>, traces: &[Rc<Trace>], cursors: &[(RunId, PieceId)]| {
            let trace_of =
                |piece| traces.iter().find(|trace| trace.piece == piece && !trace.passes.is_empty());
            points
                .extend(cursors.iter().filter_map(|&(id, piece)| Some((id, (trace_of(piece)?.clone(), 0)))));
        };
        let in_trace = |point: &TracePoint| point.1 < point.0.passes.len();
        for (time, step) in moves.iter().enumerate() {
            match &**step {
                Move::Begin(cursors) => place(&mut points, &self.outermost, cursors),
                Move::Unfold(id, cursors) => {
                    let Some((trace, next)) = points.remove(id) else { continue };
                    place(&mut points, &trace.passes[next].inner, cursors);
                    points.extend(Some((trace, next + 1)).filter(in_trace).map(|point| (*id, point)));
                }
                Move::Open(members) => {
                    let present: Vec<_> =
                        members.iter().map(|&(id, stride)| (id, points.remove(&id), stride)).collect();
                    let all = present
                        .iter()
                        .map(|(_, point, stride)| Some((point.as_ref()?, *stride)))
                        .collect::<Option<Vec<_>>>();
                    let starts = all.map(|all| step_starts(&all));
                    let mut afterwards = Vec::new();
                    for (member, (id, point, _)) in present.into_iter().enumerate() {
                        let mut ends = [0; 2].map(|_| point.clone().filter(|_| self.is_complete));
                        if let Some((starts, (trace, _))) = starts.as_ref().zip(point) {
                            let (at, last) =
                                (|step: usize| (trace.clone(), starts[step][member]), starts.len() - 2);
                            points.insert(id, at(mix((self.seed, time)) as usize % last.max(1)));
                            ends = [last, last + 1].map(|step| self.is_complete.then(|| at(step)));
                        }
                        afterwards.push((id, ends));
                    }
                    open.push(afterwards);
                }
                Move::Pair(ids) if ids.iter().all(|id| points.contains_key(id)) => {
                    points.retain(|id, _| !ids.contains(id))
                }
                Move::Pair(_) => {}
                Move::Close(rewound) => {
                    for (id, [start, end]) in open.pop().unwrap_or_default() {
                        points.remove(&id);
                        points.extend(
                            if rewound.contains(&id) { start } else { end }
                                .filter(in_trace)
                                .map(|point| (id, point)),
                        );
                    }
                }
            }
        }
        points
    }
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

fn run_samples(setting: &Setting, facts: &[Fact]) -> Vec<Sample> {
    let (terms, scalars) = (&setting.terms, scalar_inputs(&setting.terms, &setting.inputs));
    let constants = constants(setting);
    let (kernel, is_pointer) =
        (setting.inputs.kernel(Side::Original), |ty: &Type| ty.scalar() == Some(Scalar::Pointer));
    let pointers = kernel.function().parameters.iter().filter(|&&var| is_pointer(&kernel.program()[var].ty));
    let pointers: Vec<_> = pointers.filter_map(|&var| setting.inputs.start(Side::Original, var)).collect();
    // The first fact is the assumptions, if there are any.
    let assumed = facts
        .first()
        .filter(|_| !setting.problem.assumptions.is_empty())
        .map(|fact| terms.subterms(&[fact.claim]));
    let mut runner = Runner { terms, outline: &setting.outline, plans: FxHashMap::default(), fuel: 0 };
    let mut samples = Vec::new();
    for seed in 0..TRIES {
        let integers = scalars.iter().filter(|input| terms.sort(input.1) == Sort::Int);
        let inputs = integers.map(|&(var, symbol, ty)| {
            let (low, high) = ty.range().unwrap_or_default();
            let value = pick(mix((seed, var)), seed, &constants);
            (symbol, Val::Int(if value < low { -value } else { value }.clamp(low, high)))
        });
        // Pointers are aligned and near each other, so that a range between two is short.
        let addresses = pointers
            .iter()
            .map(|&symbol| (symbol, Val::Int(i128::from(1024 + 8 * (mix((seed, symbol)) % 16)))));
        let mut sample = Sample {
            seed,
            inputs: inputs.chain(addresses).collect(),
            outermost: Vec::new(),
            is_complete: true,
        };
        if assumed.as_ref().is_some_and(|order| {
            !evaluate(terms, order, seed, |it| sample.inputs.get(&it).cloned()).is_true()
        }) {
            continue;
        }
        for function in setting.functions.both() {
            runner.fuel = FUEL + 2 * runner.plan(function).order.len();
            let (trace, _) = runner.run(&sample, function, Vec::new());
            sample.is_complete &= trace.has_ended;
            sample.outermost.extend(trace.passes.into_iter().flat_map(|pass| pass.inner));
        }
        samples.push(sample);
        if samples.len() == SAMPLES {
            break;
        }
    }
    samples
}

/// Mostly small and positive, so that loops take a few passes. Some samples go further.
fn pick(hash: u64, seed: u64, constants: &[i128]) -> i128 {
    let (kind, number) = (hash % 8, i128::from(hash >> 8));
    match (seed % 7, kind) {
        (3 | 6, 0..4) if !constants.is_empty() => {
            let times = if seed % 7 == 6 { 2 + (number >> 4) % 3 } else { 1 };
            times * constants[(number >> 8) as usize % constants.len()] + number % 5 - 1
        }
        (0, 0..6) if seed > 0 => number % 10i128.pow(5 + (seed % 5) as u32),
        (2 | 5, 0..6) => 9 + number % 40,
        (1 | 4, 0 | 1) => -(number % 5),
        (4, 2..5) => number % 3,
        _ => 2 + number % 9,
    }
}

/// The numbers that conditions compare with.
fn constants(setting: &Setting) -> Vec<i128> {
    let terms = &setting.terms;
    let paths = setting.outline.pieces().flat_map(|piece| &piece.path);
    let conditions: Vec<_> =
        paths.flat_map(|path| path.runs().map(|(event, _)| event.guard).chain([path.again])).collect();
    let compared = terms
        .subterms(&conditions)
        .into_iter()
        .filter(|&term| matches!(terms.op(term), Op::Zero | Op::NonNegative));
    let mut constants: Vec<_> =
        compared.map(|term| terms.parts(terms.args(term)[0]).constant.saturating_abs()).collect();
    constants.retain(|&constant| constant < 1 << 30);
    constants.sort_unstable();
    constants.dedup();
    constants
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

struct Runner<'a> {
    terms: &'a Terms,
    outline: &'a Outline,
    plans: FxHashMap<PieceId, Rc<Plan>>,
    /// At zero, nothing more of this side can be known.
    fuel: usize,
}

impl Runner<'_> {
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
