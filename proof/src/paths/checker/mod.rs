//! The checker that has the last word on a proof by paths.
//!
//! It follows one execution of each side, on an input where the original is defined. A loop that
//! has been reached is a [`Cursor`], whose results are pending symbols until rules work them out:
//!
//! - [`Checker::unfold`] takes one pass, and [`Checker::retire`] ends a loop that cannot go on.
//! - [`Checker::open`] and [`Checker::close`] take any number of passes of some loops together, by
//!   induction over a relation between their values.
//! - [`Checker::pair_regions`] asks the affine prover.
//!
//! What the original needs in order to be defined is a fact, but only where every loop before it has
//! ended. What the transformed side needs is a [`Duty`]. [`Checker::finish`] wants all duties proved,
//! both sides to stop together, and equal observations.
//!
//! The order of rules, the relations and the pairings are guesses and are not trusted: a wrong one
//! fails a rule or leaves a goal unproved, and cannot produce a [`Proof`].

mod account;
mod induction;
mod overflow;
mod passes;
mod recursion;
mod regions;

use std::collections::BTreeMap;
use std::rc::Rc;

use presv_ir::{Pair, Side, Span};
use presv_logic::smt::{Effort, Fact};
use presv_logic::term::{Substitution, Term, Terms};
use presv_pres::Holds;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::account::Proof;
use self::account::Record;
use self::induction::Induction;
pub use self::induction::{Closing, Relation};
use self::overflow::Exceptions;
use self::passes::Place;
pub use self::regions::declares;
use super::outline::{Call, Hazard, Meaning, PieceId};
use super::setting::{Setting, refusal};
use crate::problem::Stuck;

/// Names a cursor. Later ones have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunId(u32);

/// A proof in progress. Cloning it is how a search backtracks.
#[derive(Clone)]
pub struct Checker {
    /// Ties it to the setting that it started in.
    store: u64,
    facts: Vec<Fact>,
    duties: Vec<Duty>,
    cursors: BTreeMap<RunId, Cursor>,
    /// Innermost last.
    inductions: Vec<Induction>,
    observations: Vec<Observation>,
    /// The original's calls, with the conditions under which they are made.
    calls: Vec<(Term, Call)>,
    /// The original's unwritten variables, by name, whose content the transformed side may share.
    on_offer: Vec<(String, Term)>,
    exceptions: Exceptions,
    /// Numbers cursors and duties.
    serial: u32,
    record: Vec<Rc<Record>>,
}

/// One execution of a loop or a region, as far as it has been followed.
#[derive(Clone)]
pub struct Cursor {
    pub piece: PieceId,
    /// When it is executed at all.
    pub reached: Term,
    pub at: Position,
    /// The cursors in whose passes it lies.
    owners: Vec<RunId>,
    /// That the duties before it are met.
    sound_before: Term,
    /// The pending symbols for its results, for whether it ends, and for whether it meets its duties.
    results: Vec<Term>,
    ends: Option<Term>,
    sound: Option<Term>,
}

/// Each term is meant for where the cursor is reached.
#[derive(Clone)]
pub struct Position {
    /// Is it at its cut point, with a pass still to take?
    pub running: Term,
    /// Its parameters, if it is running.
    pub values: Vec<Term>,
    /// Its results, if it is not.
    exits: Option<Vec<Term>>,
    /// Is it known never to end?
    forever: Term,
    /// That the duties of its passes so far are met.
    sound: Term,
    /// Has it surely taken a pass since the innermost induction that it is in began?
    has_moved: bool,
}

/// Something that must hold for the transformed side to be defined.
#[derive(Clone, Debug)]
pub struct Duty {
    pub goal: Fact,
    pub hazard: Hazard,
    pub span: Span,
    /// A pending symbol, which becomes true when the goal is proved.
    met: Term,
    serial: u32,
    owners: Vec<RunId>,
}

