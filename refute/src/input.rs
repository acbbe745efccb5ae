//! One input, in a few numbers: the scalars, and a rule that gives every cell its value.
//!
//! A cell's value is a function of its place alone, so both sides see the same content whatever the
//! order in which they read it, and an array costs only the cells that are read.

use std::collections::BTreeMap;

use presv_ir::{Expr, FunctionId, Pair, Program, Scalar, Value, ops};
use presv_proof::problem::Hint;

use super::interface::Interface;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Input {
    /// For each root; only those of single numbers count.
    pub(super) scalars: Vec<Value>,
    pub(super) data: Data,
    /// Cells that do not follow `data`.
    pub(super) cells: BTreeMap<CellKey, Value>,
    /// The first values that the world delivers. `data` gives the rest.
    pub(super) delivered: Vec<Value>,
    /// Do unknown functions use their right to change what has escaped?
    pub(super) meddles: bool,
    /// Do they also set stored pointers to null?
    pub(super) unlinks: bool,
    /// Are volatile objects devices, which see each access and deliver anything? Otherwise they are memory.
    pub(super) devices: bool,
    /// The pointers that do not each point to the start of an array of their own.
    pub(super) aims: Vec<Aim>,
    /// The calls that come before the one that is compared, and after it.
    pub(super) earlier: Vec<Visit>,
    pub(super) later: Vec<Visit>,
    /// The call that unknown functions make back into the file.
    pub(super) callback: Option<Visit>,
    pub(super) upset: Option<Upset>,
}

/// A pointer of the input or a global, from its root through the pointers stored at these offsets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Way {
    pub(super) root: usize,
    pub(super) offsets: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Aim {
    pub(super) pointer: Way,
    pub(super) to: Destination,
}

impl Aim {
    /// Drops a pointer's second aim, and an aim that closes a cycle. With either, where a pointer
    /// leads would depend on which one a side loads first, and the two would run on different inputs.
    pub(super) fn consistent(aims: Vec<Aim>) -> Vec<Aim> {
        let mut kept: Vec<Aim> = Vec::new();
        for aim in aims {
            if kept.iter().all(|other| other.pointer != aim.pointer) && !aim.needs(&aim.pointer, &kept) {
                kept.push(aim);
            }
        }
        kept
    }

    /// Does finding its host load `pointer`, given `others` that have no cycle?
    fn needs(&self, pointer: &Way, others: &[Aim]) -> bool {
        let Destination::Into { host, .. } = &self.to else { return false };
        let passes = |way: &Way| way.root == host.root && host.offsets.starts_with(&way.offsets);
        passes(pointer) || others.iter().any(|other| passes(&other.pointer) && other.needs(pointer, others))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Destination {
    Null,
    /// An array of its own, this many bytes past a round address.
    Skewed(i64),
    /// `offset` bytes into an element of what `host` leads to. An element has at least `unit` bytes.
    Into {
        host: Way,
        index: i64,
        unit: i64,
        offset: i64,
    },
}

/// A call of one of the file's functions from outside.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Visit {
    pub(super) functions: Pair<FunctionId>,
    /// Each pointer gets an array of its own instead.
    pub(super) arguments: Vec<Value>,
    /// What `--assume` says of that function.
    pub(super) conditions: Vec<Expr>,
}

/// One thing that goes wrong outside the program. Each number counts, from 0, the calls that it could hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Upset {
    /// See [`Host::fails`](presv_exec::Host::fails) for the `progress`.
    Failure {
        call: usize,
        progress: usize,
    },
    NoReturn(usize),
    Allocation(usize),
}

/// A root's name with the fields on the way to a cell (`p.x`), and the subscripts on that way.
pub(super) type CellKey = (String, Vec<i64>);

/// The rule for cells. `witness/runtime/memory.c` computes the same values.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Data {
    pub(super) seed: u64,
    pub(super) integers: Draw,
    pub(super) reals: Draw,
    /// What a drawn real is divided by.
    pub(super) divisor: f64,
    /// What is added to the reals on a matrix's diagonal, to keep factorisations finite.
    pub(super) diagonal: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Draw {
    /// One of `count` integers from `low` on.
    Range { low: i64, count: u64 },
    /// One of these; never empty.
    Among(Vec<Value>),
}

