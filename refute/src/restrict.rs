//! Checks a run against what is stated to be distinct: no byte that is written is reached both ways.
//!
//! Each such pointer gets an object id of its own, which the pointers that are derived from it
//! inherit, so every access shows what it is based on. Where the end of a promise is not known, the
//! original is held to the longer one and the transformed side to the shorter. So a clash in the
//! original may drop an input without need, but one in the transformed side is undefined behaviour.

use std::cell::RefCell;
use std::ops::Range;

use presv_exec::{Access, Memory, Progress, Site, Thread};
use presv_ir::{
    FunctionId, InstrKind, Pair, Pointer, Program, Scalar, Side, Storage, Value, VarId, named_in_instr,
};
use rustc_hash::FxHashMap;

use super::bench::{Bench, Mode};
use super::input::Input;
use super::interface::Interface;
use super::outcome::Clash;
use super::overlap::Stated;
use super::world::{Run, Watch, World};

const MOST_STEPS: usize = 400_000;
/// The most bytes in one access.
const WIDEST: u64 = 1 << 16;

/// A run, with what each of its accesses is based on.
struct Log {
    /// With the objects that they really go to.
    accesses: Vec<(Access, u32)>,
    promises: Vec<Promise>,
    /// For each new object id, the one that it was made from.
    parents: FxHashMap<u32, u32>,
}

/// That what is reached through an object id is reached no other way, during some accesses.
struct Promise {
    name: u32,
    object: u32,
    var: Option<VarId>,
    depth: usize,
    during: Range<usize>,
    /// Does it only bind the accesses in a `#pragma scop`?
    only_in_scops: bool,
}

/// Does the transformed side declare a pointer `restrict` that the original does not?
pub(super) fn is_added(interface: &Interface) -> bool {
    let Pair { original, transformed } = Side::PAIR.map(|side| restricted(interface, side));
    transformed.iter().any(|pointer| !original.contains(pointer))
}

/// A clash in the transformed side, on an input on which the original has none.
pub(super) fn new_clash(bench: &Bench, second: World, spent: &mut u64) -> Option<Clash> {
    let first = bench.world(second.input, Side::Original, Mode::Exact);
    let (log, world) = Log::of(second, spent)?;
    let clash = log.promises.iter().find_map(|promise| log.clash(promise, &world))?;
    let (log, world) = Log::of(first, spent)?;
    log.promises.iter().all(|promise| log.clash(promise, &world).is_none()).then_some(clash)
}

/// Does the original's run keep to all that is stated of the blocks that the input's pointers share?
pub(super) fn allows(bench: &Bench, input: &Input, spent: &mut u64) -> bool {
    let interface = bench.interface;
    let has_members = interface
        .program(Side::Original)
        .structs
        .iter()
        .flat_map(|record| &record.fields)
        .any(|field| field.restrict);
    if !(interface.subject.rules.no_alias || interface.has_scop() || has_members)
        && restricted(interface, Side::Original).is_empty()
    {
        return true;
    }
    Log::of(bench.world(input, Side::Original, Mode::Exact), spent).is_some_and(|(log, world)| {
        let is_shared = |promise: &&Promise| {
            world
                .aliases
                .iter()
                .filter_map(|alias| alias.to)
                .any(|(host, _)| world.blocks[host].start.object == promise.object)
        };
        log.promises.iter().filter(is_shared).all(|promise| log.clash(promise, &world).is_none())
    })
}

