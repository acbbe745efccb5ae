//! Makes an input smaller and plainer while it still shows the fault.
//!
//! Faults come and go as sizes grow, so the result is the smallest found, and not always the smallest.

use presv_ir::{Scalar, Value};

use super::input::{Data, Destination, Input, convert};
use super::interface::Interface;

const MOST_DELIVERED: usize = 8;
const MOST_CELLS: usize = 32;
const MOST_ROUNDS: usize = 6;

/// A number in an input.
#[derive(Clone, Copy)]
enum Slot {
    Scalar(usize, Scalar),
    Delivered(usize),
    /// The element at which an aim points.
    Shift(usize),
    /// An argument of an earlier call.
    Argument(usize, usize),
}

/// `shows` tells whether an input still has the fault, and `None` once the budget is spent.
pub(super) fn shrink(
    interface: &Interface,
    input: Input,
    shows: impl FnMut(&Input) -> Option<bool>,
) -> Input {
    let delivered = (0..input.delivered.len().min(MOST_DELIVERED)).map(Slot::Delivered);
    let slots = interface.numbers().map(|(root, ty)| Slot::Scalar(root, ty)).chain(delivered).collect();
    let mut shrinker = Shrinker { best: input, shows, slots };
    shrinker.all();
    shrinker.best
}

struct Shrinker<F> {
    best: Input,
    shows: F,
    slots: Vec<Slot>,
}

impl<F: FnMut(&Input) -> Option<bool>> Shrinker<F> {
    fn all(&mut self) -> Option<()> {
        self.attempt(|input| input.cells.clear())?;
        self.attempt(|input| input.unlinks = false)?;
        self.attempt(|input| input.meddles = false)?;
        self.attempt(|input| input.devices = false)?;
        for key in self.best.cells.keys().take(MOST_CELLS).cloned().collect::<Vec<_>>() {
            self.attempt(|input| _ = input.cells.remove(&key))?;
        }
        self.attempt(|input| input.upset = None)?;
        self.attempt(|input| input.callback = None)?;
        for aim in (0..self.best.aims.len()).rev() {
            self.attempt(|input| _ = input.aims.remove(aim))?;
        }
        for visit in (0..self.best.earlier.len()).rev() {
            self.attempt(|input| _ = input.earlier.remove(visit))?;
        }
        self.slots.extend((0..self.best.aims.len()).map(Slot::Shift));
        for (position, visit) in self.best.earlier.iter().enumerate().take(MOST_DELIVERED) {
            self.slots.extend((0..visit.arguments.len()).map(|argument| Slot::Argument(position, argument)));
        }
        for _ in 0..MOST_ROUNDS {
            let before = self.best.clone();
            self.together()?;
            for slot in self.slots.clone() {
                self.number(slot)?;
            }
            if self.best == before {
                break;
            }
        }
        for (low, divisor) in [(1, 1.0), (-9, 1.0), (1, 10.0), (-9, 10.0)] {
            for seed in 0..3 {
                if self.attempt(|input| input.data = Data::digits(seed, low, divisor))? {
                    return Some(());
                }
            }
        }
        Some(())
    }

    /// Lowers all integers at once, for sizes that must stay equal or in step.
    fn together(&mut self) -> Option<()> {
        let slots = self.slots.clone();
        let integers = slots.iter().filter(|slot| matches!(slot.get(&self.best), Value::Int(2..))).count();
        for cap in [1, 2, 4, 9, 17, 33, 65, 129, 257].into_iter().filter(|_| integers > 1) {
            let lower = |input: &mut Input| {
                for slot in &slots {
                    if let Value::Int(value) = slot.get(input) {
                        slot.set(input, Value::Int(value.clamp(-cap, cap)));
                    }
                }
            };
            if self.attempt(lower)? {
                break;
            }
        }
        Some(())
    }

    fn number(&mut self, slot: Slot) -> Option<()> {
        let whole = match slot.get(&self.best) {
            Value::Int(whole) => whole,
            Value::Float(real) => {
                let plainer = [1.0, 2.0, 0.0, real.round(), (real * 10.0).round() / 10.0, 0.1];
                for plain in plainer.into_iter().take_while(|plain| plain.to_bits() != real.to_bits()) {
                    if self.attempt(|input| slot.set(input, Value::Float(plain)))? {
                        break;
                    }
                }
                return Some(());
            }
            Value::Pointer(_) => return Some(()),
        };
        let sign = whole.signum();
        let mut try_size =
            |size: u64| self.attempt(|input| slot.set(input, Value::Int((size as i64).wrapping_mul(sign))));
        // Upwards first, where runs are cheap and tile widths lie; then between the last miss and the first hit.
        let (mut missed, mut hit) = (0, whole.unsigned_abs());
        for size in [0, 1, 2, 3, 4].into_iter().chain((2..63).map(|power| (1 << power) + 1)) {
            if size >= hit {
                break;
            } else if try_size(size)? {
                hit = size;
            } else {
                missed = size;
            }
        }
        // A size just past a power of two is most often the very first.
        if hit > missed + 1 && (hit - 1).is_power_of_two() {
            if try_size(hit - 1)? { hit -= 1 } else { missed = hit - 1 }
        }
        while hit > missed + 1 {
            let middle = missed + (hit - missed) / 2;
            if try_size(middle)? { hit = middle } else { missed = middle }
        }
        Some(())
    }

    fn attempt(&mut self, change: impl FnOnce(&mut Input)) -> Option<bool> {
        let mut input = self.best.clone();
        change(&mut input);
        let shows = input != self.best && (self.shows)(&input)?;
        if shows {
            self.best = input;
        }
        Some(shows)
    }
}

impl Slot {
    fn get(self, input: &Input) -> Value {
        match self {
            Slot::Scalar(root, _) => input.scalars[root],
            Slot::Delivered(position) => input.delivered[position],
            Slot::Shift(aim) => match input.aims[aim].to {
                Destination::Into { index, .. } => Value::Int(index),
                _ => Value::Int(0),
            },
            Slot::Argument(visit, position) => input.earlier[visit].arguments[position],
        }
    }

    fn set(self, input: &mut Input, value: Value) {
        match self {
            Slot::Scalar(root, ty) => input.scalars[root] = convert(value, ty),
            Slot::Delivered(position) => input.delivered[position] = value,
            Slot::Shift(aim) => {
                if let (Destination::Into { index, .. }, Value::Int(shift)) = (&mut input.aims[aim].to, value)
                {
                    *index = shift;
                }
            }
            Slot::Argument(visit, position) => input.earlier[visit].arguments[position] = value,
        }
    }
}
