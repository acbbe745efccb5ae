//! Tells the binary where to find Z3 at run time, and names the package when there is no Z3 to link.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=Z3_LIBRARY_PATH_OVERRIDE");
    let fetched = env::var("Z3_LIBRARY_PATH_OVERRIDE").ok();
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Where `make install` and `make dist` put the libraries that they bring.
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/../lib/presv");
    }
    match fetched {
        Some(folder) => {
            // Ahead of the system's folders, which another library may name and an older Z3 may be in.
            println!("cargo::rustc-link-search=native={folder}");
            println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        }
        None if lacks_z3() => {
            eprintln!(
                "presv needs Z3. Run `make setup`, or install the package libz3-dev (Debian, Ubuntu), \
                 z3-devel (Fedora) or z3 (Homebrew)."
            );
            return ExitCode::FAILURE;
        }
        None => {}
    }
    ExitCode::SUCCESS
}

/// Do pkg-config and the linker both fail to find it?
fn lacks_z3() -> bool {
    let fails =
        |command: &mut Command| command.stderr(Stdio::null()).status().map(|status| !status.success());
    let probe = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("probe");
    let mut link = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    link.args(["-shared", "-x", "c", "/dev/null", "-lz3", "-o"]).arg(probe);
    fails(Command::new("pkg-config").args(["--exists", "z3"])).unwrap_or(true)
        && fails(&mut link).unwrap_or(false)
}
