//! Builds the net of a value graph.
//!
//! The paper's Algorithms 1 to 5, for any control flow, in time linear in the size of the net. The graph
//! gives the reaching definitions, [`subnets`] makes the transitions, and [`wiring`] merges them by places.

mod subnets;
mod wiring;

use presv_flow::graph::{Options, ValueGraph};
use presv_flow::kernel::{Kernel, NotModelled};
use rustc_hash::FxHashMap;

use self::subnets::Subnets;
use self::wiring::{Source, Wiring};
use crate::net::{Loop, Net};
use crate::petri::{Cycle, Petri, Port};

impl Net {
    /// Fails only when the net would be too deep or too large.
    pub fn new(kernel: &Kernel, options: &Options) -> Result<Net, NotModelled> {
        ValueGraph::new(kernel, options).map(Net::from)
    }
}

impl From<ValueGraph> for Net {
    fn from(graph: ValueGraph) -> Net {
        let ValueGraph {
            program,
            function,
            inputs,
            items,
            outputs,
            result,
            halted,
            selectors,
            in_place,
            clusters,
        } = graph;
        let (places, transitions, in_ports, out_ports) = Default::default();
        let mut wiring = Wiring::new(Petri {
            program,
            function,
            places,
            transitions,
            in_ports,
            out_ports,
            result,
            halted,
            in_place,
            selectors,
            clusters,
            cycles: Vec::new(),
        });
        inputs.iter().for_each(|(&holds, &definition)| wiring.define(definition, Source::Entry, holds));
        let mut subnets = Subnets { wiring, conditionals: Vec::new(), loops: Vec::new() };
        let (root, ends) = subnets.subnet(items, Source::Entry, &outputs);
        let Subnets { wiring: Wiring { mut petri, .. }, conditionals, loops } = subnets;
        petri.out_ports = ends.into_iter().map(|place| Port { place, holds: petri[place].holds }).collect();
        let mut loops: Vec<_> = loops.into_iter().flatten().collect();
        loops.iter_mut().for_each(|it| list_exits(it, &petri));
        petri.cycles = loops.iter().map(|it| Cycle { always_ends: it.always_ends, span: it.span }).collect();
        Net { petri, root, conditionals: conditionals.into_iter().flatten().collect(), loops }
    }
}

fn list_exits(it: &mut Loop, petri: &Petri) {
    let mut carried: FxHashMap<_, _> =
        it.carried.iter_mut().map(|carried| (carried.holds, carried)).collect();
    for output in &petri[it.leave].outputs {
        carried.entry(output.from).and_modify(|carried| carried.exits.push(output.place));
    }
}
