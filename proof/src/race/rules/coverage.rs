//! Shows that a unit has filled a cell of a scratch array before it reads it.
//!
//! For each write, the iterations of its loops are projected out of "it is made before the read, on
//! the read's cell". That gives a condition under which this very cell was written, and some such
//! condition must hold.

use indexmap::IndexSet;
use presv_flow::access::{Access, Address, Context, Loop, OutOfTime, Stamp};
use presv_logic::affine::{Affine, Atom, Cond, Symbol};

use super::Checker;

impl Checker<'_> {
    /// Has one of `writes` filled the cell, wherever the read is made under its condition? One thread makes
    /// them all, in code that began at `since`.
    pub(super) fn is_covered(
        &mut self,
        (read, given): (&Access, &Cond),
        writes: &[&Access],
        since: Stamp,
    ) -> Result<bool, OutOfTime> {
        let list = self.list;
        if list.objects.identity(read.address.object).is_some() {
            return Ok(false);
        }
        let mut written = Vec::new();
        for write in writes.iter().filter(|write| write.address.object == read.address.object) {
            // A unit of an inner construct is run by some thread or other, which the path does not say.
            let is_sure_from = |context: &Context| {
                let mut scopes = write.context.scopes.iter();
                scopes
                    .all(|scope| context.scopes.contains(scope) || list.instances[scope.instance].is_vector())
            };
            let common = read.loops.iter().zip(&*write.loops).take_while(|(a, b)| a == b).count();
            let loops: Vec<_> = write.loops.iter().map(|&id| &list.loops[id]).collect();
            if write.stamp < read.stamp && is_sure_from(&read.context) {
                written.extend(match &loops[common..] {
                    [] => written_directly(read, write),
                    own => self.written_in(read, write, own, false),
                });
            }
            for depth in (0..common).filter(|&it| loops[it].stamp > since && is_sure_from(&loops[it].context))
            {
                written.extend(self.written_in(read, write, &loops[depth..], true));
            }
        }
        let missed = Cond::any(written).negated();
        Ok(self.satisfy([&missed, given].into_iter().chain(read.context.path.iter().rev()))?.is_none())
    }

    /// A condition at the read which implies that some iteration of `loops` has written its cell. If
    /// `is_carried`, the read is in the first of them too, and the iteration must be an earlier one.
    fn written_in(
        &mut self,
        read: &Access,
        write: &Access,
        loops: &[&Loop],
        is_carried: bool,
    ) -> Option<Cond> {
        let (symbols, since) = (&self.list.symbols, loops[0].stamp);
        let is_inner = |symbol: &Symbol| symbols[*symbol].born >= since;
        let mut conds = write.context.path.clone();
        for found in loops {
            conds.extend_from_slice(self.reached_if(found)?);
        }
        let (conds, outer): (Vec<_>, Vec<_>) =
            conds.into_iter().partition(|it| it.symbols().iter().any(is_inner));
        let mut conds: Vec<_> = conds.iter().map(|cond| symbols.expanded(cond)).collect();
        let coordinates = coordinates(&write.address, &read.address, |stride| symbols.born(stride) < since)?;

        // The write's symbols that differ from iteration to iteration must follow from the iterations.
        let mut inner: IndexSet<_> = loops.iter().flat_map(|found| found.iteration.symbols()).collect();
        inner.extend(conds.iter().flat_map(Cond::symbols).filter(is_inner));
        inner.extend(coordinates.iter().flat_map(|(own, _)| own.symbols()).filter(is_inner));
        let mut next = 0;
        while let Some(&symbol) = inner.get_index(next) {
            let is_tied =
                |found: &&Loop| found.inductions.contains(&symbol) || found.iteration == symbol.into();
            (symbols.is_determined(symbol) || loops.iter().any(is_tied)).then_some(())?;
            for fact in symbols[symbol].facts.iter().map(|fact| symbols.expanded(fact)) {
                inner.extend(fact.symbols().into_iter().filter(is_inner));
                conds.push(fact);
            }
            next += 1;
        }

        // The read may have the same symbols, with other values.
        let hidden: Vec<Atom> = (0..inner.len() as u32).map(|at| Symbol(u32::MAX - at).into()).collect();
        let hide = |atom: &Atom| match atom {
            Atom::Symbol(symbol) => Some(hidden[inner.get_index_of(symbol)?].clone().into()),
            _ => None,
        };
        let mut conds: Vec<_> = conds.iter().map(|cond| cond.substitute(&hide)).collect();
        conds.extend(
            coordinates.iter().map(|(own, wanted)| vanishes(&own.substitute(&hide) - wanted, &hidden)),
        );
        if is_carried {
            conds.push(Cond::less(&loops[0].iteration.substitute(&hide), &loops[0].iteration));
        }
        let written = self.oracle.project(&Cond::all(conds), &hidden);
        Some(Cond::all(outer.into_iter().filter(|cond| !read.context.path.contains(cond)).chain([written])))
    }

    /// Conditions on the counter of a loop which imply that each pass through it gets that far.
    fn reached_if<'b>(&self, found: &'b Loop) -> Option<&'b [Cond]> {
        let (counter, step) = (found.position.as_symbol()?, found.progress.as_ref()?.1);
        // Each test that holds at some value of the counter must have held at all before it.
        let holds_earlier = |test: &Cond| match test {
            Cond::AtLeastZero(slack) => slack.linear_in(counter).is_some_and(|(weight, rest)| {
                weight * step.signum() <= 0 && self.list.symbols.born(&rest) < found.stamp
            }),
            _ => false,
        };
        found.repeats_if.as_deref().filter(|tests| found.has_one_exit && tests.iter().all(holds_earlier))
    }
}

/// For a write that is in no loop but the read's.
fn written_directly(read: &Access, write: &Access) -> Option<Cond> {
    let (own, wanted) = (&write.address, &read.address);
    let [own_end, wanted_end] = [own, wanted].map(|it| Some(&it.offset + it.size.as_ref()?));
    let holds = [Cond::at_most(&own.offset, &wanted.offset), Cond::at_most(&wanted_end?, &own_end?)];
    Some(Cond::all(write.context.path.iter().cloned().chain(holds)))
}

/// Pairs whose equality makes two addresses the same.
fn coordinates<'a>(
    a: &'a Address,
    b: &'a Address,
    is_steady: impl Fn(&Affine) -> bool,
) -> Option<Vec<(&'a Affine, &'a Affine)>> {
    a.size.as_ref().filter(|&size| a.size == b.size && is_steady(size))?;
    let pairs = || a.subscripts.iter().zip(&b.subscripts);
    let same_layout = a.subscripts.len() == b.subscripts.len()
        && pairs().all(|(x, y)| x.stride == y.stride && is_steady(&x.stride));
    Some(match same_layout {
        true => pairs().map(|(x, y)| (&x.index, &y.index)).chain([(&a.base, &b.base)]).collect(),
        false => vec![(&a.offset, &b.offset)],
    })
}

/// A condition that makes `gap` zero, and multiplies none of `hidden` by another symbol. For
/// `rows * n + columns` it is that both the rows and the columns are.
fn vanishes(gap: Affine, hidden: &[Atom]) -> Cond {
    let mut products =
        gap.monomials().map(|term| term.0).filter(|it| it.iter().any(|atom| hidden.contains(atom)));
    let stride = products.find_map(|factors| factors.into_iter().find(|atom| !hidden.contains(atom)));
    drop(products);
    let Some(stride) = stride else { return Cond::zero(gap) };
    let (rows, columns) = gap.divided_by(&[stride]);
    Cond::all([vanishes(rows, hidden), vanishes(columns, hidden)])
}
