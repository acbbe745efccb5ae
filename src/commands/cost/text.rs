//! The figures as a small table.

use itertools::Itertools;
use presv_advise::cost::{Bound, Growth, Measurement, Precision};

use super::parallelism;
use crate::exit::Exit;
use crate::render;

pub fn counts(name: &str, sizes: &[String], run: &Measurement) -> String {
    let ratio =
        |span| parallelism(run.work, span).map_or_else(|| "none".to_owned(), |ratio| format!("{ratio:.2}"));
    let mut rows = vec![
        ("work", run.work.to_string(), word(run.work_is).to_owned()),
        ("span", run.span.to_string(), word(run.span_is).to_owned()),
        ("parallelism", ratio(run.span), "work / span".to_owned()),
    ];
    if let Some(marked) = run.span_as_marked {
        let share =
            parallelism(run.span, marked).map(|share| format!("{:.1}% of what is available", 100.0 * share));
        rows.push(("span as marked", marked.to_string(), word(run.work_is).to_owned()));
        rows.push(("parallelism as marked", ratio(marked), share.unwrap_or_default()));
    }
    let at = if sizes.is_empty() { String::new() } else { format!(" at {}", sizes.join(", ")) };
    let mut text = format!("`{name}`{at}\n{}", table(&rows));
    if !run.critical_path.is_empty() {
        text += "critical path\n";
    }
    let width = run.critical_path.iter().map(|link| link.count.to_string().len()).max().unwrap_or(0);
    for link in &run.critical_path {
        let statement = link.at.text().split_whitespace().join(" ");
        let shown: String = statement.chars().take(70).collect();
        let more = if shown.len() < statement.len() { "..." } else { "" };
        text += &format!("  {:>width$} × {}: {shown}{more}\n", link.count, link.at.file_and_line());
    }
    text + &run.caveat.iter().map(|why| render::finding("not exact", Exit::Undecided, why)).join("")
}

pub fn bounds(name: &str, growth: &Growth) -> String {
    let figures = [
        ("work", Some(&growth.work), "upper bound"),
        ("span", Some(&growth.span), "upper bound, with every loop that carries no dependence in parallel"),
        ("span as marked", growth.span_as_marked.as_ref(), "upper bound, with the marked loops in parallel"),
    ];
    let (mut rows, mut reasons) = (Vec::new(), Vec::new());
    for (figure, bound, meaning) in figures {
        match bound {
            Some(Bound::UpperBound(order)) => rows.push((figure, order.to_string(), meaning.to_owned())),
            Some(Bound::Unknown(why)) => {
                rows.push((figure, "?".to_owned(), "no bound is known".to_owned()));
                reasons.push(render::finding("no bound", Exit::Undecided, why));
            }
            None => {}
        }
    }
    format!("`{name}`, for large sizes\n{}{}", table(&rows), reasons.into_iter().unique().join(""))
}

fn word(precision: Precision) -> &'static str {
    match precision {
        Precision::Exact => "exact",
        Precision::UpperBound => "upper bound",
        Precision::Sample => "for made-up data only",
    }
}

fn table(rows: &[(&str, String, String)]) -> String {
    let names = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let values = rows.iter().map(|row| row.1.chars().count()).max().unwrap_or(0);
    rows.iter()
        .map(|(name, value, remark)| {
            format!("  {name:names$}  {value:values$}  {remark}").trim_end().to_owned() + "\n"
        })
        .collect()
}
