//! Finds the parts of a kernel that have loop trees.
//!
//! The code at one level is a chain of items: instructions, loops, branches up to their joins, and
//! constructs. A region is a run of affine items. The search goes on inside each other item.

use presv_ir::cfg::NaturalLoop;
use presv_ir::{Block, BlockId, Body, InstrKind, Marker, Terminator, named_in_block, named_in_instr};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Flow, Point};
use super::{Options, walk};
use crate::kernel::{Kernel, Region};

/// The maximal affine regions that hold a loop and touch an array, disjoint and in program order.
///
/// The kernel that comes back means the same, with blocks split so that regions start and end at
/// block boundaries. Scalar code after a region's last loop or array access is left out of it.
pub fn affine_regions(kernel: &Kernel) -> (Kernel, Vec<Region>) {
    let flow = Flow::new(kernel, kernel.body(), &[]);
    let has_nests = flow.loops.values().any(|natural| flow.touches_array(&natural.blocks));
    if !has_nests || !flow.cfg.is_reducible() {
        return (kernel.clone(), Vec::new());
    }
    // Where each run of items is affine as a whole, as in PLuTo's output, no item need be tried by itself.
    let mut search = Some(Search::run(&flow, true))
        .filter(|it| !it.has_failed)
        .unwrap_or_else(|| Search::run(&flow, false));
    if search.found.is_empty() {
        return (kernel.clone(), Vec::new());
    }
    let rank: FxHashMap<_, _> =
        flow.cfg.order().iter().zip(0..).map(|(&block, rank)| (block, rank)).collect();
    search.found.sort_by_key(|(start, _)| (rank.get(&start.block).copied().unwrap_or(0usize), start.instr));
    let mut body = kernel.body().clone();
    let starts = split_at(&mut body, search.found.iter().flat_map(|&(start, end)| [start, end]));
    let regions = search.found.iter().map(|(start, end)| {
        let (entry, exit) = (starts[start], starts[end]);
        Region { entry, exit: Some(exit), blocks: blocks_between(&body, entry, exit) }
    });
    let regions = regions.collect();
    (kernel.with_body(body), regions)
}

struct Search<'a> {
    flow: &'a Flow<'a>,
    seen: FxHashSet<Point>,
    found: Vec<(Point, Point)>,
    /// Does it take each item to be affine, and has a run of those turned out not to be?
    is_hopeful: bool,
    has_failed: bool,
}

struct Item {
    start: Point,
    end: Point,
    /// Does it hold a loop that touches an array?
    is_nest: bool,
    /// Is it more than scalar code without loops?
    is_weighty: bool,
}

type Pending<'a> = Vec<(Point, Option<&'a NaturalLoop>)>;

