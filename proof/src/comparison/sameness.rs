//! Checks that two pieces of code are the same, and so do the same without any model.
//!
//! The same means: the same instructions in the same graph, over variables that correspond one to
//! one and have the same types. Parameters correspond by position. In a whole function a local may
//! have another name, unless the name decides what it holds before it is written. The callees that are
//! met are collected, and the caller must show that those agree too.
//!
//! Clauses are not compared, since the blocks give their meaning on one thread and the race check
//! covers the rest.

use std::collections::BTreeSet;
use std::mem::discriminant;

use presv_flow::kernel::Liveness;
use presv_ir::{
    Base, Block, BlockId, Body, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Pair, Place, Program,
    Step, Storage, Terminator, Type, Unsupported, VarId, address_taken,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::pairing::Pairing;
use super::{Options, Refusal};

/// The two programs' functions in pairs, with those marked that are the same code.
pub(super) fn paired<'a>(programs: Pair<&'a Program>, options: &Options) -> Result<Pairing<'a>, Refusal> {
    Pairing::new(programs, options, Matcher::whole_function)
}

#[derive(Clone)]
pub(super) struct Matcher<'a> {
    pairing: &'a Pairing<'a>,
    /// From the original's variables to the transformed side's.
    pub variables: FxHashMap<VarId, VarId>,
    taken: FxHashSet<VarId>,
    /// The original's variables whose types were compared, or are being compared.
    compared: FxHashSet<VarId>,
    bodies: Option<Pair<&'a Body>>,
    allows_renaming: bool,
    /// The original's functions with a body that were met.
    pub callees: BTreeSet<FunctionId>,
}

impl<'a> Matcher<'a> {
    /// If two functions are the same code, the callees that this rests on.
    fn whole_function(pairing: &Pairing, functions: Pair<FunctionId>) -> Option<BTreeSet<FunctionId>> {
        let mut matcher = Matcher::renaming(pairing, functions);
        let (bodies, entries) = (matcher.bodies?, Pair { original: Body::ENTRY, transformed: Body::ENTRY });
        let open = pairing.programs.zip(functions).map(|(program, id)| program[id].open_orders.len());
        (open.original == open.transformed
            && matcher.same_parameters(functions)
            && matcher.graphs(bodies, entries, None)
            && !matcher.renames_an_input(bodies))
        .then_some(matcher.callees)
    }

