//! Damaged programs are refused or lowered to well-formed blocks, and never make the reader panic.

use presv_parser::{Options, parse};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::listing::check_invariants;

const SEEDS: [&str; 8] = [
    include_str!("programs/control.c"),
    include_str!("programs/conversions.c"),
    include_str!("programs/declarations.c"),
    include_str!("programs/effects.c"),
    include_str!("programs/initialisers.c"),
    include_str!("programs/memory.c"),
    include_str!("programs/parallel.c"),
    include_str!("../../src/c/preprocess/examples.txt"),
];

const EXTRA: &str = "volatile _Atomic const static extern typedef void __int128 asm(\"\") goto break continue return \
    __attribute__((cleanup(x))) \\\n /* \" ' ## # \n#if \n#endif \n#define \n#include<x.h>\n _Pragma( ... [] () {} 0 -1 é";

/// `PRESV_FUZZ_CASES` asks for a longer run.
#[test]
fn mutations_never_panic() {
    let cases = std::env::var("PRESV_FUZZ_CASES").map_or(600, |count| count.parse().unwrap());
    let extra: Vec<_> = EXTRA.split(' ').collect();
    let mut accepted = 0;
    for case in 0..cases {
        let mut random = SmallRng::seed_from_u64(case);
        let mut words = words(SEEDS.choose(&mut random).unwrap());
        for _ in 0..random.random_range(1..=2) {
            let (at, other) = (random.random_range(0..words.len()), *words.choose(&mut random).unwrap());
            match random.random_range(0..8) {
                0 => _ = words.remove(at),
                1 => words.insert(at, other),
                2 => _ = words.splice(at..at, [" ", extra.choose(&mut random).unwrap(), " "]),
                3 => words.truncate(at + 1),
                // A word for a word often leaves the syntax whole, and so reaches the lowering.
                _ => {
                    let alike = |word: &&&str| is_word(word) == is_word(words[at]) && !word.trim().is_empty();
                    words[at] = words
                        .iter()
                        .filter(alike)
                        .collect::<Vec<_>>()
                        .choose(&mut random)
                        .map_or(other, |word| **word);
                }
            }
            words.push("\n");
        }
        let source = format!("#define SHOW(x) show((long)(x))\n#define REAL(x) real(x)\n{}", words.concat());
        let outcome = std::panic::catch_unwind(|| {
            parse("fuzz.c", &source, &Options::default()).map(|program| check_invariants(&program)).is_ok()
        });
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("case {case}:\n{source}")));
    }
    assert!(accepted > cases / 20 && accepted < cases, "{accepted}");
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphanumeric() || first == '_')
}

/// Words, and single other characters.
fn words(mut text: &str) -> Vec<&str> {
    std::iter::from_fn(|| {
        let first = text.chars().next()?.len_utf8();
        let length = text.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(text.len());
        let word;
        (word, text) = text.split_at(length.max(first));
        Some(word)
    })
    .collect()
}
