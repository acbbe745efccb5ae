//! Divides two functions into code that is the same and regions in which they differ.
//!
//! Where to cut is a guess. That the rest is the same, and that each pair of regions is entered and
//! left in step, is checked by [`Matcher`].

use std::collections::BTreeSet;

use presv_flow::kernel::Region;
use presv_ir::{BlockId, Body, FunctionId, Pair, Storage, Terminator, Type};

use super::Task;
use super::fragments::{self, Fragment};
use super::sameness::Matcher;

/// How much of the unchanged code next to a change goes into its region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Margin {
    /// Only the assignments just before it, which may start its loops.
    Narrow,
    /// All up to the nearest call to the outside, for what it establishes.
    Wide,
}

pub(super) struct Division<'a> {
    pub task: &'a Task<'a>,
    /// With one step in each block.
    pub bodies: Pair<Body>,
    margin: Margin,
    pub matcher: Matcher<'a>,
    pub regions: Vec<Pair<Region>>,
    /// How many blocks of the original need no model.
    pub skipped: usize,
    /// Does a region lie inside a shared loop or conditional?
    pub has_descended: bool,
}

impl<'a> Division<'a> {
    /// `None` when the two functions have nothing worth skipping in common.
    pub(super) fn new(task: &'a Task<'a>, margin: Margin) -> Option<Division<'a>> {
        let functions = task.claim.functions;
        let bodies = task.pairing.bodies(functions)?.map(fragments::one_step_per_block);
        let mut matcher = Matcher::new(task.pairing, functions);
        matcher.same_parameters(functions).then_some(())?;
        let mut division =
            Division { task, bodies, margin, matcher, regions: Vec::new(), skipped: 0, has_descended: false };
        let starts = division
            .bodies
            .as_ref()
            .map(|body| body[Body::ENTRY].terminator.successors().first().copied())
            .transpose()?;
        division.divide(starts, None, None)?;
        division.pair_remaining_locals();
        // A kernel cannot return a pointer, so it pays to skip that alone.
        let returns_pointer =
            matches!(task.pairing.programs.original[functions.original].result, Type::Pointer(_));
        let is_worthwhile = division.skipped > usize::from(!returns_pointer);
        is_worthwhile.then_some(division)
    }

    /// The changed callees that the unchanged code relies on.
    pub(super) fn changed_callees(&self) -> BTreeSet<FunctionId> {
        self.task.pairing.changed_below(self.matcher.callees.iter().copied())
    }

    /// Divides the code from `starts` to `ends`, all of which must lie `within` these blocks.
    fn divide(
        &mut self,
        starts: Pair<BlockId>,
        ends: Option<Pair<BlockId>>,
        within: Option<Pair<&Fragment>>,
    ) -> Option<()> {
        let programs = self.task.pairing.programs;
        let chains = Pair {
            original: fragments::chain(
                programs.original,
                &self.bodies.original,
                starts.original,
                ends.map(|end| end.original),
            )?,
            transformed: fragments::chain(
                programs.transformed,
                &self.bodies.transformed,
                starts.transformed,
                ends.map(|end| end.transformed),
            )?,
        };
        let stays = |(chain, outer): (&Vec<Fragment>, &Fragment)| {
            let allowed = BTreeSet::from_iter(&outer.blocks[1..]);
            chain.iter().flat_map(|fragment| &fragment.blocks).all(|block| allowed.contains(block))
        };
        within.is_none_or(|outer| chains.as_ref().zip(outer).both().into_iter().all(stays)).then_some(())?;

        let (a, b) = (&chains.original, &chains.transformed);
        // The block at which the code goes on after the first `i` and `j` fragments.
        let point = |(i, j): (usize, usize)| {
            let entry =
                |chain: &[Fragment], at: usize, end| chain.get(at).map(|fragment| fragment.entry).or(end);
            let original = entry(a, i, ends.map(|end| end.original));
            Pair { original, transformed: entry(b, j, ends.map(|end| end.transformed)) }
        };
        let mut done = (0, 0);
        for (i, j) in self.alike(a, b).into_iter().chain([(a.len(), b.len())]) {
            if (i, j) != done {
                let gap = Pair { original: &a[done.0..i], transformed: &b[done.1..j] };
                self.add_gap(gap, point(done).transpose()?, point((i, j)))?;
            }
            done = (i + 1, j + 1);
            if i < a.len() {
                let exits = point(done);
                (exits.original.is_some() == exits.transformed.is_some()).then_some(())?;
                self.matcher
                    .graphs(self.bodies.as_ref(), point((i, j)).transpose()?, exits.transpose())
                    .then_some(())?;
                self.skipped += a[i].blocks.len();
            }
        }
        Some(())
    }

    /// The positions of fragments that look the same and are to be skipped, in order.
    fn alike(&self, a: &[Fragment], b: &[Fragment]) -> Vec<(usize, usize)> {
        let same = |i: usize, j: usize| a[i].fingerprint == b[j].fingerprint;
        // Calls to the outside anchor the comparison; a lone `i = 0` would match by accident.
        let mut anchors = Vec::<(usize, usize)>::new();
        for i in (0..a.len()).filter(|&i| a[i].reaches_outside) {
            let from = anchors.last().map_or(0, |anchor| anchor.1 + 1);
            anchors.extend((from..b.len()).find(|&j| same(i, j)).map(|j| (i, j)));
        }
        let is_skipped = |fragment: &Fragment| {
            fragment.sets_pointer || (self.margin == Margin::Narrow && fragment.blocks.len() > 1)
        };
        let mut alike = Vec::new();
        let mut from = (0, 0);
        for to in anchors.into_iter().chain([(a.len(), b.len())]) {
            let room = (to.0 - from.0).min(to.1 - from.1);
            let mut prefix = (0..room).take_while(|k| same(from.0 + k, from.1 + k)).count();
            let mut suffix = (1..=room - prefix).take_while(|k| same(to.0 - k, to.1 - k)).count();
            if from.0 + prefix != to.0 || from.1 + prefix != to.1 {
                prefix = (0..prefix).rfind(|k| is_skipped(&a[from.0 + k])).map_or(0, |k| k + 1);
                if self.margin == Margin::Wide {
                    suffix = (1..=suffix).rfind(|k| is_skipped(&a[to.0 - k])).unwrap_or(0);
                }
            }
            alike.extend((0..prefix).map(|k| (from.0 + k, from.1 + k)));
            alike.extend((1..=suffix).rev().map(|k| (to.0 - k, to.1 - k)));
            alike.extend((to.0 < a.len()).then_some(to));
            from = (to.0 + 1, to.1 + 1);
        }
        alike
    }

    /// Takes fragments that differ as a region, or looks inside a loop or conditional that they share.
    fn add_gap(
        &mut self,
        gap: Pair<&[Fragment]>,
        starts: Pair<BlockId>,
        ends: Pair<Option<BlockId>>,
    ) -> Option<()> {
        if let Some(ends) = ends.transpose()
            && gap.original.last().is_some_and(|last| last.reaches_outside || last.sets_pointer)
        {
            let before = (self.matcher.clone(), self.regions.len(), self.skipped);
            if self.descend(gap, starts, ends).is_some() {
                return Some(());
            }
            (self.matcher, self.skipped) = (before.0, before.2);
            self.regions.truncate(before.1);
        }
        let regions = gap.zip(starts.zip(ends)).map(|(fragments, (entry, exit))| Region {
            entry,
            exit,
            blocks: fragments.iter().flat_map(|fragment| fragment.blocks.iter().copied()).collect(),
        });
        // A region cannot tell its caller whether it returned or went on.
        let has_one_exit = |(body, region): (&Body, &Region)| {
            region.exit.is_none()
                || !region.blocks.iter().any(|&block| matches!(body[block].terminator, Terminator::Return(_)))
        };
        let is_sound = ends.original.is_some() == ends.transformed.is_some()
            && self.bodies.as_ref().zip(regions.as_ref()).both().into_iter().all(has_one_exit);
        is_sound.then(|| self.regions.push(regions))
    }

    /// Matches the test that starts the gap's last fragment, and divides each of its arms.
    fn descend(&mut self, gap: Pair<&[Fragment]>, starts: Pair<BlockId>, ends: Pair<BlockId>) -> Option<()> {
        let last = gap.map(<[Fragment]>::last).transpose()?;
        let heads = last.map(|fragment| fragment.entry);
        if starts != heads {
            self.matcher.graphs(self.bodies.as_ref(), starts, Some(heads)).then_some(())?;
        }
        let tests = self.bodies.as_ref().zip(heads).map(|(body, head)| body[head].clone());
        let is_test = matches!(tests.original.terminator, Terminator::Branch { .. });
        (is_test && self.matcher.block(&tests.original, &tests.transformed)).then_some(())?;
        let original = &self.bodies.original;
        let repeats = last
            .original
            .blocks
            .iter()
            .any(|&block| original[block].terminator.successors().contains(&heads.original));
        for (original, transformed) in
            tests.original.terminator.successors().into_iter().zip(tests.transformed.terminator.successors())
        {
            let arm = Pair { original, transformed };
            if arm != ends {
                self.divide(arm, Some(if repeats { heads } else { ends }), Some(last))?;
            }
        }
        self.skipped += 1;
        self.has_descended = true;
        Some(())
    }

    /// Pairs by name the locals that only the regions mention, since one region may hand them to another.
    fn pair_remaining_locals(&mut self) {
        let programs = self.task.pairing.programs;
        for &a in
            self.bodies.original.locals.iter().filter(|&&a| programs.original[a].storage == Storage::Local)
        {
            let namesakes = self
                .bodies
                .transformed
                .locals
                .iter()
                .filter(|&&b| programs.transformed[b].name == programs.original[a].name);
            for &b in namesakes {
                let mut attempt = self.matcher.clone();
                if attempt.variable(a, b) {
                    self.matcher = attempt;
                    break;
                }
            }
        }
    }
}