impl<'a> Search<'a> {
    fn run(flow: &'a Flow<'a>, is_hopeful: bool) -> Search<'a> {
        let (seen, found) = Default::default();
        let mut search = Search { flow, seen, found, is_hopeful, has_failed: false };
        let mut pending = vec![(Point::start(Body::ENTRY), None)];
        while let Some((start, within)) = pending.pop().filter(|_| !search.has_failed) {
            search.chain(start, within, &mut pending);
        }
        search
    }

    /// Follows the chain from `at`, inside the loop `within`.
    fn chain(&mut self, mut at: Point, within: Option<&'a NaturalLoop>, pending: &mut Pending<'a>) {
        let flow = self.flow;
        let mut run: Vec<Item> = Vec::new();
        while within.is_none_or(|outer| outer.contains(at.block)) && self.seen.insert(at) {
            let block = &flow.body[at.block];
            let inner = flow
                .loops
                .get(&at.block)
                .filter(|_| at.instr == 0 && within.is_none_or(|outer| outer.header != at.block));
            if at.instr == 0 && !run.first().is_none_or(|first| self.is_closed(first.start, at, inner)) {
                self.close(&mut run);
            }
            let end = match (inner, block.instrs.get(at.instr), &block.terminator) {
                (Some(natural), ..) => self.only_exit(natural).map(Point::start),
                (_, Some(instr), _) => match instr.kind {
                    InstrKind::Marker(Marker::Enter(id)) => self.after(Marker::Leave(id)),
                    _ => Some(at.next()),
                },
                (.., Terminator::Goto(next)) => {
                    at = Point::start(*next);
                    continue;
                }
                _ => flow.cfg.immediate_post_dominator(at.block).map(Point::start),
            };
            let item = end
                .filter(|end| within.is_none_or(|outer| outer.contains(end.block)))
                .and_then(|end| self.item(at, end));
            if let Some(item) = item {
                at = item.end;
                run.push(item);
                continue;
            }
            self.close(&mut run);
            if let Some(natural) = inner {
                self.seen.remove(&at);
                let exits = natural.blocks.iter().flat_map(|&block| flow.body[block].terminator.successors());
                pending.extend(
                    exits.filter(|&exit| !natural.contains(exit)).map(|exit| (Point::start(exit), within)),
                );
                return self.chain(at, Some(natural), pending);
            }
            if at.instr == block.instrs.len() {
                pending.extend(
                    block.terminator.successors().into_iter().map(|next| (Point::start(next), within)),
                );
                return;
            }
            at = at.next();
        }
        self.close(&mut run);
    }

    /// Do all jumps to `at` come from the code since `start`, or from `at`'s own loop?
    fn is_closed(&self, start: Point, at: Point, inner: Option<&NaturalLoop>) -> bool {
        let inside = self.blocks_of(start, at);
        let predecessors = self.flow.cfg.predecessors(at.block);
        predecessors
            .iter()
            .all(|from| inside.contains(from) || inner.is_some_and(|natural| natural.contains(*from)))
    }

    fn item(&self, start: Point, end: Point) -> Option<Item> {
        let flow = self.flow;
        if end == start.next() {
            let (instr, mut is_weighty) = (&flow.body[start.block].instrs[start.instr], false);
            let is_header = start.instr == 0 && flow.loops.contains_key(&start.block);
            named_in_instr(instr, &mut |var| is_weighty |= flow.program[var].ty.is_array());
            let is_assignment = matches!(instr.kind, InstrKind::Assign { .. });
            // An array may outlive the region, and its extent must then be known outside it.
            let is_plain =
                is_assignment || matches!(instr.kind, InstrKind::Declare(var) if flow.has_fixed_extents(var));
            let item = Item { start, end, is_nest: false, is_weighty: is_weighty && is_assignment };
            return (is_plain && !is_header && (self.is_hopeful || self.is_affine(start, end)))
                .then_some(item);
        }
        let blocks = self.blocks_of(start, end);
        let has_one_entry = blocks.iter().all(|&block| flow.cfg.dominates(start.block, block));
        let is_first = |block| block == start.block && start.instr > 0;
        let loops: Vec<_> = blocks
            .iter()
            .filter(|&&block| !is_first(block))
            .filter_map(|block| flow.loops.get(block))
            .collect();
        let is_nest = loops.iter().any(|natural| flow.touches_array(&natural.blocks));
        let inner: Vec<_> = blocks.iter().copied().filter(|&block| block != start.block).collect();
        let is_weighty = is_nest || flow.touches_array(&inner);
        // A loop over scalars is better left to the path checkers.
        let fits =
            has_one_entry && (is_nest || loops.is_empty()) && (self.is_hopeful || self.is_affine(start, end));
        fits.then_some(Item { start, end, is_nest, is_weighty })
    }

    /// Makes regions of a run of items that are each affine, though perhaps not together.
    fn close(&mut self, run: &mut Vec<Item>) {
        let items = std::mem::take(run);
        let mut rest = &items[..];
        while let Some(nest) = rest.iter().position(|item| item.is_nest) {
            let holds = |first: usize, last: usize| self.is_affine(rest[first].start, rest[last].end);
            let ends: Vec<_> = (nest..rest.len()).filter(|&at| rest[at].is_weighty).collect();
            let (mut first, mut last) = (0, ends[ends.len() - 1]);
            if !holds(first, last) {
                if self.is_hopeful {
                    self.has_failed = true;
                    return;
                }
                last = ends[ends.partition_point(|&end| holds(nest, end)).saturating_sub(1)];
                first = (0..nest).collect::<Vec<_>>().partition_point(|&start| !holds(start, last));
            }
            let mut used = FxHashSet::default();
            for block in self.blocks_of(rest[nest].start, rest[last].end) {
                named_in_block(&self.flow.body[block], &mut |var| _ = used.insert(var));
            }
            let is_needed = |item: &Item| {
                let instr = self.flow.body[item.start.block].instrs.get(item.start.instr);
                item.is_weighty
                    || instr.is_none_or(|instr| instr.target().is_some_and(|var| used.contains(&var)))
            };
            first += rest[first..].iter().position(is_needed).unwrap_or(0);
            self.found.push((rest[first].start, rest[last].end));
            rest = &rest[last + 1..];
        }
    }

    fn is_affine(&self, start: Point, end: Point) -> bool {
        walk::recover(self.flow, &Options::default(), start, Some(end)).is_ok()
    }

    fn only_exit(&self, natural: &NaturalLoop) -> Option<BlockId> {
        let targets = natural.blocks.iter().flat_map(|&block| self.flow.body[block].terminator.successors());
        let exits: Vec<_> = targets.filter(|&target| !natural.contains(target)).collect();
        let (&first, others) = exits.split_first()?;
        if others.iter().all(|&other| other == first) {
            return Some(first);
        }
        let exit = self.flow.past_jumps(first);
        others.iter().all(|&other| self.flow.past_jumps(other) == exit).then_some(exit)
    }

    fn after(&self, marker: Marker) -> Option<Point> {
        self.flow.body.block_ids().find_map(|block| {
            let instr = self.flow.body[block]
                .instrs
                .iter()
                .position(|instr| instr.kind == InstrKind::Marker(marker))?;
            Some(Point { block, instr }.next())
        })
    }

    /// The blocks whose terminators lie between the two points.
    fn blocks_of(&self, start: Point, end: Point) -> Vec<BlockId> {
        if start.block == end.block && start.instr <= end.instr {
            return Vec::new();
        }
        blocks_between(self.flow.body, start.block, end.block)
    }
}

