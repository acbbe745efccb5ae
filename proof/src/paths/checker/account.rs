//! What a proof says about itself: its pairings, its assumptions and its obligations.

use std::rc::Rc;

use itertools::Itertools;
use presv_ir::{Pair, Side, Span};
use presv_logic::smt::{Effort, Fact, Step};
use presv_logic::term::Term;

use super::{Checker, Duty, Observed};
use crate::paths::Engine;
use crate::paths::outline::{Hazard, PieceId};
use crate::paths::setting::Setting;
use crate::problem::{Account, Pairing, Problem};
use crate::sizes::FEW_CELLS;
use crate::{Obligation, ObligationFormat};

/// How many rewrites go into one obligation.
const REWRITES_IN_A_FILE: usize = 200;

/// The answer to a [`Problem`](crate::problem::Problem) is yes. Only the checker builds one.
#[derive(Debug)]
pub struct Proof<'p>(&'p Problem, Account);

impl Proof<'_> {
    pub fn into_account(self) -> Account {
        self.1
    }

    /// The account, if it is a proof of this problem and not of another.
    pub(crate) fn of(self, problem: &Problem) -> Option<Account> {
        std::ptr::eq(self.0, problem).then_some(self.1)
    }
}

/// A claim in words, and the source that it is about.
pub(super) type Description = (String, Vec<(Side, Span)>);

pub(super) enum Record {
    Steps(Description, Vec<Step>),
    Loops(Vec<PieceId>),
    Regions(Rc<Account>),
    SharedLocal(String),
}

impl Checker {
    /// Proves a goal that the proof will rest on.
    pub(super) fn establish(
        &mut self,
        setting: &mut Setting,
        goal: Fact,
        effort: Effort,
        describe: impl FnOnce() -> Description,
    ) -> bool {
        if [setting.store, setting.terms.id()] != [self.store; 2] {
            return false;
        }
        let steps = setting.solver.prove(&mut setting.terms, &self.facts, goal, effort);
        steps.map(|steps| self.note_steps(setting, steps, describe)).is_some()
    }

    pub(super) fn note_steps(
        &mut self,
        setting: &Setting,
        steps: Vec<Step>,
        describe: impl FnOnce() -> Description,
    ) {
        if setting.problem.rules.record_obligations {
            self.record.push(Record::Steps(describe(), steps).into());
        }
    }

    pub(super) fn into_proof<'p>(self, setting: &mut Setting<'p>) -> Proof<'p> {
        let mut account = Account {
            size_limit: self.exceptions.size_limit,
            overflow_cancels: self.exceptions.cancels,
            ..Account::default()
        };
        account.assumptions.extend(self.exceptions.limits_arrays.then(|| FEW_CELLS.to_owned()));
        let (mut groups, mut regions) = (Vec::new(), Vec::<&Rc<Account>>::new());
        for record in &self.record {
            match &**record {
                Record::Steps(description, steps) => {
                    add_obligations(setting, &mut account, description, steps)
                }
                Record::Loops(pieces) => groups.push(pieces),
                Record::Regions(inner) if regions.iter().any(|known| Rc::ptr_eq(known, inner)) => {}
                Record::Regions(inner) => regions.push(inner),
                Record::SharedLocal(name) => account.assumptions.push(format!(
                    "where the local `{name}` is read before it is written, both sides find the same value"
                )),
            }
        }
        let groups: Vec<_> =
            groups.into_iter().unique().sorted_by_key(|pieces| setting.outline[pieces[0]].span).collect();
        account.lines.push(summary(setting, groups.len(), regions.len()));
        account.pairings.push(pairing(
            setting,
            "from the entry to the exit".to_owned(),
            &setting.functions.both(),
        ));
        for pieces in groups {
            let lines = pieces.iter().map(|&piece| setting.place_of(piece).file_and_line()).join(" and ");
            let title = if pieces.len() == 1 {
                format!("the loop at {lines}, alone")
            } else {
                format!("the loops at {lines}")
            };
            account.pairings.push(pairing(setting, title, pieces));
        }
        for inner in regions.into_iter().map(|inner| Account::clone(inner)) {
            account.lines.extend(inner.lines);
            account.assumptions.extend(inner.assumptions);
            account.overflow_cancels |= inner.overflow_cancels;
            account.independent.extend(inner.independent);
            account.pairings.extend(inner.pairings);
            account.obligations.extend(inner.obligations);
        }
        add_rewrites(setting, &mut account);
        account.assumptions = account.assumptions.into_iter().unique().collect();
        Proof(*setting.problem, account)
    }
}

