//! The two trees as a polyhedral compiler sees them: a call is one statement, and a dead store is none.
//!
//! Each tree gives the outputs that it gave before, and keeps its checks. The original only loses
//! traps, which widens the claim.

use std::collections::BTreeSet;

use presv_flow::nest::{Store, join_calls};
use presv_ir::{Side, VarId};

use super::{IterationSpace, Sides};

impl<'a> Sides<'a> {
    /// `None` if nothing would change. The lists of stores stay, and may then name too many.
    pub(super) fn coarse(&self) -> Option<Sides<'a>> {
        let dead = self.dead_stores();
        let unread: Vec<_> = dead.iter().filter_map(|&store| variable(store)).collect();
        let trimmed = (!unread.is_empty()).then(|| {
            let mut nest = self.nests.original.clone();
            nest.retain_statements(|statement| !dead.contains(&statement.target.store));
            nest
        });
        let join = |side: Side, nest| {
            let observed: Vec<_> = self.problem.outputs.iter().map(|pair| *pair.of(side)).collect();
            join_calls(nest, self.kernel(side), &observed)
        };
        let joined = join(Side::Original, trimmed.as_ref().unwrap_or(&self.nests.original))
            .and_then(|original| Some((original, join(Side::Transformed, &self.nests.transformed)?)));
        let mut coarse = (joined.is_some() || trimmed.is_some()).then(|| self.clone())?;
        (coarse.has_joined_calls, coarse.unread) = (joined.is_some(), unread);
        match joined {
            Some(both) => (coarse.nests.original, coarse.nests.transformed) = both,
            None => coarse.nests.original = trimmed?,
        }
        Some(coarse)
    }

    /// The stores that only the original writes, and whose content reaches no other store and no output.
    fn dead_stores(&self) -> BTreeSet<Store> {
        let mut dead = self.written.original.clone();
        let shared = self.written.transformed.iter().filter(|store| !matches!(store, Store::Flag(_)));
        let outputs = self.outputs().into_iter().map(|output| output.original);
        shared
            .filter_map(|&store| self.partner(store))
            .chain(outputs)
            .for_each(|store| _ = dead.remove(&store));
        if dead.is_empty() {
            return dead;
        }
        let statements = IterationSpace::statements(&self.nests.original, Side::Original);
        loop {
            let before = dead.len();
            for (_, statement) in statements.iter().rev() {
                if !dead.contains(&statement.target.store) {
                    statement.reads().iter().for_each(|(access, _)| _ = dead.remove(&access.store));
                }
            }
            if dead.len() == before {
                return dead;
            }
        }
    }
}

fn variable(store: Store) -> Option<VarId> {
    if let Store::Var(var) = store { Some(var) } else { None }
}
