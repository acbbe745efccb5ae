//! Splits the accesses of both sides into alias classes.
//!
//! Two accesses that may touch one byte, with one of them writing, are in one class. Reads that are kept
//! in separate classes may seem to disagree about a byte, which only makes a proof harder.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use presv_ir::library::{Returns, Usage};
use presv_ir::{
    Base, Callee, Expr, ExprKind, FunctionId, InstrKind, Pair, Place, Scalar, Side, Storage, Type, VarId,
};

use super::Code;
use super::objects::{ERRNO, OUTSIDE, Object, ObjectId, Objects, Targets};
use super::points_to::PointsTo;
use crate::kernel::footprint::usage;
use crate::overlap::{Distinct, View, holds_pointers};

/// The accesses that are alike for the analysis.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Access {
    pub objects: Targets,
    /// `None` is a library function's access to the bytes that no load or store names.
    pub cell: Option<(View, Scalar)>,
    /// May its address be no multiple of its size?
    pub is_unaligned: bool,
}

pub(super) struct Class {
    pub objects: Targets,
    /// The type of its cells. A wider access takes several.
    pub cell: Scalar,
    /// Is it all one scalar variable?
    pub is_scalar: bool,
    pub storage: Storage,
    pub is_constant: bool,
    pub is_observed: bool,
    has_pointers_as_numbers: bool,
    has_floats_as_numbers: bool,
}

pub(super) struct Classes {
    list: Vec<Class>,
    of_access: BTreeMap<Access, usize>,
    /// The pairs of objects that may have a byte in common.
    shared: BTreeSet<(ObjectId, ObjectId)>,
    pub distinctions: BTreeSet<(VarId, VarId)>,
}

impl Access {
    pub(super) fn new(side: Side, code: &Code, points_to: &PointsTo, place: &Place, ty: Scalar) -> Access {
        let view = View::of(&code.program, place);
        let is_raw =
            matches!(&place.base, Base::Pointee { element, .. } if matches!(**element, Type::Opaque { .. }));
        let is_unaligned = is_raw || view.offset().is_some_and(|offset| offset % ty.size() != 0);
        Access { objects: points_to.around(side, place), cell: Some((view, ty)), is_unaligned }
    }

    /// What a library function reads and what it writes.
    pub(super) fn of_call(
        side: Side,
        code: &Code,
        objects: &Objects,
        points_to: &PointsTo,
        callee: FunctionId,
        arguments: &[Expr],
    ) -> [Targets; 2] {
        let with = |is_wanted: fn(Usage) -> bool| -> Targets {
            let wanted = (0..arguments.len())
                .filter(|&at| usage(&code.program, callee, arguments, at).is_some_and(is_wanted));
            &wanted.flat_map(|at| points_to.targets(side, &arguments[at])).collect() - &objects.constant
        };
        let Some(entry) = code.program.library_function(callee) else { return Default::default() };
        let reads = if entry.name == "free" { Targets::new() } else { with(Usage::reads) };
        let mut writes = with(|usage| usage.writes() && usage != Usage::Frees);
        if entry.returns == Returns::Fresh && entry.name != "malloc" {
            writes.extend(objects.of_site(arguments));
        }
        [reads, writes]
    }
}

