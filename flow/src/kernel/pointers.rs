//! Replaces the pointer variables of a body by integer subscripts.
//!
//! A forward analysis finds what each pointer targets at each block. A subscript of the target that
//! is not constant lives in a new variable, which is assigned wherever the pointer was.

use std::collections::BTreeMap;

use itertools::Itertools;
use presv_ir::cfg::Cfg;
use presv_ir::{
    Block, Body, Callee, ConstructKind, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, Scalar,
    Span, Step, Storage, Type, VarId, Variable, named_in_expr,
};
use rustc_hash::FxHashSet;

use super::cursor::{Cursor, Rewriter, Rewritten, Target, Targets, long, zero};
use super::edit::{assign, is_harmless, open_constructs, track_constructs};
use super::integers::Integers;
use super::storage::Layout;
use super::{Obstacle, may_do_anything};
use crate::file::File;

/// Rewrites `body` and the variables of `program` into the form that a kernel promises.
pub(super) fn eliminate(
    file: &File,
    program: &mut Program,
    function: FunctionId,
    body: &mut Body,
) -> Result<Layout, Obstacle> {
    refuse_shared_pointers(program, body)?;
    let integers = Integers::new(program, body);
    let parameters = program[function].parameters.clone();
    let pointers: FxHashSet<_> =
        program.var_ids().filter(|&var| matches!(program[var].ty, Type::Pointer(_))).collect();
    let statics = program.var_ids().filter(|&var| program[var].is_static());
    let input_pointers: Vec<_> =
        parameters.iter().copied().chain(statics).filter(|var| pointers.contains(var)).collect();
    let layout = Layout::new(file, program, &parameters);
    let is_split = |var: &VarId| layout.parts(*var).iter().any(|part| part != var);
    let splits_parameters = parameters.iter().any(is_split);

    let mut pass = Pass {
        program,
        layout: &layout,
        integers,
        pointers,
        subscripts: BTreeMap::new(),
        function,
        splits_parameters,
    };
    let entry = input_pointers.iter().map(|&var| (var, pass.input_target(var))).collect();
    let at_start = pass.analyse(body, entry)?;
    for (block, mut targets) in body.blocks.iter_mut().zip(at_start) {
        pass.rewrite(block, &mut targets)?;
    }
    let subscripts = pass.subscripts;

    let walked_inputs = subscripts.iter().filter(|((pointer, _), _)| input_pointers.contains(pointer));
    let starts =
        walked_inputs.map(|((pointer, _), &subscript)| assign(subscript, zero(), program[*pointer].span));
    body[Body::ENTRY].instrs.splice(0..0, starts);
    drop_unread(body, subscripts.values().copied().collect());

    let subscripts_of =
        |var: VarId| subscripts.range((var, 0)..=(var, usize::MAX)).map(|(_, &subscript)| subscript);
    let replaced = |vars: &[VarId]| {
        vars.iter().flat_map(|&var| layout.parts(var).into_iter().chain(subscripts_of(var))).collect()
    };
    body.locals = replaced(&body.locals);
    body.locals.extend(input_pointers.iter().flat_map(|&var| subscripts_of(var)));
    for construct in &mut body.constructs {
        construct.team_size = None;
        construct.private = replaced(&construct.private);
        let mut named = construct.counters.iter().chain(construct.last_private.iter().map(|(copy, _)| copy));
        let is_plain = |var: &VarId| layout.parts(*var) == [*var] && !input_pointers.contains(var);
        if !named.all(is_plain) || !construct.reductions.iter().all(|reduction| is_plain(&reduction.var)) {
            return Err(Obstacle::new(construct.span, "a pointer or struct in this directive"));
        }
    }
    let fields = parameters.iter().filter(|var| is_split(var)).flat_map(|&var| layout.parts(var));
    program[function].parameters =
        parameters.iter().copied().filter(|var| !is_split(var)).chain(fields).collect();
    Ok(layout)
}

