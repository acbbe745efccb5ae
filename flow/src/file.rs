//! What a file as a whole does with its static variables and its functions.
//!
//! A `static` variable holds only what the file can put there, and a `static` function gets only the
//! calls that the file makes. Code without a model counts as doing anything to all that it names.

use std::collections::BTreeSet;

use presv_ir::{
    Expr, ExprKind, FunctionId, InstrKind, Program, Storage, VarId, address_taken, statics_named,
};

pub struct File<'a> {
    pub program: &'a Program,
    /// Named by a definition without a model.
    at_large: BTreeSet<VarId>,
    assigned: BTreeSet<VarId>,
    addressed: BTreeSet<VarId>,
    addressed_functions: BTreeSet<FunctionId>,
}

impl<'a> File<'a> {
    pub fn new(program: &'a Program) -> File<'a> {
        let (mut assigned, mut addressed, mut addressed_functions) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for (_, value) in program.variables.iter().flat_map(|variable| &variable.initialiser) {
            value.walk(&mut |part| match &part.kind {
                ExprKind::Address(place) => addressed.extend(place.root()),
                _ => addressed_functions.extend(function_in(part)),
            });
        }
        let unmodelled = program.var_ids().filter_map(|var| Some((var, program[var].unmodelled.as_ref()?)));
        let mut at_large = BTreeSet::new();
        for (var, definition) in unmodelled {
            at_large.extend(definition.variables.iter().copied().chain([var]));
            addressed_functions.extend(&definition.functions);
        }
        for body in program.functions.iter().flat_map(|function| &function.body) {
            addressed.extend(address_taken(body));
            body.for_each_expr(&mut |part| addressed_functions.extend(function_in(part)));
            for instr in body.instrs() {
                assigned.extend(instr.target());
                if let InstrKind::Unsupported(code) = &instr.kind {
                    addressed_functions.extend(&code.functions);
                }
            }
        }
        File { program, at_large, assigned, addressed, addressed_functions }
    }

    /// Can a pointer lead to the storage of this variable?
    pub fn is_addressable(&self, var: VarId) -> bool {
        self.is_public(var) || self.addressed.contains(&var)
    }

    /// May other files have its address, whatever the functions here do? An attribute such as
    /// `section` or `used` shows a static variable to the linker.
    pub fn is_public(&self, var: VarId) -> bool {
        let variable = &self.program[var];
        variable.storage == Storage::Global { exported: true }
            || (variable.is_static()
                && variable
                    .attributes
                    .keys()
                    .any(|name| ["section", "used", "asm", "alias"].contains(&&**name)))
            || self.at_large.contains(&var)
    }

    /// Is it a static variable that keeps its initial value for ever?
    pub fn never_changes(&self, var: VarId) -> bool {
        let variable = &self.program[var];
        // A dump need not hold all the functions of its file.
        let is_left_alone = self.program.is_c && !self.is_addressable(var) && !self.assigned.contains(&var);
        variable.is_static() && variable.storage != Storage::Size && (variable.constant || is_left_alone)
    }

    /// Can a pointer lead to this function?
    pub fn is_addressed(&self, function: FunctionId) -> bool {
        self.addressed_functions.contains(&function)
    }

    /// Can it run other than by a direct call from this file?
    pub fn is_entry_point(&self, function: FunctionId) -> bool {
        let declared = &self.program[function];
        declared.exported || declared.runs_by_itself() || self.is_addressed(function)
    }

    /// The static variables that a function without a body can read and change: by their address, or
    /// by calling back into the file.
    pub fn exposed(&self) -> BTreeSet<VarId> {
        let program = self.program;
        let is_callback = |&id: &FunctionId| {
            self.is_addressed(id) || (self.is_entry_point(id) && program[id].name != "main")
        };
        let mut exposed = statics_named(program, program.defined_functions().filter(is_callback));
        exposed.extend(program.var_ids().filter(|&var| program[var].is_static() && self.is_addressable(var)));
        exposed.retain(|&var| program[var].storage != Storage::Size);
        exposed
    }
}

fn function_in(expr: &Expr) -> Option<FunctionId> {
    if let ExprKind::Function(id) = expr.kind { Some(id) } else { None }
}
