//! The entries. A function that keeps a pointer or calls back, such as `strtok`, `setvbuf`, `qsort`,
//! `atexit` or `pthread_create`, has none: nothing less than the worst case holds of it.

use super::Returns::{self, *};
use super::Role::{self, *};

/// Role, result, the usage of each argument, and the names.
#[rustfmt::skip]
pub(super) const ROWS: &[(Role, Returns, &str, &str)] = &[
    (Computes, Number, "-", "abs labs llabs imaxabs div ldiv lldiv toupper tolower isalpha isdigit isalnum isspace \
        isupper islower ispunct isprint isxdigit iscntrl isgraph isblank isascii ffs ffsl ffsll htonl htons ntohl \
        ntohs expect prefetch popcount popcountl popcountll parity parityl parityll clz clzl clzll ctz ctzl ctzll \
        bswap16 bswap32 bswap64"),
    (Computes, Number, "r", "strlen strcmp strcasecmp strspn strcspn"),
    (Computes, Number, "rn", "strnlen"),
    (Computes, Number, "rrn", "memcmp bcmp strncmp strncasecmp"),
    (Computes, Number, "wn", "bzero"),
    (Computes, Number, "-w", "frexp frexpf frexpl modf modff modfl sincos sincosf"),
    (Computes, Number, "--w", "remquo remquof"),
    (Computes, Number, "u", "rand_r erand48 nrand48 jrand48"),
    (Computes, Number, "wfr", "sprintf"),
    (Computes, Number, "w-fr", "snprintf"),
    (Computes, IntoFirst, "-", "assume_aligned"),
    (Computes, IntoFirst, "r-", "strchr strrchr"),
    (Computes, IntoFirst, "r", "strstr strpbrk"),
    (Computes, IntoFirst, "r-n", "memchr memrchr"),
    (Computes, IntoFirst, "w-n", "memset"),
    (Computes, IntoFirst, "wrn", "memcpy memmove mempcpy strncpy"),
    (Computes, IntoFirst, "wr", "strcpy stpcpy"),
    (Computes, IntoFirst, "ur-", "strcat strncat"),
    (Computes, Outside, "-", "__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc"),

    (Converts, Number, "r", "atoi atol atoll atof"),
    (Converts, Number, "re-", "strtol strtoul strtoll strtoull strtoimax strtoumax strtod strtof strtold"),
    (Converts, Number, "rsw", "sscanf"),

    (Allocates, Fresh, "-", "malloc calloc aligned_alloc memalign valloc"),
    (Allocates, Fresh, "x-", "realloc"),
    (Allocates, Fresh, "r-", "strdup strndup"),
    (Allocates, Number, "w-", "posix_memalign"),
    (Allocates, Number, "x", "free"),

    (Prints, Number, "fr", "printf"),
    (Prints, Number, "-fr", "fprintf"),
    (Prints, Number, "r-", "puts fputs perror"),
    (Prints, Number, "-", "putchar putc fputc"),
    (Prints, Number, "rnn-", "fwrite"),

    (Effect, Number, "-", "fflush getchar getc fgetc ungetc feof ferror clearerr fileno fseek ftell rewind clock \
        getpid isatty close lseek sched_yield omp_get_wtime omp_get_wtick omp_test_lock omp_test_nest_lock"),
    (Effect, Number, "sw", "scanf"),
    (Effect, Number, "-sw", "fscanf"),
    (Effect, Number, "wnn-", "fread"),
    (Effect, IntoFirst, "wn-", "fgets"),
    (Effect, Number, "-wn", "read"),
    (Effect, Number, "-rn", "write"),
    (Effect, Number, "r-", "open remove unlink"),
    (Effect, Number, "r", "rename"),
    (Effect, Number, "w", "time gettimeofday"),
    (Effect, Number, "-w", "clock_gettime getrusage"),
    (Effect, Number, "-", "sleep usleep"),
    (Effect, Outside, "r", "fopen getenv tmpfile"),
    (Effect, Number, "-", super::VOLATILE_LOAD),
    (Effect, Number, "-", super::VOLATILE_STORE),
    (Effect, IntoFirst, "-", super::LIST_AFTER_CALL),

    (Unlocked, Number, "-", "rand srand random srandom drand48 lrand48 mrand48 srand48 fclose"),
    (Unlocked, Outside, "-", "strerror"),

    (Stops, Number, "-", "exit _exit _Exit quick_exit abort trap pthread_exit thrd_exit"),
    (Stops, Number, "-", "__assert_fail"),

    (SetsUpOpenMp, Number, "-", "omp_set_num_threads omp_set_dynamic omp_set_nested omp_set_max_active_levels \
        omp_set_schedule"),
    (SetsUpOpenMp, Number, "w-", "omp_init_lock omp_init_nest_lock omp_init_lock_with_hint \
        omp_init_nest_lock_with_hint omp_destroy_lock omp_destroy_nest_lock"),
    (AsksOpenMp, Number, "-", "omp_get_max_threads omp_get_num_procs omp_get_thread_limit omp_in_parallel \
        omp_get_dynamic omp_get_nested omp_get_max_active_levels omp_get_level omp_get_active_level"),
    (ThreadNumber, Number, "-", "omp_get_thread_num"),
    (TeamSize, Number, "-", "omp_get_num_threads"),
    (Lock, Number, "-", "omp_set_lock omp_set_nest_lock"),
    (Unlock, Number, "-", "omp_unset_lock omp_unset_nest_lock"),

    (Unmodelled, Number, "-", "setjmp _setjmp sigsetjmp __sigsetjmp longjmp _longjmp siglongjmp fork vfork alloca \
        getcontext setcontext swapcontext fesetround fesetenv feupdateenv fetestexcept feenableexcept"),
];

/// Standard functions that compute what no row can say.
pub(super) const BEYOND_ROWS: &str = "qsort bsearch strtok strtok_r strsep gets getline vsprintf vsnprintf vsscanf \
    vprintf vfprintf asprintf atexit va_start va_arg va_end va_copy creal cimag cabs conj";
/// The starts of the names of such functions.
pub(super) const RESERVED: [&str; 5] = ["pthread_", "thrd_", "mtx_", "atomic_", "__"];