/// A race on a pointer would vanish with the pointer, so threads may set only their own.
fn refuse_shared_pointers(program: &Program, body: &Body) -> Result<(), Obstacle> {
    if body.constructs.is_empty() {
        return Ok(());
    }
    for (block, mut open) in body.blocks.iter().zip(open_constructs(body)) {
        for instr in &block.instrs {
            track_constructs(&mut open, instr);
            let Some(pointer) = instr.target().filter(|&var| matches!(program[var].ty, Type::Pointer(_)))
            else {
                continue;
            };
            let around = open.iter().map(|&id| &body[id]);
            let sharing = |kind: &ConstructKind| {
                matches!(kind, ConstructKind::Parallel { .. } | ConstructKind::Simd { .. })
            };
            let Some(team) = around.clone().rposition(|construct| sharing(&construct.kind)) else { continue };
            if !around.skip(team).any(|construct| construct.private.contains(&pointer)) {
                return Err(Obstacle::new(instr.span, "setting a pointer that threads share"));
            }
        }
    }
    Ok(())
}

/// Drops assignments to those of `subscripts` that nothing reads.
fn drop_unread(body: &mut Body, mut subscripts: FxHashSet<VarId>) {
    if subscripts.is_empty() {
        return;
    }
    for block in &body.blocks {
        block.for_each_operand(&mut |operand| named_in_expr(operand, &mut |var| _ = subscripts.remove(&var)));
    }
    let is_dead = |instr: &Instr| match &instr.kind {
        InstrKind::Assign { place, value } => {
            place.as_var().is_some_and(|var| subscripts.contains(&var)) && value.as_const().is_some()
        }
        _ => false,
    };
    body.blocks.iter_mut().for_each(|block| block.instrs.retain(|instr| !is_dead(instr)));
}

struct Pass<'a> {
    program: &'a mut Program,
    layout: &'a Layout,
    integers: Integers,
    /// The variables that were pointers in the source.
    pointers: FxHashSet<VarId>,
    /// The variable for each pointer and position in its target's path.
    subscripts: BTreeMap<(VarId, usize), VarId>,
    function: FunctionId,
    splits_parameters: bool,
}

