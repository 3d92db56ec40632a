//! Places the boxes of a picture and routes its edges.

use graphlay::{
    CrossPlacement, Direction, Edge, Effort, GraphBuilder, Layout, LayoutOptions, Node, PortSides,
    Size,
};

use super::{Card, Link, Picture, PictureError};

pub const TITLE_SIZE: f64 = 12.0;
pub const TEXT_SIZE: f64 = 10.0;
pub const TITLE_HEIGHT: f64 = 22.0;
pub const LINE_HEIGHT: f64 = 13.0;
pub const PADDING: f64 = 7.0;

const MAX_WAYPOINTS: usize = 50_000;

/// No font is at hand, so this errs on the wide side of the usual sans-serif ones.
pub fn text_width(text: &str, size: f64) -> f64 {
    let width = |c: char| match c {
        ' ' | 'i' | 'j' | 'l' | 't' | 'f' | 'r' | '.' | ',' | '[' | ']' | '(' | ')' | '/' | ':' => {
            0.36
        }
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 0.92,
        'A'..='Z' => 0.72,
        '\0'..='\u{ff}' | '⟨' | '⟩' => 0.59,
        _ => 1.0,
    };
    text.chars().map(width).sum::<f64>() * size
}

fn card_size(card: &Card) -> Size {
    let widest = card.lines.iter().map(|line| text_width(line, TEXT_SIZE));
    let width =
        widest.fold(text_width(&card.title, TITLE_SIZE).max(30.0), f64::max) + 2.0 * PADDING;
    let body = if card.lines.is_empty() {
        0.0
    } else {
        card.lines.len() as f64 * LINE_HEIGHT + PADDING
    };
    Size::new(width.ceil(), TITLE_HEIGHT + body)
}

impl Picture {
    /// The layout's nodes are the cards, and then the frames that are returned beside it.
    pub(super) fn layout(&self, is_hurried: bool) -> Result<(Layout, Vec<usize>), PictureError> {
        let mut builder = GraphBuilder::new();
        let cards: Vec<_> = self
            .cards
            .iter()
            .map(|card| builder.add_box(card_size(card)))
            .collect();
        let mut frames = Vec::<Option<graphlay::NodeId>>::new();
        let is_used = self.used_frames();
        for (frame, &is_used) in self.frames.iter().zip(&is_used) {
            let parent = frame.parent.and_then(|parent| frames[parent]);
            frames.push(is_used.then(|| {
                builder.add_node(Node {
                    size: Size::new(60.0, 20.0),
                    parent,
                    ..Node::default()
                })
            }));
        }
        for (card, &id) in self.cards.iter().zip(&cards) {
            if let Some(node) = builder.node_mut(id) {
                node.parent = card.frame.and_then(|frame| frames[frame]);
            }
        }
        for Link {
            from, to, label, ..
        } in &self.links
        {
            let label_size =
                (!label.is_empty()).then(|| Size::new(text_width(label, TEXT_SIZE), LINE_HEIGHT));
            builder.add_edge(Edge {
                label_size,
                thickness: 1.0,
                ..Edge::new(cards[*from], cards[*to])
            });
        }

        let layout = graphlay::layout(&builder.build(), &options(is_hurried))
            .map_err(|error| PictureError::TooLarge(error.to_string()))?;
        let frames = (0..is_used.len()).filter(|&frame| is_used[frame]).collect();
        Ok((layout, frames))
    }
}

fn options(is_hurried: bool) -> LayoutOptions {
    let mut options = LayoutOptions::layered_default();
    options.direction = Direction::TopBottom;
    options.routing.port_sides = PortSides::FacingOnly;
    options.limits.max_nodes = None;
    options.limits.max_edges = None;
    options.limits.max_dummies = Some(MAX_WAYPOINTS);
    options.spacing.layer_gap = 36.0;
    options.spacing.node_gap = 36.0;
    options.spacing.dummy_gap = 22.0;
    options.spacing.stub = 8.0;
    options.spacing.compound_padding = 16.0;
    options.spacing.compound_header = 10.0;
    if is_hurried {
        options.tuning.order.kick_rounds = 0;
        options.tuning.order.balance_rounds = 0;
        options.tuning.order.chain_lane_rounds = 0;
        options.effort = Effort::Fast;
        options.coords.placement = CrossPlacement::BrandesKoepf;
    }
    options
}
