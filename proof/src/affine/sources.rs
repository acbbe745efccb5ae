//! Which write each read of one side sees, from isl's exact dataflow analysis.

use std::cell::RefCell;
use std::rc::Rc;

use presv_flow::nest::{Access, Formula, Operator, Store};
use presv_ir::{Scalar, Side, Span};
use presv_isl::{Ctx, Dim, Map, Set, UnionMap};
use presv_logic::affine::{Affine, Atom, Cond, Term};
use presv_logic::sets::{Constraint, Family, Layout, Limit, Polyhedron};
use rustc_hash::FxHashMap;

use super::spaces::{at_cell, counters};
use super::{AccessEvent, Checked, IterationSpace, Prover, Stop};

/// The statements of one side, and then a read of each output at the end.
pub(super) struct Steps<'a> {
    pub all: Vec<Step<'a>>,
    prover: &'a Prover<'a>,
    ctx: &'a Ctx,
    parameters: &'a [Atom],
    /// The length of the vectors that order the instances.
    clock: usize,
    sources: RefCell<FxHashMap<Read, Rc<Sources>>>,
}

/// A statement, and a cell that it reads.
type Read = (usize, Store, Vec<Term>);

pub(super) struct Step<'a> {
    /// A guarded statement stores the old content where the guard fails.
    pub value: Formula,
    pub domain: Set,
    pub depth: usize,
    pub span: Span,
    id: usize,
    side: Side,
    pub target: Access,
    space: Option<IterationSpace<'a>>,
    time: Vec<Affine>,
}

pub(super) struct Sources {
    /// A step, and the map from the reader's instances to the instances of it whose writes they see.
    pub written: Vec<(usize, Map)>,
    /// The reader's instances that see what the cell held at entry.
    pub unwritten: Set,
}

/// The parameters of both sides, their products included.
pub(super) fn parameters(prover: &Prover<'_>) -> Vec<Atom> {
    let mut atoms: Vec<_> = prover.sides.parameters.iter().map(|&var| Atom::Param(var)).collect();
    prover.known.collect_symbols(&mut atoms);
    for side in Side::PAIR.both() {
        for (space, _) in IterationSpace::statements(prover.sides.nests.of(side), side) {
            for subscript in space.accesses().into_iter().flat_map(|(access, _)| &access.subscripts) {
                subscript.has(&mut |atom| {
                    atoms.extend(
                        (matches!(atom, Atom::Product(_)) && !atoms.contains(atom)).then(|| atom.clone()),
                    );
                    false
                });
            }
        }
    }
    atoms
}

impl<'a> Steps<'a> {
    pub fn new(prover: &'a Prover<'a>, side: Side, parameters: &'a [Atom]) -> Checked<Steps<'a>> {
        let statements = IterationSpace::statements(prover.sides.nests.of(side), side);
        let clock = 2 * statements.iter().map(|(space, _)| space.loops.len()).max().unwrap_or(0) + 2;
        let mut steps = Steps {
            all: Vec::new(),
            prover,
            ctx: prover.solver.isl()?,
            parameters,
            clock,
            sources: RefCell::default(),
        };
        let mut first_in_loop = FxHashMap::default();
        for (space, statement) in statements {
            let (id, depth, target) = (statement.id, space.loops.len(), statement.target.clone());
            let mut time = Vec::new();
            for outer in &space.loops {
                time.push(Affine::from(*first_in_loop.entry(outer.id).or_insert(id) as i128));
                time.push(Affine::from(Atom::Counter(outer.depth)).scaled(outer.range.step.signum().into()));
            }
            time.push((id as i128).into());
            let value = match statement.guard.clone() {
                Some(guard) => Formula::apply(
                    Operator::Select,
                    target.ty,
                    vec![guard, statement.value.clone(), Formula::Load(target.clone())],
                ),
                None => statement.value.clone(),
            };
            let domain = steps.set(space.domain(), counters(depth))?.coalesce()?;
            steps.all.push(Step {
                value,
                domain,
                depth,
                span: statement.span,
                id,
                side,
                target,
                space: Some(space),
                time,
            });
        }
        for output in prover.sides.outputs() {
            let Some(target) = last_read(prover, output.original, output.transformed, side)? else {
                continue;
            };
            let (id, depth, span) = (steps.all.len(), target.subscripts.len(), target.span);
            let (value, domain) = (Formula::Load(target.clone()), steps.set(&Cond::TRUE, counters(depth))?);
            steps.all.push(Step {
                value,
                domain,
                depth,
                span,
                id,
                side,
                target,
                space: None,
                time: vec![(id as i128).into()],
            });
        }
        Ok(steps)
    }

    /// The reads at the end, in the same order on both sides.
    pub fn outputs(&self) -> impl Iterator<Item = &Step<'a>> {
        self.all.iter().filter(|step| step.space.is_none())
    }