/// Two values that must be the same wherever the guard holds.
#[derive(Clone, Debug)]
pub struct Observation {
    pub what: Observed,
    pub guard: Term,
    pub values: Pair<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observed {
    Stopping,
    Calls,
    Halting,
    Result,
    /// A position in the problem's outputs.
    Output(usize),
}

/// Why a rule does not apply.
#[derive(Clone, Debug)]
pub enum Gap {
    Duty(Duty),
    Observation(Observation),
    /// Nothing shows that this loop or region is free of traps.
    Unfollowed(PieceId),
    /// A relation does not hold at first, or is not kept, or a ranking does not fall.
    Relation,
    /// The rule was used out of turn, or on the wrong thing.
    Misuse,
    Regions(Stuck),
}

impl Checker {
    /// Follows both kernels up to and around their outermost loops.
    pub fn start(setting: &mut Setting) -> Result<Checker, Stuck> {
        let problem = *setting.problem;
        let mut checker = Checker { exceptions: Exceptions::new(setting), ..Checker::empty(setting) };
        let program = setting.outline[setting.functions.original].program.clone();
        let meaning = Meaning::new(&mut setting.terms, &mut setting.inputs.0, Side::Original, &program);
        // A recursive call need not meet the assumptions.
        let assumed = if recursion::recurses(problem) { &[][..] } else { &problem.assumptions };
        let claim = meaning.hold(&[], assumed).map_err(|obstacle| refusal(problem, &obstacle))?;
        checker.assume(Term::TRUE, claim);

        let passes = setting
            .functions
            .map(|id| checker.follow(setting, id, Substitution::default(), Place::start(setting)));
        let (terms, stops) = (&mut setting.terms, passes.original.ends);
        let result_at = |positions: Pair<Option<usize>>, missing: Term| {
            passes
                .as_ref()
                .zip(positions)
                .map(|(pass, position)| position.map_or(missing, |at| pass.results[at]))
        };
        let (halted, mut observations) = (result_at(*setting.halted, Term::FALSE), Vec::new());
        let mut observe = |what, guard, values| observations.push(Observation { what, guard, values });
        observe(Observed::Stopping, Term::TRUE, passes.as_ref().map(|pass| pass.ends));
        observe(
            Observed::Calls,
            Term::TRUE,
            passes.as_ref().map(|pass| pass.results[pass.results.len() - 1]),
        );
        observe(Observed::Halting, stops, halted);
        if problem.result_observed {
            let values = result_at(*setting.result, setting.inputs.world);
            observe(Observed::Result, terms.and_not(stops, halted.original), values);
        }
        for position in 0..problem.outputs.len() {
            observe(Observed::Output(position), stops, passes.as_ref().map(|pass| pass.results[position]));
        }
        checker.observations = observations;
        Ok(checker)
    }

    pub fn cursors(&self) -> impl Iterator<Item = (RunId, &Cursor)> {
        self.cursors.iter().map(|(&id, cursor)| (id, cursor))
    }

    pub fn cursor(&self, id: RunId) -> Option<&Cursor> {
        self.cursors.get(&id)
    }

    /// The cursors made from now on have this id or a greater one.
    pub fn next_id(&self) -> RunId {
        RunId(self.serial)
    }

    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    pub fn duties(&self) -> &[Duty] {
        &self.duties
    }

    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }

    pub fn calls(&self) -> &[(Term, Call)] {
        &self.calls
    }

    /// Does the claim follow from the facts, where the guard holds? Asking changes nothing.
    pub fn entails(&self, setting: &mut Setting, guard: Term, claim: Term, effort: Effort) -> bool {
        setting.solver.prove(&mut setting.terms, &self.facts, Fact { guard, claim }, effort).is_some()
    }

    /// Proves what duties it can, in order. After one that fails, it only looks for restated facts.
    pub fn meet_duties(&mut self, setting: &mut Setting, mut effort: Option<Effort>) {
        while !self.duties.is_empty() {
            let (mut met, index) = (Substitution::default(), self.facts_by_claim());
            let mut is_hard = false;
            for duty in std::mem::take(&mut self.duties) {
                let mut proved = self.restate(setting, &index, &duty);
                let is_ready =
                    ![duty.goal.guard, duty.goal.claim].iter().any(|&term| setting.terms.is_pending(term));
                if let Some(most) = effort.filter(|&most| !proved && (is_ready || most == Effort::Full)) {
                    // Meeting the duties before it may have brought facts that it needs.
                    self.bind(&mut setting.terms, &met);
                    proved = self.discharge(setting, &duty, Term::TRUE, most);
                    effort = effort.filter(|_| proved);
                    is_hard |= proved;
                    self.facts.extend(proved.then_some(duty.goal));
                }
                if proved { met.extend([(duty.met, Term::TRUE)]) } else { self.duties.push(duty) }
            }
            self.bind(&mut setting.terms, &met);
            if !is_hard {
                break;
            }
        }
    }

    /// Makes the results of the cursors that are left opaque where they still run.
    pub fn publish_all(&mut self, setting: &mut Setting) {
        self.publish_from(setting, RunId(0));
    }

