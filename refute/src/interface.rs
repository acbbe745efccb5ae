//! What the two sides share: the variables that are inputs, and those that are compared.

use std::cell::OnceCell;

use indexmap::IndexSet;
use presv_exec::Settings;
use presv_ir::library::is_volatile;
use presv_ir::{
    Base, Body, Callee, Expr, ExprKind, FunctionId, InstrKind, Pair, Place, Program, Scalar, Side,
    SignedOverflow, Step, Storage, StructId, Type, VarId, Variable,
};

use super::Subject;
use super::entry::{Entry, constructors};

/// The streams of the C library, which have values even before `main` starts.
pub(super) const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

/// The parameter through which a function returns a struct.
pub(super) const RESULT: &str = "_result";

pub(super) struct Interface<'a> {
    pub(super) subject: &'a Subject<'a>,
    /// The parameters come first, in order.
    pub(super) roots: Vec<Root<'a>>,
    /// The functions that each side may run, with a body or without.
    pub(super) reached: Pair<Vec<FunctionId>>,
    /// The functions that set up each side's static variables before `main`, in order.
    pub(super) constructors: Pair<Vec<FunctionId>>,
    /// The structs of which the original sees arrays behind a pointer.
    subscripted: OnceCell<Vec<StructId>>,
    pub(super) entries: OnceCell<Vec<Entry>>,
}

/// A variable that is an input or is compared, with all that it reaches.
pub(super) struct Root<'a> {
    /// As the original declares it.
    pub(super) variable: &'a Variable,
    pub(super) vars: Pair<Option<VarId>>,
    pub(super) kind: Kind,
    pub(super) is_input: bool,
    /// Is the variable's own storage compared at exit?
    pub(super) is_compared: bool,
    pub(super) is_ignored: bool,
    /// A `static` that only the file's own functions can see.
    pub(super) is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Parameter,
    Global,
    Size,
    Local,
}

