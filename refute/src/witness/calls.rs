//! The part of a witness that calls each side: the compared function, and the others that set up or
//! show its `static` variables.

use itertools::Itertools;
use presv_ir::variadic::{LIST, MEMBERS, SLOT, SLOT_SIZE};
use presv_ir::{Program, Scalar, Side, Type, Value};

use super::literal::{boxed, number, type_name};
use super::renamed;
use crate::interface::RESULT;
use crate::layout::Source;
use crate::records::Visited;
use crate::world::{Run, World};

/// The largest struct that is passed in registers.
const TWO_REGISTERS: u64 = 16;

/// The body of `presv_call`.
pub(super) fn sequence(run: &Run) -> Result<Vec<String>, String> {
    let world = &run.world;
    let mut visits = world.visits.iter().positions(|visit| visit.during.is_none());
    let mut lines = visits
        .by_ref()
        .take(world.input.earlier.len())
        .map(|visit| format!("presv_visit({visit});"))
        .collect_vec();
    lines.push(format!("if (presv_side == 0) {{ {}; }}", call(run, Side::Original)?));
    lines.push(format!("else {{ {}; }}", call(run, Side::Transformed)?));
    lines
        .extend(visits.map(|visit| {
            format!("presv_see(\"the result of a later call, before\", presv_visit({visit}));")
        }));
    Ok(lines)
}

/// The body of `presv_visit`. It gives the result, or the first byte behind it.
pub(super) fn visits(world: &World) -> Vec<String> {
    let (programs, compared) = (world.interface.subject.programs, world.interface.subject.functions);
    let argument = |&(value, ty): &(Value, Scalar)| match value {
        Value::Pointer(at) => {
            format!("(void *)presv_at({}, 0)", world.block_at(at.object).unwrap_or_default())
        }
        _ => number(value, ty),
    };
    let line = |((index, Visited { name, arguments, .. }), side): ((usize, &Visited), Side)| {
        let program = side.of(programs);
        let function = if name == world.interface.name() {
            Some(side.of(compared))
        } else {
            program.function_named(name)
        };
        let function = &program[function?];
        let call =
            format!("{}({})", renamed(side, &function.name), arguments.iter().map(argument).join(", "));
        let result = match function.result.scalar() {
            Some(Scalar::Pointer) => format!("presv_first_byte({call})"),
            Some(ty) => boxed(&call, ty),
            None => format!("{call}, presv_pointer(0)"),
        };
        Some(format!("if (visit == {index} && presv_side == {}) return {result};", side as u8))
    };
    let lines = world.visits.iter().enumerate().cartesian_product(Side::BOTH).filter_map(line);
    lines.chain(["return presv_pointer(0);".to_owned()]).collect()
}

