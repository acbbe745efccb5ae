//! `_Atomic` objects, `stdatomic.h`, and GCC's `__atomic` and `__sync` functions.
//!
//! Each access is one `Atomic` construct that touches only its object and private variables, and
//! that keeps its memory order. A weak compare-and-exchange does not fail without cause, as on x86-64.

use presv_ir::{BinaryOp, ConstructKind, Expr, MemoryOrder, Ordering, Scalar, Span};

use super::assign::Yield;
use super::object::{Object, Operand, Rvalue, address};
use super::types::CType;
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::syntax::ast::ExprId;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Fence,
    Load,
    /// Stores its operand, or else the given constant.
    Store(Option<i128>, Yield),
    Fetch(BinaryOp, Yield),
    /// The expected value lies behind a pointer, and is updated on failure.
    CompareExchange,
    /// The expected value is given as it is. With the flag it gives the old value, else whether it stored.
    CompareSwap(bool),
}

pub(super) fn operation(name: &str) -> Option<Operation> {
    let short = ["atomic_", "__atomic_", "__sync_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    let short = short.trim_end_matches("_explicit");
    let short = short.trim_end_matches("_n");
    Some(match short {
        "load" => Operation::Load,
        "store" | "init" => Operation::Store(None, Yield::Nothing),
        "exchange" | "lock_test_and_set" => Operation::Store(None, Yield::Old),
        "compare_exchange" | "compare_exchange_strong" | "compare_exchange_weak" => {
            Operation::CompareExchange
        }
        "flag_test_and_set" | "test_and_set" => Operation::Store(Some(1), Yield::Old),
        "flag_clear" | "clear" | "lock_release" => Operation::Store(Some(0), Yield::Nothing),
        "bool_compare_and_swap" => Operation::CompareSwap(false),
        "val_compare_and_swap" => Operation::CompareSwap(true),
        "thread_fence" | "signal_fence" | "synchronize" => Operation::Fence,
        _ => {
            let (word, gives) = match short.split('_').collect::<Vec<_>>()[..] {
                ["fetch", word] | ["fetch", "and", word] => (word, Yield::Old),
                [word, "fetch"] | [word, "and", "fetch"] => (word, Yield::New),
                _ => return None,
            };
            let known = [
                ("add", BinaryOp::Add),
                ("sub", BinaryOp::Sub),
                ("and", BinaryOp::BitAnd),
                ("or", BinaryOp::BitOr),
                ("xor", BinaryOp::BitXor),
            ];
            Operation::Fetch(known.into_iter().find(|(name, _)| *name == word)?.1, gives)
        }
    })
}

impl Lowerer<'_> {
    pub(super) fn atomic_load(&mut self, object: Object, span: Span) -> Lowered<Rvalue> {
        let (object, scalar) = self.atomic_object(object, span)?;
        self.observed_step(span, |this| {
            Ok(Rvalue::new(this.spill(Expr::load(object.place, scalar), &object.ty, span), object.ty))
        })
    }

    pub(super) fn atomic_update(
        &mut self,
        target: Object,
        op: Option<BinaryOp>,
        value: Rvalue,
        gives: Yield,
        span: Span,
    ) -> Lowered<Operand> {
        let (value, (target, _)) = (self.settled(value, span), self.atomic_object(target, span)?);
        self.observed_step(span, |this| this.update(target, op, value, gives, span))
    }

    /// A call to the function `name`, which does `operation`.
    pub(super) fn atomic_call(
        &mut self,
        name: &str,
        operation: Operation,
        arguments: &[ExprId],
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        // These take their operands through pointers, and give their result through one more.
        let is_indirect = matches!(
            name,
            "__atomic_load" | "__atomic_store" | "__atomic_exchange" | "__atomic_compare_exchange"
        );
        let has_destination = matches!(name, "__atomic_load" | "__atomic_exchange");
        let needed = usize::from(has_destination)
            + match operation {
                Operation::Fence => 0,
                Operation::Load | Operation::Store(Some(_), _) => 1,
                Operation::Store(None, _) | Operation::Fetch(..) => 2,
                Operation::CompareExchange | Operation::CompareSwap(_) => 3,
            };
        let Some((operands, orders)) = arguments.split_at_checked(needed) else {
            return invalid(span, format!("`{name}` takes at least {needed} arguments"));
        };
        let ordering = self.ordering(name, orders)?;
        let Some((&pointer, operands)) = operands.split_first() else {
            self.observed_step(span, |_| Ok(()))?;
            self.order_last_step(ordering);
            return Ok(Operand::Void);
        };
        let mut object = self.pointed_object(pointer)?;
        if let (Operation::Store(Some(_), _), None) = (operation, object.ty.scalar()) {
            // GCC's header makes `atomic_flag` a struct around one byte.
            let byte = Rvalue::new(address(object.place), CType::number(Scalar::Bool).pointer());
            object = self.object_behind(byte, span)?;
        }
        object.ty.qualifiers.atomic = true;
        let result =
            self.operate(operation, object, operands, is_indirect, wanted || has_destination, span)?;
        self.order_last_step(ordering);
        let Some(&destination) = operands.last().filter(|_| has_destination) else { return Ok(result) };
        let (destination, value) = (self.pointed_object(destination)?, self.load(result, span)?);
        self.update(destination, None, value, Yield::Nothing, span)
    }

    /// What the name of an operation, and the arguments after its operands, say of its order.
    fn ordering(&mut self, name: &str, arguments: &[ExprId]) -> Lowered<Ordering> {
        let mut numbers = Vec::new();
        for &argument in arguments.iter().filter(|_| !name.starts_with("__sync_")) {
            let number = self.integer(argument)?.as_integer();
            numbers.push(number.map_or_else(|| unmodelled("a memory order that is no constant"), Ok)?);
        }
        let has_flag = name.starts_with("__atomic_compare_exchange") && !numbers.is_empty();
        let weak = if has_flag { numbers.remove(0) != 0 } else { name.contains("_weak") };
        let orders: Option<Vec<_>> = numbers.into_iter().map(MemoryOrder::numbered).collect();
        let Some(orders) = orders else { return unmodelled("this memory order") };
        let (order, on_failure) = match (name, &orders[..]) {
            ("__sync_lock_test_and_set", _) => (MemoryOrder::Acquire, None),
            ("__sync_lock_release", _) => (MemoryOrder::Release, None),
            // Neither orders anything between threads.
            ("atomic_init", _) => (MemoryOrder::Relaxed, None),
            _ if name.ends_with("signal_fence") => (MemoryOrder::Relaxed, orders.first()),
            (_, orders) => (orders.first().copied().unwrap_or_default(), orders.get(1)),
        };
        Ok(Ordering { order, on_failure: on_failure.copied().unwrap_or(order), weak })
    }

    fn observed_step<T>(&mut self, span: Span, step: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let result = self.indivisibly(span, step)?;
        self.order_last_step(Ordering::default());
        Ok(result)
    }

    fn order_last_step(&mut self, ordering: Ordering) {
        if let Some(step) = self.code.body.constructs.last_mut() {
            step.ordering = Some(ordering);
        }
    }

    fn operate(
        &mut self,
        operation: Operation,
        object: Object,
        operands: &[ExprId],
        is_indirect: bool,
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        let if_wanted = |gives| if wanted { gives } else { Yield::Nothing };
        let stored = |this: &mut Self, operand| match is_indirect {
            true => this.pointed_object(operand).and_then(|object| this.load(Operand::Object(object), span)),
            false => this.value(operand),
        };
        match operation {
            Operation::Fence | Operation::Load => self.atomic_load(object, span).map(Operand::Value),
            Operation::Store(constant, gives) => {
                let value = match constant {
                    Some(value) => Rvalue::number(Expr::integer(value, Scalar::INT)),
                    None => stored(self, operands[0])?,
                };
                self.atomic_update(object, None, value, if_wanted(gives), span)
            }
            Operation::Fetch(op, gives) => {
                let Some(Scalar::Int { bits, .. }) = object.ty.scalar() else {
                    return unmodelled("atomic arithmetic on anything but an integer");
                };
                // In an unsigned type, so that it wraps.
                let (wraps, value) = (
                    CType::number(Scalar::Int { bits: bits.max(32), signed: false }),
                    self.value(operands[0])?,
                );
                let value = Rvalue::number(self.convert(value, &wraps, span)?);
                self.atomic_update(object, Some(op), value, if_wanted(gives), span)
            }
            Operation::CompareSwap(gives_old) => {
                let (expected, desired) = (self.value(operands[0])?, self.value(operands[1])?);
                let (old, stored) = self.compare_and_swap(object, expected, desired, span)?;
                Ok(Operand::Value(if gives_old { old } else { Rvalue::number(stored) }))
            }
            Operation::CompareExchange => {
                let desired = stored(self, operands[1])?;
                let mut expected = self.pointed_object(operands[0])?;
                self.pin(&mut expected.place, span);
                let value = self.load(Operand::Object(expected.clone()), span)?;
                let (old, stored) = self.compare_and_swap(object, value, desired, span)?;
                self.only_if(self.negation(stored.clone()), span, |this| {
                    this.update(expected, None, old, Yield::Nothing, span).map(drop)
                })?;
                Ok(Operand::Value(Rvalue::number(stored)))
            }
        }
    }

    /// The value, read now if another thread could change it.
    pub(super) fn settled(&mut self, value: Rvalue, span: Span) -> Rvalue {
        if self.reads_only_unshared(&value.expr) {
            return value;
        }
        Rvalue::new(self.spill(value.expr, &value.ty, span), value.ty)
    }

    pub(super) fn indivisibly<T>(
        &mut self,
        span: Span,
        step: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let construct = self.enter(ConstructKind::Atomic, span);
        let result = step(self)?;
        self.leave(construct)?;
        // What the step reads is used after it, so its temporaries are not the construct's own.
        self.code.body[construct.id].private.clear();
        Ok(result)
    }

    /// Gives the old value, and whether the new one was stored.
    fn compare_and_swap(
        &mut self,
        object: Object,
        expected: Rvalue,
        desired: Rvalue,
        span: Span,
    ) -> Lowered<(Rvalue, Expr)> {
        let (object, scalar) = self.atomic_object(object, span)?;
        if scalar.is_floating() {
            return unmodelled("compare-and-exchange on a floating value");
        }
        let expected = self
            .convert(expected, &object.ty, span)
            .map(|expected| self.spill(expected, &object.ty, span))?;
        let desired = self.settled(desired, span);
        self.observed_step(span, |this| {
            let old = Rvalue::new(
                this.spill(Expr::load(object.place.clone(), scalar), &object.ty, span),
                object.ty.clone(),
            );
            let stores = Expr::binary(BinaryOp::Eq, old.expr.clone(), expected);
            let stores = this.spill(stores, &CType::number(Scalar::Bool), span);
            this.only_if(stores.clone(), span, |this| {
                this.update(object, None, desired, Yield::Nothing, span).map(drop)
            })?;
            Ok((old, stores))
        })
    }

    fn pointed_object(&mut self, pointer: ExprId) -> Lowered<Object> {
        let (value, span) = (self.value(pointer)?, self.expr_span(pointer));
        self.object_behind(value, span)
    }

    pub(super) fn object_behind(&mut self, pointer: Rvalue, span: Span) -> Lowered<Object> {
        match self.dereference(pointer, span)? {
            Operand::Object(object) => Ok(object),
            _ => invalid(span, "expected a pointer to an object"),
        }
    }

    /// The object as a plain one whose place no longer depends on shared memory.
    fn atomic_object(&mut self, mut object: Object, span: Span) -> Lowered<(Object, Scalar)> {
        let scalar = self.accessible(&object, span)?;
        self.pin(&mut object.place, span);
        Ok((Object { ty: object.ty.unqualified(), ..object }, scalar))
    }
}
