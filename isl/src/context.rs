//! The context that owns isl's objects, its limits, and its errors.

use std::ffi::{CStr, c_char, c_int, c_ulong};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use crate::binding::Raw;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("time ran out")]
    Deadline,
    #[error("isl used up its quota of operations")]
    Quota,
    #[error("a number is too large")]
    TooLarge,
    #[error("isl failed: {0}")]
    Failed(String),
}

/// A handle on an isl context. Each object holds one, so the context outlives them all.
#[derive(Clone)]
pub struct Ctx(Rc<Owner>);

impl Ctx {
    /// A context without limits.
    pub fn new() -> Result<Ctx> {
        Owner::new().map(|owner| Ctx(Rc::new(owner)))
    }

    /// A context whose operations fail with [`Error::Deadline`] from `deadline` on, running ones too.
    pub fn until(deadline: Instant) -> Result<Ctx> {
        let mut owner = Owner::new()?;
        let (stop, stopped) = mpsc::channel::<()>();
        let address = owner.raw as usize;
        let watch = move || {
            if stopped.recv_timeout(deadline.saturating_duration_since(Instant::now()))
                == Err(RecvTimeoutError::Timeout)
            {
                // SAFETY: the owner joins this thread before it frees the context, and the call
                // only sets the flag that isl polls for this purpose.
                unsafe { isl_ctx_abort(address as Raw) }
            }
        };
        let thread = thread::Builder::new().stack_size(64 << 10).spawn(watch);
        owner.watchdog = Some((stop, thread.map_err(|error| Error::Failed(error.to_string()))?));
        Ok(Ctx(Rc::new(owner)))
    }

    /// Allows so many more operations before [`Error::Quota`], or any number. Unlike a deadline, a
    /// quota ends at the same point in every run.
    pub fn set_quota(&self, operations: Option<u64>) {
        // SAFETY: the context is alive.
        unsafe {
            isl_ctx_reset_operations(self.raw());
            isl_ctx_set_max_operations(self.raw(), operations.map_or(0, |count| count.max(1) as c_ulong));
        }
    }

    /// Runs `work` under a quota and then lifts it. Gives `None` when the quota ran out.
    pub fn within_quota<T>(&self, operations: u64, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.set_quota(Some(operations));
        let outcome = work();
        self.set_quota(None);
        match outcome {
            Err(Error::Quota) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn raw(&self) -> Raw {
        self.0.raw
    }

    /// Fails if the last call reported an error, even one after which isl went on to give a value.
    pub(crate) fn check(&self, failed: bool) -> Result<()> {
        const QUOTA: c_int = 6;
        // SAFETY: the context is alive, and a message is a C string that lives until the reset.
        unsafe {
            let code = isl_ctx_last_error(self.raw());
            if code == 0 && !failed {
                return Ok(());
            }
            let message = isl_ctx_last_error_msg(self.raw());
            let message =
                (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned());
            isl_ctx_reset_error(self.raw());
            if isl_ctx_aborted(self.raw()) != 0 {
                return Err(Error::Deadline);
            }
            // A later error can hide the quota's, but then the next allocation fails as well.
            let probe = isl_val_zero(self.raw());
            isl_val_free(probe);
            isl_ctx_reset_error(self.raw());
            if code == QUOTA || probe.is_null() {
                return Err(Error::Quota);
            }
            Err(Error::Failed(message.unwrap_or_else(|| "invalid input".into())))
        }
    }
}

struct Owner {
    raw: Raw,
    watchdog: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Owner {
    fn new() -> Result<Owner> {
        const ON_ERROR_CONTINUE: c_int = 1;
        // SAFETY: the pointer is checked before it is used.
        unsafe {
            let raw = isl_ctx_alloc();
            if raw.is_null() {
                return Err(Error::Failed("out of memory".into()));
            }
            isl_options_set_on_error(raw, ON_ERROR_CONTINUE);
            Ok(Owner { raw, watchdog: None })
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.watchdog.take() {
            drop(stop);
            // The watchdog cannot panic.
            let _ = thread.join();
        }
        // SAFETY: no object and no other thread refers to the context any more.
        unsafe { isl_ctx_free(self.raw) }
    }
}

unsafe extern "C" {
    fn isl_ctx_alloc() -> Raw;
    fn isl_ctx_free(ctx: Raw);
    fn isl_ctx_abort(ctx: Raw);
    fn isl_ctx_aborted(ctx: Raw) -> c_int;
    fn isl_ctx_last_error(ctx: Raw) -> c_int;
    fn isl_ctx_last_error_msg(ctx: Raw) -> *const c_char;
    fn isl_ctx_reset_error(ctx: Raw);
    fn isl_ctx_reset_operations(ctx: Raw);
    fn isl_ctx_set_max_operations(ctx: Raw, operations: c_ulong);
    fn isl_options_set_on_error(ctx: Raw, behaviour: c_int) -> c_int;
    fn isl_val_zero(ctx: Raw) -> Raw;
    fn isl_val_free(value: Raw) -> Raw;
}
