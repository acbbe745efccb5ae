//! Works out the types that a dump does not state: those of globals, typedefs, the results of
//! external functions and, without optimisation, the temporaries.
//!
//! GIMPLE converts nothing silently, so the two sides of an assignment, and the operands of most
//! operators, have one type. That sorts names into classes, and one stated type settles a class.

use presv_ir::library::math_function;
use presv_ir::{Scalar, Span};
use rustc_hash::FxHashMap;

use super::Analysed;
use super::bases::indirect;
use super::normalise::BLOCK_OPERATIONS;
use crate::tac::counterpart::cells;
use crate::tac::lower::Unit;
use crate::tac::syntax::{Expr, Function, Kind, Op, TypeName};
use crate::tac::{Fault, Omissions};

/// What has a type. For an array or a pointer parameter, that is the type of its cells.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Local { function: String, name: String },
    Global(String),
    Typedef(String),
    Result(String),
    Stated(Scalar),
}

impl Key {
    pub fn local(function: &Function, name: &str) -> Key {
        Key::Local { function: function.head.name.clone(), name: name.to_owned() }
    }
}

pub(super) struct Types<'a> {
    functions: FxHashMap<&'a str, &'a Function>,
    nodes: indexmap::IndexSet<Key>,
    classes: petgraph::unionfind::UnionFind<usize>,
    /// Valid at the representative of each class.
    facts: Vec<Facts>,
    /// The operand and the result of each `ABSU_EXPR`.
    magnitudes: Vec<(usize, usize)>,
    arguments: FxHashMap<String, Vec<Scalar>>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    ty: Option<Scalar>,
    meets_real_constant: bool,
    /// Is a value of the class used for more than to copy it, or to add a small constant to it?
    is_read: bool,
    is_stepped: bool,
    is_given_constant: bool,
}

impl Facts {
    /// Would its code do the same, and differ from other such code alike, whatever its type? That
    /// holds for values that are only copied, and are either given constants or stepped by small ones.
    fn is_indifferent(self) -> bool {
        !(self.is_read || (self.is_stepped && self.is_given_constant))
    }
}

