//! What the C, POSIX and OpenMP standards say that a library function does.
//!
//! This is the only table of them. A function without a body that is not listed here may keep any
//! pointer that it is given, read and change all that has escaped, call back, or not return. A listed
//! one does no more than its entry says, so a wrong entry can give a false verdict.

mod math;
mod table;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Expr, ExprKind, FunctionId, Program};
pub use math::{MathFunction, math_function};

/// An access to a `volatile` object is a plain one, and a call of one of these, which is observed. The
/// arguments are the address and the content, and for a bit-field its first bit and its width. A load
/// gives what is read, which may be anything; its name goes on with the type of that.
pub const VOLATILE_LOAD: &str = "__volatile_load";
pub const VOLATILE_STORE: &str = "__volatile_store";
/// Follows a call that hands a `va_list` to a function without a body, and gives where that has left it.
pub const LIST_AFTER_CALL: &str = "__va_after_call";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LibraryFunction {
    /// Without the prefixes that compilers and headers add.
    pub name: &'static str,
    pub role: Role,
    pub returns: Returns,
    /// One letter of [`Usage`] for each argument. The last repeats.
    arguments: &'static str,
}

/// What a call is to the world outside the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its arguments, and what they reach, fix all that it does. It is no observation.
    Computes,
    /// Like `Computes`, except that it may set `errno`.
    Converts,
    /// Gives or takes back heap memory, and may fail.
    Allocates,
    /// Writes to a stream of `stdio.h`.
    Prints,
    /// An observation that delivers input. Threads may call it together.
    Effect,
    /// An `Effect` on state of its own that no lock guards.
    Unlocked,
    /// Ends the program or the thread.
    Stops,
    /// Only sets up OpenMP, so it is no observation.
    SetsUpOpenMp,
    /// Tells how OpenMP is set up.
    AsksOpenMp,
    ThreadNumber,
    TeamSize,
    Lock,
    Unlock,
    /// Changes control flow or arithmetic in a way that a call does not show.
    Unmodelled,
}

/// What a function does with one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// `-`: a number, a stream, or a pointer that is not followed.
    Value,
    /// `n`: a number that bounds the bytes accessed through the other arguments. Two of them multiply.
    Length,
    /// `r`
    Reads,
    /// `w`: it may write, or fail and leave the memory as it was.
    Writes,
    /// `u`: it reads and writes.
    Updates,
    /// `e`: it stores there a pointer into the first argument, as `strtol` does.
    StoresEnd,
    /// `x`: it reads the object and ends its lifetime.
    Frees,
    /// `f`: a format of `printf`. The later arguments are read, except under `%n`.
    PrintFormat,
    /// `s`: a format of `scanf`.
    ScanFormat,
}

/// Where a pointer that a function returns may lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    /// A number, or nothing.
    Number,
    /// Into the object of the first argument, or null.
    IntoFirst,
    /// To a new object, or null.
    Fresh,
    /// To memory of the library's own, or null.
    Outside,
}

impl LibraryFunction {
    /// The entry for a name as the source or a dump spells it.
    pub fn named(name: &str) -> Option<LibraryFunction> {
        static ENTRIES: LazyLock<FxHashMap<&str, LibraryFunction>> = LazyLock::new(|| {
            let entries = table::ROWS.iter().flat_map(|&(role, returns, arguments, names)| {
                names.split_whitespace().map(move |name| LibraryFunction { name, role, returns, arguments })
            });
            entries.map(|entry| (entry.name, entry)).collect()
        });
        ENTRIES.get(plain_name(name)).copied()
    }

    pub fn usage(self, position: usize) -> Usage {
        match self.arguments.as_bytes()[position.min(self.arguments.len() - 1)] {
            b'n' => Usage::Length,
            b'r' => Usage::Reads,
            b'w' => Usage::Writes,
            b'u' => Usage::Updates,
            b'e' => Usage::StoresEnd,
            b'x' => Usage::Frees,
            b'f' => Usage::PrintFormat,
            b's' => Usage::ScanFormat,
            _ => Usage::Value,
        }
    }

