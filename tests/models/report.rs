//! The HTML report.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::AWKWARD;
use crate::common::{Run, Scratch};

const SHIFT: &str = "void f(int n, int a[n + 1][n + 1]) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] = a[i - 1][j + 1] ^ 1;
}";
const SUM: &str = "int f(int n, int k) {
  int s = 0;
  for (int i = 0; i < n; i++)
    s ^= (k & 7) + i;
  return s;
}";

/// The exit code and the page.
fn report(original: &str, transformed: &str) -> (i32, String) {
    let scratch = Scratch::with(&[("a.c", original), ("b.c", transformed)]);
    let run = scratch.presv(&["check", "a.c", "b.c", "--report", "out.html"]);
    let page = scratch.read("out.html");
    let ids = values(&page, " id").collect_vec();
    assert!(ids.iter().all_unique());
    let (ids, named) =
        (BTreeSet::from_iter(ids), values(&page, "data-lights").chain(values(&page, "data-shows")));
    assert!(named.flat_map(str::split_whitespace).all(|id| ids.contains(id)));
    assert!(["src", "href"].iter().all(|name| values(&page, name).next().is_none()));
    assert!(!page.contains("url(") && !page.contains("@import"));
    (run.code, page)
}

fn values<'a>(page: &'a str, attribute: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let found = page.split(&format!("{attribute}=\"")).skip(1).collect_vec();
    found.into_iter().map(|rest| rest.split('"').next().unwrap())
}

#[test]
fn a_paired_path_lights_both_sources_and_both_models() {
    let hoisted = SUM.replace("int s = 0;", "int s = 0, m = k & 7;").replace("(k & 7) + i", "m + i");
    let (code, page) = report(SUM, &hoisted);
    assert_eq!(code, 0);
    assert!(page.contains("Paired paths") && page.contains("Assumptions"));
    let lights_all = |ids: &str| {
        ["s0f0-4", "s1f0-4", "view0s0", "view0s1", "view1s0", "view1s1"].iter().all(|id| ids.contains(id))
    };
    assert!(values(&page, "data-lights").any(lights_all));
}

#[test]
fn a_broken_dependence_is_an_arrow_on_both_sides() {
    let mut lines = SHIFT.lines().collect_vec();
    lines.swap(1, 2);
    let (code, page) = report(SHIFT, &lines.join("\n"));
    assert_eq!(code, 1);
    for part in [
        "<mark>",
        "class=\"arrow kept\"",
        "class=\"arrow fault\"",
        "(i = 1, j = 1) writes <code>a[1][1]</code>",
        "too early",
    ] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn a_racing_pair_is_an_arrow() {
    let (code, page) =
        report(SHIFT, &SHIFT.replace("  for (int i", "#pragma omp parallel for\n  for (int i"));
    assert_eq!(code, 1);
    assert!(page.contains("class=\"arrow fault\"") && page.contains("either may come first"));
}

#[test]
fn tiles_have_their_own_colours_and_missed_iterations_are_hollow() {
    let plain = "void f(int n, int a[n]) { for (int i = 0; i < n; i++) a[i] ^= 1; }";
    let tiled = plain.replace(
        "for (int i = 0; i < n;",
        "for (int t = 0; t < n; t += 16) for (int i = t; i < (t + 16 < n ? t + 16 : n);",
    );
    let (_, page) = report(plain, &tiled);
    assert_eq!(
        ["h0", "h1", "h2", "h3"].map(|hue| page.matches(&format!("<circle class=\"{hue}\"")).count()),
        [16, 16, 16, 0]
    );
    assert!(!page.contains("<circle class=\"missed\""));
    assert!(report(plain, &plain.replace("i = 0", "i = 1")).1.contains("<circle class=\"missed\""));
}

#[test]
fn source_text_stays_text() {
    let (code, page) = report(AWKWARD, &AWKWARD.replace("x & 1", "x & 2"));
    assert_eq!(code, 1);
    assert!(page.contains("&lt;/script&gt;&lt;img src=x onerror=&quot;alert(1)&quot;&gt;"));
    assert!(!page.contains("<img") && !page.contains("<b>&"));
    assert_eq!(page.matches("<script").count(), page.matches("</script").count());
}

#[test]
fn without_graphviz_the_models_are_text() {
    let scratch = Scratch::with(&[("a.c", SUM)]);
    let mut command = scratch.command(env!("CARGO_BIN_EXE_presv"));
    let run = Run::of(
        command
            .env("PATH", crate::with_only_the_compiler(&scratch))
            .args(["check", "a.c", "a.c", "--report", "out.html"]),
    );
    let page = scratch.read("out.html");
    assert_eq!(run.code, 0);
    assert!(page.contains("apt install graphviz") && page.contains("net f: ") && page.contains("fsmd f: "));
}
