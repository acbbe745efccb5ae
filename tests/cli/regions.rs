//! Functions that differ only in a region, between code that has no model.

use crate::{check, never_proved, with};

const UP: &str = "for (i = 0; i < n; i++) a[i] = b[i] + 1;";
const DOWN: &str = "for (int t = n - 1; t >= 0; t--) a[t] = b[t] + 1;";
const SHORT: &str = "for (int t = n - 1; t > 0; t--) a[t] = b[t] + 1;";

fn program(before: &str, region: &str, after: &str) -> String {
    format!(
        "#include <stdio.h>
        #include <stdlib.h>
        void f(int n) {{
            int i = 0;
            if (n < 2 || n > 1000) return;
            int *a = calloc(n + 1, sizeof(int)), *b = calloc(n + 1, sizeof(int));
            {before}
            puts(\"start\");
            {region}
            puts(\"done\");
            {after}
            printf(\"%d %d\", a[0], a[1]);
        }}"
    )
}

#[test]
fn the_code_around_a_region_needs_no_model() {
    check(&program("", UP, ""), &program("", DOWN, ""), &[], "equivalent");
    check(&program("", UP, ""), &program("", SHORT, ""), &[], "not-equivalent");
}

#[test]
fn a_counter_that_is_read_later_is_an_output() {
    let print = "printf(\"%d\", i);";
    check(&program("", UP, print), &program("", DOWN, print), &[], "not-equivalent");
}

#[test]
fn a_counter_that_is_read_through_a_pointer_is_an_output() {
    let (take, print) = ("int *p = &i;", "printf(\"%d\", *p);");
    check(&program(take, UP, print), &program(take, DOWN, print), &[], "not-equivalent");
}

#[test]
fn pointers_that_the_function_makes_overlap_are_not_taken_to_be_apart() {
    check(&program("b = a + 1;", UP, ""), &program("b = a + 1;", DOWN, ""), &[], "not-equivalent");
}

#[test]
fn a_difference_outside_the_region_is_not_skipped() {
    let code = "if (n == 777 && rand() == 12345) puts(\"@\");";
    never_proved(&program(&with(code, "x"), UP, ""), &program(&with(code, "y"), DOWN, ""), &[]);
}

#[test]
fn two_regions() {
    let twice = |first: &str, second: &str| {
        program("", &format!("{first} puts(\"again\"); b[0] = rand(); {second}"), "")
    };
    check(&twice(UP, UP), &twice(DOWN, DOWN), &[], "equivalent");
    check(&twice(UP, UP), &twice(DOWN, SHORT), &[], "not-equivalent");
}

#[test]
fn a_region_inside_a_timing_loop() {
    let timed = |region: &str| {
        program(
            "",
            &format!("for (int r = 0; r < 3; r++) {{ puts(\"tick\"); {region} puts(\"tock\"); }}"),
            "",
        )
    };
    check(&timed(UP), &timed(DOWN), &[], "equivalent");
    check(&timed(UP), &timed(SHORT), &[], "not-equivalent");
}

#[test]
fn a_value_handed_from_one_region_to_the_next_must_agree() {
    let code = "int k = @; puts(\"again\"); a[0] = k + 0 * @;";
    check(&program("", &with(code, "1"), ""), &program("", &with(code, "2"), ""), &[], "not-equivalent");
}

#[test]
fn a_region_that_returns_early_is_not_skipped_over() {
    never_proved(&program("", UP, ""), &program("", &format!("{DOWN} if (n == 777) return;"), ""), &[]);
}

#[test]
fn a_pointer_that_the_region_moves_is_not_forgotten() {
    check(
        &program("", "b[0] = 1; a[1] = 5;", ""),
        &program("", "b[0] = 1; a++; a[0] = 5;", ""),
        &[],
        "not-equivalent",
    );
}

#[test]
fn directives_outside_the_region_are_checked() {
    let racy = "\n#pragma omp parallel for\nfor (int k = 0; k < n; k++) b[k + 1] = b[k] + 1;";
    check(&program(racy, UP, ""), &program(racy, DOWN, ""), &[], "race");
}

#[test]
fn buffers_that_a_time_loop_swaps_stay_apart() {
    let stepped = |region: &str, swap: &str| {
        program("", &format!("for (int s = 0; s < 3; s++) {{ {region} {swap} }}"), "")
    };
    let swap = "int *old = b; b = a; a = old;";
    check(&stepped(UP, swap), &stepped(DOWN, swap), &[], "equivalent");
    check(&stepped(UP, "b = a + 1;"), &stepped(DOWN, "b = a + 1;"), &[], "not-equivalent");
}

#[test]
fn a_region_knows_a_local_that_is_set_once() {
    let program = |setup: &str, region: &str| {
        format!(
            "#include <stdio.h>\nint a[9]; void f(int k) {{ {setup} if (!fopen(\"x\", \"r\")) return; {region} puts(\"\"); }}"
        )
    };
    let (by_one, by_two) = (
        "for (int i = 0; i < n; i++) a[i] = i;",
        "for (int i = 0; i < n; i += 2) a[i] = i, a[i + 1] = i + 1;",
    );
    check(&program("int n = 8;", by_one), &program("int n = 8;", by_two), &[], "equivalent");
    for setup in ["int n = 8; if (k == 123457) n = 7;", "int n = 8; if (k == 123457) scanf(\"%d\", &n);"] {
        never_proved(&program(setup, by_one), &program(setup, by_two), &[]);
    }
}

#[test]
fn a_returned_row_needs_no_model() {
    let function = |region: &str, row: &str| {
        format!("int a[64], b[64], rows[2][8]; int *f(int n) {{ int i; {region} return rows[{row}]; }}")
    };
    check(&function(UP, "n & 1"), &function(DOWN, "n & 1"), &[], "equivalent");
    never_proved(&function(UP, "n & 1"), &function(DOWN, "n == 41"), &[]);
    never_proved(&function(UP, "n & 1"), &function(SHORT, "n & 1"), &[]);
}