/// The blocks that `entry` reaches without passing `exit`, itself included, in order of id.
fn blocks_between(body: &Body, entry: BlockId, exit: BlockId) -> Vec<BlockId> {
    let (mut blocks, mut pending) = (std::collections::BTreeSet::from([entry]), vec![entry]);
    while let Some(block) = pending.pop() {
        let successors = body[block].terminator.successors();
        pending.extend(successors.into_iter().filter(|&next| next != exit && blocks.insert(next)));
    }
    blocks.into_iter().collect()
}

/// Makes each point the start of a block, and gives these blocks.
fn split_at(body: &mut Body, points: impl Iterator<Item = Point>) -> FxHashMap<Point, BlockId> {
    let mut points: Vec<_> = points.collect();
    points.sort_by_key(|point| (point.block, std::cmp::Reverse(point.instr)));
    points.dedup();
    let split = |point: Point| {
        if point.instr == 0 && point.block != Body::ENTRY {
            return (point, point.block);
        }
        let next = Terminator::Goto(BlockId::new(body.blocks.len()));
        let block = &mut body[point.block];
        let instrs = block.instrs.split_off(point.instr);
        let (terminator, terminator_span) =
            (std::mem::replace(&mut block.terminator, next), block.terminator_span);
        (point, body.add_block(Block { instrs, terminator, terminator_span }))
    };
    points.into_iter().map(split).collect()
}
