//! The byte offsets of a dump's pointers, as linear forms.
//!
//! An offset is followed back through the SSA names that compute it, modulo 2^64, so `a + (i +
//! 4611686018427387903) * 4` is seen to be `4 * i - 4`. A pointer or an offset that several
//! statements assign gets a *counter*: a new variable that holds its offset divided by the largest
//! stride that all its values share. A subscript is then a linear form without any division.

use indexmap::IndexSet;
use presv_ir::{Scalar, Span, Type};
use rustc_hash::FxHashMap;

use super::bases::{Sum, add, indirect, single};
use super::names::Role;
use super::types::Types;
use super::{Analysed, rank};
use crate::tac::Fault;
use crate::tac::lower::Lowerer;
use crate::tac::syntax::{self, Expr, Op};

const LONGEST_CHAIN: usize = 200;
const MOST_TERMS: usize = 32;

/// A sum of variables' values and a constant. For a pointer, its value is its offset.
#[derive(Clone, Default)]
pub(super) struct Form {
    pub terms: Sum,
    pub constant: i64,
}

pub(super) struct Offsets<'a, 'u> {
    pub lowerer: &'a Lowerer<'u>,
    analysed: &'a Analysed,
    types: &'a Types<'a>,
    values: FxHashMap<&'a str, Vec<&'a Expr>>,
    forms: FxHashMap<String, Form>,
    /// What divides every value of a variable; 0 when it is always zero.
    strides: FxHashMap<String, u64>,
    /// The variables whose counters are read.
    pub counted: IndexSet<String>,
    /// Does a constant look like a negative offset that a later multiplication wraps?
    wraps_late: bool,
    depth: usize,
}

impl Form {
    /// `self + factor * other`.
    pub fn plus(self, other: &Form, factor: i64) -> Form {
        Form {
            terms: add(self.terms, &other.terms, factor),
            constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)),
        }
    }
}

impl<'a, 'u> Offsets<'a, 'u> {
    pub fn new(lowerer: &'a Lowerer<'u>, analysed: &'a Analysed, types: &'a Types<'a>) -> Offsets<'a, 'u> {
        let mut values = FxHashMap::<_, Vec<_>>::default();
        for (name, more) in analysed.statements.iter().filter_map(|statement| statement.kind.definition()) {
            values.entry(name).or_default().extend(more);
        }
        let mut wraps_late = false;
        syntax::walk(&analysed.statements, |expr| {
            let is_huge = |operand: &Expr| {
                operand.as_integer().is_some_and(|value| (value as i64).unsigned_abs() >> 56 != 0)
            };
            wraps_late |= matches!(expr.op, Op::Infix("+" | "*")) && expr.operands.iter().any(is_huge);
        });
        let (forms, strides, counted) = Default::default();
        Offsets { lowerer, analysed, types, values, forms, strides, counted, wraps_late, depth: 0 }
    }

    /// The offset of a pointer, or the value of a 64-bit integer, where the expression stands.
    pub fn form(&mut self, expr: &Expr) -> Result<Form, Fault> {
        self.linear(expr)?.ok_or_else(|| Fault::no_model(expr.span, "this arithmetic on an address"))
    }

    /// What divides every value of the form; 0 when it is always zero.
    pub fn stride(&mut self, form: &Form) -> Result<u64, Fault> {
        form.terms.keys().try_for_each(|name| self.find_strides(name))?;
        Ok(self.known_stride(form))
    }

    /// `form / divisor` as a `long`.
    pub fn quotient(&mut self, form: &Form, divisor: u64, span: Span) -> Result<Expr, Fault> {
        let uneven = || Fault::no_model(span, "an address that may lie between two cells");
        if divisor == 0 || self.stride(form)? % divisor != 0 {
            return Err(uneven());
        }
        // Sums of widened values cannot overflow where the dump's own would wrap. Others must wrap too.
        let is_plain = form.terms.len() + usize::from(form.constant != 0) <= 1;
        let may_wrap =
            !is_plain && form.terms.keys().any(|name| !self.has_counter(name) && !self.is_widened(name));
        let ty = if may_wrap { Scalar::UNSIGNED_LONG } else { Scalar::LONG };
        let constant = |value: i128| Expr::number(value.unsigned_abs(), span).under(Op::Convert(ty));
        let mut parts = Vec::new();
        for (name, &factor) in &form.terms {
            let stride = self.strides[name];
            if stride == 0 {
                continue;
            }
            let value = if self.has_counter(name) {
                self.counted.insert(name.clone());
                Expr::name(counter(name), span)
            } else if self.wraps_late
                && !self.is_widened(name)
                && self.values.get(name.as_str()).is_some_and(|all| all.len() > 1)
            {
                return Err(Fault::no_model(span, "an offset that relies on wrapping around"));
            } else {
                Expr::name(name, span)
            };
            let (value, factor) =
                (value.under(Op::Convert(ty)), i128::from(factor) * i128::from(stride) / i128::from(divisor));
            i64::try_from(factor.abs()).map_err(|_| uneven())?;
            parts.push((
                factor < 0,
                if factor.abs() == 1 { value } else { value.infix("*", constant(factor)) },
            ));
        }
        let rest = i128::from(form.constant) / i128::from(divisor);
        if parts.is_empty() {
            return Ok(Expr::number(rest, span).under(Op::Convert(Scalar::LONG)));
        }
        parts.extend((rest != 0).then(|| (rest < 0, constant(rest))));
        parts.sort_by_key(|(is_negative, _)| *is_negative);
        let sum =
            parts.into_iter().fold(None, |sum: Option<Expr>, (is_negative, part)| match (sum, is_negative) {
                (None, false) => Some(part),
                (sum, _) => {
                    Some(sum.unwrap_or_else(|| constant(0)).infix(if is_negative { "-" } else { "+" }, part))
                }
            });
        Ok(sum.unwrap_or_else(|| constant(0)).under(Op::Convert(Scalar::LONG)))
    }

