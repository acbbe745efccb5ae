//! Holds presv's verdicts, witnesses and interpreter to native runs.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use presv_equiv::check::{Options, Outcome, Verdict, check};
use presv_exec::{Code, Stop};
use presv_ir::{Pair, Program, Trap};
use presv_proof::problem::Account;
use presv_refute::Difference;

use crate::case::{Case, Input};
use crate::native::{self, Batch, Native};
use crate::{dumps, interpret};

const VERDICTS: [&str; 5] = ["equivalent", "not-equivalent", "race", "unknown", "refused"];

#[derive(Default)]
pub struct Tally {
    verdicts: BTreeMap<(&'static str, &'static str), usize>,
    /// Witnesses that failed natively, and runs on which the interpreter and native code agreed.
    pub witnesses: usize,
    pub runs: usize,
    pub faults: Vec<String>,
}

/// What must hold of the native runs at these positions.
enum Claim {
    Gives(usize, u64),
    Agree(usize, usize),
    Races(usize, bool),
}

/// Each pair is given `timeout`.
pub fn batch(numbers: Range<u64>, timeout: Duration) -> Tally {
    let scratch = tempfile::tempdir().unwrap();
    let cases: Vec<_> = numbers.map(Case::new).collect();
    let dumped: Vec<_> =
        cases.iter().filter(|case| case.through_gcc).map(|case| case.transformed.as_str()).collect();
    let mut dumps = dumps::optimised(&dumped, scratch.path()).into_iter();
    let given: Vec<_> = cases
        .iter()
        .map(|case| if case.through_gcc { dumps.next().unwrap() } else { case.transformed.clone() })
        .collect();

    let mut oracle = Oracle {
        folder: scratch.path(),
        timeout,
        batch: Batch::default(),
        claims: Vec::new(),
        tally: Tally::default(),
    };
    let mut faults = Vec::new();
    for (case, given) in cases.iter().zip(&given) {
        let judged =
            catch_unwind(AssertUnwindSafe(|| oracle.case(case, given))).unwrap_or(Err("a panic".to_owned()));
        faults.extend(judged.err().map(|fault| (case.number, fault)));
    }
    let Oracle { batch, claims, mut tally, .. } = oracle;
    let results = batch.run(scratch.path());
    for (number, input, claim) in claims {
        let hash = |position: usize| results[position].map(|Native { hash, .. }| hash);
        let fault = match claim {
            Claim::Gives(run, expected) if hash(run) == Some(expected) => {
                tally.runs += 1;
                continue;
            }
            Claim::Gives(run, _) => format!("the interpreter and native code differ ({:?})", results[run]),
            Claim::Agree(first, second) if hash(first) != hash(second) => {
                "equivalent, but native runs differ".to_owned()
            }
            Claim::Races(run, expected) if results[run].is_some_and(|run| run.raced != expected) => {
                (if expected {
                    "a race that native code does not have"
                } else {
                    "equivalent, but native code races"
                })
                .to_owned()
            }
            Claim::Agree(..) | Claim::Races(..) => continue,
        };
        faults.push((number, format!("{fault} on {input:?}")));
    }
    for (number, fault) in faults.into_iter().unique_by(|&(number, _)| number) {
        let position = (number - cases[0].number) as usize;
        let folder = keep(&cases[position], &given[position]);
        tally.faults.push(format!(
            "pair {number} ({}), in {}: {fault}",
            cases[position].family,
            folder.display()
        ));
    }
    tally
}

struct Oracle<'a> {
    folder: &'a Path,
    timeout: Duration,
    batch: Batch,
    claims: Vec<(u64, Input, Claim)>,
    tally: Tally,
}

