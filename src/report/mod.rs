//! The self-contained HTML page of a result.
//!
//! The page is complete without its scripts, which only switch views, light code and move pictures.
//! All text from the programs passes through [`html::Text`], or through Graphviz as a quoted label.

pub mod graphviz;
pub mod html;
mod iterations;
mod lights;
mod models;
pub mod source;

use std::cmp::Reverse;

use itertools::Itertools;
use presv_equiv::check::{FunctionResult, Outcome, Report};
use presv_ir::{Explanation, Pair, Program};
use presv_proof::problem::Pairing;

use self::html::{Text, badge, prose};
use self::lights::Lights;
pub use self::lights::overlap;
use self::models::Models;
use self::source::Mark;

const SIDES: [&str; 2] = ["Original", "Transformed"];
const MOST_PLOTS: usize = 3;
const MOST_PAIRINGS: usize = 300;
const SCRIPTS: [&str; 2] = [include_str!("assets/viewport.js"), include_str!("assets/choices.js")];

pub fn page(programs: Pair<&Program>, report: &Report) -> String {
    let (functions, studied) = (ranked(report), studied(report));
    let models = Models::new(programs, &studied);
    let mut lights = Lights::new(programs, &models);

    let explanations = functions.iter().flat_map(|function| function.explanations()).collect_vec();
    let mut marks = Vec::new();
    let findings = explanations.iter().map(|(word, it)| finding(word, it, &mut marks, &mut lights)).join("");
    let plotted = studied.iter().take(MOST_PLOTS).enumerate();
    let plots =
        plotted.map(|(number, it)| iterations::section(programs, it, &format!("plot{number}"))).join("");
    let pairings = pairings(&functions, programs.map(Program::file_name), &mut lights);
    let body = format!(
        "<section>{findings}</section>\n{plots}<div class=\"study\">{pairings}<div>{}{}</div></div>\n{}",
        lights.sources(&marks),
        models.section(),
        assumptions(report),
    );

    let (word, Pair { original, transformed }) = (report.verdict().word(), programs.map(Program::file_name));
    let heading =
        format!("{} <code>{}</code> against <code>{}</code>", badge(word), Text(transformed), Text(original));
    html::document(&format!("{word}: {transformed} against {original}"), &heading, &body, &SCRIPTS)
}

/// The functions whose models are worth drawing, worst first: those that needed a proof, or else one.
pub fn studied(report: &Report) -> Vec<&FunctionResult> {
    let mut functions = ranked(report);
    functions.truncate(functions.iter().take_while(|it| !is_trivial(it)).count().max(1));
    functions
}

fn ranked(report: &Report) -> Vec<&FunctionResult> {
    report.functions.iter().sorted_by_key(|it| (Reverse(it.verdict()), is_trivial(it))).collect()
}

fn is_trivial(function: &FunctionResult) -> bool {
    matches!(function.method(), "identical" | "inlined")
}

/// Numbers its labels on from those already in `marks`, and adds them.
fn finding<'a>(
    word: &str,
    explanation: &'a Explanation,
    marks: &mut Vec<Mark<'a>>,
    lights: &mut Lights,
) -> String {
    let mut items = String::new();
    for label in &explanation.labels {
        let (number, at) = (marks.len() + 1, std::slice::from_ref(&label.at));
        marks.push(Mark { at: &label.at, number, text: &label.text });
        let (place, text) = (label.at.file_and_line(), prose(&label.text));
        let code: String = label.at.text().lines().next().unwrap_or_default().chars().take(60).collect();
        let content = format!(
            "<b class=\"number\">{number}</b> <small>{}</small> <code>{}</code> {text}",
            Text(&place),
            Text(&code)
        );
        items += &format!("<li>{}</li>", lights.button([at, at], &content));
    }
    let notes = explanation.notes.iter().map(|note| format!("<p>{}</p>", prose(note))).join("");
    let (badge, message) = (badge(word), prose(&explanation.message));
    format!(
        "<article class=\"finding\"><h2>{badge} {message}</h2><ul class=\"choices\">{items}</ul>{notes}</article>\n"
    )
}

fn pairings(functions: &[&FunctionResult], files: Pair<&str>, lights: &mut Lights) -> String {
    let all: Vec<&Pairing> = functions
        .iter()
        .flat_map(|function| match &function.outcome {
            Outcome::Proved(theorem) => &theorem.account().pairings[..],
            _ => &[],
        })
        .collect();
    if all.is_empty() {
        return String::new();
    }
    let item = |pairing: &&Pairing| {
        let code = pairing.code.as_ref().both().map(Vec::as_slice);
        format!("<li>{}</li>\n", lights.button(code, &prose(&without_folders(&pairing.title, files))))
    };
    let items = all.iter().take(MOST_PAIRINGS).map(item).join("");
    let hint = match all.len().saturating_sub(MOST_PAIRINGS) {
        0 => "Choose one to light it in both sources and both models.".to_owned(),
        more => format!("{more} more are not listed."),
    };
    format!(
        "<nav><h2>Paired paths</h2><ul class=\"choices\">\n{items}</ul><p class=\"hint\">{hint}</p></nav>"
    )
}

/// A list of paths is narrow, so it names the two files as briefly as tells them apart.
pub fn without_folders(title: &str, files: Pair<&str>) -> String {
    let shared = files.original.split_inclusive('/').zip(files.transformed.split_inclusive('/'));
    let folder: usize =
        shared.take_while(|(a, b)| a == b && a.ends_with('/')).map(|(part, _)| part.len()).sum();
    files.both().iter().fold(title.to_owned(), |title, file| title.replace(file, &file[folder..]))
}

fn assumptions(report: &Report) -> String {
    let items = report.assumptions().into_iter().map(|it| format!("<li>{}</li>\n", prose(it))).join("");
    let list = if items.is_empty() { "<p>None.</p>".to_owned() } else { format!("<ul>\n{items}</ul>") };
    format!("<section><h2>Assumptions</h2>{list}</section>\n")
}
