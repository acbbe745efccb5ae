//! What statements do to symbolic values, for both engines.
//!
//! Traps are read off the program as written, before any term is simplified.

use std::sync::Arc;

use presv_ir::{Expr, Instr, InstrKind, Place, Program, Scalar, Side, Span, Trap, Type, VarId};
use presv_logic::term::{Range, Sort, Term, Terms};
use presv_pres::{Action, Holds, RegionStep, TransitionId};

use super::values::{number, sort_of};
use super::{
    Event, EventKind, Hazard, Inputs, Kind, Obstacle, Outline, Param, Path, PieceId, Run, Undefined,
};

/// The values that a statement sees.
pub trait Bindings {
    fn get(&mut self, meaning: &mut Meaning, holds: Holds) -> Term;
    fn set(&mut self, holds: Holds, value: Term);
}

/// The tokens that one transition takes.
pub(super) struct Firing(pub rustc_hash::FxHashMap<Holds, Term>);

impl Bindings for Firing {
    /// A transition leaves out only variables that nothing assigns.
    fn get(&mut self, meaning: &mut Meaning, holds: Holds) -> Term {
        *self.0.entry(holds).or_insert_with(|| {
            let start = holds.var().and_then(|var| meaning.inputs.start(meaning.side, var));
            start.unwrap_or_else(|| meaning.undefined(holds))
        })
    }

    fn set(&mut self, holds: Holds, value: Term) {
        self.0.insert(holds, value);
    }
}

/// The state at entry.
pub(super) struct AtEntry(pub Side);

impl Bindings for AtEntry {
    fn get(&mut self, meaning: &mut Meaning, holds: Holds) -> Term {
        holds
            .var()
            .and_then(|var| meaning.inputs.start(self.0, var))
            .unwrap_or_else(|| meaning.undefined(holds))
    }

    fn set(&mut self, _: Holds, _: Term) {}
}

/// What has been gathered of the path that is being traced.
#[derive(Default)]
pub(super) struct Gathered {
    events: Vec<Event>,
    undefined: Vec<Undefined>,
    code: Vec<Span>,
}

pub struct Meaning<'a, 'p> {
    pub terms: &'a mut Terms,
    pub inputs: &'a mut Inputs<'p>,
    pub side: Side,
    pub program: Arc<Program>,
    /// When the present statement is reached, within its path.
    pub(super) guard: Term,
    pub(super) in_loop: bool,
    /// Is the present statement one whose arithmetic stands for that of unbounded integers?
    pub(super) is_unbounded: bool,
    pub(super) gathered: Gathered,
    pub(super) obstacle: Option<Obstacle>,
    order: u32,
    span: Span,
}

impl<'a, 'p> Meaning<'a, 'p> {
    pub fn new(terms: &'a mut Terms, inputs: &'a mut Inputs<'p>, side: Side, program: &Arc<Program>) -> Self {
        let (program, gathered, span) = (program.clone(), Gathered::default(), Span::default());
        Meaning {
            terms,
            inputs,
            side,
            program,
            guard: Term::TRUE,
            in_loop: false,
            is_unbounded: false,
            gathered,
            obstacle: None,
            order: 0,
            span,
        }
    }

    /// That the conditions are defined and hold at entry, and that the inputs' extents are not negative.
    pub fn admits(mut self, conditions: &[Expr]) -> Result<Term, Obstacle> {
        self.check_inputs();
        self.hold(&[], conditions)
    }

    /// That the conditions are defined and hold, on these values and else on those at entry.
    pub fn hold(mut self, values: &[(Holds, Term)], conditions: &[Expr]) -> Result<Term, Obstacle> {
        let mut bindings = Firing(values.iter().copied().collect());
        let mut claims: Vec<_> =
            conditions.iter().map(|condition| self.condition(&mut bindings, condition)).collect();
        for event in std::mem::take(&mut self.gathered.events) {
            if let EventKind::Defined { claim, .. } = event.kind {
                claims.push(self.terms.implies(event.guard, claim));
            }
        }
        self.obstacle.map_or(Ok(self.terms.all(&claims)), Err)
    }

    /// The start of a function.
    pub(super) fn enter(&mut self, span: Span) {
        self.span = span;
        self.check_inputs();
    }

    /// Moves on to a transition of the net, or to what an FSMD made of it.
    pub(super) fn at(&mut self, origin: Option<TransitionId>, span: Span) {
        (self.order, self.span) = (origin.map_or(self.order, |origin| origin.0 + 1), span);
    }

