//! OpenMP: what a thread does at each marker.
//!
//! A team's members are threads like any other. Each walks through the whole of a loop or of a
//! `sections`, and passes over the units that are not its own.

use presv_exec::{Chunk, Datum};
use presv_ir::{ConstructId, ConstructKind, Marker, Pointer, Value};

use super::cell::{CHUNK, Cell};
use super::merges::restart;
use super::objects::Object;
use super::run::{Flow, Run, cut, reach};
use super::sync::Given;
use super::thread::{Op, Share, Stage, Team};
use crate::outline::{AtomicStep, LockMode, Merging, Sharing};

/// The bytes that a team keeps for a construct: the next unit, the next turn at `ordered`, a mask
/// of the later units that need no turn, and the rest of a [`Board`](super::claims::Board).
const COUNTERS: u32 = 32;

/// May this unit take its turn at `ordered`, or give it up, when the turn is at `turn`?
pub(super) fn has_turn(op: Op, turn: u32) -> bool {
    match op {
        Op::TakeTurn { unit, .. } => unit == turn,
        Op::GiveTurn { unit, .. } => unit.wrapping_sub(turn) < u64::BITS,
        _ => true,
    }
}

impl Run<'_, '_> {
    pub fn marker(&mut self, marker: Marker) -> Flow {
        let Some(id) = marker.construct() else { return self.barrier() };
        let (construct, shape) = self.outline.construct(self.pc, id);
        use ConstructKind as Kind;
        if let (Some(merger), Kind::Atomic | Kind::Critical { .. }) = (&mut self.merger, &construct.kind) {
            merger.holds_lock = matches!(marker, Marker::Enter(_));
            return Ok(());
        }
        // The walk over the units is over, and the last values are copied out.
        if let (Marker::Enter(_), Kind::Atomic)
        | (Marker::Leave(_), Kind::For { .. } | Kind::Sections { .. }) = (marker, &construct.kind)
        {
            if self.counting.is_some() {
                return self.finish_counting();
            }
            if let Some(Share { copying_out: true, sharing: Sharing::Free(freedom), .. }) =
                self.local.team().share
            {
                return self.ask_for_work(freedom);
            }
        }
        match (marker, &construct.kind) {
            // Another thread could see the sums grow, or want the lock.
            (Marker::Enter(_), Kind::Parallel { .. })
                if shape.only_merges && !(self.local.alone && self.local.held.is_empty()) =>
            {
                restart(Merging::Off)
            }
            (Marker::Enter(_), Kind::Parallel { threads }) => self.fork(*threads, shape.sole_loop),
            (Marker::Leave(_), Kind::Parallel { .. }) => match self.local.team() {
                Team { members: 0, .. } => {
                    self.local.teams.pop();
                    Ok(())
                }
                Team { rank: 0, .. } => reach(Op::Gather),
                _ => self.end_thread(None),
            },
            (Marker::Enter(_), Kind::Atomic) if self.atomic => Ok(()),
            (Marker::Enter(_), Kind::Atomic)
                if !self.outline.weak_orders && self.outline.atomic_step(self.pc).1 == AtomicStep::Fence =>
            {
                Ok(())
            }
            (Marker::Enter(_), Kind::Atomic) => reach(Op::Atomic),
            (Marker::Enter(_) | Marker::Leave(_), Kind::Critical { name }) => {
                let lock =
                    Pointer { object: self.world.objects.intern(Object::Critical(name.clone())), offset: 0 };
                let take = Op::Lock { lock, mode: LockMode::Exclusive, results: (0, None) };
                reach(if matches!(marker, Marker::Enter(_)) { take } else { Op::Unlock { lock } })
            }
            (Marker::Enter(_) | Marker::Leave(_), Kind::Ordered) => {
                self.turn(matches!(marker, Marker::Enter(_)))
            }
            (Marker::Begin(_, unit), Kind::Master) if self.local.team().rank != 0 => {
                self.go_to(shape.units[unit as usize].1 + 1);
                Ok(())
            }
            (_, Kind::Simd { .. } | Kind::Ivdep) => self.lanes(marker, id),
            (_, &(Kind::For { nowait, .. } | Kind::Sections { nowait } | Kind::Single { nowait }))
                if self.local.team().size() > 1 =>
            {
                match marker {
                    Marker::Enter(_) => self.enter_shared(id),
                    Marker::Begin(_, unit) => self.begin_unit(shape.units[unit as usize].1),
                    Marker::End(..) => self.end_unit(id),
                    _ => {
                        // The end of the region waits for all members anyway.
                        let last = matches!(self.outline.line(self.pc + 1).marker(), Some(Marker::Leave(outer))
                            if matches!(self.outline.construct(self.pc, outer).0.kind, Kind::Parallel { .. }));
                        self.leave_shared(id, nowait || last)
                    }
                }
            }
            _ => Ok(()),
        }
    }

