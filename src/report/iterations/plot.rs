//! Draws panels of points as SVG, with one arrow among them.

use std::collections::BTreeMap;

use itertools::Itertools;
use presv_refute::Instance;

use super::space::{Panel, Point};
use crate::report::html::Text;

const WIDTH: f64 = 660.0;
/// The room around a panel's dots for its title and its axes.
const LEFT: f64 = 58.0;
const TOP: f64 = 62.0;
const GAP: f64 = 22.0;
const TALLEST_GRID: f64 = 280.0;
const WIDEST_CELL: f64 = 46.0;
/// A smaller cell has no room for its step's number.
const NUMBERED_CELL: f64 = 24.0;
const MOST_TOOLTIPS: usize = 500;
/// As many as the stylesheet has.
const SHADES: usize = 12;
const HUES: usize = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Colouring {
    Order,
    /// By the counters that the side has around those of the original.
    Tile,
    /// By the iteration of the parallel loop.
    Thread,
}

/// From the point `ends[0]`, named A, to `ends[1]`, named B.
pub struct Arrow {
    pub ends: [usize; 2],
    pub is_fault: bool,
}

#[derive(Clone, Copy)]
struct Dot {
    x: f64,
    y: f64,
    cell: f64,
}

/// `label` describes the picture to those who cannot see it.
pub fn svg(
    points: &[Point],
    panels: &[Panel],
    colouring: Colouring,
    arrow: Option<&Arrow>,
    label: &str,
) -> String {
    let columns = panels.len().clamp(1, 2);
    let (mut axes, mut dots, mut top) = (String::new(), BTreeMap::new(), 0.0);
    for row in panels.chunks(columns) {
        let width = WIDTH / columns as f64;
        let frame = |(column, panel)| {
            lay_out(points, panel, (column as f64 * width, top), width, &mut axes, &mut dots)
        };
        top += row.iter().enumerate().map(frame).fold(0.0, f64::max);
    }
    let colours = colours(points, dots.keys().copied(), colouring);
    let circles = dots
        .iter()
        .map(|(point, &dot)| circle(points[*point], dot, colours.get(point), dots.len() <= MOST_TOOLTIPS));
    let arrow = arrow.and_then(|arrow| {
        Some(curve(*dots.get(&arrow.ends[0])?, *dots.get(&arrow.ends[1])?, arrow.is_fault))
    });
    format!(
        "<svg class=\"plot\" viewBox=\"0 0 {WIDTH} {top:.0}\" role=\"img\" aria-label=\"{}\">\n{}{}{axes}</svg>",
        Text(label),
        circles.format(""),
        arrow.unwrap_or_default()
    )
}

/// `i = 1, j = 2`.
pub fn coordinates(instance: &Instance) -> String {
    instance.counters.iter().map(|(name, value)| format!("{name} = {value}")).join(", ")
}

/// Writes a panel's title and axes, places its dots, and gives its height.
fn lay_out(
    points: &[Point],
    panel: &Panel,
    (left, top): (f64, f64),
    width: f64,
    axes: &mut String,
    dots: &mut BTreeMap<usize, Dot>,
) -> f64 {
    let value =
        |point: usize, axis: Option<usize>| axis.map_or(0, |axis| points[point].instance.counters[axis].1);
    let range = |axis| {
        panel.points.iter().map(|&point| value(point, axis)).minmax().into_option().unwrap_or_default()
    };
    let (across, down) = (range(Some(panel.across)), range(panel.down));
    let cells = |(low, high): (i64, i64)| high as f64 - low as f64 + 1.0;
    let cell = ((width - LEFT - GAP) / cells(across)).min(TALLEST_GRID / cells(down)).min(WIDEST_CELL);
    let x = |value: i64| left + LEFT + (cells((across.0, value)) - 0.5) * cell;
    let y = |value: i64| top + TOP + (cells((down.0, value)) - 0.5) * cell;
    for &point in &panel.points {
        dots.insert(
            point,
            Dot { x: x(value(point, Some(panel.across))), y: y(value(point, panel.down)), cell },
        );
    }

    let mut text = |class: &str, x: f64, y: f64, content: &str| {
        *axes += &format!("<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>\n", Text(content));
    };
    let code = panel.statement.text().split_whitespace().join(" ");
    text(
        "title",
        left + 10.0,
        top + 18.0,
        &shortened(&format!("{}: {code}", panel.statement.line()), width / 7.6),
    );
    let name = |axis: usize| &points[panel.points[0]].instance.counters[axis].0;
    let slice = panel.fixed.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
    let slice = if slice.is_empty() { slice } else { format!("   (at {slice})") };
    text(
        "axis",
        left + LEFT + 4.0,
        top + 38.0,
        &shortened(&format!("{} →{slice}", name(panel.across)), (width - LEFT) / 7.0),
    );
    ticks(across, cell, 30.0).for_each(|tick| text("tick", x(tick), top + TOP - 6.0, &tick.to_string()));
    if let Some(axis) = panel.down {
        text("axis end", left + LEFT - 8.0, top + TOP - 6.0, &format!("{} ↓", shortened(name(axis), 5.0)));
        ticks(down, cell, 18.0)
            .for_each(|tick| text("axis end", left + LEFT - 8.0, y(tick) + 4.0, &tick.to_string()));
    }
    TOP + cells(down) * cell + GAP
}