    pub(super) fn new(pairing: &'a Pairing<'a>, functions: Pair<FunctionId>) -> Matcher<'a> {
        let parameters =
            pairing.programs.zip(functions).map(|(program, id)| program[id].parameters.iter().copied());
        let variables: FxHashMap<_, _> = parameters.original.zip(parameters.transformed).collect();
        let taken = variables.values().copied().collect();
        Matcher { variables, taken, bodies: pairing.bodies(functions), ..Matcher::of_statics(pairing) }
    }

    /// One for which a local may have another name.
    pub(super) fn renaming(pairing: &'a Pairing<'a>, functions: Pair<FunctionId>) -> Matcher<'a> {
        Matcher { allows_renaming: true, ..Matcher::new(pairing, functions) }
    }

    /// For what lies outside any function.
    pub(super) fn of_statics(pairing: &'a Pairing<'a>) -> Matcher<'a> {
        let (variables, taken, compared, callees) = Default::default();
        Matcher { pairing, variables, taken, compared, bodies: None, allows_renaming: false, callees }
    }

    /// A local that is read before it is written is an input, and the two sides share it by name.
    fn renames_an_input(&self, bodies: Pair<&Body>) -> bool {
        let Pair { original, transformed } = self.pairing.programs;
        let is_renamed = |a: &VarId| {
            original[*a].storage == Storage::Local
                && self.variables.get(a).is_some_and(|&b| original[*a].name != transformed[b].name)
        };
        if !self.variables.keys().any(is_renamed) {
            return false;
        }
        // Whether an array or what a pointer reaches is read first is not known. That matters only if
        // the name now belongs to another local.
        let pointed_to = address_taken(bodies.original);
        let is_plain = |a: VarId| original[a].ty.scalar().is_some() && !pointed_to.contains(&a);
        let is_reused =
            |a: VarId| bodies.transformed.locals.iter().any(|&b| transformed[b].name == original[a].name);
        let inputs = Liveness::new(original, bodies.original, []).read_before_written();
        inputs.into_iter().any(|(a, _)| is_renamed(&a) && (is_plain(a) || is_reused(a)))
    }

    /// Do the parameters have the same types and extents? An extent that is new may trap.
    pub(super) fn same_parameters(&mut self, functions: Pair<FunctionId>) -> bool {
        let Pair { original, transformed } =
            self.pairing.programs.zip(functions).map(|(program, id)| &program[id]);
        self.all(&original.parameters, &transformed.parameters, |this, a, b| this.variable(*a, *b))
    }

    /// Is the code from `entries` the same, up to `exits`, which it must reach in step?
    pub(super) fn graphs(
        &mut self,
        bodies: Pair<&Body>,
        entries: Pair<BlockId>,
        exits: Option<Pair<BlockId>>,
    ) -> bool {
        let mut matched = FxHashMap::default();
        let mut pending = vec![entries];
        while let Some(at) = pending.pop() {
            if let Some(exits) =
                exits.filter(|exits| exits.original == at.original || exits.transformed == at.transformed)
            {
                if at != exits {
                    return false;
                }
                continue;
            }
            match matched.insert(at.original, at.transformed) {
                Some(earlier) if earlier == at.transformed => continue,
                Some(_) => return false,
                None => {}
            }
            let (a, b) = (&bodies.original[at.original], &bodies.transformed[at.transformed]);
            if !self.block(a, b) {
                return false;
            }
            let next = a.terminator.successors().into_iter().zip(b.terminator.successors());
            pending.extend(next.map(|(original, transformed)| Pair { original, transformed }));
        }
        true
    }

    /// Compares everything but the targets of the jump.
    pub(super) fn block(&mut self, a: &Block, b: &Block) -> bool {
        discriminant::<Terminator>(&a.terminator) == discriminant(&b.terminator)
            && self.all(&a.instrs, &b.instrs, Self::instr)
            && self.optional(a.terminator.operand(), b.terminator.operand())
    }

    /// Makes two variables correspond, unless one of them already corresponds to another.
    pub(super) fn variable(&mut self, a: VarId, b: VarId) -> bool {
        let (x, y) = (&self.pairing.programs.original[a], &self.pairing.programs.transformed[b]);
        let may_correspond = match self.variables.get(&a) {
            Some(&partner) => partner == b,
            None if x.is_static() || y.is_static() => {
                self.pairing.statics.get(&a) == Some(&b)
                    && (x.storage == y.storage
                        || matches!((x.storage, y.storage), (Storage::Static(_), Storage::Static(_))))
            }
            None => {
                x.storage == y.storage
                    && (x.storage == Storage::Temporary || self.allows_renaming || x.name == y.name)
                    && !self.taken.contains(&b)
            }
        };
        if !may_correspond {
            return false;
        }
        self.variables.insert(a, b);
        self.taken.insert(b);
        !self.compared.insert(a)
            || (self.ty(&x.ty, &y.ty)
                // The transformed side may promise less, but not more.
                && x.restrict >= y.restrict
                && x.demands_extent >= y.demands_extent
                && (x.external, &x.attributes) == (y.external, &y.attributes)
                && self.optional(x.declared_extent.as_ref(), y.declared_extent.as_ref())
                && self.initialisers(a, b))
    }

    /// Do two variables start with the same constants?
    pub(super) fn initialisers(&mut self, a: VarId, b: VarId) -> bool {
        let (x, y) = (&self.pairing.programs.original[a], &self.pairing.programs.transformed[b]);
        // `int x = 0;` and `int x;` start alike.
        let stated = |cell: &&(Vec<Step>, Expr)| cell.1.as_const() != Some(presv_ir::Value::zero(cell.1.ty));
        let (first, second): (Vec<_>, Vec<_>) =
            (x.initialiser.iter().filter(stated).collect(), y.initialiser.iter().filter(stated).collect());
        (!x.is_static() || x.constant == y.constant)
            && self.all(x.unmodelled.as_slice(), y.unmodelled.as_slice(), |this, a, b| this.unsupported(a, b))
            && self
                .all(&first, &second, |this, a, b| this.all(&a.0, &b.0, Self::step) && this.expr(&a.1, &b.1))
    }

    fn instr(&mut self, a: &Instr, b: &Instr) -> bool {
        use InstrKind::*;
        match (&a.kind, &b.kind) {
            (Assign { place: p, value: x }, Assign { place: q, value: y }) => {
                self.place(p, q) && self.expr(x, y)
            }
            (Call { result: r, callee: f, arguments: xs }, Call { result: s, callee: g, arguments: ys }) => {
                let callees = match (f, g) {
                    (Callee::Function(f), Callee::Function(g)) => self.function(*f, *g),
                    (Callee::Pointer(f), Callee::Pointer(g)) => self.expr(f, g),
                    _ => false,
                };
                callees
                    && self.all(xs, ys, Self::expr)
                    && self.all(r.as_slice(), s.as_slice(), |this, r, s| this.variable(*r, *s))
            }
            (Declare(x), Declare(y)) | (Retire(x), Retire(y)) => self.variable(*x, *y),
            (&Marker(original), &Marker(transformed)) => {
                let orderings = self.bodies.map(|bodies| {
                    bodies
                        .zip(Pair { original, transformed })
                        .map(|(body, marker)| body[marker.construct()?].ordering)
                });
                discriminant(&original) == discriminant(&transformed)
                    && orderings.is_some_and(|both| both.original == both.transformed)
            }
            (Unsupported(x), Unsupported(y)) => self.unsupported(x, y),
            _ => false,
        }
    }

    /// Its tokens spell out the types of all that they name.
    fn unsupported(&mut self, a: &Unsupported, b: &Unsupported) -> bool {
        a.tokens == b.tokens
            && self.all(&a.variables, &b.variables, |this, a, b| this.variable(*a, *b))
            && self.all(&a.functions, &b.functions, |this, a, b| this.function(*a, *b))
    }

    fn function(&mut self, a: FunctionId, b: FunctionId) -> bool {
        let (f, g) = (&self.pairing.programs.original[a], &self.pairing.programs.transformed[b]);
        if f.body.is_none() && g.body.is_none() {
            return f.name == g.name;
        }
        self.callees.insert(a);
        self.pairing.partner(a) == Some(b)
    }

    fn expr(&mut self, a: &Expr, b: &Expr) -> bool {
        use ExprKind::*;
        a.ty == b.ty
            && match (&a.kind, &b.kind) {
                (Const(x), Const(y)) => x == y,
                (Text(x), Text(y)) => x == y,
                (Function(f), Function(g)) => self.function(*f, *g),
                (Load(p), Load(q)) | (Address(p), Address(q)) => self.place(p, q),
                (Cast(x), Cast(y)) => self.expr(x, y),
                (Unary(f, x), Unary(g, y)) => f == g && self.expr(x, y),
                (Binary(f, x1, x2), Binary(g, y1, y2)) => f == g && self.expr(x1, y1) && self.expr(x2, y2),
                (Distance(x1, x2, m), Distance(y1, y2, n)) => {
                    m == n && self.expr(x1, y1) && self.expr(x2, y2)
                }
                (Select(x1, x2, x3), Select(y1, y2, y3)) => {
                    self.expr(x1, y1) && self.expr(x2, y2) && self.expr(x3, y3)
                }
                (Math(f, xs), Math(g, ys)) => f == g && self.all(xs, ys, Self::expr),
                _ => false,
            }
    }

    fn place(&mut self, a: &Place, b: &Place) -> bool {
        let bases = match (&a.base, &b.base) {
            (Base::Var(x), Base::Var(y)) => self.variable(*x, *y),
            (Base::Pointee { pointer: p, element: s }, Base::Pointee { pointer: q, element: t }) => {
                self.expr(p, q) && self.ty(s, t)
            }
            _ => false,
        };
        bases && self.all(&a.path, &b.path, Self::step)
    }

    fn step(&mut self, a: &Step, b: &Step) -> bool {
        match (a, b) {
            (Step::Index(x), Step::Index(y)) => self.expr(x, y),
            _ => a == b,
        }
    }

    fn ty(&mut self, a: &Type, b: &Type) -> bool {
        match (a, b) {
            (Type::Pointer(s), Type::Pointer(t)) => self.ty(s, t),
            (Type::Array { element: s, extent: m }, Type::Array { element: t, extent: n }) => {
                self.optional(m.as_deref(), n.as_deref()) && self.ty(s, t)
            }
            (&Type::Struct(original), &Type::Struct(transformed)) => {
                self.pairing.layouts.difference(Pair { original, transformed }).is_none()
            }
            _ => a == b,
        }
    }

    pub(super) fn optional(&mut self, a: Option<&Expr>, b: Option<&Expr>) -> bool {
        self.all(a.as_slice(), b.as_slice(), |this, a, b| this.expr(a, b))
    }

    fn all<T>(&mut self, a: &[T], b: &[T], mut same: impl FnMut(&mut Self, &T, &T) -> bool) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(self, a, b))
    }
}
