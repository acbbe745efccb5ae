//! Compares what two files offer to other files and ask of them: names, linkage, layout, initial
//! values, attributes, and demands on callers.
//!
//! The provers see none of this, so a proof stands only if none of it changed. A change here only
//! keeps a theorem from being made; it never touches a refutation.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_ir::{
    Attributes, Base, Explanation, Function, FunctionId, Pair, Program, Side, Span, Storage, StructId,
    Terminator, VarId, Variable, named_variables,
};

use super::Options;
use super::layouts::struct_within;
use super::pairing::Pairing;
use super::sameness::Matcher;

/// These choose among the instructions of the processor, and change no result.
const TARGETS: [&str; 2] = ["target", "target_clones"];
/// All that a function or a variable of this file alone keeps, even if the file stops saying it.
const LASTING: [&str; 6] = ["constructor", "destructor", "inline", "section", "thread_local", "asm"];

/// A change of the interface that bears on these functions.
pub(super) fn change_under(
    pairing: &Pairing,
    options: &Options,
    functions: &[Pair<FunctionId>],
) -> Option<Explanation> {
    are_complete(pairing).then(|| Interface { pairing, options }.change_under(functions))?
}

/// A change that counts although no function shows it, unless the user chose the functions.
pub(super) fn change_of_file(pairing: &Pairing, options: &Options) -> Option<Explanation> {
    let interface = Interface { pairing, options };
    options.functions.is_empty().then(|| {
        if are_complete(pairing) { interface.change_of_names() } else { interface.unchecked_function() }
    })?
}

/// The features of the processor that the transformed function newly needs, in words.
pub(super) fn new_features(pairing: &Pairing, options: &Options, functions: Pair<FunctionId>) -> Vec<String> {
    Interface { pairing, options }.new_features(functions).into_iter().collect()
}

fn are_complete(pairing: &Pairing) -> bool {
    pairing.programs.original.is_complete && pairing.programs.transformed.is_complete
}

/// Compares two C files that hold only data: `Ok` with the names that both define alike, or else a
/// change. `None` if either has a function, or if they offer nothing.
pub fn compare_data(programs: Pair<&Program>, options: &Options) -> Option<Result<Vec<String>, Explanation>> {
    let holds_only_data = |program: &Program| program.is_c && program.defined_functions().next().is_none();
    (options.functions.is_empty() && programs.both().into_iter().all(holds_only_data)).then_some(())?;
    let pairing = Pairing::of(programs, options, Default::default());
    let offered = programs.original.variables.iter().filter(|variable| is_public_variable(variable));
    let names = offered.map(|variable| variable.name.clone()).collect_vec();
    match (Interface { pairing: &pairing, options }).change_of_names() {
        Some(change) => Some(Err(change)),
        None => (!names.is_empty()).then_some(Ok(names)),
    }
}

struct Interface<'a> {
    pairing: &'a Pairing<'a>,
    options: &'a Options,
}

/// What some functions use, with all that they call.
struct Used {
    functions: BTreeSet<FunctionId>,
    variables: BTreeSet<VarId>,
    /// The structs that a pointer may lead to. Where the others put their members, nothing can see.
    structs: BTreeSet<StructId>,
}

