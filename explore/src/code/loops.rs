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

use super::{Code, Grouping, Home, LineKind, Pc, Sharing};

pub(super) fn classify(code: &mut Code) {
    let plain = plain_functions(code);
    let is_ordered = |pc: Pc| matches!(code.line(pc).marker(), Some(Marker::Enter(id)) if code.construct(pc, id).0.kind == ConstructKind::Ordered);
    let ordered: Vec<Pc> = (0..code.lines.len() as Pc).filter(|&pc| is_ordered(pc)).collect();
    let is_loop = |pc, id| matches!(code.construct(pc, id).0.kind, ConstructKind::For { .. });
    let orphaned = ordered.iter().any(|&pc| !code.around(pc).any(|id| is_loop(pc, id)));
    for function in code.program.defined_functions() {
        for (index, construct) in code.constructs(function).iter().enumerate() {
            let subject = Loop::new(code, function, ConstructId::new(index));
            let copies_both_ways = subject.copies_both_ways();
            if !matches!(
                construct.kind,
                ConstructKind::For { .. } | ConstructKind::Simd { .. } | ConstructKind::Ivdep
            ) {
                let shape = &mut code.routines[function.index()].shapes[index];
                shape.copies_both_ways = copies_both_ways;
                if code.every_choice && shape.units.len() > 1 {
                    shape.sharing = Sharing::Free(Sharing::ANY);
                }
                continue;
            }
            let calls = subject.body.iter().any(|&pc| code.line(pc).is_call());
            let ordered = (orphaned && calls) || ordered.iter().any(|pc| subject.body.contains(pc));
            let ((sharing, grouping), steering) = (subject.sharing(&plain, ordered), subject.steering());
            let independent = sharing == Sharing::Independent;
            let of_team = matches!(construct.kind, ConstructKind::For { .. });
            let region =
                subject.shape().parent.filter(|_| independent && of_team && subject.is_whole_region());
            let shapes = &mut code.routines[function.index()].shapes;
            (shapes[index].sharing, shapes[index].ordered) = (sharing, ordered && !independent);
            (shapes[index].grouping, shapes[index].steering) = (grouping, steering);
            shapes[index].copies_both_ways = copies_both_ways;
            if let Some(region) = region {
                (shapes[index].sole_loop, shapes[region.index()].sole_loop) = (true, true);
            }
        }
    }
}

/// By function: does it do the same on every thread, without synchronising?
fn plain_functions(code: &Code) -> Vec<bool> {
    let mut plain: Vec<_> = (code.program.functions.iter().zip(&code.builtins))
        .map(|(function, builtin)| {
            function.body.is_some() || builtin.is_some_and(|known| known.ignores_threads())
        })
        .collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for pc in 0..code.lines.len() as Pc {
            let function = code.line(pc).function.index();
            if plain[function] && !is_plain(code, pc, &plain) {
                (plain[function], changed) = (false, true);
            }
        }
    }
    plain
}

fn is_plain(code: &Code, pc: Pc, plain: &[bool]) -> bool {
    let line = code.line(pc);
    match line.marker() {
        Some(marker) => marker.construct().is_some_and(|id| {
            matches!(code.construct(pc, id).0.kind, ConstructKind::Simd { .. } | ConstructKind::Ivdep)
        }),
        None => !line.is_call() || line.callee().is_some_and(|callee| plain[callee.index()]),
    }
}

struct Loop<'a, 'p> {
    code: &'a Code<'p>,
    function: FunctionId,
    id: ConstructId,
    construct: &'p Construct,
    /// The lines between its `Begin` and its `End`.
    body: FxHashSet<Pc>,
}

impl<'a, 'p> Loop<'a, 'p> {
    fn new(code: &'a Code<'p>, function: FunctionId, id: ConstructId) -> Self {
        let mut body = FxHashSet::default();
        if let Some(&(begin, end)) = code.routine(function).shapes[id.index()].units.first() {
            let mut pending = vec![begin + 1];
            while let Some(pc) = pending.pop() {
                if pc != end && body.insert(pc) {
                    pending.extend(code.successors(pc));
                }
            }
        }
        Loop { code, function, id, construct: &code.constructs(function)[id.index()], body }
    }

    fn shape(&self) -> &super::Shape {
        &self.code.routine(self.function).shapes[self.id.index()]
    }

    /// The lines of the construct, less those of its first unit.
    fn head(&self) -> impl Iterator<Item = Pc> {
        let inside = |&pc: &Pc| !self.body.contains(&pc) && self.code.around(pc).any(|id| id == self.id);
        self.code.routine(self.function).lines.clone().filter(inside)
    }

    fn copies_both_ways(&self) -> bool {
        self.construct.last_private.iter().any(|&(copy, original)| {
            self.head().map(|pc| self.code.line(pc)).filter(|line| line.target() == Some(copy)).any(|line| {
                let mut reads = false;
                line.for_each_use(self.code.program, &mut |var| reads |= var == original);
                reads
            })
        })
    }

