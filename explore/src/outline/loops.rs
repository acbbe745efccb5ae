//! Decides how the units of each OpenMP construct are given to threads.
//!
//! A loop whose iterations neither synchronise nor depend on the thread that runs them has one
//! result under every assignment, unless two of them conflict. One thread then runs all of it and
//! looks for such a pair, which takes linear time. A loop in doubt is shared out in every way.

use std::collections::BTreeSet;

use presv_ir::{
    BinaryOp, Construct, ConstructId, ConstructKind, Dealing, ExprKind, FunctionId, InstrKind, Marker,
    Reduction, VarId,
};
use rustc_hash::FxHashSet;

use super::{Home, LineKind, Merging, Outline, Pc, Sharing};

pub(super) fn classify(outline: &mut Outline) {
    let plain = plain_functions(outline);
    let is_ordered = |pc: Pc| matches!(outline.line(pc).marker(), Some(Marker::Enter(id)) if outline.construct(pc, id).0.kind == ConstructKind::Ordered);
    let ordered: Vec<Pc> = (0..outline.lines.len() as Pc).filter(|&pc| is_ordered(pc)).collect();
    let is_loop = |pc, id| matches!(outline.construct(pc, id).0.kind, ConstructKind::For { .. });
    let orphaned = ordered.iter().any(|&pc| !outline.around(pc).any(|id| is_loop(pc, id)));
    for function in outline.program.defined_functions() {
        for (index, construct) in outline.constructs(function).iter().enumerate() {
            let subject = Loop::new(outline, function, ConstructId::new(index));
            let copies_both_ways = subject.copies_both_ways();
            if !matches!(
                construct.kind,
                ConstructKind::For { .. } | ConstructKind::Simd { .. } | ConstructKind::Ivdep
            ) {
                let shape = &mut outline.routines[function.index()].shapes[index];
                shape.copies_both_ways = copies_both_ways;
                if outline.every_choice && shape.units.len() > 1 {
                    shape.sharing = Sharing::Free(Sharing::ANY);
                }
                continue;
            }
            let calls = subject.body.iter().any(|&pc| outline.line(pc).is_call());
            let ordered = (orphaned && calls) || ordered.iter().any(|pc| subject.body.contains(pc));
            let (body, is_plain) = (|| subject.body.iter().copied(), |pc| is_plain(outline, pc, &plain));
            let (mut sharing, steering) =
                (subject.sharing(body().all(is_plain), ordered), subject.steering());
            let is_free = matches!(sharing, Sharing::Free(_))
                || (sharing == Sharing::OneByOne && !outline.every_choice);
            let only_merges =
                is_free && subject.is_whole_region() && outline.only_merges(subject.id, body(), is_plain);
            if only_merges && outline.merging == Merging::On {
                sharing = subject.sharing(true, ordered);
            }
            let independent = sharing == Sharing::Independent;
            let of_team = matches!(construct.kind, ConstructKind::For { .. });
            let region =
                subject.shape().parent.filter(|_| independent && of_team && subject.is_whole_region());
            let shapes = &mut outline.routines[function.index()].shapes;
            (shapes[index].sharing, shapes[index].ordered) = (sharing, ordered && !independent);
            shapes[index].steering = steering;
            shapes[index].is_chunked =
                matches!(construct.dealing(), Some(Dealing::Chunks(2..) | Dealing::AtLeast(2..)));
            shapes[index].copies_both_ways = copies_both_ways;
            shapes[index].only_merges = only_merges;
            if let Some(region) = region {
                shapes[region.index()].only_merges = only_merges;
                (shapes[index].sole_loop, shapes[region.index()].sole_loop) = (true, true);
            }
        }
    }
}

/// By function: does it do the same on every thread, without synchronising?
fn plain_functions(outline: &Outline) -> Vec<bool> {
    let mut plain: Vec<_> = (outline.program.functions.iter().zip(&outline.builtins))
        .map(|(function, builtin)| {
            function.body.is_some() || builtin.is_some_and(|known| known.ignores_threads())
        })
        .collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for pc in 0..outline.lines.len() as Pc {
            let function = outline.line(pc).function.index();
            if plain[function] && !is_plain(outline, pc, &plain) {
                (plain[function], changed) = (false, true);
            }
        }
    }
    plain
}

fn is_plain(outline: &Outline, pc: Pc, plain: &[bool]) -> bool {
    let line = outline.line(pc);
    match line.marker() {
        Some(marker) => marker.construct().is_some_and(|id| {
            matches!(outline.construct(pc, id).0.kind, ConstructKind::Simd { .. } | ConstructKind::Ivdep)
        }),
        None => !line.is_call() || line.callee().is_some_and(|callee| plain[callee.index()]),
    }
}

