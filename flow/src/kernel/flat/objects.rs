//! The objects of both sides, as the points-to analysis names them.
//!
//! An object that both sides have lies at one address. Pairing locals is a guess: their addresses are
//! the compiler's choice, so any pairing of two of one size is sound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use presv_ir::library::Returns;
use presv_ir::{
    Callee, Expr, ExprKind, FunctionId, InstrKind, Pair, Side, Storage, Type, VarId, address_taken,
    named_variables,
};

use super::{Code, Request};

pub(super) type ObjectId = usize;
pub(super) type Targets = BTreeSet<ObjectId>;

/// All memory that was there before the call, or that other files make, and has no name here.
pub(super) const OUTSIDE: ObjectId = 0;
pub(super) const ERRNO: ObjectId = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Object {
    Outside,
    Errno,
    /// What the parameter at this position points to. If it `is_copy`, nothing else leads there.
    Argument {
        position: usize,
        is_copy: bool,
    },
    Static {
        original: Option<VarId>,
        transformed: Option<VarId>,
    },
    Local {
        original: Option<VarId>,
        transformed: Option<VarId>,
    },
    /// All that is allocated at one site.
    Heap(i128),
    Text(Arc<[u8]>),
    /// By its name, and by its side if the other has no partner for it.
    Function(String, Option<Side>),
}

pub(super) struct Objects {
    list: Vec<Object>,
    ids: BTreeMap<Object, ObjectId>,
    residents: Pair<BTreeMap<VarId, ObjectId>>,
    functions: Pair<Vec<Object>>,
    /// Their last content is not observed.
    pub ignored: Targets,
    /// Nothing can change them.
    pub constant: Targets,
    /// The arguments that the original takes as pointers to `const`.
    pub read_only: Targets,
    /// The arguments whose extent the original declares.
    pub with_extent: Targets,
}

