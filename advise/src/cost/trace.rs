//! Runs a function at given sizes, one instruction at a time, and follows its dependences.
//!
//! The data is made up, and so tainted: a run knows whether other data could have taken it another way.
//! An integer input that was given no value has a lesser taint of its own, by which it can be named.

use presv_exec::{
    Access, Call, Code, Datum, Event, Host, Memory, Origin, Progress, Reply, Settings, Site, Stop, Taint,
    Thread, Use,
};
use presv_ir::{
    BinaryOp, Deadline, Explanation, Expr, ExprKind, FunctionId, InstrKind, Marker, Pointer, Program, Scalar,
    Span, Storage, Trap, Value, VarId,
};
use rustc_hash::FxHashSet;

use super::chains::{Chains, Operand, Role};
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
    let code = Code::with(
        program,
        Settings { in_memory, skip_reductions: true, taints: true, ..Settings::default() },
    );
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
    chains: Chains,
    /// The integer that made-up data consists of.
    filler: i64,
    /// The integer inputs without a value. The taint of each is its position, counted from 1.
    missing: Vec<VarId>,
    /// What the current instruction has touched, and the tainted values that it has used.
    accesses: Vec<Access>,
    uses: Vec<(Use, Taint)>,
    /// The first place where data decided what runs, and where it only chose between loads.
    steered_by_data: Option<Span>,
    chosen_by_data: Option<Span>,
}

