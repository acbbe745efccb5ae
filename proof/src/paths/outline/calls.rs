//! Calls, as uninterpreted functions that the two sides share.
//!
//! A function without a body turns the world and all that it can see into a new world, from which
//! its result and its writes follow. So equal worlds mean equal calls, in one order. It need not
//! return, so what the original does after it excuses no trap before it. A library function sees only
//! what its entry in the table says, and one that only computes has no world: the transformed side may
//! call it only on arguments on which the original does.
//!
//! A recursive call stands for the original on those arguments. The transformed side may make it
//! only where the original is known to be defined, which is where the original makes it or one that
//! leads to it. By induction on the depth of calls the two then agree, and stop together.

use presv_exec::conversions;
use presv_flow::kernel::flat::FORGET;
use presv_flow::kernel::may_do_anything;
use presv_ir::library::{LibraryFunction, Role, Usage, is_volatile, plain_name};
use presv_ir::{Callee, Expr, ExprKind, FunctionId, Program, Scalar, Side, Trap, Type, VarId};
use presv_logic::term::{Range, Sort, Term};
use presv_pres::Holds;

use super::meaning::Bindings;
use super::{Call, EventKind, Hazard, Meaning, sort_of};

/// A recursive call that takes numbers, gives a number, and touches nothing else.
#[derive(Clone, Debug)]
pub struct Recursion {
    pub arguments: Vec<Term>,
    pub result: Term,
}

/// What a callee can tell about a call.
#[derive(Default)]
struct Seen {
    /// The name, the types of the arguments, and which of them point into the same variable.
    shape: String,
    values: Vec<Term>,
    /// What it may write, each with a name that is the same on both sides if the variable is.
    written: Vec<(VarId, String)>,
    /// The numbers that `scanf` fills if it can convert them, in order: a variable and its cell.
    fields: Vec<(VarId, Vec<Term>)>,
}

impl Meaning<'_, '_> {
    pub(super) fn call(
        &mut self,
        bindings: &mut dyn Bindings,
        result: Option<VarId>,
        callee: &Callee,
        arguments: &[Expr],
    ) {
        let program = self.program.clone();
        let &Callee::Function(id) = callee else { return self.reject("a call through a pointer") };
        let recurses = program[id].body.is_some();
        if recurses && id != self.inputs.kernel(self.side).id() {
            return self.reject("a call that was not inlined");
        }
        let role = program.library_function(id).map(|entry| entry.role);
        match role {
            Some(Role::Unmodelled) => return self.reject("this library function"),
            Some(Role::SetsUpOpenMp)
                if result.is_none() && arguments.iter().all(|it| it.ty != Scalar::Pointer) =>
            {
                return arguments.iter().for_each(|argument| _ = self.value(bindings, argument));
            }
            _ => {}
        }
        let name = if recurses { "the function itself" } else { plain_name(&program[id].name) };
        // Where `memcpy` is defined, it is `memmove`.
        let is_memcpy = role.is_some() && name == "memcpy";
        let needs_apart = is_memcpy && !(self.side == Side::Transformed && self.has_own_end(arguments));
        let mut seen = Seen { shape: if is_memcpy { "memmove" } else { name }.to_owned(), ..Seen::default() };
        match constant_output(&program, id, arguments).filter(|_| result.is_none()) {
            Some(text) => seen.shape = format!("print \"{}\"", text.escape_ascii()),
            None => self.see_arguments(bindings, &mut seen, id, arguments),
        }
        let is_unbounded = may_do_anything(&program, id);
        if is_unbounded {
            self.see_statics(bindings, &mut seen, recurses);
        }
        let is_pure = seen.written.is_empty()
            && !self.inputs.has_effects
            && arguments.iter().all(|it| it.ty != Scalar::Pointer);
        let scalars = seen.values.clone();
        let has_world = self.inputs.has_effects && role != Some(Role::Computes) && name != FORGET;
        seen.values.extend(has_world.then(|| bindings.get(self, Holds::Effects)));
        let after = self.terms.function(&seen.shape, &seen.values, Sort::World, Range::ALL);

        let mut call = Call { world: None, returns: Term::TRUE, delivered: Vec::new(), recursion: None };
        if has_world {
            call.world = Some(after);
            bindings.set(Holds::Effects, after);
        }
        for (var, label) in &seen.written {
            let value = self.outcome(after, label, &program[*var].ty);
            bindings.set(Holds::Var(*var), value);
        }
        self.fill(bindings, &seen.fields, after, &mut call);
        if let Some(var) = result {
            let is_shared = !recurses || self.inputs.problem.result_observed;
            let value = self.outcome(after, &self.label("result", is_shared), &program[var].ty);
            call.delivered.extend(
                program[var]
                    .cell_type()
                    .filter(|_| !recurses && seen.fields.is_empty())
                    .map(|ty| (value, ty)),
            );
            call.recursion = (recurses && is_pure).then_some(Recursion { arguments: scalars, result: value });
            bindings.set(Holds::Var(var), value);
        }
        let mut require = |name: &str, hazard: Hazard| {
            let claim = self.terms.function(name, &[after], Sort::Bool, Range::ALL);
            self.require(claim, hazard);
        };
        if name == FORGET {
            return;
        }
        if needs_apart {
            require("is apart", Hazard::Trap(Trap::Precondition));
        }
        if role == Some(Role::Computes) {
            return require("is defined", Hazard::Trap(Trap::Precondition));
        }
        if recurses {
            require("is defined", Hazard::Recursion);
        }
        if is_unbounded {
            call.returns = self.terms.function("returns", &[after], Sort::Bool, Range::ALL);
        }
        self.event(EventKind::Call(call));
    }

