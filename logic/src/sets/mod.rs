//! Sets of integer points, as unions of polyhedra with floors.
//!
//! A proof asks thousands of small questions, so they go to a simplex on machine words first. isl
//! answers what that leaves open. Every operation is exact or fails with a [`Limit`].

mod bridge;
mod polyhedron;
mod project;
mod search;
mod shadow;
mod simplex;
mod solver;
#[cfg(test)]
mod tests;
mod text;
mod unions;

pub use bridge::Layout;
pub use polyhedron::{Constraint, Point, Polyhedron};
pub use search::least_point;
pub use solver::Solver;
pub use text::{Described, describe};

use crate::affine::{Affine, Atom};

/// Why an operation gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Deadline,
    /// The sets or their numbers grew too large, or a budget ran out.
    Size,
}

impl From<presv_isl::Error> for Limit {
    fn from(error: presv_isl::Error) -> Limit {
        if error == presv_isl::Error::Deadline { Limit::Deadline } else { Limit::Size }
    }
}

/// The families of unknowns, each numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// The counters of a statement's instance.
    First,
    /// Those of a second instance.
    Second,
    /// The subscripts of a cell.
    Cell,
    /// Short-lived unknowns.
    Scratch,
    /// Floors that a projection has opened.
    Lifted,
}

impl Family {
    pub fn atom(self, position: usize) -> Atom {
        Atom::Free((self as u32) << 16 | position as u32)
    }

    pub fn form(self, position: usize) -> Affine {
        self.atom(position).into()
    }

    pub fn position(self, atom: &Atom) -> Option<usize> {
        match *atom {
            Atom::Free(code) if code >> 16 == self as u32 => Some(code as usize & 0xffff),
            _ => None,
        }
    }

    /// The substitution of this family for the counters.
    pub fn for_counters(self) -> impl Fn(&Atom) -> Option<Affine> {
        move |atom| if let Atom::Counter(depth) = atom { Some(self.form(*depth as usize)) } else { None }
    }
}
