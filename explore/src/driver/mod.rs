//! The entry points: sets up a machine, searches it for each team size, and has a fault replayed.

mod session;
mod summary;

use presv_ir::{Program, Storage, VarId};

use crate::{Error, Exploration, Options, Schedule, Verdict};
use session::{Allowed, Session};

/// Searches the schedules of the program's `main`.
pub fn explore(program: &Program, options: &Options) -> Result<Exploration, Error> {
    let allowed = if options.serializable { Allowed::Serial } else { Allowed::Any };
    Session::new(program, options, allowed)?.explore()
}

/// Runs one saved schedule. Without a fault at its end, the verdict is [`Verdict::Incomplete`].
pub fn replay(program: &Program, schedule: &Schedule, options: &Options) -> Result<Exploration, Error> {
    let allowed = if schedule.serializable || options.serializable { Allowed::Serial } else { Allowed::Any };
    Session::new(program, options, allowed)?.replay(schedule)
}

/// Like [`explore`], and the `observed` globals at each exit must be ones that `original` can end
/// with; [`Verdict::NotSerializable`] says that they are not. They must hold no pointers. The verdict
/// is [`Verdict::Incomplete`] unless `original` passes.
pub fn explore_against(
    original: &Program,
    program: &Program,
    observed: &[&str],
    options: &Options,
) -> Result<Exploration, Error> {
    let mut first = Session::new(original, options, Allowed::Collected(globals(original, observed)?))?;
    let result = first.explore()?;
    if result.verdict != Verdict::Pass {
        return Ok(Exploration::new(Verdict::Incomplete, format!("in the original, {}", result.message)));
    }
    let mut second =
        Session::new(program, options, Allowed::Listed(globals(program, observed)?, first.outcomes))?;
    second.deadline = first.deadline;
    second.explore()
}

fn globals(program: &Program, names: &[&str]) -> Result<Vec<VarId>, Error> {
    let named = |name: &&str| {
        let is_it = |&var: &VarId| {
            program[var].name == *name && matches!(program[var].storage, Storage::Global { .. })
        };
        program.var_ids().find(is_it).ok_or_else(|| Error::NoGlobal((*name).to_owned()))
    };
    names.iter().map(named).collect()
}