    /// What a statement that gives `name` this value must give its counter.
    pub fn count(&mut self, name: &str, value: &Expr) -> Result<Expr, Fault> {
        let form = self.form(value)?;
        self.quotient(&form, self.strides[name], value.span)
    }

    /// The type of an object whose cells are numbers, and of those.
    pub fn shape(&self, object: &str, span: Span) -> Result<(&'a Type, Scalar), Fault> {
        let ty = self.lowerer.type_of(object);
        ty.zip(ty.and_then(crate::tac::counterpart::cells))
            .ok_or_else(|| super::unstated(&format!("`{object}`"), span))
    }

    /// The bytes in what `subscripts` subscripts of an object select, when that is a constant.
    pub fn size(&self, ty: &Type, subscripts: usize) -> Option<u64> {
        let part = (0..subscripts).try_fold(ty, |ty, _| match ty {
            Type::Array { element, .. } | Type::Pointer(element) => Some(&**element),
            _ => None,
        });
        part?.size(self.lowerer.parts().0)
    }

    fn linear(&mut self, expr: &Expr) -> Result<Option<Form>, Fault> {
        let bases = &self.analysed.bases;
        let mut combine = |a: Option<&Expr>, b: &Expr, factor: i64| {
            let first = a.map_or(Ok(Some(Form::default())), |a| self.linear(a))?;
            Ok(first
                .zip(self.linear(b)?)
                .map(|(a, b)| a.plus(&b, factor))
                .filter(|form| form.terms.len() <= MOST_TERMS))
        };
        match (&expr.op, &expr.operands[..]) {
            (Op::Infix("+"), [a, b]) => combine(Some(a), b, 1),
            (Op::Infix("-"), [a, b]) => combine(Some(a), b, -1),
            (Op::Prefix("-"), [a]) => combine(None, a, -1),
            (Op::Infix("*"), [a, b]) => {
                b.as_integer().map_or(Ok(None), |factor| combine(None, a, factor as i64))
            }
            (Op::Infix("<<"), [a, b]) => match b.as_integer() {
                Some(count @ 0..63) if bases.sum(a).is_empty() => combine(None, a, 1 << count),
                _ => Ok(None),
            },
            (Op::Number(_), _) => {
                Ok(expr.as_integer().map(|value| Form { terms: Sum::new(), constant: value as i64 }))
            }
            (Op::Name(name), _) => self.of_variable(name, expr.span),
            (Op::Cast(ty), [operand])
                if ty.is_pointer() || self.types.of_cast(ty).is_some_and(is_address_sized) =>
            {
                self.linear(operand)
            }
            (Op::Prefix("&"), [place]) => self.of_address(place),
            _ => Ok(None),
        }
    }

    fn of_address(&mut self, place: &Expr) -> Result<Option<Form>, Fault> {
        let (object, mut form, subscripts) = match (indirect(place), place.subscripted()) {
            (Some(place), _) => {
                (self.analysed.bases.object(place.pointer)?, self.form(place.pointer)?, place.subscripts)
            }
            (None, (root, subscripts)) => {
                (root.as_name().unwrap_or_default().to_owned(), Form::default(), subscripts)
            }
        };
        let (ty, _) = self.shape(&object, place.span)?;
        if indirect(place).is_some() && !subscripts.is_empty() && rank(ty) > 1 {
            return Ok(None);
        }
        for (position, subscript) in subscripts.into_iter().enumerate() {
            let Some((size, step)) = self.size(ty, position + 1).zip(self.linear(subscript)?) else {
                return Ok(None);
            };
            form = form.plus(&step, size as i64);
        }
        Ok(Some(form))
    }

