//! What a proof rests on, for another tool to confirm.

use itertools::Itertools;
use presv_ir::Location;

/// A fact that a proof rests on, in a form that another tool can confirm.
#[derive(Clone, Debug)]
pub struct Obligation {
    /// What it establishes.
    pub claim: String,
    pub at: Vec<Location>,
    pub format: ObligationFormat,
    /// A file that stands alone.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObligationFormat {
    /// A script whose `(check-sat)` must answer `unsat`.
    SmtLib,
    Isl,
}

impl Obligation {
    /// One about integer sets, from lines that each state a relation.
    pub(crate) fn on_sets(claim: &str, at: Location, lines: impl IntoIterator<Item = String>) -> Obligation {
        const LEGEND: &str =
            "# Each line is `empty S`, `subset S ; T` or `equal S ; T`, on sets in isl's syntax.";
        let text = format!("# {claim}\n{LEGEND}\n{}\n", lines.into_iter().unique().join("\n"));
        Obligation { claim: claim.into(), at: vec![at], format: ObligationFormat::Isl, text }
    }
}
