//! Brings two inlined bodies into the form that the analysis of memory expects.
//!
//! No parameter has its address taken, short copies are loads and stores, each allocation has the
//! number of its site as its last argument, and the user's conditions come first.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_ir::cfg::Cfg;
use presv_ir::library::Returns;
use presv_ir::{
    Base, BinaryOp, BlockId, Body, Callee, Expr, ExprKind, Instr, InstrKind, Pair, Place, Scalar, Span, Step,
    Storage, Type, UnaryOp, VarId, Variable, address_taken,
};

use super::Code;
use crate::kernel::edit::{assign, rename_variables};

pub(super) fn prepare(code: &mut Pair<Code>, conditions: &[Expr]) {
    let sites = code.as_ref().map(Code::allocations);
    let are_paired = sites.original.len() == sites.transformed.len();
    for (code, sites) in [(&mut code.original, sites.original), (&mut code.transformed, sites.transformed)] {
        for (number, (block, index)) in sites.into_iter().enumerate() {
            if let InstrKind::Call { arguments, .. } = &mut code.body[block].instrs[index].kind {
                arguments.push(Expr::integer(if are_paired { number as i128 } else { 0 }, Scalar::INT));
            }
        }
        code.spell_out_copies();
        code.copy_addressed_parameters();
    }
    let code = &mut code.original;
    let span = code.program[code.function].span;
    let stated = conditions
        .iter()
        .map(|condition| code.assume(condition.clone().cast(Scalar::Bool), span))
        .collect_vec();
    code.body[Body::ENTRY].instrs.splice(0..0, stated);
}

/// The variable that an expression is the address of, or of a part of.
fn variable(pointer: &Expr) -> Option<VarId> {
    if let ExprKind::Address(place) = &pointer.kind { place.root() } else { None }
}

impl Code<'_> {
    fn allocations(&self) -> Vec<(BlockId, usize)> {
        let allocates = |instr: &Instr| match instr.kind {
            InstrKind::Call { callee: Callee::Function(callee), .. } => {
                self.program.library_function(callee).is_some_and(|entry| entry.returns == Returns::Fresh)
            }
            _ => false,
        };
        let in_block = |block: BlockId| {
            self.body[block].instrs.iter().positions(allocates).map(move |index| (block, index))
        };
        Cfg::new(&self.body).order().iter().copied().flat_map(in_block).collect()
    }

    fn copy_addressed_parameters(&mut self) {
        let taken = address_taken(&self.body);
        for parameter in
            self.program[self.function].parameters.clone().into_iter().filter(|var| taken.contains(var))
        {
            let Variable { name, ty, span, .. } = self.program[parameter].clone();
            let Some(scalar) = ty.scalar() else { continue };
            let copy = self.program.add_variable(Variable::new(name, ty, Storage::Local, span));
            rename_variables(&mut self.body, &|var| if var == parameter { copy } else { var });
            self.body.locals.push(copy);
            self.body[Body::ENTRY]
                .instrs
                .insert(0, assign(copy, Expr::load(Place::var(parameter, span), scalar), span));
        }
    }

    /// The locals and parameters whose address goes only straight to `memcpy` and its like, so that no
    /// other pointer leads to them.
    fn confined_variables(&self) -> BTreeSet<VarId> {
        let mut addresses = BTreeMap::<VarId, isize>::new();
        self.body.for_each_place(&mut |place, is_address| {
            place
                .root()
                .filter(|_| is_address)
                .into_iter()
                .for_each(|var| *addresses.entry(var).or_default() += 1)
        });
        for instr in self.body.instrs() {
            if let InstrKind::Call { callee: Callee::Function(callee), arguments, result: None } = &instr.kind
                && self
                    .program
                    .library_function(*callee)
                    .is_some_and(|it| matches!(it.name, "memcpy" | "memmove" | "memset"))
            {
                arguments.iter().filter_map(variable).for_each(|var| *addresses.entry(var).or_default() -= 1);
            }
        }
        addresses
            .into_iter()
            .filter(|&(var, others)| others == 0 && !self.program[var].is_static())
            .map(|it| it.0)
            .collect()
    }

    fn spell_out_copies(&mut self) {
        let confined = self.confined_variables();
        for block in self.body.block_ids() {
            let instrs = std::mem::take(&mut self.body[block].instrs);
            self.body[block].instrs = instrs
                .into_iter()
                .flat_map(|instr| self.as_copy(&instr, &confined).unwrap_or(vec![instr]))
                .collect();
        }
    }

    /// A `memcpy` or `memmove` of one word. An access to an opaque type may overlap any other.
    fn as_copy(&mut self, instr: &Instr, confined: &BTreeSet<VarId>) -> Option<Vec<Instr>> {
        let InstrKind::Call { callee: Callee::Function(callee), arguments, result: None } = &instr.kind
        else {
            return None;
        };
        let name = self.program.library_function(*callee)?.name;
        let ([target, source, length], "memcpy" | "memmove") = (&arguments[..], name) else { return None };
        let (size, span) = (length.as_integer().filter(|size| [1, 2, 4, 8].contains(size))?, instr.span);
        let word = |pointer: &Expr| Place {
            base: Base::Pointee {
                pointer: Box::new(pointer.clone()),
                element: Box::new(Type::Opaque { name: String::new(), size: size as u64 }),
            },
            path: vec![Step::Index(Expr::integer(0, Scalar::INT))],
            span,
        };
        let value = Expr::load(word(source), Scalar::Int { bits: size as u8 * 8, signed: false });
        let ends = [variable(target), variable(source)];
        let are_apart = name == "memmove"
            || (ends[0] != ends[1] && ends.iter().flatten().any(|var| confined.contains(var)))
            || variable(target).zip(variable(source)).is_some_and(|(a, b)| a != b);
        let is_own = |pointer: &Expr| variable(pointer).is_some_and(|var| !self.program[var].is_static());
        let is_given = |pointer: &Expr| pointer.as_var().is_some_and(|var| self.is_fixed_parameter(var));
        let mut instrs = Vec::new();
        let has_local_end = (is_own(target) && is_given(source)) || (is_own(source) && is_given(target));
        if !are_apart && !has_local_end {
            let ends_before = |a: &Expr, b: &Expr| {
                let end = Place { path: vec![Step::Index(Expr::integer(1, Scalar::INT))], ..word(a) };
                Expr::binary(
                    BinaryOp::Le,
                    Expr { kind: ExprKind::Address(end), ty: Scalar::Pointer },
                    b.clone(),
                )
            };
            instrs.push(self.assume(
                Expr::binary(BinaryOp::Or, ends_before(target, source), ends_before(source, target)),
                span,
            ));
        }
        instrs.push(Instr { kind: InstrKind::Assign { place: word(target), value }, span });
        Some(instrs)
    }

    /// Does it hold what the caller gave, which cannot lead to a local?
    fn is_fixed_parameter(&self, var: VarId) -> bool {
        let source = self.file.program[self.function].body.iter();
        self.program[var].storage == Storage::Parameter
            && source.clone().flat_map(Body::instrs).all(|instr| instr.target() != Some(var))
            && !self.file.is_addressable(var)
    }

    fn assume(&mut self, condition: Expr, span: Span) -> Instr {
        let var = self.program.add_variable(Variable::new(
            "_holds",
            Type::Scalar(Scalar::Bool),
            Storage::Temporary,
            span,
        ));
        self.body.locals.push(var);
        assign(var, Expr::unary(UnaryOp::Assume, condition), span)
    }
}