    pub fn finish<'p>(mut self, setting: &mut Setting<'p>) -> Result<Proof<'p>, (Gap, Box<Checker>)> {
        match self.conclude(setting) {
            Ok(()) => Ok(self.into_proof(setting)),
            Err(gap) => Err((gap, Box::new(self))),
        }
    }

    /// One with no facts and nothing to prove, which must never be handed out.
    fn empty(setting: &Setting) -> Checker {
        let (facts, duties, cursors, inductions, observations, calls, on_offer, exceptions, serial, record) =
            Default::default();
        Checker {
            store: setting.store,
            facts,
            duties,
            cursors,
            inductions,
            observations,
            calls,
            on_offer,
            exceptions,
            serial,
            record,
        }
    }

    fn conclude(&mut self, setting: &mut Setting) -> Result<(), Gap> {
        self.inductions.is_empty().then_some(()).ok_or(Gap::Misuse)?;
        self.publish_all(setting);
        self.meet_duties(setting, Some(Effort::Full));
        if let Some(duty) = self.duties.first() {
            return Err(Gap::Duty(duty.clone()));
        }
        self.rule_out_unfollowed(setting, RunId(0), Term::TRUE, Effort::Full)?;
        for observation in self.observations.clone() {
            let goal = observation.goal(&mut setting.terms);
            let description = account::describe_observation(setting, observation.what);
            if !self.establish(setting, goal, Effort::Full, || description) {
                return Err(Gap::Observation(observation));
            }
        }
        self.weigh_operations(setting, RunId(0), Term::TRUE);
        Ok(())
    }

    /// No cursor from `first` on that may trap is still running where the guard holds.
    fn rule_out_unfollowed(
        &mut self,
        setting: &mut Setting,
        first: RunId,
        guard: Term,
        effort: Effort,
    ) -> Result<(), Gap> {
        let risky =
            self.cursors.range(first..).map(|(_, cursor)| cursor).filter(|cursor| cursor.sound.is_some());
        for cursor in risky.cloned().collect::<Vec<_>>() {
            let guard = setting.terms.all(&[guard, cursor.reached, cursor.at.running]);
            let description = account::describe_end(setting, cursor.piece);
            if !self.establish(setting, Fact { guard, claim: Term::FALSE }, effort, || description) {
                return Err(Gap::Unfollowed(cursor.piece));
            }
        }
        Ok(())
    }

    fn assume(&mut self, guard: Term, claim: Term) {
        if guard != Term::FALSE && claim != Term::TRUE {
            self.facts.push(Fact { guard, claim });
        }
    }

    fn facts_by_claim(&self) -> FxHashMap<Term, SmallVec<[Term; 2]>> {
        let mut index = FxHashMap::<_, SmallVec<_>>::default();
        self.facts.iter().for_each(|fact| index.entry(fact.claim).or_default().push(fact.guard));
        index
    }

    /// Is the duty one of the facts?
    fn restate(
        &mut self,
        setting: &Setting,
        index: &FxHashMap<Term, SmallVec<[Term; 2]>>,
        duty: &Duty,
    ) -> bool {
        if duty.goal.claim == Term::TRUE || duty.goal.guard == Term::FALSE {
            return true;
        }
        let guards = index.get(&duty.goal.claim).map_or(&[][..], |guards| guards);
        let mut likely =
            guards.contains(&duty.goal.guard).then_some(&duty.goal.guard).into_iter().chain(guards);
        let step = likely.find_map(|&guard| {
            setting.solver.restates(&setting.terms, Fact { guard, ..duty.goal }, duty.goal)
        });
        step.map(|step| self.note_steps(setting, vec![step], || duty.describe())).is_some()
    }

    /// Replaces pending symbols everywhere.
    fn bind(&mut self, terms: &mut Terms, bindings: &Substitution) {
        if bindings.is_empty() {
            return;
        }
        let mut done = bindings.clone();
        let mut replace = |term: &mut Term| {
            if terms.is_pending(*term) {
                *term =
                    terms.rewrite(*term, &mut done, |terms, term| !terms.is_pending(term), |_, term| term);
            }
        };
        for fact in self.facts.iter_mut().chain(self.duties.iter_mut().map(|duty| &mut duty.goal)) {
            [&mut fact.guard, &mut fact.claim].into_iter().for_each(&mut replace);
        }
        for cursor in self.cursors.values_mut() {
            [&mut cursor.reached, &mut cursor.sound_before]
                .into_iter()
                .chain(cursor.at.terms())
                .for_each(&mut replace);
        }
        self.inductions
            .iter_mut()
            .flat_map(Induction::terms)
            .chain(self.exceptions.terms())
            .for_each(&mut replace);
        for Observation { guard, values, .. } in &mut self.observations {
            [guard, &mut values.original, &mut values.transformed].into_iter().for_each(&mut replace);
        }
        for (guard, call) in &mut self.calls {
            call.delivered.iter_mut().map(|value| &mut value.0).chain([guard]).for_each(&mut replace);
        }
    }
}

impl Position {
    fn terms(&mut self) -> impl Iterator<Item = &mut Term> {
        let conditions = [&mut self.running, &mut self.forever, &mut self.sound];
        conditions.into_iter().chain(&mut self.values).chain(self.exits.iter_mut().flatten())
    }
}

impl Cursor {
    /// When it has a pass still to take.
    pub fn active(&self, terms: &mut Terms) -> Term {
        terms.and(self.reached, self.at.running)
    }

    /// Have all duties up to here been met? If not, its values may be out of range.
    fn is_sound(&self) -> bool {
        self.sound_before == Term::TRUE && self.at.sound == Term::TRUE
    }
}

impl Observation {
    pub fn goal(&self, terms: &mut Terms) -> Fact {
        let Pair { original, transformed } = self.values;
        let comparable = terms.sort(original) == terms.sort(transformed);
        Fact {
            guard: self.guard,
            claim: if comparable { terms.same(original, transformed) } else { Term::FALSE },
        }
    }
}

fn world_position(params: &[super::outline::Param]) -> Option<usize> {
    params.iter().position(|param| param.holds == Holds::Effects)
}
