//! What the options mean for each pair of functions: its conditions, and its locals that matter.

use presv_flow::kernel::Liveness;
use presv_ir::cfg::Cfg;
use presv_ir::{Body, Expr, FunctionId, InstrKind, Pair, Program, Storage, Type, VarId, address_taken};

use super::pairing::{Pairing, is_same_shape};
use super::{Options, Refusal};

/// What is claimed of one pair of functions. Only a [`Comparison`](super::Comparison) makes one.
#[non_exhaustive]
pub struct Claim {
    pub functions: Pair<FunctionId>,
    /// The `--assume` conditions that speak of this function's inputs, with their text.
    pub conditions: Vec<(String, Expr)>,
    /// Locals and parameters that `--observe` names.
    pub observed: Vec<Pair<VarId>>,
    /// Locals that the original may read before writing them, and their namesakes.
    pub shared_locals: Vec<Pair<VarId>>,
}

/// One claim for each checked pair. An option must apply to some function, and is skipped by the rest.
pub(super) fn for_each_function(pairing: &Pairing, options: &Options) -> Result<Vec<Claim>, Refusal> {
    let empty = |&functions| Claim {
        functions,
        conditions: Vec::new(),
        observed: Vec::new(),
        shared_locals: Vec::new(),
    };
    let mut claims: Vec<_> = pairing.checked.iter().map(empty).collect();
    for text in &options.assume {
        add_condition(pairing, &mut claims, text)?;
    }
    for name in &options.observe {
        add_observed(pairing, &mut claims, name)?;
    }
    for claim in &mut claims {
        claim.shared_locals = shared_locals(pairing, claim);
    }
    Ok(claims)
}

impl Claim {
    pub fn assumed(&self) -> Vec<Expr> {
        self.conditions.iter().map(|(_, condition)| condition.clone()).collect()
    }

    /// In code that is the same, do the observed locals correspond as the code's variables do?
    pub(super) fn observes_same_locals(&self, pairing: &Pairing) -> bool {
        let Some(bodies) = pairing.bodies(self.functions) else { return false };
        let position = |locals: &[_], var| locals.iter().position(|&local| local == var);
        self.observed.iter().all(|pair| {
            position(&bodies.original.locals, pair.original)
                == position(&bodies.transformed.locals, pair.transformed)
        })
    }

    /// What a result assumes whichever way it is reached, in words.
    pub fn in_words(&self, program: &Program, options: &Options) -> Vec<String> {
        let mut words: Vec<_> = self.conditions.iter().map(|(text, _)| text.clone()).collect();
        let escaped = program[self.functions.original].body.as_ref().map(address_taken).unwrap_or_default();
        // Whoever gets the address, such as `scanf`, is there to set the variable, and fails on both sides alike.
        for local in
            self.shared_locals.iter().map(|pair| pair.original).filter(|local| !escaped.contains(local))
        {
            let name = &program[local].name;
            words.push(format!(
                "where the local `{name}` is read before it is written, both sides find the same value"
            ));
        }
        words.extend(options.ignore.iter().map(|name| format!("nothing uses the final content of `{name}`")));
        words.extend(options.reassociate.then(|| "floating-point + and * associate".to_owned()));
        words
    }
}

fn add_condition(pairing: &Pairing, claims: &mut [Claim], text: &str) -> Result<(), Refusal> {
    let (mut fits, mut complaint) = (false, None);
    for claim in claims {
        match presv_parser::c::condition(
            pairing.programs.original,
            claim.functions.original,
            "--assume",
            text,
        ) {
            Ok(condition) => {
                claim.conditions.push((text.to_owned(), condition));
                fits = true;
            }
            // A changed function is the one that the user has in mind.
            Err(error) if complaint.is_none() || !pairing.is_same_code(claim.functions) => {
                complaint = Some(error)
            }
            Err(_) => {}
        }
    }
    match complaint.filter(|_| !fits) {
        Some(presv_parser::Error::Invalid { at, cause }) => Err(Refusal::new(at, cause)),
        Some(error) => Err(Refusal::new(None, error.to_string())),
        None => Ok(()),
    }
}

