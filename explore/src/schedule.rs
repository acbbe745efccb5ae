//! A schedule in a form that can be saved.
//!
//! Threads are numbered in the order in which the run makes them, so the form does not depend on
//! the search that found it.

use serde::{Deserialize, Serialize};

use crate::Error;

const FORMAT: &str = "presv-schedule";
const VERSION: u32 = 1;
/// A longer schedule is refused.
const MOST_STEPS: u64 = 1 << 26;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    format: String,
    version: u32,
    /// The size of the OpenMP teams that state none.
    pub(crate) team_size: u32,
    /// Are the globals at exit compared with those of serial runs?
    pub(crate) serializable: bool,
    runs: Vec<Run>,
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
    /// A wait ends without a signal.
    Spurious,
    /// A signal wakes this thread.
    Wakes(usize),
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

    pub(crate) fn new(team_size: u32, serializable: bool, turns: &[Turn]) -> Schedule {
        let runs = turns.chunk_by(|turn, next| turn.thread == next.thread && turn.pick.is_none());
        let runs = runs.map(|run| Run {
            thread: run[0].thread,
            steps: run.len() as u32,
            choice: run[run.len() - 1].pick,
        });
        Schedule {
            format: FORMAT.to_owned(),
            version: VERSION,
            team_size,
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
