//! Translates a function's blocks into operations on registers.
//!
//! The commonest operators on `int` and `double` get operations of their own. All others go through
//! [`ops`](presv_ir::ops), which is what they all mean.

use presv_ir::{
    Base, BinaryOp, BlockId, Body, Callee, ConstructId, ConstructKind, Expr, ExprKind, FunctionId, InstrKind,
    Place, Pointer, Scalar, Step, Terminator, Trap, Type, UnaryOp, Value, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::ALIGNMENT;
use super::code::{CallSite, Formula, Home, Op, Register, Routine, Source};
use super::eval::open_step;
use super::operands::{FUNCTIONS, to_register};
use super::{Code, Stop, Taint, read_before_written};

impl Code<'_> {
    #[inline]
    pub(super) fn routine(&self, function: FunctionId) -> &Routine {
        self.routines[function.index()].get_or_init(|| routine(self, function))
    }
}

fn routine(code: &Code, function: FunctionId) -> Routine {
    let function = &code.program()[function];
    let source = Source { block: Body::ENTRY, index: 0, place: None };
    let mut compiler = Compiler {
        code,
        routine: Routine::default(),
        in_memory: FxHashSet::default(),
        constants: FxHashMap::default(),
        scratch_used: 0,
        labels: Vec::new(),
        source,
    };
    match &function.body {
        Some(body) if !body.blocks.is_empty() => compiler.body(body, &function.parameters),
        _ => compiler.emit(Op::Stop(Stop::Unsupported)),
    }
    let mut routine = compiler.routine;
    if code.settings.taints {
        routine.taints = vec![Taint::NONE; routine.registers.len()];
        for home in routine.homes.values() {
            if let Home::Value(register) = *home {
                routine.taints[register as usize] = Taint::OUTSIDE;
            }
        }
    }
    routine
}

struct Compiler<'a, 'p> {
    code: &'a Code<'p>,
    routine: Routine,
    in_memory: FxHashSet<VarId>,
    constants: FxHashMap<u64, Register>,
    scratch_used: usize,
    /// The operation that each label stands before. The first labels are the blocks.
    labels: Vec<u32>,
    source: Source,
}

/// `base[index]`, in units of `ty`.
struct Cell<'p> {
    base: Register,
    index: Register,
    ty: &'p Type,
}

