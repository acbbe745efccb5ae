//! Rewrites a dump's statements without pointers: accesses get subscripts, comparisons of pointers
//! compare counters, and the block operations that GCC made out of loops become loops again.

use itertools::Itertools;
use presv_ir::library::math_function;
use presv_ir::{Scalar, Span, Type};

use super::bases::{Indirect, STREAMS, indirect};
use super::names::Role;
use super::normalise::BLOCK_OPERATIONS;
use super::offsets::{Form, Offsets, counter, gcd};
use super::types::Types;
use super::{Analysed, rank, unstated};
use crate::tac::Fault;
use crate::tac::lower::Lowerer;
use crate::tac::syntax::{Expr, Kind, Op, Statement};

/// Also declares the variables that the new statements need.
pub(super) fn with_subscripts(
    lowerer: &mut Lowerer,
    analysed: &Analysed,
    types: &Types,
) -> Result<Vec<Statement>, Fault> {
    let mut rewriter = Rewriter {
        offsets: Offsets::new(lowerer, analysed, types),
        analysed,
        types,
        new_variables: Vec::new(),
    };
    let mut rewritten: Vec<_> =
        analysed.statements.iter().map(|statement| rewriter.statement(statement)).try_collect()?;
    let definitions = analysed
        .statements
        .iter()
        .enumerate()
        .filter_map(|(at, statement)| Some((statement.kind.definition()?.0, at)));
    let definitions = definitions.into_group_map();

    // Keeping one counter up to date may call for more.
    let (mut entry, mut done) = (Vec::new(), 0);
    while let Some(name) = rewriter.offsets.counted.get_index(done).cloned() {
        done += 1;
        let local = &analysed.locals[&name];
        let target = Expr::name(counter(&name), local.span);
        rewriter.new_variables.push((counter(&name), local.span));
        if local.role == Role::Parameter {
            entry.push(Kind::Assign(target.clone(), Expr::number(0, local.span)).at(local.span));
        }
        for &at in definitions.get(name.as_str()).into_iter().flatten() {
            let mut update = analysed.statements[at].clone();
            let mut exprs = update.kind.exprs_mut().into_iter();
            exprs.next().into_iter().for_each(|assigned| *assigned = target.clone());
            exprs.try_for_each(|value| rewriter.offsets.count(&name, value).map(|count| *value = count))?;
            rewritten[at].insert(0, update);
        }
    }
    for (name, span) in rewriter.new_variables {
        lowerer.bind_foldable(&name, Scalar::LONG, span);
    }
    Ok(entry.into_iter().chain(rewritten.into_iter().flatten()).collect())
}

struct Rewriter<'a, 'u> {
    offsets: Offsets<'a, 'u>,
    analysed: &'a Analysed,
    types: &'a Types<'a>,
    new_variables: Vec<(String, Span)>,
}

impl Rewriter<'_, '_> {
    fn statement(&mut self, statement: &Statement) -> Result<Vec<Statement>, Fault> {
        let span = statement.span;
        match &statement.kind {
            kind if kind.definition().is_some_and(|(name, _)| self.analysed.bases.is_pointer(name)) => {
                Ok(Vec::new())
            }
            Kind::Evaluate(Expr { op: Op::Call(name), operands, .. })
                if BLOCK_OPERATIONS.contains(&name.as_str()) =>
            {
                let [target, source, bytes] = &operands[..] else {
                    return Err(Fault::no_model(span, format!("`{name}`")));
                };
                let is_fill = name.ends_with("memset");
                if is_fill && source.as_integer() != Some(0) {
                    return Err(Fault::no_model(span, "`memset` with a value other than zero"));
                }
                let bytes = self.offsets.form(bytes)?;
                self.block_operation(target, Some(source).filter(|_| !is_fill), &bytes, span)
            }
            Kind::Assign(target, Expr { op: Op::Braces, operands, .. }) if operands.is_empty() => {
                let ty = target.as_name().and_then(|name| self.offsets.lowerer.type_of(name));
                let size = ty.filter(|ty| ty.is_array()).and_then(|ty| self.offsets.size(ty, 0));
                let size = size.ok_or_else(|| Fault::no_model(span, "clearing an object of unknown size"))?;
                let bytes = Form { constant: size as i64, ..Form::default() };
                self.block_operation(&target.clone().under(Op::Prefix("&")), None, &bytes, span)
            }
            _ => {
                let mut statement = statement.clone();
                for expr in statement.kind.exprs_mut() {
                    *expr = self.expr(expr)?;
                }
                Ok(vec![statement])
            }
        }
    }

