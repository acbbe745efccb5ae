//! What replays showed, and its form in JSON.

use std::fmt;

use itertools::Itertools;
use presv_ir::{Explanation, FunctionId, Location, Pair, Program, Scalar, Side, Value, VarId};
use presv_parser::Options;
use presv_proof::problem::Rules;
use serde::{Serialize, Serializer};

use super::Subject;
use super::input::Input;
use super::interface::Interface;
use super::trace::{self, Instance};
use super::witness::Witness;

/// What replays showed. Serialises as the `evidence` of a result.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    pub difference: Option<Difference>,
    pub races: Vec<Race>,
    /// The first place at which a run of the original was undefined.
    #[serde(skip)]
    pub undefined: Option<Explanation>,
    /// Did a run of the original end, and was it defined? One that ran out of fuel says neither.
    #[serde(skip)]
    pub has_defined_run: bool,
    /// `undefined`, when no run was defined.
    #[serde(skip)]
    pub always_undefined: Option<Explanation>,
}

/// An input on which the two sides differ on one thread. Only a replay builds one.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub(super) kind: &'static str,
    pub(super) input: Shown,
    pub(super) cell: Option<String>,
    pub(super) original: Observation,
    pub(super) transformed: Observation,
    #[serde(skip)]
    pub(super) explanation: Explanation,
    /// Two accesses of the original whose order the transformed side reverses.
    #[serde(skip)]
    pub(super) reversed: Option<[Access; 2]>,
    #[serde(skip)]
    pub(super) witness: Result<Witness, String>,
    #[serde(skip)]
    pub(super) recipe: Recipe,
}

/// Two accesses that may run together, on either side. Only a replay builds one.
#[derive(Clone, Debug, Serialize)]
pub struct Race {
    pub(super) kind: &'static str,
    pub(super) side: &'static str,
    pub(super) input: Shown,
    pub(super) cell: String,
    pub(super) directive: Option<Location>,
    pub(super) accesses: Vec<Access>,
    #[serde(skip)]
    pub(super) explanation: Explanation,
    #[serde(skip)]
    pub(super) recipe: Option<Recipe>,
}

/// One read or write in a run.
#[derive(Clone, Debug, Serialize)]
pub struct Access {
    pub at: Location,
    #[serde(skip)]
    pub cell: String,
    pub write: bool,
    /// The loop counters that tell its iteration from the other access's, outermost first.
    #[serde(rename = "iteration", serialize_with = "as_map")]
    pub counters: Vec<(String, i64)>,
}

/// An input, by the names in the source.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Shown {
    #[serde(serialize_with = "as_map")]
    pub(super) scalars: Vec<(String, Number)>,
    /// The first cells that were read.
    #[serde(serialize_with = "as_map")]
    pub(super) cells: Vec<(String, Number)>,
    pub(super) cells_read: usize,
    pub(super) delivered: Vec<Number>,
    /// The pointers that are null, misaligned, or point into what another does.
    #[serde(serialize_with = "as_map", skip_serializing_if = "Vec::is_empty")]
    pub(super) pointers: Vec<(String, String)>,
    /// The other calls into the file, and what went wrong outside it, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) events: Vec<String>,
    #[serde(skip)]
    pub(super) overlaps: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Number(pub(super) Value, pub(super) Scalar);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Observation {
    Number(Number),
    Words(String),
}

/// All but the programs that it takes to run an input again.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    functions: Pair<FunctionId>,
    locals: [Vec<Pair<VarId>>; 2],
    input: Input,
    assumptions: Vec<presv_ir::Expr>,
    rules: Rules,
}

impl Findings {
    /// Is there a finding, and does each need pointers that overlap?
    pub fn needs_overlap(&self) -> bool {
        let needs = self.difference.iter().map(Difference::needs_overlap);
        needs.chain(self.races.iter().map(Race::needs_overlap)).reduce(|a, b| a && b).unwrap_or(false)
    }
}

impl Difference {
    /// Do pointers of its input overlap, though no assumption says that they do?
    pub fn needs_overlap(&self) -> bool {
        self.input.overlaps
    }

    pub fn explanation(&self) -> &Explanation {
        &self.explanation
    }

    /// A C program that includes the two files by these paths and shows the difference, or why there is none.
    pub fn witness(&self, paths: Pair<&str>) -> Result<String, String> {
        self.witness_with(paths, &Options::default())
    }

    /// Like [`Difference::witness`], for files that were read with these options.
    pub fn witness_with(&self, paths: Pair<&str>, options: &Options) -> Result<String, String> {
        self.witness.as_ref().map_err(String::clone)?.write(paths, options, &self.explanation.message)
    }

