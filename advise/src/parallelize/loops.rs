//! Can one loop run in parallel, and with which clauses? If not, what forbids it?

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_flow::access::{Access, ObjectKind, OutOfTime, Update};
use presv_ir::{BinaryOp, BlockId, Explanation, Expr, InstrKind, Storage, VarId};
use presv_logic::affine::Cond;
use presv_proof::problem::Cause;
use presv_proof::race::rules::Dependence;

use super::plan::{Candidate, Change, Subject};

/// How a scalar that the iterations write is kept apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Clause {
    Private,
    /// It keeps its value when the loop has no iterations.
    FirstAndLastPrivate,
    LastPrivate,
    Reduction(BinaryOp),
}

impl<'a> Subject<'a> {
    /// The change that marks a loop, or why there is none.
    pub fn mark(&mut self, candidate: &Candidate) -> Result<Result<Change, Explanation>, OutOfTime> {
        let program = self.checker.program;
        let span = candidate.source.span;
        let refuse = |message: &str| Explanation::new(message).label(program.locate(span), "");
        let mut accesses = self.checker.accesses_in(candidate.id);
        let own = self.declared_in(candidate);
        let objects = &self.checker.list.objects;
        let stamp = self.checker.list.loops[candidate.id].stamp;
        let variable = |access: &Access| {
            objects.variable(access.address.object).filter(|_| objects[access.address.object].born < stamp)
        };
        accesses.retain(|access| {
            variable(access).is_none_or(|var| !own.contains(&var) && Some(var) != candidate.source.counter)
        });

        let (mut clauses, mut advice) = (BTreeMap::new(), None);
        let written: BTreeSet<_> =
            accesses.iter().filter(|access| access.writes).filter_map(|access| variable(access)).collect();
        for var in written {
            let uses: Vec<_> =
                accesses.iter().copied().filter(|access| variable(access) == Some(var)).collect();
            match self.clause_for(candidate, var, &uses) {
                Some(Clause::Reduction(_))
                    if !self.reassociate && program[var].cell_type().is_some_and(|ty| ty.is_floating()) =>
                {
                    advice = Some(var);
                }
                clause => clauses.extend(clause.map(|clause| (var, clause))),
            }
        }
        accesses.retain(|access| variable(access).is_none_or(|var| !clauses.contains_key(&var)));
        let dependence = self.checker.carried(candidate.id, &accesses)?;
        let is_counted = candidate.source.counter.is_some();
        if let Some(dependence) = dependence.as_ref().filter(|_| is_counted) {
            let mut why = self.explain(dependence).label(program.locate(span), "carried by this loop");
            if let Some(var) = advice.filter(|&var| dependence.earlier.named == Some(var)) {
                why = why.note(format!(
                    "--reassociate allows a reduction of `{}`, which changes its rounding",
                    program[var].name
                ));
            }
            return Ok(Err(why));
        }
        if let Some(why) = self.obstacle_in(candidate) {
            return Ok(Err(why));
        }
        let Some(counter) = candidate.source.counter else {
            let why = "it is not a `for` with a counter, a bound and a step in the form that OpenMP needs";
            return Ok(Err(match dependence {
                Some(dependence) => {
                    self.explain(&dependence).label(program.locate(span), "carried by this loop").note(why)
                }
                None => refuse(why),
            }));
        };
        let list = self.checker.list;
        let is_change = |access: &&Access| {
            access.writes && access.named == Some(counter) && access.loops.contains(&candidate.id)
        };
        if list.accesses.iter().filter(is_change).count() > 1 {
            return Ok(Err(refuse("the body changes the loop's counter")));
        }
        let Some(exit) = self.only_exit(candidate).filter(|_| list.loops[candidate.id].has_one_exit) else {
            return Ok(Err(refuse(
                "the loop may be left early, so whether an iteration runs depends on those before it",
            )));
        };
        let needs_result =
            self.liveness.is_live_at(exit, counter) || clauses.values().any(|it| *it == Clause::LastPrivate);
        let may_be_empty = needs_result && !self.always_runs(candidate)?;
        for clause in clauses.values_mut().filter(|clause| may_be_empty && **clause == Clause::LastPrivate) {
            *clause = Clause::FirstAndLastPrivate;
        }
        if self.liveness.is_live_at(exit, counter) && may_be_empty {
            let name = &program[counter].name;
            return Ok(Err(refuse(&format!(
                "`{name}` is used after the loop, and a parallel loop without iterations would not set it"
            ))));
        }
        if let Some(why) = self.breach(candidate, &clauses)? {
            return Ok(Err(why));
        }
        if let Some(why) = self.overlaps.as_ref().and_then(|overlaps| overlaps.in_loops(&[span])) {
            return Ok(Err(why));
        }
        clauses.extend(self.liveness.is_live_at(exit, counter).then_some((counter, Clause::LastPrivate)));
        let directive = format!("omp parallel for{}", self.spell(&clauses));
        Ok(match self.text.before_loop(span, &directive) {
            Ok(insertion) => Ok(Change {
                function: self.function,
                key: span,
                loops: vec![span],
                directive,
                insertions: vec![insertion],
            }),
            Err(why) => Err(refuse(why)),
        })
    }

