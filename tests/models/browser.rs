//! The report's scripts, in a real browser.

use std::os::unix::fs::MetadataExt;

use crate::common::{Run, Scratch};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";

#[test]
#[ignore = "needs `chromium` on the PATH"]
fn the_page_answers_clicks_and_keys() {
    let original =
        "int f(int n) {\n  int s = 0;\n  while (n > 0) {\n    s ^= n;\n    n /= 2;\n  }\n  return s;\n}";
    let scratch = Scratch::with(&[("a.c", original), ("b.c", &original.replace("s ^= n", "s = n ^ s"))]);
    assert_eq!(scratch.presv(&["check", "a.c", "b.c", "--report", "out.html"]).code, 0);
    let reader = format!("<script type=\"module\">{}</script></body>", include_str!("browser.js"));
    scratch.write("out.html", scratch.read("out.html").replace("</body>", &reader));

    let page = scratch.path("out.html");
    // Chromium does not start as root with its sandbox on.
    let is_root = page.metadata().unwrap().uid() == 0;
    let mut browser = scratch.command("chromium");
    browser.args(FLAGS.split_whitespace()).args(is_root.then_some("--no-sandbox"));
    let run = Run::of(browser.arg(format!("file://{}", page.display())));
    let title = run.stdout.lines().find(|line| line.starts_with("<title>"));
    assert_eq!(
        title,
        Some("<title>lights steps clears zooms pans switches themes</title>"),
        "{}",
        run.stderr
    );
}