impl<'a> Interface<'a> {
    pub(super) fn new(subject: &'a Subject<'a>) -> Interface<'a> {
        let reached = subject.programs.zip(subject.functions).map(|(program, entry)| reach(program, entry));
        let (constructors, subscripted) = (subject.programs.map(constructors), OnceCell::new());
        let mut interface = Interface {
            subject,
            roots: Vec::new(),
            reached,
            constructors,
            subscripted,
            entries: OnceCell::new(),
        };
        let parameters = subject.programs.zip(subject.functions).map(|(program, id)| &program[id].parameters);
        for (position, &original) in parameters.original.iter().enumerate() {
            let vars =
                Pair { original: Some(original), transformed: parameters.transformed.get(position).copied() };
            interface.add(vars, Kind::Parameter, true);
        }
        interface.add_globals();
        for pair in subject.shared_locals.iter().chain(&subject.observed_locals) {
            if interface.root_of(pair.original).is_none() {
                interface.add(pair.map(Some), Kind::Local, subject.shared_locals.contains(pair));
            }
        }
        interface
    }

    pub(super) fn name(&self) -> &'a str {
        &self.subject.programs.original[self.subject.functions.original].name
    }

    /// `main` starts from the initial state.
    pub(super) fn is_main(&self) -> bool {
        self.name() == "main"
    }

    pub(super) fn program(&self, side: Side) -> &'a Program {
        side.of(self.subject.programs)
    }

    pub(super) fn bodies(&self, side: Side) -> impl Iterator<Item = &'a Body> {
        let program = self.program(side);
        side.of(self.reached.as_ref()).iter().filter_map(move |&function| program[function].body.as_ref())
    }

    /// Visits every expression that a side may evaluate, and every part of one.
    pub(super) fn for_each_expr(&self, side: Side, visit: &mut impl FnMut(&'a Expr)) {
        for block in self.bodies(side).flat_map(|body| &body.blocks) {
            block.for_each_operand(&mut |operand| operand.walk(visit));
        }
    }

    /// Visits every place that a side may read, write or take the address of.
    pub(super) fn for_each_place(&self, side: Side, visit: &mut impl FnMut(&'a Place)) {
        self.for_each_expr(side, &mut |expr| {
            if let ExprKind::Load(place) | ExprKind::Address(place) = &expr.kind {
                visit(place);
            }
        });
        for instr in self.bodies(side).flat_map(Body::instrs) {
            if let InstrKind::Assign { place, .. } = &instr.kind {
                visit(place);
            }
        }
    }

    /// Does either side hold such an expression?
    pub(super) fn has_expr(&self, is_wanted: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        Side::BOTH
            .into_iter()
            .for_each(|side| self.for_each_expr(side, &mut |expr| found |= is_wanted(expr)));
        found
    }

    /// Does the original step from one such struct behind a pointer to another?
    pub(super) fn subscripts(&self, ty: &Type) -> bool {
        let found = self.subscripted.get_or_init(|| {
            let mut found = Vec::new();
            self.for_each_place(Side::Original, &mut |place| {
                if let (Base::Pointee { element, .. }, [Step::Index(first), ..]) =
                    (&place.base, &place.path[..])
                    && let Type::Struct(id) = **element
                {
                    found.extend((first.as_integer() != Some(0)).then_some(id));
                }
            });
            found
        });
        matches!(ty, Type::Struct(id) if found.contains(id))
    }

    /// May the original run a `#pragma scop`?
    pub(super) fn has_scop(&self) -> bool {
        self.reached.original.iter().any(|&function| !self.program(Side::Original)[function].scops.is_empty())
    }

    /// Is all new signed overflow a difference?
    pub(super) fn is_strict(&self) -> bool {
        self.subject.rules.strict_overflow
            || self.program(Side::Transformed).dialect.signed_overflow == SignedOverflow::Traps
    }

    /// Settings that put the locals that are inputs or compared within reach.
    pub(super) fn settings(&self, side: Side) -> Settings {
        let locals = self.subject.shared_locals.iter().chain(&self.subject.observed_locals);
        let observed = self.subject.observed_locals.iter().map(|&pair| side.of(pair)).collect();
        Settings { in_memory: locals.map(|&pair| side.of(pair)).collect(), observed, ..Settings::default() }
    }

    /// The root of one of the original's variables.
    pub(super) fn root_of(&self, var: VarId) -> Option<usize> {
        self.roots.iter().position(|root| root.vars.original == Some(var))
    }

    /// The inputs that are single numbers.
    pub(super) fn numbers(&self) -> impl Iterator<Item = (usize, Scalar)> {
        self.roots.iter().enumerate().filter_map(|(index, root)| Some((index, root.number()?)))
    }

    /// Is it the `argc` or the `argv` of `main`?
    pub(super) fn is_command_line(&self, root: usize) -> bool {
        root < 2 && self.roots[root].kind == Kind::Parameter && self.is_main()
    }

    /// May either side access a `volatile` object?
    pub(super) fn has_volatile(&self) -> bool {
        let accesses =
            |side: Side| self.reached.of(side).iter().any(|&id| is_volatile(&self.program(side)[id].name));
        Side::BOTH.into_iter().any(accesses)
    }

    /// May either side call a function without a body?
    pub(super) fn calls_out(&self) -> bool {
        let calls_out = |side: Side| side.of(self.reached.as_ref()).len() > self.bodies(side).count();
        Side::BOTH.into_iter().any(calls_out)
    }

    fn add(&mut self, vars: Pair<Option<VarId>>, kind: Kind, is_input: bool) {
        let declared = self.subject.programs.zip(vars).map(|(program, var)| var.map(|var| &program[var]));
        let Some(variable) = declared.original.or(declared.transformed) else { return };
        let is_observed = self.subject.observed_locals.iter().any(|pair| pair.map(Some) == vars);
        let is_ignored = self.subject.ignored.contains(&variable.name);
        let is_compared = !is_ignored && (kind == Kind::Global || is_observed);
        // A whole program, or a function that is checked apart from its callers, may have no other results.
        let entry = &self.program(Side::Original)[self.subject.functions.original];
        let stands_alone = self.is_main() || !entry.exported || !entry.scops.is_empty();
        let is_shown = is_input || stands_alone || self.subject.observed.contains(&variable.name);
        let is_hidden = is_private(variable) && !is_shown;
        self.roots.push(Root { variable, vars, kind, is_input, is_compared, is_ignored, is_hidden });
    }

    /// A global that has no like namesake keeps its initial value, as a constant and a `static` do.
    fn add_globals(&mut self) {
        let programs = self.subject.programs;
        let mut names = IndexSet::new();
        for side in Side::BOTH {
            let program = self.program(side);
            let mut named = vec![false; program.variables.len()];
            let mut note = |operand: &Expr| mentions(operand, &mut |var| named[var.index()] = true);
            self.bodies(side)
                .flat_map(|body| &body.blocks)
                .for_each(|block| block.for_each_operand(&mut note));
            for variable in &program.variables {
                variable.ty.for_each_extent(&mut note);
                variable
                    .declared_extent
                    .iter()
                    .chain(variable.initialiser.iter().map(|(_, value)| value))
                    .for_each(&mut note);
            }
            self.subject.assumptions.iter().filter(|_| side == Side::Original).for_each(&mut note);
            let targets = self.bodies(side).flat_map(Body::instrs).filter_map(|instr| instr.target());
            targets.for_each(|var| named[var.index()] = true);
            let globals = program.var_ids().filter(|var| named[var.index()] && is_global(&program[*var]));
            names.extend(globals.map(|var| program[var].name.as_str()));
        }
        for name in names {
            let vars = programs.map(|program| {
                program.var_ids().find(|&var| is_global(&program[var]) && program[var].name == name)
            });
            let declared = programs.zip(vars).map(|(program, var)| var.map(|var| &program[var]));
            match (declared.original, declared.transformed) {
                (Some(Variable { storage: Storage::Size, .. }), _)
                | (None, Some(Variable { storage: Storage::Size, .. })) => {
                    self.add(vars, Kind::Size, true);
                }
                _ if STREAMS.contains(&name) => self.add(vars, Kind::Global, true),
                // A dump says nothing of a global that it leaves alone.
                (Some(only), None) if !only.constant && !is_private(only) && !programs.transformed.is_c => {
                    self.add(vars, Kind::Global, true)
                }
                (None, Some(only)) if !only.constant && !programs.original.is_c => {
                    self.add(vars, Kind::Global, true)
                }
                (Some(first), Some(second)) if alike(programs, &first.ty, &second.ty) => {
                    let holders = programs.zip(vars).map(|(program, var)| holder_of(program, var?));
                    let is_lent = holders.original.is_some() && holders.original == holders.transformed;
                    let is_own = is_private(first)
                        && !is_lent
                        && programs.original.is_complete
                        && programs.transformed.is_complete;
                    if first.external && second.external {
                        self.add(vars, Kind::Global, true);
                    } else if !first.constant && !second.constant {
                        self.add(vars, Kind::Global, !self.is_main() && !is_own);
                    } else if first
                        .initialiser
                        .iter()
                        .any(|(_, value)| matches!(value.kind, ExprKind::Address(_)))
                        && !is_private(first)
                    {
                        // Callers see what its pointers lead to.
                        self.add(vars, Kind::Global, false);
                    }
                }
                _ => {}
            }
        }
    }
}

impl Root<'_> {
    pub(super) fn name(&self) -> &str {
        &self.variable.name
    }

    /// The type of an input that is a single number.
    pub(super) fn number(&self) -> Option<Scalar> {
        match self.variable.ty {
            Type::Scalar(ty) if self.is_input => Some(ty),
            _ => None,
        }
    }
}

