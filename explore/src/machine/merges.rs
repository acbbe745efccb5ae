//! Runs a loop that synchronises only to merge results as an independent one.
//!
//! Its lock is not taken, but noted with each access. While no other thread is there to look, and the
//! only accesses that the lock keeps apart are additions of one type, every order of the iterations does
//! the same. The run checks that, and otherwise asks for a search of the orders.

use presv_exec::{Access, Memory, Taint};
use presv_ir::{ConstructId, Pointer, Scalar};

use super::run::{Flow, Run};
use super::{Restart, Stop};
use crate::outline::{Addition, LineKind, Merging};

/// The bit of the loop's lock. The others each stand for the additions of one type.
const LOCK: u16 = 1;
/// Every order of this many chunks takes seconds at most.
const FEW_CHUNKS: u32 = 10;

pub(super) fn restart<T>(merging: Merging) -> Flow<T> {
    Err(Stop::Restart(Restart::Merging(merging)).into())
}

/// Were both of two accesses under these locks additions of one type?
pub(super) fn commute(one: u16, other: u16) -> bool {
    one & other & !LOCK != 0
}

impl<'p> Run<'_, 'p> {
    /// A loop that is being shared out has at least this many chunks.
    pub fn consider_merging(&self, id: ConstructId, chunks: u32) -> Flow {
        let is_candidate =
            self.outline.merging == Merging::Untried && self.outline.construct(self.pc, id).1.only_merges;
        if is_candidate && chunks > FEW_CHUNKS { restart(Merging::On) } else { Ok(()) }
    }

    /// The locks that an access is noted with.
    pub fn locks_of(&mut self, access: Access, memory: &Memory) -> u16 {
        let (code, addition) = (&self.outline.code, self.addition());
        let Some(merger) = self.merger.as_mut().filter(|merger| merger.holds_lock) else { return 0 };
        let is_operand = |operand| code.place(access.site).is_some_and(|place| std::ptr::eq(place, operand));
        match addition.filter(|addition| access.write || is_operand(addition.operand)) {
            Some(Addition { ty, .. }) => {
                merger.before = access.write.then(|| number(memory, access.at, ty)).flatten();
                let kind = ty.size().trailing_zeros()
                    + 5 * u32::from(ty.is_floating())
                    + 10 * u32::from(ty.is_signed());
                LOCK | 2 << kind
            }
            None => LOCK,
        }
    }

    /// The line has stored at `at`. In another order, a sum may be rounded otherwise or overflow.
    pub fn check_addition(&mut self, at: Pointer) -> Flow {
        let (addition, memory) = (self.addition(), &mut self.world.memory);
        let merger = self.merger.as_mut().filter(|merger| merger.holds_lock);
        let Some((merger, Addition { ty, may_overflow, .. })) = merger.zip(addition) else { return Ok(()) };
        if ty.is_floating() {
            return Ok(memory.set_taint(at, ty.size(), Taint::OUTSIDE)?);
        }
        let fits = merger.before.zip(number(memory, at, ty)).zip(ty.range()).is_some_and(
            |((before, after), range)| {
                let (least, greatest) = merger.ranges.entry(at).or_insert((before, before));
                *least += (after - before).min(0);
                *greatest += (after - before).max(0);
                range.0 <= *least && *greatest <= range.1
            },
        );
        if fits || !may_overflow { Ok(()) } else { restart(Merging::Off) }
    }

    fn addition(&self) -> Option<Addition<'p>> {
        match self.outline.line(self.pc).kind {
            LineKind::Instr(instr) if self.merger.is_some() => Addition::of(instr),
            _ => None,
        }
    }
}

fn number(memory: &Memory, at: Pointer, ty: Scalar) -> Option<i128> {
    memory.peek(at, ty)?.to_integer(ty)
}
