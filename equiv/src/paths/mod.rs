//! The search for a proof by paths: which loops run together, and how their values relate.
//!
//! Nothing here is trusted. The checker of [`presv_proof::paths`] proves each guess.

mod search;

use presv_proof::paths::checker::Proof;
use presv_proof::paths::setting::Setting;
use presv_proof::paths::{Engine, Models};
use presv_proof::problem::{Cause, Problem, Stuck};

use crate::affine;

/// Builds the models of both kernels and pairs their paths. Affine regions go to the affine prover.
pub fn prove(problem: &Problem, engine: Engine) -> Result<Proof<'_>, Stuck> {
    check(&Models::construct(problem)?, engine)
}

/// Where each net is one super-transition, has the affine rules compare the two. `None` if it is not,
/// or if they cannot be paired.
pub fn prove_sole_regions(problem: &Problem) -> Option<Result<Proof<'_>, Stuck>> {
    let models = Models::construct(problem).ok()?;
    models.nets().map(|net| net.sole_region()).transpose()?;
    search::pair_sole_regions(&mut Setting::new(&models, Engine::Pres, affine::prove).ok()?)
}

/// Pairs the paths. The FSMD engine translates the nets first, unless that has been done.
pub fn check<'p>(models: &Models<'p>, engine: Engine) -> Result<Proof<'p>, Stuck> {
    check_in_stages(models, engine, &mut |_, _| {})
}

/// What a checker has just finished. A second attempt goes through both again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    PathConstruction,
    PathChecking,
}

/// Like [`check`], for measuring it.
pub fn check_in_stages<'p>(
    models: &Models<'p>,
    engine: Engine,
    after: &mut dyn FnMut(Stage, &Setting),
) -> Result<Proof<'p>, Stuck> {
    let mut prove = |models: &Models<'p>| -> Result<Proof<'p>, Stuck> {
        let mut setting = Setting::new(models, engine, affine::prove)?;
        after(Stage::PathConstruction, &setting);
        let proof = search::prove(&mut setting);
        after(Stage::PathChecking, &setting);
        proof
    };
    prove(models).or_else(|stuck| {
        let exact = (stuck.cause == Cause::Mismatch).then(|| models.counting_exactly()).flatten();
        exact.and_then(|models| prove(&models).ok()).ok_or(stuck)
    })
}
