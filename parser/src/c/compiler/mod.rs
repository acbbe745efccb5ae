//! Asks the user's compiler what it predefines, where it looks for headers, and what it has.
//!
//! presv holds no opinion of its own on these. The compiler is `$CC`, or else `cc`. It never sees a
//! user's file, so its answers depend only on itself and its flags, and can be [cached](cache).

pub(super) mod cache;
mod flags;
mod options;
mod search;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};

use itertools::Itertools;
use presv_ir::Dialect;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::cache::{Cache, Stamp};
pub use self::flags::Flags;
pub use self::options::Options;
use self::search::SearchPath;

/// Macros that `-dM` does not list, since the compiler computes them.
const COMPUTED: &str = "__DATE__ __TIME__ __TIMESTAMP__ __BASE_FILE__ __FILE_NAME__ __INCLUDE_LEVEL__ __has_include \
    __has_include_next __has_attribute __has_c_attribute __has_cpp_attribute __has_declspec_attribute __has_builtin \
    __has_constexpr_builtin __has_feature __has_extension __has_warning __is_identifier __building_module \
    __is_target_arch __is_target_vendor __is_target_os __is_target_environment";
/// Starts the name of each macro by which the probe reports.
const REPORT: &str = "__presv_";
/// The environment that can make one command run another compiler.
const SETTINGS: [&str; 6] =
    ["PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH", "SDKROOT", "DEVELOPER_DIR", "CCC_OVERRIDE_OPTIONS"];
/// The machine that presv models: a macro, the value that it has there, and what that says.
const MACHINE: [(&str, &str, &str); 11] = [
    ("__CHAR_BIT__", "8", "8-bit bytes"),
    ("__SIZEOF_INT__", "4", "a 32-bit `int`"),
    ("__SIZEOF_LONG__", "8", "a 64-bit `long`"),
    ("__SIZEOF_POINTER__", "8", "64-bit pointers"),
    ("__SIZEOF_WCHAR_T__", "4", "a 32-bit `wchar_t`"),
    ("__SIZEOF_LONG_DOUBLE__", "16", "a 16-byte `long double`"),
    ("__BYTE_ORDER__", "__ORDER_LITTLE_ENDIAN__", "little-endian memory"),
    ("__FLT_EVAL_METHOD__", "0", "floating point without excess precision"),
    ("__FINITE_MATH_ONLY__", "0", "IEEE 754 arithmetic"),
    ("__ASSOCIATIVE_MATH__", "0", "IEEE 754 arithmetic"),
    ("__cplusplus", "0", "C"),
];

/// How the user's files are compiled. The default knows no macro and no header.
#[derive(Default)]
pub(super) struct Build {
    pub compiler: Arc<Compiler>,
    pub flags: Flags,
    pub search_path: SearchPath,
    pub dialect: Dialect,
}

/// A compiler under the flags that it is passed.
#[derive(Default)]
pub(super) struct Compiler {
    command: Vec<String>,
    facts: Facts,
    pub cache: Cache,
    answers: Mutex<FxHashMap<String, String>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Facts {
    /// One definition to a line, without `#define`.
    macros: String,
    /// Those of `COMPUTED` that it has, and `trigraphs` if it replaces them.
    features: Vec<String>,
    quote_folders: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    /// What would have to change for any of its answers to change.
    stamps: Vec<Stamp>,
}

impl Build {
    /// The user's compiler under all flags in force: those in `$CC`, then those of the options.
    pub fn of(options: &Options) -> Result<Build, String> {
        let in_variable = |cause| format!("in $CC: {cause}");
        let mut command = flags::split(&env::var("CC").unwrap_or_default()).map_err(in_variable)?;
        let own = command.split_off(command.iter().take_while(|word| !word.starts_with('-')).count());
        let mut flags = Flags::from_iter([&Flags::from_words(own).map_err(in_variable)?, &options.flags]);
        flags.refuse_combinations()?;
        options.defines.iter().for_each(|define| flags.define(define));
        command.extend(command.is_empty().then(|| "cc".to_owned()));
        command.extend((!flags.dialect().skips_openmp).then(|| "-fopenmp".to_owned()));
        command.extend_from_slice(flags.passed());

        let compiler = Compiler::shared(command)?;
        let dialect = Dialect {
            unsigned_char: compiler.value("__CHAR_UNSIGNED__").is_some(),
            gnu_inline: compiler.value("__GNUC_GNU_INLINE__").is_some(),
            ..flags.dialect()
        };
        Ok(Build {
            search_path: SearchPath::new(&compiler, &flags, &options.include_dirs),
            compiler,
            flags,
            dialect,
        })
    }

