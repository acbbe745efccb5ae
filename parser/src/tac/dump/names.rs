//! Tells which names of a dump are a function's own. Every other name is a global.
//!
//! GCC prints variables by name alone, so two of one name cannot be told apart outside SSA form.
//! Wherever that shows, the function has no model.

use indexmap::IndexMap;
use itertools::Itertools;
use presv_ir::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tac::Fault;
use crate::tac::counterpart::Counterpart;
use crate::tac::syntax::{self, Declaration, Function, Kind, Op, Statement, unversioned};

/// The parameters, and the locals that the statements name.
pub(super) type Locals = IndexMap<String, Local>;

pub(super) struct Local {
    pub role: Role,
    /// Its own, or that of the variable of which it is a version.
    pub declaration: Option<Declaration>,
    pub span: Span,
    pub assignments: usize,
    pub is_addressed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Parameter,
    Variable,
    Static,
    /// An SSA name: one statement assigns it, ahead of every use.
    Version,
}

impl Local {
    /// Does it keep its value from any place where it is read to any later use of what was made from it?
    pub fn is_stable(&self) -> bool {
        self.role == Role::Version
            || (self.role == Role::Parameter && self.assignments == 0 && !self.is_addressed)
    }
}

/// Also renames each value at entry, such as `x_3(D)`, to its variable.
pub(super) fn resolve(
    function: &Function,
    statements: &mut [Statement],
    counterpart: Option<&Counterpart>,
) -> Result<Locals, Fault> {
    let declared =
        function.parameters.iter().chain(&function.locals).into_group_map_by(|one| one.name.as_str());
    let (mut used, mut addressed) = (IndexMap::<String, Span>::new(), FxHashSet::default());
    syntax::walk(statements, |expr| match &expr.op {
        Op::Name(name) if name != "MEM" => drop(used.entry(name.clone()).or_insert(expr.span)),
        Op::Prefix("&") => addressed.extend(expr.operands[0].subscripted().0.as_name().map(str::to_owned)),
        _ => {}
    });
    let mut assignments = FxHashMap::<String, usize>::default();
    for (name, _) in statements.iter().filter_map(|statement| statement.kind.definition()) {
        *assignments.entry(name.to_owned()).or_default() += 1;
    }
    let is_anonymous = |base: &str| base.is_empty() || base.contains('.');
    let in_ssa_form = statements.iter().any(|statement| matches!(statement.kind, Kind::Phi(..)))
        || used.keys().any(|name| name.ends_with("(D)"))
        || declared.keys().any(|name| unversioned(name).is_some_and(is_anonymous));
    let their_globals =
        counterpart.map(|other| other.globals_used_by(&function.head.name)).unwrap_or_default();

    let (mut locals, mut entry_values) = (Locals::new(), FxHashSet::default());
    let local = |name: &str, role, declaration: Option<&Declaration>, span| Local {
        role,
        declaration: declaration.cloned(),
        span,
        assignments: assignments.get(name).copied().unwrap_or(0),
        is_addressed: addressed.contains(name),
    };
    for parameter in &function.parameters {
        locals.insert(
            parameter.name.clone(),
            local(&parameter.name, Role::Parameter, Some(parameter), parameter.span),
        );
    }
    for (name, &span) in &used {
        let ambiguous =
            |name: &str| Fault::no_model(span, format!("a dump with several variables called `{name}`"));
        let own = declared.get(name.as_str());
        let base = unversioned(name).filter(|&base| match own {
            _ if is_anonymous(base) => true,
            _ if !declared.contains_key(base) || their_globals.contains(name.as_str()) => false,
            _ => in_ssa_form || (own.is_none() && !used.contains_key(base)),
        });
        let Some(base) = base else {
            match own.map(Vec::as_slice) {
                Some([only]) if only.ty.has("extern") => {}
                Some([_]) if their_globals.contains(name.as_str()) => return Err(ambiguous(name)),
                Some([only]) if !locals.contains_key(name) => {
                    let role = if only.ty.has("static") { Role::Static } else { Role::Variable };
                    locals.insert(name.clone(), local(name, role, Some(only), only.span));
                }
                Some([_]) => {}
                Some(_) => return Err(ambiguous(name)),
                None if name.starts_with("CSWTCH.") => {
                    return Err(Fault::no_model(
                        span,
                        "a table that the dump omits (-fno-tree-switch-conversion avoids it)",
                    ));
                }
                None if name.contains('.') => {
                    return Err(Fault::no_model(
                        span,
                        format!("`{name}`, a struct field or GCC's own data,"),
                    ));
                }
                None => {}
            }
            continue;
        };
        if !is_anonymous(base) && (own.is_some() || used.contains_key(base)) {
            return Err(ambiguous(base));
        }
        let candidates = own.or_else(|| declared.get(base)).map(Vec::as_slice).unwrap_or_default();
        let agree = candidates.iter().map(|one| (one.ty.base(), one.ty.layers.len())).all_equal();
        let declaration = candidates.first().copied().filter(|_| agree);
        match (name.ends_with("(D)"), assignments.get(name)) {
            // The first value of a temporary, which is undefined.
            (true, None) if base.is_empty() => {
                drop(locals.insert(name.clone(), local(name, Role::Variable, declaration, span)))
            }
            (true, _) if base.is_empty() || !entry_values.insert(base) => return Err(ambiguous(base)),
            (true, None) => drop(
                locals
                    .entry(base.to_owned())
                    .or_insert_with(|| local(base, Role::Variable, declaration, span)),
            ),
            (false, Some(1)) if !addressed.contains(name) => {
                drop(locals.insert(name.clone(), local(name, Role::Version, declaration, span)))
            }
            _ => return Err(Fault::no_model(span, format!("`{name}`, which is not assigned exactly once,"))),
        }
    }
    for expr in statements.iter_mut().flat_map(|statement| statement.kind.exprs_mut()) {
        expr.walk_mut(&mut |part| {
            let base = part.as_name().filter(|name| name.ends_with("(D)")).and_then(unversioned);
            if let Some(base) = base.filter(|base| !base.is_empty()) {
                part.op = Op::Name(base.to_owned());
            }
        });
    }
    Ok(locals)
}