    pub fn perform_for_team(&mut self, given: Given) -> Flow {
        match self.local.op {
            Op::Fork { workers } => {
                let (master, nesting) = (self.slot, self.local.teams.len() as u8);
                self.local.teams.push(Team {
                    master,
                    nesting,
                    members: workers | 1 << master,
                    active: self.local.team().active + 1,
                    ..Team::default()
                });
                self.local.alone = false;
            }
            Op::Gather => {
                self.clear_counters(0);
                let members = self.local.teams.pop().map_or(0, |team| team.members);
                self.forget_children(members & !(1 << self.slot), given.flag);
            }
            Op::ReachBarrier => {
                let team = self.local.team_mut();
                team.epoch = (team.epoch + 1) % 4;
                return reach(Op::PassBarrier);
            }
            Op::PassBarrier => self.clear_counters(1),
            Op::Claim { counter } => match self.local.team().share {
                Some(Share { sharing: Sharing::Free(freedom), .. }) => {
                    self.take_offer(counter, freedom, given.choice)
                }
                _ => self.claim(counter)?,
            },
            Op::GiveTurn { counter, unit } => {
                let (cell, first) = Cell::holding(counter);
                let chunk = self.chunk(cell);
                let turn = chunk.number(first + 4, 4);
                let over = chunk.number(first + 8, 8) | 1 << (u64::from(unit) - turn);
                chunk.set_number(first + 4, 4, turn + u64::from(over.trailing_ones()));
                chunk.set_number(first + 8, 8, over.checked_shr(over.trailing_ones()).unwrap_or(0));
            }
            _ => {}
        }
        Ok(())
    }

    /// The size of a team that does not state one. `matters` tells whether another size could differ.
    pub fn next_team_size(&mut self, matters: bool) -> u32 {
        let size = self.local.team_size;
        if size.requested {
            return size.threads;
        }
        self.world.teams.unsized_loop |= !matters;
        self.world.teams.size_matters |= matters;
        let nested = self.local.team().active > 0;
        self.world.teams.nested |= nested;
        if nested { size.threads.min(2) } else { size.threads }
    }

    pub fn skips_last_private(&self) -> bool {
        self.local.team().share.as_ref().is_some_and(|share| !share.ran_latest)
            && self.outline.copies_last_private(self.pc)
    }

    fn fork(&mut self, threads: Option<u32>, sole_loop: bool) -> Flow {
        let stated = self.outline.line(self.pc).team_size.map(|size| self.decided(size)).transpose()?;
        let threads = match stated {
            Some(Value::Int(size @ 1..)) => Some(u32::try_from(size).unwrap_or(u32::MAX)),
            _ => threads,
        };
        let (active, size) = (self.local.team().active, self.local.team_size);
        if size.active_levels.is_none() {
            self.world.teams.open_levels = self.world.teams.open_levels.max(active);
        }
        let mut threads = match size.active_levels.or(self.world.setup.active_levels) {
            Some(most) if active >= most => 1,
            _ => threads.unwrap_or_else(|| self.next_team_size(!sole_loop)),
        };
        if size.dynamic && !sole_loop && self.outline.every_choice {
            self.world.teams.size_matters = true;
            threads = threads.min(self.world.setup.team_size);
        }
        // One thread runs such a loop for all, and a second stands for those that wait for it.
        let threads = if sole_loop { threads.min(2) } else { threads };
        if self.local.teams.len() > 16 {
            return cut("parallel regions nest more than 16 deep");
        }
        if threads <= 1 {
            self.local.teams.push(Team { active, ..Team::default() });
            return Ok(());
        }
        let workers = (1..threads).try_fold(0, |workers, _| Flow::Ok(workers | 1 << self.new_child()?))?;
        reach(Op::Fork { workers })
    }

    fn barrier(&mut self) -> Flow {
        if self.local.team().size() > 1 { reach(Op::ReachBarrier) } else { Ok(()) }
    }

