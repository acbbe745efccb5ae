//! Types as they are spelt: `long unsigned int`, `float * restrict`, `double[10] *`.

use presv_ir::{Scalar, Span};

use super::{Declaration, Expr};

/// Words that say nothing about which values a type has.
const QUALIFIERS: [&str; 9] =
    ["const", "static", "extern", "register", "restrict", "__restrict", "inline", "symbolic", "by_value"];

/// Starts the name of an unsigned type of any width, such as `<unnamed-unsigned:3>`.
pub(super) const ODD_WIDTH: &str = "<unnamed-unsigned:";

#[derive(Clone, Debug)]
pub(in crate::tac) enum Piece {
    Word(String, Span),
    Star,
    Extent(Option<Expr>),
}

#[derive(Clone, Debug, Default)]
pub(in crate::tac) struct TypeName {
    words: Vec<String>,
    /// What is wrapped around the words' type, innermost first.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Debug)]
pub(in crate::tac) enum Layer {
    Pointer,
    Array(Option<Expr>),
}

impl TypeName {
    pub fn has(&self, qualifier: &str) -> bool {
        self.words.iter().any(|word| word == qualifier)
    }

    pub fn is_restricted(&self) -> bool {
        self.has("restrict") || self.has("__restrict")
    }

    /// As a parameter, is it a pointer to `const`?
    pub fn points_to_constant(&self) -> bool {
        let is_pointer = |(at, layer): (usize, &Layer)| {
            matches!(layer, Layer::Pointer | Layer::Array(None)) && at + 1 < self.layers.len()
        };
        self.has("const") && !self.layers.is_empty() && !self.layers.iter().enumerate().any(is_pointer)
    }

    /// The names of the attributes among its words, which are written like `__pure__`.
    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.words.iter().filter_map(|word| attribute(word))
    }

    /// The words that name the innermost type.
    pub fn base(&self) -> String {
        let names_type = |word: &&String| !QUALIFIERS.contains(&word.as_str()) && attribute(word).is_none();
        itertools::join(self.words.iter().filter(names_type), " ")
    }

    /// The innermost type, when it is an arithmetic one that every program agrees on.
    pub fn scalar(&self) -> Option<Scalar> {
        scalar(&self.base())
    }

    /// The greatest value of a type that is narrower than its [`TypeName::scalar`].
    pub fn mask(&self) -> Option<u64> {
        odd_width(&self.base()).map(|bits| (1 << bits) - 1)
    }

    pub fn is_pointer(&self) -> bool {
        self.layers.iter().any(|layer| matches!(layer, Layer::Pointer))
    }

    /// The same words with other layers, for the second name of `int a, *b`.
    pub(super) fn lend_words(&self, other: &mut TypeName) {
        other.words.splice(0..0, self.words.iter().cloned());
    }
}

impl From<Vec<Piece>> for TypeName {
    fn from(pieces: Vec<Piece>) -> TypeName {
        let (mut ty, mut extents) = (TypeName::default(), Vec::new());
        for piece in pieces {
            match piece {
                // It is about the pointer, and a parameter's or a global's own `const` changes nothing.
                Piece::Word(word, _) if word == "const" && !ty.layers.is_empty() => {}
                Piece::Word(word, _) => ty.words.push(word),
                Piece::Extent(extent) => extents.push(Layer::Array(extent)),
                Piece::Star => {
                    // In `float * restrict * p`, it is not `p` that is restricted.
                    _ = ty.words.pop_if(|word| !ty.layers.is_empty() && word.ends_with("restrict"));
                    ty.layers.extend(extents.drain(..).rev().chain([Layer::Pointer]));
                }
            }
        }
        ty.layers.extend(extents.into_iter().rev());
        ty
    }
}

impl Declaration {
    /// The last word is the name, unless it is part of the type.
    pub(super) fn new(mut pieces: Vec<Piece>, initial: Option<Expr>, whole: Span) -> Declaration {
        let last = pieces.iter().rposition(|piece| matches!(piece, Piece::Word(..)));
        let named = last.filter(|&at| matches!(&pieces[at], Piece::Word(word, _) if !is_type_word(word)));
        match named.map(|at| pieces.remove(at)) {
            Some(Piece::Word(name, span)) => Declaration { name, ty: pieces.into(), initial, span, whole },
            _ => Declaration { name: String::new(), ty: pieces.into(), initial, span: whole, whole },
        }
    }
}

pub(super) fn is_type_word(word: &str) -> bool {
    QUALIFIERS.contains(&word)
        || matches!(word, "void" | "struct" | "union" | "enum" | "volatile")
        || attribute(word).is_some()
        || scalar(word).is_some()
}

fn attribute(word: &str) -> Option<&str> {
    word.strip_prefix("__")?.strip_suffix("__")
}

fn scalar(words: &str) -> Option<Scalar> {
    let int = |bits, signed| Some(Scalar::Int { bits, signed });
    let mut sorted: Vec<_> = words.split(' ').collect();
    sorted.sort_unstable();
    let signed = !sorted.contains(&"unsigned");
    sorted.retain(|word| !matches!(*word, "signed" | "unsigned"));
    match sorted[..] {
        ["_Bool" | "bool"] => Some(Scalar::Bool),
        ["float" | "float_t"] => Some(Scalar::Float),
        ["double" | "double_t"] => Some(Scalar::Double),
        ["double", "long"] => Some(Scalar::LongDouble),
        ["char"] => int(8, signed),
        ["short"] | ["int", "short"] => int(16, signed),
        [] | ["int"] => int(32, signed),
        ["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"] => int(64, signed),
        // `bitsizetype` is wider, but holds only sizes in bits that nothing reads.
        ["size_t" | "sizetype" | "bitsizetype" | "uintptr_t" | "uintmax_t"] => int(64, false),
        ["ssize_t" | "ssizetype" | "ptrdiff_t" | "intptr_t" | "intmax_t"] => int(64, true),
        [word] if word.starts_with(ODD_WIDTH) => int(odd_width(word)?.next_power_of_two().max(8), false),
        [word] => {
            let bits = word.strip_prefix('u').unwrap_or(word).strip_prefix("int")?.strip_suffix("_t")?;
            int(bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?, !word.starts_with('u'))
        }
        _ => None,
    }
}

fn odd_width(word: &str) -> Option<u8> {
    word.strip_prefix(ODD_WIDTH)?.strip_suffix('>')?.parse().ok().filter(|bits| (1..64).contains(bits))
}