    /// A loop that clears `bytes` bytes at `target`, or copies them there from another object.
    fn block_operation(
        &mut self,
        target: &Expr,
        source: Option<&Expr>,
        bytes: &Form,
        span: Span,
    ) -> Result<Vec<Statement>, Fault> {
        let name = format!("cell.{}", span.start);
        let index = Expr::name(&name, span);
        let mut cell = |pointer: &Expr| {
            let object = self.analysed.bases.object(pointer)?;
            let (_, ty) = self.offsets.shape(&object, span)?;
            let form = self.offsets.form(pointer)?;
            let position = self.offsets.quotient(&form, ty.size(), span)?;
            let position = if self.offsets.stride(&form)? == 0 {
                index.clone()
            } else {
                position.infix("+", index.clone())
            };
            Ok::<_, Fault>((Expr::new(Op::Cell, vec![Expr::name(&object, span), position], span), object, ty))
        };
        let (place, object, ty) = cell(target)?;
        let value = match source.map(cell).transpose()? {
            Some((value, from, from_type)) if from != object && from_type == ty => value,
            Some(_) => return Err(Fault::no_model(span, "copying bytes within an array, or between types")),
            None => Expr::number(0, span).under(Op::Convert(ty)),
        };
        let (start, end) = (format!("{name} start"), format!("{name} end"));
        let steps = [
            Kind::Assign(index.clone(), Expr::number(0, span)),
            Kind::Label(start.clone()),
            Kind::If(index.clone().infix(">=", self.offsets.quotient(bytes, ty.size(), span)?), end.clone()),
            Kind::Assign(place, value),
            Kind::Assign(index.clone(), index.infix("+", Expr::number(1, span))),
            Kind::Else(start),
            Kind::Label(end),
        ];
        self.new_variables.push((name, span));
        Ok(steps.map(|kind| kind.at(span)).into())
    }

