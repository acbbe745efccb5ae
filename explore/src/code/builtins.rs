//! The functions without a body whose effect is modelled.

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
    /// `pthread_mutex_init`.
    InitMutex,
    /// `mtx_init`.
    InitC11Mutex,
    /// Sets the object that the first argument points to to a constant.
    InitConstant(u32),
    /// Sets that object to the argument at this position.
    InitArgument(usize),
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
    InParallel,
    AssertFail,
    Abort,
    Exit,
    Malloc,
    Calloc,
    Free,
    Memset,
    Memcpy,
    /// Prints; the position of its format.
    Printf(usize),
    /// Prints the string in its first argument.
    Puts,
    /// Changes nothing that the program sees, and returns what the outside world chooses.
    Input,
    /// Returns any number, 0 among them.
    Random,
    /// Stores the time, as two unknown words, where the argument at this position points.
    Clock(usize),
    /// Changes nothing and returns 0.
    Nothing,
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
        Some(match name {
            "pthread_create" => Create { start: 2 },
            "thrd_create" => Create { start: 1 },
            "pthread_join" => Join { result_size: 8 },
            "thrd_join" => Join { result_size: 4 },
            "pthread_exit" | "thrd_exit" => ExitThread,
            "pthread_self" | "thrd_current" => CurrentThread,
            "pthread_equal" | "thrd_equal" => SameThread,
            "pthread_once" | "call_once" => Once,
            "pthread_mutex_lock"
            | "pthread_spin_lock"
            | "pthread_rwlock_wrlock"
            | "mtx_lock"
            | "omp_set_lock"
            | "omp_set_nest_lock" => Lock { mode: Exclusive, busy: None },
            "pthread_mutex_trylock" | "pthread_spin_trylock" | "pthread_rwlock_trywrlock" => {
                Lock { mode: Exclusive, busy: EBUSY }
            }
            "pthread_mutex_timedlock" => Lock { mode: Exclusive, busy: Some(110) },
            "mtx_trylock" => Lock { mode: Exclusive, busy: Some(1) },
            "pthread_rwlock_rdlock" => Lock { mode: Read, busy: None },
            "pthread_rwlock_tryrdlock" => Lock { mode: Read, busy: EBUSY },
            "omp_test_lock" | "omp_test_nest_lock" => TestLock,
            "pthread_mutex_unlock"
            | "pthread_spin_unlock"
            | "pthread_rwlock_unlock"
            | "mtx_unlock"
            | "omp_unset_lock"
            | "omp_unset_nest_lock" => Unlock,
            "pthread_mutex_init" => InitMutex,
            "mtx_init" => InitC11Mutex,
            "pthread_mutexattr_init"
            | "pthread_spin_init"
            | "pthread_rwlock_init"
            | "pthread_cond_init"
            | "cnd_init"
            | "omp_init_lock"
            | "omp_init_lock_with_hint" => InitConstant(0),
            "omp_init_nest_lock" | "omp_init_nest_lock_with_hint" => InitConstant(Builtin::RECURSIVE),
            "pthread_mutexattr_settype" => InitArgument(1),
            "pthread_barrier_init" | "sem_init" => InitArgument(2),
            "pthread_cond_wait" | "cnd_wait" => Wait { timeout: None },
            "pthread_cond_timedwait" => Wait { timeout: Some(110) },
            "cnd_timedwait" => Wait { timeout: Some(4) },
            "pthread_cond_signal" | "cnd_signal" => Signal,
            "pthread_cond_broadcast" | "cnd_broadcast" => Broadcast,
            "pthread_barrier_wait" => BarrierWait,
            "sem_wait" => SemaphoreWait { attempt: false },
            "sem_trywait" | "sem_timedwait" => SemaphoreWait { attempt: true },
            "sem_post" => SemaphorePost,
            "omp_get_thread_num" => Rank,
            "omp_get_num_threads" => TeamSize,
            "omp_get_max_threads" => NextTeamSize,
            "omp_set_num_threads" => SetTeamSize,
            "omp_in_parallel" => InParallel,
            "__assert_fail" => AssertFail,
            "abort" | "__builtin_trap" | "__builtin_unreachable" => Abort,
            "exit" | "_exit" | "_Exit" => Exit,
            "malloc" => Malloc,
            "calloc" => Calloc,
            "free" => Free,
            "memset" => Memset,
            "memcpy" | "memmove" => Memcpy,
            "printf" => Printf(0),
            "fprintf" => Printf(1),
            "puts" | "fputs" | "perror" => Puts,
            "gettimeofday" => Clock(0),
            "clock_gettime" => Clock(1),
            "rand" | "random" | "lrand48" | "drand48" => Random,
            "clock" | "time" | "getpid" | "omp_get_wtime" | "omp_get_wtick" | "omp_get_num_procs"
            | "putchar" | "fputc" | "putc" => Input,
            "pthread_detach"
            | "thrd_detach"
            | "pthread_attr_init"
            | "pthread_attr_destroy"
            | "pthread_attr_setdetachstate"
            | "pthread_attr_setstacksize"
            | "pthread_attr_setscope"
            | "pthread_condattr_init"
            | "pthread_condattr_destroy"
            | "omp_set_max_active_levels"
            | "pthread_mutex_destroy"
            | "pthread_mutexattr_destroy"
            | "pthread_cond_destroy"
            | "pthread_barrier_destroy"
            | "pthread_rwlock_destroy"
            | "pthread_spin_destroy"
            | "sem_destroy"
            | "mtx_destroy"
            | "cnd_destroy"
            | "omp_destroy_lock"
            | "omp_destroy_nest_lock"
            | "omp_set_dynamic"
            | "omp_set_nested"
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
            | "atomic_thread_fence"
            | "atomic_signal_fence"
            | "__atomic_thread_fence"
            | "__sync_synchronize"
            | "__builtin_ia32_pause"
            | "_mm_pause" => Nothing,
            _ => return None,
        })
    }

    /// Does it do the same on every thread, and never wait for or wake another?
    pub fn ignores_threads(self) -> bool {
        use Builtin::*;
        matches!(
            self,
            AssertFail
                | Abort
                | Malloc
                | Calloc
                | Free
                | Memset
                | Memcpy
                | Printf(_)
                | Puts
                | Input
                | Random
                | Clock(_)
                | Nothing
        )
    }
}