    /// The variables that are written on a way from the end of one iteration to the start of the next.
    fn steering(&self) -> Vec<VarId> {
        let Some(&(begin, end)) = self.shape().units.first() else { return Vec::new() };
        let leave = Some(Marker::Leave(self.id));
        let reached_from = |start: Pc| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(pc) = pending.pop() {
                if seen.insert(pc) && pc != begin && self.code.line(pc).marker() != leave {
                    pending.extend(self.code.successors(pc));
                }
            }
            seen
        };
        let written = reached_from(end).into_iter().filter_map(|pc| Some((pc, self.code.line(pc).target()?)));
        written.filter(|&(pc, _)| reached_from(pc).contains(&begin)).map(|(_, var)| var).collect()
    }

    fn sharing(&self, plain: &[bool], ordered: bool) -> (Sharing, Grouping) {
        let independent = self.body.iter().all(|&pc| is_plain(self.code, pc, plain))
            && self.construct.reductions.iter().all(|reduction| self.only_updates(reduction))
            && self.carries_no_register();
        let ConstructKind::For { schedule, nowait } = &self.construct.kind else {
            return if independent && self.private_arrays_are_fresh() {
                (Sharing::Independent, Grouping::None)
            } else {
                (Sharing::Unknown, Grouping::None)
            };
        };
        let loops: Vec<_> = (self.code.constructs(self.function).iter())
            .filter_map(
                |other| if let ConstructKind::For { nowait, .. } = other.kind { Some(nowait) } else { None },
            )
            .collect();
        // Static loops that overlap in time may rely on giving each iteration to the same thread.
        let overlaps = !self.is_whole_region() && (loops.contains(&true) || self.shape().level == 0);
        // And in a team of a stated size, some iterations never run together.
        let is_sized = |id| {
            let region = self.code.construct(self.shape().enter, id).0;
            region.team_size.is_some() || matches!(region.kind, ConstructKind::Parallel { threads: Some(_) })
        };
        let overlaps = overlaps || self.code.around(self.shape().enter).any(is_sized);
        let independent = independent
            && self.is_alike_on_all_threads()
            && (!nowait || self.construct.reductions.is_empty() || self.is_whole_region());
        let every_choice = self.code.every_choice;
        let monotonic = ordered
            || self.construct.ordered
            || schedule.as_ref().is_some_and(|it| it.starts_with("monotonic:"));
        let (dealing, units) = (self.construct.dealing().unwrap_or(Dealing::Unknown), |size| {
            u32::try_from(size).unwrap_or(u32::MAX)
        });
        let sharing = match dealing {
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
        };
        let grouping = match dealing {
            Dealing::Chunks(size @ 2..) => Grouping::Every(units(size)),
            Dealing::AtLeast(size @ 2..) => Grouping::First(units(size)),
            _ => Grouping::None,
        };
        (sharing, grouping)
    }

    /// Is each mention of the variable an update `v = v op e`, so that the order does not matter?
    fn only_updates(&self, &Reduction { var, op }: &Reduction) -> bool {
        let program = self.code.program;
        self.body.iter().all(|&pc| {
            let line = self.code.line(pc);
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
            self.code.every_choice
                && self.construct.last_private.iter().any(|&(copy, _)| copy == var)
                && !self.code.is_live(begin + 1, var)
        };
        let reduced = |var| self.construct.reductions.iter().any(|reduction| reduction.var == var);
        let mut written = self.body.iter().filter_map(|&pc| self.code.line(pc).target());
        written.all(|var| reduced(var) || is_set_anew(var) || !self.code.is_live(end, var))
    }

    fn declares(&self, var: VarId) -> bool {
        self.body
            .iter()
            .any(|&pc| matches!(self.code.line(pc).kind, LineKind::Instr(InstrKind::Declare(v)) if *v == var))
    }

    fn variables(&self, lines: impl Iterator<Item = Pc>) -> FxHashSet<VarId> {
        let mut variables = FxHashSet::default();
        lines.for_each(|pc| {
            self.code.line(pc).for_each_variable(self.code.program, &mut |var| variables.extend([var]))
        });
        variables
    }

    /// Is each private variable that is no register declared anew by the iterations that write it?
    fn private_arrays_are_fresh(&self) -> bool {
        self.variables(self.body.iter().copied()).into_iter().all(|var| {
            !self.construct.private.contains(&var) || self.code.registers[var.index()] || self.declares(var)
        })
    }

    /// Does the loop read nothing that may differ from one thread to the next?
    fn is_alike_on_all_threads(&self) -> bool {
        let (code, shape) = (self.code, self.shape());
        let lines =
            code.routine(self.function).lines.clone().filter(|&pc| code.around(pc).any(|id| id == self.id));
        let whole_region = self.is_whole_region();
        self.variables(lines).into_iter().all(|var| match code.homes[var.index()] {
            Home::Static => true,
            Home::Shared { level } if level < shape.level => true,
            _ if code.registers[var.index()] => whole_region || !code.is_live(shape.enter, var),
            _ => self.declares(var),
        })
    }

    /// Is it all that its parallel region holds, but for assignments that every thread makes alike?
    fn is_whole_region(&self) -> bool {
        let (code, shape) = (self.code, self.shape());
        let Some(region) = shape.parent else { return false };
        let own = |pc: &Pc| code.around(*pc).take_while(|&id| id != self.id).any(|id| id == region);
        matches!(code.construct(shape.enter, region).0.kind, ConstructKind::Parallel { .. })
            && code.routine(self.function).lines.clone().filter(own).all(|pc| {
                let line = code.line(pc);
                let mut takes_address = false;
                line.for_each_expr(&mut |expr| takes_address |= matches!(expr.kind, ExprKind::Address(_)));
                !takes_address
                    && !line.is_call()
                    && !matches!(line.kind, LineKind::Branch { .. })
                    && line.marker().is_none_or(|marker| marker.construct() == Some(region))
            })
    }
}