    /// One whose standard headers give the limits of this dialect's types.
    pub fn of_dialect(dialect: Dialect) -> Result<Build, String> {
        let sign = if dialect.unsigned_char { "-funsigned-char" } else { "-fsigned-char" };
        Build::of(&Options { flags: format!("-fno-openmp {sign}").parse()?, ..Options::default() })
    }

    #[cfg(test)]
    pub fn caching_in(self, folder: PathBuf) -> Build {
        let Compiler { command, facts, .. } = &*self.compiler;
        let (command, facts, cache) = (command.clone(), facts.clone(), Cache::at(folder));
        Build { compiler: Arc::new(Compiler { command, facts, cache, ..Compiler::default() }), ..self }
    }
}

impl Compiler {
    /// Its predefined macros, one to a line.
    pub fn macros(&self) -> &str {
        &self.facts.macros
    }

    /// The text of a predefined macro.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.macros().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// Does it have the keywords of C23? GCC 13 and 14 have them, but give the version of a draft.
    pub fn is_c23(&self) -> bool {
        let number = |name| self.value(name).and_then(|text| text.trim_end_matches('L').parse::<u32>().ok());
        let version = number("__STDC_VERSION__");
        version >= Some(202311) || (version > Some(201710) && number("__GNUC__") >= Some(13))
    }

    /// The macros without a fixed text that it has, such as `__has_builtin`.
    pub fn computed_macros(&self) -> impl Iterator<Item = &str> {
        COMPUTED.split(' ').filter(|name| self.has(name))
    }

    /// Does it have this computed macro, or `trigraphs`?
    pub fn has(&self, feature: &str) -> bool {
        self.facts.features.iter().any(|other| other == feature)
    }

    /// The number that a question such as `__has_builtin(__builtin_expect)` expands to.
    pub fn ask(&self, question: &str) -> Result<String, String> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = answers.get(question).cloned().or_else(|| self.cache.read(question)) {
            return Ok(answer);
        }
        let (output, _) = run(&self.command, &["-P"], question)?;
        let answer = output.split_whitespace().next_back().unwrap_or_default().to_owned();
        self.cache.write(question, &answer);
        Ok(answers.entry(question.to_owned()).or_insert(answer).clone())
    }

    /// A process asks each compiler once.
    fn shared(command: Vec<String>) -> Result<Arc<Compiler>, String> {
        static KNOWN: Mutex<Vec<Arc<Compiler>>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiler) = known.iter().find(|compiler| compiler.command == command) {
            return Ok(compiler.clone());
        }
        let compiler = Arc::new(Compiler::new(command)?);
        known.push(compiler.clone());
        Ok(compiler)
    }

    fn new(command: Vec<String>) -> Result<Compiler, String> {
        let programs =
            command.iter().take_while(|word| !word.starts_with('-')).filter_map(|name| located(name));
        let programs = programs.map(Stamp::of).collect_vec();
        let cache = Cache::new((&command, &programs, SETTINGS.map(env::var_os)));
        let kept = cache.read("facts").filter(|facts: &Facts| facts.stamps.iter().all(Stamp::is_current));
        let (facts, cache) = match kept {
            Some(facts) => (facts, cache),
            None => {
                let facts = probe(&command)?;
                let cache = if may_be_kept(&command, &programs, &facts) { cache } else { Cache::default() };
                cache.write("facts", &facts);
                (facts, cache)
            }
        };
        let cache = cache.within((&facts.stamps, &facts.macros));
        let compiler = Compiler { command, facts, cache, answers: Mutex::default() };
        for (name, wanted, meaning) in MACHINE {
            if let Some(value) = compiler.value(name).filter(|value| *value != wanted) {
                let command = compiler.command.join(" ");
                return Err(format!(
                    "presv models only {meaning}, but `{command}` defines {name} as {value}"
                ));
            }
        }
        Ok(compiler)
    }
}