    pub(super) fn finish(&mut self, again: Term, next: Vec<Term>, results: Vec<Term>) -> Path {
        let Gathered { mut events, undefined, mut code } = std::mem::take(&mut self.gathered);
        events.sort_by_key(|event| event.order);
        code.retain(|span| span.start < span.end);
        code.sort_unstable();
        code.dedup();
        Path { events, again, next, results, undefined, code }
    }

    /// Like [`Meaning::finish`], for a loop with these parameters.
    pub(super) fn finish_loop(
        &mut self,
        params: &[Param],
        again: Term,
        next: Vec<Term>,
        results: Vec<Term>,
    ) -> Path {
        (self.guard, self.order) = (again, u32::MAX);
        self.cross(params, &next);
        self.finish(again, next, results)
    }

    /// A new symbol for what a variable holds, within its type's range if it `is_bounded`.
    pub(super) fn symbol_for(&mut self, holds: Holds, is_bounded: bool) -> Param {
        let (sort, ty) = match holds {
            Holds::Var(var) => (sort_of(&self.program[var].ty), self.program[var].cell_type()),
            Holds::Effects => (Sort::World, None),
            Holds::Control => (Sort::Int, None),
        };
        let range = ty.filter(|_| is_bounded).map_or(Range::ALL, Range::of);
        let symbol = self.terms.symbol(super::name_of(&self.program, holds), sort, range);
        Param { holds, symbol, ty }
    }

    /// The content of a variable that nothing has written.
    pub(super) fn undefined(&mut self, holds: Holds) -> Term {
        let symbol = self.symbol_for(holds, true).symbol;
        // The variables that a model adds are its returned value, and others that are never read unwritten.
        let is_whole = |var: VarId| var.index() >= self.inputs.kernel(self.side).program().variables.len();
        self.gathered.undefined.extend(holds.var().map(|var| Undefined {
            var,
            symbol,
            is_whole: is_whole(var),
        }));
        symbol
    }

    pub(super) fn event(&mut self, kind: EventKind) {
        if self.guard != Term::FALSE {
            self.gathered.events.push(Event { guard: self.guard, kind, span: self.span, order: self.order });
        }
    }

    pub(super) fn require(&mut self, claim: Term, hazard: Hazard) {
        // A use of a result takes the place of the operation that has just given it.
        let last = self
            .gathered
            .events
            .last_mut()
            .filter(|last| (last.guard, last.order) == (self.guard, self.order));
        match last.map(|last| &mut last.kind) {
            _ if claim == Term::TRUE => {}
            Some(EventKind::Defined { claim: same, hazard: earlier }) if *same == claim => {
                *earlier = if *earlier == Hazard::Cancelling { hazard } else { *earlier }
            }
            _ => self.event(EventKind::Defined { claim, hazard }),
        }
    }

    /// Gives up on the whole model.
    pub(super) fn reject(&mut self, what: &'static str) {
        self.obstacle.get_or_insert(Obstacle { side: self.side, span: self.span, what });
    }

    /// Like [`Meaning::reject`], and gives a value of the right sort to go on with.
    pub(super) fn refuse(&mut self, what: &'static str, ty: Scalar) -> Term {
        self.reject(what);
        self.terms.symbol(what, sort_of(&Type::Scalar(ty)), Range::ALL)
    }

    pub(super) fn guard_of(&mut self, bindings: &mut dyn Bindings, guard: &Expr) -> Term {
        self.gathered.code.push(self.span);
        self.condition(bindings, guard)
    }

    pub(super) fn perform(&mut self, outline: &mut Outline, bindings: &mut dyn Bindings, action: &Action) {
        self.gathered.code.push(self.span);
        match action {
            Action::Instr(instr) => self.instruction(bindings, instr),
            Action::Region(step) => self.region(outline, bindings, step),
        }
    }

    /// Adds a loop or a region to the path, and gives the symbols of its results.
    pub(super) fn run(&mut self, outline: &Outline, piece: PieceId, args: Vec<Term>) -> Vec<Param> {
        self.cross(&outline[piece].params, &args);
        self.event(EventKind::Run(Run { piece, args }));
        outline[piece].results.clone()
    }

