//! The races that an access history finds in one run, under each stance.

use presv_exec::race::{AccessHistory, Relation, Stance};
use presv_exec::{Access, Code, Host, Limits, Memory, Settings, Stop, Thread};
use presv_ir::Marker;

use super::parse;

/// Interrupts the run at the first race.
struct Watcher<'a> {
    code: &'a Code<'a>,
    history: AccessHistory<'a>,
}

impl Host for Watcher<'_> {
    const WATCHES: bool = true;

    fn access(&mut self, access: Access, _: &mut Memory) -> Result<(), Stop> {
        let (conflicts, history) = (self.history.record(access, 0, Some(access.site))?, &self.history);
        let mut relations = conflicts.iter().flat_map(|conflict| history.relations(conflict, self.code));
        let races = relations.any(|(relation, _)| relation == Relation::Race)
            || (access.write && history.replicated(access.at.object).next().is_some());
        if races { Err(Stop::Interrupted) } else { Ok(()) }
    }

    fn marker(&mut self, marker: Marker, thread: &Thread, _: &Code, _: &Memory) -> Result<(), Stop> {
        let (teams, body) =
            (&mut self.history.teams, self.code.program()[thread.site().function].body.as_ref().unwrap());
        teams.tick()?;
        match marker {
            Marker::Enter(id) => teams.enter(&body[id], None)?,
            Marker::Begin(id, _) => teams.begin(&body[id], Default::default())?,
            Marker::End(id, _) => teams.end(&body[id]),
            Marker::Leave(id) => teams.leave(&body[id]),
            Marker::Barrier => teams.barrier(),
        }
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.history.renew(object);
    }
}

/// Does a body race for the refuter, and for the prover? `@text@` is `#pragma omp text`, and `L(i, n)` a loop.
fn races(body: &str) -> [bool; 2] {
    let parts = body.split('@').enumerate();
    let body: String = parts
        .map(|(at, part)| if at % 2 == 1 { format!("\n#pragma omp {part}\n") } else { part.to_owned() })
        .collect();
    let program = parse(&format!(
        "#define L(i, n) for (int i = 0; i < n; i++)\nint x, a[16], b[16]; void f(void) {{ {body} }}"
    ));
    let code = Code::with(&program, Settings::default());
    [Stance::Refute, Stance::Prove].map(|stance| {
        let (mut memory, mut watcher) =
            (code.memory().unwrap(), Watcher { code: &code, history: AccessHistory::new(stance, 1 << 10) });
        let mut thread = Thread::new(&code, &mut memory, program.function_named("f").unwrap(), &[]).unwrap();
        match thread.run(&code, &mut memory, &mut watcher, &mut Limits::fuel(100_000)) {
            Err(Stop::Interrupted) => true,
            ending => ending.map(|_| false).unwrap(),
        }
    })
}

/// The body races with the first text in the place of `#`, and not with the second.
#[track_caller]
fn check(body: &str, racy: &str, safe: &str) {
    assert_eq!([racy, safe].map(|text| races(&body.replace('#', text))), [[true; 2], [false; 2]], "{body}");
}

#[test]
fn accesses_conflict_when_they_share_a_byte() {
    check("@parallel for@ L(i, 2) if (i) ((char *)a)[#] = 1; else a[0] = 1;", "3", "4");
    check("@parallel for@ L(i, 2) if (i) a[0] = 1; else ((char *)a)[#] = 1;", "3", "4");
    check("@parallel for@ L(i, 2) if (i) b[0] = a[#]; else memset(a, 0, 16);", "3", "4");
}

#[test]
fn later_reads_hide_no_earlier_one() {
    let nested =
        "@parallel for@ L(i, 2) { if (i == 0) b[9] = #; else { @parallel for@ L(j, 4) b[j] = x; x = 1; } }";
    check(nested, "x", "0");
    check("@simd safelen(4)@ L(i, 9) { if (i == 8) x = 1; if (i == 0 || i == #) b[i] = x; }", "5", "4");
    check(
        "@parallel for schedule(dynamic, 4)@ L(i, 8) { if (i >= #) b[i] = x; if (i == 7) x = 1; }",
        "3",
        "4",
    );
}

#[test]
fn the_constructs_tell_what_runs_together() {
    check("@parallel@ { @for #@ L(i, 4) a[i] = 1; @for@ L(i, 4) b[i] = a[3 - i]; }", "nowait", "");
    check("@parallel@ { @master@ x = 1; @#@ b[0] = x; }", "single", "master");
    check("@parallel@ { # x = 1; }", "", "@single@");
    check("@simd@ L(i, 8) a[i + 1] = a[#];", "i", "i + 2");
    check("@parallel for schedule(guided, 4)@ L(i, 8) if (i < #) x++;", "5", "4");
}

#[test]
fn a_doubt_is_settled_by_the_stance() {
    let twice = "@parallel@ { @for schedule(static) nowait@ L(i, 4) a[i] = 1; @for schedule(static)@ L(i, 4) b[i] = a[i]; }";
    assert_eq!(races(twice), [false, true]);
    assert_eq!(races("int c = 2; @parallel for schedule(static, c)@ L(i, 2) x = i;"), [false, true]);
}
