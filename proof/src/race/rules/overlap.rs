//! May two accesses, one on each side, touch the same byte?

use presv_flow::access::{
    Access, AccessList, Address, OutOfTime, Promise, Relation, Stamp, may_share_storage,
};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::Checker;
use crate::race::oracle::Witness;
use crate::race::query::{Query, Sharing, Side, System};

const WITHIN_ROWS: &str = "each subscript stays within the extent of its dimension";
pub(super) const NO_WRAPPING: &str = "a subscript of a 64-bit unsigned type does not wrap around";

/// What is known of two sides that run together.
#[derive(Clone, Debug)]
pub struct Concurrent {
    pub sharing: Sharing,
    /// Each side has its own of the objects born from this moment on.
    pub own_from: Stamp,
    /// In each group, some pair differs between the first side and the second.
    pub differ: Vec<Vec<(Affine, Affine)>>,
    /// A term, and the least and the most by which the second side's value exceeds the first's.
    pub lead: Option<(Affine, i128, Option<i128>)>,
    /// More that holds on the first side.
    pub given: Option<Cond>,
}

/// What is known of an access's inner subscripts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rows {
    Kept,
    /// They stay in their rows when the sizes suit each other.
    KeptIfSizesFit,
    Left,
}

impl Concurrent {
    /// Two sides that agree on all that came before `stamp`, and on nothing else.
    pub fn from(stamp: Stamp) -> Concurrent {
        Concurrent {
            sharing: Sharing::before(stamp),
            own_from: stamp,
            differ: Vec::new(),
            lead: None,
            given: None,
        }
    }

    /// Also, one of these terms differs between the sides.
    pub fn differing_in(mut self, terms: impl IntoIterator<Item = Affine>) -> Concurrent {
        self.differ.push(terms.into_iter().map(|term| (term.clone(), term)).collect());
        self
    }

    pub fn relation(&self, list: &AccessList, a: &Access, b: &Access) -> Relation {
        let agreed = |symbol| self.sharing.covers(&list.symbols, symbol);
        match list.objects.relation(a.address.object, b.address.object, self.own_from, agreed) {
            Relation::Unknown if !may_share_storage(a.ty, b.ty) && !list.has_unions => Relation::Apart,
            relation => relation,
        }
    }
}

