//! Chooses the checker's rules: which loops run together, at what pace, and under what relation.
//!
//! Nothing here is trusted. Loops that are the same up to normal forms are paired without the
//! solver ([`lockstep`]). For others, sample runs ([`samples`]) suggest an alignment ([`align`]) and
//! relations ([`guess`]), of which those that are not inductive are dropped ([`induct`]).

mod affine;
mod align;
mod explain;
mod guess;
mod hints;
mod induct;
mod inputs;
mod lockstep;
mod recurrence;
mod recursion;
mod regions;
mod rows;
mod runner;
mod samples;

use std::rc::Rc;

use presv_ir::{Pair, Side};
use presv_logic::smt::Effort;
use presv_logic::term::Term;
use presv_proof::paths::checker::{Checker, Gap, Proof, RunId};
use presv_proof::paths::outline::{Kind, PieceId};
use presv_proof::paths::setting::Setting;
use presv_proof::problem::{Cause, Stuck};
use rustc_hash::FxHashMap;

use self::runner::Sample;
use self::samples::Move;

/// The solver work that one strategy may spend, and the more that each piece allows.
const WORK_FOR_A_STRATEGY: u64 = 2_500_000;
const WORK_FOR_A_PIECE: u64 = 150_000;
/// The most terms that the search may add.
const MOST_NEW_TERMS: usize = 1_500_000;
/// How many cursors of each side are weighed against each other.
const WINDOW: usize = 5;
/// The most passes that are taken one by one to see a loop out.
const MOST_PASSES: usize = 260;
/// Fewer, when each has a condition of its own.
const MOST_GUARDED_PASSES: usize = 34;
/// The most inner loops that such passes may leave behind.
const MOST_LEFT_BEHIND: usize = 24;

/// The ways to go about a proof, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Strategy {
    /// Loops that are the same need only equal values.
    Thrifty,
    /// Every loop gets all the relations that hold.
    Thorough,
    /// A step is the last if the next would leave at once, so relations need not hold on the way out.
    Eager,
    /// Each loop is summarised by itself.
    Apart,
}

pub fn prove<'p>(setting: &mut Setting<'p>) -> Result<Proof<'p>, Stuck> {
    let start = Attempt::new(Checker::start(setting)?);
    let mut search = Search::new(setting);
    let mut first_failure = None;
    let mut run = |search: &mut Search<'_, 'p>, strategies: &[Strategy]| {
        for &strategy in strategies {
            // Where the affine prover has failed, only loops that are seen out one by one can do better.
            if search.region_failure.is_some() && strategy == Strategy::Eager {
                continue;
            }
            search.begin(strategy);
            let mut attempt = start.clone();
            search.settle(&mut attempt, start.first);
            let Attempt { checker, unmatched, .. } = attempt;
            match search.finish(checker) {
                Ok(proof) => return Some(proof),
                Err((gap, checker)) => {
                    first_failure.get_or_insert(explain::Failure { gap, checker, unmatched })
                }
            };
            if search.setting.problem.rules.deadline.has_passed() || !search.has_choices || search.is_hopeless
            {
                break;
            }
        }
        None
    };
    let all = [Strategy::Thrifty, Strategy::Thorough, Strategy::Eager, Strategy::Apart];
    // Of two paired regions it is known only that they agree. What they compute may matter afterwards.
    let proof = run(&mut search, &all).or_else(|| {
        search.avoids_regions = search.largest_paired.is_some_and(|size| size <= regions::LARGEST_FALLBACK);
        search.avoids_regions.then(|| run(&mut search, &all[..2]))?
    });
    proof.ok_or_else(|| {
        first_failure.map_or_else(Stuck::timeout, |failure| search.explain(&start.checker, failure))
    })
}

