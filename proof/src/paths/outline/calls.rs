//! Calls, as uninterpreted functions that the two sides share.
//!
//! A function without a body turns the world and all that it can see into a new world, from which
//! its result and its writes follow. So equal worlds mean equal calls, in one order. It need not
//! return, so what the original does after it excuses no trap before it.
//!
//! A recursive call stands for the original on those arguments. The transformed side may make it
//! only where the original is known to be defined, which is where the original makes it or one that
//! leads to it. By induction on the depth of calls the two then agree, and stop together.

use presv_exec::conversions;
use presv_ir::{Callee, Expr, ExprKind, Scalar, Side, Storage, Type, VarId};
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

/// Is it a function of `stdio.h` that, by the C standard, touches no variable but through its arguments?
pub fn is_standard_io(name: &str) -> bool {
    const NAMES: [&str; 14] = [
        "printf", "fprintf", "puts", "fputs", "putchar", "putc", "fputc", "getchar", "getc", "fgetc",
        "scanf", "fscanf", "fflush", "perror",
    ];
    NAMES.contains(&plain(name))
}

fn plain(name: &str) -> &str {
    name.strip_prefix("__isoc99_").or(name.strip_prefix("__builtin_")).unwrap_or(name)
}

/// What a callee can tell about a call.
#[derive(Default)]
struct Seen {
    /// The name, the types of the arguments, and which of them point into the same variable.
    shape: String,
    values: Vec<Term>,
    /// What it may write, each with a name that is the same on both sides if the variable is.
    written: Vec<(VarId, String)>,
    /// The variables that `scanf` fills.
    filled: Vec<VarId>,
    /// The cells that it fills, by their names in `written`.
    cells: Vec<(String, Vec<Term>)>,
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
        let name = if recurses { "the function itself" } else { plain(&program[id].name) };
        if matches!(name, "strtok" | "setbuf" | "setvbuf") {
            return self.reject("a library function that keeps a pointer for later calls");
        }
        let mut seen = Seen { shape: name.to_owned(), ..Seen::default() };
        self.see_arguments(bindings, &mut seen, arguments, recurses);
        if !is_standard_io(name) {
            self.see_statics(bindings, &mut seen, recurses);
        }
        let is_pure = seen.written.is_empty()
            && !self.inputs.has_effects
            && arguments.iter().all(|it| it.ty != Scalar::Pointer);
        let scalars = seen.values.clone();
        seen.values.extend(self.inputs.has_effects.then(|| bindings.get(self, Holds::Effects)));
        let after = self.terms.function(&seen.shape, &seen.values, Sort::World, Range::ALL);

        let mut call = Call { world: None, returns: Term::TRUE, delivered: Vec::new(), recursion: None };
        if self.inputs.has_effects {
            call.world = Some(after);
            bindings.set(Holds::Effects, after);
        }
        for (var, label) in &seen.written {
            let cell = seen.cells.iter().find(|(own, _)| own == label).map(|(_, cell)| cell);
            let ty = if cell.is_some() { program[*var].ty.innermost() } else { &program[*var].ty };
            let mut value = self.outcome(after, label, ty);
            call.delivered.extend(
                program[*var].cell_type().filter(|_| seen.filled.contains(var)).map(|ty| (value, ty)),
            );
            if let Some(cell) = cell {
                let array = bindings.get(self, Holds::Var(*var));
                value = self.terms.store(array, cell, value);
            }
            bindings.set(Holds::Var(*var), value);
        }
        if let Some(var) = result {
            let is_shared = !recurses || self.inputs.problem.result_observed;
            let value = self.outcome(after, &self.label("result", is_shared), &program[var].ty);
            call.delivered.extend(
                program[var]
                    .cell_type()
                    .filter(|_| !recurses && seen.filled.is_empty())
                    .map(|ty| (value, ty)),
            );
            call.recursion = (recurses && is_pure).then_some(Recursion { arguments: scalars, result: value });
            bindings.set(Holds::Var(var), value);
        }
        if recurses {
            let defined = self.terms.function("is defined", &[after], Sort::Bool, Range::ALL);
            self.require(defined, Hazard::Recursion);
        }
        if !is_standard_io(name) {
            call.returns = self.terms.function("returns", &[after], Sort::Bool, Range::ALL);
        }
        self.event(EventKind::Call(call));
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
        arguments: &[Expr],
        recurses: bool,
    ) {
        let program = self.program.clone();
        let fields = scanned_fields(&seen.shape, arguments);
        let target =
            |argument: &Expr| if let ExprKind::Address(place) = &argument.kind { place.root() } else { None };
        for (position, argument) in arguments.iter().enumerate() {
            let (ExprKind::Address(place), Some(var)) = (&argument.kind, target(argument)) else {
                seen.shape += &format!(" {}", type_code(Some(argument.ty)));
                seen.values.push(self.value(bindings, argument));
                continue;
            };
            let first = arguments.iter().position(|other| target(other) == Some(var)).unwrap_or(position);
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
            let is_field = |position: usize| {
                fields
                    .get(position)
                    .is_some_and(|&field| field.is_some() && field == program[var].cell_type())
            };
            let is_filled =
                (0..arguments.len()).all(|at| target(&arguments[at]) != Some(var) || is_field(at));
            if is_filled {
                self.inputs.assumptions.insert("scanf converts all its fields".to_owned());
                seen.filled.push(var);
            } else {
                seen.values.push(bindings.get(self, Holds::Var(var)));
            }
            if is_filled && program[var].ty.is_array() {
                let label = format!("argument{position}");
                seen.cells.push((label.clone(), self.cell(bindings, place)));
                seen.written.push((var, label));
                continue;
            }
            if first == position && !program[var].constant {
                let parameter = self.inputs.kernel(self.side).function().parameters.get(position);
                let is_shared = !recurses || parameter.is_some_and(|&parameter| self.is_compared(parameter));
                seen.written.push((var, self.label(&format!("argument{position}"), is_shared)));
            }
        }
    }

    fn see_statics(&mut self, bindings: &mut dyn Bindings, seen: &mut Seen, recurses: bool) {
        let is_visible =
            |&var: &VarId| recurses || self.program[var].storage == Storage::Global { exported: true };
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

/// For each argument of `scanf`, the type of the number that is stored there.
fn scanned_fields(name: &str, arguments: &[Expr]) -> Vec<Option<Scalar>> {
    let format = match name {
        "scanf" => 0,
        "fscanf" => 1,
        _ => return Vec::new(),
    };
    match arguments.get(format).map(|argument| &argument.kind) {
        Some(ExprKind::Text(text)) => [vec![None; format + 1], conversions(text, true)].concat(),
        _ => Vec::new(),
    }
}

fn type_code(ty: Option<Scalar>) -> String {
    match ty {
        Some(Scalar::Int { bits, signed }) => format!("{}{bits}", if signed { 'i' } else { 'u' }),
        Some(other) => format!("{other:?}").to_lowercase(),
        None => "opaque".to_owned(),
    }
}
