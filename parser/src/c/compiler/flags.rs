//! The flags of the user's build.
//!
//! Those that name macros, headers and folders are carried out here, so that the compiler's answers
//! do not depend on a project. Those that only concern output are dropped. The compiler gets the rest.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use presv_ir::{Dialect, SignedOverflow};

/// Flags whose value may be the next word.
const CARRIED_OUT: &str = "-I -iquote -isystem -idirafter -D -U -include -imacros";
const PASSED_WITH_VALUE: &str = "-x -B -isysroot -target -arch -Xclang -mllvm --param --sysroot";
const DROPPED_WITH_VALUE: &str =
    "-o -MF -MT -MQ -MJ -l -L -T -z -Xlinker -Xassembler -dumpbase -dumpdir -aux-info";

/// In these lists, a final `*` stands for any ending.
const DROPPED: &str = "-c -S -E -P -C -CC -H -v -w -s -M* -W* -g* -d* -pedantic* -pipe -shared -static* -rdynamic \
    -save-temps* --coverage -fsyntax-only -fdump-* -fopt-info* -fdiagnostics-* -fstack-usage -fcallgraph-info* \
    -ftest-coverage -fprofile-* -ftime-* -fdebug-prefix-map=* -frandom-seed=*";
/// Each changes what a program means in a way that has no model, or that no predefined macro shows.
const REFUSED: &str = "-fpack-struct* -fsso-struct=big-endian -mms-bitfields -mabi=ms -fms-extensions \
    -fplan9-extensions -funsigned-bitfields -fno-signed-bitfields -fsingle-precision-constant -ffreestanding \
    -fno-hosted -fexec-charset=* -fwide-exec-charset=* -finput-charset=* -fno-dollars-in-identifiers -traditional* \
    -fpreprocessed -fdirectives-only -I- -iprefix* -iwithprefix* -include-pch -include-barrier --include* \
    --imacros* --define-macro* --undefine-macro*";
/// Each lets the compiler change the results of floating-point operations.
const LOOSE_ARITHMETIC: &str =
    "fast-math unsafe-math-optimizations associative-math reciprocal-math finite-math-only";

/// Flags for a C compiler. They parse from a text with the shell's quoting, and display as one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// Each flag of `CARRIED_OUT`, with its value.
    carried_out: Vec<(&'static str, String)>,
    passed: Vec<String>,
}

impl Flags {
    /// The macros of `-D` and `-U` in order: the name with any parameters, and the text if it is defined.
    pub fn macros(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.carried_out.iter().filter_map(|(flag, value)| match *flag {
            "-D" => {
                Some(value.split_once('=').map_or((&value[..], Some("1")), |(name, text)| (name, Some(text))))
            }
            "-U" => Some((&value[..], None)),
            _ => None,
        })
    }

    /// The headers of `-include`.
    pub fn forced_headers(&self) -> impl Iterator<Item = &str> {
        self.values("-include")
    }

