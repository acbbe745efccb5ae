//! The JSON form of a report. Scripts rely on these fields: add to them, never change them.

use itertools::Itertools;
use presv_equiv::check::{FunctionResult, Outcome, Report, Verdict};
use presv_ir::Explanation;
use presv_refute::Findings;
use serde::Serialize;

#[derive(Serialize)]
pub struct Summary<'a> {
    pub verdict: Verdict,
    /// The first line of the text form, without the verdict.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size_limit: Option<u64>,
    assumptions: Vec<&'a str>,
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    transformed_name: &'a str,
    verdict: Verdict,
    method: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size_limit: Option<u64>,
    assumptions: &'a [String],
    evidence: Evidence<'a>,
}

#[derive(Serialize)]
struct Evidence<'a> {
    messages: Vec<Message>,
    #[serde(flatten)]
    replays: Option<&'a Findings>,
}

#[derive(Serialize)]
struct Message {
    kind: &'static str,
    #[serde(flatten)]
    explanation: Explanation,
}

impl<'a> Summary<'a> {
    pub fn of(report: &'a Report) -> Summary<'a> {
        let worst = report.functions.iter().rev().max_by_key(|function| function.rank());
        let first_message = worst.and_then(|function| function.explanations().into_iter().next());
        Summary {
            verdict: report.verdict(),
            message: first_message.map(|(_, explanation)| explanation.message).unwrap_or_default(),
            reason: worst.and_then(reason),
            size_limit: report.size_limit(),
            assumptions: report.assumptions(),
            functions: report.functions.iter().map(Function::of).collect(),
        }
    }

    pub fn unknown(reason: String) -> Summary<'a> {
        let (assumptions, functions) = Default::default();
        Summary {
            verdict: Verdict::Unknown,
            message: reason.clone(),
            reason: Some(reason),
            size_limit: None,
            assumptions,
            functions,
        }
    }
}

impl<'a> Function<'a> {
    fn of(result: &'a FunctionResult) -> Function<'a> {
        let messages = result
            .explanations()
            .into_iter()
            .map(|(kind, explanation)| Message { kind, explanation })
            .collect();
        let replays =
            if let Outcome::Refuted { findings, .. } = &result.outcome { Some(&**findings) } else { None };
        Function {
            name: &result.names.original,
            transformed_name: &result.names.transformed,
            verdict: result.verdict(),
            method: result.method(),
            reason: reason(result),
            size_limit: result.size_limit(),
            assumptions: &result.assumptions,
            evidence: Evidence { messages, replays },
        }
    }
}

/// `FILE:LINE: why; what was tried`, for an `unknown`.
fn reason(result: &FunctionResult) -> Option<String> {
    let Outcome::Unknown { why } = &result.outcome else { return None };
    let place = why.labels.first().map(|label| format!("{}: ", label.at.file_and_line())).unwrap_or_default();
    Some(place + &[&why.message].into_iter().chain(&why.notes).chain(&result.advice).join("; "))
}
