//! A schedule in a form that can be saved.
//!
//! Threads are numbered in the order in which the run makes them, so the form does not depend on
//! the search that found it.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::outline::{Merging, Outline};

const FORMAT: &str = "presv-schedule";
const VERSION: u32 = 1;
/// A longer schedule is refused.
const MOST_STEPS: u64 = 1 << 26;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    format: String,
    version: u32,
    #[serde(flatten)]
    pub(crate) setup: Setup,
    /// See [`Outline::every_choice`].
    #[serde(default)]
    pub(crate) every_choice: bool,
    /// Does one thread run each loop that synchronises only to merge results?
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) merged: bool,
    /// Are the globals at exit compared with those of serial runs?
    pub(crate) serializable: bool,
    runs: Vec<Run>,
}

/// What an implementation of OpenMP chooses once for a whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// The size of the teams that state none.
    pub team_size: u32,
    /// The most teams of several threads inside each other, unless the program says. `None` is any number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_levels: Option<u8>,
    /// The larger blocks of `schedule(static)` go to the first threads, moved back by this many. From the
    /// team's size on, each block is a larger one while iterations last.
    #[serde(default)]
    pub blocks: u32,
}

/// Steps of one thread in a row. A choice applies to the last of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    thread: usize,
    steps: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    choice: Option<Pick>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pick {
    /// A wait ends, or a compare-and-exchange fails, without cause.
    Spurious,
    /// A signal wakes this thread.
    Wakes(usize),
    /// A member of a team takes these chunks.
    Takes { first: u8, count: u8 },
}

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub thread: usize,
    pub pick: Option<Pick>,
}

impl Schedule {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn from_json(text: &str) -> Result<Schedule, Error> {
        let refuse = |cause: String| Error::NotASchedule(cause);
        let value: serde_json::Value =
            serde_json::from_str(text).map_err(|error| refuse(error.to_string()))?;
        if value["format"] != FORMAT {
            return Err(refuse(format!("its `format` is not \"{FORMAT}\"")));
        }
        if value["version"] != VERSION {
            return Err(refuse(format!(
                "its `version` is {}, and this presv reads {VERSION}",
                value["version"]
            )));
        }
        let schedule: Schedule = serde_json::from_value(value).map_err(|error| refuse(error.to_string()))?;
        if schedule.runs.iter().map(|run| u64::from(run.steps)).sum::<u64>() > MOST_STEPS {
            return Err(refuse(format!("it has more than {MOST_STEPS} steps")));
        }
        Ok(schedule)
    }

    pub(crate) fn new(setup: Setup, outline: &Outline, serializable: bool, turns: &[Turn]) -> Schedule {
        let runs = turns.chunk_by(|turn, next| turn.thread == next.thread && turn.pick.is_none());
        let runs = runs.map(|run| Run {
            thread: run[0].thread,
            steps: run.len() as u32,
            choice: run[run.len() - 1].pick,
        });
        Schedule {
            format: FORMAT.to_owned(),
            version: VERSION,
            setup,
            every_choice: outline.every_choice,
            merged: outline.merging == Merging::On,
            serializable,
            runs: runs.collect(),
        }
    }

    pub(crate) fn turns(&self) -> impl Iterator<Item = Turn> + '_ {
        self.runs.iter().flat_map(|run| {
            (1..=run.steps)
                .map(|step| Turn { thread: run.thread, pick: run.choice.filter(|_| step == run.steps) })
        })
    }
}
