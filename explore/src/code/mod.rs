//! A program laid out for running: its blocks as one list of lines, and a home for each variable.
//!
//! Nothing here changes during a search. A local is kept on its thread's own stack unless another
//! thread can reach it. An OpenMP region shows that in the text; any other local is moved when a
//! run first lets its address escape, and the search then starts again.

mod atomics;
mod builtins;
mod flatten;
mod line;
mod liveness;
mod loops;
mod reductions;
mod schedules;

use std::ops::Range;

use fixedbitset::FixedBitSet;
use presv_ir::{
    Body, Construct, ConstructId, ConstructKind, ExprKind, FunctionId, InstrKind, Marker, Program, VarId,
};

pub(crate) use atomics::AtomicStep;
pub(crate) use builtins::{Builtin, Initial, LockMode};
pub(crate) use line::{Line, LineKind};
pub(crate) use reductions::with_private_reductions;
pub(crate) use schedules::{Freedom, Grouping, Order, Sharing};

/// A larger local would be copied at every step, so it lives in shared memory.
const LARGEST_ON_STACK: u64 = 256;

/// A position in [`Code::lines`].
pub(crate) type Pc = u32;

pub(crate) struct Code<'p> {
    pub program: &'p Program,
    pub lines: Vec<Line<'p>>,
    /// By function; empty for one without a body.
    pub routines: Vec<Routine>,
    /// By function: what one without a body does, when that is known.
    pub builtins: Vec<Option<Builtin>>,
    /// By variable.
    pub homes: Vec<Home>,
    /// The scalar locals whose address is never taken.
    pub registers: FixedBitSet,
    /// Is every choice of the implementation open? If not, units are handed out in order and all atomics
    /// are strong and `seq_cst`. Those runs are among the others, and far fewer.
    pub every_choice: bool,
    /// Must runs keep a history of what happens before what?
    pub weak_orders: bool,
}

#[derive(Default)]
pub(crate) struct Routine {
    /// The first is the entry.
    pub lines: Range<Pc>,
    pub frame_size: u32,
    pub registers: Vec<VarId>,
    /// Its variables that live in shared memory.
    pub shared: Vec<VarId>,
    /// By construct.
    pub shapes: Vec<Shape>,
}

/// Where a construct lies, and how it is run.
#[derive(Clone, Default)]
pub(crate) struct Shape {
    pub parent: Option<ConstructId>,
    pub enter: Pc,
    /// The `Begin` and `End` of each unit, by number.
    pub units: Vec<(Pc, Pc)>,
    /// The parallel regions around it in its function, itself included.
    pub level: u8,
    pub sharing: Sharing,
    /// May a unit reach `omp ordered`?
    pub ordered: bool,
    /// Is it an independent loop that is all of its region, or such a region? No team size differs then.
    pub sole_loop: bool,
    /// Of an independent loop: the iterations that one thread runs in any case.
    pub grouping: Grouping,
    /// The variables that its head changes between two units.
    pub steering: Vec<VarId>,
    /// Is a variable both `firstprivate` and `lastprivate`? All members copy it in before one copies it out.
    pub copies_both_ways: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Static,
    Stack {
        function: FunctionId,
        offset: u32,
        size: u32,
    },
    /// One object for each thread that is inside `level` parallel regions of its function.
    Shared {
        level: u8,
    },
}

impl<'p> Code<'p> {
    pub fn new(program: &'p Program, escaped: &[VarId], every_choice: bool) -> Code<'p> {
        let builtin = |function: &presv_ir::Function| {
            function.body.is_none().then(|| Builtin::named(&function.name)).flatten()
        };
        let mut code = Code {
            program,
            lines: Vec::new(),
            routines: program.functions.iter().map(|_| Routine::default()).collect(),
            builtins: program.functions.iter().map(builtin).collect(),
            homes: vec![Home::Static; program.variables.len()],
            registers: FixedBitSet::with_capacity(program.variables.len()),
            every_choice,
            weak_orders: false,
        };
        for function in program.defined_functions() {
            let Some(body) = &program[function].body else { continue };
            code.flatten(function, body);
            code.place_variables(function, body, escaped);
            liveness::solve(&mut code, function);
        }
        loops::classify(&mut code);
        code.weak_orders = every_choice && code.has_weak_orders();
        code
    }

    /// Does leaving every choice open make for many more runs?
    pub fn has_choices(&self) -> bool {
        let mut shapes = self.routines.iter().flat_map(|routine| &routine.shapes);
        self.weak_orders || shapes.any(|shape| matches!(shape.sharing, Sharing::Free(_)))
    }

    pub fn line(&self, pc: Pc) -> &Line<'p> {
        &self.lines[pc as usize]
    }

