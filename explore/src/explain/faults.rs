//! The words for each kind of fault.

use itertools::Itertools;
use presv_ir::{Location, Pointer, Span};

use super::Ending;
use crate::machine::access::Access;
use crate::machine::cell::{CHUNK, Cell};
use crate::machine::log::cell_name;
use crate::machine::objects::Object;
use crate::machine::thread::{Op, Slot, slots_in};
use crate::machine::{AtExit, Blocker, Fault, Globals};
use crate::{Exploration, Verdict};

/// The most cells, and the most outcomes, that a message lists.
const MOST_LISTED: usize = 4;

impl Ending<'_, '_, '_> {
    pub(super) fn describe(&self, fault: &Fault) -> Exploration {
        match fault {
            Fault::Violation { thread, at, what } => {
                let at = self.locate(self.machine.outline.line(*at).span);
                Exploration::new(Verdict::Violation, format!("{what} in {}", self.thread(*thread)))
                    .label(at, "")
            }
            Fault::Race(threads) => self.race(*threads),
            Fault::Unordered(accesses) => {
                let latest = accesses.map(|(slot, wanted)| {
                    let is_part = |own: &Access| {
                        own.cell == wanted.cell && own.read & wanted.read | own.written & wanted.written != 0
                    };
                    let own = self.earlier.iter().rev().filter(|other| other.0 == slot && is_part(&other.1));
                    own.map(|&(_, access, span, plain)| (access, span, plain)).collect()
                });
                self.race_among(accesses.map(|(slot, _)| slot), latest)
                    .note("an atomic orders other accesses only when an acquire reads what a release wrote")
            }
            Fault::Iterations { directive, cell, accesses: [first, second] } => {
                let (one, other) = (&first.name, &second.name);
                let name = self.name_of(*cell, second.span);
                let message = format!(
                    "iterations {one} and {other} may run together, and {}",
                    clash(first.write, second.write, &name)
                );
                Exploration::new(Verdict::Race, message)
                    .label(
                        self.locate(second.span),
                        format!("{} in iteration {other}", participle(second.write)),
                    )
                    .label(self.locate(first.span), format!("{} in iteration {one}", participle(first.write)))
                    .label(self.locate(*directive), "")
            }
            Fault::Deadlock => self.deadlock(),
            Fault::Outcome(globals) => self.outcome(globals),
        }
    }

    fn race(&self, threads: [(Slot, u32); 2]) -> Exploration {
        let accesses = threads.map(|(slot, id)| {
            let local = self.machine.local(id);
            let pending = self.machine.world.footprints[local.sync].accesses.iter();
            let plain = self.accesses[usize::from(slot)].iter().map(|&(access, span)| (access, span, true));
            plain
                .chain(pending.map(|&access| (access, self.machine.outline.line(local.at).span, false)))
                .collect_vec()
        });
        self.race_among(threads.map(|(slot, _)| slot), accesses)
    }

    /// The first pair that races, of two threads' accesses. Each has its source, and whether it is plain.
    fn race_among(
        &self,
        threads: [Slot; 2],
        [later, earlier]: [Vec<(Access, Span, bool)>; 2],
    ) -> Exploration {
        let by_cell = earlier.iter().into_group_map_by(|other| other.0.cell);
        let pair = later.iter().find_map(|one| {
            let races = |other: &&&(Access, Span, bool)| (one.2 || other.2) && one.0.clash(&other.0) != 0;
            Some((one, *by_cell.get(&one.0.cell)?.iter().find(races)?))
        });
        let [second, first] = threads.map(|slot| self.thread(slot));
        let Some((&(one, here, plain), &(other, there, _))) = pair else {
            return Exploration::new(Verdict::Race, format!("{first} and {second} use the same memory"));
        };
        let lifetime = one.cell.chunk == Cell::HEADER;
        let byte = u64::from(one.cell.chunk) * CHUNK + u64::from(one.clash(&other).trailing_zeros());
        let cell = Pointer { object: one.cell.object, offset: if lifetime { 0 } else { byte as i64 } };
        let (writes, other_writes) = (one.written != 0, other.written != 0);
        let name =
            self.name_of(cell, if (lifetime && writes) || (!lifetime && !plain) { there } else { here });
        let what = if lifetime {
            format!("one uses `{name}` while the other starts or ends its lifetime")
        } else {
            clash(other_writes, writes, &name)
        };
        let verb = |write| {
            if !lifetime {
                participle(write)
            } else if write {
                "its lifetime is changed"
            } else {
                "used"
            }
        };
        Exploration::new(Verdict::Race, format!("nothing orders {first} and {second}, and {what}"))
            .label(self.locate(here), format!("{} by {second}", verb(writes)))
            .label(self.locate(there), format!("{} by {first}", verb(other_writes)))
    }

    fn deadlock(&self) -> Exploration {
        let (machine, state) = (self.machine, &self.player.state);
        let live = state.threads().filter(|&(_, id)| !machine.local(id).op.is_finished());
        // The threads that only wait for others to end come last.
        let only_joins = |id| matches!(machine.local(id).op, Op::Join { .. } | Op::Gather | Op::Linger);
        let live = live.sorted_by_key(|&(slot, id)| (only_joins(id), self.player.number(slot))).collect_vec();
        let message = match (machine.enabled(state), live.len()) {
            (0, 1) => "the only live thread is blocked".to_owned(),
            (0, count) => format!("all {count} live threads are blocked"),
            _ => "every live thread is blocked, or spins on a condition that no thread can change".to_owned(),
        };
        live.into_iter().fold(Exploration::new(Verdict::Deadlock, message), |result, (slot, id)| {
            let at = machine.outline.line(machine.local(id).at).span;
            result.label(self.locate(at), format!("{} {}", self.thread(slot), self.waiting(slot, id)))
        })
    }

    fn waiting(&self, slot: Slot, id: u32) -> String {
        let op = self.machine.local(id).op;
        let Some(blocker) = self.machine.blocker(&self.player.state, slot) else { return "spins".to_owned() };
        let others = match blocker {
            Blocker::Threads(slots) => {
                slots_in(slots).map(|other| format!("thread {}", self.player.number(other))).join(" and ")
            }
            _ => "a thread that is gone".to_owned(),
        };
        let objects = &self.machine.world.objects;
        let name = op.word().and_then(|word| match objects.get(word.object) {
            Object::Critical(_) => Some("the critical section".to_owned()),
            _ => cell_name(self.machine.outline.program, objects, word).map(|name| format!("`{name}`")),
        });
        let name = |otherwise: &str| name.clone().unwrap_or_else(|| otherwise.to_owned());
        match op {
            Op::Lock { .. } => format!("waits for {}, which {others} holds", name("a lock")),
            Op::Asleep { lock: Some(_), .. } => format!("waits for a signal on {}", name("a condition")),
            Op::Asleep { .. } => format!("waits at {}", name("a barrier")),
            Op::Down { .. } => format!("waits for {} to be posted", name("a semaphore")),
            Op::PassBarrier => format!("waits for {others} to reach a barrier"),
            Op::Join { .. } | Op::Gather | Op::Linger => format!("waits for {others} to end"),
            _ => "waits for its turn".to_owned(),
        }
    }

    fn outcome(&self, globals: &Globals) -> Exploration {
        let machine = self.machine;
        let allowed = if let AtExit::Require(allowed) = &machine.at_exit {
            allowed.iter().collect()
        } else {
            Vec::new()
        };
        let fresh = Globals::default();
        let compared = if allowed.is_empty() { &[&fresh][..] } else { &allowed[..] };
        let parts =
            compared.iter().take(64).flat_map(|other| machine.differences(globals, other, MOST_LISTED));
        let parts = parts.unique().take(MOST_LISTED).collect_vec();
        let show =
            |globals: &Globals| parts.iter().map(|&part| machine.show_global(globals, part)).join(", ");
        let (never, gives) = match self.against_original {
            true => ("the original cannot end with", "the original gives"),
            false => ("no serial order of the threads gives", "serial orders give"),
        };
        let values = if parts.is_empty() { "globals".to_owned() } else { show(globals) };
        let others = allowed.iter().take(64).map(|other| show(other)).unique().collect_vec();
        let note = match others.len() {
            0 => "no serial order runs to an exit".to_owned(),
            1..=MOST_LISTED => format!("{gives} {}", others.join("; or ")),
            _ => format!("{gives} {}; and more", others[..MOST_LISTED].join("; or ")),
        };
        Exploration::new(Verdict::NotSerializable, format!("a schedule ends with {values}, which {never}"))
            .label(self.locate(self.latest), "the process ends here")
            .note(note)
    }

    fn thread(&self, slot: Slot) -> String {
        let number = self.player.number(slot);
        format!("thread {number} ({})", self.function_of(number))
    }

    /// The name of a cell; for one that belongs to no variable, the text of an access to it.
    fn name_of(&self, cell: Pointer, access: Span) -> String {
        let name = cell_name(self.machine.outline.program, &self.machine.world.objects, cell);
        name.unwrap_or_else(|| self.locate(access).text().split_whitespace().join(" "))
    }

    fn locate(&self, span: Span) -> Location {
        self.machine.outline.program.locate(span)
    }
}

fn clash(first_writes: bool, second_writes: bool, name: &str) -> String {
    match (first_writes, second_writes) {
        (true, true) => format!("both write `{name}`"),
        _ => format!("one reads `{name}` while the other writes it"),
    }
}

fn participle(write: bool) -> &'static str {
    if write { "written" } else { "read" }
}
