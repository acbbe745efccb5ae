//! Stands one side at its entry: after its constructors and the input's earlier calls, with the
//! arguments and globals that the input gives.

use presv_exec::{Limits, Memory, Recorder, Stop, Thread, evaluate};
use presv_ir::{Expr, Scalar, Side, Storage, Type, Value, VarId};

use super::input::{Visit, Way, convert, mix};
use super::interface::{Kind, mentions};
use super::layout::{Block, Path, Source};
use super::records::Visited;
use super::world::{Run, World};

/// The fuel for a constructor, and for any other call beside the one that is compared.
const CONSTRUCTING: u64 = 5_000_000;
const VISITING: u64 = 200_000;

impl<'a> World<'a> {
    /// `Interrupted` means that the input is outside the assumptions.
    pub(super) fn start(self) -> Result<Run<'a>, Stop> {
        let mut run = self.enter()?;
        let assumptions = &run.world.interface.subject.assumptions;
        run.world.require(assumptions, &run.thread, &mut run.memory)?;
        Ok(run)
    }

    /// Like [`World::start`], whatever the assumptions say.
    pub(super) fn enter(mut self) -> Result<Run<'a>, Stop> {
        let (interface, code, side, input) = (self.interface, self.code, self.side, self.input);
        let own = |root: usize| side.of(interface.roots[root].vars);
        let number = |(root, _): (usize, Scalar)| {
            own(root)
                .and_then(|var| Some((var, convert(input.scalars[root], code.program()[var].ty.scalar()?))))
        };
        let given: Vec<_> = interface.numbers().filter_map(number).collect();
        let mut memory = self.statics(&given)?;
        if input.devices {
            memory.map_devices();
        }
        // Any layout is a possible one, as long as the original's results do not depend on it.
        if side == Side::Transformed {
            memory.place_all();
        }

        let of_kinds = |kinds: [Kind; 2]| {
            (0..interface.roots.len()).filter(move |&root| kinds.contains(&interface.roots[root].kind))
        };
        for root in of_kinds([Kind::Global, Kind::Size]) {
            self.add_variable(root, own(root).and_then(|var| code.address(var)), &mut memory)?;
        }
        let mut arguments = Vec::new();
        for root in of_kinds([Kind::Parameter; 2]) {
            let Some(var) = own(root) else { continue };
            arguments.push(match given.iter().find(|&&(other, _)| other == var) {
                Some(&(_, value)) => value,
                None => Value::Pointer(self.follow(&Way::to(root), &mut memory)?),
            });
        }
        for (number, visit) in input.earlier.iter().enumerate() {
            self.visit(visit, mix(9, number as u64), None, &mut memory)?;
        }
        let thread = Thread::new(code, &mut memory, side.of(interface.subject.functions), &arguments)?;
        for index in of_kinds([Kind::Parameter, Kind::Local]) {
            let root = &interface.roots[index];
            if root.kind == Kind::Local || (root.is_compared && root.variable.ty.scalar().is_some()) {
                self.add_variable(index, own(index).and_then(|var| thread.address(code, var)), &mut memory)?;
            }
        }
        Ok(Run { world: self, memory, thread })
    }

    /// Calls a function of the file from outside. `key` names the arrays that it is given.
    pub(super) fn visit(
        &mut self,
        visit: &Visit,
        key: u64,
        during: Option<usize>,
        memory: &mut Memory,
    ) -> Result<Option<Value>, Stop> {
        let (code, program) = (self.code, self.layout.program);
        let function = &program[visit.functions.original];
        let mut arguments = Vec::new();
        for (position, (&var, &value)) in function.parameters.iter().zip(&visit.arguments).enumerate() {
            arguments.push(match &program[var].ty {
                Type::Pointer(element) => {
                    let path = Path::of(&format!("{}.{}", function.name, program[var].name));
                    let block = Block::new(mix(key, position as u64), Source::Delivered, None, path, element);
                    (Value::Pointer(self.point(Block { escaped: true, ..block }, memory)?), Scalar::Pointer)
                }
                ty => ty.scalar().map(|ty| (convert(value, ty), ty)).ok_or(Stop::Unsupported)?,
            });
        }
        let values: Vec<_> = arguments.iter().map(|&(value, _)| value).collect();
        let mut thread = Thread::new(code, memory, self.side.of(visit.functions), &values)?;
        self.require(&visit.conditions, &thread, memory)?;
        self.visits.push(Visited { name: function.name.clone(), arguments, during });
        let mut limits = Limits::fuel(VISITING);
        let ending = thread.run(code, memory, self, &mut limits);
        self.spent += VISITING - limits.fuel;
        thread.release(memory);
        ending
    }

    /// The static variables after the constructors have run, with no value yet in those that are inputs.
    fn statics(&mut self, given: &[(VarId, Value)]) -> Result<Memory, Stop> {
        let (interface, code, side) = (self.interface, self.code, self.side);
        let program = code.program();
        let inputs =
            || interface.roots.iter().filter(|root| root.is_input).filter_map(|root| side.of(root.vars));
        // A dump does not say what its globals start with.
        let is_unknown = |var: VarId| !program.is_complete && program[var].initialiser.is_empty();
        if interface.constructors.of(side).is_empty() {
            return code.memory_with(given, |var| is_unknown(var) || inputs().any(|input| input == var));
        }
        let sizes: Vec<_> =
            given.iter().copied().filter(|&(var, _)| program[var].storage == Storage::Size).collect();
        let (mut memory, mut limits) = (code.memory_with(&sizes, is_unknown)?, Limits::fuel(CONSTRUCTING));
        for &constructor in interface.constructors.of(side) {
            let mut thread = Thread::new(code, &mut memory, constructor, &[])?;
            thread.run(code, &mut memory, &mut Recorder::default(), &mut limits)?;
            thread.release(&mut memory);
        }
        self.spent += CONSTRUCTING - limits.fuel;
        for (var, at) in inputs().filter_map(|var| Some((var, code.address(var)?))) {
            memory.forget(at.object)?;
            if let Some((&(_, value), ty)) =
                given.iter().find(|given| given.0 == var).zip(program[var].ty.scalar())
            {
                memory.provide(at, ty, value)?;
            }
        }
        Ok(memory)
    }

    /// Stops the original, at the entry of a function, unless these conditions hold.
    fn require(&mut self, conditions: &[Expr], thread: &Thread, memory: &mut Memory) -> Result<(), Stop> {
        let (code, side) = (self.code, self.side);
        for condition in conditions.iter().filter(|_| side == Side::Original) {
            // A pointer in a global gets its value when it is first read.
            let mut pointers = Vec::new();
            mentions(condition, &mut |var| {
                pointers
                    .extend(code.address(var).filter(|_| matches!(code.program()[var].ty, Type::Pointer(_))))
            });
            pointers.into_iter().try_for_each(|at| memory.load(at, Scalar::Pointer, self).map(drop))?;
            if !evaluate(condition, &mut thread.view(code, memory))?.is_true() {
                return Err(Stop::Interrupted);
            }
        }
        Ok(())
    }
}
