//! Compares what two runs leave behind: the result, the input's memory, and whatever memory of
//! their own the caller can reach from those.

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;
use presv_exec::{Excess, Origin, Stop};
use presv_ir::{Pair, Pointer, Scalar, Side, Type, Value};
use rustc_hash::FxHashSet;

use super::bench::Bench;
use super::input::same_number;
use super::interface::RESULT;
use super::layout::{Block, Path, Source, Target, shows_through};
use super::outcome::{Ending, Mismatch, Reached, Start};
use super::world::Run;

/// How many bytes are split into cells at a time.
const STRETCH: i64 = 1 << 16;
const MOST_OBJECTS: usize = 1 << 12;

/// Two pointers, at one place on each side, to objects of the sides' own.
struct Lead<'a> {
    start: Start,
    offsets: Vec<i64>,
    name: String,
    pointee: &'a Type,
    pointers: Pair<Pointer>,
}

impl Bench<'_> {
    pub(super) fn at_exit(
        &self,
        runs: &mut Pair<Run>,
        endings: Pair<Ending>,
        excess: &Excess,
    ) -> Option<Mismatch> {
        let result = match (endings.original, endings.transformed) {
            (Ending::Returned(first), Ending::Returned(second)) => first.zip(second),
            // Returning from `main` is calling `exit`.
            (Ending::Returned(result), Ending::Stopped(Stop::Exit(status)))
            | (Ending::Stopped(Stop::Exit(status)), Ending::Returned(result))
                if self.interface.is_main()
                    && result.is_none_or(|(value, _)| value == Value::Int(status.into())) =>
            {
                return None;
            }
            (first, second) if first != second => return Some(Mismatch::Ending),
            (Ending::Stopped(Stop::Exit(_) | Stop::NoReturn), _) => None,
            _ => return None,
        };
        let mut leads = VecDeque::new();
        if let Some((first @ (original, ty), second @ (transformed, _))) = result {
            let values = Pair { original, transformed };
            if differ(runs, first, second) {
                return Some(Mismatch::Result { ty, values });
            }
            let declared =
                &runs.original.world.layout.program[self.interface.subject.functions.original].result;
            leads.extend(lead(runs, Start::Result, Vec::new(), "result", Some(declared), values));
        }
        let has_returned = matches!(endings.original, Ending::Returned(_));
        let blocks = &runs.original.world.blocks;
        let is_copy =
            |block: &Block| block.source == Source::Argument && block.size.is_some() && !block.repeats;
        let compared = (0..blocks.len())
            .filter(|&block| self.is_compared(&blocks[block]) && (has_returned || !is_copy(&blocks[block])))
            .sorted_by_key(|&block| (blocks[block].root.is_none(), blocks[block].root));
        let (hidden, open): (Vec<_>, Vec<_>) = compared.partition(|&block| self.is_hidden(&blocks[block]));

        let second = &runs.transformed;
        let is_seen = |at: Pointer| {
            second
                .world
                .block_at(at.object)
                .map(|block| &second.world.blocks[block])
                .is_some_and(|block| self.is_compared(block) && !self.is_hidden(block))
        };
        if let Some((_, site)) = excess.cells(&second.memory).into_iter().find(|&(at, _)| is_seen(at)) {
            return Some(Mismatch::Overflow(site));
        }
        (open.iter().find_map(|&block| differing_cell(runs, block, &mut leads)))
            .or_else(|| follow(runs, leads))
            .or_else(|| open.iter().find_map(|&block| new_store(runs, block)))
            .or_else(|| {
                let is_last_call = runs.original.world.input.later.is_empty();
                hidden
                    .iter()
                    .filter(|_| is_last_call)
                    .find_map(|&block| differing_cell(runs, block, &mut VecDeque::new()))
            })
    }

    pub(super) fn is_compared(&self, block: &Block) -> bool {
        let Some(root) = block.root.map(|root| &self.interface.roots[root]) else {
            return block.freed.is_none();
        };
        match block.source {
            _ if block.freed.is_some() => false,
            // C does not say where a callee leaves a `va_list`.
            _ if self.interface.program(Side::Original).is_of_variable_arguments(block.ty) => false,
            Source::Variable => root.is_compared,
            Source::Argument if root.variable.by_value => root.name() == RESULT,
            _ => !root.is_ignored,
        }
    }

    pub(super) fn is_hidden(&self, block: &Block) -> bool {
        block.root.is_some_and(|root| self.interface.roots[root].is_hidden)
    }
}

