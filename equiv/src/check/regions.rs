//! Narrows two functions down to the regions in which they differ.
//!
//! Outside the regions the two are the same code, so they stay in step as long as corresponding
//! variables that both may still read are equal. Each region is posed as a problem that takes this
//! for granted at its start, and must restore it at its end. How the regions are chosen is a guess;
//! that the rest is the same is checked by [`Matcher`].

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_parser::ir::{BlockId, Body, Expr, FunctionId, Program, Storage, Terminator, Type, VarId};
use presv_parser::kernel::{Liveness, Region, named_in_block, outline};

use super::fragments::{self, Fragment};
use super::observations::address_taken;
use super::posing::{self, Link, Posed};
use super::sameness::Matcher;
use super::{Task, aliasing};
use crate::Explanation;
use crate::problem::{Cause, Pair, Stuck};

/// How much of the unchanged code next to a change goes into its region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Margin {
    /// Only the assignments just before it, which may start its loops.
    Narrow,
    /// All up to the nearest call to the outside, for what it establishes.
    Wide,
}

pub(super) struct Division<'a> {
    task: &'a Task<'a>,
    bodies: Pair<Body>,
    margin: Margin,
    matcher: Matcher<'a>,
    regions: Vec<Pair<Region>>,
    /// How many blocks of the original need no model.
    pub skipped: usize,
}

