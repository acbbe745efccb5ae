//! Finds libisl.

fn main() {
    if let Err(error) = pkg_config::Config::new().atleast_version("0.25").probe("isl") {
        eprintln!(
            "presv needs pkg-config and libisl 0.25 or later. Install the package libisl-dev \
             (Debian, Ubuntu), isl-devel (Fedora) or isl (Homebrew).\n\n{error}"
        );
        std::process::exit(1);
    }
}