    /// Do the first two arguments lead into two variables, of which one is this call's own?
    fn has_own_end(&self, arguments: &[Expr]) -> bool {
        let kernel = self.inputs.kernel(self.side);
        let mut ends = arguments.iter().map(|argument| match &argument.kind {
            ExprKind::Address(place) => place.root().map(|var| (kernel.source_of(var), kernel.is_own(var))),
            _ => None,
        });
        let ends = ends.next().flatten().zip(ends.next().flatten());
        !kernel.is_flat() && ends.is_some_and(|(a, b)| a.0 != b.0 && (a.1 || b.1))
    }

    /// Each field takes a value from the world, or keeps the one that it had.
    fn fill(
        &mut self,
        bindings: &mut dyn Bindings,
        fields: &[(VarId, Vec<Term>)],
        after: Term,
        call: &mut Call,
    ) {
        let program = self.program.clone();
        for (position, (var, cell)) in fields.iter().enumerate() {
            let value = self.outcome(after, &format!("field{position}"), program[*var].ty.innermost());
            call.delivered.extend(program[*var].cell_type().map(|ty| (value, ty)));
            let fails =
                self.terms.function(&format!("fails at {position}"), &[after], Sort::Bool, Range::ALL);
            let old = bindings.get(self, Holds::Var(*var));
            let new = if cell.is_empty() {
                self.terms.ite(fails, old, value)
            } else {
                let kept = self.terms.select(old, cell);
                let value = self.terms.ite(fails, kept, value);
                self.terms.store(old, cell, value)
            };
            bindings.set(Holds::Var(*var), new);
        }
    }

    fn outcome(&mut self, after: Term, label: &str, ty: &Type) -> Term {
        let cell = ty.innermost().scalar();
        self.terms.function(
            &format!("{label}:{}", type_code(cell)),
            &[after],
            sort_of(ty),
            cell.map_or(Range::ALL, Range::of),
        )
    }

    /// What the two sides are not known to agree on gets another name on each.
    fn label(&self, name: &str, is_shared: bool) -> String {
        if is_shared || self.side == Side::Original { name.to_owned() } else { format!("{name}'") }
    }

    fn is_compared(&self, var: VarId) -> bool {
        self.inputs.problem.outputs.iter().any(|&pair| self.side.of(pair) == var)
    }

