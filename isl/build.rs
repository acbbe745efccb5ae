//! Finds libisl.

fn main() {
    // Naming the system's own folder would put its Z3 ahead of a newer one.
    if let Err(error) =
        pkg_config::Config::new().print_system_libs(false).atleast_version("0.25").probe("isl")
    {
        eprintln!(
            "presv needs pkg-config and libisl 0.25 or later. Install the package libisl-dev \
             (Debian, Ubuntu), isl-devel (Fedora) or isl (Homebrew).\n\n{error}"
        );
        std::process::exit(1);
    }
}
