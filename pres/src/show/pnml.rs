//! Nets in PNML (ISO/IEC 15909-2), as place/transition nets.
//!
//! Values, guards and functions are tool-specific data, so other tools see the net's control only.

use std::collections::BTreeMap;
use std::io;

use itertools::Itertools;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::NetListing;
use super::text::printable;
use crate::interface::Interface;

type Writer = quick_xml::Writer<Vec<u8>>;

const GRAMMAR: &str = "http://www.pnml.org/version-2009/grammar";

/// One document with a `net` for each listing.
pub fn pnml(nets: &[&NetListing]) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    // Writing to memory cannot fail.
    let _ = xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)));
    let _ = element(&mut xml, "pnml", &[("xmlns", &format!("{GRAMMAR}/pnml"))], |xml| {
        nets.iter().enumerate().try_for_each(|(number, &net)| {
            let id = format!("net{number}");
            element(xml, "net", &[("id", &id), ("type", &format!("{GRAMMAR}/ptnet"))], |xml| {
                label(
                    xml,
                    "name",
                    &format!("{}{}", net.function, if net.folded { " (folded)" } else { "" }),
                )?;
                if net.folded {
                    ours(xml, &[("folded", Some("true"))])?;
                }
                net.interface.iter().try_for_each(|it| interface(xml, it))?;
                let mut page = Page { net, id: &id, columns: BTreeMap::new() };
                element(xml, "page", &[("id", &format!("{id}-page"))], |xml| page.write(xml))
            })
        })
    });
    String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n"
}

struct Page<'a> {
    net: &'a NetListing,
    id: &'a str,
    /// How many nodes each rank has so far.
    columns: BTreeMap<isize, isize>,
}

impl Page<'_> {
    fn write(&mut self, xml: &mut Writer) -> io::Result<()> {
        self.places(xml)?;
        self.transitions(xml)?;
        self.arcs(xml)
    }

    fn places(&mut self, xml: &mut Writer) -> io::Result<()> {
        let net = self.net;
        let [in_ports, out_ports] = [&net.in_ports, &net.out_ports].map(|ports| {
            ports.iter().map(|port| (port.place, port.value.as_str())).collect::<BTreeMap<_, _>>()
        });
        for ((number, place), rank) in net.places.iter().enumerate().zip(net.place_ranks()) {
            let (starts, ends) = (in_ports.get(&number).copied(), out_ports.get(&number).copied());
            element(xml, "place", &[("id", &format!("{}-{}", self.id, place.name))], |xml| {
                label(xml, "name", &format!("{} {}", place.name, place.holds))?;
                self.position(xml, rank)?;
                starts.map_or(Ok(()), |_| label(xml, "initialMarking", "1"))?;
                let (holds, ty) = (Some(place.holds.as_str()), place.ty.as_deref());
                let line = place.at.line().to_string();
                ours(
                    xml,
                    &[
                        ("holds", holds),
                        ("type", ty),
                        ("inPort", starts),
                        ("outPort", ends),
                        ("line", Some(&line)),
                    ],
                )
            })?;
        }
        Ok(())
    }

    fn transitions(&mut self, xml: &mut Writer) -> io::Result<()> {
        for transition in &self.net.transitions {
            let [guard, function] = [&transition.guard, &transition.function]
                .map(|code| code.as_ref().map(|code| code.text.as_str()));
            let name = [
                Some(transition.name.clone()),
                guard.map(|guard| format!("[{guard}]")),
                function.map(Into::into),
            ];
            element(xml, "transition", &[("id", &format!("{}-{}", self.id, transition.name))], |xml| {
                label(xml, "name", &name.iter().flatten().join(" "))?;
                self.position(xml, 2 * transition.step as isize - 1)?;
                let (role, line) = (Some(transition.role), transition.at.line().to_string());
                ours(xml, &[("role", role), ("guard", guard), ("function", function), ("line", Some(&line))])
            })?;
        }
        Ok(())
    }

    fn arcs(&self, xml: &mut Writer) -> io::Result<()> {
        let mut arc = |from: &str, to: &str, value: &str| {
            let (source, target) = (format!("{}-{from}", self.id), format!("{}-{to}", self.id));
            let id = format!("{source}-{to}");
            element(xml, "arc", &[("id", &id), ("source", &source), ("target", &target)], |xml| {
                ours(xml, &[("value", Some(value))])
            })
        };
        let places = &self.net.places;
        for transition in &self.net.transitions {
            for &place in &transition.inputs {
                arc(&places[place].name, &transition.name, &places[place].holds)?;
            }
            for output in &transition.outputs {
                arc(&transition.name, &places[output.place].name, &output.value)?;
            }
        }
        Ok(())
    }

    fn position(&mut self, xml: &mut Writer, rank: isize) -> io::Result<()> {
        let column = self.columns.entry(rank).or_default();
        *column += 1;
        let (x, y) = ((*column * 140).to_string(), (60 + rank * 80).to_string());
        element(xml, "graphics", &[], |xml| {
            xml.create_element("position")
                .with_attributes([("x", &x[..]), ("y", &y[..])])
                .write_empty()
                .map(drop)
        })
    }
}

fn interface(xml: &mut Writer, it: &Interface) -> io::Result<()> {
    element(xml, "toolspecific", &[("tool", "presv"), ("version", "1")], |xml| {
        it.declarations.iter().try_for_each(|declaration| text(xml, "declaration", declaration))?;
        text(xml, "signature", &it.signature)?;
        element(xml, "names", &[], |xml| {
            it.names.iter().flatten().try_for_each(|(variable, name)| {
                let named = xml.create_element("name").with_attribute(("variable", &variable[..]));
                named.write_text_content(BytesText::new(name)).map(drop)
            })
        })?;
        let fields = [
            ("result", it.result.as_deref()),
            ("halted", it.halted.as_deref()),
            ("scop", it.scop.then_some("true")),
        ];
        fields
            .into_iter()
            .try_for_each(|(name, content)| content.map_or(Ok(()), |content| text(xml, name, content)))
    })
}

fn element(
    xml: &mut Writer,
    name: &str,
    attributes: &[(&str, &str)],
    content: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> io::Result<()> {
    xml.create_element(name)
        .with_attributes(attributes.iter().copied())
        .write_inner_content(content)
        .map(drop)
}

fn text(xml: &mut Writer, name: &str, content: &str) -> io::Result<()> {
    xml.create_element(name).write_text_content(BytesText::new(&printable(content))).map(drop)
}

fn label(xml: &mut Writer, name: &str, content: &str) -> io::Result<()> {
    element(xml, name, &[], |xml| text(xml, "text", content))
}

fn ours(xml: &mut Writer, fields: &[(&str, Option<&str>)]) -> io::Result<()> {
    element(xml, "toolspecific", &[("tool", "presv"), ("version", "1")], |xml| {
        fields
            .iter()
            .try_for_each(|&(name, content)| content.map_or(Ok(()), |content| text(xml, name, content)))
    })
}
