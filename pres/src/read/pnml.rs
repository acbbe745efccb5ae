//! Reads place/transition nets in PNML, with values, guards and functions as presv's tool-specific data.

use std::collections::BTreeMap;
use std::error::Error;

use quick_xml::events::{BytesStart, Event};

use super::file::{Code, Document, Entry, Feed, Place, Reference, Transition, Unreadable};
use crate::interface::Interface;

const DEEPEST: usize = 200;

#[derive(Default)]
struct Element {
    name: String,
    attributes: BTreeMap<String, String>,
    text: String,
    children: Vec<Element>,
    at: usize,
}

pub(super) fn read(text: &str) -> Result<Document, Unreadable> {
    let mut reader = quick_xml::Reader::from_str(text);
    let root = tree(&mut reader);
    let root =
        root.map_err(|error| (reader.buffer_position() as usize, format!("this is no PNML: {error}")))?;
    let functions = root.all("pnml").flat_map(|it| it.all("net")).map(net).collect::<Result<_, _>>()?;
    Ok(Document { functions, ..Document::default() })
}

fn tree(reader: &mut quick_xml::Reader<&[u8]>) -> Result<Element, Box<dyn Error>> {
    let (mut open, mut around) = (Element::default(), Vec::new());
    loop {
        let at = reader.buffer_position() as usize;
        match reader.read_event()? {
            Event::Start(_) if around.len() == DEEPEST => return Err("its elements nest too deeply".into()),
            Event::Start(tag) => around.push(std::mem::replace(&mut open, Element::new(&tag, at)?)),
            Event::Empty(tag) => open.children.push(Element::new(&tag, at)?),
            Event::End(_) => {
                let closed = std::mem::replace(&mut open, around.pop().ok_or("an element ends twice")?);
                open.children.push(closed);
            }
            Event::Text(text) => open.text += &text.decode()?,
            Event::CData(text) => open.text += &text.decode()?,
            Event::GeneralRef(name) => {
                open.text += &quick_xml::escape::unescape(&format!("&{};", name.decode()?))?
            }
            Event::Eof if around.is_empty() => return Ok(open),
            Event::Eof => return Err(format!("`{}` never ends", open.name).into()),
            _ => {}
        }
    }
}

fn net(net: &Element) -> Result<Entry, Unreadable> {
    let mut entry = Entry { function: net.label("name").unwrap_or_default().to_owned(), ..Entry::default() };
    let (prefix, nodes) = (format!("{}-", net.attribute("id")), net.nodes());
    let name = |id: &str| id.strip_prefix(&prefix).unwrap_or(id).to_owned();
    let of_kind = |kind: &'static str| nodes.iter().filter(move |node| node.name == kind);
    let feed = |id: &str, value: Option<String>| Feed::Listed { place: Reference::Name(name(id)), value };
    for place in of_kind("place") {
        let (id, starts) = (place.attribute("id"), place.ours("inPort"));
        // Two tokens show as well as more that the net is not one-safe.
        let tokens = place.count("initialMarking", starts.is_some().into())?.min(2);
        entry.in_ports.extend((0..tokens).map(|_| feed(id, starts.clone())));
        entry.out_ports.extend(place.ours("outPort").map(|value| feed(id, Some(value))));
        entry.places.push(Place { name: Some(name(id)), holds: place.ours("holds"), ty: place.ours("type") });
    }
    let mut positions = BTreeMap::new();
    for transition in of_kind("transition") {
        let id = transition.attribute("id");
        if positions.insert(id, entry.transitions.len()).is_some() {
            return Err((transition.at, format!("two transitions have the id `{id}`")));
        }
        let [guard, function] = ["guard", "function"].map(|field| transition.ours(field).map(Code::Bare));
        let (name, role) = (Some(name(id)), transition.ours("role"));
        entry.transitions.push(Transition { name, role, guard, function, ..Transition::default() });
    }
    for arc in of_kind("arc") {
        let (source, target) = (arc.attribute("source"), arc.attribute("target"));
        if arc.all("type").chain(arc.all("arctype")).any(|it| it.attribute("value") != "normal") {
            return Err((arc.at, "only ordinary arcs are read".to_owned()));
        }
        for _ in 0..arc.count("inscription", 1)?.min(2) {
            match (positions.get(source), positions.get(target)) {
                (Some(&from), None) => entry.transitions[from].outputs.push(feed(target, arc.ours("value"))),
                (None, Some(&to)) => entry.transitions[to].inputs.push(Reference::Name(name(source))),
                _ => return Err((arc.at, "an arc must join a place and a transition".to_owned())),
            }
        }
    }
    entry.interface = net.ours("signature").map(|signature| {
        let named = |it: &Element| (it.attribute("variable").to_owned(), it.text.trim().to_owned());
        Interface {
            declarations: net.all_ours("declaration").map(|it| it.text.trim().to_owned()).collect(),
            signature,
            names: net.all_ours("names").next().map(|names| names.all("name").map(named).collect()),
            result: net.ours("result"),
            halted: net.ours("halted"),
            scop: net.ours("scop").is_some_and(|it| it == "true"),
        }
    });
    Ok(entry)
}

impl Element {
    fn new(tag: &BytesStart, at: usize) -> Result<Element, Box<dyn Error>> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut element = Element { name: text(tag.local_name().as_ref()), at, ..Element::default() };
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let value = quick_xml::escape::unescape(&text(&attribute.value))?.into_owned();
            element.attributes.insert(text(attribute.key.as_ref()), value);
        }
        Ok(element)
    }

    fn all<'a>(&'a self, name: &'static str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn attribute(&self, name: &str) -> &str {
        self.attributes.get(name).map_or("", String::as_str)
    }

    /// Its children, with those of its pages in their stead.
    fn nodes(&self) -> Vec<&Element> {
        self.children.iter().flat_map(|it| if it.name == "page" { it.nodes() } else { vec![it] }).collect()
    }

    fn label(&self, name: &'static str) -> Option<&str> {
        let label = self.all(name).next()?;
        Some(label.all("text").next().unwrap_or(label).text.trim())
    }

    fn count(&self, name: &'static str, default: u64) -> Result<u64, Unreadable> {
        let count = self.label(name).map_or(Ok(default), str::parse);
        count.map_err(|_| (self.at, format!("`{name}` must be a number of tokens")))
    }

    fn all_ours<'a>(&'a self, name: &'static str) -> impl Iterator<Item = &'a Element> {
        self.all("toolspecific").filter(|it| it.attribute("tool") == "presv").flat_map(move |it| it.all(name))
    }

    fn ours(&self, name: &'static str) -> Option<String> {
        self.all_ours(name).next().map(|it| it.text.trim().to_owned())
    }
}
