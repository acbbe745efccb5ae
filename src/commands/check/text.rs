//! A report as text: the worst results first, then what the proofs assume.

use itertools::Itertools;
use presv_equiv::check::{FunctionResult, Method, Report, Verdict};

use crate::exit::Exit;
use crate::render;

pub fn describe(report: &Report) -> String {
    let is_unchanged = |function: &&FunctionResult| {
        function.theorem().is_some_and(|theorem| theorem.method() == Method::Identical)
    };
    let (unchanged, changed): (Vec<_>, Vec<_>) = report.functions.iter().partition(is_unchanged);
    let mut text = String::new();
    for function in changed.into_iter().sorted_by_key(|function| std::cmp::Reverse(function.rank())) {
        for (heading, mut explanation) in function.explanations() {
            if heading == function.verdict().word() && function.verdict() != Verdict::Unknown {
                explanation
                    .notes
                    .extend(function.assumptions.iter().map(|assumption| format!("assumed: {assumption}")));
            }
            text += &render::finding(heading, function.verdict().into(), &explanation);
        }
    }
    if !unchanged.is_empty() {
        let names = unchanged.iter().map(|function| format!("`{}`", function.names.original)).join(", ");
        let title = format!(
            "{names} {} the same code on both sides",
            if unchanged.len() == 1 { "is" } else { "are" }
        );
        let assumptions = unchanged.iter().flat_map(|function| &function.assumptions).unique();
        let notes: Vec<_> = assumptions
            .map(|assumption| format!("assumed: {assumption}"))
            .filter(|note| !text.contains(note))
            .collect();
        text += &render::message("equivalent", Exit::Success, &title, &[], &notes);
    }
    text
}
