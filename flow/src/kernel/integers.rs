//! Facts about integer variables that hold throughout a body, for reasoning about addresses.

use presv_ir::{BinaryOp, Body, Expr, ExprKind, InstrKind, Program, Scalar, Storage, UnaryOp, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Integers {
    /// Every value assigned to each local whose address is never taken.
    assigned: FxHashMap<VarId, Vec<Expr>>,
    /// Inputs that never change.
    fixed: FxHashSet<VarId>,
    /// Low bits known to be zero, for variables in `assigned`.
    zero_bits: FxHashMap<VarId, u32>,
}

impl Integers {
    pub(super) fn new(program: &Program, body: &Body) -> Integers {
        let mut assigned = FxHashMap::<_, Vec<_>>::default();
        let mut opaque = FxHashSet::default();
        for instr in body.instrs() {
            match (&instr.kind, instr.target()) {
                (InstrKind::Assign { place, value }, Some(var)) if place.path.is_empty() => {
                    assigned.entry(var).or_default().push(value.clone());
                }
                (_, target) => opaque.extend(target),
            }
        }
        for block in &body.blocks {
            block.for_each_operand(&mut |operand| {
                operand.walk(&mut |part| {
                    if let ExprKind::Address(place) = &part.kind {
                        opaque.extend(place.root());
                    }
                })
            });
        }
        let is_input = |var: &VarId| matches!(program[*var].storage, Storage::Parameter | Storage::Size);
        let fixed = program
            .var_ids()
            .filter(|var| is_input(var) && !assigned.contains_key(var) && !opaque.contains(var));
        let fixed = fixed.collect();
        assigned.retain(|var, _| {
            matches!(program[*var].storage, Storage::Local | Storage::Temporary) && !opaque.contains(var)
        });

        let zero_bits = assigned.keys().map(|&var| (var, u64::BITS)).collect();
        let mut integers = Integers { assigned, fixed, zero_bits };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (var, value) in body.instrs().filter_map(|instr| match &instr.kind {
                InstrKind::Assign { place, value } => Some((place.as_var()?, value)),
                _ => None,
            }) {
                let bits = integers.zero_bits(value);
                if let Some(known) = integers.zero_bits.get_mut(&var).filter(|known| bits < **known) {
                    (*known, changed) = (bits, true);
                }
            }
        }
        integers
    }

    /// Do two extents have the same value wherever both are in scope?
    pub(super) fn are_equal(&self, a: &Expr, b: &Expr) -> bool {
        let (a_fixed, b_fixed) = (self.over_inputs(a, 0), self.over_inputs(b, 0));
        let number = |expr: &Option<Expr>| expr.as_ref().and_then(Expr::as_integer);
        a == b
            || (a_fixed.is_some() && a_fixed == b_fixed)
            || (number(&a_fixed).is_some() && number(&a_fixed) == number(&b_fixed))
    }

    /// Is the value always a multiple of `size`, a power of two?
    pub(super) fn is_multiple(&self, expr: &Expr, size: u64) -> bool {
        size.is_power_of_two() && self.zero_bits(expr) >= size.trailing_zeros()
    }

    /// The expression over inputs that never change, following locals that are assigned once.
    fn over_inputs(&self, expr: &Expr, depth: usize) -> Option<Expr> {
        const DEEPEST_COPY: usize = 8;
        let (mut result, mut closed) = (expr.clone(), depth < DEEPEST_COPY);
        result.walk_mut(&mut |part| match (&part.kind, part.as_var()) {
            (_, Some(var)) if self.fixed.contains(&var) || !closed => {}
            (ExprKind::Load(_), var) => {
                let only_value =
                    var.and_then(|var| self.assigned.get(&var)).filter(|values| values.len() == 1);
                match only_value.and_then(|values| self.over_inputs(&values[0], depth + 1)) {
                    Some(value) => *part = value,
                    None => closed = false,
                }
            }
            _ => {}
        });
        closed.then_some(result)
    }

    fn zero_bits(&self, expr: &Expr) -> u32 {
        let bits = match &expr.kind {
            _ if !matches!(expr.ty, Scalar::Int { .. }) => 0,
            ExprKind::Const(_) => expr.as_integer().map_or(0, i128::trailing_zeros),
            ExprKind::Load(place) => {
                place.as_var().and_then(|var| self.zero_bits.get(&var)).copied().unwrap_or(0)
            }
            ExprKind::Cast(a) | ExprKind::Unary(UnaryOp::Neg, a) => self.zero_bits(a),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) | ExprKind::Select(_, a, b) => {
                self.zero_bits(a).min(self.zero_bits(b))
            }
            ExprKind::Binary(BinaryOp::Mul, a, b) => self.zero_bits(a) + self.zero_bits(b),
            ExprKind::Binary(BinaryOp::Shl, a, count) => {
                self.zero_bits(a) + count.as_integer().map_or(0, |count| count.clamp(0, 64) as u32)
            }
            _ => 0,
        };
        bits.min(u64::BITS)
    }
}
