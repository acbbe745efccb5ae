//! A stack of frames, and the operations that make and end them.

use presv_ir::{BlockId, Expr, ExprKind, FunctionId, Place, Pointer, Scalar, Trap, Type, Value, VarId};
use smallvec::SmallVec;

use super::code::{CallSite, Home, Op};
use super::execute::{ONE_INSTRUCTION, execute, starts_instruction};
use super::frame::{Frame, convert};
use super::operands::{decode, from_register, to_register};
use super::{
    Access, Call, Code, Datum, Host, Memory, Origin, Position, Reply, Site, Stop, Store, Taint, Use, address,
    evaluate, locate, size_of,
};

/// The most registers in all frames of a thread, which bounds the depth of recursion.
const MOST_REGISTERS: usize = 4 << 20;
const MOST_FRAMES: usize = 20_000;

/// One flow of control. After it has returned, the variables of its first function can still be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub(super) top: Frame,
    pub(super) callers: Vec<Frame>,
    registers: usize,
}

/// What a step did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Ran,
    /// The host blocked a call. The thread is where it was.
    Blocked,
    /// The thread's first function has returned this.
    Returned(Option<Value>),
}

impl Thread {
    /// A thread at the start of `function`. An array parameter takes a pointer to its first cell.
    pub fn new(
        code: &Code,
        memory: &mut Memory,
        function: FunctionId,
        arguments: &[Value],
    ) -> Result<Thread, Stop> {
        let mut thread = Thread::of(Frame::new(code, function));
        thread.enter(code, memory, &mut (), arguments, &[])?;
        Ok(thread)
    }

    pub(super) fn of(top: Frame) -> Thread {
        Thread { registers: top.registers.len(), top, callers: Vec::new() }
    }

    /// Ends the lives of the thread's own locals.
    pub fn release(self, memory: &mut Memory) {
        self.owned().for_each(|object| memory.release(object));
    }

    /// The objects of the locals in all its frames.
    pub fn owned(&self) -> impl Iterator<Item = u32> {
        self.callers.iter().chain([&self.top]).flat_map(|frame| &frame.owned).copied()
    }

    /// Runs one instruction or terminator. A call to a function with a body only enters it.
    pub fn step<H: Host>(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
    ) -> Result<Progress, Stop> {
        let (start, mut fuel) = (self.top.at, 0);
        let progress = loop {
            let routine = code.routine(self.top.function);
            let left = if code.settings.taints {
                self.execute_with_taints(code, memory, host)?
            } else {
                execute::<H, ONE_INSTRUCTION>(routine, &mut self.top, memory, host, &mut fuel)?
            };
            let Some(op) = left else { break Progress::Ran };
            match self.perform(op, code, memory, host, &mut fuel)? {
                // Storing a call's result is part of the step that returns it.
                Progress::Ran
                    if !starts_instruction(code.routine(self.top.function), self.top.at as usize) => {}
                Progress::Ran => break Progress::Ran,
                other => {
                    self.top.at = start;
                    break other;
                }
            }
        };
        code.routine(self.top.function).scratch.iter().for_each(|&register| self.top.forget(register));
        Ok(progress)
    }

    /// The operation that comes next, or that stopped the thread.
    pub fn site(&self) -> Site {
        Site { function: self.top.function, op: self.top.at }
    }

    /// The instruction that comes next, or that stopped the thread.
    pub fn position(&self, code: &Code) -> Position {
        code.position(self.site())
    }

    /// The calls that have not returned yet, outermost first.
    pub fn callers(&self) -> impl DoubleEndedIterator<Item = Site> + ExactSizeIterator {
        self.callers.iter().map(|frame| Site { function: frame.function, op: frame.at })
    }

    /// Moves to an instruction of the innermost function, or to a terminator.
    pub fn jump(&mut self, code: &Code, block: BlockId, index: usize) {
        let routine = code.routine(self.top.function);
        let start = routine.block_starts[block.index()] as usize;
        let before =
            routine.sources[start..].partition_point(|at| (at.block, at.index as usize) < (block, index));
        self.top.at = (start + before).min(routine.ops.len() - 1) as u32;
    }

