//! Poses the regions in which two functions differ as problems.
//!
//! Outside the regions the two are the same code, so they stay in step as long as memory, and the
//! corresponding variables that both may still read, are equal. Each problem takes this for granted
//! at its start, and must restore it at its end.

use std::cell::LazyCell;

use crate::problem::{Cause, Stuck};
use itertools::Itertools;
use presv_flow::kernel::{Kernel, Liveness, Region, outline};
use presv_ir::cfg::Cfg;
use presv_ir::{
    BinaryOp, BlockId, Body, Explanation, Expr, Function, FunctionId, InstrKind, Pair, Place, Program,
    Storage, Type, VarId, address_taken, named_in_block, statics_named,
};

use super::demands;
use super::division::Division;
use super::posing::{self, Link, Posed};

impl Division<'_> {
    pub(super) fn problems(&self) -> Result<Vec<Posed>, Stuck> {
        let (programs, claim) = (self.task.pairing.programs, self.task.claim);
        let observed = Pair {
            original: claim.observed.iter().map(|pair| pair.original).collect_vec(),
            transformed: claim.observed.iter().map(|pair| pair.transformed).collect_vec(),
        };
        let liveness = programs
            .zip(self.bodies.as_ref())
            .zip(observed)
            .map(|((program, body), observed)| Liveness::new(program, body, observed));
        self.regions.iter().map(|regions| self.problem(regions.as_ref(), liveness.as_ref())).collect()
    }

    fn problem(&self, regions: Pair<&Region>, liveness: Pair<&Liveness>) -> Result<Posed, Stuck> {
        let (task, bodies) = (self.task, self.bodies.as_ref());
        let programs = task.pairing.programs;
        let mut outlined = programs
            .zip(task.claim.functions)
            .zip(bodies.zip(regions))
            .map(|((program, function), (body, region))| outline(program, function, body, region));
        let links = self.links(regions, liveness, outlined.as_ref().map(|(program, id)| (program, *id)))?;
        for link in &links {
            for ((program, function), var) in [
                (&mut outlined.original, link.variables.original),
                (&mut outlined.transformed, link.variables.transformed),
            ] {
                if !program[*function].parameters.contains(&var) && link.starts_equal {
                    program[var].storage = Storage::Parameter;
                    program[*function].parameters.push(var);
                }
            }
        }
        let kernels = posing::kernels(
            task,
            outlined.as_ref().map(|side| &side.0),
            outlined.as_ref().map(|side| side.1),
            &[],
        )?;
        if kernels.as_ref().both().into_iter().any(Kernel::calls_out) {
            self.refuse_escaped_numbers(&links)?;
        }
        let constants = links.iter().filter(|link| link.starts_equal);
        let constants = constants.filter_map(|link| self.constant(link.variables.original, regions.original));
        let conditions = self.lasting_conditions().into_iter().chain(constants).collect();
        let reach = &task.pairing.reach.original;
        let at_start = LazyCell::new(|| {
            reach.at(task.claim.functions.original, bodies.original, regions.original.entry)
        });
        let ignored = self.ignored_after(regions.original);
        let mut posed = posing::pose(task, kernels, links, conditions, &ignored, || at_start.clone())?;
        let origins = |var: VarId| at_start.origins(programs.original, &demands::reaching(var));
        let of_function = |&(a, b): &(VarId, VarId)| {
            origins(a).into_iter().cartesian_product(origins(b).into_iter().collect_vec())
        };
        posed.distinctions = posed.distinctions.iter().flat_map(of_function).collect();
        Ok(posed)
    }

    /// A kernel's callees cannot change its scalar parameters, but may have kept the address of the locals behind them.
    fn refuse_escaped_numbers(&self, links: &[Link]) -> Result<(), Stuck> {
        let (program, escaped) =
            (self.task.pairing.programs.original, self.bodies.as_ref().map(address_taken));
        let has_escaped = |link: &&Link| {
            !program[link.variables.original].ty.is_array()
                && escaped
                    .as_ref()
                    .zip(link.variables)
                    .both()
                    .into_iter()
                    .any(|(escaped, var)| escaped.contains(&var))
        };
        links.iter().find(has_escaped).map_or(Ok(()), |link| {
            let var = link.variables.original;
            Err(obstacle(
                program,
                var,
                format!("a callee may have kept the address of `{}`", program[var].name),
            ))
        })
    }

    /// The corresponding variables that a pair of regions uses.
    fn links(
        &self,
        regions: Pair<&Region>,
        liveness: Pair<&Liveness>,
        outlined: Pair<(&Program, FunctionId)>,
    ) -> Result<Vec<Link>, Stuck> {
        let (programs, bodies) = (self.task.pairing.programs, self.bodies.as_ref());
        let (escaped, ignored) = (bodies.map(address_taken), self.ignored_after(regions.original));
        let parts = outlined.map(|(program, id)| &program[id]);
        let mut links = Vec::new();
        for (&original, &transformed) in self.matcher.variables.iter().sorted() {
            let variables = Pair { original, transformed };
            let is_used = |(part, var): (&Function, VarId)| {
                part.parameters.contains(&var) || part.body.iter().any(|body| body.locals.contains(&var))
            };
            if !parts.zip(variables).both().into_iter().any(is_used) {
                continue;
            }
            let ty = &programs.original[original].ty;
            let has_escaped =
                escaped.original.contains(&original) || escaped.transformed.contains(&transformed);
            let is_live = |at: Pair<BlockId>| {
                liveness
                    .zip(at.zip(variables))
                    .both()
                    .into_iter()
                    .all(|(live, (at, var))| live.is_live_at(at, var))
            };
            let is_live_after = match regions.map(|region| region.exit).transpose() {
                Some(exits) => has_escaped || is_live(exits),
                None => self.task.claim.observed.contains(&variables),
            };
            let is_set = |(part, var): (&Function, VarId)| {
                part.body.iter().flat_map(Body::instrs).any(|instr| instr.target() == Some(var))
            };
            if matches!(ty, Type::Pointer(_))
                && parts.zip(variables).both().into_iter().any(is_set)
                && is_live_after
            {
                return Err(obstacle(
                    programs.original,
                    original,
                    "a pointer that the changed code sets is used after it".into(),
                ));
            }
            let is_input = programs.original[original].storage == Storage::Parameter;
            // What a pointer reaches lives on, and stays equal, whether or not the pointer does.
            let reaches_memory = outlined.zip(variables).both().into_iter().any(|((program, id), var)| {
                program[id].parameters.contains(&var) && matches!(ty, Type::Pointer(_) | Type::Struct(_))
            });
            links.push(Link {
                variables,
                starts_equal: has_escaped
                    || is_live(regions.map(|region| region.entry))
                    || (is_input && self.is_never_set(variables)),
                must_end_equal: if reaches_memory {
                    posing::reaches_observed_memory(self.task, variables, &ignored)
                } else {
                    is_live_after
                },
            });
        }
        self.refuse_unlinked(&links, outlined)?;
        outlined.both().into_iter().try_for_each(|(program, id)| refuse_new_storage(program, id))?;
        Ok(links)
    }

    /// Memory that a region reaches through an unpaired pointer could differ unnoticed, and so could an unpaired observed local.
    fn refuse_unlinked(&self, links: &[Link], outlined: Pair<(&Program, FunctionId)>) -> Result<(), Stuck> {
        let original = self.task.pairing.programs.original;
        if let Some(pair) = self
            .task
            .claim
            .observed
            .iter()
            .find(|pair| self.matcher.variables.get(&pair.original) != Some(&pair.transformed))
        {
            return Err(obstacle(original, pair.original, "an observed variable has no partner".into()));
        }
        let linked =
            |side: fn(&Link) -> VarId| links.iter().filter(|link| link.starts_equal).map(side).collect_vec();
        let linked = Pair {
            original: linked(|link| link.variables.original),
            transformed: linked(|link| link.variables.transformed),
        };
        for (((program, id), linked), body) in outlined.zip(linked).zip(self.bodies.as_ref()).both() {
            let live = program[id].body.as_ref().map(|part| Liveness::new(program, part, []));
            let escaped = address_taken(body);
            let is_shared = |&var: &VarId| {
                let is_read = live.as_ref().is_some_and(|live| live.is_live_at(Body::ENTRY, var));
                escaped.contains(&var) || (is_read && !matches!(program[var].ty.innermost(), Type::Scalar(_)))
            };
            if let Some(var) =
                program[id].parameters.iter().copied().filter(is_shared).find(|var| !linked.contains(var))
            {
                return Err(obstacle(
                    program,
                    var,
                    format!("`{}` has no partner on the other side", program[var].name),
                ));
            }
        }
        Ok(())
    }

    /// `--ignore` is about the end of the function, so it holds only for what no other code names.
    fn ignored_after(&self, region: &Region) -> Vec<String> {
        let mut ignored = self.task.options.ignore.clone();
        if ignored.is_empty() || region.exit.is_none() {
            return ignored;
        }
        let (program, body) = (self.task.pairing.programs.original, &self.bodies.original);
        let mut keep_observing = |var: VarId| ignored.retain(|name| *name != program[var].name);
        body.block_ids()
            .filter(|block| !region.blocks.contains(block))
            .for_each(|block| named_in_block(&body[block], &mut keep_observing));
        statics_named(program, self.matcher.callees.iter().copied()).into_iter().for_each(keep_observing);
        // A region that runs again, or another one, would take the variable to start equal.
        if self.regions.len() > 1 || self.has_descended {
            ignored.clear();
        }
        ignored
    }

    fn is_never_set(&self, variables: Pair<VarId>) -> bool {
        self.bodies.as_ref().zip(variables).both().into_iter().all(|(body, var)| {
            body.instrs().all(|instr| instr.target() != Some(var)) && !address_taken(body).contains(&var)
        })
    }

    /// That a local has its value when a region starts, if it is set once, to a constant, on the way there.
    fn constant(&self, var: VarId, region: &Region) -> Option<Expr> {
        let (program, body) = (self.task.pairing.programs.original, &self.bodies.original);
        let (block, value) = demands::only_value(program, body, var)?;
        let holds = !region.blocks.contains(&block)
            && block != region.entry
            && Cfg::new(body).dominates(block, region.entry);
        let load = Expr::load(Place::var(var, program[var].span), value.ty);
        holds.then(|| Expr::binary(BinaryOp::Eq, load, value.clone()))
    }

    /// The conditions that still hold when a region starts, because nothing changes what they read.
    fn lasting_conditions(&self) -> Vec<Expr> {
        let program = self.task.pairing.programs.original;
        let lasts = |original: VarId| match (program[original].storage, self.matcher.variables.get(&original))
        {
            (Storage::Parameter, Some(&transformed)) => self.is_never_set(Pair { original, transformed }),
            (storage, _) => storage == Storage::Size,
        };
        let mut conditions = self.task.claim.assumed();
        conditions.retain(|condition| {
            let mut holds = true;
            condition.for_each_load(&mut |place| holds &= place.as_var().is_some_and(lasts));
            holds
        });
        conditions
    }
}

/// A kernel's array parameters exist, with their extents, from its start to its end.
fn refuse_new_storage(program: &Program, region: FunctionId) -> Result<(), Stuck> {
    let function = &program[region];
    for instr in function.body.iter().flat_map(Body::instrs) {
        let (var, message) = match instr.kind {
            InstrKind::Declare(var) if program[var].ty.is_array() => {
                (var, "an array that the changed code declares is used after it")
            }
            InstrKind::Retire(var) => (var, "the changed code ends the lifetime of a local from before it"),
            _ => continue,
        };
        if function.parameters.contains(&var) {
            return Err(obstacle(program, var, message.into()));
        }
    }
    Ok(())
}

fn obstacle(program: &Program, var: VarId, message: String) -> Stuck {
    Stuck::new(
        Cause::OutOfScope,
        Explanation::new(message).label(program.locate(program[var].span), "declared here"),
    )
}
