//! Any number of passes of some loops, taken together.
//!
//! [`Checker::open`] proves a relation where all the members are running, and moves them to symbols
//! of which only the relation is known. Other rules then take them one *step*: any number of passes
//! each. [`Checker::close`] proves that if all are still running, the step met its duties and kept
//! the relation. So the symbols may stand for the start of the last step, after which some member
//! has stopped. If there is no last step, every member runs for ever.

use presv_ir::Side;
use presv_logic::smt::{Effort, Fact};
use presv_logic::term::{Range, Sort, Substitution, Term, Terms};

use super::account::{Record, describe_loops};
use super::passes::{fresh, unbounded};
use super::{Checker, Gap, Position, RunId, world_position};
use crate::paths::outline::{Kind, PieceId};
use crate::paths::setting::Setting;

/// What holds at the start of each step. Its terms may use the parameters of the members' pieces.
#[derive(Clone, Debug, Default)]
pub struct Relation {
    /// A symbol that stands for the number of steps taken.
    pub counter: Option<Term>,
    /// A parameter and its value, which may use only the parameters that have no later definition.
    pub definitions: Vec<(Term, Term)>,
    pub facts: Vec<Term>,
}

/// How an induction ends.
#[derive(Clone, Debug, Default)]
pub struct Closing {
    /// The members that go back to the start of the last step, rather than on from its end.
    pub rewound: Vec<RunId>,
    /// An integer that each step lowers and that is never negative before one.
    pub ranking: Option<Term>,
    /// A step is also the last one unless this holds after it.
    pub only_while: Option<Term>,
}

#[derive(Clone)]
pub(super) struct Induction {
    members: Vec<Member>,
    /// With a definition for each parameter that no pass changes.
    relation: Relation,
    /// That all members were running when it was opened.
    together: Term,
    steps_taken: Term,
    first: RunId,
    on_offer_outside: Vec<(String, Term)>,
}

#[derive(Clone)]
struct Member {
    id: RunId,
    piece: PieceId,
    before: Position,
    /// At the start of the step.
    start: Position,
    is_sound: bool,
}

impl Checker {
    pub fn open(
        &mut self,
        setting: &mut Setting,
        ids: &[RunId],
        mut relation: Relation,
        effort: Effort,
    ) -> Result<(), Gap> {
        let mut members = Vec::<Member>::new();
        let (mut together, mut fixed) = (Term::TRUE, Vec::new());
        for &id in ids {
            let cursor = self.cursors.get(&id).filter(|_| self.may_move(id)).ok_or(Gap::Misuse)?;
            let piece = &setting.outline[cursor.piece];
            let is_new = members.iter().all(|member| member.piece != cursor.piece);
            (is_new && matches!(piece.kind, Kind::Loop { .. })).then_some(()).ok_or(Gap::Misuse)?;
            let active = cursor.active(&mut setting.terms);
            together = setting.terms.and(together, active);
            let params = piece.params.iter().zip(&cursor.at.values).enumerate();
            fixed.extend(
                params
                    .filter(|(at, _)| piece.is_fixed(*at))
                    .map(|(_, (param, &value))| (param.symbol, value)),
            );
            let (before, start) = (cursor.at.clone(), cursor.at.clone());
            members.push(Member { id, piece: cursor.piece, before, start, is_sound: cursor.is_sound() });
        }
        relation.definitions.splice(0..0, fixed);
        let steps_taken = setting.terms.symbol("steps", Sort::Int, Range::NATURAL);
        let (first, on_offer_outside) = (self.next_id(), self.on_offer.clone());
        let mut induction = Induction { members, relation, together, steps_taken, first, on_offer_outside };
        let mut generic = induction.generic_values(setting).ok_or(Gap::Misuse)?;

        let mut at_first = self.present_values(setting, &induction, Term::ZERO);
        for claim in induction.relation.claims(&mut setting.terms, &mut at_first) {
            let description = describe_loops(setting, &induction.pieces(), "the relation holds at first");
            self.establish(setting, Fact { guard: together, claim }, effort, || description)
                .then_some(())
                .ok_or(Gap::Relation)?;
        }
        let terms = &mut setting.terms;
        for &fact in &induction.relation.facts {
            self.assume(together, terms.substitute(fact, &mut generic));
        }
        for member in &mut induction.members {
            let cursor = self.cursors.get_mut(&member.id).ok_or(Gap::Misuse)?;
            cursor.at.values =
                setting.outline[member.piece].params.iter().map(|param| generic[&param.symbol]).collect();
            (cursor.at.running, cursor.at.has_moved) = (terms.given(cursor.reached, together), false);
            member.start = cursor.at.clone();
        }
        self.on_offer.clear();
        self.inductions.push(induction);
        Ok(())
    }

