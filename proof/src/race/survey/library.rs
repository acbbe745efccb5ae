//! What the functions of the C and OpenMP libraries do to memory and to other threads.

/// A library function. None of them keeps a pointer that it is given.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub role: Role,
    /// For each argument, what is done to the memory behind it: `r`ead, `w`ritten or `-`. The last repeats.
    arguments: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Touches only what its arguments reach.
    Quiet,
    /// Like `Quiet`, on as many bytes as its last argument says.
    Bytes,
    Allocates,
    /// Safe to call from several threads, but the order of the calls can be seen.
    Effect,
    /// Uses state of its own without a lock.
    Unlocked,
    /// Ends the program, or may.
    Stops,
    ThreadNumber,
    TeamSize,
    Lock,
    Unlock,
}

impl Known {
    pub fn named(name: &str) -> Option<Known> {
        let (role, arguments) = match name.strip_prefix("__builtin_").unwrap_or(name) {
            "abs" | "labs" | "llabs" | "toupper" | "tolower" | "isalpha" | "isdigit" | "isalnum"
            | "isspace" | "isupper" | "islower" | "expect" | "popcount" | "prefetch" => (Role::Quiet, "-"),
            "atoi" | "atol" | "atoll" | "atof" | "strlen" | "strcmp" | "strncmp" => (Role::Quiet, "r"),
            "strtol" | "strtoul" | "strtoll" | "strtoull" | "strtod" | "strtof" => (Role::Quiet, "rw-"),
            "free" | "rand_r" | "erand48" => (Role::Quiet, "w"),
            "sprintf" | "snprintf" | "strcpy" | "strncpy" | "strcat" => (Role::Quiet, "wr"),
            "sscanf" => (Role::Quiet, "rrw"),
            "frexp" | "modf" | "sincos" => (Role::Quiet, "-w"),
            "memset" | "memcpy" | "memmove" => (Role::Bytes, "wr"),
            "memcmp" => (Role::Bytes, "r"),
            "malloc" | "calloc" | "aligned_alloc" | "memalign" | "alloca" => (Role::Allocates, "-"),
            "realloc" => (Role::Allocates, "w-"),
            "posix_memalign" => (Role::Allocates, "w-"),
            "printf" | "puts" | "putchar" | "perror" | "fopen" | "remove" => (Role::Effect, "r"),
            "fprintf" => (Role::Effect, "-r"),
            "fputs" | "fwrite" => (Role::Effect, "r-"),
            "scanf" => (Role::Effect, "rw"),
            "fscanf" => (Role::Effect, "-rw"),
            "fread" | "fgets" | "time" | "gettimeofday" => (Role::Effect, "w-"),
            "clock_gettime" => (Role::Effect, "-w"),
            "fflush"
            | "fputc"
            | "putc"
            | "getchar"
            | "getc"
            | "fgetc"
            | "clock"
            | "sleep"
            | "usleep"
            | "omp_get_wtime"
            | "omp_get_max_threads"
            | "omp_get_num_procs"
            | "omp_in_parallel"
            | "omp_set_num_threads"
            | "omp_set_dynamic"
            | "omp_set_nested"
            | "omp_set_max_active_levels"
            | "omp_test_lock"
            | "omp_test_nest_lock" => (Role::Effect, "-"),
            "omp_init_lock" | "omp_destroy_lock" | "omp_init_nest_lock" | "omp_destroy_nest_lock" => {
                (Role::Quiet, "w")
            }
            "rand" | "srand" | "random" | "srandom" | "drand48" | "lrand48" | "srand48" | "fclose" => {
                (Role::Unlocked, "-")
            }
            "exit" | "_Exit" | "abort" | "assert" | "__assert_fail" => (Role::Stops, "-"),
            "omp_get_thread_num" => (Role::ThreadNumber, "-"),
            "omp_get_num_threads" => (Role::TeamSize, "-"),
            "omp_set_lock" | "omp_set_nest_lock" => (Role::Lock, "-"),
            "omp_unset_lock" | "omp_unset_nest_lock" => (Role::Unlock, "-"),
            _ => return None,
        };
        Some(Known { role, arguments })
    }

    pub fn reads(self, position: usize) -> bool {
        self.usage(position) == b'r'
    }

    pub fn writes(self, position: usize) -> bool {
        self.usage(position) == b'w'
    }

    fn usage(self, position: usize) -> u8 {
        self.arguments.as_bytes()[position.min(self.arguments.len() - 1)]
    }
}
