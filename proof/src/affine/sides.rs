//! The two loop trees over common parameters, and which of their variables correspond.

use std::collections::{BTreeMap, BTreeSet};

use presv_flow::kernel::Kernel;
use presv_flow::nest::{self, Access, Formula, Nest, Node, Operator, Overflow, Store};
use presv_ir::{Pair, Program, Scalar, Side, Storage, UnaryOp, VarId};
use presv_logic::affine::{Affine, Atom, Term};

use super::{Checked, Stop};
use crate::problem::Problem;
use crate::sizes::Sizes;

#[derive(Clone)]
pub struct Sides<'a> {
    pub problem: &'a Problem,
    pub nests: Pair<Nest>,
    /// The stores that the statements touch, each with its first access.
    pub stores: Pair<BTreeMap<Store, Access>>,
    pub written: Pair<BTreeSet<Store>>,
    /// The parameters of both trees.
    pub parameters: BTreeSet<VarId>,
    pub(super) sizes: Sizes,
    /// The parameters that are sizes.
    pub(super) size_parameters: BTreeSet<VarId>,
    /// The variables of each side that are parameters of its tree.
    pub(super) own_parameters: Pair<BTreeSet<VarId>>,
    /// The transformed side's stores whose extents are proved to be their partners'.
    pub(super) same_extents: BTreeSet<Store>,
    /// Are some statements [joined calls](nest::join_calls)?
    pub(super) has_joined_calls: bool,
    /// The original's variables whose stores were left out, since nothing reads them.
    pub(super) unread: Vec<VarId>,
    inputs: Vec<Pair<VarId>>,
    /// For some of the transformed side's stores, each a different store of the original. The
    /// pairs say nothing about content.
    partners: BTreeMap<Store, Store>,
}

impl<'a> Sides<'a> {
    pub(super) fn new(problem: &'a Problem) -> Checked<Sides<'a>> {
        let transformed = recover(problem, Side::Transformed, false);
        // A precondition on data is kept as a statement only where it may have one to match.
        let original =
            recover(problem, Side::Original, !transformed.as_ref().is_ok_and(has_precondition_on_data))?;
        let nests = Pair { original, transformed: transformed? };
        // A thread's own copy, or a new lifetime, does not start with the content of anything.
        let is_fresh = |side, var: &VarId| {
            let is_declared = |body: &presv_ir::Body| {
                body.constructs.iter().any(|construct| construct.private.contains(var))
            };
            nests.of(side).declared_in_loops.contains_key(var) || is_declared(problem.kernels.of(side).body())
        };
        let inputs = problem.inputs.iter().copied();
        let inputs = inputs.filter(|pair| {
            !is_fresh(Side::Original, &pair.original) && !is_fresh(Side::Transformed, &pair.transformed)
        });
        let inputs = inputs.collect();
        let (stores, written, parameters, own_parameters, same_extents, partners) = Default::default();
        let mut sides = Sides {
            problem,
            nests,
            stores,
            written,
            parameters,
            sizes: Sizes::of(problem),
            size_parameters: BTreeSet::new(),
            own_parameters,
            same_extents,
            has_joined_calls: false,
            unread: Vec::new(),
            inputs,
            partners,
        };
        sides.share_parameters();
        for side in Side::BOTH {
            let is_input = |var: &&VarId| {
                sides.program(side)[**var].is_static()
                    || sides.program(side)[**var].storage == Storage::Parameter
            };
            let own = sides
                .sizes
                .steering
                .of(side)
                .bounds
                .iter()
                .filter(is_input)
                .map(|&var| sides.parameter(side, var));
            sides
                .size_parameters
                .extend(own.filter(|size| sides.parameters.contains(size)).collect::<Vec<_>>());
        }
        sides.list_stores();
        sides.choose_partners();
        Ok(sides)
    }

    pub fn kernel(&self, side: Side) -> &'a Kernel {
        self.problem.kernels.of(side)
    }