    /// Where a static variable or one of the innermost function lies, unless it is in a register.
    pub fn address(&self, code: &Code, var: VarId) -> Option<Pointer> {
        match code.routine(self.top.function).homes.get(&var) {
            Some(&Home::Address(register)) => Some(decode(self.top.registers[register as usize])),
            _ => code.address(var),
        }
    }

    /// The value of a static scalar or of one of the innermost function, if it has one. A variable
    /// in a register always has.
    pub fn value(&self, code: &Code, memory: &Memory, var: VarId) -> Option<Value> {
        let ty = code.program()[var].ty.scalar()?;
        match code.routine(self.top.function).homes.get(&var) {
            Some(&Home::Value(register)) => Some(from_register(self.top.registers[register as usize], ty)),
            _ => memory.peek(self.address(code, var)?, ty),
        }
    }

    /// Assigns a static scalar or one of the innermost function.
    pub fn set(&mut self, code: &Code, memory: &mut Memory, var: VarId, value: Value) -> Result<(), Stop> {
        if let Some(&Home::Value(register)) = code.routine(self.top.function).homes.get(&var) {
            self.top.registers[register as usize] = to_register(value)?;
            return Ok(());
        }
        let (at, ty) =
            self.address(code, var).zip(code.program()[var].ty.scalar()).ok_or(Trap::NotModelled)?;
        memory.store(at, ty, value)
    }

