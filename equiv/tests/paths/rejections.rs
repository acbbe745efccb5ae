//! The checker rejects wrong guesses. Each test hands it what a faulty search might.

use presv_equiv::check::{Options, problems};
use presv_ir::{BinaryOp, Expr, Pair, Place, Scalar};
use presv_logic::smt::Effort::Full;
use presv_logic::term::{Range, Sort, Term};
use presv_proof::paths::checker::{Checker, Closing, Gap, Relation, RunId};
use presv_proof::paths::setting::RegionClaim;
use presv_proof::paths::setting::Setting;
use presv_proof::paths::{Engine, Models};

const HALVING: &str =
    "unsigned f(unsigned n, unsigned s) { for (unsigned i = 0; i < n; i++) s = s / 2 + i; return s; }";
const ENDLESS: &str = "unsigned f(unsigned x) { while (x != 0) x -= 2; return x + 1; }";

struct Bench<'a, 'p> {
    setting: &'a mut Setting<'p>,
    checker: Checker,
    /// The cursors at the start, the original's first.
    ids: Vec<RunId>,
}

fn on(original: &str, transformed: &str, test: impl FnOnce(&mut Bench)) {
    let programs = Pair { original, transformed }
        .map(|text| presv_parser::parse("a.c", text, &Default::default()).unwrap());
    let problem = problems(programs.as_ref(), &Options::default()).unwrap().remove(0);
    let setting =
        &mut Setting::new(&Models::construct(&problem).unwrap(), Engine::Pres, presv_equiv::affine::prove)
            .unwrap();
    let checker = Checker::start(setting).unwrap();
    test(&mut Bench { setting, ids: checker.cursors().map(|(id, _)| id).collect(), checker });
}

impl Bench<'_, '_> {
    fn param(&self, cursor: usize, name: &str) -> Term {
        let piece = &self.setting.outline[self.checker.cursor(self.ids[cursor]).unwrap().piece];
        piece.params.iter().find(|param| piece.name(param.holds) == name).unwrap().symbol
    }

    /// That these variables of the second cursor equal their namesakes in the first.
    fn equal(&self, names: &[&str]) -> Relation {
        Relation {
            definitions: names.iter().map(|name| (self.param(1, name), self.param(0, name))).collect(),
            ..Relation::default()
        }
    }

    /// An induction in which each of the first cursors takes so many passes in a step.
    fn induct(&mut self, relation: Relation, strides: &[usize], closing: Closing) -> Result<(), Gap> {
        self.checker.open(self.setting, &self.ids[..strides.len()], relation, Full)?;
        for (&id, &stride) in self.ids.iter().zip(strides) {
            (0..stride).try_for_each(|_| self.checker.unfold(self.setting, id))?;
        }
        self.checker.close(self.setting, &closing, Full)
    }

    fn finish(&mut self) -> Result<(), Gap> {
        self.checker.clone().finish(self.setting).map(drop).map_err(|failure| failure.0)
    }
}

#[test]
fn accepts_the_right_relation() {
    on(HALVING, HALVING, |it| {
        it.induct(it.equal(&["i", "s"]), &[1, 1], Closing::default()).unwrap();
        it.finish().unwrap();
    });
}

#[test]
fn rejects_loops_that_were_not_followed() {
    on(HALVING, HALVING, |it| assert!(matches!(it.finish(), Err(Gap::Observation(_)))));
    let divides = "int f(int n, int s) { for (int i = 0; i < n; i++) { int t = 9 / (9 - i); } return s; }";
    on("int f(int n, int s) { return s; }", divides, |it| {
        assert!(matches!(it.finish(), Err(Gap::Unfollowed(_))))
    });
}

#[test]
fn rejects_a_relation_that_is_false_at_first() {
    on(HALVING, &HALVING.replace("i = 0", "i = 1"), |it| {
        assert!(matches!(it.induct(it.equal(&["i", "s"]), &[1, 1], Closing::default()), Err(Gap::Relation)));
    });
}

#[test]
fn rejects_a_relation_that_is_not_inductive() {
    on(HALVING, &HALVING.replace("s / 2", "s / 3"), |it| {
        assert!(matches!(it.induct(it.equal(&["i", "s"]), &[1, 1], Closing::default()), Err(Gap::Relation)));
    });
    on(HALVING, HALVING, |it| {
        let (counter, limit) = (it.param(0, "i"), it.setting.terms.int(700));
        let relation =
            Relation { facts: vec![it.setting.terms.less(counter, limit)], ..it.equal(&["i", "s"]) };
        assert!(matches!(it.induct(relation, &[1, 1], Closing::default()), Err(Gap::Relation)));
    });
}

#[test]
fn rejects_a_relation_that_is_too_weak() {
    on(HALVING, HALVING, |it| {
        it.induct(it.equal(&["i"]), &[1, 1], Closing::default()).unwrap();
        assert!(matches!(it.finish(), Err(Gap::Observation(_))));
    });
}

#[test]
fn rejects_a_proof_that_was_begun_in_another_setting() {
    let same = "int f(int x) { return x; }";
    on(same, same, |proved| {
        proved.finish().unwrap();
        on(same, "int f(int x) { return 0; }", |other| {
            assert!(proved.checker.clone().finish(other.setting).is_err())
        });
    });
}

#[test]
fn rejects_a_wrong_pace() {
    on(HALVING, HALVING, |it| {
        assert!(matches!(it.induct(it.equal(&["i", "s"]), &[2, 1], Closing::default()), Err(Gap::Relation)));
    });
}