    /// Why a directive with these clauses would not conform to OpenMP, if so.
    fn breach(
        &mut self,
        candidate: &Candidate,
        clauses: &BTreeMap<VarId, Clause>,
    ) -> Result<Option<Explanation>, OutOfTime> {
        let (program, list, span) = (self.checker.program, self.checker.list, candidate.source.span);
        let has_copy = |var: Option<VarId>| var.is_some_and(|var| clauses.contains_key(&var));
        let in_start = |access: &&Access| span.contains(access.span) && !access.loops.contains(&candidate.id);
        if let Some(access) = list.accesses.iter().filter(in_start).find(|access| has_copy(access.named)) {
            let why =
                format!("the loop's start reads {}, which would be private", self.checker.subject_of(access));
            return Ok(Some(Explanation::new(why).label(program.locate(access.span), "")));
        }
        let mut demands = list.demands.iter().filter(|demand| {
            demand.loops.contains(&candidate.id)
                && has_copy(demand.update.as_ref().and_then(|cell| cell.root()))
        });
        let outcome = self.checker.check_trip_count(candidate.id, span);
        match outcome.and_then(|()| demands.try_for_each(|demand| self.checker.check_demand(demand))) {
            Err(stuck) if stuck.cause == Cause::Timeout => Err(OutOfTime),
            outcome => Ok(outcome.err().map(|stuck| stuck.why)),
        }
    }

    /// The variables that live within one iteration.
    pub fn declared_in(&self, candidate: &Candidate) -> BTreeSet<VarId> {
        let instrs = self.body.instrs().filter(|instr| candidate.source.span.contains(instr.span));
        let declared = instrs
            .filter_map(|instr| if let InstrKind::Declare(var) = instr.kind { Some(var) } else { None });
        let temporaries = self
            .body
            .locals
            .iter()
            .copied()
            .filter(|&var| self.checker.program[var].storage == Storage::Temporary);
        declared.chain(temporaries).collect()
    }

    /// The block that all ways out of a loop lead to.
    pub fn only_exit(&self, candidate: &Candidate) -> Option<BlockId> {
        let targets =
            candidate.natural.blocks.iter().flat_map(|&block| self.body[block].terminator.successors());
        let past_jumps = |mut block: BlockId| {
            for _ in 0..4 {
                if let ([], [next]) =
                    (&self.body[block].instrs[..], &self.body[block].terminator.successors()[..])
                {
                    block = *next;
                }
            }
            block
        };
        let exits: Vec<_> = targets.filter(|&target| !candidate.natural.contains(target)).collect();
        exits.first().copied().filter(|_| exits.iter().map(|&exit| past_jumps(exit)).all_equal())
    }

    /// What keeps a loop from running in any team.
    pub fn obstacle_in(&self, candidate: &Candidate) -> Option<Explanation> {
        let (program, list) = (self.checker.program, self.checker.list);
        let obstacle = list
            .obstacles
            .iter()
            .find(|it| it.loops.contains(&candidate.id))
            .map(|it| (it.what.as_str(), it.span));
        let directive = list.instances.iter().find(|it| it.loops.contains(&candidate.id));
        let (what, span) =
            obstacle.or(directive.map(|it| ("it holds a parallel directive already", it.construct.span)))?;
        Some(
            Explanation::new(what)
                .label(program.locate(span), "here")
                .label(program.locate(candidate.source.span), "in this loop"),
        )
    }

    /// Can a clause give each thread its own copy of a variable with these uses in a stretch of text?
    pub fn can_copy(&self, var: VarId, uses: &[&Access], text: presv_ir::Span) -> bool {
        self.checker.program[var].ty.scalar().is_some()
            && !self.summaries.is_exposed(var)
            && uses.iter().all(|access| access.named == Some(var) && text.contains(access.span))
    }