impl Classes {
    pub(super) fn new(
        code: Pair<&Code>,
        objects: &Objects,
        points_to: &PointsTo,
        distinct: &Distinct,
    ) -> Classes {
        let (accesses, written) = gather(code, objects, points_to);
        let mut sharing =
            Sharing { code, objects, points_to, distinct, written, distinctions: BTreeSet::new() };
        let used: Targets = accesses.keys().flat_map(|access| &access.objects).copied().collect();
        let shared = used
            .iter()
            .cartesian_product(&used)
            .map(|(&a, &b)| (a, b))
            .filter(|&(a, b)| sharing.may_share(a, b))
            .collect();
        let mut classes =
            Classes { list: Vec::new(), of_access: BTreeMap::new(), shared, distinctions: BTreeSet::new() };

        let accesses = accesses.into_iter().collect_vec();
        let mut groups = UnionFind::new(accesses.len());
        for ((i, (a, a_writes)), (j, (b, b_writes))) in accesses.iter().enumerate().tuple_combinations() {
            let is_punned = || a.objects.intersection(&b.objects).any(|&id| points_to.is_punned(id));
            let meet = match (&a.cell, &b.cell) {
                (Some((first, _)), Some((second, _))) if *a_writes || *b_writes => {
                    first.may_overlap(second) || is_punned()
                }
                // Two reads meet only so that a proof can tell that they agree.
                (Some((first, _)), Some((second, _))) => {
                    let are_alike =
                        first.cell() == second.cell() || (first.sees_any_type() && second.sees_any_type());
                    (are_alike || a.is_unaligned || b.is_unaligned) && first.may_overlap(second)
                        || is_punned()
                }
                (first, second) => first == second,
            };
            if meet && classes.meet(&a.objects, &b.objects) {
                groups.union(i, j);
            }
        }
        let members =
            accesses.iter().enumerate().map(|(at, (access, _))| (groups.find(at), access)).into_group_map();
        for (_, members) in members.into_iter().sorted() {
            classes.of_access.extend(members.iter().map(|&access| (access.clone(), classes.list.len())));
            classes.list.push(sharing.class(&members));
        }
        classes.distinctions = sharing.distinctions;
        classes
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Class> {
        self.list.iter()
    }

    pub(super) fn of(&self, access: &Access) -> Option<(usize, &Class)> {
        self.of_access.get(access).map(|&index| (index, &self.list[index]))
    }

    /// The classes that hold any byte of these objects.
    pub(super) fn touching(&self, objects: &Targets) -> BTreeSet<usize> {
        self.list.iter().positions(|class| !class.is_constant && self.meet(objects, &class.objects)).collect()
    }

    /// The objects in which a pointer may be stored and a number loaded, or the other way round.
    pub(super) fn with_pointers_as_numbers(&self) -> Targets {
        self.list
            .iter()
            .filter(|class| class.has_pointers_as_numbers)
            .flat_map(|class| &class.objects)
            .copied()
            .collect()
    }

    /// May the bits of a floating-point number be read?
    pub(super) fn show_bits(&self) -> bool {
        self.list.iter().any(|class| class.has_floats_as_numbers)
    }

    fn meet(&self, first: &Targets, second: &Targets) -> bool {
        first.iter().cartesian_product(second).any(|(&a, &b)| self.shared.contains(&(a, b)))
    }
}

/// Each access with whether it writes, and the objects that each side writes.
fn gather(
    code: Pair<&Code>,
    objects: &Objects,
    points_to: &PointsTo,
) -> (BTreeMap<Access, bool>, Pair<Targets>) {
    let mut accesses = BTreeMap::<Access, bool>::new();
    let written = code.zip(Side::PAIR).map(|(code, side)| {
        let mut found = Vec::new();
        let mut note = |place: &Place, ty: Scalar, writes: bool| {
            let is_in_memory = points_to.register(side, place).is_none();
            found.extend(is_in_memory.then(|| (Access::new(side, code, points_to, place, ty), writes)));
        };
        code.body.for_each_expr(&mut |part| {
            if let ExprKind::Load(place) = &part.kind {
                note(place, part.ty, false);
            }
        });
        let mut by_calls = Vec::new();
        for instr in code.body.instrs() {
            match &instr.kind {
                InstrKind::Assign { place, value } => note(place, value.ty, true),
                InstrKind::Call { result, callee, arguments } => {
                    let typed = result.and_then(|var| Some((var, code.program[var].ty.scalar()?)));
                    typed.into_iter().for_each(|(var, ty)| note(&Place::var(var, instr.span), ty, true));
                    if let Callee::Function(callee) = *callee {
                        by_calls.extend(
                            Access::of_call(side, code, objects, points_to, callee, arguments)
                                .into_iter()
                                .zip([false, true]),
                        );
                    }
                }
                _ => {}
            }
        }
        let rest = |object| Access { objects: [object].into(), cell: None, is_unaligned: true };
        found.extend(
            by_calls
                .into_iter()
                .flat_map(|(objects, writes)| objects.into_iter().map(move |id| (rest(id), writes))),
        );
        let written = found
            .iter()
            .filter(|(_, writes)| *writes)
            .flat_map(|(access, _)| &access.objects)
            .copied()
            .collect();
        found.into_iter().for_each(|(access, writes)| *accesses.entry(access).or_default() |= writes);
        written
    });
    (accesses, written)
}

struct Sharing<'a> {
    code: Pair<&'a Code<'a>>,
    objects: &'a Objects,
    points_to: &'a PointsTo<'a>,
    distinct: &'a Distinct,
    written: Pair<Targets>,
    distinctions: BTreeSet<(VarId, VarId)>,
}

