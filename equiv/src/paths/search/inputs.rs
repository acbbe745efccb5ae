//! Makes up the inputs of the sample runs, so that each loop is seen to take some passes.

use std::rc::Rc;

use itertools::Itertools;
use presv_ir::{Scalar, Side, VarId};
use presv_logic::smt::Fact;
use presv_logic::term::{Op, Sort, Term, Terms, Val, mix};
use presv_pres::Holds;
use presv_proof::paths::outline::{Kind, PieceId};
use presv_proof::paths::satisfy::scalar_inputs;
use presv_proof::paths::setting::Setting;
use rustc_hash::FxHashMap;

use super::runner::{Runner, Sample, Trace, evaluate};

const SAMPLES: usize = 28;
/// Inputs that the assumptions exclude do not count, up to this many tries in all.
const TRIES: u64 = 400;
/// A loop that data steers may need luck. More inputs are tried until each has repeated so often,
/// within so many tries and evaluated terms.
const ENOUGH_REPEATS: usize = 16;
const MORE_TRIES: u64 = 3000;
const MORE_WORK: usize = 600_000;
/// The repeats of one run that count, so that one long run does not stand for all.
const MOST_COUNTED: usize = 4;

pub fn run_samples(setting: &Setting, facts: &[Fact]) -> Vec<Sample> {
    let (terms, maker) = (&setting.terms, InputMaker::new(setting));
    // The first fact is the assumptions, if there are any.
    let assumed = facts.first().filter(|_| !setting.problem.assumptions.is_empty());
    let assumed = assumed.map(|fact| terms.subterms(&[fact.claim]));
    let run = |runner: &mut Runner, seed: u64| {
        let inputs = maker.inputs(seed, seed >= TRIES);
        let admits =
            |order: &Vec<Term>| evaluate(terms, order, seed, |it| inputs.get(&it).cloned()).is_true();
        assumed.as_ref().is_none_or(admits).then(|| runner.sample(setting.functions.both(), seed, inputs))
    };
    let mut runner = Runner::new(terms, &setting.outline);
    let mut samples = (0..TRIES).filter_map(|seed| run(&mut runner, seed)).take(SAMPLES).collect_vec();

    let runs = setting.outline.pieces().flat_map(|piece| &piece.path).flat_map(|path| path.runs());
    let loops =
        runs.map(|(_, run)| run.piece).filter(|&id| matches!(setting.outline[id].kind, Kind::Loop { .. }));
    let mut lacking: FxHashMap<_, _> = loops.map(|id| (id, ENOUGH_REPEATS)).collect();
    samples.iter().flat_map(|sample| &sample.outermost).for_each(|trace| _ = count(trace, &mut lacking));
    let most_work = runner.work + MORE_WORK;
    for seed in (TRIES..TRIES + MORE_TRIES).filter(|_| !maker.arrays.is_empty()) {
        if lacking.is_empty() || runner.work > most_work {
            break;
        }
        let Some(sample) = run(&mut runner, seed) else { continue };
        if sample.outermost.iter().filter(|trace| count(trace, &mut lacking)).count() > 0 {
            samples.push(sample);
        }
    }
    samples
}

/// Takes the repeats of a trace off those that are lacking. Were there any?
fn count(trace: &Trace, lacking: &mut FxHashMap<PieceId, usize>) -> bool {
    let repeats = trace.passes.len().saturating_sub(1).min(MOST_COUNTED);
    let own = lacking.remove(&trace.piece);
    lacking.extend(own.filter(|&wanted| wanted > repeats).map(|wanted| (trace.piece, wanted - repeats)));
    let inner = trace.passes.iter().flat_map(|pass| &pass.inner);
    inner.fold(own.is_some() && repeats > 0, |helps, trace| count(trace, lacking) | helps)
}

struct InputMaker {
    integers: Vec<(VarId, Term, Scalar)>,
    pointers: Vec<Term>,
    /// Those of integers or pointers, with the type of their cells.
    arrays: Vec<(Term, Scalar)>,
    /// The numbers that the conditions of loops compare with, and those that cells are compared with.
    bounds: Vec<i128>,
    compared: Vec<i128>,
    /// Null now and then, and otherwise so many that a list seldom closes.
    addresses: Rc<[i128]>,
}

