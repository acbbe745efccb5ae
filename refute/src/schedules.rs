//! Looks for a schedule on which a transformed side that synchronises goes wrong.
//!
//! Each side is closed into a whole program that calls its function on one small input. The
//! transformed one is then explored for a final state that the original cannot reach, and for
//! faults that it does not have on one thread. What is found has been replayed.

use std::collections::BTreeMap;

use itertools::Itertools;
use presv_exec::evaluate;
use presv_explore::{Exploration, Options, Verdict, explore_against};
use presv_ir::{
    BinaryOp, Block, Body, Callee, ConstructKind, Explanation, Expr, ExprKind, Function, Instr, InstrKind,
    Place, Program, Scalar, Side, Step, Storage, Terminator, Trap, Type, Value, VarId, Variable, ops,
};

use super::interface::{Interface, Kind, Root};
use super::{Race, Subject, small_inputs};

const INPUTS: usize = 40;
const STATES_PER_INPUT: u64 = 20_000;
/// The cells behind a pointer whose extent is not declared.
const CELLS: i64 = 64;
/// The largest array whose unread cells are not left zero.
const MOST_FILLED: i64 = 256;
/// The writes of a schedule that a message lists.
const MOST_WRITES: usize = 8;
/// No C function has this name.
const ENTRY: &str = "the caller";
const RESULT: &str = "the result";

type Input = [(String, Vec<i64>, Value)];

/// How far a pointer reaches whose extent is not declared.
#[derive(Clone, Copy)]
enum Fit {
    Roomy,
    /// To the last cell that the original reads.
    Tight,
}

/// A schedule of the transformed side, on a small input, that the original cannot match.
pub fn search_schedules(subject: &Subject) -> Option<Race> {
    let interface = Interface::new(subject);
    if !is_worth_exploring(&interface) {
        return None;
    }
    let mut inputs = small_inputs(subject, INPUTS);
    inputs.sort_by_key(Vec::len);
    inputs.dedup();
    let deadline = subject.rules.deadline;
    // Under `&&` and `||`, another thread may read on where the original has stopped.
    let clauses =
        interface.bodies(Side::Transformed).flat_map(|body| &body.constructs).flat_map(|it| &it.reductions);
    let may_read_on = { clauses }.any(|clause| matches!(clause.op, BinaryOp::And | BinaryOp::Or));
    let fits = if may_read_on { &[Fit::Roomy, Fit::Tight][..] } else { &[Fit::Roomy] };
    let trials = inputs.iter().cartesian_product(fits).take_while(|_| !deadline.has_passed());
    { trials }.find_map(|(input, &fit)| try_input(&interface, input, fit))
}

/// Is there a team, and no floating-point result that is allowed to depend on the order?
fn is_worth_exploring(interface: &Interface) -> bool {
    let program = interface.program(Side::Transformed);
    let constructs = || interface.bodies(Side::Transformed).flat_map(|body| &body.constructs);
    let is_floating = |var: VarId| program[var].cell_type().is_some_and(Scalar::is_floating);
    let stores_floats =
        |instr: &Instr| matches!(&instr.kind, InstrKind::Assign { value, .. } if value.ty.is_floating());
    constructs().any(|construct| matches!(construct.kind, ConstructKind::Parallel { .. }))
        && !constructs()
            .flat_map(|construct| &construct.reductions)
            .any(|reduction| is_floating(reduction.var))
        && !(interface.subject.rules.reassociate
            && interface.bodies(Side::Transformed).flat_map(Body::instrs).any(stores_floats))
}

fn try_input(interface: &Interface, input: &Input, fit: Fit) -> Option<Race> {
    let (original, observed) = Closer::close(interface, Side::Original, input, fit)?;
    let (transformed, _) = Closer::close(interface, Side::Transformed, input, fit)?;
    let observed = observed.iter().map(String::as_str).collect_vec();
    let run = |program: &Program| {
        let options = Options {
            function: ENTRY.to_owned(),
            team_sizes: vec![1, 2, 3],
            most_states: STATES_PER_INPUT,
            timeout: interface.subject.rules.deadline.remaining(),
            ..Options::default()
        };
        explore_against(&original, program, &observed, &options).ok()
    };
    let found = run(&transformed).filter(|found| found.trace.is_some())?;
    let overflows =
        found.verdict == Verdict::Violation && found.message.starts_with(&Trap::Overflow.to_string());
    let counts = !overflows || interface.subject.rules.strict_overflow;
    // What also happens on one thread is a difference, and no matter of schedules.
    (counts && run(&on_one_thread(transformed))?.verdict == Verdict::Pass)
        .then(|| Race::explained(explain(interface, input, found)))
}