    fn see_arguments(
        &mut self,
        bindings: &mut dyn Bindings,
        seen: &mut Seen,
        callee: FunctionId,
        arguments: &[Expr],
    ) {
        let (program, kernel) = (self.program.clone(), self.inputs.kernel(self.side));
        let fields = program
            .library_function(callee)
            .map(|entry| scanned_fields(entry, arguments))
            .unwrap_or_default();
        let target =
            |argument: &Expr| if let ExprKind::Address(place) = &argument.kind { place.root() } else { None };
        for (position, argument) in arguments.iter().enumerate() {
            let (ExprKind::Address(place), Some(var)) = (&argument.kind, target(argument)) else {
                seen.shape += &format!(" {}", type_code(Some(argument.ty)));
                // A whole array stands for memory that the callee only reads.
                let whole = argument.as_var().filter(|&var| program[var].ty.is_array());
                seen.values.push(match whole {
                    Some(var) => bindings.get(self, Holds::Var(var)),
                    None => self.value(bindings, argument),
                });
                continue;
            };
            let aliases = || (0..arguments.len()).filter(|&at| target(&arguments[at]) == Some(var));
            let is_field = |at: usize| {
                fields.get(at).is_some_and(|&field| field.is_some() && field == program[var].cell_type())
            };
            if aliases().all(is_field) && !kernel.is_flat() {
                seen.shape += " field";
                seen.fields.push((var, self.cell(bindings, place)));
                continue;
            }
            let first = aliases().next().unwrap_or(position);
            let is_external = self.inputs.is_external(self.side, var)
                && (program[var].is_static() || program[var].ty.is_array());
            let object = match self.inputs.position(self.side, var) {
                _ if !is_external => "local".to_owned(),
                Some(pair) => pair.to_string(),
                None => self.label(&format!("v{}", var.0), false),
            };
            seen.shape += &format!(" &{object}.{first}.{}", type_code(program[var].cell_type()));
            let mut subscripts = self.subscripts(bindings, place);
            subscripts.resize(program[var].ty.extents().len(), Term::ZERO);
            seen.values.extend(subscripts);
            if !is_external {
                seen.values.extend(self.extents(bindings, self.side, var).into_iter().flatten());
            }
            // A volatile access is told the content of its own cell.
            if !is_volatile(&program[callee].name) {
                seen.values.push(bindings.get(self, Holds::Var(var)));
            }
            let may_write =
                |at: usize| kernel.is_flat() || kernel.usage(callee, arguments, at).is_none_or(Usage::writes);
            if first == position && !program[var].constant && aliases().any(may_write) {
                let parameter = kernel.function().parameters.get(position);
                let is_shared =
                    callee != kernel.id() || parameter.is_some_and(|&parameter| self.is_compared(parameter));
                seen.written.push((var, self.label(&format!("argument{position}"), is_shared)));
            }
        }
    }

    fn see_statics(&mut self, bindings: &mut dyn Bindings, seen: &mut Seen, recurses: bool) {
        let kernel = self.inputs.kernel(self.side);
        let is_visible = |&var: &VarId| {
            (recurses || kernel.is_exposed(var)) && seen.written.iter().all(|(given, _)| *given != var)
        };
        let visible = self.inputs.statics(self.side).iter().copied().filter(is_visible);
        let mut statics: Vec<_> = visible.map(|var| (self.inputs.position(self.side, var), var)).collect();
        statics.sort_unstable();
        for (position, var) in statics {
            let label = match position {
                Some(position) => {
                    seen.shape += &format!(" #{position}");
                    seen.values.push(bindings.get(self, Holds::Var(var)));
                    self.label(&format!("global{position}"), !recurses || self.is_compared(var))
                }
                None => {
                    // Recursion does not start over with it, so two calls need not do the same.
                    if recurses {
                        seen.values.push(bindings.get(self, Holds::Var(var)));
                    }
                    self.label(&format!("own{}", var.0), false)
                }
            };
            seen.written.push((var, label));
        }
    }
}

/// For each argument of `scanf`, the type of the one number that is stored there.
fn scanned_fields(entry: LibraryFunction, arguments: &[Expr]) -> Vec<Option<Scalar>> {
    let Some(format) = entry.positions(Usage::ScanFormat).next() else { return Vec::new() };
    // With a width, `%c` fills several cells.
    let has_run = |text: &[u8]| text.windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] == b'c');
    match arguments.get(format).map(|argument| &argument.kind) {
        Some(ExprKind::Text(text)) if !has_run(text) => {
            [vec![None; format + 1], conversions(text, true)].concat()
        }
        _ => Vec::new(),
    }
}

/// The bytes that a call writes to `stdout`, if they are always the same.
fn constant_output(program: &Program, callee: FunctionId, arguments: &[Expr]) -> Option<Vec<u8>> {
    let [argument] = arguments else { return None };
    match (program.library_function(callee)?.name, &argument.kind) {
        (_, ExprKind::Text(text)) if text.contains(&0) => None,
        ("printf", ExprKind::Text(text)) if !text.contains(&b'%') => Some(text.to_vec()),
        ("puts", ExprKind::Text(text)) => Some([text, &b"\n"[..]].concat()),
        ("putchar", _) => Some(vec![argument.as_integer()? as u8]),
        _ => None,
    }
}

fn type_code(ty: Option<Scalar>) -> String {
    match ty {
        Some(Scalar::Int { bits, signed }) => format!("{}{bits}", if signed { 'i' } else { 'u' }),
        Some(other) => format!("{other:?}").to_lowercase(),
        None => "opaque".to_owned(),
    }
}
