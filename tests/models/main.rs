//! `presv model` and `presv check --report`, through the binary.

mod browser;
#[path = "../common/mod.rs"]
mod common;
mod folding;
mod formats;
mod report;
mod sides;

use quick_xml::events::Event;

/// Source text that would break out of a DOT string, an XML element or a script.
const AWKWARD: &str = r#"int puts(const char *);
int f(int x) { // </script><img src=x onerror="alert(1)">
  puts("\"];} <b>&nbsp;&lt; \\N ]]>");
  return x & 1;
}
"#;

/// The names of the elements of a well-formed XML text, and all its text.
#[track_caller]
fn read_xml(xml: &str) -> (Vec<String>, String) {
    let (mut reader, mut names, mut text) = (quick_xml::Reader::from_str(xml), Vec::new(), String::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                names.push(String::from_utf8_lossy(tag.name().0).into_owned())
            }
            Event::Text(part) => text += &part.decode().unwrap(),
            Event::GeneralRef(name) => {
                text += &quick_xml::escape::unescape(&format!("&{};", name.decode().unwrap())).unwrap();
            }
            Event::Eof => return (names, text.replace('\u{a0}', " ")),
            _ => {}
        }
    }
}

/// The width and the height of an SVG picture.
fn points(svg: &str) -> [u32; 2] {
    ["width=\"", "height=\""]
        .map(|name| svg.split_once(name).unwrap().1.split_once("pt").unwrap().0.parse().unwrap())
}

/// A folder to serve as `PATH`, in which there is no program but `cc`.
fn with_only_the_compiler(scratch: &common::Scratch) -> std::path::PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let compiler =
        std::env::split_paths(&folders).map(|folder| folder.join("cc")).find(|path| path.exists()).unwrap();
    let folder = scratch.path("bin");
    if std::fs::create_dir(&folder).is_ok() {
        std::os::unix::fs::symlink(compiler, folder.join("cc")).unwrap();
    }
    folder
}
