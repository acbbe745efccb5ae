//! The part of a witness that sets up the input, calls each side and compares what they leave.

use itertools::Itertools;
use presv_ir::{Scalar, Side, Type};

use super::includes::local_blocks;
use super::literal::{boxed, number, text, type_code};
use super::renamed;
use crate::input::mix;
use crate::interface::{Kind, RESULT, STREAMS};
use crate::layout::{Block, Source};
use crate::results::written_cells;
use crate::trial::{Bench, Ending, Mismatch, Trial};
use crate::world::World;

/// The most cells of structs that are compared one by one.
const MOST_COMPARED: usize = 2_000;
/// The most bytes that a witness allocates for one array.
const LARGEST_ARRAY: i64 = 2 << 30;

pub(super) fn write(bench: &Bench, trial: &Trial) -> Result<String, String> {
    let driver = Driver { bench, trial, world: &trial.runs.original.world };
    let function = |name: &str, lines: Vec<String>| {
        format!(
            "static void {name}(void) {{\n{}}}\n",
            lines.iter().map(|line| format!("  {line}\n")).join("")
        )
    };
    let calls = vec![
        format!("if (presv_side == 0) {};", driver.call(Side::Original)?),
        format!("else {};", driver.call(Side::Transformed)?),
    ];
    let parts = [
        function("presv_prepare", driver.prepare()?),
        function("presv_call", calls),
        function("presv_compare_results", driver.compare()),
    ];
    Ok(driver.local_hooks() + &parts.join("\n"))
}

struct Driver<'a> {
    bench: &'a Bench<'a>,
    trial: &'a Trial<'a>,
    world: &'a World<'a>,
}

impl Driver<'_> {
    fn local_hooks(&self) -> String {
        let hooks = local_blocks(self.trial).map(|(block, _)| {
            let size = self.world.blocks[block].size.unwrap_or(0);
            let keep = format!("static void presv_keep_{block}(void *local) {{ memcpy(presv_at({block}, 0), local, {size}); }}\n");
            let moved = Side::BOTH.map(|side| {
                let name = renamed(side, &format!("local_{block}"));
                format!("void *presv_{name}(void) __asm__(\"{name}\");\nvoid *presv_{name}(void) {{ return presv_at({block}, 0); }}\n")
            });
            let is_array = self.world.blocks[block].ty.scalar().is_none();
            format!("{keep}{}\n", if is_array { moved.concat() } else { String::new() })
        });
        hooks.collect()
    }

    fn prepare(&self) -> Result<Vec<String>, String> {
        let (interface, mut lines) = (self.world.interface, Vec::new());
        for (index, block) in self.world.blocks.iter().enumerate() {
            let (name, root) = (text(&block.path.text), block.root.map(|root| &interface.roots[root]));
            let extent = self.extent(block);
            if extent.end - extent.start > LARGEST_ARRAY {
                return Err(format!("{} is too large to allocate", block.path.text));
            } else if self.needs_no_storage(block) {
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
                    None => format!("presv_allocate({index}, {name}, {}, {});", extent.start, extent.end),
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
                lines.push(format!(
                    "presv_fill({index}, {}, {}, {seed:#x}, {});",
                    type_code(ty),
                    u8::from(ty == Scalar::Bool),
                    block.row
                ));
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
        Ok(lines)
    }

    fn call(&self, side: Side) -> Result<String, String> {
        let (interface, program) = (self.world.interface, self.world.interface.program(side));
        let function = &program[side.of(interface.subject.functions)];
        let mut arguments = Vec::new();
        for (root, &parameter) in function.parameters.iter().enumerate() {
            let block = self
                .world
                .blocks
                .iter()
                .position(|block| block.source == Source::Argument && block.root == Some(root));
            arguments.push(match (block, &program[parameter].ty) {
                (None, ty) => number(self.world.input.scalars[root], ty.scalar().unwrap_or(Scalar::INT)),
                (Some(block), Type::Pointer(copy)) if program[parameter].by_value => {
                    let Type::Struct(id) = **copy else {
                        return Err("an argument cannot be passed".to_owned());
                    };
                    let name = program.structs[id.index()]
                        .name
                        .as_deref()
                        .ok_or("a struct without a name cannot be passed")?;
                    let (keyword, name) = name.rsplit_once(' ').unwrap_or(("", name));
                    format!("*({keyword} {} *)presv_at({block}, 0)", renamed(side, name))
                }
                (Some(block), _) => format!("(void *)presv_at({block}, 0)"),
            });
        }
        let returns_struct = function
            .parameters
            .first()
            .is_some_and(|&first| program[first].by_value && program[first].name == RESULT);
        let target = if returns_struct { arguments.remove(0) + " = " } else { String::new() };
        let call = format!("{target}{}({})", renamed(side, &function.name), arguments.join(", "));
        Ok(match function.result.scalar() {
            Some(ty) => format!("presv_result[presv_side] = {}", boxed(&call, ty)),
            None => call,
        })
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
                    lines.push(format!(
                        "presv_compare({index}, {}, {rank}, (long[]){{{steps}}});",
                        type_code(ty)
                    ));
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
        if let Mismatch::Cell { block, offset, ty, .. } = self.trial.mismatch {
            lines.extend((room == 0).then(|| cell(block, offset, ty)));
        }
        lines
    }

    /// The part of a block that the witness holds. Past a bare pointer that a function without a
    /// body was given, that is all that either side used.
    fn extent(&self, block: &Block) -> std::ops::Range<i64> {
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
