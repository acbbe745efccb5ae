//! Watches the iterations of an independent loop, which one thread runs in order, for a
//! [race](presv_exec::race).

use itertools::Itertools;
use presv_exec::race::{AccessHistory, Record, Relation, Stance, Unit};
use presv_exec::{Access, Memory};
use presv_ir::{Construct, ConstructId, Pointer, Span, Value, VarId};

use super::merges::{commute, restart};
use super::run::{Flow, Run};
use super::tracker::{Merger, Tracker};
use super::{Fault, Stop};
use crate::outline::{Merging, Outline};

/// About what a history takes for each cell.
const BYTES_OF_CELL: usize = 128;

/// An access by one iteration.
#[derive(Clone, Debug)]
pub(crate) struct Iteration {
    /// The values of its counters.
    pub name: String,
    pub span: Span,
    pub write: bool,
}

impl Run<'_, '_> {
    pub fn track_loop(&mut self, id: ConstructId) -> Flow {
        let (construct, shape) = self.outline.construct(self.pc, id);
        if shape.only_merges {
            self.merger = Some(Merger::default());
        }
        let mut history = AccessHistory::new(Stance::Prove, self.world.most_bytes / BYTES_OF_CELL);
        history.teams.tick()?;
        history.teams.enter_loop(construct)?;
        self.trackers.push(Tracker {
            construct,
            history,
            depth: self.depth(),
            statement: None,
            is_inside: false,
        });
        Ok(())
    }

    /// The innermost tracked loop starts an iteration.
    pub fn next_unit(&mut self) -> Flow {
        let Some((tracker, thread)) = self.trackers.last_mut().zip(self.local.thread.as_ref()) else {
            return Ok(());
        };
        let value = |var| match thread.value(&self.outline.code, &self.world.memory, var) {
            Some(Value::Int(value)) => value,
            _ => 0,
        };
        tracker.is_inside = true;
        tracker.history.teams.tick()?;
        Ok(tracker
            .history
            .teams
            .begin(tracker.construct, counters(self.outline, tracker.construct).map(value).collect())?)
    }

    pub fn end_tracked_unit(&mut self) -> Flow {
        let Some(tracker) = self.trackers.last_mut() else { return Ok(()) };
        tracker.is_inside = false;
        tracker.history.teams.tick()?;
        tracker.history.teams.end(tracker.construct);
        Ok(())
    }

    pub fn track(&mut self, at: Pointer, size: u64, write: bool, memory: &Memory) -> Flow {
        let (outline, var) = (self.outline, self.world.objects.variable(at.object));
        let access = Access { at, size, write, site: self.site.map_or_else(|| self.next_site(), Ok)? };
        let locks = self.locks_of(access, memory);
        for Tracker { construct, history, statement, is_inside, .. } in &mut self.trackers {
            if !*is_inside || construct.reductions.iter().any(|reduction| Some(reduction.var) == var) {
                continue;
            }
            for conflict in &history.record(access, locks, *statement)? {
                let together = match history.relations(conflict, &outline.code).next() {
                    None => continue,
                    Some((Relation::Excluded, _)) if commute(conflict.earlier.locks, locks) => continue,
                    Some((Relation::Excluded, _)) => return restart(Merging::Off),
                    Some((Relation::Race | Relation::Private, together)) => together,
                };
                let iteration = |(record, unit): (Record, Option<&Unit>)| Iteration {
                    name: unit.map(|unit| name(outline, unit)).unwrap_or_default(),
                    span: outline.code.span(record.site),
                    write: record.write,
                };
                let accesses = [(conflict.earlier, together.earlier), (conflict.current, together.current)]
                    .map(iteration);
                let fault = Fault::Iterations { directive: construct.span, cell: conflict.at, accesses };
                return Err(Stop::Fault(Box::new(fault)).into());
            }
        }
        Ok(())
    }

    /// A `free` writes all that any iteration has used of the block.
    pub fn track_end(&mut self, object: u32, memory: &Memory) -> Flow {
        let used = self.trackers.iter_mut().flat_map(|tracker| tracker.history.used(object)).collect_vec();
        used.into_iter().try_for_each(|(at, size)| self.track(at, size, true, memory))
    }
}

/// The counters that name an iteration.
fn counters<'a>(outline: &'a Outline, construct: &'a Construct) -> impl Iterator<Item = VarId> + 'a {
    let is_number = |var: VarId| outline.program[var].ty.scalar().is_some_and(|ty| ty.is_integer());
    construct.counters.iter().copied().filter(move |&var| outline.is_register(var) && is_number(var))
}

fn name(outline: &Outline, unit: &Unit) -> String {
    let show = |(var, &value): (VarId, &i64)| {
        let variable = &outline.program[var];
        Some(format!("{} = {}", variable.name, Value::Int(value).show(variable.ty.scalar()?)))
    };
    match unit.counters.is_empty() {
        true => format!("number {}", unit.index),
        false => counters(outline, unit.construct).zip(&unit.counters).filter_map(show).join(", "),
    }
}
