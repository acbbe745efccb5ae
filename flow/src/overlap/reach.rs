//! Finds the variables that the file itself makes lead to the same memory.
//!
//! A variable *reaches* its own storage and all that it points to. The analysis follows the flow of
//! control, so two buffers that a time loop swaps stay apart, and it sums up each function for its
//! callers. Memory from outside the file is only marked as such: whether two pointers to it overlap is
//! for the source or the user to state.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_ir::cfg::Cfg;
use presv_ir::library::{LibraryFunction, Returns, Usage};
use presv_ir::{
    Base, BlockId, Body, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, Scalar,
    Terminator, VarId, address_taken, statics_named,
};

use super::relation::{Holder, Holders, Overlaps, holds_pointers};
use crate::file::File;

/// The pairs that may be copied in all. Past that, everything is taken to overlap.
const BUDGET: usize = 3_000_000;

pub struct Reach<'a> {
    file: File<'a>,
    /// For each function, the overlaps at its end among what its caller can see.
    summaries: OnceCell<BTreeMap<FunctionId, Overlaps>>,
    /// The overlaps among static variables that hold between calls into the file.
    lasting: OnceCell<Overlaps>,
    spent: Cell<usize>,
}

type Summaries = BTreeMap<FunctionId, Overlaps>;

impl<'a> Reach<'a> {
    pub fn new(program: &'a Program) -> Reach<'a> {
        Reach {
            file: File::new(program),
            summaries: OnceCell::new(),
            lasting: OnceCell::new(),
            spent: Cell::new(0),
        }
    }

    pub fn file(&self) -> &File<'a> {
        &self.file
    }

    /// The overlaps when `function` is called from outside the file.
    pub fn at_entry(&self, function: FunctionId) -> Overlaps {
        let program = self.file.program;
        let mut overlaps = self.seeds(function);
        let named = statics_named(program, [function]).into_iter().filter(|&var| self.escapes(var));
        let pointers = program[function]
            .parameters
            .iter()
            .copied()
            .filter(|&var| holds_pointers(program, &program[var].ty));
        named.chain(pointers).for_each(|var| overlaps.join(Holder::Var(var), Holder::Outside));
        if statics_named(program, [function]).into_iter().any(|var| holds_pointers(program, &program[var].ty))
        {
            overlaps.absorb(self.lasting.get_or_init(|| self.between_calls()));
        }
        overlaps
    }

    /// Can a pointer from outside the file lead to this static variable?
    pub fn escapes(&self, var: VarId) -> bool {
        let is_kept = || {
            let lasting = self.lasting.get_or_init(|| self.between_calls());
            self.summaries().values().chain([lasting]).any(|overlaps| overlaps.has_partner(Holder::Var(var)))
        };
        self.file.is_public(var) || (self.file.is_addressable(var) && is_kept())
    }

    /// The overlaps at the start of a block of `body`, which is a body of `function`.
    pub fn at(&self, function: FunctionId, body: &Body, block: BlockId) -> Overlaps {
        self.solve(body, self.at_entry(function), self.summaries()).swap_remove(block.index())
    }

