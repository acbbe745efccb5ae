//! The program's variables and functions: making them, and merging their declarations.

use std::rc::Rc;

use presv_ir::{Expr, Function, FunctionId, Place, Program, Scalar, Span, Storage, VarId, Variable};

use super::members::Record;
use super::scope::Binding;
use super::types::{CType, Shape, Signature};
use super::{Gap, Lowered, Lowerer, invalid};
use crate::c::syntax::ast::Tokens;
use crate::c::token::Symbol;

pub(super) struct VariableInfo {
    pub ty: CType,
    /// Is the address of anything with its name taken where it may be in scope?
    pub addressed: bool,
    /// Why no use of it has a model, and its declaration.
    pub gap: Option<Box<(Gap, Tokens)>>,
}

pub(super) struct FunctionInfo {
    pub signature: Rc<Signature>,
    pub gap: Option<(Gap, Tokens)>,
    /// Would a body be more than an inline definition, which other files cannot link to?
    pub has_symbol: bool,
    pub gnu_inline: bool,
    /// Is it known to write nothing but its own locals?
    pub writes_nothing: bool,
}

impl<'a> Lowerer<'a> {
    pub(super) fn add_variable(&mut self, name: Symbol, ty: CType, storage: Storage, span: Span) -> VarId {
        let mut variable = Variable::new(self.text(name), ty.to_ir(), storage, span);
        variable.constant = ty.innermost().qualifiers.constant && !matches!(storage, Storage::Global { .. });
        // A local may be a private copy, which is based on the pointer that it hides.
        variable.restrict = ty.innermost().qualifiers.restrict && storage != Storage::Local;
        variable.points_to_constant = ty.pointee().is_some_and(|to| to.innermost().qualifiers.constant);
        // A pointer to a type with an alignment of its own promises that alignment.
        let promised = ty.pointee().and_then(|to| to.innermost().qualifiers.alignment);
        variable.attributes.extend(
            promised
                .filter(|_| storage != Storage::Temporary)
                .map(|bytes| ("assume_aligned".into(), bytes.to_string())),
        );
        let scope = self.code.owner.filter(|_| !matches!(storage, Storage::Global { .. }));
        let addressed = self
            .ast
            .addressed
            .get(&name)
            .is_some_and(|places| scope.is_none_or(|(_, tokens)| any_within(places, tokens)));
        self.variables.push(VariableInfo { ty, addressed, gap: None });
        let var = self.program.add_variable(variable);
        if matches!(storage, Storage::Local | Storage::Temporary) {
            self.code.body.locals.push(var);
        }
        var
    }

    pub(super) fn set_type(&mut self, var: VarId, ty: CType) {
        self.program[var].ty = ty.to_ir();
        self.variables[var.index()].ty = ty;
    }

    pub(super) fn temporary(&mut self, ty: &CType, span: Span) -> VarId {
        let var = self.add_variable(Symbol::EMPTY, ty.unqualified(), Storage::Temporary, span);
        self.program[var].name = format!("_t{}", self.code.body.locals.len());
        var
    }

    /// Evaluates an expression of type `ty` now, and gives a load of the temporary that holds it.
    pub(super) fn spill(&mut self, value: Expr, ty: &CType, span: Span) -> Expr {
        let scalar = value.ty;
        let ty = if ty.scalar() == Some(scalar) { ty.clone() } else { CType::of_scalar(scalar) };
        let place = Place::var(self.temporary(&ty, span), span);
        self.code.assign(place.clone(), value, span);
        Expr::load(place, scalar)
    }

    /// Can only an assignment to its name, by this thread, change the variable?
    pub(super) fn is_unshared(&self, var: VarId) -> bool {
        let (variable, info) = (&self.program[var], &self.variables[var.index()]);
        variable.storage == Storage::Size
            || (!variable.is_static()
                && !info.addressed
                && info.ty.scalar().is_some()
                && var >= self.code.first_private)
    }

