//! What a check answers.
//!
//! An [`Outcome`] that decides holds a theorem or a replay, neither of which this crate can make.

use itertools::Itertools;
use presv_ir::{Explanation, FunctionId, Pair};
use presv_proof::comparison::{Method, Theorem};
use presv_refute::Findings;
use serde::Serialize;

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
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Proved(Box<Theorem>),
    /// `findings` holds a difference, a race, or both. `cause` is where the proof failed.
    Refuted {
        findings: Box<Findings>,
        cause: Option<Explanation>,
    },
    Unknown {
        why: Explanation,
    },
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
            Outcome::Proved(_) => Verdict::Equivalent,
            Outcome::Refuted { findings, .. } if findings.difference.is_some() => Verdict::NotEquivalent,
            Outcome::Refuted { .. } => Verdict::Race,
            Outcome::Unknown { .. } => Verdict::Unknown,
        }
    }

    /// Greater for the result that should be read first: the worse verdict, and then the narrower claim.
    pub fn rank(&self) -> impl Ord + use<> {
        let is_own_proof = !matches!(self.method(), "identical" | "inlined");
        (
            self.verdict(),
            is_own_proof,
            self.size_limit().map(std::cmp::Reverse),
            self.theorem().map(|theorem| theorem.scope().len()),
        )
    }

    pub fn theorem(&self) -> Option<&Theorem> {
        if let Outcome::Proved(theorem) = &self.outcome { Some(theorem) } else { None }
    }

    pub fn size_limit(&self) -> Option<u64> {
        self.theorem()?.account().size_limit
    }

    /// What decided it: `identical`, `graph`, `fsmd`, `pres`, `affine`, `inlined`, `replay`, or `none`.
    pub fn method(&self) -> &'static str {
        match &self.outcome {
            Outcome::Proved(theorem) => match theorem.method() {
                Method::Identical => "identical",
                Method::Graph => "graph",
                Method::Fsmd => "fsmd",
                Method::Pres => "pres",
                Method::Affine => "affine",
                Method::Inlined => "inlined",
            },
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
            Outcome::Proved(theorem) => {
                let message = match theorem.method() {
                    Method::Identical => format!("`{name}` is the same code on both sides"),
                    Method::Inlined => {
                        format!("`{name}` is static, and no caller shows a difference")
                    }
                    _ => format!("`{name}` gives the same results {}", theorem.scope()),
                };
                vec![(
                    self.verdict().word(),
                    theorem.account().lines.iter().fold(Explanation::new(message), Explanation::note),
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
