//! The program on the other side of a comparison, as a source of what a file does not state.
//!
//! Both sides come from the same declarations, so a global or an external function of one name has
//! one type. Only facts that mean the same in any program are handed out: no ids of this one.

use presv_ir::{
    Base, Callee, Expr, ExprKind, Function, InstrKind, Program, Scalar, Step, Storage, Terminator, Type,
    VarId, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Counterpart<'a> {
    pub program: &'a Program,
    pub is_headerless: bool,
    pub is_original: bool,
    globals: FxHashMap<&'a str, &'a Variable>,
    functions: FxHashMap<&'a str, &'a Function>,
    /// The types of the arguments that every call passes, as far as the calls agree.
    arguments: FxHashMap<&'a str, Vec<Scalar>>,
    never_return: FxHashSet<&'a str>,
    /// The arguments of each call of `printf`.
    prints: Vec<&'a [Expr]>,
}

impl<'a> Counterpart<'a> {
    pub fn new(program: &'a Program, is_headerless: bool, is_original: bool) -> Counterpart<'a> {
        let globals =
            program.variables.iter().filter(|variable| matches!(variable.storage, Storage::Global { .. }));
        let (mut arguments, mut never_return) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        let mut prints = Vec::new();
        for block in
            program.functions.iter().flat_map(|function| &function.body).flat_map(|body| &body.blocks)
        {
            for (position, instr) in block.instrs.iter().enumerate() {
                let InstrKind::Call { callee: Callee::Function(id), arguments: passed, .. } = &instr.kind
                else {
                    continue;
                };
                let (name, types) = (program[*id].name.as_str(), passed.iter().map(|argument| argument.ty));
                let agreed = arguments.entry(name).or_insert_with(|| types.clone().collect());
                agreed.truncate(agreed.iter().zip(types).take_while(|(a, b)| *a == b).count());
                prints.extend((name == "printf").then_some(&passed[..]));
                if block.terminator == Terminator::Halt && position + 1 == block.instrs.len() {
                    never_return.insert(name);
                }
            }
        }
        Counterpart {
            program,
            is_headerless,
            is_original,
            globals: globals.map(|variable| (variable.name.as_str(), variable)).collect(),
            functions: program.functions.iter().map(|function| (function.name.as_str(), function)).collect(),
            arguments,
            never_return,
            prints,
        }
    }

    /// A global that holds numbers, in an array of constant extents or alone.
    pub fn global(&self, name: &str) -> Option<Variable> {
        let global =
            self.globals.get(name).filter(|global| matches!(global.ty.innermost(), Type::Scalar(_)))?;
        let is_constant = |expr: &Expr| expr.as_const().is_some();
        let is_fixed = |step: &Step| matches!(step, Step::Index(subscript) if is_constant(subscript));
        let is_portable = global.ty.extents().into_iter().flatten().all(is_constant)
            && global.initialiser.iter().all(|(path, value)| path.iter().all(is_fixed) && is_constant(value));
        is_portable.then(|| (*global).clone())
    }

    /// The globals that other files can see.
    pub fn exported_globals(&self) -> impl Iterator<Item = &'a str> {
        let is_exported = |global: &&Variable| global.storage == Storage::Global { exported: true };
        self.program.variables.iter().filter(is_exported).map(|global| global.name.as_str())
    }

