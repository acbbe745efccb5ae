//! The static variables before `main` starts.

use itertools::Itertools;
use presv_exec::{Code, Memory};
use presv_ir::VarId;

use super::cell::{CHUNK, Cell};
use super::memory::{Draft, Memories};

pub(super) struct Statics {
    /// Their objects, of which only the constants have values.
    pub blank: Memory,
    /// The root of their values.
    pub root: u32,
    /// Why no run can start.
    pub unmodelled: Option<String>,
}

impl Statics {
    pub fn new(code: &Code, memories: &mut Memories) -> Statics {
        let program = code.program();
        let variables = || program.var_ids().filter_map(|var| Some((var, code.address(var)?.object)));
        let Ok(mut memory) = code.memory_with(&[], |var| program[var].external) else {
            let fails = |&var: &VarId| code.memory_with(&[], |other| other != var).is_err();
            let name = variables().map(|(var, _)| var).find(fails).map_or("", |var| &program[var].name);
            let unmodelled = Some(format!("the initial value of `{name}` is not modelled"));
            return Statics { blank: Memory::default(), root: 0, unmodelled };
        };
        let (mut draft, mut unmodelled) = (Draft::new(0), None);
        for (var, object) in variables() {
            let runs = memory.written(object).into_iter();
            for chunk in
                runs.flat_map(|run| run.start as u64 / CHUNK..(run.end as u64).div_ceil(CHUNK)).dedup()
            {
                let cell = Cell { object, chunk: chunk as u32 };
                memory.take_chunk(cell.start(), &mut draft.open(memories, cell).chunk);
            }
            if !memory.is_read_only(object) && memory.forget(object).is_err() {
                unmodelled = Some(format!("`{}` is too large", program[var].name));
            }
        }
        Statics { blank: memory, root: draft.commit(memories), unmodelled }
    }
}
