//! Expands macros. A macro is switched off from the start of its expansion until the reader
//! passes the `MacroEnd` behind it, and a name that is met in that time never expands.

use presv_ir::Span;

use super::macros::{Definition, Macro};
use super::{Preprocessor, sharing};
use crate::c::fault::{self, Fault};
use crate::c::token::{Kind, Symbol, Token, closing};

/// One use of a macro.
struct Use<'a> {
    definition: &'a Definition,
    arguments: Vec<Argument>,
    span: Span,
}

#[derive(Default)]
struct Argument {
    written: Vec<Token>,
    expanded: Option<Vec<Token>>,
    /// The mark of its first copy, when later ones may refer to that.
    shared: Option<Symbol>,
}

impl Preprocessor<'_> {
    pub(super) fn next_expanded(&mut self) -> Result<Token, Fault> {
        loop {
            let mut token = self.next_raw()?;
            if token.kind != Kind::Name || token.painted {
                return Ok(token);
            }
            if self.in_condition && self.text(&token) == "defined" {
                return self.defined(token);
            }
            let Some(found) = self.definition(token.text).filter(|_| !self.already_expanded).cloned() else {
                return Ok(token);
            };
            token.painted = self.slot(token.text).expanding;
            match &*found {
                Macro::Defined(definition)
                    if !token.painted && (definition.parameters.is_none() || self.parenthesis_follows()) =>
                {
                    self.expand(token, definition)?;
                }
                Macro::Unread(line) => {
                    let line = self.tokenize(line, token.span)?;
                    self.set(token.text, &line, token.span)?;
                    self.pending.push(token);
                }
                // A pragma in an argument takes effect where the argument is used.
                Macro::Computed(which) if self.depth > 0 && &self.unit.names[*which] == "_Pragma" => {
                    return Ok(token);
                }
                Macro::Computed(which) => {
                    let name = self.unit.names[*which].to_owned();
                    self.expand_computed(token, &name)?
                }
                _ => return Ok(token),
            }
        }
    }

    /// Expands a list of tokens by itself.
    pub(super) fn expand_all(&mut self, tokens: &[Token], span: Span) -> Result<Vec<Token>, Fault> {
        if !self.in_condition
            && !tokens.iter().any(|t| t.kind == Kind::Name && self.definition(t.text).is_some())
        {
            return Ok(tokens.to_vec());
        }
        self.depth += 1;
        if self.depth > fault::NESTING {
            return Err(Fault::past_limit(span, "the nesting of macro calls", fault::NESTING, "levels"));
        }
        self.charge(tokens.len(), span)?;
        self.pending.push(Token::new(Kind::End, Symbol::EMPTY, span));
        self.pending.extend(tokens.iter().rev());
        let mut expanded = Vec::with_capacity(tokens.len());
        loop {
            match self.next_expanded()? {
                end if end.kind == Kind::End => break,
                token => expanded.push(token),
            }
        }
        self.depth -= 1;
        Ok(expanded)
    }

    fn expand(&mut self, name: Token, definition: &Definition) -> Result<(), Fault> {
        let mut call = Use { definition, arguments: Vec::new(), span: name.span };
        if let Some(count) = definition.parameters {
            let most = if definition.variadic { count } else { usize::MAX };
            (call.arguments, call.span) = self.arguments(name, most)?;
            let given = call.arguments.len();
            if definition.variadic && given + 1 == count {
                call.arguments.push(Argument::default());
            } else if given != count && !(count == 0 && given == 1 && call.arguments[0].written.is_empty()) {
                let name = self.text(&name);
                return Err(Fault::new(
                    call.span,
                    format!("the macro `{name}` takes {count} arguments, not {given}"),
                ));
            }
        }
        let mut result = Vec::with_capacity(definition.body.len() * 2);
        self.substitute(&mut call, &definition.body, &mut result)?;
        if let Some(first) = result.first_mut() {
            first.after_space = name.after_space;
        }
        self.slot(name.text).expanding = true;
        self.pending.push(Token::new(Kind::MacroEnd, name.text, call.span));
        self.pending.extend(result.iter().rev());
        Ok(())
    }

    /// Reads what stands in parentheses after a computed macro.
    pub(super) fn operand(&mut self, name: Token) -> Result<(Vec<Token>, Span), Fault> {
        let (mut arguments, span) = self.arguments(name, 1)?;
        Ok((arguments.pop().unwrap_or_default().written, span))
    }

    /// Reads up to `most` arguments in parentheses, the last of which takes all that are left.
    fn arguments(&mut self, name: Token, most: usize) -> Result<(Vec<Argument>, Span), Fault> {
        if !self.parenthesis_follows() {
            return Err(Fault::new(name.span, format!("expected `(` after `{}`", self.text(&name))));
        }
        let was_in_arguments = std::mem::replace(&mut self.in_arguments, true);
        self.next_raw()?;
        let (mut arguments, mut written, mut depth) = (Vec::new(), Vec::new(), 0usize);
        loop {
            let mut token = self.next_raw()?;
            match token.kind {
                Kind::End => {
                    let name_text = self.text(&name);
                    return Err(Fault::new(
                        name.span,
                        format!("the arguments of `{name_text}` are never closed"),
                    ));
                }
                Kind::RightParen if depth == 0 => {
                    arguments.push(Argument { written, ..Argument::default() });
                    self.in_arguments = was_in_arguments;
                    return Ok((arguments, name.span.to(token.span)));
                }
                Kind::Comma if depth == 0 && arguments.len() + 1 < most => {
                    arguments.push(Argument { written: std::mem::take(&mut written), ..Argument::default() });
                    continue;
                }
                Kind::LeftParen | Kind::SharedParen => depth += 1,
                Kind::RightParen => depth -= 1,
                Kind::Name => {
                    token.painted |= self.macros.get(token.text.index()).is_some_and(|s| s.expanding)
                }
                _ => {}
            }
            written.push(token);
        }
    }

    fn substitute(&mut self, call: &mut Use, body: &[Token], result: &mut Vec<Token>) -> Result<(), Fault> {
        let kind = |at: usize| body.get(at).map(|token| token.kind);
        // Where the left operand of a `##` would start. It may be empty.
        let mut left = result.len();
        let mut at = 0;
        while let Some(&token) = body.get(at) {
            let (start, pasted) = (result.len(), at > 0 && kind(at - 1) == Some(Kind::Paste));
            at += 1;
            match token.kind {
                Kind::Paste => continue,
                Kind::Hash if call.definition.parameters.is_some() => {
                    let written = &call.arguments[body.get(at).map_or(0, |next| next.text.index())].written;
                    result.push(self.stringify(written, call.span)?);
                    at += 1;
                }
                Kind::Parameter if pasted || kind(at) == Some(Kind::Paste) => {
                    result.extend(&call.arguments[token.text.index()].written);
                    let is_rest = call.definition.variadic && token.text.index() + 1 == call.arguments.len();
                    if pasted && is_rest && kind(at.wrapping_sub(3)) == Some(Kind::Comma) {
                        // GNU: `, ## __VA_ARGS__` pastes nothing, and drops the comma before nothing.
                        result.truncate(if result.len() == start {
                            start.saturating_sub(1)
                        } else {
                            result.len()
                        });
                        left = result.len();
                        continue;
                    }
                }
                Kind::Parameter => at += usize::from(self.insert_argument(call, token, result)?),
                Kind::Name if call.definition.variadic && self.text(&token) == "__VA_OPT__" => {
                    let close = closing(body, at).filter(|_| body.len() == call.definition.body.len());
                    let close =
                        close.ok_or_else(|| Fault::new(call.span, "this `__VA_OPT__` is malformed"))?;
                    if !self.expanded(call, call.arguments.len() - 1)?.is_empty() {
                        self.substitute(call, &body[at + 1..close], result)?;
                    }
                    at = close + 1;
                }
                _ => result.push(Token { span: call.span, ..token }),
            }
            self.charge(result.len().saturating_sub(start), call.span)?;
            if let Some(first) = result.get_mut(start) {
                first.after_space = token.after_space;
            }
            if !pasted {
                left = start;
            } else if left < start && start < result.len() {
                let right = result.remove(start);
                result[start - 1] = self.paste(result[start - 1], right, call.span)?;
            }
        }
        Ok(())
    }

    /// Adds an expanded argument. Tells whether it has taken the parentheses around it as well.
    fn insert_argument(
        &mut self,
        call: &mut Use,
        parameter: Token,
        result: &mut Vec<Token>,
    ) -> Result<bool, Fault> {
        let position = parameter.text.index();
        if let (Some(mark), Some(open)) = (call.arguments[position].shared, result.last_mut()) {
            (open.kind, open.text) = (Kind::Repeat, mark);
            return Ok(true);
        }
        let is_use = |token: &&Token| token.kind == Kind::Parameter && token.text == parameter.text;
        let repeats = call.definition.shares && call.definition.body.iter().filter(is_use).nth(1).is_some();
        let expanded = self.expanded(call, position)?;
        let mut shared = None;
        if let Some(open) = result.last_mut().filter(|_| repeats && sharing::is_worth_sharing(expanded)) {
            self.shared_arguments += 1;
            (open.kind, open.text) = (Kind::SharedParen, Symbol(self.shared_arguments));
            shared = Some(open.text);
        }
        result.extend(expanded);
        call.arguments[position].shared = shared;
        Ok(false)
    }

    fn expanded<'u>(&mut self, call: &'u mut Use, position: usize) -> Result<&'u [Token], Fault> {
        let argument = &mut call.arguments[position];
        if argument.expanded.is_none() {
            argument.expanded = Some(self.expand_all(&argument.written, call.span)?);
        }
        Ok(argument.expanded.as_deref().unwrap_or_default())
    }

    fn stringify(&mut self, tokens: &[Token], span: Span) -> Result<Token, Fault> {
        let mut text = String::from('"');
        for (position, token) in sharing::write_out(tokens)?.iter().enumerate() {
            if token.after_space && position > 0 {
                text.push(' ');
            }
            match token.kind {
                Kind::String | Kind::Character => text.push_str(&escaped(self.text(token))),
                _ => text.push_str(self.text(token)),
            }
            if text.len() > fault::MADE_TEXT {
                break;
            }
        }
        self.single_token(&(text + "\""), span)
    }

    fn paste(&mut self, left: Token, right: Token, span: Span) -> Result<Token, Fault> {
        let token = self.single_token(&format!("{}{}", self.text(&left), self.text(&right)), span)?;
        Ok(Token { after_space: left.after_space, ..token })
    }

    pub(super) fn single_token(&mut self, text: &str, span: Span) -> Result<Token, Fault> {
        match self.tokenize(text, span)?[..] {
            [token] => Ok(token),
            _ => Err(Fault::new(span, format!("this macro makes `{text}`, which is not one token"))),
        }
    }
}

pub(super) fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}
