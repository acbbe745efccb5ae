//! A safe wrapper of libisl, the library of integer sets and relations.
//!
//! A method has the name of its C function without the prefix, so `isl_set_intersect` is
//! [`Set::intersect`] and isl's manual describes it. Methods borrow their operands and return a
//! [`Result`]. A [`Ctx`] and its objects stay on one thread.
//!
//! ```
//! use presv_isl::{Ctx, Set};
//!
//! let ctx = Ctx::new()?;
//! let odd = Set::parse(&ctx, "{ [i] : 4 <= i < 9 and i mod 2 = 1 }")?;
//! assert_eq!(odd.lexmin()?.sample()?, Some(vec![5]));
//! # Ok::<(), presv_isl::Error>(())
//! ```

#[macro_use]
mod binding;
mod context;
mod functions;
mod maps;
mod rows;
mod schedules;
mod sets;

pub use binding::{Dim, Number};
pub use context::{Ctx, Error, Result};
pub use functions::{Aff, Constraint, LocalSpace, MultiAff, Point, PwAff, PwMultiAff, Space};
pub use maps::{BasicMap, Map, UnionMap};
pub use rows::Rows;
pub use sets::{BasicSet, Set, UnionSet};
