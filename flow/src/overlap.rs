//! Which of the pointers and globals of a function are stated not to overlap.
//!
//! Distinct means what it does for `restrict`: no cell that is written is reached both ways. Whatever
//! is not stated may overlap. A parallel directive states less, and is the race check's business.

use std::collections::BTreeSet;

use presv_ir::{FunctionId, Program, VarId, named_in_instr};

#[derive(Clone, Debug, Default)]
pub struct Distinct {
    /// `--no-alias`.
    all: bool,
    /// Each is distinct from everything else.
    restricted: BTreeSet<VarId>,
    /// The variables of each `#pragma scop`, which are distinct from each other.
    regions: Vec<BTreeSet<VarId>>,
}

impl Distinct {
    /// What the source of `function`, or the user by `no_alias`, states.
    pub fn stated(program: &Program, function: FunctionId, no_alias: bool) -> Distinct {
        let declared = &program[function];
        let globals = program.var_ids().filter(|&var| program[var].is_static());
        let restricted =
            declared.parameters.iter().copied().chain(globals).filter(|&var| program[var].restrict).collect();
        let regions = declared.scops.iter().map(|scop| {
            let mut named = BTreeSet::new();
            for block in declared.body.iter().flat_map(|body| &body.blocks) {
                for instr in block.instrs.iter().filter(|instr| scop.contains(instr.span)) {
                    named_in_instr(instr, &mut |var| _ = named.insert(var));
                }
                if let Some(test) =
                    block.terminator.operand().filter(|_| scop.contains(block.terminator_span))
                {
                    test.for_each_load(&mut |place| named.extend(place.root()));
                }
            }
            named
        });
        Distinct { all: no_alias, restricted, regions: regions.collect() }
    }

    /// Is what `a` holds or reaches stated to be distinct from what another variable `b` does?
    pub fn holds(&self, a: VarId, b: VarId) -> bool {
        self.all
            || self.restricted.contains(&a)
            || self.restricted.contains(&b)
            || self.regions.iter().any(|region| region.contains(&a) && region.contains(&b))
    }

    /// Are the rows behind the stored pointers of `var`, as in `double **var`, distinct from each other?
    pub fn holds_for_rows(&self, var: VarId) -> bool {
        self.all || self.regions.iter().any(|region| region.contains(&var))
    }
}
