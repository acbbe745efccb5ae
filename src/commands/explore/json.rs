//! The JSON form of an exploration.

use presv_explore::{Exploration, Label, Statistics, Trace, Verdict};
use serde::Serialize;

use super::compare;

#[derive(Serialize)]
pub struct Summary<'a> {
    verdict: Verdict,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    assumptions: &'a [String],
    functions: [Function<'a>; 1],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    comparison: &'a [compare::Row],
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    verdict: Verdict,
    method: &'a str,
    message: &'a str,
    labels: &'a [Label],
    notes: &'a [String],
    statistics: &'a Statistics,
    evidence: Option<&'a Trace>,
}

impl<'a> Summary<'a> {
    pub fn of(
        result: &'a Exploration,
        name: &'a str,
        method: &'a str,
        comparison: &'a [compare::Row],
    ) -> Self {
        let Exploration { verdict, message, labels, notes, assumptions, statistics, trace, .. } = result;
        let function = Function {
            name,
            verdict: *verdict,
            method,
            message,
            labels,
            notes,
            statistics,
            evidence: trace.as_ref(),
        };
        let reason = (*verdict == Verdict::Incomplete).then_some(message.as_str());
        Summary { verdict: *verdict, message, reason, assumptions, functions: [function], comparison }
    }
}
