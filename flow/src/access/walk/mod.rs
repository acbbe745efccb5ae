//! The walk over blocks and instructions.
//!
//! A walk may guess that a loop keeps a pointer in one object, or that a cell is not written. One that
//! finds a guess wrong corrects it and is thrown away, so the list rests on checked guesses only.

mod calls;
mod cells;
mod demands;
mod eval;
mod library;
mod loops;
mod markers;
mod state;

use std::rc::Rc;

use presv_ir::{
    BlockId, Body, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Span, Terminator, Type, UnaryOp,
    VarId,
};
use presv_logic::affine::{Affine, Cond, Symbol};
use rustc_hash::FxHashMap;

use self::state::{Cell, State};
use crate::access::effects::{Effects, puns_types};
use crate::access::memory::{ObjectId, ObjectKind, Value};
use crate::access::shape::{Member, Shape};
use crate::access::update::{self, Update};
use crate::access::{
    AccessList, Obstacle, ObstacleKind, OutOfTime, Promise, Request, Scope, Stamp, Summaries,
};

/// How many walks may be spent on sharpening a list that is already sound.
const REFINEMENTS: usize = 3;

pub fn list(summaries: &Summaries, request: Request) -> Result<AccessList, OutOfTime> {
    let (mut guesses, mut refinements) = (Guesses::default(), 0);
    loop {
        let mut walker = Walker::new(summaries, request, &mut guesses);
        walker.walk_root()?;
        let can_sharpen = !walker.guessed_wrong && walker.learn_steady_loads();
        if walker.guessed_wrong {
            continue;
        }
        refinements += 1;
        if refinements > REFINEMENTS || !can_sharpen {
            walker.list.symbols.spread_variation();
            return Ok(walker.list);
        }
    }
}

/// What a loop is guessed to do with a pointer variable, from the boldest guess to none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum PointerGuess {
    /// It stays in its object.
    #[default]
    Moves,
    /// It changes places with the others of this guess, as two buffers do.
    Swaps,
    Anything,
}

/// What earlier walks found out.
#[derive(Default)]
struct Guesses {
    pub pointers: FxHashMap<(FunctionId, BlockId, VarId), PointerGuess>,
    /// For a load: is its object free of writes while the outermost construct around it runs?
    pub steady_loads: FxHashMap<*const Place, bool>,
}

struct Walker<'a> {
    pub summaries: &'a Summaries<'a>,
    pub request: Request<'a>,
    pub guesses: &'a mut Guesses,
    pub guessed_wrong: bool,
    pub list: AccessList,
    /// The calls in progress, innermost last.
    pub frames: Vec<Frame>,
    pub loops: Rc<[usize]>,
    pub statics: FxHashMap<VarId, ObjectId>,
    /// The objects behind pointers that steady memory holds.
    pub pointees: FxHashMap<Symbol, ObjectId>,
    pub nothing: ObjectId,
    pub world: ObjectId,
    pub library: ObjectId,
    /// For the object behind a parameter with a declared extent: that, and the size of an element.
    pub reaches: FxHashMap<ObjectId, (Affine, Affine)>,
    /// For each instance: what its units may do, and the size of its team.
    pub instance_facts: Vec<(Rc<Effects>, Option<Affine>)>,
    /// The loads that may prove steady: each with its access.
    pub steady_candidates: Vec<(*const Place, usize)>,
    /// The latest read of each scalar in a subscript that was not computed.
    pub skimmed: FxHashMap<ObjectId, usize>,
    /// The update being evaluated.
    pub updating: Option<(Place, Update)>,
    /// In an operand that one thread may skip and another evaluate: the length of the path outside it.
    pub speculating: Option<usize>,
    /// While set, reads are not listed.
    pub silent: bool,
    pub steps: usize,
}

struct Frame {
    pub function: FunctionId,
    pub shape: Rc<Shape>,
    pub born: Stamp,
    pub objects: FxHashMap<VarId, ObjectId>,
    /// The states that wait at each block.
    pub pending: Vec<Vec<State>>,
    /// For the edges that are the only way out of a loop: the length of the path before the loop.
    pub exits: Vec<((BlockId, BlockId), usize)>,
    pub returned: Vec<State>,
    /// Holds the returned value.
    pub result: ObjectId,
    pub arguments_overlap: bool,
}