    pub fn routine(&self, function: FunctionId) -> &Routine {
        &self.routines[function.index()]
    }

    pub fn constructs(&self, function: FunctionId) -> &'p [Construct] {
        self.program[function].body.as_ref().map_or(&[], |body| &body.constructs)
    }

    /// A construct of the function that holds `pc`.
    pub fn construct(&self, pc: Pc, id: ConstructId) -> (&'p Construct, &Shape) {
        let function = self.line(pc).function;
        (&self.constructs(function)[id.index()], &self.routine(function).shapes[id.index()])
    }

    /// The constructs around a line, innermost first.
    pub fn around(&self, pc: Pc) -> impl Iterator<Item = ConstructId> {
        let shapes = &self.routine(self.line(pc).function).shapes;
        std::iter::successors(self.line(pc).inside, |id| shapes[id.index()].parent)
    }

    /// The lines that may follow one in its function. A thread may pass over a unit, and come back to a section.
    pub fn successors(&self, pc: Pc) -> impl Iterator<Item = Pc> + use<> {
        let next = match self.line(pc).kind {
            LineKind::Instr(&InstrKind::Marker(Marker::Begin(id, unit))) => {
                [Some(pc + 1), Some(self.construct(pc, id).1.units[unit as usize].1)]
            }
            LineKind::Instr(&InstrKind::Marker(Marker::End(id, 1..))) => {
                [Some(pc + 1), Some(self.construct(pc, id).1.units[0].0)]
            }
            LineKind::Instr(_) => [Some(pc + 1), None],
            LineKind::Goto(next) => [Some(next), None],
            LineKind::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
            LineKind::Return(_) | LineKind::Halt => [None, None],
        };
        next.into_iter().flatten()
    }

    /// Does any function name a library function of which this holds?
    pub fn uses(&self, wanted: impl Fn(Builtin) -> bool) -> bool {
        self.lines.iter().filter_map(Line::callee).filter_map(|id| self.builtins[id.index()]).any(wanted)
    }

    fn place_variables(&mut self, function: FunctionId, body: &Body, escaped: &[VarId]) {
        let program = self.program;
        let routine = &self.routines[function.index()];
        let variables: Vec<_> = program[function].parameters.iter().chain(&body.locals).copied().collect();
        let mut levels = rustc_hash::FxHashMap::<VarId, u8>::default();
        for (construct, shape) in body.constructs.iter().zip(&routine.shapes) {
            // `ivdep` lists its counter, which is no more private to a thread than it was.
            for &var in construct.private.iter().filter(|_| construct.kind != ConstructKind::Ivdep) {
                levels.entry(var).and_modify(|level| *level = shape.level.max(*level)).or_insert(shape.level);
            }
        }
        let level = |var| levels.get(&var).copied().unwrap_or(0);
        let mut shared = FixedBitSet::with_capacity(program.variables.len());
        let mut in_memory = shared.clone();
        shared.extend(escaped.iter().map(|var| var.index()));
        for line in &self.lines[routine.lines.start as usize..routine.lines.end as usize] {
            let here = line.inside.map_or(0, |id| routine.shapes[id.index()].level);
            line.for_each_variable(program, &mut |var| {
                shared.extend((level(var) < here).then_some(var.index()))
            });
            line.for_each_expr(&mut |expr| {
                if let ExprKind::Address(place) = &expr.kind {
                    in_memory.extend(place.root().map(VarId::index));
                }
            });
        }
        let routine = &mut self.routines[function.index()];
        for var in variables {
            if program[var].is_static() || self.homes[var.index()] != Home::Static {
                continue;
            }
            let size = program[var].ty.size(program).filter(|&size| size <= LARGEST_ON_STACK);
            self.homes[var.index()] = match size.filter(|_| !shared[var.index()]) {
                Some(size) => {
                    let offset = routine.frame_size;
                    routine.frame_size += size as u32;
                    if program[var].ty.scalar().is_some() && !in_memory[var.index()] {
                        routine.registers.push(var);
                        self.registers.insert(var.index());
                    }
                    Home::Stack { function, offset, size: size as u32 }
                }
                None => {
                    routine.shared.push(var);
                    Home::Shared { level: level(var) }
                }
            };
        }
    }
}
