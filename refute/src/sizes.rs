//! Tells whether a run lies past the limits up to which new overflow counts.
//!
//! Those are the least limit on sizes that a proof may state, and the most cells in an array that
//! the original indexes in 32 bits. Where it is not known what steers the loops, everything may.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::kernel::{Kernel, inlined};
use presv_flow::sizes::{MOST_CELLS, Steering, least_limit};
use presv_ir::cfg::Cfg;
use presv_ir::{
    Body, ExprKind, FunctionId, InstrKind, Program, Scalar, Side, Value, VarId, Variable, address_taken,
};

use super::bench::{Bench, Sizes};
use super::interface::{Interface, Root};
use super::outcome::Trial;

impl Sizes {
    pub(super) fn of(interface: &Interface) -> Sizes {
        let mut sizes = Sizes::default();
        for side in Side::BOTH {
            let Ok(kernel) = Kernel::new(interface.program(side), side.of(interface.subject.functions))
            else {
                let has_loops = interface
                    .bodies(side)
                    .any(|body| !body.loops.is_empty() || !Steering::of(body).bounds.is_empty());
                let (program, function) = (interface.program(side), side.of(interface.subject.functions));
                match inlined(program, function).and_then(|body| tested_by_loops(program, function, &body)) {
                    _ if !has_loops => {}
                    Some(tested) => {
                        let is_tested =
                            |root: &Root| side.of(root.vars).is_some_and(|var| tested.contains(&var));
                        sizes.roots.extend(interface.roots.iter().positions(is_tested))
                    }
                    None => return Sizes { roots: (0..interface.roots.len()).collect(), has_others: true },
                }
                continue;
            };
            let (body, Steering { bounds, cells, .. }) = (kernel.body(), Steering::of(kernel.body()));
            let results = body
                .instrs()
                .filter(|instr| matches!(instr.kind, InstrKind::Call { .. }))
                .filter_map(|instr| instr.target());
            let mut delivered = address_taken(body);
            delivered.extend(results.chain(cells.iter().map(|cell| cell.0)));
            for var in bounds.into_iter().chain(cells.into_iter().map(|cell| cell.0)) {
                let holds_it = |whole: VarId| whole == var || kernel.parts(whole).contains(&var);
                let root = interface.roots.iter().position(|root| side.of(root.vars).is_some_and(holds_it));
                sizes.roots.extend(root);
                let is_static = kernel.program()[var].is_static();
                sizes.has_others |= is_static && root.is_none_or(|root| !interface.roots[root].is_input);
                sizes.has_others |= root.is_none() && delivered.contains(&var);
            }
        }
        sizes
    }
}

/// The variables whose values flow into the test of any loop. `None` if memory or a call has a say.
fn tested_by_loops(program: &Program, function: FunctionId, body: &Body) -> Option<BTreeSet<VarId>> {
    let (cfg, taken, mut tested) = (Cfg::new(body), address_taken(body), BTreeSet::new());
    (cfg.is_reducible() && !body.named_functions().contains(&function)).then_some(())?;
    let blocks = cfg.loops().into_iter().flat_map(|natural| natural.blocks);
    let mut pending = blocks.filter_map(|block| body[block].terminator.operand()).collect_vec();
    while let Some(expr) = pending.pop() {
        let mut places = Vec::new();
        expr.for_each_load(&mut |place| places.push(place.as_var()));
        for var in places {
            let var = var.filter(|var| {
                !taken.contains(var) && !program.variables.get(var.index()).is_some_and(Variable::is_static)
            })?;
            let is_new = tested.insert(var);
            for instr in body.instrs().filter(|instr| is_new && instr.target() == Some(var)) {
                let InstrKind::Assign { value, .. } = &instr.kind else { return None };
                pending.push(value);
            }
        }
    }
    Some(tested)
}

impl Bench<'_> {
    pub(super) fn sizes(&self) -> &Sizes {
        self.sizes.get_or_init(|| Sizes::of(self.interface))
    }

    pub(super) fn size_limit(&self) -> u64 {
        let program = self.interface.program(Side::Original);
        self.interface.bodies(Side::Original).map(|body| least_limit(program, body)).min().unwrap_or(0)
    }

    pub(super) fn has_huge_size(&self, trial: &Trial) -> bool {
        let (world, limit) = (&trial.runs.original.world, self.size_limit());
        let is_huge = |value: Value, ty: Scalar| {
            value.to_integer(ty).is_some_and(|whole| whole.unsigned_abs() > limit.into())
        };
        let numbers = self.interface.numbers().map(|(root, ty)| (Some(root), world.input.scalars[root], ty));
        let cells = trial.runs.as_ref().both().into_iter().flat_map(|run| {
            run.world.read.iter().map(|read| (run.world.blocks[read.block].root, read.value, read.ty))
        });
        let given = trial.script.iter().flat_map(|made| &made.gave).map(|gave| (gave.value, gave.ty));
        let passed = world.visits.iter().flat_map(|visited| visited.arguments.iter().copied());
        let words = world
            .input
            .delivered
            .iter()
            .filter(|_| self.interface.is_main())
            .map(|&value| (value, Scalar::LONG));
        let others = given.chain(passed).chain(words).map(|(value, ty)| (None, value, ty));
        let mut huge = numbers.chain(cells).chain(others).filter(|&(_, value, ty)| is_huge(value, ty));
        huge.any(|(root, ..)| match root {
            Some(root) => {
                self.sizes().roots.contains(&root)
                    || (self.sizes().has_others && self.interface.roots[root].number().is_none())
            }
            // An outside function may also have put it into a root.
            None => self.sizes().has_others || (world.input.meddles && !self.sizes().roots.is_empty()),
        })
    }

    pub(super) fn has_huge_array(&self, trial: &Trial) -> bool {
        let run = &trial.runs.original;
        let is_huge = |block| {
            let extent = run.extent(block);
            (extent.end - extent.start) / run.world.layout.stride(block.ty.innermost()) > MOST_CELLS as i64
        };
        let mut is_wide = false;
        self.interface.for_each_place(Side::Original, &mut |place| {
            is_wide |= place.subscripts().any(|subscript| match &subscript.kind {
                ExprKind::Const(_) => false,
                ExprKind::Cast(narrow) => narrow.ty.size() > 4,
                _ => subscript.ty.size() > 4,
            })
        });
        !is_wide && run.world.blocks.iter().any(is_huge)
    }
}
