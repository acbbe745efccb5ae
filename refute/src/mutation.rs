//! Grows inputs from those that made a comparison go a new way, as a fuzzer does. Nothing here is trusted.
//!
//! First come the changes that a [`Probe`] wishes for: a character that the code compares with, a tag, a
//! bit that it tests. Random changes follow, to special values, to equal cells, and to overlap.

use std::collections::VecDeque;

use itertools::Itertools;
use presv_ir::{Scalar, Value};
use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bench::Bench;
use super::candidates::{Candidates, SPECIAL_REALS};
use super::input::{Aim, Data, Destination, Draw, Input, convert};
use super::overlap::Survey;
use super::probe::{Feature, Handle, Number, Probe, beside};

/// How often a wish for one feature is granted.
const MOST_TRIES: u8 = 8;
const MOST_SETS: usize = 6;
/// The largest value that is given to an extent.
const LARGEST_EXTENT: i64 = 12;

pub(super) struct Mutator<'a, 'b> {
    bench: &'b Bench<'a>,
    candidates: &'b mut Candidates<'a>,
    constants: (Vec<i64>, Vec<f64>),
    /// These are probed whatever their runs cost.
    pending: VecDeque<Input>,
    /// Inputs with special reals, and the sets of reals that have had their turn.
    special: VecDeque<Input>,
    seen_reals: Vec<Vec<Handle>>,
    is_directed: bool,
    parents: Vec<Parent>,
    covered: FxHashSet<Feature>,
    tries: FxHashMap<Feature, u8>,
    /// Two runs of one cost have most often taken one path.
    costs: FxHashSet<u64>,
    /// How many inputs there have been since the last that showed something new.
    idle: usize,
}

struct Parent {
    input: Input,
    numbers: Vec<Number>,
    aims: Option<Vec<Aim>>,
}

impl<'a, 'b> Mutator<'a, 'b> {
    pub(super) fn new(bench: &'b Bench<'a>, candidates: &'b mut Candidates<'a>) -> Mutator<'a, 'b> {
        let mut pending: VecDeque<_> = [0, 1, 6, 7, 9].map(|seed| candidates.small(seed)).into();
        for seed in 0..4 {
            let words = (0..61).map(|_| Value::Int(candidates.random.random())).collect();
            let data = Data { integers: Draw::Among(words), ..Data::generic(seed) };
            pending.push_back(candidates.choose(data, |random, _, _, is_size| {
                match is_size || seed % 2 == 1 {
                    true => random.random_range(2..=4),
                    false => random.random(),
                }
            }));
        }
        let (parents, covered, tries, costs, special, seen_reals) = Default::default();
        let constants = candidates.constants();
        Mutator {
            bench,
            candidates,
            constants,
            pending,
            is_directed: true,
            special,
            seen_reals,
            parents,
            covered,
            tries,
            costs,
            idle: 0,
        }
    }

    /// `None` once `patience` inputs for each feature have shown nothing new.
    pub(super) fn next(&mut self, patience: usize, spent: &mut u64) -> Option<Input> {
        self.is_directed = self.special.is_empty() && !self.pending.is_empty();
        self.idle += 1;
        self.special.pop_front().or_else(|| self.pending.pop_front()).or_else(|| {
            let is_hopeful = !self.parents.is_empty() && self.idle <= patience * (4 + self.covered.len());
            is_hopeful.then(|| self.mutant(spent))
        })
    }

    /// Is told what the runs of the latest input cost.
    pub(super) fn learn(&mut self, input: Input, cost: u64, spent: &mut u64) {
        if !self.costs.insert(cost) && !self.is_directed {
            return;
        }
        let Probe { features, wishes, numbers } = Probe::of(self.bench, &input, spent);
        let before = self.covered.len();
        self.covered.extend(features);
        let mut is_new = self.covered.len() > before;
        for wish in wishes.into_iter().filter(|wish| !self.covered.contains(&wish.feature)) {
            let mut child = input.clone();
            wish.changes.into_iter().for_each(|(handle, value)| self.set(&mut child, handle, value));
            let tries = self.tries.entry(wish.feature).or_default();
            if *tries < MOST_TRIES && child != input && !self.pending.contains(&child) {
                *tries += 1;
                self.pending.push_back(child);
            }
        }
        self.idle = if is_new { 0 } else { self.idle };
        is_new |= self.parents.len() < 4;
        if is_new && !numbers.is_empty() {
            self.try_special_reals(&input, &numbers);
            self.parents.push(Parent { input, numbers, aims: None });
        }
    }

