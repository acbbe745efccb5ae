//! The globals at exit.

use std::collections::BTreeSet;

use presv_exec::Chunk;
use presv_ir::{Pointer, Program, Scalar, Storage, Type, VarId};

use super::cell::{CHUNK, Cell};
use super::log::{cell_name, show};
use super::{AtExit, Machine, State};

/// The chunks that are not fresh, each after its variable's position in [`Machine::observed`] and
/// its own position in the variable. In order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Globals(Vec<((usize, u32), Chunk)>);

impl Globals {
    fn chunk(&self, key: (usize, u32)) -> &Chunk {
        self.0.binary_search_by_key(&key, |entry| entry.0).map_or(&Chunk::ZEROS, |at| &self.0[at].1)
    }
}

/// A scalar in an observed variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    variable: usize,
    offset: u64,
    ty: Scalar,
}

/// The globals that hold data: locks and the like are left out.
pub(super) fn data(program: &Program) -> Vec<VarId> {
    let is_data = |&var: &VarId| {
        matches!(program[var].storage, Storage::Global { .. })
            && !matches!(program[var].ty.innermost(), Type::Opaque { .. })
    };
    program.var_ids().filter(is_data).collect()
}

impl Machine<'_, '_> {
    pub fn globals(&mut self, state: &State) -> Globals {
        let (program, memories) = (self.outline.program, &self.world.memories);
        let mut chunks = Vec::new();
        for (position, &var) in self.observed.iter().enumerate() {
            for chunk in 0..self.world.static_sizes[var.index()].unwrap_or(0).div_ceil(CHUNK) as u32 {
                let content = memories.chunk(
                    memories.find(state.memory(), Cell { object: self.outline.object_of(var), chunk }),
                );
                if content.tainted != 0 && !program[var].external {
                    let why = format!("`{}` ends with a value that is not known", program[var].name);
                    self.world.gap.get_or_insert((program[var].span, why));
                }
                let mut content = content.clone();
                content.tainted = 0;
                chunks.extend((content != Chunk::ZEROS).then_some(((position, chunk), content)));
            }
        }
        Globals(chunks)
    }

    /// The globals that exits have collected, or had to be among.
    pub fn take_outcomes(&mut self) -> BTreeSet<Globals> {
        match std::mem::take(&mut self.at_exit) {
            AtExit::Collect(outcomes) | AtExit::Require(outcomes) => outcomes,
            AtExit::Stay => BTreeSet::new(),
        }
    }

    /// The first `most` scalars in which two outcomes differ.
    pub fn differences(&self, one: &Globals, other: &Globals, most: usize) -> Vec<Part> {
        let program = self.outline.program;
        let mut keys: Vec<_> = one.0.iter().chain(&other.0).map(|entry| entry.0).collect();
        keys.sort_unstable();
        keys.dedup();
        let bytes = keys.into_iter().flat_map(|key| {
            let differs =
                move |&at: &u64| one.chunk(key).bytes[at as usize] != other.chunk(key).bytes[at as usize];
            (0..CHUNK).filter(differs).map(move |at| (key.0, u64::from(key.1) * CHUNK + at))
        });
        let scalars = bytes.filter_map(|(variable, byte)| {
            let (offset, ty) = scalar_at(program, &program[self.observed[variable]].ty, byte)?;
            Some(Part { variable, offset, ty })
        });
        itertools::Itertools::dedup(scalars).take(most).collect()
    }

    /// `name = value`.
    pub fn show_global(&self, globals: &Globals, Part { variable, offset, ty }: Part) -> String {
        let (program, objects) = (self.outline.program, &self.world.objects);
        let at = Pointer { object: self.outline.object_of(self.observed[variable]), offset: offset as i64 };
        let (cell, first) = Cell::holding(at);
        let value = globals.chunk((variable, cell.chunk)).value(first, ty);
        let value =
            value.map_or_else(|| "?".to_owned(), |value| show(&self.outline.code, objects, value, ty));
        format!("{} = {value}", cell_name(program, objects, at).unwrap_or_default())
    }
}

/// The offset and the type of the scalar that holds a byte.
fn scalar_at(program: &Program, ty: &Type, byte: u64) -> Option<(u64, Scalar)> {
    let (start, part) = match ty {
        Type::Array { element, .. } => (byte - byte.checked_rem(element.size(program)?)?, &**element),
        Type::Struct(id) => {
            let field = program.structs[id.index()].fields.iter().rfind(|field| field.offset <= byte)?;
            (field.offset, &field.ty)
        }
        _ => return ty.scalar().map(|scalar| (0, scalar)),
    };
    scalar_at(program, part, byte - start).map(|(offset, scalar)| (start + offset, scalar))
}
