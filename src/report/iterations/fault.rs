//! The two accesses behind a refutation, found again in a run and put into words.

use presv_equiv::check::{FunctionResult, Outcome};
use presv_ir::{Pair, Program};
use presv_refute::{Access, Difference, Instance, Race};

use super::Sizes;
use super::plot::coordinates;
use super::space::Point;
use crate::report::html::Text;
use crate::report::lights::overlap;

pub enum Evidence<'a> {
    Difference(&'a Difference),
    Race(&'a Race),
}

/// A dependence of the original that the transformed side reverses, or a racing pair.
pub struct Fault<'a> {
    /// The side whose code `accesses` lie in: 0 for the original.
    pub side: usize,
    pub is_race: bool,
    accesses: &'a [Access; 2],
}

impl<'a> Evidence<'a> {
    /// What the verdict rests on.
    pub fn of(function: &'a FunctionResult) -> Option<Evidence<'a>> {
        let Outcome::Refuted { findings, .. } = &function.outcome else { return None };
        findings.difference.as_ref().map(Evidence::Difference).or(findings.races.first().map(Evidence::Race))
    }

    pub fn fault(&self) -> Option<Fault<'a>> {
        Some(match *self {
            Evidence::Difference(found) => {
                Fault { side: 0, is_race: false, accesses: found.reversed_dependence()? }
            }
            Evidence::Race(race) => Fault {
                side: usize::from(!race.is_in_original()),
                is_race: true,
                accesses: race.accesses().try_into().ok()?,
            },
        })
    }

    pub fn sizes(&self) -> Sizes {
        match self {
            Evidence::Difference(found) => found.sizes(),
            Evidence::Race(race) => race.sizes(),
        }
    }

    pub fn instances(&self, programs: Pair<&Program>, most: usize) -> Pair<Vec<Instance>> {
        match self {
            Evidence::Difference(found) => found.instances(programs, most),
            Evidence::Race(race) => race.instances(programs, most),
        }
    }
}

impl Fault<'_> {
    /// The steps of a run of its own side at which the two accesses are made.
    pub fn steps_in(&self, run: &[Instance]) -> Option<[usize; 2]> {
        let [first, second] = self.accesses.each_ref().map(|access| {
            let makes = |instance: &Instance| {
                (if access.write {
                    instance.cell == access.cell
                } else {
                    instance.reads.contains(&access.cell)
                }) && overlap(&instance.at, &access.at)
                    && access.counters.iter().all(|counter| instance.counters.contains(counter))
            };
            (0..run.len()).filter(|&step| makes(&run[step])).collect::<Vec<_>>()
        });
        second.into_iter().find_map(|later| {
            let earlier = *first[..first.partition_point(|&step| step < later)].last()?;
            let (a, b) = (&run[earlier], &run[later]);
            (!self.is_race || (a.phase == b.phase && a.unit != b.unit)).then_some([earlier, later])
        })
    }

    pub fn goes_wrong_in(&self, side: usize) -> bool {
        side == if self.is_race { self.side } else { 1 }
    }

    /// HTML that says what A and B do, and in which order one side runs them.
    pub fn story(&self, side: usize, ends: [Point; 2]) -> String {
        let [a, b] = [0, 1].map(|end| {
            let (access, instance) = (&self.accesses[end], ends[end].instance);
            let verb = if access.write { "writes" } else { "reads" };
            format!("({}) {verb} <code>{}</code>", Text(&coordinates(instance)), Text(&access.cell))
        });
        let [first, second] = ends.map(|end| end.step().map_or(0, |step| step + 1));
        let outcome = match (self.goes_wrong_in(side), self.is_race) {
            (true, true) => "A and B may run on different threads, so either may come first.".to_owned(),
            (true, false) => format!("B runs at step {second}, too early: A only runs at step {first}."),
            (false, _) if first < second => format!("A runs at step {first}, before B at step {second}."),
            (false, _) => format!("B runs at step {second}, before A at step {first}."),
        };
        let class = if self.goes_wrong_in(side) { "fault" } else { "kept" };
        format!("<p><b>A</b> {a}, and <b>B</b> {b}.</p><p class=\"{class}\">{outcome}</p>")
    }
}
