//! The inputs worth trying, in stages from cheap to dear. Nothing here is trusted.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use presv_ir::{Expr, Program, Scalar, Side, Value};
use presv_proof::problem::Hint;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::Effort;
use super::bench::Bench;
use super::input::{Data, Input, convert};
use super::interface::{Interface, mentions};

/// Sizes just past the usual tile widths and their multiples.
const LADDER: [i64; 12] = [5, 7, 9, 12, 17, 20, 33, 36, 65, 72, 130, 260];
pub(super) const SPECIAL_REALS: [f64; 16] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.1,
    0.5,
    -2.5,
    3.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
    f64::MAX,
    5e-324,
    1e-40,
    1e16,
    3e38,
];
/// How many of the values that the world delivers are chosen like scalars.
const DELIVERED: usize = 4;
const MOST_HINTS: usize = 16;
const MOST_CONSTANTS: usize = 64;

/// Inputs that share a budget.
pub(super) struct Stage {
    pub(super) inputs: Vec<Input>,
    /// The fuel for one run, and for all of them.
    pub(super) each: u64,
    pub(super) total: u64,
}

/// What a stage tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Tiny,
    /// The tiny inputs again, with the fuel to reach a trap at the end of large constant sizes.
    TinyAndLong,
    StartOfHints,
    Hints,
    LongHints,
    LongestHints,
    NearHints,
    Sample,
    Small,
    Overlapping,
    Eventful,
    /// Those of a [`Mutator`](super::mutation::Mutator), with this much patience.
    Mutants(usize),
    OverlappingAtRandom,
    MoreEventful,
    Ladder,
    Extremes,
    Constants,
    Lopsided,
    Overflowing,
    HighLadder,
}

impl Effort {
    /// Its stages, in order. Tiny inputs come before the hints, which may be large.
    pub(super) fn stages(self) -> &'static [Kind] {
        use Kind::*;
        match self {
            Effort::Glance => &[Tiny, StartOfHints],
            Effort::Sample => &[Sample, Overlapping, Eventful, Mutants(6)],
            Effort::Quick => &[Tiny, Hints, LongHints, NearHints],
            Effort::Patient => &[Tiny, Mutants(4), Hints, LongestHints, NearHints],
            Effort::Races => &[Tiny, Hints, LongestHints, NearHints],
            Effort::Defined => &[TinyAndLong],
            Effort::Thorough => &[
                Tiny,
                Hints,
                LongestHints,
                NearHints,
                Small,
                Overlapping,
                MoreEventful,
                Mutants(40),
                Extremes,
                Ladder,
                Constants,
                OverlappingAtRandom,
                Lopsided,
                Overflowing,
                HighLadder,
            ],
        }
    }
}

pub(super) struct Candidates<'a> {
    pub(super) interface: &'a Interface<'a>,
    /// The integer inputs, and whether an extent reads each.
    integers: Vec<(usize, Scalar, bool)>,
    pub(super) random: SmallRng,
}

