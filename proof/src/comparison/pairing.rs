//! Pairs the functions and the static variables of two programs.

use std::collections::{BTreeMap, BTreeSet};

use presv_flow::overlap::Reach;
use presv_ir::{Body, Function, FunctionId, Pair, Program, Side, Span, Storage, Struct, Type, VarId};
use rustc_hash::FxHashMap;

use super::layouts::{Layouts, struct_within};
use super::{Options, Refusal};

pub struct Pairing<'a> {
    pub programs: Pair<&'a Program>,
    pub(super) reach: Pair<Reach<'a>>,
    /// The functions to decide, callees first.
    pub checked: Vec<Pair<FunctionId>>,
    /// Globals and static locals that both sides have, by the original's.
    pub(super) statics: BTreeMap<VarId, VarId>,
    pub(super) layouts: Layouts<'a>,
    /// Does either side have a C11 atomic, an open order of evaluation or a weak definition?
    pub(super) needs_fences: bool,
    /// Why some functions that were to be decided have no partner.
    pub refusals: Vec<Refusal>,
    /// Functions with a body and one signature on both sides, by the original's.
    partners: BTreeMap<FunctionId, FunctionId>,
    /// For each pair that is the same code, the functions with a body that it names.
    same_code: BTreeMap<FunctionId, BTreeSet<FunctionId>>,
    /// Were the functions chosen by the user? Then none is a mere helper.
    chosen: bool,
}

impl<'a> Pairing<'a> {
    /// `same` gives the callees of two functions that are the same code.
    pub(super) fn new(
        programs: Pair<&'a Program>,
        options: &Options,
        same: impl Fn(&Pairing, Pair<FunctionId>) -> Option<BTreeSet<FunctionId>>,
    ) -> Result<Pairing<'a>, Refusal> {
        if let Some(empty) =
            programs.both().into_iter().find(|program| program.defined_functions().next().is_none())
        {
            return Err(Refusal::new(None, format!("{} defines no function", empty.file_name())));
        }
        let (layouts, mut refusals) = (Layouts::new(programs), Vec::new());
        let (partners, wanted) = pair_functions(programs, options, &layouts, &mut refusals)?;
        let mut pairing = Pairing { refusals, ..Pairing::of(programs, options, partners) };
        for (original, transformed) in pairing.partners.clone() {
            if let Some(callees) = same(&pairing, Pair { original, transformed }) {
                pairing.same_code.insert(original, callees);
            }
        }
        pairing.checked = pairing.callees_first(&wanted);
        Ok(pairing)
    }

    /// One with these partners, in which nothing is compared or to be decided yet.
    pub(super) fn of(
        programs: Pair<&'a Program>,
        options: &Options,
        partners: BTreeMap<FunctionId, FunctionId>,
    ) -> Pairing<'a> {
        let mut functions = programs.both().into_iter().flat_map(|program| &program.functions);
        let statics = pair_statics(programs, &partners);
        let (checked, same_code, refusals) = Default::default();
        Pairing {
            programs,
            reach: programs.map(Reach::new),
            checked,
            statics,
            layouts: Layouts::new(programs),
            needs_fences: functions.any(|function| first_to_fence(function).is_some()),
            refusals,
            partners,
            same_code,
            chosen: !options.functions.is_empty(),
        }
    }

    pub(super) fn partner(&self, original: FunctionId) -> Option<FunctionId> {
        self.partners.get(&original).copied()
    }

    pub(super) fn partners(&self) -> impl Iterator<Item = Pair<FunctionId>> {
        self.partners.iter().map(|(&original, &transformed)| Pair { original, transformed })
    }

    pub(super) fn original_of(&self, transformed: FunctionId) -> Option<FunctionId> {
        self.partners.iter().find(|(_, partner)| **partner == transformed).map(|(original, _)| *original)
    }

    /// Does a function of either side have a body that the other side does not have?
    pub(super) fn is_changed(&self, side: Side, function: FunctionId) -> bool {
        let original = side.of(Pair { original: Some(function), transformed: self.original_of(function) });
        side.of(self.programs)[function].body.is_some()
            && !original.is_some_and(|id| self.same_code.contains_key(&id))
    }

    pub(super) fn bodies(&self, functions: Pair<FunctionId>) -> Option<Pair<&'a Body>> {
        self.programs.zip(functions).map(|(program, id)| program[id].body.as_ref()).transpose()
    }

    /// Are the two bodies the same, given that their callees are?
    pub fn is_same_code(&self, functions: Pair<FunctionId>) -> bool {
        self.same_code.contains_key(&functions.original)
    }

    /// The functions that `start` leads to through unchanged code and that are changed themselves.
    pub fn changed_below(&self, start: impl IntoIterator<Item = FunctionId>) -> BTreeSet<FunctionId> {
        let (mut seen, mut changed) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = Vec::from_iter(start);
        while let Some(function) = pending.pop() {
            match self.same_code.get(&function) {
                _ if !seen.insert(function) => {}
                Some(callees) => pending.extend(callees),
                None => _ = changed.insert(function),
            }
        }
        changed
    }

    /// Does it matter only through its callers in the file? In a file without an entry point, the
    /// functions that nothing calls are taken for those.
    pub fn is_helper(&self, functions: Pair<FunctionId>) -> bool {
        let is_root = |functions: Pair<FunctionId>| {
            let is_entry_point = |(reach, id): (&Reach, FunctionId)| reach.file().is_entry_point(id);
            !self.programs.original[functions.original].scops.is_empty()
                || self.reach.as_ref().zip(functions).both().into_iter().any(is_entry_point)
        };
        let is_caller =
            |&other: &Pair<FunctionId>| self.reaches(other, functions) && !self.reaches(functions, other);
        !self.chosen
            && !is_root(functions)
            && self.checked.iter().any(|other| is_root(*other) || is_caller(other))
    }

    /// Does `caller` lead to `callee` on either side?
    pub fn reaches(&self, caller: Pair<FunctionId>, callee: Pair<FunctionId>) -> bool {
        let sides = self.programs.zip(caller.zip(callee)).both();
        sides
            .into_iter()
            .any(|(program, (caller, callee))| program.reachable_from([caller]).contains(&callee))
    }

    /// A function reaches all that its callees reach, and itself too.
    fn callees_first(&self, wanted: &[FunctionId]) -> Vec<Pair<FunctionId>> {
        let mut pairs: Vec<_> = wanted
            .iter()
            .filter_map(|&original| Some(Pair { original, transformed: self.partner(original)? }))
            .collect();
        pairs.sort_by_cached_key(|pair| self.programs.original.reachable_from([pair.original]).len());
        pairs
    }
}

