//! Which objects each pointer of either side may lead into, and which objects escape.
//!
//! It is Andersen's analysis, blind to fields and to the order of statements. A pointer that may lead
//! to [`OUTSIDE`] may lead to every object that has escaped.

use std::collections::{BTreeMap, BTreeSet};

use presv_ir::library::{Returns, Usage};
use presv_ir::{
    Base, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Pair, Place, Program, Scalar, Side,
    Terminator, Type, VarId, named_variables,
};

use super::Code;
use super::objects::{ERRNO, OUTSIDE, Object, ObjectId, Objects, Targets};
use crate::kernel::footprint::usage;
use crate::kernel::may_do_anything;

pub(super) struct PointsTo<'a> {
    objects: &'a Objects,
    /// For the variables that stay out of memory.
    held: BTreeMap<(Side, VarId), Targets>,
    contents: Vec<Targets>,
    /// Their addresses may be stored where other code finds them.
    pub escaped: Targets,
    /// The program may depend on where they lie.
    pub numbered: Targets,
    /// The types that pointers into each object are converted from and to, and its own.
    types: Vec<BTreeSet<String>>,
    has_grown: bool,
}

impl<'a> PointsTo<'a> {
    pub(super) fn new(code: Pair<&Code>, objects: &'a Objects) -> PointsTo<'a> {
        let is_older = |id: ObjectId| {
            matches!(objects.get(id), Object::Outside | Object::Argument { .. } | Object::Static { .. })
        };
        let contents =
            (0..objects.len()).map(|id| Targets::from_iter(is_older(id).then_some(OUTSIDE))).collect();
        let (held, escaped, numbered) = Default::default();
        let types = vec![BTreeSet::new(); objects.len()];
        let mut this = PointsTo { objects, held, contents, escaped, numbered, types, has_grown: false };
        for (code, side) in code.zip(Side::PAIR).both() {
            this.start(side, code);
        }
        this.solve(code);
        this
    }

    /// Gives up on the pointers stored in these objects. Tells whether that changed anything.
    pub(super) fn lose_track_of(&mut self, code: Pair<&Code>, objects: &Targets) -> bool {
        let contents = self.contents_of(objects);
        self.escape(&contents);
        self.store(objects, &[OUTSIDE].into());
        let has_grown = self.has_grown;
        self.solve(code);
        has_grown
    }

    /// The objects that a place may lie in. A pointer that leads nowhere is undefined to use, so any will do.
    pub(super) fn around(&self, side: Side, place: &Place) -> Targets {
        let targets = self.holding(side, place);
        if targets.is_empty() { [OUTSIDE].into() } else { targets }
    }

    pub(super) fn targets(&self, side: Side, pointer: &Expr) -> Targets {
        match &pointer.kind {
            _ if pointer.ty != Scalar::Pointer => Targets::new(),
            ExprKind::Address(place) => self.holding(side, place),
            ExprKind::Load(place) => match self.register(side, place) {
                Some(var) => self.held.get(&(side, var)).cloned().unwrap_or_default(),
                None => self.contents_of(&self.holding(side, place)),
            },
            ExprKind::Text(_) | ExprKind::Function(_) => {
                self.objects.of_constant(side, pointer).into_iter().collect()
            }
            ExprKind::Const(value) if !value.is_true() => Targets::new(),
            ExprKind::Select(_, a, b) => &self.targets(side, a) | &self.targets(side, b),
            ExprKind::Cast(a) if a.ty == Scalar::Pointer => self.targets(side, a),
            _ => [OUTSIDE].into(),
        }
    }

    /// The variable that a place is part of, if that stays out of memory.
    pub(super) fn register(&self, side: Side, place: &Place) -> Option<VarId> {
        place.root().filter(|&var| self.objects.of_variable(side, var).is_none())
    }

    /// Is it visibly accessed as two types, whatever C's rules say?
    pub(super) fn is_punned(&self, object: ObjectId) -> bool {
        self.types[object].len() > 1
    }

    fn holding(&self, side: Side, place: &Place) -> Targets {
        match &place.base {
            Base::Var(var) => self.objects.of_variable(side, *var).into_iter().collect(),
            Base::Pointee { pointer, .. } => self.targets(side, pointer),
        }
    }

    fn contents_of(&self, objects: &Targets) -> Targets {
        objects.iter().flat_map(|&id| &self.contents[id]).copied().collect()
    }

    fn start(&mut self, side: Side, code: &Code) {
        let program = &code.program;
        for (position, &var) in program[code.function].parameters.iter().enumerate() {
            if let (Some(id), Type::Pointer(pointee)) = (self.objects.argument(position), &program[var].ty) {
                self.held.insert((side, var), [id].into());
                self.types[id].extend(type_name(program, pointee).filter(|name| name != BYTE));
            }
        }
        for var in named_variables(program, &code.body) {
            match self.objects.of_variable(side, var) {
                Some(id) => self.types[id].extend(type_name(program, &program[var].ty)),
                None if program[var].is_static() => _ = self.held.insert((side, var), [OUTSIDE].into()),
                None => {}
            }
        }
    }

    fn solve(&mut self, code: Pair<&Code>) {
        self.has_grown = true;
        while std::mem::take(&mut self.has_grown) {
            for (code, side) in code.zip(Side::PAIR).both() {
                code.body.instrs().for_each(|instr| self.step(side, code, instr));
                code.body.for_each_expr(&mut |part| self.inspect(side, &code.program, part));
                for block in &code.body.blocks {
                    if let Terminator::Return(Some(value)) = &block.terminator {
                        self.escape(&self.targets(side, value));
                    }
                }
            }
            let is_shared = |&id: &ObjectId| match self.objects.get(id) {
                Object::Outside | Object::Static { .. } => true,
                Object::Argument { is_copy, .. } => !is_copy || !self.objects.ignored.contains(&id),
                _ => false,
            };
            let shared = (0..self.objects.len()).filter(is_shared).chain(self.escaped.clone()).collect();
            self.escape(&self.contents_of(&shared));
            self.store(&shared, &[OUTSIDE].into());
            if self.numbered.contains(&OUTSIDE) {
                self.numbered.extend(&self.escaped);
            }
        }
    }

    fn step(&mut self, side: Side, code: &Code, instr: &Instr) {
        match &instr.kind {
            InstrKind::Assign { place, value } => {
                self.note_access(side, &code.program, place);
                if let Some(Type::Pointer(pointee)) = code.program.type_of(place) {
                    self.convert(side, &code.program, value, pointee);
                }
                self.assign(side, &code.program, place, &self.targets(side, value));
            }
            InstrKind::Call { result, callee, arguments } => {
                let targets = match *callee {
                    Callee::Function(id) if !may_do_anything(&code.program, id) => {
                        self.library_call(side, &code.program, id, arguments)
                    }
                    _ => {
                        arguments.iter().for_each(|argument| self.escape(&self.targets(side, argument)));
                        [OUTSIDE].into()
                    }
                };
                if let Some(var) =
                    result.filter(|&var| code.program[var].ty.scalar() == Some(Scalar::Pointer))
                {
                    self.assign(side, &code.program, &Place::var(var, instr.span), &targets);
                }
            }
            _ => {}
        }
    }

    /// Gives what the result may lead into.
    fn library_call(
        &mut self,
        side: Side,
        program: &Program,
        callee: FunctionId,
        arguments: &[Expr],
    ) -> Targets {
        let Some(entry) = program.library_function(callee) else { return Targets::new() };
        let given: Vec<_> = arguments.iter().map(|argument| self.targets(side, argument)).collect();
        let with = |is_wanted: fn(Usage) -> bool| -> Targets {
            let wanted =
                (0..given.len()).filter(|&at| usage(program, callee, arguments, at).is_some_and(is_wanted));
            wanted.flat_map(|at| &given[at]).copied().collect()
        };
        let result = match entry.returns {
            _ if entry.name == "__errno_location" => [ERRNO].into(),
            Returns::IntoFirst => given.first().cloned().unwrap_or_default(),
            Returns::Fresh => self.objects.of_site(arguments).into_iter().collect(),
            Returns::Outside | Returns::Number => [OUTSIDE].into(),
        };
        // It may copy pointers, or turn them into text and back.
        let copied = self.contents_of(&with(Usage::reads));
        self.escape(&copied);
        self.store(&with(Usage::writes), &[OUTSIDE].into());
        self.store(&with(|usage| usage == Usage::StoresEnd), &given.first().cloned().unwrap_or_default());
        if entry.returns == Returns::Fresh {
            self.store(&result, &copied);
        }
        result
    }

    fn inspect(&mut self, side: Side, program: &Program, part: &Expr) {
        match &part.kind {
            ExprKind::Load(place) | ExprKind::Address(place) => self.note_access(side, program, place),
            ExprKind::Cast(pointer) if part.ty != Scalar::Bool && part.ty != Scalar::Pointer => {
                let targets = self.targets(side, pointer);
                self.escape(&targets);
                self.numbered.extend(targets);
            }
            ExprKind::Binary(op, a, b) if !matches!(op, presv_ir::BinaryOp::Eq | presv_ir::BinaryOp::Ne) => {
                self.order(side, a, b)
            }
            ExprKind::Distance(a, b, _) => self.order(side, a, b),
            _ => {}
        }
    }

    fn order(&mut self, side: Side, a: &Expr, b: &Expr) {
        let targets = &self.targets(side, a) | &self.targets(side, b);
        if targets.len() > 1 {
            self.numbered.extend(targets);
        }
    }

    fn note_access(&mut self, side: Side, program: &Program, place: &Place) {
        if let Base::Pointee { pointer, element } = &place.base {
            self.convert(side, program, pointer, element);
        }
    }

    /// A pointer is used as one to `pointee`. Bytes may be read through any pointer.
    fn convert(&mut self, side: Side, program: &Program, pointer: &Expr, pointee: &Type) {
        let (from, to) =
            (program.pointee_of(pointer).and_then(|ty| type_name(program, ty)), type_name(program, pointee));
        if from != to {
            let is_storage = matches!(&pointer.kind, ExprKind::Address(place) if place.path.len() > 1);
            let names = [from.filter(|name| name != BYTE || is_storage), to.filter(|name| name != BYTE)];
            if names[1].is_some() {
                self.targets(side, pointer)
                    .into_iter()
                    .for_each(|id| self.types[id].extend(names.iter().flatten().cloned()));
            }
        }
    }

    fn assign(&mut self, side: Side, program: &Program, place: &Place, targets: &Targets) {
        match self.register(side, place) {
            Some(var) if program[var].is_static() => self.escape(targets),
            Some(var) if !targets.is_empty() => {
                self.has_grown |= grow(self.held.entry((side, var)).or_default(), targets)
            }
            Some(_) => {}
            None => self.store(&self.holding(side, place), targets),
        }
    }

    fn store(&mut self, holders: &Targets, targets: &Targets) {
        holders.iter().for_each(|&id| self.has_grown |= grow(&mut self.contents[id], targets));
    }

    fn escape(&mut self, targets: &Targets) {
        self.has_grown |= grow(&mut self.escaped, targets);
    }
}

const BYTE: &str = "8 bits";

/// A name that two types share if the one may be accessed as the other. `void` and raw words have none.
fn type_name(program: &Program, ty: &Type) -> Option<String> {
    match ty.innermost() {
        Type::Void | Type::Function | Type::Opaque { .. } => None,
        Type::Scalar(Scalar::Int { bits, .. }) => Some(format!("{bits} bits")),
        Type::Pointer(_) => Some("pointer".into()),
        other => Some(program.show_type(other)),
    }
}

fn grow(set: &mut Targets, more: &Targets) -> bool {
    let before = set.len();
    set.extend(more);
    set.len() > before
}