    pub fn layout(&self, dimensions: impl IntoIterator<Item = Atom>) -> Layout<'a> {
        Layout { ctx: self.ctx, parameters: self.parameters, dimensions: dimensions.into_iter().collect() }
    }

    pub fn sources(&self, reader: &Step<'_>, access: &Access) -> Checked<Rc<Sources>> {
        let key = (reader.id, access.store, access.subscripts.clone());
        if let Some(known) = self.sources.borrow().get(&key) {
            return Ok(known.clone());
        }
        let mut sources = Sources { written: Vec::new(), unwritten: reader.domain.clone() };
        if self.prover.sides.written.of(reader.side).contains(&access.store) {
            let named = |map: Map, name: &str| map.set_tuple_name(Dim::In, name)?.to_union_map();
            let (mut writes, mut schedule) =
                (UnionMap::empty(self.ctx)?, named(self.schedule(reader, false)?, "R")?);
            for writer in
                self.all.iter().filter(|step| step.space.is_some() && step.target.store == access.store)
            {
                let name = format!("W{}", writer.id);
                writes = writes.union(&named(self.cells(writer, &writer.target)?, &name)?)?;
                schedule = schedule.union(&named(self.schedule(writer, true)?, &name)?)?;
            }
            let (flow, _) = named(self.cells(reader, access)?, "R")?.last_writers(&writes, &schedule)?;
            for map in flow.maps()? {
                let writer = map
                    .tuple_name(Dim::In)?
                    .and_then(|name| name.strip_prefix('W')?.parse().ok())
                    .ok_or(Limit::Size)?;
                let map = map
                    .reset_tuple_id(Dim::In)?
                    .reset_tuple_id(Dim::Out)?
                    .reverse()?
                    .align_params(&reader.domain.space()?)?;
                sources.unwritten = sources.unwritten.subtract(&map.domain()?)?;
                sources.written.push((writer, map.coalesce()?));
            }
            sources.unwritten = sources.unwritten.coalesce()?;
            sources.written.sort_by_key(|(writer, _)| *writer);
        }
        let sources = Rc::new(sources);
        self.sources.borrow_mut().insert(key, sources.clone());
        Ok(sources)
    }

    fn set(&self, condition: &Cond, dimensions: Vec<Atom>) -> Checked<Set> {
        let cases = self.prover.solver.cases(condition, &[&self.prover.known])?;
        let cases: Vec<_> = cases.iter().map(|case| Polyhedron::meet(&[case, &self.prover.known])).collect();
        Ok(self.layout(dimensions).union(&cases)?)
    }

    /// The map from a step's counters to so many `Cell` unknowns.
    fn map(&self, step: &Step<'_>, relation: &[Polyhedron], outputs: usize) -> Checked<Map> {
        let dimensions =
            counters(step.depth).into_iter().chain((0..outputs).map(|position| Family::Cell.atom(position)));
        Ok(Map::from_range(&self.layout(dimensions).union(relation)?)?.move_dims(
            Dim::In,
            0,
            Dim::Out,
            0,
            step.depth,
        )?)
    }

    fn cells(&self, step: &Step<'_>, access: &Access) -> Checked<Map> {
        let cases = self.prover.solver.cases(&at_cell(access), &[])?;
        Ok(self.map(step, &cases, access.subscripts.len())?.intersect_domain(&step.domain)?)
    }

    /// An instance reads before it writes.
    fn schedule(&self, step: &Step<'_>, writes: bool) -> Checked<Map> {
        let mut time = step.time.clone();
        time.resize(self.clock - 1, Affine::default());
        time.push(i128::from(writes).into());
        let ticks = time
            .iter()
            .enumerate()
            .map(|(position, form)| Constraint::zero(form - &Family::Cell.form(position)));
        self.map(step, &[Polyhedron::new(ticks)], self.clock)
    }
}

impl Step<'_> {
    pub fn event(&self, family: Family) -> AccessEvent {
        match &self.space {
            Some(space) => {
                AccessEvent { span: self.span, ..AccessEvent::new(space, &self.target, true, Some(family)) }
            }
            None => AccessEvent {
                side: self.side,
                statement: None,
                span: self.span,
                store: self.target.store,
                subscripts: (0..self.depth).map(|position| Term::Affine(family.form(position))).collect(),
                writes: false,
                counters: Vec::new(),
            },
        }
    }
}

/// One side's read of any cell of an output. `None` when it is plain that the two end equal.
fn last_read(
    prover: &Prover<'_>,
    original: Store,
    transformed: Store,
    side: Side,
) -> Checked<Option<Access>> {
    let sides = prover.sides;
    let is_written =
        sides.written.original.contains(&original) || sides.written.transformed.contains(&transformed);
    if !is_written && sides.start_equal(original, transformed) {
        return Ok(None);
    }
    let store = if side == Side::Original { original } else { transformed };
    let (span, declared) = match store {
        Store::Var(var) => (sides.program(side)[var].span, sides.program(side)[var].cell_type()),
        _ => (sides.kernel(side).function().span, sides.kernel(side).function().result.scalar()),
    };
    let ranks = [sides.stores.original.get(&original), sides.stores.transformed.get(&transformed)]
        .map(|access| access.map(|access| access.subscripts.len()));
    let rank = ranks[0].or(ranks[1]).unwrap_or(0);
    let is_cut_alike = rank == 0 || sides.partner(transformed) == Some(original);
    let ty = declared.filter(|&ty| {
        ty != Scalar::Pointer && is_cut_alike && ranks.iter().flatten().all(|&own| own == rank)
    });
    let ty =
        ty.ok_or_else(|| Stop::Scope(side, span, "this output has no counterpart of the same shape".into()))?;
    let subscripts = counters(rank).into_iter().map(Term::atom).collect();
    Ok(Some(Access { store, subscripts, extents: vec![None; rank].into(), ty, span }))
}
