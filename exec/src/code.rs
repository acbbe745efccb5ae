//! A program as operations on registers. Each function is translated when it is first called.

use std::cell::OnceCell;
use std::sync::Arc;

use indexmap::IndexSet;
use presv_ir::{
    BinaryOp, BlockId, Expr, ExprKind, FunctionId, Instr, InstrKind, Marker, Place, Pointer, Program, Scalar,
    Span, Trap, UnaryOp, Value, VarId,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::memory::moved;
use super::operands::{FUNCTIONS, decode};
use super::{Memory, Origin, Position, Site, Stop, Store, Taint, address, evaluate, size_of};

/// A program that is ready to run.
#[derive(Debug)]
pub struct Code<'p> {
    program: &'p Program,
    pub(super) settings: Settings,
    pub(super) routines: Vec<OnceCell<Routine>>,
    /// The objects after [`FUNCTIONS`]: the static variables, and then the string literals.
    statics: IndexSet<VarId, FxBuildHasher>,
    texts: OnceCell<IndexSet<Arc<[u8]>, FxBuildHasher>>,
}

/// Choices that are fixed for all runs of a [`Code`].
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Locals and parameters to keep in memory, where a host sees their accesses and threads can
    /// share them. Those whose address is taken, or that may be read unwritten, are there anyway.
    pub in_memory: FxHashSet<VarId>,
    /// Those of them that outlive their blocks, since the host looks at them after the run.
    pub observed: FxHashSet<VarId>,
    /// Skip reduction clauses. Otherwise they run as GCC's code does on one thread: the construct
    /// starts from the operator's identity, and the old value is combined with its result.
    pub skip_reductions: bool,
    /// Let a subscript leave its own extent, as long as the access stays within its object.
    pub flat_arrays: bool,
    /// Skip the assignments to cells, and the markers of `ivdep`. Where nothing else reads a cell, the
    /// scalars still take their true values.
    pub scalars_only: bool,
    /// Treat unsigned arithmetic and integer conversions that wrap as overflow.
    pub traps_wrapping: bool,
    /// [`Thread::step`](super::Thread::step) follows each value's [`Taint`]. A scalar that nothing has
    /// written is then tainted, and can stay in a register.
    pub taints: bool,
}

pub(super) type Register = u32;

/// The first register of an operation that gives a value receives it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Op {
    Move(Register, Register),
    AddInt(Register, Register, Register),
    SubInt(Register, Register, Register),
    MulInt(Register, Register, Register),
    AddDouble(Register, Register, Register),
    SubDouble(Register, Register, Register),
    MulDouble(Register, Register, Register),
    DivDouble(Register, Register, Register),
    Min(Register, Register, Register),
    Max(Register, Register, Register),
    /// Division by a positive constant, rounded as the operator says.
    Divide(BinaryOp, Register, Register, i32),
    Unary(UnaryOp, Scalar, Register, Register),
    Binary(BinaryOp, Scalar, Register, Register, Register),
    Cast {
        from: Scalar,
        to: Scalar,
        result: Register,
        operand: Register,
    },
    /// Traps unless the exact result of the operator, on operands of the first type, is of the second.
    Fits(BinaryOp, Scalar, Scalar, Register, Register),
    Distance(Register, Register, Register),
    /// Applies an entry of [`Routine::formulas`].
    Math(Register, u32),
    /// `outer * extent + index`, which traps when `checked` and the index is outside the extent.
    Subscript {
        result: Register,
        outer: Register,
        index: Register,
        extent: Register,
        checked: bool,
    },
    /// A pointer moved by `index * scale` bytes.
    Offset {
        result: Register,
        base: Register,
        index: Register,
        scale: Register,
    },
    /// These two access `base[index]`.
    Load {
        ty: Scalar,
        result: Register,
        base: Register,
        index: Register,
    },
    Store {
        ty: Scalar,
        value: Register,
        base: Register,
        index: Register,
    },
    Jump(u32),
    /// These three go to the first target if their test holds, and else to the second.
    IfTrue(Register, u32, u32),
    IfLess(Register, Register, u32, u32),
    IfEqual(Register, Register, u32, u32),
    /// The flag tells whether its construct has reductions.
    Marker(Marker, bool),
    /// Declares a variable whose storage or extents need attention.
    Declare(VarId),
    Retire(VarId),
    /// Makes an entry of [`Routine::calls`].
    Call(u32),
    Return(Option<(Register, Scalar)>),
    Stop(Stop),
    Nothing,
}