impl Duty {
    pub(super) fn describe(&self) -> Description {
        (format!("the transformed side is free of {}", self.hazard), vec![(Side::Transformed, self.span)])
    }
}

impl std::fmt::Display for Hazard {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Hazard::Trap(trap) => trap.fmt(out),
            Hazard::Cancelling => presv_ir::Trap::Overflow.fmt(out),
            Hazard::Recursion => out.write_str("a recursive call that the original does not make"),
            Hazard::Shape => out.write_str("an array whose rows differ in length from the original's"),
        }
    }
}

pub(super) fn describe_loops(setting: &Setting, pieces: &[PieceId], claim: &str) -> Description {
    (
        claim.to_owned(),
        pieces.iter().map(|&id| (setting.outline[id].side, setting.outline[id].span)).collect(),
    )
}

pub(super) fn describe_end(setting: &Setting, piece: PieceId) -> Description {
    describe_loops(setting, &[piece], "the loop takes no further pass")
}

pub(super) fn describe_observation(setting: &Setting, what: Observed) -> Description {
    describe_loops(setting, &setting.functions.both(), &what.in_words(setting))
}

impl Observed {
    /// The claim that it is the same on both sides.
    pub fn in_words(self, setting: &Setting) -> String {
        match self {
            Observed::Stopping => "both sides stop together".to_owned(),
            Observed::Calls => "both sides make the same calls".to_owned(),
            Observed::Halting => "both sides return, or both exit".to_owned(),
            Observed::Result => "both sides return the same value".to_owned(),
            Observed::Output(position) => {
                let name = &setting.problem.kernels.original.program()
                    [setting.problem.outputs[position].original]
                    .name;
                format!("both sides leave the same in `{name}`")
            }
        }
    }
}

fn summary(setting: &Setting, inductions: usize, regions: usize) -> String {
    let model = if setting.engine == Engine::Fsmd { "FSMDs" } else { "PRES+ nets" };
    let counted = |count: usize, one: &str, many: &str| {
        (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { many }))
    };
    let parts = [
        counted(inductions, "induction over loops", "inductions over loops"),
        counted(regions, "pair of affine regions", "pairs of affine regions"),
    ];
    match parts.into_iter().flatten().join(" and ") {
        parts if parts.is_empty() => format!("the paths of the two {model} agree"),
        parts => format!("the paths of the two {model} agree, with {parts}"),
    }
}

fn pairing(setting: &Setting, title: String, pieces: &[PieceId]) -> Pairing {
    let code = |side: Side| {
        let paths = pieces
            .iter()
            .map(|&id| &setting.outline[id])
            .filter(|piece| piece.side == side)
            .flat_map(|piece| &piece.path);
        paths.flat_map(|path| &path.code).map(|&span| setting.locate(side, span)).collect()
    };
    Pairing { title, code: Pair { original: code(Side::Original), transformed: code(Side::Transformed) } }
}

fn add_obligations(setting: &mut Setting, account: &mut Account, (claim, at): &Description, steps: &[Step]) {
    for step in steps {
        let at = at.iter().map(|&(side, span)| setting.locate(side, span)).collect();
        let text = format!("; {claim}\n{}", step.smt_lib(&mut setting.terms));
        if account.obligations.last().is_none_or(|last| last.text != text || last.at != at) {
            account.obligations.push(Obligation {
                claim: claim.clone(),
                at,
                format: ObligationFormat::SmtLib,
                text,
            });
        }
    }
}

/// The other obligations are stated in normal form, and many are trivial there. These say that
/// each rewrite on the way to a normal form kept the value.
fn add_rewrites(setting: &mut Setting, account: &mut Account) {
    let rewrites: Vec<Term> = setting.terms.take_rewrites();
    let description =
        describe_loops(setting, &setting.functions.both(), "each rewrite to a normal form keeps the value");
    let steps = Step::for_rewrites(rewrites, REWRITES_IN_A_FILE, &mut setting.terms);
    add_obligations(setting, account, &description, &steps);
}
