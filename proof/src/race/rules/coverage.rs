//! Shows that a unit has filled a cell of a scratch array before it reads it.
//!
//! For each earlier write, the counters of its loops are solved from the subscripts of the read.
//! That gives a condition under which this very cell was written, and some such condition must hold.

use presv_logic::poly::{Atom, Cond, OutOfTime, Poly};
use rustc_hash::FxHashMap;

use super::Checker;
use crate::race::survey::Access;

impl Checker<'_> {
    /// `writes` are in the same unit as `read`.
    pub(super) fn is_covered(&mut self, read: &Access, writes: &[&Access]) -> Result<bool, OutOfTime> {
        if self.survey.objects.identity(read.address.object).is_some() {
            return Ok(false);
        }
        let earlier = writes
            .iter()
            .filter(|write| write.stamp < read.stamp && write.address.object == read.address.object);
        let missed = Cond::any(earlier.filter_map(|write| self.written_if(read, write))).negated();
        Ok(self
            .satisfy([&missed, &read.unwritten_if].into_iter().chain(read.context.path.iter().rev()))?
            .is_none())
    }

    /// A condition at the read which implies that `write` has written its cell.
    fn written_if(&self, read: &Access, write: &Access) -> Option<Cond> {
        let survey = self.survey;
        let common = read.loops.iter().zip(&*write.loops).take_while(|(a, b)| a == b).count();
        let loops: Vec<_> = write.loops[common..].iter().map(|&id| &survey.loops[id]).collect();
        let (mine, theirs) = (&write.address, &read.address);
        // A unit of an inner construct is run by some thread or other, which the path does not say.
        if !write
            .context
            .scopes
            .iter()
            .all(|scope| read.context.scopes.contains(scope) || survey.instances[scope.instance].is_vector())
        {
            return None;
        }
        let mut conds = write.context.path.clone();
        let mut solved = FxHashMap::<Atom, Poly>::default();
        if let Some(outermost) = loops.first() {
            let counters: Vec<_> =
                loops.iter().map(|found| found.position.as_atom()).collect::<Option<_>>()?;
            let same_layout = mine.base == theirs.base
                && mine.size == theirs.size
                && mine
                    .subscripts
                    .iter()
                    .map(|it| &it.stride)
                    .eq(theirs.subscripts.iter().map(|it| &it.stride));
            for (written, wanted) in mine.subscripts.iter().zip(&theirs.subscripts) {
                let counter = *counters
                    .iter()
                    .find(|&&it| written.index.coefficient(&[it]).abs() == 1)
                    .unwrap_or(&counters[0]);
                let sign = written.index.coefficient(&[counter]);
                let rest = &written.index - &Poly::from(counter).scaled(sign)?;
                if sign.abs() == 1 && rest.atoms().all(|atom| !counters.contains(&atom)) {
                    solved.entry(counter).or_insert((&wanted.index - &rest).scaled(sign)?);
                }
            }
            for (found, &counter) in loops.iter().zip(&counters) {
                let (start, step) =
                    found.progress.clone().filter(|it| it.1.abs() == 1 && found.has_one_exit)?;
                // Each test that holds at some value of the counter must have held at all before it.
                let holds_earlier = |test: &Cond| matches!(test, Cond::NotNegative(slack) if slack.is_linear() && slack.coefficient(&[counter]) * step <= 0);
                conds.extend(found.repeats_if.clone().filter(|tests| tests.iter().all(holds_earlier))?);
                conds.push(Cond::not_negative((&found.position - &start).scaled(step)?));
                let first = start.substituted(&mut |atom| solved.get(&atom).cloned())?;
                solved.entry(counter).or_insert(first);
            }
            let indices = mine.subscripts.iter().flat_map(|it| it.index.atoms());
            let mut atoms = conds.iter().flat_map(Cond::atoms).chain(indices);
            if !same_layout
                || !atoms.all(|atom| counters.contains(&atom) || survey.symbols[atom].born < outermost.stamp)
            {
                return None;
            }
            conds.extend(
                mine.subscripts.iter().zip(&theirs.subscripts).map(|(a, b)| Cond::equal(&a.index, &b.index)),
            );
        } else {
            conds.push(Cond::at_most(&mine.offset, &theirs.offset));
            conds.push(Cond::at_most(
                &(&theirs.offset + theirs.size.as_ref()?),
                &(&mine.offset + mine.size.as_ref()?),
            ));
        }
        let mut fits = true;
        let written = Cond::all(conds).map_polys(&mut |poly| {
            let value = poly.substituted(&mut |atom| solved.get(&atom).cloned());
            fits &= value.is_some();
            value.unwrap_or_default()
        });
        fits.then_some(written)
    }
}
