//! Chooses the loops to mark: the outermost of each nest that can run in parallel.

use std::collections::{BTreeMap, BTreeSet};

use presv_flow::access::{self, OutOfTime, Promise, Request, Summaries};
use presv_flow::kernel::Liveness;
use presv_ir::cfg::{Cfg, NaturalLoop};
use presv_ir::{
    Body, Callee, Deadline, Explanation, FileId, FunctionId, InstrKind, Program, SourceLoop, Span,
};
use presv_proof::problem::Rules;
use presv_proof::race::rules::Checker;

use super::overlap::Overlaps;
use super::text::Text;
use super::{Insertion, Options, Sequential};

#[derive(Default)]
pub(super) struct Plan {
    pub changes: Vec<Change>,
    pub sequential: Vec<Sequential>,
}

/// One directive, with the text that puts it in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Change {
    pub function: FunctionId,
    /// All the text that it applies to.
    pub key: Span,
    pub loops: Vec<Span>,
    pub directive: String,
    pub insertions: Vec<Insertion>,
}

pub(super) struct Planner<'a> {
    summaries: Summaries<'a>,
    options: &'a Options,
    deadline: Deadline,
    /// The changes that the check did not prove, by their keys.
    rejected: &'a BTreeMap<Span, Explanation>,
}

/// What is known of the function being planned.
pub(super) struct Subject<'a> {
    pub function: FunctionId,
    pub body: &'a Body,
    pub summaries: &'a Summaries<'a>,
    pub checker: Checker<'a>,
    pub liveness: Liveness<'a>,
    pub text: Text<'a>,
    pub reassociate: bool,
    /// `None` leaves them to the check.
    pub overlaps: Option<Overlaps>,
}

/// A loop of the source, in all its forms.
pub(super) struct Candidate<'a> {
    pub source: &'a SourceLoop,
    pub natural: &'a NaturalLoop,
    /// Its entry in the list of accesses.
    pub id: usize,
}

pub(super) fn unproved(
    program: &Program,
    function: FunctionId,
    span: Span,
    check: Explanation,
) -> Sequential {
    let why = Explanation::new("this loop looks parallel, but the check did not prove it")
        .label(program.locate(span), "");
    Sequential {
        function: program[function].name.clone(),
        at: program.locate(span),
        unproved: true,
        why: why.note(check.message),
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        program: &'a Program,
        options: &'a Options,
        deadline: Deadline,
        rejected: &'a BTreeMap<Span, Explanation>,
    ) -> Planner<'a> {
        Planner { summaries: Summaries::new(program), options, deadline: deadline.share(0.5), rejected }
    }

    pub fn plan(&self) -> Plan {
        let program = self.summaries.program;
        let mut plan = Plan::default();
        let mut run_in_parallel = BTreeSet::new();
        for function in program.defined_functions() {
            let Some(body) = program[function]
                .body
                .as_ref()
                .filter(|body| !body.loops.is_empty() || !body.constructs.is_empty())
            else {
                continue;
            };
            run_in_parallel.extend(self.summaries.called_in_constructs(function));
            let is_chosen = self.options.functions.is_empty() || self.options.functions.contains(&function);
            if is_chosen && self.plan_function(function, body, &mut plan).is_err() {
                let why = Explanation::new("time ran out");
                plan.sequential
                    .extend(body.loops.first().map(|found| unproved(program, function, found.span, why)));
            }
        }
        for change in &plan.changes {
            let instrs = program[change.function].body.iter().flat_map(Body::instrs);
            run_in_parallel.extend(instrs.filter(|instr| change.key.contains(instr.span)).filter_map(
                |instr| match instr.kind {
                    InstrKind::Call { callee: Callee::Function(callee), .. } => Some(callee),
                    _ => None,
                },
            ));
        }
        // A function that a parallel loop calls has its threads already.
        let run_in_parallel = program.reachable_from(run_in_parallel);
        plan.changes.retain(|change| !run_in_parallel.contains(&change.function));
        plan.sequential.retain(|it| !run_in_parallel.iter().any(|&id| program[id].name == it.function));
        plan
    }

    fn plan_function(&self, function: FunctionId, body: &'a Body, plan: &mut Plan) -> Result<(), OutOfTime> {
        let program = self.summaries.program;
        let conditions = self
            .options
            .assume
            .iter()
            .filter_map(|text| presv_parser::c::condition(program, function, "--assume", text).ok());
        let assumptions = &conditions.collect::<Vec<_>>();
        let request = Request {
            everything: true,
            guesses_rows_apart: true,
            ..Request::new(function, assumptions, Promise::SameResult, self.deadline)
        };
        let list = access::list(&self.summaries, request)?;
        let rules = Rules { deadline: self.deadline, ..Rules::within(self.options.timeout) };
        let file = program.sources.file(FileId::default());
        // A static helper has only the arguments that its callers pass.
        let is_helper = !program[function].exported
            && self.options.functions.is_empty()
            && program
                .defined_functions()
                .any(|id| id != function && self.summaries.summary(id).callees.contains(&function));
        let mut subject = Subject {
            overlaps: if is_helper { None } else { Overlaps::new(program, function, self.options.no_alias) },
            function,
            body,
            summaries: &self.summaries,
            checker: Checker::new(program, &list, Promise::SameResult, rules),
            liveness: Liveness::new(program, body, program.var_ids().filter(|&var| program[var].is_static())),
            text: Text::new(file.text(), program[function].span),
            reassociate: self.options.reassociate,
        };
        let naturals = Cfg::new(body).loops();
        let (mut marked, mut left) = (Vec::<Span>::new(), Vec::new());
        let sequential = |span, why| Sequential {
            function: program[function].name.clone(),
            at: program.locate(span),
            unproved: false,
            why,
        };
        for source in body.loops.iter().filter(|source| source.span.file == FileId::default()) {
            let natural = naturals.iter().find(|natural| natural.header == source.header);
            let id = list
                .loops
                .iter()
                .position(|found| (found.function, found.header) == (function, source.header));
            let (Some(natural), Some(id)) = (natural, id) else {
                let obstacle = list.obstacles.first().filter(|_| list.loops.is_empty());
                plan.sequential.extend(obstacle.map(|it| {
                    sequential(
                        source.span,
                        Explanation::new(it.what.clone()).label(program.locate(source.span), ""),
                    )
                }));
                continue;
            };
            if marked.iter().any(|&outer| outer.contains(source.span))
                || !list.loops[id].context.scopes.is_empty()
            {
                continue;
            }
            let candidate = Candidate { source, natural, id };
            match (subject.mark(&candidate)?, self.rejected.get(&source.span)) {
                (Ok(change), None) => {
                    marked.push(source.span);
                    plan.changes.push(change);
                    continue;
                }
                (Ok(_), Some(why)) => {
                    plan.sequential.push(unproved(program, function, source.span, why.clone()))
                }
                (Err(why), _) => plan.sequential.push(sequential(source.span, why)),
            }
            left.push(candidate);
        }
        left.retain(|candidate| !marked.iter().any(|&inner| candidate.source.span.contains(inner)));
        plan.changes.extend(subject.sections(&left, |key| self.rejected.contains_key(&key))?);
        Ok(())
    }
}
