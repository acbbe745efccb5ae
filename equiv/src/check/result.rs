//! What a check answers.
//!
//! An [`Outcome`] that decides holds a proof's account or a replay's evidence, and only this crate
//! can put a [`Report`] together.

use itertools::Itertools;
use presv_ir::{Explanation, FunctionId, Location, Pair};
use presv_proof::problem::Account;
use presv_refute::Findings;
use serde::Serialize;

use super::demands::Demands;

/// From best to worst: over several functions the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Equivalent,
    Unknown,
    Race,
    NotEquivalent,
}

/// The results for a pair of programs, in the order of the original's functions.
#[derive(Clone, Debug)]
pub struct Report {
    pub functions: Vec<FunctionResult>,
}

#[derive(Clone, Debug)]
pub struct FunctionResult {
    pub names: Pair<String>,
    pub ids: Pair<FunctionId>,
    /// What the claim rests on, in words.
    pub assumptions: Vec<String>,
    pub outcome: Outcome,
    /// What to try next.
    pub advice: Vec<String>,
    /// The inputs that a proof covers, as in "for all inputs and sizes".
    pub scope: String,
    /// What a proof asks of the function's callers.
    pub(super) demands: Demands,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Proved {
        method: Method,
        account: Account,
    },
    /// `findings` holds a difference, a race, or both. `cause` is where the proof failed.
    Refuted {
        findings: Box<Findings>,
        cause: Option<Explanation>,
    },
    Unknown {
        why: Explanation,
    },
}

/// What gave a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The two functions are the same code.
    Identical,
    Fsmd,
    Pres,
    /// The affine prover on whole functions.
    Affine,
    /// A `static` helper that is part of its callers' proofs.
    Inlined,
}

/// Why the question cannot be asked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{cause}", at.as_ref().map(|at| format!("{at}: ")).unwrap_or_default())]
pub struct Refusal {
    pub at: Option<Location>,
    pub cause: String,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::Equivalent => "equivalent",
            Verdict::Unknown => "unknown",
            Verdict::Race => "race",
            Verdict::NotEquivalent => "not-equivalent",
        }
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        self.functions.iter().map(FunctionResult::verdict).max().unwrap_or(Verdict::Unknown)
    }

    /// The first function with the report's verdict.
    pub fn worst(&self) -> Option<&FunctionResult> {
        self.functions.iter().find(|function| function.verdict() == self.verdict())
    }

    /// The least limit on sizes that a proof needs.
    pub fn size_limit(&self) -> Option<u64> {
        self.functions.iter().filter_map(FunctionResult::size_limit).min()
    }

    /// The assumptions of all functions, each once.
    pub fn assumptions(&self) -> Vec<&str> {
        self.functions
            .iter()
            .flat_map(|function| &function.assumptions)
            .map(String::as_str)
            .unique()
            .collect()
    }
}

impl FunctionResult {
    pub fn verdict(&self) -> Verdict {
        match &self.outcome {
            Outcome::Proved { .. } => Verdict::Equivalent,
            Outcome::Refuted { findings, .. } if findings.difference.is_some() => Verdict::NotEquivalent,
            Outcome::Refuted { .. } => Verdict::Race,
            Outcome::Unknown { .. } => Verdict::Unknown,
        }
    }

    /// Greater for the result that should be read first: the worse verdict, and then the narrower claim.
    pub fn rank(&self) -> impl Ord + use<> {
        let is_own_proof = !matches!(self.method(), "identical" | "inlined");
        (self.verdict(), is_own_proof, self.size_limit().map(std::cmp::Reverse), self.scope.len())
    }

    pub fn size_limit(&self) -> Option<u64> {
        if let Outcome::Proved { account, .. } = &self.outcome { account.size_limit } else { None }
    }

    /// What decided it: `identical`, `fsmd`, `pres`, `affine`, `inlined`, `replay`, or `none`.
    pub fn method(&self) -> &'static str {
        match self.outcome {
            Outcome::Proved { method: Method::Identical, .. } => "identical",
            Outcome::Proved { method: Method::Fsmd, .. } => "fsmd",
            Outcome::Proved { method: Method::Pres, .. } => "pres",
            Outcome::Proved { method: Method::Affine, .. } => "affine",
            Outcome::Proved { method: Method::Inlined, .. } => "inlined",
            Outcome::Refuted { .. } => "replay",
            Outcome::Unknown { .. } => "none",
        }
    }

    /// The messages to show, each under its heading. The first heading is the verdict.
    pub fn explanations(&self) -> Vec<(&'static str, Explanation)> {
        let mut explanations = self.findings();
        if let Some((_, first)) = explanations.first_mut() {
            first.notes.extend_from_slice(&self.advice);
        }
        explanations
    }

    fn findings(&self) -> Vec<(&'static str, Explanation)> {
        let name = &self.names.original;
        match &self.outcome {
            Outcome::Proved { method, account } => {
                let message = match method {
                    Method::Identical => format!("`{name}` is the same code on both sides"),
                    Method::Inlined => {
                        format!("`{name}` is static, and no caller shows a difference")
                    }
                    _ => format!("`{name}` gives the same results {}", self.scope),
                };
                vec![(
                    self.verdict().word(),
                    account.lines.iter().fold(Explanation::new(message), Explanation::note),
                )]
            }
            Outcome::Refuted { findings, cause } => {
                let difference =
                    findings.difference.iter().map(|found| ("not-equivalent", found.explanation().clone()));
                let cause = cause.iter().map(|cause| ("cause", cause.clone()));
                let races = findings.races.iter().map(|race| ("race", race.explanation().clone()));
                match findings.difference {
                    Some(_) => difference.chain(cause).chain(races).collect(),
                    None => races.chain(cause).collect(),
                }
            }
            Outcome::Unknown { why } => vec![(self.verdict().word(), why.clone())],
        }
    }
}

impl Refusal {
    pub(super) fn new(at: impl Into<Option<Location>>, cause: impl Into<String>) -> Refusal {
        Refusal { at: at.into(), cause: cause.into() }
    }
}