fn add_observed(pairing: &Pairing, claims: &mut [Claim], name: &str) -> Result<(), Refusal> {
    let programs = pairing.programs;
    let mut found =
        programs.original.variables.iter().any(|variable| variable.is_static() && variable.name == name);
    for claim in claims {
        let named = programs.zip(claim.functions).map(|(program, function)| {
            let parameters = program[function].parameters.iter().copied();
            parameters.chain(own_locals(program, function)).find(|&var| program[var].name == name)
        });
        let Some(original) = named.original else { continue };
        let position =
            programs.original[claim.functions.original].parameters.iter().position(|&var| var == original);
        let partner = &programs.transformed[claim.functions.transformed];
        let fits = |&var: &VarId| {
            is_same_shape(programs, &programs.original[original].ty, &programs.transformed[var].ty)
        };
        let Some(transformed) = position.map(|at| partner.parameters[at]).or(named.transformed).filter(fits)
        else {
            let cause =
                format!("--observe {name}: `{}` has no variable of that name and type here", partner.name);
            return Err(Refusal::new(programs.transformed.locate(partner.span), cause));
        };
        let is_ambiguous = |(program, function)| {
            own_locals(program, function).filter(|&var| program[var].name == name).count() > 1
        };
        let is_comparable = matches!(programs.original[original].ty.innermost(), Type::Scalar(_));
        if position.is_none()
            && (!is_comparable || programs.zip(claim.functions).both().into_iter().any(is_ambiguous))
        {
            let cause = format!(
                "--observe {name} needs a number or an array of numbers, and the only local of that name"
            );
            return Err(Refusal::new(programs.original.locate(programs.original[original].span), cause));
        }
        claim.observed.push(Pair { original, transformed });
        found = true;
    }
    let cause =
        || format!("--observe {name}: {} has no variable of that name", programs.original.file_name());
    if found { Ok(()) } else { Err(Refusal::new(None, cause())) }
}

/// The named locals, without those that belong to one thread.
fn own_locals(program: &Program, function: FunctionId) -> impl Iterator<Item = VarId> {
    program[function].body.iter().flat_map(move |body| {
        let is_private =
            |var: &VarId| body.constructs.iter().any(|construct| construct.private.contains(var));
        body.locals
            .iter()
            .copied()
            .filter(move |var| program[*var].storage == Storage::Local && !is_private(var))
    })
}

fn shared_locals(pairing: &Pairing, claim: &Claim) -> Vec<Pair<VarId>> {
    let (programs, Some(bodies)) = (pairing.programs, pairing.bodies(claim.functions)) else {
        return Vec::new();
    };
    let liveness =
        Liveness::new(programs.original, bodies.original, claim.observed.iter().map(|pair| pair.original));
    let undefined = liveness.read_before_written();
    let is_read_early =
        |&var: &VarId| liveness.is_live_at(Body::ENTRY, var) || undefined.iter().any(|found| found.0 == var);
    // The copy of a struct that is passed by value is set member by member.
    let parameters =
        programs.original[claim.functions.original].parameters.iter().map(|&var| &programs.original[var]);
    let is_copy =
        |&var: &VarId| parameters.clone().any(|it| it.by_value && it.span == programs.original[var].span);
    let locals = own_locals(programs.original, claim.functions.original);
    let wanted: Vec<_> = locals.filter(is_read_early).filter(|var| !is_copy(var)).collect();
    if wanted.is_empty() {
        return Vec::new();
    }
    let renewed = bodies.map(declared_in_loops);
    let mut free: Vec<_> = own_locals(programs.transformed, claim.functions.transformed)
        .filter(|var| !renewed.transformed.contains(var))
        .collect();
    let describe =
        |program: &Program, var: VarId| (program[var].name.clone(), program.show_type(&program[var].ty));
    let namesake = |original: VarId| {
        let position = free
            .iter()
            .position(|&var| describe(programs.transformed, var) == describe(programs.original, original))?;
        Some(Pair { original, transformed: free.remove(position) })
    };
    wanted.into_iter().filter(|var| !renewed.original.contains(var)).filter_map(namesake).collect()
}

/// The locals that may start anew more than once, and so have no single first content.
fn declared_in_loops(body: &Body) -> Vec<VarId> {
    let cfg = Cfg::new(body);
    let repeated = if cfg.is_reducible() {
        cfg.loops().into_iter().flat_map(|found| found.blocks).collect()
    } else {
        cfg.order()[1..].to_vec()
    };
    let instrs = repeated.into_iter().flat_map(|block| &body[block].instrs);
    instrs
        .filter_map(|instr| if let InstrKind::Declare(var) = instr.kind { Some(var) } else { None })
        .collect()
}
