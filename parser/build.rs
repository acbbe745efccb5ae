//! Builds the parse tables of every grammar under `src/`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A new grammar comes with a change to its reader's `mod.rs`. LALRPOP skips grammars whose
    // tables are up to date, so those reruns cost nothing.
    println!("cargo::rerun-if-changed=src/c/mod.rs");
    println!("cargo::rerun-if-changed=src/tac/mod.rs");
    lalrpop::Configuration::new().use_cargo_dir_conventions().emit_rerun_directives(true).process()
}
