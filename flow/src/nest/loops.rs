//! Finds the counter and the range of a natural loop.
//!
//! One pass is run with a symbol for each tracked variable that the loop carries. The counter is
//! one that moves by a constant, and the tests must bound it. Other carried variables get their
//! values as functions of the counter, or are data.

use std::collections::BTreeSet;

use presv_ir::cfg::NaturalLoop;
use presv_ir::{BlockId, Span, VarId};
use presv_logic::affine::{Affine, Atom, Cond, MAX_SIZE, Range, Term};

use super::evaluate::Values;
use super::flow::Point;
use super::walk::{Ending, Walker};
use super::{Branch, CheckKind, Loop, Node, NotAffine};

/// A way out of a loop, with the code since the one before.
struct Test {
    before: Vec<Node>,
    stay: Cond,
    values: Values,
    span: Span,
}

/// One pass through a loop.
struct Pass {
    tests: Vec<Test>,
    /// The code after the last test.
    rest: Vec<Node>,
    at_end: Values,
    exit: BlockId,
}

/// A tracked variable whose value passes from one iteration to the next.
struct Carried {
    var: VarId,
    symbol: Atom,
    initial: Term,
}

impl<'a> Walker<'a> {
    /// Adds a loop to the tree, and gives the block after it.
    pub(super) fn run_loop(
        &mut self,
        natural: &'a NaturalLoop,
        out: &mut Vec<Node>,
    ) -> Result<BlockId, NotAffine> {
        let (depth, demoted) = (self.loops.len() as u32, self.eval.data.len());
        let counter = Atom::Counter(depth);
        let mut carried = self.carried_by(natural, &counter);
        let mut pass = self.pass(natural)?;
        let span = pass.tests[0].span;
        self.eval.span = span;
        let refuse = |what| NotAffine { span, what };

        let is_tested =
            |each: &Carried| pass.tests.iter().any(|test| test.stay.has(&mut |atom| *atom == each.symbol));
        let chosen = carried.iter().enumerate().find_map(|(at, each)| {
            Some((at, pass.step_of(each).filter(|&step| step != 0 && is_tested(each))?))
        });
        let (position, step) = chosen.ok_or(refuse("this loop's counter"))?;
        let Carried { var, symbol, initial: start } = carried.remove(position);
        if start.has(&mut |atom| matches!(atom, Atom::Product(_))) {
            return Err(refuse("this loop's start"));
        }
        if symbol != counter {
            pass.replace(&symbol, &Term::atom(counter.clone())).ok_or(refuse("this loop's counter"))?;
        }
        let mut leftovers = Vec::new();
        for each in carried {
            let passes =
                || Term::atom(counter.clone()).minus(&start).scaled(step.signum().into()).floor(step.abs());
            let value = pass.step_of(&each).filter(|_| start.size() * each.initial.size() <= MAX_SIZE);
            match value.map(|own| each.initial.plus(&passes().scaled(own.into()))) {
                Some(value) if pass.replace(&each.symbol, &value).is_some() => {}
                None if !pass.reads(&each.symbol) => leftovers.push(each),
                _ => _ = self.eval.data.insert(each.var),
            }
        }
        if self.eval.data.len() > demoted && pass.reads_any(|atom| matches!(atom, Atom::Free(_))) {
            return Err(refuse("a variable that this loop carries"));
        }

        let stay = Cond::all(pass.tests.iter().map(|test| test.stay.clone()));
        let (entered, limit) =
            self.limit(&stay, &counter, &start, step).ok_or(refuse("this loop's condition"))?;
        self.flush(out);
        let passed = Range { start, limit, step };
        self.leave(&pass, &counter, &passed, &entered, &leftovers);

        let tests_first = pass.tests.iter().all(|test| test.before.iter().all(is_silent));
        let id = self.fresh_id() as usize;
        let new_loop = |range, body| Node::Loop(Loop { id, counter: var, depth, range, body, span });
        if tests_first {
            // The tests run once before the loop and once after each pass.
            let testing = nested(pass.tests, Vec::new());
            let at = |value: &Term| {
                replaced(testing.clone(), &counter, value).ok_or(refuse("this loop's condition"))
            };
            out.extend(at(&passed.start)?);
            pass.rest.extend(at(&Term::atom(counter.clone()).offset(step.into()))?);
            out.extend(guarded(entered, vec![new_loop(passed, pass.rest)], span));
        } else {
            // The pass that leaves is one of the loop's.
            let (start, further) = (passed.start, passed.limit.offset(step.into()));
            let last = if step > 0 { further.max(start.clone()) } else { further.min(start.clone()) };
            let limit = Term::select(entered, last, start.clone());
            out.push(new_loop(Range { start, limit, step }, nested(pass.tests, pass.rest)));
        }
        Ok(pass.exit)
    }

