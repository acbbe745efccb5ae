//! Following one pass of a piece, and handing a cursor's results to the code after it.

use presv_ir::{Side, Storage, Trap};
use presv_logic::smt::{Effort, Fact};
use presv_logic::term::{Range, Sort, Substitution, Term, Terms};

use super::account::{Record, describe_end};
use super::{Checker, Cursor, Duty, Gap, Position, RunId, world_position};
use crate::paths::outline::{Call, EventKind, Hazard, Param, Path, Piece, PieceId, Recursion, Size};
use crate::paths::setting::Setting;

/// Where a pass starts.
pub(super) struct Place {
    pub reached: Term,
    /// That the duties before it are met.
    pub sound: Term,
    pub world: Option<Term>,
    pub owners: Vec<RunId>,
}

impl Place {
    pub(super) fn start(setting: &Setting) -> Place {
        Place {
            reached: Term::TRUE,
            sound: Term::TRUE,
            world: Some(setting.inputs.world),
            owners: Vec::new(),
        }
    }
}

/// What a pass does where it is reached.
pub(super) struct Pass {
    /// Do the loops and calls in it end?
    pub ends: Term,
    pub again: Term,
    pub next: Vec<Term>,
    /// The world among them is meaningful even if the pass never ends.
    pub results: Vec<Term>,
    /// That its own duties are met.
    pub sound: Term,
}

impl Checker {
    /// Takes one pass. The loops in it become cursors.
    pub fn unfold(&mut self, setting: &mut Setting, id: RunId) -> Result<(), Gap> {
        let pass = self.take_pass(setting, id)?;
        let (terms, at) = (&mut setting.terms, &mut self.cursors.get_mut(&id).ok_or(Gap::Misuse)?.at);
        at.leave_with(terms, at.running, pass.results);
        let stuck = terms.and_not(at.running, pass.ends);
        at.forever = terms.or(at.forever, stuck);
        at.running = terms.all(&[at.running, pass.ends, pass.again]);
        (at.values, at.sound, at.has_moved) = (pass.next, terms.and(at.sound, pass.sound), true);
        Ok(())
    }

    /// Learns what the original's next pass, and the first of each loop in it, needs to be defined.
    pub fn look_ahead(&mut self, setting: &mut Setting, id: RunId) -> Result<(), Gap> {
        let piece = &setting.outline[self.cursors.get(&id).ok_or(Gap::Misuse)?.piece];
        (piece.side == Side::Original).then_some(()).ok_or(Gap::Misuse)?;
        let (first, on_offer, calls) = (self.next_id(), self.on_offer.clone(), self.calls.len());
        self.take_pass(setting, id)?;
        let inner: Vec<_> = self.cursors.range(first..).map(|(&id, _)| id).collect();
        // A region that has no path yet has nothing to tell.
        inner.into_iter().for_each(|id| drop(self.look_ahead(setting, id)));
        self.cursors.split_off(&first);
        self.calls.truncate(calls);
        self.on_offer = on_offer;
        Ok(())
    }

    /// Ends a cursor that cannot still be running, which settles its results.
    pub fn retire(&mut self, setting: &mut Setting, id: RunId, effort: Effort) -> Result<(), Gap> {
        // A result must not come to depend on the pass that an induction happens to look at.
        let cursor = self.cursors.get(&id).filter(|_| id >= self.innermost_first()).ok_or(Gap::Misuse)?;
        let (piece, guard) = (cursor.piece, cursor.active(&mut setting.terms));
        let description = describe_end(setting, piece);
        if !self.establish(setting, Fact { guard, claim: Term::FALSE }, effort, || description) {
            return Err(Gap::Unfollowed(piece));
        }
        let Cursor { at, results, ends, sound, reached, .. } = self.cursors.remove(&id).ok_or(Gap::Misuse)?;
        let (terms, piece) = (&mut setting.terms, &setting.outline[piece]);
        // It was never reached, so any values will do.
        let unused = |result: &Param| {
            let same_variable = piece.params.iter().position(|param| param.holds == result.holds);
            same_variable.map_or_else(|| fresh(terms, result.symbol), |position| at.values[position])
        };
        let exits = at.exits.clone().unwrap_or_else(|| piece.results.iter().map(unused).collect());
        let mut bindings: Substitution = results.into_iter().zip(exits).collect();
        bindings.extend(ends.map(|ends| (ends, terms.not(at.forever))));
        bindings.extend(sound.map(|sound| (sound, at.sound)));
        self.bind(terms, &bindings);
        self.keep_equation(terms, reached, ends, &bindings);
        Ok(())
    }

