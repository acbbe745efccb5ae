//! One instruction or terminator, and what it names.

use fixedbitset::FixedBitSet;
use presv_ir::{
    BlockId, Callee, ConstructId, Expr, ExprKind, FunctionId, InstrKind, Marker, Program, Span, VarId,
};

use super::Pc;

pub(crate) struct Line<'p> {
    pub kind: LineKind<'p>,
    pub span: Span,
    pub function: FunctionId,
    pub block: BlockId,
    pub index: usize,
    /// The innermost construct around it. A construct's own markers are inside it.
    pub inside: Option<ConstructId>,
    /// At the start of a parallel region: its size, when that is no constant.
    pub team_size: Option<&'p Expr>,
    /// Does it head a loop that only a failure can leave?
    pub endless: bool,
    /// The registers that may be read from here on, by their numbers.
    pub live: FixedBitSet,
}

#[derive(Clone, Copy)]
pub(crate) enum LineKind<'p> {
    Instr(&'p InstrKind),
    Goto(Pc),
    Branch { condition: &'p Expr, then: Pc, otherwise: Pc },
    Return(Option<&'p Expr>),
    Halt,
}

impl<'p> Line<'p> {
    pub fn marker(&self) -> Option<Marker> {
        match self.kind {
            LineKind::Instr(InstrKind::Marker(marker)) => Some(*marker),
            _ => None,
        }
    }

    /// The function that it calls by name.
    pub fn callee(&self) -> Option<FunctionId> {
        match self.kind {
            LineKind::Instr(InstrKind::Call { callee: Callee::Function(id), .. }) => Some(*id),
            _ => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.kind, LineKind::Instr(InstrKind::Call { .. }))
    }

    /// The variable that it stores into or declares, in whole or in part.
    pub fn target(&self) -> Option<VarId> {
        match self.kind {
            LineKind::Instr(InstrKind::Assign { place, .. }) => place.root(),
            LineKind::Instr(InstrKind::Call { result, .. }) => *result,
            LineKind::Instr(InstrKind::Declare(var)) => Some(*var),
            _ => None,
        }
    }

    /// Visits the expressions that it evaluates, without their parts.
    pub fn for_each_operand(&self, visit: &mut impl FnMut(&'p Expr)) {
        match self.kind {
            LineKind::Instr(InstrKind::Assign { place, value }) => {
                place.for_each_operand(visit);
                visit(value);
            }
            LineKind::Instr(InstrKind::Call { callee, arguments, .. }) => {
                if let Callee::Pointer(pointer) = callee {
                    visit(pointer);
                }
                arguments.iter().for_each(visit);
            }
            LineKind::Branch { condition: operand, .. } | LineKind::Return(Some(operand)) => visit(operand),
            _ => self.team_size.into_iter().for_each(visit),
        }
    }

    /// Visits the expressions that it evaluates, and all their parts.
    pub fn for_each_expr(&self, visit: &mut impl FnMut(&'p Expr)) {
        self.for_each_operand(&mut |operand| operand.walk(visit));
    }

    /// Visits the variables that it may read or take the address of, those in extents included.
    pub fn for_each_use(&self, program: &Program, visit: &mut dyn FnMut(VarId)) {
        self.for_each_expr(&mut |expr| visit_root(program, expr, visit));
        self.target().into_iter().for_each(|var| visit_extents(program, var, visit));
    }

    pub fn for_each_variable(&self, program: &Program, visit: &mut dyn FnMut(VarId)) {
        self.for_each_use(program, visit);
        self.target().into_iter().for_each(visit);
    }
}

fn visit_root(program: &Program, expr: &Expr, visit: &mut dyn FnMut(VarId)) {
    if let ExprKind::Load(place) | ExprKind::Address(place) = &expr.kind
        && let Some(var) = place.root()
    {
        visit(var);
        visit_extents(program, var, visit);
    }
}

fn visit_extents(program: &Program, var: VarId, visit: &mut dyn FnMut(VarId)) {
    program[var].ty.for_each_extent(&mut |extent| extent.walk(&mut |expr| visit_root(program, expr, visit)));
}