    fn clause_for(&self, candidate: &Candidate, var: VarId, uses: &[&Access]) -> Option<Clause> {
        if !self.can_copy(var, uses, candidate.source.span) {
            return None;
        }
        let (is_read_first, may_stay_unwritten) = self.before_first_write(candidate, var);
        if is_read_first {
            let Some(Update::Combine(op)) = uses.iter().map(|access| access.update).all_equal_value().ok()?
            else {
                return None;
            };
            return Some(Clause::Reduction(op));
        }
        match self.liveness.is_live_at(self.only_exit(candidate)?, var) {
            false => Some(Clause::Private),
            true => (!may_stay_unwritten).then_some(Clause::LastPrivate),
        }
    }

    /// May an iteration read a scalar before it writes it, and may it end without writing it?
    fn before_first_write(&self, candidate: &Candidate, var: VarId) -> (bool, bool) {
        let reads = |expr: &Expr| {
            let mut found = false;
            expr.for_each_load(&mut |place| found |= place.root() == Some(var));
            found
        };
        let (mut is_read, mut comes_round) = (false, false);
        let (mut seen, mut pending) = (BTreeSet::new(), vec![candidate.natural.header]);
        'blocks: while let Some(block) = pending.pop() {
            if !candidate.natural.contains(block) || !seen.insert(block) {
                continue;
            }
            for instr in &self.body[block].instrs {
                instr.for_each_operand(&mut |operand| is_read |= reads(operand));
                if instr.target() == Some(var) {
                    continue 'blocks;
                }
            }
            is_read |= self.body[block].terminator.operand().is_some_and(reads);
            let successors = self.body[block].terminator.successors();
            comes_round |= successors.contains(&candidate.natural.header);
            pending.extend(successors);
        }
        (is_read, comes_round)
    }

    /// Does every pass through the loop have an iteration?
    fn always_runs(&mut self, candidate: &Candidate) -> Result<bool, OutOfTime> {
        let found = &self.checker.list.loops[candidate.id];
        let Some(repeats_if) = &found.repeats_if else { return Ok(false) };
        let is_empty = [Cond::zero(found.iteration.clone()), Cond::all(repeats_if.iter().cloned()).negated()];
        Ok(self.checker.satisfy(is_empty.iter().chain(&found.context.path))?.is_none())
    }

    fn explain(&self, dependence: &Dependence) -> Explanation {
        let Dependence { earlier, later, is_undecided } = *dependence;
        let (program, subject) =
            (self.checker.program, self.checker.subject_of(if earlier.writes { earlier } else { later }));
        let is_call = self.checker.list.objects[earlier.address.object].kind == ObjectKind::World;
        let (message, first, second) = match (earlier.writes, later.writes) {
            _ if is_call => (
                "calls with effects must keep their order".to_owned(),
                "called in one iteration",
                "and in a later one",
            ),
            (true, false) => (
                format!("a flow dependence on {subject}"),
                "written in one iteration",
                "may be read in a later one",
            ),
            (false, _) => (
                format!("an anti dependence on {subject}"),
                "read in one iteration",
                "may be overwritten in a later one",
            ),
            (true, true) => (
                format!("an output dependence on {subject}"),
                "written in one iteration",
                "may be overwritten in a later one",
            ),
        };
        let mut why = match earlier.span == later.span {
            true => {
                Explanation::new(message).label(program.locate(earlier.span), format!("{first}, {second}"))
            }
            false => Explanation::new(message)
                .label(program.locate(earlier.span), first)
                .label(program.locate(later.span), second),
        };
        why.notes.extend(
            is_undecided.then(|| "their subscripts and bounds were too involved to compare".to_owned()),
        );
        why
    }

    fn spell(&self, clauses: &BTreeMap<VarId, Clause>) -> String {
        let groups = clauses.iter().sorted_by_key(|(_, clause)| **clause).chunk_by(|(_, clause)| **clause);
        let spelled = groups.into_iter().map(|(clause, vars)| {
            let names = vars.map(|(&var, _)| &self.checker.program[var].name).join(", ");
            match clause {
                Clause::Private => format!(" private({names})"),
                Clause::FirstAndLastPrivate => format!(" firstprivate({names}) lastprivate({names})"),
                Clause::LastPrivate => format!(" lastprivate({names})"),
                Clause::Reduction(op) => format!(" reduction({}:{names})", operator(op)),
            }
        });
        spelled.collect()
    }
}

fn operator(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Mul => "*",
        BinaryOp::BitAnd => "&",
        BinaryOp::BitOr => "|",
        BinaryOp::BitXor => "^",
        BinaryOp::And => "&&",
        BinaryOp::Or => "||",
        BinaryOp::Min => "min",
        BinaryOp::Max => "max",
        _ => "+",
    }
}
