//! Looks for a fault at smaller values of the size macros, where those in the text are too large to run.
//!
//! With other values it is another pair of programs, so what is found is advice and never a verdict.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use presv_equiv::check::{Options, Outcome, Report, Verdict};
use presv_ir::{Pair, Program};

/// What it may take beyond `--timeout`.
const LIMIT: Duration = Duration::from_secs(3);
/// A macro up to this is as likely to name a direction or a tile as a size, and is small enough to run.
const SMALL: u64 = 32;

/// Tells each `unknown` function how to see it refuted at smaller sizes, if it is.
pub fn try_smaller_sizes(
    report: &mut Report,
    programs: &Pair<Program>,
    reading: &presv_parser::Options,
    options: &Options,
) {
    if report.verdict() != Verdict::Unknown {
        return;
    }
    let mut options = options.clone();
    options.timeout = options.timeout.min(LIMIT);
    for (name, advice) in advice(programs, reading, options).unwrap_or_default() {
        let namesakes = report.functions.iter_mut().filter(|function| function.names.original == name);
        for function in namesakes.filter(|function| function.verdict() == Verdict::Unknown) {
            function.advice.insert(0, advice.clone());
        }
    }
}

/// The functions that are refuted once the size macros are inputs, each with what to tell the user.
fn advice(
    programs: &Pair<Program>,
    reading: &presv_parser::Options,
    mut options: Options,
) -> Option<Vec<(String, String)>> {
    let macros = size_macros(programs, reading);
    (!macros.is_empty()).then_some(())?;
    let mut free = reading.clone();
    free.defines.retain(|define| define.split_once('=').is_none_or(|(name, _)| !macros.contains(name)));
    free.size_macros.extend(macros.iter().map(|&name| name.to_owned()));
    options.assume.extend(macros.iter().map(|name| format!("{name} >= 1")));
    options.record_obligations = false;
    let read = |program: &Program| presv_parser::parse(program.file_name(), text(program), &free).ok();
    let report = super::decide(&Arc::new(programs.as_ref().map(read).transpose()?), options).ok()?.ok()?;

    let advice = report.functions.iter().filter_map(|function| {
        let Outcome::Refuted { findings, .. } = &function.outcome else { return None };
        let difference = findings.difference.iter().map(|found| (found.explanation(), found.sizes()));
        let races = findings.races.iter().map(|race| (race.explanation(), race.sizes()));
        let (shown, mut sizes) = difference.chain(races).next()?;
        sizes.retain(|(name, _)| macros.contains(name.as_str()));
        let is_open = |name: &str| can_be_defined(&programs.original, name);
        let flags = sizes.iter().map(|(name, value)| match is_open(name) {
            true => format!("-D{name}={value}"),
            false => format!("--param {name} --assume '{name} == {value}'"),
        });
        let advice = format!(
            "a run shows a fault only at other values of the size macros: {}; to see it, add {}",
            shown.message,
            flags.format(" ")
        );
        (!sizes.is_empty()).then(|| (function.names.original.clone(), advice))
    });
    Some(advice.collect())
}

/// The macros that stand for large numbers, in a program with a scop or with an extent that is one.
fn size_macros<'a>(programs: &'a Pair<Program>, reading: &'a presv_parser::Options) -> BTreeSet<&'a str> {
    let original = &programs.original;
    let in_text = directives(original).filter_map(|words| match words[..] {
        ["define", name, value, ..] => Some((name, value)),
        _ => None,
    });
    let definitions = in_text.chain(reading.defines.iter().filter_map(|define| define.split_once('=')));
    let large = definitions.filter(|(_, value)| value.parse::<u64>().is_ok_and(|value| value > SMALL));
    let mut macros: BTreeSet<_> = large.map(|(name, _)| name).collect();
    macros.retain(|&name| {
        let uses = programs.as_ref().map(|program| words(text(program)).filter(|&word| word == name).count());
        // Under `--pet`, PLuTo writes a macro's value into the bounds, and other values must differ.
        uses.transformed >= uses.original && !reading.size_macros.iter().any(|given| given == name)
    });
    let has_sizes = original.functions.iter().any(|function| !function.scops.is_empty())
        || macros.iter().any(|name| text(original).contains(&format!("[{name}")));
    if has_sizes && original.is_c && programs.transformed.is_c { macros } else { BTreeSet::new() }
}

/// Does `-D` decide the macro? It does not where the text defines it without asking.
fn can_be_defined(program: &Program, name: &str) -> bool {
    let has = |pair: [&str; 2]| directives(program).any(|words| words.windows(2).any(|next| next == pair));
    !has(["define", name]) || has(["ifndef", name]) || has(["defined", name])
}

/// The words of each line of the user's files that starts with `#`.
fn directives(program: &Program) -> impl Iterator<Item = Vec<&str>> {
    let lines = program.sources.files().iter().flat_map(|file| file.text().lines());
    lines.filter_map(|line| Some(words(line.trim_start().strip_prefix('#')?).collect()))
}

/// Names and numbers.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').filter(|word| !word.is_empty())
}

fn text(program: &Program) -> &str {
    program.sources.files().first().map_or("", |file| file.text())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "#define N 90000000\n";

    fn advise(definition: &str, bound: &str) -> Vec<String> {
        let reading = presv_parser::Options::default();
        let read = |bound: &str| {
            let text = format!(
                "{definition}int a[N];\nvoid f(void) {{ for (int i = 0; i < {bound}; i++) a[i] = i + 1; }}\n"
            );
            presv_parser::parse("a.c", &text, &reading).unwrap()
        };
        let programs = Pair { original: read("N"), transformed: read(bound) };
        let found = advice(&programs, &reading, Options::default()).unwrap_or_default();
        found.into_iter().map(|(_, advice)| advice).collect()
    }

    #[test]
    fn names_the_flags_that_show_the_fault() {
        let open = advise(&format!("#ifndef N\n{PLAIN}#endif\n"), "N - 1");
        assert!(open[0].contains("a[0]") && open[0].ends_with("add -DN=1"), "{open:?}");
        let fixed = advise(PLAIN, "N - 1");
        assert!(fixed[0].ends_with("add --param N --assume 'N == 1'"), "{fixed:?}");
    }

    #[test]
    fn blames_neither_right_code_nor_code_for_one_size() {
        assert_eq!(advise(PLAIN, "N && i >= 0"), Vec::<String>::new());
        assert_eq!(advise(PLAIN, "90000000"), Vec::<String>::new());
    }
}
