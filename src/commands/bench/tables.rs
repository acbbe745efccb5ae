//! The results as Markdown tables, which also read well in a terminal, and as CSV.

use itertools::Itertools;

use super::Results;
use super::measure::{Checkers, Row, Sizes, Spread};

pub fn markdown(results: &Results) -> String {
    let sizes = results.pairs.iter().map(|row| {
        let both = row.original.values().into_iter().zip(row.transformed.values());
        [row.name.clone()]
            .into_iter()
            .chain(both.map(|(original, transformed)| format!("{original} / {transformed}")))
            .collect()
    });
    let times = results.pairs.iter().map(|row| {
        let runs = row.milliseconds.as_ref().map_or(0, |times| times.runs);
        let stages = row.stages().map(|stage| stage.map_or("-".to_owned(), |stage| with_spread(stage, runs)));
        let verdict =
            [row.fsmd_verdict, row.pres_verdict].iter().dedup().map(|verdict| verdict.word()).join(" / ");
        let ratio = row.ratio.map_or("-".to_owned(), |ratio| format!("{ratio:.2}"));
        [row.name.clone()].into_iter().chain(stages).chain([ratio, verdict]).collect()
    });
    let paths = results.pairs.iter().map(|row| {
        let times = row.parts().map(|part| both(part, |time| digits(time.median)));
        let counts = row.counted().map(|count| both(count, |count| count.to_string()));
        [row.name.clone()].into_iter().chain(times).chain(counts).collect()
    });
    let winners = results.families.iter().map(|family| {
        let sizes = |faster: &str| {
            let sizes = family.members.iter().filter(|it| it.faster == faster).map(|it| it.size).join(", ");
            if sizes.is_empty() { "no size".to_owned() } else { sizes }
        };
        let [fsmd, pres, neither] = ["fsmd", "pres", "neither"].map(sizes);
        format!("For {}, FSMD is faster at {fsmd}; PRES+ at {pres}; they tie at {neither}.\n", family.name)
    });
    let summary = results.ratio.map(|Spread { median, min, max }| {
        format!("Over the proved pairs, the ratio is {median:.2} at the median, from {min:.2} to {max:.2}.\n")
    });
    format!(
        "Sizes, original / transformed.\n\n{}\nMilliseconds: the median, and half the range as a share of it. \
         Ratio is PRES+ over translate plus FSMD.\n\n{}\n\
         Paths, FSMD / PRES+: median milliseconds, and counts for both sides together.\n\n{}\n{}{}{}\n",
        table(
            &["Pair", "Lines", "Raw places", "Raw transitions", "Places", "Transitions", "States"],
            sizes.collect()
        ),
        table(&["Pair", "Construct", "Translate", "FSMD", "PRES+", "Ratio", "Verdict"], times.collect()),
        table(
            &["Pair", "Path construction", "Path checking", "Paths", "Terms", "Solver calls"],
            paths.collect()
        ),
        winners.format(""),
        summary.unwrap_or_default(),
        if results.verdicts_agree { "The verdicts agree." } else { "The verdicts do not agree." },
    )
}

