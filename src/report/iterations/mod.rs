//! The iteration space of a function's loop nests at a small size, as each side runs through it.
//!
//! The plots illustrate a verdict and play no part in it. An arrow is drawn only between instances
//! that the plotted run itself shows to be out of order, or free to run together.

mod fault;
mod plot;
mod space;

use itertools::Itertools;
use presv_equiv::check::FunctionResult;
use presv_ir::{Pair, Program, Storage};
use presv_refute::{Instance, instances};

use self::fault::{Evidence, Fault};
use self::plot::{Arrow, Colouring};
use self::space::Point;
use super::SIDES;
use super::html::{Text, switch};

const MOST_INSTANCES: usize = 120_000;
/// Sizes that show the edges of PLuTo's tiles, best first, and one at which dots can be numbered.
const TILED_SIZES: [i64; 2] = [48, 36];
const SMALL_SIZE: i64 = 6;

type Sizes = Vec<(String, i64)>;

/// One pair of runs.
struct View {
    title: String,
    runs: [Vec<Instance>; 2],
}

/// Empty when the function has no loop that stores to an array. `id` starts the ids of its elements.
pub fn section(programs: Pair<&Program>, function: &FunctionResult, id: &str) -> String {
    let evidence = Evidence::of(function);
    let fault = evidence.as_ref().and_then(Evidence::fault);
    let at = |sizes: Sizes| {
        let runs = programs
            .zip(function.ids)
            .both()
            .map(|(program, id)| instances(program, id, &sizes, MOST_INSTANCES));
        View::new("At", &sizes, runs.map(Result::unwrap_or_default))
    };
    let views: Vec<View> = match &evidence {
        Some(evidence) => {
            let sizes = evidence.sizes();
            let exact =
                View::new("At the input found,", &sizes, evidence.instances(programs, MOST_INSTANCES).both());
            let larger = sizes.iter().map(|(name, size)| (name.clone(), size.saturating_add(SMALL_SIZE - 1)));
            let larger = exact
                .as_ref()
                .filter(|_| fault.is_some() && !sizes.is_empty())
                .and_then(|_| at(larger.collect()));
            let shows_fault = |view: &View| fault.as_ref().is_some_and(|fault| view.locate(fault).is_some());
            exact.into_iter().chain(larger.filter(shows_fault)).collect()
        }
        None => {
            let all = |size| size_names(programs.original, function).map(|name| (name, size)).collect();
            let small = at(all(SMALL_SIZE));
            let tiled = small
                .iter()
                .filter(|view| view.is_tiled())
                .flat_map(|_| TILED_SIZES)
                .find_map(|size| at(all(size)));
            tiled.into_iter().chain(small).dedup_by(|a, b| a.title == b.title).collect()
        }
    };
    let Some(first) = views.first() else { return String::new() };
    let titles = views
        .iter()
        .enumerate()
        .map(|(number, view)| (format!("{id}v{number}"), view.title.clone()))
        .collect_vec();
    let choice = if views.len() > 1 {
        switch("Sizes", &titles)
    } else {
        format!("<small>{}</small>", Text(&first.title))
    };
    let plots = views.iter().zip(&titles).enumerate().map(|(number, (view, (id, _)))| {
        let hidden = if number == 0 { "" } else { " hidden" };
        format!("<div id=\"{id}\"{hidden}>{}</div>\n", view.html(fault.as_ref()))
    });
    let name = Text(&function.names.original);
    format!(
        "<section><div class=\"bar\"><h2>Iterations of <code>{name}</code></h2>{choice}</div>\n{}</section>\n",
        plots.format("")
    )
}

fn size_names(program: &Program, function: &FunctionResult) -> impl Iterator<Item = String> {
    let macros = program.var_ids().filter(|&var| program[var].storage == Storage::Size);
    let inputs =
        program[function.ids.original].parameters.iter().copied().chain(macros).map(|var| &program[var]);
    inputs.filter(|input| input.ty.scalar().is_some_and(|ty| ty.is_integer())).map(|input| input.name.clone())
}