    /// The usage in one call. A format that may hold `%n` writes through the later arguments.
    pub fn usage_in(self, arguments: &[Expr], position: usize) -> Usage {
        let may_count = |format: usize| match arguments.get(format).map(|format| &format.kind) {
            Some(ExprKind::Text(text)) => text.split(|&byte| byte == b'%').skip(1).any(|field| {
                field.iter().find(|byte| byte.is_ascii_alphabetic() && !b"hljztL".contains(byte))
                    == Some(&b'n')
            }),
            _ => true,
        };
        let is_counted =
            self.positions(Usage::PrintFormat).any(|format| format < position && may_count(format));
        if is_counted { Usage::Updates } else { self.usage(position) }
    }

    /// The positions of the arguments with this usage, among those that every call has.
    pub fn positions(self, usage: Usage) -> impl Iterator<Item = usize> {
        (0..self.arguments.len()).filter(move |&position| self.usage(position) == usage)
    }

    /// Does it give the address of the calling thread's `errno`?
    pub fn is_errno(self) -> bool {
        self.name == "__errno_location"
    }

    /// Is a call of it among the observations?
    pub fn is_observed(self) -> bool {
        matches!(self.role, Role::Prints | Role::Effect | Role::Unlocked | Role::Stops | Role::Unmodelled)
    }
}

impl Role {
    pub fn of(name: &str) -> Option<Role> {
        LibraryFunction::named(name).map(|function| function.role)
    }
}

impl Usage {
    pub fn reads(self) -> bool {
        use Usage::*;
        matches!(self, Reads | Updates | Frees | PrintFormat | ScanFormat)
    }

    pub fn writes(self) -> bool {
        matches!(self, Usage::Writes | Usage::Updates | Usage::StoresEnd | Usage::Frees)
    }
}

impl Program {
    /// What the standards say of a function. One that the file defines is that function instead.
    pub fn library_function(&self, function: FunctionId) -> Option<LibraryFunction> {
        LibraryFunction::named(&self[function].name).filter(|_| self[function].body.is_none())
    }
}

/// Is it the name of [`VOLATILE_LOAD`] or [`VOLATILE_STORE`]?
pub fn is_volatile(name: &str) -> bool {
    matches!(plain_name(name), VOLATILE_LOAD | VOLATILE_STORE)
}

/// Is it the name of a type that only the library's functions may look into?
pub fn is_opaque_type(name: &str) -> bool {
    const THREADS: &str = "attr barrier barrierattr cond condattr mutex mutexattr rwlock rwlockattr spinlock";
    let of_threads = name.strip_prefix("pthread_").and_then(|rest| rest.strip_suffix("_t"));
    matches!(name, "FILE" | "sem_t" | "mtx_t" | "cnd_t" | "once_flag" | "omp_lock_t" | "omp_nest_lock_t")
        || of_threads.is_some_and(|kind| THREADS.split(' ').any(|other| other == kind))
}

/// Do the standards say what an unlisted function does? A proof may take the worst case for it, but
/// a run may not make up what it does.
pub fn is_standard(name: &str) -> bool {
    math_function(name).is_some()
        || table::BEYOND_ROWS.split_whitespace().any(|known| known == name)
        || table::RESERVED.iter().any(|prefix| name.starts_with(prefix))
}

/// A name without the prefix that GCC or the C library's headers give to a standard function.
pub fn plain_name(name: &str) -> &str {
    if name.starts_with(VOLATILE_LOAD) {
        return VOLATILE_LOAD;
    }
    ["__builtin_", "__isoc99_", "__isoc23_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn no_function_has_two_entries() {
        let names = table::ROWS.iter().flat_map(|row| row.3.split_whitespace());
        assert_eq!(names.duplicates().collect_vec(), Vec::<&str>::new());
    }

    #[test]
    fn the_last_usage_repeats() {
        let scanf = LibraryFunction::named("__isoc99_scanf").unwrap();
        assert_eq!([0, 1, 7].map(|at| scanf.usage(at)), [Usage::ScanFormat, Usage::Writes, Usage::Writes]);
    }
}
