//! Variables: their types, their initial values, and which one a name means.

use presv_ir::{
    self as ir, Body, FunctionId, Instr, InstrKind, Place, Scalar, Span, Step, Storage, Type, VarId, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowerer, Unit};
use crate::tac::Fault;
use crate::tac::syntax::{Declaration, Definition, Expr, Layer, Op, Statement, unversioned};

impl Unit {
    pub fn declare_globals(
        &mut self,
        declarations: &[Declaration],
        types: &[&Definition],
    ) -> Result<Vec<VarId>, Fault> {
        // Extents and initialisers are lowered as part of a function, so one is lent for a moment.
        let id = FunctionId::new(self.program.functions.len());
        self.program
            .functions
            .push(ir::Function { exported: false, ..ir::Function::new("", Span::default()) });
        self.name_types(types)?;
        let mut lowerer = Lowerer::new(self, id);
        let declared = lowerer.bind_all(declarations, |declared| match &declared.ty {
            ty if ty.has("symbolic") => Storage::Size,
            ty => Storage::Global { exported: !ty.has("static") },
        });
        let declared = declared.and_then(|declared| {
            lowerer.define_members(types)?;
            lowerer.complete_all(declarations, &declared).map(|()| declared)
        });
        self.program.functions.pop();
        self.globals.extend(declared.iter().flatten().map(|&var| (self.program[var].name.clone(), var)));
        declared
    }
}

