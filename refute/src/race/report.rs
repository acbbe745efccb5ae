//! Puts a conflict into words: the sizes, both iterations, the cell and both accesses.

use presv_exec::race::Unit;
use presv_exec::{Memory, Origin, Thread};
use presv_ir::{Callee, ConstructKind, Explanation, InstrKind, Program};

use super::watcher::{Found, Kind};
use crate::findings::{Recipe, bindings};
use crate::world::World;
use crate::{Access, Race, shown, trace};

/// `thread` stands at the second access.
pub(super) fn race(found: Found, world: &World, thread: &Thread, memory: &Memory) -> Race {
    let (program, name) = (world.code.program(), world.interface.name());
    let (input, cell) = (shown::shown(&[world]), cell(&found, world, thread, memory));
    let access = |which: usize| Access {
        at: program.locate(world.code.span(found.accesses[which].0)),
        cell: cell.clone(),
        write: found.accesses[which].1,
        counters: found.units[which].as_ref().map_or_else(Vec::new, |unit| counters(program, unit)),
    };
    let (accesses, when) = ([access(0), access(1)], input.when());
    let runners = if matches!(found.level.kind, ConstructKind::Parallel { .. }) {
        "from two threads"
    } else {
        "in two iterations that may run together"
    };
    let verbs = match accesses.each_ref().map(|access| access.write) {
        [true, true] => "writes",
        [true, false] => "writes and reads",
        _ => "reads and writes",
    };
    let (kind, message) = match found.kind {
        Kind::Accesses => ("accesses", format!("`{name}` {verbs} {cell} {runners}{when}")),
        Kind::CarriedPrivate => {
            ("private", format!("`{name}` carries the private {cell} from one iteration to another{when}"))
        }
        Kind::ReductionRead => {
            ("reduction", format!("`{name}` reads the reduction variable {cell} outside its update{when}"))
        }
        Kind::Calls => ("call", format!("`{name}` calls {cell} {runners}{when}")),
    };

    let act = |which: usize| match accesses[which].write {
        _ if found.kind == Kind::Calls => "called",
        true => "written",
        false => "read",
    };
    let by = |which: usize| by(program, found.units[which].as_ref());
    let mut explanation = Explanation::new(message);
    if accesses[0].at == accesses[1].at {
        let text = match (act(0) == act(1), by(0) == by(1)) {
            (true, true) => format!("{} {}", act(0), by(0)),
            (true, false) => format!("{} {} and {}", act(0), by(0), by(1)),
            _ => format!("{} {}, and {} {}", act(0), by(0), act(1), by(1)),
        };
        explanation = explanation.label(accesses[0].at.clone(), text);
    } else {
        for (which, access) in accesses.iter().enumerate() {
            explanation = explanation.label(access.at.clone(), format!("{} {}", act(which), by(which)));
        }
    }
    let (construct, claim) = match &found.units {
        [Some(first), Some(second)] if first.pass == second.pass => match first.construct.kind {
            ConstructKind::Sections { .. } => (
                first.construct,
                format!("sections {} and {} may run together", first.index + 1, second.index + 1),
            ),
            _ => (
                first.construct,
                format!(
                    "iterations {} and {} may run together",
                    iteration(program, first),
                    iteration(program, second)
                ),
            ),
        },
        [Some(first), _] => (first.construct, "no barrier follows this".to_owned()),
        [None, Some(second)] => (second.construct, "no barrier comes before this".to_owned()),
        [None, None] => (found.level, "every thread of the team runs the code in here".to_owned()),
    };
    let directive = program.locate(construct.span);
    explanation = explanation.label(directive.clone(), claim);
    explanation.notes.extend(shown::delivered_in_words(&input));
    if let (Kind::Accesses, Origin::Variable(var)) = (found.kind, memory.origin(found.at.object))
        && program[var].ty.scalar().is_some()
        && program.is_c
    {
        explanation =
            explanation.note(format!("{cell} is shared: no `private` or `reduction` clause names it"));
    }
    let recipe = Some(Recipe::new(world.interface, world.input));
    Race {
        kind,
        side: world.side.name(),
        input,
        cell,
        directive: Some(directive),
        accesses: accesses.into(),
        explanation,
        recipe,
    }
}

fn cell(found: &Found, world: &World, thread: &Thread, memory: &Memory) -> String {
    let (code, site) = (world.code, found.accesses[1].0);
    if let (Kind::Calls, Some(InstrKind::Call { callee: Callee::Function(id), .. })) =
        (found.kind, code.instr(site).map(|instr| &instr.kind))
    {
        return code.program()[*id].name.clone();
    }
    let block = world.block_at(found.at.object).map(|block| &world.blocks[block]);
    let of_input =
        block.map(|block| world.layout.cell(block, found.at.offset - block.start.offset).path.text);
    of_input.or_else(|| trace::name_at(site, thread, code, memory)).unwrap_or_else(|| {
        match memory.origin(found.at.object) {
            Origin::Variable(var) => code.program()[var].name.clone(),
            _ => format!("byte {} of an allocation", found.at.offset),
        }
    })
}

fn counters(program: &Program, unit: &Unit) -> Vec<(String, i64)> {
    unit.construct
        .counters
        .iter()
        .zip(&unit.counters)
        .map(|(&var, &value)| (program[var].name.clone(), value))
        .collect()
}

fn iteration(program: &Program, unit: &Unit) -> String {
    match &counters(program, unit)[..] {
        [] => (unit.index + 1).to_string(),
        one @ [_] => bindings(one),
        several => format!("({})", bindings(several)),
    }
}

/// Who makes an access.
fn by(program: &Program, unit: Option<&Unit>) -> String {
    let Some(unit) = unit else { return "by every thread".to_owned() };
    match unit.construct.kind {
        ConstructKind::Sections { .. } => format!("in section {}", unit.index + 1),
        ConstructKind::Single { .. } => "by one thread".to_owned(),
        ConstructKind::Master => "by the first thread".to_owned(),
        _ if unit.counters.is_empty() => format!("in iteration {}", unit.index + 1),
        _ => format!("when {}", bindings(&counters(program, unit))),
    }
}