struct Loop<'a, 'p> {
    outline: &'a Outline<'p>,
    function: FunctionId,
    id: ConstructId,
    construct: &'p Construct,
    /// The lines between its `Begin` and its `End`.
    body: FxHashSet<Pc>,
}

impl<'a, 'p> Loop<'a, 'p> {
    fn new(outline: &'a Outline<'p>, function: FunctionId, id: ConstructId) -> Self {
        let mut body = FxHashSet::default();
        if let Some(&(begin, end)) = outline.routine(function).shapes[id.index()].units.first() {
            let mut pending = vec![begin + 1];
            while let Some(pc) = pending.pop() {
                if pc != end && body.insert(pc) {
                    pending.extend(outline.successors(pc));
                }
            }
        }
        Loop { outline, function, id, construct: &outline.constructs(function)[id.index()], body }
    }

    fn shape(&self) -> &super::Shape {
        &self.outline.routine(self.function).shapes[self.id.index()]
    }

    /// The lines of the construct, less those of its first unit.
    fn head(&self) -> impl Iterator<Item = Pc> {
        let inside = |&pc: &Pc| !self.body.contains(&pc) && self.outline.around(pc).any(|id| id == self.id);
        self.outline.routine(self.function).lines.clone().filter(inside)
    }

    fn copies_both_ways(&self) -> bool {
        self.construct.last_private.iter().any(|&(copy, original)| {
            self.head().map(|pc| self.outline.line(pc)).filter(|line| line.target() == Some(copy)).any(
                |line| {
                    let mut reads = false;
                    line.for_each_use(self.outline.program, &mut |var| reads |= var == original);
                    reads
                },
            )
        })
    }

