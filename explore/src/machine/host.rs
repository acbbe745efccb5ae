//! A run as the interpreter's host. It names the objects, and lends the interpreter the chunks of the
//! state that it touches.
//!
//! A value is tainted when it is unknown: uninitialised, or from outside the program. The run goes on
//! with a sample, but nothing that depends on it can end in `pass`.

use presv_exec::{Access, Call, Chunk, Datum, Host, Memory, Origin, Reply, Site, Stop, Taint, Use};
use presv_ir::{Pointer, Scalar};

use super::cell::Cell;
use super::objects::Object;
use super::run::{Flow, Run, Waiting, cut};
use crate::outline::{Builtin, Home};

impl Host for Run<'_, '_> {
    const WATCHES: bool = true;

    #[inline]
    fn access(&mut self, Access { at, size, write, site }: Access, memory: &mut Memory) -> Result<(), Stop> {
        self.site = Some(site);
        if write {
            self.written = Some(at);
        }
        self.answer(|run| run.touch(at, size, write, memory))
    }

    /// The library reads a string before it tells how far.
    fn fill(&mut self, at: Pointer, _: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        self.answer(|run| run.touch(at, 1, false, memory))
    }

    fn allocate(
        &mut self,
        size: u64,
        origin: Origin,
        zeroed: bool,
        memory: &mut Memory,
    ) -> Result<Pointer, Stop> {
        let (depth, outline) = (self.next_depth, self.outline);
        let object = match origin {
            Origin::Variable(var) => {
                let object = match outline.homes[var.index()] {
                    Home::Shared { .. } => Object::Local { thread: self.pin(), depth, var },
                    _ => Object::Stack { depth, var },
                };
                self.world.objects.intern(object)
            }
            _ => self.unused_block(zeroed),
        };
        self.renew(object, Some(size), origin, memory).map(|()| Pointer { object, offset: 0 })
    }

    fn renew(
        &mut self,
        object: u32,
        size: Option<u64>,
        origin: Origin,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        self.answer(|run| match origin {
            Origin::Variable(var) if size == Some(Memory::UNBOUNDED) => {
                cut(format!("the size of `{}` is not known", run.outline.program[var].name))
            }
            _ => run.resize(object, size),
        })?;
        memory.allocate_as(object, size.unwrap_or(0), origin)
    }

    fn release(&mut self, object: u32, memory: &mut Memory) -> Result<(), Stop> {
        memory.free(object);
        self.answer(|run| run.resize(object, None))
    }

    fn tainted(&mut self, usage: Use, _: Taint, _: Site) -> Result<(), Stop> {
        self.unknown = true;
        if usage != Use::Result {
            self.doubt_the_input();
        }
        Ok(())
    }

    /// A call that bears on other threads is blocked, and left to [`Run::builtin`].
    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        self.site = Some(call.site);
        self.answer(|run| match run.outline.builtins[call.function.index()] {
            None => run.unmodelled(call.function),
            Some(Builtin::Computes | Builtin::Allocates) => run.compute(call, memory),
            Some(Builtin::Prints) => run.print(call, memory),
            Some(builtin) => {
                let arguments = call.arguments.iter().zip(call.taints);
                let arguments = arguments.map(|(&(value, _), &taint)| Datum { value, taint }).collect();
                run.waiting = Some(Waiting { builtin, function: call.function, arguments });
                Ok(Reply::Blocked)
            }
        })
    }
}

impl Run<'_, '_> {
    /// Does work for the interpreter, which is interrupted when that fails.
    #[inline]
    fn answer<T>(&mut self, work: impl FnOnce(&mut Self) -> Flow<T>) -> Result<T, Stop> {
        work(self).map_err(|cause| {
            self.interruption.get_or_insert(cause);
            Stop::Interrupted
        })
    }

    fn unused_block(&mut self, zeroed: bool) -> u32 {
        let thread = self.pin();
        loop {
            let object =
                self.world.objects.intern(Object::Heap { thread, number: self.local.allocations, zeroed });
            self.local.allocations += 1;
            // An earlier thread in this slot may have used the name.
            if self.open(Cell::header(object)).chunk == Chunk::ZEROS {
                return object;
            }
        }
    }
}