    fn enter_shared(&mut self, id: ConstructId) -> Flow {
        let shape = self.outline.construct(self.pc, id).1;
        let team = self.local.team_mut();
        if team.share.is_some() {
            return cut("work that is shared out inside a unit of the same team is not modelled");
        }
        let mine = if shape.sole_loop && team.rank == 0 { 0..u32::MAX } else { 0..0 };
        team.share = Some(Share {
            construct: id,
            sharing: shape.sharing,
            seen: 0,
            mine,
            ran_latest: false,
            turn_over: false,
            stage: if shape.copies_both_ways { Stage::CopyingIn } else { Stage::Ready },
            count: shape.units.len() as u32,
            start: Vec::new(),
            latest: 0,
            copying_out: false,
        });
        // These get their part at the first unit.
        if shape.copies_both_ways || matches!(shape.sharing, Sharing::Free(_)) {
            Ok(())
        } else {
            self.get_part(id)
        }
    }

    fn get_part(&mut self, id: ConstructId) -> Flow {
        let (shape, team) = (self.outline.construct(self.pc, id).1, self.local.team_mut());
        team.constructs += 1;
        team.share.iter_mut().for_each(|share| share.stage = Stage::Working);
        match shape.sharing {
            Sharing::Independent if shape.sole_loop => self.track_loop(id)?,
            Sharing::OneByOne | Sharing::Chunks(_) | Sharing::Independent => {
                return reach(Op::Claim { counter: self.counter() });
            }
            Sharing::Free(freedom) if shape.units.len() > 1 => return self.ask_for_work(freedom),
            Sharing::Free(_) => {
                self.mark_start()?;
                self.start_counting();
            }
            Sharing::Blocks => self.start_counting(),
            Sharing::RoundRobin(_) => {}
            Sharing::Unknown => {
                return cut("a schedule whose chunk size is no constant is not modelled");
            }
        }
        Ok(())
    }

    fn start_counting(&mut self) {
        self.store_stack();
        self.counting = Some(self.local.clone());
    }

    /// Goes back to the start of a loop whose iterations have been counted, and takes a part of it.
    fn finish_counting(&mut self) -> Flow {
        let count = self.local.team().share.as_ref().map_or(0, |share| share.seen);
        self.store_stack();
        self.local = self.counting.take().unwrap_or_default();
        self.stack.root = self.local.stack;
        let team = self.local.team_mut();
        let (size, rank) = (team.size(), team.rank);
        let Some(share) = &mut team.share else { return Ok(()) };
        if let Sharing::Free(freedom) = share.sharing {
            share.count = count;
            return self.ask_for_work(freedom);
        }
        let block = |rank: u32| match self.world.setup.blocks {
            shift if shift < size => count / size + u32::from((rank + shift) % size < count % size),
            _ => count.div_ceil(size),
        };
        let start = |rank: u32| (0..rank).map(block).sum::<u32>().min(count);
        share.mine = start(rank)..start(rank + 1);
        if !count.is_multiple_of(size) {
            self.world.teams.uneven_blocks = self.world.teams.uneven_blocks.max(size);
        }
        Ok(())
    }

    fn claim(&mut self, counter: Pointer) -> Flow {
        let next = self.word(counter);
        let Some(share) = &mut self.local.team_mut().share else { return Ok(()) };
        let size = match share.sharing {
            Sharing::Chunks(size) => size,
            Sharing::Independent => u32::MAX,
            _ => 1,
        };
        share.mine = next..next.saturating_add(size);
        let (end, id, count) = (share.mine.end, share.construct, share.seen);
        if share.sharing == Sharing::Independent && next == 0 {
            self.track_loop(id)?;
        }
        self.set_word(counter, end);
        self.consider_merging(id, count)
    }

    fn begin_unit(&mut self, end: u32) -> Flow {
        let team = self.local.team_mut();
        let (size, rank) = (team.size(), team.rank);
        let Some(share) = &mut team.share else { return Ok(()) };
        if let (stage @ (Stage::CopyingIn | Stage::Ready), id) = (share.stage, share.construct) {
            share.stage = Stage::Ready;
            self.go_to(self.pc);
            return if stage == Stage::CopyingIn { self.barrier() } else { self.get_part(id) };
        }
        share.ran_latest = match share.sharing {
            Sharing::RoundRobin(chunk) => share.seen / chunk % size == rank,
            _ => share.mine.contains(&share.seen),
        };
        share.seen = share.seen.saturating_add(1);
        share.turn_over = false;
        if !share.ran_latest {
            self.go_to(end + 1);
        } else if share.sharing == Sharing::Independent {
            self.next_unit()?;
        }
        Ok(())
    }

