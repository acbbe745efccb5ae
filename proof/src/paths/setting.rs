//! What the checker and the search both work in: terms, the solver, and the paths of the two models.

use std::rc::Rc;

use presv_flow::kernel::{Kernel, NotModelled};
use presv_ir::{Explanation, Expr, Location, Pair, Side, Span, VarId};
use presv_logic::smt::Solver;
use presv_logic::term::Terms;
use presv_pres::{Net, Options};
use rustc_hash::FxHashMap;

use super::outline::{Inputs, Kind, Model, Obstacle, Outline, PieceId};
use super::{Engine, Models};
use crate::Sealed;
use crate::problem::{Account, Cause, Problem, Stuck};

/// Looks for an affine proof. The checker accepts only one of the very problem that it posed.
pub type AffineSearch = for<'p> fn(&'p Problem) -> Result<crate::affine::Proof<'p>, Stuck>;

/// What two regions are said to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RegionClaim {
    pub pieces: Pair<PieceId>,
    /// Parameters that have the same values.
    pub inputs: Vec<Pair<VarId>>,
    /// Results that then do. No variable is named twice.
    pub outputs: Vec<Pair<VarId>>,
    /// Conditions on the original's parameters.
    pub assumptions: Vec<Expr>,
}

/// A search may add terms and ask the solver, but cannot change the claim:
///
/// ```compile_fail,E0594
/// fn drop_the_result(setting: &mut presv_proof::paths::setting::Setting) {
///     setting.result.original = None;
/// }
/// ```
pub struct Setting<'a> {
    pub problem: Sealed<&'a Problem>,
    pub(super) engine: Engine,
    pub terms: Terms,
    pub solver: Solver,
    pub inputs: Sealed<Inputs<'a>>,
    pub outline: Sealed<Outline>,
    /// The two kernels as wholes.
    pub functions: Sealed<Pair<PieceId>>,
    /// The positions of the returned value and of `halted` among each function's results.
    pub result: Sealed<Pair<Option<usize>>>,
    pub halted: Sealed<Pair<Option<usize>>>,
    /// The [`Terms::id`] of the terms that the paths are made of.
    pub(super) store: u64,
    pub(super) affine_search: AffineSearch,
    /// What the affine prover said of each question about two regions. Only the checker adds to it.
    pub(super) region_answers: FxHashMap<RegionClaim, Result<Rc<Account>, Stuck>>,
}

impl<'a> Setting<'a> {
    pub fn new(
        models: &Models<'a>,
        engine: Engine,
        affine_search: AffineSearch,
    ) -> Result<Setting<'a>, Stuck> {
        let (problem, rules) = (models.problem, models.problem.rules);
        let mut terms = Terms::new(rules.reassociate, rules.record_obligations);
        let (mut inputs, mut outline) = (Inputs::new(&mut terms, problem), Outline::default());
        inputs.counts_exactly = models.counts_exactly;
        let translated = (engine == Engine::Fsmd && models.machines.is_none()).then(|| models.machines());
        let machines = models.machines.as_ref().or(translated.as_ref()).filter(|_| engine == Engine::Fsmd);
        let mut add = |side: Side| {
            let model = machines.map_or(Model::Pres(&side.of(models.nets.as_ref()).petri), |it| {
                Model::Fsmd(side.of(it.as_ref()))
            });
            let observed: Vec<_> = problem.outputs.iter().map(|&pair| side.of(pair)).collect();
            let id = outline.add_function(&mut terms, &mut inputs, side, model, &observed);
            let result = model.result().map(|_| observed.len());
            let halted = model.halted().map(|_| observed.len() + usize::from(result.is_some()));
            id.map(|id| (id, result, halted)).map_err(|obstacle| refusal(problem, &obstacle))
        };
        let added = Pair { original: add(Side::Original)?, transformed: add(Side::Transformed)? };
        Ok(Setting {
            problem: Sealed(problem),
            engine,
            store: terms.id(),
            terms,
            solver: Solver::new(rules.deadline, rules.record_obligations),
            inputs: Sealed(inputs),
            outline: Sealed(outline),
            functions: Sealed(added.map(|side| side.0)),
            result: Sealed(added.map(|side| side.1)),
            halted: Sealed(added.map(|side| side.2)),
            affine_search,
            region_answers: FxHashMap::default(),
        })
    }

    /// Gives a region the paths of its own model.
    pub fn expand(&mut self, id: PieceId) -> Result<(), Stuck> {
        let piece = &self.outline[id];
        let (Kind::Region(step), None) = (&piece.kind, &piece.path) else { return Ok(()) };
        let net = net_of(
            &step.kernel,
            Options::observing(piece.results.iter().filter_map(|result| result.holds.var())),
        )?;
        let machine = (self.engine == Engine::Fsmd).then(|| presv_fsmd::Fsmd::new(&net));
        let model = machine.as_ref().map_or(Model::Pres(&net.petri), Model::Fsmd);
        let expanded = self.outline.0.expand(&mut self.terms, &mut self.inputs.0, id, model);
        expanded.map_err(|obstacle| refusal(&self.problem, &obstacle))
    }

    pub fn locate(&self, side: Side, span: Span) -> Location {
        self.inputs.kernel(side).program().locate(span)
    }

    /// Where a piece stands in its source.
    pub fn place_of(&self, id: PieceId) -> Location {
        self.locate(self.outline[id].side, self.outline[id].span)
    }
}

pub fn net_of(kernel: &Kernel, options: Options) -> Result<Net, Stuck> {
    Net::new(kernel, &options).map_err(|NotModelled { at, what }| not_modelled(at, &what))
}

pub fn refusal(problem: &Problem, obstacle: &Obstacle) -> Stuck {
    not_modelled(obstacle.side.of(problem.kernels.as_ref()).program().locate(obstacle.span), obstacle.what)
}

fn not_modelled(at: Location, what: &str) -> Stuck {
    Stuck::new(
        Cause::OutOfScope,
        Explanation::new(format!("{what} is not modelled")).label(at, "this has no model"),
    )
}
