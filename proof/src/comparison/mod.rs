//! The rules that put proofs of kernels together into theorems about the functions of two programs.
//!
//! A [`Comparison`] fixes what is claimed of each pair of functions. The search takes a [`Task`] from
//! it, chooses an [`Attempt`] to pose, and supplies proofs of that attempt's problems. Together they are
//! an [`Agreement`], which becomes a [`Theorem`] if nothing that the provers cannot see has changed.
//!
//! The search can read all of these and change none. Its choices can only keep a theorem from being made.

mod agreement;
mod attempts;
mod claim;
mod conclusion;
mod congruence;
mod constants;
mod demands;
mod division;
mod errno;
mod exports;
mod flat;
mod fragments;
mod layouts;
mod memory;
mod options;
mod ordering;
mod pairing;
mod posing;
mod proving;
mod regions;
mod restrict;
mod sameness;
mod scope;
mod theorem;

use std::collections::BTreeMap;

use presv_ir::{Deadline, Explanation, FunctionId, Pair, Program};

pub use self::agreement::Agreement;
pub use self::attempts::{Attempt, Failure, Form};
pub use self::claim::Claim;
pub use self::division::Margin;
pub use self::exports::compare_data;
pub use self::options::{Options, Refusal};
pub use self::pairing::Pairing;
pub use self::proving::{Proof, Search};
pub use self::theorem::{Method, Theorem};
use crate::problem::Rules;

/// Two programs, what is claimed of them, and what has been proved so far.
pub struct Comparison<'a> {
    pairing: Pairing<'a>,
    claims: Vec<Claim>,
    options: &'a Options,
    theorems: Theorems,
    /// Has anything changed that the functions offer to other files or ask of them?
    has_new_interface: bool,
}

/// By the original's function.
type Theorems = BTreeMap<FunctionId, Theorem>;

/// All that deciding one pair of functions may look at.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pairing: &'a Pairing<'a>,
    claim: &'a Claim,
    theorems: &'a Theorems,
    options: &'a Options,
    rules: Rules,
    has_new_interface: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(programs: Pair<&'a Program>, options: &'a Options) -> Result<Comparison<'a>, Refusal> {
        let pairing = sameness::paired(programs, options)?;
        let claims = claim::for_each_function(&pairing, options)?;
        let has_new_interface = exports::change_under(&pairing, options, &pairing.checked).is_some();
        Ok(Comparison { pairing, claims, options, theorems: Theorems::new(), has_new_interface })
    }

    pub fn pairing(&self) -> &Pairing<'a> {
        &self.pairing
    }

    /// Callees first.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// The task for the claim at this position.
    pub fn task(&self, position: usize, deadline: Deadline) -> Task<'_> {
        let Comparison { pairing, claims, options, theorems, has_new_interface } = self;
        let (claim, rules) = (&claims[position], options.rules(deadline));
        Task { pairing, claim, theorems, options, rules, has_new_interface: *has_new_interface }
    }

    /// Lets later tasks use a theorem, if it is about these programs.
    pub fn admit(&mut self, theorem: &Theorem) {
        if theorem.is_about(self.pairing.programs) {
            self.theorems.insert(theorem.functions().original, theorem.clone());
        }
    }

    /// That a `static` function makes no difference, if all the entry points that lead to it are proved.
    pub fn excuse(&self, helper: Pair<FunctionId>) -> Option<Theorem> {
        let mut roots = self.pairing.checked.iter().filter(|&&root| !self.pairing.is_helper(root));
        let is_covered = |root: &Pair<FunctionId>| {
            self.theorems.contains_key(&root.original) || !self.pairing.reaches(*root, helper)
        };
        (self.pairing.is_helper(helper) && roots.all(is_covered))
            .then(|| Theorem::of_helper(self.pairing.programs, helper))
    }

    /// A change in the file that no function's theorem covers.
    pub fn unchecked(&self) -> Option<Explanation> {
        exports::change_of_file(&self.pairing, self.options)
    }
}

impl<'a> Task<'a> {
    pub fn pairing(&self) -> &'a Pairing<'a> {
        self.pairing
    }

    pub fn claim(&self) -> &'a Claim {
        self.claim
    }

    pub fn options(&self) -> &'a Options {
        self.options
    }

    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// The same task with another deadline, or under other rules. Under other rules it gives no theorem.
    pub fn under(self, rules: Rules) -> Task<'a> {
        Task { rules, ..self }
    }

    pub fn is_proved(&self, function: FunctionId) -> bool {
        self.theorems.contains_key(&function)
    }

    /// Is it the same code on both sides, whatever its callees are?
    pub fn is_same_code(&self) -> bool {
        self.pairing.is_same_code(self.claim.functions) && self.claim.observes_same_locals(self.pairing)
    }

    /// A changed expression on whose order of evaluation any verdict would rest.
    pub fn open_order(&self) -> Option<Explanation> {
        self.pairing.needs_fences.then(|| ordering::changed_open_order(self))?
    }
}