    /// When two loops were swapped, whether one ends is known in terms of whether it ends. The
    /// symbol then outlives its binding, which must stay as a fact.
    fn keep_equation(
        &mut self,
        terms: &mut Terms,
        reached: Term,
        ends: Option<Term>,
        bindings: &Substitution,
    ) {
        let Some((ends, &value)) = ends.and_then(|ends| Some((ends, bindings.get(&ends)?))) else { return };
        if terms.is_pending(value) && terms.symbols(&[value]).contains(&ends) {
            self.assume(reached, terms.same(ends, value));
        }
    }

    /// Settles the results of the cursors from `first` on where they have stopped running, and gives
    /// them new symbols for where they have not.
    pub(super) fn publish_from(&mut self, setting: &mut Setting, first: RunId) {
        let ids: Vec<_> = self.cursors.range(first..).map(|(&id, _)| id).collect();
        for id in ids {
            let (terms, mut bindings) = (&mut setting.terms, Substitution::default());
            let Some(cursor) = self.cursors.get_mut(&id) else { continue };
            let Some(exits) = cursor.at.exits.take() else { continue };
            let (reached, ends) = (cursor.reached, cursor.ends);
            let ended = terms.not(std::mem::replace(&mut cursor.at.forever, Term::FALSE));
            for (symbol, known) in
                cursor.results.iter_mut().zip(exits).chain(cursor.ends.as_mut().map(|ends| (ends, ended)))
            {
                let later = pending(terms, *symbol);
                bindings.insert(std::mem::replace(symbol, later), terms.ite(cursor.at.running, later, known));
            }
            let so_far = std::mem::replace(&mut cursor.at.sound, Term::TRUE);
            cursor.sound_before = terms.and(cursor.sound_before, so_far);
            if let Some(symbol) = &mut cursor.sound {
                let later = pending(terms, *symbol);
                bindings.insert(std::mem::replace(symbol, later), terms.and(so_far, later));
            }
            cursor.reached = terms.and(cursor.reached, std::mem::replace(&mut cursor.at.running, Term::TRUE));
            self.bind(terms, &bindings);
            self.keep_equation(terms, reached, ends, &bindings);
        }
    }

    fn take_pass(&mut self, setting: &mut Setting, id: RunId) -> Result<Pass, Gap> {
        let cursor = self.cursors.get(&id).filter(|_| self.may_move(id)).ok_or(Gap::Misuse)?;
        let (terms, piece, values) =
            (&mut setting.terms, &setting.outline[cursor.piece], cursor.at.values.clone());
        piece.path.as_ref().ok_or(Gap::Misuse)?;
        let place = Place {
            reached: cursor.active(terms),
            sound: terms.and(cursor.sound_before, cursor.at.sound),
            world: world_position(&piece.params).map(|position| values[position]),
            owners: [&cursor.owners[..], &[id]].concat(),
        };
        let (id, guard) = (cursor.piece, terms.and(place.reached, place.sound));
        for (param, &value) in piece.params.iter().zip(&values) {
            let is_bounded = terms.sort(value) == Sort::Int && terms.range(param.symbol) != Range::ALL;
            if let Some(ty) = param.ty.filter(|_| is_bounded) {
                self.assume(guard, terms.fits(value, ty));
            }
        }
        let substitution = piece.params.iter().map(|param| param.symbol).zip(values).collect();
        Ok(self.follow(setting, id, substitution, place))
    }