impl Checker<'_> {
    /// `None` only when the two accesses never touch the same byte.
    pub fn collision(
        &mut self,
        a: &Access,
        b: &Access,
        together: &Concurrent,
    ) -> Result<Option<Witness>, OutOfTime> {
        let relation = together.relation(self.list, a, b);
        if relation == Relation::Apart {
            return Ok(None);
        }
        if self.list.ignores_wrapping && [a, b].iter().any(|it| it.address.offset.as_constant().is_none()) {
            self.assumptions.insert(NO_WRAPPING);
        }
        let aligned = relation == Relation::Aligned;
        let within_rows = self.meet(a, b, together, aligned, true)?;
        // Where two programs are compared, a subscript that leaves its row is the prover's to find.
        if within_rows.is_some() || self.promise == Promise::SameResult {
            return Ok(within_rows);
        }
        let rows = self.rows(a)?.max(self.rows(b)?);
        let flat = if rows == Rows::Kept { None } else { self.meet(a, b, together, aligned, false)? };
        if flat.is_some() && rows == Rows::KeptIfSizesFit {
            self.assumptions.insert(WITHIN_ROWS);
            return Ok(None);
        }
        Ok(flat)
    }

    /// `None` only when the conditions cannot all hold.
    pub fn satisfy<'c>(
        &mut self,
        conds: impl IntoIterator<Item = &'c Cond>,
    ) -> Result<Option<Witness>, OutOfTime> {
        let mut query = Query::new(&self.list.symbols, Sharing::before(Stamp::MAX));
        query.assume(conds, Side::First);
        self.answer(query)
    }

    pub fn answer(&mut self, query: Query) -> Result<Option<Witness>, OutOfTime> {
        self.oracle.solve(query.finish())
    }

    fn meet(
        &mut self,
        a: &Access,
        b: &Access,
        together: &Concurrent,
        aligned: bool,
        within_rows: bool,
    ) -> Result<Option<Witness>, OutOfTime> {
        let mut query = Query::new(&self.list.symbols, together.sharing);
        let by_dimension = aligned && within_rows && require_same_cell(&mut query, &a.address, &b.address);
        if aligned && !by_dimension {
            require_same_byte(&mut query, &a.address, &b.address);
        }
        if let Some((term, least, most)) = &together.lead {
            let lead = -&query.gap(term, term);
            query.require(Cond::at_most(&(*least).into(), &lead));
            most.iter().for_each(|&most| query.require(Cond::at_most(&lead, &most.into())));
        }
        for group in &together.differ {
            let differs = group.iter().map(|(first, second)| Cond::nonzero(query.gap(first, second)));
            let differs = Cond::any(differs);
            query.require(differs);
        }
        if let Some(bare) = query.bare()
            && self.oracle.is_impossible(&bare)?
        {
            return Ok(None);
        }
        query.assume(&together.given, Side::First);
        for (access, side) in [(a, Side::First), (b, Side::Second)] {
            query.assume(access.context.path.iter().rev(), side);
            if within_rows {
                query.assume([&access.address.within_rows()], side);
            }
        }
        let Some(witness) = self.answer(query.clone())? else { return Ok(None) };
        // No extent is negative. Those of other sizes are left out, so that a hint leaves those open.
        let is_involved = |symbol: &Symbol| witness.system.inputs().iter().any(|input| input.0 == *symbol);
        let extents = self.list.extents.iter().filter(|extent| extent.symbols().iter().all(is_involved));
        query.assume(extents, Side::First);
        self.answer(query)
    }

    fn rows(&mut self, access: &Access) -> Result<Rows, OutOfTime> {
        if let Some(&known) = self.rows.get(&access.stamp) {
            return Ok(known);
        }
        let leaves = access.address.within_rows().negated();
        let rows = match self.satisfy([&leaves].into_iter().chain(access.context.path.iter().rev()))? {
            None => Rows::Kept,
            Some(leaving) => {
                let mut query = Query::new(&self.list.symbols, Sharing::before(Stamp::MAX));
                query.assume(&access.context.path, Side::First);
                let (running, mut rows) = (query.finish(), Rows::Left);
                // The assumption must leave real work: with all sizes alike, the access runs and keeps to its rows.
                for size in [8, 3] {
                    let alike = |system: &System| system.with_inputs_in((size, size));
                    if self.oracle.is_impossible(&alike(&leaving.system))?
                        && !self.oracle.is_impossible(&alike(&running))?
                    {
                        rows = Rows::KeptIfSizesFit;
                    }
                }
                rows
            }
        };
        self.rows.insert(access.stamp, rows);
        Ok(rows)
    }
}

/// Requires equal subscripts, if both addresses are cells of arrays with one layout, and says so.
fn require_same_cell(query: &mut Query, a: &Address, b: &Address) -> bool {
    let mut trial = query.clone();
    let mut agree = |first: &Affine, second: &Affine| trial.gap(first, second).as_constant() == Some(0);
    let size = a.size.as_ref().and_then(Affine::as_constant);
    let same_layout = size.is_some()
        && a.size == b.size
        && a.subscripts.len() == b.subscripts.len()
        && a.subscripts.last().and_then(|innermost| innermost.stride.as_constant()) >= size
        && agree(&a.base, &b.base)
        && a.subscripts.iter().zip(&b.subscripts).enumerate().all(|(dimension, (x, y))| {
            agree(&x.stride, &y.stride) && (dimension == 0 || (x.extent.is_some() && y.extent.is_some()))
        });
    for (x, y) in a.subscripts.iter().zip(&b.subscripts).filter(|_| same_layout) {
        let gap = query.gap(&x.index, &y.index);
        query.require(Cond::zero(gap));
    }
    same_layout
}

fn require_same_byte(query: &mut Query, a: &Address, b: &Address) {
    let (Some(first), Some(second)) = (&a.size, &b.size) else { return };
    let gap = query.gap(&a.offset, &b.offset);
    if let Some(cells) = first
        .as_constant()
        .filter(|&size| size > 0 && first == second)
        .and_then(|size| gap.divided_exactly(size))
    {
        return query.require(Cond::zero(cells));
    }
    let (first, second) = (query.term(first, Side::First), query.term(second, Side::Second));
    query.require(Cond::all([Cond::less(&gap, &second), Cond::less(&-&gap, &first)]));
}
