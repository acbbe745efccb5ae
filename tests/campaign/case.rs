//! A generated pair, and the inputs that it is run on.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::{nests, scalar};

/// Two texts that each define `f`. Its parameters are integers and then arrays, and it may use the global `g`.
pub struct Case {
    pub number: u64,
    pub family: &'static str,
    pub original: String,
    pub transformed: String,
    /// Is the pair equivalent by construction?
    pub is_legal: bool,
    /// Is presv given GCC's dump of the transformed text, rather than the text?
    pub through_gcc: bool,
    /// The transformed text, with the accesses of its parallel loop passed to the driver's `touch`.
    pub watched: Option<String>,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// `f(a, b, c, n, int v[restrict 8])`, with a result and `g`.
    Scalar,
    /// `f(n, m, A, B, C)` on squares of side `n + m + 8`.
    Nest { of_reals: bool },
}

/// The integer arguments, then `g`, and a seed for the arrays.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub integers: [i64; 5],
    pub seed: u64,
}

impl Case {
    pub fn new(number: u64) -> Case {
        let random = &mut SmallRng::seed_from_u64(number);
        let case = match number % 20 {
            0..=4 => scalar::pair("scalar, legal", random, false),
            5..=8 => scalar::pair("scalar, near miss", random, true),
            9 => scalar::pair("scalar, itself", random, false).against_itself(),
            10 | 11 => Case { through_gcc: true, ..scalar::pair("gcc -O2, legal", random, false) },
            12 => Case { through_gcc: true, ..scalar::pair("gcc -O2, near miss", random, true) },
            13..=15 => nests::pair("nest, isl schedule", random, nests::Twist::None),
            16 => nests::pair("nest, near miss", random, nests::Twist::Fault),
            17 | 18 => nests::pair("nest, OpenMP", random, nests::Twist::Pragma),
            _ => nests::pair("nest, itself", random, nests::Twist::None).against_itself(),
        };
        Case { number, ..case }
    }

    pub fn inputs(&self) -> Vec<Input> {
        const EDGES: [i64; 12] = [
            127,
            128,
            255,
            -129,
            32_767,
            65_535,
            77,
            1000,
            i32::MAX as i64,
            i32::MIN as i64,
            u32::MAX as i64,
            i64::MIN,
        ];
        let mut random = SmallRng::seed_from_u64(!self.number);
        let count = if matches!(self.shape, Shape::Scalar) { 24 } else { 14 };
        let input = |seed: u64| {
            let mut integers = [0; 5].map(|_| match random.random_range(0..8) {
                0 if seed > 8 => *EDGES.choose(&mut random).unwrap(),
                1 if seed > 8 => random.random::<i64>() >> random.random_range(20..60),
                _ => random.random_range(-6..12),
            });
            match self.shape {
                Shape::Scalar => integers[3] = random.random_range(-1..9),
                Shape::Nest { .. } => integers[..2].fill_with(|| random.random_range(-1..3 + seed as i64)),
            }
            Input { integers, seed }
        };
        (0..count).map(input).collect()
    }

    /// A local that changes nothing keeps the two from being the same code, which needs no proof.
    fn against_itself(self) -> Case {
        let transformed = self.transformed.replacen("/* start */", "int unused = 0;", 1);
        Case { original: self.transformed.clone(), transformed, is_legal: true, ..self }
    }
}

impl Shape {
    /// How many arrays there are, and the cells in each.
    pub fn arrays(self, input: &Input) -> (usize, usize) {
        match self {
            Shape::Scalar => (1, 8),
            Shape::Nest { .. } => (3, ((input.integers[0] + input.integers[1] + 8).max(0) as usize).pow(2)),
        }
    }

    pub fn of_reals(self) -> bool {
        matches!(self, Shape::Nest { of_reals: true })
    }
}

/// The next number of the sequence that fills arrays and sums up results, as `driver.c` computes it.
pub fn mix(state: u64, next: u64) -> u64 {
    let bits = (state ^ next).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits ^ bits >> 29
}
