//! The frames that no call makes: a thread's first, a constructor's and that of a `pthread_once`.

use presv_exec::{Datum, Host, Thread};
use presv_ir::{FunctionId, Pointer, Scalar, Trap, Value, VarId, ops};

use super::run::{Flow, Run, cut, reach};
use super::thread::Op;
use crate::outline::Home;

impl Run<'_, '_> {
    /// A new thread's variables in memory are made by its own first step.
    pub fn start(&mut self) -> Flow {
        let (outline, line) = (self.outline, self.outline.line(self.pc));
        if self.local.thread.is_some() {
            let region = line.inside.map_or(0, |id| outline.construct(self.pc, id).1.level);
            let is_own =
                |var: VarId| !matches!(outline.homes[var.index()], Home::Shared { level } if level < region);
            return self.with_thread(|thread, memory, run| {
                Ok(thread.privatise(&outline.code, memory, run, is_own)?)
            });
        }
        // Without arguments, `argc` is 1.
        let first = if self.slot == 0 {
            Some(Datum::outside(Value::Int(1)))
        } else {
            self.local.argument.take().map(Datum::clean)
        };
        let arguments = self.arguments_for(line.function, first)?;
        let thread = self.with_memory(|memory, run| {
            Ok(Thread::start(&outline.code, memory, run, line.function, &arguments)?)
        })?;
        self.local.thread = Some(thread);
        if self.slot == 0 { self.construct() } else { Ok(()) }
    }

    /// Calls a function ahead of the thread's next line, for the `pthread_once` with this control or else
    /// as a constructor.
    pub fn interrupt(&mut self, function: FunctionId, control: Option<Pointer>) -> Flow {
        let (code, depth) = (&self.outline.code, self.depth());
        self.require_body(function)?;
        let arguments = self.arguments_for(function, None)?;
        self.local.interrupted.push((depth, control));
        self.next_depth = depth as u16 + 1;
        self.with_thread(|thread, memory, run| Ok(thread.interrupt(code, memory, run, function, &arguments)?))
    }

    /// Without a `result`, it is unknown.
    pub fn end_thread(&mut self, result: Option<Value>) -> Flow {
        result.map_or(Ok(()), |result| self.share(result))?;
        self.local.interrupted.clear();
        if let Some(thread) = self.local.thread.take() {
            self.with_memory(|memory, run| {
                Ok(thread.owned().try_for_each(|object| run.release(object, memory))?)
            })?;
        }
        // No thread can end with a value that is no pointer or integer, so this one stands for an unknown.
        reach(if self.slot == 0 { Op::Linger } else { Op::End(result.unwrap_or(Value::Float(0.0))) })
    }

    pub fn require_body(&self, function: FunctionId) -> Flow {
        if self.outline.program[function].body.is_some() { Ok(()) } else { self.unmodelled(function) }
    }

    pub fn unmodelled<T>(&self, function: FunctionId) -> Flow<T> {
        cut(format!("`{}` has no body, and its effect is not modelled", self.outline.program[function].name))
    }

    /// Calls the program's constructor, ahead of the first line of `main`.
    fn construct(&mut self) -> Flow {
        let program = self.outline.program;
        let marked = |attribute| {
            program.defined_functions().filter(move |&id| program[id].attributes.contains_key(attribute))
        };
        if let Some(destructor) = marked("destructor").next() {
            self.doubt(format!("the destructor `{}` is not run", program[destructor].name));
        }
        match marked("constructor").collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [only] => self.interrupt(only, None),
            _ => cut("several constructors are not modelled"),
        }
    }

    /// All but the `first` are unknown.
    fn arguments_for(&self, function: FunctionId, mut first: Option<Datum>) -> Flow<Vec<Datum>> {
        let program = self.outline.program;
        let argument = |&var: &VarId| {
            let (ty, given) = (program[var].ty.scalar().ok_or(Trap::NotModelled)?, first.take());
            let datum = given.unwrap_or(Datum::outside(Value::Int(0)));
            Ok(Datum { value: ops::cast(datum.value, Scalar::LONG, ty)?, ..datum })
        };
        program[function].parameters.iter().map(argument).collect()
    }
}
