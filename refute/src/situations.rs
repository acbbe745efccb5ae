//! Inputs that are more than values: pointers that overlap, other calls into the file, and a world
//! that fails or does not return. Nothing here is trusted.

use itertools::Itertools;
use presv_flow::sizes::MOST_CELLS;
use presv_ir::library::Role;
use presv_ir::{BinaryOp, ExprKind, Side, Value};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::bench::Bench;
use super::candidates::Candidates;
use super::entry::Entry;
use super::input::{Aim, Data, Destination, Input, Upset, convert};
use super::interface::Interface;
use super::overlap::Survey;

/// The shifts that are tried first, in elements.
const SHIFTS: [i64; 5] = [0, 1, -1, 2, -2];
/// The sizes at which overlap is tried in a longer search: past the usual widths of unrolling and tiles.
const SIZES: [i64; 6] = [1, 2, 4, 9, 18, 35];

impl Candidates<'_> {
    /// Each pair of pointers, equal and then shifted; all at once; and each one null or misaligned.
    pub(super) fn overlapping(&mut self, bench: &Bench, spent: &mut u64) -> Vec<Input> {
        let mut inputs = Vec::new();
        // Which pointers are used may depend on the data.
        for (seed, step) in [(3, 1), (0, 0), (1, 0)] {
            let base = self.choose(Data::generic(seed), |_, position, _, _| 3 + position as i64 % 3 * step);
            let Survey { overlaps, others } = Survey::of(bench, &base, spent);
            let together = overlaps
                .iter()
                .unique_by(|aim| (aim.pointer.root, &aim.pointer.offsets))
                .cloned()
                .collect_vec();
            let alone = SHIFTS.iter().cartesian_product(&overlaps).map(|(&by, aim)| vec![shifted(aim, by)]);
            let aims = others
                .into_iter()
                .map(|aim| vec![aim])
                .chain((together.len() > 1).then_some(together))
                .chain(alone);
            inputs.push(aims.map(|aims| Input { aims, ..base.clone() }).collect_vec());
        }
        inputs
            .into_iter()
            .reduce(|first, second| first.into_iter().interleave(second).collect())
            .unwrap_or_default()
    }

    /// Up to three aims at random, at larger sizes, and shifted by up to a size.
    pub(super) fn overlapping_at_random(&mut self, bench: &Bench, spent: &mut u64) -> Vec<Input> {
        let mut inputs = Vec::new();
        for (seed, size) in (0..10).cartesian_product(SIZES).map(|(round, size)| (round + size as u64, size))
        {
            let data = if seed % 3 == 0 { Data::digits(seed, 0, 1.0) } else { Data::generic(seed) };
            let base = self.choose(data, |random, _, _, _| size + random.random_range(-1..=1));
            let Survey { overlaps, others } = Survey::of(bench, &base, spent);
            let all = [overlaps, others].concat();
            if all.is_empty() && inputs.is_empty() && size > 4 {
                break;
            }
            for _ in 0..(8 * all.len()).min(16) {
                let count = *[1, 1, 1, 2, 3].choose(&mut self.random).unwrap_or(&1);
                let mut aims = all.choose_multiple(&mut self.random, count).cloned().collect_vec();
                for aim in &mut aims {
                    let far = *[0, 1, 3, size + 1].choose(&mut self.random).unwrap_or(&0);
                    *aim = shifted(aim, self.random.random_range(-far..=far));
                }
                inputs.push(Input { aims, ..base.clone() });
            }
        }
        inputs
    }

    /// Small inputs after earlier calls, and in a world that calls back, fails or does not return.
    pub(super) fn eventful(&mut self, count: u64) -> Vec<Input> {
        let (interface, mut inputs) = (self.interface, Vec::new());
        let roles = Side::BOTH.into_iter().flat_map(|side| {
            let program = interface.program(side);
            let outside = interface.reached.of(side).iter().filter(|&&id| program[id].body.is_none());
            outside.map(|&id| program.library_function(id).map(|function| function.role))
        });
        let roles = roles.collect_vec();
        let (has_unknown, entries) = (roles.contains(&None), interface.entries());
        let open = entries.iter().filter(|entry| entry.is_open).collect_vec();
        let constants = self.constants().0;
        for seed in 0..count {
            let call = [0, 1, 0, 2, 0, 1, 3, seed as usize % 13][seed as usize / 2 % 8];
            let upsets = [
                (has_unknown, Upset::NoReturn(call)),
                (
                    has_unknown || roles.contains(&Some(Role::Effect)),
                    Upset::Failure { call, progress: [0, 1, 0, 2, 3][seed as usize % 5] },
                ),
                (roles.contains(&Some(Role::Allocates)), Upset::Allocation(call)),
            ];
            for (_, upset) in upsets.into_iter().filter(|upset| upset.0) {
                inputs.push(Input { upset: Some(upset), ..self.small(seed) });
            }
            for calls_back in
                [false, true].into_iter().take(1 + usize::from(has_unknown)).filter(|_| !entries.is_empty())
            {
                let mut input = self.small(seed);
                let length = if seed % 16 == 15 {
                    40
                } else {
                    self.random.random_range(usize::from(!calls_back)..=2 + seed as usize / 20)
                };
                let mut visit = |entries: &[&Entry]| {
                    let entry = entries.choose(&mut self.random)?;
                    Some(entry.visit(|| {
                        match (self.random.random_range(0..4), constants.choose(&mut self.random)) {
                            (0, Some(&constant)) => {
                                Value::Int(constant.wrapping_add(self.random.random_range(-1..=1)))
                            }
                            _ => Value::Int(self.random.random_range(-2..=9)),
                        }
                    }))
                };
                input.earlier = (0..length).filter_map(|_| visit(&open)).collect();
                input.callback = visit(&entries.iter().filter(|_| calls_back).collect_vec());
                inputs.push(input);
            }
        }
        inputs
    }

    /// One size so large that its product with a constant of the text, or with itself, overflows.
    pub(super) fn overflowing(&mut self, bench: &Bench) -> Vec<Input> {
        let mut multiplies = false;
        self.interface.for_each_expr(Side::Transformed, &mut |expr| {
            multiplies |= matches!(expr.kind, ExprKind::Binary(BinaryOp::Mul, ..)) && expr.ty.is_signed()
        });
        if !multiplies {
            return Vec::new();
        }
        let factors = self.constants().0.into_iter().filter(|&constant| constant > 1).chain([46_340]);
        let sizes = factors
            .map(|factor| 2 * MOST_CELLS as i64 / factor + 2)
            .filter(|&size| (1 << 10..=bench.size_limit() as i64).contains(&size));
        let roots = self
            .interface
            .numbers()
            .filter(|(root, ty)| ty.is_integer() && bench.sizes().roots.contains(root));
        let large = |(size, (root, ty)): (i64, (usize, _))| {
            let mut input = self.choose(Data::generic(0), |_, _, _, _| 1);
            input.scalars[root] = convert(Value::Int(size), ty);
            input
        };
        sizes.sorted().dedup().cartesian_product(roots.collect_vec()).map(large).collect()
    }
}

/// The input, followed by calls that may show what it left in `static` variables.
pub(super) fn with_later_calls(interface: &Interface, input: &Input) -> Vec<Input> {
    let (entries, mut inputs) = (interface.entries(), Vec::new());
    let numbers = interface.numbers().map(|(root, _)| input.scalars[root]).take(2);
    for value in numbers.chain([0, 1, 2, 3, 7].map(Value::Int)) {
        let visits =
            entries.iter().filter(|entry| entry.is_open).map(|entry| entry.visit(|| value)).collect_vec();
        // A queue or a counter may take several calls to give it away.
        let sequences = visits
            .iter()
            .flat_map(|visit| [1, 4].map(|count| vec![visit.clone(); count]))
            .chain([visits.clone()]);
        inputs.extend(
            sequences.filter(|later| !later.is_empty()).map(|later| Input { later, ..input.clone() }),
        );
    }
    inputs
}

fn shifted(aim: &Aim, by: i64) -> Aim {
    let mut aim = aim.clone();
    if let Destination::Into { index, .. } = &mut aim.to {
        *index = by;
    }
    aim
}