/// The multiples of a power of two that lie at least `apart` pixels from each other.
fn ticks((low, high): (i64, i64), cell: f64, apart: f64) -> impl Iterator<Item = i64> {
    let stride = ((apart / cell).ceil().clamp(1.0, 1e18) as u64).next_power_of_two() as i64;
    let first = low.checked_add(low.wrapping_neg().rem_euclid(stride));
    std::iter::successors(first, move |tick| tick.checked_add(stride)).take_while(move |&tick| tick <= high)
}

fn shortened(text: &str, room: f64) -> String {
    let room = room as usize;
    if text.chars().count() <= room {
        text.to_owned()
    } else {
        text.chars().take(room - 1).chain(['…']).collect()
    }
}

/// The class of each shown point that is run.
fn colours(
    points: &[Point],
    shown: impl Iterator<Item = usize>,
    colouring: Colouring,
) -> BTreeMap<usize, String> {
    let in_order = shown
        .filter_map(|point| Some((points[point].run?, point)))
        .sorted_by_key(|(run, _)| run.0)
        .collect_vec();
    let mut groups = BTreeMap::new();
    let class = |(rank, &((_, run), point)): (usize, &((usize, &Instance), usize))| {
        let group = match colouring {
            Colouring::Order => {
                return (point, format!("o{}", rank * (SHADES - 1) / (in_order.len() - 1).max(1)));
            }
            Colouring::Tile => points[point].tile().unwrap_or_default(),
            Colouring::Thread => {
                Vec::from_iter(run.unit.into_iter().flat_map(|unit| [run.phase as i64, unit as i64]))
            }
        };
        let next = groups.len();
        (point, format!("h{}", *groups.entry(group).or_insert(next) % HUES))
    };
    in_order.iter().enumerate().map(class).collect()
}

fn radius(dot: Dot) -> f64 {
    (dot.cell * 0.42).min(13.0)
}

fn circle(point: Point, dot: Dot, class: Option<&String>, has_tooltip: bool) -> String {
    let (Dot { x, y, cell }, radius, class) = (dot, radius(dot), class.map_or("missed", String::as_str));
    let step = point.step().map(|step| step + 1);
    let when = step.map_or("never run".to_owned(), |step| format!("step {step}"));
    let tooltip = format!("{}: writes {}, {when}", coordinates(point.instance), point.instance.cell);
    let tooltip = if has_tooltip { format!("<title>{}</title>", Text(&tooltip)) } else { String::new() };
    let number = step.filter(|&step| cell >= NUMBERED_CELL && step < 1000);
    let number = number
        .map(|step| format!("<text class=\"step {class}\" x=\"{x:.1}\" y=\"{:.1}\">{step}</text>", y + 3.8));
    format!(
        "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\">{tooltip}</circle>{}\n",
        number.unwrap_or_default()
    )
}

/// An arc that bulges enough to be seen between neighbours, with a ring and a letter at each end.
fn curve(from: Dot, to: Dot, is_fault: bool) -> String {
    let (dx, dy) = (to.x - from.x, to.y - from.y);
    let length = dx.hypot(dy).max(1.0);
    // Downwards where it can, away from the axis.
    let bulge = if dx < 0.0 { -1.0 } else { 1.0 } * (length * 0.2).clamp(44.0, 60.0);
    let bend = (from.x + dx / 2.0 - dy / length * bulge, from.y + dy / 2.0 + dx / length * bulge);
    let towards_bend = |dot: Dot, distance: f64, turn: f64| {
        let angle = (bend.1 - dot.y).atan2(bend.0 - dot.x) + turn;
        let distance = radius(dot) + 3.0 + distance;
        format!("{:.1},{:.1}", dot.x + distance * angle.cos(), dot.y + distance * angle.sin())
    };
    let spread = 5.0 / (radius(to) + 13.0);
    let head = [towards_bend(to, 0.0, 0.0), towards_bend(to, 10.0, spread), towards_bend(to, 10.0, -spread)]
        .join(" ");
    let path = format!(
        "M{} Q{:.1},{:.1} {}",
        towards_bend(from, 0.0, 0.0),
        bend.0,
        bend.1,
        towards_bend(to, 8.0, 0.0)
    );
    let end = |dot: Dot, letter: char, is_left: bool| {
        let (x, y, ring) = (dot.x, dot.y, radius(dot) + 2.0);
        let beside = x + (ring + 7.0) * if is_left { -1.0 } else { 1.0 };
        format!(
            "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{ring:.1}\"/><text x=\"{beside:.1}\" y=\"{:.1}\">{letter}</text>",
            y + ring + 9.0
        )
    };
    format!(
        "<g class=\"arrow {}\"><path class=\"halo\" d=\"{path}\"/><path d=\"{path}\"/><polygon points=\"{head}\"/>{}{}</g>\n",
        if is_fault { "fault" } else { "kept" },
        end(from, 'A', dx >= 0.0),
        end(to, 'B', dx < 0.0),
    )
}
