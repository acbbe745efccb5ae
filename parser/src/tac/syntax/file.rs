//! Cuts a file into functions, and those into the items that the grammar reads.
//!
//! Handwritten code is free-form, and an item that does not parse is an error. A dump has one item
//! to a line, and GCC writes more kinds than have a model: there, such an item only marks its function.

use std::ops::Range;

use itertools::Itertools;
use presv_ir::Span;

use super::lexer::{self, Spanned, Token};
use super::{Declaration, Definition, File, Function, Item, Kind, ParseError, Piece, grammar, span};
use crate::tac::Fault;

/// The most statements and declarations that a function may have.
const MOST_ITEMS: usize = 200_000;
/// The most array extents and stars that a type may have.
const MOST_LAYERS: usize = 64;

pub(in crate::tac) fn read(text: &str) -> Result<File, Fault> {
    let has_dump_blocks =
        text.contains("\n  <bb ") && (text.contains("> :") || text.contains("> [local count"));
    let first_function = lines(text).find(|line| text[line.clone()].starts_with(";; Function "));
    match first_function {
        Some(line) => read_dump(text, line.start),
        None if has_dump_blocks && text.lines().any(|line| line == "{") => read_dump(text, 0),
        None => read_free_form(text, text.len()),
    }
}

/// A text that is one statement, up to its last character.
pub(in crate::tac) fn statement(text: &str) -> Result<Kind, Fault> {
    let tokens = lexer::tokens(text, 0..text.len(), false)?;
    match parse(&tokens, text)? {
        Item::Statement(kind) if tokens.last().is_some_and(|last| last.2 as usize == text.len()) => Ok(kind),
        _ => Err(Fault::invalid(Span::default(), "expected one statement")),
    }
}

fn read_free_form(text: &str, end: usize) -> Result<File, Fault> {
    let tokens = lexer::tokens(text, 0..end, false)?;
    let (mut file, mut headerless, mut open) = (File::default(), Function::default(), None::<Function>);
    let mut rest = &tokens[..];
    while let [(start, first, _), ..] = rest {
        if let Some(defined) = definition(text, &mut rest)? {
            file.types.push(defined);
            continue;
        }
        let (tokens, after) = rest.split_at(item_length(text, rest));
        let whole = span(*start, tokens[tokens.len() - 1].2);
        rest = after;
        match first {
            Token::Symbol(";") => {}
            Token::Symbol("}") if open.is_some() => {
                file.functions.extend(open.take().map(|function| Function {
                    text: function.text.map(|header| header.to(whole)),
                    ..function
                }))
            }
            _ => match (parse(tokens, text)?, &mut open) {
                (Item::Header { head, parameters, has_body }, open) if open.is_none() || !has_body => {
                    let function = header(head, parameters, whole)?;
                    match has_body {
                        true => *open = Some(Function { text: Some(whole), ..function }),
                        false => file.functions.push(function),
                    }
                }
                (item, open) => add(open.as_mut().unwrap_or(&mut headerless), item, whole)?,
            },
        }
    }
    if let Some(function) = open {
        return Err(never_ends(&function));
    }
    if let (Some(stray), true) =
        (headerless.statements.first(), file.functions.iter().any(|f| f.text.is_some()))
    {
        return Err(Fault::invalid(stray.span, "this statement is outside every function"));
    }
    Ok(File {
        globals: headerless.locals,
        statements: headerless.statements,
        scops: headerless.scops,
        ..file
    })
}

