//! The part of a witness that sets up the input, and compares what the sides leave.

use std::ops::Range;

use itertools::Itertools;
use presv_ir::{Scalar, Side};

use super::literal::{boxed, number, text, type_code};
use super::{calls, locals, renamed};
use crate::bench::Bench;
use crate::input::mix;
use crate::interface::{Kind, STREAMS};
use crate::layout::{Block, Source};
use crate::outcome::{Ending, Mismatch, Reached, Start, Trial};
use crate::results::written_cells;
use crate::world::World;

/// The most cells of structs that are compared one by one.
const MOST_COMPARED: usize = 2_000;
/// Of an array with more bytes, only the parts that the runs used are filled and compared.
const LARGEST_FILLED: i64 = 1 << 25;
/// The most address space that a witness reserves for one side's arrays, and what each takes beside its size.
const MOST_ROOM: i64 = 1 << 38;
const MARGIN: i64 = 5 << 12;

pub(super) struct Driver<'a> {
    bench: &'a Bench<'a>,
    trial: &'a Trial<'a>,
    world: &'a World<'a>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(bench: &'a Bench<'a>, trial: &'a Trial<'a>) -> Driver<'a> {
        Driver { bench, trial, world: &trial.runs.original.world }
    }

    pub(super) fn write(&self) -> Result<String, String> {
        let parts = [
            ("void presv_prepare(void)", self.prepare()),
            ("presv_value presv_visit(int visit)", calls::visits(self.world)),
            ("void presv_call(void)", calls::sequence(&self.trial.runs.original)?),
            ("void presv_compare_results(void)", self.compare()),
        ];
        let function = |(head, lines): &(&str, Vec<String>)| {
            format!("static {head} {{\n{}}}\n", lines.iter().map(|line| format!("  {line}\n")).join(""))
        };
        Ok(locals::definitions(self.trial) + &parts.iter().map(function).join("\n"))
    }

    /// The bytes of address space that one side's arrays take.
    pub(super) fn room(&self) -> Result<i64, String> {
        let sizes = self
            .world
            .blocks
            .iter()
            .map(|block| self.extent(block))
            .map(|bytes| bytes.end - bytes.start + MARGIN);
        Some(sizes.fold(MARGIN, i64::saturating_add))
            .filter(|&room| room <= MOST_ROOM)
            .ok_or("the input is too large to allocate".to_owned())
    }

    fn prepare(&self) -> Vec<String> {
        let (interface, mut lines) = (self.world.interface, Vec::new());
        for (index, block) in self.world.blocks.iter().enumerate() {
            let (name, root) = (text(&block.path.text), block.root.map(|root| &interface.roots[root]));
            let extent = self.extent(block);
            if self.needs_no_storage(block) {
                lines.push(format!("presv_adopt({index}, {name}, 0, 0);"));
                continue;
            }
            lines.push(
                match root.filter(|root| root.kind == Kind::Global && block.source == Source::Variable) {
                    Some(root) => {
                        let [original, transformed] =
                            Side::BOTH.map(|side| format!("(void *)&{}", renamed(side, root.name())));
                        format!(
                            "presv_adopt({index}, {name}, presv_side ? {transformed} : {original}, {});",
                            extent.end
                        )
                    }
                    None => {
                        let skew = block.start.offset % 64;
                        format!("presv_allocate({index}, {name}, {}, {}, {skew});", extent.start, extent.end)
                    }
                },
            );
            if let Source::Behind(parent, offset) = block.source {
                lines.push(format!("*(void **)presv_at({parent}, {offset}) = presv_at({index}, 0);"));
            }
            if let Some((root, ty)) =
                block.root.and_then(|root| Some((root, interface.roots[root].number()?)))
            {
                lines.push(format!(
                    "presv_store(presv_at({index}, 0), {});",
                    boxed(&number(self.world.input.scalars[root], ty), ty)
                ));
            } else if let Some(ty) = block.uniform.filter(|_| root.is_none_or(|root| root.is_input)) {
                let seed = mix(self.world.input.data.seed, block.key);
                let (code, is_bool) = (type_code(ty), u8::from(ty == Scalar::Bool));
                lines.extend(self.parts(block).into_iter().map(|Range { start, end }| {
                    format!(
                        "presv_fill({index}, {start}, {end}, {code}, {is_bool}, {seed:#x}, {});",
                        block.row
                    )
                }));
            }
        }
        for alias in &self.world.aliases {
            let to =
                alias.to.map_or("0".to_owned(), |(block, offset)| format!("presv_at({block}, {offset})"));
            if let Source::Behind(parent, offset) = alias.source {
                lines.push(format!("*(void **)presv_at({parent}, {offset}) = {to};"));
            }
        }
        let reads = self
            .trial
            .runs
            .as_ref()
            .both()
            .map(|run| run.world.read.iter().map(|read| (&run.world.blocks[read.block], read)));
        let listed =
            reads.into_iter().flatten().filter(|(block, read)| read.is_special || block.uniform.is_none());
        let positions: rustc_hash::FxHashMap<_, _> =
            self.world.blocks.iter().enumerate().map(|(index, block)| (block.key, index)).collect();
        for (block, read) in listed.unique_by(|(block, read)| (block.key, read.offset)) {
            let value = boxed(&number(read.value, read.ty), read.ty);
            lines.extend(
                positions
                    .get(&block.key)
                    .map(|index| format!("presv_store(presv_at({index}, {}), {value});", read.offset)),
            );
        }
        if let Mismatch::ReadOnly { block, .. } = self.trial.mismatch {
            lines.push(format!("presv_protect({block});"));
        }
        lines
    }

    fn compare(&self) -> Vec<String> {
        let mut lines = Vec::new();
        // Under another name, `main` no longer returns 0 by falling off its end.
        let has_result = matches!(self.trial.endings.original, Ending::Returned(Some(_)))
            && !self.world.interface.is_main();
        if has_result || matches!(self.trial.mismatch, Mismatch::Result { .. }) {
            lines.push("presv_expect(\"the result\", presv_result[0], presv_result[1]);".to_owned());
        }
        let (layout, mut room) = (&self.world.layout, MOST_COMPARED);
        let cell = |index: usize, offset: i64, ty: Scalar| {
            let name = text(&layout.cell(&self.world.blocks[index], offset).path.text);
            format!("presv_compare_cell({name}, {index}, {offset}, {});", type_code(ty))
        };
        for (index, block) in self.world.blocks.iter().enumerate() {
            let is_unset_local = block.root.is_some_and(|root| {
                self.world.interface.roots[root].kind == Kind::Local
                    && !self.world.interface.roots[root].is_input
            });
            match block.uniform.filter(|_| !is_unset_local) {
                _ if !self.bench.is_compared(block) || self.needs_no_storage(block) => {}
                Some(ty) => {
                    let extents = layout.inner_extents(block.ty, block.repeats);
                    let rank = extents.len() + usize::from(block.repeats || block.ty.is_array());
                    let steps = (0..=extents.len())
                        .map(|from| extents[from..].iter().product::<u64>().max(1))
                        .join(", ");
                    lines.extend(self.parts(block).into_iter().map(|Range { start, end }| {
                        format!(
                            "presv_compare({index}, {start}, {end}, {}, {rank}, (long[]){{{steps}}});",
                            type_code(ty)
                        )
                    }));
                }
                None => {
                    let partner =
                        self.trial.runs.transformed.world.blocks.iter().find(|other| other.key == block.key);
                    let written = partner
                        .into_iter()
                        .flat_map(|partner| written_cells(&self.trial.runs, block, partner));
                    let defined = written.filter(|&(offset, ty)| {
                        self.trial.runs.original.memory.peek(block.at(offset), ty).is_some()
                    });
                    let cells = defined.take(room).map(|(offset, ty)| cell(index, offset, ty)).collect_vec();
                    room -= cells.len();
                    lines.extend(cells);
                }
            }
        }
        match &self.trial.mismatch {
            &Mismatch::Cell { block, offset, ty, .. } => lines.push(cell(block, offset, ty)),
            Mismatch::Reached(Reached { start, offsets, name, ty, .. }) => {
                let first = match start {
                    Start::Result => "presv_result[presv_side].to".to_owned(),
                    Start::Cell { block, offset } => format!("*(char **)presv_at({block}, {offset})"),
                };
                let at = offsets.iter().map(|offset| format!(" + {offset})"));
                let at = format!("{}({first}{}", "(*(char **)".repeat(offsets.len() - 1), at.format(""));
                lines.push("presv_value reached[2];".to_owned());
                let load = format!("reached[presv_side] = presv_load({at}, {});", type_code(*ty));
                lines.push(format!("for (presv_side = 0; presv_side < 2; presv_side++) {load}"));
                lines.push(format!("presv_expect({}, reached[0], reached[1]);", text(name)));
            }
            _ => {}
        }
        lines
    }

    /// The bytes of an array of numbers that are filled and compared.
    fn parts(&self, block: &Block) -> Vec<Range<i64>> {
        let (whole, cell) = (self.extent(block), block.uniform.map_or(1, |ty| ty.size() as i64));
        if whole.end - whole.start <= LARGEST_FILLED {
            return vec![whole];
        }
        let used = self.trial.runs.as_ref().both().into_iter().flat_map(|run| {
            let own = run.world.blocks.iter().find(|other| other.key == block.key).map(|own| own.start);
            own.into_iter().flat_map(|start| {
                run.memory
                    .used(start.object)
                    .into_iter()
                    .map(move |bytes| (bytes.start - start.offset, bytes.end - start.offset))
            })
        });
        let near = used
            .sorted()
            .coalesce(|a, b| if b.0 <= a.1 + MARGIN { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) });
        near.map(|(start, end)| {
            (start.div_euclid(cell) * cell).max(whole.start)..(end + cell - 1).min(whole.end)
        })
        .collect()
    }

    /// The part of a block that the witness holds. Past a bare pointer that a function without a
    /// body was given, that is all that either side used.
    fn extent(&self, block: &Block) -> Range<i64> {
        let (runs, own) = (&self.trial.runs, self.trial.runs.original.extent(block));
        let partner = runs
            .transformed
            .world
            .blocks
            .iter()
            .filter(|_| block.escaped)
            .find(|other| other.key == block.key);
        partner
            .map(|partner| runs.transformed.extent(partner))
            .map_or(own.clone(), |other| own.start.min(other.start)..own.end.max(other.end))
    }

    /// Is it a stream of the C library, or a size macro?
    fn needs_no_storage(&self, block: &Block) -> bool {
        let root = block.root.map(|root| &self.world.interface.roots[root]);
        root.is_some_and(|root| {
            root.kind == Kind::Size || (root.kind == Kind::Global && STREAMS.contains(&root.name()))
        })
    }
}
