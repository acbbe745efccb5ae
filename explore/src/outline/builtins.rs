//! The functions without a body whose effect is modelled.

use presv_ir::library::{LibraryFunction, Returns, Role, Usage, plain_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    /// The positions of the start function and of its argument.
    Create {
        start: usize,
    },
    /// The size of the result that it stores.
    Join {
        result_size: u8,
    },
    Detach,
    ExitThread,
    CurrentThread,
    SameThread,
    Once,
    /// `busy` is the result of an attempt that fails; without one, the call waits.
    Lock {
        mode: LockMode,
        busy: Option<i32>,
    },
    Unlock,
    /// Sets up the lock or the like that the first argument points to.
    Init(Initial),
    Destroy,
    /// Sets the object of attributes that the first argument points to.
    SetAttribute(Initial),
    /// `timeout` is the result of a wait that runs out of time.
    Wait {
        timeout: Option<i32>,
    },
    Signal,
    Broadcast,
    BarrierWait,
    SemaphoreWait {
        attempt: bool,
    },
    SemaphorePost,
    /// `omp_test_lock` and `omp_test_nest_lock`.
    TestLock,
    Rank,
    TeamSize,
    NextTeamSize,
    SetTeamSize,
    SetDynamic,
    SetNested,
    SetActiveLevels,
    InParallel,
    AssertFail,
    Abort,
    Exit,
    /// These two work on memory alone, so the interpreter's library runs them.
    Computes,
    Allocates,
    /// Prints strings of the program's.
    Prints,
    /// Changes nothing that the program sees, and returns what the outside world chooses.
    Input,
    /// Returns any number, 0 among them.
    Random,
    /// Stores the time, as two unknown words, where the argument at this position points.
    Clock(usize),
    /// Changes nothing and returns 0.
    Nothing,
}

/// Where the first word of an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Initial {
    Constant(u32),
    /// The argument at this position.
    Argument(usize),
    /// The attributes that `pthread_mutex_init` is given.
    MutexAttributes,
    /// The type that `mtx_init` is given.
    MutexType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LockMode {
    Exclusive,
    Read,
}

impl Builtin {
    /// The word of a lock that may be taken again by its holder.
    pub const RECURSIVE: u32 = 1 << 8;
    /// The word of a lock whose misuse returns an error.
    pub const CHECKED: u32 = 2 << 8;

