//! The models of both sides as pictures, and which of their elements show which code.

use std::time::{Duration, Instant};

use itertools::Itertools;
use presv_equiv::check::FunctionResult;
use presv_flow::kernel::{Kernel, NotModelled};
use presv_fsmd::{Fsmd, FsmdListing};
use presv_ir::{FunctionId, Location, Pair, Program};
use presv_pres::show::{Listing, NetListing, Picture};
use presv_pres::{Action, Net, Options};

use super::html::{Text, prose, switch};
use super::{SIDES, graphviz};

const MOST_FUNCTIONS: usize = 6;
/// In nodes and edges. A larger model is shown as text, and is not opened.
const LARGEST_PICTURE: usize = 1200;
const MOST_TEXT_LINES: usize = 2000;
/// For all pictures together.
const LAYOUT_TIME: Duration = Duration::from_secs(20);

pub struct Models {
    /// For each side, the ids of the drawn elements with their code.
    pub elements: [Vec<(String, Vec<Location>)>; 2],
    views: Vec<(String, String)>,
    html: String,
    deadline: Instant,
}

/// A picture, and the text to show when it cannot be drawn.
type Model = Result<(Picture, String), NotModelled>;

type Kind<'a> = &'a dyn Fn(&Net) -> (Picture, String);

impl Models {
    pub fn new(programs: Pair<&Program>, functions: &[&FunctionResult]) -> Models {
        let (elements, views, html) = Default::default();
        let mut models = Models { elements, views, html, deadline: Instant::now() + LAYOUT_TIME };
        for function in functions.iter().take(MOST_FUNCTIONS) {
            let name =
                if functions.len() > 1 { format!("{}: ", function.names.original) } else { String::new() };
            let sides = programs.zip(function.ids).both();
            let nets = sides.map(|(program, id)| net(program, id, true));
            let as_net = |net: &Net| model(&NetListing::new(&net.contracted()));
            let as_fsmd = |net: &Net| model(&FsmdListing::new(&Fsmd::new(net)));
            let mut kinds: [(_, Kind); 2] = [("PRES+ net", &as_net), ("FSMD", &as_fsmd)];
            if function.method() == "fsmd" {
                kinds.reverse();
            }
            let pair = |nets: &[Result<Net, NotModelled>; 2], kind: Kind| {
                nets.each_ref().map(|net| net.as_ref().map(kind).map_err(Clone::clone))
            };
            for (title, kind) in kinds {
                models.view(format!("{name}{title}"), pair(&nets, kind));
            }
            let mut transitions = nets.iter().flatten().flat_map(|net| &net.transitions);
            if transitions.any(|transition| matches!(transition.action, Some(Action::Region(_)))) {
                let nets = sides.map(|(program, id)| net(program, id, false));
                for (title, kind) in kinds {
                    let opened: [Model; 2] = pair(&nets, kind);
                    if opened.iter().flatten().all(|(picture, _)| picture.size() <= LARGEST_PICTURE) {
                        models.view(format!("{name}{title}, regions opened"), opened);
                    }
                }
            }
        }
        models
    }

    pub fn section(&self) -> String {
        format!(
            "<section><div class=\"bar\"><h2>Models</h2>{}</div>\n{}<p class=\"hint\">Drag to pan. \
             With a picture in focus: arrow keys pan, the wheel, + and − zoom, and 0 fits it.</p></section>\n",
            switch("Model", &self.views),
            self.html
        )
    }

    fn view(&mut self, title: String, models: [Model; 2]) {
        let id = format!("view{}", self.views.len());
        let panes =
            models.into_iter().enumerate().map(|(side, model)| self.pane(&id, &title, side, model)).join("");
        let hidden = if self.views.is_empty() { "" } else { " hidden" };
        self.html += &format!("<div class=\"sides\" id=\"{id}\"{hidden}>\n{panes}</div>\n");
        self.views.push((id, title));
    }

    fn pane(&mut self, view: &str, title: &str, side: usize, model: Model) -> String {
        let (prefix, name) = (format!("{view}s{side}f"), SIDES[side]);
        let (tools, content) = match model.map(|(picture, text)| (self.draw(picture, &prefix, side), text)) {
            Ok((Ok(svg), _)) => (
                [("in", "+", "Zoom in"), ("out", "−", "Zoom out"), ("fit", "fit", "Fit the picture")]
                    .map(|(zoom, text, label)| {
                        format!("<button type=\"button\" data-zoom=\"{zoom}\" aria-label=\"{label}\">{text}</button>")
                    })
                    .concat(),
                format!("<div class=\"viewport\" tabindex=\"0\" role=\"img\" aria-label=\"{name} {}\">{svg}</div>", Text(title)),
            ),
            Ok((Err(why), text)) => {
                let (why, text) = (prose(&why), text.lines().take(MOST_TEXT_LINES).join("\n"));
                (String::new(), format!("<p>Shown as text: {why}.</p><pre tabindex=\"0\">{}</pre>", Text(&text)))
            }
            Err(why) => (String::new(), format!("<p>No model: {}.</p>", prose(&why.to_string()))),
        };
        format!(
            "<figure class=\"pane\"><figcaption>{name}<span class=\"tools\">{tools}</span></figcaption>{content}</figure>\n"
        )
    }

    fn draw(&mut self, picture: Picture, prefix: &str, side: usize) -> Result<String, String> {
        if picture.size() > LARGEST_PICTURE {
            return Err("the picture would be too large to read; `presv model` gives all of it".to_owned());
        }
        let time = self.deadline.saturating_duration_since(Instant::now());
        let svg = graphviz::svg(&Picture::dot(std::slice::from_ref(&picture), prefix), time);
        let svg = svg.map_err(|error| error.to_string())?;
        self.elements[side]
            .extend(picture.code().map(|(id, code)| (format!("{prefix}0_{id}"), code.to_vec())));
        let svg = &svg[svg.find("<svg").unwrap_or(0)..];
        // Graphviz gives each element its id as a tooltip and as a comment, each on a line of its own.
        Ok(svg.lines().filter(|line| !line.starts_with("<title>") && !line.starts_with("<!--")).join("\n"))
    }
}

fn net(program: &Program, function: FunctionId, regions: bool) -> Result<Net, NotModelled> {
    let kernel = Kernel::new(program, function)?;
    let mut options = Options::for_display(&kernel);
    options.regions = regions;
    Net::new(&kernel, &options)
}

fn model(listing: &impl Listing) -> (Picture, String) {
    (listing.picture(), listing.to_string())
}