    fn expr(&mut self, expr: &Expr) -> Result<Expr, Fault> {
        let (bases, span) = (&self.analysed.bases, expr.span);
        if let Some(place) = indirect(expr) {
            if place.stated.is_some_and(|pointer| pointer.layers.len() != place.subscripts.len() + 1) {
                return Err(Fault::no_model(span, "an access to a whole array, or to a stored pointer"));
            }
            return self.cell(place, span);
        }
        let op = match (&expr.op, &expr.operands[..]) {
            (Op::Infix(symbol @ ("==" | "!=" | "<" | "<=" | ">" | ">=")), [a, b])
                if bases.is_involved(expr) =>
            {
                if bases.sum(a) != bases.sum(b)
                    || (bases.object(a).is_err() && !matches!(*symbol, "==" | "!="))
                {
                    return Err(Fault::no_model(
                        span,
                        "a comparison of a pointer with one into another object, or with null",
                    ));
                }
                let (a, b) = (self.offsets.form(a)?, self.offsets.form(b)?);
                let stride = gcd(self.offsets.stride(&a)?.into(), self.offsets.stride(&b)?.into()).max(1);
                return Ok(self
                    .offsets
                    .quotient(&a, stride, span)?
                    .infix(symbol, self.offsets.quotient(&b, stride, span)?));
            }
            _ if !bases.sum(expr).is_empty() => return Err(Fault::no_model(span, "this use of an address")),
            _ if bases.is_involved(expr) => {
                let distance = self.offsets.form(expr)?;
                return self.offsets.quotient(&distance, 1, span);
            }
            (Op::Name(name), _) => {
                self.offsets.shape(name, span)?;
                expr.op.clone()
            }
            (Op::Cast(ty), _) => {
                Op::Convert(self.types.of_cast(ty).ok_or_else(|| unstated("this cast", span))?)
            }
            // GCC's internal functions serve every floating type.
            (Op::Call(name), operands) if name.starts_with('.') => {
                let ty = operands
                    .iter()
                    .find_map(|operand| self.offsets.lowerer.type_of(operand.as_name()?)?.scalar());
                let mut names = ["", "f", "l"].into_iter().map(|suffix| name[1..].to_lowercase() + suffix);
                let found =
                    names.find(|name| math_function(name).is_some_and(|math| Some(math.result) == ty));
                Op::Call(found.ok_or_else(|| Fault::no_model(span, format!("`{name}`")))?)
            }
            (Op::Call(name), _) if name.starts_with("__builtin_") && name != "__builtin_trap" => {
                return Err(Fault::no_model(span, format!("the result of `{name}`")));
            }
            (Op::Call(_), arguments) => {
                let arguments = arguments.iter().map(|argument| self.argument(argument)).try_collect()?;
                return Ok(Expr::new(expr.op.clone(), arguments, span));
            }
            (op, _) => op.clone(),
        };
        Ok(Expr::new(op, expr.operands.iter().map(|operand| self.expr(operand)).try_collect()?, span))
    }

    fn argument(&mut self, argument: &Expr) -> Result<Expr, Fault> {
        if self.analysed.bases.sum(argument).is_empty() {
            return self.expr(argument);
        }
        let (object, form) = (self.analysed.bases.object(argument)?, self.offsets.form(argument)?);
        let is_pointer = STREAMS.contains(&object.as_str())
            || matches!(self.offsets.lowerer.type_of(&object), Some(Type::Pointer(_)));
        if is_pointer && self.offsets.stride(&form)? == 0 {
            return Ok(Expr::name(object, argument.span));
        }
        let place = Indirect { pointer: argument, subscripts: Vec::new(), stated: None };
        Ok(self.cell(place, argument.span)?.under(Op::Prefix("&")))
    }

    fn cell(&mut self, place: Indirect, span: Span) -> Result<Expr, Fault> {
        let object = self.analysed.bases.object(place.pointer)?;
        let ((ty, cell), form) = (self.offsets.shape(&object, span)?, self.offsets.form(place.pointer)?);
        let (array, stride) = (Expr::name(object, span), self.offsets.stride(&form)?);
        let mut subscripts: Vec<_> =
            place.subscripts.iter().map(|subscript| self.expr(subscript)).try_collect()?;
        let row = self.offsets.size(ty, 1).filter(|&row| row > 0 && stride % row == 0);
        match (rank(ty).checked_sub(subscripts.len()), row) {
            (Some(0), _) if stride == 0 => {}
            (Some(1), Some(row)) => subscripts.insert(0, self.offsets.quotient(&form, row, span)?),
            (Some(missing), _) if stride == 0 => {
                drop(subscripts.splice(0..0, vec![Expr::number(0, span); missing]))
            }
            _ if subscripts.len() <= 1 && rank(ty) > 0 => {
                let start = self.offsets.quotient(&form, cell.size(), span)?;
                let position = subscripts
                    .into_iter()
                    .fold(start, |start, step| start.infix("+", step.under(Op::Convert(Scalar::LONG))));
                return Ok(Expr::new(Op::Cell, vec![array, position], span));
            }
            _ => return Err(Fault::no_model(span, "an access that does not follow the shape of its object")),
        }
        Ok(subscripts
            .into_iter()
            .fold(array, |array, subscript| Expr::new(Op::Index, vec![array, subscript], span)))
    }
}
