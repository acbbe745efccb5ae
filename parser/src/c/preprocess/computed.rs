//! The macros that have no fixed text, such as `__LINE__` and `__has_builtin`, and the predefined ones.

use std::rc::Rc;

use presv_ir::{FileId, Span};

use super::Preprocessor;
use super::expand::escaped;
use super::macros::Macro;
use crate::c::fault::Fault;
use crate::c::token::{Kind, Token};

/// Every compiler has these.
const STANDARD: [&str; 4] = ["__FILE__", "__LINE__", "__COUNTER__", "_Pragma"];

impl Preprocessor<'_> {
    /// Defines the compiler's macros, then those of the flags, then the size macros.
    pub(super) fn predefine(&mut self, size_macros: &[String], start: Span) -> Result<(), Fault> {
        let build = self.build;
        for name in build.compiler.computed_macros().chain(STANDARD) {
            let name = self.unit.names.intern(name);
            self.slot(name).definition = Some(Rc::new(Macro::Computed(name)));
        }
        self.define_all(build.compiler.macros());
        for (name, text) in build.flags.macros() {
            let line = self.tokenize(&format!("{name} {}", text.unwrap_or_default()), start);
            let done = line.and_then(|line| match text {
                Some(_) => self.define(&line, start),
                None => self.undefine(&line, start),
            });
            let flag = if text.is_some() { "-D" } else { "-U" };
            done.map_err(|fault| Fault::new(start, format!("in `{flag} {name}`: {}", fault.cause)))?;
        }
        for name in size_macros {
            let name = self.unit.names.intern(name);
            let is_defined = self.is_defined(name);
            self.slot(name).definition = Some(Rc::new(Macro::Size { text: None, is_defined }));
            self.snapshots.make_private(name);
        }
        Ok(())
    }

    /// Expands `name`, which stands for the computed macro `which`.
    pub(super) fn expand_computed(&mut self, name: Token, which: &str) -> Result<(), Fault> {
        let quoted = |text: &str| format!("\"{}\"", escaped(text));
        if matches!(which, "__COUNTER__" | "__INCLUDE_LEVEL__" | "__BASE_FILE__") {
            self.snapshots.spoil();
        }
        let text = match which {
            "_Pragma" => {
                let (operand, span) = self.operand(name)?;
                let text = match self.expand_all(&operand, span)?[..] {
                    [text] if text.kind == Kind::String => {
                        self.text(&text).trim_start_matches(['L', 'u', 'U', '8'])
                    }
                    _ => return Err(Fault::new(span, "`_Pragma` takes one string")),
                };
                let text = text[1..text.len() - 1].replace("\\\"", "\"").replace("\\\\", "\\");
                let line = self.tokenize(&text, span)?;
                return self.pragma(&line, span);
            }
            "__has_include" | "__has_include_next" => {
                let (operand, span) = self.operand(name)?;
                u8::from(self.has_include(&operand, which.ends_with("next"), span)?).to_string()
            }
            "__COUNTER__" => {
                self.counter += 1;
                (self.counter - 1).to_string()
            }
            "__LINE__" => {
                let shift = self.files.last().map_or(0, |file| file.line_shift);
                (self.locate(name.span).line() as i64 + shift).max(0).to_string()
            }
            "__FILE__" => self.file_literal(name.span),
            "__FILE_NAME__" => {
                let path = self.file_literal(name.span);
                path.rsplit_once('/').map_or(path.clone(), |(_, last)| format!("\"{last}"))
            }
            "__BASE_FILE__" => quoted(self.sources.file(FileId(0)).name()),
            "__INCLUDE_LEVEL__" => self.files.len().saturating_sub(1).to_string(),
            // Both sides are taken to be compiled at one moment.
            "__DATE__" => quoted("Jan  1 1970"),
            "__TIME__" => quoted("00:00:00"),
            "__TIMESTAMP__" => quoted("Thu Jan  1 00:00:00 1970"),
            _ => {
                let question = self.question(name, which)?;
                // Asking takes a process, so a condition asks only if its value depends on the answer.
                if self.in_condition && self.depth == 1 {
                    self.pending.push(Token::new(
                        Kind::Inquiry,
                        self.unit.names.intern(&question),
                        name.span,
                    ));
                    return Ok(());
                }
                self.answer(&question, name.span)?
            }
        };
        let token = self.single_token(&text, name.span)?;
        self.pending.push(Token { after_space: name.after_space, ..token });
        Ok(())
    }

    pub(super) fn answer(&self, question: &str, span: Span) -> Result<String, Fault> {
        self.build.compiler.ask(question).map_err(|cause| Fault::new(span, cause))
    }

    /// The text of a call such as `__has_attribute(cold)`.
    fn question(&mut self, name: Token, which: &str) -> Result<String, Fault> {
        let (mut operand, span) = self.operand(name)?;
        if which.ends_with("attribute") || self.build.compiler.value("__clang__").is_none() {
            operand = self.expand_all(&operand, span)?;
        }
        Ok(format!("{which}({})", self.unit.names.join(&operand)))
    }

    fn file_literal(&self, span: Span) -> String {
        match self.files.last().and_then(|file| file.presumed_name) {
            Some(presumed) => self.unit.names[presumed].to_owned(),
            None => format!("\"{}\"", escaped(self.locate(span).file().name())),
        }
    }
}