    /// Can a callee, or a store through a pointer, change the variable?
    pub(super) fn escapes(&self, var: VarId) -> bool {
        let (variable, info) = (&self.program[var], &self.variables[var.index()]);
        (variable.is_static() || info.addressed || info.ty.scalar().is_none())
            && variable.storage != Storage::Size
            && !variable.constant
    }

    pub(super) fn reads_only_unshared(&self, expr: &Expr) -> bool {
        let mut only = true;
        expr.for_each_load(&mut |place| only &= place.as_var().is_some_and(|var| self.is_unshared(var)));
        only
    }

    pub(super) fn declare_global(
        &mut self,
        name: Symbol,
        ty: CType,
        is_static: bool,
        span: Span,
    ) -> Lowered<VarId> {
        let var = match self.linked.get(self.text(name)) {
            Some(&Binding::Variable(var)) => {
                let earlier = &self.variables[var.index()].ty;
                if matches!((&earlier.shape, &ty.shape), (Shape::Array(_, None), Shape::Array(..))) {
                    self.set_type(var, ty);
                } else if earlier.scalar() != ty.scalar() {
                    return invalid(span, format!("`{}` was declared with another type", self.text(name)));
                }
                var
            }
            Some(_) => return invalid(span, format!("`{}` was declared as a function", self.text(name))),
            None => {
                let var = self.add_variable(name, ty, Storage::Global { exported: !is_static }, span);
                self.program[var].external = true;
                var
            }
        };
        self.linked.insert(self.text(name), Binding::Variable(var));
        Ok(var)
    }

    pub(super) fn declare_function(
        &mut self,
        name: &'a str,
        signature: Rc<Signature>,
        is_static: bool,
        span: Span,
    ) -> Lowered<FunctionId> {
        let id = match self.linked.get(name) {
            Some(&Binding::Function(id)) => id,
            Some(_) => return invalid(span, format!("`{name}` was declared as a variable")),
            None => {
                let (parameters, result) = (Vec::new(), signature.result.to_ir());
                self.program.functions.push(Function { parameters, result, ..Function::new(name, span) });
                self.functions.push(FunctionInfo {
                    signature: signature.clone(),
                    gap: None,
                    has_symbol: false,
                    gnu_inline: self.program.dialect.gnu_inline,
                    writes_nothing: false,
                });
                FunctionId::new(self.functions.len() - 1)
            }
        };
        self.linked.insert(name, Binding::Function(id));
        self.program[id].exported &= !is_static;
        let info = &mut self.functions[id.index()];
        if self.program[id].body.is_none()
            && (signature.parameters.is_some() || info.signature.parameters.is_none())
        {
            self.program[id].result = signature.result.to_ir();
            info.signature = signature;
        }
        Ok(id)
    }

    /// Takes over the variables of a finished program, with the globals and the parameters of `function` in scope.
    pub(super) fn adopt(&mut self, program: &Program, function: FunctionId) {
        self.program.variables = program.variables.clone();
        self.program.structs = program.structs.clone();
        self.records = program.structs.iter().map(Record::from_ir).collect();
        let info = |variable: &Variable| VariableInfo {
            ty: CType::from_ir(&variable.ty),
            addressed: false,
            gap: None,
        };
        self.variables = program.variables.iter().map(info).collect();
        let globals = program
            .var_ids()
            .filter(|&var| matches!(program[var].storage, Storage::Global { .. } | Storage::Size));
        for var in globals.chain(program[function].parameters.iter().copied()) {
            if let Some(name) = self.unit.names.find(&program[var].name) {
                self.scopes.bind(name, Binding::Variable(var));
            }
        }
    }

    pub(super) fn implicit_signature() -> Rc<Signature> {
        Rc::new(Signature { result: CType::number(Scalar::INT), parameters: None, variadic: false })
    }
}

/// Is one of the sorted positions among the tokens?
pub(super) fn any_within(positions: &[u32], tokens: Tokens) -> bool {
    positions.get(positions.partition_point(|&at| at < tokens.start)).is_some_and(|&at| at < tokens.end)
}
