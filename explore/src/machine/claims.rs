//! Shares out the units of a construct in every way that its schedule leaves open.
//!
//! A member that wants work goes back to the first unit, takes any chunk that is on offer, and walks
//! to it. Each offer leaves the other chunks to members that may still take them.

use presv_exec::Chunk;
use presv_ir::{Pointer, VarId};

use super::Choice;
use super::cell::Cell;
use super::run::{Flow, Run, cut, reach};
use super::thread::{Op, Share};
use crate::outline::{Freedom, Order};

/// Every order of more chunks than this could never be searched.
const MOST_CHUNKS: u32 = 24;

/// What the members of a team have taken, a bit for each chunk.
#[derive(Clone, Copy)]
pub(super) struct Board {
    taken: u32,
    /// Under [`Order::Increasing`]: the latest chunk of each member that is still at work.
    latest: u32,
    /// The members that take no more.
    gone: u32,
}

impl Board {
    /// Where its three words lie among a construct's counters.
    const OFFSETS: [usize; 3] = [0, 16, 20];

    pub fn at(chunk: &Chunk, first: usize) -> Board {
        let [taken, latest, gone] = Board::OFFSETS.map(|offset| chunk.number(first + offset, 4) as u32);
        Board { taken, latest, gone }
    }

    /// The moves of a member of a team of `size`. [`Choice::Only`] takes no more.
    pub fn offers(self, freedom: Freedom, share: &Share, size: u32) -> Vec<Choice> {
        let chunks = share.count.div_ceil(freedom.grain);
        let starts = match freedom.order {
            Order::Any => 0..chunks,
            Order::Increasing => u32::BITS - share.latest.leading_zeros()..chunks,
            Order::HandedOut => self.taken.trailing_ones()..chunks.min(self.taken.trailing_ones() + 1),
        };
        let mut offers = Vec::new();
        for first in starts {
            let free = (self.taken >> first).trailing_zeros().min(chunks - first);
            let before = first - (u32::BITS - (self.taken & ((1 << first) - 1)).leading_zeros());
            // Only the last chunk of a guided loop may be smaller than the stated size.
            let least = freedom.least.unwrap_or(1);
            let fits = |length, end| length == 0 || length >= least || end == chunks;
            let counts = 1..=if freedom.least.is_some() { free } else { free.min(1) };
            let counts = counts.filter(|&count| {
                fits(before, first) && fits(count, first + count) && fits(free - count, first + free)
            });
            offers.extend(counts.map(|count| Choice::Takes { first: first as u8, count: count as u8 }));
        }
        offers.extend((freedom.may_idle || offers.is_empty()).then_some(Choice::Only));
        offers.retain(|&choice| {
            let Board { taken, latest, gone } = self.after(freedom, share.latest, choice).0;
            taken.trailing_ones() == chunks || gone + (latest >> taken.trailing_ones()).count_ones() < size
        });
        offers
    }

    /// The board, and the member's latest chunk, after its move.
    fn after(mut self, freedom: Freedom, mine: u32, choice: Choice) -> (Board, u32) {
        let mut latest = 0;
        if let Choice::Takes { first, count } = choice {
            self.taken |= ((1 << count) - 1) << first;
            latest = u32::from(freedom.order == Order::Increasing) << (first + count - 1);
        } else {
            self.gone += 1;
        }
        (Board { latest: self.latest & !mine | latest, ..self }, latest)
    }
}

impl<'a> Run<'a, '_> {
    /// At the first unit: keeps the values that steer the loop, for coming back.
    pub fn mark_start(&mut self) -> Flow {
        let steering = self.steering()?;
        let start = steering.iter().map(|&var| self.fetch(var)).collect::<Flow<Vec<_>>>()?;
        self.local.team_mut().share.iter_mut().for_each(|share| share.start.clone_from(&start));
        Ok(())
    }

    /// Goes back to the first unit, and asks for work there.
    pub fn ask_for_work(&mut self, freedom: Freedom) -> Flow {
        let Some(share) = &mut self.local.team_mut().share else { return Ok(()) };
        (share.seen, share.mine, share.ran_latest, share.turn_over, share.copying_out) =
            (0, 0..0, false, false, false);
        let (id, start, count) = (share.construct, share.start.clone(), share.count);
        self.pc = self.outline.construct(self.pc, id).1.units[0].0;
        self.go_to(self.pc);
        let chunks = count.div_ceil(freedom.grain);
        self.consider_merging(id, chunks)?;
        if chunks > MOST_CHUNKS {
            return cut(format!(
                "these {count} iterations may be shared out in too many ways, so they were only handed out in order; \
                 use fewer, or state `schedule(static)` or `schedule(monotonic : dynamic)`"
            ));
        }
        self.steering()?.iter().zip(start).try_for_each(|(&var, datum)| self.assign(var, datum))?;
        reach(Op::Claim { counter: self.counter() })
    }

    pub fn take_offer(&mut self, counter: Pointer, freedom: Freedom, choice: Choice) {
        let (cell, first) = Cell::holding(counter);
        let board = Board::at(self.chunk(cell), first);
        let Some(share) = &mut self.local.team_mut().share else { return };
        let (Board { taken, latest, gone }, mine) = board.after(freedom, share.latest, choice);
        share.latest = mine;
        if let Choice::Takes { first, count } = choice {
            let unit = |chunk: u8| u32::from(chunk).saturating_mul(freedom.grain).min(share.count);
            share.mine = unit(first)..unit(first + count);
        }
        for (offset, word) in Board::OFFSETS.into_iter().zip([taken, latest, gone]) {
            self.chunk(cell).set_number(first + offset, 4, word.into());
        }
    }

    /// The variables that change from one unit to the next.
    fn steering(&self) -> Flow<&'a [VarId]> {
        let Some(share) = &self.local.team().share else { return Ok(&[]) };
        let (outline, steering) =
            (self.outline, &self.outline.construct(self.pc, share.construct).1.steering);
        let are_scalars = steering.iter().all(|&var| outline.program[var].ty.scalar().is_some());
        if are_scalars { Ok(steering) } else { cut("the head of this loop is not modelled") }
    }
}
