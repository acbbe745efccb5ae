//! Which loops run together, and at what pace: whatever leaves the fewest variables unexplained in
//! the samples.

use std::cmp::{Ordering, Reverse};

use itertools::{Itertools, iproduct};
use presv_ir::{Pair, Side};
use presv_logic::term::Sort;
use presv_proof::paths::checker::RunId;
use rustc_hash::FxHashMap;

use super::rows::{Column, Member, Rows};
use super::runner::probes;
use super::samples::TracePoint;
use super::{Attempt, Search};

/// The most passes that a loop takes by itself to get in step.
const MOST_PEELED: usize = 4;
const LONGEST_STRIDE: usize = 64;

/// A pair has the original's loop first. Further members were fused with one of the two.
#[derive(Clone, Debug)]
pub struct Alignment {
    pub members: Vec<Member>,
}

impl Alignment {
    /// Is one loop a nest, whose inner loops run with the other?
    pub fn is_nested(&self) -> bool {
        self.members.iter().any(|member| member.stride == 0)
    }

    pub fn alone(id: RunId) -> Alignment {
        Alignment { members: vec![Member { id, offset: 0, stride: 1 }] }
    }
}

/// What the samples show of an alignment. Counters are explained by themselves.
#[derive(Clone, Copy, Debug, Default)]
struct Fit {
    /// Variables that follow a value of the other side: one of its variables, or another of its terms.
    matched: usize,
    matched_by_term: usize,
    unexplained: usize,
    /// 2 if the loops take the same number of steps, 1 if nearly so or if one may leave early.
    control: u8,
}

/// What is needed of a member to score a fit.
struct Shape {
    side: Side,
    sorts: Vec<Sort>,
    params: usize,
    carried: Vec<usize>,
    has_inner_loops: bool,
}

type TracePoints = [FxHashMap<RunId, TracePoint>];

impl Search<'_, '_> {
    /// The alignments that are worth a try, best first.
    pub(super) fn alignments(&mut self, attempt: &Attempt, loops: &Pair<Vec<RunId>>) -> Vec<Alignment> {
        let points = self.points(attempt);
        let all = loops.original.iter().chain(&loops.transformed);
        let shapes: FxHashMap<_, _> = all.filter_map(|&id| Some((id, self.shape(attempt, id)?))).collect();
        let scorer = Scorer { points: &points, shapes: &shapes, peeled: &attempt.peeled };
        let (mut found, mut blind) = (Vec::new(), Vec::new());
        for ((late, &transformed), (later, &original)) in
            iproduct!(loops.transformed.iter().enumerate(), loops.original.iter().enumerate())
        {
            match scorer.best_pace([original, transformed]) {
                Some((members, fit)) if fit.matched > 0 || fit.control > 0 => {
                    let (members, fit) = scorer.with_fused(members, fit, loops);
                    found.push((
                        (
                            fit.matched == 0,
                            fit.unexplained,
                            Reverse(fit.control),
                            members.len(),
                            late + later,
                        ),
                        members,
                    ));
                }
                Some(_) => {}
                None => {
                    blind.push([original, transformed].map(|id| Member { id, offset: 0, stride: 1 }).to_vec())
                }
            }
        }
        found.sort_by_key(|found| found.0);
        // Without samples, the loops of a branch that inputs seldom take are paired in order.
        let is_unseen =
            |member: &Member| found.iter().all(|found| found.1.iter().all(|other| other.id != member.id));
        blind.retain(|members| {
            let [a, b] = [0, 1].map(|at| {
                attempt.checker.cursor(members[at].id).map(|it| it.active(&mut self.setting.terms))
            });
            let together = a.zip(b).map(|(a, b)| self.setting.terms.and(a, b));
            members.iter().any(is_unseen)
                && together.is_some_and(|it| {
                    !attempt.checker.entails(self.setting, it, false.into(), presv_logic::smt::Effort::Linear)
                })
        });
        found.into_iter().map(|found| found.1).chain(blind).map(|members| Alignment { members }).collect()
    }

    /// A first pass that differs from the others is better taken by itself.
    pub(super) fn best_alone(&mut self, attempt: &Attempt, alone: Alignment) -> Alignment {
        let (points, id) = (self.points(attempt), alone.members[0].id);
        let shapes = self.shape(attempt, id).map(|shape| (id, shape)).into_iter().collect();
        let scorer = Scorer { points: &points, shapes: &shapes, peeled: &attempt.peeled };
        let fits = scorer.offsets(id).take(2).map(|offset| vec![Member { id, offset, stride: 1 }]);
        let best = fits
            .filter_map(|members| Some((scorer.fit(&members)?.unexplained, members)))
            .min_by_key(|fit| fit.0);
        best.map_or(alone, |(_, members)| Alignment { members })
    }

