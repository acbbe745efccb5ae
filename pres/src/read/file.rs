//! A file of nets as it is written. Only what gives a net its meaning is read, and little is required.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::interface::Interface;

/// A byte of the file, and what is wrong there.
pub(super) type Unreadable = (usize, String);

#[derive(Default, Deserialize)]
pub(super) struct Document {
    pub functions: Vec<Entry>,
    #[serde(default)]
    pub not_modelled: Vec<Skipped>,
}

#[derive(Deserialize)]
pub(super) struct Skipped {
    pub function: String,
}

#[derive(Default, Deserialize)]
pub(super) struct Entry {
    #[serde(default)]
    pub function: String,
    pub places: Vec<Place>,
    pub transitions: Vec<Transition>,
    pub in_ports: Vec<Feed>,
    pub out_ports: Vec<Feed>,
    #[serde(default)]
    pub clusters: Vec<Cluster>,
    pub interface: Option<Interface>,
}

#[derive(Deserialize)]
pub(super) struct Place {
    pub name: Option<String>,
    pub holds: Option<String>,
    #[serde(rename = "type")]
    pub ty: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Transition {
    pub name: Option<String>,
    pub role: Option<String>,
    pub guard: Option<Code>,
    pub function: Option<Code>,
    pub inputs: Vec<Reference>,
    pub outputs: Vec<Feed>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected code: a string, or an object with `text`")]
pub(super) enum Code {
    Bare(String),
    Listed { text: String },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a place: its position or its name")]
pub(super) enum Reference {
    Position(usize),
    Name(String),
}

/// Without a value, the place gets the variable that it holds.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a place, or an object with `place` and `value`")]
pub(super) enum Feed {
    Bare(Reference),
    Listed { place: Reference, value: Option<String> },
}

#[derive(Deserialize)]
pub(super) struct Cluster {
    #[serde(default)]
    pub kind: String,
}

impl Code {
    pub fn text(&self) -> &str {
        let (Code::Bare(text) | Code::Listed { text }) = self;
        text
    }
}

/// A document of `presv model`, or one net alone.
pub(super) fn json(text: &str) -> Result<Document, Unreadable> {
    #[derive(Deserialize)]
    struct Head {
        format_version: Option<u64>,
        kind: Option<String>,
        places: Option<IgnoredAny>,
    }
    let located = |error: serde_json::Error| {
        let before: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&cause[..], |parts| parts.0);
        (before + error.column().saturating_sub(1), format!("this is no net: {cause}"))
    };
    let Head { format_version, kind, places } = serde_json::from_str(text).map_err(located)?;
    if let Some(version) = format_version.filter(|&version| version != 1) {
        return Err((0, format!("the file has format version {version}, and this presv reads version 1")));
    }
    if let Some(kind) = kind.filter(|kind| kind != "pres") {
        return Err((
            0,
            format!("this is a model of kind `{kind}`; only `--kind pres` and `--kind tac` are read back"),
        ));
    }
    let document = match places {
        Some(_) => {
            serde_json::from_str(text).map(|net| Document { functions: vec![net], ..Document::default() })
        }
        None => serde_json::from_str(text),
    };
    document.map_err(located)
}
