//! Rewrites one side over the arrays of its alias classes.

use std::collections::BTreeSet;

use presv_ir::cfg::Cfg;
use presv_ir::{Body, Expr, Instr, InstrKind, Program, Scalar, Side, Storage, Type, VarId, Variable};

use super::Code;
use super::addresses::fixed_address;
use super::classes::Classes;
use super::objects::Objects;
use super::points_to::PointsTo;
use super::rewriter::{Rewriter, Rewritten};
use super::teams::Teams;
use crate::kernel::{Obstacle, preconditions};

/// The program with the new body, and the variables of the classes and then of the epoch.
pub(super) fn rewrite(
    side: Side,
    code: &Code,
    objects: &Objects,
    points_to: &PointsTo,
    classes: &Classes,
) -> Result<(Program, Vec<VarId>), Obstacle> {
    let (mut program, span) = (code.program.clone(), code.program[code.function].span);
    let mut add = |name: String, ty, storage| program.add_variable(Variable::new(name, ty, storage, span));
    let array = |(number, class): (usize, &super::classes::Class)| {
        let cell = Type::Scalar(class.cell);
        let ty = if class.is_scalar { cell } else { Type::Array { element: Box::new(cell), extent: None } };
        let mut names = class
            .objects
            .iter()
            .filter_map(|&id| objects.variable(side, id))
            .map(|var| &*code.program[var].name);
        add(
            names
                .next()
                .filter(|_| class.objects.len() == 1)
                .map_or_else(|| format!("memory{number}"), str::to_owned),
            ty,
            class.storage,
        )
    };
    let arrays: Vec<_> = classes.iter().enumerate().map(array).collect();
    let epoch = add("epoch".into(), Type::Scalar(Scalar::Pointer), Storage::Global { exported: true });
    arrays.iter().zip(classes.iter()).for_each(|(&var, class)| program[var].constant = class.is_constant);
    let (is_alive, locals, instrs) = Default::default();
    let teams = Teams::new(side, code)?;
    let mut rewriter = Rewriter {
        side,
        code,
        objects,
        points_to,
        classes,
        program,
        arrays,
        epoch,
        is_alive,
        teams,
        span,
        locals,
        instrs,
        guard: None,
    };
    let body = rewriter.body()?;
    rewriter.retype();
    rewriter.program[code.function].body = Some(body);
    rewriter.arrays.push(epoch);
    Ok((rewriter.program, rewriter.arrays))
}

impl Rewriter<'_> {
    fn body(&mut self) -> Result<Body, Obstacle> {
        let mut body = self.code.body.clone();
        let cfg = Cfg::new(&body);
        let in_loops: BTreeSet<_> = cfg.loops().into_iter().flat_map(|found| found.blocks).collect();
        // Conditions on the parameters alone stay first, where a prover looks for them.
        let count = preconditions(&body).take_while(|condition| self.reads_no_memory(condition)).count();
        let stated: Vec<_> = body[Body::ENTRY].instrs.drain(..count).collect();
        stated
            .iter()
            .try_for_each(|instr| self.instr(instr, false))
            .and_then(|()| self.enter())
            .map_err(|what| Obstacle::new(self.span, what))?;
        for id in body.block_ids() {
            let (block, repeats) = (&mut body[id], in_loops.contains(&id) || !cfg.is_reducible());
            self.teams.start_block(id);
            for instr in std::mem::take(&mut block.instrs) {
                self.span = instr.span;
                self.instr(&instr, repeats).map_err(|what| Obstacle::new(instr.span, what))?;
            }
            self.span = block.terminator_span;
            if let Some(operand) = block.terminator.operand_mut() {
                *operand = self.value(operand).map_err(|what| Obstacle::new(self.span, what))?;
            }
            block.instrs = std::mem::take(&mut self.instrs);
        }
        body.locals.retain(|&var| self.objects.of_variable(self.side, var).is_none());
        body.locals.append(&mut self.locals);
        body.constructs.clear();
        Ok(body)
    }

    fn enter(&mut self) -> Rewritten<()> {
        for var in self.arrays.clone() {
            if self.program[var].storage == Storage::Local {
                self.locals.push(var);
                self.emit(InstrKind::Declare(var));
            }
        }
        let (code, side) = (self.code, self.side);
        for instr in code.body.instrs().filter(|_| side == Side::Transformed) {
            if let InstrKind::Retire(var) = instr.kind
                && let Some(object) = self.objects.of_variable(self.side, var)
                && !self.is_alive.contains_key(&object)
            {
                let flag = self.temporary(Expr::boolean(true));
                self.is_alive.insert(object, flag);
            }
        }
        self.start_owners();
        self.describe_arguments()
    }

    /// Makes the pointers that stay out of memory numbers.
    fn retype(&mut self) {
        fn as_number(ty: &mut Type) {
            match ty {
                Type::Pointer(_) => *ty = Type::Scalar(Scalar::Pointer),
                Type::Array { element, .. } => as_number(element),
                _ => {}
            }
        }
        as_number(&mut self.program[self.code.function].result);
        for var in self.program.var_ids() {
            let mut initialiser = std::mem::take(&mut self.program[var].initialiser);
            for (_, value) in &mut initialiser {
                if let Some(object) = self
                    .objects
                    .of_constant(self.side, value)
                    .filter(|id| !self.points_to.numbered.contains(id))
                {
                    *value = fixed_address(object);
                }
            }
            let variable = &mut self.program[var];
            as_number(&mut variable.ty);
            (variable.initialiser, variable.declared_extent) = (initialiser, None);
        }
    }

    fn instr(&mut self, instr: &Instr, repeats: bool) -> Rewritten<()> {
        match &instr.kind {
            InstrKind::Assign { place, value } => {
                let value = self.value(value)?;
                self.store(place, value)
            }
            InstrKind::Call { result, callee, arguments } => self.call(*result, callee, arguments),
            &InstrKind::Declare(var) => self.declare(var, repeats),
            &InstrKind::Retire(var) => self.retire(var),
            &InstrKind::Marker(marker) => self.pass(marker),
            InstrKind::Unsupported(_) => Err("this statement"),
        }
    }
}