impl View {
    /// `None` when there is no loop to show, or a run was cut short.
    fn new(lead: &str, sizes: &Sizes, runs: [Vec<Instance>; 2]) -> Option<View> {
        let sizes = sizes.iter().map(|(name, size)| format!("{name} = {size}")).join(", ");
        let title = if sizes.is_empty() { sizes } else { format!("{lead} {sizes}") };
        let has_loop = runs.iter().flatten().any(|instance| !instance.counters.is_empty());
        (has_loop && runs.iter().all(|run| run.len() < MOST_INSTANCES)).then_some(View { title, runs })
    }

    fn is_tiled(&self) -> bool {
        let [original, transformed] =
            self.runs.each_ref().map(|run| run.iter().map(|it| it.counters.len()).max());
        transformed > original
    }

    /// Each side's points, and whether the second has the coordinates of the first.
    fn points(&self) -> ([Vec<Point<'_>>; 2], bool) {
        let [original, transformed] = &self.runs;
        match space::matched_points(original, transformed) {
            Some(matched) => ([space::own_points(original), matched], true),
            None => ([original, transformed].map(|run| space::own_points(run)), false),
        }
    }

    /// The ends of the fault's arrow among each side's points.
    fn locate(&self, fault: &Fault) -> Option<[Option<[usize; 2]>; 2]> {
        let ((points, shared), steps) = (self.points(), fault.steps_in(&self.runs[fault.side])?);
        let [from, to] =
            steps.map(|step| points[fault.side].iter().position(|point| point.step() == Some(step)));
        let ends = [from?, to?];
        let is_reversed = shared
            && ends.iter().all(|&end| points[1][end].run.is_some())
            && points[1][ends[0]].step() > points[1][ends[1]].step();
        let is_shown = |side| side == fault.side || (shared && (fault.is_race || is_reversed));
        (fault.is_race || is_reversed || !shared).then(|| [0, 1].map(|side| is_shown(side).then_some(ends)))
    }

    fn html(&self, fault: Option<&Fault>) -> String {
        let (points, shared) = self.points();
        let ends = fault.and_then(|fault| self.locate(fault)).unwrap_or_default();
        let pane = |side: usize| {
            let (points, name, fault) = (&points[side], SIDES[side], fault.zip(ends[side]));
            let (colouring, legend) = match fault {
                Some((fault, _)) if fault.is_race && fault.side == side => {
                    (Colouring::Thread, "one colour for each iteration of the parallel loop")
                }
                None if side == 1 && shared && self.has_many_tiles(points) => {
                    (Colouring::Tile, "one colour for each tile")
                }
                _ => (Colouring::Order, "runs first <span class=\"ramp\"></span> last"),
            };
            let arrow = fault.map(|(fault, ends)| Arrow { ends, is_fault: fault.goes_wrong_in(side) });
            let panels = space::panels(points, arrow.as_ref().map_or(&[], |arrow| &arrow.ends));
            let svg = plot::svg(
                points,
                &panels,
                colouring,
                arrow.as_ref(),
                &format!("{name}: the order of the iterations"),
            );
            let story =
                fault.map(|(fault, ends)| fault.story(side, ends.map(|end| points[end]))).unwrap_or_default();
            format!(
                "<figure class=\"pane\"><figcaption>{name} <small>{legend}</small></figcaption>{svg}{story}</figure>\n"
            )
        };
        let coordinates = if shared {
            "Both plots use the original's lines and counters: the k-th store to a cell is the same dot in both."
        } else {
            "The two sides make different stores, so each plot uses its own lines and counters."
        };
        let is_missed = points[1].iter().any(|point| point.run.is_none());
        let missed = if is_missed { " A hollow dot is never run." } else { "" };
        format!(
            "<div class=\"sides\">{}{}</div><p class=\"hint\">A dot is one run of a statement; a number in it is \
             its step in the whole run.{missed} {coordinates}</p>",
            pane(0),
            pane(1)
        )
    }

    fn has_many_tiles(&self, points: &[Point]) -> bool {
        let extents = self.runs[0].iter().flat_map(|instance| &instance.counters).map(|counter| counter.1);
        extents.max() > Some(2 * SMALL_SIZE)
            && self.is_tiled()
            && !points.iter().filter_map(|point| point.tile()).all_equal()
    }
}
