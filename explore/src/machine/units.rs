//! Compares the accesses of the iterations of an independent loop, which one thread runs in order.

use presv_exec::evaluate;
use presv_ir::{ConstructId, ConstructKind, Expr, Place, Pointer, Span, Value, VarId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::objects::{Object, Objects};
use super::run::{Flow, Run};
use super::{Fault, Stop};
use crate::code::{Code, Grouping, Pc};

/// An access by one iteration.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    /// Counted from 0 in the order of the loop.
    pub unit: u32,
    /// Its chunk, whose iterations never run together.
    group: u32,
    /// In a `simd` loop: the line of its body that makes the access.
    line: Option<Pc>,
    pub span: Span,
    pub write: bool,
}

pub(super) struct Tracker {
    construct: ConstructId,
    /// A line of the construct.
    pc: Pc,
    /// Deeper frames belong to one iteration.
    depth: usize,
    /// Iterations at least this far apart never run together.
    distance: u64,
    grouping: Grouping,
    /// Lanes keep a dependence whose source comes first in the body.
    in_lanes: bool,
    units: u32,
    inside: bool,
    /// By object and by group of eight bytes.
    uses: FxHashMap<u32, FxHashMap<i64, SmallVec<[Use; 1]>>>,
    count: usize,
    /// The loop's counters in each iteration, when the run is being explained.
    names: Vec<String>,
}

/// The latest two iterations that read, or wrote, the same bytes.
struct Use {
    mask: u16,
    latest: Stamp,
    earlier: Option<Stamp>,
}

impl Tracker {
    pub fn new(code: &Code, pc: Pc, construct: ConstructId, depth: usize) -> Tracker {
        let distance = match code.construct(pc, construct).0.kind {
            ConstructKind::Simd { safelen: Some(safelen) } => safelen,
            _ => u64::MAX,
        };
        Tracker {
            construct,
            pc,
            depth,
            distance,
            in_lanes: matches!(code.construct(pc, construct).0.kind, ConstructKind::Simd { .. }),
            grouping: code.construct(pc, construct).1.grouping,
            units: 0,
            inside: false,
            uses: FxHashMap::default(),
            count: 0,
            names: Vec::new(),
        }
    }

    /// Between two iterations, accesses belong to none.
    pub fn pause(&mut self) {
        self.inside = false;
    }

    /// The object's lifetime starts anew.
    pub fn forget(&mut self, object: u32) {
        self.count -= self.uses.remove(&object).map_or(0, |uses| uses.len());
    }

    pub fn bytes(&self) -> usize {
        self.count * 128
    }

    /// Records an access, and gives an earlier one that conflicts with it.
    fn record(&mut self, at: Pointer, size: usize, stamp: Stamp) -> Option<Stamp> {
        let uses = self.uses.entry(at.object).or_default().entry(at.offset / 8).or_default();
        let mask = ((1u16 << size) - 1) << (at.offset % 8);
        self.count += usize::from(uses.is_empty());
        let overlapping =
            uses.iter().filter(|other| other.mask & mask != 0 && (stamp.write || other.latest.write));
        let mut others = overlapping.flat_map(|other| [Some(other.latest), other.earlier]).flatten();
        let is_kept = |other: &Stamp| self.in_lanes && (other.line, other.write) < (stamp.line, stamp.write);
        let conflict = others.find(|other| {
            (1..self.distance).contains(&u64::from(stamp.group - other.group)) && !is_kept(other)
        });
        match uses.iter_mut().find(|other| {
            (other.mask, other.latest.write, other.latest.line) == (mask, stamp.write, stamp.line)
        }) {
            Some(same) if same.latest.group == stamp.group => {}
            Some(same) => same.earlier = Some(std::mem::replace(&mut same.latest, stamp)),
            None => uses.push(Use { mask, latest: stamp, earlier: None }),
        }
        conflict
    }
}

impl Run<'_, '_> {
    /// The innermost tracked loop starts an iteration.
    pub fn next_unit(&mut self) {
        let Some(mut tracker) = self.trackers.pop() else { return };
        if self.world.log.is_some() {
            let counters = &self.code.construct(tracker.pc, tracker.construct).0.counters;
            let values: Vec<_> = counters.iter().filter_map(|&var| self.show_counter(var)).collect();
            tracker.names.push(if values.is_empty() {
                format!("number {}", tracker.units)
            } else {
                values.join(", ")
            });
        }
        (tracker.units, tracker.inside) = (tracker.units.saturating_add(1), true);
        self.trackers.push(tracker);
    }

    pub fn track(&mut self, at: Pointer, size: usize, write: bool) -> Flow {
        let var = self.world.objects.variable(at.object);
        let depth = Objects::stack_variable(at.object).map_or(0, |(depth, _)| depth);
        for tracker in self.trackers.iter_mut().filter(|tracker| tracker.inside && depth <= tracker.depth) {
            let construct = self.code.construct(tracker.pc, tracker.construct).0;
            if construct.reductions.iter().any(|reduction| Some(reduction.var) == var) {
                continue;
            }
            let unit = tracker.units - 1;
            let line =
                self.local.frames.get(tracker.depth).map(|frame| frame.pc).filter(|_| tracker.in_lanes);
            let second = Stamp { unit, line, group: tracker.grouping.of(unit), span: self.span, write };
            if let Some(first) = tracker.record(at, size, second) {
                let name = |stamp: Stamp| {
                    (stamp, tracker.names.get(stamp.unit as usize).cloned().unwrap_or_default())
                };
                let fault = Fault::Iterations {
                    directive: construct.span,
                    cell: at,
                    accesses: [name(first), name(second)],
                };
                return Err(Stop::Fault(Box::new(fault)).into());
            }
        }
        Ok(())
    }

    /// A `free` writes all that any iteration has used of the block.
    pub fn track_end(&mut self, object: u32) -> Flow {
        debug_assert!(matches!(self.world.objects.get(object), Object::Heap { .. }));
        let used =
            self.trackers.iter().filter_map(|tracker| tracker.uses.get(&object)).flat_map(|uses| uses.keys());
        let mut groups: Vec<i64> = used.copied().collect();
        groups.sort_unstable();
        groups.into_iter().try_for_each(|group| self.track(Pointer { object, offset: 8 * group }, 8, true))
    }

    fn show_counter(&mut self, var: VarId) -> Option<String> {
        let variable = &self.code.program[var];
        let ty = variable.ty.scalar().filter(|_| self.code.registers[var.index()])?;
        match evaluate(&Expr::load(Place::var(var, self.span), ty), self) {
            Ok(value @ Value::Int(_)) => Some(format!("{} = {}", variable.name, value.show(ty))),
            _ => None,
        }
    }
}