    /// The variables as the innermost function sees them, for [`evaluate`]. No host sees its reads.
    pub fn view<'a>(&'a self, code: &'a Code, memory: &'a Memory) -> impl Store<Error = Stop> + 'a {
        View { thread: self, code, memory }
    }

    /// Does an operation that [`execute`] left to the thread.
    pub(super) fn perform<H: Host>(
        &mut self,
        op: Op,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
        fuel: &mut i64,
    ) -> Result<Progress, Stop> {
        match op {
            Op::Marker(marker, _) => {
                if H::WATCHES {
                    host.marker(marker, self, code, memory)?;
                }
                self.reduce(marker, code, memory, host)?;
            }
            Op::Declare(var) => {
                let size = self.measure(var, code, memory, host)?;
                match code.routine(self.top.function).homes[&var] {
                    Home::Value(register) => self.top.forget(register),
                    Home::Address(register) => {
                        let Pointer { object, .. } = decode(self.top.registers[register as usize]);
                        host.renew(object, Some(size), Origin::Variable(var), memory)?;
                    }
                }
                *fuel -= 10;
            }
            Op::Retire(var) => {
                if let Some(Pointer { object, .. }) = self.address(code, var) {
                    host.renew(object, None, Origin::Variable(var), memory)?;
                }
            }
            Op::Call(call) => {
                return self.call(
                    &code.routine(self.top.function).calls[call as usize],
                    code,
                    memory,
                    host,
                    fuel,
                );
            }
            Op::Return(result) => {
                let taint = result.map_or(Taint::NONE, |(register, _)| self.top.taint(register));
                let result = result.map(|(register, ty)| self.top.read(register, ty));
                let Some(caller) = self.callers.pop() else {
                    taint.report(Use::Result, self.site(), host)?;
                    return Ok(Progress::Returned(result.map(|(value, _)| value)));
                };
                let ended = std::mem::replace(&mut self.top, caller);
                self.registers -= ended.registers.len();
                ended.owned.iter().rev().try_for_each(|&object| host.release(object, memory))?;
                if std::mem::take(&mut self.top.is_interrupted) {
                    return Ok(Progress::Ran);
                }
                let routine = code.routine(self.top.function);
                if let Op::Call(call) = routine.ops[self.top.at as usize] {
                    self.top.keep(&routine.calls[call as usize], result, taint)?;
                }
            }
            _ => {}
        }
        self.top.at += 1;
        Ok(Progress::Ran)
    }

    /// The fuel that a call takes before it returns or enters a body.
    pub(super) fn price(&self, site: &CallSite, code: &Code, memory: &Memory) -> u64 {
        let callee = code.function_in(self.top.registers[site.callee as usize]);
        let arguments = site.arguments.iter().map(|&(from, ty)| self.top.read(from, ty).0);
        callee
            .filter(|&id| code.program()[id].body.is_none())
            .map_or(0, |id| super::library::cost(code.program().library_function(id), arguments, memory))
    }

    fn call<H: Host>(
        &mut self,
        site: &CallSite,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
        fuel: &mut i64,
    ) -> Result<Progress, Stop> {
        self.top.taint(site.callee).report(Use::Branch, self.site(), host)?;
        let id = code.function_in(self.top.registers[site.callee as usize]).ok_or(Trap::NotModelled)?;
        let (program, function) = (code.program(), &code.program()[id]);
        let arguments: SmallVec<[_; 8]> =
            site.arguments.iter().map(|&(from, ty)| self.top.read(from, ty)).collect();
        let taints: SmallVec<[_; 8]> = site
            .arguments
            .iter()
            .filter_map(|&(from, _)| self.top.taints.get(from as usize).copied())
            .collect();
        if function.body.is_some() {
            let converted = arguments.iter().zip(&function.parameters).map(|(&(value, from), &parameter)| {
                convert(value, from, program[parameter].ty.scalar().unwrap_or(from))
            });
            let arguments = converted.collect::<Result<SmallVec<[_; 8]>, _>>()?;
            *fuel -= 20 + code.routine(id).registers.len() as i64 / 8;
            self.push(Frame::new(code, id))?;
            self.enter(code, memory, host, &arguments, &taints)?;
            return Ok(Progress::Ran);
        }
        let (name, result) = (function.name.as_str(), function.result.scalar());
        let delivered = if code.settings.taints { host.delivers(name) } else { Taint::NONE };
        let call = Call {
            function: id,
            name,
            arguments: &arguments,
            taints: &taints,
            delivered,
            result,
            site: self.site(),
        };
        *fuel -= self.price(site, code, memory) as i64;
        let (reply, taint) = if code.settings.taints {
            call.make_with_taints(memory, host)?
        } else {
            (host.call(&call, memory)?, Taint::NONE)
        };
        let value = match reply {
            Reply::Blocked => return Ok(Progress::Blocked),
            Reply::Done => Value::Int(0),
            Reply::Value(value) => value,
        };
        let ty = match value {
            Value::Int(_) => Scalar::LONG,
            Value::Float(_) => Scalar::Double,
            Value::Pointer(Pointer { object, .. }) => {
                if name.ends_with("alloca") && memory.origin(object) == Origin::Stack {
                    self.top.owned.push(object);
                }
                Scalar::Pointer
            }
        };
        self.top.keep(site, Some((value, ty)), taint)?;
        self.top.at += 1;
        Ok(Progress::Ran)
    }

    pub(super) fn push(&mut self, frame: Frame) -> Result<(), Stop> {
        self.registers += frame.registers.len();
        if self.registers > MOST_REGISTERS || self.callers.len() >= MOST_FRAMES {
            return Err(Stop::OutOfMemory);
        }
        self.callers.push(std::mem::replace(&mut self.top, frame));
        Ok(())
    }

    /// Gives the innermost frame a new object for a variable that lives in memory.
    pub(super) fn create(
        &mut self,
        var: VarId,
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
    ) -> Result<(), Stop> {
        let ty = &code.program()[var].ty;
        let unstated = matches!(ty, Type::Array { extent: None, .. }).then_some(Memory::UNBOUNDED);
        let size = ty.size(code.program()).or(unstated).unwrap_or(0);
        let at = host.allocate(size, Origin::Variable(var), false, memory)?;
        self.top.owned.push(at.object);
        if let Home::Address(register) = code.routine(self.top.function).homes[&var] {
            self.top.registers[register as usize] = to_register(Value::Pointer(at))?;
        }
        Ok(())
    }

    /// Gives a new innermost frame its objects and its arguments.
    pub(super) fn enter(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
        arguments: &[Value],
        taints: &[Taint],
    ) -> Result<(), Stop> {
        let (program, routine) = (code.program(), code.routine(self.top.function));
        let parameters = &program[self.top.function].parameters;
        if arguments.len() != parameters.len() {
            return Err(Trap::NotModelled.into());
        }
        routine.objects.iter().try_for_each(|&var| self.create(var, code, memory, host))?;
        for (position, (&var, &value)) in parameters.iter().zip(arguments).enumerate() {
            match (routine.homes.get(&var), &program[var].ty) {
                (Some(&Home::Address(register)), Type::Array { .. }) => {
                    self.top.registers[register as usize] = to_register(value)?;
                }
                (_, ty) if code.settings.taints => {
                    if let Some((at, ty)) = self.address(code, var).zip(ty.scalar()) {
                        let site = self.callers().next_back().unwrap_or(self.site());
                        host.access(Access { at, size: ty.size(), write: true, site }, memory)?;
                    }
                    let taint = taints.get(position).copied().unwrap_or_default();
                    self.set_datum(code, memory, var, Datum { value, taint })?;
                }
                _ => self.set(code, memory, var, value)?,
            }
        }
        parameters.iter().try_for_each(|&var| self.measure(var, code, memory, host).map(drop))
    }

    /// The size of a variable, all of whose extents must be defined and not negative.
    fn measure(
        &self,
        var: VarId,
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
    ) -> Result<u64, Stop> {
        let variable = &code.program()[var];
        let mut extents: SmallVec<[&Expr; 4]> = variable.declared_extent.iter().collect();
        variable.ty.for_each_extent(&mut |extent| extents.push(extent));
        // The extents of what a pointer points to are used where it is subscripted.
        let usage = variable.ty.is_array().then_some(Use::Extent);
        for extent in extents.iter().filter(|_| code.settings.taints) {
            evaluate(extent, &mut self.watched_view(code, memory, host, usage, self.site()))?;
        }
        let mut view = self.view(code, memory);
        for extent in extents {
            if evaluate(extent, &mut view)?.to_integer(extent.ty).is_none_or(|count| count < 0) {
                return Err(Trap::NegativeExtent.into());
            }
        }
        Ok(size_of(code.program(), &variable.ty, &mut view)?.unwrap_or(Memory::UNBOUNDED))
    }
}

