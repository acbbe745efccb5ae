//! Results as JUnit XML: a refutation is a failure, bad input and unchecked code are errors, and an
//! unpaired file that has not changed is skipped.

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::row::Row;
use crate::exit::{Exit, Failure};

pub fn document(rows: &[Row]) -> Result<Vec<u8>, Failure> {
    write(rows).map_err(|error| Failure::new(format!("cannot write JUnit XML: {error}")))
}

fn write(rows: &[Row]) -> std::io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let count = |element| rows.iter().filter(|row| outcome(row) == Some(element)).count().to_string();
    let (tests, failures, errors, skipped) =
        (rows.len().to_string(), count("failure"), count("error"), count("skipped"));
    let totals = [
        ("name", "presv"),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", &errors),
        ("skipped", &skipped),
    ];
    xml.create_element("testsuites").write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(|xml| rows.iter().try_for_each(|row| write_case(xml, row))).map(drop)
    })?;
    let mut bytes = xml.into_inner();
    bytes.push(b'\n');
    Ok(bytes)
}

fn write_case(xml: &mut Writer<Vec<u8>>, row: &Row) -> std::io::Result<()> {
    let (name, message, time) =
        (legal(row.name()), legal(&row.message), format!("{:.3}", row.time.as_secs_f64()));
    let case = xml.create_element("testcase").with_attributes([
        ("classname", "presv.check"),
        ("name", &name),
        ("time", &time),
    ]);
    let Some(element) = outcome(row) else { return case.write_empty().map(drop) };
    let detail = |xml: &mut Writer<Vec<u8>>| {
        let attributes = [("type", row.verdict.as_str()), ("message", &message)];
        xml.create_element(element)
            .with_attributes(attributes)
            .write_text_content(BytesText::new(&message))
            .map(drop)
    };
    case.write_inner_content(detail).map(drop)
}

fn outcome(row: &Row) -> Option<&'static str> {
    match row.exit {
        Exit::Success => (row.verdict == "unpaired").then_some("skipped"),
        Exit::Refuted => Some("failure"),
        Exit::Refused | Exit::Undecided => Some("error"),
    }
}

/// XML has no way to write a control character.
fn legal(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
