//! Holds the static proof against the replay, which shares no code with it, on random programs.

use std::time::Duration;

use presv_ir::Pair;
use presv_proof::problem::Rules;
use presv_proof::race;
use presv_refute::{self, Effort, Subject};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::with_pragmas;

struct Generator(SmallRng);

impl Generator {
    fn pick(&mut self, choices: &[&str]) -> String {
        (*choices.choose(&mut self.0).unwrap()).to_owned()
    }

    fn cell(&mut self) -> String {
        let subscript = self.pick(&[
            "i",
            "i",
            "i",
            "i",
            "i + 1",
            "2 * i",
            "2 * i + 1",
            "i + n",
            "i / 2",
            "m",
            "i * m + j",
            "k",
            "j",
        ]);
        format!("{}[{subscript}]", self.pick(&["a", "b", "c", "p"]))
    }

    fn value(&mut self) -> String {
        if self.0.random_bool(0.6) { self.cell() } else { self.pick(&["t", "i", "1", "k"]) }
    }

    fn statement(&mut self, depth: u32) -> String {
        match self.0.random_range(0..if depth == 0 { 6 } else { 9 }) {
            0..=2 => format!("{} = {} & 7;", self.cell(), self.value()),
            3 => format!("t = {};", self.value()),
            4 => self.pick(&["k = i;", "k = i + n;", "k++;", "k = m;"]),
            5 => format!("{} s += {} & 7;", self.pick(&["@atomic@", "@critical@"]), self.value()),
            6 => format!(
                "for (int j = 0; j {} m; j++) {{ {} }}",
                self.pick(&["<", "<", "<="]),
                self.statement(depth - 1)
            ),
            _ => {
                let test = self.pick(&["i == 1", "i < m", "i % 2", "m == 0", "i == n - 1", "c[i] > 0"]);
                format!(
                    "if ({test}) {{ {} }} else {{ {} }}",
                    self.statement(depth - 1),
                    self.pick(&["", "", "t = 0;"])
                )
            }
        }
    }

    fn worksharing(&mut self) -> String {
        let (nowait, body) = (self.pick(&["", "nowait"]), self.statement(2) + &self.statement(1));
        match self.0.random_range(0..6) {
            0 => format!("@single {nowait}@ {{ int i = 1, k = 0; {body} }}"),
            1 => format!(
                "@sections {nowait}@ {{ @section@ {{ int i = 0, k = 0; {body} }} @section@ {{ int i = 1, k = 1; {} }} }}",
                self.statement(1)
            ),
            _ => {
                let range = self.pick(&[
                    "i = 0; i < n; i++",
                    "i = 1; i < n; i += 2",
                    "i = n - 1; i >= 0; i--",
                    "i = 0; i < 2; i++",
                ]);
                format!("@for {nowait}@ for (int {range}) {{ int k = i; {body} }}")
            }
        }
    }

    fn program(&mut self) -> String {
        let parts = if self.0.random_bool(0.5) {
            self.worksharing()
        } else {
            self.worksharing() + &self.worksharing()
        };
        let (pointer, repeat) =
            (self.pick(&["a", "b + 1", "m ? a : c"]), self.pick(&["", "", "for (int r = 0; r < 2; r++)"]));
        let head = "int f(int n, int m, int *a, int *b, int *c)";
        format!(
            "{head} {{ int s = 0, j = 0, *p = {pointer}; @parallel@ {{ int t = 0; {repeat} {{ {parts} }} }} return s; }}"
        )
    }
}

#[test]
fn no_proved_program_shows_a_race() {
    let count = std::env::var("PRESV_RANDOM_LOOPS").map_or(150, |count| count.parse().unwrap());
    let (mut proved, mut refuted) = (0, 0);
    for seed in 0..count {
        let text = with_pragmas(&Generator(SmallRng::seed_from_u64(seed)).program());
        let program = presv_parser::parse("test.c", &text, &Default::default()).unwrap();
        let (function, rules) =
            (program.function_named("f").unwrap(), Rules::within(Duration::from_secs(60)));
        let proof = race::check(&program, function, &[], &[], rules);
        let hints = proof.as_ref().err().map(|stuck| stuck.hints.clone()).unwrap_or_default();
        let (shared_locals, observed_locals, ignored, assumptions) = Default::default();
        let programs = Pair { original: &program, transformed: &program };
        let subject = Subject {
            programs,
            functions: programs.map(|_| function),
            shared_locals,
            observed_locals,
            ignored,
            observed: Vec::new(),
            conditions: Vec::new(),
            assumptions,
            rules,
        };
        let race = presv_refute::search(&subject, &program, &hints, Effort::Quick).races.pop();
        assert!(
            proof.is_err() || race.is_none(),
            "seed {seed}: {:?}\n{text}",
            race.map(|it| it.explanation().message.clone())
        );
        proved += u64::from(proof.is_ok());
        refuted += u64::from(race.is_some());
    }
    assert!(
        proved > count / 10 && proved + refuted > count * 2 / 3,
        "{proved} proved and {refuted} refuted of {count}"
    );
}
