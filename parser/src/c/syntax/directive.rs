//! Reads pragmas. OpenMP is either understood in full, with every clause, or marked as not modelled.

use presv_ir::{BinaryOp, MemoryOrder};

use super::ast::{ExprId, Tokens};
use crate::c::fault::Fault;
use crate::c::operators::binary_operator;
use crate::c::preprocess::Unit;
use crate::c::token::{Kind, Token, closing};

pub struct Directive {
    pub kind: DirectiveKind,
    pub tokens: Tokens,
    /// Does it apply to the statement after it?
    pub has_body: bool,
}

pub enum DirectiveKind {
    Omp(Box<Omp>),
    Ivdep,
    ThreadPrivate(Vec<Token>),
    Unmodelled { what: String, parallel: bool },
}

#[derive(Default)]
pub struct Omp {
    /// Does it start a team, as in `parallel` and `parallel for`?
    pub parallel: bool,
    pub work: Option<Work>,
    pub simd: bool,
    pub private: Vec<Token>,
    pub first_private: Vec<Token>,
    pub last_private: Vec<Token>,
    pub shared: Vec<Token>,
    /// Each with its step. They are in `first_private` and `last_private` too.
    pub linear: Vec<(Token, i32)>,
    pub reductions: Vec<(BinaryOp, Token)>,
    pub nowait: bool,
    pub ordered: bool,
    /// `default(none)`
    pub lists_all: bool,
    /// The kind, after `monotonic:` or `nonmonotonic:` if that is stated.
    pub schedule: Option<String>,
    pub memory_order: Option<MemoryOrder>,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Work {
    For,
    Sections,
    Section,
    Single,
    Master,
    Critical(String),
    Atomic(AtomicForm),
    Ordered,
    Barrier,
    Flush,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicForm {
    Read,
    Write,
    Update,
    Capture,
}

/// The expression in a clause. It is parsed after the rest of the file.
pub struct Argument {
    pub clause: Clause,
    pub tokens: Tokens,
    pub expr: Option<ExprId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clause {
    If,
    Threads,
    Collapse,
    SafeLength,
    Chunk,
}

impl Omp {
    pub fn argument(&self, clause: Clause) -> Option<ExprId> {
        self.arguments.iter().find(|argument| argument.clause == clause)?.expr
    }
}

/// Directives that are not modelled and take no statement.
const WITHOUT_BODY: &[&str] = &[
    "taskwait",
    "taskyield",
    "cancel",
    "cancellation",
    "scan",
    "declare",
    "end",
    "requires",
    "depobj",
    "update",
    "enter",
    "exit",
    "depend",
    "error",
    "nothing",
];

/// Those of `schedule`.
const MODIFIERS: [&str; 3] = ["monotonic", "nonmonotonic", "simd"];

/// The meaning of the pragma in `tokens`, if it has any.
pub fn parse(unit: &Unit, tokens: Tokens) -> Result<Option<Directive>, Fault> {
    let mut reader = Reader { unit, at: tokens.start as usize + 1, end: tokens.end as usize };
    let words = [0, 1, 2].map(|ahead| reader.word(ahead));
    let unmodelled = |parallel| {
        let what = format!("`#pragma {}`", unit.names.join(&unit.tokens[reader.at..reader.end]));
        DirectiveKind::Unmodelled { what, parallel }
    };
    let has_word = |word| (0..reader.end - reader.at).any(|ahead| reader.word(ahead) == word);
    let (kind, has_body) = match words {
        ["omp", "declare", "simd" | "target"] | ["omp", "end", "declare"] => return Ok(None),
        // With a list, a flush neither releases nor acquires.
        ["omp", "flush", "("] => return Ok(None),
        ["omp", "threadprivate", _] => {
            reader.at += 2;
            let list = reader.group()?.unwrap_or_default();
            (
                reader.variables(list).map_or_else(
                    |_| Err(reader.malformed()),
                    |list| Ok(DirectiveKind::ThreadPrivate(list)),
                )?,
                false,
            )
        }
        ["omp", first, second] => {
            reader.at += 1;
            match reader.omp() {
                Ok(omp) => {
                    let has_body = !matches!(omp.work, Some(Work::Barrier | Work::Flush));
                    (DirectiveKind::Omp(Box::new(omp)), has_body)
                }
                Err(Refusal::Invalid(fault)) => return Err(fault),
                Err(Refusal::Unmodelled(what)) => {
                    let lone = WITHOUT_BODY.contains(&first)
                        || (matches!(first, "target" | "ordered") && WITHOUT_BODY.contains(&second));
                    (DirectiveKind::Unmodelled { what, parallel: true }, !lone)
                }
            }
        }
        ["ivdep", ..] | ["GCC" | "_CRI", "ivdep", _] => (DirectiveKind::Ivdep, true),
        ["acc" | "simd" | "parallel" | "cilk" | "oss" | "hmpp" | "ibm" | "_CRI", ..] => {
            (unmodelled(true), true)
        }
        ["clang", "loop", _] if has_word("assume_safety") => (unmodelled(true), true),
        ["GCC", "optimize", _]
            if super::keywords::is_hint(
                "optimize",
                (2..reader.end - reader.at).map(|at| &unit.names[unit.tokens[reader.at + at].text]),
            ) =>
        {
            return Ok(None);
        }
        ["STDC", _, "ON"]
        | ["GCC", "optimize", _]
        | ["clang", "fp", _]
        | ["float_control" | "fp_contract" | "redefine_extname" | "scalar_storage_order", ..] => {
            (unmodelled(false), false)
        }
        _ => return Ok(None),
    };
    Ok(Some(Directive { kind, tokens, has_body }))
}

enum Refusal {
    Invalid(Fault),
    Unmodelled(String),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Refusal {
        Refusal::Invalid(fault)
    }
}

struct Reader<'a> {
    unit: &'a Unit,
    at: usize,
    end: usize,
}

impl<'a> Reader<'a> {
    fn omp(&mut self) -> Result<Omp, Refusal> {
        let mut omp = Omp { parallel: self.take("parallel"), ..Omp::default() };
        let word = self.word(0);
        omp.work = match word {
            "for" => Some(Work::For),
            "sections" => Some(Work::Sections),
            "master" => Some(Work::Master),
            _ if omp.parallel => None,
            "simd" => None,
            "section" => Some(Work::Section),
            "single" => Some(Work::Single),
            "critical" => Some(Work::Critical(String::new())),
            "atomic" => Some(Work::Atomic(AtomicForm::Update)),
            "ordered" => Some(Work::Ordered),
            "barrier" => Some(Work::Barrier),
            "flush" => Some(Work::Flush),
            _ => return Err(Refusal::Unmodelled(format!("`omp {word}`"))),
        };
        self.at += usize::from(omp.work.is_some());
        omp.simd = (word == "for" || (word == "simd" && !omp.parallel)) && self.take("simd");
        if let Some(Work::Critical(name)) = &mut omp.work
            && let Some(group) = self.group()?
        {
            *name = self.text(group);
        }
        while self.at < self.end {
            if !self.take(",") {
                self.clause(&mut omp)?;
            }
        }
        Ok(omp)
    }

    fn clause(&mut self, omp: &mut Omp) -> Result<(), Refusal> {
        let name = self.word(0);
        if self.unit.tokens[self.at].kind != Kind::Name {
            return Err(self.malformed().into());
        }
        self.at += 1;
        let unmodelled = || Refusal::Unmodelled(format!("the OpenMP clause `{name}`"));
        let is_loop = omp.simd || omp.work == Some(Work::For);
        let shares_work = matches!(omp.work, Some(Work::For | Work::Sections | Work::Single));
        let has_data = omp.parallel || omp.simd || shares_work;
        let Some(group) = self.group()? else {
            match (name, &mut omp.work) {
                ("nowait", _) if shares_work && !omp.parallel => omp.nowait = true,
                ("ordered", Some(Work::For)) => omp.ordered = true,
                ("threads", Some(Work::Ordered)) | ("update", Some(Work::Atomic(_))) => {}
                ("read", Some(Work::Atomic(form))) => *form = AtomicForm::Read,
                ("write", Some(Work::Atomic(form))) => *form = AtomicForm::Write,
                ("capture", Some(Work::Atomic(form))) => *form = AtomicForm::Capture,
                (_, Some(Work::Atomic(_) | Work::Flush)) => {
                    omp.memory_order = Some(memory_order(name).ok_or_else(unmodelled)?)
                }
                _ => return Err(unmodelled()),
            }
            return Ok(());
        };
        let mut argument = |clause, tokens| omp.arguments.push(Argument { clause, tokens, expr: None });
        match name {
            "private" if has_data => omp.private.extend(self.variables(group)?),
            "firstprivate" if has_data => omp.first_private.extend(self.variables(group)?),
            "lastprivate" if is_loop || omp.work == Some(Work::Sections) => {
                omp.last_private.extend(self.variables(group)?);
            }
            "linear" if is_loop => {
                let parts = self.split(group, Kind::Colon);
                let step =
                    parts.map_or(Ok(1), |(_, step)| self.text(step).parse()).map_err(|_| unmodelled())?;
                let names = self.variables(parts.map_or(group, |(list, _)| list))?;
                omp.linear.extend(names.iter().map(|&name| (name, step)));
                omp.first_private.extend(&names);
                omp.last_private.extend(names);
            }
            "shared" if omp.parallel => omp.shared.extend(self.variables(group)?),
            "default" if omp.parallel && matches!(&self.text(group)[..], "shared" | "none") => {
                omp.lists_all = self.text(group) == "none"
            }
            "reduction" if has_data => {
                let (operator, list) = self.split(group, Kind::Colon).ok_or_else(|| self.malformed())?;
                let op = reduction_operator(&self.text(operator)).ok_or_else(unmodelled)?;
                omp.reductions.extend(self.variables(list)?.into_iter().map(|name| (op, name)));
            }
            "schedule" if omp.work == Some(Work::For) => {
                let modified = self.split(group, Kind::Colon).filter(|&(modifiers, _)| {
                    self.text(modifiers).split(',').all(|word| MODIFIERS.contains(&word.trim()))
                });
                let policy = modified.map_or(group, |(_, policy)| policy);
                let parts = self.split(policy, Kind::Comma);
                parts.inspect(|&(_, chunk)| argument(Clause::Chunk, chunk));
                let modifiers = modified.map(|(modifiers, _)| self.text(modifiers)).unwrap_or_default();
                let order = modifiers.split(',').map(str::trim).find(|word| word.ends_with("monotonic"));
                let kind = self.text(parts.map_or(policy, |(kind, _)| kind));
                omp.schedule = Some(order.map(|order| format!("{order}:")).unwrap_or_default() + &kind);
            }
            "if" if omp.parallel && !omp.simd => {
                let condition = self.split(group, Kind::Colon).filter(|_| self.has_modifier(group));
                argument(Clause::If, condition.map_or(group, |(_, condition)| condition));
            }
            "num_threads" if omp.parallel => argument(Clause::Threads, group),
            "collapse" if is_loop => argument(Clause::Collapse, group),
            "safelen" if omp.simd => argument(Clause::SafeLength, group),
            "simdlen" | "proc_bind" | "hint" | "nontemporal" => {}
            _ => return Err(unmodelled()),
        }
        Ok(())
    }

    /// A list of plain names. Array sections and modifiers are not modelled.
    fn variables(&self, list: Tokens) -> Result<Vec<Token>, Refusal> {
        let tokens = &self.unit.tokens[list.range()];
        if tokens.iter().any(|token| !matches!(token.kind, Kind::Name | Kind::Comma)) {
            return Err(Refusal::Unmodelled(format!("the OpenMP list `{}`", self.text(list))));
        }
        Ok(tokens.iter().filter(|token| token.kind == Kind::Name).copied().collect())
    }

    /// Reads a group in parentheses, if one comes next, and gives what is inside.
    fn group(&mut self) -> Result<Option<Tokens>, Fault> {
        if self.word(0) != "(" {
            return Ok(None);
        }
        let close = closing(&self.unit.tokens[..self.end], self.at).ok_or_else(|| self.malformed())?;
        let open = std::mem::replace(&mut self.at, close + 1);
        Ok(Some(Tokens::new(open as u32 + 1, close as u32)))
    }

    /// Does it start like `parallel: n > 9`?
    fn has_modifier(&self, group: Tokens) -> bool {
        matches!(&self.unit.tokens[group.range()], [_, colon, ..] if colon.kind == Kind::Colon)
    }

    fn split(&self, group: Tokens, separator: Kind) -> Option<(Tokens, Tokens)> {
        let at = group.range().find(|&at| self.unit.tokens[at].kind == separator)? as u32;
        Some((Tokens::new(group.start, at), Tokens::new(at + 1, group.end)))
    }

    fn take(&mut self, word: &str) -> bool {
        let found = self.word(0) == word;
        self.at += usize::from(found);
        found
    }

    fn word(&self, ahead: usize) -> &'a str {
        let token = self.unit.tokens[..self.end].get(self.at + ahead);
        token.map_or("", |token| self.unit.names.spelling(token))
    }

    fn text(&self, tokens: Tokens) -> String {
        self.unit.names.join(&self.unit.tokens[tokens.range()])
    }

    fn malformed(&self) -> Fault {
        Fault::new(self.unit.tokens[self.at.min(self.end - 1)].span, "this OpenMP clause is malformed")
    }
}

fn memory_order(clause: &str) -> Option<MemoryOrder> {
    Some(match clause {
        "relaxed" => MemoryOrder::Relaxed,
        "acquire" => MemoryOrder::Acquire,
        "release" => MemoryOrder::Release,
        "acq_rel" => MemoryOrder::AcquireRelease,
        "seq_cst" => MemoryOrder::SequentiallyConsistent,
        _ => return None,
    })
}

fn reduction_operator(text: &str) -> Option<BinaryOp> {
    match text {
        "-" => Some(BinaryOp::Add),
        "min" => Some(BinaryOp::Min),
        "max" => Some(BinaryOp::Max),
        "+" | "*" | "&" | "|" | "^" | "&&" | "||" => binary_operator(text),
        _ => None,
    }
}
