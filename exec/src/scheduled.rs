//! What a scheduler does to a thread between its steps.

use presv_ir::{FunctionId, Value, VarId};

use super::code::Home;
use super::frame::Frame;
use super::{Code, Datum, Host, Memory, Position, Site, Stop, Taint, Thread};

impl Thread {
    /// Like [`Thread::new`], with a host that makes its objects.
    pub fn start(
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
        function: FunctionId,
        arguments: &[Datum],
    ) -> Result<Thread, Stop> {
        let (mut thread, (values, taints)) = (Thread::of(Frame::new(code, function)), apart(arguments));
        thread.enter(code, memory, host, &values, &taints)?;
        Ok(thread)
    }

    /// Enters a function. When that returns, the thread stands where it does now.
    pub fn interrupt(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
        function: FunctionId,
        arguments: &[Datum],
    ) -> Result<(), Stop> {
        let (values, taints) = apart(arguments);
        self.top.is_interrupted = true;
        self.push(Frame::new(code, function))?;
        self.enter(code, memory, host, &values, &taints)
    }

    /// A thread that stands where this one does, with this one's innermost frame as its only one.
    /// It shares the variables in memory, and those in registers have no value.
    pub fn fork(&self, code: &Code) -> Thread {
        let mut thread = Thread::of(Frame { owned: Vec::new(), saved: Vec::new(), ..self.top.clone() });
        thread.retain(code, |_, _| false);
        thread
    }

    /// Gives a forked thread new objects for the variables that are `private`.
    pub fn privatise(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
        private: impl Fn(VarId) -> bool,
    ) -> Result<(), Stop> {
        let mut variables = code.routine(self.top.function).objects.iter().filter(|&&var| private(var));
        variables.try_for_each(|&var| self.create(var, code, memory, host))
    }

    /// Takes the values out of all registers but those of the variables that are `live` where their
    /// frame goes on, so that threads that will do the same are equal.
    pub fn retain(&mut self, code: &Code, live: impl Fn(Position, VarId) -> bool) {
        let innermost = self.callers.len();
        for (depth, frame) in self.callers.iter_mut().chain([&mut self.top]).enumerate() {
            let routine = code.routine(frame.function);
            let mut next = code.position(Site { function: frame.function, op: frame.at });
            next.index += usize::from(depth < innermost && !frame.is_interrupted);
            routine.scratch.iter().for_each(|&register| frame.forget(register));
            for (&var, home) in &routine.homes {
                if let Home::Value(register) = *home
                    && !live(next, var)
                {
                    frame.forget(register);
                }
            }
        }
    }

    /// About what it takes of our own memory.
    pub fn bytes(&self) -> usize {
        let frames = self.callers.iter().chain([&self.top]);
        frames.map(|frame| size_of::<Frame>() + size_of_val(&frame.registers[..]) + frame.taints.len()).sum()
    }
}

fn apart(arguments: &[Datum]) -> (Vec<Value>, Vec<Taint>) {
    arguments.iter().map(|argument| (argument.value, argument.taint)).unzip()
}