    /// Visits each instruction of a function with its block and the overlaps before it.
    pub fn for_each_instr(&self, function: FunctionId, mut visit: impl FnMut(BlockId, &'a Instr, &Overlaps)) {
        let Some(body) = &self.file.program[function].body else { return };
        let (summaries, escaped) = (self.summaries(), address_taken(body));
        for (block, mut overlaps) in
            body.block_ids().zip(self.solve(body, self.at_entry(function), summaries))
        {
            for instr in &body[block].instrs {
                visit(block, instr, &overlaps);
                self.step(instr, &escaped, summaries, &mut overlaps);
            }
        }
    }

    /// What is known of a function's parameters and static variables whoever calls it.
    fn seeds(&self, function: FunctionId) -> Overlaps {
        let (program, mut overlaps) = (self.file.program, Overlaps::default());
        for var in program[function].parameters.iter().copied().chain(statics_named(program, [function])) {
            if holds_pointers(program, &program[var].ty) {
                overlaps.join(Holder::Var(var), Holder::AtEntry(var));
                if program[var].is_static() {
                    overlaps.join(Holder::Var(var), Holder::Outside);
                }
            }
        }
        overlaps
    }

    fn summaries(&self) -> &Summaries {
        self.summaries.get_or_init(|| {
            let program = self.file.program;
            let order = program.defined_functions();
            let order = order.sorted_by_cached_key(|&id| program.reachable_from([id]).len()).collect_vec();
            let (mut summaries, mut changed) = (Summaries::new(), true);
            while std::mem::take(&mut changed) {
                for &function in &order {
                    let summary = self.summarise(function, &summaries);
                    changed |= summaries.entry(function).or_default().absorb(&summary);
                }
            }
            summaries
        })
    }

    fn summarise(&self, function: FunctionId, summaries: &Summaries) -> Overlaps {
        let (program, mut summary) = (self.file.program, Overlaps::default());
        let Some(body) = &program[function].body else { return summary };
        let escaped = address_taken(body);
        for (block, mut overlaps) in body.blocks.iter().zip(self.solve(body, self.seeds(function), summaries))
        {
            block.instrs.iter().for_each(|instr| self.step(instr, &escaped, summaries, &mut overlaps));
            // What has escaped is at large whether or not the function returns.
            let at_large = escaped.iter().filter(|&&var| program[var].is_static() && overlaps.is_open(var));
            at_large.for_each(|&var| summary.join(Holder::Var(var), Holder::Outside));
            let Terminator::Return(value) = &block.terminator else { continue };
            if let Some(value) = value {
                overlaps.replace(Holder::Result, &overlaps.leading_to(value));
            }
            overlaps.retain(|holder| !matches!(holder, Holder::Var(var) if !program[var].is_static()));
            summary.absorb(&overlaps);
        }
        summary
    }

    fn between_calls(&self) -> Overlaps {
        let (program, mut lasting) = (self.file.program, Overlaps::default());
        for var in program.var_ids() {
            for (_, value) in &program[var].initialiser {
                lasting.store(&[Holder::Var(var)].into(), &lasting.leading_to(value));
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for summary in self.summaries().values() {
                changed |= lasting.absorb(&summary.after(&lasting));
            }
        }
        lasting
    }

    /// The overlaps at the start of each block.
    fn solve(&self, body: &Body, entry: Overlaps, summaries: &Summaries) -> Vec<Overlaps> {
        let (cfg, escaped) = (Cfg::new(body), address_taken(body));
        let mut at_start = vec![Overlaps::default(); body.blocks.len()];
        at_start[Body::ENTRY.index()] = entry;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order() {
                let mut overlaps = at_start[block.index()].clone();
                self.spent.set(self.spent.get() + overlaps.len());
                if self.spent.get() > BUDGET {
                    return vec![Overlaps::everything(); body.blocks.len()];
                }
                body[block]
                    .instrs
                    .iter()
                    .for_each(|instr| self.step(instr, &escaped, summaries, &mut overlaps));
                for next in body[block].terminator.successors() {
                    changed |= at_start[next.index()].absorb(&overlaps);
                }
            }
        }
        at_start
    }

    fn step(&self, instr: &Instr, escaped: &BTreeSet<VarId>, summaries: &Summaries, overlaps: &mut Overlaps) {
        let program = self.file.program;
        overlaps.note_numbered(instr);
        let sources = match &instr.kind {
            InstrKind::Assign { place, value } if moves_in_place(place, value) => return,
            InstrKind::Assign { value, .. } => overlaps.leading_to(value),
            InstrKind::Call { callee: Callee::Function(callee), arguments, .. } => {
                match program.library_function(*callee) {
                    Some(entry) => self.library_call(entry, arguments, overlaps),
                    None if program[*callee].body.is_none() => overlaps.escape(program, arguments, false),
                    None => match summaries.get(callee) {
                        Some(summary) => overlaps.apply(summary, &program[*callee].parameters, arguments),
                        None => Holders::new(),
                    },
                }
            }
            InstrKind::Call { arguments, .. } => overlaps.escape(program, arguments, true),
            InstrKind::Unsupported(code) => {
                let named = code.variables.iter().map(|&var| Holder::Var(var)).chain([Holder::Outside]);
                let holders = code.variables.iter().filter(|&&var| holds_pointers(program, &program[var].ty));
                return overlaps.store(&holders.map(|&var| Holder::Var(var)).collect(), &named.collect());
            }
            _ => return,
        };
        let (whole, holders) = match &instr.kind {
            InstrKind::Assign { place, value } if place.as_var().is_some() || value.ty == Scalar::Pointer => {
                (place.as_var(), overlaps.holding(place))
            }
            InstrKind::Call { result: Some(var), .. } if holds_pointers(program, &program[*var].ty) => {
                (Some(*var), [Holder::Var(*var)].into())
            }
            _ => return,
        };
        match whole {
            Some(var) if sources.is_empty() && !holds_pointers(program, &program[var].ty) => {}
            // Setting a pointer that nothing else leads to makes it forget its old target.
            Some(var) if !escaped.contains(&var) => {
                overlaps.replace(Holder::Var(var), &sources);
                if program[var].is_static() {
                    overlaps.expose(&holders);
                }
            }
            _ => overlaps.store(&holders, &sources),
        }
    }

    /// Gives what the result may lead to.
    fn library_call(&self, entry: LibraryFunction, arguments: &[Expr], overlaps: &mut Overlaps) -> Holders {
        let program = self.file.program;
        let targets = arguments.iter().map(|argument| overlaps.leading_to(argument)).collect_vec();
        for (position, argument) in arguments.iter().enumerate().filter(|(_, it)| it.ty == Scalar::Pointer) {
            let takes_pointers = || program.pointee_of(argument).is_none_or(|ty| holds_pointers(program, ty));
            match entry.usage(position) {
                Usage::StoresEnd => overlaps.store(&targets[position], &targets[0]),
                usage if usage.writes() && takes_pointers() => {
                    let read = (0..targets.len())
                        .filter(|&other| other != position && entry.usage(other) == Usage::Reads);
                    read.for_each(|other| overlaps.store(&targets[position], &targets[other]));
                }
                _ => {}
            }
        }
        match entry.returns {
            Returns::Outside => [Holder::Outside].into(),
            Returns::Fresh if entry.usage(0) != Usage::Frees => Holders::new(),
            Returns::IntoFirst | Returns::Fresh => targets.into_iter().next().unwrap_or_default(),
            Returns::Number => Holders::new(),
        }
    }
}

/// Does it move a stored pointer within what it points to, as `rows[i] -= 1` does? That makes no second way there.
fn moves_in_place(place: &Place, value: &Expr) -> bool {
    let ExprKind::Address(Place { base: Base::Pointee { pointer, .. }, .. }) = &value.kind else {
        return false;
    };
    place.as_var().is_none() && matches!(&pointer.kind, ExprKind::Load(old) if old == place)
}
