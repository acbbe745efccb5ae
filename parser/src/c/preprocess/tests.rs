//! Holds the preprocessor to `cc -E`, with and without snapshots.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use presv_ir::{FileId, Sources};
use tempfile::TempDir;

use super::sharing;
use crate::Options;
use crate::c::compiler::Build;
use crate::c::lexer;
use crate::c::token::{Kind, Names};

/// Those of C17, of POSIX and of OpenMP.
const HEADERS: &str = "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign \
    stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar wchar wctype \
    aio arpa/inet cpio dirent dlfcn fcntl fmtmsg fnmatch ftw glob grp iconv langinfo libgen monetary mqueue net/if \
    netdb netinet/in netinet/tcp nl_types poll pthread pwd regex sched search semaphore spawn strings sys/ipc \
    sys/mman sys/msg sys/resource sys/select sys/sem sys/shm sys/socket sys/stat sys/statvfs sys/time sys/times \
    sys/types sys/uio sys/un sys/utsname sys/wait syslog tar termios ulimit unistd utime utmpx wordexp omp";

#[test]
fn gives_the_compilers_tokens_for_awkward_input() {
    let place = Place::new("");
    for example in include_str!("examples.txt").split("=====\n") {
        place.compare(example);
        place.compare(&example.replace('\n', "\r").replace("__LINE__", ""));
        place.compare(&format!("\u{FEFF}{}", example.trim_end().replace('\n', "\r\n")));
    }
}

#[test]
fn gives_the_compilers_tokens_for_each_standard_header() {
    let place = Place::new("");
    HEADERS.split(' ').for_each(|header| place.compare(&format!("#include <{header}.h>\n")));
}

#[test]
fn gives_every_macro_of_the_headers_its_text_under_any_flags() {
    let includes = HEADERS.split(' ').map(|header| format!("#include <{header}.h>\n")).join("");
    for flags in
        ["", "-O2 -D_FORTIFY_SOURCE=2 -D_GNU_SOURCE", "-std=c99 -funsigned-char -D_FILE_OFFSET_BITS=64"]
    {
        let place = Place::new(flags);
        let definitions = place.compile(&includes, "-dM");
        let uses = definitions.lines().filter_map(|line| {
            let head = line.split(' ').nth(1)?;
            // Some take only a number or a string.
            let is_usable = !head.starts_with('_') && !line.contains("__glibc_macro_warning");
            is_usable.then(|| head.replace("...", ""))
        });
        place.compare(&format!("{includes}{}\n", uses.sorted().join("\n")));
    }
}

#[test]
fn follows_the_flags() {
    let text = "A B C D _OPENMP __OPTIMIZE__ __AVX2__ linux \"??!\" ??= a??/\nb\n#if '\\377' > 0\nunsigned\n#endif\n#include \"h.h\"\n#include <h.h>\n";
    for flags in [
        "-DA -D B=2 -DC -U C '-DD=\"x y\"' -Ulinux -I one",
        "-O2 -mavx2 -std=c11 -Wp,-DA=3,-UB -iquote two -isystem one",
        "-fno-openmp -funsigned-char -trigraphs -isystem two -I two -I one",
        "-idirafter two -I one -include two/h.h -imacros one/h.h",
    ] {
        let place = Place::new("");
        place.write(
            "one/h.h",
            "one\n#define A from_one\n#if __has_include_next(<h.h>)\n#include_next <h.h>\n#endif\n",
        );
        place.write("two/h.h", "two\n#define B from_two\n");
        let root = place.folder.path().display();
        let flags = flags.replace(" one", &format!(" {root}/one")).replace(" two", &format!(" {root}/two"));
        place.under(&flags).compare(text);
    }
}

#[test]
fn a_snapshot_is_not_used_where_it_does_not_hold() {
    let place = Place::new("");
    fs::create_dir(place.folder.path().join("own")).unwrap();
    let flags = format!("-I {}/own", place.folder.path().display());
    let place = place.under(&flags);
    let text = "#include <assert.h>\n#include <string.h>\nassert(NULL)\n";
    for before in [
        "",
        "#define NDEBUG\n",
        "#define _GNU_SOURCE\n",
        "#define strlen mine\n",
        "#define NULL 0\n",
        "#undef __GNUC__\n",
    ] {
        place.compare(&format!("{before}{text}"));
        place.compare(&format!("#include <stdlib.h>\n{before}{text}"));
    }
    for own in ["first\n", "second\n"] {
        place.write("own/strings.h", own);
        place.compare(text);
    }
    let entries = fs::read_dir(place.folder.path().join("cache"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect_vec();
    assert!(entries.len() > 2);
    for entry in entries {
        let kept = fs::read_to_string(&entry).unwrap();
        assert!(!kept.contains("\\nmine\\n") && !kept.contains("\\nsecond\\n"));
        fs::write(entry, &kept[..kept.len() / 2]).unwrap();
    }
    place.compare("#include <assert.h>\n");
}

/// A folder with a cache of its own.
struct Place {
    folder: TempDir,
    flags: String,
}

impl Place {
    fn new(flags: &str) -> Place {
        Place { folder: tempfile::tempdir().unwrap(), flags: flags.to_owned() }
    }

    fn under(self, flags: &str) -> Place {
        Place { flags: flags.to_owned(), ..self }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The second reading finds the snapshots of the first.
    fn compare(&self, text: &str) {
        let mut names = Names::default();
        let tokens = lexer::tokenize(&self.compile(text, "-P"), FileId(0), false, &mut names).unwrap();
        let theirs = tokens.iter().map(|token| &names[token.text]).join(" ");
        for ours in [self.read(text), self.read(text)] {
            let same = ours.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
            let near = |text: &str| text.chars().skip(same.saturating_sub(80)).take(200).collect::<String>();
            assert_eq!(near(&ours), near(&theirs), "under `{}`: {:.200}", self.flags, text);
        }
    }

    fn read(&self, text: &str) -> String {
        let options = Options { flags: self.flags.parse().unwrap(), ..Options::default() };
        let build = Build::of(&options).unwrap().caching_in(self.folder.path().join("cache"));
        let mut sources = Sources::default();
        let file = sources.add(self.folder.path().join("test.c").to_string_lossy(), text);
        let unit = super::run(&mut sources, file, &build, &[], &[]).unwrap();
        let tokens = sharing::write_out(&unit.tokens).unwrap();
        let spellings = tokens
            .iter()
            .filter(|token| token.kind != Kind::PragmaEnd)
            .map(|token| unit.names.spelling(token));
        spellings.map(|text| if text == "#pragma" { "# pragma" } else { text }).join(" ")
    }

    fn compile(&self, text: &str, mode: &str) -> String {
        self.write("test.c", text);
        let command = format!("${{CC:-cc}} -E {mode} -w -fopenmp {} \"$0\"", self.flags);
        let output = Command::new("sh")
            .args(["-c", &command])
            .arg(self.folder.path().join("test.c"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