/// Reads the definition of a type, if one comes next: `struct s;`, `struct s size 4 align 4 { int x @ 0; };`
/// or `opaque file "FILE" size 0;`.
fn definition(text: &str, rest: &mut &[Spanned]) -> Result<Option<Definition>, Fault> {
    use Token::{Name, Number, Symbol, Text};
    let head = rest.iter().take(7).map(|(_, token, _)| token).collect_vec();
    let (keyword, tag, length, opaque, numbers) = match head[..] {
        [Name(word @ ("struct" | "union")), Name(tag), Symbol(";"), ..] => (word, tag, 3, None, [None, None]),
        [
            Name(word @ ("struct" | "union")),
            Name(tag),
            Name("size"),
            Number(size),
            Name("align"),
            Number(alignment),
            Symbol("{"),
        ] => (word, tag, 7, None, [Some(size), Some(alignment)]),
        [Name(word @ "opaque"), Name(tag), Text(name), Name("size"), Number(size), Symbol(";"), ..] => {
            (word, tag, 6, Some(String::from_utf8_lossy(name).into_owned()), [Some(size), None])
        }
        _ => return Ok(None),
    };
    let (start, mut end) = (rest[0].0, rest[length - 1].2);
    let bytes = |digits: &&str| {
        digits.parse::<u64>().map_err(|_| Fault::invalid(span(start, start), "expected a number of bytes"))
    };
    let (size, alignment) = (numbers[0].map(bytes).transpose()?, numbers[1].map_or(Ok(0), bytes)?);
    let mut members = Vec::new();
    *rest = &rest[length..];
    while numbers[1].is_some() {
        let (member, after) = rest.split_at(if rest.is_empty() { 0 } else { item_length(text, rest) });
        *rest = after;
        match member {
            [(_, Symbol("}"), last)] => {
                end = *last;
                break;
            }
            [declared @ .., (_, Symbol("@"), _), (_, Number(offset), _), last @ (_, Symbol(";"), _)] => {
                // A name that is no identifier stands in quotes.
                let quoted = declared
                    .iter()
                    .find_map(|(_, token, _)| if let Text(name) = token { Some(name) } else { None });
                let tokens = declared.iter().chain([last]).map(|(start, token, end)| {
                    (*start, if matches!(token, Text(_)) { Name("$") } else { token.clone() }, *end)
                });
                let mut holder = Function::default();
                add(&mut holder, parse(&tokens.collect_vec(), text)?, span(member[0].0, last.2))?;
                let declared = holder.locals.into_iter().exactly_one();
                let mut declared =
                    declared.map_err(|_| Fault::invalid(span(member[0].0, last.2), "expected one member"))?;
                declared.name =
                    quoted.map_or(declared.name, |name| String::from_utf8_lossy(name).into_owned());
                members.push((declared, bytes(offset)?));
            }
            _ => {
                let at = member.first().map_or(end, |first| first.0);
                return Err(Fault::invalid(
                    span(at, at),
                    "expected a member with its offset, as in `int x @ 0;`",
                ));
            }
        }
    }
    Ok(Some(Definition {
        name: format!("{keyword} {tag}"),
        opaque,
        size,
        alignment,
        members,
        span: span(start, end),
    }))
}

/// How many of the tokens make up the first item. At least one does.
fn item_length(text: &str, tokens: &[Spanned]) -> usize {
    let length = match tokens {
        [(_, Token::Symbol("}" | ";"), _), ..] => Some(1),
        [(_, Token::Label(_) | Token::Name(_), _), (_, Token::Symbol(":"), _), ..] => Some(2),
        [(_, Token::Symbol("switch"), _), ..] => {
            let last_case =
                |three: &[Spanned]| three[0].1 == Token::Symbol(":") && three[2].1 == Token::Symbol(">");
            tokens.windows(3).position(last_case).map(|at| at + 3)
        }
        [(_, Token::Symbol("#" | "#pragma"), _), ..] => {
            let breaks = |two: &[Spanned]| text[two[0].2 as usize..two[1].0 as usize].contains('\n');
            tokens.windows(2).position(breaks).map(|at| at + 1)
        }
        _ => {
            let ends = |two: &[Spanned]| {
                matches!(
                    (&two[0].1, &two[1].1),
                    (_, Token::Symbol(";")) | (Token::Symbol(")"), Token::Symbol("{"))
                )
            };
            tokens.windows(2).position(ends).map(|at| at + 2)
        }
    };
    length.unwrap_or(tokens.len())
}

