//! What the scheduler needs to know of a program's text: a number for each instruction, where the
//! constructs lie and how their work is shared out, and which variables threads can share.
//!
//! Nothing here changes during a search. A local is part of its thread's own state unless another
//! thread can reach it. An OpenMP region shows that in the text; any other local is moved when a
//! run first lets its address escape, and the search then starts again.

mod atomics;
mod builtins;
mod line;
mod liveness;
mod loops;
mod merges;
mod numbering;
mod reductions;
mod schedules;

use std::ops::Range;

use fixedbitset::FixedBitSet;
use presv_exec::{Code, Position, Settings, Site};
use presv_ir::{
    Body, Construct, ConstructId, ConstructKind, ExprKind, FunctionId, InstrKind, Marker, Program, VarId,
};

pub(crate) use atomics::AtomicStep;
pub(crate) use builtins::{Builtin, Initial, LockMode};
pub(crate) use line::{Line, LineKind};
pub(crate) use merges::{Addition, Merging};
pub(crate) use reductions::with_private_reductions;
pub(crate) use schedules::{Freedom, Order, Sharing};

/// A larger local would be copied at every step, so it lives in shared memory.
const LARGEST_ON_STACK: u64 = 256;

/// A position in [`Outline::lines`].
pub(crate) type Pc = u32;

pub(crate) struct Outline<'p> {
    pub program: &'p Program,
    /// What the threads run.
    pub code: Code<'p>,
    pub lines: Vec<Line<'p>>,
    /// By function; empty for one without a body.
    pub routines: Vec<Routine>,
    /// By function: what one without a body does, when that is known.
    pub builtins: Vec<Option<Builtin>>,
    /// By variable.
    pub homes: Vec<Home>,
    /// Is every choice of the implementation open? If not, units are handed out in order and all atomics
    /// are strong and `seq_cst`. Those runs are among the others, and far fewer.
    pub every_choice: bool,
    pub merging: Merging,
    /// Must runs keep a history of what happens before what?
    pub weak_orders: bool,
}

#[derive(Default)]
pub(crate) struct Routine {
    /// The first is the entry.
    pub lines: Range<Pc>,
    /// By block: its first line.
    starts: Vec<Pc>,
    registers: usize,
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
    /// Is it a loop that is all of its region and synchronises only to merge results, or such a region?
    pub only_merges: bool,
    /// Does its schedule keep some iterations on one thread in any case?
    pub is_chunked: bool,
    /// The variables that its head changes between two units.
    pub steering: Vec<VarId>,
    /// Is a variable both `firstprivate` and `lastprivate`? All members copy it in before one copies it out.
    pub copies_both_ways: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Static,
    /// A scalar whose address is never taken, and its number among those of its function.
    Register(usize),
    /// Any other local that only its own thread can reach.
    Stack,
    /// One object for each thread that is inside `level` parallel regions of its function.
    Shared {
        level: u8,
    },
}

impl<'p> Outline<'p> {
    pub fn new(program: &'p Program, escaped: &[VarId], every_choice: bool, merging: Merging) -> Outline<'p> {
        let builtin = |function: &presv_ir::Function| {
            function.body.is_none().then(|| Builtin::named(&function.name)).flatten()
        };
        let mut outline = Outline {
            program,
            code: Code::new(program),
            lines: Vec::new(),
            routines: program.functions.iter().map(|_| Routine::default()).collect(),
            builtins: program.functions.iter().map(builtin).collect(),
            homes: vec![Home::Static; program.variables.len()],
            every_choice,
            merging,
            weak_orders: false,
        };
        for function in program.defined_functions() {
            let Some(body) = &program[function].body else { continue };
            outline.number(function, body);
            outline.place_variables(function, body, escaped);
            liveness::solve(&mut outline, function);
        }
        loops::classify(&mut outline);
        outline.weak_orders = every_choice && outline.has_weak_orders();
        let in_memory = program.var_ids().filter(|&var| !outline.is_register(var)).collect();
        outline.code = Code::with(program, Settings { in_memory, taints: true, ..Settings::default() });
        outline
    }

    /// Does leaving every choice open make for many more runs?
    pub fn has_choices(&self) -> bool {
        let mut shapes = self.routines.iter().flat_map(|routine| &routine.shapes);
        self.weak_orders || shapes.any(|shape| matches!(shape.sharing, Sharing::Free(_)))
    }

    pub fn line(&self, pc: Pc) -> &Line<'p> {
        &self.lines[pc as usize]
    }

    pub fn line_at(&self, position: Position) -> Pc {
        self.routine(position.function).starts[position.block.index()] + position.index as Pc
    }

    pub fn line_of(&self, site: Site) -> Pc {
        self.line_at(self.code.position(site))
    }

    pub fn is_register(&self, var: VarId) -> bool {
        matches!(self.homes[var.index()], Home::Register(_))
    }

    /// The object of a static variable.
    pub fn object_of(&self, var: VarId) -> u32 {
        self.code.address(var).map_or(0, |start| start.object)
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
                Some(_) if program[var].ty.scalar().is_some() && !in_memory[var.index()] => {
                    routine.registers += 1;
                    Home::Register(routine.registers - 1)
                }
                Some(_) => Home::Stack,
                None => {
                    routine.shared.push(var);
                    Home::Shared { level: level(var) }
                }
            };
        }
    }
}
