//! Watches a short run for what its comparisons see, and for the numbers of the input that it reads.
//! Nothing here is trusted.

use std::cmp::Ordering;

use presv_exec::{Code, Progress, Stop, Store, evaluate};
use presv_ir::library::Usage;
use presv_ir::{BinaryOp, Callee, Expr, ExprKind, Instr, InstrKind, Pointer, Scalar, Side, Value, ops};
use rustc_hash::FxHashMap;

use super::bench::{Bench, Mode};
use super::input::{CellKey, Input, convert};
use super::world::{Run, World};

const MOST_STEPS: usize = 400;
const MOST_NUMBERS: usize = 96;
/// The most bytes that a library function is left to work on.
const LONGEST: i64 = 1024;

/// A number of an input.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Handle {
    Scalar(usize),
    Cell(CellKey),
    Delivered(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Number {
    pub(super) handle: Handle,
    pub(super) value: Value,
    pub(super) ty: Scalar,
}

/// A comparison, by its address in the program, with how its operands stood and roughly how often.
pub(super) type Feature = (usize, Option<Ordering>, u8);

/// A change of the input after which a comparison may go another way.
pub(super) struct Wish {
    pub(super) feature: Feature,
    pub(super) changes: Vec<(Handle, Value)>,
}

/// What the runs of both sides on one input showed.
#[derive(Default)]
pub(super) struct Probe {
    pub(super) features: Vec<Feature>,
    pub(super) wishes: Vec<Wish>,
    pub(super) numbers: Vec<Number>,
}

impl Probe {
    pub(super) fn of(bench: &Bench, input: &Input, spent: &mut u64) -> Probe {
        let mut probe = Probe::default();
        let interface = bench.interface;
        let scalars = interface.numbers().filter(|&(root, _)| !interface.is_command_line(root));
        probe.numbers.extend(scalars.map(|(root, ty)| Number {
            handle: Handle::Scalar(root),
            value: input.scalars[root],
            ty,
        }));
        for side in Side::BOTH {
            if let Ok(run) = bench.world(input, side, Mode::Exact).start() {
                Watcher { probe: &mut probe, counts: FxHashMap::default(), known: (0, 0) }.follow(run, spent);
            }
        }
        probe
    }
}

struct Watcher<'a> {
    probe: &'a mut Probe,
    counts: FxHashMap<(usize, Option<Ordering>), u8>,
    /// How many of the run's reads and delivered values are among the numbers.
    known: (usize, usize),
}

