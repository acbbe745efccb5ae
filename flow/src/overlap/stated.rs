//! Which of the pointers and globals of a function are stated not to overlap.
//!
//! Distinct means what it does for `restrict`: no cell that is written is reached both ways. Whatever
//! is not stated may overlap. A parallel directive states less, and is the race check's business.

use std::collections::BTreeSet;

use presv_ir::{Body, FunctionId, Program, Span, VarId, named_in_expr, named_in_instr};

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
        let regions =
            declared.body.iter().flat_map(|body| declared.scops.iter().map(|&scop| named_in(body, scop)));
        Distinct { all: no_alias, restricted, regions: regions.collect() }
    }

    /// Adds to each `#pragma scop` of the function the sources of the variables that `body` names there.
    pub(crate) fn add_sources(&mut self, scops: &[Span], body: &Body, source_of: impl Fn(VarId) -> VarId) {
        for (region, &scop) in self.regions.iter_mut().zip(scops) {
            region.extend(named_in(body, scop).into_iter().map(&source_of));
        }
    }

    /// Is what `a` holds or reaches stated to be distinct from what another variable `b` does?
    pub fn holds(&self, a: VarId, b: VarId) -> bool {
        self.restricted.contains(&a) || self.restricted.contains(&b) || self.holds_throughout(a, b)
    }

    pub fn is_restricted(&self, var: VarId) -> bool {
        self.restricted.contains(&var)
    }

    /// Is that stated also of what they reach through stored pointers, of which `restrict` says nothing?
    pub fn holds_throughout(&self, a: VarId, b: VarId) -> bool {
        self.all || self.regions.iter().any(|region| region.contains(&a) && region.contains(&b))
    }

    /// Are the rows behind the stored pointers of `var`, as in `double **var`, distinct from each other?
    pub fn holds_for_rows(&self, var: VarId) -> bool {
        self.holds_throughout(var, var)
    }
}

fn named_in(body: &Body, scop: Span) -> BTreeSet<VarId> {
    let mut named = BTreeSet::new();
    let mut note = |var| _ = named.insert(var);
    for block in &body.blocks {
        let instrs = block.instrs.iter().filter(|instr| scop.contains(instr.span));
        instrs.for_each(|instr| named_in_instr(instr, &mut note));
        let test = block.terminator.operand().filter(|_| scop.contains(block.terminator_span));
        test.into_iter().for_each(|test| named_in_expr(test, &mut note));
    }
    named
}