fn on_one_thread(mut program: Program) -> Program {
    let bodies = program.functions.iter_mut().filter_map(|function| function.body.as_mut());
    for construct in bodies.flat_map(|body| &mut body.constructs) {
        if let ConstructKind::Parallel { threads } = &mut construct.kind {
            (*threads, construct.team_size) = (Some(1), None);
        }
    }
    program
}

fn explain(interface: &Interface, input: &Input, found: Exploration) -> Explanation {
    let numbers = interface.numbers().filter_map(|(root, ty)| {
        let name = interface.roots[root].name();
        Some(format!("{name} = {}", number(input, name)?.show(ty)))
    });
    let when = Some(numbers.format(", ").to_string())
        .filter(|text| !text.is_empty())
        .map(|text| format!(" when {text}"));
    let message = format!(
        "`{}` depends on the schedule{}: {}",
        interface.name(),
        when.unwrap_or_default(),
        found.message
    );
    let mut explanation = Explanation::new(message);
    let rows = found.trace.map(|trace| trace.rows).unwrap_or_default();
    let writes = rows.iter().skip_while(|row| row.remark.is_none()).filter_map(|row| {
        let shared = row.changes.iter().filter(|change| !change.private && change.name != RESULT);
        let changes = shared.map(|change| format!("{} = {}", change.name, change.value)).join(", ");
        Some((row.thread, row.at.clone()?, changes)).filter(|write| !write.2.is_empty())
    });
    let writes = writes.collect_vec();
    match (found.verdict, writes.last()) {
        (Verdict::NotSerializable, Some((_, at, _))) => {
            explanation = explanation.label(at.clone(), "the order of these writes matters")
        }
        _ => {
            explanation =
                found.labels.into_iter().fold(explanation, |all, label| all.label(label.at, label.text))
        }
    }
    let cells = input.iter().filter(|(_, subscripts, _)| !subscripts.is_empty()).take(MOST_WRITES).map(
        |(name, subscripts, value)| {
            format!("{name}[{}] = {}", subscripts.iter().format("]["), value.show(Scalar::LONG))
        },
    );
    let order = writes
        .iter()
        .take(MOST_WRITES)
        .map(|(thread, at, changes)| format!("thread {thread} sets {changes} on line {}", at.line()));
    let notes = [
        ("the input has", cells.format(", ").to_string()),
        ("in this schedule,", order.format("; ").to_string()),
    ];
    let notes =
        notes.into_iter().filter(|(_, list)| !list.is_empty()).map(|(lead, list)| format!("{lead} {list}"));
    found.notes.into_iter().chain(notes).fold(explanation, Explanation::note)
}

fn as_number(ty: &Type) -> Option<Scalar> {
    if let Type::Scalar(scalar) = ty { Some(*scalar) } else { None }
}

fn number(input: &Input, name: &str) -> Option<Value> {
    input.iter().find(|(known, subscripts, _)| known == name && subscripts.is_empty()).map(|entry| entry.2)
}

/// Builds one side's whole program.
struct Closer<'a> {
    interface: &'a Interface<'a>,
    side: Side,
    input: &'a Input,
    fit: Fit,
    program: Program,
    /// The names of the globals that are compared.
    observed: Vec<String>,
}

impl<'a> Closer<'a> {
    /// `None` when an input is neither a number nor an array of numbers.
    fn close(
        interface: &'a Interface<'a>,
        side: Side,
        input: &'a Input,
        fit: Fit,
    ) -> Option<(Program, Vec<String>)> {
        let mut closer = Closer {
            interface,
            side,
            input,
            fit,
            program: interface.program(side).clone(),
            observed: Vec::new(),
        };
        let mut arguments = Vec::new();
        for root in &interface.roots {
            match (root.kind, side.of(root.vars)) {
                (Kind::Parameter, Some(_)) if interface.is_main() => {}
                (Kind::Parameter, Some(_)) => arguments.push(closer.argument(root)?),
                (Kind::Global | Kind::Size, Some(var))
                    if as_number(root.variable.ty.innermost()).is_some() =>
                {
                    closer.global(root, var)?
                }
                (Kind::Global, Some(_)) => return None,
                _ => {}
            }
        }
        let callee = side.of(interface.subject.functions);
        let (span, result) = (closer.program[callee].span, closer.program[callee].result.clone());
        let result = as_number(&result).map(|_| closer.add_global(RESULT, result, true));
        let call =
            Instr { kind: InstrKind::Call { result, callee: Callee::Function(callee), arguments }, span };
        let block = Block { instrs: vec![call], terminator: Terminator::Return(None), terminator_span: span };
        let body = Some(Body { blocks: vec![block], ..Body::default() });
        let caller = Function {
            name: ENTRY.to_owned(),
            parameters: Vec::new(),
            result: Type::Void,
            body,
            ..closer.program[callee].clone()
        };
        closer.program.functions.push(caller);
        Some((closer.program, closer.observed))
    }