impl Lowerer<'_> {
    /// Declares variables. An extent may name one that comes later in the list.
    pub fn declare(
        &mut self,
        declarations: &[Declaration],
        storage: impl Fn(&Declaration) -> Storage,
    ) -> Result<Vec<VarId>, Fault> {
        let declared = self.bind_all(declarations, storage)?;
        self.complete_all(declarations, &declared).map(|()| declared)
    }

    fn bind_all(
        &mut self,
        declarations: &[Declaration],
        storage: impl Fn(&Declaration) -> Storage,
    ) -> Result<Vec<VarId>, Fault> {
        let mut declared = Vec::new();
        for declaration @ Declaration { name, ty, span, .. } in declarations {
            if self.knows(name) {
                return Err(Fault::invalid(*span, format!("`{name}` is declared twice")));
            }
            let storage = match storage(declaration) {
                Storage::Local if unversioned(name) == Some("") && ty.layers.is_empty() => Storage::Temporary,
                storage => storage,
            };
            let so_far = ty.scalar().filter(|_| ty.layers.is_empty()).map_or(Type::Void, Type::Scalar);
            declared.push(self.bind(name, Variable::new(name, so_far, storage, *span)));
        }
        Ok(declared)
    }

    /// Types come first, since an initial value may be the address of a later variable.
    fn complete_all(&mut self, declarations: &[Declaration], declared: &[VarId]) -> Result<(), Fault> {
        let mut pairs = declarations.iter().zip(declared);
        pairs.clone().try_for_each(|(declaration, &var)| self.complete(var, declaration))?;
        pairs.try_for_each(|(declaration, &var)| match &declaration.initial {
            Some(initial) if self.unit.program[var].is_static() => self.initialise(var, initial),
            _ => Ok(()),
        })
    }

    /// Gives a variable in scope the type of a new declaration.
    pub fn restate(&mut self, declaration: &Declaration) -> Result<(), Fault> {
        let var = self.variable(&declaration.name, declaration.span)?;
        let ty = self.resolve(declaration)?;
        if matches!((&ty, &self.unit.program[var].ty), (Type::Scalar(ours), Type::Scalar(theirs)) if ours != theirs)
        {
            let theirs = self.unit.program.show_type(&self.unit.program[var].ty);
            return Err(Fault::invalid(
                declaration.span,
                format!("`{}` is of type {theirs} in the other file", declaration.name),
            ));
        }
        self.unit.program[var].span = declaration.span;
        self.complete_all(std::slice::from_ref(declaration), &[var])
    }

    /// From now on, an unknown name is a new local: of the type that is assigned to it, or else an `int`.
    pub fn declare_on_use(&mut self) {
        self.declares_on_use = true;
    }

    pub fn knows(&self, name: &str) -> bool {
        self.scope.contains_key(name)
    }

    /// The type of the variable that a name means.
    pub fn type_of(&self, name: &str) -> Option<&Type> {
        self.scope.get(name).or_else(|| self.unit.globals.get(name)).map(|&var| &self.unit.program[var].ty)
    }

    pub fn is_mentioned(&self, var: VarId) -> bool {
        self.mentioned.contains(&var)
    }

    pub fn add_variable(&mut self, variable: Variable) -> VarId {
        let is_local = matches!(variable.storage, Storage::Local | Storage::Temporary);
        let var = self.unit.program.add_variable(variable);
        self.body.locals.extend(is_local.then_some(var));
        var
    }

    /// Adds a variable that the text calls `name`.
    pub fn bind(&mut self, name: &str, variable: Variable) -> VarId {
        let var = self.add_variable(variable);
        self.scope.insert(name.to_owned(), var);
        var
    }

    /// Adds a temporary that may give way to its value.
    pub fn bind_foldable(&mut self, name: &str, ty: Scalar, span: Span) -> VarId {
        let var = self.bind(name, Variable::new(name, storage_type(ty), Storage::Temporary, span));
        self.foldable.insert(var);
        var
    }

    pub fn resolve(&mut self, declaration: &Declaration) -> Result<Type, Fault> {
        let ty = &declaration.ty;
        let innermost = match (ty.scalar(), ty.base()) {
            (Some(scalar), _) => Type::Scalar(scalar),
            (None, name) if name == "void" => Type::Void,
            (None, name) if name == "function" && ty.is_pointer() => Type::Function,
            (None, name) if self.unit.types.contains_key(&name) => self.unit.types[&name].clone(),
            (None, name) if ty.is_pointer() => Type::Opaque { name, size: 1 },
            (None, name) if name.is_empty() => Type::Scalar(Scalar::INT),
            (None, name) => {
                return Err(Fault::invalid(declaration.span, format!("`{name}` is not an arithmetic type")));
            }
        };
        self.wrap(innermost, &ty.layers)
    }

    pub fn wrap(&mut self, innermost: Type, layers: &[Layer]) -> Result<Type, Fault> {
        layers.iter().try_fold(innermost, |inner, layer| match layer {
            Layer::Pointer => Ok(Type::Pointer(Box::new(inner))),
            Layer::Array(extent) => {
                let extent = extent.as_ref().map(|extent| self.integer(extent)).transpose()?;
                Ok(Type::Array { element: Box::new(inner), extent: extent.map(Box::new) })
            }
        })
    }

    /// Stores the initial value of a variable that outlives a call.
    pub fn initialise(&mut self, var: VarId, initial: &Expr) -> Result<(), Fault> {
        let mut pending = vec![(Vec::new(), self.unit.program[var].ty.clone(), initial)];
        while let Some((path, ty, value)) = pending.pop() {
            match (&ty, &value.op) {
                (Type::Array { element, extent }, Op::Braces) => {
                    if extent
                        .as_ref()
                        .and_then(|extent| extent.as_integer())
                        .is_none_or(|n| n < value.operands.len() as i128)
                    {
                        return Err(Fault::invalid(value.span, "the array has no room for these values"));
                    }
                    pending.extend(value.operands.iter().enumerate().rev().map(|(position, inner)| {
                        let step = Step::Index(ir::Expr::integer(position as i128, Scalar::INT));
                        (path.iter().cloned().chain([step]).collect(), (**element).clone(), inner)
                    }));
                }
                (_, Op::Braces) if value.operands.is_empty() => {}
                (Type::Struct(id), Op::Braces)
                    if value.operands.len() <= self.unit.program.structs[id.index()].fields.len() =>
                {
                    let members = value.operands.iter().zip(&self.unit.program.structs[id.index()].fields);
                    pending.extend(members.enumerate().rev().map(|(position, (inner, field))| {
                        ([&path[..], &[Step::Field(position as u32)]].concat(), field.ty.clone(), inner)
                    }));
                }
                (Type::Scalar(_) | Type::Pointer(_), _) => {
                    match self.converted(value, ty.scalar().unwrap_or(Scalar::Pointer))? {
                        constant if is_fixed(&constant) => {
                            self.unit.program[var].initialiser.push((path, constant))
                        }
                        _ => return Err(Fault::invalid(value.span, "the initial value is not a constant")),
                    }
                }
                _ => return Err(Fault::invalid(value.span, "the initial value does not fit the type")),
            }
        }
        Ok(())
    }

    /// The variable that a name means, if there is one.
    pub(super) fn lookup(&mut self, name: &str) -> Option<VarId> {
        let entry_value =
            || unversioned(name).filter(|_| name.ends_with("(D)")).and_then(|base| self.scope.get(base));
        let var = *self.scope.get(name).or_else(|| self.unit.globals.get(name)).or_else(entry_value)?;
        self.mentioned.insert(var);
        Some(var)
    }

    pub(super) fn variable(&mut self, name: &str, span: Span) -> Result<VarId, Fault> {
        self.lookup(name).map_or_else(|| self.undeclared(name, Scalar::INT, span), Ok)
    }

    /// A new variable for a name without a declaration, where that is allowed.
    pub(super) fn undeclared(&mut self, name: &str, ty: Scalar, span: Span) -> Result<VarId, Fault> {
        let base = unversioned(name);
        let versioned =
            base.and_then(|base| self.scope.get(base)).and_then(|&var| self.unit.program[var].ty.scalar());
        if base == Some("") {
            return Ok(self.bind_foldable(name, ty, span));
        }
        if !self.declares_on_use && versioned.is_none() {
            return Err(Fault::invalid(span, format!("`{name}` is not declared")));
        }
        let ty = versioned.unwrap_or(if ty == Scalar::Bool { Scalar::INT } else { ty });
        Ok(self.bind(name, Variable::new(name, storage_type(ty), Storage::Local, span)))
    }

    /// An extent must keep its value. So the body works on a copy of a parameter that it assigns and
    /// an extent reads; any other such variable is assigned at most once, and before the array starts.
    pub(super) fn protect_extents(&mut self, statements: &[Statement]) -> Result<(), Fault> {
        let mut assignments = FxHashMap::<&str, usize>::default();
        for (name, _) in statements.iter().filter_map(|statement| statement.kind.definition()) {
            *assignments.entry(name).or_default() += 1;
        }
        let restarted: FxHashSet<_> = statements.iter().flat_map(super::directive::declared_names).collect();
        let program = &self.unit.program;
        let mut reads = Vec::new();
        for array in
            program[self.function].parameters.iter().chain(&self.body.locals).map(|&var| &program[var])
        {
            let is_late = restarted.contains(array.name.as_str());
            let mut note =
                |extent: &ir::Expr| extent.for_each_load(&mut |place| reads.push((place.clone(), is_late)));
            array.ty.for_each_extent(&mut note);
            array.declared_extent.iter().for_each(note);
        }
        for (place, is_late) in reads {
            let Some(var) = place.as_var() else {
                return Err(Fault::invalid(place.span, "an extent reads an array"));
            };
            let variable = self.unit.program[var].clone();
            let count = assignments.get(variable.name.as_str()).copied().unwrap_or(0);
            match (variable.storage, variable.ty.scalar()) {
                (Storage::Parameter, Some(ty)) if count > 0 && !is_late => {
                    if self.scope.get(&variable.name) == Some(&var) {
                        let copy = self
                            .bind(&variable.name.clone(), Variable { storage: Storage::Local, ..variable });
                        let value = ir::Expr::load(place.clone(), ty);
                        self.mentioned.insert(var);
                        self.emit(
                            InstrKind::Assign { place: Place::var(copy, place.span), value },
                            place.span,
                        );
                    }
                }
                (Storage::Local | Storage::Temporary, _) if is_late && count == 1 => {}
                _ if count == 0 => {}
                _ => {
                    return Err(Fault::invalid(
                        place.span,
                        format!("`{}` is an extent, yet it changes", variable.name),
                    ));
                }
            }
        }
        Ok(())
    }

    /// Drops the locals that nothing names, and starts the lifetime of those that no directive starts.
    pub(super) fn declare_at_entry(&mut self) {
        let (mut named, mut started) = (FxHashSet::default(), FxHashSet::default());
        for block in &self.body.blocks {
            named.extend(block.instrs.iter().filter_map(Instr::target));
            block.for_each_operand(&mut |operand| {
                operand.walk(&mut |expr| named.extend(super::flow::root(expr)))
            });
            started.extend(block.instrs.iter().filter_map(|instr| match instr.kind {
                InstrKind::Declare(var) => Some(var),
                _ => None,
            }));
        }
        let program = &self.unit.program;
        self.body.locals.retain(|var| named.contains(var) || !self.foldable.contains(var));
        let unstarted = self
            .body
            .locals
            .iter()
            .filter(|&var| program[*var].storage == Storage::Local && !started.contains(var));
        let starts: Vec<_> =
            unstarted.map(|&var| Instr { kind: InstrKind::Declare(var), span: program[var].span }).collect();
        // Preconditions stay first.
        let is_precondition = |instr: &&Instr| {
            let mut reads_local = false;
            instr.for_each_operand(&mut |operand| {
                ir::named_in_expr(operand, &mut |var| reads_local |= program[var].storage == Storage::Local)
            });
            let assumes =
                |value: &ir::Expr| matches!(value.kind, ir::ExprKind::Unary(ir::UnaryOp::Assume, _));
            !reads_local
                && matches!(&instr.kind, InstrKind::Assign { place, value }
                    if assumes(value) && place.as_var().is_some_and(|var| program[var].storage == Storage::Temporary))
        };
        let first = self.body[Body::ENTRY].instrs.iter().take_while(is_precondition).count();
        self.body[Body::ENTRY].instrs.splice(first..first, starts);
    }

    fn complete(&mut self, var: VarId, declaration: &Declaration) -> Result<(), Fault> {
        let mut ty = self.resolve(declaration)?;
        let variable = &mut self.unit.program[var];
        let is_parameter = variable.storage == Storage::Parameter;
        if let (Type::Array { element, .. }, true) = (&mut ty, is_parameter) {
            **element = with_row_pointers(std::mem::replace(element, Type::Void));
        }
        let element = if let Type::Pointer(pointee) = &ty { pointee } else { &ty };
        let may_omit = usize::from(ty.is_array() && (is_parameter || variable.is_static()));
        if *ty.innermost() == Type::Void || element.extents().iter().skip(may_omit).any(Option::is_none) {
            return Err(Fault::invalid(
                declaration.span,
                format!("the size of `{}` is not stated", declaration.name),
            ));
        }
        variable.constant = declaration.ty.has("const")
            && !declaration.ty.has("extern")
            && !declaration.ty.is_pointer()
            && variable.is_static();
        variable.ty = match ty {
            Type::Array { element, extent } if is_parameter => {
                variable.declared_extent = extent.map(|extent| *extent);
                Type::Pointer(element)
            }
            ty => ty,
        };
        let words = &declaration.ty;
        variable.points_to_constant = words.points_to_constant() && matches!(variable.ty, Type::Pointer(_));
        (variable.restrict, variable.external) =
            (words.is_restricted(), words.has("extern") && variable.is_static());
        variable.by_value = words.has("by_value")
            && matches!(&variable.ty, Type::Pointer(to) if is_parameter && matches!(**to, Type::Struct(_)));
        Ok(())
    }
}

/// Is the value known before the program starts?
fn is_fixed(value: &ir::Expr) -> bool {
    match &value.kind {
        ir::ExprKind::Address(place) => place.root().is_some() && place.subscripts().all(is_fixed),
        kind => matches!(kind, ir::ExprKind::Const(_) | ir::ExprKind::Text(_)),
    }
}

pub(super) fn storage_type(ty: Scalar) -> Type {
    if ty == Scalar::Pointer { Type::Pointer(Box::new(Type::Void)) } else { Type::Scalar(ty) }
}

/// In `double a[][]`, a row of no stated length is reached through a pointer.
fn with_row_pointers(row: Type) -> Type {
    match row {
        Type::Array { element, extent: None } => Type::Pointer(Box::new(with_row_pointers(*element))),
        Type::Array { element, extent } => {
            Type::Array { element: Box::new(with_row_pointers(*element)), extent }
        }
        cell => cell,
    }
}