    /// Goes through a piece's path in program order, with `substitution` for its parameters.
    pub(super) fn follow(
        &mut self,
        setting: &mut Setting,
        id: PieceId,
        mut substitution: Substitution,
        place: Place,
    ) -> Pass {
        let path = setting.outline[id].path.clone().expect("the caller has seen that there is a path");
        self.renew_symbols(setting, id, &path, &mut substitution);
        let side = setting.outline[id].side;
        let known =
            (side == Side::Transformed && setting.outline[id].may_fail).then(|| self.facts_by_claim());
        let is_plain = substitution.is_empty();
        let mut value = |terms: &mut Terms, term: Term| {
            if is_plain { term } else { terms.substitute(term, &mut substitution) }
        };
        let (mut ends, mut sound, mut world) = (Term::TRUE, Term::TRUE, place.world);
        for event in &path.events {
            let terms = &mut setting.terms;
            let guard = value(terms, event.guard);
            let happens = terms.and(guard, ends);
            let (reached, sound_before) = (terms.and(place.reached, happens), terms.and(place.sound, sound));
            let (returns, after) = match &event.kind {
                &EventKind::Defined { claim, hazard } => {
                    let goal = Fact { guard: reached, claim: value(terms, claim) };
                    if side == Side::Original {
                        self.assume(terms.and(reached, sound_before), goal.claim);
                        continue;
                    }
                    let (serial, owners) = (self.serial, place.owners.clone());
                    let mut duty = Duty { goal, hazard, span: event.span, met: Term::FALSE, serial, owners };
                    if known.as_ref().is_some_and(|known| self.restate(setting, known, &duty)) {
                        continue;
                    }
                    self.serial += 1;
                    if hazard == Hazard::Cancelling {
                        self.exceptions.operations.extend((!self.exceptions.cancels).then_some(duty));
                        continue;
                    }
                    duty.met = setting.terms.pending("met", Sort::Bool);
                    sound = setting.terms.and(sound, duty.met);
                    if hazard == Hazard::Trap(Trap::Overflow) {
                        self.assume(setting.terms.all(&[reached, sound_before, duty.met]), goal.claim);
                    }
                    self.duties.push(duty);
                    continue;
                }
                &EventKind::Size(size) => {
                    let size = Size { value: value(terms, size.value), ..size };
                    self.exceptions.sizes.push((terms.and(reached, sound_before), size));
                    continue;
                }
                EventKind::Call(call) => {
                    let call = substituted(call, |term| value(terms, term));
                    let outcome = (call.returns, call.world);
                    self.calls.extend((side == Side::Original).then_some((reached, call)));
                    outcome
                }
                EventKind::Run(run) => {
                    let inner = &setting.outline[run.piece];
                    let values = run.args.iter().map(|&arg| value(terms, arg)).collect();
                    let results = inner.results.iter().map(|result| value(terms, result.symbol)).collect();
                    let owners = place.owners.clone();
                    let cursor = Cursor::new(
                        terms,
                        (run.piece, inner),
                        Place { reached, sound: sound_before, world, owners },
                        values,
                        results,
                    );
                    sound = terms.and(sound, cursor.sound.unwrap_or(Term::TRUE));
                    let outcome = (
                        cursor.ends.unwrap_or(Term::TRUE),
                        world_position(&inner.results).map(|at| cursor.results[at]),
                    );
                    self.cursors.insert(self.next_id(), cursor);
                    self.serial += 1;
                    outcome
                }
            };
            world = world.map(|before| after.map_or(before, |after| terms.ite(happens, after, before)));
            let returns = terms.implies(guard, returns);
            ends = terms.and(ends, returns);
        }
        let terms = &mut setting.terms;
        let [next, mut results]: [Vec<_>; 2] =
            [&path.next, &path.results].map(|all| all.iter().map(|&term| value(terms, term)).collect());
        if let Some((position, so_far)) = world_position(&setting.outline[id].results).zip(world) {
            results[position] = terms.ite(ends, results[position], so_far);
        }
        Pass { ends, again: value(terms, path.again), next, results, sound }
    }

