//! The part of a witness that includes the two files, each under macros that keep it apart from the other.
//!
//! A size macro that a file defines itself has no handle from outside. It is reached through
//! `pop_macro`, fired from a word that comes between its definition and its use.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_exec::Stop;
use presv_ir::{Pair, Program, Scalar, Side, Span, Storage, Trap, Type, VarId};

use super::locals::{self, pragma};
use super::scan::scan;
use super::stubs::Stubs;
use super::{is_system, literal, renamed};
use crate::interface::{Interface, Kind, STREAMS};
use crate::layout::Source;
use crate::outcome::{Ending, Trial};

/// The variables of the C library, which keep their names.
const LIBRARY_VARIABLES: [&str; 5] = ["optarg", "optind", "opterr", "optopt", "errno"];
/// Under these, a precondition that does not hold stops the run.
const CHECKED_PRECONDITIONS: &str = "#define __builtin_unreachable __builtin_trap
#define __builtin_assume(condition) ((condition) ? (void)0 : __builtin_trap())
#define __builtin_assume_aligned(at, size, ...) \\
  ({ void *presv_at = (void *)(at); if (((unsigned long)presv_at - (__VA_ARGS__ + 0)) % (size)) __builtin_trap(); presv_at; })
";
/// One of these stands between the definition of a size and its first use.
const KEYWORDS: [&str; 9] = ["void", "char", "short", "int", "long", "float", "double", "struct", "enum"];

#[derive(Clone, Debug)]
pub(super) struct Includes {
    before: String,
    /// What stands before and after each side's `#include`.
    around: Pair<[String; 2]>,
    after: String,
}

impl Includes {
    pub(super) fn new(trial: &Trial, stubs: &Stubs) -> Result<Includes, String> {
        let interface = trial.runs.original.world.interface;
        let programs = interface.subject.programs;
        let scans = programs
            .map(|program| program.sources.files().iter().map(|file| scan(file.text())).collect_vec());
        let all = || scans.original.iter().chain(&scans.transformed);
        let repeated = || all().filter(|names| !names.is_included_once);

        let mut before = all().flat_map(|names| &names.features).unique().join("");
        // The runtime needs POSIX.
        before += "#if defined __STRICT_ANSI__ || defined _POSIX_C_SOURCE || defined _XOPEN_SOURCE\n";
        before += "#define _DEFAULT_SOURCE 1\n#endif\n";
        let is_users = |header: &str| {
            programs
                .both()
                .iter()
                .flat_map(|program| program.sources.files())
                .any(|file| file.name() == header || file.name().ends_with(&format!("/{header}")))
        };
        for header in all().flat_map(|names| &names.headers).unique().filter(|header| !is_users(header)) {
            before += &format!("#if __has_include(<{header}>)\n#include <{header}>\n#endif\n");
        }
        before.extend(Side::BOTH.map(|side| stubs.prototypes(side)));
        if trial.endings.transformed == Ending::Stopped(Stop::Trap(Trap::Precondition)) {
            before += CHECKED_PRECONDITIONS;
        }

        // Both sides get all names, so that the witness also builds once the two files are the same.
        let typedefs: BTreeSet<&str> =
            repeated().flat_map(|names| &names.typedefs).map(String::as_str).collect();
        let mut names = typedefs.clone();
        names.extend(repeated().flat_map(|names| &names.others).map(String::as_str));
        names.extend(programs.both().into_iter().flat_map(file_scope_names));
        let own_macros: BTreeSet<&str> =
            repeated().flat_map(|names| &names.macros).map(String::as_str).collect();

        // The second side does not read such a header again, so it uses what the first one defined there.
        let defined_once = programs.zip(scans.as_ref()).map(|(program, scans)| {
            let is_once = |span: Span| scans.get(span.file.0 as usize).is_some_and(|it| it.is_included_once);
            let variables = program.variables.iter().map(|variable| (&variable.name, variable.span));
            let functions = program.functions.iter().map(|function| (&function.name, function.span));
            let found =
                variables.chain(functions).filter(|(name, span)| is_once(*span) && names.contains(&***name));
            found.map(|(name, _)| name).collect::<BTreeSet<_>>()
        });
        for name in defined_once.original.intersection(&defined_once.transformed) {
            before +=
                &format!("#define {} {}\n", renamed(Side::Transformed, name), renamed(Side::Original, name));
        }

        let side = |side: Side| -> Result<[String; 2], String> {
            let (program, scans) = (side.of(programs), side.of(scans.as_ref()));
            let is_macro_only = |name: &str| {
                scans.iter().any(|names| names.macros.contains(name))
                    && !file_scope_names(program).contains(&name)
            };
            let is_external = |name: &str| {
                let function = program.function_named(name).map(|id| &program[id]);
                function.is_some_and(|function| {
                    function.body.is_none() && !function.attributes.contains_key("alias")
                })
            };
            let kept = names.iter().copied().filter(|name| !is_macro_only(name) && !is_external(name));
            let mut macros: BTreeMap<String, String> =
                kept.chain(stubs.names(side)).map(|name| (name.to_owned(), renamed(side, name))).collect();
            let prefix = renamed(side, "");
            macros.insert("inline".to_owned(), String::new());
            macros.extend(
                ["__func__", "__FUNCTION__"]
                    .map(|name| (name.to_owned(), format!("({name} + {})", prefix.len()))),
            );
            macros.extend(
                program
                    .dialect
                    .short_enums
                    .then(|| ("enum".to_owned(), "enum __attribute__((packed))".to_owned())),
            );
            let has_alias = programs
                .both()
                .iter()
                .flat_map(|it| &it.functions)
                .any(|it| it.attributes.contains_key("alias"));
            macros.extend(has_alias.then(|| ("alias(name)".to_owned(), format!("alias(\"{prefix}\" name)"))));
            let mut scope = Scope {
                macros,
                saved: own_macros.iter().map(|name| name.to_string()).collect(),
                lines: String::new(),
            };
            scope.fix_sizes(trial, &typedefs);
            let [arm, disarm] = locals::macros(trial, side, &mut scope.macros, &mut scope.saved)?;
            let [before, after] = scope.write();
            Ok([before + &arm, disarm + &after])
        };
        let around = Pair { original: side(Side::Original)?, transformed: side(Side::Transformed)? };
        Ok(Includes {
            before: before + &locals::prototypes(trial),
            around,
            after: missing_definitions(interface, trial),
        })
    }