    /// Ends the step of the innermost induction. Gives the condition that another step follows, what
    /// may be assumed then, and for each definition and then each fact the claim that it was kept.
    pub fn end_step(
        &mut self,
        setting: &mut Setting,
        only_while: Option<Term>,
    ) -> Result<(Term, Term, Vec<Term>), Gap> {
        self.publish_from(setting, self.innermost_first());
        let induction = self.inductions.last().ok_or(Gap::Misuse)?;
        let steps = setting.terms.offset(induction.steps_taken, 1);
        let (mut after, terms) = (self.present_values(setting, induction, steps), &mut setting.terms);
        let mut conditions: Vec<_> =
            induction.members.iter().map(|member| self.cursors[&member.id].active(terms)).collect();
        conditions.extend(only_while.map(|condition| terms.substitute(condition, &mut after)));
        let goes_on = terms.all(&[&conditions[..], &[induction.together]].concat());
        // `close` proves these before it uses them.
        let mut met: Vec<_> = self
            .duties
            .iter()
            .filter(|duty| RunId(duty.serial) >= induction.first)
            .map(|duty| duty.met)
            .collect();
        met.extend(self.cursors.range(induction.first..).filter_map(|(_, cursor)| cursor.sound));
        met.push(goes_on);
        Ok((goes_on, terms.all(&met), induction.relation.claims(terms, &mut after)))
    }

    /// The claim that a step lowers the ranking, which was not negative.
    pub fn falls(&self, setting: &mut Setting, ranking: Term) -> Result<Term, Gap> {
        let induction =
            self.inductions.last().filter(|_| setting.terms.sort(ranking) == Sort::Int).ok_or(Gap::Misuse)?;
        let steps = setting.terms.offset(induction.steps_taken, 1);
        let mut after = self.present_values(setting, induction, steps);
        let mut before = induction.values(setting, |member| &member.start, induction.steps_taken);
        let terms = &mut setting.terms;
        let (before, after) = (terms.substitute(ranking, &mut before), terms.substitute(ranking, &mut after));
        let claims = [terms.non_negative(before), terms.less(after, before)];
        Ok(terms.all(&claims))
    }

    pub fn close(&mut self, setting: &mut Setting, closing: &Closing, effort: Effort) -> Result<(), Gap> {
        let (goes_on, assumed, mut claims) = self.end_step(setting, closing.only_while)?;
        let first = self.innermost_first();
        self.rule_out_unfollowed(setting, first, goes_on, effort)?;
        let mut guard = goes_on;
        for duty in self.duties.clone().into_iter().filter(|duty| RunId(duty.serial) >= first) {
            if !self.discharge(setting, &duty, guard, effort) {
                return Err(Gap::Duty(duty));
            }
            guard = setting.terms.and(guard, duty.met);
        }
        claims.extend(closing.ranking.map(|ranking| self.falls(setting, ranking)).transpose()?);
        let induction = self.inductions.pop().ok_or(Gap::Misuse)?;
        for claim in claims {
            let description = describe_loops(setting, &induction.pieces(), "a step keeps the relation");
            self.establish(setting, Fact { guard: assumed, claim }, effort, || description)
                .then_some(())
                .ok_or(Gap::Relation)?;
        }

        self.weigh_operations(setting, first, assumed);

        // A loop that ends only by overflowing need not end after a trap.
        let has_moved = |member: &Member| self.cursors[&member.id].at.has_moved;
        let must_end = |member: &Member| {
            has_moved(member) && member.is_sound && setting.outline[member.piece].always_ends()
        };
        let ends = closing.ranking.is_some() || induction.members.iter().any(must_end);
        (ends || induction.members.iter().all(has_moved)).then_some(()).ok_or(Gap::Relation)?;
        if ends {
            self.assume(goes_on, Term::FALSE);
        }
        let limits = if ends { Vec::new() } else { self.limits(setting, &induction, assumed, effort) };
        for (position, member) in induction.members.iter().enumerate() {
            let mut at = self.after_last_step(member, closing.rewound.contains(&member.id), first);
            let endless = setting.terms.given(self.cursors[&member.id].reached, goes_on);
            at.running = setting.terms.and_not(at.running, endless);
            if !ends {
                run_for_ever(setting, member, &mut at, endless, limits[position]);
            }
            self.rejoin(setting, member, at, effort.min(Effort::Linear));
        }
        self.on_offer = induction.on_offer_outside.clone();
        self.record.push(Record::Loops(induction.pieces()).into());
        Ok(())
    }