    fn region(&mut self, outline: &mut Outline, bindings: &mut dyn Bindings, step: &Arc<RegionStep>) {
        // Getting a value may make its symbol, and samples evaluate terms in the order in which they were made.
        let args = step.reads.iter().map(|&var| bindings.get(self, Holds::Var(var))).collect();
        let params = step.reads.iter().map(|&var| self.param(Holds::Var(var))).collect();
        let results = step.writes.iter().map(|&var| self.outcome_for(Holds::Var(var), None)).collect();
        let piece = outline.add(self, Kind::Region(step.clone()), step.span, params, results, None);
        for &var in &step.scratch {
            bindings.set(Holds::Var(var), self.undefined(Holds::Var(var)));
        }
        self.run(outline, piece, args)
            .into_iter()
            .for_each(|result| bindings.set(result.holds, result.symbol));
    }

    fn instruction(&mut self, bindings: &mut dyn Bindings, instr: &Instr) {
        match &instr.kind {
            InstrKind::Assign { place, value } => {
                let Some(var) = place.root() else { return self.reject("a store through a pointer") };
                let cell = self.cell(bindings, place);
                let mut value = self.stored(bindings, var, value);
                if !cell.is_empty() {
                    let (array, stored) = (bindings.get(self, Holds::Var(var)), number(self.terms, value));
                    value = self.terms.store(array, &cell, stored);
                }
                bindings.set(Holds::Var(var), value);
            }
            &InstrKind::Declare(var) => {
                for extent in self.extents(bindings, self.side, var).into_iter().flatten() {
                    let claim = self.terms.non_negative(extent);
                    self.require(claim, Hazard::Trap(Trap::NegativeExtent));
                }
                let shared = if self.in_loop { None } else { self.inputs.take_first_content(self.side, var) };
                let content = shared.unwrap_or_else(|| {
                    let is_whole = self.program[var].ty.is_array() || self.inputs.escapes(self.side, var);
                    let symbol = self.symbol_for(Holds::Var(var), true).symbol;
                    self.gathered.undefined.push(Undefined { var, symbol, is_whole });
                    symbol
                });
                bindings.set(Holds::Var(var), content);
            }
            InstrKind::Call { result, callee, arguments } => {
                self.call(bindings, *result, callee, arguments);
                self.note_delivery(bindings, &instr.kind);
            }
            InstrKind::Retire(_) | InstrKind::Marker(_) => {}
            InstrKind::Unsupported(_) => self.reject("this statement"),
        }
    }

    pub(super) fn load(&mut self, bindings: &mut dyn Bindings, place: &Place, ty: Scalar) -> Term {
        let Some(var) = place.root() else { return self.refuse("a load through a pointer", ty) };
        let (cell, content) = (self.cell(bindings, place), bindings.get(self, Holds::Var(var)));
        let value = if cell.is_empty() { content } else { self.terms.select(content, &cell) };
        self.note_load(place, var, value);
        match ty {
            Scalar::Bool if !cell.is_empty() => self.terms.differ(value, Term::ZERO),
            _ => value,
        }
    }

    /// The subscripts of a place, which must be in bounds. What the caller supplies has the
    /// original's extents, whatever the transformed side declares.
    pub(super) fn cell(&mut self, bindings: &mut dyn Bindings, place: &Place) -> Vec<Term> {
        let cell = self.subscripts(bindings, place);
        let Some(var) = place.root() else { return Vec::new() };
        if cell.len() != place.path.len() || cell.len() != self.program[var].ty.extents().len() {
            self.reject("an access to part of an array or a struct");
            return Vec::new();
        }
        // An access to flat memory comes with its own conditions.
        if place.subscripts().all(|subscript| subscript.ty == Scalar::Pointer) {
            return cell;
        }
        place.subscripts().zip(&cell).for_each(|(subscript, &value)| self.note_subscript(subscript, value));
        let (mut owner, mut extents) = ((self.side, var), self.extents(bindings, self.side, var));
        let position =
            self.inputs.position(self.side, var).filter(|_| self.inputs.is_external(self.side, var));
        if let Some(position) = position.filter(|_| self.side == Side::Transformed) {
            // A region's parameter may be a whole array, whose own extent is a bound.
            let skipped = usize::from(self.program[var].declared_extent.is_some());
            self.bounds(&cell[skipped..], &extents[skipped..]);
            owner = (Side::Original, self.inputs.pairs[position].original);
            extents = self.extents(bindings, owner.0, owner.1);
        }
        let is_parameter = self.inputs.is_external(owner.0, owner.1)
            && !self.inputs.kernel(owner.0).program()[owner.1].is_static();
        let declared = extents.first_mut().filter(|_| is_parameter).and_then(Option::take);
        self.bounds(&cell, &extents);
        if extents.contains(&None) {
            // The original's accesses say where this holds, and the transformed side's must stay there
            // or inside the extent that the parameter is declared with.
            let array =
                position.map_or_else(|| format!("{:?}{}", self.side, var.0), |position| position.to_string());
            let mut claim = self.terms.function(&format!("reaches#{array}"), &cell, Sort::Bool, Range::ALL);
            if let Some(extent) = declared.filter(|_| !extents[1..].contains(&None)) {
                let inside = [self.terms.non_negative(cell[0]), self.terms.less(cell[0], extent)];
                let inside = self.terms.all(&inside);
                claim = self.terms.or(inside, claim);
            }
            self.require(claim, Hazard::Trap(Trap::OutOfBounds));
        }
        cell
    }

