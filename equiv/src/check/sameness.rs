//! Checks that two pieces of code are the same, and so do the same without any model.
//!
//! The same means: the same instructions in the same graph, over variables that correspond one to
//! one and have the same names and types. Parameters correspond by position. The callees that are
//! met are collected, and the caller must show that those agree too.
//!
//! Clauses are not compared, since the blocks give their meaning on one thread and the race check
//! covers the rest.

use std::collections::BTreeSet;
use std::mem::discriminant;

use presv_ir::{
    Base, Block, BlockId, Body, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Pair, Place, Step,
    Storage, StructId, Terminator, Type, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::pairing::Pairing;

#[derive(Clone)]
pub(super) struct Matcher<'a> {
    pairing: &'a Pairing<'a>,
    /// From the original's variables to the transformed side's.
    pub variables: FxHashMap<VarId, VarId>,
    taken: FxHashSet<VarId>,
    /// The original's variables whose types were compared, or are being compared.
    compared: FxHashSet<VarId>,
    structs: FxHashSet<(StructId, StructId)>,
    /// The original's functions with a body that were met.
    pub callees: BTreeSet<FunctionId>,
}

impl<'a> Matcher<'a> {
    /// If two functions are the same code, the callees that this rests on.
    pub(super) fn whole_function(
        pairing: &Pairing,
        functions: Pair<FunctionId>,
    ) -> Option<BTreeSet<FunctionId>> {
        let mut matcher = Matcher::new(pairing, functions);
        let entries = Pair { original: Body::ENTRY, transformed: Body::ENTRY };
        (matcher.same_parameters(functions) && matcher.graphs(pairing.bodies(functions)?, entries, None))
            .then_some(matcher.callees)
    }

    pub(super) fn new(pairing: &'a Pairing<'a>, functions: Pair<FunctionId>) -> Matcher<'a> {
        let parameters =
            pairing.programs.zip(functions).map(|(program, id)| program[id].parameters.iter().copied());
        let variables: FxHashMap<_, _> = parameters.original.zip(parameters.transformed).collect();
        let (compared, structs, callees) = Default::default();
        Matcher {
            pairing,
            taken: variables.values().copied().collect(),
            variables,
            compared,
            structs,
            callees,
        }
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
                    && (x.storage == Storage::Temporary || x.name == y.name)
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
            (Declare(x), Declare(y)) => self.variable(*x, *y),
            (Marker(x), Marker(y)) => discriminant(x) == discriminant(y),
            (Unsupported(x), Unsupported(y)) => {
                x.tokens == y.tokens
                    && self.all(&x.variables, &y.variables, |this, a, b| this.variable(*a, *b))
                    && self.all(&x.functions, &y.functions, |this, a, b| this.function(*a, *b))
                    && self.same_type_definitions()
            }
            _ => false,
        }
    }

    /// Tokens without a model may name any struct, so all that both files define must agree.
    fn same_type_definitions(&mut self) -> bool {
        let Pair { original, transformed } = self.pairing.programs;
        original.structs.iter().enumerate().filter(|(_, a)| a.name.is_some()).all(|(position, a)| {
            let namesake = transformed.structs.iter().position(|b| b.name == a.name);
            namesake.is_none_or(|other| {
                self.ty(&Type::Struct(StructId::new(position)), &Type::Struct(StructId::new(other)))
            })
        })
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
                (Distance(x1, x2), Distance(y1, y2)) => self.expr(x1, y1) && self.expr(x2, y2),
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
            (Type::Struct(s), Type::Struct(t)) => {
                let Pair { original, transformed } = self.pairing.programs;
                let (x, y) = (&original.structs[s.index()], &transformed.structs[t.index()]);
                !self.structs.insert((*s, *t))
                    || ((x.is_union, x.size) == (y.is_union, y.size)
                        && self.all(&x.fields, &y.fields, |this, f, g| {
                            (&f.name, f.offset) == (&g.name, g.offset) && this.ty(&f.ty, &g.ty)
                        }))
            }
            _ => a == b,
        }
    }

    fn optional(&mut self, a: Option<&Expr>, b: Option<&Expr>) -> bool {
        self.all(a.as_slice(), b.as_slice(), |this, a, b| this.expr(a, b))
    }

    fn all<T>(&mut self, a: &[T], b: &[T], mut same: impl FnMut(&mut Self, &T, &T) -> bool) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(self, a, b))
    }
}
