//! Tokens, from the lexer to the grammar, and the table of their spellings.

use std::ops::Range;
use std::rc::Rc;

use logos::{Lexer, Logos};
use presv_ir::Span;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub text: Symbol,
    pub span: Span,
    pub starts_line: bool,
    pub after_space: bool,
    /// It named a macro during that macro's own expansion, so it never expands.
    pub painted: bool,
    /// Does it come from one of the system's headers? Only the preprocessor's output tells.
    pub system: bool,
}

impl Token {
    pub fn new(kind: Kind, text: Symbol, span: Span) -> Token {
        Token { kind, text, span, starts_line: false, after_space: false, painted: false, system: false }
    }
}

/// Tokens that the grammar treats alike share a kind, which keeps its tables small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[rustfmt::skip]
pub enum Kind {
    #[regex(r"[a-zA-Z_$\u{A1}-\u{FFFC}\u{10000}-\u{EFFFD}][a-zA-Z0-9_$\u{A1}-\u{FFFC}\u{10000}-\u{EFFFD}]*")] Name,
    #[regex(r"\.?[0-9]([0-9a-zA-Z_.]|[eEpP][+-])*")] Number,
    #[regex(r#"(L|u|U|u8)?'"#, |lexer| quoted(lexer, b'\''))] Character,
    #[regex(r#"(L|u|U|u8)?""#, |lexer| quoted(lexer, b'"'))] String,
    #[token("(")] LeftParen,
    #[token(")")] RightParen,
    #[token("[")] #[token("<:")] LeftBracket,
    #[token("]")] #[token(":>")] RightBracket,
    #[token("{")] #[token("<%")] LeftBrace,
    #[token("}")] #[token("%>")] RightBrace,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token("?")] Question,
    #[token(".")] Dot,
    #[token("->")] Arrow,
    #[token("...")] Ellipsis,
    #[token("=")] Equals,
    #[token("*")] Star,
    #[token("&&")] AndAnd,
    #[token("++")] #[token("--")] Step,
    /// An operator that may stand before or between operands.
    #[regex(r"[-+&]")] Sign,
    #[regex(r"[!~]")] Prefix,
    #[regex(r"[/%<>^|]|<<|>>|<=|>=|==|!=|\|\|")] Infix,
    #[regex(r"([-+*/%&^|]|<<|>>)=")] Update,
    #[token("#")] #[token("%:")] Hash,
    #[token("##")] #[token("%:%:")] Paste,

    // The lexer drops these.
    #[regex(r"[ \t\x0B\x0C]+")] #[token("//", line_comment)] Space,
    #[regex(r"[\n\r]")] Newline,
    #[token("/*")] CommentStart,

    /// A comment that starts with `@`.
    Annotation,

    // The preprocessor makes these.
    /// A character that starts no token.
    Stray,
    PragmaStart, PragmaEnd,
    /// Starts a precondition, which a `PragmaEnd` ends.
    Requires,
    /// In `#if`: a question to the compiler, which `text` spells.
    Inquiry,
    /// The `(` before a macro argument that a later `Repeat` with the same `text` stands for.
    SharedParen, Repeat,
    /// In a macro's body; `text` holds its position.
    Parameter,
    /// Ends the expansion of the macro `text`.
    MacroEnd,
    /// Ends a file, or a list of tokens that is expanded by itself.
    End,

    // Names become these on their way to the grammar.
    TypeName, TypeWord, Qualifier, StorageWord, Record, Enum, TypeOf, AtomicOf,
    If, Else, While, Do, For, Switch, Case, Default, Goto, Break, Continue, Return,
    SizeOf, AlignOf, Generic, StaticAssert, OffsetOf, VaArg, TypeBuiltin, ComplexPart, LocalLabel,
    Asm, Attribute, Extension,
    /// A directive with the statement that follows it, and one without; `text` holds its position.
    Directive, LoneDirective,
    /// Makes the grammar read one expression instead of a file.
    ExpressionStart,
}

/// A spelling in [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

impl Symbol {
    pub const EMPTY: Symbol = Symbol(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Names {
    symbols: FxHashMap<Rc<str>, Symbol>,
    texts: Vec<Rc<str>>,
}

impl Default for Names {
    fn default() -> Names {
        let mut names = Names { symbols: FxHashMap::default(), texts: Vec::new() };
        names.intern("");
        names
    }
}

impl Names {
    pub fn intern(&mut self, text: &str) -> Symbol {
        self.find(text).unwrap_or_else(|| {
            let (symbol, text) = (Symbol(self.texts.len() as u32), Rc::<str>::from(text));
            self.symbols.insert(text.clone(), symbol);
            self.texts.push(text);
            symbol
        })
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.symbols.get(text).copied()
    }

    pub fn count(&self) -> usize {
        self.texts.len()
    }

    /// The source text of a token. Repeated macro arguments must have been written out.
    pub fn spelling(&self, token: &Token) -> &str {
        match token.kind {
            Kind::SharedParen => "(",
            Kind::Repeat => "(...)",
            Kind::PragmaStart => "#pragma",
            Kind::Requires => "requires",
            _ => &self[token.text],
        }
    }

    /// The tokens with a space wherever the source had any, cut short when they are very long.
    pub fn join(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for token in tokens {
            if text.len() > super::fault::WORD_LENGTH {
                break;
            }
            if token.after_space && !text.is_empty() {
                text.push(' ');
            }
            text.push_str(self.spelling(token));
        }
        text
    }
}

impl std::ops::Index<Symbol> for Names {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        self.texts.get(symbol.index()).map_or("", |text| text)
    }
}

/// The position of the bracket that closes the one at `open`.
pub fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0usize;
    for (at, token) in tokens.iter().enumerate().skip(open) {
        match token.kind {
            Kind::LeftParen | Kind::SharedParen | Kind::LeftBracket => depth += 1,
            Kind::RightParen | Kind::RightBracket if depth == 1 => return Some(at),
            Kind::RightParen | Kind::RightBracket => depth = depth.checked_sub(1)?,
            _ if depth == 0 => return None,
            _ => {}
        }
    }
    None
}

/// Reads on to the closing quote. Without one, the rest of the line is a stray token.
fn quoted(lexer: &mut Lexer<Kind>, quote: u8) -> bool {
    let rest = lexer.remainder().as_bytes();
    let mut escaped = false;
    let end = rest.iter().position(|&byte| {
        let ends = matches!(byte, b'\n' | b'\r') || (byte == quote && !escaped);
        escaped = byte == b'\\' && !escaped;
        ends
    });
    let closed = end.is_some_and(|end| rest[end] == quote);
    lexer.bump(end.unwrap_or(rest.len()) + usize::from(closed));
    closed
}

fn line_comment(lexer: &mut Lexer<Kind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find(['\n', '\r']).unwrap_or(rest.len()));
}

/// A run of the file's tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub start: u32,
    pub end: u32,
}

impl Tokens {
    pub fn new(start: u32, end: u32) -> Tokens {
        Tokens { start, end }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn contains(self, position: u32) -> bool {
        (self.start..self.end).contains(&position)
    }
}
