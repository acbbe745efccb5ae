//! The statement instances of a run: which cell each wrote, what it read, and in which iteration.

use std::time::Duration;

use presv_exec::{Access, Call, Code, Host, Memory, Origin, Progress, Reply, Site, Stop, Thread, subscripts};
use presv_ir::{
    Base, ConstructKind, FunctionId, Location, Marker, Pointer, Program, Scalar, Side, Step, Type, Value,
};
use presv_proof::problem::Rules;
use rustc_hash::FxHashMap;

use super::Subject;
use super::bench::{Bench, Mode};
use super::input::{Data, Input, convert, mix};
use super::interface::Interface;
use super::layout::Target;
use super::world::{Run, Watch, World};

/// How many instructions a trace may take for each instance that it is allowed.
const STEPS_PER_INSTANCE: usize = 100;
/// How many of the reads before a write are kept.
const MOST_READS: usize = 64;

/// One execution of an assignment to an array or a global.
#[derive(Clone, Debug)]
pub struct Instance {
    pub at: Location,
    /// The counters of the `for` loops around it, outermost first.
    pub counters: Vec<(String, i64)>,
    /// The cell that it writes.
    pub cell: String,
    pub reads: Vec<String>,
    /// Which iteration or section of the outermost parallel construct it belongs to, if to any.
    pub unit: Option<usize>,
    /// Instances of one phase but of different units may run together. Phases run in order.
    pub phase: usize,
}

/// The first `most` instances that a function runs, in order, when its integer inputs have these
/// values. An integer that is not named is 4.
pub fn instances(
    program: &Program,
    function: FunctionId,
    sizes: &[(String, i64)],
    most: usize,
) -> Result<Vec<Instance>, String> {
    let subject = Subject::alone(program, function, &[], Rules::within(Duration::MAX));
    let interface = Interface::new(&subject);
    let mut input = Input::new(&interface, Data::generic(2));
    for (root, ty) in
        interface.numbers().filter(|&(root, ty)| ty.is_integer() && !interface.is_command_line(root))
    {
        let size = sizes.iter().find(|(name, _)| name == interface.roots[root].name());
        input.scalars[root] = convert(Value::Int(size.map_or(4, |&(_, size)| size)), ty);
    }
    list(&interface, &input, Side::Original, most).map_err(|stop| format!("the run ended with {stop}"))
}

/// A cell, in terms that both sides share.
pub(super) type CellId = (u64, i64);

pub(super) struct Trace<'a> {
    pub(super) writes: Vec<Write>,
    /// Why it ends, unless the function returned.
    pub(super) stop: Option<Stop>,
    world: World<'a>,
    /// The names of the cells that are no part of the input.
    names: FxHashMap<CellId, String>,
}

pub(super) struct Write {
    pub(super) site: Site,
    pub(super) cell: CellId,
    /// How many writes to the cell came before.
    pub(super) version: u32,
    pub(super) value: Option<Value>,
    /// The reads since the last write, each with the number of writes that its cell had had.
    pub(super) reads: Vec<(CellId, u32, Site)>,
    counters: Vec<(u32, i64)>,
    unit: Option<usize>,
    phase: usize,
}

pub(super) fn list(
    interface: &Interface,
    input: &Input,
    side: Side,
    most: usize,
) -> Result<Vec<Instance>, Stop> {
    let bench = Bench::new(interface);
    let trace = Trace::new(&bench, input, side, most)?;
    let instance = |write: &Write| Instance {
        at: trace.statement(write),
        counters: trace.counters(write),
        cell: trace.name(write.cell),
        reads: write.reads.iter().map(|&(cell, ..)| trace.name(cell)).collect(),
        unit: write.unit,
        phase: write.phase,
    };
    match trace.stop {
        Some(stop) if trace.writes.is_empty() => Err(stop),
        _ => Ok(trace.writes.iter().map(instance).collect()),
    }
}