/// Reads a dump that starts at `start`. What comes before declares its globals.
fn read_dump(text: &str, start: usize) -> Result<File, Fault> {
    let mut file = File { is_dump: true, ..read_free_form(text, start)? };
    if let Some(stray) = file.statements.first() {
        return Err(Fault::invalid(stray.span, "only declarations may stand before a dump"));
    }
    let (mut announced, mut dead_ends, mut previous) = (None, Vec::new(), start..start);
    let mut lines = lines(text).filter(|line| line.start >= start);
    while let Some(line) = lines.next() {
        let content = &text[line.clone()];
        if let Some(title) = content.strip_prefix(";; Function ") {
            announced = Some((title.split(' ').next().unwrap_or_default(), range_span(&line)));
        } else if let Some(block) =
            content.strip_prefix(";; ").and_then(|rest| rest.strip_suffix(" succs { }"))
        {
            dead_ends.push(format!("<bb{block}>"));
        } else if content == "{" {
            let mut function = dump_header(text, previous.start..line.end, announced.take());
            function.dead_ends = std::mem::take(&mut dead_ends);
            let end = dump_body(text, &mut lines, &mut function)?;
            file.functions.push(Function { text: Some(range_span(&(previous.start..end))), ..function });
        }
        previous = line;
    }
    match announced {
        Some((name, at)) => Err(Fault::invalid(at, format!("the dump ends before the body of `{name}`"))),
        None => Ok(file),
    }
}

fn dump_header(text: &str, part: Range<usize>, announced: Option<(&str, Span)>) -> Function {
    let whole = range_span(&part);
    let parsed = lexer::tokens(text, part, true).and_then(|tokens| match parse(&tokens, text)? {
        Item::Header { head, parameters, .. } => header(head, parameters, whole),
        _ => Err(Fault::invalid(whole, "expected a header")),
    });
    parsed.unwrap_or_else(|_| {
        let name = announced.map_or("?", |(name, _)| name).to_owned();
        let unread = Some(Fault::no_model(whole, "a function with this header"));
        Function {
            head: Declaration { name, span: whole, ..Declaration::default() },
            unread,
            ..Function::default()
        }
    })
}

/// Reads up to the closing brace, and gives the end of that.
fn dump_body(
    text: &str,
    lines: &mut impl Iterator<Item = Range<usize>>,
    function: &mut Function,
) -> Result<usize, Fault> {
    while let Some(mut line) = lines.next() {
        if &text[line.clone()] == "}" {
            return Ok(line.end);
        }
        let mut content = text[line.clone()].trim_start();
        line.start = line.end - content.len();
        // With `-lineno`, a place in the C source comes first.
        content = content
            .strip_prefix('[')
            .and_then(|rest| rest.split_once("] "))
            .map_or(content, |(_, rest)| rest);
        let is_clobber = content.ends_with("};") && content.contains(" {CLOBBER") && !content.contains('"');
        let is_virtual = ["# DEBUG ", "# VUSE ", "# .MEM_", "# RANGE ", "# PT ", "GIMPLE_NOP"];
        if is_clobber || is_virtual.iter().any(|opening| content.starts_with(opening)) {
            continue;
        }
        if content == "else" || (content.starts_with("if (") && !content.contains(';')) {
            line.end = lines.next().map_or(line.end, |next| next.end);
        }
        let whole = range_span(&line);
        let item = lexer::tokens(text, line, true)
            .ok()
            .map(|tokens| (!tokens.is_empty()).then(|| parse(&tokens, text)));
        match item {
            Some(None) => {}
            Some(Some(Ok(item @ (Item::Declarations(_) | Item::Statement(_)))))
                if !content.starts_with("#pragma") =>
            {
                add(function, item, whole)?;
            }
            Some(Some(Err(fault))) if fault.what.contains("limit") => return Err(fault),
            _ => drop(function.unread.get_or_insert_with(|| Fault::no_model(whole, unread_kind(content)))),
        }
    }
    Err(never_ends(function))
}

/// Names what a line that does not parse most likely holds.
fn unread_kind(line: &str) -> &'static str {
    match line {
        _ if line.contains("vector(") => "vector code (-fno-tree-vectorize turns it off)",
        _ if line.starts_with("#pragma") => "an OpenMP directive in a dump",
        _ if line.contains("={v}") => "a volatile access",
        _ if line.contains("__asm__") => "inline assembly",
        _ if line.contains("->") || line.contains("].") => "a struct field in a dump",
        _ => "this line of the dump",
    }
}