struct View<'a, 'p> {
    thread: &'a Thread,
    code: &'a Code<'p>,
    memory: &'a Memory,
}

impl Store for View<'_, '_> {
    type Error = Stop;

    fn load(&mut self, place: &Place, subscripts: &[i64], ty: Scalar) -> Result<Value, Stop> {
        if let Some(var) = place.as_var() {
            return self.thread.value(self.code, self.memory, var).ok_or(Stop::Uninitialised);
        }
        let at = locate(self.code.program(), place, subscripts, self)?;
        self.memory.check(at, ty.size())?;
        self.memory.peek(at, ty).ok_or(Stop::Uninitialised)
    }

    fn variable(&mut self, var: VarId) -> Result<Pointer, Stop> {
        Ok(self.thread.address(self.code, var).ok_or(Trap::NotModelled)?)
    }

    fn flatten(&self, values: [Value; 2]) -> [Value; 2] {
        self.memory.flatten(values)
    }

    fn pointer(&mut self, expr: &Expr) -> Result<Value, Stop> {
        match &expr.kind {
            ExprKind::Address(place) => address(self.code.program(), place, self).map(Value::Pointer),
            _ => Ok(Value::Pointer(self.code.literal(expr).ok_or(Trap::NotModelled)?)),
        }
    }
}
