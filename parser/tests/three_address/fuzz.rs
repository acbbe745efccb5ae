//! Damaged input is refused or read, and never makes the reader, the printer or a run panic.

use presv_exec::{Cells, Code, Limits, Recorder, run_on};
use presv_flow::kernel::Kernel;
use presv_parser::{Options, tac};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::dumps::dump;
use crate::{FUNCTIONS, printed, read};

const FORKED: &str = "int n, s, t, a[4];\n<bb2>: s = 0; t = n;\ngoto <bb3>;\ngoto <bb5>;\n<bb3>: s = s + a[t & 3];\n\
    if (s < n) goto <bb3>;\nelse goto <bb7>;\n<bb5>: t = MIN_EXPR <t, 2>;\n<bb7>: return s - t;\n";

/// `PRESV_FUZZ_ROUNDS` makes it run longer.
#[test]
fn damaged_files_never_panic() {
    let source = read("a.c", FUNCTIONS);
    let dumps = [dump(FUNCTIONS, &["-O0"], "cfg"), dump(FUNCTIONS, &["-O2"], "optimized")];
    let mut seeds: Vec<_> = dumps
        .iter()
        .flat_map(|dump| dump.split(";; Function ").skip(1))
        .map(|rest| format!(";; Function {rest}"))
        .collect();
    seeds.extend(
        source
            .defined_functions()
            .flat_map(|id| Kernel::new(&source, id))
            .map(|kernel| printed(&source, &kernel)),
    );
    let structs = read("a.c", crate::printing::STRUCTS);
    seeds
        .extend(structs.defined_functions().map(|id| printed(&structs, &Kernel::new(&structs, id).unwrap())));
    seeds.extend(vec![FORKED.to_owned(); 20]);

    let rounds = std::env::var("PRESV_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let mut accepted = 0;
    for round in 0..rounds {
        let text = damaged(&seeds, &mut SmallRng::seed_from_u64(round));
        let outcome = std::panic::catch_unwind(|| {
            let program = presv_parser::parse("a.tac", &text, &Options::default()).ok()?;
            let other = if round % 2 == 0 { source.clone() } else { read("b.tac", FORKED) };
            let (program, _) = tac::pair(program, other).ok()?;
            for kernel in program.defined_functions().flat_map(|id| Kernel::new(&program, id)) {
                read("printed.tac", &printed(&program, &kernel));
                let code = Code::new(kernel.program());
                // Any outcome will do, as long as there is one.
                let _ = run_on(
                    &code,
                    kernel.id(),
                    &Cells::new(),
                    &mut Recorder::default(),
                    &mut Limits::fuel(1000),
                );
            }
            Some(())
        });
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("round {round}:\n{text}")).is_some());
    }
    assert!(accepted > rounds / 5 && accepted < rounds, "{accepted} of {rounds} were read");
}

/// A seed with a few of its words or lines dropped, repeated, or replaced by those of any seed.
fn damaged(seeds: &[String], random: &mut SmallRng) -> String {
    let mut text = seeds.choose(random).unwrap().clone();
    for _ in 0..random.random_range(1..4) {
        let separators: &[char] =
            if random.random() { &['\n'] } else { &[' ', '(', ')', '[', ';', ',', '<'] };
        let donor = if random.random() { &text } else { seeds.choose(random).unwrap() };
        let donated: Vec<_> = donor.split_inclusive(separators).collect();
        let mut pieces: Vec<_> = text.split_inclusive(separators).collect();
        let (at, piece) = (random.random_range(0..pieces.len()), *donated.choose(random).unwrap());
        match random.random_range(0..4) {
            0 => pieces[at] = " ",
            1 => pieces[at] = piece,
            2 => pieces.insert(at, piece),
            _ => {
                pieces[at] = ["é", "\"", "0 ", "-9223372036854775808 ", "*", "&", "{}", "[", "1e999 "]
                    .choose(random)
                    .unwrap()
            }
        }
        text = pieces.concat();
    }
    text
}
