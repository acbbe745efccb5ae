//! The verdict of a search that found no fault, and what it assumes.

use itertools::Itertools;

use crate::machine::{Limit, Machine, Stop};
use crate::outline::Builtin;
use crate::search::Counts;
use crate::{Exploration, Options, Statistics, Verdict};

/// How far a search got.
#[derive(Default)]
pub(super) struct Coverage {
    pub counts: Counts,
    pub statistics: Statistics,
    pub shortfall: Option<Shortfall>,
    /// Would another size of the OpenMP teams show nothing new?
    pub any_team_size: bool,
}

/// Why some schedules were not searched.
#[derive(Clone, Copy)]
pub(super) enum Shortfall {
    Limit(Limit),
    ContextBound(u32),
    Bitstate,
    /// The program cannot even be set up.
    Start,
}

impl From<Stop> for Shortfall {
    fn from(stop: Stop) -> Shortfall {
        if let Stop::Limit(limit) = stop { Shortfall::Limit(limit) } else { Shortfall::Start }
    }
}

impl Coverage {
    pub fn statistics(&self) -> Statistics {
        Statistics {
            states: self.counts.states,
            transitions: self.counts.transitions,
            ..self.statistics.clone()
        }
    }

    pub fn verdict(&self, machine: &Machine, options: &Options) -> Exploration {
        let mut result =
            match (self.shortfall, machine.world.gap.as_ref().or(machine.world.unsearched.as_ref())) {
                (None, None) => {
                    let faults = if options.serializable {
                        "deadlocks, races or ends unlike a serial order"
                    } else {
                        "deadlocks or races"
                    };
                    let sizes = self
                        .team_sizes(machine, options)
                        .map(|sizes| format!(", with teams of {sizes} threads"));
                    Exploration::new(
                        Verdict::Pass,
                        format!("no schedule fails, {faults}{}", sizes.unwrap_or_default()),
                    )
                }
                (shortfall, Some((span, why))) => {
                    let at = machine.outline.program.locate(*span);
                    let rest = shortfall
                        .map_or("the schedules that could be run have no fault".to_owned(), |shortfall| {
                            self.reason(shortfall, options)
                        });
                    Exploration::new(Verdict::Incomplete, format!("{}: {why}", at.file_and_line()))
                        .label(at, "")
                        .note(rest)
                }
                (Some(shortfall), None) => {
                    Exploration::new(Verdict::Incomplete, self.reason(shortfall, options))
                }
            };
        if let (Some(Shortfall::Limit(_)), sizes @ [_, ..]) =
            (self.shortfall, &self.statistics.team_sizes[..])
        {
            result = result.note(format!(
                "teams of {} threads were searched in full; --threads asks for those alone",
                listed(sizes)
            ));
        }
        Exploration {
            assumptions: self.assumptions(machine, options),
            statistics: self.statistics(),
            ..result
        }
    }

    fn reason(&self, shortfall: Shortfall, options: &Options) -> String {
        let states = self.counts.states;
        match shortfall {
            Shortfall::Limit(Limit::Time) => format!("time ran out after {states} states with no fault"),
            Shortfall::Limit(Limit::Memory) => format!(
                "the limit of {} MiB was reached after {states} states with no fault",
                options.memory >> 20
            ),
            Shortfall::Limit(Limit::States) => {
                format!("the limit of {} states was reached with no fault", options.most_states)
            }
            Shortfall::ContextBound(bound) => {
                format!("no schedule with at most {bound} preemptions has a fault, and there are others")
            }
            Shortfall::Bitstate => {
                let percent = (self.statistics.coverage.unwrap_or(0.0) * 1e6).floor().min(999_999.0) / 1e4;
                format!(
                    "bitstate hashing found no fault in {states} states; its estimated coverage is {percent}%"
                )
            }
            Shortfall::Start => "the program's initial state could not be made".to_owned(),
        }
    }

    /// The sizes that a claim is limited to, if it is.
    fn team_sizes(&self, machine: &Machine, options: &Options) -> Option<String> {
        let (teams, sizes) = (machine.world.teams, &self.statistics.team_sizes);
        let searched = if sizes.is_empty() { &options.team_sizes } else { sizes };
        (!self.any_team_size && (teams.size_matters || teams.unsized_loop) && !searched.is_empty())
            .then(|| listed(searched))
    }

    fn assumptions(&self, machine: &Machine, options: &Options) -> Vec<String> {
        let (teams, outline, sizes) =
            (machine.world.teams, machine.outline, self.team_sizes(machine, options));
        let conditional = [
            (
                outline.uses(|builtin| matches!(builtin, Builtin::Create { .. } | Builtin::Allocates)),
                "making a thread and allocating memory succeed".to_owned(),
            ),
            (
                !options.spurious_wakeups && outline.uses(|builtin| matches!(builtin, Builtin::Wait { .. })),
                "a wait on a condition variable ends only by a signal or a timeout".to_owned(),
            ),
            (
                sizes.is_some(),
                format!("OpenMP teams that state no size have {} threads", sizes.unwrap_or_default()),
            ),
            (teams.nested, "nested teams that state no size have at most 2 threads".to_owned()),
            (
                teams.uneven_blocks > 3,
                "`schedule(static)` gives its larger blocks to neighbouring threads".to_owned(),
            ),
        ];
        conditional.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
    }
}

/// `2, 3 or 4`.
fn listed(sizes: &[u32]) -> String {
    match &sizes.iter().sorted().collect_vec()[..] {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.iter().join(", ")),
        _ => sizes.iter().join(""),
    }
}
