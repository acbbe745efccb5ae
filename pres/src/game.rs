//! The token game: runs a net on concrete values, in whatever order the caller chooses.
//!
//! Every fair order gives the same outcome. A transition that traps blocks itself and all that come
//! after it in program order, while those before it go on, since one of them may trap too or never end.

use std::collections::BTreeSet;

use presv_exec::{Cells, Finished, Host, Limits, Stop};

use crate::datapath::{Bindings, Content, Datapath};
use crate::{Petri, PlaceId, TransitionId};

/// A net with a marking.
pub struct Game<'a> {
    net: &'a Petri,
    datapath: Datapath<'a>,
    marking: Vec<Option<Content>>,
    /// For each transition, how many of its input places are empty.
    missing: Vec<usize>,
    enabled: BTreeSet<TransitionId>,
    first_trap: Option<(TransitionId, Stop)>,
}

/// Why a game has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GameError {
    /// As the program would have stopped.
    #[error(transparent)]
    Stopped(#[from] Stop),
    #[error("t{} is not enabled", .0.0)]
    NotEnabled(TransitionId),
    /// No net that this crate builds does that.
    #[error("p{} got a second token", .0.0)]
    Unsafe(PlaceId),
    /// The marking is not the final one.
    #[error("p{} has a token left, or lacks its last one", .0.0)]
    Unfinished(PlaceId),
}

impl Petri {
    /// Plays to the end. `choose` picks the next transition by its position among so many enabled ones.
    pub fn run(
        &self,
        inputs: &Cells,
        host: &mut impl Host,
        limits: &mut Limits,
        mut choose: impl FnMut(usize) -> usize,
    ) -> Result<Finished, GameError> {
        let mut game = Game::new(self, inputs);
        while !game.enabled.is_empty() {
            let position = choose(game.enabled.len());
            let Some(next) = game.enabled().nth(position % game.enabled.len()) else { break };
            game.fire(next, host, limits)?;
        }
        game.finish()
    }
}

impl<'a> Game<'a> {
    /// The initial marking.
    pub fn new(net: &'a Petri, inputs: &'a Cells) -> Game<'a> {
        let mut game = Game {
            net,
            datapath: Datapath::new(&net.program, inputs),
            marking: vec![None; net.places.len()],
            missing: net.transitions.iter().map(|transition| transition.inputs.len()).collect(),
            enabled: BTreeSet::new(),
            first_trap: None,
        };
        for port in &net.in_ports {
            game.put(port.place, port.holds.var().map(|var| game.datapath.initial(var)).unwrap_or_default());
        }
        game
    }

    /// In program order. No two share an input place, unless their guard traps.
    pub fn enabled(&self) -> impl Iterator<Item = TransitionId> {
        self.enabled.iter().copied()
    }

    /// Fires one enabled transition, for one unit of fuel. A trap is kept for [`Game::finish`].
    pub fn fire(
        &mut self,
        id: TransitionId,
        host: &mut impl Host,
        limits: &mut Limits,
    ) -> Result<(), GameError> {
        if !self.enabled.contains(&id) {
            return Err(GameError::NotEnabled(id));
        }
        limits.fuel = limits.fuel.checked_sub(1).ok_or(Stop::OutOfFuel)?;
        let (transition, mut bindings) = (&self.net[id], self.bindings(id));
        transition.inputs.iter().for_each(|&place| self.take(place));
        let guarded =
            transition.guard.as_ref().map_or(Ok(true), |guard| self.datapath.holds(guard, &bindings));
        let outcome = guarded.and_then(|_| match &transition.action {
            Some(action) => self.datapath.perform(action, &mut bindings, host, limits),
            None => Ok(()),
        });
        if let Err(stop) = outcome {
            self.first_trap = Some((id, stop));
            self.enabled.retain(|&other| other < id);
            return Ok(());
        }
        for output in &transition.outputs {
            if self.marking[output.place.index()].is_some() {
                return Err(GameError::Unsafe(output.place));
            }
            let content = output.from.var().and_then(|var| bindings.get(&var));
            self.put(output.place, content.cloned().unwrap_or_default());
        }
        Ok(())
    }

    /// The result and the out-ports' variables, once nothing is enabled.
    pub fn finish(mut self) -> Result<Finished, GameError> {
        if let Some((_, stop)) = self.first_trap {
            return Err(stop.into());
        }
        let mut cells = Cells::new();
        for port in &self.net.out_ports {
            let content = self.marking[port.place.index()].take().ok_or(GameError::Unfinished(port.place))?;
            cells.extend(port.holds.var().map(|var| (var, Content::unwrap_or_clone(content))));
        }
        if let Some(left) = self.marking.iter().position(Option::is_some) {
            return Err(GameError::Unfinished(PlaceId::new(left)));
        }
        let result = self.net.result.and_then(|var| cells.remove(&var)?.remove(&0));
        Ok(Finished { result, cells })
    }

    fn bindings(&self, id: TransitionId) -> Bindings {
        let bound = |&place: &PlaceId| self.net[place].holds.var().zip(self.marking[place.index()].clone());
        self.net[id].inputs.iter().filter_map(bound).collect()
    }

    fn take(&mut self, place: PlaceId) {
        self.marking[place.index()] = None;
        for consumer in &self.net[place].consumers {
            self.missing[consumer.index()] += 1;
            self.enabled.remove(consumer);
        }
    }

    fn put(&mut self, place: PlaceId, content: Content) {
        self.marking[place.index()] = Some(content);
        for &consumer in &self.net[place].consumers {
            self.missing[consumer.index()] -= 1;
            let refuses = |guard| self.datapath.holds(guard, &self.bindings(consumer)) == Ok(false);
            if self.missing[consumer.index()] == 0
                && self.first_trap.is_none_or(|(trapped, _)| consumer < trapped)
                && !self.net[consumer].guard.as_ref().is_some_and(refuses)
            {
                self.enabled.insert(consumer);
            }
        }
    }
}
