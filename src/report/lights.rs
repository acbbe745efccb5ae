//! Finds the source lines and the model elements that show given code.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_ir::{Location, Pair, Program};

use super::SIDES;
use super::models::Models;
use super::source::{Mark, pane};

/// The lines of a loop that are lit, at most.
const LONGEST_SPAN: usize = 400;

pub struct Lights<'a> {
    programs: [&'a Program; 2],
    models: &'a Models,
    /// For each side and each of its files, the lines that something lights.
    lines: [Vec<BTreeSet<usize>>; 2],
}

impl<'a> Lights<'a> {
    pub fn new(programs: Pair<&'a Program>, models: &'a Models) -> Lights<'a> {
        let lines = programs.both().map(|program| vec![BTreeSet::new(); program.sources.files().len()]);
        Lights { programs: programs.both(), models, lines }
    }

    /// A button that lights `code` on each side. `content` is HTML.
    pub fn button(&mut self, code: [&[Location]; 2], content: &str) -> String {
        let ids =
            code.into_iter().enumerate().flat_map(|(side, code)| self.ids(side, code)).unique().join(" ");
        format!("<button type=\"button\" data-lights=\"{ids}\" aria-pressed=\"false\">{content}</button>")
    }

    /// Both main files, and each header in which something is lit.
    pub fn sources(&self, marks: &[Mark]) -> String {
        let column = |side: usize| {
            let files = self.programs[side].sources.files().iter().zip(&self.lines[side]).enumerate();
            let shown = files.filter(|(number, (_, lines))| *number == 0 || !lines.is_empty());
            let panes = shown.map(|(number, (file, lines))| {
                pane(SIDES[side], &format!("s{side}f{number}"), file, marks, lines)
            });
            format!("<div>{}</div>", panes.format(""))
        };
        format!(
            "<section><h2>Sources</h2><div class=\"sides\">\n{}{}</div></section>\n",
            column(0),
            column(1)
        )
    }

    fn ids(&mut self, side: usize, code: &[Location]) -> Vec<String> {
        let mut ids = Vec::new();
        for at in code.iter().filter(|at| !at.bytes().is_empty()) {
            let files = self.programs[side].sources.files();
            let Some(file) = files.iter().position(|file| file.name() == at.file().name()) else { continue };
            let lines = (at.line()..=at.end_line()).take(LONGEST_SPAN);
            self.lines[side][file].extend(lines.clone());
            ids.extend(lines.map(|line| format!("s{side}f{file}-{line}")));
            let showing =
                self.models.elements[side].iter().filter(|(_, shown)| shown.iter().any(|it| overlap(it, at)));
            ids.extend(showing.map(|(id, _)| id.clone()));
        }
        ids
    }
}

pub fn overlap(a: &Location, b: &Location) -> bool {
    a.bytes().start < b.bytes().end && b.bytes().start < a.bytes().end && a.file().name() == b.file().name()
}
