//! Declarations of variables, types and functions without a body.

use presv_ir::{InstrKind, Span, Storage, Unsupported, VarId};

use super::attributes::Stated;
use super::declarator::Extents;
use super::object::Operand;
use super::scope::Binding;
use super::specifier::{Class, Specified};
use super::types::{CType, Qualifiers, Shape};
use super::{Gap, Lowered, Lowerer, invalid};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{Declaration, Declarator, Initialiser, InitialiserId, Subject, Tokens};
use crate::c::token::{Kind, Symbol, Token};

impl Lowerer<'_> {
    pub(super) fn declaration(&mut self, declaration: &Declaration) -> Result<(), Fault> {
        let tokens = declaration.tokens;
        let specified = match self.tentatively(|this| this.specifiers(&declaration.specifiers, tokens))? {
            Ok(specified) => specified,
            Err(gap) => {
                for name in declaration.declarators.iter().filter_map(|declarator| declarator.name) {
                    self.scopes.bind(
                        self.unit.tokens[name as usize].text,
                        Binding::Unmodelled("this declaration's type", tokens),
                    );
                }
                return if self.code.owner.is_some() { self.emit_unsupported(gap, tokens) } else { Ok(()) };
            }
        };
        for declarator in &declaration.declarators {
            let Some(name) = declarator.name.map(|at| self.unit.tokens[at as usize]) else { continue };
            self.evaluated.clear();
            let stated = self.attributes_of(declaration, declarator);
            let ty =
                match self.tentatively(|this| this.declared_type(&specified, declarator, name, &stated))? {
                    Ok(ty) => ty,
                    Err(gap) => {
                        match self.code.owner {
                            // What it does depends on where the block ends, which only the text shows.
                            Some((_, function)) if stated.has("cleanup") => {
                                self.emit_gap(gap, function, self.span(tokens))?
                            }
                            Some(_) => self.emit_unsupported(gap, tokens)?,
                            None => {}
                        }
                        self.stand_in_type(tokens)?
                    }
                };
            let declared = match (&ty.shape, specified.class) {
                (_, Class::Typedef) if self.declare_opaque(name.text, &ty) => Ok(()),
                (_, Class::Typedef) => self.declare_type(name, ty),
                (Shape::Function(_), _) => {
                    self.declare_prototype(name, &ty, &specified, declarator, declaration)
                }
                _ => self.declare_variable(name, ty, &specified, declarator, declaration),
            };
            declared.map_err(|stop| stop.into_fault(name.span))?;
        }
        Ok(())
    }

    /// Makes a local, brings it into scope and starts its lifetime.
    pub(super) fn declare_local(&mut self, name: Token, ty: CType) -> VarId {
        let var = self.add_variable(name.text, ty, Storage::Local, name.span);
        self.scopes.bind(name.text, Binding::Variable(var));
        self.code.emit(InstrKind::Declare(var), name.span);
        var
    }

    fn declared_type(
        &mut self,
        specified: &Specified,
        declarator: &Declarator,
        name: Token,
        stated: &Stated,
    ) -> Lowered<CType> {
        if let (true, Some(Initialiser::Expr(value))) =
            (specified.inferred, declarator.initialiser.map(|id| &self.ast[id]))
        {
            stated.require_modelled()?;
            return Ok(self
                .type_of(Subject::Expr(*value))?
                .decayed()
                .unqualified()
                .qualified(specified.ty.qualifiers));
        }
        let is_automatic =
            self.code.owner.is_some() && matches!(specified.class, Class::Plain | Class::Typedef);
        let extents = if is_automatic { Extents::Variable } else { Extents::Constant };
        let ty = self.derive(specified.ty.clone(), &declarator.derived, extents, name.span)?;
        match (&ty.shape, specified.class) {
            (_, Class::Typedef) => self.attributed_type(ty, stated),
            (Shape::Function(_), _) => Ok(ty),
            _ if is_automatic || declarator.initialiser.is_some() || ty.is_void() => {
                self.require_complete(&ty, name.span).and_then(|()| self.attributed(ty, stated))
            }
            _ => self.attributed(ty, stated),
        }
    }

    fn declare_type(&mut self, name: Token, ty: CType) -> Lowered<()> {
        if let (Shape::Record(id), 0) = (&ty.shape, self.scopes.depth()) {
            let text = self.text(name.text);
            self.program.structs[id.index()].name.get_or_insert_with(|| text.to_owned());
        }
        self.scopes.bind(name.text, Binding::Type(ty));
        Ok(())
    }

    fn declare_prototype(
        &mut self,
        name: Token,
        ty: &CType,
        specified: &Specified,
        declarator: &Declarator,
        declaration: &Declaration,
    ) -> Lowered<()> {
        let Shape::Function(signature) = &ty.shape else { return Ok(()) };
        let text = self.text(name.text);
        if declarator.initialiser.is_some() {
            return invalid(name.span, format!("the function `{text}` cannot have an initialiser"));
        }
        let id =
            self.declare_function(text, signature.clone(), specified.class == Class::Static, name.span)?;
        self.scopes.bind(name.text, Binding::Function(id));
        if let Some(gap) = self.describe_function(id, declaration, declarator, specified) {
            self.functions[id.index()].gap = Some((gap, declaration.tokens));
        }
        Ok(())
    }

    fn declare_variable(
        &mut self,
        name: Token,
        ty: CType,
        specified: &Specified,
        declarator: &Declarator,
        declaration: &Declaration,
    ) -> Lowered<()> {
        let (text, tokens) = (self.text(name.text), declaration.tokens);
        let owner = self.code.owner.filter(|_| specified.class != Class::Extern).map(|(owner, _)| owner);
        if owner.is_some() && self.scopes.get_here(name.text).is_some() {
            return invalid(name.span, format!("`{text}` is declared twice"));
        }
        if owner.is_some() && matches!(ty.shape, Shape::Array(_, None)) && declarator.initialiser.is_none() {
            return invalid(name.span, format!("the array `{text}` has no extent"));
        }
        let Qualifiers { constant, restrict, .. } = ty.innermost().qualifiers;
        let var = match owner {
            None => self.declare_global(name.text, ty, specified.class == Class::Static, name.span)?,
            Some(owner) if specified.class == Class::Static => {
                self.add_variable(name.text, ty, Storage::Static(owner), name.span)
            }
            Some(_) => {
                let var = self.declare_local(name, ty);
                self.end_with_block(var);
                var
            }
        };
        self.scopes.bind(name.text, Binding::Variable(var));
        let stated = self.attributes_of(declaration, declarator);
        let mut recorded = self.recorded(&stated, declarator.label, declarator.tokens.end);
        recorded.retain(|name, _| name != "visibility" || owner.is_none());
        recorded.extend(specified.thread_local.then(|| ("thread_local".into(), String::new())));
        self.program[var].attributes.extend(recorded);
        let mut gap = match (specified.thread_local && self.may_start_threads(), declarator.label.is_some()) {
            (true, _) => {
                Some(Gap::new(format!("the thread-local variable `{text}`, in a file with threads,")))
            }
            (_, true) => Some(Gap::new("a variable with an `asm` label")),
            _ => None,
        };
        if let Some(initialiser) = declarator.initialiser {
            if std::mem::replace(&mut self.program[var].has_initialiser, true) {
                return invalid(name.span, format!("`{text}` is defined twice"));
            }
            let end = self.ast.initialiser_tokens(initialiser).end;
            let span = self.span(Tokens { start: declarator.name.unwrap_or(tokens.start), end });
            match self.tentatively(|this| this.initialise(var, initialiser, span))? {
                Ok(()) => {}
                Err(found) if self.program[var].is_static() => gap = Some(found),
                Err(found) => self.emit_unsupported(found, tokens)?,
            }
        }
        // The value of a constant that another file defines is not known.
        let is_defined = specified.class != Class::Extern || declarator.initialiser.is_some();
        self.program[var].restrict = restrict;
        self.program[var].external &= !is_defined;
        self.program[var].constant |= constant && is_defined && gap.is_none();
        self.program[var].constant &= !self.program[var].attributes.contains_key("weak");
        if let Some(gap) = gap {
            if declarator.initialiser.is_some() {
                let text = self.mentions(tokens)?;
                self.program[var].unmodelled = Some(Box::new(Unsupported { what: gap.what.clone(), ..text }));
            }
            self.variables[var.index()].gap = Some(Box::new((gap, tokens)));
        }
        Ok(())
    }

    /// Otherwise each call runs on one thread, to which a thread-local variable is a plain one.
    fn may_start_threads(&self) -> bool {
        let starters = ["pthread_create", "thrd_create", "clone"].map(|name| self.unit.names.find(name));
        !self.ast.directives.is_empty()
            || self
                .unit
                .tokens
                .iter()
                .any(|token| token.kind == Kind::Name && starters.contains(&Some(token.text)))
    }

    /// A compound literal.
    pub(super) fn unnamed_object(
        &mut self,
        ty: CType,
        initialiser: InitialiserId,
        span: Span,
    ) -> Lowered<Operand> {
        let var = self.unnamed_variable(ty, span)?;
        self.initialise(var, initialiser, span)?;
        self.end_with_block(var);
        Ok(Operand::Object(self.variable(var, span)))
    }

    pub(super) fn unnamed_variable(&mut self, ty: CType, span: Span) -> Lowered<VarId> {
        self.require_complete(&ty, span)?;
        let storage =
            if self.code.owner.is_some() { Storage::Local } else { Storage::Global { exported: false } };
        let var = self.add_variable(Symbol::EMPTY, ty, storage, span);
        let count =
            if storage == Storage::Local { &mut self.code.literals } else { &mut self.global_literals };
        *count += 1;
        self.program[var].name = format!("_literal{count}");
        self.variables[var.index()].addressed = true;
        if storage == Storage::Local {
            self.code.emit(InstrKind::Declare(var), span);
        }
        Ok(var)
    }
}