/// A prime, so that few quotients by it are exact.
const GRAIN: i64 = 1_000_003;

impl Data {
    /// The number of different kinds of [`Data::generic`].
    pub(super) const KINDS: u64 = 6;

    /// Values without pattern, under which a changed order of operations shows. The kinds differ in
    /// sign and scale, since a long computation forgets its input under some and overflows under others.
    pub(super) fn generic(seed: u64) -> Data {
        let (integers, (low, high), diagonal) = match seed % Data::KINDS {
            0 => (1..=60, (0.5, 1.5), 0.0),
            1 => (-9..=9, (-1.0, 1.0), 0.0),
            2 => (0..=1, (0.01, 0.1), 12.0),
            3 => (0..=3, (0.0, 100.0), 0.0),
            4 => (0..=999, (-0.01, 0.01), 0.0),
            _ => (-99..=99, (-10.0, 10.0), 0.0),
        };
        let grains = |real: f64| (real * GRAIN as f64) as i64;
        let reals = Draw::between(grains(low), grains(high));
        let integers = Draw::between(*integers.start(), *integers.end());
        Data { seed, integers, reals, divisor: GRAIN as f64, diagonal }
    }

    /// Values that are easy to read: the digits from `low` on, the reals divided by `divisor`.
    pub(super) fn digits(seed: u64, low: i64, divisor: f64) -> Data {
        Data { seed, integers: Draw::between(low, 9), reals: Draw::between(low, 9), divisor, diagonal: 0.0 }
    }

    pub(super) fn among(seed: u64, integers: Vec<Value>, reals: Vec<Value>) -> Data {
        Data { seed, integers: Draw::Among(integers), reals: Draw::Among(reals), divisor: 1.0, diagonal: 0.0 }
    }

    /// The value that the world delivers at this position.
    pub(super) fn delivered(&self, position: usize, ty: Scalar) -> Value {
        self.value(4, position as i64, ty, false)
    }

    /// The offset of a zero in the bytes called `key`, which ends them if they are a string. Most are short.
    pub(super) fn end_of_string(&self, key: u64) -> i64 {
        [3, 1, 4, 2, 5, 3, 9, 40][mix(mix(self.seed, key), u64::MAX) as usize % 8]
    }

    /// The value of the cell at `offset` in the storage called `key`.
    pub(super) fn value(&self, key: u64, offset: i64, ty: Scalar, on_diagonal: bool) -> Value {
        let random = mix(mix(self.seed, key), offset as u64);
        if !ty.is_floating() {
            return convert(self.integers.pick(random), ty);
        }
        let real = as_real(self.reals.pick(random)) / self.divisor;
        convert(
            Value::Float(if on_diagonal && self.diagonal != 0.0 { real + self.diagonal } else { real }),
            ty,
        )
    }
}

impl Way {
    pub(super) fn to(root: usize) -> Way {
        Way { root, offsets: Vec::new() }
    }

    pub(super) fn through(&self, offset: i64) -> Way {
        Way { root: self.root, offsets: [&self.offsets[..], &[offset]].concat() }
    }
}

impl Draw {
    fn between(low: i64, high: i64) -> Draw {
        Draw::Range { low, count: (high - low + 1) as u64 }
    }

    fn pick(&self, random: u64) -> Value {
        match self {
            Draw::Range { low, count } => Value::Int(low + (random % count) as i64),
            Draw::Among(values) => values[(random % values.len() as u64) as usize],
        }
    }
}

impl Input {
    /// An input whose scalars, too, follow `data`.
    pub(super) fn new(interface: &Interface, data: Data) -> Input {
        let mut scalars = vec![Value::Int(0); interface.roots.len()];
        for (root, ty) in interface.numbers() {
            scalars[root] = if interface.is_command_line(root) {
                Value::Int(1)
            } else {
                data.value(0, root as i64, ty, false)
            };
        }
        let (cells, delivered, meddles, unlinks, aims, earlier, later, callback, upset) = Default::default();
        let devices = data.seed.is_multiple_of(2) && interface.has_volatile();
        Input {
            scalars,
            data,
            cells,
            delivered,
            meddles,
            unlinks,
            devices,
            aims,
            earlier,
            later,
            callback,
            upset,
        }
    }

