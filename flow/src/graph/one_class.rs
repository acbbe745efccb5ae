//! The coarsest picture of memory, which fits any function: all of it is one alias class.
//!
//! A scalar local whose address is never taken is a plain value. Every other variable, and all behind a
//! pointer, is part of `memory`, which a call takes and gives back.

use std::collections::BTreeSet;

use presv_ir::{
    Expr, Function, Instr, InstrKind, Place, Program, Scalar, Span, Storage, Type, UnaryOp, VarId, Variable,
    address_taken, named_in_expr, named_in_extents,
};
use rustc_hash::FxHashSet;

use super::footprints::{Footprint, Footprints};
use super::items::RegionStep;
use super::risk::Risk;

pub struct OneClass {
    pub memory: VarId,
    /// Changed by all that may never end: calls, and some loops. All that may trap reads it, so that a
    /// trap keeps its place among those.
    pub progress: VarId,
    /// The variables with this id or a greater one are the graph's own.
    first_added: VarId,
    plain: FxHashSet<VarId>,
}

impl OneClass {
    /// Adds its two variables to `program`.
    pub(super) fn new(program: &mut Program, function: &Function) -> OneClass {
        let (mut kept_in_memory, mut assigned) = (BTreeSet::new(), BTreeSet::new());
        let own = function.parameters.iter().chain(function.body.iter().flat_map(|body| &body.locals));
        if let Some(body) = &function.body {
            kept_in_memory = address_taken(body);
            assigned.extend(body.instrs().filter_map(Instr::target));
        }
        // An access reads the extents of its variable without naming them.
        let mut in_extent = |var: VarId| kept_in_memory.extend(assigned.get(&var));
        own.clone().for_each(|&var| named_in_extents(program, var, &mut in_extent));
        function.result.for_each_extent(&mut |extent| named_in_expr(extent, &mut in_extent));
        // Which accesses go through a `restrict` local matters, so it must not be copied away.
        let is_plain = |var: &&VarId| {
            let variable = &program[**var];
            variable.ty.scalar().is_some()
                && !variable.is_static()
                && !kept_in_memory.contains(var)
                && (!variable.restrict || variable.storage == Storage::Parameter)
        };
        let plain = own.filter(is_plain).copied().collect();
        let [memory, progress] = ["memory", "progress"].map(|name| {
            let ty = Type::Scalar(Scalar::UNSIGNED);
            program.add_variable(Variable::new(name, ty, Storage::Temporary, function.span))
        });
        OneClass { memory, progress, first_added: memory, plain }
    }

    /// Does it have definitions of its own in the graph?
    pub fn is_value(&self, var: VarId) -> bool {
        var >= self.first_added || self.plain.contains(&var)
    }

    fn holder(&self, var: Option<VarId>) -> VarId {
        var.filter(|&var| self.is_value(var)).unwrap_or(self.memory)
    }
}

impl Footprints for OneClass {
    fn of_instr(&self, instr: &Instr) -> Footprint {
        let mut own = Footprint::default();
        instr.for_each_operand(&mut |operand| {
            own.reads.extend(self.reads_of(operand));
            own.risk = own.risk.max(Risk::of_expr(operand));
        });
        match &instr.kind {
            InstrKind::Assign { place, .. } => _ = own.writes.insert(self.holder(place.root())),
            &InstrKind::Declare(var) => _ = own.writes.insert(self.holder(Some(var))),
            InstrKind::Marker(_) => {}
            InstrKind::Retire(_) => _ = own.writes.insert(self.memory),
            InstrKind::Call { .. } | InstrKind::Unsupported(_) => {
                own.writes.extend([self.holder(instr.target()), self.memory, self.progress])
            }
        }
        if own.writes.contains(&self.memory) {
            own.reads.extend([self.memory, self.progress]);
            own.risk = Risk::Any;
        }
        own
    }

    fn of_region(&self, _: &RegionStep) -> Footprint {
        unreachable!("only a kernel has affine regions")
    }

    fn reads_of(&self, expr: &Expr) -> BTreeSet<VarId> {
        let mut reads = BTreeSet::from_iter((Risk::of_expr(expr) > Risk::None).then_some(self.progress));
        expr.for_each_load(&mut |place| _ = reads.insert(self.holder(place.root())));
        reads
    }

    fn in_place(&self, var: VarId) -> bool {
        !self.is_value(var)
    }

    /// `progress = ~progress`. The operator only has to differ from a copy, since nothing runs it.
    fn mark_of_endless_loop(&self, span: Span) -> Option<Instr> {
        let place = Place::var(self.progress, span);
        let value = Expr::unary(UnaryOp::BitNot, Expr::load(place.clone(), Scalar::UNSIGNED));
        Some(Instr { kind: InstrKind::Assign { place, value }, span })
    }
}
