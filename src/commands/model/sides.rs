//! The models of two programs side by side, coloured by the result of checking them.

use std::fmt;

use itertools::Itertools;
use presv_equiv::check::Report;
use presv_flow::kernel::Kernel;
use presv_ir::{Pair, Program, Side};
use presv_pres::show::{Paint, Picture};
use serde::Serialize;

use super::document::{Document, Kind, Request};
use super::paths::{self, Path};
use crate::report::{studied, without_folders};

#[derive(Serialize)]
pub struct Sides<'a> {
    kind: Kind,
    verdict: &'static str,
    original: Document<'a>,
    transformed: Document<'a>,
    paths: Vec<ListedPath>,
    /// For each function, the original's and then the transformed one.
    #[serde(skip)]
    pub pictures: Vec<Picture>,
    #[serde(skip)]
    findings: Vec<String>,
}

/// A path, by the names of its elements on each side.
#[derive(Serialize)]
struct ListedPath {
    function: String,
    /// `None` for one that failed.
    number: Option<usize>,
    title: String,
    original: Vec<String>,
    transformed: Vec<String>,
}

impl<'a> Sides<'a> {
    pub fn new(request: &Request, programs: Pair<&'a Program>, report: &Report) -> Sides<'a> {
        let Pair { original, transformed } = programs.map(|program| Document::new(request.kind, program));
        let (paths, pictures, findings) = Default::default();
        let (kind, verdict) = (request.kind, report.verdict().word());
        let mut sides = Sides { kind, verdict, original, transformed, paths, pictures, findings };
        let files = programs.map(Program::file_name);
        for result in studied(report) {
            let net = |(program, id)| request.net(&Kernel::new(program, id).ok()?).ok();
            let first = 1 + sides.paths.iter().filter(|path| path.number.is_some()).count();
            let paths = paths::of(result, first, || programs.zip(result.ids).map(net).transpose());
            let found = result.explanations().into_iter().take(1);
            let found = found.map(|(word, it)| format!("{word}: {}", it.message)).collect_vec();
            let caption = found.iter().cloned().chain(paths.iter().map(legend));
            let caption = caption.map(|line| without_folders(&line, files)).collect_vec();
            let pictures = Side::PAIR.map(|side| {
                let document =
                    if side == Side::Original { &mut sides.original } else { &mut sides.transformed };
                let mut picture = document.add(request, *result.ids.of(side))?.picture()?;
                picture.paint(|code| paths::paints(&paths, side, code));
                let file = without_folders(files.of(side), files);
                picture.title = format!("{}: {} in {file}", side.name(), picture.title);
                picture.caption.splice(0..0, caption.iter().cloned());
                Some(picture)
            });
            for Path { paint, title, .. } in paths {
                let Pair { original, transformed } =
                    pictures.as_ref().map(|it| it.as_ref().map(|it| it.painted(paint)).unwrap_or_default());
                let number = if let Paint::Paired(number) = paint { Some(number) } else { None };
                let function = result.names.original.clone();
                sides.paths.push(ListedPath { function, number, title, original, transformed });
            }
            sides.pictures.extend(pictures.both().into_iter().flatten());
            sides.findings.extend(found);
        }
        sides
    }
}

fn legend(path: &Path) -> String {
    let (colour, title) = (path.paint.colour().0, &path.title);
    match path.paint {
        Paint::Paired(number) => format!("  #{number}, {colour}: {title}"),
        Paint::Failed => format!("  ✗, {colour}: {title}"),
    }
}

impl fmt::Display for Sides<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (side, document) in [(Side::Original, &self.original), (Side::Transformed, &self.transformed)] {
            document.functions.iter().try_for_each(|model| writeln!(out, "{} {model}", side.name()))?;
        }
        self.findings.iter().try_for_each(|finding| writeln!(out, "{finding}"))?;
        for path in &self.paths {
            let name = path.number.map_or("failed path".to_owned(), |number| format!("path {number}"));
            writeln!(out, "  {name} of {}: {}", path.function, path.title)?;
            writeln!(out, "      original:    {}", path.original.join(" "))?;
            writeln!(out, "      transformed: {}", path.transformed.join(" "))?;
        }
        Ok(())
    }
}