impl Pass<'_> {
    fn input_target(&self, var: VarId) -> Target {
        match self.layout.shape(var) {
            Some(_) => Target::Cell(Cursor { root: var, path: vec![Step::Index(zero())] }),
            None => Target::Handle(Expr::load(Place::var(var, self.program[var].span), Scalar::Pointer)),
        }
    }

    /// The targets at the start of each block.
    fn analyse(&mut self, body: &Body, entry: Targets) -> Result<Vec<Targets>, Obstacle> {
        let moves_pointer = |instr: &Instr| match &instr.kind {
            InstrKind::Assign { place, value } => {
                place.as_var().is_some() && matches!(value.ty, Scalar::Pointer | Scalar::Int { bits: 64, .. })
            }
            _ => false,
        };
        if !body.instrs().any(moves_pointer) {
            return Ok(vec![entry; body.blocks.len()]);
        }
        let mut at_start = vec![None; body.blocks.len()];
        at_start[Body::ENTRY.index()] = Some(entry);
        let cfg = Cfg::new(body);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order() {
                let Some(mut targets) = at_start[block.index()].clone() else { continue };
                for instr in &body[block].instrs {
                    self.step_pointers(instr, &mut targets)
                        .map_err(|what| Obstacle::new(instr.span, what))?;
                }
                for next in body[block].terminator.successors() {
                    let known = &mut at_start[next.index()];
                    let joined =
                        known.as_ref().map_or_else(|| targets.clone(), |known| self.join(known, &targets));
                    changed |= known.as_ref() != Some(&joined);
                    *known = Some(joined);
                }
            }
        }
        Ok(at_start.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn join(&mut self, a: &Targets, b: &Targets) -> Targets {
        let join = |&var: &VarId| {
            let target = match (a.get(&var), b.get(&var)) {
                (Some(x), Some(y)) if x == y => x.clone(),
                (Some(Target::Cell(x)), Some(Target::Cell(y))) => x
                    .merge(y, |position, _, _| self.subscript(var, position).1)
                    .map_or(Target::Lost, Target::Cell),
                _ => Target::Lost,
            };
            (var, target)
        };
        a.keys().chain(b.keys()).map(join).collect()
    }

    /// Applies `instr` to the targets. If it sets a pointer, gives the assignments that replace it.
    fn step_pointers(&mut self, instr: &Instr, targets: &mut Targets) -> Rewritten<Option<Vec<Instr>>> {
        if let InstrKind::Call { callee: Callee::Function(callee), .. } = instr.kind
            && (callee == self.function || may_do_anything(self.program, callee))
        {
            self.forget_copies(targets);
        }
        match &instr.kind {
            InstrKind::Assign { place, value } => {
                let Some(var) = place.as_var() else { return Ok(None) };
                if !self.rewriter(targets).is_address(value) {
                    // The old content may still be read on the right, where it must be refused.
                    let mut reads_itself = false;
                    named_in_expr(value, &mut |read| reads_itself |= read == var);
                    if !reads_itself {
                        targets.remove(&var);
                    }
                    return Ok(None);
                }
                if self.program[var].is_static() {
                    return Err("storing an address in a global");
                }
                let mut target = self.rewriter(targets).target(value)?;
                let instrs = self.hold_subscripts(var, &mut target, instr.span)?;
                if target == Target::Lost && !is_harmless(value) {
                    return Err("a pointer that does not stay within one known array");
                }
                targets.insert(var, target);
                Ok(Some(instrs))
            }
            InstrKind::Retire(var) => {
                let is_dangling =
                    |target: &&mut Target| matches!(target, Target::Cell(cursor) if cursor.root == *var);
                targets.values_mut().filter(is_dangling).for_each(|target| *target = Target::Lost);
                Ok(Some(Vec::new()))
            }
            InstrKind::Declare(var) if self.pointers.contains(var) => {
                targets.insert(*var, Target::Lost);
                Ok(Some(Vec::new()))
            }
            InstrKind::Call { result: Some(var), .. } if self.pointers.contains(var) => {
                Err("a pointer that a function without a body returns")
            }
            InstrKind::Call { result: Some(var), .. } | InstrKind::Declare(var) => {
                targets.remove(var);
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// A call may set an exported or a stored pointer, and an earlier copy of it then leads somewhere else.
    fn forget_copies(&self, targets: &mut Targets) {
        let is_exported = |var: VarId| {
            self.pointers.contains(&var) && self.program[var].storage == Storage::Global { exported: true }
        };
        for (var, target) in targets {
            let (source, is_stored) = match target {
                Target::Cell(cursor) => (
                    Some(cursor.root),
                    self.layout.follows_stored_pointer(self.program, cursor.root, &cursor.path),
                ),
                Target::Handle(handle) => (handle.as_var(), false),
                Target::Lost => (None, false),
            };
            if is_stored || source.is_some_and(|source| source != *var && is_exported(source)) {
                *target = Target::Lost;
            }
        }
    }

    /// Stores the subscripts of a pointer's new target in its variables, and makes the target read those.
    fn hold_subscripts(&mut self, pointer: VarId, target: &mut Target, span: Span) -> Rewritten<Vec<Instr>> {
        let Target::Cell(cursor) = target else { return Ok(Vec::new()) };
        let mut instrs = Vec::<Instr>::new();
        for (position, step) in cursor.path.iter_mut().enumerate() {
            let Step::Index(index) = step else { continue };
            let (var, load) = self.subscript(pointer, position);
            let mut is_stale = false;
            named_in_expr(index, &mut |read| {
                is_stale |= instrs.iter().any(|instr| instr.target() == Some(read))
            });
            if is_stale {
                return Err("a pointer whose new row and column depend on each other");
            }
            let value = long(index.clone());
            if value != load {
                instrs.push(assign(var, value.clone(), span));
            }
            *index = if value.as_const().is_some() { value } else { load };
        }
        Ok(instrs)
    }

    /// The variable for one subscript of a pointer, and a load of it.
    fn subscript(&mut self, pointer: VarId, position: usize) -> (VarId, Expr) {
        let Variable { name, span, .. } = self.program[pointer].clone();
        let var = *self.subscripts.entry((pointer, position)).or_insert_with(|| {
            let name = format!("{name}_at{position}");
            self.program.add_variable(Variable::new(
                name,
                Type::Scalar(Scalar::LONG),
                Storage::Temporary,
                span,
            ))
        });
        (var, Expr::load(Place::var(var, span), Scalar::LONG))
    }

    fn rewrite(&mut self, block: &mut Block, targets: &mut Targets) -> Result<(), Obstacle> {
        for instr in std::mem::take(&mut block.instrs) {
            let span = instr.span;
            self.rewrite_instr(instr, targets, &mut block.instrs)
                .map_err(|what| Obstacle::new(span, what))?;
        }
        let outcome =
            block.terminator.operand_mut().map_or(Ok(()), |operand| self.rewriter(targets).value(operand));
        outcome.map_err(|what| Obstacle::new(block.terminator_span, what))
    }

    fn rewrite_instr(
        &mut self,
        mut instr: Instr,
        targets: &mut Targets,
        into: &mut Vec<Instr>,
    ) -> Rewritten<()> {
        let span = instr.span;
        // A call reads its arguments before its result replaces whatever the variable held.
        if let InstrKind::Call { callee, arguments, .. } = &mut instr.kind {
            if matches!(callee, Callee::Pointer(_)) {
                return Err("a call through a pointer");
            }
            if self.splits_parameters && *callee == Callee::Function(self.function) {
                return Err("recursion with struct parameters");
            }
            arguments.iter_mut().try_for_each(|argument| self.rewriter(targets).argument(argument, span))?;
        }
        if let InstrKind::Call { callee, arguments, .. } = &instr.kind
            && *callee == Callee::Function(self.function)
        {
            // The proof of the callee takes its arrays to be apart, like the proof of this call.
            let addresses = arguments.iter().filter_map(|argument| match &argument.kind {
                ExprKind::Address(place) => place.root(),
                _ => None,
            });
            if !addresses.clone().all_unique()
                || addresses.into_iter().any(|var| self.program[var].is_static())
            {
                return Err("a recursive call whose arrays may overlap");
            }
        }
        if let Some(replacement) = self.step_pointers(&instr, targets)? {
            into.extend(replacement);
            return Ok(());
        }
        match &mut instr.kind {
            InstrKind::Assign { place, value } => {
                *place = self.rewriter(targets).cell(place)?;
                self.rewriter(targets).value(value)?;
                let is_constant = |var: VarId| {
                    self.layout.origin(var).is_some_and(|origin| {
                        let root = &self.program[origin.root];
                        root.constant && root.is_static() && !origin.is_behind_pointer
                    })
                };
                if place.root().is_some_and(is_constant) {
                    return Err("a write to a constant");
                }
            }
            InstrKind::Declare(var) => {
                into.extend(
                    self.layout
                        .parts(*var)
                        .into_iter()
                        .map(|part| Instr { kind: InstrKind::Declare(part), span }),
                );
                return Ok(());
            }
            _ => {}
        }
        into.push(instr);
        Ok(())
    }

    fn rewriter<'b>(&'b self, targets: &'b Targets) -> Rewriter<'b> {
        Rewriter { program: self.program, layout: self.layout, integers: &self.integers, targets }
    }
}