pub fn csv(rows: &[Row]) -> String {
    let sizes = ["lines", "raw_places", "raw_transitions", "places", "transitions", "states"];
    let sizes =
        itertools::iproduct!(["original", "transformed"], sizes).map(|(side, size)| format!("{side}_{size}"));
    let times = itertools::iproduct!(["construct", "translate", "fsmd", "pres"], ["median", "min", "max"]);
    let times = times.map(|(stage, figure)| format!("{stage}_{figure}_ms"));
    let parts = itertools::iproduct!(
        ["path_construction", "path_checking"],
        ["fsmd", "pres"],
        ["median", "min", "max"]
    );
    let parts = parts.map(|(part, checker, figure)| format!("{checker}_{part}_{figure}_ms"));
    let counts = itertools::iproduct!(["paths", "terms", "solver_calls"], ["fsmd", "pres"]);
    let added = parts.chain(counts.map(|(count, checker)| format!("{checker}_{count}"))).join(",");
    let mut text = format!(
        "name,{},runs,{},ratio,fsmd_verdict,pres_verdict,{added}\n",
        sizes.format(","),
        times.format(",")
    );
    for row in rows {
        let name = if row.name.contains([',', '"', '\n', '\r']) {
            format!("\"{}\"", row.name.replace('"', "\"\""))
        } else {
            row.name.clone()
        };
        let three =
            |stage: Option<Spread>| [stage.map(|s| s.median), stage.map(|s| s.min), stage.map(|s| s.max)];
        let cell = |figure: Option<f64>| figure.map(|figure| format!("{figure:.4}")).unwrap_or_default();
        let figures = row.stages().into_iter().flat_map(three);
        let parts = row.parts().into_iter().flat_map(apart).flat_map(three).map(cell);
        let counts = row
            .counted()
            .into_iter()
            .flat_map(apart)
            .map(|it| it.map(|it| it.to_string()).unwrap_or_default());
        text += &format!(
            "{name},{},{},{},{},{},{}\n",
            [row.original, row.transformed].into_iter().flat_map(Sizes::values).format(","),
            row.milliseconds.as_ref().map_or(0, |times| times.runs),
            figures.chain([row.ratio]).map(cell).format(","),
            row.fsmd_verdict.word(),
            row.pres_verdict.word(),
            parts.chain(counts).format(","),
        );
    }
    text
}

impl Row {
    fn parts(&self) -> [Option<Checkers<Spread>>; 2] {
        self.milliseconds
            .as_ref()
            .map_or([None; 2], |times| [times.path_construction, times.path_checking].map(Some))
    }

    fn counted(&self) -> [Option<Checkers<u64>>; 3] {
        let Some(Checkers { fsmd, pres }) = self.counts else { return [None; 3] };
        let [fsmd, pres] = [fsmd, pres].map(|it| [it.paths as u64, it.terms as u64, it.solver_calls]);
        [0, 1, 2].map(|at| Some(Checkers { fsmd: fsmd[at], pres: pres[at] }))
    }

    fn stages(&self) -> [Option<Spread>; 4] {
        self.milliseconds
            .as_ref()
            .map_or([None; 4], |times| [times.construct, times.translate, times.fsmd, times.pres].map(Some))
    }
}

impl Sizes {
    fn values(self) -> [usize; 6] {
        [self.lines, self.raw_places, self.raw_transitions, self.places, self.transitions, self.states]
    }
}

fn apart<T>(figures: Option<Checkers<T>>) -> [Option<T>; 2] {
    figures.map_or([None, None], |it| [Some(it.fsmd), Some(it.pres)])
}

fn both<T>(figures: Option<Checkers<T>>, show: impl Fn(T) -> String) -> String {
    figures.map_or("-".to_owned(), |it| format!("{} / {}", show(it.fsmd), show(it.pres)))
}

fn digits(milliseconds: f64) -> String {
    let decimals = (2.0 - milliseconds.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{milliseconds:.decimals$}")
}

/// One run has no spread.
fn with_spread(Spread { median, min, max }: Spread, runs: usize) -> String {
    let share = 50.0 * (max - min) / median.max(f64::MIN_POSITIVE);
    format!("{} {}", digits(median), if runs > 1 { format!("±{share:2.0}%") } else { "once".to_owned() })
}

/// The first column is aligned to the left, and the others to the right.
fn table(headings: &[&str], mut rows: Vec<Vec<String>>) -> String {
    rows.iter_mut().for_each(|row| row[0] = row[0].replace('|', "\\|"));
    rows.insert(0, headings.iter().map(|&heading| heading.to_owned()).collect());
    let widths: Vec<_> = (0..headings.len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
        .collect();
    let rule = widths
        .iter()
        .enumerate()
        .map(|(column, &width)| format!("{:->width$}", if column == 0 { "" } else { ":" }));
    rows.insert(1, rule.collect());
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        let cells =
            cells.map(
                |(column, (cell, &width))| {
                    if column == 0 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
                },
            );
        format!("| {} |\n", cells.format(" | "))
    };
    rows.iter().map(line).collect()
}
