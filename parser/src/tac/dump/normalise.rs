//! Settles what a dump leaves implicit in its statements: which labels mean the same block, where a
//! call never returns, and what GCC's built-in functions stand for.

use itertools::Itertools;
use presv_ir::Span;
use presv_ir::library::math_function;
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::Locals;
use crate::tac::Fault;
use crate::tac::counterpart::Counterpart;
use crate::tac::syntax::{Expr, Function, Kind, Op, Statement};

/// The calls that GCC makes out of loops. They become loops again.
pub(super) const BLOCK_OPERATIONS: [&str; 3] = ["__builtin_memset", "__builtin_memcpy", "__builtin_memmove"];

/// A jump to no label is a damaged dump rather than a construct without a model.
pub(super) fn check_labels(function: &Function) -> Result<(), Fault> {
    let labels: FxHashSet<_> = function.statements.iter().filter_map(label).collect();
    for mut statement in function.statements.iter().filter(|_| function.unread.is_none()).cloned() {
        if let Some(missing) =
            statement.kind.targets_mut().into_iter().find(|target| !labels.contains(target.as_str()))
        {
            return Err(Fault::invalid(statement.span, format!("the label {missing} is not defined")));
        }
    }
    Ok(())
}

pub(super) fn statements(
    function: &Function,
    counterpart: Option<&Counterpart>,
) -> Result<Vec<Statement>, Fault> {
    let (mut result, mut block) = (Vec::<Statement>::new(), "");
    // Inlining can repeat a label, and then it has no one block.
    let mut aliases = FxHashMap::<&str, Option<&str>>::default();
    let is_call = |last: Option<&Statement>| matches!(last, Some(Statement { kind: Kind::Evaluate(_), .. }));
    for statement in &function.statements {
        let starts_block =
            matches!(result.last().map(|last| &last.kind), Some(Kind::Label(_) | Kind::Phi(..)));
        match label(statement) {
            Some(name) if name.starts_with("<bb") || !starts_block => {
                if is_call(result.last()) && function.dead_ends.iter().any(|end| end == block) {
                    result.push(Kind::Halt.at(statement.span));
                }
                block = name;
            }
            Some(name) => {
                aliases.entry(name).and_modify(|alias| *alias = None).or_insert(Some(block));
                continue;
            }
            None => {}
        }
        let mut statement = statement.clone();
        let mut outcome = Ok(());
        for expr in statement.kind.exprs_mut() {
            expr.walk_mut(&mut |part| outcome = outcome.clone().and_then(|()| plain(part, counterpart)));
        }
        outcome?;
        let halts = matches!(&statement.kind, Kind::Evaluate(Expr { op: Op::Call(name), .. })
            if name == "__builtin_trap" || counterpart.is_some_and(|other| other.never_returns(name)));
        let halt = halts.then(|| Kind::Halt.at(statement.span));
        result.extend([statement].into_iter().chain(halt));
    }
    let mut result = split_divisions(result);
    // GCC writes every `return`, so control cannot run off the end.
    if is_call(result.last()) {
        result.push(Kind::Halt.at(result[result.len() - 1].span));
    }
    for Statement { kind, span } in &mut result {
        for target in kind.targets_mut() {
            if let Some(alias) = aliases.get(target.as_str()) {
                *target = alias
                    .ok_or_else(|| Fault::no_model(*span, "a jump to one of several labels with this name"))?
                    .to_owned();
            }
        }
    }
    Ok(result)
}

/// Where a quotient and its remainder are both needed, GCC makes them the two parts of one `.DIVMOD`.
/// Its operands are SSA names, so each part can be worked out where it is taken.
fn split_divisions(mut statements: Vec<Statement>) -> Vec<Statement> {
    fn part_taken(statement: &Statement) -> Option<(&str, &'static str)> {
        let Kind::Assign(_, Expr { op: Op::Named(part), operands, .. }) = &statement.kind else {
            return None;
        };
        let symbol = [("REALPART_EXPR", "/"), ("IMAGPART_EXPR", "%")].into_iter().find(|it| it.0 == part)?.1;
        Some((operands.first()?.as_name()?, symbol))
    }
    let mut divisions = FxHashMap::default();
    for (statement, next) in statements.iter().tuple_windows() {
        // A part comes next, so a division by zero stays in its place.
        if let Kind::Assign(target, Expr { op: Op::Call(name), operands, .. }) = &statement.kind
            && let (".DIVMOD", [dividend, divisor]) = (name.as_str(), &operands[..])
            && let Some((both, _)) = part_taken(next).filter(|part| Some(part.0) == target.as_name())
        {
            divisions.insert(both.to_owned(), (dividend.clone(), divisor.clone()));
        }
    }
    statements.retain(|it| it.kind.definition().is_none_or(|(name, _)| !divisions.contains_key(name)));
    for statement in &mut statements {
        let part =
            part_taken(statement).and_then(|(both, symbol)| Some((divisions.get(both)?.clone(), symbol)));
        if let (Some(((dividend, divisor), symbol)), Kind::Assign(_, value)) = (part, &mut statement.kind) {
            *value = dividend.infix(symbol, divisor);
        }
    }
    statements
}

