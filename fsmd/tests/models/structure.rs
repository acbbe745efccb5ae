//! What may fire together, what is removed, how large the models get, and the promises of their types.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_exec::{Cells, Limits, Recorder};
use presv_fsmd::{Fsmd, FsmdListing};
use presv_ir::Value;
use presv_pres::show::Labels;
use presv_pres::{Game, Holds, Net, Options, PlaceId, Role, TransitionId};

use crate::{interface, kernel};

#[test]
fn independent_statements_fire_in_one_step() {
    let check = |body: &str, expected: &[&[&str]]| {
        let text = format!("int f(int x, int y, int a[4], int b[4]) {{ {body} }}");
        assert_eq!(steps(&text), expected, "{body}");
    };
    check("int p = x + 1, q = y + 2; return p * q;", &[&["p = x + 1", "q = y + 2"], &["result = p * q"]]);
    // A scalar is a value, so reusing its name orders nothing.
    check("int p = x + 1; x = y + 2; return p ^ x;", &[&["p = x + 1", "x = y + 2"], &["result = p ^ x"]]);
    check(
        "x = a[0]; y = a[1]; a[0] = 7; b[0] = 8; return x ^ y;",
        &[&["x = a[0]", "y = a[1]", "b[0] = 8"], &["a[0] = 7", "result = x ^ y"]],
    );
}

#[test]
fn independent_loops_share_no_place_and_wait_for_nothing() {
    for loops in
        ["while (i <= n) i++; while (j <= n) j++;", "while (i != n) i = i * 3 % 7; while (j > n) j /= n;"]
    {
        let net = net(&format!("int f(int n) {{ int i = 1, j = 1; {loops} return i + j; }}"), false);
        let [first, second] = &net.loops[..] else { panic!() };
        let (first_places, second_places) =
            (places(&net, first.enter, first.leave), places(&net, second.enter, second.leave));
        assert!(first_places.is_disjoint(&second_places));
        assert!(!ancestors(&net, second.enter).contains(&first.leave));
    }
}

#[test]
fn a_call_waits_only_for_loops_that_may_never_end() {
    for (code, ends) in [
        ("for (int i = 0; i < n; i++) x ^= i;", true),
        ("for (unsigned i = 0; i < u; i++) x ^= 1;", true),
        ("for (int i = n; x != 3; i -= 2) { if (x & 1) continue; x ^= i; }", true),
        ("for (unsigned i = 0; i <= u; i++) x ^= 1;", false),
        ("for (unsigned i = 0; i < u; i += 2) x ^= 1;", false),
        ("for (unsigned i = 0; i < u; i++) i ^= 1;", false),
        ("for (int i = 0; i < n;) if (x) i++;", false),
        ("for (int i = 0; i < n; i++) i--;", false),
        ("for (int i = 0; i < n; i += 0) x ^= 1;", false),
        ("for (signed char i = 0; i < n; i++) x ^= 1;", false),
        ("for (int i = 0; i < n; i++) while (x) {}", false),
        ("for (int i = 0; i < n; i++) scanf(\"%d\", &i);", false),
    ] {
        let prototypes = "void note(void); int scanf(const char *, ...);";
        let net = net(&format!("{prototypes} void f(int n, int x, unsigned u) {{ {code} note(); }}"), false);
        let call = net.transition_ids().next_back().unwrap();
        assert_eq!(net.loops[0].always_ends, ends, "{code}");
        assert_eq!(ancestors(&net, call).contains(&net.loops[0].leave), !ends, "{code}");
    }
}

#[test]
fn only_what_cannot_matter_is_removed() {
    let text = "int f(int x, int y) { int copy = x, idle = x ^ y, risky = x / y; while (y & 1) y ^= 2; return copy ^ 1; }";
    let kept =
        |raw| actions(&net(text, raw)).into_iter().filter(|text| !text.starts_with("declare")).collect_vec();
    assert_eq!(kept(false), ["risky = x / y", "y = y ^ 2", "result = copy ^ 1"]);
    assert_eq!(kept(true), ["copy = x", "idle = x ^ y", "risky = x / y", "y = y ^ 2", "result = copy ^ 1"]);
}

#[test]
fn the_two_counters_contract_to_seven_transitions() {
    let net = net(
        "int f(void) { int i = 1, j = 1; while (i <= 10) i++; while (j <= 10) j++; return i + j; }",
        false,
    );
    let contracted = net.contracted();
    assert_eq!(contracted.transitions.len(), 7);
    assert!(contracted.transitions.iter().all(|it| it.guard.is_some() || it.action.is_some()));
}

#[test]
fn swapped_loops_give_one_machine() {
    let (sum, product) = ("for (i = 0; i < n; i++) s += i;", "for (i = 1; i < n; i++) p *= i;");
    let machine = |first, second| {
        let text = format!("int f(int n, int s, int p) {{ int i; {first} {second} return s - p; }}");
        FsmdListing::new(&Fsmd::new(&net(&text, false))).to_string()
    };
    assert_eq!(machine(sum, product), machine(product, sum));
}

#[test]
fn a_break_is_an_edge_of_the_machine() {
    let text = "int f(int n, int a[n]) { int i; for (i = 0; i < n; i++) if (a[i] < 0) break; return i; }";
    let listing = FsmdListing::new(&Fsmd::new(&net(text, false))).to_string();
    assert!(!listing.contains("next"), "{listing}");
}