/// The cells that either side wrote in a block, in order.
pub(super) fn written_cells<'a>(
    runs: &Pair<Run<'a>>,
    block: &Block<'a>,
    partner: &Block,
) -> Vec<(i64, Scalar)> {
    let stretches = written(runs, Pair { original: block.start, transformed: partner.start });
    stretches.into_iter().flat_map(|bytes| runs.original.world.layout.cells(block, bytes)).collect()
}

/// The bytes that either side wrote, counted from a pointer on each, in short stretches.
fn written(runs: &Pair<Run>, starts: Pair<Pointer>) -> Vec<Range<i64>> {
    let Pair { original, transformed } = runs.as_ref().zip(starts).map(|(run, start)| {
        run.memory
            .written(start.object)
            .into_iter()
            .map(move |run| run.start - start.offset..run.end - start.offset)
    });
    let merged = original.merge_by(transformed, |a, b| a.start <= b.start);
    let joined =
        merged.coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) });
    let split = |bytes: Range<i64>| {
        bytes.clone().step_by(STRETCH as usize).map(move |start| start..bytes.end.min(start + STRETCH))
    };
    joined.flat_map(split).collect()
}

fn differing_cell<'a>(
    runs: &mut Pair<Run<'a>>,
    index: usize,
    leads: &mut VecDeque<Lead<'a>>,
) -> Option<Mismatch> {
    let block = runs.original.world.blocks[index].clone();
    let partner = runs.transformed.world.partner(block.key, &mut runs.transformed.memory)?;
    let starts = Pair { original: block.start, transformed: runs.transformed.world.blocks[partner].start };
    for bytes in written(runs, starts) {
        for (offset, ty) in runs.original.world.layout.cells(&block, bytes) {
            let Some(values) = load(runs, starts, offset, ty).transpose() else { continue };
            if differ_in(runs, &block, offset, ty, values) {
                return Some(Mismatch::Cell { block: index, offset, ty, values });
            } else if ty == Scalar::Pointer {
                let cell = runs.original.world.layout.cell(&block, offset);
                let start = Start::Cell { block: index, offset };
                leads.extend(lead(runs, start, Vec::new(), &cell.path.text, cell.ty, values));
            }
        }
    }
    None
}

/// Compares the objects behind the leads, and those behind the pointers in them.
fn follow<'a>(runs: &mut Pair<Run<'a>>, mut leads: VecDeque<Lead<'a>>) -> Option<Mismatch> {
    let mut seen = FxHashSet::default();
    while let Some(Lead { start, offsets, name, pointee, pointers }) =
        leads.pop_front().filter(|_| seen.len() < MOST_OBJECTS)
    {
        let (at, Run { world, memory, .. }) = (pointers.original, &runs.original);
        if !seen.insert(pointers) || !outlives_call(&runs.original, at) {
            continue;
        }
        let mut block = Block::new(0, Source::Delivered, None, Path::of(&name), pointee);
        block.is_open_ended = world.layout.ends_in_array(pointee) && !world.interface.subscripts(pointee);
        // A pointer to a member of a variable does not promise the members after it.
        let end = match memory.origin(at.object) {
            Origin::Variable(var) if world.layout.program[var].ty.innermost() != pointee.innermost() => {
                world.layout.stride(pointee)
            }
            _ => memory.bounds(at.object).end - at.offset,
        };
        let is_alive = outlives_call(&runs.transformed, pointers.transformed);
        let first = std::iter::once(0..1);
        for bytes in first.chain(written(runs, pointers)) {
            for (offset, ty) in
                runs.original.world.layout.cells(&block, bytes.start.max(0)..bytes.end.min(end))
            {
                let Pair { original: Some(original), transformed } = load(runs, pointers, offset, ty) else {
                    continue;
                };
                let there = Pointer { offset: pointers.transformed.offset + offset, ..pointers.transformed };
                let is_there = is_alive && runs.transformed.memory.check(there, ty.size()).is_ok();
                let differs = !is_there
                    || transformed.is_some_and(|found| {
                        differ_in(runs, &block, offset, ty, Pair { original, transformed: found })
                    });
                if !differs && ty != Scalar::Pointer {
                    continue;
                }
                let (cell, offsets) =
                    (runs.original.world.layout.cell(&block, offset), [&offsets[..], &[offset]].concat());
                if differs {
                    let (name, transformed) = (cell.path.text, transformed.filter(|_| is_there));
                    return Some(Mismatch::Reached(Reached {
                        start,
                        offsets,
                        name,
                        ty,
                        original,
                        transformed,
                    }));
                }
                let values = transformed.map(|transformed| Pair { original, transformed });
                leads.extend(
                    values.and_then(|values| lead(runs, start, offsets, &cell.path.text, cell.ty, values)),
                );
            }
        }
    }
    None
}

