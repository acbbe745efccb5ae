//! The affine prover on pairs of C functions. Each rule has a pair that passes and its nearest miss.

mod coarse;
mod obligations;
mod orders;
mod overflow;
mod parallelism;
mod spellings;
mod storage;
mod traps;

use std::time::Duration;

use presv_equiv::affine;
use presv_flow::kernel::Kernel;
use presv_ir::{Pair, Type};
use presv_proof::problem::{Account, Cause, Problem, Rules, Stuck};

/// What the prover should answer.
#[derive(Clone, Copy, Debug)]
enum Expect {
    /// A proof, with no race.
    Proved,
    /// A proof that excuses no overflow.
    Exact,
    /// A proof that lets overflow cancel, for all sizes.
    Cancels,
    /// A proof for sizes up to two to this power, in which nothing overflows.
    UpTo(u32),
    /// No proof, for this cause, with a message that holds this text.
    Stuck(Cause, &'static str),
    /// No proof.
    Refused,
}

const fn mismatch(text: &'static str) -> Expect {
    Expect::Stuck(Cause::Mismatch, text)
}

const fn race(text: &'static str) -> Expect {
    Expect::Stuck(Cause::Race, text)
}

fn rules() -> Rules {
    Rules::within(Duration::from_secs(600))
}

/// Compares the body `original` with each variant, all under one `head` such as `void f(int n)`.
#[track_caller]
fn check(head: &str, original: &str, variants: &[(&str, Expect)]) {
    check_under(rules(), head, original, variants);
}

#[track_caller]
fn check_under(rules: Rules, head: &str, original: &str, variants: &[(&str, Expect)]) {
    for &(variant, expect) in variants {
        let problem = problem(rules, [head, head], [original, variant]);
        let exceptions = |account: &Account| (account.size_limit, account.overflow_cancels);
        let answer = prove(&problem);
        let is_right = match (&answer, expect) {
            (Ok(_), Expect::Proved) => true,
            (Ok(account), Expect::Exact) => exceptions(account) == (None, false),
            (Ok(account), Expect::Cancels) => exceptions(account) == (None, true),
            (Ok(account), Expect::UpTo(power)) => exceptions(account) == (Some(1 << power), false),
            (Err(stuck), Expect::Stuck(cause, text)) => {
                stuck.cause == cause && stuck.why.message.contains(text)
            }
            (Err(stuck), Expect::Refused) => stuck.cause != Cause::Timeout,
            _ => false,
        };
        assert!(
            is_right,
            "{variant}\nexpected {expect:?}, got {:?}",
            answer.map(|account| (exceptions(&account), account.lines))
        );
    }
}

/// The affine prover, and then the race check with what that has found.
fn prove(problem: &Problem) -> Result<Account, Stuck> {
    let mut account = affine::prove(problem)?.into_account();
    let races = presv_proof::race::check_kernel(&problem.kernels.transformed, &[], &account, problem.rules)?;
    account.obligations.extend(races.obligations);
    Ok(account)
}

/// Parameters and globals start equal, and arrays and the result must end so. `@` starts a pragma and `$` ends it.
fn problem(rules: Rules, heads: [&str; 2], bodies: [&str; 2]) -> Problem {
    const MACROS: &str = "#include <math.h>
        #define floord(n,d) (((n)<0) ? -((-(n)+(d)-1)/(d)) : (n)/(d))
        #define ceild(n,d) (((n)<0) ? -((-(n))/(d)) : ((n)+(d)-1)/(d))
        #define min(x,y) ((x) < (y) ? (x) : (y))
        #define max(x,y) ((x) > (y) ? (x) : (y))\n";
    let kernel = |name, side: usize| {
        let text = format!(
            "{MACROS}{} {{\n{}\n}}\n",
            heads[side],
            bodies[side].replace('@', "\n#pragma ").replace('$', "\n")
        );
        let program = presv_parser::parse(name, &text, &Default::default()).unwrap();
        Kernel::new(&program, program.function_named("f").unwrap()).unwrap()
    };
    let kernels = Pair { original: kernel("original.c", 0), transformed: kernel("transformed.c", 1) };
    let parameters =
        kernels.original.function().parameters.iter().zip(&kernels.transformed.function().parameters);
    let statics =
        kernels.as_ref().map(|it| it.variables().into_iter().filter(|&var| it.program()[var].is_static()));
    let both = parameters.map(|(&a, &b)| (a, b)).chain(statics.original.zip(statics.transformed));
    let inputs: Vec<_> = both.map(|(original, transformed)| Pair { original, transformed }).collect();
    let outputs = inputs
        .iter()
        .copied()
        .filter(|pair| kernels.original.program()[pair.original].ty.is_array())
        .collect();
    let result_observed = kernels.original.function().result != Type::Void;
    Problem { kernels, inputs, outputs, result_observed, assumptions: Vec::new(), rules }
}
