//! The one type that says that two functions are equivalent. Only [`super::conclusion`] makes one.

use std::sync::Arc;

use presv_ir::{FunctionId, Pair, Program, SourceFile};

use super::demands::Demands;
use crate::problem::Account;

/// Two functions are equivalent and free of races. It holds its whole claim, from which a verdict's
/// text is made.
#[derive(Clone, Debug)]
pub struct Theorem {
    pub(super) sources: Pair<Option<Arc<SourceFile>>>,
    pub(super) functions: Pair<FunctionId>,
    pub(super) method: Method,
    pub(super) account: Account,
    pub(super) scope: String,
    pub(super) assumptions: Vec<String>,
    pub(super) demands: Demands,
}

/// What gave a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The two functions are the same code.
    Identical,
    /// They have the same value graph.
    Graph,
    Fsmd,
    Pres,
    /// The affine rules, on nets that are one super-transition each.
    Affine,
    /// A `static` helper that is part of its callers' proofs.
    Inlined,
}

impl Theorem {
    pub fn functions(&self) -> Pair<FunctionId> {
        self.functions
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn account(&self) -> &Account {
        &self.account
    }

    /// The inputs that it covers, as in "for all inputs and sizes".
    pub fn scope(&self) -> &str {
        &self.scope
    }

    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    pub(super) fn of_helper(programs: Pair<&Program>, functions: Pair<FunctionId>) -> Theorem {
        let (account, scope, assumptions, demands) = Default::default();
        Theorem {
            sources: sources(programs),
            functions,
            method: Method::Inlined,
            account,
            scope,
            assumptions,
            demands,
        }
    }

    pub(super) fn is_about(&self, programs: Pair<&Program>) -> bool {
        let mut sides = self.sources.clone().zip(sources(programs)).both().into_iter();
        self.method != Method::Inlined
            && sides.all(|(own, other)| own.zip(other).is_some_and(|(a, b)| Arc::ptr_eq(&a, &b)))
    }
}

pub(super) fn sources(programs: Pair<&Program>) -> Pair<Option<Arc<SourceFile>>> {
    programs.map(|program| program.sources.files().first().cloned())
}
