//! Finds arrays of a loop that nothing states to be distinct.
//!
//! A new directive would race on their overlap. The check refuses it in any case, so this only spares
//! the attempt, and says what to state.

use std::collections::BTreeSet;

use presv_flow::kernel::Kernel;
use presv_flow::overlap::{Distinct, Reach};
use presv_ir::cfg::Cfg;
use presv_ir::{Explanation, FunctionId, Program, Span, Storage, VarId, named_in_block};

pub(super) struct Overlaps {
    kernel: Kernel,
    pairs: Vec<(VarId, VarId)>,
}

impl Overlaps {
    /// `None` when the function has no kernel to tell them by.
    pub fn new(program: &Program, function: FunctionId, no_alias: bool) -> Option<Overlaps> {
        let (kernel, reach) = (Kernel::new(program, function).ok()?, Reach::new(program));
        let stated = Distinct::stated(program, function, no_alias).through(&kernel);
        let is_alone = |var| {
            kernel
                .origin(var)
                .is_some_and(|it| it.is_restricted || !(it.is_behind_pointer || reach.escapes(it.root)))
        };
        let mut pairs = kernel.overlaps();
        pairs.retain(|&(a, b)| {
            !(is_alone(a) || is_alone(b) || stated.holds_throughout(kernel.source_of(a), kernel.source_of(b)))
        });
        Some(Overlaps { kernel, pairs })
    }

    /// Why the loops with these texts cannot get a directive, if two of their arrays may overlap.
    pub fn in_loops(&self, loops: &[Span]) -> Option<Explanation> {
        let (program, body) = (self.kernel.program(), self.kernel.body());
        let is_meant = |header| body.loops.iter().any(|it| it.header == header && loops.contains(&it.span));
        let (mut named, mut written) = (BTreeSet::new(), BTreeSet::new());
        for natural in Cfg::new(body).loops().iter().filter(|natural| is_meant(natural.header)) {
            for &block in &natural.blocks {
                named_in_block(&body[block], &mut |var| _ = named.insert(var));
                written.extend(body[block].instrs.iter().filter_map(|instr| instr.target()));
            }
        }
        let mut pairs = self.pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
        let (a, b) = pairs.find(|(a, b)| written.contains(a) && named.contains(b))?;
        let subject = match a == b {
            true => format!("the rows of `{}`", program[a].name),
            false => format!("`{}` and `{}`", program[a].name, program[b].name),
        };
        let is_plain_pointer = |&var: &VarId| {
            program[var].storage == Storage::Parameter
                && !self.kernel.has_row_pointers(var)
                && self.kernel.source_of(var) == var
        };
        let remedy = match [a, b].into_iter().find(is_plain_pointer) {
            Some(var) => {
                format!("if they never do, declare `{}` `restrict`, or pass --no-alias", program[var].name)
            }
            None => "if they never do, pass --no-alias".to_owned(),
        };
        let why = Explanation::new(format!("{subject} may overlap"));
        Some(why.label(program.locate(*loops.first()?), "").note(remedy))
    }
}