impl Sharing<'_> {
    fn may_share(&mut self, a: ObjectId, b: ObjectId) -> bool {
        let (a, b) = (a.min(b), a.max(b));
        if a == b || [a, b].iter().any(|id| self.objects.constant.contains(id)) {
            return a == b;
        }
        if a == OUTSIDE && self.points_to.escaped.contains(&b) {
            return true;
        }
        let is_variable = |id| matches!(self.objects.get(id), Object::Static { .. });
        if !self.is_open(a) || !self.is_open(b) || (is_variable(a) && is_variable(b)) {
            return false;
        }
        // What the original only reads may overlap, whatever is stated.
        let writes = self.written.as_ref().map(|written| written.contains(&a) || written.contains(&b));
        let program = &self.code.original.program;
        let pairs = match (self.input(a), self.input(b)) {
            _ if writes.transformed && !writes.original => Vec::new(),
            (Some(x), Some(y))
                if self.distinct.holds_throughout(x, y) || self.is_restricted(a) || self.is_restricted(b) =>
            {
                vec![(x, y)]
            }
            (None, Some(y)) if a == OUTSIDE && self.is_restricted(b) => {
                let inputs = program[self.code.original.function].parameters.iter().copied().chain(
                    presv_ir::statics_named(self.code.original.file.program, [self.code.original.function]),
                );
                let leads_further = |&x: &VarId| match &program[x].ty {
                    Type::Pointer(pointee) if !program[x].is_static() => holds_pointers(program, pointee),
                    ty => holds_pointers(program, ty),
                };
                inputs.filter(leads_further).chain([y]).map(|x| (x, y)).collect()
            }
            _ => Vec::new(),
        };
        let may_share = pairs.is_empty();
        self.distinctions.extend(pairs.into_iter().filter(|_| writes.original));
        may_share
    }

    /// Can a pointer that was made before the call lead into it?
    fn is_open(&self, id: ObjectId) -> bool {
        match self.objects.get(id) {
            Object::Outside | Object::Argument { is_copy: false, .. } => true,
            Object::Static { .. } => self.variables(id).any(|(code, var)| code.file.is_addressable(var)),
            _ => false,
        }
    }

    fn is_restricted(&self, id: ObjectId) -> bool {
        matches!(self.objects.get(id), Object::Argument { .. })
            && self.input(id).is_some_and(|var| self.distinct.is_restricted(var))
    }

    /// The original's variable that is, or points to, an object.
    fn input(&self, id: ObjectId) -> Option<VarId> {
        match *self.objects.get(id) {
            Object::Argument { position, .. } => {
                Some(self.code.original.program[self.code.original.function].parameters[position])
            }
            _ => self.objects.variable(Side::Original, id),
        }
    }

    fn variables(&self, id: ObjectId) -> impl Iterator<Item = (&Code<'_>, VarId)> {
        Side::BOTH
            .into_iter()
            .filter_map(move |side| Some((side.of(self.code), self.objects.variable(side, id)?)))
    }

    fn class(&self, members: &[&Access]) -> Class {
        let objects: Targets = members.iter().flat_map(|access| &access.objects).copied().collect();
        let types = members.iter().filter_map(|access| Some(access.cell.as_ref()?.1)).collect_vec();
        let unsigned = |size: u64| Scalar::Int { bits: size.min(8) as u8 * 8, signed: false };
        let kind = |ty: &Scalar| if let Scalar::Int { .. } = ty { unsigned(ty.size()) } else { *ty };
        let is_uniform = types.iter().map(kind).all_equal();
        let least = types.iter().map(|ty| ty.size()).min().unwrap_or(1);
        let fills = |id: ObjectId| {
            self.variables(id)
                .map(|(code, var)| code.program[var].ty.scalar().map(Scalar::size))
                .dedup()
                .eq([Some(least)])
        };
        let is_scalar = types.iter().map(|ty| ty.size()).dedup().count() == 1
            && objects.iter().exactly_one().is_ok_and(|&id| fills(id));
        let cell = match types.first() {
            _ if !is_scalar && members.iter().any(|access| access.is_unaligned) => unsigned(1),
            Some(&first) if is_uniform => first,
            _ => unsigned(least),
        };
        let is_lasting = |&id: &ObjectId| match self.objects.get(id) {
            _ if self.points_to.escaped.contains(&id) => true,
            Object::Local { .. } | Object::Heap(_) => false,
            Object::Argument { is_copy: true, .. } => !self.objects.ignored.contains(&id),
            _ => true,
        };
        let lasting =
            &objects.iter().copied().filter(is_lasting).collect::<Targets>() - &self.objects.constant;
        let is_exposed = |&id: &ObjectId| {
            !matches!(self.objects.get(id), Object::Static { .. })
                || self.points_to.escaped.contains(&id)
                || self
                    .variables(id)
                    .any(|(code, var)| code.program[var].storage == Storage::Global { exported: true })
        };
        // A static variable of one side only is seen by nothing but that side's code.
        let is_seen = |&id: &ObjectId| {
            let is_alone =
                matches!(self.objects.get(id), Object::Static { .. }) && self.variables(id).count() == 1;
            !self.objects.ignored.contains(&id) && (!is_alone || self.is_open(id))
        };
        let is_constant = objects.is_subset(&self.objects.constant);
        Class {
            storage: if lasting.is_empty() && !is_constant {
                Storage::Local
            } else {
                Storage::Global { exported: lasting.iter().any(is_exposed) }
            },
            is_observed: lasting.iter().any(is_seen),
            has_floats_as_numbers: types.iter().any(|ty| ty.is_floating()) && !is_uniform,
            has_pointers_as_numbers: types.contains(&Scalar::Pointer) && !is_uniform,
            is_scalar: is_scalar && !objects.contains(&ERRNO),
            objects,
            cell,
            is_constant,
        }
    }
}
