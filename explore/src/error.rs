//! What is wrong with a request.

/// Why there is nothing to search, or to replay.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the program defines no function `{0}`")]
    NoFunction(String),
    #[error("the programs do not both have a global `{0}`")]
    NoGlobal(String),
    #[error("not a saved schedule: {0}")]
    NotASchedule(String),
    #[error("the schedule does not fit the program: at step {step}, {cause}")]
    Misfit { step: usize, cause: String },
}