    pub fn function(&self, name: &str) -> Option<&'a Function> {
        self.functions.get(name).copied()
    }

    /// The function that a headerless file stands for: the only one, or the only exported one but `main`.
    pub fn only_function(&self) -> Option<&'a Function> {
        let defined = || self.program.functions.iter().filter(|function| function.body.is_some());
        let exported = defined().filter(|function| function.exported && function.name != "main");
        itertools::Itertools::exactly_one(defined())
            .ok()
            .or_else(|| itertools::Itertools::exactly_one(exported).ok())
    }

    pub fn arguments(&self, function: &str) -> &[Scalar] {
        self.arguments.get(function).map_or(&[], Vec::as_slice)
    }

    /// May a call of `printf` have these strings as its first arguments?
    pub fn prints(&self, texts: &[&[u8]]) -> bool {
        let may_be = |(argument, text): (&Expr, &&[u8])| match &argument.kind {
            ExprKind::Text(own) => **own == **text,
            _ => argument.ty == Scalar::Pointer,
        };
        self.prints
            .iter()
            .any(|arguments| arguments.len() >= texts.len() && arguments.iter().zip(texts).all(may_be))
    }

    /// Gives our globals such as `stderr`, which are only handed on, the types that they have there.
    pub fn lend_handles(&self, program: &mut Program) {
        let is_handle =
            |ty: &Type| matches!(ty, Type::Pointer(to) if matches!(**to, Type::Void | Type::Opaque { .. }));
        for ours in program.variables.iter_mut().filter(|ours| ours.is_static() && is_handle(&ours.ty)) {
            if let Some(theirs) = self
                .globals
                .get(ours.name.as_str())
                .filter(|theirs| self.program.is_c && is_handle(&theirs.ty))
            {
                ours.ty = theirs.ty.clone();
            }
        }
    }

    /// Adds the exported globals that a dump never names. It has them all the same, and leaves them unchanged.
    pub fn lend_unused_globals(&self, dump: &mut Program) {
        let is_plain = |theirs: &&Variable| {
            theirs.storage == Storage::Global { exported: true }
                && matches!(theirs.ty.innermost(), Type::Scalar(_))
                && theirs.ty.size(self.program).is_some()
        };
        for theirs in self.program.variables.iter().filter(is_plain) {
            if !dump.variables.iter().any(|ours| ours.is_static() && ours.name == theirs.name) {
                dump.add_variable(Variable { span: presv_ir::Span::default(), ..theirs.clone() });
            }
        }
    }

    pub fn never_returns(&self, function: &str) -> bool {
        self.never_return.contains(function)
    }

    /// The names of the globals that a function reads or assigns.
    pub fn globals_used_by(&self, function: &str) -> FxHashSet<&'a str> {
        let mut used = Vec::new();
        for block in
            self.function(function).iter().flat_map(|function| &function.body).flat_map(|body| &body.blocks)
        {
            used.extend(block.instrs.iter().filter_map(|instr| instr.target()));
            block.for_each_operand(&mut |operand| {
                operand.for_each_load(&mut |place| used.extend(place.root()))
            });
        }
        let variables = used.into_iter().map(|var| &self.program[var]);
        variables
            .filter(|var| matches!(var.storage, Storage::Global { .. }))
            .map(|var| var.name.as_str())
            .collect()
    }

    /// Gives our parameter at `position` the type and extents that it has in `theirs`, when its cells
    /// are numbers and its extents read only parameters that we have too.
    pub fn lend_parameter(&self, theirs: &Function, position: usize, ours: &[VarId], program: &mut Program) {
        let Some(mut lent) = theirs.parameters.get(position).map(|&var| self.program[var].clone()) else {
            return;
        };
        let mut fits = cells(&lent.ty).is_some();
        let mut translate = |extent: &mut Expr| {
            extent.walk_mut(&mut |expr| {
                let ExprKind::Load(place) = &mut expr.kind else { return };
                let at = theirs.parameters.iter().position(|&var| place.as_var() == Some(var));
                match at.and_then(|at| ours.get(at)).filter(|&&var| program[var].ty == Type::Scalar(expr.ty))
                {
                    Some(&var) => (place.base, place.span) = (Base::Var(var), program[var].span),
                    None => fits = false,
                }
            });
        };
        lent.ty.for_each_extent_mut(&mut translate);
        lent.declared_extent.iter_mut().for_each(translate);
        if fits {
            let parameter = &mut program[ours[position]];
            (parameter.ty, parameter.declared_extent) = (lent.ty, lent.declared_extent);
        }
    }
}

/// The arithmetic type of a scalar, or of the cells of an array or behind a pointer.
pub(super) fn cells(ty: &Type) -> Option<Scalar> {
    match if let Type::Pointer(pointee) = ty { pointee.innermost() } else { ty.innermost() } {
        Type::Scalar(scalar) => Some(*scalar),
        _ => None,
    }
}
