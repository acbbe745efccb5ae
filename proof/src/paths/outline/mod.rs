//! A model cut at its loops: the paths between cut points, each as a condition and a data transformation.
//!
//! The branches inside a path are merged into `Ite` terms, so one [`Path`] stands for all ways from a
//! cut point to the next. A loop is a closed function of the values at its head, and appears in the
//! path around it as a [`Run`] whose results are symbols. Each engine builds this from its own model.
//!
//! Trusted: an outline means what its model does.

mod calls;
mod carriers;
mod cones;
mod fsmd;
mod inputs;
mod meaning;
mod operators;
mod overflow;
mod pres;
mod slices;
mod values;

use std::sync::Arc;

use presv_fsmd::Fsmd;
use presv_ir::{Program, Scalar, Side, Span, Trap, VarId};
use presv_logic::term::{Term, Terms};
use presv_pres::{Holds, Petri, RegionStep};

pub use self::calls::Recursion;
pub(super) use self::carriers::counting_may_wrap;
pub use self::inputs::Inputs;
pub use self::meaning::Meaning;
pub use self::values::sort_of;

/// What an engine takes paths from.
#[derive(Clone, Copy)]
pub enum Model<'a> {
    Fsmd(&'a Fsmd),
    Pres(&'a Petri),
}

/// Valid source that has no meaning as terms.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub side: Side,
    pub span: Span,
    pub what: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PieceId(usize);

/// The pieces of both sides.
#[derive(Default)]
pub struct Outline {
    pieces: Vec<Piece>,
}

/// A function, a loop or an affine region.
#[derive(Clone)]
pub struct Piece {
    pub kind: Kind,
    pub side: Side,
    pub span: Span,
    pub program: Arc<Program>,
    /// The values at its cut point.
    pub params: Vec<Param>,
    pub results: Vec<Param>,
    /// One pass. A region has none until it is expanded.
    pub path: Option<Arc<Path>>,
    /// May it be undefined, and may it be so other than by overflow?
    pub may_fail: bool,
    pub may_trap: bool,
    /// Does it make a call that may not return?
    pub may_hang: bool,
}

#[derive(Clone)]
pub enum Kind {
    Function,
    /// If it `always_ends`, it takes finitely many passes unless it traps or overflows, and so do the loops in it.
    Loop {
        always_ends: bool,
    },
    Region(Arc<RegionStep>),
}

/// A value that crosses a cut point.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub holds: Holds,
    /// Stands for it in the piece's own path if it is a parameter, and in the path around if it is a result.
    pub symbol: Term,
    /// The type of a scalar, or of an array's cells.
    pub ty: Option<Scalar>,
}

#[derive(Clone, Debug)]
pub struct Path {
    /// In program order.
    pub events: Vec<Event>,
    /// Does it lead back to its own cut point?
    pub again: Term,
    /// For each parameter, its value in the next pass.
    pub next: Vec<Term>,
    /// For each result, its value on leaving.
    pub results: Vec<Term>,
    /// What variables hold before they are written: new in each pass.
    pub undefined: Vec<Undefined>,
    /// Its statements and conditions.
    pub code: Vec<Span>,
}

#[derive(Clone, Copy, Debug)]
pub struct Undefined {
    pub var: VarId,
    pub symbol: Term,
    /// May it be compared without being read: an array, what a call is given, or a missing returned value?
    pub is_whole: bool,
}

#[derive(Clone, Debug)]
pub struct Event {
    /// It happens when this holds and all before it in the pass has ended.
    pub guard: Term,
    pub kind: EventKind,
    pub span: Span,
    order: u32,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    /// Unless the claim holds, the program is undefined.
    Defined {
        claim: Term,
        hazard: Hazard,
    },
    Call(Call),
    Run(Run),
    Size(Size),
}

/// An input that a proof may take to be of limited magnitude.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub value: Term,
    /// Is it rather a subscript that the original computes in 32 bits?
    pub is_subscript: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Trap(Trap),
    /// Overflow in the transformed side, which is a trap only once it is used.
    Cancelling,
    /// A recursive call that the original does not make.
    Recursion,
    /// An input array whose rows have another length on each side.
    Shape,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The world after it, or all that it ever does if it does not return.
    pub world: Option<Term>,
    pub returns: Term,
    /// The values that the world supplies.
    pub delivered: Vec<(Term, Scalar)>,
    /// Of a recursive call on scalars alone, the arguments.
    pub recursion: Option<Recursion>,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub piece: PieceId,
    /// For each of its parameters.
    pub args: Vec<Term>,
}

impl Outline {
    /// Adds a whole kernel. Its results are the `observed` variables, then whichever of the returned
    /// value, `halted` and the world it has.
    pub fn add_function(
        &mut self,
        terms: &mut Terms,
        inputs: &mut Inputs,
        side: Side,
        model: Model,
        observed: &[VarId],
    ) -> Result<PieceId, Obstacle> {
        let first = self.pieces.len();
        let (span, starts) = (inputs.span(side), inputs.starts(side));
        let mut meaning = Meaning::new(terms, inputs, side, model.program());
        meaning.enter(span);
        let wanted = observed.iter().copied().chain(model.result()).chain(model.halted()).map(Holds::Var);
        let wanted: Vec<_> = wanted.chain([Holds::Effects]).collect();
        let path = self.trace(&mut meaning, model, &starts, &wanted)?;
        let results = wanted.into_iter().map(|holds| meaning.param(holds)).collect();
        let id = self.add(&meaning, Kind::Function, span, Vec::new(), results, Some(path));
        self.slice(terms, first, id);
        Ok(id)
    }