#[test]
fn models_grow_with_the_program_and_not_with_its_paths() {
    for statement in [
        "if (x > y + K) x -= K; else y ^= x;",
        "x = x * K + y; y ^= a[K & 3]; a[x & 3] = y;",
        "if (x == K) return y; y += x;",
        "for (int i = 0; i < y; i++) { if (i == K) break; x ^= i; }",
    ] {
        let size = |copies: usize| {
            let body: String = (0..copies).map(|k| statement.replace('K', &k.to_string())).collect();
            let net = net(&format!("int f(int x, int y, int a[4]) {{ {body} return x; }}"), false);
            let updates: usize = Fsmd::new(&net).edges.iter().map(|edge| 1 + edge.updates.len()).sum();
            net.places.len() + net.transitions.len() + updates
        };
        let measure = || (size(20), size(200));
        let (small, large) = std::thread::scope(|scope| {
            std::thread::Builder::new()
                .stack_size(64 << 20)
                .spawn_scoped(scope, measure)
                .unwrap()
                .join()
                .unwrap()
        });
        assert!(large <= small * 11, "{small} and {large} for {statement}");
    }
}

/// What the documentation of [`Net`] promises to the checkers.
pub fn check_net(net: &Net) {
    for (id, transition) in net.transition_ids().zip(&net.transitions) {
        assert!(!transition.inputs.is_empty() && !transition.outputs.is_empty());
        assert_eq!(transition.action.is_some(), transition.role == Role::Step);
        let bound = transition.inputs.iter().map(|&place| net[place].holds);
        assert!(bound.filter(|&holds| holds != Holds::Control).all_unique());
        assert!(transition.inputs.iter().all(|&place| net[place].consumers.contains(&id)));
        assert!(transition.outputs.iter().all(|output| net[output.place].producers.contains(&id)));
    }
    for (id, place) in net.place_ids().zip(&net.places) {
        let roles = |ids: &[TransitionId]| ids.iter().map(|&id| net[id].role).collect_vec();
        match roles(&place.producers)[..] {
            [] => assert!(net.in_ports.iter().any(|port| port.place == id)),
            [_] | [Role::Enter(_), Role::Repeat(_)] | [Role::Close(_, true), Role::Close(_, false)] => {}
            ref other => panic!("{other:?}"),
        }
        match roles(&place.consumers)[..] {
            [] => assert!(net.out_ports.iter().any(|port| port.place == id)),
            [_] | [Role::Stay(_), Role::Leave(_)] | [Role::Open(_, true), Role::Open(_, false)] => {}
            ref other => panic!("{other:?}"),
        }
    }
    for it in &net.loops {
        for carried in &it.carried {
            assert_eq!(net.input(it.enter, carried.holds), Some(carried.entry));
            assert_eq!(net.input(it.repeat, carried.holds), Some(carried.back));
            assert!(carried.heads.len() == 1 || (carried.heads.len() > 1 && !it.test.is_empty()));
            assert!(!carried.invariant || carried.exits.is_empty());
        }
    }
}

/// What the documentation of [`Fsmd`] promises to the checkers.
pub fn check_fsmd(fsmd: &Fsmd) {
    for id in fsmd.state_ids() {
        let guards = fsmd[id].outgoing.iter().map(|&edge| fsmd[edge].guard.is_some()).collect_vec();
        assert!(if id == fsmd.last() {
            guards.is_empty()
        } else {
            guards == [false] || guards == [true, true]
        });
        assert_eq!(fsmd[id].incoming.is_empty(), id == Fsmd::RESET);
        let Some(head) = &fsmd[id].head else { continue };
        let inside = id..=head.last;
        assert!(
            fsmd.edges
                .iter()
                .all(|edge| inside.contains(&edge.from) || !inside.contains(&edge.to) || edge.to == id)
        );
    }
    for edge in fsmd.edges.iter().filter(|edge| edge.is_back()) {
        assert!(fsmd[edge.to].head.as_ref().is_some_and(|head| edge.from <= head.last));
    }
}

fn net(text: &str, raw: bool) -> Net {
    let kernel = kernel(text);
    let mut options = Options::for_display(&kernel);
    (options.raw, options.regions, options.ignore_dead_overflow) = (raw, false, false);
    Net::new(&kernel, &options).unwrap()
}

fn actions(net: &Net) -> Vec<String> {
    net.transition_ids().filter_map(|id| action(net, id)).collect()
}

fn action(net: &Net, id: TransitionId) -> Option<String> {
    net[id].action.as_ref().map(|action| Labels::new(&net.program, net.function).action(action).text)
}

/// The actions of each maximally parallel step of the token game.
fn steps(text: &str) -> Vec<Vec<String>> {
    let net = &net(text, false);
    let ones = |var| (var, (0..4).map(|cell| (cell, Value::Int(1))).collect());
    let inputs: Cells = interface(&kernel(text)).into_iter().map(ones).collect();
    let (mut game, mut steps) = (Game::new(net, &inputs), Vec::new());
    while let step @ [_, ..] = &game.enabled().collect_vec()[..] {
        step.iter().for_each(|&id| game.fire(id, &mut Recorder::default(), &mut Limits::fuel(9)).unwrap());
        steps.push(step.iter().filter_map(|&id| action(net, id)).collect());
    }
    game.finish().unwrap();
    steps
}

fn places(net: &Net, first: TransitionId, last: TransitionId) -> BTreeSet<PlaceId> {
    let transitions = &net.transitions[first.index()..=last.index()];
    transitions
        .iter()
        .flat_map(|it| it.outputs.iter().map(|output| output.place).chain(it.inputs.clone()))
        .collect()
}

fn ancestors(net: &Net, id: TransitionId) -> BTreeSet<TransitionId> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![id]);
    while let Some(id) = pending.pop() {
        let producers = net[id].inputs.iter().flat_map(|&place| &net[place].producers);
        pending.extend(producers.filter(|&&producer| found.insert(producer)));
    }
    found
}
