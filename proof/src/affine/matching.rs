//! Compares statements: the same operations on the same stores, given some equal integers.

use presv_flow::nest::{Access, Formula, Operator, Statement, Store};
use presv_ir::{BinaryOp, Scalar, Value};
use presv_logic::affine::Term;
use presv_logic::term::Range;

use super::Sides;

/// Pairs of integers, the original's first.
pub type Equations = Vec<(Term, Term)>;

/// The integers that must be equal for the two statements to do the same, if they are alike.
///
/// When `lenient`, parts that read no store match anything of that kind, which proves nothing.
pub fn align(sides: &Sides<'_>, original: &Statement, copy: &Statement, lenient: bool) -> Option<Equations> {
    let mut matcher = Matcher { sides, lenient, equations: Vec::new() };
    let guards_match = |matcher: &mut Matcher<'_>| match (&original.guard, &copy.guard) {
        (Some(original), Some(copy)) => matcher.formulas(original, copy),
        (original, copy) => original.is_none() && copy.is_none(),
    };
    matcher.accesses(&original.target, &copy.target).then_some(())?;
    if guards_match(&mut matcher) && matcher.formulas(&original.value, &copy.value) {
        return Some(matcher.equations);
    }
    let (original, copy) = (as_choice(original)?, as_choice(copy)?);
    matcher.equations.clear();
    matcher.formulas(&original, &copy).then_some(matcher.equations)
}

/// What a statement leaves in an integer scalar, with `if (c) s++`, `s += c` and `s += c ? 1 : 0` spelled alike.
fn as_choice(statement: &Statement) -> Option<Formula> {
    let (target, ty) = (&statement.target, statement.target.ty);
    (target.subscripts.is_empty() && ty.is_integer()).then_some(())?;
    let (old, number) = (Formula::Load(target.clone()), |value| Formula::Index(Term::constant(value), ty));
    let choice = |condition: &Formula, then| {
        Formula::apply(Operator::Select, ty, vec![condition.clone(), then, old.clone()])
    };
    let raised =
        |by: &Formula| Formula::apply(Operator::Binary(BinaryOp::Add), ty, vec![old.clone(), by.clone()]);
    Some(match (&statement.guard, &statement.value) {
        (Some(guard), value) => choice(guard, value.clone()),
        (None, Formula::Apply(Operator::Binary(BinaryOp::Add), _, operands)) if operands[0] == old => {
            match &operands[1] {
                Formula::Apply(Operator::Cast, _, truth) if truth[0].ty() == Scalar::Bool => {
                    choice(&truth[0], raised(&number(1)))
                }
                Formula::Apply(Operator::Select, _, arms) if arms[2] == number(0) => {
                    choice(&arms[0], raised(&arms[1]))
                }
                _ => statement.value.clone(),
            }
        }
        (None, value) => value.clone(),
    })
}

/// The integers that must be equal when at least one of two formulas is a number or an index.
pub(super) fn leaves(original: &Formula, copy: &Formula) -> Option<Equations> {
    let whole = |value: Value| match value {
        Value::Float(real) if real.abs() < 1e6 && Value::Float(real as i128 as f64) == value => {
            Some(Term::constant(real as i128))
        }
        _ => None,
    };
    let equation = match (original, copy) {
        _ if original.ty() != copy.ty() => return None,
        (Formula::Real(original, _), Formula::Real(copy, _)) => return (original == copy).then(Vec::new),
        (Formula::Index(original, _), Formula::Index(copy, _)) => (original.clone(), copy.clone()),
        // A conversion keeps a value that the other side holds in that very type.
        (Formula::Index(original, _), copy) => (original.clone(), converted(copy)?.clone()),
        (original, Formula::Index(copy, _)) => (converted(original)?.clone(), copy.clone()),
        (Formula::Real(original, _), copy) => (whole(*original)?, converted(copy)?.clone()),
        (original, Formula::Real(copy, _)) => (converted(original)?.clone(), whole(*copy)?),
        _ => (converted(original)?.clone(), converted(copy)?.clone()),
    };
    Some(vec![equation])
}

/// Do two operators give the same for the same operands?
pub(super) fn same_operator(sides: &Sides<'_>, original: &Operator, copy: &Operator) -> bool {
    match (original, copy) {
        (Operator::Lookup(original), Operator::Lookup(copy)) => {
            let (original, copy) = (Store::Var(*original), Store::Var(*copy));
            sides.partner(copy) == Some(original)
                && sides.start_equal(original, copy)
                && sides.same_extents.contains(&copy)
        }
        _ => original == copy,
    }
}

pub(super) fn commutes(operator: &Operator) -> bool {
    use BinaryOp::*;
    matches!(operator, Operator::Binary(Add | Mul | BitAnd | BitOr | BitXor | Eq | Ne | Min | Max))
}

/// `target = target op value`, where the order of several such statements may not matter.
#[derive(Clone, Copy)]
pub(super) struct Update<'a> {
    /// `Add` stands for subtraction too.
    pub op: BinaryOp,
    pub ty: Scalar,
    /// Is it a signed sum or product, which may overflow in another order?
    pub may_overflow: bool,
    /// The read of the target.
    pub accumulator: &'a Access,
}

