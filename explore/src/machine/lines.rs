//! One line of a thread. The interpreter runs it, unless it is a marker or a call that bears on other threads.

use presv_exec::Progress;
use presv_ir::{Callee, InstrKind, Value};

use super::run::{Flow, Run, cut, reach};
use super::thread::Op;
use crate::outline::{LineKind, Pc};

/// A thread pauses after this many jumps back, or 16 times as many when it is alone.
const JUMPS_IN_A_STEP: u64 = 1 << 11;
const DEEPEST_CALL: usize = 1 << 9;

impl Run<'_, '_> {
    pub fn line(&mut self) -> Flow {
        let (site, depth) = (self.next_site()?, self.depth());
        self.pc = self.outline.line_of(site);
        (self.site, self.unknown, self.written) = (Some(site), false, None);
        self.trackers.iter_mut().for_each(|tracker| tracker.come_to(site, depth));
        match self.outline.line(self.pc).kind {
            LineKind::Instr(InstrKind::Assign { .. }) if self.skips_last_private() => {
                self.go_to(self.pc + 1);
                Ok(())
            }
            LineKind::Instr(InstrKind::Marker(marker)) => {
                self.go_to(self.pc + 1);
                self.marker(*marker)
            }
            LineKind::Instr(InstrKind::Call { callee: Callee::Pointer(pointer), .. }) => {
                let callee = self.decided(pointer)?;
                self.function_at(callee).and_then(|_| self.interpret(depth))
            }
            LineKind::Instr(InstrKind::Unsupported(unsupported)) => {
                cut(format!("{} is not modelled", unsupported.what))
            }
            LineKind::Halt => cut("a function that should not return has returned"),
            _ => self.interpret(depth),
        }
    }

    /// Has the interpreter run the line, in the frame at `depth`.
    fn interpret(&mut self, depth: usize) -> Flow {
        let outline = self.outline;
        self.next_depth = depth as u16 + 1;
        match self.with_thread(|thread, memory, run| Ok(thread.step(&outline.code, memory, run)?))? {
            Progress::Ran => {}
            Progress::Blocked => {
                self.go_to(self.pc + 1);
                return self.waiting.take().map_or(Ok(()), |call| self.builtin(&call));
            }
            Progress::Returned(_) if self.slot == 0 => return reach(Op::Exit),
            Progress::Returned(result) => return self.end_thread(result.filter(|_| !self.unknown)),
        }
        match outline.line(self.pc).kind {
            LineKind::Goto(_) | LineKind::Branch { .. } => {
                let to = self.next_line()?;
                self.looped |= outline.line(to).endless;
                if to <= self.pc { self.count_jump(to) } else { Ok(()) }
            }
            LineKind::Return(_) => self.resume(),
            _ if self.depth() >= DEEPEST_CALL => cut(format!("calls nest more than {DEEPEST_CALL} deep")),
            _ if self.depth() > depth => self.count_jump(self.next_line()?),
            _ => self.note_assignment(),
        }
    }

    /// A function has returned to its caller.
    fn resume(&mut self) -> Flow {
        let (depth, next) = (self.depth(), self.next_line()?);
        match self.local.interrupted.pop_if(|waiting| waiting.0 == depth) {
            Some((_, Some(control))) => {
                self.pc = next;
                self.go_to(next + 1);
                reach(Op::OnceDone { control })
            }
            Some(_) => Ok(()),
            None => {
                self.pc = next - 1;
                self.note_assignment()
            }
        }
    }

    /// The line is done, and may have assigned.
    fn note_assignment(&mut self) -> Flow {
        let (var, ty) = match self.outline.line(self.pc).kind {
            LineKind::Instr(InstrKind::Assign { place, value }) => (place.as_var(), Some(value.ty)),
            LineKind::Instr(&InstrKind::Call { result: Some(var), .. }) => {
                (Some(var), self.outline.program[var].ty.scalar())
            }
            _ => return Ok(()),
        };
        match (var, self.written.zip(ty)) {
            (Some(var), _) if self.outline.is_register(var) => self.log_variable(var),
            (_, Some((at, ty))) => {
                self.check_addition(at)?;
                // All NaNs are alike, so memory holds only one.
                let memory = &mut self.world.memory;
                if ty.is_floating() && memory.peek(at, ty) == Some(Value::Float(f64::NAN)) {
                    let taint = memory.taint(at, ty.size());
                    memory.store(at, ty, Value::Float(f64::NAN))?;
                    memory.set_taint(at, ty.size(), taint)?;
                }
                self.log_cell(at, ty)
            }
            _ => {}
        }
        Ok(())
    }

    fn count_jump(&mut self, to: Pc) -> Flow {
        self.jumps += 1;
        self.world.jumps += 1;
        if !self.jumps.is_multiple_of(JUMPS_IN_A_STEP) {
            return Ok(());
        }
        self.check_limits()?;
        let copying_out = self.local.team().share.as_ref().is_some_and(|share| share.copying_out);
        let indivisible = self.atomic || copying_out || self.counting.is_some() || !self.trackers.is_empty();
        if indivisible || (self.local.alone && self.jumps < 16 * JUMPS_IN_A_STEP) {
            return Ok(());
        }
        self.pc = to;
        reach(Op::Pause)
    }
}