    /// May rules move this cursor now? One that is outside an induction must wait for its end.
    pub(super) fn may_move(&self, id: RunId) -> bool {
        self.inductions
            .last()
            .is_none_or(|it| id >= it.first || it.members.iter().any(|member| member.id == id))
    }

    pub(super) fn innermost_first(&self) -> RunId {
        self.inductions.last().map_or(RunId(0), |induction| induction.first)
    }

    fn present_values(&self, setting: &Setting, induction: &Induction, steps: Term) -> Substitution {
        induction.values(setting, |member| &self.cursors[&member.id].at, steps)
    }

    /// Going back forgets the passes of the step, which will be taken again.
    fn after_last_step(&mut self, member: &Member, rewound: bool, first: RunId) -> Position {
        if !rewound {
            return self.cursors[&member.id].at.clone();
        }
        for duties in [&mut self.duties, &mut self.exceptions.operations] {
            duties.retain(|duty| RunId(duty.serial) < first || !duty.owners.contains(&member.id));
        }
        self.cursors.retain(|&id, cursor| id < first || !cursor.owners.contains(&member.id));
        member.start.clone()
    }

    /// For each member, all the calls that it makes if the steps never end. Two members make the
    /// same if in every step one starts with the world that the other starts or ends with.
    fn limits(
        &mut self,
        setting: &mut Setting,
        induction: &Induction,
        guard: Term,
        effort: Effort,
    ) -> Vec<Term> {
        let worlds = |member: &Member| {
            let position = world_position(&setting.outline[member.piece].params)?;
            Some([member.start.values[position], self.cursors[&member.id].at.values[position]])
        };
        let (worlds, mut limits): (Vec<_>, _) = (induction.members.iter().map(worlds).collect(), Vec::new());
        for (position, own) in worlds.iter().enumerate() {
            let partner = (0..position).find(|&earlier| {
                let Some((own, other)) = own.zip(worlds[earlier]) else { return false };
                [(0, 0), (0, 1), (1, 0)].into_iter().any(|(a, b)| {
                    let claim = setting.terms.same(own[a], other[b]);
                    let description =
                        describe_loops(setting, &induction.pieces(), "the loops make the same calls");
                    self.establish(setting, Fact { guard, claim }, effort.min(Effort::Linear), || description)
                })
            });
            let limit = partner.map_or_else(
                || setting.terms.symbol("all calls", Sort::World, Range::ALL),
                |earlier| limits[earlier],
            );
            limits.push(limit);
        }
        limits
    }

    /// Merges where a member took part with where it did not, because another was not running.
    fn rejoin(&mut self, setting: &mut Setting, member: &Member, mut at: Position, effort: Effort) {
        let took_part = member.start.running;
        let left_out = setting.terms.and_not(member.before.running, took_part);
        let [left_out, running] =
            [left_out, at.running].map(|it| self.unless_impossible(setting, member.id, it, effort));
        for (value, &before) in
            at.values.iter_mut().zip(&member.before.values).filter(|_| left_out != Term::FALSE)
        {
            *value =
                if running == Term::FALSE { before } else { setting.terms.ite(took_part, *value, before) };
        }
        (at.running, at.has_moved) = (setting.terms.or(left_out, running), member.before.has_moved);
        self.cursors.entry(member.id).and_modify(|cursor| cursor.at = at);
    }

