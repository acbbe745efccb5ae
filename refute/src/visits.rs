//! The functions through which the world outside can change, or see, the `static` variables that a
//! compared function uses.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_ir::{FunctionId, Pair, Side, Storage, Type, Value, VarId, statics_named};

use super::entry::Entry;
use super::input::Visit;
use super::interface::Interface;

const MOST_CALLERS: usize = 32;

impl Interface<'_> {
    /// The functions that share `static` variables with the compared one.
    pub(super) fn entries(&self) -> &[Entry] {
        self.entries.get_or_init(|| entries(self))
    }
}

impl Entry {
    pub(super) fn visit(&self, arguments: impl FnMut() -> Value) -> Visit {
        let arguments = std::iter::repeat_with(arguments).take(self.parameters).collect();
        Visit { functions: self.functions, arguments, conditions: self.conditions.clone() }
    }
}

/// The functions that share a `static` with the compared one, directly or by way of each other, or that
/// hand out the address of one that does. There are none for `main`, which starts a run.
fn entries(interface: &Interface) -> Vec<Entry> {
    let (programs, compared) = (interface.subject.programs, interface.subject.functions);
    let state = |functions: Pair<FunctionId>| -> BTreeSet<(Side, VarId)> {
        let of_side = |side: Side| {
            let program = side.of(programs);
            let is_own = |&var: &VarId| {
                matches!(program[var].storage, Storage::Global { exported: false } | Storage::Static(_))
                    && !program[var].constant
            };
            statics_named(program, [side.of(functions)])
                .into_iter()
                .filter(is_own)
                .map(move |var| (side, var))
        };
        Side::BOTH.into_iter().flat_map(of_side).collect()
    };
    let mut shared = state(compared);
    if shared.is_empty() || interface.is_main() {
        return Vec::new();
    }
    let mut others = programs
        .original
        .defined_functions()
        .filter_map(|id| entry(interface, id))
        .map(|entry| (state(entry.functions), entry))
        .collect_vec();
    let mut found = Vec::new();
    while let Some(next) =
        others.iter().position(|(used, _)| !used.is_disjoint(&shared)).filter(|_| found.len() < MOST_CALLERS)
    {
        let (used, entry) = others.remove(next);
        shared.extend(used);
        found.push(entry);
    }
    found
}

fn entry(interface: &Interface, original: FunctionId) -> Option<Entry> {
    let (subject, programs) = (interface.subject, interface.subject.programs);
    let (function, compared) = (&programs.original[original], subject.functions);
    let functions = match original {
        _ if original == compared.original => compared,
        _ => Pair { original, transformed: programs.transformed.function_named(&function.name)? },
    };
    let partner = &programs.transformed[functions.transformed];
    let types = programs.zip(functions).map(|(program, id)| {
        program[id].parameters.iter().map(|&var| program[var].ty.scalar()).collect_vec()
    });
    let is_plain = |&var: &VarId| {
        let mut has_sizes = false;
        programs.original[var].ty.for_each_extent(&mut |extent| has_sizes |= extent.as_const().is_none());
        let ty = &programs.original[var].ty;
        !has_sizes
            && !matches!(ty, Type::Pointer(to) if programs.original.is_of_variable_arguments(to))
            && !programs.original[var].by_value
            && programs.original[var].ty != Type::Pointer(Type::Function.into())
    };
    if function.name == "main"
        || partner.body.is_none()
        || types.original != types.transformed
        || !function.parameters.iter().all(is_plain)
    {
        return None;
    }
    // A `static` function that is compared apart from its callers comes after whatever sets up its data.
    let stands_alone = !programs.original[compared.original].exported
        && (function.parameters.is_empty() || functions == compared);
    let condition =
        |text: &String| presv_parser::c::condition(programs.original, original, "--assume", text).ok();
    let conditions = if functions == compared {
        subject.assumptions.clone()
    } else {
        subject.conditions.iter().filter_map(condition).collect()
    };
    let is_open = (function.exported && partner.exported) || stands_alone;
    Some(Entry { functions, conditions, parameters: function.parameters.len(), is_open })
}