/// Pairs the one region of each side, and takes no loop by its paths. `None` if that is not enough.
pub fn pair_sole_regions<'p>(setting: &mut Setting<'p>) -> Option<Result<Proof<'p>, Stuck>> {
    let mut attempt = Attempt::new(Checker::start(setting).ok()?);
    let (mut search, first) = (Search::new(setting), attempt.first);
    search.begin(Strategy::Thrifty);
    let ids = search.waiting(&attempt, first, &[]).map(|ids| ids.first().copied()).transpose()?;
    if !search.ask_about(&mut attempt, ids, false) {
        // The claim may have left out an assumption, or paired the wrong variables.
        let is_whole_problem = search.setting.problem.assumptions.is_empty();
        return search
            .region_failure
            .filter(|stuck| is_whole_problem || stuck.cause == Cause::Timeout)
            .map(Err);
    }
    search.tidy(&mut attempt, first);
    let is_done = attempt.checker.cursors().next().is_none();
    is_done.then(|| attempt.checker.finish(search.setting).ok().map(Ok))?
}

/// A proof in progress, with what the search remembers of it.
#[derive(Clone)]
struct Attempt {
    checker: Checker,
    /// No cursor has a smaller id.
    first: RunId,
    /// What was done to the cursors, so that samples can follow.
    moves: Vec<Rc<Move>>,
    /// How many passes each cursor has taken to get in step with another.
    peeled: FxHashMap<RunId, usize>,
    unmatched: Vec<explain::Unmatched>,
}

impl Attempt {
    fn new(checker: Checker) -> Attempt {
        let first = checker.cursors().next().map_or(checker.next_id(), |(id, _)| id);
        let moves =
            vec![Move::Begin(checker.cursors().map(|(id, cursor)| (id, cursor.piece)).collect()).into()];
        Attempt { checker, first, moves, peeled: FxHashMap::default(), unmatched: Vec::new() }
    }

    fn piece(&self, id: RunId) -> Option<PieceId> {
        self.checker.cursor(id).map(|cursor| cursor.piece)
    }
}

struct Search<'a, 'p> {
    setting: &'a mut Setting<'p>,
    strategy: Strategy,
    /// The count of solver work at which this strategy gives up.
    work_limit: u64,
    term_limit: usize,
    /// Made when first needed, and again when a region has been expanded.
    samples: Option<Rc<[Sample]>>,
    /// For two loops, the classes of parameters that were last found to stay equal.
    partitions: FxHashMap<Pair<PieceId>, Vec<usize>>,
    /// Has it met a loop that another strategy would treat differently?
    has_choices: bool,
    /// Has the affine prover failed on regions that are too large for paths?
    is_hopeless: bool,
    /// The blocks of the largest region that the affine prover has paired.
    largest_paired: Option<usize>,
    /// Are all regions taken by their paths?
    avoids_regions: bool,
    /// The first failure of the affine prover, and of an induction.
    region_failure: Option<Stuck>,
    induction_failure: Option<(Gap, Box<Checker>)>,
}

impl<'a, 'p> Search<'a, 'p> {
    fn new(setting: &'a mut Setting<'p>) -> Self {
        Search {
            term_limit: setting.terms.count() * 4 + MOST_NEW_TERMS,
            setting,
            strategy: Strategy::Thrifty,
            work_limit: 0,
            samples: None,
            partitions: FxHashMap::default(),
            has_choices: false,
            is_hopeless: false,
            largest_paired: None,
            avoids_regions: false,
            region_failure: None,
            induction_failure: None,
        }
    }

    fn begin(&mut self, strategy: Strategy) {
        let allowance = WORK_FOR_A_STRATEGY + WORK_FOR_A_PIECE * self.setting.outline.pieces().count() as u64;
        (self.strategy, self.work_limit) = (strategy, self.setting.solver.work() + allowance);
    }

    fn is_spent(&self) -> bool {
        self.is_hopeless
            || self.setting.solver.work() > self.work_limit
            || self.setting.terms.count() > self.term_limit
            || self.setting.problem.rules.deadline.has_passed()
    }

