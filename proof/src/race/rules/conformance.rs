//! Whether OpenMP 5.2 gives the directives the meaning that their blocks have.
//!
//! - A loop's step agrees with its test, its counter does not wrap, and all that it takes to count its
//!   iterations fits the counter's type. That may hold only up to a limit on the sizes.
//! - `num_threads` and a chunk size are positive.
//! - Constructs nest as they may, and an iteration runs at most one `ordered` block, under that clause.
//! - A variable with copies is not reached past them, by a callee or through an older pointer.
//!
//! Where the result matters, nothing may rest on the `errno` of a team's threads, and the right
//! operand of a reduction's `&&` or `||` must be harmless where one thread would have skipped it.
//!
//! These rules need the source: a kernel shows neither calls nor pointers.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::access::{Access, Count, Demand, Instance, Origin, OutOfTime, Promise, may_share_storage};
use presv_ir::{ConstructKind, Explanation, Scalar, SignedOverflow, Span, VarId};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::Checker;
use super::overlap::NO_WRAPPING;
use crate::problem::{Cause, Stuck};

const CONFORMS: &str = "the directive conforms to OpenMP";
/// The limits on sizes that are tried, as powers of two.
const LIMITS: [u32; 8] = [62, 60, 48, 30, 29, 28, 26, 24];