    /// Gives each carried variable a symbol as its value.
    fn carried_by(&mut self, natural: &NaturalLoop, counter: &Atom) -> Vec<Carried> {
        let instrs = natural.blocks.iter().flat_map(|&block| &self.flow.body[block].instrs);
        let mut assigned: BTreeSet<_> = instrs.filter_map(|instr| instr.target()).collect();
        assigned
            .retain(|&var| self.eval.is_tracked(var) && self.flow.is_live(Point::start(natural.header), var));
        let is_alone = assigned.len() == 1;
        let carry = |var| {
            let symbol = if is_alone { counter.clone() } else { Atom::Free(self.fresh_id()) };
            let initial = self.eval.value_of(var);
            self.eval.values.insert(var, Term::atom(symbol.clone()));
            Carried { var, symbol, initial }
        };
        assigned.into_iter().map(carry).collect()
    }

    fn pass(&mut self, natural: &'a NaturalLoop) -> Result<Pass, NotAffine> {
        let (mut tests, mut exits, mut at) = (Vec::new(), Vec::new(), natural.header);
        let facts = self.eval.facts.len();
        self.loops.push(natural);
        let rest = loop {
            let mut before = Vec::new();
            match self.run(Point::start(at), Some(natural.header), !tests.is_empty(), &mut before)? {
                Ending::Test { stay, next, exit } => {
                    self.eval.learn(&stay);
                    tests.push(Test { before, stay, values: self.eval.values.clone(), span: self.eval.span });
                    exits.push(exit);
                    at = next;
                }
                Ending::Arrived => break before,
                Ending::Returned => return Err(self.eval.refuse("this way out of a loop")),
            }
        };
        self.loops.pop();
        self.eval.facts.truncate(facts);
        exits.dedup();
        if exits.len() > 1 {
            exits = exits.into_iter().map(|exit| self.flow.past_jumps(exit)).collect();
            exits.dedup();
        }
        match exits[..] {
            [exit] => Ok(Pass { tests, rest, at_end: std::mem::take(&mut self.eval.values), exit }),
            _ => Err(self.eval.refuse("a loop without one way out")),
        }
    }

    /// A condition and a limit such that `stay` holds from `start` up to a value exactly when the
    /// condition holds and the value does not pass the limit.
    fn limit(&mut self, stay: &Cond, counter: &Atom, start: &Term, step: i64) -> Option<(Cond, Term)> {
        let sign = step.signum();
        let mut parts = Vec::new();
        for part in stay.conjuncts() {
            let stop = part.as_nonzero().and_then(|form| {
                let (coefficient, rest) = (form.coefficient(counter), form.without(counter));
                (coefficient.abs() == 1 && !rest.mentions(counter))
                    .then(|| rest.scaled((-coefficient).into()))
            });
            parts.push(match (stop, part) {
                // `i != n` is `i < n` if the counter does come to `n`.
                (Some(stop), _) => {
                    let whole = Range { start: start.clone(), limit: Term::Affine(stop.clone()), step };
                    self.eval.require(CheckKind::Exact, whole.contains(&stop));
                    (Cond::TRUE, Some(Term::Affine(stop + -i128::from(sign))))
                }
                // What only gets truer counts at the start alone.
                (_, Cond::AtLeastZero(form)) if slope(form, counter)?.signum() == sign => {
                    (part.replace(counter, start)?, None)
                }
                _ => bound(part, counter, sign)?,
            });
        }
        let (entered, limit) = tightest(parts, sign);
        Some((entered, limit?)).filter(|(_, limit)| limit.size() * start.size() <= MAX_SIZE)
    }