impl<'a> Division<'a> {
    /// `None` when the two functions have nothing worth skipping in common.
    pub(super) fn new(task: &'a Task<'a>, margin: Margin) -> Option<Division<'a>> {
        let functions = task.claim.functions;
        let bodies = task.pairing.bodies(functions)?.map(fragments::one_step_per_block);
        let mut matcher = Matcher::new(task.pairing, functions);
        matcher.same_parameters(functions).then_some(())?;
        let mut division = Division { task, bodies, margin, matcher, regions: Vec::new(), skipped: 0 };
        let starts = division
            .bodies
            .as_ref()
            .map(|body| body[Body::ENTRY].terminator.successors().first().copied())
            .transpose()?;
        division.divide(starts, None, None)?;
        division.pair_remaining_locals();
        let is_worthwhile = division.skipped > 1;
        is_worthwhile.then_some(division)
    }

    /// The changed callees that the unchanged code relies on.
    pub(super) fn changed_callees(&self) -> BTreeSet<FunctionId> {
        self.task.pairing.changed_below(self.matcher.callees.iter().copied())
    }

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

    /// Divides the code from `starts` to `ends`, all of which must lie `within` these blocks.
    fn divide(
        &mut self,
        starts: Pair<BlockId>,
        ends: Option<Pair<BlockId>>,
        within: Option<Pair<&Fragment>>,
    ) -> Option<()> {
        let programs = self.task.pairing.programs;
        let chains = Pair {
            original: fragments::chain(
                programs.original,
                &self.bodies.original,
                starts.original,
                ends.map(|end| end.original),
            )?,
            transformed: fragments::chain(
                programs.transformed,
                &self.bodies.transformed,
                starts.transformed,
                ends.map(|end| end.transformed),
            )?,
        };
        let stays = |(chain, outer): (&Vec<Fragment>, &Fragment)| {
            let allowed = BTreeSet::from_iter(&outer.blocks[1..]);
            chain.iter().flat_map(|fragment| &fragment.blocks).all(|block| allowed.contains(block))
        };
        within.is_none_or(|outer| chains.as_ref().zip(outer).both().into_iter().all(stays)).then_some(())?;

        let (a, b) = (&chains.original, &chains.transformed);
        // The block at which the code goes on after the first `i` and `j` fragments.
        let point = |(i, j): (usize, usize)| {
            let entry =
                |chain: &[Fragment], at: usize, end| chain.get(at).map(|fragment| fragment.entry).or(end);
            let original = entry(a, i, ends.map(|end| end.original));
            Pair { original, transformed: entry(b, j, ends.map(|end| end.transformed)) }
        };
        let mut done = (0, 0);
        for (i, j) in self.alike(a, b).into_iter().chain([(a.len(), b.len())]) {
            if (i, j) != done {
                let gap = Pair { original: &a[done.0..i], transformed: &b[done.1..j] };
                self.add_gap(gap, point(done).transpose()?, point((i, j)))?;
            }
            done = (i + 1, j + 1);
            if i < a.len() {
                let exits = point(done);
                (exits.original.is_some() == exits.transformed.is_some()).then_some(())?;
                self.matcher
                    .graphs(self.bodies.as_ref(), point((i, j)).transpose()?, exits.transpose())
                    .then_some(())?;
                self.skipped += a[i].blocks.len();
            }
        }
        Some(())
    }

    /// The positions of fragments that look the same and are to be skipped, in order.
    fn alike(&self, a: &[Fragment], b: &[Fragment]) -> Vec<(usize, usize)> {
        let same = |i: usize, j: usize| a[i].fingerprint == b[j].fingerprint;
        // Calls to the outside anchor the comparison; a lone `i = 0` would match by accident.
        let mut anchors = Vec::<(usize, usize)>::new();
        for i in (0..a.len()).filter(|&i| a[i].reaches_outside) {
            let from = anchors.last().map_or(0, |anchor| anchor.1 + 1);
            anchors.extend((from..b.len()).find(|&j| same(i, j)).map(|j| (i, j)));
        }
        let is_skipped = |fragment: &Fragment| {
            fragment.sets_pointer || (self.margin == Margin::Narrow && fragment.blocks.len() > 1)
        };
        let mut alike = Vec::new();
        let mut from = (0, 0);
        for to in anchors.into_iter().chain([(a.len(), b.len())]) {
            let room = (to.0 - from.0).min(to.1 - from.1);
            let mut prefix = (0..room).take_while(|k| same(from.0 + k, from.1 + k)).count();
            let mut suffix = (1..=room - prefix).take_while(|k| same(to.0 - k, to.1 - k)).count();
            if from.0 + prefix != to.0 || from.1 + prefix != to.1 {
                prefix = (0..prefix).rfind(|k| is_skipped(&a[from.0 + k])).map_or(0, |k| k + 1);
                if self.margin == Margin::Wide {
                    suffix = (1..=suffix).rfind(|k| is_skipped(&a[to.0 - k])).unwrap_or(0);
                }
            }
            alike.extend((0..prefix).map(|k| (from.0 + k, from.1 + k)));
            alike.extend((1..=suffix).rev().map(|k| (to.0 - k, to.1 - k)));
            alike.extend((to.0 < a.len()).then_some(to));
            from = (to.0 + 1, to.1 + 1);
        }
        alike
    }

    /// Takes fragments that differ as a region, or looks inside a loop or conditional that they share.
    fn add_gap(
        &mut self,
        gap: Pair<&[Fragment]>,
        starts: Pair<BlockId>,
        ends: Pair<Option<BlockId>>,
    ) -> Option<()> {
        if let Some(ends) = ends.transpose()
            && gap.original.last().is_some_and(|last| last.reaches_outside)
        {
            let before = (self.matcher.clone(), self.regions.len(), self.skipped);
            if self.descend(gap, starts, ends).is_some() {
                return Some(());
            }
            (self.matcher, self.skipped) = (before.0, before.2);
            self.regions.truncate(before.1);
        }
        let regions = gap.zip(starts.zip(ends)).map(|(fragments, (entry, exit))| Region {
            entry,
            exit,
            blocks: fragments.iter().flat_map(|fragment| fragment.blocks.iter().copied()).collect(),
        });
        // A region cannot tell its caller whether it returned or went on.
        let has_one_exit = |(body, region): (&Body, &Region)| {
            region.exit.is_none()
                || !region.blocks.iter().any(|&block| matches!(body[block].terminator, Terminator::Return(_)))
        };
        let is_sound = ends.original.is_some() == ends.transformed.is_some()
            && self.bodies.as_ref().zip(regions.as_ref()).both().into_iter().all(has_one_exit);
        is_sound.then(|| self.regions.push(regions))
    }

    /// Matches the test that starts the gap's last fragment, and divides each of its arms.
    fn descend(&mut self, gap: Pair<&[Fragment]>, starts: Pair<BlockId>, ends: Pair<BlockId>) -> Option<()> {
        let last = gap.map(<[Fragment]>::last).transpose()?;
        let heads = last.map(|fragment| fragment.entry);
        if starts != heads {
            self.matcher.graphs(self.bodies.as_ref(), starts, Some(heads)).then_some(())?;
        }
        let tests = self.bodies.as_ref().zip(heads).map(|(body, head)| body[head].clone());
        let is_test = matches!(tests.original.terminator, Terminator::Branch { .. });
        (is_test && self.matcher.block(&tests.original, &tests.transformed)).then_some(())?;
        let original = &self.bodies.original;
        let repeats = last
            .original
            .blocks
            .iter()
            .any(|&block| original[block].terminator.successors().contains(&heads.original));
        for (original, transformed) in
            tests.original.terminator.successors().into_iter().zip(tests.transformed.terminator.successors())
        {
            let arm = Pair { original, transformed };
            if arm != ends {
                self.divide(arm, Some(if repeats { heads } else { ends }), Some(last))?;
            }
        }
        self.skipped += 1;
        Some(())
    }

    /// Pairs by name the locals that only the regions mention, since one region may hand them to another.
    fn pair_remaining_locals(&mut self) {
        let programs = self.task.pairing.programs;
        for &a in
            self.bodies.original.locals.iter().filter(|&&a| programs.original[a].storage == Storage::Local)
        {
            let namesakes = self
                .bodies
                .transformed
                .locals
                .iter()
                .filter(|&&b| programs.transformed[b].name == programs.original[a].name);
            for &b in namesakes {
                let mut attempt = self.matcher.clone();
                if attempt.variable(a, b) {
                    self.matcher = attempt;
                    break;
                }
            }
        }
    }

    fn problem(&self, regions: Pair<&Region>, liveness: Pair<&Liveness>) -> Result<Posed, Stuck> {
        let (task, bodies) = (self.task, self.bodies.as_ref());
        let programs = task.pairing.programs;
        let mut outlined = programs
            .zip(task.claim.functions)
            .zip(bodies.zip(regions))
            .map(|((program, function), (body, region))| outline(program, function, body, region));
        let named = bodies.zip(regions).map(|(body, region)| {
            let mut named = BTreeSet::new();
            region
                .blocks
                .iter()
                .for_each(|&block| named_in_block(&body[block], &mut |var| _ = named.insert(var)));
            named
        });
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
        for ((program, body), (mut named, (part, id))) in
            programs.zip(bodies).zip(named.zip(outlined.as_ref())).both()
        {
            let callees = part
                .reachable_from([*id])
                .into_iter()
                .flat_map(|callee| &part[callee].body)
                .flat_map(|body| &body.blocks);
            callees.for_each(|block| {
                named_in_block(block, &mut |var| named.extend(program[var].is_static().then_some(var)))
            });
            named.retain(|&var| program[var].is_static() || part[*id].parameters.contains(&var));
            if let Some((a, b)) = aliasing::overlap(program, body, &named) {
                let message =
                    format!("`{}` and `{}` may reach the same memory", program[a].name, program[b].name);
                return Err(obstacle(program, b, message));
            }
        }
        let kernels = posing::kernels(
            task,
            outlined.as_ref().map(|side| &side.0),
            outlined.as_ref().map(|side| side.1),
            &[],
        )?;
        posing::pose(task, kernels, links, self.lasting_conditions())
    }

    /// The corresponding variables that a pair of regions uses.
    fn links(
        &self,
        regions: Pair<&Region>,
        liveness: Pair<&Liveness>,
        outlined: Pair<(&Program, FunctionId)>,
    ) -> Result<Vec<Link>, Stuck> {
        let (programs, bodies) = (self.task.pairing.programs, self.bodies.as_ref());
        let escaped = bodies.map(address_taken);
        let parts = outlined.map(|(program, id)| &program[id]);
        let mut links = Vec::new();
        for (&original, &transformed) in self.matcher.variables.iter().sorted() {
            let variables = Pair { original, transformed };
            let is_used = |(part, var): (&presv_parser::ir::Function, VarId)| {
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
            let is_set = |(part, var): (&presv_parser::ir::Function, VarId)| {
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
                    posing::reaches_observed_memory(self.task, variables)
                } else {
                    is_live_after
                },
            });
        }
        self.refuse_unlinked(&links, outlined)?;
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

    fn is_never_set(&self, variables: Pair<VarId>) -> bool {
        self.bodies.as_ref().zip(variables).both().into_iter().all(|(body, var)| {
            body.instrs().all(|instr| instr.target() != Some(var)) && !address_taken(body).contains(&var)
        })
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

fn obstacle(program: &Program, var: VarId, message: String) -> Stuck {
    Stuck::new(
        Cause::OutOfScope,
        Explanation::new(message).label(program.locate(program[var].span), "declared here"),
    )
}
