//! The part of a witness that includes the two files, each under macros that keep it apart from the other.
//!
//! Two things have no handle from outside a file: a size macro that it defines itself, and a local.
//! Both are reached through `pop_macro`, fired from a word that comes just before them in the file.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_exec::library;
use presv_ir::{ExprKind, Pair, Program, Scalar, Side, Span, Storage, Type};

use super::scan::{Names, scan};
use super::stubs::Stubs;
use super::{literal, renamed};
use crate::interface::{Interface, Kind, STREAMS};
use crate::layout::Source;
use crate::trial::Trial;

/// The variables of the C library, which keep their names.
const LIBRARY_VARIABLES: [&str; 5] = ["optarg", "optind", "opterr", "optopt", "errno"];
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

        let mut before = String::new();
        for feature in all().flat_map(|names| &names.macros).filter(|name| *name == "_GNU_SOURCE").take(1) {
            before += &format!("#define {feature}\n");
        }
        let is_users = |header: &str| {
            programs
                .both()
                .iter()
                .flat_map(|program| program.sources.files())
                .any(|file| file.name().ends_with(header))
        };
        for header in all().flat_map(|names| &names.headers).unique().filter(|header| !is_users(header)) {
            before += &format!("#if __has_include(<{header}>)\n#include <{header}>\n#endif\n");
        }
        let is_declared = |name: &str| {
            Side::BOTH.iter().any(|&side| declares(side.of(programs), &side.of(scans.as_ref())[..], name))
        };
        before += &stubs.prototypes(is_declared);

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
            let is_external =
                |name: &str| program.function_named(name).is_some_and(|id| program[id].body.is_none());
            let kept = names.iter().filter(|name| !is_macro_only(name) && !is_external(name));
            let mut macros: BTreeMap<String, String> =
                kept.map(|name| (name.to_string(), renamed(side, name))).collect();
            macros.extend(stubs.macros());
            macros.insert("inline".to_owned(), String::new());
            let mut scope = Scope {
                macros,
                saved: own_macros.iter().map(|name| name.to_string()).collect(),
                lines: String::new(),
            };
            scope.fix_sizes(trial, &typedefs);
            scope.reach_locals(trial, side)?;
            Ok(scope.write())
        };
        let around = Pair { original: side(Side::Original)?, transformed: side(Side::Transformed)? };
        Ok(Includes {
            before: before + &local_hooks(trial),
            around,
            after: missing_definitions(interface, trial, stubs),
        })
    }

    pub(super) fn write(&self, paths: Pair<&str>, traps_overflow: bool) -> String {
        let include = |side: Side| {
            let [before, after] = side.of(self.around.as_ref());
            format!("\n/* The {} */\n{before}#include \"{}\"\n{after}", side.noun(), side.of(paths))
        };
        let mut sides = Side::BOTH.map(include).concat();
        if traps_overflow {
            sides = format!(
                "#pragma GCC push_options\n#pragma GCC optimize(\"trapv\")\n{sides}#pragma GCC pop_options\n"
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

    /// After the function's name, the first use of a local's name is its declaration. There a macro
    /// gives it its input, or has it copied out when it ends. An input array is moved out of the function.
    fn reach_locals(&mut self, trial: &Trial, side: Side) -> Result<(), String> {
        let world = &trial.runs.original.world;
        let (interface, program) = (world.interface, world.interface.program(side));
        let mut arm = String::new();
        for (block, index) in local_blocks(trial) {
            let root = &interface.roots[index];
            let Some(variable) = side.of(root.vars).map(|var| &program[var]) else { continue };
            let (name, span) = (&variable.name, variable.span);
            if root.kind == Kind::Parameter || world.blocks[block].size.is_none() || variable.is_static() {
                return Err(format!("a C program cannot reach `{name}` from outside its function"));
            }
            let is_input = root.is_input && !is_initialised(program, span);
            let kept = if root.is_compared {
                format!("(__attribute__((cleanup(presv_keep_{block}))) {name})")
            } else {
                name.clone()
            };
            let declarator = match root.number() {
                Some(ty) if is_input => format!(
                    "{kept} = {} {}",
                    literal::number(world.input.scalars[index], ty),
                    pragma("pop", name)
                ),
                None if is_input => format!("(*{}())", renamed(side, &format!("local_{block}"))),
                _ => format!("{kept} {}", pragma("pop", name)),
            };
            let stays = usize::from(is_input && root.number().is_none());
            let push = format!("#pragma push_macro(\"{name}\")\n");
            self.saved.insert(name.clone());
            self.lines +=
                &format!("{}#define {name} {declarator}\n{push}#undef {name}\n", push.repeat(1 - stays));
            arm += &format!(" {}", pragma("pop", name));
        }
        let function = &program[side.of(interface.subject.functions)].name;
        self.macros.entry(function.clone()).and_modify(|text| *text += &arm);
        Ok(())
    }

    fn write(mut self) -> [String; 2] {
        self.saved.extend(self.macros.keys().cloned());
        let each = |action: &str| {
            self.saved.iter().map(|name| format!("#pragma {action}_macro(\"{name}\")\n")).join("")
        };
        let defines =
            self.macros.iter().map(|(name, text)| format!("#undef {name}\n#define {name} {text}\n")).join("");
        [format!("{}{}{defines}", each("push"), self.lines), each("pop")]
    }
}

/// The blocks that are a local's or a parameter's own storage, each with its root.
pub(super) fn local_blocks<'a>(trial: &'a Trial) -> impl Iterator<Item = (usize, usize)> + 'a {
    let world = &trial.runs.original.world;
    let own = world.blocks.iter().enumerate().filter(|(_, block)| block.source == Source::Variable);
    own.filter_map(|(index, block)| Some((index, block.root?)))
        .filter(|&(_, root)| matches!(world.interface.roots[root].kind, Kind::Local | Kind::Parameter))
}