    fn bounds(&mut self, cell: &[Term], extents: &[Option<Term>]) {
        for (&subscript, extent) in
            cell.iter().zip(extents).filter_map(|(subscript, extent)| Some((subscript, (*extent)?)))
        {
            for claim in [self.terms.non_negative(subscript), self.terms.less(subscript, extent)] {
                self.require(claim, Hazard::Trap(Trap::OutOfBounds));
            }
        }
    }

    pub(super) fn subscripts(&mut self, bindings: &mut dyn Bindings, place: &Place) -> Vec<Term> {
        place.subscripts().map(|subscript| self.integer(bindings, subscript)).collect()
    }

    /// The extents of an array of either side. Those of the other side's are taken at entry.
    pub(super) fn extents(
        &mut self,
        bindings: &mut dyn Bindings,
        side: Side,
        var: VarId,
    ) -> Vec<Option<Term>> {
        let program = self.program.clone();
        if !self.inputs.is_external(side, var) {
            let extents = program[var].ty.extents().into_iter();
            return extents.map(|extent| extent.map(|extent| self.integer(bindings, extent))).collect();
        }
        // Their traps were met at entry.
        let guard = std::mem::replace(&mut self.guard, Term::FALSE);
        let extents = self.external_extents(side, var);
        self.guard = guard;
        extents
    }

    fn external_extents(&mut self, side: Side, var: VarId) -> Vec<Option<Term>> {
        let extents = self.inputs.kernel(side).program()[var].ty.extents();
        for place in extents.iter().flatten().flat_map(|extent| loads(extent)) {
            if place.as_var().and_then(|var| self.inputs.start(side, var)).is_none() {
                self.reject("an extent that is not known at entry");
                return vec![None; extents.len()];
            }
        }
        let value = |extent: Option<&Expr>| extent.map(|extent| self.integer(&mut AtEntry(side), extent));
        extents.into_iter().map(value).collect()
    }

    fn check_inputs(&mut self) {
        let (side, program) = (self.side, self.inputs.kernel(self.side).program());
        for var in self.inputs.starts(side).into_iter().filter_map(|start| start.0.var()) {
            if !program[var].ty.is_array() || !self.inputs.is_external(side, var) {
                continue;
            }
            self.span = program[var].span;
            let extents = self.external_extents(side, var);
            for &extent in extents.iter().flatten() {
                let claim = self.terms.non_negative(extent);
                self.require(claim, Hazard::Trap(Trap::NegativeExtent));
            }
            let Some(position) = self.inputs.position(side, var).filter(|_| side == Side::Transformed) else {
                continue;
            };
            let partner = self.inputs.pairs[position].original;
            let actual = match self.inputs.is_external(Side::Original, partner) {
                true => self.extents(&mut AtEntry(side), Side::Original, partner),
                false => Vec::new(),
            };
            self.require((actual.len() == extents.len()).into(), Hazard::Shape);
            for (own, actual) in extents.into_iter().zip(actual).skip(1) {
                let claim = own
                    .zip(actual)
                    .map_or((own == actual).into(), |(own, actual)| self.terms.same(own, actual));
                self.require(claim, Hazard::Shape);
            }
        }
    }
}

fn loads(expr: &Expr) -> Vec<&Place> {
    let mut places = Vec::new();
    expr.for_each_load(&mut |place| places.push(place));
    places
}