impl<'p> Compiler<'_, 'p> {
    fn body(&mut self, body: &'p Body, parameters: &[VarId]) {
        if !self.code.settings.taints {
            let unwritten = read_before_written(body, |_| false);
            self.in_memory.extend(unwritten.into_iter().filter(|var| !parameters.contains(var)));
        }
        for block in &body.blocks {
            block.for_each_operand(&mut |operand| {
                operand.walk(&mut |expr| {
                    if let ExprKind::Address(place) = &expr.kind {
                        self.in_memory.extend(place.root());
                    }
                });
            });
        }
        for &var in parameters {
            self.place_variable(var, self.code.program()[var].ty.is_array());
        }
        for &var in &body.locals {
            self.home(var);
        }
        self.labels = vec![0; body.blocks.len()];
        for (id, block) in body.block_ids().zip(&body.blocks) {
            self.bind(id.0);
            for (index, instr) in block.instrs.iter().enumerate() {
                self.start(id, index);
                self.instr(&instr.kind, body);
            }
            self.start(id, block.instrs.len());
            self.terminator(&block.terminator);
        }
        let resolve = |label: &mut u32| *label = self.labels[*label as usize];
        for op in &mut self.routine.ops {
            match op {
                Op::Jump(target) => resolve(target),
                Op::IfTrue(_, yes, no) | Op::IfLess(_, _, yes, no) | Op::IfEqual(_, _, yes, no) => {
                    [yes, no].into_iter().for_each(resolve);
                }
                _ => {}
            }
        }
        self.routine.block_starts = self.labels[..body.blocks.len()].to_vec();
    }

    fn start(&mut self, block: BlockId, index: usize) {
        self.source = Source { block, index: index as u32, place: None };
        self.scratch_used = 0;
    }

    /// Every instruction gets at least one operation, so that a thread can stand at it.
    fn instr(&mut self, instr: &'p InstrKind, body: &Body) {
        let program = self.code.program();
        let (scalars_only, is_ivdep) =
            (self.code.settings.scalars_only, |id: ConstructId| body[id].kind == ConstructKind::Ivdep);
        match instr {
            InstrKind::Assign { place, .. } if scalars_only && place.as_var().is_none() => {
                self.emit(Op::Nothing)
            }
            InstrKind::Marker(marker) if scalars_only && marker.construct().is_some_and(is_ivdep) => {
                self.emit(Op::Nothing)
            }
            InstrKind::Assign { place, value } => match place.as_var().map(|var| self.home(var)) {
                Some(Home::Value(register)) => self.value_into(value, register),
                _ => {
                    let (ty, value) = (value.ty, self.value(value));
                    let Cell { base, index, .. } = self.cell(place, true);
                    self.emit_at(Op::Store { ty, value, base, index }, place);
                }
            },
            InstrKind::Call { result, callee, arguments } => {
                let callee = match callee {
                    Callee::Function(id) => self.pointer(Pointer { object: FUNCTIONS, offset: id.0.into() }),
                    Callee::Pointer(pointer) => self.value(pointer),
                };
                let arguments =
                    arguments.iter().map(|argument| (self.value(argument), argument.ty)).collect();
                let kept = result.and_then(|var| Some((self.home(var), program[var].ty.scalar()?)));
                let result = kept.map(|(home, ty)| match home {
                    Home::Value(register) => (register, ty),
                    Home::Address(_) => (self.scratch(), ty),
                });
                self.routine.calls.push(CallSite { callee, arguments, result });
                self.emit(Op::Call(self.routine.calls.len() as u32 - 1));
                if let (Some((Home::Address(base), _)), Some((value, ty))) = (kept, result) {
                    let index = self.constant(0);
                    self.emit(Op::Store { ty, value, base, index });
                }
            }
            InstrKind::Declare(var) => {
                let mut has_extents = false;
                program[*var].ty.for_each_extent(&mut |_| has_extents = true);
                let plain =
                    matches!(self.home(*var), Home::Value(_)) && !has_extents && !self.code.settings.taints;
                self.emit(if plain || program[*var].is_static() { Op::Nothing } else { Op::Declare(*var) });
            }
            InstrKind::Retire(var) => {
                let is_kept = self.code.settings.observed.contains(var) || program[*var].is_static();
                self.emit(if is_kept { Op::Nothing } else { Op::Retire(*var) });
            }
            InstrKind::Marker(marker) => {
                let reductions = marker.construct().map_or(&[][..], |id| &body[id].reductions);
                reductions.iter().for_each(|reduction| _ = self.home(reduction.var));
                self.emit(Op::Marker(*marker, !reductions.is_empty()));
            }
            InstrKind::Unsupported(_) => self.emit(Op::Stop(Stop::Unsupported)),
        }
    }

    fn terminator(&mut self, terminator: &'p Terminator) {
        match terminator {
            Terminator::Goto(next) => self.emit(Op::Jump(next.0)),
            Terminator::Branch { condition, then, otherwise } => self.branch(condition, then.0, otherwise.0),
            Terminator::Return(value) => {
                let value = value.as_ref().map(|value| (self.value(value), value.ty));
                self.emit(Op::Return(value));
            }
            Terminator::Halt => self.emit(Op::Stop(Stop::Abort)),
        }
    }

    fn branch(&mut self, condition: &'p Expr, yes: u32, no: u32) {
        use BinaryOp::*;
        match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => self.branch(operand, no, yes),
            ExprKind::Binary(op @ (And | Or), left, right) => {
                let second = self.label();
                if *op == And {
                    self.branch(left, second, no)
                } else {
                    self.branch(left, yes, second)
                }
                self.bind(second);
                self.branch(right, yes, no);
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() && Scalar::LONG.holds(left.ty) => {
                let (left, right) = (self.value(left), self.value(right));
                self.emit(match op {
                    Lt => Op::IfLess(left, right, yes, no),
                    Ge => Op::IfLess(left, right, no, yes),
                    Gt => Op::IfLess(right, left, yes, no),
                    Le => Op::IfLess(right, left, no, yes),
                    Eq => Op::IfEqual(left, right, yes, no),
                    _ => Op::IfEqual(left, right, no, yes),
                });
            }
            _ => {
                let mut truth = self.value(condition);
                if condition.ty.is_floating() {
                    let (operand, result) = (truth, self.scratch());
                    self.emit(Op::Cast { from: condition.ty, to: Scalar::Bool, result, operand });
                    truth = result;
                }
                self.emit(Op::IfTrue(truth, yes, no));
            }
        }
    }

    /// A register that holds the value, until the end of the instruction.
    fn value(&mut self, expr: &'p Expr) -> Register {
        self.held(expr).unwrap_or_else(|| {
            let result = self.scratch();
            let used = self.scratch_used;
            self.value_into(expr, result);
            self.scratch_used = used;
            result
        })
    }

    /// The register of a value that needs no operation.
    fn held(&mut self, expr: &'p Expr) -> Option<Register> {
        match &expr.kind {
            ExprKind::Const(value) => Some(self.constant(to_register(*value).ok()?)),
            ExprKind::Function(_) | ExprKind::Text(_) => Some(self.pointer(self.code.literal(expr)?)),
            ExprKind::Cast(operand) if expr.ty.holds(operand.ty) => self.held(operand),
            ExprKind::Load(place) => match self.home(place.as_var()?) {
                Home::Value(register) => Some(register),
                Home::Address(_) => None,
            },
            _ => None,
        }
    }

    /// Only the last operation on each path writes `result`, so the expression may read it.
    fn value_into(&mut self, expr: &'p Expr, result: Register) {
        if let Some(register) = self.held(expr) {
            return self.emit(Op::Move(result, register));
        }
        let op = match &expr.kind {
            ExprKind::Const(_) | ExprKind::Function(_) | ExprKind::Text(_) => NOT_MODELLED,
            ExprKind::Load(place) => {
                let Cell { base, index, .. } = self.cell(place, true);
                return self.emit_at(Op::Load { ty: expr.ty, result, base, index }, place);
            }
            ExprKind::Address(place) => {
                let cell = self.cell(place, false);
                Op::Move(result, self.address(cell))
            }
            ExprKind::Unary(UnaryOp::Neg, operand) if expr.ty == Scalar::INT => {
                Op::SubInt(result, self.constant(0), self.value(operand))
            }
            ExprKind::Unary(op, operand) => Op::Unary(*op, operand.ty, result, self.value(operand)),
            ExprKind::Cast(operand) if expr.ty.holds(operand.ty) => return self.value_into(operand, result),
            ExprKind::Cast(operand) => {
                let (from, to, operand) = (operand.ty, expr.ty, self.value(operand));
                if self.code.settings.traps_wrapping && from.is_integer() && matches!(to, Scalar::Int { .. })
                {
                    let zero = self.constant(0);
                    self.emit(Op::Fits(BinaryOp::Add, from, to, operand, zero));
                }
                Op::Cast { from, to, result, operand }
            }
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => return self.choose(expr, None, result),
            ExprKind::Select(condition, then, otherwise) => {
                return self.choose(condition, Some([then, otherwise]), result);
            }
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, result),
            ExprKind::Distance(to, from, _) => Op::Distance(result, self.value(to), self.value(from)),
            ExprKind::Math(name, operands) => {
                let operands = operands.iter().map(|operand| (self.value(operand), operand.ty)).collect();
                self.routine.formulas.push(Formula { name: name.clone(), operands, result: expr.ty });
                Op::Math(result, self.routine.formulas.len() as u32 - 1)
            }
        };
        self.emit(op);
    }

    /// One of two values, or else the truth of the condition.
    fn choose(&mut self, condition: &'p Expr, values: Option<[&'p Expr; 2]>, result: Register) {
        let (starts, end) = ([self.label(), self.label()], self.label());
        self.branch(condition, starts[0], starts[1]);
        for side in 0..2 {
            self.bind(starts[side]);
            match values {
                Some(values) => self.value_into(values[side], result),
                None => {
                    let truth = self.constant(1 - side as u64);
                    self.emit(Op::Move(result, truth));
                }
            }
            self.emit(Op::Jump(end));
        }
        self.bind(end);
    }

    fn binary(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr, result: Register) -> Op {
        use BinaryOp::*;
        let divisor =
            right.as_integer().and_then(|value| i32::try_from(value).ok()).filter(|&value| value > 0);
        // A test of alignment reads only low bits, and those of a pointer's register are its address's.
        let period =
            right.as_integer().map(|value| value + i128::from(op == BitAnd)).filter(|&value| value > 0);
        // A run that is to stand for all runs cannot choose where its objects lie.
        let a = match address_in(left).filter(|_| !self.code.settings.taints) {
            Some(pointer)
                if matches!(op, Rem | BitAnd) && period.is_some_and(|period| ALIGNMENT % period == 0) =>
            {
                let (pointer, mask, low) =
                    (self.value(pointer), self.constant(ALIGNMENT as u64 - 1), self.scratch());
                self.emit(Op::Binary(BitAnd, Scalar::LONG, low, pointer, mask));
                low
            }
            _ => self.value(left),
        };
        let (ty, b) = (left.ty, self.value(right));
        if self.code.settings.traps_wrapping && ty.is_integer() && matches!(op, Add | Sub | Mul) {
            self.emit(Op::Fits(op, ty, ty, a, b));
        }
        match (op, ty, divisor) {
            (Add, Scalar::INT, _) => Op::AddInt(result, a, b),
            (Sub, Scalar::INT, _) => Op::SubInt(result, a, b),
            (Mul, Scalar::INT, _) => Op::MulInt(result, a, b),
            (Add, Scalar::Double, _) => Op::AddDouble(result, a, b),
            (Sub, Scalar::Double, _) => Op::SubDouble(result, a, b),
            (Mul, Scalar::Double, _) => Op::MulDouble(result, a, b),
            (Div, Scalar::Double, _) => Op::DivDouble(result, a, b),
            (Min, ..) if Scalar::LONG.holds(ty) => Op::Min(result, a, b),
            (Max, ..) if Scalar::LONG.holds(ty) => Op::Max(result, a, b),
            (Div | Rem | FloorDiv | CeilDiv, _, Some(by)) if Scalar::LONG.holds(ty) => {
                Op::Divide(op, result, a, by)
            }
            _ => Op::Binary(op, ty, result, a, b),
        }
    }

    /// Finds a place. An address is not `checked`, as it may lie past the end of its array.
    fn cell(&mut self, place: &'p Place, checked: bool) -> Cell<'p> {
        let (program, zero) = (self.code.program(), self.constant(0));
        let checked = checked && !self.code.settings.flat_arrays;
        let (mut cell, path) = match (&place.base, &place.path[..]) {
            (Base::Var(var), path) => {
                let (Home::Address(base) | Home::Value(base)) = self.home(*var);
                (Cell { base, index: zero, ty: &program[*var].ty }, path)
            }
            (Base::Pointee { pointer, element }, [Step::Index(first), path @ ..]) => {
                (Cell { base: self.value(pointer), index: self.value(first), ty: element }, path)
            }
            (Base::Pointee { element, .. }, _) => {
                self.emit(NOT_MODELLED);
                (Cell { base: zero, index: zero, ty: element }, &[][..])
            }
        };
        let open = open_step(program, place);
        for (position, step) in (place.path.len() - path.len()..).zip(path) {
            cell = match (cell.ty, step) {
                (Type::Array { element, extent: Some(extent) }, Step::Index(index)) => {
                    let index = self.value(index);
                    let extent = if open == Some(position) {
                        self.constant(i64::MAX as u64)
                    } else {
                        self.value(extent)
                    };
                    let result = self.scratch();
                    self.emit_at(Op::Subscript { result, outer: cell.index, index, extent, checked }, place);
                    Cell { index: result, ty: element, ..cell }
                }
                (Type::Array { element, extent: None }, Step::Index(index)) => {
                    let (base, index) = (self.address(cell), self.value(index));
                    // A struct's last array has no end, but it has a start.
                    if checked && matches!(place.path[..position], [.., Step::Field(_)]) {
                        let (result, extent) = (self.scratch(), self.constant(i64::MAX as u64));
                        self.emit_at(Op::Subscript { result, outer: zero, index, extent, checked }, place);
                    }
                    Cell { base, index, ty: element }
                }
                (Type::Struct(id), &Step::Field(field)) if program.structs[id.index()].size.is_some() => {
                    let field = &program.structs[id.index()].fields[field as usize];
                    let (base, index, scale) =
                        (self.address(cell), self.constant(field.offset), self.constant(1));
                    let result = self.scratch();
                    self.emit(Op::Offset { result, base, index, scale });
                    Cell { base: result, index: zero, ty: &field.ty }
                }
                _ => {
                    self.emit(NOT_MODELLED);
                    cell
                }
            };
        }
        cell
    }

    fn address(&mut self, Cell { base, mut index, mut ty }: Cell<'p>) -> Register {
        let zero = self.constant(0);
        if index == zero {
            return base;
        }
        let result = self.scratch();
        while let Type::Array { element, extent: Some(extent) } = ty {
            let extent = self.value(extent);
            self.emit(Op::Subscript { result, outer: index, index: zero, extent, checked: false });
            (index, ty) = (result, element);
        }
        let scale = ty.size(self.code.program()).map(|size| self.constant(size));
        self.emit(scale.map_or(NOT_MODELLED, |scale| Op::Offset { result, base, index, scale }));
        result
    }

    fn home(&mut self, var: VarId) -> Home {
        match (self.routine.homes.get(&var), self.code.address(var)) {
            (Some(home), _) => *home,
            (None, Some(address)) => Home::Address(self.pointer(address)),
            (None, None) => self.place_variable(var, false),
        }
    }

    fn place_variable(&mut self, var: VarId, by_reference: bool) -> Home {
        let is_scalar = self.code.program()[var].ty.scalar().is_some();
        let in_memory = self.in_memory.contains(&var) || self.code.settings.in_memory.contains(&var);
        let register = self.register(0);
        let home = if is_scalar && !in_memory { Home::Value(register) } else { Home::Address(register) };
        if matches!(home, Home::Address(_)) && !by_reference {
            self.routine.objects.push(var);
        }
        self.routine.homes.insert(var, home);
        home
    }

    fn register(&mut self, content: u64) -> Register {
        self.routine.registers.push(content);
        self.routine.registers.len() as Register - 1
    }

    fn constant(&mut self, bits: u64) -> Register {
        self.constants.get(&bits).copied().unwrap_or_else(|| {
            let register = self.register(bits);
            self.constants.insert(bits, register);
            register
        })
    }

    fn pointer(&mut self, pointer: Pointer) -> Register {
        self.constant(to_register(Value::Pointer(pointer)).unwrap_or_default())
    }

    fn scratch(&mut self) -> Register {
        if self.scratch_used == self.routine.scratch.len() {
            let register = self.register(0);
            self.routine.scratch.push(register);
        }
        self.scratch_used += 1;
        self.routine.scratch[self.scratch_used - 1]
    }

    fn label(&mut self) -> u32 {
        self.labels.push(0);
        self.labels.len() as u32 - 1
    }

    fn bind(&mut self, label: u32) {
        self.labels[label as usize] = self.routine.ops.len() as u32;
    }

    fn emit(&mut self, op: Op) {
        self.routine.ops.push(op);
        self.routine.sources.push(self.source);
    }

    fn emit_at(&mut self, op: Op, place: &'p Place) {
        self.routine.ops.push(op);
        self.routine.sources.push(Source { place: Some(std::ptr::from_ref(place).addr()), ..self.source });
    }
}

/// The pointer that an expression converts to a 64-bit integer.
fn address_in(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Cast(operand) if expr.ty.is_integer() && expr.ty.size() == 8 => {
            if operand.ty == Scalar::Pointer { Some(operand) } else { address_in(operand) }
        }
        _ => None,
    }
}

const NOT_MODELLED: Op = Op::Stop(Stop::Trap(Trap::NotModelled));
