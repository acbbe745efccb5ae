//! Checks the code of a `parallel` construct that lies outside the units of its loops.
//!
//! Every thread runs that code, and a thread may be anywhere between two barriers.

use std::collections::BTreeSet;

use presv_flow::nest::{Access, Frame, Node, Store};
use presv_ir::{ConstructId, ConstructKind};

use super::parallel::{Races, claim_of};
use super::spaces::same_counters;
use super::{Checked, IterationSpace, Stop};

/// Code that some thread may still be running.
#[derive(Clone, Copy)]
struct Running<'a> {
    spaces: &'a [IterationSpace<'a>],
    /// How many loops it is sure to be in the same iteration of.
    loops: usize,
    /// Does a conflict with it prove little? A static schedule may give both accesses to one thread.
    is_doubtful: bool,
}

impl<'a> Races<'a> {
    /// The work-sharing loops that bind to a team.
    pub(super) fn loops_of(&self, team: &IterationSpace<'a>) -> Vec<&'a IterationSpace<'a>> {
        let is_direct = |space: &IterationSpace<'_>| {
            !space.site.path[team.site.path.len() + 1..]
                .iter()
                .any(|frame| matches!(frame, Frame::Construct(_)))
        };
        self.inside(team).iter().filter(|space| claim_of(space).is_some() && is_direct(space)).collect()
    }

    pub(super) fn team(&self, team: &IterationSpace<'a>, id: ConstructId) -> Checked<bool> {
        let (loops, inside) = (self.loops_of(team), self.inside(team));
        let is_alone = loops.len() == 1 && loops[0].loops.len() == team.loops.len();
        let mut in_units = BTreeSet::new();
        for space in &loops {
            let (Some(claim), Some(unit)) = (claim_of(space), self.unit_of(space)) else { return Ok(false) };
            let construct = &self.body[claim.construct];
            let is_last =
                inside.last().map(|last| last.position) == Some(space.position + self.inside(space).len());
            if !matches!(construct.kind, ConstructKind::For { .. })
                || !(construct.last_private.is_empty()
                    || (is_alone && is_last && space.position == team.position + 1))
            {
                return Ok(false);
            }
            in_units.extend(self.inside(unit).iter().map(|inner| inner.position));
            if self.inside(space).iter().any(|inner| matches!(inner.site.node, Node::Barrier)) {
                return Ok(false);
            }
        }
        let constructs = || {
            loops
                .iter()
                .filter_map(|space| claim_of(space))
                .map(|claim| &self.body[claim.construct])
                .chain([&self.body[id]])
        };
        let is_private = |var| constructs().any(|construct| construct.private.contains(&var));
        let shared_writes: BTreeSet<_> =
            inside.iter().filter_map(|space| Some(space.statement()?.target.store)).collect();
        for space in inside.iter().filter(|space| !in_units.contains(&space.position)) {
            let target = match space.site.node {
                Node::Set(var, _) => Store::Var(*var),
                Node::Statement(statement) => statement.target.store,
                _ => continue,
            };
            let is_kept = |var| {
                constructs()
                    .any(|construct| construct.last_private.iter().any(|&(_, original)| original == var))
            };
            let in_loop = loops.iter().any(|outer| {
                (outer.position..=outer.position + self.inside(outer).len()).contains(&space.position)
            });
            // What a loop's own preamble reads is not compared with its units below.
            let reads_early = |&(access, writes): &(&Access, bool)| {
                !writes
                    && in_loop
                    && shared_writes.contains(&access.store)
                    && !matches!(access.store, Store::Var(var) if is_private(var) || is_kept(var))
            };
            if !matches!(target, Store::Var(var) if is_private(var) || (in_loop && is_kept(var)))
                || space.accesses().iter().any(reads_early)
            {
                return Ok(false);
            }
        }
        let is_reduced = |var| self.body[id].reductions.iter().any(|reduction| reduction.var == var);
        let is_shared =
            |access: &Access| !matches!(access.store, Store::Var(var) if is_private(var) || is_reduced(var));
        self.phases(team, inside, &mut Vec::new(), &is_shared)
    }

    /// Goes through `spaces`, comparing each piece of code with what is still `running`.
    fn phases(
        &self,
        team: &IterationSpace<'a>,
        mut spaces: &'a [IterationSpace<'a>],
        running: &mut Vec<Running<'a>>,
        is_shared: &impl Fn(&Access) -> bool,
    ) -> Checked<bool> {
        while let Some(space) = spaces.first() {
            let (whole, later) = spaces.split_at(1 + self.inside(space).len());
            spaces = later;
            let construct = claim_of(space).map(|claim| (claim.construct, &self.body[claim.construct].kind));
            // A barrier under a condition may not be met.
            let mut frames = space.site.path[team.site.path.len()..]
                .iter()
                .rev()
                .take_while(|frame| !matches!(frame, Frame::Loop(_)));
            let is_conditional = frames.any(|frame| matches!(frame, Frame::Then(_) | Frame::Otherwise(_)));
            let is_barrier = matches!(space.site.node, Node::Barrier)
                || matches!(construct, Some((_, ConstructKind::For { nowait: false, .. })));
            if let Node::Loop(_) = space.site.node {
                let before = running.clone();
                for _ in 0..2 {
                    if !self.phases(team, &whole[1..], running, is_shared)? {
                        return Ok(false);
                    }
                    running.iter_mut().for_each(|code| {
                        (code.loops, code.is_doubtful) = (code.loops.min(space.loops.len()), true)
                    });
                    if running.is_empty() {
                        break;
                    }
                }
                running.extend(before.into_iter().map(|code| Running { is_doubtful: true, ..code }));
                continue;
            }
            let is_doubtful = matches!(construct, Some((_, ConstructKind::For { schedule: Some(_), .. })));
            let id = construct
                .map(|(id, _)| id)
                .or(claim_of(team).map(|claim| claim.construct))
                .unwrap_or(ConstructId(0));
            for code in running.iter() {
                let together = [same_counters(code.loops.min(space.common_loops(&code.spaces[0])))];
                match self.no_conflicts(id, code.spaces, whole, &together, is_shared) {
                    Err(Stop::Failed(_)) if code.is_doubtful => return Ok(false),
                    outcome => outcome?,
                }
            }
            match (is_barrier, is_conditional) {
                (true, false) => running.clear(),
                (true, true) => running.iter_mut().for_each(|code| code.is_doubtful = true),
                _ if whole.iter().any(|space| space.statement().is_some()) => {
                    running.push(Running { spaces: whole, loops: space.loops.len(), is_doubtful })
                }
                _ => {}
            }
        }
        Ok(true)
    }
}
