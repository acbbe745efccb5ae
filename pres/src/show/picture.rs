//! Labelled graphs whose elements know the source code that they show.

use presv_ir::Location;

/// The drawing of one model.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// Shown when it stands beside other pictures.
    pub title: String,
    /// Lines of text below it.
    pub caption: Vec<String>,
    pub(super) nodes: Vec<Node>,
    pub(super) arrows: Vec<Arrow>,
    pub(super) groups: Vec<Group>,
    /// Do the nodes stand one below the other, in their order?
    pub(super) is_column: bool,
    pub(super) is_painted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Place,
    InPort,
    OutPort,
    Bar,
    /// A super-transition.
    Fold,
    State,
    FirstState,
    LastState,
    Box,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Line {
    #[default]
    Solid,
    Dashed,
    Dotted,
}

/// The path that an element lies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Paint {
    Failed,
    /// With this number, from 1, on both sides.
    Paired(usize),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub shape: Shape,
    /// No other node of its picture has it.
    pub name: String,
    /// Gives its line and its tooltip.
    pub at: Location,
    pub label: Vec<String>,
    pub group: Option<usize>,
    pub code: Vec<Location>,
    pub paints: Vec<Paint>,
}

#[derive(Clone, Debug, Default)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: Vec<String>,
    /// Without one, it is the line of its first code.
    pub tooltip: Option<String>,
    pub line: Line,
    /// How many ranks it goes down; up when negative. With 0, Graphviz chooses.
    pub drop: isize,
    /// Does it also point back, standing for two arcs?
    pub both_ways: bool,
    pub code: Vec<Location>,
    pub paints: Vec<Paint>,
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub class: &'static str,
    pub label: String,
    pub parent: Option<usize>,
}

impl Picture {
    /// Nodes and edges together.
    pub fn size(&self) -> usize {
        self.nodes.len() + self.arrows.len()
    }

    /// The source code that each element shows, by the end of its id.
    pub fn code(&self) -> impl Iterator<Item = (String, &[Location])> {
        let nodes = self.nodes.iter().enumerate().map(|(index, node)| (format!("n{index}"), &node.code[..]));
        let arrows =
            self.arrows.iter().enumerate().map(|(index, arrow)| (format!("e{index}"), &arrow.code[..]));
        nodes.chain(arrows).filter(|(_, code)| !code.is_empty())
    }

    /// Colours each element by the paths that its code lies on.
    pub fn paint(&mut self, paths: impl Fn(&[Location]) -> Vec<Paint>) {
        self.is_painted = true;
        self.nodes.iter_mut().for_each(|node| node.paints = paths(&node.code));
        self.arrows.iter_mut().for_each(|arrow| arrow.paints = paths(&arrow.code));
    }

    /// The names of the elements on a path. An edge is named by its ends.
    pub fn painted(&self, paint: Paint) -> Vec<String> {
        let nodes = self.nodes.iter().filter(|node| node.paints.contains(&paint));
        let arrows = self.arrows.iter().filter(|arrow| arrow.paints.contains(&paint));
        let ends = |arrow: &Arrow| format!("{}->{}", self.nodes[arrow.from].name, self.nodes[arrow.to].name);
        nodes.map(|node| node.name.clone()).chain(arrows.map(ends)).collect()
    }

    #[doc(hidden)]
    pub fn new(title: &str) -> Picture {
        Picture { title: title.to_owned(), ..Picture::default() }
    }

    /// Nodes are numbered from 0 as they are added.
    #[doc(hidden)]
    pub fn node(&mut self, node: Node) {
        self.nodes.push(node);
    }

    #[doc(hidden)]
    pub fn arrow(&mut self, arrow: Arrow) {
        self.arrows.push(arrow);
    }

    /// Groups are numbered from 0 as they are added, each after its parent. Empty ones are not drawn.
    pub(super) fn group(&mut self, class: &'static str, label: String, parent: Option<usize>) {
        self.groups.push(Group { class, label, parent });
    }
}

impl Node {
    pub fn new(shape: Shape, name: String, at: &Location) -> Node {
        let (label, group, code, paints) = Default::default();
        Node { shape, name, at: at.clone(), label, group, code, paints }
    }
}

impl Paint {
    /// The name of its colour, then that colour for lines and for areas. Only a failure is red.
    pub fn colour(self) -> (&'static str, &'static str, &'static str) {
        const PAIRED: [(&str, &str, &str); 6] = [
            ("blue", "#1d5fb8", "#bcd7fb"),
            ("green", "#1b7a43", "#b7e6c4"),
            ("purple", "#7b3fb0", "#dfc8f5"),
            ("yellow", "#8a6d00", "#fbe98c"),
            ("cyan", "#0b7a85", "#a8ecf0"),
            ("brown", "#6f4e2c", "#dcc6a8"),
        ];
        match self {
            Paint::Failed => ("red", "#c81e1e", "#ffb3b3"),
            Paint::Paired(number) => PAIRED[(number + PAIRED.len() - 1) % PAIRED.len()],
        }
    }
}