#[test]
fn rejects_steps_that_take_no_pass() {
    on(HALVING, &HALVING.replace("s / 2", "s / 3"), |it| {
        assert!(matches!(it.induct(it.equal(&["i", "s"]), &[0, 0], Closing::default()), Err(Gap::Relation)));
    });
}

#[test]
fn rejects_definitions_in_a_circle() {
    on(HALVING, HALVING, |it| {
        let (a, b) = (it.param(0, "s"), it.param(1, "s"));
        let relation = Relation { definitions: vec![(a, b), (b, a)], ..Relation::default() };
        assert!(matches!(it.induct(relation, &[1, 1], Closing::default()), Err(Gap::Misuse)));
    });
}

#[test]
fn rejects_loops_that_do_not_stop_together() {
    on(HALVING, &HALVING.replace("i < n", "i <= n"), |it| {
        it.induct(it.equal(&["i", "s"]), &[1, 1], Closing::default()).unwrap();
        assert!(it.checker.retire(it.setting, it.ids[1], Full).is_err());
        assert!(it.finish().is_err());
    });
}

#[test]
fn a_loop_that_runs_alone_needs_a_ranking() {
    let straight = "unsigned f(unsigned x) { return x - x + 1; }";
    on(ENDLESS, straight, |it| {
        it.induct(Relation::default(), &[1], Closing::default()).unwrap();
        assert!(matches!(it.finish(), Err(Gap::Observation(_))));
    });
    for (text, falls) in [(ENDLESS.to_owned(), false), (ENDLESS.replace("-= 2", "/= 2"), true)] {
        on(&text, straight, |it| {
            let closing = Closing { ranking: Some(it.param(0, "x")), ..Closing::default() };
            assert_eq!(
                it.induct(Relation::default(), &[1], closing).and_then(|()| it.finish()).is_ok(),
                falls
            );
        });
    }
}

#[test]
fn rejects_a_ranking_without_a_floor() {
    on(ENDLESS, ENDLESS, |it| {
        let counter = it.setting.terms.symbol("k", Sort::Int, Range::ALL);
        let closing = Closing { ranking: Some(it.setting.terms.neg(counter)), ..Closing::default() };
        let relation = Relation { counter: Some(counter), ..Relation::default() };
        assert!(matches!(it.induct(relation, &[1], closing), Err(Gap::Relation)));
    });
}

#[test]
fn rejects_a_trap_in_a_step_that_is_not_the_last() {
    on(HALVING, &HALVING.replace("s = s / 2 + i;", "{ s = s / 2 + i; int t = 9 / (i - 5); }"), |it| {
        assert!(matches!(it.induct(it.equal(&["i", "s"]), &[1, 1], Closing::default()), Err(Gap::Duty(_))));
    });
}

#[test]
fn rejects_rules_out_of_turn() {
    on(HALVING, HALVING, |it| {
        assert!(matches!(it.checker.look_ahead(it.setting, it.ids[1]), Err(Gap::Misuse)));
        it.checker.open(it.setting, &it.ids[..1], Relation::default(), Full).unwrap();
        assert!(matches!(it.checker.unfold(it.setting, it.ids[1]), Err(Gap::Misuse)));
        assert!(matches!(it.checker.retire(it.setting, it.ids[0], Full), Err(Gap::Misuse)));
        assert!(matches!(it.finish(), Err(Gap::Misuse)));
    });
}

#[test]
fn rejects_a_false_contract() {
    let sum = "int f(int n) { return n <= 0 ? 0 : n + f(n - 1); }";
    on(sum, sum, |it| {
        let result = it.setting.terms.symbol("result", Sort::Int, Range::ALL);
        let (natural, positive) =
            (it.setting.terms.non_negative(result), it.setting.terms.less(Term::ZERO, result));
        assert!(it.checker.learn_contract(it.setting, result, natural).is_ok());
        assert!(matches!(it.checker.learn_contract(it.setting, result, positive), Err(Gap::Relation)));
    });
}

#[test]
fn rejects_regions_that_do_not_start_as_claimed() {
    let fill =
        "int g(void); void f(int n, int a[n]) { int x = g(); g(); for (int i = 0; i < n; i++) a[i] = x; }";
    let pair_up = |it: &mut Bench, assumes_positive: bool| {
        let ids = Pair { original: it.ids[0], transformed: it.ids[1] };
        let pieces = ids.map(|id| it.checker.cursor(id).unwrap().piece);
        let named = |name: &str| {
            let pieces = pieces.map(|id| &it.setting.outline[id]);
            pieces.map(|piece| {
                piece.params.iter().find(|it| piece.name(it.holds) == name).unwrap().holds.var().unwrap()
            })
        };
        let size = Expr::load(Place::var(named("n").original, Default::default()), Scalar::INT);
        let assumptions = Vec::from_iter(
            assumes_positive.then(|| Expr::binary(BinaryOp::Gt, size, Expr::integer(0, Scalar::INT))),
        );
        let claim = RegionClaim {
            pieces,
            inputs: ["n", "a", "x"].map(named).to_vec(),
            outputs: vec![named("a")],
            assumptions,
        };
        it.checker.pair_regions(it.setting, ids, &claim).map(drop)
    };
    on(fill, fill, |it| pair_up(it, false).and_then(|()| it.finish()).unwrap());
    on(fill, fill, |it| assert!(matches!(pair_up(it, true), Err(Gap::Relation))));
    on(fill, &fill.replace("int x = g(); g();", "g(); int x = g();"), |it| {
        assert!(matches!(pair_up(it, false), Err(Gap::Relation)))
    });
    on(fill, &fill.replace("i = 0", "i = 1"), |it| {
        assert!(matches!(pair_up(it, false), Err(Gap::Regions(_))))
    });
}