/// One function.
#[derive(Debug, Default)]
pub(super) struct Routine {
    pub(super) ops: Vec<Op>,
    /// For each operation.
    pub(super) sources: Vec<Source>,
    /// For each block, its first operation.
    pub(super) block_starts: Vec<u32>,
    /// What the registers of a new frame hold.
    pub(super) registers: Vec<u64>,
    /// Their taints; empty unless those are followed.
    pub(super) taints: Vec<Taint>,
    /// The registers that hold nothing between instructions.
    pub(super) scratch: Vec<Register>,
    pub(super) homes: FxHashMap<VarId, Home>,
    /// The variables that get an object of their own in each frame.
    pub(super) objects: Vec<VarId>,
    pub(super) calls: Vec<CallSite>,
    pub(super) formulas: Vec<Formula>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub(super) block: BlockId,
    pub(super) index: u32,
    /// The address of the accessed place within the program, which only serves to find it again.
    pub(super) place: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    Value(Register),
    /// The register points to the variable.
    Address(Register),
}

#[derive(Debug)]
pub(super) struct Formula {
    pub(super) name: Arc<str>,
    pub(super) operands: Vec<(Register, Scalar)>,
    pub(super) result: Scalar,
}

#[derive(Debug)]
pub(super) struct CallSite {
    /// A register that points to the function.
    pub(super) callee: Register,
    pub(super) arguments: Vec<(Register, Scalar)>,
    pub(super) result: Option<(Register, Scalar)>,
}

impl<'p> Code<'p> {
    pub fn new(program: &'p Program) -> Code<'p> {
        Code::with(program, Settings::default())
    }

    pub fn with(program: &'p Program, settings: Settings) -> Code<'p> {
        let statics = program.var_ids().filter(|&var| program[var].is_static()).collect();
        let routines = program.functions.iter().map(|_| OnceCell::new()).collect();
        Code { program, settings, routines, statics, texts: OnceCell::new() }
    }

    pub fn program(&self) -> &'p Program {
        self.program
    }

    /// The memory before `main` starts.
    pub fn memory(&self) -> Result<Memory, Stop> {
        self.memory_with(&[], |_| false)
    }

    /// The static variables, where the `given` scalars (size macros among them) have those values,
    /// the `open` ones have none yet, and the others are as before `main` starts.
    pub fn memory_with(
        &self,
        given: &[(VarId, Value)],
        open: impl Fn(VarId) -> bool,
    ) -> Result<Memory, Stop> {
        let (program, mut memory) = (self.program, Memory::new());
        let mut constants = Constants { code: self, given };
        let is_open = |var| open(var) || given.iter().any(|&(other, _)| other == var);
        for &var in &self.statics {
            let size = match size_of(program, &program[var].ty, &mut constants) {
                Err(Trap::NotModelled) => Some(0),
                size => size?,
            };
            memory.allocate(size.unwrap_or(Memory::UNBOUNDED), Origin::Variable(var), !is_open(var))?;
        }
        for text in self.texts() {
            let start = memory.allocate(text.len() as u64 + 1, Origin::Text, true)?;
            for (at, &byte) in text.iter().enumerate() {
                memory.store(moved(start, at as i64), Scalar::CHAR, Value::Int(byte.into()))?;
            }
            memory.protect(start.object);
        }
        for &var in self.statics.iter().filter(|&&var| !is_open(var)) {
            for (path, value) in &program[var].initialiser {
                let place = Place { path: path.clone(), ..Place::var(var, Span::default()) };
                let at = address(program, &place, &mut constants)?;
                memory.store(at, value.ty, evaluate(value, &mut constants)?)?;
            }
            if let Some(start) = self.address(var).filter(|_| program[var].constant) {
                memory.protect(start.object);
            }
        }
        for &(var, value) in given {
            if let Some((at, ty)) = self.address(var).zip(program[var].ty.scalar()) {
                memory.provide(at, ty, value)?;
            }
        }
        Ok(memory)
    }

    /// Where a static variable lies.
    pub fn address(&self, var: VarId) -> Option<Pointer> {
        Some(Pointer { object: FUNCTIONS + 1 + self.statics.get_index_of(&var)? as u32, offset: 0 })
    }

    /// The function that a pointer points to.
    pub fn function_at(&self, pointer: Pointer) -> Option<FunctionId> {
        let index = usize::try_from(pointer.offset).ok().filter(|&index| index < self.routines.len());
        index.filter(|_| pointer.object == FUNCTIONS).map(FunctionId::new)
    }

    /// The bytes of an object that is a string literal.
    pub fn text(&self, object: u32) -> Option<&[u8]> {
        let index = (object as usize).checked_sub(FUNCTIONS as usize + 1 + self.statics.len())?;
        self.texts().get_index(index).map(|text| &**text)
    }

    pub fn position(&self, site: Site) -> Position {
        let Source { block, index, .. } = self.routine(site.function).sources[site.op as usize];
        Position { function: site.function, block, index: index as usize }
    }

    /// The instruction that a site is part of, unless that is a terminator.
    pub fn instr(&self, site: Site) -> Option<&'p Instr> {
        let Position { function, block, index } = self.position(site);
        self.program[function].body.as_ref()?.blocks.get(block.index())?.instrs.get(index)
    }