impl<'a> Tracer<'a> {
    fn new(code: &'a Code<'a>, filler: i64) -> Tracer<'a> {
        let (missing, accesses, uses, steered_by_data, chosen_by_data) = Default::default();
        let (steering, chains) = (steering_variables(code.program()), Chains::new());
        Tracer { code, steering, chains, filler, missing, accesses, uses, steered_by_data, chosen_by_data }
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
            // The loads that data may choose are found first, since the instruction may change their subscripts.
            let alternatives = match instr.map(|instr| &instr.kind) {
                Some(InstrKind::Assign { value, .. }) => self.alternatives(value, &thread, &memory),
                _ => Vec::new(),
            };
            let depth = thread.callers().len();
            let progress = thread.step(code, &mut memory, &mut self);
            self.account(span, thread.callers().len() > depth, alternatives, &memory)?;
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
        for (var, at) in unset.into_iter().filter_map(|var| Some((var, code.address(var)?))) {
            memory.set_taint(at, Scalar::INT.size(), self.taint_of_missing(var))?;
        }
        let mut arguments = Vec::new();
        for &var in &program[function].parameters {
            arguments.push(match (given(var), program[var].ty.scalar().unwrap_or(Scalar::Pointer)) {
                (Some(value), _) => Datum::clean(value),
                // Without arguments, `argc` is 1.
                (None, ty) if ty.is_integer() && is_main => Datum::clean(Value::Int(1)),
                (None, ty) if ty.is_integer() => {
                    Datum { value: Value::Int(1), taint: self.taint_of_missing(var) }
                }
                (None, ty) => self.made_up(ty, &mut memory)?,
            });
        }
        let thread = Thread::start(code, &mut memory, self, function, &arguments)?;
        self.accesses.clear();
        Ok((thread, memory))
    }

    fn taint_of_missing(&mut self, var: VarId) -> Taint {
        self.missing.push(var);
        u8::try_from(self.missing.len()).map_or(Taint::OUTSIDE, Taint)
    }

    /// The cells that an expression with a choice in it may read.
    fn alternatives(&self, value: &Expr, thread: &Thread, memory: &Memory) -> Vec<Operand> {
        let (program, mut places) = (self.code.program(), Vec::new());
        if has_choice(value) {
            value.for_each_load(&mut |place| places.push(place));
        }
        let mut view = thread.view(self.code, memory);
        let operand = |place| {
            let at = presv_exec::address(program, place, &mut view).ok()?;
            let size = program.type_of(place)?.scalar()?.size();
            memory.check(at, size).is_ok().then_some(Operand { at, size, role: Role::Data })
        };
        places.into_iter().filter_map(operand).collect()
    }

    /// Takes in the accesses of one instruction.
    fn account(
        &mut self,
        span: Span,
        enters_call: bool,
        mut alternatives: Vec<Operand>,
        memory: &Memory,
    ) -> Result<(), Unmeasured> {
        let (program, mut reads, mut writes) = (self.code.program(), Vec::new(), Vec::new());
        for (usage, taint) in self.uses.drain(..) {
            let missing = self.missing.get(usize::from(taint.0) - 1).filter(|_| taint != Taint::OUTSIDE);
            match (usage, missing) {
                (Use::Result | Use::Operand | Use::Extent, _) => {}
                (Use::Choice, _) => {
                    self.chosen_by_data.get_or_insert(span);
                    reads.append(&mut alternatives);
                }
                (Use::Address | Use::Branch, Some(&var)) => {
                    let name = &program[var].name;
                    let why = Explanation::new(format!("`{name}` needs a value, as in --at {name}=100"));
                    return Err(Unmeasured::BadSizes(why.label(program.locate(span), "it decides this")));
                }
                (Use::Address | Use::Branch, None) => drop(self.steered_by_data.get_or_insert(span)),
            }
        }
        for Access { at, size, write, .. } in self.accesses.drain(..) {
            let role = match memory.origin(at.object) {
                Origin::Variable(var) if self.steering.contains(&var) => Role::Steers,
                Origin::Variable(var) if program[var].storage == Storage::Temporary => Role::PassesOn,
                _ if enters_call && write => Role::PassesOn,
                _ => Role::Data,
            };
            if write { &mut writes } else { &mut reads }.push(Operand { at, size, role });
        }
        self.chains.execute(span, &reads, &writes).map_err(|stop| self.failure(stop, span))
    }

    /// A pointer leads to a block of its own, so it is the same for all data.
    fn made_up(&self, ty: Scalar, memory: &mut Memory) -> Result<Datum, Stop> {
        Ok(match ty {
            Scalar::Pointer => {
                Datum::clean(Value::Pointer(memory.allocate(Memory::UNBOUNDED, Origin::Host(0), false)?))
            }
            _ if ty.is_integer() => Datum::outside(Value::Int(self.filler)),
            _ => Datum::outside(Value::Float(1.0)),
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

    fn access(&mut self, access: Access, memory: &mut Memory) -> Result<(), Stop> {
        memory.check(access.at, access.size)?;
        self.accesses.push(access);
        Ok(())
    }

    fn marker(&mut self, marker: Marker, thread: &Thread, code: &Code, _: &Memory) -> Result<(), Stop> {
        let body = code.program()[thread.site().function].body.as_ref();
        if let Some((body, id)) = body.zip(marker.construct()) {
            self.chains.pass(marker, &body[id], |var| thread.address(code, var).map(|at| at.object));
        }
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.chains.forget(object);
    }

    fn tainted(&mut self, usage: Use, taint: Taint, _: Site) -> Result<(), Stop> {
        self.uses.push((usage, taint));
        Ok(())
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        let (program, Datum { value, taint }) = (self.code.program(), self.made_up(ty, memory)?);
        let taint = match memory.origin(at.object) {
            Origin::Variable(var)
                if program[var].is_static() && program[var].ty.scalar().is_some_and(Scalar::is_integer) =>
            {
                self.taint_of_missing(var)
            }
            _ => taint,
        };
        memory.provide(at, ty, value)?;
        memory.set_taint(at, ty.size(), taint)
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        if let Some(reply) = presv_exec::library::call(call, memory, self)? {
            return Ok(reply);
        }
        Ok(Event::perform(call, memory, self, |tracer, wanted, memory| {
            Ok(tracer.made_up(wanted.ty, memory)?.value)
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
