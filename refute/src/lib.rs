//! Refutation by running: an input on which the two sides differ, or a race.
//!
//! The choice of inputs is a search and is not trusted. A finding comes only from a run of the
//! interpreter on the programs as they were read, and says no more than that run showed. Finding
//! nothing proves nothing.

mod alignment;
mod assumed;
mod bench;
mod blocks;
mod calls;
mod candidates;
mod cause;
mod coverage;
mod entry;
mod escape;
mod explain;
mod findings;
mod input;
mod interface;
mod judge;
mod layout;
mod mutation;
mod outcome;
mod overlap;
mod parting;
mod probe;
mod race;
mod records;
mod restrict;
mod results;
mod schedules;
mod script;
mod search;
mod shown;
mod shrink;
mod situations;
mod sizes;
mod start;
mod trace;
mod trial;
mod visits;
mod witness;
mod world;

use presv_ir::{Expr, FunctionId, Pair, Program, Value, VarId};
use presv_proof::problem::{Hint, Rules};

use self::bench::Bench;
pub use self::coverage::{Stores, stores};
pub use self::findings::{Access, Difference, Findings, Race};
use self::interface::Interface;
use self::race::Scope;
pub use self::schedules::search_schedules;
use self::search::Search;
pub use self::trace::{Instance, instances};

/// Two functions to run side by side, as they were read: no kernel stands between a refutation
/// and the source. Parameters pair by position, globals by name.
#[derive(Clone, Debug)]
pub struct Subject<'a> {
    pub programs: Pair<&'a Program>,
    pub functions: Pair<FunctionId>,
    /// Locals that the original reads before writing, and their namesakes.
    pub shared_locals: Vec<Pair<VarId>>,
    /// Locals and scalar parameters that are compared at exit.
    pub observed_locals: Vec<Pair<VarId>>,
    /// Names of globals and parameters that are not compared.
    pub ignored: Vec<String>,
    /// Names of variables that are compared even if they are `static`.
    pub observed: Vec<String>,
    /// The text of each `--assume`, which other calls into the file must meet too.
    pub conditions: Vec<String>,
    /// Conditions on the original's inputs at entry.
    pub assumptions: Vec<Expr>,
    pub rules: Rules,
}

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A few tiny inputs, and the start of a run at each hint.
    Glance,
    /// A few hundred short runs on small inputs, with overlap, earlier calls and failures among them.
    /// More follow as long as they make comparisons go new ways.
    Sample,
    /// The hints and a few tiny inputs, shrunk as usual. Finding nothing costs about a millisecond plus the hints.
    Quick,
    /// Like `Quick`, with far longer runs, for hints that are the very sizes at which a rule fails.
    Patient,
    /// Long runs at the hints that only watch for races, for sides that are known to agree on one thread.
    Races,
    /// Also ladders of sizes and the constants in the text, within a fixed amount of work.
    Thorough,
    /// Long runs of the original alone on tiny inputs, to see where it is undefined.
    Defined,
}

/// Looks for a difference and for races, and shrinks what it finds. `kernel` is the program that the
/// hints' variables belong to: the original, with a kernel's added variables after its own.
pub fn search(subject: &Subject, kernel: &Program, hints: &[Hint], effort: Effort) -> Findings {
    let interface = Interface::new(subject);
    Search::for_differences(&Bench::new(&interface)).run(kernel, hints, effort)
}

/// Looks for a race in one function. `main` starts from the initial state, any other from any input.
///
/// Besides conflicting accesses, these count: a private value carried from one iteration to another,
/// a reduction variable read outside its update, and calls with effects from two threads.
pub fn find_race(
    program: &Program,
    function: FunctionId,
    assumptions: &[Expr],
    hints: &[Hint],
    rules: Rules,
) -> Option<Race> {
    find(&Subject::alone(program, function, assumptions, rules), hints, Scope::Wide)
}

/// Like [`find_race`], but only conflicting accesses count, and a subscript may leave its row.
pub fn find_data_race(
    program: &Program,
    function: FunctionId,
    assumptions: &[Expr],
    hints: &[Hint],
    rules: Rules,
) -> Option<Race> {
    find(&Subject::alone(program, function, assumptions, rules), hints, Scope::DataOnly)
}

/// Small inputs on which the original is defined: the scalars and the cells that were read,
/// each with its variable's name and its subscripts.
fn small_inputs(subject: &Subject, count: usize) -> Vec<Vec<(String, Vec<i64>, Value)>> {
    let interface = Interface::new(subject);
    let (bench, mut candidates) = (Bench::new(&interface), candidates::Candidates::new(&interface));
    let describe = |input: input::Input| {
        let mut run = bench.world(&input, presv_ir::Side::Original, bench::Mode::Exact).start().ok()?;
        run.finish(&mut bench.limits(100_000)).ok()?;
        let (world, roots) = (&run.world, &interface.roots);
        let scalars = interface
            .numbers()
            .map(|(root, _)| (roots[root].name().to_owned(), Vec::new(), input.scalars[root]));
        let cells = world.read.iter().map(|read| {
            let (name, subscripts) = world.layout.cell(&world.blocks[read.block], read.offset).path.key;
            (name, subscripts, read.value)
        });
        Some(scalars.chain(cells).collect())
    };
    (0..8 * count as u64)
        .map(|seed| candidates.small_or_telling(seed))
        .filter_map(describe)
        .take(count)
        .collect()
}

fn find(subject: &Subject, hints: &[Hint], scope: Scope) -> Option<Race> {
    let interface = Interface::new(subject);
    Search::for_races(&Bench::new(&interface), scope)
        .run(subject.programs.original, hints, Effort::Thorough)
        .races
        .pop()
}

impl<'a> Subject<'a> {
    /// One function against itself.
    fn alone(program: &'a Program, function: FunctionId, assumptions: &[Expr], rules: Rules) -> Subject<'a> {
        Subject {
            programs: Pair { original: program, transformed: program },
            functions: Pair { original: function, transformed: function },
            shared_locals: Vec::new(),
            observed_locals: Vec::new(),
            ignored: Vec::new(),
            observed: Vec::new(),
            conditions: Vec::new(),
            assumptions: assumptions.to_vec(),
            rules,
        }
    }
}
