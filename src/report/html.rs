//! The frame of a page: its styles, its theme switch, and escaping. It loads nothing from outside.

use std::fmt::{self, Display, Write};

use itertools::Itertools;

const STYLES: &str = concat!(include_str!("assets/page.css"), include_str!("assets/pictures.css"));
const THEME: &str = include_str!("assets/theme.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// Text that stays text, between tags and in quoted attributes.
pub struct Text<'a>(pub &'a str);

/// A whole page. `heading` and `body` are HTML, and each of `scripts` runs as a module after them.
pub fn document(title: &str, heading: &str, body: &str, scripts: &[&str]) -> String {
    let scripts = [THEME]
        .iter()
        .chain(scripts)
        .map(|script| format!("<script type=\"module\">\n{script}</script>\n"))
        .join("");
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>{}</title>\n<style>\n{STYLES}</style>\n</head>\n<body>\n\
         <header><h1>{heading}</h1><button id=\"theme\" type=\"button\">Light or dark</button></header>\n\
         <main>\n{body}</main>\n<footer>presv {}</footer>\n{scripts}</body>\n</html>\n",
        Text(title),
        env!("CARGO_PKG_VERSION")
    )
}

/// A verdict as a coloured label.
pub fn badge(word: &str) -> String {
    let tone = match word {
        "equivalent" | "race-free" | "pass" => "good",
        "unknown" | "incomplete" | "cause" => "open",
        _ => "bad",
    };
    format!("<span class=\"badge {tone}\">{}</span>", Text(word))
}

/// A message, with what it has between backticks set as code.
pub fn prose(message: &str) -> String {
    if message.matches('`').count() % 2 == 1 {
        return Text(message).to_string();
    }
    let part = |(position, part)| match position % 2 {
        0 => Text(part).to_string(),
        _ => format!("<code>{}</code>", Text(part)),
    };
    message.split('`').enumerate().map(part).collect()
}

/// A row of buttons, each of which shows the element with its id and hides the others'.
pub fn switch(label: &str, views: &[(String, String)]) -> String {
    if views.len() < 2 {
        return String::new();
    }
    let button = |(position, (id, title)): (usize, &(String, String))| {
        format!(
            "<button type=\"button\" data-shows=\"{id}\" aria-pressed=\"{}\">{}</button>",
            position == 0,
            Text(title)
        )
    };
    let buttons = views.iter().enumerate().map(button).join("");
    format!("<div class=\"switch\" role=\"group\" aria-label=\"{}\">{buttons}</div>", Text(label))
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            '\t' | '\n' => out.write_char(letter),
            _ if letter.is_control() => out.write_char('\u{fffd}'),
            _ => out.write_char(letter),
        })
    }
}