    pub fn named(name: &str) -> Option<Builtin> {
        use Builtin::*;
        use LockMode::*;
        const EBUSY: Option<i32> = Some(16);
        Some(match plain_name(name) {
            "pthread_create" => Create { start: 2 },
            "thrd_create" => Create { start: 1 },
            "pthread_join" => Join { result_size: 8 },
            "thrd_join" => Join { result_size: 4 },
            "pthread_detach" | "thrd_detach" => Detach,
            "pthread_exit" | "thrd_exit" => ExitThread,
            "pthread_self" | "thrd_current" => CurrentThread,
            "pthread_equal" | "thrd_equal" => SameThread,
            "pthread_once" | "call_once" => Once,
            "pthread_mutex_lock" | "pthread_spin_lock" | "pthread_rwlock_wrlock" | "mtx_lock" => {
                Lock { mode: Exclusive, busy: None }
            }
            "pthread_mutex_trylock" | "pthread_spin_trylock" | "pthread_rwlock_trywrlock" => {
                Lock { mode: Exclusive, busy: EBUSY }
            }
            "pthread_mutex_timedlock" => Lock { mode: Exclusive, busy: Some(110) },
            "mtx_trylock" => Lock { mode: Exclusive, busy: Some(1) },
            "pthread_rwlock_rdlock" => Lock { mode: Read, busy: None },
            "pthread_rwlock_tryrdlock" => Lock { mode: Read, busy: EBUSY },
            "omp_test_lock" | "omp_test_nest_lock" => TestLock,
            "pthread_mutex_unlock" | "pthread_spin_unlock" | "pthread_rwlock_unlock" | "mtx_unlock" => Unlock,
            "pthread_mutex_init" => Init(Initial::MutexAttributes),
            "mtx_init" => Init(Initial::MutexType),
            "pthread_spin_init"
            | "pthread_rwlock_init"
            | "pthread_cond_init"
            | "cnd_init"
            | "omp_init_lock"
            | "omp_init_lock_with_hint" => Init(Initial::Constant(0)),
            "omp_init_nest_lock" | "omp_init_nest_lock_with_hint" => {
                Init(Initial::Constant(Builtin::RECURSIVE))
            }
            "pthread_barrier_init" | "sem_init" => Init(Initial::Argument(2)),
            "pthread_mutex_destroy"
            | "pthread_cond_destroy"
            | "pthread_barrier_destroy"
            | "pthread_rwlock_destroy"
            | "pthread_spin_destroy"
            | "sem_destroy"
            | "mtx_destroy"
            | "cnd_destroy"
            | "omp_destroy_lock"
            | "omp_destroy_nest_lock" => Destroy,
            "pthread_mutexattr_init" | "pthread_attr_init" => SetAttribute(Initial::Constant(0)),
            "pthread_mutexattr_settype" | "pthread_attr_setdetachstate" => SetAttribute(Initial::Argument(1)),
            "pthread_cond_wait" | "cnd_wait" => Wait { timeout: None },
            "pthread_cond_timedwait" => Wait { timeout: Some(110) },
            "cnd_timedwait" => Wait { timeout: Some(4) },
            "pthread_cond_signal" | "cnd_signal" => Signal,
            "pthread_cond_broadcast" | "cnd_broadcast" => Broadcast,
            "pthread_barrier_wait" => BarrierWait,
            "sem_wait" => SemaphoreWait { attempt: false },
            "sem_trywait" | "sem_timedwait" => SemaphoreWait { attempt: true },
            "sem_post" => SemaphorePost,
            "omp_get_max_threads" => NextTeamSize,
            "omp_set_num_threads" => SetTeamSize,
            "omp_set_dynamic" => SetDynamic,
            "omp_set_nested" => SetNested,
            "omp_set_max_active_levels" => SetActiveLevels,
            "omp_in_parallel" => InParallel,
            "__assert_fail" => AssertFail,
            "abort" | "trap" | "unreachable" => Abort,
            "exit" | "_exit" | "_Exit" => Exit,
            "gettimeofday" => Clock(0),
            "clock_gettime" => Clock(1),
            "rand" | "random" | "lrand48" | "drand48" => Random,
            "clock" | "time" | "getpid" | "omp_get_wtime" | "omp_get_wtick" | "omp_get_num_procs" => Input,
            "pthread_attr_destroy"
            | "pthread_attr_setstacksize"
            | "pthread_attr_setscope"
            | "pthread_condattr_init"
            | "pthread_condattr_destroy"
            | "pthread_mutexattr_destroy"
            | "sched_yield"
            | "pthread_yield"
            | "thrd_yield"
            | "sleep"
            | "usleep"
            | "nanosleep"
            | "thrd_sleep"
            | "srand"
            | "srandom"
            | "srand48"
            | "fflush"
            | "ia32_pause"
            | "_mm_pause" => Nothing,
            _ => return LibraryFunction::named(name).and_then(Builtin::in_role),
        })
    }

    /// The functions of which the library's table says all that matters here.
    fn in_role(function: LibraryFunction) -> Option<Builtin> {
        let first = |usage| function.positions(usage).next();
        Some(match (function.role, first(Usage::PrintFormat), first(Usage::Reads)) {
            (Role::Lock, ..) => Builtin::Lock { mode: LockMode::Exclusive, busy: None },
            (Role::Unlock, ..) => Builtin::Unlock,
            (Role::ThreadNumber, ..) => Builtin::Rank,
            (Role::TeamSize, ..) => Builtin::TeamSize,
            (Role::Prints, None, None) => Builtin::Input,
            (Role::Prints, ..) if first(Usage::Length).is_none() => Builtin::Prints,
            (Role::Allocates, ..) if function.name != "free" => Builtin::Allocates,
            // The library's own memory may be each thread's own, as `errno` is.
            (Role::Computes | Role::Converts | Role::Allocates, ..)
                if function.returns != Returns::Outside =>
            {
                Builtin::Computes
            }
            _ => return None,
        })
    }

    /// Is an object that is all zeros ready for this function, as its static initialiser leaves it?
    pub fn accepts_zeros(name: &str) -> bool {
        ["pthread_mutex_", "pthread_cond_", "pthread_rwlock_", "pthread_once", "call_once"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    }

    /// Does it do the same on every thread, and never wait for or wake another?
    pub fn ignores_threads(self) -> bool {
        use Builtin::*;
        matches!(
            self,
            AssertFail | Abort | Computes | Allocates | Prints | Input | Random | Clock(_) | Nothing
        )
    }
}
