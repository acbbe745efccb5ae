//! Basic blocks and their instructions.

use smallvec::{SmallVec, smallvec};

use super::{BlockId, Expr, FunctionId, Marker, Place, VarId};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Block {
    pub instrs: Vec<Instr>,
    pub terminator: Terminator,
    /// The source of the terminator: a condition, a jump or a `return`.
    pub terminator_span: Span,
}

#[derive(Clone, Debug)]
pub struct Instr {
    pub kind: InstrKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstrKind {
    /// Stores a value of the place's own type. `x += e` is `x = x + e`.
    Assign {
        place: Place,
        value: Expr,
    },
    /// The result, when kept, goes to a scalar variable of the callee's result type.
    Call {
        result: Option<VarId>,
        callee: Callee,
        arguments: Vec<Expr>,
    },
    /// Starts a local's lifetime anew: its content is undefined, and a negative extent traps.
    /// Temporaries need none.
    Declare(VarId),
    /// Ends the lifetime of a local of an inner block whose address is taken. A return ends all.
    Retire(VarId),
    Marker(Marker),
    /// Valid source that has no model. It cannot be run, and no proof may pass over it.
    Unsupported(Box<Unsupported>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    Function(FunctionId),
    Pointer(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// A noun phrase for messages, such as "inline assembly".
    pub what: String,
    /// Its tokens after preprocessing, so that two copies can be told to be the same. A local or a
    /// parameter is `@` and its position in `variables`.
    pub tokens: String,
    /// The variables and functions that it names.
    pub variables: Vec<VarId>,
    pub functions: Vec<FunctionId>,
    /// Is it, or does it hold, a parallel directive? Being the same on both sides does not excuse one.
    pub parallel: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    Goto(BlockId),
    Branch {
        condition: Expr,
        then: BlockId,
        otherwise: BlockId,
    },
    /// Without a value in a function that has a result, the result is undefined.
    Return(Option<Expr>),
    /// Follows a call that does not return, such as `exit`.
    Halt,
}

impl Instr {
    /// Visits the expressions that it evaluates, the operands of an assigned place included.
    pub fn for_each_operand<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match &self.kind {
            InstrKind::Assign { place, value } => {
                place.for_each_operand(visit);
                visit(value);
            }
            InstrKind::Call { callee, arguments, .. } => {
                if let Callee::Pointer(pointer) = callee {
                    visit(pointer);
                }
                arguments.iter().for_each(visit);
            }
            InstrKind::Declare(_)
            | InstrKind::Retire(_)
            | InstrKind::Marker(_)
            | InstrKind::Unsupported(_) => {}
        }
    }

    pub fn for_each_operand_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match &mut self.kind {
            InstrKind::Assign { place, value } => {
                place.for_each_operand_mut(visit);
                visit(value);
            }
            InstrKind::Call { callee, arguments, .. } => {
                if let Callee::Pointer(pointer) = callee {
                    visit(pointer);
                }
                arguments.iter_mut().for_each(visit);
            }
            InstrKind::Declare(_)
            | InstrKind::Retire(_)
            | InstrKind::Marker(_)
            | InstrKind::Unsupported(_) => {}
        }
    }

    /// The variable that it stores into by name, in whole or in part. A call may write more.
    pub fn target(&self) -> Option<VarId> {
        match &self.kind {
            InstrKind::Assign { place, .. } => place.root(),
            InstrKind::Call { result, .. } => *result,
            InstrKind::Declare(_)
            | InstrKind::Retire(_)
            | InstrKind::Marker(_)
            | InstrKind::Unsupported(_) => None,
        }
    }
}

impl Terminator {
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        match *self {
            Terminator::Goto(next) => smallvec![next],
            Terminator::Branch { then, otherwise, .. } => smallvec![then, otherwise],
            Terminator::Return(_) | Terminator::Halt => smallvec![],
        }
    }

    pub fn successors_mut(&mut self) -> SmallVec<[&mut BlockId; 2]> {
        match self {
            Terminator::Goto(next) => smallvec![next],
            Terminator::Branch { then, otherwise, .. } => smallvec![then, otherwise],
            Terminator::Return(_) | Terminator::Halt => smallvec![],
        }
    }

    /// The condition, or the returned value.
    pub fn operand(&self) -> Option<&Expr> {
        match self {
            Terminator::Branch { condition, .. } => Some(condition),
            Terminator::Return(value) => value.as_ref(),
            Terminator::Goto(_) | Terminator::Halt => None,
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut Expr> {
        match self {
            Terminator::Branch { condition, .. } => Some(condition),
            Terminator::Return(value) => value.as_mut(),
            Terminator::Goto(_) | Terminator::Halt => None,
        }
    }
}

impl Block {
    /// Visits the expressions that its instructions and its terminator evaluate.
    pub fn for_each_operand<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.instrs.iter().for_each(|instr| instr.for_each_operand(visit));
        self.terminator.operand().into_iter().for_each(visit);
    }

    pub fn for_each_operand_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.instrs.iter_mut().for_each(|instr| instr.for_each_operand_mut(visit));
        self.terminator.operand_mut().into_iter().for_each(visit);
    }
}
