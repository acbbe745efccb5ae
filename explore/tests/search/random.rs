//! Random small programs with spin loops. Their values are bounded, so their states are finite.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// All but the last two can fail in one way only, so every search must give the same verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `main` joins nobody, so nothing is a deadlock.
    Assertions,
    Deadlocks,
    /// `main` joins nobody.
    Races,
    /// Everything at once, with a check of the final state.
    Mixed,
    /// The same in an OpenMP team.
    Team,
}

pub fn program(family: Family, seed: u64) -> String {
    Writer { random: SmallRng::seed_from_u64(seed), family }.program()
}

struct Writer {
    random: SmallRng,
    family: Family,
}

impl Writer {
    fn below(&mut self, bound: u32) -> u32 {
        self.random.random_range(0..bound)
    }

    fn atomic(&mut self) -> &'static str {
        ["a", "a", "b", "c[0]", "c[1]", "c[r % 2]", "*pointer"][self.below(7) as usize]
    }

    fn condition(&mut self) -> String {
        let (atomic, value) = (self.atomic(), self.below(3));
        match self.below(4) {
            0 => format!("{atomic} != {value}"),
            1 => format!("{atomic} == {value} && {} == 0", self.atomic()),
            _ => format!("{atomic} == {value}"),
        }
    }

    /// An assertion that few schedules break.
    fn observation(&mut self) -> String {
        let (first, second) = (self.atomic(), self.atomic());
        format!("assert({first} != {} || {second} != {});", 1 + self.below(2), self.below(3))
    }

    fn block(&mut self, depth: u32, free_locks: u32) -> String {
        (0..=self.below(if depth == 0 { 3 } else { 2 }))
            .map(|_| self.statement(depth + 1, free_locks))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// `free_locks` has a bit for each mutex that the thread does not hold.
    fn statement(&mut self, depth: u32, free_locks: u32) -> String {
        let (atomic, value, lock) = (self.atomic(), self.below(3), self.below(2));
        let (is_free, rest) = (free_locks >> lock & 1 != 0, free_locks & !(1 << lock));
        let asserts = matches!(self.family, Family::Assertions | Family::Mixed | Family::Team);
        let races = matches!(self.family, Family::Races | Family::Mixed | Family::Team);
        let in_team = self.family == Family::Team && depth == 1;
        match self.below(if depth < 3 { 27 } else { 15 }) {
            0 | 1 => format!("r = {atomic};"),
            2 => format!("{atomic} = (r + 1) % 3;"),
            3 => format!("r = atomic_exchange(&{atomic}, {value});"),
            4 => format!(
                "{{ int e = {value}; r = atomic_compare_exchange_strong(&{atomic}, &e, (e + 1) % 3); }}"
            ),
            5 => format!("while ({}) {{}}", self.condition()),
            6 | 7 if asserts => self.observation(),
            8 if races => format!("p[{lock}] = {value};"),
            9 if races => format!("r = p[{lock}];"),
            10 if races && is_free => {
                format!("pthread_mutex_lock(&m[{lock}]); p[{lock}] = r; pthread_mutex_unlock(&m[{lock}]);")
            }
            11 => format!("pthread_cond_{}(&changed);", ["signal", "broadcast"][lock as usize]),
            12 if self.below(2) == 0 => "sem_wait(&token); r = a; sem_post(&token);".to_owned(),
            15 | 16 => format!("if ({}) {{ {} }}", self.condition(), self.block(depth, free_locks)),
            17 => format!("if (r == {value}) {{ {} }}", self.block(depth, free_locks)),
            18 => format!("while ({}) {{ {} }}", self.condition(), self.block(depth, free_locks)),
            19 | 20 if is_free => format!(
                "pthread_mutex_lock(&m[{lock}]); {} pthread_mutex_unlock(&m[{lock}]);",
                self.block(depth, rest)
            ),
            21 if is_free => format!(
                "if (!pthread_mutex_trylock(&m[{lock}])) {{ {} pthread_mutex_unlock(&m[{lock}]); }}",
                self.block(depth, rest)
            ),
            22 if free_locks & 1 != 0 && self.below(2) == 0 => {
                let (keyword, condition) = (["if", "while"][lock as usize], self.condition());
                format!(
                    "pthread_mutex_lock(&m[0]); {keyword} ({condition}) pthread_cond_wait(&changed, &m[0]); pthread_mutex_unlock(&m[0]);"
                )
            }
            23 if self.below(3) == 0 => format!("for (;;) {{ {} }}", self.block(depth, free_locks)),
            24 if in_team => "\n#pragma omp barrier\n".to_owned(),
            25 if in_team => {
                let directive = ["single", "single nowait", "master", "critical"][self.below(4) as usize];
                format!("\n#pragma omp {directive}\n{{ {} }}", self.block(depth, free_locks))
            }
            26 if in_team => {
                let clauses = ["", "nowait", "schedule(static)"][value as usize];
                format!(
                    "\n#pragma omp for {clauses}\nfor (int i = 0; i < 2; i++) {{ p[i] = r; {} }}",
                    self.statement(3, free_locks)
                )
            }
            _ => format!("{atomic} = {value};"),
        }
    }

    fn program(&mut self) -> String {
        let mut text = "#include <assert.h>\n#include <pthread.h>\n#include <semaphore.h>\n#include <stdatomic.h>\n\
                        atomic_int a, b, c[2];\nint p[2];\npthread_mutex_t m[2];\npthread_cond_t changed;\nsem_t token;\n"
            .to_owned();
        let locals = "int r = 0; atomic_int *pointer = &b;";
        let (last, value, other) = (self.atomic(), self.below(3), self.below(3));
        let check = format!("assert({last} != {value} || a != {other} || p[0] == 0);")
            .replace(" || p[0] == 0", ["", " || p[0] == 0"][self.below(2) as usize]);
        if self.family == Family::Team {
            let region = [self.block(0, 3), self.block(0, 3)].join("\n");
            return text
                + &format!(
                    "int main(void) {{ sem_init(&token, 0, 1);\n#pragma omp parallel\n{{ {locals}\n{region} }}\n{locals} {check} }}\n"
                );
        }
        let functions = 2 + self.below(2);
        for function in 0..functions {
            let (body, end) = (
                self.block(0, 3),
                if self.family == Family::Assertions { self.observation() } else { String::new() },
            );
            text += &format!("void *f{function}(void *unused) {{ {locals}\n  {body} {end}\n  return 0; }}\n");
        }
        text += &format!("int main(void) {{ {locals} pthread_t t[3]; sem_init(&token, 0, 1);\n");
        let threads = 2 + self.below(2);
        for thread in 0..threads {
            let function = if self.below(3) == 0 { 0 } else { thread % functions };
            text += &format!("  pthread_create(&t[{thread}], 0, f{function}, 0); {}\n", self.sometimes());
        }
        if matches!(self.family, Family::Deadlocks | Family::Mixed) {
            for thread in 0..threads - u32::from(self.below(8) == 0) {
                text += &format!("  pthread_join(t[{thread}], 0); {}\n", self.sometimes());
            }
        }
        text + if self.family == Family::Mixed { &check } else { "" } + "}\n"
    }

    /// At times, a statement for `main` that cannot block.
    fn sometimes(&mut self) -> String {
        match self.below(12) {
            0 => format!("{} = 1;", self.atomic()),
            1 => format!("r = {};", self.atomic()),
            2 if matches!(self.family, Family::Races | Family::Mixed) => "r = p[0];".to_owned(),
            _ => String::new(),
        }
    }
}
