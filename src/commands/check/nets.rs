//! Reads two sides, either of which may be a file of saved nets.

use std::path::Path;
use std::sync::Arc;

use presv_equiv::check::{self, Options, Verdict};
use presv_ir::{Pair, Program, Side};
use presv_pres::read::{self, Choice, Input, Request};

use super::json::Summary;
use crate::exit::Failure;
use crate::{output, worker};

/// Adds to `options` what only the nets' out-ports observe.
pub fn load(
    paths: Pair<&Path>,
    reading: &presv_parser::Options,
    options: &mut Options,
) -> Result<Pair<Program>, Failure> {
    let request = Request {
        functions: &options.functions,
        observe: &options.observe,
        ignore: &options.ignore,
        no_alias: options.no_alias,
    };
    let open = |side: Side| {
        let path = side.of(paths);
        Input::parse(&path.to_string_lossy(), &presv_parser::read_text(path)?, side, &request, reading)
    };
    let inputs = Pair { original: open(Side::Original)?, transformed: open(Side::Transformed)? };
    let read = read::pair(inputs, &request)?;
    read.choices.into_iter().try_for_each(|choice| prove(choice, options))?;
    if read.has_directives {
        output::complain(
            "note: a net is its program on one thread; `presv races` checks the directives of its source\n",
        );
    }
    options.observe = read.observed;
    Ok(read.programs)
}

/// Refuses a net unless exactly one guard of the choice holds, whatever its tokens carry.
fn prove(Choice { programs, transitions, at }: Choice, claim: &Options) -> Result<(), Failure> {
    let (programs, options) = (Arc::new(programs), Options { timeout: claim.timeout, ..Options::default() });
    let answer = worker::run(Some(claim.timeout), move || check::check((*programs).as_ref(), &options));
    let rule = format!(
        "of the guards of {transitions}, exactly one must hold, or the net stops or its result depends on the order of firing"
    );
    let why = match answer {
        Ok(Ok(report)) if report.verdict() == Verdict::Equivalent => return Ok(()),
        Ok(Ok(report)) if report.verdict() == Verdict::NotEquivalent => {
            format!("counted against 1, {}", Summary::of(&report).message)
        }
        _ => "that was not proved, so write them as `c` and `!(c)`".to_owned(),
    };
    Err(Failure::at(at, format!("{rule}; {why}")))
}
