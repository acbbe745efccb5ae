//! The executed stores of one side, as points in the iteration spaces of their statements.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use presv_ir::Location;
use presv_refute::Instance;

const MOST_PANELS: usize = 4;

/// A statement instance, and what one side did with it.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    /// Gives the statement and the coordinates.
    pub instance: &'a Instance,
    /// When the side runs it, counted from 0, and as which of its own instances.
    pub run: Option<(usize, &'a Instance)>,
}

/// A slice of one statement's iteration space along at most two counters.
pub struct Panel<'a> {
    pub statement: &'a Location,
    /// The positions of the counters that go down and across.
    pub down: Option<usize>,
    pub across: usize,
    /// The other counters, with their values in the slice.
    pub fixed: Vec<(&'a str, i64)>,
    /// Positions in the list of points. Never empty.
    pub points: Vec<usize>,
}

impl Point<'_> {
    pub fn step(self) -> Option<usize> {
        self.run.map(|(step, _)| step)
    }

    /// The values of the counters that the side has around those of the coordinates.
    pub fn tile(self) -> Option<Vec<i64>> {
        let counters = &self.run?.1.counters;
        let outer = counters.len().saturating_sub(self.instance.counters.len());
        Some(counters[..outer].iter().map(|counter| counter.1).collect())
    }
}

pub fn own_points(instances: &[Instance]) -> Vec<Point<'_>> {
    instances
        .iter()
        .enumerate()
        .map(|(step, instance)| Point { instance, run: Some((step, instance)) })
        .collect()
}

/// The original's instances as the transformed side runs them, taking the k-th store to a cell to be
/// the same instance on both sides. `None` unless each cell gets all its stores or none.
pub fn matched_points<'a>(original: &'a [Instance], transformed: &'a [Instance]) -> Option<Vec<Point<'a>>> {
    let mut stores = BTreeMap::<&str, VecDeque<_>>::new();
    transformed.iter().enumerate().for_each(|run| stores.entry(&run.1.cell).or_default().push_back(run));
    let mut points = Vec::new();
    for instance in original {
        let run = match stores.get_mut(instance.cell.as_str()) {
            Some(left) => Some(left.pop_front()?),
            None => None,
        };
        points.push(Point { instance, run });
    }
    stores.values().all(VecDeque::is_empty).then_some(points)
}

/// The panels of the statements with the `ends` of an arrow, then of the busiest, in source order.
pub fn panels<'a>(points: &[Point<'a>], ends: &[usize]) -> Vec<Panel<'a>> {
    let mut statements = BTreeMap::<_, Vec<usize>>::new();
    for (position, Point { instance, .. }) in
        points.iter().enumerate().filter(|(_, it)| !it.instance.counters.is_empty())
    {
        statements.entry((instance.at.bytes().start, instance.counters.len())).or_default().push(position);
    }
    let has_end = |members: &Vec<usize>| ends.iter().any(|end| members.binary_search(end).is_ok());
    let chosen =
        statements.into_iter().sorted_by_key(|(_, members)| Reverse((has_end(members), members.len())));
    chosen.take(MOST_PANELS).sorted().map(|(_, members)| panel(points, members, ends)).collect()
}

fn panel<'a>(points: &[Point<'a>], members: Vec<usize>, ends: &[usize]) -> Panel<'a> {
    let counters = |point: usize| &points[point].instance.counters;
    let ends = ends.iter().copied().filter(|end| members.binary_search(end).is_ok()).collect_vec();
    let varies =
        |among: &[usize], axis: usize| !among.iter().map(|&point| counters(point)[axis].1).all_equal();
    let depth = counters(members[0]).len();
    let by_interest =
        (0..depth).sorted_by_key(|&axis| Reverse((varies(&ends, axis), varies(&members, axis), axis)));
    let axes = by_interest.take(2).sorted().collect_vec();
    let slice_of = |point: usize| {
        let others = counters(point).iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        others.map(|(_, (name, value))| (name.as_str(), *value)).collect_vec()
    };
    let fullest = || {
        let sizes = members.iter().map(|&point| slice_of(point)).counts();
        sizes.into_iter().map(|(slice, size)| (Reverse(size), slice)).min().unwrap_or_default().1
    };
    let fixed = ends.last().map_or_else(fullest, |&end| slice_of(end));
    let shown =
        members.iter().copied().filter(|&point| ends.contains(&point) || slice_of(point) == fixed).collect();
    let (down, across) = (axes.first().copied().filter(|_| depth > 1), axes[axes.len() - 1]);
    Panel { statement: &points[members[0]].instance.at, down, across, fixed, points: shown }
}
