//! The times as SVG charts, with a mark for each checker on a logarithmic axis.

use quick_xml::escape::escape;

use super::families::Family;
use super::measure::{Row, Spread};

const PLOT_WIDTH: f64 = 480.0;
const ROW_HEIGHT: f64 = 24.0;
const TOP: f64 = 84.0;
/// A generous mean for text of 12 pixels.
const LETTER_WIDTH: f64 = 6.8;

/// The two colours stay apart for colour-blind readers, and the marks differ in shape as well.
const STYLE: &str = "text{font:12px sans-serif;fill:#1f2328}.title{font-size:15px;font-weight:600}\
    .minor{fill:#59636e}.grid{stroke:#d1d9e0}.band{fill:#f6f8fa}\
    .fsmd{fill:#0072b2;stroke:#0072b2}.pres{fill:#d55e00;stroke:#d55e00}";

pub fn svg(rows: &[Row]) -> String {
    let series: Vec<_> = rows.iter().map(checkers).collect();
    let spreads = || series.iter().flatten().flatten();
    let lowest = spreads().map(|spread| decades(spread.min)).reduce(f64::min).unwrap_or(0.0).floor();
    let highest = spreads().map(|spread| decades(spread.max)).fold(lowest + 1.0, f64::max).ceil();
    let left =
        28.0 + LETTER_WIDTH * rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0) as f64;
    let x = |milliseconds: f64| left + PLOT_WIDTH * (decades(milliseconds) - lowest) / (highest - lowest);
    let (right, bottom) = (left + PLOT_WIDTH, TOP + ROW_HEIGHT * rows.len() as f64);
    let (width, height) = ((right + 180.0).round(), bottom + 32.0);

    let mut parts = vec![
        heading(width, height, "Time to check a pair: the median, and the range of the runs"),
        text(right + 64.0, TOP - 8.0, "minor", "end", "ratio")
            + &text(right + 76.0, TOP - 8.0, "minor", "start", "verdict"),
    ];
    let top_of = |position: usize| TOP + ROW_HEIGHT * position as f64;
    let bands = (0..rows.len()).step_by(2).map(top_of);
    parts
        .extend(bands.map(|y| format!(r#"<rect class="band" y="{y}" width="100%" height="{ROW_HEIGHT}"/>"#)));
    for decade in lowest as i32..=highest as i32 {
        let (at, label) = (x(10f64.powi(decade)), duration(decade));
        parts.push(format!(r#"<path class="grid" d="M{at:.1} {TOP}V{bottom}"/>"#));
        parts.extend([TOP - 8.0, bottom + 18.0].map(|y| text(at, y, "minor", "middle", &label)));
    }
    for (position, (row, spreads)) in rows.iter().zip(&series).enumerate() {
        let middle = top_of(position) + ROW_HEIGHT / 2.0;
        let ratio = row.ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        let verdict =
            if row.fsmd_verdict == row.pres_verdict { row.fsmd_verdict.word() } else { "they differ" };
        parts.push(text(12.0, middle + 4.0, "", "start", &row.name));
        parts.push(
            text(right + 64.0, middle + 4.0, "", "end", &ratio)
                + &text(right + 76.0, middle + 4.0, "minor", "start", verdict),
        );
        for (spread, (class, y)) in
            spreads.iter().flatten().zip([("fsmd", middle - 4.5), ("pres", middle + 4.5)])
        {
            let range =
                format!(r#"<path class="{class}" d="M{:.1} {y}H{:.1}"/>"#, x(spread.min), x(spread.max));
            parts.push(format!(
                "<g><title>{:.3} ms</title>{range}{}</g>",
                spread.median,
                mark(class, x(spread.median), y)
            ));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

/// A panel for each family: both checkers' times over its size, and which is the faster.
pub fn growth(families: &[Family]) -> String {
    const LEFT: f64 = 72.0;
    const HEIGHT: f64 = 240.0;
    const COLUMN: f64 = 56.0;
    let times =
        || families.iter().flat_map(|it| &it.members).flat_map(|it| [it.fsmd_ms, it.pres_ms]).map(decades);
    let lowest = times().reduce(f64::min).unwrap_or(0.0).floor();
    let highest = times().fold(lowest + 1.0, f64::max).ceil();
    let (columns, bottom) = (families.iter().map(|it| it.members.len()).fold(3, usize::max), TOP + HEIGHT);
    let panel = LEFT + COLUMN * columns as f64;
    let y =
        |milliseconds: f64| (bottom - HEIGHT * (decades(milliseconds) - lowest) / (highest - lowest)).round();
    let width = panel * families.len() as f64 + 16.0;
    let mut parts = vec![heading(width, bottom + 68.0, "Median time to check a pair, as it grows")];
    for (position, Family { name, members }) in families.iter().enumerate() {
        let (left, right) = (panel * position as f64 + LEFT, panel * (position + 1) as f64);
        let x = |column: usize| left + COLUMN * (column as f64 + 0.5);
        parts.push(text(left, TOP - 10.0, "", "start", &format!("Number of {name}")));
        for decade in lowest as i32..=highest as i32 {
            let at = y(10f64.powi(decade));
            parts.push(format!(r#"<path class="grid" d="M{left} {at}H{right}"/>"#));
            parts.push(text(left - 8.0, at + 4.0, "minor", "end", &duration(decade)));
        }
        let rows = [bottom + 20.0, bottom + 38.0, bottom + 56.0];
        parts.extend(
            rows.iter()
                .zip(["size", "ratio", "faster"])
                .map(|(&at, word)| text(left - 8.0, at, "minor", "end", word)),
        );
        for (column, member) in members.iter().enumerate() {
            let faster = match member.faster {
                "fsmd" => "FSMD",
                "pres" => "PRES+",
                _ => "tie",
            };
            let cells = [
                member.size.to_string(),
                format!("{:.2}", member.pres_ms / member.fsmd_ms),
                faster.to_owned(),
            ];
            parts.extend(rows.iter().zip(cells).map(|(&at, cell)| text(x(column), at, "", "middle", &cell)));
        }
        for class in ["fsmd", "pres"] {
            let times = members.iter().map(|it| if class == "fsmd" { it.fsmd_ms } else { it.pres_ms });
            let points: Vec<_> = times.enumerate().map(|(column, time)| (x(column), y(time))).collect();
            let line: Vec<_> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
            parts.push(format!(
                r#"<polyline class="{class}" style="fill:none" points="{}"/>"#,
                line.join(" ")
            ));
            parts.extend(points.iter().map(|&(x, y)| mark(class, x, y)));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

/// The start of a chart, with its title and its legend.
fn heading(width: f64, height: f64, title: &str) -> String {
    [
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">"#
        ),
        format!(
            r#"<title>FSMD against PRES+ checking</title><style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>"#
        ),
        text(12.0, 24.0, "title", "start", title),
        mark("fsmd", 18.0, 44.0) + &text(30.0, 48.0, "", "start", "FSMD, with the translation"),
        mark("pres", 218.0, 44.0) + &text(230.0, 48.0, "", "start", "PRES+"),
    ]
    .join("\n")
}

/// FSMD checking with the translation before it, and PRES+ checking.
fn checkers(row: &Row) -> Option<[Spread; 2]> {
    let times = row.milliseconds.as_ref()?;
    let (a, b) = (times.translate, times.fsmd);
    Some([Spread { median: a.median + b.median, min: a.min + b.min, max: a.max + b.max }, times.pres])
}

fn decades(milliseconds: f64) -> f64 {
    milliseconds.max(0.001).log10()
}

/// `10^decade` milliseconds.
fn duration(decade: i32) -> String {
    let (unit, shift) = match decade {
        ..0 => ("µs", 3),
        0..3 => ("ms", 0),
        _ => ("s", -3),
    };
    format!("{} {unit}", 10f64.powi(decade + shift))
}

fn mark(class: &str, x: f64, y: f64) -> String {
    match class {
        "fsmd" => format!(r#"<circle class="fsmd" cx="{x:.1}" cy="{y}" r="3.5"/>"#),
        _ => format!(r#"<rect class="{class}" x="{:.1}" y="{}" width="6" height="6"/>"#, x - 3.0, y - 3.0),
    }
}

fn text(x: f64, y: f64, class: &str, anchor: &str, content: &str) -> String {
    let content = escape(content.replace(char::is_control, " "));
    format!(r#"<text x="{x:.1}" y="{y}" class="{class}" text-anchor="{anchor}">{content}</text>"#)
}
