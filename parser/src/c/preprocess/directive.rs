//! Carries out the lines that start with `#`.

use std::borrow::Cow;

use presv_ir::Span;

use super::Preprocessor;
use crate::c::fault::Fault;
use crate::c::token::{Kind, Symbol, Token};

/// An open `#if`.
pub(super) struct Conditional {
    pub span: Span,
    /// Has one of its groups been chosen?
    taken: bool,
    had_else: bool,
}

impl Preprocessor<'_> {
    /// Reads the directive at which the file stands.
    pub(super) fn directive(&mut self) -> Result<(), Fault> {
        let Some(file) = self.files.last_mut() else { return Ok(()) };
        let (tokens, start) = (file.tokens.clone(), file.at);
        file.at += 1 + tokens[start + 1..].iter().take_while(|token| !token.starts_line).count();
        let mut line = Cow::Borrowed(&tokens[start + 1..file.at]);
        if line.iter().any(|token| token.kind == Kind::Annotation) {
            line.to_mut().retain(|token| token.kind != Kind::Annotation);
        }
        let Some((name, rest)) = line.split_first() else { return Ok(()) };
        let span = tokens[start].span.to(line[line.len() - 1].span);
        if name.kind == Kind::Number {
            file.marked_system = rest.iter().skip(1).any(|flag| &self.unit.names[flag.text] == "3");
            return self.set_line(&line, span);
        }
        match &self.text(name).to_owned()[..] {
            "define" => self.define(rest, span),
            "undef" => self.undefine(rest, span),
            word @ ("include" | "include_next" | "import") => self.include(word, rest, span),
            "pragma" => self.pragma(rest, span),
            test @ ("if" | "ifdef" | "ifndef") => {
                self.conditionals.push(Conditional { span, taken: false, had_else: false });
                self.next_group(test, rest, span)
            }
            test @ ("elif" | "elifdef" | "elifndef" | "else" | "endif") => self.next_group(
                test.strip_prefix("el").filter(|_| test != "else").unwrap_or(test),
                rest,
                span,
            ),
            "line" => self.expand_all(rest, span).and_then(|line| self.set_line(&line, span)),
            "error" => Err(Fault::new(span, format!("#error {}", self.unit.names.join(rest)))),
            "warning" | "ident" | "sccs" => Ok(()),
            other => Err(Fault::new(name.span, format!("`#{other}` is not a directive"))),
        }
    }

    pub(super) fn pragma(&mut self, line: &[Token], span: Span) -> Result<(), Fault> {
        let line = match line.first().map_or("", |word| self.text(word)) {
            "omp" if self.unit.dialect.skips_openmp => return Ok(()),
            "omp" => [&line[..1], &self.expand_all(&line[1..], span)?].concat(),
            "once" => {
                self.include_only_once(self.files.last().map_or(span.file, |file| file.id));
                return Ok(());
            }
            "GCC" => match line.get(1).map_or("", |word| self.text(word)) {
                "error" => return Err(Fault::new(span, format!("#pragma {}", self.unit.names.join(line)))),
                "system_header" | "poison" | "warning" | "dependency" => return Ok(()),
                _ => line.to_vec(),
            },
            word @ ("push_macro" | "pop_macro") => {
                let (saves, name) =
                    (word == "push_macro", line.get(2).map_or("", |name| self.text(name)).to_owned());
                let name = self.unit.names.intern(name.trim_matches('"'));
                self.snapshots.lose_track();
                if saves {
                    self.saved_macros.push((name, self.definition(name).cloned()));
                } else if let Some(last) = self.saved_macros.iter().rposition(|(saved, _)| *saved == name) {
                    self.slot(name).definition = self.saved_macros.remove(last).1;
                }
                return Ok(());
            }
            _ => line.to_vec(),
        };
        self.pending.push(Token::new(Kind::PragmaEnd, Symbol::EMPTY, span));
        self.pending.extend(line.iter().rev().map(|&token| Token { painted: true, ..token }));
        self.pending.push(Token::new(Kind::PragmaStart, Symbol::EMPTY, span));
        Ok(())
    }

    /// Starts the next group of the innermost conditional, or ends the conditional.
    fn next_group(&mut self, test: &str, rest: &[Token], span: Span) -> Result<(), Fault> {
        let outside = self.files.last().map_or(0, |file| file.conditionals);
        let inside = self.conditionals.len() > outside;
        let Some(open) = self.conditionals.pop().filter(|_| inside) else {
            return Err(Fault::new(span, "this directive has no `#if`"));
        };
        let chosen = match test {
            "endif" => return Ok(()),
            _ if open.had_else => return Err(Fault::new(span, "this directive comes after `#else`")),
            _ if open.taken => false,
            "if" => self.holds(rest, span)?,
            "ifdef" | "ifndef" => self.is_defined(self.macro_name(rest, span)?) == (test == "ifdef"),
            _ => true,
        };
        self.conditionals.push(Conditional {
            span: open.span,
            taken: open.taken || chosen,
            had_else: test == "else",
        });
        if !chosen {
            self.skip_group();
        }
        Ok(())
    }

    /// Moves to the directive that ends the current group.
    fn skip_group(&mut self) {
        let Some(file) = self.files.last_mut() else { return };
        let mut depth = 0usize;
        let ends_group = |pair: &[Token]| {
            if pair[0].kind != Kind::Hash || !pair[0].starts_line || pair[1].starts_line {
                return false;
            }
            match &self.unit.names[pair[1].text] {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "elif" | "elifdef" | "elifndef" | "else" | "endif" if depth == 0 => return true,
                "endif" => depth -= 1,
                _ => {}
            }
            false
        };
        let rest = &file.tokens[file.at..];
        file.at += rest.windows(2).position(ends_group).unwrap_or(rest.len());
    }

    /// `#line`, or a line marker. Messages keep the true places; only `__LINE__` and `__FILE__` change.
    fn set_line(&mut self, line: &[Token], span: Span) -> Result<(), Fault> {
        let number = line.first().and_then(|number| self.text(number).parse::<u32>().ok());
        let number = number.ok_or_else(|| Fault::new(span, "expected a line number"))?;
        let next_line = self.locate(span).end_line() as i64 + 1;
        if let Some(file) = self.files.last_mut() {
            file.line_shift = i64::from(number) - next_line;
            let name = line.get(1).filter(|name| name.kind == Kind::String);
            file.presumed_name = name.map(|name| name.text).or(file.presumed_name);
        }
        Ok(())
    }
}
