//! The `#pragma` lines that spell out what blocks hold beyond statements: the markers of parallel
//! constructs, the start and the end of a local's lifetime, and a halt.

use itertools::Itertools;
use presv_ir::{
    BinaryOp, Body, Construct, ConstructId, ConstructKind, InstrKind, Marker, MemoryOrder, Ordering, Program,
    Reduction, Span, Storage, Terminator, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use super::flow::root;
use crate::tac::Fault;
use crate::tac::syntax::{Expr, Kind, Op, Statement};

const DEEPEST_CONSTRUCT: usize = 500;

impl Lowerer<'_> {
    pub(super) fn directive(&mut self, clauses: &[Expr], span: Span) -> Result<(), Fault> {
        let unknown = || Fault::no_model(span, "this directive");
        let (first, rest) = clauses.split_first().ok_or_else(unknown)?;
        let marker = match (clause(first), rest) {
            (("enter", [name]), [kind, rest @ ..]) => {
                let id = self.construct(name)?;
                self.body[id] = self.described(kind, rest, span)?;
                Marker::Enter(id)
            }
            (("leave", [name]), []) => Marker::Leave(self.construct(name)?),
            (("begin", [name, unit]), []) => Marker::Begin(self.construct(name)?, count(unit)?),
            (("end", [name, unit]), []) => Marker::End(self.construct(name)?, count(unit)?),
            (("barrier", []), []) => Marker::Barrier,
            ((word @ ("declare" | "retire"), names), []) => {
                for var in self.variables(names)? {
                    if !matches!(self.unit.program[var].storage, Storage::Local | Storage::Temporary) {
                        return Err(Fault::invalid(span, "only a local has a lifetime to start or end"));
                    }
                    self.emit(
                        if word == "declare" { InstrKind::Declare(var) } else { InstrKind::Retire(var) },
                        span,
                    );
                }
                return Ok(());
            }
            (("halt", []), []) => {
                self.end(Terminator::Halt, span);
                return Ok(());
            }
            _ => return Err(unknown()),
        };
        self.emit(InstrKind::Marker(marker), span);
        Ok(())
    }

    fn construct(&mut self, name: &Expr) -> Result<ConstructId, Fault> {
        let text =
            name.as_name().ok_or_else(|| Fault::invalid(name.span, "expected the name of a construct"))?;
        Ok(*self.constructs.entry(text.to_owned()).or_insert_with(|| {
            self.body.constructs.push(Construct::new(ConstructKind::Ordered, name.span));
            ConstructId::new(self.body.constructs.len() - 1)
        }))
    }

    fn described(&mut self, kind: &Expr, clauses: &[Expr], span: Span) -> Result<Construct, Fault> {
        let nowait = clauses.iter().any(|clause| clause.as_name() == Some("nowait"));
        let kind = match clause(kind) {
            ("parallel", threads @ ([] | [_])) => {
                ConstructKind::Parallel { threads: threads.first().map(count).transpose()? }
            }
            ("for", schedule @ ([] | [_])) => {
                ConstructKind::For { nowait, schedule: schedule.first().map(text).transpose()? }
            }
            ("simd", safelen @ ([] | [_])) => {
                ConstructKind::Simd { safelen: safelen.first().map(count).transpose()? }
            }
            ("critical", [name]) => ConstructKind::Critical { name: text(name)? },
            ("sections", []) => ConstructKind::Sections { nowait },
            ("single", []) => ConstructKind::Single { nowait },
            ("master", []) => ConstructKind::Master,
            ("ivdep", []) => ConstructKind::Ivdep,
            ("atomic", []) => ConstructKind::Atomic,
            ("ordered", []) => ConstructKind::Ordered,
            _ => return Err(Fault::invalid(kind.span, "unknown kind of construct")),
        };
        let mut construct = Construct::new(kind, span);
        for one in clauses {
            match clause(one) {
                ("nowait", []) => {}
                ("ordered", []) => construct.ordered = true,
                ("sized", []) => construct.is_sized_at_run_time = true,
                ("order", [number]) => construct.memory_order = Some(memory_order(number)?),
                ("c11", [order, on_failure, weak]) => {
                    let (order, on_failure) = (memory_order(order)?, memory_order(on_failure)?);
                    construct.ordering = Some(Ordering { order, on_failure, weak: count::<u8>(weak)? != 0 });
                }
                ("private", names) => construct.private.extend(self.variables(names)?),
                ("counters", names) => construct.counters.extend(self.variables(names)?),
                ("lastprivate", names @ [_, _]) => {
                    construct.last_private.extend(self.variables(names)?.into_iter().tuples::<(_, _)>())
                }
                ("reduction", [symbol, names @ ..]) => {
                    use BinaryOp::*;
                    let spelt = text(symbol)?;
                    let op = [Add, Mul, BitAnd, BitOr, BitXor, And, Or, Min, Max]
                        .into_iter()
                        .find(|op| op.symbol() == spelt);
                    let op = op.ok_or_else(|| Fault::invalid(symbol.span, "unknown reduction operator"))?;
                    construct
                        .reductions
                        .extend(self.variables(names)?.into_iter().map(|var| Reduction { var, op }));
                }
                _ => return Err(Fault::invalid(one.span, "unknown clause")),
            }
        }
        Ok(construct)
    }

    fn variables(&mut self, names: &[Expr]) -> Result<Vec<VarId>, Fault> {
        let expected = |name: &Expr| Fault::invalid(name.span, "expected a variable");
        let variables: Vec<_> = names
            .iter()
            .map(|name| self.variable(name.as_name().ok_or_else(|| expected(name))?, name.span))
            .try_collect()?;
        for var in &variables {
            self.foldable.remove(var);
        }
        Ok(variables)
    }
}