/// A struct goes as another that the ABI treats alike, since C may have no name for its type.
fn call(run: &Run, side: Side) -> Result<String, String> {
    let (world, mut lists) = (&run.world, Vec::new());
    let program = world.interface.program(side);
    let function = &program[side.of(world.interface.subject.functions)];
    let (mut before, mut types, mut arguments, mut returned) = (String::new(), Vec::new(), Vec::new(), None);
    for (root, &parameter) in function.parameters.iter().enumerate() {
        let (variable, own) = (&program[parameter], (Source::Argument, Some(root)));
        let block =
            world.blocks.iter().position(|block| (block.source, block.root) == own).map(|block| (block, 0));
        let alias = world.aliases.iter().find(|alias| (alias.source, alias.root) == own);
        match &variable.ty {
            Type::Pointer(slot) if program.is_struct(slot, SLOT) => {
                types.push("...".to_owned());
                arguments.extend(block.into_iter().flat_map(|(block, _)| in_slots(run, block)));
                continue;
            }
            Type::Pointer(list) if program.is_struct(list, LIST) => {
                let slots = block.and_then(|(list, _)| {
                    world.blocks.iter().position(|it| it.source == Source::Behind(list, 0))
                });
                lists.push((root, slots.into_iter().flat_map(|block| in_slots(run, block)).collect_vec()));
                types.push("va_list".to_owned());
                arguments.push(format!("list{root}"));
                continue;
            }
            _ => {}
        }
        let pointer = block.or(alias.and_then(|alias| alias.to));
        let pointer = pointer
            .map_or("(void *)0".to_owned(), |(block, offset)| format!("(void *)presv_at({block}, {offset})"));
        match &variable.ty {
            Type::Pointer(copy) if variable.by_value => {
                let size = copy.size(program).ok_or("the layout of a struct is not known")?;
                before += &format!("{} s{root}; ", stand_in(program, copy, size));
                if variable.name == RESULT {
                    returned = Some(format!("memcpy({pointer}, &s0, {size})"));
                    continue;
                }
                before += &format!("memcpy(&s{root}, {pointer}, {size}); ");
                types.push(format!("__typeof__(s{root})"));
                arguments.push(format!("s{root}"));
            }
            &Type::Scalar(ty) => {
                types.push(type_name(ty));
                arguments.push(number(world.input.scalars[root], ty));
            }
            _ => {
                types.push(type_name(Scalar::Pointer));
                arguments.push(pointer);
            }
        }
    }
    let (mut callee, result) = (renamed(side, &function.name), function.result.scalar());
    if !before.is_empty() {
        let result = if returned.is_some() {
            "__typeof__(s0)".to_owned()
        } else {
            result.map_or("void".to_owned(), type_name)
        };
        before += &format!("{result} (*volatile callee)({}) = (void *){callee}; ", types.join(", "));
        callee = "callee".to_owned();
    }
    let call = format!("{callee}({})", arguments.join(", "));
    let call = match (returned, result) {
        (Some(copy), _) => format!("{before}s0 = {call}; {copy}"),
        (_, Some(ty)) => format!("{before}presv_result[presv_side] = {}", boxed(&call, ty)),
        _ => before + &call,
    };
    // Only a function with variable arguments can make a `va_list`.
    Ok(lists.into_iter().fold(call, |call, (root, arguments)| {
    let arguments = arguments.iter().map(|argument| format!(", {argument}")).join("");
    format!("void with{root}(int first, ...) {{ va_list list{root}; va_start(list{root}, first); {call}; }} with{root}(0{arguments})")
}))
}

/// The variable arguments that the original has read from a block.
fn in_slots(run: &Run, block: usize) -> Vec<String> {
    let slots = &run.world.blocks[block];
    let argument = |slot: i64| {
        let mut members = MEMBERS.iter().zip((slot..).step_by(8)).skip(1);
        match members.find_map(|(&(_, ty), at)| Some((run.memory.peek(slots.at(at), ty)?, ty, at))) {
            Some((Value::Pointer(_), _, at)) => format!("*(void **)presv_at({block}, {at})"),
            Some((value, ty, _)) => number(value, ty),
            None => "0L".to_owned(),
        }
    };
    (0..run.extent(slots).end).step_by(SLOT_SIZE as usize).map(argument).collect()
}

/// A struct type that the x86-64 System V ABI passes as it does `ty`.
fn stand_in(program: &Program, ty: &Type, size: u64) -> String {
    let mut cells = Vec::new();
    if size <= TWO_REGISTERS {
        scalars(program, ty, 0, &mut cells);
    }
    if size > TWO_REGISTERS || cells.iter().any(|(offset, ty)| !offset.is_multiple_of(ty.size())) {
        // A misaligned member sends it to memory, whatever its size.
        return format!(
            "struct __attribute__((packed)) {{ char first; short second; char rest[{}]; }}",
            size - 3
        );
    }
    let words = (0..size.div_ceil(8)).map(|word| {
        let mut inside = cells.iter().filter(|(offset, _)| offset / 8 == word).peekable();
        let is_floating = inside.peek().is_some() && inside.all(|(_, ty)| ty.is_floating());
        format!("{} word{word}; ", if is_floating { "double" } else { "long" })
    });
    format!("struct {{ {}}}", words.format(""))
}

fn scalars(program: &Program, ty: &Type, offset: u64, cells: &mut Vec<(u64, Scalar)>) {
    match ty {
        Type::Array { element, .. } => {
            let (size, step) = (ty.size(program).unwrap_or(0), element.size(program).unwrap_or(1).max(1));
            (0..size / step).for_each(|index| scalars(program, element, offset + index * step, cells));
        }
        Type::Struct(id) => {
            let fields = program.structs[id.index()].fields.iter();
            fields.for_each(|field| scalars(program, &field.ty, offset + field.offset, cells));
        }
        _ => cells.extend(ty.scalar().map(|ty| (offset, ty))),
    }
}