    fn argument(&mut self, root: &Root) -> Option<Expr> {
        let Type::Pointer(row) = &root.variable.ty else {
            return Some(Expr {
                kind: ExprKind::Const(number(self.input, root.name())?),
                ty: root.number()?,
            });
        };
        let read =
            self.input.iter().filter(|entry| entry.0 == root.name()).filter_map(|entry| entry.1.first());
        let cells = match (self.fit, read.max()) {
            (Fit::Tight, Some(last)) => last + 1,
            _ => CELLS,
        };
        let extent =
            root.variable.declared_extent.clone().unwrap_or(Expr::integer(cells.into(), Scalar::LONG));
        let ty = self.fixed(&Type::Array { element: row.clone(), extent: Some(Box::new(extent)) })?;
        // A global of the same name would be taken for this one.
        if self
            .program
            .var_ids()
            .any(|var| self.program[var].is_static() && self.program[var].name == root.name())
        {
            return None;
        }
        let var = self.add_global(root.name(), ty, !root.is_ignored);
        self.fill(root.name(), var)?;
        Some(Expr { kind: ExprKind::Address(Place::var(var, root.variable.span)), ty: Scalar::Pointer })
    }

    fn global(&mut self, root: &Root, var: VarId) -> Option<()> {
        self.program[var].ty = self.fixed(&root.variable.ty)?;
        self.program[var].storage = Storage::Global { exported: true };
        self.program[var].external &= !root.is_input;
        self.observed.extend(root.is_compared.then(|| root.name().to_owned()));
        if root.is_input { self.fill(root.name(), var) } else { Some(()) }
    }

    fn add_global(&mut self, name: &str, ty: Type, is_observed: bool) -> VarId {
        let span = self.program[self.side.of(self.interface.subject.functions)].span;
        self.observed.extend(is_observed.then(|| name.to_owned()));
        self.program.add_variable(Variable::new(name, ty, Storage::Global { exported: true }, span))
    }

    /// Gives a variable the input's cells. Those that the original does not read get a number of the
    /// variable's own, so that a stray copy or store shows.
    fn fill(&mut self, name: &str, var: VarId) -> Option<()> {
        let ty = as_number(self.program[var].ty.innermost())?;
        let extents =
            self.program[var].ty.extents().into_iter().map(|extent| extent?.as_integer()?.try_into().ok());
        let extents: Vec<i64> = extents.collect::<Option<_>>()?;
        let position = self.interface.roots.iter().position(|root| root.name() == name)?;
        let filler = ops::cast(Value::Int(position as i64 + 7), Scalar::LONG, ty).ok()?;
        let is_small = extents.iter().fold(1_i64, |all, &extent| all.saturating_mul(extent)) <= MOST_FILLED;
        let all = is_small.then(|| extents.iter().map(|&extent| 0..extent).multi_cartesian_product());
        let mut cells: BTreeMap<_, _> =
            all.into_iter().flatten().map(|subscripts| (subscripts, filler)).collect();
        cells.extend(
            self.input.iter().filter(|entry| entry.0 == name).map(|entry| (entry.1.clone(), entry.2)),
        );
        let cells = cells.iter().map(|(subscripts, value)| {
            let path =
                subscripts.iter().map(|&at| Step::Index(Expr::integer(at.into(), Scalar::LONG))).collect();
            (path, Expr { kind: ExprKind::Const(*value), ty })
        });
        self.program[var].initialiser = cells.collect();
        Some(())
    }

    /// One of the original's types, with the values that its extents have on this input.
    fn fixed(&self, ty: &Type) -> Option<Type> {
        let Type::Array { element, extent } = ty else { return as_number(ty).map(Type::Scalar) };
        let original = self.interface.program(Side::Original);
        let mut store = |place: &Place, _: &[i64]| {
            place.as_var().and_then(|var| number(self.input, &original[var].name)).ok_or(Trap::NotModelled)
        };
        let extent = extent.as_ref()?;
        let count = evaluate(extent, &mut store).ok()?.to_integer(extent.ty)?;
        Some(Type::Array {
            element: Box::new(self.fixed(element)?),
            extent: Some(Box::new(Expr::integer(count, Scalar::LONG))),
        })
    }
}
