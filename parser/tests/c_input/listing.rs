//! Shows lowered programs as short texts that tests can compare.

use itertools::Itertools;
use presv_ir::*;
use presv_parser::{Options, parse};

pub fn lower(source: &str) -> Program {
    lower_with(source, &Options::default())
}

pub fn lower_with(source: &str, options: &Options) -> Program {
    let program = parse("test.c", source, options).unwrap_or_else(|error| panic!("{error}\n{source}"));
    check_invariants(&program);
    program
}

pub fn error_of(source: &str, options: &Options) -> String {
    match parse("test.c", source, options) {
        Ok(_) => panic!("this was accepted: {source:.200}"),
        Err(error) => error.to_string(),
    }
}

pub fn body_of<'a>(program: &'a Program, name: &str) -> &'a Body {
    program[program.function_named(name).unwrap()].body.as_ref().unwrap()
}

pub fn unsupported(program: &Program) -> Vec<&Unsupported> {
    let instrs = program.functions.iter().flat_map(|function| &function.body).flat_map(Body::instrs);
    instrs
        .filter_map(
            |instr| if let InstrKind::Unsupported(found) = &instr.kind { Some(&**found) } else { None },
        )
        .collect()
}

/// The blocks of `f`, apart by `|` and without `Declare`s. A variable that hides another has a `'`.
pub fn listing(program: &Program) -> String {
    let name = |var: VarId| {
        let hidden = program.variables[..var.index()]
            .iter()
            .filter(|other| other.name == program[var].name && other.storage != Storage::Temporary);
        program[var].name.clone() + &"'".repeat(hidden.count())
    };
    let show = |expr: &Expr| program.show_with(expr, &name);
    let instr = |instr: &Instr| {
        Some(match &instr.kind {
            InstrKind::Assign { place, value } => {
                format!("{} = {}", program.show_place_with(place, &name), show(value))
            }
            InstrKind::Call { result, callee, arguments } => {
                let callee = match callee {
                    Callee::Function(id) => program[*id].name.clone(),
                    Callee::Pointer(pointer) => format!("(*{})", show(pointer)),
                };
                let result = result.map(|var| name(var) + " = ").unwrap_or_default();
                format!("{result}{callee}({})", arguments.iter().map(show).join(", "))
            }
            InstrKind::Declare(_) | InstrKind::Retire(_) => return None,
            InstrKind::Marker(Marker::Enter(id)) => format!("enter {}", id.0),
            InstrKind::Marker(Marker::Begin(id, _)) => format!("begin {}", id.0),
            InstrKind::Marker(Marker::End(id, _)) => format!("end {}", id.0),
            InstrKind::Marker(Marker::Leave(id)) => format!("leave {}", id.0),
            InstrKind::Marker(Marker::Barrier) => "barrier".to_owned(),
            InstrKind::Unsupported(_) => "unsupported".to_owned(),
        })
    };
    let terminator = |terminator: &Terminator| match terminator {
        Terminator::Goto(next) => format!("goto {}", next.0),
        Terminator::Branch { condition, then, otherwise } => {
            format!("if {} {} {}", show(condition), then.0, otherwise.0)
        }
        Terminator::Return(value) => {
            value.as_ref().map_or("return".to_owned(), |value| format!("return {}", show(value)))
        }
        Terminator::Halt => "halt".to_owned(),
    };
    let block = |block: &Block| {
        block.instrs.iter().filter_map(instr).chain([terminator(&block.terminator)]).join("; ")
    };
    body_of(program, "f").blocks.iter().map(block).join(" | ")
}

/// Checks what the blocks promise: types that fit, variables that belong, and markers that nest.
pub fn check_invariants(program: &Program) {
    for function in &program.functions {
        let Some(body) = &function.body else { continue };
        let check_place = |place: &Place| {
            let belongs = |var: VarId| {
                program[var].is_static() || body.locals.contains(&var) || function.parameters.contains(&var)
            };
            assert!(
                place.root().is_none_or(belongs),
                "{} is not of {}",
                program.show_place(place),
                function.name
            );
            program.type_of(place).expect("a path fits its base").scalar()
        };
        for block in &body.blocks {
            assert!(
                block
                    .terminator
                    .successors()
                    .iter()
                    .all(|next| (1..body.blocks.len()).contains(&next.index()))
            );
            match &block.terminator {
                Terminator::Branch { condition, .. } => assert_eq!(condition.ty, Scalar::Bool),
                Terminator::Return(Some(value)) => assert_eq!(Some(value.ty), function.result.scalar()),
                _ => {}
            }
            for instr in &block.instrs {
                if let InstrKind::Assign { place, value } = &instr.kind {
                    assert_eq!(check_place(place), Some(value.ty));
                }
            }
            block.for_each_operand(&mut |operand| {
                operand.walk(&mut |expr| match &expr.kind {
                    ExprKind::Load(place) => assert_eq!(check_place(place), Some(expr.ty)),
                    ExprKind::Address(place) => _ = check_place(place),
                    ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, ..) => {}
                    ExprKind::Binary(_, left, right) => assert_eq!(left.ty, right.ty),
                    ExprKind::Select(test, a, b) => {
                        assert_eq!((test.ty, a.ty, b.ty), (Scalar::Bool, expr.ty, expr.ty))
                    }
                    _ => {}
                });
            });
        }
        check_markers(body);
    }
}

fn check_markers(body: &Body) {
    let mut open_at = vec![None; body.blocks.len()];
    let mut pending = vec![(Body::ENTRY, Vec::new())];
    while let Some((block, mut open)) = pending.pop() {
        if let Some(earlier) = open_at[block.index()].replace(open.clone()) {
            assert_eq!(earlier, open, "a jump crosses a marker");
            continue;
        }
        for instr in &body[block].instrs {
            match instr.kind {
                InstrKind::Marker(marker @ (Marker::Enter(_) | Marker::Begin(..))) => open.push(marker),
                InstrKind::Marker(Marker::End(id, unit)) => {
                    assert_eq!(open.pop(), Some(Marker::Begin(id, unit)))
                }
                InstrKind::Marker(Marker::Leave(id)) => assert_eq!(open.pop(), Some(Marker::Enter(id))),
                _ => {}
            }
        }
        assert!(open.is_empty() || !matches!(body[block].terminator, Terminator::Return(_)));
        pending.extend(body[block].terminator.successors().into_iter().map(|next| (next, open.clone())));
    }
}