    /// The variables that are written on a way from the end of one iteration to the start of the next.
    fn steering(&self) -> Vec<VarId> {
        let Some(&(begin, end)) = self.shape().units.first() else { return Vec::new() };
        let leave = Some(Marker::Leave(self.id));
        let reached_from = |start: Pc| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(pc) = pending.pop() {
                if seen.insert(pc) && pc != begin && self.outline.line(pc).marker() != leave {
                    pending.extend(self.outline.successors(pc));
                }
            }
            seen
        };
        let written =
            reached_from(end).into_iter().filter_map(|pc| Some((pc, self.outline.line(pc).target()?)));
        written.filter(|&(pc, _)| reached_from(pc).contains(&begin)).map(|(_, var)| var).collect()
    }

    fn sharing(&self, is_plain: bool, ordered: bool) -> Sharing {
        let independent = is_plain
            && self.construct.reductions.iter().all(|reduction| self.only_updates(reduction))
            && self.carries_no_register();
        let ConstructKind::For { schedule, nowait } = &self.construct.kind else {
            return if independent && self.private_arrays_are_fresh() {
                Sharing::Independent
            } else {
                Sharing::Unknown
            };
        };
        let loops: Vec<_> = (self.outline.constructs(self.function).iter())
            .filter_map(
                |other| if let ConstructKind::For { nowait, .. } = other.kind { Some(nowait) } else { None },
            )
            .collect();
        // Static loops that overlap in time may rely on giving each iteration to the same thread.
        let overlaps = !self.is_whole_region() && (loops.contains(&true) || self.shape().level == 0);
        // And in a team of a stated size, some iterations never run together.
        let is_sized = |id| {
            let region = self.outline.construct(self.shape().enter, id).0;
            region.team_size.is_some() || matches!(region.kind, ConstructKind::Parallel { threads: Some(_) })
        };
        let overlaps = overlaps || self.outline.around(self.shape().enter).any(is_sized);
        let independent = independent
            && self.is_alike_on_all_threads()
            && (!nowait || self.construct.reductions.is_empty() || self.is_whole_region());
        let every_choice = self.outline.every_choice;
        let monotonic = ordered
            || self.construct.ordered
            || schedule.as_ref().is_some_and(|it| it.starts_with("monotonic:"));
        let (dealing, units) = (self.construct.dealing().unwrap_or(Dealing::Unknown), |size| {
            u32::try_from(size).unwrap_or(u32::MAX)
        });
        match dealing {
            Dealing::Blocks | Dealing::RoundRobin(1) if independent && !overlaps => Sharing::Independent,
            Dealing::Blocks => Sharing::Blocks,
            Dealing::RoundRobin(size) => Sharing::RoundRobin(units(size)),
            Dealing::Unknown => Sharing::Unknown,
            Dealing::Chunks(size @ 2..) | Dealing::AtLeast(size @ 2..) if !every_choice => {
                Sharing::Chunks(units(size))
            }
            _ if independent => Sharing::Independent,
            _ if !every_choice => Sharing::OneByOne,
            Dealing::Chunks(size) => Sharing::dynamic(units(size), monotonic),
            Dealing::AtLeast(size) => Sharing::at_least(units(size), monotonic),
        }
    }

    /// Is each mention of the variable an update `v = v op e`, so that the order does not matter?
    fn only_updates(&self, &Reduction { var, op }: &Reduction) -> bool {
        let program = self.outline.program;
        self.body.iter().all(|&pc| {
            let line = self.outline.line(pc);
            let mut mentions = 0;
            line.for_each_variable(program, &mut |other| mentions += usize::from(other == var));
            let updates = matches!(line.kind, LineKind::Instr(InstrKind::Assign { place, value })
                if place.as_var() == Some(var) && matches!(&value.kind, ExprKind::Binary(used, left, right)
                    if (*used == op && right.as_var() == Some(var))
                        || ((*used == op || (op, *used) == (BinaryOp::Add, BinaryOp::Sub)) && left.as_var() == Some(var))));
            let hidden = program[var].is_static() && line.callee().is_some_and(|id| program[id].body.is_some());
            !hidden && (mentions == 0 || (mentions == 2 && updates && !matches!(op, BinaryOp::And | BinaryOp::Or)))
        })
    }

    /// Does no iteration leave a value in a register for a later one, or for the code after the loop?
    fn carries_no_register(&self) -> bool {
        let Some(&(begin, end)) = self.shape().units.first() else { return false };
        // The last value of a `lastprivate` copy that every iteration sets is the same under any schedule.
        let is_set_anew = |var| {
            self.outline.every_choice
                && self.construct.last_private.iter().any(|&(copy, _)| copy == var)
                && !self.outline.is_live(begin + 1, var)
        };
        let reduced = |var| self.construct.reductions.iter().any(|reduction| reduction.var == var);
        let mut written = self.body.iter().filter_map(|&pc| self.outline.line(pc).target());
        written.all(|var| reduced(var) || is_set_anew(var) || !self.outline.is_live(end, var))
    }

    fn declares(&self, var: VarId) -> bool {
        self.body.iter().any(
            |&pc| matches!(self.outline.line(pc).kind, LineKind::Instr(InstrKind::Declare(v)) if *v == var),
        )
    }

    fn variables(&self, lines: impl Iterator<Item = Pc>) -> FxHashSet<VarId> {
        let mut variables = FxHashSet::default();
        lines.for_each(|pc| {
            self.outline.line(pc).for_each_variable(self.outline.program, &mut |var| variables.extend([var]))
        });
        variables
    }

    /// Is each private variable that is no register declared anew by the iterations that write it?
    fn private_arrays_are_fresh(&self) -> bool {
        self.variables(self.body.iter().copied()).into_iter().all(|var| {
            !self.construct.private.contains(&var) || self.outline.is_register(var) || self.declares(var)
        })
    }

    /// Does the loop read nothing that may differ from one thread to the next?
    fn is_alike_on_all_threads(&self) -> bool {
        let (outline, shape) = (self.outline, self.shape());
        let lines = outline
            .routine(self.function)
            .lines
            .clone()
            .filter(|&pc| outline.around(pc).any(|id| id == self.id));
        let whole_region = self.is_whole_region();
        self.variables(lines).into_iter().all(|var| match outline.homes[var.index()] {
            Home::Static => true,
            Home::Shared { level } if level < shape.level => true,
            _ if outline.is_register(var) => whole_region || !outline.is_live(shape.enter, var),
            _ => self.declares(var),
        })
    }

    /// Is it all that its parallel region holds, but for assignments that every thread makes alike?
    fn is_whole_region(&self) -> bool {
        let (outline, shape) = (self.outline, self.shape());
        let Some(region) = shape.parent else { return false };
        let own = |pc: &Pc| outline.around(*pc).take_while(|&id| id != self.id).any(|id| id == region);
        matches!(outline.construct(shape.enter, region).0.kind, ConstructKind::Parallel { .. })
            && outline.routine(self.function).lines.clone().filter(own).all(|pc| {
                let line = outline.line(pc);
                let mut takes_address = false;
                line.for_each_expr(&mut |expr| takes_address |= matches!(expr.kind, ExprKind::Address(_)));
                !takes_address
                    && !line.is_call()
                    && !matches!(line.kind, LineKind::Branch { .. })
                    && line.marker().is_none_or(|marker| marker.construct() == Some(region))
            })
    }
}
