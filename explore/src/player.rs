//! Runs one schedule, and numbers the threads in the order in which it makes them.

use presv_ir::FunctionId;

use crate::machine::thread::{MOST_THREADS, Op, Slot, slots_in};
use crate::machine::{Choice, Machine, Move, State, Stop};
use crate::schedule::{Pick, Turn};

pub(crate) struct Player {
    pub state: State,
    /// By slot.
    numbers: [usize; MOST_THREADS],
    /// By number: the function that a thread starts in, and its rank if it is a member of a team.
    pub threads: Vec<(FunctionId, Option<usize>)>,
}

impl Player {
    pub fn new(main: FunctionId, start: &State) -> Player {
        Player { state: start.clone(), numbers: [0; MOST_THREADS], threads: vec![(main, None)] }
    }

    pub fn number(&self, slot: Slot) -> usize {
        self.numbers[usize::from(slot)]
    }

    /// The turns of a path that a search found.
    pub fn turns_of(mut self, machine: &mut Machine, path: &[Move]) -> Vec<Turn> {
        let mut turns = Vec::new();
        for &next in path {
            turns.push(self.turn(next));
            if self.play(machine, next).is_err() {
                break;
            }
        }
        turns
    }

    /// The moves of as many turns as can be made.
    pub fn path_of(mut self, machine: &mut Machine, turns: &[Turn]) -> Vec<Move> {
        let mut path = Vec::new();
        for &turn in turns {
            let Ok(next) = self.move_for(machine, turn) else { break };
            path.push(next);
            if self.play(machine, next).is_err() {
                break;
            }
        }
        path
    }

    /// The move that a turn stands for, or why it cannot be made.
    pub fn move_for(&self, machine: &Machine, turn: Turn) -> Result<Move, String> {
        let Some((slot, _)) = self.state.threads().find(|&(slot, _)| self.number(slot) == turn.thread) else {
            return Err(format!("there is no thread {}", turn.thread));
        };
        if machine.blocker(&self.state, slot).is_some() {
            return Err(format!("thread {} cannot move", turn.thread));
        }
        let found = machine.moves(&self.state, 1 << slot).into_iter().find(|&next| self.turn(next) == turn);
        found.ok_or_else(|| format!("the step of thread {} does not have the saved choice", turn.thread))
    }

    pub fn play(&mut self, machine: &mut Machine, next: Move) -> Result<(), Stop> {
        let local = machine.local(self.state.thread(next.slot));
        let children: Vec<_> = match local.op {
            Op::Create { child, function, .. } => vec![(child, (function, None))],
            Op::Fork { workers } => {
                let function = machine.outline.line(local.at).function;
                slots_in(workers).zip(1..).map(|(slot, rank)| (slot, (function, Some(rank)))).collect()
            }
            _ => Vec::new(),
        };
        for (slot, thread) in children {
            self.numbers[usize::from(slot)] = self.threads.len();
            self.threads.push(thread);
        }
        machine.step(&mut self.state, next)?;
        machine.canonicalise(&mut self.state, |one, other| self.numbers.swap(one.into(), other.into()));
        Ok(())
    }

    fn turn(&self, next: Move) -> Turn {
        let pick = match next.choice {
            Choice::Only => None,
            Choice::Spurious => Some(Pick::Spurious),
            Choice::Takes { first, count } => Some(Pick::Takes { first, count }),
            Choice::Wakes(sleeper) => Some(Pick::Wakes(self.number(sleeper))),
        };
        Turn { thread: self.number(next.slot), pick }
    }
}