impl Watcher<'_> {
    fn follow(&mut self, Run { mut world, mut memory, mut thread }: Run, spent: &mut u64) {
        let code = world.code;
        for _ in 0..MOST_STEPS {
            let (at, depth) = (thread.position(code), thread.callers().len());
            let Some(block) = code.program()[at.function].body.as_ref().map(|body| &body[at.block]) else {
                return;
            };
            if block
                .instrs
                .get(at.index)
                .is_some_and(|instr| may_take_long(code, instr, &mut thread.view(code, &memory)))
            {
                return;
            }
            let progress = thread.step(code, &mut memory, &mut world);
            *spent += 20;
            self.note_numbers(&world);
            // Only now has each cell that it reads a value.
            if thread.callers().len() == depth {
                let (mut view, instr) = (thread.view(code, &memory), block.instrs.get(at.index));
                let mut inspect =
                    |operand: &Expr| operand.walk(&mut |part| _ = self.compare(part, &mut view));
                match instr {
                    Some(instr) => instr.for_each_operand(&mut inspect),
                    None => block.terminator.operand().into_iter().for_each(inspect),
                }
                if let Some(InstrKind::Call { arguments, .. }) = instr.map(|instr| &instr.kind) {
                    self.compare_texts(arguments, &mut view, &world);
                }
            }
            if progress != Ok(Progress::Ran) {
                return;
            }
        }
    }

    fn note_numbers(&mut self, world: &World) {
        let is_cell = |block: usize| {
            world.blocks[block].root.is_none_or(|root| world.interface.roots[root].number().is_none())
        };
        let room = MOST_NUMBERS.saturating_sub(self.probe.numbers.len());
        let cells = world.read[self.known.0..].iter().filter(|read| is_cell(read.block)).map(|read| {
            let key = world.layout.cell(&world.blocks[read.block], read.offset).path.key;
            Number { handle: Handle::Cell(key), value: read.value, ty: read.ty }
        });
        let delivered = world.calls.delivered.iter().enumerate().skip(self.known.1);
        let delivered = delivered.map(|(position, &(value, ty))| Number {
            handle: Handle::Delivered(position),
            value,
            ty,
        });
        for number in cells.chain(delivered).take(room) {
            // The latest is the likeliest to be compared, so it goes last.
            let known = self.probe.numbers.iter().position(|other| other.handle == number.handle);
            // Of a union, the type that the original reads counts.
            let number = known.map_or(number, |known| self.probe.numbers.remove(known));
            self.probe.numbers.push(number);
        }
        self.known = (world.read.len(), world.calls.delivered.len());
    }

    fn compare(&mut self, expr: &Expr, view: &mut impl Store<Error = Stop>) -> Option<()> {
        let ExprKind::Binary(op, left, right) = &expr.kind else { return None };
        (op.is_comparison() || matches!(op, BinaryOp::Min | BinaryOp::Max)).then_some(())?;
        let (a, b) = (evaluate(left, view).ok()?, evaluate(right, view).ok()?);
        let holds = |op| ops::binary(op, a, b, left.ty).is_ok_and(Value::is_true);
        let is_ordered = !matches!(op, BinaryOp::Eq | BinaryOp::Ne);
        let order = match () {
            _ if holds(BinaryOp::Eq) => Some(Ordering::Equal),
            _ if is_ordered && holds(BinaryOp::Lt) => Some(Ordering::Less),
            _ if is_ordered && holds(BinaryOp::Gt) => Some(Ordering::Greater),
            _ => None,
        };
        let site = std::ptr::from_ref(expr).addr();
        let feature = self.next_feature(site, order);
        *self.counts.entry((site, order)).or_default() = feature.2;
        self.probe.features.push(feature);
        let outcomes =
            [(Some(Ordering::Equal), 0), (Some(Ordering::Less), -1), (Some(Ordering::Greater), 1), (None, 1)];
        let is_possible =
            |outcome: Option<Ordering>| outcome == Some(Ordering::Equal) || outcome.is_some() == is_ordered;
        for (outcome, step) in outcomes.into_iter().filter(|it| it.0 != order && is_possible(it.0)) {
            let feature = self.next_feature(site, outcome);
            self.steer(feature, left, beside(b, step), view);
            self.steer(feature, right, beside(a, -step), view);
        }
        Some(())
    }

    fn next_feature(&self, site: usize, order: Option<Ordering>) -> Feature {
        (site, order, (self.counts.get(&(site, order)).unwrap_or(&0) + 1).min(3))
    }

    /// Wishes that `expr` had the value `wanted`, of each number that it seems to come from.
    fn steer(
        &mut self,
        feature: Feature,
        expr: &Expr,
        wanted: Value,
        view: &mut impl Store<Error = Stop>,
    ) -> Option<()> {
        let now = evaluate(expr, view).ok()?;
        match (&expr.kind, now, wanted) {
            (ExprKind::Const(_), ..) | (_, Value::Pointer(_), _) => return None,
            (ExprKind::Cast(inner), ..) => {
                return self.steer(feature, inner, convert(wanted, inner.ty), view);
            }
            (ExprKind::Binary(op, left, right), Value::Int(now), Value::Int(wanted)) => {
                let (Value::Int(a), Value::Int(b)) =
                    (evaluate(left, view).ok()?, evaluate(right, view).ok()?)
                else {
                    return None;
                };
                let more = wanted.wrapping_sub(now);
                let (first, second) = match op {
                    BinaryOp::Add | BinaryOp::Rem => (a.wrapping_add(more), b.wrapping_add(more)),
                    BinaryOp::Sub => (a.wrapping_add(more), b.wrapping_sub(more)),
                    // No value but the mask itself may be wanted where a bit is only tested.
                    BinaryOp::BitAnd if wanted & !b != 0 => (a | b, b | a),
                    BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => {
                        (a ^ now ^ wanted, b ^ now ^ wanted)
                    }
                    BinaryOp::Shr => (a ^ (now ^ wanted).wrapping_shl(b as u32), b),
                    BinaryOp::Div => (wanted.wrapping_mul(b), b),
                    BinaryOp::Mul => (wanted.checked_div(b)?, b),
                    _ => return None,
                };
                self.steer(feature, left, Value::Int(first), view);
                return self.steer(feature, right, Value::Int(second), view);
            }
            _ => {}
        }
        let is_source = |number: &&Number| convert(number.value, expr.ty) == now && now != wanted;
        let sources = self.probe.numbers.iter().rev().filter(is_source).take(3);
        let changes: Vec<_> = sources.map(|number| (number.handle.clone(), wanted)).collect();
        // Numbers that are equal may have to stay so, to get past an earlier comparison.
        let groups = changes.chunks(1).chain((changes.len() > 1).then_some(&changes[..]));
        self.probe.wishes.extend(groups.map(|group| Wish { feature, changes: group.to_vec() }));
        Some(())
    }

    /// A function that is given a literal and a string of the input may well compare the two.
    fn compare_texts(
        &mut self,
        arguments: &[Expr],
        view: &mut impl Store<Error = Stop>,
        world: &World,
    ) -> Option<()> {
        let (literal, text) = arguments.iter().find_map(|argument| match &argument.kind {
            ExprKind::Text(text) => Some((argument, text)),
            _ => None,
        })?;
        let (block, start) =
            arguments.iter().find_map(|argument| match evaluate(argument, view).ok()? {
                Value::Pointer(Pointer { object, offset }) => {
                    Some((&world.blocks[world.block_at(object)?], offset))
                }
                _ => None,
            })?;
        let cells = text.iter().chain(&[0]).take(MOST_NUMBERS).zip(start - block.start.offset..);
        let changes = cells.map(|(&byte, at)| {
            (Handle::Cell(world.layout.cell(block, at).path.key), Value::Int(byte.into()))
        });
        let feature = (std::ptr::from_ref(literal).addr(), None, 0);
        self.probe.wishes.push(Wish { feature, changes: changes.collect() });
        Some(())
    }
}

/// A step has no limit on fuel, and the library may be given any length.
fn may_take_long(code: &Code, instr: &Instr, view: &mut impl Store<Error = Stop>) -> bool {
    let InstrKind::Call { callee, arguments, .. } = &instr.kind else { return false };
    let callee = match callee {
        Callee::Function(id) => Some(*id),
        Callee::Pointer(pointer) => match evaluate(pointer, view) {
            Ok(Value::Pointer(at)) => code.function_at(at),
            _ => None,
        },
    };
    let Some(callee) = callee else { return true };
    let lengths =
        code.program().library_function(callee).into_iter().flat_map(|it| it.positions(Usage::Length));
    lengths
        .filter_map(|position| arguments.get(position))
        .any(|length| !matches!(evaluate(length, view), Ok(Value::Int(0..=LONGEST))))
}

/// The value this many steps above another.
pub(super) fn beside(value: Value, step: i64) -> Value {
    match value {
        Value::Int(whole) => Value::Int(whole.wrapping_add(step)),
        Value::Float(real) if step != 0 => Value::Float(real + step as f64),
        _ => value,
    }
}