/// Where a function holds an atomic or an open order, or is a weak definition.
pub(super) fn first_to_fence(function: &Function) -> Option<Span> {
    let mut constructs = function.body.iter().flat_map(|body| &body.constructs);
    let atomic = constructs.find(|construct| construct.ordering.is_some()).map(|construct| construct.span);
    let weak = (function.is_weak() && function.body.is_some()).then_some(function.span);
    atomic.or(function.open_orders.first().map(|open| open.span)).or(weak)
}

/// Are two types the same, whatever their extents and wherever the members of a struct lie?
pub(super) fn is_same_shape(programs: Pair<&Program>, a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Pointer(a), Type::Pointer(b))
        | (Type::Array { element: a, .. }, Type::Array { element: b, .. }) => is_same_shape(programs, a, b),
        (Type::Struct(a), Type::Struct(b)) => {
            let (a, b) = (&programs.original.structs[a.index()], &programs.transformed.structs[b.index()]);
            let members = |program: &Program, definition: &Struct| {
                let fields = definition.fields.iter();
                fields
                    .map(|field| (field.name.clone(), program.show_type(field.ty.innermost())))
                    .collect::<Vec<_>>()
            };
            a.is_union == b.is_union && members(programs.original, a) == members(programs.transformed, b)
        }
        _ => a == b,
    }
}

