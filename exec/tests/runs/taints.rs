//! What a run tells its host of values from outside.

use presv_exec::{Code, Datum, Host, Progress, Settings, Site, Stop, Taint, Thread, Use};
use presv_ir::Value;

use super::parse;

#[derive(Default)]
struct Uses(Vec<Use>);

impl Host for Uses {
    fn tainted(&mut self, usage: Use, _: Taint, _: Site) -> Result<(), Stop> {
        self.0.push(usage);
        Ok(())
    }
}

/// Runs a body in which `x` is tainted and `y` is clean.
#[track_caller]
fn check(body: &str, expected: &[Use]) {
    let program = parse(&format!(
        "unsigned a[4], b[4]; unsigned same(unsigned v) {{ return v; }} unsigned f(unsigned x, unsigned y) {{ {body} }}"
    ));
    let code = Code::with(&program, Settings { taints: true, ..Settings::default() });
    let (mut memory, mut uses) = (code.memory().unwrap(), Uses::default());
    let (function, arguments) =
        (program.function_named("f").unwrap(), [Datum::outside(Value::Int(1)), Datum::clean(Value::Int(1))]);
    let mut thread = Thread::start(&code, &mut memory, &mut uses, function, &arguments).unwrap();
    while thread.step(&code, &mut memory, &mut uses).unwrap() == Progress::Ran {}
    uses.0.dedup();
    assert_eq!(uses.0, expected, "{body}");
}

#[test]
fn a_taint_follows_its_value_and_no_other() {
    check("return same(x) + 1;", &[Use::Result]);
    check("same(x); return same(y);", &[]);
    check("a[0] = x; return a[0];", &[Use::Result]);
    check("a[0] = x; a[1] = y; return a[1];", &[]);
    check("a[0] = x; a[0] = y; return a[0];", &[]);
    check("a[1] = x; memcpy(b, a, 12); return b[1];", &[Use::Result]);
    check("a[1] = x; memcpy(b, a, 12); return b[0] + b[2];", &[]);
    check("unsigned unset; return unset;", &[Use::Result]);
}

#[test]
fn each_use_that_another_value_could_change_is_told() {
    check("if (x) y = 2; return 0;", &[Use::Branch]);
    check("a[x] = y; return 0;", &[Use::Address]);
    check("y = y / x; return 0;", &[Use::Operand]);
    check("y = x / 3; return 0;", &[]);
    check("char cells[x]; return 0;", &[Use::Extent]);
    check("memset(a, 0, x); return 0;", &[Use::Extent]);
    check("a[0] = x; y = strlen((char *)a); return 0;", &[Use::Extent]);
}

#[test]
fn a_choice_taints_its_result_alone() {
    check("a[y + 1] = x ? 2 : 3; return a[2];", &[Use::Choice, Use::Result]);
    check("return y ? 2 : x;", &[]);
}
