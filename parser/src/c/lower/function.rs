//! Function definitions, and the checks that need all of them.

use std::rc::Rc;

use itertools::Itertools;
use presv_ir::{
    Body, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, Scalar, Storage, Terminator,
    Type, Unsupported, VarId,
};

use super::code::Code;
use super::declarator::Extents;
use super::linkage::any_within;
use super::scope::Binding;
use super::specifier::Class;
use super::types::{CType, Shape, Signature};
use super::{Lowered, Lowerer, invalid};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{Definition, Derived, Stmt, Tokens};
use crate::c::token::{Kind, Symbol, Token};

impl Lowerer<'_> {
    pub(super) fn define_function(&mut self, definition: &Definition) -> Result<(), Fault> {
        let body = self.ast.stmt_tokens(definition.body);
        let head = Tokens::new(definition.head.tokens.start, body.start);
        let id = self.open_function(definition, head).map_err(|stop| stop.into_fault(self.span(head)))?;
        if let Stmt::Block(statements) = &self.ast[definition.body] {
            statements.iter().try_for_each(|&statement| self.statement(statement))?;
        }
        self.scopes.close_to(0);
        let returns_zero =
            self.program[id].name == "main" && self.program[id].result == Type::Scalar(Scalar::INT);
        let closing_brace = self.span(Tokens::new(body.end - 1, body.end));
        self.code.end(Terminator::Return(returns_zero.then(|| Expr::integer(0, Scalar::INT))), closing_brace);
        self.require_labels()?;
        let code = std::mem::replace(&mut self.code, Code::new(None));
        let stays_inside = |instr: &Instr| match &instr.kind {
            InstrKind::Assign { place, .. } if place.root().is_none() => false,
            InstrKind::Unsupported(_) => false,
            _ => instr.target().is_none_or(|var| !self.program[var].is_static()),
        };
        self.functions[id.index()].writes_nothing =
            code.writing_calls == 0 && code.body.instrs().all(stays_inside);
        self.program[id].body = Some(self.with_guards_assumed(code.finish()));
        self.program[id].scops = self.pragmas.scops_in(body);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Program {
        self.weaken();
        self.export_aliased();
        self.open_last_members();
        for id in self.program.defined_functions().collect_vec() {
            if !self.functions[id.index()].has_symbol && std::mem::take(&mut self.program[id].exported) {
                self.program[id].attributes.insert("inline".into(), String::new());
            }
            let Some(mut body) = self.program[id].body.take() else { continue };
            for instr in body.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
                if let Some(mismatch) = self.mismatched_call(instr, id) {
                    instr.kind = InstrKind::Unsupported(Box::new(mismatch));
                }
            }
            let instrs = self.file_wide.iter().map(|(what, span)| Instr {
                kind: InstrKind::Unsupported(Box::new(what.clone())),
                span: *span,
            });
            body[Body::ENTRY].instrs.splice(0..0, instrs);
            self.program[id].body = Some(body);
        }
        self.settle_orders();
        self.program
    }

    /// Declares the function and its parameters, and starts its code.
    fn open_function(&mut self, definition: &Definition, head: Tokens) -> Lowered<FunctionId> {
        let (span, tokens) =
            (self.span(head), Tokens { end: self.ast.stmt_tokens(definition.body).end, ..head });
        let declarator = definition.head.declarators.iter().exactly_one().ok();
        let Some((declarator, at, [list @ (Derived::Function { .. } | Derived::OldFunction(_)), rest @ ..])) =
            declarator.and_then(|declarator| Some((declarator, declarator.name?, &declarator.derived[..])))
        else {
            return invalid(span, "only a function can have a body; is a `;` or a `=` missing?");
        };
        let name = self.unit.tokens[at as usize];
        let specified = self.specifiers(&definition.head.specifiers, definition.head.tokens)?;
        let result = self.derive(specified.ty.clone(), rest, Extents::Constant, span)?;
        if matches!(result.shape, Shape::Array(..) | Shape::Function(_)) {
            return invalid(span, "a function cannot return an array or a function");
        }
        let unprototyped = Rc::new(Signature { result: result.clone(), parameters: None, variadic: false });
        let id = self.declare_function(
            self.text(name.text),
            unprototyped,
            specified.class == Class::Static,
            name.span,
        )?;
        if self.program[id].body.is_some() {
            return invalid(name.span, format!("`{}` is defined twice", self.text(name.text)));
        }
        self.scopes.bind(name.text, Binding::Function(id));
        self.scopes.open();
        self.code = Code::new(Some((id, tokens)));
        self.evaluated.clear();

        let mut parameters = self.parameters(list, definition)?;
        let variadic = matches!(list, Derived::Function { variadic: true, .. });
        let types = parameters.iter().map(|var| self.variables[var.index()].ty.clone()).collect_vec();
        let is_prototype = !matches!(list, Derived::OldFunction(names) if names.is_empty());
        self.receive_records(&mut parameters, &result, head)?;
        parameters.extend(variadic.then(|| self.receive_slots(span)));
        self.program[id].result = if self.code.result.is_some() { Type::Void } else { result.to_ir() };
        self.functions[id.index()].signature =
            Rc::new(Signature { result, parameters: is_prototype.then_some(types), variadic });
        self.copy_assigned_extents(&parameters, tokens);
        (self.program[id].parameters, self.program[id].span) = (parameters, name.span);

        let gap = self.describe_function(id, &definition.head, declarator, &specified).map(|gap| (gap, head));

        if let Some((gap, tokens)) = gap.or(self.functions[id.index()].gap.take()) {
            self.emit_unsupported(gap, tokens)?;
        }
        self.require(name.text, &self.program[id].parameters.clone())?;
        Ok(id)
    }

    fn parameters(&mut self, list: &Derived, definition: &Definition) -> Lowered<Vec<VarId>> {
        let mut parameters = Vec::new();
        match list {
            Derived::Function { parameters: written, .. } if definition.old_parameters.is_empty() => {
                for &id in written {
                    let (name, tokens) = (self.ast[id].declarator.name, self.ast[id].tokens);
                    let name = name.map_or(Token::new(Kind::Name, Symbol::EMPTY, self.span(tokens)), |at| {
                        self.unit.tokens[at as usize]
                    });
                    let ty =
                        self.parameter_type(tokens, |this| this.written_type(id, Extents::OfParameter))?;
                    if !(ty.is_void() && written.len() == 1 && name.text == Symbol::EMPTY) {
                        parameters.push(self.parameter(name, ty, &self.ast[id].declarator.derived)?);
                    }
                }
            }
            Derived::OldFunction(names) => {
                for declaration in &definition.old_parameters {
                    let base = self.specifiers(&declaration.specifiers, declaration.tokens)?.ty;
                    for declarator in &declaration.declarators {
                        let Some(name) = declarator.name.map(|at| self.unit.tokens[at as usize]) else {
                            continue;
                        };
                        if !names.iter().any(|listed| listed.text == name.text) {
                            return invalid(
                                name.span,
                                format!("`{}` is not a parameter; is a `;` missing?", self.text(name.text)),
                            );
                        }
                        let derive = |this: &mut Self| {
                            this.derive(base.clone(), &declarator.derived, Extents::OfParameter, name.span)
                        };
                        let ty = self.parameter_type(declaration.tokens, derive)?;
                        self.parameter(name, ty, &declarator.derived)?;
                    }
                }
                for &name in names {
                    parameters.push(match self.scopes.get_here(name.text) {
                        Some(&Binding::Variable(var)) if !parameters.contains(&var) => var,
                        _ => self.parameter(name, CType::number(Scalar::INT), &[])?,
                    });
                }
            }
            _ => return invalid(self.span(definition.head.tokens), "expected `;` or `{` after this"),
        }
        Ok(parameters)
    }

    fn parameter_type(
        &mut self,
        tokens: Tokens,
        lower: impl FnOnce(&mut Self) -> Lowered<CType>,
    ) -> Result<CType, Fault> {
        self.attempt(tokens, lower)?.map_or_else(|| self.stand_in_type(tokens), Ok)
    }

    fn parameter(&mut self, name: Token, ty: CType, derived: &[Derived]) -> Lowered<VarId> {
        if ty.is_void() {
            return invalid(name.span, "a parameter cannot be `void`");
        }
        if name.text != Symbol::EMPTY && self.scopes.get_here(name.text).is_some() {
            return invalid(name.span, format!("`{}` is declared twice", self.text(name.text)));
        }
        let declared =
            if let Shape::Array(_, extent) = &ty.shape { extent.as_deref().cloned() } else { None };
        // The words in `a[static restrict n]` are about the pointer that it becomes.
        let words = if let Some(Derived::Array(words, _)) = derived.first() { &words[..] } else { &[] };
        let ty =
            words.iter().fold(ty.decayed(), |ty, word| ty.qualified(self.qualifier(self.text(word.text))));
        let var = self.add_variable(name.text, ty, Storage::Parameter, name.span);
        self.program[var].demands_extent = self.demands_extent(derived);
        self.scopes.bind(name.text, Binding::Variable(var));
        // A caller knows nothing of the temporaries that hold extents that may change.
        let is_public =
            |extent: &Expr| extent.as_var().is_none_or(|var| self.program[var].storage != Storage::Temporary);
        let (declared, mut ty) = (declared.filter(is_public), self.program[var].ty.clone());
        let mut inner = &mut ty;
        while let Type::Pointer(element) | Type::Array { element, .. } = inner {
            if let Type::Array { extent, .. } = &mut **element {
                extent.take_if(|extent| !is_public(extent));
            }
            inner = element;
        }
        (self.program[var].declared_extent, self.program[var].ty) = (declared, ty);
        Ok(var)
    }

    /// Gives the body a copy of each parameter that it may assign and that an extent reads.
    fn copy_assigned_extents(&mut self, parameters: &[VarId], function: Tokens) {
        let mut read = Vec::new();
        for &parameter in parameters {
            let mut note = |extent: &Expr| extent.for_each_load(&mut |place| read.extend(place.as_var()));
            self.variables[parameter.index()].ty.to_ir().for_each_extent(&mut note);
            self.program[parameter].declared_extent.iter().for_each(note);
        }
        for var in read.into_iter().sorted().dedup().filter(|var| parameters.contains(var)) {
            let (span, info) = (self.program[var].span, &self.variables[var.index()]);
            let (Some(name), Some(scalar)) =
                (self.unit.names.find(&self.program[var].name), info.ty.scalar())
            else {
                continue;
            };
            if info.addressed
                || self.ast.assigned.get(&name).is_some_and(|places| any_within(places, function))
            {
                let copy = self.declare_local(Token::new(Kind::Name, name, span), info.ty.clone());
                self.code.assign(Place::var(copy, span), Expr::load(Place::var(var, span), scalar), span);
            }
        }
    }

    /// A call made without the prototype may not fit the definition. `caller` has lent out its body.
    fn mismatched_call(&self, instr: &Instr, caller: FunctionId) -> Option<Unsupported> {
        let InstrKind::Call { result, callee: Callee::Function(id), arguments } = &instr.kind else {
            return None;
        };
        let callee = &self.program[*id];
        let expected = callee.parameters.iter().map(|&parameter| self.program[parameter].ty.scalar());

        let passes_copy = |(parameter, argument): (&VarId, &Expr)| {
            let is_copy = |place: &Place| {
                place.root().is_some_and(|var| self.program[var].name.starts_with("_literal"))
            };
            let takes_slots =
                self.functions[id.index()].signature.variadic && callee.parameters.last() == Some(parameter);
            !(self.program[*parameter].by_value || takes_slots)
                || matches!(&argument.kind, ExprKind::Address(place) if is_copy(place))
        };
        let arguments_fit = callee.parameters.iter().zip(arguments).all(passes_copy)
            && arguments.iter().map(|argument| Some(argument.ty)).eq(expected);
        let result_fits = result.is_none_or(|var| self.program[var].ty.scalar() == callee.result.scalar());
        if (callee.body.is_none() && *id != caller) || (arguments_fit && result_fits) {
            return None;
        }
        let (mut variables, mut functions) = (Vec::from_iter(*result), vec![*id]);
        instr.for_each_operand(&mut |argument| {
            argument.walk(&mut |node| match &node.kind {
                ExprKind::Load(place) | ExprKind::Address(place) => variables.extend(place.root()),
                ExprKind::Function(id) => functions.push(*id),
                _ => {}
            });
        });
        let shown = arguments
            .iter()
            .map(|argument| format!("({}){}", argument.ty, self.program.show(argument)))
            .join(", ");
        let what = format!("a call that does not fit the definition of `{}`", callee.name);
        Some(Unsupported {
            what,
            tokens: format!("{}({shown})", callee.name),
            variables,
            functions,
            parallel: false,
        })
    }
}
