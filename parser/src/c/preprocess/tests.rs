//! Holds the preprocessor to `cc -E`.

use std::process::Command;

use presv_ir::{FileId, Sources};

use super::sharing;
use crate::Options;
use crate::c::lexer;
use crate::c::token::{Kind, Names};

#[test]
fn gives_the_tokens_of_the_system_preprocessor() {
    for example in include_str!("examples.txt").split("=====\n") {
        for text in [
            example.to_owned(),
            example.replace('\n', "\r").replace("__LINE__", ""),
            format!("\u{FEFF}{}", example.trim_end().replace('\n', "\r\n")),
        ] {
            assert_eq!(ours(&text).join(" "), theirs(&text).join(" "));
        }
    }
}

fn ours(text: &str) -> Vec<String> {
    let mut sources = Sources::default();
    let file = sources.add("test.c", text);
    let unit = super::run(&mut sources, file, &Options::default(), &[]).unwrap();
    let tokens = sharing::write_out(&unit.tokens).unwrap();
    let spellings =
        tokens.iter().filter(|token| token.kind != Kind::PragmaEnd).map(|token| unit.names.spelling(token));
    spellings.map(|text| if text == "#pragma" { "# pragma" } else { text }.to_owned()).collect()
}

fn theirs(text: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.c"), text).unwrap();
    let output = Command::new("cc")
        .current_dir(&folder)
        .args(["-E", "-P", "-w", "-fopenmp", "test.c"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut names = Names::default();
    let tokens = lexer::tokenize(&String::from_utf8_lossy(&output.stdout), FileId(0), &mut names).unwrap();
    tokens.iter().map(|token| names[token.text].to_owned()).collect()
}