impl<'a> Candidates<'a> {
    pub(super) fn new(interface: &'a Interface<'a>) -> Candidates<'a> {
        let mut in_extents = BTreeSet::new();
        let mut note = |extent: &Expr| mentions(extent, &mut |var| _ = in_extents.insert(var));
        for variable in &interface.program(Side::Original).variables {
            variable.ty.for_each_extent(&mut note);
            variable.declared_extent.iter().for_each(&mut note);
        }
        let is_size =
            |root: usize| interface.roots[root].vars.original.is_some_and(|var| in_extents.contains(&var));
        let integers = interface
            .numbers()
            .filter(|&(_, ty)| ty.is_integer())
            .map(|(root, ty)| (root, ty, is_size(root)));
        Candidates { interface, integers: integers.collect(), random: SmallRng::seed_from_u64(0) }
    }

    /// `kernel` is the program that the hints' variables belong to.
    pub(super) fn stage(
        &mut self,
        kind: Kind,
        bench: &Bench,
        hints: &[Hint],
        kernel: &Program,
        spent: &mut u64,
    ) -> Stage {
        let hints = &hints[..hints.len().min(MOST_HINTS)];
        let (inputs, each, total) = match kind {
            Kind::Tiny => (self.tiny(), 20_000, 60_000),
            Kind::TinyAndLong => (self.tiny(), 3_000_000_000, 1_000_000_000),
            Kind::StartOfHints => (self.hinted(hints, kernel, 0..1), 20_000, 60_000),
            Kind::Hints => (self.hinted(hints, kernel, 0..3), 3_000_000, 30_000_000),
            Kind::LongHints => (self.affordable(hints, kernel), 400_000_000, 400_000_000),
            Kind::LongestHints => (self.affordable(hints, kernel), 3_000_000_000, 1_000_000_000),
            Kind::NearHints => (self.near(hints, kernel), 10_000_000, 50_000_000),
            Kind::Sample => ((0..100).map(|seed| self.small(seed)).collect(), 10_000, 400_000),
            Kind::Small => ((0..400).map(|seed| self.small(seed)).collect(), 100_000, 6_000_000),
            Kind::Overlapping => (self.overlapping(bench, spent), 40_000, 600_000),
            Kind::Eventful => (self.eventful(24), 10_000, 400_000),
            Kind::Mutants(patience) => (Vec::new(), 4_000, 600_000 * patience.min(12) as u64),
            Kind::OverlappingAtRandom => (self.overlapping_at_random(bench, spent), 3_000_000, 40_000_000),
            Kind::MoreEventful => (self.eventful(300), 100_000, 10_000_000),
            Kind::Ladder => (self.ladder(&LADDER[..8]), 40_000_000, 150_000_000),
            Kind::Extremes => (self.extremes(), 3_000, 4_000_000),
            Kind::Constants => (self.around_constants(), 500_000, 40_000_000),
            Kind::Lopsided => (self.lopsided(), 10_000_000, 80_000_000),
            Kind::Overflowing => (self.overflowing(bench), 200_000_000, 200_000_000),
            // Without integers to choose, the sizes are in the text, and may be anything.
            Kind::HighLadder if self.free_integers() == 0 => {
                (self.ladder(&LADDER[..1]), 1_000_000_000, 500_000_000)
            }
            Kind::HighLadder => (self.ladder(&LADDER[8..]), 100_000_000, 200_000_000),
        };
        Stage { inputs, each, total }
    }

    /// Small values, of all kinds in turn.
    pub(super) fn small(&mut self, seed: u64) -> Input {
        let data = match seed % 4 {
            0 | 1 => Data::generic(seed / 2),
            2 => Data::digits(seed, [-9, 0, 7][seed as usize / 4 % 3], 1.0),
            _ => Data::among(
                seed,
                (-1..=2).map(Value::Int).collect(),
                SPECIAL_REALS.map(Value::Float).to_vec(),
            ),
        };
        let most = 2 + seed as i64 % 9;
        self.choose(data, |random, _, _, is_size| {
            random.random_range(if is_size || seed.is_multiple_of(3) { 0 } else { -3 }..=most)
        })
    }

    /// Like [`Candidates::small`], but every other input has cells next to the constants in the text.
    pub(super) fn small_or_telling(&mut self, seed: u64) -> Input {
        if seed.is_multiple_of(2) {
            return self.small(seed / 2);
        }
        let near = self.constants().0.into_iter().flat_map(|value| [value, value.wrapping_add(1)]);
        let reals = SPECIAL_REALS[2..8].iter().copied().map(Value::Float).collect();
        let data = Data::among(seed, near.chain([1]).map(Value::Int).collect(), reals);
        self.choose(data, |random, _, _, _| random.random_range(2..=3))
    }

    fn tiny(&mut self) -> Vec<Input> {
        let patterns: [[i64; 3]; 4] = [[3, 4, 5], [2, 1, 2], [1, 3, 0], [0, -2, 1]];
        let input = |(seed, pattern): (usize, [i64; 3])| {
            self.choose(Data::generic(seed as u64), |_, position, _, is_size| match pattern[position % 3] {
                value if is_size => value.abs(),
                value => value,
            })
        };
        patterns.into_iter().enumerate().map(input).collect()
    }

    /// Each hint, completed in several ways.
    fn hinted(&mut self, hints: &[Hint], kernel: &Program, seeds: std::ops::Range<u64>) -> Vec<Input> {
        let mut inputs = Vec::new();
        for seed in seeds {
            for hint in hints {
                let rest = self
                    .choose(Data::generic(seed), |_, position, _, _| 1 + (seed as i64 + position as i64) % 4);
                inputs.push(rest.follow(hint, self.interface, kernel));
            }
        }
        inputs
    }

    /// The hints that are worth a long run. A solver's huge numbers are seldom sizes that a fault needs.
    fn affordable(&mut self, hints: &[Hint], kernel: &Program) -> Vec<Input> {
        let is_huge = |value: &Value| matches!(value, Value::Int(whole) if whole.unsigned_abs() > 1 << 22);
        let mut inputs = self.hinted(hints, kernel, 0..3);
        inputs.retain(|input| !input.scalars.iter().any(is_huge));
        inputs
    }

    /// A proof fails at the first size at which an instance is out of place, but it may take other
    /// data, or a few more instances, for that to reach a result.
    fn near(&mut self, hints: &[Hint], kernel: &Program) -> Vec<Input> {
        let mut inputs = self.hinted(hints, kernel, 3..39);
        for (number, input) in inputs.iter_mut().enumerate() {
            let round = number / hints.len();
            if round % 6 == 4 {
                input.data = Data::digits(round as u64, 1, 1.0);
            } else if round % 6 == 5 {
                input.data = Data::among(
                    round as u64,
                    (-1..=2).map(Value::Int).collect(),
                    SPECIAL_REALS.map(Value::Float).to_vec(),
                );
            }
            for &(root, ty, _) in self.integers.iter().filter(|_| round >= 2) {
                if let Value::Int(value @ 0..100_000) = input.scalars[root] {
                    input.scalars[root] =
                        convert(Value::Int(value + self.random.random_range(0..=round as i64 / 3 + 1)), ty);
                }
            }
        }
        inputs
    }

    /// All integers near each size: unequal, so that mixed-up sizes show, and then equal.
    fn ladder(&mut self, sizes: &[i64]) -> Vec<Input> {
        let mut inputs = Vec::new();
        for &size in sizes {
            for seed in 0..3 {
                let step = |position: usize| [position % 3, 2 - position % 3, 0][seed] as i64;
                inputs
                    .push(self.choose(Data::generic(seed as u64), |_, position, _, _| size + step(position)));
            }
        }
        inputs
    }

    /// One or two integers large, and the rest small.
    fn lopsided(&mut self) -> Vec<Input> {
        let (count, mut inputs) = (self.free_integers().min(6), Vec::new());
        let mut sizes = BTreeSet::from([35, 67, 131, 300, 1100]);
        // A constant may count cells, or tiles of 32.
        for constant in self.constants().0.into_iter().filter(|constant| (64..=20_000).contains(constant)) {
            sizes.extend([constant + 3, 32 * constant + 70].into_iter().filter(|&size| size < 30_000));
        }
        for size in sizes {
            let pairs = (0..count).flat_map(|first| (first..count).map(move |second| [first, second]));
            for large in pairs.filter(|[first, second]| first == second || size < 400) {
                for small in [4, 1].into_iter().take(if count > 1 && size < 100 { 2 } else { 1 }) {
                    let data = Data::generic(inputs.len() as u64 % 2);
                    inputs.push(self.choose(
                        data,
                        |_, position, _, _| if large.contains(&position) { size } else { small },
                    ));
                }
            }
        }
        inputs
    }

    /// Values next to the constants in the text and to the ends of the types, among small ones.
    fn around_constants(&mut self) -> Vec<Input> {
        let (integers, mut reals) = self.constants();
        let near = integers.iter().flat_map(|&value| {
            [value, value.wrapping_add(1), value.wrapping_sub(1), value.wrapping_neg(), value.wrapping_mul(2)]
        });
        let near: Vec<i64> = near.chain([0]).collect::<IndexSet<_>>().into_iter().collect();
        reals.extend(reals.clone().iter().flat_map(|real| [-real, real.next_up(), real.next_down()]));
        let reals: Vec<_> =
            reals.into_iter().chain(SPECIAL_REALS[..8].iter().copied()).map(Value::Float).collect();
        let extremes = [
            i64::MIN,
            i64::MAX,
            i32::MIN.into(),
            i32::MAX.into(),
            1 << 30,
            1 << 16,
            46_341,
            32_768,
            256,
            128,
            -129,
            -1,
            0,
            1,
        ];

        // Assumptions may tie all integers to the constants.
        let all_at =
            |(seed, &value): (usize, &i64)| self.choose(Data::generic(seed as u64), |_, _, _, _| value);
        let mut inputs: Vec<_> = near.iter().take(40).enumerate().map(all_at).collect();
        for seed in 0..1500 {
            let data = match seed % 4 {
                0 => Data::among(seed, near.iter().copied().map(Value::Int).collect(), reals.clone()),
                1 => Data::among(
                    seed,
                    extremes.map(Value::Int).to_vec(),
                    SPECIAL_REALS.map(Value::Float).to_vec(),
                ),
                _ => Data::generic(seed / 4),
            };
            inputs.push(self.choose(data, |random, _, ty, is_size| {
                let (least, greatest) = ty.range().unwrap_or_default();
                let value = match random.random_range(0..10) {
                    0..4 => random.random_range(-2..=6),
                    4..7 => near.choose(random).copied().unwrap_or(0),
                    _ if is_size => random.random_range(0..40),
                    7 => *[least, least + 1, greatest - 1, greatest].choose(random).unwrap_or(&0) as i64,
                    8 => extremes.choose(random).copied().unwrap_or(0),
                    _ => random.random::<i64>() >> random.random_range(0..60),
                };
                if is_size { value.saturating_abs() } else { value }
            }));
        }
        inputs
    }

    /// Integers at the ends of their types, and where sums and products get there. Only short runs
    /// are of use, so a few of them are all close together.
    fn extremes(&mut self) -> Vec<Input> {
        let cells = [i64::MAX, i64::MIN, i32::MAX.into(), i32::MIN.into(), 1 << 30, 1 << 16, -1, 1, 0]
            .map(Value::Int);
        let input = |seed: u64| {
            let reals = SPECIAL_REALS[2..8].iter().copied().map(Value::Float).collect();
            let data = if seed.is_multiple_of(2) {
                Data::among(seed, cells.to_vec(), reals)
            } else {
                Data::generic(seed)
            };
            self.choose(data, |random, _, ty, is_size| {
                let (least, greatest) = ty.range().unwrap_or_default();
                let choices = [greatest, least, greatest / 2 + 1, greatest.isqrt() + 1, 0, 0];
                match choices[if seed % 3 == 1 { seed as usize / 3 % 2 } else { random.random_range(0..6) }] {
                    _ if is_size => random.random_range(1..=4),
                    0 => random.random_range(-1..=4),
                    end => (end - end.signum() * random.random_range(0..=2)) as i64,
                }
            })
        };
        (0..600).map(input).collect()
    }

    /// The integers and the reals in the assumptions and in both texts.
    pub(super) fn constants(&self) -> (Vec<i64>, Vec<f64>) {
        let mut found = IndexSet::new();
        let mut collect = |operand: &Expr| operand.walk(&mut |expr| found.extend(expr.as_const()));
        self.interface.subject.assumptions.iter().for_each(&mut collect);
        let blocks = || {
            Side::BOTH
                .into_iter()
                .rev()
                .flat_map(|side| self.interface.bodies(side))
                .flat_map(|body| &body.blocks)
        };
        blocks().filter_map(|block| block.terminator.operand()).for_each(&mut collect);
        blocks().for_each(|block| block.for_each_operand(&mut collect));
        let (mut integers, mut reals) = (Vec::new(), Vec::new());
        for value in found {
            match value {
                Value::Int(value) if integers.len() < MOST_CONSTANTS => integers.push(value),
                Value::Float(value) if reals.len() < MOST_CONSTANTS => reals.push(value),
                _ => {}
            }
        }
        (integers, reals)
    }

    /// Does an extent read this root?
    pub(super) fn is_extent(&self, root: usize) -> bool {
        self.integers.iter().any(|&(other, _, is_size)| other == root && is_size)
    }

    fn free_integers(&self) -> usize {
        self.integers.iter().filter(|&&(root, ..)| !self.interface.is_command_line(root)).count()
    }

    /// An input whose integers come from `pick`, which is told their position, type, and whether they are sizes.
    pub(super) fn choose(
        &mut self,
        data: Data,
        mut pick: impl FnMut(&mut SmallRng, usize, Scalar, bool) -> i64,
    ) -> Input {
        let mut input = Input::new(self.interface, data);
        for (position, &(root, ty, is_size)) in self.integers.iter().enumerate() {
            input.scalars[root] = if self.interface.is_command_line(root) {
                Value::Int(1 + input.data.seed as i64 % 4)
            } else {
                convert(Value::Int(pick(&mut self.random, position, ty, is_size)), ty)
            };
        }
        if self.interface.calls_out() {
            input.meddles = input.data.seed % 2 == 1;
            input.unlinks = input.data.seed % 8 == 3;
            let count = if input.data.seed % 5 == 4 { 0 } else { DELIVERED };
            input.delivered = (0..count)
                .map(|position| Value::Int(pick(&mut self.random, position, Scalar::INT, false)))
                .collect();
        }
        input
    }
}