    /// Sets the values that the tracked variables have after the loop.
    fn leave(&mut self, pass: &Pass, counter: &Atom, passed: &Range, entered: &Cond, leftovers: &[Carried]) {
        let live: BTreeSet<VarId> = pass.tests.iter().flat_map(|test| test.values.keys().copied()).collect();
        let final_counter = || Term::select(entered.clone(), passed.exit(), passed.start.clone());
        // Such a variable holds what the last full pass left in it.
        let left_by_last_pass = |each: &Carried| {
            let mut at_end = pass.at_end.get(&each.var)?.clone();
            let is_other = |atom: &Atom| leftovers.iter().any(|other| other.symbol == *atom);
            if keeps_only_invariantly(&at_end, &each.symbol, counter) {
                at_end = map_leaves(&at_end, &each.symbol, &each.initial);
            }
            let ran = Cond::all([entered.clone(), passed.spans(&passed.start)]);
            let last = if passed.step.abs() == 1 {
                passed.limit.clone()
            } else {
                passed.exit().offset((-passed.step).into())
            };
            let value =
                at_end.replace(counter, &last).filter(|value| !value.has(&mut |atom| is_other(atom)))?;
            Some(Term::select(ran, value, each.initial.clone()))
        };
        for var in live {
            if !self.flow.is_live(Point::start(pass.exit), var) {
                continue;
            }
            let at =
                |test: &Test| test.values.get(&var).cloned().unwrap_or_else(|| Term::atom(Atom::Param(var)));
            let mut tests = pass.tests.iter().rev();
            let last = tests.next().map(at);
            let mut value = last
                .map(|last| tests.fold(last, |later, test| Term::select(test.stay.clone(), later, at(test))));
            if value.as_ref().is_some_and(|value| value.has(&mut |atom| atom == counter)) {
                value = value.and_then(|value| value.replace(counter, &final_counter()));
            }
            for each in leftovers {
                if value.as_ref().is_some_and(|value| value.has(&mut |atom| *atom == each.symbol)) {
                    value = value.and_then(|value| value.replace(&each.symbol, &left_by_last_pass(each)?));
                }
            }
            self.settle(var, value);
        }
    }
}

impl Pass {
    /// What one pass adds to a variable, if that is a constant.
    fn step_of(&self, carried: &Carried) -> Option<i64> {
        let change = self.at_end.get(&carried.var)?.as_affine()? - &carried.symbol.clone().into();
        i32::try_from(change.as_constant()?).ok().map(i64::from)
    }

    fn replace(&mut self, symbol: &Atom, value: &Term) -> Option<()> {
        self.rest = replaced(std::mem::take(&mut self.rest), symbol, value)?;
        for test in &mut self.tests {
            test.before = replaced(std::mem::take(&mut test.before), symbol, value)?;
            test.stay = test.stay.replace(symbol, value)?;
        }
        let all_values = self.tests.iter_mut().map(|test| &mut test.values).chain([&mut self.at_end]);
        all_values
            .flat_map(Values::values_mut)
            .try_for_each(|term| term.replace(symbol, value).map(|new| *term = new))
    }

    fn reads(&mut self, symbol: &Atom) -> bool {
        self.reads_any(|atom| atom == symbol)
    }

    /// Does the code of the pass use an atom that passes the test?
    fn reads_any(&mut self, test: impl Fn(&Atom) -> bool) -> bool {
        let (mut in_term, mut in_condition) =
            (false, self.tests.iter().any(|each| each.stay.has(&mut &test)));
        for node in self.tests.iter_mut().flat_map(|each| &mut each.before).chain(&mut self.rest) {
            node.rewrite(&mut |term| in_term |= term.has(&mut &test), &mut |condition| {
                in_condition |= condition.has(&mut &test)
            });
        }
        in_term || in_condition
    }
}

/// Is `symbol` in `term` only as a whole arm of choices that are the same in every pass?
fn keeps_only_invariantly(term: &Term, symbol: &Atom, counter: &Atom) -> bool {
    match term {
        _ if !term.has(&mut |atom| atom == symbol) => true,
        Term::Select(parts) => {
            !parts.0.has(&mut |atom| atom == symbol || atom == counter)
                && [&parts.1, &parts.2].iter().all(|arm| keeps_only_invariantly(arm, symbol, counter))
        }
        _ => *term == Term::atom(symbol.clone()),
    }
}