impl<'a> Trace<'a> {
    pub(super) fn new(
        bench: &'a Bench<'a>,
        input: &'a Input,
        side: Side,
        most: usize,
    ) -> Result<Trace<'a>, Stop> {
        let Run { mut world, mut memory, mut thread } = bench.world(input, side, Mode::Exact).start()?;
        world.allows_garbage = true;
        let code = world.code;
        let mut tracer = Tracer { world, accesses: Vec::new(), open: 0, units: 0, unit: None, phase: 0 };
        let (mut writes, mut reads, mut names) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut versions = FxHashMap::<CellId, u32>::default();
        let mut stop = Some(Stop::OutOfFuel);
        for _ in 0..most.saturating_mul(STEPS_PER_INSTANCE) {
            match thread.step(code, &mut memory, &mut tracer) {
                Ok(Progress::Ran) if writes.len() < most => {}
                Ok(Progress::Ran) => break,
                ended => {
                    stop = ended.err();
                    break;
                }
            }
            for Access { at, write, site, .. } in tracer.accesses.drain(..) {
                let Some(cell) = identify(&tracer.world, &memory, at) else { continue };
                if tracer.world.block_at(at.object).is_none() {
                    names
                        .entry(cell)
                        .or_insert_with(|| name_at(site, &thread, code, &memory).unwrap_or_default());
                }
                let version = versions.entry(cell).or_default();
                if write {
                    let ty = code.place(site).and_then(|place| code.program().type_of(place)?.scalar());
                    let value = ty.filter(|&ty| ty != Scalar::Pointer).and_then(|ty| memory.peek(at, ty));
                    let (counters, reads) =
                        (counter_ids(site, &thread, code, &memory), std::mem::take(&mut reads));
                    writes.push(Write {
                        site,
                        cell,
                        version: *version,
                        value,
                        reads,
                        counters,
                        unit: tracer.unit,
                        phase: tracer.phase,
                    });
                    *version += 1;
                } else if reads.len() < MOST_READS {
                    reads.push((cell, *version, site));
                }
            }
        }
        Ok(Trace { writes, stop, world: tracer.world, names })
    }

    pub(super) fn name(&self, cell: CellId) -> String {
        let block = || self.world.blocks.iter().find(|block| block.key == cell.0);
        let of_input = || block().map(|block| self.world.layout.cell(block, cell.1).path.text);
        self.names.get(&cell).cloned().or_else(of_input).unwrap_or_default()
    }

    pub(super) fn counters(&self, write: &Write) -> Vec<(String, i64)> {
        let variables = &self.world.code.program().variables;
        write.counters.iter().map(|&(var, value)| (variables[var as usize].name.clone(), value)).collect()
    }

    pub(super) fn locate(&self, site: Site) -> Location {
        self.world.code.program().locate(self.world.code.span(site))
    }

    fn statement(&self, write: &Write) -> Location {
        let code = self.world.code;
        code.program().locate(code.instr(write.site).map_or(code.span(write.site), |instr| instr.span))
    }
}

/// The last write to a cell of the input. Unlike a trace, this is cheap enough for the longest run.
pub(super) fn last_write(
    bench: &Bench,
    input: &Input,
    side: Side,
    cell: CellId,
) -> Result<Option<Site>, Stop> {
    let Run { mut world, mut memory, mut thread } = bench.world(input, side, Mode::Exact).start()?;
    world.allows_garbage = true;
    let (code, mut last) = (world.code, None);
    let mut host = Watch(world, |world: &World, access: Access| {
        if access.write
            && let Target::Block(key, offset) = world.target(access.at)
            && key == cell.0
            && (offset..offset.saturating_add(access.size as i64)).contains(&cell.1)
        {
            last = Some(access.site);
        }
    });
    match thread.run(code, &mut memory, &mut host, &mut bench.limits(u64::MAX >> 2)) {
        Ok(_) | Err(Stop::Exit(_) | Stop::NoReturn) => Ok(last),
        Err(stop) => Err(stop),
    }
}