impl Interface<'_> {
    /// A change in anything that the functions use.
    fn change_under(&self, functions: &[Pair<FunctionId>]) -> Option<Explanation> {
        let programs = self.pairing.programs;
        let used =
            Side::PAIR.map(|side| Used::by(side.of(programs), functions.iter().map(|&pair| side.of(pair))));
        let namesake = |transformed: FunctionId| {
            let chosen =
                functions.iter().find(|pair| pair.transformed == transformed).map(|pair| pair.original);
            let named = || programs.original.function_named(&programs.transformed[transformed].name);
            chosen.or_else(named).filter(|original| used.original.functions.contains(original))
        };
        let in_function = |&transformed: &FunctionId| match namesake(transformed) {
            Some(original) => self.function(Pair { original, transformed }),
            None => self.new_function(transformed),
        };
        let statics =
            self.pairing.statics.iter().map(|(&original, &transformed)| Pair { original, transformed });
        let mut statics = statics.filter(|pair| used.transformed.variables.contains(&pair.transformed));
        used.transformed
            .functions
            .iter()
            .find_map(in_function)
            .or_else(|| statics.find_map(|pair| self.variable(pair)))
            .or_else(|| self.new_rule_on_types(functions.first()?.transformed))
            .or_else(|| self.new_alignment(used.as_ref()))
            .or_else(|| self.namesake_structs(used.as_ref()))
    }

    /// A change in what the file defines for others, whether or not its own functions use it.
    fn change_of_names(&self) -> Option<Explanation> {
        let programs = self.pairing.programs;
        let defined = programs.map(|program| {
            let functions = program.functions.iter().filter(|function| is_public_function(function));
            let variables = program.variables.iter().filter(|variable| is_public_variable(variable));
            let variables = variables.filter(|variable| !self.options.ignore.contains(&variable.name));
            let all = functions.map(|f| (&f.name, f.span)).chain(variables.map(|v| (&v.name, v.span)));
            all.collect::<std::collections::BTreeMap<_, _>>()
        });
        for (side, other) in [(Side::Original, &defined.transformed), (Side::Transformed, &defined.original)]
        {
            if let Some((name, &span)) = defined.of(side).iter().find(|(name, _)| !other.contains_key(*name))
            {
                let why = Explanation::new(format!(
                    "only the {} defines `{name}` for other files or for the loader",
                    side.noun()
                ));
                let advice =
                    "make it `static` if nothing else needs it, or name what to check with --function";
                return Some(why.label(side.of(programs).locate(span), "here").note(advice));
            }
        }
        let in_function =
            |name: &&String| self.function(programs.map(|program| program.function_named(name)).transpose()?);
        let in_variable = |(&original, &transformed): (&VarId, &VarId)| {
            let (pair, variable) = (Pair { original, transformed }, &programs.original[original]);
            (is_public_variable(variable) && defined.original.contains_key(&variable.name)).then_some(())?;
            self.variable(pair).or_else(|| {
                let message = format!("the global `{}` is defined differently on each side", variable.name);
                let spans = programs.zip(pair).map(|(program, var)| program[var].span);
                (!Matcher::of_statics(self.pairing).variable(original, transformed))
                    .then(|| self.both(message, spans))
            })
        };
        (defined.original.keys().find_map(in_function))
            .or_else(|| self.pairing.statics.iter().find_map(in_variable))
            .or_else(|| self.order_of_constructors())
    }

    /// A dump does not say what is `static`, so only what nothing checked calls counts.
    fn unchecked_function(&self) -> Option<Explanation> {
        let program = self.pairing.programs.transformed;
        let reached = program.reachable_from(self.pairing.checked.iter().map(|pair| pair.transformed));
        let is_new =
            |id: &FunctionId| self.pairing.programs.original.function_named(&program[*id].name).is_none();
        let id = program
            .defined_functions()
            .filter(is_new)
            .find(|id| program[*id].exported && !reached.contains(id))?;
        let why = Explanation::new(format!(
            "only the transformed side defines `{}`, and nothing checks it",
            program[id].name
        ));
        Some(why.label(program.locate(program[id].span), "here"))
    }

    fn function(&self, pair: Pair<FunctionId>) -> Option<Explanation> {
        let programs = self.pairing.programs;
        let Pair { original: f, transformed: g } = programs.zip(pair).map(|(program, id)| &program[id]);
        let changed = |what: String| {
            Some(self.both(format!("`{}` {what}", g.name), Pair { original: f.span, transformed: g.span }))
        };
        let is_chosen = self.options.functions.iter().any(|(old, new)| *old == f.name && old != new);
        if f.body.is_some() && g.body.is_some() && f.exported != g.exported && !is_chosen {
            let side = if f.exported { Side::Original } else { Side::Transformed };
            return changed(format!("is open to other files only in the {}", side.noun()));
        }
        // A header of the system says what is true of its functions, so a side that does not read it loses nothing.
        let in_system = programs.zip(pair).map(|(program, id)| is_from_system(program, program[id].span));
        let counts = |side, name: &str| match side {
            _ if in_system.original != in_system.transformed => !in_system.of(side),
            Side::Original if name == "static" => false,
            Side::Original => LASTING.contains(&name) || (f.exported && !is_chosen),
            Side::Transformed => {
                !(name == "noreturn" && !g.exported && never_returns(g)) && (g.exported || name != "aligned")
            }
        };
        if let Some(what) =
            changed_attribute(Pair { original: &f.attributes, transformed: &g.attributes }, counts)
        {
            return changed(what);
        }
        if self.pairing.partner(pair.original) != Some(pair.transformed) {
            return self.new_demand(None, pair.transformed);
        }
        let parameters = f.parameters.iter().zip(&g.parameters);
        let mut types = parameters
            .map(|(&a, &b)| (&programs.original[a].ty, &programs.transformed[b].ty))
            .chain([(&f.result, &g.result)]);
        let layout = types.find_map(|(a, b)| self.pairing.layouts.difference_within(a, b));
        layout
            .map(|structs| self.layout(structs, g.span))
            .or_else(|| self.new_demand(Some(pair.original), pair.transformed))
    }

    /// A function that only the transformed side uses may promise nothing that was not checked.
    fn new_function(&self, id: FunctionId) -> Option<Explanation> {
        let (program, nothing) = (self.pairing.programs.transformed, Attributes::new());
        let function = Some(&program[id])
            .filter(|function| function.body.is_some() && !is_from_system(program, function.span))?;
        let counts = |_, name: &str| {
            !(matches!(name, "aligned" | "inline" | "visibility")
                || (name == "noreturn" && never_returns(function)))
        };
        let what = changed_attribute(Pair { original: &nothing, transformed: &function.attributes }, counts);
        what.map(|what| {
            Explanation::new(format!("`{}` {what}", function.name))
                .label(program.locate(function.span), "here")
        })
        .or_else(|| self.new_demand(None, id))
    }

    /// A parameter `a[static n]` that the original does not have with the same `n`.
    fn new_demand(&self, original: Option<FunctionId>, transformed: FunctionId) -> Option<Explanation> {
        let programs = self.pairing.programs;
        let is_new = |&(at, &b): &(usize, &VarId)| {
            let same = |original: FunctionId| {
                let a = &programs.original[programs.original[original].parameters[at]];
                let extents = (a.declared_extent.as_ref(), programs.transformed[b].declared_extent.as_ref());
                a.demands_extent
                    && Matcher::new(self.pairing, Pair { original, transformed })
                        .optional(extents.0, extents.1)
            };
            programs.transformed[b].demands_extent && !original.is_some_and(same)
        };
        let (_, &var) = programs.transformed[transformed].parameters.iter().enumerate().find(is_new)?;
        let parameter = &programs.transformed[var];
        let why = Explanation::new(format!(
            "`static` in the extent of `{}` is a new demand on callers",
            parameter.name
        ));
        Some(why.label(
            programs.transformed.locate(parameter.span),
            "they may now pass neither null nor fewer cells",
        ))
    }

    fn variable(&self, pair: Pair<VarId>) -> Option<Explanation> {
        let Pair { original: x, transformed: y } =
            self.pairing.programs.zip(pair).map(|(program, var)| &program[var]);
        let is_open = |variable: &Variable| variable.storage == Storage::Global { exported: true };
        let counts = |side, name: &str| {
            is_open(x) || LASTING.contains(&name) || (side == Side::Transformed) != (name == "aligned")
        };
        let what =
            match changed_attribute(Pair { original: &x.attributes, transformed: &y.attributes }, counts) {
                _ if self.options.ignore.contains(&x.name) => return None,
                _ if (is_open(x), x.external) != (is_open(y), y.external) => {
                    "has another linkage on each side".to_owned()
                }
                Some(what) => what,
                None => {
                    let layout = self.pairing.layouts.difference_within(&x.ty, &y.ty).filter(|_| is_open(x));
                    return layout.map(|structs| self.layout(structs, y.span));
                }
            };
        Some(
            self.both(
                format!("the global `{}` {what}", x.name),
                Pair { original: x.span, transformed: y.span },
            ),
        )
    }

    fn new_rule_on_types(&self, function: FunctionId) -> Option<Explanation> {
        let Pair { original, transformed } = self.pairing.programs;
        (original.dialect.any_types_alias && !transformed.dialect.any_types_alias).then(|| {
            Explanation::new(
                "only the original has `may_alias`, so accesses of different types may no longer overlap",
            )
            .label(transformed.locate(transformed[function].span), "in this function")
        })
    }

    /// A pointer to a type with an alignment of its own, which the original has under no such name.
    fn new_alignment(&self, used: Pair<&Used>) -> Option<Explanation> {
        let promises = self.pairing.programs.zip(used).map(|(program, used)| {
            let variables = used.variables.iter().map(|&var| &program[var]);
            variables
                .filter_map(|v| Some(((&v.name, v.attributes.get("assume_aligned")?), v.span)))
                .collect_vec()
        });
        let is_new = |(promise, _): &&(_, Span)| promises.original.iter().all(|(old, _)| old != promise);
        let &((name, bytes), span) = promises.transformed.iter().find(is_new)?;
        let why = Explanation::new(format!("`{name}` is newly promised to be aligned to {bytes} bytes"));
        Some(why.label(self.pairing.programs.transformed.locate(span), "by its type"))
    }

    /// Any pointer may lead out of the file, or to bytes that are read as another type.
    fn namesake_structs(&self, used: Pair<&Used>) -> Option<Explanation> {
        let programs = self.pairing.programs;
        let name = |side: Side, id: StructId| side.of(programs).structs[id.index()].name.as_ref();
        let originals = used.original.structs.iter().into_group_map_by(|&&id| name(Side::Original, id));
        used.transformed.structs.iter().find_map(|&transformed| {
            let namesakes = originals.get(&Some(name(Side::Transformed, transformed)?))?.iter();
            let differences: Option<Vec<_>> = namesakes
                .map(|&&original| self.pairing.layouts.difference(Pair { original, transformed }))
                .collect();
            let user = programs.transformed
                [*used.transformed.functions.iter().find(|&&id| programs.transformed[id].body.is_some())?]
            .span;
            Some(self.layout(*differences?.first()?, user))
        })
    }

    /// Those of one priority run in the order of their definitions.
    fn order_of_constructors(&self) -> Option<Explanation> {
        let all = self.pairing.programs.map(|program| {
            let functions = program.functions.iter().filter(|function| function.runs_by_itself());
            functions.sorted_by_key(|function| function.span).collect_vec()
        });
        let (f, g) = all.original.iter().zip(&all.transformed).find(|(f, g)| f.name != g.name)?;
        let message =
            format!("`{}` and `{}` run by themselves, and may do so in another order", f.name, g.name);
        Some(self.both(message, Pair { original: f.span, transformed: g.span }))
    }

    fn new_features(&self, functions: Pair<FunctionId>) -> Option<String> {
        let has_target = |function: &Function| function.attributes.contains_key("target");
        self.pairing.programs.transformed.functions.iter().any(has_target).then_some(())?;
        let features = self.pairing.programs.zip(functions).map(|(program, function)| {
            let lists = program
                .reachable_from([function])
                .into_iter()
                .filter_map(|id| program[id].attributes.get("target"));
            let all = lists.flat_map(|list| list.split(',')).map(str::trim);
            all.filter(|feature| !["no-", "tune=", "default"].iter().any(|start| feature.starts_with(start)))
                .collect::<BTreeSet<_>>()
        });
        let new = features.transformed.difference(&features.original).join(", ");
        (!new.is_empty()).then(|| format!("the processor has {new}, which only the transformed side needs"))
    }

    fn layout(&self, structs: Pair<StructId>, used_at: Span) -> Explanation {
        let Pair { original: a, transformed: b } =
            self.pairing.programs.zip(structs).map(|(program, id)| &program.structs[id.index()]);
        let detail = a.fields.iter().zip(&b.fields).find_map(|(f, g)| match () {
            _ if f.name != g.name => Some(format!("`{}` stands in place of `{}`", g.name, f.name)),
            _ if f.offset != g.offset => {
                Some(format!("`{}` moves from byte {} to byte {}", f.name, f.offset, g.offset))
            }
            _ => (g.restrict && !f.restrict)
                .then(|| format!("`{}` is newly `restrict`, which is a demand on callers", f.name)),
        });
        let detail =
            detail.unwrap_or_else(|| "its size, its alignment or the type of a member differs".to_owned());
        Explanation::new(format!("`{}` has changed: {detail}", b.name.as_deref().unwrap_or("struct")))
            .label(self.pairing.programs.transformed.locate(used_at), "this relies on it")
    }

    fn both(&self, message: String, spans: Pair<Span>) -> Explanation {
        let at = self.pairing.programs.zip(spans).map(|(program, span)| program.locate(span));
        Explanation::new(message).label(at.transformed, "here").label(at.original, "and here")
    }
}

