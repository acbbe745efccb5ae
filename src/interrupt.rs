//! Ctrl-C. It ends the process at once, unless something must be cleaned up first.
//!
//! Hold a [`Guard`] while a scratch file or a child process exists. Ctrl-C then only sets
//! [`requested`], and the process ends when the last guard is dropped.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// What shells report for a process ended by Ctrl-C.
const INTERRUPTED: i32 = 130;

static REQUESTED: AtomicBool = AtomicBool::new(false);
static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Create it before the things that it protects, so that it is dropped after them.
#[must_use]
pub struct Guard(());

impl Guard {
    pub fn new() -> Guard {
        static HANDLER: Once = Once::new();
        GUARDS.fetch_add(1, SeqCst);
        // Without a handler Ctrl-C still ends the process, only without the clean-up.
        HANDLER.call_once(|| drop(ctrlc::set_handler(on_interrupt)));
        Guard(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if GUARDS.fetch_sub(1, SeqCst) == 1 && requested() {
            std::process::exit(INTERRUPTED);
        }
    }
}

/// Has Ctrl-C been pressed? Whoever holds a guard for long polls this.
pub fn requested() -> bool {
    REQUESTED.load(SeqCst)
}

fn on_interrupt() {
    REQUESTED.store(true, SeqCst);
    if GUARDS.load(SeqCst) == 0 {
        std::process::exit(INTERRUPTED);
    }
}
