//! Settles what a dump leaves implicit in its statements: which labels mean the same block, where a
//! call never returns, and what GCC's built-in functions stand for.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::c::math_function;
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
            expr.walk_mut(&mut |part| outcome = outcome.clone().and_then(|()| plain(part)));
        }
        outcome?;
        let halts = matches!(&statement.kind, Kind::Evaluate(Expr { op: Op::Call(name), .. })
            if counterpart.is_some_and(|other| other.never_returns(name)));
        let halt = halts.then(|| Kind::Halt.at(statement.span));
        result.extend([statement].into_iter().chain(halt));
    }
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

fn label(statement: &Statement) -> Option<&str> {
    if let Kind::Label(name) = &statement.kind { Some(name) } else { None }
}

/// Spells an expression the way its C source did.
fn plain(expr: &mut Expr) -> Result<(), Fault> {
    let span = expr.span;
    let printf = |format: Vec<u8>, rest: &[Expr]| {
        let format = Expr::new(Op::Text(format), Vec::new(), span);
        Expr::new(Op::Call("printf".to_owned()), [&[format], rest].concat(), span)
    };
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
            (None, _) => return Ok(()),
            _ if BLOCK_OPERATIONS.contains(&name.as_str()) => return Ok(()),
            (Some("expect"), [value, _]) => value.clone(),
            // Even without optimisation, GCC turns simple calls of `printf` into these two.
            (Some("puts"), [Expr { op: Op::Text(line), .. }]) if !line.contains(&b'%') => {
                printf([&line[..], b"\n"].concat(), &[])
            }
            (Some("putchar"), [letter]) => match letter.as_integer().and_then(|code| u8::try_from(code).ok())
            {
                Some(code) if code != b'%' && code != 0 => printf(vec![code], &[]),
                _ => printf(b"%c".to_vec(), arguments),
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