    pub fn program(&self, side: Side) -> &'a Program {
        self.kernel(side).program()
    }

    /// The original's store for one of the transformed side.
    pub fn partner(&self, store: Store) -> Option<Store> {
        self.partners.get(&store).copied()
    }

    /// Is it an array whose outermost extent is no bound? A parameter reaches its declared extent, and
    /// the cells that the original uses. A region's parameter may be a whole array, so in doubt the
    /// original's extent says nothing and the transformed side's must be kept.
    pub(super) fn is_open(&self, side: Side, store: Store) -> bool {
        let Store::Var(var) = store else { return false };
        let variable = &self.program(side)[var];
        variable.storage == Storage::Parameter
            && (side == Side::Original || variable.declared_extent.is_some())
    }

    pub fn start_equal(&self, original: Store, transformed: Store) -> bool {
        let (Store::Var(original), Store::Var(transformed)) = (original, transformed) else { return false };
        self.inputs.contains(&Pair { original, transformed })
    }

    /// The parameter that stands for a variable's value at entry.
    pub fn parameter(&self, side: Side, var: VarId) -> VarId {
        let partner = || self.inputs.iter().find(|pair| pair.transformed == var).map(|pair| pair.original);
        match side {
            Side::Original => var,
            Side::Transformed => {
                partner().unwrap_or(VarId::new(self.program(Side::Original).variables.len() + var.index()))
            }
        }
    }

    /// The variable behind a parameter.
    pub fn variable(&self, parameter: VarId) -> (Side, VarId) {
        let own = parameter.index().checked_sub(self.program(Side::Original).variables.len());
        own.map_or((Side::Original, parameter), |index| (Side::Transformed, VarId::new(index)))
    }

    pub fn type_of(&self, parameter: VarId) -> Option<Scalar> {
        let (side, var) = self.variable(parameter);
        self.program(side)[var].cell_type()
    }

    /// Forms that are zero because two of the original's parameters have one partner.
    pub(super) fn equal_parameters(&self) -> impl Iterator<Item = Affine> {
        let form = |var| Affine::from(Atom::Param(var));
        let pairs = self.inputs.iter().filter(|pair| self.parameters.contains(&pair.original));
        pairs.map(move |pair| {
            &form(pair.original) - &form(self.parameter(Side::Transformed, pair.transformed))
        })
    }

    /// The stores that must end with the same content.
    pub fn outputs(&self) -> Vec<Pair<Store>> {
        let result = self
            .problem
            .result_observed
            .then_some(Pair { original: Store::Result, transformed: Store::Result });
        self.problem.outputs.iter().map(|pair| pair.map(Store::Var)).chain(result).collect()
    }

    fn share_parameters(&mut self) {
        for side in Side::PAIR.both() {
            let mut nest = std::mem::take(if side == Side::Original {
                &mut self.nests.original
            } else {
                &mut self.nests.transformed
            });
            let seen = std::cell::RefCell::new(BTreeSet::new());
            let is_renamed = |atom: &Atom| {
                let Atom::Param(var) = *atom else { return false };
                seen.borrow_mut().insert(var);
                self.parameter(side, var) != var
            };
            let rename = |atom: &Atom| match *atom {
                Atom::Param(var) if is_renamed(atom) => Some(Atom::Param(self.parameter(side, var)).into()),
                _ => None,
            };
            let mut term = |term: &mut Term| {
                if term.has(&mut &is_renamed) {
                    *term = term.substitute(&rename);
                }
            };
            let mut condition = |condition: &mut presv_logic::affine::Cond| {
                if condition.has(&mut &is_renamed) {
                    *condition = condition.substitute(&rename);
                }
            };
            nest.body.iter_mut().for_each(|node| node.rewrite(&mut term, &mut condition));
            nest.extents.iter_mut().flat_map(|(_, extents)| extents).flatten().for_each(&mut term);
            nest.assumptions.iter_mut().for_each(&mut condition);
            let own = seen.take();
            let shared: Vec<_> = own.iter().map(|&var| self.parameter(side, var)).collect();
            self.parameters.extend(shared);
            match side {
                Side::Original => (self.nests.original, self.own_parameters.original) = (nest, own),
                Side::Transformed => (self.nests.transformed, self.own_parameters.transformed) = (nest, own),
            }
        }
    }

    pub(super) fn list_stores(&mut self) {
        let lists = self.nests.as_ref().map(|nest| {
            let (mut stores, mut written) = (BTreeMap::new(), BTreeSet::new());
            for node in &nest.body {
                node.walk(&mut |node| {
                    let Node::Statement(statement) = node else { return };
                    written.insert(statement.target.store);
                    for access in
                        statement.reads().into_iter().map(|(access, _)| access).chain([&statement.target])
                    {
                        stores.entry(access.store).or_insert_with(|| access.clone());
                    }
                });
            }
            (stores, written)
        });
        (self.stores.original, self.written.original) = lists.original;
        (self.stores.transformed, self.written.transformed) = lists.transformed;
    }

    /// Pairs what the problem pairs, and then what has the same name, in order.
    fn choose_partners(&mut self) {
        let key = |side, access: &Access| match access.store {
            Store::Var(var) => (Some(&self.program(side)[var].name), access.ty),
            _ => (None, access.ty),
        };
        let mut candidates = vec![Pair { original: Store::Result, transformed: Store::Result }];
        candidates.extend(self.problem.outputs.iter().chain(&self.inputs).map(|pair| pair.map(Store::Var)));
        let (mut partners, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for Pair { original, transformed } in candidates {
            if !partners.contains_key(&transformed) && taken.insert(original) {
                partners.insert(transformed, original);
            }
        }
        let mut by_name = BTreeMap::<_, Vec<Store>>::new();
        for access in self.stores.original.values().rev().filter(|access| !taken.contains(&access.store)) {
            by_name.entry(key(Side::Original, access)).or_default().push(access.store);
        }
        for (&store, access) in &self.stores.transformed {
            if !partners.contains_key(&store) {
                let namesake = by_name.get_mut(&key(Side::Transformed, access)).and_then(Vec::pop);
                partners.extend(namesake.map(|original| (store, original)));
            }
        }
        self.partners = partners;
    }
}