    fn finish(&mut self, checker: Checker) -> Result<Proof<'p>, (Gap, Box<Checker>)> {
        if let Some(stuck) = self.region_failure.as_ref().filter(|_| self.is_hopeless) {
            return Err((Gap::Regions(stuck.clone()), Box::new(checker)));
        }
        checker.finish(self.setting).or_else(|failure| self.finish_recursion(&failure.1).ok_or(failure))
    }

    /// Sees out the cursors from `first` on, as far as it can.
    fn settle(&mut self, attempt: &mut Attempt, first: RunId) {
        let mut abandoned = Vec::new();
        while !self.is_spent() {
            self.tidy(attempt, first);
            let waiting = self.waiting(attempt, first, &abandoned);
            let Some(&lead) = waiting.transformed.first().or(waiting.original.first()) else { return };
            let is_settled = self.pair_regions(attempt, &waiting)
                || (self.strategy == Strategy::Thrifty && self.pair_in_lockstep(attempt, &waiting))
                || self.retire_unreached(attempt, &waiting)
                || self.expand_regions(attempt, &waiting)
                || self.take_loops(attempt, &waiting);
            if !is_settled {
                abandoned.push(lead);
            }
        }
    }

    /// Does what needs no solver.
    fn tidy(&mut self, attempt: &mut Attempt, first: RunId) {
        let mut from = first;
        loop {
            let terms = &mut self.setting.terms;
            let mut cursors = attempt.checker.cursors().filter(|&(id, _)| id >= from);
            let Some((id, _)) = cursors.find(|(_, cursor)| cursor.active(terms) == Term::FALSE) else {
                break;
            };
            drop(cursors);
            if attempt.checker.retire(self.setting, id, Effort::Evident).is_err() {
                break;
            }
            from = id;
        }
        attempt.checker.meet_duties(self.setting, None);
    }

    /// The first few cursors of each side. Those that wait for no other come first.
    fn waiting(&self, attempt: &Attempt, first: RunId, abandoned: &[RunId]) -> Pair<Vec<RunId>> {
        let of = |side: Side| {
            let ids = attempt.checker.cursors().filter(|(id, cursor)| {
                *id >= first && !abandoned.contains(id) && self.setting.outline[cursor.piece].side == side
            });
            let mut ids: Vec<_> = ids.map(|(id, _)| id).collect();
            ids.sort_by_cached_key(|&id| self.delay(attempt, id));
            ids.truncate(WINDOW);
            ids
        };
        Pair { original: of(Side::Original), transformed: of(Side::Transformed) }
    }

    /// 0 if a cursor waits for no other, 1 if only its condition does, 2 if its values do.
    fn delay(&self, attempt: &Attempt, id: RunId) -> u8 {
        let Some(cursor) = attempt.checker.cursor(id) else { return 2 };
        let is_pending = |&term: &Term| self.setting.terms.is_pending(term);
        if cursor.at.values.iter().any(is_pending) {
            2
        } else {
            u8::from([cursor.reached, cursor.at.running].iter().any(is_pending))
        }
    }

    fn retire_unreached(&mut self, attempt: &mut Attempt, waiting: &Pair<Vec<RunId>>) -> bool {
        let (mut retired, points) = (false, self.points(attempt));
        for &id in waiting.original.iter().chain(&waiting.transformed) {
            let is_seen = points.iter().any(|points| points.contains_key(&id));
            let is_always_reached =
                attempt.checker.cursor(id).is_some_and(|it| it.active(&mut self.setting.terms) == Term::TRUE);
            if !is_always_reached && (!is_seen || self.delay(attempt, id) == 0) {
                retired |= attempt.checker.retire(self.setting, id, Effort::Linear).is_ok();
            }
        }
        retired
    }

    /// Advances some loop, by the first way that works.
    fn take_loops(&mut self, attempt: &mut Attempt, waiting: &Pair<Vec<RunId>>) -> bool {
        self.has_choices = true;
        let is_loop = |id: &RunId| {
            attempt
                .piece(*id)
                .is_some_and(|piece| matches!(self.setting.outline[piece].kind, Kind::Loop { .. }))
        };
        let loops = waiting.as_ref().map(|ids| ids.iter().copied().filter(is_loop).collect::<Vec<_>>());
        self.sample_lone_regions(attempt, &loops);
        let all: Vec<_> = loops.original.iter().chain(&loops.transformed).copied().collect();
        let least = all.iter().map(|&id| self.delay(attempt, id)).min().unwrap_or(0);
        let ready: Vec<_> = all.iter().copied().filter(|&id| self.delay(attempt, id) == least).collect();
        for &id in &ready {
            if self.passes_left(attempt, id).is_none_or(|passes| passes <= 2) && self.exhaust(attempt, id, 2)
            {
                return true;
            }
        }
        let alignments =
            if self.strategy == Strategy::Apart { Vec::new() } else { self.alignments(attempt, &loops) };
        let mut possible = alignments
            .iter()
            .filter(|it| it.members[..2].iter().all(|member| self.delay(attempt, member.id) < 2));
        let best: Vec<_> = possible.by_ref().take(2).cloned().collect();
        if best.iter().any(|alignment| self.advance(attempt, alignment)) {
            return true;
        }
        // A loop with no partner in sight goes first, since others may be waiting for it.
        let has_partner =
            |id: RunId| alignments.iter().any(|it| it.members.iter().any(|member| member.id == id));
        let lone = ready
            .iter()
            .copied()
            .filter(|&id| !has_partner(id))
            .chain(ready.iter().copied().filter(|&id| has_partner(id)));
        lone.take(2).collect::<Vec<_>>().into_iter().any(|id| self.take_alone(attempt, id))
    }

    fn take_alone(&mut self, attempt: &mut Attempt, id: RunId) -> bool {
        let mut counts = self.pass_counts(attempt, id);
        // A sample that overflows stops early. If all others take the same passes, it would have too.
        let ended: Vec<_> = counts.iter().copied().filter(|&count| count < usize::MAX).collect();
        if ended.len() > 2 && ended.iter().all(|&count| count == ended[0]) {
            counts = ended;
        }
        let most = counts.iter().copied().max().unwrap_or(0);
        let is_steady = counts.iter().all(|&count| count == most);
        let alone = align::Alignment::alone(id);
        // A bound that holds in all samples may be one that the code sets.
        let is_bounded =
            most <= if is_steady { MOST_PASSES } else { MOST_GUARDED_PASSES } && !counts.is_empty();
        if is_bounded
            && (is_steady || most <= 9 || !self.has_closed_form(attempt, id))
            && self.exhaust(attempt, id, most + 1)
        {
            return true;
        }
        let best = self.best_alone(attempt, alone);
        self.advance(attempt, &best)
    }

    /// Sees a loop out by taking at most so many passes, if that is enough.
    fn exhaust(&mut self, attempt: &mut Attempt, id: RunId, passes: usize) -> bool {
        let mut trial = attempt.clone();
        for pass in 1..=passes {
            let is_crowded = pass > 2
                && trial.checker.cursors().count() > attempt.checker.cursors().count() + MOST_LEFT_BEHIND;
            if self.is_spent() || is_crowded || !self.unfold(&mut trial, id) {
                return false;
            }
            let effort = if pass <= 2 || pass + 1 >= passes { Effort::Linear } else { Effort::Evident };
            if trial.checker.retire(self.setting, id, effort).is_ok() {
                *attempt = trial;
                return true;
            }
        }
        false
    }

    fn unfold(&mut self, attempt: &mut Attempt, id: RunId) -> bool {
        let first = attempt.checker.next_id();
        let is_done = attempt.checker.unfold(self.setting, id).is_ok();
        let inner =
            attempt.checker.cursors().filter(|&(id, _)| id >= first).map(|(id, cursor)| (id, cursor.piece));
        attempt.moves.push(Move::Unfold(id, inner.collect()).into());
        is_done
    }
}