impl Checker<'_> {
    /// Covers every directive of the list, whatever else has been proved of it.
    pub fn check_conformance(&mut self) -> Result<(), Stuck> {
        let list = self.list;
        for (id, instance) in list.instances.iter().enumerate() {
            self.oracle.subject = (CONFORMS, instance.construct.span);
            self.check_nesting(id)?;
            self.check_copies(id)?;
            if self.promise == Promise::SameResult {
                self.check_errno(instance)?;
            }
        }
        for unit in &list.units {
            let construct = &list.instances[unit.instance].construct;
            if matches!(construct.kind, ConstructKind::For { .. } | ConstructKind::Simd { .. }) {
                unit.loops.iter().try_for_each(|&id| self.check_trip_count(id, construct.span))?;
            }
        }
        let counts = |demand: &&Demand| demand.update.is_none() || self.promise == Promise::SameResult;
        list.demands.iter().filter(counts).collect_vec().into_iter().try_for_each(|it| self.check_demand(it))
    }

    /// Would a directive at `span` count the iterations that a loop of the list has?
    pub fn check_trip_count(&mut self, id: usize, span: Span) -> Result<(), Stuck> {
        let found = &self.list.loops[id];
        self.oracle.subject = (CONFORMS, span);
        let Some(count @ Count { ty, first, limit, step, end, .. }) = &found.count else {
            return Err(
                self.breach(span, "this loop has no start, bound and step by which OpenMP could count it")
            );
        };
        let zero = Affine::default();
        if self.may_fail(&Cond::less(&zero, step), &found.context.path)? {
            let why = "the loop's step may not lead towards its bound, as OpenMP demands";
            return Err(self.breach(span, why));
        }
        let (Some((least, most)), Some((lowest, highest))) = (count.range, ty.range()) else { return Ok(()) };
        let (runs, distance) = (Cond::less(first, limit), limit - first);
        let if_runs = |cond| Cond::any([runs.negated(), cond]);
        let stays_in_type = Cond::all([
            if_runs(Cond::at_most(end, &most.into())),
            if count.must_hit { Cond::at_most(first, limit) } else { Cond::TRUE },
        ]);
        let mut given = found.context.path.clone();
        given.extend([Cond::within(first, (least, most)), Cond::within(limit, (least, most + 1))]);
        // Such a counter does not wrap but overflow, which the proof on one thread is about.
        if ty.is_signed()
            && ty.holds(Scalar::INT)
            && self.program.dialect.signed_overflow != SignedOverflow::Wraps
        {
            given.push(stays_in_type.clone());
        }
        let fits = Cond::all([
            if_runs(Cond::at_most(&(&(&distance + step) + -1), &highest.into())),
            // GCC subtracts before it knows whether a signed loop is empty.
            if ty.is_signed() { Cond::at_most(&Affine::from(lowest), &distance) } else { Cond::TRUE },
        ]);
        for (holds, why) in [
            (
                stays_in_type,
                "the loop's counter may wrap around, but OpenMP counts the iterations beforehand",
            ),
            (
                fits,
                "OpenMP counts this loop's iterations in the type of its counter, which may be too narrow",
            ),
        ] {
            if !self.holds_for_sizes(&holds, &given, [first, limit, step], highest)? {
                return Err(self.breach(span, why));
            }
        }
        Ok(())
    }

    pub fn check_demand(&mut self, demand: &Demand) -> Result<(), Stuck> {
        self.oracle.subject = (CONFORMS, demand.span);
        self.assumptions
            .extend((self.list.ignores_wrapping && demand.update.is_some()).then_some(NO_WRAPPING));
        let why = match demand.update {
            None => "the number of threads or the chunk size may not be positive, as OpenMP demands",
            Some(_) => {
                "another thread may evaluate the right operand of this update where one thread would skip it, and it may then trap or leave its array"
            }
        };
        if self.may_fail(&demand.holds, &demand.context.path)? {
            Err(self.breach(demand.span, why))
        } else {
            Ok(())
        }
    }

    fn may_fail(&mut self, holds: &Cond, given: &[Cond]) -> Result<bool, OutOfTime> {
        let fails = holds.negated();
        Ok(self.satisfy([&fails].into_iter().chain(given.iter().rev()).chain(&self.list.extents))?.is_some())
    }

    /// Lowers the limit on the sizes that decide `parts` as far as it takes, if that helps.
    fn holds_for_sizes(
        &mut self,
        holds: &Cond,
        given: &[Cond],
        parts: [&Affine; 3],
        highest: i128,
    ) -> Result<bool, OutOfTime> {
        let (mut pending, mut sources) =
            (parts.into_iter().flat_map(Affine::symbols).collect_vec(), BTreeSet::new());
        while let Some(symbol) = pending.pop() {
            if sources.insert(symbol) && !self.is_input(symbol) {
                pending.extend(&self.list.symbols[symbol].from);
            }
        }
        sources.retain(|&symbol| self.is_input(symbol));
        let current = self.size_limit;
        let lower = LIMITS.into_iter().map(|power| 1_u64 << power).filter(|&limit| {
            !self.rules.strict_overflow
                && i128::from(limit) < highest
                && current.is_none_or(|known| limit < known)
        });
        for limit in [current].into_iter().chain(lower.map(Some)).collect_vec() {
            let small = limit.map(i128::from).into_iter().cartesian_product(&sources);
            let small = small.map(|(limit, &size)| Cond::within(&Affine::from(size), (-limit, limit)));
            if !self.may_fail(holds, &given.iter().cloned().chain(small).collect_vec())? {
                self.size_limit = limit;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Does the value come from outside, rather than from the function's own work?
    fn is_input(&self, symbol: Symbol) -> bool {
        let list = self.list;
        list.symbols[symbol].origin != Origin::Computed
            || list.loaded.get(&symbol).is_some_and(|&(object, ty)| {
                !list.written.iter().any(|&(target, stored)| {
                    list.objects.may_ever_overlap(object, target)
                        && (list.has_unions || may_share_storage(Some(ty), stored))
                })
            })
    }

    fn check_nesting(&mut self, id: usize) -> Result<(), Stuck> {
        use ConstructKind::*;
        let (list, instance) = (self.list, &self.list.instances[id]);
        let (kind, span) = (&instance.construct.kind, instance.construct.span);
        let around = || instance.context.scopes.iter().rev().map(|scope| &list.instances[scope.instance]);
        if !matches!(kind, Simd { .. } | Ivdep | Atomic)
            && around().any(|it| matches!(it.construct.kind, Simd { .. }))
        {
            return Err(self.breach(span, "OpenMP does not allow this directive inside `simd`"));
        }
        if matches!(kind, Critical { .. }) && around().any(|outer| outer.construct.kind == *kind) {
            return Err(self.breach(span, "OpenMP does not allow `critical` inside another of the same name"));
        }
        // With nothing around it, its loop is some caller's.
        let Some(outer) = around().find(|outer| outer.construct.kind != Ivdep).filter(|_| *kind == Ordered)
        else {
            return Ok(());
        };
        let unit = instance
            .context
            .scopes
            .iter()
            .rev()
            .find_map(|scope| scope.unit)
            .filter(|_| outer.construct.ordered);
        let Some(unit) = unit else {
            return Err(self.breach(
                span,
                "`ordered` orders nothing unless it lies directly in a loop with that clause",
            ));
        };
        let mut twice = instance.loops.len() > outer.loops.len() + list.units[unit].loops.len();
        for other in list.instances[..id].iter().filter(|other| other.construct.kind == Ordered) {
            twice |= other.context.scopes.iter().any(|scope| scope.unit == Some(unit))
                && self.satisfy(other.context.path.iter().chain(&instance.context.path))?.is_some();
        }
        if twice {
            Err(self.breach(span, "OpenMP allows only one `ordered` block in an iteration"))
        } else {
            Ok(())
        }
    }

    fn check_copies(&mut self, id: usize) -> Result<(), Stuck> {
        let (program, list, instance) = (self.program, self.list, &self.list.instances[id]);
        let (construct, Some(body)) = (&instance.construct, &program[instance.function].body) else {
            return Ok(());
        };
        let accesses = || instance.accesses.iter().map(|&index| &list.accesses[index]);
        for &(copy, original) in &construct.hidden_statics {
            let is_outside = |access: &&Access| {
                (access.function != instance.function || access.named.is_none())
                    && list.objects.variable(access.address.object) == Some(original)
            };
            // A `firstprivate` copy that nothing changes is as good as the original.
            let writes =
                accesses().filter(|it| it.writes && list.objects.variable(it.address.object) == Some(copy));
            let is_kept = writes.exactly_one().is_ok_and(|write| {
                accesses().any(|read| read.named == Some(original) && !read.writes && read.span == write.span)
            });
            if let Some(access) = accesses().filter(is_outside).find(|access| access.writes || !is_kept) {
                return Err(self.bypass(id, access, original));
            }
        }
        let team = list.teams(&instance.context).next_back().filter(|_| instance.shares_work());
        let team = team.map(|team| &list.instances[team]).filter(|team| team.function == instance.function);
        let mut shared =
            construct.reductions.iter().map(|it| it.var).chain(construct.last_private.iter().map(|it| it.1));
        if let Some(var) = shared.find(|var| team.is_some_and(|team| team.construct.private.contains(var))) {
            let why = format!(
                "this clause needs `{}` to be shared, but each thread has its own",
                program[var].name
            );
            return Err(self.breach(construct.span, &why));
        }
        for (clause, &(object, _)) in construct.reductions.iter().zip(&instance.reduced) {
            let points_to_copy =
                !program[clause.var].is_static() && !body.addressed(instance.id, clause.var).outside;
            for access in accesses().filter(|access| !points_to_copy && !access.reducers.contains(&id)) {
                if list.objects.may_ever_overlap(access.address.object, object)
                    && self.satisfy(&access.context.path)?.is_some()
                {
                    return Err(self.bypass(id, access, clause.var));
                }
            }
        }
        Ok(())
    }

    fn check_errno(&self, team: &Instance) -> Result<(), Stuck> {
        let may_set = team.thread.is_some() && (team.effects.sets_errno || team.effects.anything);
        let mut uses = self.list.errno.iter().filter(|_| may_set);
        match uses.find(|(stamp, loops, _)| {
            *stamp > team.stamp || loops.first().is_some_and(|it| team.loops.contains(it))
        }) {
            None => Ok(()),
            Some((.., span)) => {
                let mut stuck = self.breach(
                    *span,
                    "each thread has its own `errno`, so its value may depend on the schedule",
                );
                stuck.why =
                    stuck.why.label(self.program.locate(team.construct.span), "these threads may set it");
                Err(stuck)
            }
        }
    }

    fn bypass(&self, id: usize, access: &Access, var: VarId) -> Stuck {
        let name = &self.program[var].name;
        self.fault(
            Cause::Race,
            id,
            access,
            &format!("this may reach the original `{name}`, and not the thread's copy"),
        )
    }

    fn breach(&self, span: Span, why: &str) -> Stuck {
        Stuck::new(Cause::Race, Explanation::new(why).label(self.program.locate(span), "here"))
    }
}