fn has_precondition_on_data(nest: &Nest) -> bool {
    let is_precondition = |node: &Node| matches!(node, Node::Statement(statement) if matches!(statement.value, Formula::Apply(Operator::Unary(UnaryOp::Assume), ..)));
    !nest.sites(is_precondition).is_empty()
}

fn recover(problem: &Problem, side: Side, drop_preconditions: bool) -> Checked<Nest> {
    let (kernel, is_original) = (problem.kernels.of(side), side == Side::Original);
    let options = nest::Options {
        observed: problem
            .outputs
            .iter()
            .map(|pair| *pair.of(side))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        assumptions: if is_original { problem.assumptions.clone() } else { Vec::new() },
        overflow: if is_original || problem.rules.strict_overflow {
            Overflow::AtOperations
        } else {
            Overflow::AtUses
        },
        drop_preconditions,
        inline_temporaries: !problem.rules.strict_overflow,
    };
    let mut nest =
        nest::recover(kernel, &options).map_err(|error| Stop::Scope(side, error.span, error.to_string()))?;
    let refuse = |var: VarId| {
        let variable = &kernel.program()[var];
        Stop::Scope(
            side,
            variable.span,
            format!("`{}` is used outside the loop that declares it", variable.name),
        )
    };
    if let Some(&var) = options.observed.iter().find(|var| nest.declared_in_loops.contains_key(var)) {
        return Err(refuse(var));
    }
    let lifetimes = &nest.declared_in_loops;
    if lifetimes.is_empty() {
        return Ok(nest);
    }
    for site in nest.sites(|node| matches!(node, Node::Statement(_))) {
        let Node::Statement(statement) = site.node else { continue };
        for access in statement.reads().into_iter().map(|(access, _)| access).chain([&statement.target]) {
            if let Store::Var(var) = access.store
                && lifetimes.get(&var).is_some_and(|&depth| depth as usize > site.loops().count())
            {
                return Err(refuse(var));
            }
        }
    }
    // Each lifetime of a variable gets cells of its own, under the counters around its declaration.
    let mut separate = |access: &mut Access| {
        let Store::Var(var) = access.store else { return };
        let Some(&depth) = lifetimes.get(&var) else { return };
        access.subscripts.splice(..0, (0..depth).map(|depth| Term::atom(Atom::Counter(depth))));
        access.extents = (0..depth).map(|_| None).chain(access.extents.iter().cloned()).collect();
    };
    for node in &mut nest.body {
        node.walk_mut(&mut |node| {
            if let Node::Statement(statement) = node {
                statement.for_each_access_mut(&mut separate);
            }
        });
    }
    Ok(nest)
}
