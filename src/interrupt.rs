//! Ctrl-C, SIGTERM and SIGHUP. Each ends the process at once, unless something must be cleaned up first.
//!
//! Hold a [`Guard`] while a scratch file or a child process exists. A signal then only sets
//! [`requested`], and the process ends when the last guard is dropped.

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// The signal that has come, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Create it before the things that it protects, so that it is dropped after them.
#[must_use]
pub struct Guard(());

impl Guard {
    pub fn new() -> Guard {
        static HANDLER: Once = Once::new();
        GUARDS.fetch_add(1, SeqCst);
        // Without a handler a signal still ends the process, only without the clean-up.
        HANDLER.call_once(|| drop(listen()));
        Guard(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if GUARDS.fetch_sub(1, SeqCst) == 1 && requested() {
            end();
        }
    }
}

/// Has a signal come? Whoever holds a guard for long polls this.
pub fn requested() -> bool {
    SIGNAL.load(SeqCst) != 0
}

/// Waits for a child, under a guard. At the limit or on a signal, kills it and the process group that
/// it leads, and gives `None`.
pub fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < limit && !requested() {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    // The standard library cannot signal a group, and the shell's `kill` is always there.
    let kill_group = format!("kill -s KILL -- -{}", child.id());
    drop(Command::new("/bin/sh").args(["-c", &kill_group]).stderr(Stdio::null()).status());
    child.kill().and_then(|()| child.wait()).map(|_| None)
}

fn listen() -> io::Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let watch = move || {
        for signal in signals.forever() {
            SIGNAL.store(signal, SeqCst);
            if GUARDS.load(SeqCst) == 0 {
                end();
            }
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// Did the caller ask to ignore it, as `nohup` does? Only Linux tells that to safe code.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// With the status that shells report for the signal.
fn end() -> ! {
    std::process::exit(128 + SIGNAL.load(SeqCst))
}