impl Used {
    fn by(program: &Program, roots: impl Iterator<Item = FunctionId>) -> Used {
        let functions = program.reachable_from(roots);
        let (mut variables, mut structs) = (BTreeSet::new(), BTreeSet::new());
        for (function, body) in
            functions.iter().filter_map(|&id| Some((&program[id], program[id].body.as_ref()?)))
        {
            variables.extend(
                named_variables(program, body).into_iter().chain(function.parameters.iter().copied()),
            );
            body.for_each_place(&mut |place, is_address| match &place.base {
                Base::Pointee { element, .. } => structs.extend(struct_within(element)),
                Base::Var(var) => structs.extend(struct_within(&program[*var].ty).filter(|_| is_address)),
            });
        }
        Used { functions, variables, structs }
    }
}

/// The first attribute that one side has and the other has not, if it `counts` on that side.
fn changed_attribute(attributes: Pair<&Attributes>, counts: impl Fn(Side, &str) -> bool) -> Option<String> {
    [(Side::Transformed, attributes.original), (Side::Original, attributes.transformed)].into_iter().find_map(
        |(side, other)| {
            let mut own = side
                .of(attributes)
                .iter()
                .filter(|(name, _)| !TARGETS.contains(&&name[..]) && counts(side, name));
            let (name, arguments) = own.find(|&(name, arguments)| other.get(name) != Some(arguments))?;
            let arguments = if arguments.is_empty() { String::new() } else { format!("({arguments})") };
            Some(format!("is `{name}{arguments}` only in the {}", side.noun()))
        },
    )
}

fn is_public_function(function: &Function) -> bool {
    let has = |name| function.attributes.contains_key(name);
    let is_defined = function.body.is_some() || has("alias") || has("ifunc");
    is_defined && (function.exported || function.runs_by_itself())
}

/// The linker gathers a section of its own for whoever asks.
fn is_public_variable(variable: &Variable) -> bool {
    let has = |name| variable.attributes.contains_key(name);
    (!variable.external || has("alias"))
        && (variable.storage == Storage::Global { exported: true }
            || (variable.is_static() && has("section")))
}

fn is_from_system(program: &Program, span: Span) -> bool {
    program.sources.files().get(span.file.0 as usize).is_some_and(|file| file.is_system())
}

fn never_returns(function: &Function) -> bool {
    let returns = |block: &presv_ir::Block| matches!(block.terminator, Terminator::Return(_));
    function.body.as_ref().is_some_and(|body| !body.blocks.iter().any(returns))
}