    /// The condition, or `false` if it cannot hold where the cursor is reached.
    pub(super) fn unless_impossible(
        &mut self,
        setting: &mut Setting,
        id: RunId,
        condition: Term,
        effort: Effort,
    ) -> Term {
        let (guard, piece) =
            (setting.terms.and(self.cursors[&id].reached, condition), self.cursors[&id].piece);
        let description = super::account::describe_end(setting, piece);
        let is_impossible = guard == Term::FALSE
            || self.establish(setting, Fact { guard, claim: Term::FALSE }, effort, || description);
        if is_impossible { Term::FALSE } else { condition }
    }
}

fn run_for_ever(setting: &mut Setting, member: &Member, at: &mut Position, endless: Term, limit: Term) {
    let (terms, piece) = (&mut setting.terms, &setting.outline[member.piece]);
    at.forever = terms.or(at.forever, endless);
    let exits =
        at.exits.get_or_insert_with(|| piece.results.iter().map(|it| fresh(terms, it.symbol)).collect());
    if let Some(position) = world_position(&piece.results) {
        exits[position] = terms.ite(endless, limit, exits[position]);
    }
}

impl Induction {
    pub(super) fn terms(&mut self) -> impl Iterator<Item = &mut Term> {
        let positions =
            self.members.iter_mut().flat_map(|member| member.before.terms().chain(member.start.terms()));
        let definitions = self.relation.definitions.iter_mut().map(|definition| &mut definition.1);
        positions.chain(definitions).chain(&mut self.relation.facts).chain([&mut self.together])
    }

    fn pieces(&self) -> Vec<PieceId> {
        self.members.iter().map(|member| member.piece).collect()
    }

    fn values<'a>(
        &'a self,
        setting: &Setting,
        position: impl Fn(&'a Member) -> &'a Position,
        steps: Term,
    ) -> Substitution {
        let bound = |member: &'a Member| {
            setting.outline[member.piece]
                .params
                .iter()
                .map(|param| param.symbol)
                .zip(position(member).values.iter().copied())
        };
        self.relation
            .counter
            .map(|counter| (counter, steps))
            .into_iter()
            .chain(self.members.iter().flat_map(bound))
            .collect()
    }

    /// A new symbol for each parameter without a definition, and its definition for each other.
    /// `None` when the definitions are not in order, or not of parameters.
    fn generic_values(&self, setting: &mut Setting) -> Option<Substitution> {
        let terms = &mut setting.terms;
        let mut undefined: Vec<_> = self.relation.definitions.iter().map(|definition| definition.0).collect();
        let mut values: Substitution =
            self.relation.counter.map(|counter| (counter, self.steps_taken)).into_iter().collect();
        let mut params = Vec::new();
        for member in &self.members {
            let piece = &setting.outline[member.piece];
            let in_range = piece.side == Side::Original || member.is_sound;
            params.extend(piece.params.iter().map(|param| param.symbol));
            for param in
                piece.params.iter().map(|param| param.symbol).filter(|param| !undefined.contains(param))
            {
                values.insert(param, if in_range { fresh(terms, param) } else { unbounded(terms, param) });
            }
        }
        let (mut seen, counter) = (Default::default(), self.relation.counter);
        counter.is_none_or(|counter| terms.is_symbol(counter) && !params.contains(&counter)).then_some(())?;
        for &(param, definition) in &self.relation.definitions {
            let is_ready =
                terms.unseen(&[definition], &mut seen).iter().all(|term| !undefined.contains(term));
            let is_first = !values.contains_key(&param) && params.contains(&param);
            (is_ready && is_first && terms.sort(param) == terms.sort(definition)).then_some(())?;
            let value = terms.substitute(definition, &mut values);
            values.insert(param, value);
            undefined.retain(|&other| other != param);
        }
        Some(values)
    }
}

impl Relation {
    /// Each definition and then each fact, on these values.
    fn claims(&self, terms: &mut Terms, values: &mut Substitution) -> Vec<Term> {
        let mut claims = Vec::new();
        for &(param, definition) in &self.definitions {
            let (actual, defined) = (values[&param], terms.substitute(definition, values));
            claims.push(terms.same(actual, defined));
        }
        claims.extend(self.facts.iter().map(|&fact| terms.substitute(fact, values)));
        claims
    }
}