impl<'a> Types<'a> {
    /// Starts from the headers, and from the declarations that stand before the dump.
    pub fn new(functions: &'a [Function], unit: &Unit) -> Types<'a> {
        let mut types = Types {
            functions: functions.iter().map(|function| (function.head.name.as_str(), function)).collect(),
            nodes: Default::default(),
            classes: petgraph::unionfind::UnionFind::new_empty(),
            facts: Vec::new(),
            magnitudes: Vec::new(),
            arguments: FxHashMap::default(),
        };
        for function in functions {
            let parameters = function.parameters.iter().map(|one| (Key::local(function, &one.name), one));
            for (key, declared) in
                parameters.chain([(Key::Result(function.head.name.clone()), &function.head)])
            {
                let (node, stated) = (types.node(key), types.stated(&declared.ty));
                // Only two parameters of one name can disagree, and those have no model anyway.
                let _ = types.unify(Some(node), stated, declared.span);
            }
        }
        let globals =
            unit.program.variables.iter().map(|global| (Key::Global(global.name.clone()), cells(&global.ty)));
        let results = unit
            .program
            .functions
            .iter()
            .map(|function| (Key::Result(function.name.clone()), cells(&function.result)));
        for (key, ty) in globals.chain(results) {
            let node = types.node(key);
            types.settle(node, ty);
        }
        types
    }

    pub fn get(&self, key: &Key) -> Option<Scalar> {
        self.facts[self.classes.find(self.nodes.get_index_of(key)?)].ty
    }

    /// What the user could declare to give `key` its type: a global or a function of its class.
    pub fn source_of(&self, key: &Key) -> Option<&str> {
        let class = self.classes.find(self.nodes.get_index_of(key)?);
        self.nodes.iter().enumerate().filter(|(node, _)| self.classes.find(*node) == class).find_map(
            |(_, key)| match key {
                Key::Global(name) | Key::Result(name) | Key::Typedef(name) => Some(name.as_str()),
                Key::Local { .. } | Key::Stated(_) => None,
            },
        )
    }

    /// The arithmetic type that a cast names.
    pub fn of_cast(&self, ty: &TypeName) -> Option<Scalar> {
        ty.scalar().or_else(|| self.get(&Key::Typedef(ty.base()))).filter(|_| ty.layers.is_empty())
    }

    /// The types that the other side passes to an external function.
    pub fn arguments(&self, function: &str) -> Vec<Scalar> {
        self.arguments.get(function).cloned().unwrap_or_default()
    }

    pub fn constrain(&mut self, function: &Function, analysed: &Analysed) -> Result<(), Fault> {
        for (name, local) in analysed.locals.iter().filter(|(name, _)| !analysed.bases.is_pointer(name)) {
            let stated = local.declaration.as_ref().and_then(|declared| self.stated(&declared.ty));
            let node = self.node(Key::local(function, name));
            self.unify(Some(node), stated, local.span)?;
        }
        let mut walker = Walker { types: self, function, analysed };
        for statement in &analysed.statements {
            if let Kind::Assign(target, value) = &statement.kind
                && walker.copy(target, value, statement.span)?
            {
                continue;
            }
            let (target, values) = match (&statement.kind, statement.kind.exprs()) {
                (Kind::Assign(target, _) | Kind::Phi(target, _), mut exprs) => {
                    (walker.place(target)?, exprs.split_off(1))
                }
                (Kind::Return(_), exprs) => {
                    (Some(walker.types.node(Key::Result(function.head.name.clone()))), exprs)
                }
                (_, exprs) => (None, exprs),
            };
            walker.alike(target, values, statement.span)?;
        }
        Ok(())
    }

    /// Settles the classes that the dump leaves open, as far as `omissions` allows.
    pub fn complete(&mut self, omissions: Omissions) {
        self.settle_magnitudes();
        for node in 0..self.nodes.len() {
            let Some(other) = omissions.counterpart() else { break };
            let lent = match &self.nodes[node] {
                Key::Global(name) => other.global(name).and_then(|global| cells(&global.ty)),
                Key::Result(name) => {
                    self.arguments.insert(name.clone(), other.arguments(name).to_vec());
                    other
                        .function(name)
                        .and_then(|theirs| theirs.result.scalar())
                        .filter(|&ty| ty != Scalar::Pointer)
                }
                Key::Local { function, name } => {
                    let position =
                        self.functions[function.as_str()].parameters.iter().position(|one| one.name == *name);
                    let theirs = other
                        .function(function)
                        .zip(position)
                        .and_then(|(theirs, at)| theirs.parameters.get(at));
                    theirs.and_then(|&var| cells(&other.program[var].ty))
                }
                Key::Typedef(_) | Key::Stated(_) => None,
            };
            self.settle(node, lent);
        }
        self.settle_magnitudes();
        for node in 0..self.nodes.len() {
            let facts = self.facts[self.classes.find(node)];
            let default = match (omissions, &self.nodes[node]) {
                (Omissions::Guessed, _) if facts.is_read || matches!(self.nodes[node], Key::Global(_)) => {
                    Scalar::INT
                }
                (Omissions::From(_), Key::Global(_)) if facts.is_indifferent() => Scalar::LONG,
                _ => continue,
            };
            self.settle(node, Some(if facts.meets_real_constant { Scalar::Double } else { default }));
            self.settle_magnitudes();
        }
    }

    fn settle_magnitudes(&mut self) {
        for (operand, result) in std::mem::take(&mut self.magnitudes) {
            match self.facts[self.classes.find(operand)].ty {
                Some(Scalar::Int { bits, .. }) => {
                    self.settle(result, Some(Scalar::Int { bits, signed: false }))
                }
                _ => self.magnitudes.push((operand, result)),
            }
        }
    }

    fn settle(&mut self, node: usize, ty: Option<Scalar>) {
        let facts = self.facts_mut(node);
        facts.ty = facts.ty.or(ty);
    }

    fn facts_mut(&mut self, node: usize) -> &mut Facts {
        &mut self.facts[self.classes.find_mut(node)]
    }

    fn node(&mut self, key: Key) -> usize {
        let ty = if let Key::Stated(ty) = key { Some(ty) } else { None };
        let (node, is_new) = self.nodes.insert_full(key);
        if is_new {
            self.classes.new_set();
            self.facts.push(Facts { ty, ..Facts::default() });
        }
        node
    }

    fn stated(&mut self, ty: &TypeName) -> Option<usize> {
        let key = ty.scalar().map_or_else(|| Key::Typedef(ty.base()), Key::Stated);
        (ty.base() != "void").then(|| self.node(key))
    }

    fn unify(&mut self, a: Option<usize>, b: Option<usize>, at: Span) -> Result<Option<usize>, Fault> {
        let (Some(a), Some(b)) = (a, b) else { return Ok(a.or(b)) };
        let (ours, theirs) = (*self.facts_mut(a), *self.facts_mut(b));
        if let Some((one, other)) = ours.ty.zip(theirs.ty).filter(|(one, other)| one != other) {
            return Err(Fault::no_model(at, format!("a value that is used both as {one} and as {other}")));
        }
        self.classes.union(a, b);
        *self.facts_mut(a) = Facts {
            ty: ours.ty.or(theirs.ty),
            meets_real_constant: ours.meets_real_constant || theirs.meets_real_constant,
            is_read: ours.is_read || theirs.is_read,
            is_stepped: ours.is_stepped || theirs.is_stepped,
            is_given_constant: ours.is_given_constant || theirs.is_given_constant,
        };
        Ok(Some(a))
    }
}

/// Collects what one function's statements say. Constants and addresses belong to no class.
struct Walker<'w, 'a> {
    types: &'w mut Types<'a>,
    function: &'w Function,
    analysed: &'w Analysed,
}

impl Walker<'_, '_> {
    /// Puts the values into one class with `node`.
    fn alike<'e>(
        &mut self,
        mut node: Option<usize>,
        values: impl IntoIterator<Item = &'e Expr>,
        at: Span,
    ) -> Result<Option<usize>, Fault> {
        let mut is_real = false;
        for value in values {
            is_real |= matches!(value.op, Op::Number(_)) && value.as_integer().is_none();
            let next = self.value(value)?;
            node = self.types.unify(node, next, at)?;
        }
        node.into_iter().for_each(|node| self.types.facts_mut(node).meets_real_constant |= is_real);
        Ok(node)
    }

