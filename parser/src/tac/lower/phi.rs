//! Replaces PHI nodes by copies on the edges into their block.
//!
//! The copies of one edge happen at once: a value that another of them would overwrite is saved first.

use indexmap::IndexMap;
use presv_ir::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tac::Fault;
use crate::tac::syntax::{Expr, Kind, Statement};

/// The PHI nodes of one block, by the block that the edge comes from.
#[derive(Default)]
struct Incoming {
    nodes: usize,
    copies: FxHashMap<String, Vec<(Expr, Expr, Span)>>,
}

pub(super) fn without_phis(statements: Vec<Statement>) -> Result<Vec<Statement>, Fault> {
    let (mut incoming, mut plain) = (FxHashMap::<String, Incoming>::default(), Vec::<Statement>::new());
    for Statement { kind, span } in statements {
        match (kind, plain.last().map(|last| &last.kind)) {
            (Kind::Phi(target, values), Some(Kind::Label(block))) => {
                let incoming = incoming.entry(block.clone()).or_default();
                incoming.nodes += 1;
                for (value, from) in values {
                    incoming.copies.entry(from).or_default().push((target.clone(), value, span));
                }
            }
            (kind, _) => plain.push(kind.at(span)),
        }
    }
    let mut saved = 0;
    let mut copies = |from: &str, to: &str, span: Span| {
        let complete =
            |block: &&Incoming| block.copies.get(from).is_some_and(|copies| copies.len() == block.nodes);
        let lacking =
            || Fault::invalid(span, format!("a PHI node of {to} has no value for the edge from {from}"));
        let block = incoming.get(to).filter(complete).ok_or_else(lacking)?;
        Ok::<_, Fault>(in_sequence(&block.copies[from], &mut saved))
    };

    let (mut result, mut edges, mut current) = (Vec::<Statement>::new(), IndexMap::new(), String::new());
    for mut statement in plain {
        let span = statement.span;
        if let Kind::Label(label) = &statement.kind {
            let previous = result.last().map(|last| &last.kind);
            let falls_in = !matches!(
                previous,
                Some(Kind::Goto(_) | Kind::Else(_) | Kind::Return(_) | Kind::Switch(..) | Kind::Halt)
            );
            if falls_in && incoming.contains_key(label) {
                match copies(&current, label, span) {
                    Ok(copies) => result.extend(copies),
                    // GCC shows that a call never returns only by leaving out its edge.
                    Err(_) if matches!(previous, Some(Kind::Evaluate(_))) => result.push(Kind::Halt.at(span)),
                    Err(fault) => return Err(fault),
                }
            }
            if label.starts_with("<bb") {
                current.clone_from(label);
            }
        }
        for target in statement.kind.targets_mut().into_iter().filter(|target| incoming.contains_key(*target))
        {
            let edge = format!("{current} to {target}");
            if !edges.contains_key(&edge) {
                let (start, end) = (Kind::Label(edge.clone()).at(span), Kind::Else(target.clone()).at(span));
                edges
                    .insert(edge.clone(), [vec![start], copies(&current, target, span)?, vec![end]].concat());
            }
            *target = edge;
        }
        result.push(statement);
    }
    let end = result.last().map(|last| Kind::Return(None).at(last.span));
    Ok(result.into_iter().chain(end).chain(edges.into_values().flatten()).collect())
}

fn in_sequence(copies: &[(Expr, Expr, Span)], saved: &mut usize) -> Vec<Statement> {
    let (mut saves, mut assignments, mut overwritten) = (Vec::new(), Vec::new(), FxHashSet::default());
    for (target, value, span) in copies {
        let mut is_stale = false;
        value.walk(&mut |part| is_stale |= part.as_name().is_some_and(|name| overwritten.contains(name)));
        let mut value = value.clone();
        if is_stale {
            *saved += 1;
            // No version starts with a zero, so the name is new.
            let temporary = Expr::name(format!("_0{saved}"), value.span);
            saves.push(Kind::Assign(temporary.clone(), std::mem::replace(&mut value, temporary)).at(*span));
        }
        overwritten.extend(target.as_name());
        assignments.push(Kind::Assign(target.clone(), value).at(*span));
    }
    [saves, assignments].concat()
}
