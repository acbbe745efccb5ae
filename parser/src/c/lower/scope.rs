//! What each name means at the current point.

use presv_ir::{FunctionId, Scalar, VarId};

use super::types::CType;
use crate::c::syntax::ast::Tokens;
use crate::c::token::Symbol;

#[derive(Clone)]
pub(super) enum Binding {
    Variable(VarId),
    Function(FunctionId),
    Constant(i128, Scalar),
    Type(CType),
    /// Declared by these tokens, in a way that has no model.
    Unmodelled(&'static str, Tokens),
}

pub(super) struct Scopes {
    /// Two slots for each symbol, as a name and as a tag: the meaning, and the depth of its scope.
    slots: Vec<Option<(Binding, usize)>>,
    hidden: Vec<(usize, Option<(Binding, usize)>)>,
    /// For each open scope but the file's, the length of `hidden` at its start.
    starts: Vec<usize>,
}

impl Scopes {
    pub fn new(symbols: usize) -> Scopes {
        Scopes { slots: vec![None; 2 * symbols], hidden: Vec::new(), starts: Vec::new() }
    }

    pub fn get(&self, name: Symbol) -> Option<&Binding> {
        self.slots[2 * name.index()].as_ref().map(|(binding, _)| binding)
    }

    /// The meaning that the innermost scope itself gives to a name.
    pub fn get_here(&self, name: Symbol) -> Option<&Binding> {
        self.slots[2 * name.index()]
            .as_ref()
            .filter(|(_, depth)| *depth == self.depth())
            .map(|(binding, _)| binding)
    }

    /// The type with this tag, and whether the innermost scope declared it.
    pub fn tag(&self, tag: Symbol) -> Option<(&CType, bool)> {
        match &self.slots[2 * tag.index() + 1] {
            Some((Binding::Type(ty), depth)) => Some((ty, *depth == self.depth())),
            _ => None,
        }
    }

    pub fn bind(&mut self, name: Symbol, binding: Binding) {
        self.fill(2 * name.index(), binding);
    }

    pub fn bind_tag(&mut self, tag: Symbol, ty: CType) {
        self.fill(2 * tag.index() + 1, Binding::Type(ty));
    }

    /// 0 at file scope.
    pub fn depth(&self) -> usize {
        self.starts.len()
    }

    /// Opens a scope, and gives the depth to go back to.
    pub fn open(&mut self) -> usize {
        self.starts.push(self.hidden.len());
        self.depth() - 1
    }

    pub fn close_to(&mut self, depth: usize) {
        let Some(&start) = self.starts.get(depth) else { return };
        self.starts.truncate(depth);
        for (slot, before) in self.hidden.drain(start..).rev() {
            self.slots[slot] = before;
        }
    }

    fn fill(&mut self, slot: usize, binding: Binding) {
        let depth = self.depth();
        self.hidden.push((slot, self.slots[slot].replace((binding, depth))));
    }
}
