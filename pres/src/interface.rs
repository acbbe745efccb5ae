//! What a saved net says of its function beyond places and transitions: which variables are parameters
//! and globals, their `restrict`, extents and initial values, and the callees. It is three-address code.

use std::collections::BTreeMap;

use presv_flow::kernel::Kernel;
use presv_flow::overlap::Distinct;
use presv_ir::{Program, VarId};
use presv_parser::tac::net::header;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Interface {
    /// Types, globals and prototypes.
    pub declarations: Vec<String>,
    pub signature: String,
    /// Each variable of the net that is no local, with its name above. Without it, a port is its namesake.
    pub names: Option<BTreeMap<String, String>>,
    /// The variables with the returned value, and with whether a call stopped the program.
    pub result: Option<String>,
    pub halted: Option<String>,
    /// Does a `#pragma scop` state that all its arrays are distinct?
    pub scop: bool,
}

impl Interface {
    /// `labels` are the net's names for variables of the kernel. `None` if an initial value cannot be written.
    pub fn of(source: &Program, kernel: &Kernel, labels: &BTreeMap<VarId, &str>) -> Option<Interface> {
        let (program, root) = (kernel.program(), |var| kernel.source_of(var));
        let header = header(source, program, kernel.id(), &root).ok()?;
        let outer = labels.iter().filter_map(|(&var, &label)| {
            let whole = header.names.get(&root(var))?;
            let members = program[var].name.strip_prefix(&source[root(var)].name).unwrap_or_default();
            Some((label.to_owned(), format!("{whole}{members}")))
        });
        let names = Some(outer.collect());
        let stated = Distinct::stated(source, kernel.id(), false).through(kernel);
        let scop = !kernel.function().scops.is_empty()
            && overlaps(kernel).all(|(a, b)| are_distinct(&stated, root(a), root(b)));
        let (declarations, signature) = (header.declarations, header.signature);
        Some(Interface { declarations, signature, names, result: None, halted: None, scop })
    }
}

/// The variables that a caller may make overlap, with one of them written.
pub(crate) fn overlaps(kernel: &Kernel) -> impl Iterator<Item = (VarId, VarId)> {
    kernel.overlaps().into_iter().filter(|&(a, b)| !kernel.is_own(a) && !kernel.is_own(b))
}

/// For one variable twice, this asks of its rows.
pub(crate) fn are_distinct(stated: &Distinct, a: VarId, b: VarId) -> bool {
    if a == b { stated.holds_for_rows(a) } else { stated.holds(a, b) }
}