impl Oracle<'_> {
    fn case(&mut self, case: &Case, given: &str) -> Result<(), String> {
        let parse = |name, text| {
            presv_parser::parse(name, text, &Default::default()).map_err(|error| format!("not read: {error}"))
        };
        let (original, transformed) =
            presv_parser::tac::pair(parse("a.c", &case.original)?, parse(file_name(case), given)?)
                .map_err(|error| format!("not paired: {error}"))?;
        let programs = Pair { original, transformed };
        let options = Options { timeout: self.timeout, ..Default::default() };
        let report = check(programs.as_ref(), &options).ok();
        let verdict = report.as_ref().map(|report| report.verdict());
        *self.tally.verdicts.entry((case.family, verdict.map_or("refused", Verdict::word))).or_default() += 1;

        if let Some(Outcome::Unknown { why }) =
            report.as_ref().and_then(|report| Some(&report.worst()?.outcome))
        {
            eprintln!("pair {} ({}) is unknown: {}", case.number, case.family, why.message);
            keep(case, given);
        }

        let watched = case.watched.as_ref().map(|text| self.batch.add(text, case.shape));
        let proof = report
            .iter()
            .filter(|_| verdict == Some(Verdict::Equivalent))
            .flat_map(|it| &it.functions)
            .find_map(|function| Some(function.theorem()?.account()));
        self.runs(case, programs.as_ref(), proof, watched)?;
        let Some(Outcome::Refuted { findings, .. }) =
            report.as_ref().and_then(|report| Some(&report.worst()?.outcome))
        else {
            return Ok(());
        };
        for race in &findings.races {
            let mut input = Input { integers: [0; 5], seed: 0 };
            race.sizes().iter().zip(&mut input.integers).for_each(|((_, size), integer)| *integer = *size);
            let run = self.batch.request(watched.ok_or("a race in a legal pair")?, &input);
            self.claims.push((case.number, input, Claim::Races(run, true)));
        }
        match &findings.difference {
            Some(difference) if case.is_legal => {
                Err(format!("a legal pair is refuted: {}", difference.explanation().message))
            }
            Some(difference) if !case.through_gcc => self.witness(case, difference),
            _ => Ok(()),
        }
    }

    /// Asks for a native run wherever the interpreter finds a side defined.
    fn runs(
        &mut self,
        case: &Case,
        programs: Pair<&Program>,
        proof: Option<&Account>,
        watched: Option<usize>,
    ) -> Result<(), String> {
        let global = programs
            .original
            .variables
            .iter()
            .find(|variable| variable.name == "g")
            .and_then(|g| g.ty.scalar());
        let functions = Pair { original: &case.original, transformed: &case.transformed }
            .map(|text| self.batch.add(text, case.shape));
        let (codes, mut wrapping) = (programs.map(Code::new), None);
        // GCC may do anything where the text that it was given is undefined.
        let source = case
            .through_gcc
            .then(|| presv_parser::parse("b.c", &case.transformed, &Default::default()).unwrap());
        let source = source.as_ref().map(Code::new);
        for input in case.inputs() {
            let run = |code| interpret::run(code, case.shape, global, &input);
            let hashes = codes.as_ref().map(run);
            if source.as_ref().is_some_and(|source| run(source).is_err()) {
                continue;
            }
            let is_huge = |limit: u64| input.integers.iter().any(|integer| integer.unsigned_abs() > limit);
            let proof = proof.filter(|account| !account.size_limit.is_some_and(is_huge));
            let runs = functions
                .zip(hashes)
                .map(|(function, hash)| hash.map(|hash| (self.batch.request(function, &input), hash)));
            let mut claims: Vec<_> =
                runs.both().into_iter().flatten().map(|(run, hash)| Claim::Gives(run, hash)).collect();
            match (runs.original, runs.transformed) {
                _ if proof.is_none() => {}
                (Ok((first, _)), Ok((second, _))) => {
                    claims.push(Claim::Agree(first, second));
                    claims.extend(
                        watched.map(|watched| Claim::Races(self.batch.request(watched, &input), false)),
                    );
                }
                (Ok((first, _)), Err(Stop::Trap(Trap::Overflow)))
                    if proof.is_some_and(|it| it.overflow_cancels) =>
                {
                    let add = || self.batch.add(&native::wrapping(&case.transformed), case.shape);
                    let function = *wrapping.get_or_insert_with(add);
                    claims.push(Claim::Agree(first, self.batch.request(function, &input)));
                }
                (Ok(_), Err(Stop::Trap(Trap::NotModelled) | Stop::OutOfFuel)) | (Err(_), _) => {}
                (Ok(_), Err(stop)) => {
                    return Err(format!("equivalent, but the transformed side has {stop} on {input:?}"));
                }
            }
            self.claims.extend(claims.into_iter().map(|claim| (case.number, input, claim)));
        }
        Ok(())
    }

    fn witness(&mut self, case: &Case, difference: &Difference) -> Result<(), String> {
        let write = |name: &str, text: &str| std::fs::write(self.folder.join(name), text).unwrap();
        write("witness.c", &difference.witness(Pair { original: "a.c", transformed: "b.c" })?);
        write("a.c", &case.original);
        write("b.c", &case.transformed);
        // A stray read, or a shift out of range, shows only under a sanitizer.
        let sanitizers =
            ["-fsanitize=address,undefined", "-fno-sanitize=shift-base", "-fno-sanitize-recover=all"];
        let flags = match native::witness(self.folder, &[])?.status.code() {
            Some(1) => &[][..],
            Some(0) if !native::witness(self.folder, &sanitizers)?.status.success() => &sanitizers,
            status => {
                return Err(format!(
                    "the witness ends with {status:?}: {}",
                    difference.explanation().message
                ));
            }
        };
        self.tally.witnesses += 1;
        if !flags.is_empty() || self.tally.witnesses % 8 == 1 {
            write("b.c", &case.original);
            let output = native::witness(self.folder, flags)?;
            if !output.status.success() {
                return Err(format!("the witness fails on the original alone: {output:?}"));
            }
        }
        Ok(())
    }
}

/// Leaves the two files where they can be looked at.
fn keep(case: &Case, given: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("campaign/{}", case.number));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("a.c"), &case.original).unwrap();
    std::fs::write(folder.join(file_name(case)), given).unwrap();
    folder
}

fn file_name(case: &Case) -> &'static str {
    if case.through_gcc { "b.tac" } else { "b.c" }
}

impl Tally {
    pub fn add(&mut self, other: Tally) {
        other.verdicts.into_iter().for_each(|(key, count)| *self.verdicts.entry(key).or_default() += count);
        (self.witnesses, self.runs) = (self.witnesses + other.witnesses, self.runs + other.runs);
        other.faults.iter().for_each(|fault| eprintln!("{fault}"));
        self.faults.extend(other.faults);
    }

    pub fn pairs(&self) -> usize {
        self.verdicts.values().sum()
    }

    pub fn count(&self, verdict: &str) -> usize {
        self.verdicts.iter().filter(|((_, word), _)| *word == verdict).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "| Family | {} |\n|---|{}", VERDICTS.join(" | "), "--:|".repeat(VERDICTS.len()))?;
        for family in self.verdicts.keys().map(|&(family, _)| family).dedup() {
            let counts = VERDICTS.map(|verdict| self.verdicts.get(&(family, verdict)).unwrap_or(&0));
            writeln!(out, "| {family} | {} |", counts.iter().join(" | "))?;
        }
        writeln!(out, "| all | {} |\n", VERDICTS.map(|verdict| self.count(verdict)).iter().join(" | "))?;
        let (pairs, faults) = (self.pairs(), self.faults.len());
        write!(
            out,
            "{pairs} pairs, {} witnesses failed natively, {} runs matched natively, {faults} faults",
            self.witnesses, self.runs
        )
    }
}
