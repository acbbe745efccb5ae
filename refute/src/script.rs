//! The record of a run's calls to the outside.

use itertools::Itertools;
use presv_exec::Site;
use presv_ir::library::{LibraryFunction, Usage, VOLATILE_STORE, is_volatile};
use presv_ir::{Scalar, Value};

use super::input::same_number;
use super::layout::Target;

#[derive(Clone, Debug)]
pub(super) struct Made {
    pub(super) name: String,
    pub(super) arguments: Vec<Passed>,
    pub(super) site: Site,
    /// The position of a `va_list`, and that from which the arguments are the ones in the list.
    pub(super) list: Option<(usize, usize)>,
    pub(super) printed: Option<Printed>,
    /// The pointers to the side's own objects that it takes hold of. They are numbered through the run.
    pub(super) keeps: Vec<Keep>,
    /// The cells that it could read.
    pub(super) seen: Vec<Transfer>,
    /// For those of them that hold padding, the bits that are none.
    pub(super) masks: Vec<(Slot, i64)>,
    pub(super) gave: Vec<Transfer>,
    pub(super) returns: bool,
    /// Is it declared to have no effect, so that a compiler may repeat or drop it?
    pub(super) is_pure: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Printed {
    /// `None` is `stdout`.
    pub(super) stream: Option<Target>,
    pub(super) text: Vec<u8>,
}

#[derive(Clone, Debug)]
pub(super) enum Passed {
    Number(Value, Scalar),
    Text(Vec<u8>),
    Pointer(Target, String),
}

/// A value that crosses between the program and a function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub(super) at: Slot,
    pub(super) ty: Scalar,
    pub(super) value: Value,
}

/// Where it lies. The last number is an offset in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Result,
    /// Behind a pointer argument.
    Behind(usize, i64),
    /// In the block with this key.
    Block(u64, i64),
    /// Behind a pointer that this or an earlier call has kept.
    Kept(usize, i64),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Keep {
    Argument(usize),
    Stored(Slot),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Departure {
    /// Another function or other arguments than at this position of the script, or a call past its end.
    Call(Option<usize>),
    /// The same call, with another value in a cell that it can read.
    Content { position: usize, expected: Transfer, found: Value },
}

impl Made {
    /// The call with the values of its arguments.
    pub(super) fn show(&self) -> String {
        let arguments = self.arguments.iter().map(|argument| match argument {
            Passed::Number(value, ty) => value.show(*ty),
            Passed::Text(text) => format!("\"{}\"", text.escape_ascii()),
            Passed::Pointer(_, shown) => shown.clone(),
        });
        format!("{}({})", self.name, arguments.format(", "))
    }

    /// The type in which it accesses a volatile object, if that is what it does.
    pub(super) fn access(&self) -> Option<Scalar> {
        match self.arguments.get(1) {
            Some(&Passed::Number(_, ty)) if is_volatile(&self.name) => Some(ty),
            _ => None,
        }
    }

    /// What it does, as a predicate.
    pub(super) fn action(&self) -> String {
        match (self.access(), &self.arguments[..]) {
            (Some(ty), [Passed::Pointer(_, at), Passed::Number(value, _), ..]) => {
                let (bits, value) = (8 * ty.size(), value.show(ty));
                match &self.name[..] {
                    VOLATILE_STORE => format!("writes {value} to the {bits} volatile bits at {at}"),
                    _ => format!("reads the {bits} volatile bits at {at}, which hold {value}"),
                }
            }
            _ => format!("calls {}", self.show()),
        }
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Passed::Text(text) = argument { Some(text) } else { None })
    }

    pub(super) fn is_same_call(&self, other: &Made) -> bool {
        let listed = LibraryFunction::named(&self.name);
        let is_same = |(position, pair): (usize, (&Passed, &Passed))| match pair {
            // Where a library function reads from or into shows in the content, if it matters.
            (Passed::Pointer(..), _)
                if listed.is_some_and(|listed| listed.usage(position) != Usage::Value) =>
            {
                true
            }
            (Passed::Number(a, first), Passed::Number(b, second)) => same_number((*a, *first), (*b, *second)),
            (Passed::Text(a), Passed::Text(b)) => a == b,
            (Passed::Pointer(a, _), Passed::Pointer(b, _)) => a == b,
            // Zero may be null, and any pointer may point to that text.
            _ => true,
        };
        self.name == other.name
            && self.access() == other.access()
            && self.arguments.len() == other.arguments.len()
            && self.arguments.iter().zip(&other.arguments).enumerate().all(is_same)
    }
}