    /// The integer inputs.
    pub fn sizes(&self) -> Vec<(String, i64)> {
        self.input.sizes()
    }

    /// Two accesses of the original, in its order, that the transformed side makes in the other order.
    pub fn reversed_dependence(&self) -> Option<&[Access; 2]> {
        self.reversed.as_ref()
    }

    /// The first `most` statement instances that each side runs on the input. `programs` must be
    /// those that it was found in.
    pub fn instances(&self, programs: Pair<&Program>, most: usize) -> Pair<Vec<Instance>> {
        self.recipe.instances(programs, most)
    }
}

impl Race {
    /// As [`Difference::needs_overlap`].
    pub fn needs_overlap(&self) -> bool {
        self.input.overlaps
    }

    pub fn explanation(&self) -> &Explanation {
        &self.explanation
    }

    /// The integer inputs.
    pub fn sizes(&self) -> Vec<(String, i64)> {
        self.input.sizes()
    }

    /// As in JSON: `accesses`, `private`, `reduction`, `call` or `schedule`.
    pub fn kind(&self) -> &str {
        self.kind
    }

    pub fn is_in_original(&self) -> bool {
        self.side == Side::Original.name()
    }

    /// A race in the transformed side that a replayed schedule showed.
    pub(super) fn explained(explanation: Explanation) -> Race {
        let (input, cell, directive, accesses, recipe) = Default::default();
        Race {
            kind: "schedule",
            side: Side::Transformed.name(),
            input,
            cell,
            directive,
            accesses,
            explanation,
            recipe,
        }
    }

    /// The two accesses, in the order of a run on one thread.
    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    /// As [`Difference::instances`]. For a race in one program alone, give that program twice.
    pub fn instances(&self, programs: Pair<&Program>, most: usize) -> Pair<Vec<Instance>> {
        self.recipe.as_ref().map(|recipe| recipe.instances(programs, most)).unwrap_or_default()
    }
}

impl Recipe {
    pub(super) fn new(interface: &Interface, input: &Input) -> Recipe {
        let Subject { functions, shared_locals, observed_locals, assumptions, rules, .. } =
            interface.subject.clone();
        Recipe {
            functions,
            locals: [shared_locals, observed_locals],
            input: input.clone(),
            assumptions,
            rules,
        }
    }

    fn instances(&self, programs: Pair<&Program>, most: usize) -> Pair<Vec<Instance>> {
        let Recipe { functions, locals: [shared_locals, observed_locals], input, assumptions, rules } =
            self.clone();
        let subject = Subject {
            programs,
            functions,
            shared_locals,
            observed_locals,
            ignored: Vec::new(),
            observed: Vec::new(),
            conditions: Vec::new(),
            assumptions,
            rules,
        };
        Pair { original: Side::Original, transformed: Side::Transformed }
            .map(|side| trace::list(&Interface::new(&subject), &input, side, most).unwrap_or_default())
    }
}

impl Shown {
    fn sizes(&self) -> Vec<(String, i64)> {
        let integer = |(name, Number(value, _)): &(String, Number)| match value {
            Value::Int(size) => Some((name.clone(), *size)),
            _ => None,
        };
        self.scalars.iter().filter_map(integer).collect()
    }

    /// ` when n = 1, m = 2`, or nothing.
    pub(super) fn when(&self) -> String {
        let parts = [bindings(&self.scalars), bindings(&self.pointers)];
        let all = parts.iter().filter(|part| !part.is_empty()).join(", ");
        if all.is_empty() { all } else { format!(" when {all}") }
    }
}

/// `i = 1, j = 2`.
pub(super) fn bindings(values: &[(String, impl fmt::Display)]) -> String {
    values.iter().map(|(name, value)| format!("{name} = {value}")).join(", ")
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.show(self.1))
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Observation::Number(number) => number.fmt(out),
            Observation::Words(words) => out.write_str(words),
        }
    }
}

/// JSON has no infinities and no NaN, so those are strings.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Number(Value::Int(bits), Scalar::UNSIGNED_LONG) => serializer.serialize_u64(bits as u64),
            Number(Value::Int(value), _) => serializer.serialize_i64(value),
            Number(Value::Float(real), _) if real.is_finite() => serializer.serialize_f64(real),
            _ => serializer.collect_str(self),
        }
    }
}

fn as_map<S: Serializer>(entries: &[(String, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, value)| (name, value)))
}