fn probe(command: &[String]) -> Result<Facts, String> {
    let report = |name| format!("#ifdef {name}\n#define {REPORT}{name}\n#endif\n");
    let text = COMPUTED.split(' ').map(report).join("") + &format!("??=define {REPORT}trigraphs\n");
    let (output, log) = run(command, &["-dM", "-v"], &text)?;
    let mut facts = Facts::default();
    for definition in output.lines().filter_map(|line| line.strip_prefix("#define ")).sorted() {
        match definition.strip_prefix(REPORT) {
            Some(feature) => facts.features.push(feature.trim_end().to_owned()),
            None => facts.macros.extend([definition, "\n"]),
        }
    }
    if facts.macros.is_empty() || !log.contains("End of search list") {
        return Err(format!("`{}` does not answer `-E -dM -v` as GCC and Clang do", command.join(" ")));
    }
    let listed_after = |title: &str| {
        let lines = log.lines().skip_while(|line| !line.starts_with(title)).skip(1);
        lines.map_while(|line| line.strip_prefix(' ')).map(PathBuf::from).collect_vec()
    };
    (facts.quote_folders, facts.folders) = (listed_after("#include \"...\""), listed_after("#include <...>"));
    // The compiler proper, which the command runs, and the folders that it would search if they existed.
    let proper = log.lines().filter(|line| line.contains(" -E ")).filter_map(|line| flags::split(line).ok());
    let absent = log.lines().filter_map(|line| line.strip_prefix("ignoring nonexistent directory "));
    let paths = proper.flat_map(|words| words.into_iter().next());
    facts.stamps = paths.chain(absent.map(|path| path.trim_matches('"').to_owned())).map(Stamp::of).collect();
    Ok(facts)
}

/// Do the answers depend on nothing that the cache's key and stamps leave out, such as the processor,
/// the working folder, a file that a flag names, or whatever a script looks at?
fn may_be_kept(command: &[String], programs: &[Stamp], facts: &Facts) -> bool {
    let is_script = |program: &Stamp| {
        let mut start = [0; 2];
        fs::File::open(&program.path)
            .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
            .is_err()
            || start == *b"#!"
    };
    let reads_more =
        |flag: &String| ["=native", "-specs", "-fplugin", "--config"].iter().any(|part| flag.contains(part));
    let mut paths =
        facts.folders.iter().chain(&facts.quote_folders).chain(facts.stamps.iter().map(|it| &it.path));
    !programs.iter().any(is_script) && !command.iter().any(reads_more) && paths.all(|path| path.is_absolute())
}

fn located(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return std::path::absolute(program).ok();
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| Path::is_file(path))
}

/// Preprocesses a short text, and gives the output and the log.
fn run(command: &[String], flags: &[&str], text: &str) -> Result<(String, String), String> {
    let mut process = Command::new(&command[0]);
    process.args(&command[1..]).args(["-E", "-w"]).args(flags);
    // A language that the user chose stays in force, and is then refused by its macros.
    process.args(["-x", "c"].into_iter().filter(|_| !command.iter().any(|flag| flag.starts_with("-x"))));
    process.arg("-").env("LC_ALL", "C").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for variable in search::VARIABLES.iter().chain(&["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"]) {
        process.env_remove(variable);
    }
    let output = process.spawn().and_then(|mut child| {
        // A compiler that refuses its flags does not read, and its log says why.
        _ = child.stdin.take().map(|mut input| writeln!(input, "{text}"));
        child.wait_with_output()
    });
    let output = output.map_err(|error| {
        format!("cannot run the C compiler `{}`: {error}; install one, or name it in $CC", command[0])
    })?;
    let [stdout, log] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        return Ok((stdout, log));
    }
    let complaint = log.lines().find(|line| line.contains("error:")).or(log.lines().next_back());
    let complaint = complaint.map_or_else(|| output.status.to_string(), str::to_owned);
    let advice = if complaint.contains("-fopenmp") { "; pass --cflags -fno-openmp" } else { "" };
    Err(format!("`{}` fails: {complaint}{advice}", command.join(" ")))
}