    fn end_unit(&mut self, id: ConstructId) -> Flow {
        let (construct, shape) = self.outline.construct(self.pc, id);
        let Some(share) = &mut self.local.team_mut().share else { return Ok(()) };
        if shape.ordered && !share.turn_over {
            self.go_to(self.pc);
            return self.turn(false);
        }
        match share.sharing {
            Sharing::Independent => self.end_tracked_unit()?,
            Sharing::Free(_) if share.seen == share.count && !construct.last_private.is_empty() => {
                share.copying_out = true
            }
            Sharing::Free(freedom) if share.seen == share.mine.end => return self.ask_for_work(freedom),
            Sharing::OneByOne | Sharing::Chunks(_)
                if share.seen == share.mine.end
                    && !matches!(construct.kind, ConstructKind::Single { .. }) =>
            {
                return reach(Op::Claim { counter: self.counter() });
            }
            _ => {}
        }
        Ok(())
    }

    fn leave_shared(&mut self, id: ConstructId, nowait: bool) -> Flow {
        if let Some(share) = self.local.team_mut().share.take()
            && share.sharing == Sharing::Independent
        {
            self.trackers.clear();
            self.merger = None;
            if share.ran_latest {
                self.blur_reductions(id)?;
            }
        }
        if nowait { Ok(()) } else { self.barrier() }
    }

    fn turn(&mut self, takes: bool) -> Flow {
        let Some(share) = &mut self.local.team_mut().share else { return Ok(()) };
        if std::mem::replace(&mut share.turn_over, !takes) {
            return cut("an iteration that runs `ordered` twice is not modelled");
        }
        let (unit, counter) = (share.seen.saturating_sub(1), self.counter());
        reach(if takes { Op::TakeTurn { counter, unit } } else { Op::GiveTurn { counter, unit } })
    }

    /// `simd` and `ivdep`: one thread runs the iterations, and their accesses are compared.
    fn lanes(&mut self, marker: Marker, id: ConstructId) -> Flow {
        let (construct, shape) = self.outline.construct(self.pc, id);
        let same_loop = |share: &&Share| {
            let outer = |outer| {
                outer == share.construct
                    && self.outline.construct(self.pc, outer).0.counters == construct.counters
            };
            self.outline.around(self.pc).any(outer)
        };
        let shared_out = self
            .local
            .team()
            .share
            .as_ref()
            .filter(same_loop)
            .map(|share| self.outline.construct(self.pc, share.construct).1);
        // Any two iterations of such a loop may be on two threads, which is the stronger claim.
        if shared_out.is_some_and(|outer| outer.sharing.parts_all() && !outer.is_chunked) {
            return Ok(());
        }
        if shared_out.is_some() || shape.sharing != Sharing::Independent {
            self.doubt("the iterations of this loop were run in order only");
            return Ok(());
        }
        match marker {
            Marker::Enter(_) => self.track_loop(id)?,
            Marker::Begin(..) => self.next_unit()?,
            Marker::End(..) => self.end_tracked_unit()?,
            _ => {
                self.trackers.pop();
                self.blur_reductions(id)?;
            }
        }
        Ok(())
    }

    /// A floating-point reduction that ran in one order has, in general, no one result.
    fn blur_reductions(&mut self, id: ConstructId) -> Flow {
        for reduction in &self.outline.construct(self.pc, id).0.reductions {
            if self.outline.program[reduction.var].ty.scalar().is_some_and(|ty| ty.is_floating()) {
                let sample = self.fetch(reduction.var)?.value;
                self.assign(reduction.var, Datum::outside(sample))?;
            }
        }
        Ok(())
    }

    /// The counters of the construct that the thread is in.
    pub fn counter(&mut self) -> Pointer {
        let offset = i64::from(self.local.team().constructs.saturating_sub(1)) * i64::from(COUNTERS);
        Pointer { object: self.counters(0), offset }
    }

    fn counters(&mut self, barriers_ago: u8) -> u32 {
        let Team { master, nesting, epoch, .. } = *self.local.team();
        self.world.objects.intern(Object::Team { master, nesting, epoch: (epoch + 4 - barriers_ago) % 4 })
    }

    /// All members have left the constructs before a barrier, so the master wipes their counters.
    fn clear_counters(&mut self, barriers_ago: u8) {
        let constructs = std::mem::take(&mut self.local.team_mut().constructs);
        if self.local.team().rank == 0 {
            let object = self.counters(barriers_ago);
            for chunk in 0..(u64::from(constructs) * u64::from(COUNTERS)).div_ceil(CHUNK) as u32 {
                *self.chunk(Cell { object, chunk }) = Chunk::ZEROS;
            }
        }
    }
}
