//! Reaches the locals that are inputs or are observed, which have no handle from outside their function.
//!
//! A name gets a series of definitions, each of which moves on to the next with `pop_macro`. The
//! function's name starts the series. At a local's declaration, its name gives it its input, or has it
//! copied out when it ends. An input array is moved out of the function.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_ir::{Side, Span};

use super::scan::mentions;
use super::{literal, renamed};
use crate::interface::Kind;
use crate::layout::Source;
use crate::outcome::Trial;
use crate::world::Run;

pub(super) fn prototypes(trial: &Trial) -> String {
    blocks(trial)
        .map(|(block, _)| format!("static void presv_keep_{block}(void *), *presv_local_{block}(void);\n"))
        .collect()
}

pub(super) fn definitions(trial: &Trial) -> String {
    let hooks = blocks(trial).map(|(block, _)| {
        let size = trial.runs.original.world.blocks[block].size.unwrap_or(0);
        // A side calls for an array of a fixed size by a name of its own, and with a type of its own.
        let aliases = Side::BOTH
            .map(|side| format!("PRESV_REPLACE({}local_{block}, presv_local_{block})\n", renamed(side, "")));
        format!(
            "static void presv_keep_{block}(void *local) {{ memcpy(presv_at({block}, 0), local, {size}); }}\n\
             static void *presv_local_{block}(void) {{ return presv_at({block}, 0); }}\n{}\n",
            aliases.concat()
        )
    });
    hooks.collect()
}

/// What stands just before and just after a side's `#include`. The names that it takes over leave the
/// side's plain `macros`, and those that are `saved`.
pub(super) fn macros(
    trial: &Trial,
    side: Side,
    macros: &mut BTreeMap<String, String>,
    saved: &mut BTreeSet<String>,
) -> Result<[String; 2], String> {
    let world = &trial.runs.original.world;
    let (interface, program) = (world.interface, world.interface.program(side));
    let function = &program[side.of(interface.subject.functions)];
    let source = program.sources.file(function.span.file);
    let mentioned = |word: &str| mentions(source.text(), word);
    let plain = |name: &str| macros.get(name).cloned().unwrap_or_else(|| name.to_owned());
    let (mut series, mut start, mut end) = (Vec::new(), String::new(), String::new());
    for (block, index) in blocks(trial) {
        let root = &interface.roots[index];
        let Some(variable) = side.of(root.vars).map(|var| &program[var]) else { continue };
        let (name, own, next) = (&variable.name, plain(&variable.name), pragma("pop", &variable.name));
        let is_read = |run: &Run| {
            run.world.unlisted > 0
                || run.world.read.iter().any(|read| run.world.blocks[read.block].root == Some(index))
        };
        let is_parameter = function.parameters.iter().any(|&var| program[var].span == variable.span);
        let is_input = root.is_input
            && !variable.has_initialiser
            && !is_parameter
            && trial.runs.as_ref().both().into_iter().any(is_read);
        if !is_input && !root.is_compared {
            continue;
        }
        let is_moved = is_input && root.number().is_none();
        if is_parameter || variable.is_static() || (world.blocks[block].size.is_none() && !is_moved) {
            return Err(format!("a C program cannot reach `{name}` from outside its function"));
        }
        let armed = mentioned(&function.name).first().copied().unwrap_or(0);
        let earlier =
            mentioned(name).into_iter().filter(|at| (armed..variable.span.start as usize).contains(at));
        let mut texts = vec![own.clone()];
        texts.extend(earlier.map(|_| format!("{own} {next}")));
        let kept = if root.is_compared {
            format!("(__attribute__((cleanup(presv_keep_{block}))) {own})")
        } else {
            own.clone()
        };
        match root.number() {
            Some(ty) if is_input => {
                texts.push(format!("{kept} = {} {next}", literal::number(world.input.scalars[index], ty)))
            }
            _ if !is_moved => texts.push(format!("{kept} {next}")),
            _ if variable.ty.size(program).is_some() => {
                texts.push(format!("(*{}())", renamed(side, &format!("local_{block}"))))
            }
            // No function returns a variable-length array, so a pointer takes the type.
            _ => texts.extend([
                format!("(*presv_shape_{block}) {next}"),
                format!("(*(__typeof__(presv_shape_{block}))presv_local_{block}())"),
            ]),
        }
        texts.push(own);
        start += &format!(" {next}");
        end += if is_moved { &next } else { "" };
        series.push((name, texts));
    }
    // A moved array's name is its own again in the first function that is new after this one.
    let is_later = |span: Span| span.file == function.span.file && span.start > function.span.start;
    let later = program.defined_functions().map(|id| &program[id]).filter(|other| {
        is_later(other.span) && !mentioned(&other.name).iter().any(|&at| at < other.span.start as usize)
    });
    for (trigger, pops) in [(Some(function), start), (later.min_by_key(|other| other.span.start), end)] {
        if let Some(name) = trigger.map(|function| &function.name).filter(|_| !pops.is_empty()) {
            series.push((name, vec![format!("{} {pops} {}", plain(name), pragma("pop", name)), plain(name)]));
        }
    }
    let (mut before, mut after) = (String::new(), String::new());
    for (name, texts) in series {
        let definitions = texts.iter().rev().map(|text| format!("#undef {name}\n#define {name} {text}\n"));
        before += &definitions.format(&format!("#pragma push_macro(\"{name}\")\n")).to_string();
        after += &format!("#undef {name}\n");
        macros.remove(name);
        saved.remove(name);
    }
    Ok([before, after])
}

pub(super) fn pragma(action: &str, name: &str) -> String {
    format!("_Pragma(\"{action}_macro(\\\"{name}\\\")\")")
}

/// The blocks that are a local's or a parameter's own storage, each with its root.
fn blocks<'a>(trial: &'a Trial) -> impl Iterator<Item = (usize, usize)> + 'a {
    let world = &trial.runs.original.world;
    let own = world.blocks.iter().enumerate().filter(|(_, block)| block.source == Source::Variable);
    own.filter_map(|(index, block)| Some((index, block.root?)))
        .filter(|&(_, root)| matches!(world.interface.roots[root].kind, Kind::Local | Kind::Parameter))
}
