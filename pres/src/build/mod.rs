//! Builds the net of a kernel.
//!
//! The paper's Algorithms 1 to 5, for any control flow, in time linear in the size of the net:
//!
//! 1. [`flow`] and [`structure`] sort the blocks into assignments, conditionals and loops.
//! 2. [`dependences`] finds the reaching definitions in a [`symbols`] table, and builds the graph of
//!    what depends on what. All that an output, a trap or a loop reaches in it is kept.
//! 3. [`subnets`] makes the transitions, and [`wiring`] merges them by places.
//!
//! A parallel block needs no rule of its own: its branches are concurrent exactly where they are
//! independent, like any other code.

mod access;
mod clusters;
pub(crate) mod ddg;
mod dependences;
mod ending;
mod flow;
mod graph;
mod structure;
mod subnets;
mod symbols;
mod wiring;

use std::collections::BTreeSet;
use std::sync::Arc;

use petgraph::visit::Dfs;
use presv_flow::kernel::{Kernel, NotModelled};
use presv_flow::nest::affine_regions;
use presv_ir::{InstrKind, Storage, Type, VarId};
use rustc_hash::FxHashMap;

use self::access::Accesses;
use self::dependences::Analysis;
use self::flow::Flow;
use self::subnets::Subnets;
use self::symbols::Table;
use self::wiring::{Source, Wiring};
use crate::{Holds, Loop, Net, Petri, Port};

/// How a net is built.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The variables that get an out-port. The returned value and the effects always do, and so does
    /// all that a recursive kernel shares with its caller.
    pub observed: Vec<VarId>,
    /// Make each affine region one transition.
    pub regions: bool,
    /// Keep copies, and statements that feed nothing. Without it, such a statement stays only if it
    /// may trap. Loops and calls always stay.
    pub raw: bool,
    /// Also drop a statement that feeds nothing when signed overflow is its only trap. The net then
    /// no longer shows every input on which the kernel is undefined, so this is for pictures.
    pub ignore_dead_overflow: bool,
}

impl Options {
    pub fn observing(observed: impl IntoIterator<Item = VarId>) -> Options {
        Options { observed: observed.into_iter().collect(), ..Options::default() }
    }

    /// For looking at one kernel on its own: observes what it writes and its caller can see. If that
    /// is nothing, and it returns nothing, observes the named variables that it writes last.
    pub fn for_display(kernel: &Kernel) -> Options {
        let (program, accesses) = (kernel.program(), Accesses::new(kernel, &[]));
        let (mut written, mut unread, mut has_calls) = (BTreeSet::new(), BTreeSet::new(), false);
        for instr in kernel.body().instrs().filter(|instr| !matches!(instr.kind, InstrKind::Declare(_))) {
            let access = accesses.of_instr(instr);
            access.reads.iter().for_each(|var| _ = unread.remove(var));
            unread.extend(access.writes.iter().filter(|&&var| program[var].storage != Storage::Temporary));
            written.extend(access.writes);
            has_calls |= access.is_call;
        }
        let is_shared = |&var: &VarId| {
            program[var].is_static()
                || (program[var].storage == Storage::Parameter && program[var].ty.is_array())
        };
        written.retain(is_shared);
        let is_silent = written.is_empty() && !has_calls && kernel.function().result == Type::Void;
        let observed = Vec::from_iter(if is_silent { unread } else { written });
        Options { observed, regions: true, raw: false, ignore_dead_overflow: true }
    }
}

impl Net {
    /// Fails only when the net would be too deep or too large.
    pub fn new(kernel: &Kernel, options: &Options) -> Result<Net, NotModelled> {
        build(kernel, options).map_err(|error| error.in_kernel(kernel))
    }
}

struct TooLarge;

impl TooLarge {
    fn in_kernel(self, kernel: &Kernel) -> NotModelled {
        let what = "a function this large or this deeply nested".to_owned();
        NotModelled { at: kernel.program().locate(kernel.function().span), what }
    }
}

fn build(kernel: &Kernel, options: &Options) -> Result<Net, TooLarge> {
    let (kernel, mut regions) =
        if options.regions { affine_regions(kernel) } else { (kernel.clone(), Vec::new()) };
    let accesses = Accesses::new(&kernel, &options.observed);
    regions.retain(|region| !accesses.sets_an_outside_extent(region));
    let mut flow = Flow::new(&kernel, &regions);
    let code = structure::structure(&mut flow, &accesses)?;
    let Flow { program, result, halted, selectors, .. } = flow;

    let mut outputs = BTreeSet::from_iter(accesses.shared_with_recursive_caller());
    outputs.extend(options.observed.iter().chain(&result).chain(&halted));
    let mut analysis = Analysis::new(&kernel, &accesses, options, &code, &outputs);
    let items = analysis.subnet(code, analysis.root)?;
    let Analysis { mut symbols, clusters, root, has_calls, .. } = analysis;
    let outputs = outputs.into_iter().map(Holds::Var).chain(has_calls.then_some(Holds::Effects));
    let outputs: Table<_> = outputs.map(|holds| (holds, symbols.lookup(holds))).collect();
    outputs.values().for_each(|&definition| symbols.need(root, definition));
    let mut search = Dfs::new(&symbols.needs, root);
    while search.next(&symbols.needs).is_some() {}

    let in_place = program.var_ids().filter(|&var| accesses.in_place(var)).collect();
    let (places, transitions, in_ports, out_ports) = Default::default();
    let (program, clusters) = (Arc::new(program), clusters.all);
    let mut wiring = Wiring::new(Petri {
        program,
        function: kernel.id(),
        places,
        transitions,
        in_ports,
        out_ports,
        result,
        halted,
        in_place,
        selectors,
        clusters,
    });
    symbols.inputs.iter().for_each(|(&holds, &definition)| wiring.define(definition, Source::Entry, holds));
    let mut subnets = Subnets::new(&kernel, &options.observed, wiring, search.discovered);
    let (root, ends) = subnets.subnet(items, Source::Entry, &outputs);
    let Subnets { wiring: Wiring { mut petri, .. }, conditionals, loops, .. } = subnets;
    petri.out_ports = ends.into_iter().map(|place| Port { place, holds: petri[place].holds }).collect();
    let mut loops: Vec<_> = loops.into_iter().flatten().collect();
    loops.iter_mut().for_each(|it| list_exits(it, &petri));
    Ok(Net { kernel, petri, root, conditionals: conditionals.into_iter().flatten().collect(), loops })
}

fn list_exits(it: &mut Loop, petri: &Petri) {
    let mut carried: FxHashMap<_, _> =
        it.carried.iter_mut().map(|carried| (carried.holds, carried)).collect();
    for output in &petri[it.leave].outputs {
        carried.entry(output.from).and_modify(|carried| carried.exits.push(output.place));
    }
}