    /// Gives all reals that a run reads the same special value, and then each of the first and last few alone.
    fn try_special_reals(&mut self, input: &Input, numbers: &[Number]) {
        let reals: Vec<_> =
            numbers.iter().filter(|it| it.ty.is_floating()).map(|it| it.handle.clone()).collect();
        if reals.is_empty()
            || self.seen_reals.contains(&reals)
            || self.seen_reals.len() == MOST_SETS
            || self.bench.may_reorder_reals()
        {
            return;
        }
        let few = reals.iter().enumerate().filter(|(at, _)| *at < 2 || at + 2 >= reals.len());
        let groups = [&reals[..]].into_iter().chain(few.map(|(_, handle)| std::slice::from_ref(handle)));
        for (group, real) in groups.cartesian_product([0.0, -0.0, f64::NAN, f64::INFINITY]) {
            let mut child = input.clone();
            group.iter().for_each(|handle| self.set(&mut child, handle.clone(), Value::Float(real)));
            self.special.push_back(child);
        }
        self.seen_reals.push(reals);
    }

    fn mutant(&mut self, spent: &mut u64) -> Input {
        let parent = self.candidates.random.random_range(0..self.parents.len());
        let (mut input, numbers) = (self.parents[parent].input.clone(), self.parents[parent].numbers.clone());
        for _ in 0..self.candidates.random.random_range(1..=3) {
            let random = &mut self.candidates.random;
            let chosen = &numbers[random.random_range(0..numbers.len())];
            let reach = random.random_range(0..12);
            if reach < 2 {
                self.aim(&mut input, parent, spent);
                continue;
            }
            let value = self.value_for(chosen, &numbers);
            let is_hit = |other: &&Number| match reach {
                2 => other.ty == chosen.ty && matches!(other.handle, Handle::Cell(_)),
                3 | 4 => other.value == chosen.value,
                _ => other.handle == chosen.handle,
            };
            numbers
                .iter()
                .filter(is_hit)
                .for_each(|number| self.set(&mut input, number.handle.clone(), value));
        }
        input
    }

    fn aim(&mut self, input: &mut Input, parent: usize, spent: &mut u64) {
        let Parent { input: base, aims, .. } = &mut self.parents[parent];
        let aims = aims.get_or_insert_with(|| {
            let Survey { overlaps, others } = Survey::of(self.bench, base, spent);
            [overlaps, others].concat()
        });
        let random = &mut self.candidates.random;
        let Some(mut aim) = aims.choose(random).cloned() else { return };
        if let Destination::Into { index, .. } = &mut aim.to {
            *index = random.random_range(-2..=2);
        }
        input.aims.retain(|other| other.pointer != aim.pointer);
        input.aims.push(aim);
    }

    fn value_for(&mut self, number: &Number, all: &[Number]) -> Value {
        let (random, (integers, reals)) = (&mut self.candidates.random, &self.constants);
        let (least, greatest) = number.ty.range().unwrap_or_default();
        let bit = 1 << random.random_range(0..8 * number.ty.size().min(8));
        let value = match (number.value, random.random_range(0..8)) {
            (_, 0) => all.choose(random).map(|other| other.value),
            (Value::Float(real), 1) => Some(Value::Float(-real)),
            (Value::Float(_), 2) => reals.choose(random).copied().map(Value::Float),
            (Value::Float(_), 3) => [0.0, -0.0, f64::NAN].choose(random).copied().map(Value::Float),
            (Value::Float(_), _) => SPECIAL_REALS.choose(random).copied().map(Value::Float),
            (_, 1 | 2) => integers.choose(random).map(|&whole| Value::Int(whole)),
            (_, 3) => Some(Value::Int(random.random_range(-1..=4))),
            (_, 4) => [0, least, greatest].choose(random).map(|&end| Value::Int(end as i64)),
            (_, 5) => Some(Value::Int(random.random())),
            (Value::Int(whole), 6) => Some(Value::Int(whole ^ bit)),
            (value, _) => Some(beside(value, if random.random() { 1 } else { -1 })),
        };
        convert(value.unwrap_or(Value::Int(0)), number.ty)
    }

    fn set(&self, input: &mut Input, handle: Handle, value: Value) {
        // Where the order of a sum is open, only generic reals can tell a fault from rounding.
        if matches!(value, Value::Float(_)) && self.bench.may_reorder_reals() {
            return;
        }
        match handle {
            Handle::Scalar(root) => {
                let ty = self.bench.interface.roots[root].number().unwrap_or(Scalar::LONG);
                input.scalars[root] = match convert(value, ty) {
                    Value::Int(size) if self.candidates.is_extent(root) => {
                        Value::Int(size.clamp(0, LARGEST_EXTENT))
                    }
                    value => value,
                };
            }
            Handle::Cell(key) => _ = input.cells.insert(key, value),
            Handle::Delivered(position) => {
                let drawn =
                    (input.delivered.len()..=position).map(|at| input.data.delivered(at, Scalar::LONG));
                input.delivered.extend(drawn.collect::<Vec<_>>());
                input.delivered[position] = value;
            }
        }
    }
}