impl<'a> Update<'a> {
    pub fn of(statement: &'a Statement) -> Option<Update<'a>> {
        use BinaryOp::*;
        let (target, ty) = (&statement.target, statement.target.ty);
        if let Some(Formula::Apply(Operator::Binary(comparison @ (Lt | Le | Gt | Ge)), _, sides)) =
            &statement.guard
            && let Some(position) =
                sides.iter().position(|side| matches!(side, Formula::Load(read) if read == target))
            && let Formula::Load(accumulator) = &sides[position]
            && sides[1 - position] == statement.value
            && ty.is_integer()
        {
            let raises = matches!(comparison, Lt | Le) == (position == 0);
            return Some(Update { op: if raises { Max } else { Min }, ty, may_overflow: false, accumulator });
        }
        // Sums, products and bits of integers are the same in a wider type, cut to the target's.
        let (value, is_widened) = match &statement.value {
            Formula::Apply(Operator::Cast, _, operands)
                if ty != Scalar::Bool
                    && operands[0].ty().is_integer()
                    && ty.is_integer()
                    && operands[0].ty().size() >= ty.size() =>
            {
                (&operands[0], true)
            }
            value => (value, false),
        };
        let op = match value {
            Formula::Apply(Operator::Binary(Add | Sub), ..) => Add,
            Formula::Apply(Operator::Binary(op @ (Mul | BitAnd | BitOr | BitXor)), ..) => *op,
            Formula::Apply(Operator::Binary(op @ (Min | Max)), ..) if !is_widened => *op,
            _ => return None,
        };
        let may_overflow = value.ty().is_signed() && matches!(op, Add | Mul);
        // What has overflowed must not be converted.
        let (low, high) = value.ty().range().unwrap_or_default();
        (!(is_widened && may_overflow) || range(value).within(low, high)).then_some(())?;
        Some(Update {
            op,
            ty,
            may_overflow: may_overflow && !is_widened,
            accumulator: accumulator(value, op, target, is_widened)?,
        })
    }

    /// Is this access of its statement the write, or the read of the target?
    pub fn owns(&self, access: &Access, writes: bool) -> bool {
        writes || std::ptr::eq(access, self.accumulator)
    }
}

/// Holds the exact value of an integer formula, if what it reads fits.
fn range(formula: &Formula) -> Range {
    match formula {
        Formula::Index(term, ty) => {
            term.as_constant().map_or(Range::of(*ty), |value| Range::new(value, value))
        }
        Formula::Apply(Operator::Cast, ty, operands) if ty.holds(operands[0].ty()) => {
            Range::of(operands[0].ty())
        }
        Formula::Apply(Operator::Binary(op), ty, operands) if ty.is_signed() => match op {
            BinaryOp::Add => range(&operands[0]).plus(range(&operands[1])),
            BinaryOp::Sub => range(&operands[0]).plus(range(&operands[1]).scaled(-1)),
            BinaryOp::Mul => range(&operands[0]).times(range(&operands[1])),
            _ => Range::of(*ty),
        },
        _ => Range::of(formula.ty()),
    }
}

fn accumulator<'a>(
    value: &'a Formula,
    op: BinaryOp,
    target: &Access,
    is_widened: bool,
) -> Option<&'a Access> {
    match value {
        Formula::Load(read) if read == target => Some(read),
        Formula::Apply(Operator::Cast, _, operands)
            if is_widened && matches!(operands[0], Formula::Load(_)) =>
        {
            accumulator(&operands[0], op, target, false)
        }
        Formula::Apply(Operator::Binary(BinaryOp::Sub), _, operands) if op == BinaryOp::Add => {
            accumulator(&operands[0], op, target, is_widened)
        }
        Formula::Apply(Operator::Binary(own), _, operands) if *own == op => {
            operands.iter().find_map(|operand| accumulator(operand, op, target, is_widened))
        }
        _ => None,
    }
}

fn converted(formula: &Formula) -> Option<&Term> {
    match formula {
        Formula::Apply(Operator::Cast, _, operands) => {
            if let Formula::Index(term, _) = &operands[0] {
                Some(term)
            } else {
                None
            }
        }
        _ => None,
    }
}

struct Matcher<'a> {
    sides: &'a Sides<'a>,
    lenient: bool,
    equations: Equations,
}

impl Matcher<'_> {
    fn accesses(&mut self, original: &Access, copy: &Access) -> bool {
        let is_alike = self.sides.partner(copy.store) == Some(original.store)
            && original.ty == copy.ty
            && original.subscripts.len() == copy.subscripts.len();
        if is_alike {
            self.equations.extend(original.subscripts.iter().cloned().zip(copy.subscripts.iter().cloned()));
        }
        is_alike
    }

    fn formulas(&mut self, original: &Formula, copy: &Formula) -> bool {
        if let Some(equations) = leaves(original, copy) {
            self.equations.extend(equations);
            return true;
        }
        let before = self.equations.len();
        let is_alike = match (original, copy) {
            _ if original.ty() != copy.ty() => return false,
            (Formula::Load(original), Formula::Load(copy)) => self.accesses(original, copy),
            (Formula::Apply(own, _, originals), Formula::Apply(other, _, copies))
                if same_operator(self.sides, own, other) && originals.len() == copies.len() =>
            {
                originals.iter().zip(copies).all(|(original, copy)| self.formulas(original, copy)) || {
                    self.equations.truncate(before);
                    commutes(own)
                        && originals
                            .iter()
                            .zip(copies.iter().rev())
                            .all(|(original, copy)| self.formulas(original, copy))
                }
            }
            _ => false,
        };
        if !is_alike {
            self.equations.truncate(before);
        }
        is_alike || (self.lenient && is_computed_index(original) && !reads(copy))
    }
}

fn reads(formula: &Formula) -> bool {
    let mut reads = false;
    formula.walk(true, &mut |part, _| reads |= matches!(part, Formula::Load(_)));
    reads
}

/// Would it fold to a constant for constant counters?
fn is_computed_index(formula: &Formula) -> bool {
    let mut has_index = false;
    formula.walk(true, &mut |part, _| {
        has_index |= matches!(part, Formula::Index(term, _) if term.as_constant().is_none())
    });
    has_index && !reads(formula)
}
