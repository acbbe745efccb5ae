//! Runs a function at given sizes, one instruction at a time, and follows its dependences.
//!
//! The data is made up. Each cell notes whether it comes from that data, so a run knows whether
//! other data could have taken it another way.

use presv_exec::{Access, Call, Code, Event, Host, Memory, Origin, Progress, Reply, Settings, Stop, Thread};
use presv_ir::{
    BinaryOp, Deadline, Explanation, Expr, ExprKind, FunctionId, InstrKind, Pointer, Program, Scalar, Span,
    Storage, Trap, Value, VarId,
};
use presv_proof::race::uses::{Use, Uses};
use rustc_hash::FxHashSet;

use super::chains::{Chains, Role, Source};
use super::steering::steering_variables;
use super::{Measurement, Precision, Unmeasured};

/// Counts the work and the span of one call, with these values of parameters, globals and size macros.
pub fn measure(
    program: &Program,
    function: FunctionId,
    sizes: &[(VarId, Value)],
    deadline: Deadline,
) -> Result<Measurement, Unmeasured> {
    let in_memory = program.var_ids().filter(|&var| !program[var].is_static()).collect();
    let code = Code::with(program, Settings { in_memory, skip_reductions: true, ..Settings::default() });
    let run = |filler| Tracer::new(&code, filler).run(function, sizes, deadline);
    // Zeros do not overflow, and ones can be divided by.
    run(0).or_else(|failure| match failure {
        Unmeasured::BadSizes(_) => run(1).map_err(|_| failure),
        Unmeasured::GaveUp(_) => Err(failure),
    })
}

struct Tracer<'a> {
    code: &'a Code<'a>,
    steering: FxHashSet<VarId>,
    uses: Uses,
    chains: Chains,
    /// The integer that made-up data consists of.
    filler: i64,
    /// What the current instruction has touched and made up.
    accesses: Vec<Access>,
    made_up: Vec<Pointer>,
    was_delivered: bool,
    /// The first place where data decided what runs, and where it only chose between loads.
    steered_by_data: Option<Span>,
    chosen_by_data: Option<Span>,
}