/// The place at a site, with the values that its subscripts have now.
pub(super) fn name_at(site: Site, thread: &Thread, code: &Code, memory: &Memory) -> Option<String> {
    let (program, place) = (code.program(), code.place(site)?);
    let mut values = subscripts(place, &mut thread.view(code, memory)).ok()?.into_iter();
    let (mut name, mut ty) = match &place.base {
        Base::Var(var) => (program[*var].name.clone(), &program[*var].ty),
        Base::Pointee { pointer, element } => {
            (format!("{}[{}]", program.show(pointer), values.next()?), &**element)
        }
    };
    for step in &place.path[usize::from(place.root().is_none())..] {
        (name, ty) = match (ty, step) {
            (Type::Array { element, .. }, _) => (format!("{name}[{}]", values.next()?), &**element),
            (Type::Struct(id), Step::Field(field)) => {
                let field = program.structs[id.index()].fields.get(*field as usize)?;
                (format!("{name}.{}", field.name), &field.ty)
            }
            _ => return None,
        };
    }
    Some(name)
}

/// The counters of the loops around a site, by name.
pub(super) fn counters(site: Site, thread: &Thread, code: &Code, memory: &Memory) -> Vec<(String, i64)> {
    let named = |(var, value): (u32, i64)| (code.program().variables[var as usize].name.clone(), value);
    counter_ids(site, thread, code, memory).into_iter().map(named).collect()
}

fn counter_ids(site: Site, thread: &Thread, code: &Code, memory: &Memory) -> Vec<(u32, i64)> {
    let span = code.span(site);
    let loops = code.program()[site.function].body.iter().flat_map(|body| &body.loops);
    let around = loops
        .filter(|at| at.span.file == span.file && at.span.start <= span.start && span.end <= at.span.end);
    let value = |var| match thread.value(code, memory, var)? {
        Value::Int(value) => Some((var.0, value)),
        _ => None,
    };
    around.filter_map(|around| value(around.counter?)).collect()
}

/// Locals of both sides are matched by name. Scalar ones are left out.
fn identify(world: &World, memory: &Memory, at: Pointer) -> Option<CellId> {
    match (world.target(at), memory.origin(at.object)) {
        (Target::Block(key, offset), _) => Some((key, offset)),
        (_, Origin::Variable(var)) => {
            let variable = &world.code.program()[var];
            let key = variable.name.bytes().fold(7, |key, byte| mix(key, byte.into()));
            (variable.ty.scalar().is_none() || variable.is_static()).then_some((key, at.offset))
        }
        _ => Some((mix(8 + world.side as u64, at.object.into()), at.offset)),
    }
}

struct Tracer<'a> {
    world: World<'a>,
    accesses: Vec<Access>,
    /// How many constructs that share out units are open.
    open: usize,
    units: usize,
    unit: Option<usize>,
    phase: usize,
}

impl Host for Tracer<'_> {
    const WATCHES: bool = true;

    fn access(&mut self, access: Access, _: &mut Memory) -> Result<(), Stop> {
        self.accesses.push(access);
        Ok(())
    }

    fn marker(&mut self, marker: Marker, thread: &Thread, code: &Code, _: &Memory) -> Result<(), Stop> {
        let body = code.program()[thread.site().function].body.as_ref();
        let kind = body.zip(marker.construct()).map(|(body, id)| &body[id].kind);
        if !matches!(kind, Some(ConstructKind::For { .. } | ConstructKind::Sections { .. })) {
            return Ok(());
        }
        match (marker, self.open) {
            (Marker::Enter(_), 0) => (self.open, self.units, self.phase) = (1, 0, self.phase + 1),
            (Marker::Leave(_), 1) => (self.open, self.phase) = (0, self.phase + 1),
            (Marker::Enter(_), _) => self.open += 1,
            (Marker::Leave(_), 2..) => self.open -= 1,
            (Marker::Begin(..), 1) => (self.unit, self.units) = (Some(self.units), self.units + 1),
            (Marker::End(..), 1) => self.unit = None,
            _ => {}
        }
        Ok(())
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        self.world.fill(at, ty, memory)
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        self.world.call(call, memory)
    }
}
