//! Calls that work on memory alone. The interpreter's library makes them.

use presv_exec::{Argument, Call, Memory, Origin, Reply, Stop, conversions, library, read_arguments};
use presv_ir::library::{LibraryFunction, Usage};
use presv_ir::{Pointer, Trap, Value};

use super::objects::Object;
use super::run::{Flow, Run, cut};

impl Run<'_, '_> {
    pub fn compute(&mut self, call: &Call, memory: &mut Memory) -> Flow<Reply> {
        let function = self.prepare_arguments(call, memory)?;
        let freed = function.positions(Usage::Frees).find_map(|position| call.pointer(position).ok());
        let freed = freed.filter(|&block| block != Pointer::NULL);
        if let Some(block) = freed {
            if block.offset != 0 || !matches!(self.world.objects.get(block.object), Object::Heap { .. }) {
                return self.fail_unless_unknown("a `free` of what `malloc` did not give");
            }
            if self.size_of_object(block.object)?.is_none() {
                return self.violation("a block is freed twice");
            }
            self.prepare(block.object, memory)?;
        }
        let reply = match library::call(call, memory, self) {
            Ok(None) | Err(Stop::Trap(Trap::NotModelled)) => return self.unmodelled(call.function),
            Ok(Some(reply)) => reply,
            Err(stop) => return Err(stop.into()),
        };
        if let Some(block) = freed.filter(|block| memory.origin(block.object) == Origin::Dead) {
            self.track_end(block.object, memory)?;
            self.resize(block.object, None)?;
        }
        Ok(reply)
    }

    /// Printing reads its strings, and gives an unknown.
    pub fn print(&mut self, call: &Call, memory: &mut Memory) -> Flow<Reply> {
        let function = self.prepare_arguments(call, memory)?;
        self.world.guessed |= self.outline.line(self.pc).target().is_some();
        let arguments = match read_arguments(call, memory, self) {
            Err(Stop::Trap(Trap::NotModelled)) => return cut("`n` or `$` in a format is not modelled"),
            arguments => arguments?,
        };
        let format = function.positions(Usage::PrintFormat).next();
        if let Some([Argument::Text(format), rest @ ..]) = format.and_then(|format| arguments.get(format..)) {
            let wanted = conversions(format, false);
            if wanted.len() > rest.len() {
                return self.violation("a format asks for more arguments than it is given");
            }
            // What is left of the strings is null, or of wide characters.
            for (ty, argument) in wanted.iter().zip(rest) {
                if let (None, Argument::Pointer(at, _)) = (ty, argument) {
                    return self.check_access(*at, 1).and_then(|_| cut("this format is not modelled"));
                }
            }
        }
        Ok(Reply::Done)
    }

    /// Sets up the objects that a call accesses, since the library looks at their bounds first.
    fn prepare_arguments(&mut self, call: &Call, memory: &mut Memory) -> Flow<LibraryFunction> {
        let function = LibraryFunction::named(call.name).ok_or(Trap::NotModelled)?;
        let is_empty = function.positions(Usage::Length).any(|position| call.integer(position) == Ok(0));
        let format = function.positions(Usage::PrintFormat).next().unwrap_or(usize::MAX);
        for position in (0..call.arguments.len()).filter(|_| !is_empty) {
            let (Value::Pointer(at), _) = call.arguments[position] else { continue };
            match function.usage(position) {
                Usage::Value | Usage::Length | Usage::Frees => {}
                // These may be null, or be printed as addresses.
                usage if usage == Usage::StoresEnd || position > format => {
                    self.prepare_if_live(at.object, memory)?
                }
                _ if memory.is_read_only(at.object) => {}
                _ => drop(self.prepare(at.object, memory)?),
            }
        }
        Ok(function)
    }
}