/// Visits the variables that an expression reads or takes the address of.
pub(super) fn mentions(expr: &Expr, visit: &mut impl FnMut(VarId)) {
    expr.walk(&mut |expr| {
        if let ExprKind::Load(place) | ExprKind::Address(place) = &expr.kind {
            place.root().into_iter().for_each(&mut *visit);
        }
    });
}

/// `entry`, and the functions that it calls or names, at any depth.
fn reach(program: &Program, entry: FunctionId) -> Vec<FunctionId> {
    let mut found = IndexSet::from([entry]);
    let mut next = 0;
    while let Some(&function) = found.get_index(next) {
        next += 1;
        for block in program[function].body.iter().flat_map(|body| &body.blocks) {
            for instr in &block.instrs {
                match instr.kind {
                    InstrKind::Call { callee: Callee::Function(callee), .. } => drop(found.insert(callee)),
                    InstrKind::Call { .. } => found.extend((0..program.functions.len()).map(FunctionId::new)),
                    _ => {}
                }
            }
        }
    }
    found.into_iter().collect()
}

/// An exported constant that points to the whole of a variable, so that any caller can get at that, and
/// the path to the pointer.
fn holder_of(program: &Program, var: VarId) -> Option<(&str, &[Step])> {
    let is_start = |step: &Step| matches!(step, Step::Index(index) if index.as_integer() == Some(0));
    let leads_there = |value: &Expr| matches!(&value.kind, ExprKind::Address(place) if place.root() == Some(var) && place.path.iter().all(is_start));
    let holders =
        program.variables.iter().filter(|it| it.constant && it.storage == Storage::Global { exported: true });
    let mut cells = holders.flat_map(|holder| holder.initialiser.iter().map(move |cell| (holder, cell)));
    cells.find(|(_, cell)| leads_there(&cell.1)).map(|(holder, cell)| (&holder.name[..], &cell.0[..]))
}

fn is_private(variable: &Variable) -> bool {
    variable.storage == Storage::Global { exported: false }
}

fn is_global(variable: &Variable) -> bool {
    // A compound literal has no name that the two sides share.
    matches!(variable.storage, Storage::Global { .. } | Storage::Size)
        && !variable.name.starts_with("_literal")
}

/// Do the two types put the same cells at the same offsets?
fn alike(programs: Pair<&Program>, first: &Type, second: &Type) -> bool {
    match (first, second) {
        (Type::Array { element: first, extent: count }, Type::Array { element: second, extent: other }) => {
            let same = |(count, other)| programs.original.show(count) == programs.transformed.show(other);
            count.as_deref().zip(other.as_deref()).is_none_or(same) && alike(programs, first, second)
        }
        (Type::Struct(first), Type::Struct(second)) => {
            let (first, second) =
                (&programs.original.structs[first.index()], &programs.transformed.structs[second.index()]);
            first.size == second.size
                && first.fields.len() == second.fields.len()
                && (first.fields.iter().zip(&second.fields))
                    .all(|(a, b)| (&a.name, a.offset) == (&b.name, b.offset) && alike(programs, &a.ty, &b.ty))
        }
        (Type::Pointer(_), Type::Pointer(_)) => true,
        _ => first == second,
    }
}
