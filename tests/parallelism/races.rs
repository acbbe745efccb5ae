//! `presv races`.

use crate::common::Scratch;
use crate::with_pragmas;

/// Each case is a program, its verdict, and the method that gives it.
#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let mut faults = Vec::new();
    for &(text, verdict, method) in cases {
        let run = Scratch::with(&[("p.c", &with_pragmas(text))]).presv(&["races", "p.c", "--json"]);
        let answer = run.json();
        let code = ["race-free", "race", "", "unknown"].iter().position(|it| *it == verdict).unwrap() as i32;
        if answer["verdict"] != verdict || run.code != code || answer["functions"][0]["method"] != method {
            faults.push(format!(
                "{text}\n  {} by {}: {}",
                answer["verdict"], answer["functions"][0]["method"], answer["message"]
            ));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn order_that_only_changes_the_result_is_no_race() {
    let function = |body: &str| format!("void f(int n, double *a) {{ double s = 0; {body} }}");
    let each = "for (int i = 0; i < n; i++)";
    let bodies = [
        format!("@parallel for reduction(+:s)@ {each} s += a[i];"),
        format!("@parallel for@ {each} {{ @critical@ s = 2 * s + a[i]; }}"),
        format!("@parallel for@ {each} printf(\"%f\", a[i]);"),
        format!("@parallel@ {{ double t = 0; @for@ {each} t += a[i]; @critical@ s = s / 2 + t; }}"),
        "@parallel@ a[omp_get_thread_num()] = 1;".to_owned(),
        "@parallel@ { if (omp_get_thread_num() == 0) s = 1; @barrier@ a[omp_get_thread_num()] = s; }".to_owned(),
        "@parallel@ { int size = n / omp_get_num_threads(), me = omp_get_thread_num(); for (int i = me * size; i < me * size + size; i++) a[i] = 0; }".to_owned(),
        "@parallel@ for (int i = omp_get_thread_num(), step = omp_get_num_threads(); i < n; i += step) a[i] = 0;".to_owned(),
    ];
    bodies.iter().for_each(|body| check(&[(&function(body), "race-free", "static")]));
}

#[test]
fn a_race_is_replayed() {
    let each = "for (int i = 0; i < n; i++)";
    check(&[
        (&format!("void f(int n, int *a) {{ @parallel for@ {each} a[i] = a[i + 300]; }}"), "race", "replay"),
        (&format!("void f(int n, int *a, int *k) {{ @parallel for@ {each} a[k[i]]++; }}"), "race", "replay"),
        (
            &format!(
                "void f(int n, int *a) {{ int t = 0; @parallel for firstprivate(t)@ {each} {{ a[i] = t; t = i; }} }}"
            ),
            "race",
            "replay",
        ),
        (
            &format!(
                "void f(int n, int *a) {{ int s = 0; @parallel for reduction(+:s)@ {each} {{ s++; a[i] = s; }} }}"
            ),
            "race",
            "replay",
        ),
        (
            &format!(
                "int main(int argc, char **argv) {{ int n = argc > 1 ? atoi(argv[1]) : 9, a[n]; @parallel for@ {each} a[i % 500] = i; }}"
            ),
            "race",
            "replay",
        ),
        ("int main() { int x; @parallel@ if (omp_get_thread_num() < 2) x = 1; }", "race", "explore"),
    ]);
}

#[test]
fn a_subscript_that_leaves_its_row_is_followed() {
    let nest = |last| {
        format!(
            "int main() {{ int b[9][9] = {{0}}; @parallel for@ for (int i = 1; i < 9; i++) for (int j = {last}; j < 9; j++) b[i][j] = b[i][j - 1]; }}"
        )
    };
    check(&[(&nest(1), "race-free", "static"), (&nest(0), "race", "replay")]);
    let sized = "void f(int n, int b[99][99]) { @parallel for@ for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[i][j] = 0; }";
    let answer = Scratch::with(&[("p.c", &with_pragmas(sized))]).presv(&["races", "p.c", "--json"]).json();
    assert_eq!(answer["verdict"], "race-free");
    assert!(answer["assumptions"].to_string().contains("within the extent"), "{answer}");
}

#[test]
fn one_run_stands_for_all_only_when_no_input_steers_it() {
    let scatter = |setup: &str, body: &str| {
        format!(
            "int k[4] = {{3, 1, 0, 2}}, a[4]; void set(int d) {{ k[0] -= d; }} int main(int argc, char **argv) {{ {setup}; @parallel for@ for (int i = 0; i < 4; i++) {body}; printf(\"%d\", a[0] ? 1 : 2); }}"
        )
    };
    check(&[
        (&scatter("", "a[k[i]] = i"), "race-free", "run"),
        (&scatter("a[0] = rand()", "a[k[i]] += i"), "race-free", "run"),
        (&scatter("k[0] = 1", "a[k[i]] = i"), "race", "replay"),
    ]);
    for (setup, body) in [
        ("if (argc * argc == 152399025) k[0] = 1", "a[k[i]] = i"),
        ("k[0] -= (rand() ^ 77) * 3 == 370370367", "a[k[i]] = i"),
        ("int t = (rand() ^ 77) * 3 == 370370367", "a[k[i]] = t ? a[0] : 0"),
        ("set((rand() ^ 77) * 3 == 370370367)", "a[k[i]] = i"),
        ("k[0] -= omp_get_max_threads() == 77", "a[k[i]] = i"),
        ("static char s[9]; scanf(\"%s\", s); k[0] -= s[7] == 77", "a[k[i]] = i"),
        ("static char s[999]; fread(s, 1, 999, stdin); k[0] -= s[777] == 77", "a[k[i]] = i"),
        ("k[0] -= (long)a % 4096 != 0", "a[k[i]] = i"),
        ("", "{ a[k[i]] = 0; printf(\"%s\", (char *)a); }"),
    ] {
        let answer = Scratch::with(&[("p.c", &with_pragmas(&scatter(setup, body)))])
            .presv(&["races", "p.c", "--json", "--timeout", "1"])
            .json();
        assert_ne!(answer["verdict"], "race-free", "{setup}");
    }
}

#[test]
fn no_method_proves_what_another_file_or_the_implementation_decides() {
    for text in [
        "extern const int n; int a[9]; int main() { if (n < 9) { @parallel for@ for (int i = 0; i < n; i++) a[i] = a[i + 1]; } }",
        "int n, a[9]; __attribute__((constructor)) static void set(void) { n = 8; } int main() { @parallel for@ for (int i = 0; i < n; i++) a[i] = a[i + 1]; }",
        "int a[200]; int main() { @parallel for@ for (signed char i = -100; i < 100; i++) a[i + 100] = i; }",
    ] {
        let answer = Scratch::with(&[("p.c", &with_pragmas(text))]).presv(&["races", "p.c", "--json"]).json();
        assert_ne!(answer["verdict"], "race-free", "{text}");
    }
}

#[test]
fn a_team_has_one_thread_past_the_active_levels() {
    let program = |levels| {
        format!(
            "int main() {{ omp_set_dynamic(0); omp_set_max_active_levels({levels}); @parallel num_threads(2)@ {{ int s = 0; @parallel for@ for (int j = 0; j < 4; j++) s += j; }} }}"
        )
    };
    check(&[(&program(1), "race-free", "explore"), (&program(2), "race", "replay")]);
}

#[test]
fn a_callers_arguments_are_checked() {
    let shift =
        "void shift(int n, int *p, int *q) { @parallel for@ for (int i = 1; i < n; i++) p[i] = q[i - 1]; }";
    check(&[
        (shift, "race-free", "static"),
        (&format!("{shift} int a[9], b[9]; int main() {{ shift(9, a, b); }}"), "race-free", "static"),
        (&format!("{shift} int a[9]; int main() {{ shift(9, a, a); }}"), "race", "replay"),
    ]);
}

#[test]
fn what_has_no_model_is_unknown_with_its_place() {
    let run = Scratch::with(&[("p.c", "int main() { int x;\n#pragma omp task\nx = 1; }")])
        .presv(&["races", "p.c", "--json"]);
    assert_eq!(run.code, 3);
    assert!(run.json()["reason"].as_str().unwrap().starts_with("p.c:2: "), "{run:?}");
}

#[test]
fn threads_of_the_programs_own_are_explored() {
    let program = |guard: &str| {
        format!(
            "#include <pthread.h>\nint x; pthread_mutex_t l = PTHREAD_MUTEX_INITIALIZER; void *w(void *p) {{ {guard} return 0; }} int main() {{ pthread_t t; pthread_create(&t, 0, w, 0); w(0); pthread_join(t, 0); }}"
        )
    };
    check(&[
        (&program("x++;"), "race", "explore"),
        (&program("pthread_mutex_lock(&l); x++; pthread_mutex_unlock(&l);"), "race-free", "explore"),
    ]);
}

#[test]
fn assumptions_narrow_the_claim_but_may_not_empty_it() {
    let text = with_pragmas(
        "void f(int n, int m, int *a) { @parallel for@ for (int i = 0; i < n; i++) a[i] = a[i + m]; }",
    );
    let scratch = Scratch::with(&[("p.c", &text)]);
    assert_eq!(scratch.presv(&["races", "p.c"]).code, 1);
    let run = scratch.presv(&["races", "p.c", "--assume", "m >= n"]);
    assert!(run.code == 0 && run.stdout.contains("assumed: m >= n"), "{run:?}");
    assert_eq!(scratch.presv(&["races", "p.c", "--assume", "m > n && n > m"]).code, 2);
    assert_eq!(scratch.presv(&["races", "p.c", "--assume", "k > 0"]).code, 2);
    assert_eq!(scratch.presv(&["races", "p.c", "--function", "g"]).code, 2);
}
