//! Dependences in sequential code, from a list of all its accesses.

use itertools::Itertools;
use presv_flow::access::{Access, OutOfTime, Stamp};

use super::{Checker, Concurrent};

/// Two accesses, one of them a write, that may touch one cell in this order.
pub struct Dependence<'a> {
    pub earlier: &'a Access,
    pub later: &'a Access,
    /// Were they only too involved to compare?
    pub is_undecided: bool,
}

impl<'a> Checker<'a> {
    /// The accesses in a loop, without repeats.
    pub fn accesses_in(&self, id: usize) -> Vec<&'a Access> {
        let inside = self.list.accesses.iter().filter(|access| access.loops.contains(&id));
        inside
            .unique_by(|access| {
                (&access.address, access.writes, access.update, &access.context, &access.loops)
            })
            .collect()
    }

    /// A dependence among `accesses` from one iteration of a loop to a later one. Flows come first.
    pub fn carried(
        &mut self,
        id: usize,
        accesses: &[&'a Access],
    ) -> Result<Option<Dependence<'a>>, OutOfTime> {
        let found = &self.list.loops[id];
        let mut together = Concurrent::from(found.stamp);
        together.lead = Some(match &found.progress {
            Some((_, step)) if *step > 0 => (found.position.clone(), 1, None),
            Some(_) => (-&found.position, 1, None),
            None => (found.iteration.clone(), 1, None),
        });
        self.first_dependence(accesses, accesses, &together)
    }

    /// A dependence from `earlier` to `later`, which all come after the moment `stamp`.
    pub fn between(
        &mut self,
        stamp: Stamp,
        earlier: &[&'a Access],
        later: &[&'a Access],
    ) -> Result<Option<Dependence<'a>>, OutOfTime> {
        self.first_dependence(earlier, later, &Concurrent::from(stamp))
    }

    fn first_dependence(
        &mut self,
        earlier: &[&'a Access],
        later: &[&'a Access],
        together: &Concurrent,
    ) -> Result<Option<Dependence<'a>>, OutOfTime> {
        for (first_writes, second_writes) in [(true, false), (false, true), (true, true)] {
            for &earlier in earlier.iter().filter(|access| access.writes == first_writes) {
                for &later in later.iter().filter(|access| access.writes == second_writes) {
                    if let Some(witness) = self.collision(earlier, later, together)? {
                        return Ok(Some(Dependence {
                            earlier,
                            later,
                            is_undecided: witness.point.is_none(),
                        }));
                    }
                }
            }
        }
        Ok(None)
    }
}
