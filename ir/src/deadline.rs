//! The time limit, the only thing that makes a result depend on the clock.

use std::time::{Duration, Instant};

/// The moment at which work must stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn after(time: Duration) -> Deadline {
        const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        Deadline(Instant::now() + time.min(A_YEAR))
    }

    pub fn instant(self) -> Instant {
        self.0
    }

    pub fn remaining(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    /// An earlier deadline, which leaves the rest of the time to later work.
    pub fn share(self, fraction: f64) -> Deadline {
        Deadline::after(self.remaining().mul_f64(fraction))
    }
}