    /// Does it need more than distinct arrays and a world that returns and succeeds?
    pub(super) fn is_contrived(&self) -> bool {
        !self.aims.is_empty() || self.callback.is_some() || self.upset.is_some() || self.devices
    }

    /// Takes over what a hint says. `kernel` is the program that its variables belong to.
    pub(super) fn follow(mut self, hint: &Hint, interface: &Interface, kernel: &Program) -> Input {
        let scalars = hint.scalars.iter().map(|(var, value)| (var, &[][..], value));
        for (&var, subscripts, &value) in
            scalars.chain(hint.cells.iter().map(|(var, at, value)| (var, &at[..], value)))
        {
            let Some(variable) = kernel.variables.get(var.index()) else { continue };
            let is_added = var.index() >= interface.subject.programs.original.variables.len();
            let namesake =
                || interface.roots.iter().position(|root| is_added && root.name() == variable.name);
            match interface
                .root_of(var)
                .or_else(namesake)
                .and_then(|root| Some((root, interface.roots[root].number()?)))
            {
                Some((root, ty)) => self.scalars[root] = convert(value, ty),
                None => {
                    let name = variable.name.replace("->", ".").replace("[]", "");
                    // A kernel may have made a scalar of the first cell behind a pointer.
                    self.cells.extend(subscripts.is_empty().then(|| ((name.clone(), vec![0]), value)));
                    self.cells.insert((name, subscripts.to_vec()), value);
                }
            }
        }
        if !hint.delivered.is_empty() {
            self.delivered.clone_from(&hint.delivered);
        }
        self
    }
}

/// The nearest thing to a number that has type `ty`.
pub(super) fn convert(value: Value, ty: Scalar) -> Value {
    match value {
        Value::Float(real) if ty.is_integer() => Value::wrapped((real as i64).into(), ty),
        Value::Int(whole) if ty == Scalar::Bool => Value::Int(whole & 1),
        Value::Float(_) => ops::cast(value, Scalar::Double, ty).unwrap_or(Value::zero(ty)),
        Value::Int(_) => ops::cast(value, Scalar::LONG, ty).unwrap_or(Value::zero(ty)),
        Value::Pointer(_) => value,
    }
}

pub(super) fn as_real(value: Value) -> f64 {
    match value {
        Value::Float(real) => real,
        Value::Int(whole) => whole as f64,
        Value::Pointer(_) => 0.0,
    }
}

/// A hash of two numbers, after SplitMix64.
pub(super) fn mix(state: u64, next: u64) -> u64 {
    let mut bits = state.wrapping_add(next.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Do two numbers have the same value, though their types may differ?
pub(super) fn same_number((a, first): (Value, Scalar), (b, second): (Value, Scalar)) -> bool {
    match a.to_integer(first).zip(b.to_integer(second)) {
        Some((a, b)) => a == b,
        None => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aim(pointer: Way, host: Way) -> Aim {
        Aim { pointer, to: Destination::Into { host, index: 1, unit: 8, offset: 0 } }
    }

    #[test]
    fn aims_do_not_depend_on_the_order_of_loads() {
        let [a, b, c] = [0, 1, 2].map(|root| Way::to(root).through(0));
        let chain = vec![aim(a.clone(), b.clone()), aim(b.clone(), c.clone()), aim(c.through(8), c.clone())];
        assert_eq!(Aim::consistent(chain.clone()), chain);
        for extra in [
            aim(c.clone(), a.clone()),
            aim(c.clone(), a.through(16)),
            aim(c.clone(), c.through(16)),
            Aim { pointer: a, to: Destination::Skewed(8) },
        ] {
            assert_eq!(Aim::consistent([chain.clone(), vec![extra]].concat()), chain);
        }
    }
}