/// All pairs, and the original's functions that are to be decided.
fn pair_functions(
    programs: Pair<&Program>,
    options: &Options,
    layouts: &Layouts,
    refusals: &mut Vec<Refusal>,
) -> Result<(BTreeMap<FunctionId, FunctionId>, Vec<FunctionId>), Refusal> {
    let defined =
        |program: &Program, name: &str| program.function_named(name).filter(|&id| program[id].body.is_some());
    let lacks = |program: &Program, name: &str| format!("{} does not define `{name}`", program.file_name());
    if let Some((name, _)) =
        options.functions.iter().find(|(name, _)| defined(programs.original, name).is_none())
    {
        return Err(Refusal::new(None, format!("--function: {}", lacks(programs.original, name))));
    }
    let (mut partners, mut wanted) = (BTreeMap::new(), Vec::new());
    for original in programs.original.defined_functions() {
        let function = &programs.original[original];
        let chosen = options.functions.iter().find(|(name, _)| *name == function.name);
        let name = chosen.map_or(&function.name, |(_, new_name)| new_name);
        let is_wanted = chosen.is_some() || options.functions.is_empty();
        let partner = match defined(programs.transformed, name) {
            Some(transformed) => same_signature(
                programs,
                Pair { original, transformed },
                layouts,
                function.exported || chosen.is_some(),
            )
            .map(|()| transformed),
            None => Err(Refusal::new(
                programs.original.locate(function.span),
                format!(
                    "{}; if it was renamed, pass --function {}=NEW",
                    lacks(programs.transformed, name),
                    function.name
                ),
            )),
        };
        match partner {
            Ok(transformed) => {
                partners.insert(original, transformed);
                wanted.extend(is_wanted.then_some(original));
            }
            Err(refusal) if is_wanted && (function.exported || chosen.is_some()) => refusals.push(refusal),
            // A helper on one side only is inlined.
            Err(_) => {}
        }
    }
    if wanted.is_empty() {
        let Pair { original, transformed } = programs.map(Program::file_name);
        let cause =
            format!("{original} and {transformed} have no function with the same name and parameters");
        return Err(refusals.drain(..).next().unwrap_or(Refusal::new(None, cause)));
    }
    Ok((partners, wanted))
}

/// A function that `is_public` keeps its partner when a struct changes, so that a run can show what that does.
fn same_signature(
    programs: Pair<&Program>,
    ids: Pair<FunctionId>,
    layouts: &Layouts,
    is_public: bool,
) -> Result<(), Refusal> {
    let (a, b) = (&programs.original[ids.original], &programs.transformed[ids.transformed]);
    let there = programs.original.locate(a.span).file_and_line();
    let refuse = |span, cause: String| Err(Refusal::new(programs.transformed.locate(span), cause));
    if a.parameters.len() != b.parameters.len() {
        let (here, expected) = (b.parameters.len(), a.parameters.len());
        let plural = if here == 1 { "" } else { "s" };
        return refuse(
            b.span,
            format!("`{}` has {here} parameter{plural} here, but {expected} at {there}", b.name),
        );
    }
    let differ = |x: &Type, y: &Type| {
        let is_alike = programs.original.show_type(x) == programs.transformed.show_type(y);
        let fits = match layouts.difference_within(x, y) {
            Some(_) => is_public && (is_alike || is_same_shape(programs, x, y)),
            None => {
                is_same_shape(programs, x, y)
                    || (is_alike && struct_within(x).is_some() && struct_within(y).is_some())
            }
        };
        (!fits).then(|| {
            format!(
                "`{}` here, but `{}` at {there}",
                programs.transformed.show_type(y),
                programs.original.show_type(x)
            )
        })
    };
    for (&x, &y) in a.parameters.iter().zip(&b.parameters) {
        let parameter = &programs.transformed[y];
        if parameter.by_value != programs.original[x].by_value {
            let cause = format!(
                "parameter `{}` of `{}` is a struct on one side and a pointer on the other",
                parameter.name, b.name
            );
            return refuse(parameter.span, cause);
        }
        if let Some(types) = differ(&programs.original[x].ty, &parameter.ty) {
            return refuse(
                parameter.span,
                format!("parameter `{}` of `{}` is {types}", parameter.name, b.name),
            );
        }
    }
    differ(&a.result, &b.result)
        .map_or(Ok(()), |types| refuse(b.span, format!("`{}` returns {types}", b.name)))
}

fn pair_statics(
    programs: Pair<&Program>,
    partners: &BTreeMap<FunctionId, FunctionId>,
) -> BTreeMap<VarId, VarId> {
    let owner = |storage| if let Storage::Static(function) = storage { Some(function) } else { None };
    let mut unpaired = FxHashMap::<_, std::collections::VecDeque<_>>::default();
    for var in programs.transformed.var_ids().filter(|&var| programs.transformed[var].is_static()) {
        let variable = &programs.transformed[var];
        unpaired.entry((owner(variable.storage), variable.name.as_str())).or_default().push_back(var);
    }
    let partner = |var: VarId| {
        let variable = Some(&programs.original[var]).filter(|variable| variable.is_static())?;
        let function = match owner(variable.storage) {
            Some(function) => Some(*partners.get(&function)?),
            None => None,
        };
        Some((var, unpaired.get_mut(&(function, variable.name.as_str()))?.pop_front()?))
    };
    programs.original.var_ids().filter_map(partner).collect()
}