impl InputMaker {
    fn new(setting: &Setting) -> InputMaker {
        let (terms, kernel) = (&setting.terms, setting.inputs.kernel(Side::Original));
        let scalars = scalar_inputs(terms, &setting.inputs).into_iter();
        let integers = scalars.filter(|input| terms.sort(input.1) == Sort::Int);
        let parameters = kernel.function().parameters.iter();
        let pointers = parameters.filter(|&&var| kernel.program()[var].ty.scalar() == Some(Scalar::Pointer));
        let array = |(holds, symbol): (Holds, Term)| {
            let cell = kernel.program()[holds.var()?].cell_type()?;
            matches!(terms.sort(symbol), Sort::Array { float: None, .. }).then_some((symbol, cell))
        };
        let paths = || setting.outline.pieces().flat_map(|piece| &piece.path);
        let steering = paths().flat_map(|path| path.runs().map(|(event, _)| event.guard).chain([path.again]));
        let computed = paths().flat_map(|path| path.next.iter().chain(&path.results).chain([&path.again]));
        InputMaker {
            integers: integers.collect(),
            pointers: pointers.filter_map(|&var| setting.inputs.start(Side::Original, var)).collect(),
            arrays: setting.inputs.starts(Side::Original).into_iter().filter_map(array).collect(),
            bounds: constants(terms, &steering.collect_vec(), |_| true),
            compared: constants(terms, &computed.copied().collect_vec(), |compared| {
                is_of_cell(terms, compared)
            }),
            addresses: (0..1024).map(|at| if at % 6 == 0 { 0 } else { 4096 + 64 * at }).collect(),
        }
    }

    /// If `is_aimed`, cells hold the numbers that the code compares with.
    fn inputs(&self, seed: u64, is_aimed: bool) -> FxHashMap<Term, Val> {
        let integers = self.integers.iter().map(|&(var, symbol, ty)| {
            let (low, high) = ty.range().unwrap_or_default();
            let value = pick(mix((seed, var)), seed, &self.bounds);
            (symbol, Val::Int(if value < low { -value } else { value }.clamp(low, high)))
        });
        // Pointers are aligned and near each other, so that a range between two is short.
        let near = if seed.is_multiple_of(2) { 16 } else { 64 };
        let address =
            |&symbol: &Term| (symbol, Val::Int(i128::from(1024 + 8 * (mix((seed, symbol)) % near))));
        let array = |&(symbol, cell): &(Term, Scalar)| {
            let fits = |value: &i128| cell.range().is_some_and(|(_, high)| *value <= high);
            // Each sample has its own favourites, so that some run of them is likely in a few.
            let weighted = self
                .compared
                .iter()
                .copied()
                .filter(fits)
                .flat_map(|value| std::iter::repeat_n(value, 1 << (mix((seed, value)) % 4)));
            let palette = match cell {
                Scalar::Pointer => self.addresses.clone(),
                _ => is_aimed.then(|| weighted.chain([0, 1, 2, 3]).collect())?,
            };
            Some((symbol, Val::array_of(palette, mix((seed, symbol)))))
        };
        integers
            .chain(self.pointers.iter().map(address))
            .chain(self.arrays.iter().filter_map(array))
            .collect()
    }
}

/// Mostly small and positive, so that loops take a few passes. Some samples go further.
fn pick(hash: u64, seed: u64, constants: &[i128]) -> i128 {
    let (kind, number) = (hash % 8, i128::from(hash >> 8));
    match (seed % 7, kind) {
        (3 | 6, 0..4) if !constants.is_empty() => {
            let times = if seed % 7 == 6 { 2 + (number >> 4) % 3 } else { 1 };
            times * constants[(number >> 8) as usize % constants.len()] + number % 5 - 1
        }
        (0, 0..6) if seed > 0 => number % 10i128.pow(5 + (seed % 5) as u32),
        (2 | 5, 0..6) => 9 + number % 40,
        (1 | 4, 0 | 1) => -(number % 5),
        (4, 2..5) => number % 3,
        _ => 2 + number % 9,
    }
}

/// Is it a cell, converted or shifted by a constant?
fn is_of_cell(terms: &Terms, term: Term) -> bool {
    matches!((terms.op(term), terms.args(term)), (Op::Sum(_) | Op::Wrap { .. }, &[only]) if is_of_cell(terms, only))
        || terms.op(term) == &Op::Select
}

/// The numbers that the conditions in these terms compare the wanted values with.
fn constants(terms: &Terms, roots: &[Term], is_wanted: impl Fn(Term) -> bool) -> Vec<i128> {
    let comparisons = terms
        .subterms(roots)
        .into_iter()
        .filter(|&term| matches!(terms.op(term), Op::Zero | Op::NonNegative));
    let compared = comparisons.map(|term| terms.args(term)[0]).filter(|&it| is_wanted(it));
    let constants = compared.map(|term| terms.parts(term).constant.saturating_abs());
    constants.filter(|&constant| constant < 1 << 30).sorted().dedup().collect()
}