    fn of_variable(&mut self, name: &str, span: Span) -> Result<Option<Form>, Fault> {
        let is_pointer = self.analysed.bases.is_pointer(name);
        if !is_pointer && !self.scalar(name).is_some_and(Scalar::is_integer) {
            return Ok(None);
        }
        if let Some(form) = self.forms.get(name) {
            return Ok(Some(form.clone()));
        }
        let locals = &self.analysed.locals;
        let values = self.values.get(name).cloned().unwrap_or_default();
        let mut form = if is_pointer && values.is_empty() { Some(Form::default()) } else { None };
        if let ([value], true) = (&values[..], self.may_follow(name) && locals[name].role == Role::Version) {
            if self.depth == LONGEST_CHAIN {
                return Err(Fault::no_model(
                    span,
                    format!("an address that takes more than {LONGEST_CHAIN} steps to compute"),
                ));
            }
            self.depth += 1;
            form = self.linear(value)?.filter(|form| {
                form.terms.keys().all(|term| locals.get(term).is_some_and(|local| local.is_stable()))
            });
            self.depth -= 1;
        }
        let form = form.unwrap_or_else(|| Form { terms: single(name), constant: 0 });
        self.forms.insert(name.to_owned(), form.clone());
        Ok(Some(form))
    }

    /// Finds the strides of `name` and of all that it is computed from: the greatest that fit all values.
    fn find_strides(&mut self, name: &str) -> Result<(), Fault> {
        let (mut equations, mut pending) = (Vec::new(), vec![name.to_owned()]);
        while let Some(name) = pending.pop() {
            if self.strides.contains_key(&name) {
                continue;
            }
            let values = self
                .values
                .get(name.as_str())
                .filter(|_| self.may_follow(&name))
                .cloned()
                .unwrap_or_default();
            let forms = match self.analysed.bases.is_pointer(&name) {
                true => Some(values.iter().map(|value| self.form(value)).collect::<Result<Vec<_>, _>>()?),
                false => {
                    values.iter().map(|value| self.linear(value)).collect::<Result<Option<Vec<_>>, _>>()?
                }
            };
            let forms = forms.unwrap_or_default();
            self.strides.insert(name.clone(), u64::from(forms.is_empty()));
            pending.extend(forms.iter().flat_map(|form| form.terms.keys().cloned()));
            equations.extend(forms.into_iter().map(|form| (name.clone(), form)));
        }
        loop {
            let mut has_shrunk = false;
            for (name, form) in equations.iter().rev() {
                let stride = gcd(self.strides[name].into(), self.known_stride(form).into());
                has_shrunk |= self.strides.insert(name.clone(), stride) != Some(stride);
            }
            if !has_shrunk {
                return Ok(());
            }
        }
    }

    fn known_stride(&self, form: &Form) -> u64 {
        let term = |(name, factor): (&String, &i64)| {
            u128::from(factor.unsigned_abs()) * u128::from(self.strides[name])
        };
        form.terms
            .iter()
            .map(term)
            .fold(form.constant.unsigned_abs(), |stride, term| gcd(stride.into(), term))
    }

    /// Is every value of the variable one that this function's statements give it, in 64 bits?
    fn may_follow(&self, name: &str) -> bool {
        let is_register = |local: &super::names::Local| {
            matches!(local.role, Role::Variable | Role::Version) && !local.is_addressed
        };
        self.analysed.locals.get(name).is_some_and(|local| {
            self.analysed.bases.is_pointer(name)
                || (is_register(local) && self.scalar(name).is_some_and(is_address_sized))
        })
    }

    fn has_counter(&self, name: &str) -> bool {
        self.analysed.bases.is_pointer(name) || self.strides[name] != 1
    }

    /// Does it hold a value of at most 32 bits?
    fn is_widened(&self, name: &str) -> bool {
        let is_narrow = |name: &str| self.scalar(name).is_some_and(|ty| ty.is_integer() && ty.size() <= 4);
        let widens = |value: &&Expr| {
            matches!(value.op, Op::Cast(_)) && value.operands[0].as_name().is_some_and(is_narrow)
        };
        is_narrow(name)
            || (self.may_follow(name)
                && self.values.get(name).is_some_and(|values| values.iter().all(widens)))
    }

    fn scalar(&self, name: &str) -> Option<Scalar> {
        self.lowerer.type_of(name)?.scalar()
    }
}

/// The name of a variable's counter, which no variable of a dump has.
pub(super) fn counter(name: &str) -> String {
    format!("{name}.offset")
}

fn is_address_sized(ty: Scalar) -> bool {
    ty.is_integer() && ty.size() == 8
}

/// A common divisor that fits 32 bits: the greatest, if that one does.
pub(super) fn gcd(mut a: u128, mut b: u128) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    if a >> 32 == 0 { a as u64 } else { 1 << a.trailing_zeros().min(31) }
}
