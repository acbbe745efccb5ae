//! Makes the tokens of the system's headers small and plain, before they are parsed.
//!
//! Both steps work on tokens alone, so a file and its `cc -E` form give the same program.

mod prune;
mod spellings;

use super::preprocess::Unit;

pub(super) fn simplify(unit: &mut Unit) {
    spellings::restore(unit);
    prune::unused_declarations(unit);
}