    /// Takes an assignment that only copies a value, steps it or gives a constant, if this is one.
    fn copy(&mut self, target: &Expr, value: &Expr, at: Span) -> Result<bool, Fault> {
        let (source, is_stepped) = match (&value.op, &value.operands[..]) {
            (Op::Infix("+"), [source, step]) if step.as_integer().is_some_and(|step| step.abs() < 128) => {
                (source, true)
            }
            _ => (value, false),
        };
        let is_constant = matches!(source.op, Op::Number(_));
        if !is_constant && !matches!(source.op, Op::Name(_) | Op::Index) {
            return Ok(false);
        }
        let target = self.place(target)?;
        let node = match is_constant {
            true => self.alike(target, [source], at)?,
            false => self.place(source).and_then(|source| self.types.unify(target, source, at))?,
        };
        if let Some(facts) = node.map(|node| self.types.facts_mut(node)) {
            facts.is_stepped |= is_stepped;
            facts.is_given_constant |= is_constant;
        }
        Ok(true)
    }

    fn apart<'e>(&mut self, values: impl IntoIterator<Item = &'e Expr>) -> Result<(), Fault> {
        values.into_iter().try_for_each(|value| self.value(value).map(drop))
    }

    fn named(&mut self, name: &str) -> usize {
        let is_local = self.analysed.locals.contains_key(name);
        self.types.node(if is_local { Key::local(self.function, name) } else { Key::Global(name.to_owned()) })
    }

    fn place(&mut self, place: &Expr) -> Result<Option<usize>, Fault> {
        if let Some(place) = indirect(place) {
            self.apart(place.subscripts.into_iter().chain([place.pointer]))?;
            let object = self.named(&self.analysed.bases.object(place.pointer)?);
            let stated = place.stated.and_then(|ty| self.types.stated(ty));
            return self.types.unify(Some(object), stated, place.pointer.span);
        }
        let (root, subscripts) = place.subscripted();
        self.apart(subscripts)?;
        Ok(root.as_name().filter(|name| !self.analysed.bases.is_pointer(name)).map(|name| self.named(name)))
    }

    fn value(&mut self, expr: &Expr) -> Result<Option<usize>, Fault> {
        let (bases, operands, at) = (&self.analysed.bases, &expr.operands, expr.span);
        let known = |walker: &mut Self, ty| Some(walker.types.node(Key::Stated(ty)));
        Ok(match &expr.op {
            Op::Name(_) | Op::Index | Op::Prefix("*" | "&") => {
                let is_address = matches!(expr.op, Op::Prefix("&"));
                let node = self.place(if is_address { &operands[0] } else { expr })?;
                node.into_iter().for_each(|node| self.types.facts_mut(node).is_read = true);
                node.filter(|_| !is_address)
            }
            Op::Infix(
                "<" | "<=" | ">" | ">=" | "==" | "!=" | "<>" | "u<" | "u<=" | "u>" | "u>=" | "u==" | "ord"
                | "unord",
            ) => {
                self.alike(None, operands, at)?;
                known(self, Scalar::Bool)
            }
            _ if !bases.sum(expr).is_empty() => self.apart(operands).map(|()| None)?,
            // The distance between two pointers is a `long`. Between two integers, it has their type.
            Op::Infix(_) if bases.is_involved(expr) => {
                let local = operands[0].as_name().and_then(|name| self.analysed.locals.get(name));
                let declared =
                    local.and_then(|local| local.declaration.as_ref()).filter(|one| !one.ty.is_pointer());
                known(self, declared.and_then(|declared| declared.ty.scalar()).unwrap_or(Scalar::LONG))
            }
            Op::Infix("<<" | ">>" | "r<<" | "r>>") => {
                self.apart(&operands[1..]).and_then(|()| self.value(&operands[0]))?
            }
            Op::Cast(ty) => {
                self.apart(operands)?;
                let node = self.types.stated(ty).filter(|_| ty.layers.is_empty());
                node.inspect(|&node| self.types.facts_mut(node).is_read = true)
            }
            Op::Select => self.apart(&operands[..1]).and_then(|()| self.alike(None, &operands[1..], at))?,
            Op::Named(name) if name == "ABSU_EXPR" => {
                let result =
                    self.types.node(Key::local(self.function, &format!("the magnitude at {}", at.start)));
                let operand = self.alike(None, operands, at)?;
                self.types.magnitudes.extend(operand.map(|operand| (operand, result)));
                Some(result)
            }
            Op::Call(name) if BLOCK_OPERATIONS.contains(&name.as_str()) => {
                self.apart(operands).map(|()| None)?
            }
            Op::Call(name) if !name.starts_with('.') => self.call(name, operands, at)?,
            _ => self.alike(None, operands, at)?,
        })
    }

    fn call(&mut self, name: &str, arguments: &[Expr], at: Span) -> Result<Option<usize>, Fault> {
        let (parameters, result) = match (self.types.functions.get(name), math_function(name)) {
            (Some(callee), _) => {
                let numbers = callee
                    .parameters
                    .iter()
                    .map(|one| (!one.ty.is_pointer()).then(|| Key::local(callee, &one.name)));
                (numbers.collect(), Key::Result(name.to_owned()))
            }
            (None, Some(math)) => (
                math.parameters.into_iter().map(|ty| Some(Key::Stated(ty))).collect(),
                Key::Stated(math.result),
            ),
            (None, None) => (Vec::new(), Key::Result(name.to_owned())),
        };
        for (position, argument) in arguments.iter().enumerate() {
            let parameter = parameters.get(position).cloned().flatten().map(|key| self.types.node(key));
            self.alike(parameter, [argument], at)?;
        }
        Ok(Some(self.types.node(result)))
    }
}
