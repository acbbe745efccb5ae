//! Runs work on a thread of its own, so that neither deep input, a bug nor a solver that overruns
//! its time can take the process down or hold it up.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Room for recursion over input at the nesting limit. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 1 << 29;

/// How long past its own time limit work may run before it is given up.
pub const GRACE: Duration = Duration::from_secs(2);

/// Why work gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("time ran out")]
    Overdue,
    #[error("presv hit an internal error; please report it with the input")]
    Crashed,
    #[error("no thread could be started: {0}")]
    NoThread(std::io::Error),
}

/// Waits for `work`, which is to stop by itself within `limit`. Overdue work goes on until the process ends.
pub fn run<T: Send + 'static>(
    limit: Option<Duration>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Lost> {
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || drop(sender.send(work()))).map_err(Lost::NoThread)?;
    receiver.recv_timeout(limit.map_or(Duration::MAX, |limit| limit + GRACE)).map_err(|error| match error {
        RecvTimeoutError::Timeout => Lost::Overdue,
        RecvTimeoutError::Disconnected => Lost::Crashed,
    })
}