    /// The folders that are searched before the compiler's own.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        ["-iquote", "-I", "-isystem"].into_iter().flat_map(|flag| self.values(flag)).map(Path::new)
    }

    /// What the flags themselves say. The compiler's macros tell the rest.
    pub(crate) fn dialect(&self) -> Dialect {
        let mut signed_overflow = SignedOverflow::Undefined;
        for flag in &self.passed {
            signed_overflow = match (&flag[..], signed_overflow) {
                ("-fwrapv" | "-fno-strict-overflow", _) => SignedOverflow::Wraps,
                ("-ftrapv", _) => SignedOverflow::Traps,
                ("-fno-wrapv" | "-fstrict-overflow", SignedOverflow::Wraps)
                | ("-fno-trapv", SignedOverflow::Traps) => SignedOverflow::Undefined,
                (_, unchanged) => unchanged,
            };
        }
        Dialect {
            signed_overflow,
            any_types_alias: self.switch("strict-aliasing") == Some(false),
            short_enums: self.switch("short-enums") == Some(true),
            unsigned_char: self
                .passed
                .iter()
                .rfind(|flag| flag.ends_with("signed-char"))
                .is_some_and(|flag| matches!(&flag[..], "-funsigned-char" | "-fno-signed-char")),
            skips_openmp: self.switch("openmp") == Some(false),
            ..Dialect::default()
        }
    }

    pub(in crate::c) fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.carried_out.iter().filter(move |(other, _)| *other == flag).map(|(_, value)| &value[..])
    }

    pub(super) fn define(&mut self, definition: &str) {
        self.carried_out.push(("-D", definition.to_owned()));
    }

    /// Those that the compiler is given.
    pub(super) fn passed(&self) -> &[String] {
        &self.passed
    }

    /// The last of `-fNAME` and `-fno-NAME`.
    fn switch(&self, name: &str) -> Option<bool> {
        self.passed.iter().rev().filter_map(|flag| flag.strip_prefix("-f")).find_map(|flag| {
            let (rest, is_on) = flag.strip_prefix("no-").map_or((flag, true), |rest| (rest, false));
            (rest == name).then_some(is_on)
        })
    }

    pub(super) fn from_words(words: Vec<String>) -> Result<Flags, String> {
        let mut flags = Flags::default();
        let mut words = unwrapped(words, 0)?.into_iter();
        while let Some(word) = words.next() {
            let mut value_of = |flag: &str| match &word[flag.len()..] {
                "" => words.next().ok_or_else(|| format!("`{flag}` needs a value")),
                attached => Ok(attached.to_owned()),
            };
            let prefix_in = |list: &'static str| list.split(' ').find(|flag| word.starts_with(flag));
            if is_in(REFUSED, &word) && !word.to_ascii_lowercase().ends_with("charset=utf-8") {
                return Err(format!("presv has no model of C under `{word}`"));
            } else if let Some(flag) = prefix_in(CARRIED_OUT) {
                flags.carried_out.push((flag, value_of(flag)?));
            } else if is_in(PASSED_WITH_VALUE, &word) {
                let value = value_of(&word)?;
                flags.passed.extend([word, value]);
            } else if let Some(flag) = prefix_in(DROPPED_WITH_VALUE) {
                value_of(flag)?;
            } else if !is_in(DROPPED, &word) && !is_input_file(&word) {
                flags.passed.push(word);
            }
        }
        flags.refuse_combinations().map(|()| flags)
    }

    pub(super) fn refuse_combinations(&self) -> Result<(), String> {
        let level = self.passed.iter().rfind(|flag| flag.starts_with("-O"));
        let mut loose = LOOSE_ARITHMETIC.split(' ').filter(|name| self.switch(name) == Some(true));
        let loose = (loose.next().map(|name| format!("-f{name}")))
            .or(level.filter(|level| *level == "-Ofast" && self.switch("fast-math").is_none()).cloned())
            .or((self.switch("signed-zeros") == Some(false)).then(|| "-fno-signed-zeros".to_owned()));
        if let Some(flag) = loose {
            return Err(format!(
                "`{flag}` lets the compiler change floating-point results, so no proof would hold; \
                 leave it out, and pass --reassociate to let sums and products associate"
            ));
        }
        if self.switch("openmp") == Some(false) && self.switch("openmp-simd") == Some(true) {
            return Err("presv has no model of C under `-fopenmp-simd` with `-fno-openmp`".to_owned());
        }
        Ok(())
    }
}

impl FromStr for Flags {
    type Err = String;

    fn from_str(text: &str) -> Result<Flags, String> {
        Flags::from_words(split(text)?)
    }
}

/// Without the flags that were dropped.
impl fmt::Display for Flags {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let carried_out = self.carried_out.iter().flat_map(|(flag, value)| [*flag, value]);
        let words = self.passed.iter().map(String::as_str).chain(carried_out);
        out.write_str(&shlex::Quoter::new().allow_nul(true).join(words).map_err(|_| fmt::Error)?)
    }
}

impl<'a> FromIterator<&'a Flags> for Flags {
    fn from_iter<I: IntoIterator<Item = &'a Flags>>(parts: I) -> Flags {
        parts.into_iter().fold(Flags::default(), |mut all, part| {
            all.carried_out.extend_from_slice(&part.carried_out);
            all.passed.extend_from_slice(&part.passed);
            all
        })
    }
}

pub(super) fn split(text: &str) -> Result<Vec<String>, String> {
    shlex::split(text).ok_or_else(|| "a quote is never closed".to_owned())
}

/// The words with each `@FILE` read, and with what `-Wp,` and `-Xpreprocessor` pass on in their place.
fn unwrapped(words: Vec<String>, depth: usize) -> Result<Vec<String>, String> {
    const DEEPEST_FILE: usize = 8;
    let mut plain = Vec::with_capacity(words.len());
    for word in words.into_iter().filter(|word| !word.is_empty() && word != "-Xpreprocessor") {
        if let Some(list) = word.strip_prefix("-Wp,") {
            // Here, unlike elsewhere, these two take the name of a file.
            let with_value = |part| if matches!(part, "-MD" | "-MMD") { "-MF" } else { part };
            plain.extend(list.split(',').map(with_value).map(str::to_owned));
        } else if let Some(path) = word.strip_prefix('@') {
            if depth == DEEPEST_FILE {
                return Err(format!("`{word}` lies more than {DEEPEST_FILE} files of flags deep"));
            }
            let text = crate::input::read_text(&PathBuf::from(path)).map_err(|error| error.to_string())?;
            plain.extend(unwrapped(split(&text)?, depth + 1)?);
        } else {
            plain.push(word);
        }
    }
    Ok(plain)
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|flag| flag.strip_suffix('*').map_or(flag == word, |start| word.starts_with(start)))
}

fn is_input_file(word: &str) -> bool {
    !word.starts_with('-') && [".c", ".i", ".o", ".a", ".so"].iter().any(|ending| word.ends_with(ending))
}
