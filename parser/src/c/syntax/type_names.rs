//! Which names are types at the point that the parser has reached.

use crate::c::token::Symbol;

pub struct TypeNames {
    /// By symbol.
    is_type: Vec<bool>,
    hidden: Vec<(Symbol, bool)>,
    /// For each open scope, the length of `hidden` at its start.
    scopes: Vec<usize>,
}

impl TypeNames {
    pub fn new(symbols: usize) -> TypeNames {
        TypeNames { is_type: vec![false; symbols], hidden: Vec::new(), scopes: Vec::new() }
    }

    pub fn is_type(&self, name: Symbol) -> bool {
        self.is_type[name.index()]
    }

    pub fn declare(&mut self, name: Symbol, is_type: bool) {
        self.hidden.push((name, std::mem::replace(&mut self.is_type[name.index()], is_type)));
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(self.hidden.len());
    }

    pub fn close_scope(&mut self) {
        let start = self.scopes.pop().unwrap_or(self.hidden.len());
        for (name, before) in self.hidden.drain(start..).rev() {
            self.is_type[name.index()] = before;
        }
    }
}
