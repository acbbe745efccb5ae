//! Static partial-order reduction: the future of a thread is every access that the text allows
//! from its line on.
//!
//! A global with constant subscripts is known to the byte, and with others as a whole. All else
//! that threads share is one lump, which holds the globals whose address is taken as well.

use std::ops::Range;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use presv_ir::{
    Callee, ConstructKind, Expr, ExprKind, FunctionId, InstrKind, Place, Program, Scalar, Step, Type, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::access::{Access, Action};
use crate::machine::cell::{CHUNK, bits};
use crate::machine::objects::Object;
use crate::machine::thread::Op;
use crate::machine::{AtExit, Machine};
use crate::outline::{Builtin, Home, LineKind, Outline, Pc};

pub(crate) struct Reach {
    main: FunctionId,
    /// By variable: may a pointer reach it?
    exposed: FixedBitSet,
    from_line: FxHashMap<Pc, Rc<Summary>>,
}

#[derive(Default)]
struct Summary {
    /// By object: ranges of bytes, and whether each is written.
    globals: FxHashMap<u32, FxHashSet<(Range<u64>, bool)>>,
    /// Whether the lump is used, and then whether it is written.
    lump: Option<bool>,
    may_exit: bool,
}

impl Reach {
    pub fn new(outline: &Outline, main: FunctionId) -> Reach {
        let mut exposed = FixedBitSet::with_capacity(outline.homes.len());
        let mut expose = |expr: &Expr| {
            if let ExprKind::Address(place) = &expr.kind {
                exposed.extend(place.root().map(VarId::index));
            }
        };
        for line in &outline.lines {
            // The library keeps no address that it is given, other than a new thread's argument, and
            // one that computes may return or store it.
            let builtin = line.callee().and_then(|id| outline.builtins[id.index()]);
            let keeps = builtin.is_none_or(|builtin| {
                matches!(builtin, Builtin::Create { .. } | Builtin::ExitThread | Builtin::Computes)
            });
            line.for_each_operand(&mut |operand| match keeps {
                true => operand.walk(&mut expose),
                false => operand.for_each_operand(&mut |part| part.walk(&mut expose)),
            });
        }
        outline
            .program
            .variables
            .iter()
            .flat_map(|variable| &variable.initialiser)
            .for_each(|(_, value)| value.walk(&mut expose));
        Reach { main, exposed, from_line: FxHashMap::default() }
    }

    pub fn may_conflict(&mut self, machine: &Machine, id: u32, action: &Action) -> bool {
        let (local, world) = (machine.local(id), &machine.world);
        let pending = [local.plain, local.sync].map(|id| &world.footprints[id]);
        if pending.iter().any(|own| action.footprints.iter().any(|theirs| own.conflicts(theirs))) {
            return true;
        }
        let exits = action.enabled && !matches!(machine.at_exit, AtExit::Stay);
        if matches!(local.op, Op::End(_) | Op::Finished(_) | Op::Linger | Op::Exit) {
            return exits && matches!(local.op, Op::Linger | Op::Exit);
        }
        // Each caller's call is included, for its result and for what follows.
        let callers =
            local.thread.iter().flat_map(|thread| thread.callers()).map(|site| machine.outline.line_of(site));
        std::iter::once(local.at).chain(callers).any(|pc| {
            let summary = self
                .from_line
                .entry(pc)
                .or_insert_with(|| Rc::new(summarise(machine.outline, self.main, pc)))
                .clone();
            let in_lump = |object| match world.objects.get(object) {
                Object::Static(var) => self.exposed[var.index()],
                _ => true,
            };
            let mut accesses = action.footprints.iter().flat_map(|footprint| &footprint.accesses);
            (exits && summary.may_exit)
                || accesses.any(|access| summary.conflicts(access, in_lump(access.cell.object)))
        })
    }
}

impl Summary {
    fn conflicts(&self, access: &Access, in_lump: bool) -> bool {
        let start = u64::from(access.cell.chunk) * CHUNK;
        let mut ranges = self.globals.get(&access.cell.object).into_iter().flatten();
        (in_lump && self.lump.is_some_and(|written| written || access.written != 0))
            || ranges.any(|(range, written)| {
                let (from, to) =
                    (range.start.clamp(start, start + CHUNK), range.end.clamp(start, start + CHUNK));
                let mask = if from < to { bits((from - start) as usize, (to - from) as usize) } else { 0 };
                access.clash(&Access::new(access.cell, mask, *written)) != 0
            })
    }

    fn use_lump(&mut self, write: bool) {
        self.lump = self.lump.max(Some(write));
    }

    fn add_variable(&mut self, outline: &Outline, var: VarId, range: Range<u64>, write: bool) {
        match outline.homes[var.index()] {
            Home::Static => {
                self.globals.entry(outline.object_of(var)).or_default().insert((range, write));
            }
            Home::Shared { .. } => self.use_lump(write),
            Home::Register(_) | Home::Stack => {}
        }
    }

    fn add_place(&mut self, outline: &Outline, place: &Place, write: bool) {
        match place.root() {
            Some(var) => self.add_variable(
                outline,
                var,
                constant_range(outline.program, var, &place.path).unwrap_or(0..u64::MAX),
                write,
            ),
            None => self.use_lump(write),
        }
    }

    /// Adds a call of the library, which may write all that its arguments point to.
    fn add_builtin(&mut self, outline: &Outline, builtin: Builtin, arguments: &[Expr]) {
        self.may_exit |= matches!(builtin, Builtin::Exit | Builtin::ExitThread);
        let on_one_object = matches!(
            builtin,
            Builtin::Lock { .. }
                | Builtin::Unlock
                | Builtin::Wait { .. }
                | Builtin::Signal
                | Builtin::Broadcast
        );
        if matches!(
            builtin,
            Builtin::Create { .. }
                | Builtin::Join { .. }
                | Builtin::Detach
                | Builtin::ExitThread
                | Builtin::Allocates
        ) {
            self.use_lump(true);
        }
        for argument in arguments.iter().filter(|argument| argument.ty == Scalar::Pointer) {
            match &argument.kind {
                ExprKind::Address(place) if on_one_object => self.add_place(outline, place, true),
                ExprKind::Address(place) => {
                    self.add_place(outline, &Place { path: Vec::new(), ..place.clone() }, true)
                }
                ExprKind::Const(_) | ExprKind::Text(_) | ExprKind::Function(_) => {}
                _ => self.use_lump(true),
            }
        }
    }
}

fn summarise(outline: &Outline, main: FunctionId, start: Pc) -> Summary {
    let (mut summary, mut seen) = (Summary::default(), FixedBitSet::with_capacity(outline.lines.len()));
    let mut pending = vec![start];
    while let Some(pc) = pending.pop() {
        if seen.put(pc as usize) {
            continue;
        }
        let line = outline.line(pc);
        pending.extend(outline.successors(pc));
        line.for_each_expr(&mut |expr| {
            if let ExprKind::Load(place) = &expr.kind {
                summary.add_place(outline, place, false);
            }
        });
        // Extents are read too, and the lifetimes of shared locals start and end.
        if !outline.routine(line.function).shared.is_empty() {
            summary.use_lump(true);
        }
        let mut callees: Vec<FunctionId> = Vec::new();
        match line.kind {
            LineKind::Instr(InstrKind::Assign { place, .. }) => summary.add_place(outline, place, true),
            LineKind::Instr(InstrKind::Marker(marker)) => {
                let atomic = marker
                    .construct()
                    .is_some_and(|id| outline.construct(pc, id).0.kind == ConstructKind::Atomic);
                summary.lump = summary.lump.max((!atomic).then_some(true));
            }
            LineKind::Instr(InstrKind::Call { result, callee, arguments }) => {
                result.iter().for_each(|&var| summary.add_variable(outline, var, 0..u64::MAX, true));
                let started = |position: usize| match arguments.get(position).map(|start| &start.kind) {
                    Some(ExprKind::Function(id)) => vec![*id],
                    _ => outline.program.defined_functions().collect(),
                };
                let builtin = line.callee().and_then(|id| outline.builtins[id.index()]);
                builtin.iter().for_each(|&builtin| summary.add_builtin(outline, builtin, arguments));
                callees = match (callee, builtin) {
                    (_, Some(Builtin::Create { start })) => started(start),
                    (_, Some(Builtin::Once)) => started(1),
                    (Callee::Function(id), _) => vec![*id],
                    (Callee::Pointer(_), _) => {
                        summary.use_lump(true);
                        summary.may_exit = true;
                        outline.program.defined_functions().collect()
                    }
                };
            }
            LineKind::Return(_) => summary.may_exit |= line.function == main,
            _ => {}
        }
        pending.extend(callees.into_iter().filter_map(|id| outline.routine(id).lines.clone().next()));
    }
    summary
}

/// The bytes of a variable that a path of constants leads to.
fn constant_range(program: &Program, var: VarId, path: &[Step]) -> Option<Range<u64>> {
    let (start, ty) =
        path.iter().try_fold((0u64, &program[var].ty), |(start, ty), step| match (ty, step) {
            (Type::Array { element, .. }, Step::Index(index)) => {
                let skipped = u64::try_from(index.as_integer()?).ok()?.checked_mul(element.size(program)?)?;
                Some((start.checked_add(skipped)?, &**element))
            }
            (Type::Struct(id), Step::Field(field)) => {
                let field = program.structs[id.index()].fields.get(*field as usize)?;
                Some((start.checked_add(field.offset)?, &field.ty))
            }
            _ => None,
        })?;
    Some(start..start.checked_add(ty.size(program)?.max(4))?)
}