    fn shape(&self, attempt: &Attempt, id: RunId) -> Option<Shape> {
        let (terms, outline) = (&self.setting.terms, &self.setting.outline);
        let piece = &outline[attempt.piece(id)?];
        Some(Shape {
            side: piece.side,
            sorts: probes(terms, outline, attempt.piece(id)?)
                .into_iter()
                .map(|probe| terms.sort(probe))
                .collect(),
            params: piece.params.len(),
            carried: (0..piece.params.len()).filter(|&at| !piece.is_fixed(at)).collect(),
            has_inner_loops: piece.path.as_ref().is_some_and(|path| path.runs().next().is_some()),
        })
    }
}

struct Scorer<'a> {
    points: &'a TracePoints,
    shapes: &'a FxHashMap<RunId, Shape>,
    peeled: &'a FxHashMap<RunId, usize>,
}

impl Scorer<'_> {
    /// `None` when the samples say too little of the two.
    fn best_pace(&self, ids: [RunId; 2]) -> Option<(Vec<Member>, Fit)> {
        let mut best = None;
        for (strides, first, second) in
            iproduct!(self.strides(ids), self.offsets(ids[0]), self.offsets(ids[1]))
        {
            let members: Vec<_> = (0..2)
                .map(|at| Member { id: ids[at], offset: [first, second][at], stride: strides[at] })
                .collect();
            let Some(fit) = self.fit(&members) else { continue };
            let is_plausible = fit.matched > 0 || fit.control > 0;
            let passes = (first + second, strides[0].max(strides[1]));
            let rank = (
                !is_plausible,
                fit.unexplained,
                Reverse(fit.matched.min(2)),
                fit.control == 0,
                fit.matched_by_term,
                Reverse(fit.control),
                passes,
            );
            if best.as_ref().is_none_or(|(known, _, _)| rank < *known) {
                best = Some((rank, members, fit));
            }
            if fit.unexplained + fit.matched_by_term == 0 && fit.control == 2 {
                break;
            }
        }
        best.map(|(_, members, fit)| (members, fit))
    }

    /// Adds loops that explain what the pair leaves unexplained.
    fn with_fused(
        &self,
        mut members: Vec<Member>,
        mut fit: Fit,
        loops: &Pair<Vec<RunId>>,
    ) -> (Vec<Member>, Fit) {
        for (position, ids) in loops.as_ref().both().into_iter().enumerate() {
            for &id in ids {
                let is_other_side_fused = members[2..].iter().any(|member| !ids.contains(&member.id));
                if fit.unexplained == 0 || is_other_side_fused || members.iter().any(|member| member.id == id)
                {
                    continue;
                }
                let larger = [&members[..], &[Member { id, ..members[position] }]].concat();
                if let Some(better) = self.fit(&larger).filter(|better| better.unexplained < fit.unexplained)
                {
                    (members, fit) = (larger, better);
                }
            }
        }
        (members, fit)
    }

    fn offsets(&self, id: RunId) -> std::ops::RangeInclusive<usize> {
        0..=MOST_PEELED.saturating_sub(self.peeled.get(&id).copied().unwrap_or(0)).min(3)
    }

    /// The passes that do work, for each sample in which all the loops end.
    fn trips<const N: usize>(&self, ids: [RunId; N]) -> impl Iterator<Item = [usize; N]> {
        self.points.iter().filter_map(move |points| {
            let trips = ids.map(|id| {
                let (trace, next) = points.get(&id).filter(|point| point.0.has_ended)?;
                Some(trace.trips.saturating_sub(*next))
            });
            trips.iter().all(Option::is_some).then(|| trips.map(Option::unwrap_or_default))
        })
    }

    /// One pass for one, and what the trip counts suggest if a remainder goes to another loop, or into a last step.
    fn strides(&self, ids: [RunId; 2]) -> Vec<[usize; 2]> {
        let mut strides = vec![[1, 1]];
        for (fast, slow) in [(0, 1), (1, 0)] {
            let trips: Vec<_> = self.trips(ids).filter(|trips| trips[slow] > 0).collect();
            let down = trips.iter().map(|trips| trips[fast] / trips[slow]).min();
            let up = trips.iter().map(|trips| trips[fast].div_ceil(trips[slow])).max();
            let longest = trips
                .iter()
                .max_by_key(|trips| trips[slow])
                .map(|trips| (trips[fast] + trips[slow] / 2) / trips[slow]);
            let likely = [down, up, longest]
                .into_iter()
                .flatten()
                .filter(|stride| (2..=LONGEST_STRIDE).contains(stride));
            strides.extend(likely.map(|stride| if fast == 0 { [stride, 1] } else { [1, stride] }));
        }
        strides.extend([[2, 1], [1, 2], [4, 1], [1, 4]]);
        match ids.map(|id| self.shapes[&id].has_inner_loops) {
            [false, true] => strides.insert(1, [0, 1]),
            [true, false] => strides.insert(1, [1, 0]),
            _ => {}
        }
        strides.into_iter().unique().collect()
    }

    fn fit(&self, members: &[Member]) -> Option<Fit> {
        let rows = Some(Rows::new(self.points, members, members.iter().any(|member| member.stride == 0)))
            .filter(Rows::are_telling)?;
        let shapes: Vec<_> = members.iter().map(|member| &self.shapes[&member.id]).collect();
        let mut fit = Fit {
            control: members.get(1).map_or(0, |&second| self.control([members[0], second])),
            ..Fit::default()
        };
        let mut alone = Vec::new();
        for (member, shape) in shapes.iter().enumerate() {
            for column in shape.carried.iter().map(|&param| (member, param)) {
                let sort = shape.sorts[column.1];
                if rows.is_constant(column) || (sort == Sort::Int && rows.is_counter(column)) {
                    continue;
                }
                let others = shapes.iter().enumerate().filter(|(_, other)| other.side != shape.side);
                let mut columns =
                    others.flat_map(|(other, shape)| (0..shape.sorts.len()).map(move |probe| (other, probe)));
                let follows = |&other: &Column| {
                    shapes[other.0].sorts[other.1] == sort
                        && if sort == Sort::Int {
                            rows.move_alike(column, other)
                        } else {
                            rows.are_equal(column, other)
                        }
                };
                match columns.find(follows) {
                    Some((other, probe)) => {
                        fit.matched += 1;
                        fit.matched_by_term += usize::from(probe >= shapes[other].params);
                    }
                    // A flag may be explained by a fact, and should not tempt a loop to be peeled until it is set.
                    None if sort == Sort::Bool => {}
                    None => alone.push((column, sort)),
                }
            }
        }
        // Two fused loops may add to one accumulator.
        let integers = alone.iter().filter(|it| it.1 == Sort::Int && members.len() > 2).map(|it| it.0);
        let sums = integers
            .take(6)
            .permutations(3)
            .filter(|it| it[0].0 != it[1].0 && rows.add_up(it[0], it[1], it[2]));
        let mut summed: Vec<_> = sums.flatten().unique().collect();
        // A pointer follows an index at a scale, and a pair of bounds may follow a start and a count.
        if members.len() == 2
            && members.iter().all(|member| member.offset == 0)
            && alone.iter().any(|it| it.1 == Sort::Int)
        {
            let carried = |member: usize| shapes[member].carried.iter().map(move |&param| (member, param));
            let integers =
                (0..2).flat_map(carried).filter(|&(member, param)| shapes[member].sorts[param] == Sort::Int);
            let related = rows.related_across(&integers.collect_vec());
            summed.extend(alone.iter().map(|it| it.0).filter(|column| related.contains(column)));
        }
        let summed = summed.len();
        Some(Fit { matched: fit.matched + summed, unexplained: alone.len() - summed, ..fit })
    }

    fn control(&self, [a, b]: [Member; 2]) -> u8 {
        if let Some([flat, nest]) = [[a, b], [b, a]].into_iter().find(|pair| pair[0].stride == 0) {
            let agrees = |points: &FxHashMap<RunId, TracePoint>| {
                let ((trace, next), (outer, first)) = (points.get(&flat.id)?, points.get(&nest.id)?);
                let inner: usize =
                    outer.passes.iter().skip(first + nest.offset).map(|pass| pass.inner_trips()).sum();
                (trace.has_ended && outer.has_ended)
                    .then(|| trace.trips.saturating_sub(next + flat.offset) == inner)
            };
            return if self.points.iter().filter_map(agrees).all(|agrees| agrees) { 2 } else { 0 };
        }
        let gap = |[first, second]: [usize; 2]| {
            (first.saturating_sub(a.offset) * b.stride).abs_diff(second.saturating_sub(b.offset) * a.stride)
        };
        let longest = a.stride.max(b.stride);
        match self.trips([a.id, b.id]).map(gap).max() {
            Some(gap) if gap < longest => 2,
            Some(gap) if gap <= longest + 1 => 1,
            _ => u8::from(longest == 1 && a.offset + b.offset == 0 && self.one_leaves_early([a.id, b.id])),
        }
    }

    /// Does one loop take as many passes as the other in some samples, and fewer in all the rest?
    fn one_leaves_early(&self, ids: [RunId; 2]) -> bool {
        let orders = || self.trips(ids).map(|[first, second]| first.cmp(&second));
        orders().any(Ordering::is_eq) && orders().filter(|order| order.is_ne()).all_equal()
    }
}