impl<'a> Walker<'a> {
    fn new(summaries: &'a Summaries, request: Request<'a>, guesses: &'a mut Guesses) -> Walker<'a> {
        let mut list = AccessList { has_unions: puns_types(summaries.program), ..AccessList::default() };
        Walker {
            nothing: list.objects.add(ObjectKind::Nothing, 0, false),
            world: list.objects.add(ObjectKind::World, 0, false),
            library: list.objects.add(ObjectKind::Library, 0, true),
            reaches: FxHashMap::default(),
            speculating: None,
            summaries,
            request,
            guesses,
            list,
            guessed_wrong: false,
            frames: Vec::new(),
            loops: Rc::default(),
            statics: FxHashMap::default(),
            pointees: FxHashMap::default(),
            instance_facts: Vec::new(),
            steady_candidates: Vec::new(),
            skimmed: FxHashMap::default(),
            updating: None,
            silent: false,
            steps: 0,
        }
    }

    pub fn frame(&mut self) -> &mut Frame {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    pub fn push_frame(&mut self, function: FunctionId, shape: Rc<Shape>) {
        let born = self.list.symbols.tick();
        let result = self.list.objects.add(ObjectKind::Heap, born, false);
        let pending = vec![Vec::new(); shape.body.blocks.len()];
        let (objects, exits, returned, arguments_overlap) = Default::default();
        self.frames.push(Frame {
            function,
            shape,
            born,
            objects,
            pending,
            exits,
            returned,
            result,
            arguments_overlap,
        });
    }

    /// Walks the innermost frame's body, and gives the state in which it returns.
    pub fn walk_body(&mut self, state: State) -> Result<Option<State>, OutOfTime> {
        let shape = self.frame().shape.clone();
        self.send(Body::ENTRY, state);
        self.walk_members(&shape, &shape.members)?;
        let returned = std::mem::take(&mut self.frame().returned);
        Ok(State::join_all(returned, &mut self.list))
    }

    pub fn walk_members(&mut self, shape: &Shape, members: &[Member]) -> Result<(), OutOfTime> {
        for member in members {
            match *member {
                Member::Loop(index) => self.walk_loop(shape, &shape.loops[index])?,
                Member::Block(block) => {
                    if let Some(state) = self.arrive(block) {
                        self.walk_block(shape, block, state)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes the states that wait at a block, joined.
    pub fn arrive(&mut self, block: BlockId) -> Option<State> {
        let waiting = std::mem::take(&mut self.frame().pending[block.index()]);
        State::join_all(waiting, &mut self.list)
    }

    pub fn send(&mut self, to: BlockId, state: State) {
        const MOST_WAITING: usize = 32;
        if self.frame().pending[to.index()].len() >= MOST_WAITING {
            let joined = self.arrive(to);
            self.frame().pending[to.index()].extend(joined);
        }
        self.frame().pending[to.index()].push(state);
    }

    /// Are accesses listed here?
    pub fn is_watching(&self, state: &State) -> bool {
        let runs_together = |&scope: &Scope| {
            let instance = &self.list.instances[scope.instance];
            instance.thread.is_some() || instance.is_vector()
        };
        self.request.everything || state.context.scopes.iter().any(runs_together)
    }

    pub fn obstruct(&mut self, state: &State, span: Span, kind: ObstacleKind, what: impl Into<String>) {
        let (context, loops) = (state.context.clone(), self.loops.clone());
        self.list.obstacles.push(Obstacle { kind, what: what.into(), span, context, loops });
    }

    /// Forgets the cells that code with these effects may change, in the objects that `among` accepts.
    pub fn forget(&self, state: &mut State, effects: &Effects, among: impl Fn(Stamp) -> bool) {
        let objects = &self.list.objects;
        state.cells.retain(|&(object, _), cell| {
            !(among(objects[object].born)
                && objects.may_change(object, Some(cell.ty), effects, self.summaries))
        });
    }

    pub fn starts_program(&self) -> bool {
        self.summaries.program[self.request.function].name == "main"
    }

    fn walk_root(&mut self) -> Result<(), OutOfTime> {
        let (program, function) = (self.summaries.program, self.request.function);
        let Some(shape) = self.summaries.shape(function) else { return Ok(()) };
        let mut state = State::default();
        if !shape.is_reducible {
            let what = format!("`{}` jumps into a loop, which is not modelled", program[function].name);
            self.obstruct(&state, program[function].span, ObstacleKind::Unmodelled, what);
            self.list.misses_directives = true;
            return Ok(());
        }
        self.push_frame(function, shape);
        let mut inputs = self.summaries.summary(function).read.clone();
        inputs.extend(&program[function].parameters);
        for assumption in self.request.assumptions {
            assumption.for_each_load(&mut |place| inputs.extend(place.root()));
        }
        for var in inputs {
            let variable = &program[var];
            let Some(ty) = variable.ty.scalar() else { continue };
            let is_initial = self.summaries.is_initial(var, function);
            let value = match &variable.initialiser[..] {
                [(_, value)] if is_initial => self.eval(&mut state, value),
                [] if is_initial => self.zero(ty),
                _ => self.input(var, ty),
            };
            state.cells.insert((self.object_of(var), 0), Cell { value, ty });
        }
        program[function].parameters.iter().for_each(|&var| self.note_extents(&mut state, var));
        self.silent = true;
        for assumption in self.request.assumptions {
            let holds = self.condition(&mut state, assumption);
            state.assume(&holds);
        }
        self.silent = false;
        self.list.assumed.clone_from(&state.context.path);
        self.walk_body(state).map(drop)
    }

    fn note_extents(&mut self, state: &mut State, parameter: VarId) {
        let (variable, object) = (&self.summaries.program[parameter], self.object_of(parameter));
        let mut extents = Vec::from_iter(&variable.declared_extent);
        variable.ty.for_each_extent(&mut |extent| extents.push(extent));
        let lengths: Vec<_> = extents.into_iter().map(|extent| self.silently(state, extent)).collect();
        if let (Some(_), Type::Pointer(element), Some(&Cell { value: Value::Pointer(pointee, _), .. })) =
            (&variable.declared_extent, &variable.ty, state.cells.get(&(object, 0)))
        {
            let stride = self.size_of(state, element);
            self.reaches.insert(pointee, (lengths[0].clone(), stride));
        }
        self.list.extents.extend(lengths.into_iter().map(Cond::at_least_zero));
    }

    fn walk_block(&mut self, shape: &Shape, id: BlockId, mut state: State) -> Result<(), OutOfTime> {
        let block = &shape.body[id];
        self.steps += block.instrs.len() + 1;
        if self.request.deadline.has_passed() {
            return Err(OutOfTime);
        }
        let conditional_update = shape.conditional_updates.get(&id);
        let branches = matches!(block.terminator, Terminator::Branch { .. });
        for instr in &block.instrs {
            if let InstrKind::Marker(marker) = instr.kind {
                self.pass_marker(shape, block, marker, state);
                return Ok(());
            }
            if !self.execute(&mut state, instr, conditional_update.filter(|_| !branches))? {
                return Ok(());
            }
        }
        match &block.terminator {
            Terminator::Goto(next) => self.follow((id, *next), state),
            Terminator::Branch { condition, then, otherwise } => {
                self.updating = conditional_update.cloned();
                let first = self.list.accesses.len();
                let holds = self.condition(&mut state, condition);
                self.note_operand(first, condition);
                self.updating = None;
                self.note_test(&mut state, shape, id, &holds);
                for (cond, next) in [(holds.clone(), then), (holds.negated(), otherwise)] {
                    if cond.as_constant() != Some(false) {
                        let mut state = state.clone();
                        state.assume(&cond);
                        self.follow((id, *next), state);
                    }
                }
            }
            Terminator::Return(result) => {
                if let Some(result) = result {
                    let cell = Cell { value: self.eval(&mut state, result), ty: result.ty };
                    state.cells.insert((self.frame().result, 0), cell);
                }
                self.frame().returned.push(state);
            }
            Terminator::Halt => {}
        }
        Ok(())
    }

    fn follow(&mut self, edge: (BlockId, BlockId), mut state: State) {
        // All who enter such a loop and go on come this way, so its conditions say little.
        if let Some(&(_, length)) = self.frame().exits.iter().find(|exit| exit.0 == edge) {
            state.shorten_path(length);
        }
        self.send(edge.1, state);
    }

    /// Says whether the thread goes on.
    fn execute(
        &mut self,
        state: &mut State,
        instr: &Instr,
        conditional_update: Option<&(Place, Update)>,
    ) -> Result<bool, OutOfTime> {
        match &instr.kind {
            InstrKind::Assign {
                place,
                value: Expr { kind: ExprKind::Unary(UnaryOp::Assume, stated), .. },
            } if state.context.scopes.is_empty() && self.loops.is_empty() => {
                let holds = self.condition(state, stated);
                state.assume(&holds);
                self.assign(state, place, &Expr::boolean(true));
            }
            InstrKind::Assign { place, value } => {
                if self.is_watching(state) {
                    let own = || Some((place.clone(), update::of_assignment(place, value)?));
                    self.updating = conditional_update.cloned().or_else(own);
                }
                self.assign(state, place, value);
                self.updating = None;
            }
            InstrKind::Call { result, callee, arguments } => {
                return self.call(state, instr.span, *result, callee, arguments);
            }
            InstrKind::Retire(_) => {}
            InstrKind::Declare(var) => {
                let object = self.object_of(*var);
                state.cells.retain(|key, _| key.0 != object);
                if self.is_watching(state) {
                    state.unwritten_if.insert(object, Cond::FALSE);
                }
            }
            InstrKind::Unsupported(code) => {
                let hides_directives = code.functions.iter().any(|&id| self.summaries.summary(id).directives);
                // The race check follows the functions whose address is taken.
                if code.parallel
                    || (hides_directives && self.request.promise == Promise::NoRace)
                    || self.is_watching(state)
                {
                    self.obstruct(
                        state,
                        instr.span,
                        ObstacleKind::Unmodelled,
                        format!("{} is not modelled", code.what),
                    );
                }
                let assigned = code.variables.iter().copied().collect();
                self.forget(state, &Effects { assigned, anything: true, ..Effects::default() }, |_| true);
            }
            InstrKind::Marker(_) => {}
        }
        Ok(true)
    }

    fn zero(&self, ty: presv_ir::Scalar) -> Value {
        match ty {
            presv_ir::Scalar::Pointer => Value::Pointer(self.nothing, Affine::default()),
            _ => Value::Number(Affine::default()),
        }
    }
}