fn map_leaves(term: &Term, symbol: &Atom, value: &Term) -> Term {
    match term {
        Term::Select(parts) => Term::select(
            parts.0.clone(),
            map_leaves(&parts.1, symbol, value),
            map_leaves(&parts.2, symbol, value),
        ),
        _ if *term == Term::atom(symbol.clone()) => value.clone(),
        _ => term.clone(),
    }
}

/// The coefficient of a counter that stands in no floor.
fn slope(form: &Affine, counter: &Atom) -> Option<i64> {
    (!form.without(counter).mentions(counter)).then(|| form.coefficient(counter))
}

/// The same as `condition`, as a condition without the counter and a limit that it must not pass.
fn bound(condition: &Cond, counter: &Atom, sign: i64) -> Option<(Cond, Option<Term>)> {
    let bounds =
        |parts: &[Cond]| parts.iter().map(|part| bound(part, counter, sign)).collect::<Option<Vec<_>>>();
    match condition {
        _ if !condition.has(&mut |atom| atom == counter) => Some((condition.clone(), None)),
        Cond::Zero(_) => None,
        Cond::AtLeastZero(form) => {
            let slope = slope(form, counter).filter(|slope| slope.signum() == -sign)?;
            Some((
                Cond::TRUE,
                Some(Term::Affine(form.without(counter).floor(slope.abs()).scaled(sign.into()))),
            ))
        }
        Cond::All(parts) => Some(tightest(bounds(parts)?, sign)),
        Cond::Any(parts) => {
            let mut parts = bounds(parts)?.into_iter();
            let (mut holds, mut limit) = parts.next().and_then(|(holds, limit)| Some((holds, limit?)))?;
            for (other_holds, other) in parts {
                let other = other.filter(|other| other.size() + limit.size() <= MAX_SIZE)?;
                if other_holds == holds.negated() {
                    (holds, limit) = (Cond::TRUE, Term::select(holds, limit, other));
                    continue;
                }
                let loosest = if sign > 0 {
                    limit.clone().max(other.clone())
                } else {
                    limit.clone().min(other.clone())
                };
                limit = Term::select(holds.clone(), Term::select(other_holds.clone(), loosest, limit), other);
                holds = Cond::any([holds, other_holds]);
            }
            Some((holds, Some(limit)))
        }
    }
}

fn tightest(parts: Vec<(Cond, Option<Term>)>, sign: i64) -> (Cond, Option<Term>) {
    let (conditions, limits): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    (Cond::all(conditions), limits.into_iter().flatten().reduce(if sign > 0 { Term::min } else { Term::max }))
}

/// Does it only work on tracked variables?
fn is_silent(node: &Node) -> bool {
    let mut silent = true;
    node.walk(&mut |node| silent &= matches!(node, Node::Check(_) | Node::If(_)));
    silent
}

/// The code of a pass, each part under the tests before it.
fn nested(tests: Vec<Test>, rest: Vec<Node>) -> Vec<Node> {
    tests.into_iter().rev().fold(rest, |inner, Test { mut before, stay, span, .. }| {
        before.extend(guarded(stay, inner, span));
        before
    })
}

fn guarded(condition: Cond, then: Vec<Node>, span: Span) -> Vec<Node> {
    if condition == Cond::TRUE || then.is_empty() {
        return then;
    }
    vec![Node::If(Branch { condition, then, otherwise: Vec::new(), span })]
}

fn replaced(mut nodes: Vec<Node>, symbol: &Atom, value: &Term) -> Option<Vec<Node>> {
    let (mut terms_fit, mut conditions_fit) = (true, true);
    for node in &mut nodes {
        node.rewrite(
            &mut |term| terms_fit &= term.replace(symbol, value).map(|new| *term = new).is_some(),
            &mut |condition| {
                conditions_fit &= condition.replace(symbol, value).map(|new| *condition = new).is_some()
            },
        );
    }
    (terms_fit && conditions_fit).then_some(nodes)
}