    /// The place that is accessed at a site.
    pub fn place(&self, site: Site) -> Option<&'p Place> {
        let Source { block, index, place } = self.routine(site.function).sources[site.op as usize];
        let (wanted, block) = (place?, &self.program[site.function].body.as_ref()?[block]);
        let mut found = None;
        let mut consider = |place: &'p Place| {
            found = found.or((std::ptr::from_ref(place).addr() == wanted).then_some(place))
        };
        let instr = block.instrs.get(index as usize);
        if let Some(Instr { kind: InstrKind::Assign { place, .. }, .. }) = instr {
            consider(place);
        }
        let mut search = |operand: &'p Expr| operand.for_each_load(&mut consider);
        match instr {
            Some(instr) => instr.for_each_operand(&mut search),
            None => block.terminator.operand().into_iter().for_each(search),
        }
        found
    }

    /// The source of a site's place, or else of its instruction or terminator.
    pub fn span(&self, site: Site) -> Span {
        let function = &self.program[site.function];
        let block =
            function.body.as_ref().and_then(|body| body.blocks.get(self.position(site).block.index()));
        let spans = [self.place(site).map(|place| place.span), self.instr(site).map(|instr| instr.span)];
        let mut spans = spans.into_iter().chain([block.map(|block| block.terminator_span)]).flatten();
        spans.find(|span| span.end > span.start).unwrap_or(function.span)
    }

    fn texts(&self) -> &IndexSet<Arc<[u8]>, FxBuildHasher> {
        self.texts.get_or_init(|| {
            let mut texts = IndexSet::default();
            let mut collect = |operand: &Expr| {
                operand.walk(&mut |expr| {
                    if let ExprKind::Text(text) = &expr.kind {
                        texts.insert(text.clone());
                    }
                });
            };
            let bodies = self.program.functions.iter().filter_map(|function| function.body.as_ref());
            bodies.flat_map(|body| &body.blocks).for_each(|block| block.for_each_operand(&mut collect));
            self.program
                .variables
                .iter()
                .flat_map(|var| &var.initialiser)
                .for_each(|(_, value)| collect(value));
            texts
        })
    }

    pub(super) fn function_in(&self, register: u64) -> Option<FunctionId> {
        self.function_at(decode(register))
    }

    /// The value of a `Function` or a `Text`.
    pub(super) fn literal(&self, expr: &Expr) -> Option<Pointer> {
        match &expr.kind {
            ExprKind::Function(id) => Some(Pointer { object: FUNCTIONS, offset: id.0.into() }),
            ExprKind::Text(text) => {
                let index = self.statics.len() + self.texts().get_index_of(text)?;
                Some(Pointer { object: FUNCTIONS + 1 + index as u32, offset: 0 })
            }
            _ => None,
        }
    }
}

/// What the extents and initialisers of static variables may read.
struct Constants<'a, 'p> {
    code: &'a Code<'p>,
    given: &'a [(VarId, Value)],
}

impl Store for Constants<'_, '_> {
    type Error = Trap;

    fn load(&mut self, place: &Place, _: &[i64], _: Scalar) -> Result<Value, Trap> {
        let found = self.given.iter().find(|&&(var, _)| place.as_var() == Some(var));
        found.map(|&(_, value)| value).ok_or(Trap::NotModelled)
    }

    fn variable(&mut self, var: VarId) -> Result<Pointer, Trap> {
        self.code.address(var).ok_or(Trap::NotModelled)
    }

    fn pointer(&mut self, expr: &Expr) -> Result<Value, Trap> {
        match &expr.kind {
            ExprKind::Address(place) => address(self.code.program, place, self).map(Value::Pointer),
            _ => self.code.literal(expr).map(Value::Pointer).ok_or(Trap::NotModelled),
        }
    }
}