fn parse(tokens: &[Spanned], text: &str) -> Result<Item, Fault> {
    let quoted =
        |start: u32, end: u32| text[start as usize..end as usize].chars().take(40).collect::<String>();
    let instead = |expected: Vec<String>| match expected.len() {
        1..=4 => {
            let spelt = |name: &String| match name.trim_matches('"') {
                phrase if phrase.contains(' ') => phrase.to_owned(),
                symbol => format!("`{symbol}`"),
            };
            format!("; expected {}", expected.iter().map(spelt).join(" or "))
        }
        _ => String::new(),
    };
    grammar::ItemParser::new().parse(lexer::classify(tokens)).map_err(|error| match error {
        ParseError::User { error } => error,
        ParseError::UnrecognizedToken { token: (start, _, end), expected } => Fault::invalid(
            span(start, end),
            format!("unexpected `{}`{}", quoted(start, end), instead(expected)),
        ),
        ParseError::ExtraToken { token: (start, _, end) } => {
            Fault::invalid(span(start, end), format!("unexpected `{}`", quoted(start, end)))
        }
        ParseError::UnrecognizedEof { location, expected } => Fault::invalid(
            span(location, location),
            format!("the statement ends too soon{}", instead(expected)),
        ),
        ParseError::InvalidToken { location } => {
            Fault::invalid(span(location, location), "unexpected character")
        }
    })
}

fn header(head: Vec<Piece>, parameters: Vec<Vec<Piece>>, whole: Span) -> Result<Function, Fault> {
    let mut parameters: Vec<_> =
        parameters.into_iter().map(|pieces| declaration(pieces, None, whole)).try_collect()?;
    parameters.retain(|parameter| parameter.ty.base() != "void" || !parameter.ty.layers.is_empty());
    Ok(Function { head: declaration(head, None, whole)?, parameters, ..Function::default() })
}

fn declaration(pieces: Vec<Piece>, initial: Option<super::Expr>, whole: Span) -> Result<Declaration, Fault> {
    let declaration = Declaration::new(pieces, initial, whole);
    if declaration.ty.layers.len() > MOST_LAYERS {
        return Err(Fault::invalid(whole, format!("the type is past the limit of {MOST_LAYERS} dimensions")));
    }
    Ok(declaration)
}

fn add(function: &mut Function, item: Item, whole: Span) -> Result<(), Fault> {
    fn word(clauses: &[super::Expr]) -> Option<&str> {
        clauses.first()?.as_name()
    }
    match item {
        Item::Statement(Kind::Directive(clauses)) if word(&clauses) == Some("scop") => {
            function.scops.push(whole)
        }
        Item::Statement(Kind::Directive(clauses)) if word(&clauses) == Some("endscop") => {
            function.scops.last_mut().into_iter().for_each(|open| *open = open.to(whole));
        }
        Item::Statement(kind) => function.statements.push(kind.at(whole)),
        Item::Declarations(declarators) => {
            let mut words = None;
            for (pieces, initial) in declarators {
                let mut declared = declaration(pieces, initial, whole)?;
                match &words {
                    None => words = Some(declared.ty.clone()),
                    Some(first) => first.lend_words(&mut declared.ty),
                }
                if declared.name.is_empty() {
                    return Err(Fault::invalid(whole, "the declaration lacks a name"));
                }
                function.locals.push(declared);
            }
        }
        Item::Header { .. } => return Err(Fault::invalid(whole, "a function starts inside another")),
    }
    if function.statements.len() + function.locals.len() > MOST_ITEMS {
        return Err(Fault::invalid(
            whole,
            format!("the function is past the limit of {MOST_ITEMS} statements"),
        ));
    }
    Ok(())
}

fn never_ends(function: &Function) -> Fault {
    Fault::invalid(function.head.span, format!("`{}` lacks its closing brace", function.head.name))
}

/// The lines, without byte-order mark and trailing space.
fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let end = *next + line.trim_end().len();
        *next += line.len();
        Some(end - line.trim_end().trim_start_matches('\u{feff}').len()..end)
    })
}

fn range_span(range: &Range<usize>) -> Span {
    span(range.start as u32, range.end as u32)
}