    /// Gives a region its path, from a model of [`RegionStep::kernel`] that observes its results.
    pub fn expand(
        &mut self,
        terms: &mut Terms,
        inputs: &mut Inputs,
        id: PieceId,
        model: Model,
    ) -> Result<(), Obstacle> {
        let (first, piece) = (self.pieces.len(), &self[id]);
        let starts = piece.params.iter().map(|param| (param.holds, param.symbol)).collect::<Vec<_>>();
        let wanted: Vec<_> = piece.results.iter().map(|result| result.holds).collect();
        let mut meaning = Meaning::new(terms, inputs, piece.side, model.program());
        meaning.in_loop = true;
        let mut path = self.trace(&mut meaning, model, &starts, &wanted)?;
        path.next = starts.iter().map(|start| start.1).collect();
        self.pieces[id.0].path = Some(Arc::new(path));
        self.slice(terms, first, id);
        Ok(())
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter()
    }

    fn trace(
        &mut self,
        meaning: &mut Meaning,
        model: Model,
        starts: &[(Holds, Term)],
        wanted: &[Holds],
    ) -> Result<Path, Obstacle> {
        let results = match model {
            Model::Fsmd(machine) => fsmd::trace(self, meaning, machine, starts, wanted),
            Model::Pres(net) => pres::trace(self, meaning, net, starts, wanted),
        };
        let path = meaning.finish(Term::FALSE, Vec::new(), results);
        meaning.obstacle.take().map_or(Ok(path), Err)
    }

    fn add(
        &mut self,
        meaning: &Meaning,
        mut kind: Kind,
        span: Span,
        params: Vec<Param>,
        results: Vec<Param>,
        path: Option<Path>,
    ) -> PieceId {
        if let (Kind::Loop { always_ends }, Some(path)) = (&mut kind, &path) {
            *always_ends &=
                meaning.must_end(&params, path) && path.runs().all(|(_, run)| self[run.piece].always_ends());
        }
        let has = |own: fn(Hazard) -> bool, inner: fn(&Piece) -> bool| {
            let is_risky = |event: &Event| match &event.kind {
                EventKind::Defined { hazard, .. } => own(*hazard),
                EventKind::Run(run) => inner(&self[run.piece]),
                EventKind::Call(_) | EventKind::Size(_) => false,
            };
            path.as_ref().is_none_or(|path| path.events.iter().any(is_risky))
        };
        let may_fail = has(|_| true, |piece| piece.may_fail);
        let may_trap = has(
            |it| !matches!(it, Hazard::Trap(Trap::Overflow) | Hazard::Cancelling),
            |piece| piece.may_trap,
        );
        let hangs = |event: &Event| match &event.kind {
            EventKind::Defined { .. } | EventKind::Size(_) => false,
            EventKind::Run(run) => self[run.piece].may_hang,
            EventKind::Call(call) => call.returns != Term::TRUE,
        };
        let may_hang = path.iter().flat_map(|path| &path.events).any(hangs);
        let (side, program, path) = (meaning.side, meaning.program.clone(), path.map(Arc::new));
        self.pieces.push(Piece {
            kind,
            side,
            span,
            program,
            params,
            results,
            path,
            may_fail,
            may_trap,
            may_hang,
        });
        PieceId(self.pieces.len() - 1)
    }
}

impl std::ops::Index<PieceId> for Outline {
    type Output = Piece;

    fn index(&self, id: PieceId) -> &Piece {
        &self.pieces[id.0]
    }
}

impl Piece {
    pub fn always_ends(&self) -> bool {
        matches!(self.kind, Kind::Loop { always_ends: true } | Kind::Region(_))
    }

    /// Does a pass leave this parameter as it was?
    pub fn is_fixed(&self, position: usize) -> bool {
        self.path.as_ref().is_none_or(|path| path.next[position] == self.params[position].symbol)
    }

    pub fn name(&self, holds: Holds) -> &str {
        name_of(&self.program, holds)
    }
}

impl Path {
    pub fn runs(&self) -> impl Iterator<Item = (&Event, &Run)> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Run(run) => Some((event, run)),
            _ => None,
        })
    }

    /// Every term that it holds.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = [&[self.again], &self.next[..], &self.results].concat();
        for event in &self.events {
            terms.extend(event.terms());
            terms.extend(event.run().iter().flat_map(|run| &run.args));
        }
        terms
    }
}

impl Event {
    fn run(&self) -> Option<&Run> {
        if let EventKind::Run(run) = &self.kind { Some(run) } else { None }
    }

    /// Its terms, but for the arguments of a run.
    fn terms(&self) -> Vec<Term> {
        match &self.kind {
            EventKind::Defined { claim, .. } => vec![self.guard, *claim],
            EventKind::Call(call) => [self.guard, call.returns].into_iter().chain(call.world).collect(),
            EventKind::Run(_) => vec![self.guard],
            EventKind::Size(size) => vec![self.guard, size.value],
        }
    }
}

impl<'a> Model<'a> {
    pub fn result(self) -> Option<VarId> {
        match self {
            Model::Fsmd(machine) => machine.result,
            Model::Pres(net) => net.result,
        }
    }

    pub fn halted(self) -> Option<VarId> {
        match self {
            Model::Fsmd(machine) => machine.halted,
            Model::Pres(net) => net.halted,
        }
    }

    fn program(self) -> &'a Arc<Program> {
        match self {
            Model::Fsmd(machine) => &machine.program,
            Model::Pres(net) => &net.program,
        }
    }
}

fn name_of(program: &Program, holds: Holds) -> &str {
    match holds {
        Holds::Var(var) => &program[var].name,
        Holds::Effects => "the calls",
        Holds::Control => "the exit taken",
    }
}