fn local_hooks(trial: &Trial) -> String {
    local_blocks(trial).map(|(block, _)| format!("static void presv_keep_{block}(void *);\n")).collect()
}

/// Defines the globals that the files only declare, and lets what is never run stay undefined.
fn missing_definitions(interface: &Interface, trial: &Trial, stubs: &Stubs) -> String {
    let (programs, world) = (interface.subject.programs, &trial.runs.original.world);
    let mut lines = BTreeSet::new();
    for root in interface.roots.iter().filter(|root| root.kind == Kind::Size) {
        lines.insert(format!("#undef {}\n", root.name()));
    }
    for side in Side::BOTH {
        let program = side.of(programs);
        let exported =
            program.var_ids().filter(|&var| program[var].storage == Storage::Global { exported: true });
        for var in exported.filter(|&var| !is_library_variable(&program[var].name)) {
            let (name, root) = (
                renamed(side, &program[var].name),
                interface.roots.iter().position(|root| side.of(root.vars) == Some(var)),
            );
            let block = world
                .blocks
                .iter()
                .find(|block| root.is_some() && block.root == root && block.source == Source::Variable);
            lines.insert(match (block, &program[var].ty) {
                (Some(block), Type::Array { extent: None, .. }) => {
                    format!(
                        "__typeof__({name}[0]) {name}[{} / sizeof {name}[0] + 1];\n",
                        trial.runs.original.extent(block).end
                    )
                }
                (Some(_), _) => format!("__typeof__({name}) {name};\n"),
                (None, _) => format!("#pragma weak {name}\n"),
            });
        }
        let unused =
            program.functions.iter().filter(|function| function.body.is_none() && !stubs.has(&function.name));
        let unused = unused.filter(|function| {
            function.exported && !library::knows(&function.name) && !function.name.starts_with("__")
        });
        lines.extend(
            unused
                .filter(|function| !is_math(program, &function.name))
                .map(|function| format!("#pragma weak {}\n", function.name)),
        );
    }
    lines.into_iter().collect()
}

/// Is it a function of `math.h` that the program applies? A weak reference would not link its library.
fn is_math(program: &Program, name: &str) -> bool {
    let mut found = false;
    for block in program.functions.iter().flat_map(|function| &function.body).flat_map(|body| &body.blocks) {
        block.for_each_operand(&mut |operand| {
            operand.walk(&mut |expr| {
                found |= matches!(&expr.kind, ExprKind::Math(other, _) if **other == *name)
            });
        });
    }
    found
}

fn file_scope_names(program: &Program) -> Vec<&str> {
    let globals =
        program.variables.iter().filter(|variable| matches!(variable.storage, Storage::Global { .. }));
    let functions = program.functions.iter().filter(|function| function.body.is_some());
    let globals = globals.map(|variable| variable.name.as_str()).filter(|name| !is_library_variable(name));
    let is_identifier = |name: &&str| {
        !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    globals.chain(functions.map(|function| function.name.as_str())).filter(is_identifier).collect()
}

fn is_library_variable(name: &str) -> bool {
    STREAMS.contains(&name) || LIBRARY_VARIABLES.contains(&name)
}

/// Does the program's own text declare this function?
fn declares(program: &Program, scans: &[Names], name: &str) -> bool {
    let span = program.function_named(name).map(|id| program[id].span).filter(|span| span.end > span.start);
    span.is_some_and(|span| {
        scans
            .get(span.file.0 as usize)
            .is_some_and(|names| names.declarators.contains(&(span.start as usize)))
    })
}

fn is_initialised(program: &Program, name: Span) -> bool {
    let at = program.locate(name);
    let rest = &at.file().text()[at.bytes().start..];
    rest.find([',', ';', '=']).is_some_and(|mark| rest[mark..].starts_with('='))
}

fn pragma(action: &str, name: &str) -> String {
    format!("_Pragma(\"{action}_macro(\\\"{name}\\\")\")")
}
