//! Where each cursor stands in the sample runs.

use std::rc::Rc;

use presv_logic::term::mix;
use presv_proof::paths::checker::RunId;
use presv_proof::paths::outline::PieceId;
use rustc_hash::FxHashMap;

use super::inputs::run_samples;
use super::runner::{Sample, Trace};
use super::{Attempt, Search};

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

/// A trace, and the pass that comes next.
pub type TracePoint = (Rc<Trace>, usize);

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
                    // The step that is looked into is any, but rather one whose inner loops repeat.
                    let chosen =
                        starts.as_ref().zip(present[0].1.as_ref()).map_or(0, |(starts, (trace, _))| {
                            let steps = (starts.len() - 2).max(1);
                            let any = mix((self.seed, time)) as usize % steps;
                            let repeats = |step: &usize| {
                                trace.passes[starts[*step][0]].inner.iter().any(|it| it.passes.len() > 1)
                            };
                            (any..starts.len() - 1).chain(0..any).find(repeats).unwrap_or(any)
                        });
                    let mut afterwards = Vec::new();
                    for (member, (id, point, _)) in present.into_iter().enumerate() {
                        let mut ends = [0; 2].map(|_| point.clone().filter(|_| self.is_complete));
                        if let Some((starts, (trace, _))) = starts.as_ref().zip(point) {
                            let (at, last) =
                                (|step: usize| (trace.clone(), starts[step][member]), starts.len() - 2);
                            points.insert(id, at(chosen));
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