impl Log {
    /// `None` when the run is too long, or cannot start.
    fn of<'a>(mut world: World<'a>, spent: &mut u64) -> Option<(Log, World<'a>)> {
        world.renames = true;
        let Run { mut world, mut memory, mut thread } = world.start().ok()?;
        let (code, program) = (world.code, world.code.program());
        let mut log = Log { accesses: Vec::new(), promises: Vec::new(), parents: FxHashMap::default() };
        for var in program.var_ids().filter(|&var| program[var].restrict && program[var].is_static()) {
            memory.load(code.address(var)?, Scalar::Pointer, &mut world).ok();
            log.promise(var, &mut thread, &world, &mut memory);
        }
        log.enter(&mut thread, &world, &mut memory);
        let pending = RefCell::new(Vec::new());
        let mut host = Watch(world, |_: &World, access| pending.borrow_mut().push(access));
        for _ in 0..MOST_STEPS {
            let (instr, depth) = (code.instr(thread.site()), thread.callers().len());
            let progress = thread.step(code, &mut memory, &mut host);
            *spent += 20;
            if pending.borrow().iter().any(|access: &Access| access.size > WIDEST) {
                return None;
            }
            log.accesses.extend(
                pending.borrow_mut().drain(..).map(|access| (access, memory.resolve(access.at).object)),
            );
            let now = thread.callers().len();
            match instr.map(|instr| (&instr.kind, instr.target())) {
                _ if progress != Ok(Progress::Ran) => {
                    log.add_stated(&host.0);
                    return Some((log, host.0));
                }
                _ if now > depth => log.enter(&mut thread, &host.0, &mut memory),
                _ if now < depth => log.end(|promise| promise.depth > now),
                Some((&InstrKind::Declare(var), _)) => {
                    log.end(|promise| promise.var == Some(var) && promise.depth == now)
                }
                Some((_, Some(var))) if program[var].restrict => {
                    log.promise(var, &mut thread, &host.0, &mut memory)
                }
                _ => {}
            }
        }
        None
    }

    fn enter(&mut self, thread: &mut Thread, world: &World, memory: &mut Memory) {
        let program = world.code.program();
        for &var in program[thread.site().function].parameters.iter().filter(|&&var| program[var].restrict) {
            self.promise(var, thread, world, memory);
        }
    }

    /// Starts the promise of a variable that has just been given a pointer, unless that is based on itself.
    fn promise(&mut self, var: VarId, thread: &mut Thread, world: &World, memory: &mut Memory) {
        let Some(Value::Pointer(at @ Pointer { object: 1.., .. })) = thread.value(world.code, memory, var)
        else {
            return;
        };
        let depth = if world.code.program()[var].is_static() { 0 } else { thread.callers().len() };
        let is_own = |promise: &Promise| {
            promise.var == Some(var) && promise.depth == depth && promise.during.end == usize::MAX
        };
        if self.promises.iter().any(|promise| is_own(promise) && self.is_based_on(at.object, promise.name)) {
            return;
        }
        self.end(is_own);
        let Ok(renamed) = memory.rename(at) else { return };
        if thread.set(world.code, memory, var, Value::Pointer(renamed)).is_ok() {
            self.parents.insert(renamed.object, at.object);
            let (object, during) = (memory.resolve(at).object, self.accesses.len()..usize::MAX);
            self.promises.push(Promise {
                name: renamed.object,
                object,
                var: Some(var),
                depth,
                during,
                only_in_scops: false,
            });
        }
    }

    fn end(&mut self, has_ended: impl Fn(&Promise) -> bool) {
        for promise in self.promises.iter_mut().filter(|promise| has_ended(promise)) {
            promise.during.end = promise.during.end.min(self.accesses.len());
        }
    }

    /// Adds what is stated of the original's input by other means than a `restrict` variable.
    fn add_stated(&mut self, world: &World) {
        let stated = Stated::of(world.interface);
        for alias in world.aliases.iter().filter(|_| world.side == Side::Original) {
            let Some((index, _)) = alias.to else { continue };
            let host = &world.blocks[index];
            let others = world
                .aliases
                .iter()
                .filter(|other| other.object != alias.object && other.to.is_some_and(|to| to.0 == index));
            let mut roots = others.map(|other| other.root).chain([host.root]);
            let is_stated = alias.is_restricted
                || host.is_restricted
                || roots.any(|root| stated.throughout(alias.root, root));
            let (name, object) = (alias.object, host.start.object);
            self.promises.push(Promise {
                name,
                object,
                var: None,
                depth: 0,
                during: 0..usize::MAX,
                only_in_scops: !is_stated,
            });
        }
    }

    fn is_based_on(&self, object: u32, name: u32) -> bool {
        std::iter::successors(Some(object), |object| self.parents.get(object).copied())
            .any(|object| object == name)
    }

    fn clash(&self, promise: &Promise, world: &World) -> Option<Clash> {
        let (code, program) = (world.code, world.code.program());
        let mut accesses = &self.accesses[promise.during.start..promise.during.end.min(self.accesses.len())];
        // The block of a local lasts at least until the last access that names it.
        if let Some(var) = promise
            .var
            .filter(|&var| world.side == Side::Transformed && program[var].storage == Storage::Local)
        {
            let names_it = |(access, _): &(Access, u32)| {
                let mut found = false;
                code.instr(access.site)
                    .inspect(|instr| named_in_instr(instr, &mut |named| found |= named == var));
                found
            };
            accesses = &accesses[..=accesses.iter().rposition(names_it)?];
        }
        let is_bound = |site: Site| {
            !promise.only_in_scops
                || program[site.function].scops.iter().any(|scop| scop.contains(code.span(site)))
        };
        let mut bytes = FxHashMap::<i64, ([Option<Site>; 2], bool)>::default();
        for (access, _) in
            accesses.iter().filter(|(access, object)| *object == promise.object && is_bound(access.site))
        {
            let way = usize::from(!self.is_based_on(access.at.object, promise.name));
            for byte in 0..access.size as i64 {
                let (sites, is_written) = bytes.entry(access.at.offset + byte).or_default();
                (sites[way], *is_written) = (Some(access.site), *is_written || access.write);
                if let ([Some(through), Some(around)], true) = (*sites, *is_written) {
                    let pointer = promise.var.map(|var| program[var].name.clone()).unwrap_or_default();
                    return Some(Clash { pointer, sites: [through, around] });
                }
            }
        }
        None
    }
}

/// The `restrict` variables that a side may use, each by its function and its position or name.
fn restricted<'a>(interface: &Interface<'a>, side: Side) -> Vec<(&'a str, Result<usize, &'a str>)> {
    let program: &'a Program = interface.program(side);
    let entry = side.of(interface.subject.functions);
    let of_function = |&id: &FunctionId| {
        let (function, name) = (&program[id], if id == entry { interface.name() } else { &program[id].name });
        let parameters = function.parameters.iter().enumerate().map(|(position, &var)| (var, Ok(position)));
        let locals =
            function.body.iter().flat_map(|body| &body.locals).map(|&var| (var, Err(&*program[var].name)));
        parameters.chain(locals).filter(|(var, _)| program[*var].restrict).map(move |(_, key)| (name, key))
    };
    let statics = program.variables.iter().filter(|variable| variable.restrict && variable.is_static());
    interface
        .reached
        .of(side)
        .iter()
        .flat_map(of_function)
        .chain(statics.map(|variable| ("", Err(&*variable.name))))
        .collect()
}