impl Objects {
    pub(super) fn new(code: Pair<&Code>, request: &Request) -> Objects {
        let functions = code.zip(Side::PAIR).map(|(code, side)| {
            let name = |(index, function): (usize, &presv_ir::Function)| {
                let partner = request.partners.iter().find(|pair| side.of(**pair) == FunctionId::new(index));
                match partner {
                    Some(pair) => {
                        Object::Function(request.programs.original[pair.original].name.clone(), None)
                    }
                    None => Object::Function(function.name.clone(), function.body.as_ref().map(|_| side)),
                }
            };
            code.file.program.functions.iter().enumerate().map(name).collect()
        });
        let (list, ids, residents, ignored, constant, read_only, with_extent) = Default::default();
        let mut objects =
            Objects { list, ids, residents, functions, ignored, constant, read_only, with_extent };
        objects.add(Object::Outside);
        objects.add(Object::Errno);
        objects.add_arguments(code, request);
        objects.add_statics(code, request);
        objects.add_locals(code);
        Side::BOTH.into_iter().for_each(|side| objects.add_unnamed(side, side.of(code)));
        objects
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(super) fn get(&self, id: ObjectId) -> &Object {
        &self.list[id]
    }

    /// The object that a variable is, unless it stays out of memory.
    pub(super) fn of_variable(&self, side: Side, var: VarId) -> Option<ObjectId> {
        self.residents.of(side).get(&var).copied()
    }

    pub(super) fn variable(&self, side: Side, id: ObjectId) -> Option<VarId> {
        match self.list[id] {
            Object::Static { original, transformed } | Object::Local { original, transformed } => {
                side.of(Pair { original, transformed })
            }
            _ => None,
        }
    }

    pub(super) fn argument(&self, position: usize) -> Option<ObjectId> {
        [false, true]
            .into_iter()
            .find_map(|is_copy| self.ids.get(&Object::Argument { position, is_copy }))
            .copied()
    }

    /// The object of a string literal or a function.
    pub(super) fn of_constant(&self, side: Side, expr: &Expr) -> Option<ObjectId> {
        self.ids.get(&self.constant_in(side, expr)?).copied()
    }

    /// The object that an allocation with these arguments gives.
    pub(super) fn of_site(&self, arguments: &[Expr]) -> Option<ObjectId> {
        self.ids.get(&Object::Heap(arguments.last()?.as_integer()?)).copied()
    }

    pub(super) fn residents(&self) -> Pair<BTreeSet<VarId>> {
        self.residents.as_ref().map(|residents| residents.keys().copied().collect())
    }

    fn constant_in(&self, side: Side, expr: &Expr) -> Option<Object> {
        match &expr.kind {
            ExprKind::Text(bytes) => Some(Object::Text(bytes.clone())),
            ExprKind::Function(id) => self.functions.of(side).get(id.index()).cloned(),
            _ => None,
        }
    }

    fn add(&mut self, object: Object) -> ObjectId {
        *self.ids.entry(object.clone()).or_insert_with(|| {
            self.list.push(object);
            self.list.len() - 1
        })
    }

    fn add_variable(&mut self, object: Object) -> ObjectId {
        let id = self.add(object);
        let Pair { original, transformed } =
            Side::PAIR.map(|side| self.variable(side, id).map(|var| (var, id)));
        self.residents.original.extend(original);
        self.residents.transformed.extend(transformed);
        id
    }

    fn add_arguments(&mut self, code: Pair<&Code>, request: &Request) {
        let parameters =
            code.map(|code| code.program[code.function].parameters.iter().map(|&var| &code.program[var]));
        for (position, (old, new)) in parameters.original.zip(parameters.transformed).enumerate() {
            if matches!(old.ty, Type::Pointer(_)) {
                let id = self.add(Object::Argument { position, is_copy: old.by_value });
                self.read_only.extend((old.points_to_constant && !old.by_value).then_some(id));
                self.with_extent.extend((old.by_value || old.declared_extent.is_some()).then_some(id));
                let is_ignored = [old, new].iter().any(|it| request.ignored.contains(&it.name));
                self.ignored.extend((is_ignored || (old.by_value && old.name != "_result")).then_some(id));
            }
        }
    }

    fn add_statics(&mut self, code: Pair<&Code>, request: &Request) {
        let named = code.map(|code| {
            let mut named = named_variables(&code.program, &code.body);
            named.retain(|&var| code.program[var].is_static() && code.program[var].storage != Storage::Size);
            named
        });
        let taken = code.map(|code| address_taken(&code.body));
        let with_partner =
            |side: Side, var: VarId| match request.statics.iter().find(|pair| side.of(**pair) == var) {
                Some(pair) => pair.map(Some),
                None => Side::PAIR.map(|it| (it == side).then_some(var)),
            };
        let all = Side::BOTH
            .into_iter()
            .flat_map(|side| named.of(side).iter().map(move |&var| with_partner(side, var)));
        for pair in all.unique().collect_vec() {
            let sides =
                || Side::BOTH.into_iter().filter_map(|side| Some((side, side.of(code), side.of(pair)?)));
            let is_resident = sides().any(|(side, code, var)| {
                let variable = &code.program[var];
                taken.of(side).contains(&var)
                    || variable.cell_type().is_none()
                    || (code.file.is_addressable(var) && !variable.constant)
            });
            if is_resident {
                let id = self
                    .add_variable(Object::Static { original: pair.original, transformed: pair.transformed });
                self.ignored.extend(
                    sides()
                        .any(|(_, code, var)| request.ignored.contains(&code.program[var].name))
                        .then_some(id),
                );
                self.constant.extend(sides().all(|(_, code, var)| code.program[var].constant).then_some(id));
            }
        }
    }

    fn add_locals(&mut self, code: Pair<&Code>) {
        let Pair { original: mut old, transformed: mut new } = code.map(|code| {
            let (program, taken) = (&code.program, address_taken(&code.body));
            let is_resident = |&var: &VarId| {
                !program[var].is_static() && (taken.contains(&var) || program[var].cell_type().is_none())
            };
            let named = named_variables(program, &code.body).into_iter().filter(is_resident);
            named.map(|var| (var, &program[var].name, program[var].ty.size(program))).collect_vec()
        });
        for needs_name in [true, false] {
            old.retain(|&(var, name, size)| {
                let partner =
                    new.iter().position(|other| other.2 == size && (!needs_name || other.1 == name));
                let paired = partner
                    .map(|at| Object::Local { original: Some(var), transformed: Some(new.remove(at).0) });
                paired.map(|object| self.add_variable(object)).is_none()
            });
        }
        old.iter()
            .for_each(|it| _ = self.add_variable(Object::Local { original: Some(it.0), transformed: None }));
        new.iter()
            .for_each(|it| _ = self.add_variable(Object::Local { original: None, transformed: Some(it.0) }));
    }

    fn add_unnamed(&mut self, side: Side, code: &Code) {
        let mut constants = Vec::new();
        let mut note = |part: &Expr| constants.extend(self.constant_in(side, part));
        code.body.for_each_expr(&mut note);
        let tables = named_variables(&code.program, &code.body)
            .into_iter()
            .flat_map(|var| &code.program[var].initialiser);
        tables.for_each(|(_, value)| value.walk(&mut note));
        for constant in constants {
            let id = self.add(constant);
            self.constant.insert(id);
        }
        for instr in code.body.instrs() {
            if let InstrKind::Call { callee: Callee::Function(callee), arguments, .. } = &instr.kind
                && code.program.library_function(*callee).is_some_and(|entry| entry.returns == Returns::Fresh)
                && let Some(site) = arguments.last().and_then(Expr::as_integer)
            {
                self.add(Object::Heap(site));
            }
        }
    }
}