fn lead<'a>(
    runs: &Pair<Run>,
    start: Start,
    offsets: Vec<i64>,
    name: &str,
    ty: Option<&'a Type>,
    values: Pair<Value>,
) -> Option<Lead<'a>> {
    let (Type::Pointer(pointee), Value::Pointer(original), Value::Pointer(transformed)) =
        (ty?, values.original, values.transformed)
    else {
        return None;
    };
    let is_own = runs.original.world.outward_target(original, &runs.original.memory) == Target::Own;
    is_own.then(|| Lead {
        start,
        offsets,
        name: name.to_owned(),
        pointee,
        pointers: Pair { original, transformed },
    })
}

/// A store behind a pointer to `const` that need not be writable, even if it changes nothing.
fn new_store(runs: &mut Pair<Run>, index: usize) -> Option<Mismatch> {
    let Run { world, memory, .. } = &runs.original;
    let block = &world.blocks[index];
    let is_constant = block.source == Source::Argument
        && world.interface.roots[block.root?].variable.points_to_constant
        && !world.aliases.iter().any(|alias| alias.to.is_some_and(|(host, _)| host == index));
    if !is_constant || !memory.written(block.start.object).is_empty() {
        return None;
    }
    let Run { world, memory, .. } = &mut runs.transformed;
    let start = world.partner(block.key, memory).map(|partner| world.blocks[partner].start)?;
    let offset = memory.written(start.object).first()?.start - start.offset;
    Some(Mismatch::ReadOnly { block: index, offset })
}

fn load(runs: &mut Pair<Run>, starts: Pair<Pointer>, offset: i64, ty: Scalar) -> Pair<Option<Value>> {
    Side::PAIR.map(|side| {
        let run = if side == Side::Original { &mut runs.original } else { &mut runs.transformed };
        let at = Pointer { offset: side.of(starts).offset + offset, ..side.of(starts) };
        run.memory.load(at, ty, &mut run.world).ok()
    })
}

fn outlives_call(run: &Run, at: Pointer) -> bool {
    match run.memory.origin(at.object) {
        Origin::Variable(var) => run.world.code.program()[var].is_static(),
        origin => !matches!(origin, Origin::Stack | Origin::Dead),
    }
}

fn differ_in<'a>(
    runs: &Pair<Run<'a>>,
    block: &Block<'a>,
    offset: i64,
    ty: Scalar,
    values: Pair<Value>,
) -> bool {
    let Pair { original, transformed } = values;
    differ(runs, (original, ty), (transformed, ty))
        && shows_through(runs.original.world.layout.cell(block, offset).mask, original, transformed)
}

fn differ(runs: &Pair<Run>, first: (Value, Scalar), second: (Value, Scalar)) -> bool {
    let target = |run: &Run, at| run.world.outward_target(at, &run.memory);
    match (first.0, second.0) {
        (Value::Pointer(a), Value::Pointer(b)) => target(&runs.original, a) != target(&runs.transformed, b),
        _ => !same_number(first, second),
    }
}
