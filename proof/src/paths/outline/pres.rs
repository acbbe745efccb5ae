//! The paths of a PRES+ net, from its places and transitions alone. No FSMD is built.
//!
//! The cut points are the places at the heads of loops, and the out-ports. The value of a place is
//! the cone of transitions behind it, as a term over the cut points before. Cones share their terms,
//! so each transition is read once. A loop has only the places that its own transitions need, which
//! is why loops that were swapped or put in parallel sections give the same paths.

use presv_logic::term::Term;
use presv_pres::{Holds, Petri, PlaceId, Role, TransitionId};

use super::cones::{Cone, Cycle, Part};
use super::meaning::{Bindings, Firing};
use super::{Kind, Meaning, Outline};

/// The values of `wanted` at the out-ports, when the in-ports start with `starts`.
pub(super) fn trace(
    outline: &mut Outline,
    meaning: &mut Meaning,
    net: &Petri,
    starts: &[(Holds, Term)],
    wanted: &[Holds],
) -> Vec<Term> {
    let mut entry = Firing(starts.iter().copied().collect());
    let mut cones = Cones { outline, meaning, net, values: vec![None; net.places.len()] };
    for port in net.in_ports.iter().filter(|port| port.holds != Holds::Control) {
        cones.values[port.place.index()] = Some(entry.get(cones.meaning, port.holds));
    }
    match Cone::behind(net, net.out_ports.iter().map(|port| port.place)).filter(|cone| cone.start.is_none()) {
        Some(cone) => cones.follow(&cone),
        None => cones.meaning.reject("a net whose choices and loops do not nest"),
    }
    for port in &net.out_ports {
        cones.values[port.place.index()].into_iter().for_each(|value| entry.set(port.holds, value));
    }
    wanted.iter().map(|&holds| entry.get(meaning, holds)).collect()
}

struct Cones<'a, 'm, 'p> {
    outline: &'a mut Outline,
    meaning: &'a mut Meaning<'m, 'p>,
    net: &'a Petri,
    /// `None` for a place that holds no value.
    values: Vec<Option<Term>>,
}

impl Cones<'_, '_, '_> {
    fn follow(&mut self, cone: &Cone) {
        for part in &cone.parts {
            match part {
                &Part::Step(id) => {
                    let mut firing = self.take(id);
                    if let Some(action) = &self.net[id].action {
                        self.meaning.perform(self.outline, &mut firing, action);
                    }
                    self.give(id, &mut firing);
                }
                Part::Merge(arms) => self.conditional(arms),
                Part::Cycle(cycle) => self.repetition(cycle),
            }
        }
    }

    fn conditional(&mut self, [then, otherwise]: &[(TransitionId, Cone); 2]) {
        let condition = then.1.start.map_or(Term::TRUE, |open| self.guard(open));
        let opposite = self.meaning.terms.not(condition);
        let taken = self.arm(then, condition);
        self.arm(otherwise, opposite);
        for (place, value) in taken {
            let merged =
                self.values[place.index()].map(|other| self.meaning.terms.ite(condition, value, other));
            self.values[place.index()] = merged;
        }
    }

    /// The places after the conditional, with the values that this arm gives them.
    fn arm(&mut self, (close, cone): &(TransitionId, Cone), condition: Term) -> Vec<(PlaceId, Term)> {
        self.under(condition, cone);
        self.pass_on(*close);
        let outputs = self.net[*close].outputs.iter();
        outputs.filter_map(|output| Some((output.place, self.values[output.place.index()]?))).collect()
    }

    fn repetition(&mut self, it: &Cycle) {
        let net = self.net;
        let Role::Enter(id) = net[it.enter].role else {
            return self.meaning.reject("a loop without an entry");
        };
        let presv_pres::Cycle { always_ends, span } = net.cycles[id.index()];
        let carried = net[it.enter]
            .inputs
            .iter()
            .map(|&place| net[place].holds)
            .filter(|&holds| holds != Holds::Control);
        let mut entering = self.take(it.enter);
        let args = carried.clone().map(|holds| entering.get(self.meaning, holds)).collect();
        let outer = (std::mem::take(&mut self.meaning.gathered), self.meaning.guard, self.meaning.in_loop);
        (self.meaning.guard, self.meaning.in_loop) = (Term::TRUE, true);

        let params: Vec<_> = carried.map(|holds| self.meaning.param(holds)).collect();
        self.give(it.enter, &mut Firing(params.iter().map(|param| (param.holds, param.symbol)).collect()));
        self.follow(&it.test);
        let again = self.guard(it.stay);
        let mut leaving = self.take(it.leave);
        let mut exits: Vec<_> = self.net[it.leave].outputs.iter().map(|output| output.from).collect();
        exits.extend(params.iter().map(|param| param.holds).filter(|&holds| holds == Holds::Effects));
        exits.retain(|&holds| holds != Holds::Control);
        exits.sort_unstable();
        exits.dedup();
        let values = exits.iter().map(|&holds| leaving.get(self.meaning, holds)).collect();
        self.under(again, &it.body);
        let mut repeating = self.take(it.repeat);
        let next = params.iter().map(|param| repeating.get(self.meaning, param.holds)).collect();
        let path = self.meaning.finish_loop(&params, again, next, values);

        (self.meaning.gathered, self.meaning.guard, self.meaning.in_loop) = outer;
        self.meaning.at(Some(it.enter), span);

        let results = exits
            .into_iter()
            .zip(&path.results)
            .map(|(holds, &value)| self.meaning.outcome_for(holds, Some(value)))
            .collect();
        let kind = Kind::Loop { always_ends };
        let piece = self.outline.add(self.meaning, kind, span, params, results, Some(path));
        let results = self.meaning.run(self.outline, piece, args);
        self.give(
            it.leave,
            &mut Firing(results.iter().map(|result| (result.holds, result.symbol)).collect()),
        );
    }

    /// Reads a cone that starts when the condition holds.
    fn under(&mut self, condition: Term, cone: &Cone) {
        let outer = self.meaning.guard;
        self.meaning.guard = self.meaning.terms.and(outer, condition);
        cone.start.into_iter().for_each(|opening| self.pass_on(opening));
        self.follow(cone);
        self.meaning.guard = outer;
    }

    fn guard(&mut self, id: TransitionId) -> Term {
        let mut firing = self.take(id);
        self.net[id].guard.as_ref().map_or(Term::TRUE, |guard| self.meaning.guard_of(&mut firing, guard))
    }

    fn pass_on(&mut self, id: TransitionId) {
        let mut firing = self.take(id);
        self.give(id, &mut firing);
    }

    fn take(&mut self, id: TransitionId) -> Firing {
        self.meaning.at(Some(id), self.net[id].span);
        let token = |&place: &PlaceId| Some((self.net[place].holds, self.values[place.index()]?));
        Firing(self.net[id].inputs.iter().filter_map(token).collect())
    }

    fn give(&mut self, id: TransitionId, firing: &mut Firing) {
        for output in self.net[id].outputs.iter().filter(|output| output.from != Holds::Control) {
            let holds_value = self.net[output.place].holds != Holds::Control;
            self.values[output.place.index()] = holds_value.then(|| firing.get(self.meaning, output.from));
        }
    }
}
