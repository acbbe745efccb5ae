//! Says why there is no proof, at the source lines and at the smallest sizes.

use itertools::Itertools;
use presv_flow::nest::{CheckKind, Store};
use presv_ir::{Explanation, Location, Program, Side, Span};
use presv_logic::affine::{Affine, Atom, Cond};
use presv_logic::sets::{Limit, Point, Polyhedron, Solver};
use presv_proof::affine::{AccessEvent, Failure, Fault, IterationSpace, Origins, Prover, Stop};
use presv_proof::problem::{Cause, Problem, Stuck};

use super::hints;

pub(super) struct Explainer<'a> {
    pub problem: &'a Problem,
    pub solver: &'a Solver,
    /// What tells the copies that run an instance of the original.
    pub guess: Option<(&'a Prover<'a>, &'a Origins)>,
}

impl Explainer<'_> {
    pub fn stuck(&self, stop: Stop) -> Stuck {
        let function = self.at(Side::Transformed, self.problem.kernels.transformed.function().span);
        match stop {
            Stop::Limit(Limit::Deadline) => Stuck::timeout(),
            Stop::Limit(Limit::Size) => Stuck::new(
                Cause::OutOfScope,
                Explanation::new("the sets of iterations grew too large").label(function, "in this function"),
            ),
            Stop::Scope(side, span, reason) => Stuck::new(
                Cause::OutOfScope,
                Explanation::new(reason).label(self.at(side, span), "the affine prover stops here"),
            ),
            Stop::Failed(failure) => self.failure(&failure),
        }
    }

    fn failure(&self, Failure { fault, regions }: &Failure) -> Stuck {
        const BUDGET: u64 = 30_000;
        let mut points =
            self.solver.within_budget(BUDGET, || hints::smallest(self.solver, regions)).unwrap_or_default();
        if points.is_empty() {
            points.extend(regions.iter().filter_map(|region| self.solver.sample(&[region]).ok()?));
        }
        let cause = match fault {
            Fault::Check(Side::Original, ..) | Fault::Unwritten(_) => Cause::OutOfScope,
            _ => Cause::Mismatch,
        };
        let point = points.first().cloned().unwrap_or_default();
        let mut why = self.describe(fault, &point);
        let sizes = hints::hint(self.problem, &point).scalars.into_iter();
        let sizes = sizes
            .map(|(var, _)| {
                format!("{} = {}", self.program(Side::Original)[var].name, point.get(&Atom::Param(var)))
            })
            .join(", ");
        if !sizes.is_empty() {
            why.message += &format!(" when {sizes}");
        }
        let hints = points
            .iter()
            .map(|point| hints::hint(self.problem, point))
            .unique_by(|hint| hint.scalars.clone());
        Stuck { cause, why, hints: hints.collect() }
    }

    fn describe(&self, fault: &Fault, point: &Point) -> Explanation {
        let say = |message: String| Explanation::new(message);
        let (cell, place) =
            (|event| self.cell(event, point), |event: &AccessEvent| self.at(event.side, event.span));
        let verb = |event: &AccessEvent| if event.writes { "written" } else { "read" };
        let when = |event: &AccessEvent| {
            if event.counters.is_empty() {
                String::new()
            } else {
                format!(" at {}", self.iteration(event, point))
            }
        };
        let labelled = |why: Explanation, event: &AccessEvent| {
            why.label(place(event), format!("{}{}", verb(event), when(event)))
        };
        let copy = |span| self.at(Side::Transformed, span);
        match fault {
            Fault::Check(side, kind, span) => {
                let (message, label) = match kind {
                    CheckKind::Exact | CheckKind::Assumed => (
                        "an index wraps around, or a counter misses its bound,",
                        "this is not the whole number that it looks like",
                    ),
                    CheckKind::Overflow | CheckKind::Cancelling | CheckKind::Subscript(_) => {
                        ("signed arithmetic may overflow where the original's does not", "this overflows")
                    }
                    CheckKind::Precondition => {
                        ("a precondition that the original does not have may fail", "stated here")
                    }
                    CheckKind::Extent => ("an array has a negative extent", "declared here"),
                };
                say(message.into()).label(self.at(*side, *span), label)
            }
            Fault::Extents(var) => {
                let variable = &self.program(Side::Transformed)[*var];
                say(format!("the rows of `{}` have another length than the original's", variable.name))
                    .label(copy(variable.span), "declared here")
            }
            Fault::OutOfBounds(event) => {
                labelled(say(format!("{} may be out of bounds", cell(event))), event)
            }
            Fault::Trap(span) => say("an operation that the original does not make may trap".into())
                .label(copy(*span), "in this statement"),
            Fault::Unwritten(event) => {
                say(format!("{} may be used before it is written", cell(event))).label(place(event), "here")
            }
            Fault::Stray(event) => {
                say(format!("a write to {} matches no instance of the original's statements", cell(event)))
                    .label(place(event), format!("this runs{}", when(event)))
            }
            Fault::Reversed(source, sink) => {
                let mut why = say(format!("a dependence on {} is reversed", cell(source)));
                for (event, text) in [(sink, "runs first"), (source, "runs later")] {
                    why = self.runners(event, point).into_iter().take(1).fold(why, |why, (at, counters)| {
                        why.label(at, format!("{text}{counters}, as the original's instance{}", when(event)))
                    });
                }
                why.label(
                    place(source),
                    format!("the original has it {}{} first", verb(source), when(source)),
                )
                .label(place(sink), format!("and then {}{}", verb(sink), when(sink)))
            }
            Fault::Repeated(event) => {
                let why = say(format!("an instance that writes {} runs twice", cell(event)));
                let why = self
                    .runners(event, point)
                    .into_iter()
                    .fold(why, |why, (at, counters)| why.label(at, format!("runs it{counters}")));
                why.label(place(event), format!("the original runs this once{}", when(event)))
            }
            Fault::Missing(event) => say(format!("an instance that writes {} never runs", cell(event)))
                .label(place(event), format!("the original runs this{}", when(event))),
            Fault::Unrolled(main, rest) => {
                say("an unrolled loop does not do what its remainder loop does".into())
                    .label(copy(*main), "one pass of this loop")
                    .label(copy(*rest), "should equal several passes of this one")
            }
            Fault::Values(original, transformed) => say(format!(
                "{} may not get the value that the original gives {}",
                cell(transformed),
                cell(original)
            ))
            .label(place(transformed), format!("this{}", when(transformed)))
            .label(place(original), format!("should compute what this does{}", when(original))),
        }
    }

    /// Up to two copies that run an instance of the original, each with its counters as a phrase.
    fn runners(&self, instance: &AccessEvent, point: &Point) -> Vec<(Location, String)> {
        const BUDGET: u64 = 20_000;
        let (Some((prover, origins)), mut found) = (self.guess, Vec::new()) else { return Vec::new() };
        let sizes = |atom: &Atom| matches!(atom, Atom::Param(_)).then(|| Affine::from(point.get(atom)));
        let values: Vec<_> =
            instance.counters.iter().map(|(_, form)| form.evaluate(&point.values()).unwrap_or(0)).collect();
        let mut search = || {
            for (space, copy) in
                IterationSpace::statements(&prover.sides.nests.transformed, Side::Transformed)
            {
                for origin in
                    origins[copy.id].iter().filter(|origin| Some(origin.statement) == instance.statement)
                {
                    let equations =
                        origin.instance.iter().zip(&values).map(|((form, denominator), value)| {
                            Cond::zero(form.clone() + -value * i128::from(*denominator))
                        });
                    let mut wanted = Cond::all(equations.chain([space.domain().clone()])).substitute(&sizes);
                    while found.len() < 2 {
                        let Some(iteration) =
                            self.solver.find_case(&wanted, &[], &mut |case: &Polyhedron| {
                                self.solver.sample(&[case])
                            })?
                        else {
                            break;
                        };
                        let event = AccessEvent::new(&space, &copy.target, true, None);
                        let counters = if space.loops.is_empty() {
                            String::new()
                        } else {
                            format!(" at {}", self.iteration(&event, &iteration))
                        };
                        found.push((self.at(Side::Transformed, copy.span), counters));
                        let same = event.counters.iter().map(|(_, form)| {
                            Cond::zero(form.clone() + -form.evaluate(&iteration.values()).unwrap_or(0))
                        });
                        wanted = Cond::all([wanted, Cond::all(same).negated()]);
                    }
                }
            }
            Ok::<_, Limit>(())
        };
        // What it has found by then is worth showing.
        let _ = self.solver.within_budget(BUDGET, &mut search);
        found
    }

    fn cell(&self, event: &AccessEvent, point: &Point) -> String {
        let Store::Var(var) = event.store else {
            return if event.store == Store::Result { "the result" } else { "a condition" }.into();
        };
        let variable = &self.program(event.side)[var];
        let values =
            event.subscripts.iter().map(|subscript| subscript.evaluate(&point.values()).unwrap_or(0));
        let rank = variable.ty.extents().len();
        match event.subscripts.len() > rank && rank > 0 && variable.storage != presv_ir::Storage::Local {
            true => format!("`{}` in row and column ({})", variable.name, values.format(", ")),
            false => format!(
                "`{}{}`",
                variable.name,
                values
                    .skip(event.subscripts.len().saturating_sub(rank))
                    .map(|value| format!("[{value}]"))
                    .join("")
            ),
        }
    }

    fn iteration(&self, event: &AccessEvent, point: &Point) -> String {
        let counter = |(var, form): &(_, Affine)| {
            let variable: &presv_ir::Variable = &self.program(event.side)[*var];
            format!("{} = {}", variable.name, form.evaluate(&point.values()).unwrap_or(0))
        };
        format!("({})", event.counters.iter().map(counter).join(", "))
    }

    fn at(&self, side: Side, span: Span) -> Location {
        self.program(side).locate(span)
    }

    fn program(&self, side: Side) -> &Program {
        self.problem.kernels.of(side).program()
    }
}
