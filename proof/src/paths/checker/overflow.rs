//! The two exceptions to the rule that new overflow is a difference.
//!
//! A duty not to overflow may be met under a limit on the sizes, and no other goal may. Overflow that
//! nothing uses is no duty, but unless it is ruled out too, the proof says that it lets it cancel.

use std::convert::Infallible;

use presv_flow::sizes::MOST_CELLS;
use presv_ir::{Side, Trap};
use presv_logic::smt::{Effort, Fact};
use presv_logic::term::{Sort, Term, Terms};

use super::account::Description;
use super::{Checker, Duty, RunId};
use crate::paths::outline::{Hazard, Size};
use crate::paths::setting::Setting;

/// How far a proof relies on the exceptions, and what it needs to tell.
#[derive(Clone, Default)]
pub(super) struct Exceptions {
    pub size_limit: Option<u64>,
    /// Does it take arrays that are indexed in 32 bits to have few cells?
    pub limits_arrays: bool,
    pub cancels: bool,
    /// Each with the condition under which it is met.
    pub sizes: Vec<(Term, Size)>,
    /// The operations that have not yet been shown to fit.
    pub operations: Vec<Duty>,
}

impl Exceptions {
    /// Starts with the scalar inputs that are sizes.
    pub fn new(setting: &Setting) -> Exceptions {
        let inputs = &setting.inputs;
        let starts = Side::BOTH.into_iter().flat_map(|side| {
            inputs.sizes.steering.of(side).bounds.iter().filter_map(move |&var| inputs.start(side, var))
        });
        let integers = starts.filter(|&start| setting.terms.sort(start) == Sort::Int);
        let sizes = integers.map(|value| (Term::TRUE, Size { value, is_subscript: false })).collect();
        Exceptions { sizes, ..Exceptions::default() }
    }

    pub fn terms(&mut self) -> impl Iterator<Item = &mut Term> {
        let sizes = self.sizes.iter_mut().flat_map(|(guard, size)| [guard, &mut size.value]);
        sizes.chain(self.operations.iter_mut().flat_map(|duty| [&mut duty.goal.guard, &mut duty.goal.claim]))
    }
}

impl Checker {
    /// That no size met so far is greater than `limit`, nor with `arrays` any subscript too great.
    pub fn sizes_within(&self, terms: &mut Terms, limit: u64, arrays: bool) -> Term {
        let mut claims = Vec::new();
        for &(guard, size) in self.exceptions.sizes.iter().filter(|(_, size)| arrays || !size.is_subscript) {
            let is_small = at_most(terms, size.value, if size.is_subscript { MOST_CELLS - 1 } else { limit });
            claims.push(terms.implies(guard, is_small));
        }
        terms.all(&claims)
    }

    /// Proves a duty where the guard holds, with a limit on the sizes if it needs and may have one.
    pub(super) fn discharge(
        &mut self,
        setting: &mut Setting,
        duty: &Duty,
        guard: Term,
        effort: Effort,
    ) -> bool {
        let goal = Fact { guard: setting.terms.and(guard, duty.goal.guard), ..duty.goal };
        self.establish(setting, goal, effort, || duty.describe())
            || (duty.hazard == Hazard::Trap(Trap::Overflow)
                && effort > Effort::Evident
                && self.establish_for_limited_sizes(setting, goal, effort, duty.describe()))
    }

    pub(super) fn establish_for_limited_sizes(
        &mut self,
        setting: &mut Setting,
        goal: Fact,
        effort: Effort,
        description: Description,
    ) -> bool {
        let sizes = setting.inputs.sizes.clone();
        for arrays in [false, true] {
            if self.exceptions.sizes.iter().all(|(_, size)| size.is_subscript != arrays) {
                continue;
            }
            let holds = |limit| {
                let goal = self.limited(&mut setting.terms, goal, limit, arrays);
                Ok::<_, Infallible>(self.entails(setting, goal.guard, goal.claim, effort))
            };
            let present = self.exceptions.size_limit.into_iter().chain(arrays.then_some(MOST_CELLS)).min();
            let Ok(Some(limit)) = sizes.largest(present, holds) else { continue };
            self.exceptions.size_limit = Some(limit);
            self.exceptions.limits_arrays |= arrays;
            let goal = self.limited(&mut setting.terms, goal, limit, arrays);
            return self.establish(setting, goal, effort, || description);
        }
        false
    }

    /// Tries to show that the operations from `first` on fit where the guard holds.
    pub(super) fn weigh_operations(&mut self, setting: &mut Setting, first: RunId, guard: Term) {
        let index = self.facts_by_claim();
        for duty in std::mem::take(&mut self.exceptions.operations) {
            if self.exceptions.cancels || self.restate(setting, &index, &duty) {
                continue;
            }
            if RunId(duty.serial) >= first {
                let mut goal = Fact { guard: setting.terms.and(guard, duty.goal.guard), ..duty.goal };
                if let Some(limit) = self.exceptions.size_limit {
                    goal = self.limited(&mut setting.terms, goal, limit, self.exceptions.limits_arrays);
                }
                self.exceptions.cancels = !self.establish(setting, goal, Effort::Linear, || duty.describe());
            }
            self.exceptions.operations.push(duty);
        }
    }

    fn limited(&self, terms: &mut Terms, goal: Fact, limit: u64, arrays: bool) -> Fact {
        let within = self.sizes_within(terms, limit, arrays);
        Fact { guard: terms.and(goal.guard, within), ..goal }
    }
}

/// That the magnitude of an integer is at most `limit`.
pub(super) fn at_most(terms: &mut Terms, value: Term, limit: u64) -> Term {
    let ends = [1, -1].map(|sign| {
        let room = terms.sum(&[(sign, value)], limit.into());
        terms.non_negative(room)
    });
    terms.all(&ends)
}