/// An integer of an odd width lives in a wider one, so each value that it gets is cut to its width.
pub(super) fn wrap_odd_widths(statements: &mut [Statement], locals: &Locals) -> Result<(), Fault> {
    for Statement { kind, span } in statements {
        let Kind::Assign(target, value) = kind else { continue };
        let declared = target.as_name().and_then(|name| locals.get(name)?.declaration.as_ref());
        match (declared.and_then(|declared| declared.ty.mask()), &value.op) {
            (Some(_), Op::Infix("r<<" | "r>>")) => {
                return Err(Fault::no_model(*span, "rotating an odd number of bits"));
            }
            (Some(mask), _) => *value = value.clone().infix("&", Expr::number(mask, *span)),
            (None, Op::Cast(ty)) if ty.mask().is_some() => return Err(Fault::no_model(*span, "a bit-field")),
            (None, _) => {}
        }
    }
    Ok(())
}

fn label(statement: &Statement) -> Option<&str> {
    if let Kind::Label(name) = &statement.kind { Some(name) } else { None }
}

/// Spells an expression the way its C source did.
fn plain(expr: &mut Expr, counterpart: Option<&Counterpart>) -> Result<(), Fault> {
    let span = expr.span;
    *expr = match (&expr.op, &expr.operands[..]) {
        (Op::Prefix("&"), [Expr { op: Op::Index, operands, .. }])
            if matches!(operands[0].op, Op::Text(_)) && operands[1].as_integer() == Some(0) =>
        {
            operands[0].clone()
        }
        (Op::Call(name), arguments) => match (name.strip_prefix("__builtin_"), arguments) {
            // Where the assertion stands is no part of what the program does.
            (None, [text, _, ..]) if name == "__assert_fail" => {
                Expr::new(expr.op.clone(), vec![text.clone()], span)
            }
            (None, _)
                if is_substitute(name) && counterpart.is_some_and(|other| other.function(name).is_none()) =>
            {
                return Err(Fault::no_model(
                    span,
                    format!("`{name}`, which a header may have put in another function's place,"),
                ));
            }
            (None, _) => return Ok(()),
            _ if BLOCK_OPERATIONS.contains(&name.as_str()) => return Ok(()),
            (Some("trap"), []) => return Ok(()),
            (Some("expect"), [value, _]) => value.clone(),
            (Some("puts"), [Expr { op: Op::Text(text), .. }]) => {
                let line = [&text[..], b"\n"].concat();
                printf(&[&[&line], &[b"%s\n", text], &[b"%s", &line]], None, counterpart, span)?
            }
            (Some("putchar"), [letter]) => match letter.as_integer().and_then(|code| u8::try_from(code).ok())
            {
                Some(code @ 1..) => {
                    printf(&[&[&[code]], &[b"%c"], &[b"%s", &[code]]], Some(letter), counterpart, span)?
                }
                _ => printf(&[&[b"%c"]], Some(letter), counterpart, span)?,
            },
            (Some(function), _) if math_function(function).is_some() => {
                Expr::new(Op::Call(function.to_owned()), arguments.to_vec(), span)
            }
            _ => return Err(Fault::no_model(span, format!("`{name}`"))),
        },
        _ => return Ok(()),
    };
    Ok(())
}

/// Even without optimisation, GCC turns simple calls of `printf` into `puts` and `putchar`. Of the
/// calls that it may have started from, given by their strings, this is the one that the other side has.
fn printf(
    forms: &[&[&[u8]]],
    letter: Option<&Expr>,
    counterpart: Option<&Counterpart>,
    span: Span,
) -> Result<Expr, Fault> {
    let is_valid = |form: &&&[&[u8]]| {
        !form[0].contains(&b'%') || form.len() > 1 || (letter.is_some() && form[0] == b"%c")
    };
    let valid = || forms.iter().filter(is_valid);
    let chosen = valid().filter(|form| counterpart.is_some_and(|other| other.prints(form))).at_most_one();
    let form = chosen.ok().and_then(|chosen| chosen.or(valid().next()));
    let form =
        form.ok_or_else(|| Fault::no_model(span, "output that several calls of `printf` may have become"))?;
    let texts = form.iter().map(|text| Expr::new(Op::Text(text.to_vec()), Vec::new(), span));
    let arguments = texts.chain(letter.filter(|_| form[0] == b"%c").cloned()).collect();
    Ok(Expr::new(Op::Call("printf".to_owned()), arguments, span))
}

/// Do the C library's headers call it from the inline or hardened form of another function?
fn is_substitute(name: &str) -> bool {
    name.starts_with("__") || ["putc", "getc", "vfprintf", "strtol", "strtoll", "strtod"].contains(&name)
}