    pub(super) fn write(&self, paths: Pair<&str>, forced: &str, optimisations: &[&str]) -> String {
        let include = |side: Side| {
            let [before, after] = side.of(self.around.as_ref());
            format!("\n/* The {} */\n{before}{forced}#include \"{}\"\n{after}", side.noun(), side.of(paths))
        };
        let mut sides = Side::BOTH.map(include).concat();
        for flag in optimisations {
            sides = format!(
                "#pragma GCC push_options\n#pragma GCC optimize(\"{flag}\")\n{sides}#pragma GCC pop_options\n"
            );
        }
        format!("{}{sides}\n{}", self.before, self.after)
    }
}

/// The macros under which one file is included.
struct Scope {
    macros: BTreeMap<String, String>,
    /// The macros that are put back afterwards.
    saved: BTreeSet<String>,
    lines: String,
}

impl Scope {
    /// The file's own `#define` of a size is undone at the next keyword.
    fn fix_sizes(&mut self, trial: &Trial, typedefs: &BTreeSet<&str>) {
        let world = &trial.runs.original.world;
        let mut restore = String::new();
        for (index, root) in
            world.interface.roots.iter().enumerate().filter(|(_, root)| root.kind == Kind::Size)
        {
            let (name, value) = (root.name(), literal::number(world.input.scalars[index], Scalar::INT));
            self.saved.remove(name);
            self.lines +=
                &format!("#undef {name}\n#define {name} ({value})\n#pragma push_macro(\"{name}\")\n");
            restore += &format!("{} {} ", pragma("pop", name), pragma("push", name));
        }
        for word in KEYWORDS.iter().chain(typedefs).filter(|_| !restore.is_empty()) {
            self.macros.entry(word.to_string()).or_insert_with(|| word.to_string()).insert_str(0, &restore);
        }
    }

    fn write(mut self) -> [String; 2] {
        let bare = |head: &str| head.split('(').next().unwrap_or_default().to_owned();
        self.saved.extend(self.macros.keys().map(|head| bare(head)));
        let each = |action: &str| {
            self.saved.iter().map(|name| format!("#pragma {action}_macro(\"{name}\")\n")).join("")
        };
        let defines = self
            .macros
            .iter()
            .map(|(head, text)| format!("#undef {}\n#define {head} {text}\n", bare(head)))
            .join("");
        [format!("{}{}{defines}", each("push"), self.lines), each("pop")]
    }
}

/// Defines the globals that the files only declare, and lets what is never run stay undefined.
fn missing_definitions(interface: &Interface, trial: &Trial) -> String {
    let (programs, world) = (interface.subject.programs, &trial.runs.original.world);
    let mut lines = BTreeSet::new();
    for root in interface.roots.iter().filter(|root| root.kind == Kind::Size) {
        lines.insert(format!("#undef {}\n", root.name()));
    }
    for side in Side::BOTH {
        let program = side.of(programs);
        let exported =
            program.var_ids().filter(|&var| program[var].storage == Storage::Global { exported: true });
        for var in exported.filter(|&var| !is_library_variable(program, var)) {
            let (name, root) = (
                renamed(side, &program[var].name),
                interface.roots.iter().position(|root| side.of(root.vars) == Some(var)),
            );
            let block = world
                .blocks
                .iter()
                .find(|block| root.is_some() && block.root == root && block.source == Source::Variable);
            let class =
                if program[var].attributes.contains_key("thread_local") { "_Thread_local " } else { "" };
            lines.insert(match (block, &program[var].ty) {
                (Some(block), Type::Array { extent: None, .. }) => {
                    format!(
                        "{class}__typeof__({name}[0]) {name}[{} / sizeof {name}[0] + 1];\n",
                        trial.runs.original.extent(block).end
                    )
                }
                (Some(_), _) => format!("{class}__typeof__({name}) {name};\n"),
                (None, _) => format!("#pragma weak {name}\n"),
            });
        }
    }
    lines.into_iter().collect()
}

fn file_scope_names(program: &Program) -> Vec<&str> {
    let is_own = |&var: &VarId| {
        matches!(program[var].storage, Storage::Global { .. }) && !is_library_variable(program, var)
    };
    let globals = program.var_ids().filter(is_own).map(|var| program[var].name.as_str());
    let functions = program.functions.iter().filter(|function| {
        (function.body.is_some() || function.attributes.contains_key("alias"))
            && !is_system(program, function.span)
    });
    let is_identifier = |name: &&str| {
        !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    globals.chain(functions.map(|function| function.name.as_str())).filter(is_identifier).collect()
}

fn is_library_variable(program: &Program, var: VarId) -> bool {
    let name = program[var].name.as_str();
    STREAMS.contains(&name) || LIBRARY_VARIABLES.contains(&name) || is_system(program, program[var].span)
}