impl<'a> Tracer<'a> {
    fn new(code: &'a Code<'a>, filler: i64) -> Tracer<'a> {
        let program = code.program();
        let uses = Uses::new(program);
        let (chains, accesses, made_up, was_delivered, steered_by_data, chosen_by_data) = Default::default();
        let steering = steering_variables(program);
        Tracer {
            code,
            steering,
            uses,
            chains,
            filler,
            accesses,
            made_up,
            was_delivered,
            steered_by_data,
            chosen_by_data,
        }
    }

    fn run(
        mut self,
        function: FunctionId,
        sizes: &[(VarId, Value)],
        deadline: Deadline,
    ) -> Result<Measurement, Unmeasured> {
        let (code, program) = (self.code, self.code.program());
        let (mut thread, mut memory) =
            self.start(function, sizes).map_err(|stop| self.failure(stop, program[function].span))?;
        for step in 0_u64.. {
            let position = thread.position(code);
            let Some(block) = program[position.function].body.as_ref().map(|body| &body[position.block])
            else {
                break;
            };
            let instr = block.instrs.get(position.index);
            let span = instr.map_or(block.terminator_span, |instr| instr.span);
            if step % 4096 == 0 && deadline.has_passed() {
                return Err(self.failure(Stop::OutOfTime, span));
            }
            if let Some(InstrKind::Marker(marker)) = instr.map(|instr| &instr.kind) {
                let constructs = program[position.function].body.iter().flat_map(|body| &body.constructs);
                let construct = marker.construct().and_then(|id| constructs.into_iter().nth(id.index()));
                let object = |var| thread.address(code, var).map(|at: Pointer| at.object);
                construct.into_iter().for_each(|construct| self.chains.pass(*marker, construct, object));
            }
            // The loads that data may choose are found first, since the instruction may change their subscripts.
            let alternatives = match instr.map(|instr| &instr.kind) {
                Some(InstrKind::Assign { value, .. }) => self.alternatives(value, &thread, &memory),
                _ => Vec::new(),
            };
            let depth = thread.callers().len();
            let progress = thread.step(code, &mut memory, &mut self);
            if thread.callers().len() > depth {
                // No host sees the arguments being stored.
                let (site, size, write) = (thread.site(), 1, true);
                let parameters =
                    program[site.function].parameters.iter().filter_map(|&var| thread.address(code, var));
                self.accesses.extend(parameters.map(|at| Access { at, size, write, site }));
            }
            let is_branch = instr.is_none() && block.terminator.successors().len() == 2;
            self.account(span, is_branch, thread.callers().len() > depth, alternatives, &memory)?;
            match progress {
                Ok(Progress::Ran) => {}
                Ok(Progress::Returned(_)) | Err(Stop::Exit(_)) => break,
                Ok(Progress::Blocked) => return Err(self.failure(Stop::Interrupted, span)),
                Err(stop) => return Err(self.failure(stop, span)),
            }
        }
        let (work_is, span_is, caveat) = match (self.steered_by_data, self.chosen_by_data) {
            (Some(span), _) => (
                Precision::Sample,
                Precision::Sample,
                Some((span, "the data decides what runs, or on which cells")),
            ),
            (None, Some(span)) => (
                Precision::Exact,
                Precision::UpperBound,
                Some((span, "the data decides what is read, so all of it counts")),
            ),
            (None, None) => (Precision::Exact, Precision::Exact, None),
        };
        let caveat = caveat.map(|(span, why)| Explanation::new(why).label(program.locate(span), "here"));
        Ok(Measurement { work_is, span_is, caveat, ..self.chains.into_measurement(program) })
    }

    fn start(&mut self, function: FunctionId, sizes: &[(VarId, Value)]) -> Result<(Thread, Memory), Stop> {
        let (code, program) = (self.code, self.code.program());
        let is_main = program[function].name == "main";
        let given = |var| sizes.iter().find(|size| size.0 == var).map(|size| size.1);
        let is_missing =
            |var: VarId| given(var).is_none() && program[var].ty.scalar().is_some_and(Scalar::is_integer);
        let mut statics = sizes.to_vec();
        statics.retain(|size| program[size.0].is_static());
        let unset: Vec<_> = program
            .var_ids()
            .filter(|&var| program[var].storage == Storage::Size && is_missing(var))
            .collect();
        statics.extend(unset.iter().map(|&var| (var, Value::Int(1))));
        let is_open = |var: VarId| !is_main && !program[var].constant && program[var].initialiser.is_empty();
        let mut memory = code.memory_with(&statics, is_open)?;
        let mut arguments = Vec::new();
        for &var in &program[function].parameters {
            arguments.push(match (given(var), program[var].ty.scalar()) {
                (Some(value), _) => value,
                (None, Some(Scalar::Pointer) | None) => self.made_up_value(Scalar::Pointer, &mut memory)?,
                (None, Some(ty)) if ty.is_integer() => Value::Int(1),
                (None, Some(ty)) => self.made_up_value(ty, &mut memory)?,
            });
        }
        let thread = Thread::new(code, &mut memory, function, &arguments)?;
        for &var in program[function].parameters.iter().chain(&unset).filter(|&&var| given(var).is_none()) {
            let source = match program[var].ty.scalar() {
                Some(Scalar::Pointer) | None => continue,
                // Without arguments, `argc` is 1.
                _ if is_main && !unset.contains(&var) => continue,
                _ if is_missing(var) => Source::Missing(var),
                _ => Source::Data,
            };
            thread.address(code, var).into_iter().for_each(|at| self.chains.set_source(at, source));
        }
        Ok((thread, memory))
    }

    /// The cells that an expression with a choice in it may read.
    fn alternatives(&self, value: &Expr, thread: &Thread, memory: &Memory) -> Vec<Pointer> {
        let mut places = Vec::new();
        if has_choice(value) {
            value.for_each_load(&mut |place| places.push(place));
        }
        let mut view = thread.view(self.code, memory);
        places
            .into_iter()
            .filter_map(|place| presv_exec::address(self.code.program(), place, &mut view).ok())
            .collect()
    }

    /// Takes in the accesses of one instruction.
    fn account(
        &mut self,
        span: Span,
        is_branch: bool,
        enters_call: bool,
        alternatives: Vec<Pointer>,
        memory: &Memory,
    ) -> Result<(), Unmeasured> {
        let program = self.code.program();
        for at in self.made_up.drain(..) {
            let variable =
                if let Origin::Variable(var) = memory.origin(at.object) { Some(var) } else { None };
            let size = variable.filter(|&var| {
                program[var].is_static() && program[var].ty.scalar().is_some_and(Scalar::is_integer)
            });
            self.chains.set_source(at, size.map_or(Source::Data, Source::Missing));
        }
        let mut source = if std::mem::take(&mut self.was_delivered) { Source::Data } else { Source::Sizes };
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for access in self.accesses.drain(..) {
            let role = match memory.origin(access.at.object) {
                Origin::Variable(var) if self.steering.contains(&var) => Role::Steers,
                Origin::Variable(var) if program[var].storage == Storage::Temporary => Role::PassesOn,
                _ if enters_call && access.write => Role::PassesOn,
                _ => Role::Data,
            };
            // Cells are known by their first byte, so a block of bytes stands for each that may start one.
            let starts = if self.code.place(access.site).is_some() || enters_call { 1 } else { access.size };
            let cells = (0..starts as i64)
                .map(|offset| (Pointer { offset: access.at.offset + offset, ..access.at }, role));
            if access.write {
                writes.extend(cells.take(Chains::MOST_CELLS + 1));
                continue;
            }
            reads.extend(cells.take(Chains::MOST_CELLS + 1));
            let from = self.chains.source(access.at);
            source = source.max(from);
            let usage = self.code.place(access.site).and_then(|place| self.uses.of(place));
            match (from, usage, is_branch) {
                (Source::Sizes, ..) | (_, None, false) => {}
                (_, Some(Use::Chooses), false) => {
                    self.chosen_by_data.get_or_insert(span);
                    reads.extend(alternatives.iter().map(|&at| (at, Role::Data)));
                }
                (Source::Missing(var), ..) => {
                    let name = &program[var].name;
                    let why = Explanation::new(format!("`{name}` needs a value, as in --at {name}=100"));
                    return Err(Unmeasured::BadSizes(why.label(program.locate(span), "it decides this")));
                }
                _ => drop(self.steered_by_data.get_or_insert(span)),
            }
        }
        if self.chains.execute(span, &reads, &writes, source) {
            Ok(())
        } else {
            Err(self.failure(Stop::OutOfMemory, span))
        }
    }

    fn made_up_value(&self, ty: Scalar, memory: &mut Memory) -> Result<Value, Stop> {
        Ok(match ty {
            Scalar::Pointer => Value::Pointer(memory.allocate(Memory::UNBOUNDED, Origin::Host(0), false)?),
            _ if ty.is_integer() => Value::Int(self.filler),
            _ => Value::Float(1.0),
        })
    }

    fn failure(&self, stop: Stop, span: Span) -> Unmeasured {
        let why = |message: String| Explanation::new(message).label(self.code.program().locate(span), "here");
        match stop {
            Stop::Trap(trap) if trap != Trap::NotModelled && self.steered_by_data.is_none() => {
                Unmeasured::BadSizes(why(format!("at these sizes the run ends in {trap}")))
            }
            Stop::OutOfTime | Stop::OutOfMemory => {
                Unmeasured::GaveUp(why(format!("the run reached {stop}")).note("try smaller sizes"))
            }
            _ => Unmeasured::GaveUp(why(format!("the run, on made-up data, ends in {stop}"))),
        }
    }
}

impl Host for Tracer<'_> {
    const WATCHES: bool = true;

    fn access(&mut self, access: Access) -> Result<(), Stop> {
        self.accesses.push(access);
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.chains.forget(object);
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        let value = self.made_up_value(ty, memory)?;
        self.made_up.extend((ty != Scalar::Pointer).then_some(at));
        memory.provide(at, ty, value)
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        if let Some(reply) = presv_exec::library::call(call, memory, self)? {
            return Ok(reply);
        }
        self.was_delivered = true;
        Ok(Event::perform(call, memory, self, |tracer, wanted, memory| {
            tracer.made_up_value(wanted.ty, memory)
        })?
        .1)
    }
}

fn has_choice(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        found |=
            matches!(part.kind, ExprKind::Select(..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..))
    });
    found
}