/// The variables whose lifetime a statement starts.
pub(super) fn declared_names(statement: &Statement) -> impl Iterator<Item = &str> {
    let first =
        if let Kind::Directive(clauses) = &statement.kind { clauses.first().map(clause) } else { None };
    first
        .filter(|(word, _)| *word == "declare")
        .into_iter()
        .flat_map(|(_, names)| names)
        .filter_map(Expr::as_name)
}

/// Checks what the blocks promise of markers: each stands once, they nest, and no jump crosses one.
/// Each temporary also becomes private to the constructs that it never leaves.
pub(super) fn check_nesting(body: &mut Body, program: &Program) -> Result<(), Fault> {
    if body.constructs.is_empty() {
        return Ok(());
    }
    let mut open_at: Vec<Option<Vec<Marker>>> = vec![None; body.blocks.len()];
    let (mut seen, mut around) = (FxHashSet::default(), FxHashMap::<VarId, Vec<Marker>>::default());
    let mut note = |var: Option<VarId>, open: &[Marker]| {
        if let Some(var) = var.filter(|&var| program[var].storage == Storage::Temporary) {
            let common = around.entry(var).or_insert_with(|| open.to_vec());
            common.truncate(common.iter().zip(open).take_while(|(a, b)| a == b).count());
        }
    };
    let mut pending = vec![(Body::ENTRY, Vec::new())];
    while let Some((id, mut open)) = pending.pop() {
        let block = &body[id];
        for instr in &block.instrs {
            note(instr.target(), &open);
            instr.for_each_operand(&mut |operand| operand.walk(&mut |expr| note(root(expr), &open)));
            let InstrKind::Marker(marker) = instr.kind else { continue };
            let fits = match marker {
                Marker::Barrier => continue,
                Marker::Enter(_) => open.len() < DEEPEST_CONSTRUCT,
                Marker::Begin(id, _) => open.last() == Some(&Marker::Enter(id)),
                Marker::End(id, unit) => open.pop() == Some(Marker::Begin(id, unit)),
                Marker::Leave(id) => open.pop() == Some(Marker::Enter(id)),
            };
            if !fits || !seen.insert(marker) {
                return Err(Fault::invalid(
                    instr.span,
                    "the markers of constructs must nest, and stand once each",
                ));
            }
            open.extend(matches!(marker, Marker::Enter(_) | Marker::Begin(..)).then_some(marker));
        }
        block
            .terminator
            .operand()
            .iter()
            .for_each(|operand| operand.walk(&mut |expr| note(root(expr), &open)));
        let mut crosses = matches!(block.terminator, Terminator::Return(_)) && !open.is_empty();
        for next in block.terminator.successors() {
            match &open_at[next.index()] {
                Some(expected) => crosses |= *expected != open,
                None => {
                    open_at[next.index()] = Some(open.clone());
                    pending.push((next, open.clone()));
                }
            }
        }
        if crosses {
            return Err(Fault::invalid(
                block.terminator_span,
                "this jump enters or leaves a parallel construct",
            ));
        }
    }
    let listed: FxHashSet<_> =
        body.constructs.iter().flat_map(|construct| construct.private.clone()).collect();
    for (var, open) in
        around.into_iter().filter(|(var, _)| !listed.contains(var)).sorted_by_key(|(var, _)| *var)
    {
        open.into_iter().filter_map(Marker::construct).dedup().for_each(|id| body[id].private.push(var));
    }
    Ok(())
}

fn clause(expr: &Expr) -> (&str, &[Expr]) {
    match &expr.op {
        Op::Name(word) | Op::Call(word) => (word, &expr.operands),
        _ => ("", &[]),
    }
}

fn count<T: TryFrom<i128>>(expr: &Expr) -> Result<T, Fault> {
    expr.as_integer()
        .and_then(|count| count.try_into().ok())
        .ok_or_else(|| Fault::invalid(expr.span, "expected a count"))
}

fn memory_order(expr: &Expr) -> Result<MemoryOrder, Fault> {
    MemoryOrder::numbered(count(expr)?).ok_or_else(|| Fault::invalid(expr.span, "expected a memory order"))
}

fn text(expr: &Expr) -> Result<String, Fault> {
    match &expr.op {
        Op::Text(bytes) => Ok(String::from_utf8_lossy(bytes).into_owned()),
        _ => Err(Fault::invalid(expr.span, "expected a string")),
    }
}