    /// Gives this pass its own symbols for unwritten variables and for the results of its loops.
    fn renew_symbols(
        &mut self,
        setting: &mut Setting,
        id: PieceId,
        path: &Path,
        substitution: &mut Substitution,
    ) {
        let (terms, piece) = (&mut setting.terms, &setting.outline[id]);
        for result in path.runs().flat_map(|(_, run)| &setting.outline[run.piece].results) {
            substitution.insert(result.symbol, pending(terms, result.symbol));
        }
        for undefined in &path.undefined {
            let (variable, template) = (&piece.program[undefined.var], undefined.symbol);
            let is_alike = |(name, symbol): &(String, Term)| {
                *name == variable.name
                    && (terms.sort(*symbol), terms.range(*symbol))
                        == (terms.sort(template), terms.range(template))
            };
            let offer = self
                .on_offer
                .iter()
                .position(is_alike)
                .filter(|_| undefined.is_whole && piece.side == Side::Transformed);
            let symbol =
                offer.map_or_else(|| fresh(terms, template), |position| self.on_offer.remove(position).1);
            if offer.is_some() && variable.storage != Storage::Temporary {
                self.record.push(Record::SharedLocal(variable.name.clone()).into());
            }
            if undefined.is_whole && piece.side == Side::Original {
                self.on_offer.push((variable.name.clone(), symbol));
            }
            substitution.insert(template, symbol);
        }
    }
}

impl Cursor {
    /// A cursor for the rest of this execution where the condition holds, and its results.
    pub(super) fn twin(&self, terms: &mut Terms, condition: Term) -> (Cursor, Vec<Term>) {
        let results: Vec<_> = self.results.iter().map(|&result| pending(terms, result)).collect();
        let twin = Cursor {
            reached: terms.all(&[self.reached, self.at.running, condition]),
            at: Position { running: Term::TRUE, exits: None, ..self.at.clone() },
            results: results.clone(),
            sound: self.sound.map(|sound| pending(terms, sound)),
            ..self.clone()
        };
        (twin, results)
    }

    fn new(
        terms: &mut Terms,
        (id, piece): (PieceId, &Piece),
        place: Place,
        values: Vec<Term>,
        results: Vec<Term>,
    ) -> Cursor {
        let may_fail = piece.side == Side::Transformed && piece.may_fail;
        Cursor {
            piece: id,
            reached: place.reached,
            at: Position {
                running: Term::TRUE,
                values,
                exits: None,
                forever: Term::FALSE,
                sound: Term::TRUE,
                has_moved: false,
            },
            owners: place.owners,
            sound_before: place.sound,
            results,
            ends: (!piece.always_ends() || piece.may_hang)
                .then(|| terms.pending("the loop ends", Sort::Bool)),
            sound: may_fail.then(|| terms.pending("met", Sort::Bool)),
        }
    }
}

impl Position {
    /// Where the condition holds these are its results, unless a later pass says otherwise.
    pub(super) fn leave_with(&mut self, terms: &mut Terms, condition: Term, mut results: Vec<Term>) {
        for (result, &earlier) in results.iter_mut().zip(self.exits.iter().flatten()) {
            *result = terms.ite(condition, *result, earlier);
        }
        self.exits = Some(results);
    }
}

/// A new symbol with the name, sort and range of this one.
pub(super) fn fresh(terms: &mut Terms, like: Term) -> Term {
    terms.symbol(terms.show(like), terms.sort(like), terms.range(like))
}

pub(super) fn unbounded(terms: &mut Terms, like: Term) -> Term {
    terms.symbol(terms.show(like), terms.sort(like), Range::ALL)
}

fn pending(terms: &mut Terms, like: Term) -> Term {
    terms.pending(terms.show(like), terms.sort(like))
}

fn substituted(call: &Call, mut value: impl FnMut(Term) -> Term) -> Call {
    Call {
        world: call.world.map(&mut value),
        returns: value(call.returns),
        delivered: call.delivered.iter().map(|&(term, ty)| (value(term), ty)).collect(),
        recursion: call.recursion.as_ref().map(|it| Recursion {
            arguments: it.arguments.iter().map(|&argument| value(argument)).collect(),
            result: value(it.result),
        }),
    }
}
