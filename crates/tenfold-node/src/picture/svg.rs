//! A picture as SVG, with no script and nothing to fetch.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use graphlay::{EdgeRoute, Layout, Placement, Point, Rect};

use super::layout::{LINE_HEIGHT, PADDING, TEXT_SIZE, TITLE_HEIGHT, TITLE_SIZE, text_width};
use super::palette::Colour;
use super::{Card, Colouring, Link, Picture, PictureError};

const MARGIN: f64 = 20.0;
const LEGEND_HEIGHT: f64 = 30.0;
const CORNER: f64 = 8.0;

const STYLE: &str = "text{font-family:Helvetica,Arial,'Liberation Sans',sans-serif;fill:#222}\
.edge path{fill:none;stroke:#555;marker-end:url(#arrow)}.edge:hover path{stroke:#e01b24;stroke-width:2}\
.shape{text-anchor:middle;fill:#444;paint-order:stroke;stroke:#fff;stroke-width:4;stroke-linejoin:round}\
.border{fill:none;stroke:#333}.node:hover .border{stroke:#e01b24;stroke-width:2}\
.focus .border{stroke:#f5a800;stroke-width:4}.frame{fill:#5e428c;fill-opacity:.06;stroke:#5e428c;stroke-dasharray:4 3}";

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

impl Picture {
    /// The picture as an SVG document. More than 20,000 boxes or 50,000 edges are refused.
    pub fn to_svg(&self) -> Result<String, PictureError> {
        let pictures = self.bands()?;
        let bands = pictures
            .iter()
            .map(|picture| Band::new(picture, pictures.len() > 1))
            .collect::<Result<Vec<_>, _>>()?;
        let legend = self.legend();
        let legend_width: f64 = legend.iter().map(|(_, word)| legend_step(word)).sum();
        let width = (bands
            .iter()
            .map(|band| band.right - band.left)
            .fold(legend_width, f64::max)
            + 2.0 * MARGIN)
            .ceil();
        let height = LEGEND_HEIGHT + bands.iter().map(Band::height).sum::<f64>();
        let document = fmt::from_fn(|f| {
            write!(
                f,
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#
            )?;
            writeln!(
                f,
                r#"viewBox="0 0 {width} {height}" font-size="{TEXT_SIZE}"><style>{STYLE}</style>"#
            )?;
            write!(
                f,
                r#"<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" "#
            )?;
            writeln!(
                f,
                r##"markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z" fill="#555"/></marker>"##
            )?;
            writeln!(f, r##"<rect width="100%" height="100%" fill="#fff"/>"##)?;
            write_legend(f, &legend)?;
            let mut top = LEGEND_HEIGHT;
            let hottest = self.hottest();
            for band in &bands {
                if top > LEGEND_HEIGHT {
                    writeln!(
                        f,
                        r##"<path d="M0 {top}h{width}" stroke="#ccc" stroke-dasharray="2 6"/>"##
                    )?;
                }
                let x = (width - band.left - band.right) / 2.0;
                let y = top + MARGIN - band.layout.bounds.min.y;
                writeln!(f, r#"<g transform="translate({x:.0} {y:.0})">"#)?;
                band.write(f, hottest)?;
                writeln!(f, "</g>")?;
                top += band.height();
            }
            writeln!(f, "</svg>")
        });
        Ok(document.to_string())
    }

    fn legend(&self) -> Vec<(Colour, String)> {
        if self.colouring != Colouring::Kind {
            let label = |figure: f64| match self.colouring {
                Colouring::Error => format!("error {figure:.4}"),
                _ => format!("{:.3} ms", figure * 1e3),
            };
            let entry = |share: f64| (Colour::heat(share), label(share * self.hottest()));
            return [0.0, 0.5, 1.0].map(entry).into();
        }
        let categories: BTreeSet<_> = self.cards.iter().filter_map(|card| card.category).collect();
        categories
            .into_iter()
            .map(|category| (Colour::of(category), category.name().into()))
            .collect()
    }
}

/// A part of the picture, laid out.
struct Band<'p> {
    picture: &'p Picture,
    layout: Layout,
    frames: Vec<usize>,
    left: f64,
    right: f64,
}

impl<'p> Band<'p> {
    fn new(picture: &'p Picture, is_hurried: bool) -> Result<Self, PictureError> {
        let (layout, frames) = picture.layout(is_hurried)?;
        let mut left = layout.bounds.min.x;
        let mut right = layout.bounds.max.x;
        // A label may stand out from the boxes and edges.
        for (label, Point { x, .. }) in labels(picture, &layout) {
            let reach = text_width(label, TEXT_SIZE) / 2.0;
            left = left.min(x - reach);
            right = right.max(x + reach);
        }
        Ok(Band {
            picture,
            layout,
            frames,
            left,
            right,
        })
    }

    fn height(&self) -> f64 {
        (self.layout.bounds.height() + 2.0 * MARGIN).ceil()
    }

    fn write(&self, f: &mut Formatter<'_>, hottest: f64) -> fmt::Result {
        let Band {
            picture, layout, ..
        } = self;
        for (&frame, place) in self.frames.iter().zip(&layout.nodes[picture.cards.len()..]) {
            write_frame(f, &picture.frames[frame].title, place)?;
        }
        picture
            .links
            .iter()
            .zip(&layout.edges)
            .try_for_each(|(link, route)| write_edge(f, link, route))?;
        for (label, Point { x, y }) in labels(picture, layout) {
            writeln!(
                f,
                r#"<text class="shape" x="{x:.1}" y="{:.1}">{}</text>"#,
                y + 3.5,
                escaped(label)
            )?;
        }
        let mut cards = picture
            .cards
            .iter()
            .zip(&layout.nodes)
            .zip(picture.colours(hottest));
        cards.try_for_each(|((card, place), colour)| write_card(f, card, place, colour))
    }
}

fn labels<'p>(picture: &'p Picture, layout: &Layout) -> impl Iterator<Item = (&'p str, Point)> {
    picture
        .links
        .iter()
        .zip(&layout.edges)
        .filter_map(|(link, route)| Some((&*link.label, route.label_anchor?)))
}

fn legend_step(word: &str) -> f64 {
    text_width(word, TEXT_SIZE) + 24.0
}

fn write_legend(f: &mut Formatter<'_>, legend: &[(Colour, String)]) -> fmt::Result {
    let mut x = MARGIN;
    for (colour, word) in legend {
        write!(
            f,
            r#"<rect x="{x:.0}" y="14" width="10" height="10" rx="2" fill="{colour}"/>"#
        )?;
        writeln!(f, r#"<text x="{:.0}" y="22.5">{word}</text>"#, x + 14.0)?;
        x += legend_step(word);
    }
    Ok(())
}

fn write_frame(f: &mut Formatter<'_>, title: &str, place: &Placement) -> fmt::Result {
    let Point { x, y } = Rect::from_center(place.center, place.size).min;
    let size = place.size;
    let width = size.width;
    let height = size.height;
    write!(
        f,
        r#"<rect class="frame" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="8"/>"#
    )?;
    writeln!(
        f,
        r#"<text x="{:.1}" y="{:.1}">{}</text>"#,
        x + PADDING,
        y + LINE_HEIGHT,
        escaped(title)
    )
}

fn write_edge(f: &mut Formatter<'_>, link: &Link, route: &EdgeRoute) -> fmt::Result {
    let [first, .., last] = &route.points[..] else {
        return Ok(());
    };
    write!(
        f,
        r#"<g class="edge"><title>{}</title><path d="M{:.1} {:.1}"#,
        escaped(&link.name),
        first.x,
        first.y
    )?;
    for bend in route.points.windows(3) {
        let Point { x, y } = bend[1];
        let [(x0, y0), (x1, y1)] = [bend[0], bend[2]].map(|end| {
            let share = (CORNER / (end.x - x).hypot(end.y - y)).min(0.5);
            (x + (end.x - x) * share, y + (end.y - y) * share)
        });
        write!(f, "L{x0:.1} {y0:.1}Q{x:.1} {y:.1} {x1:.1} {y1:.1}")?;
    }
    writeln!(f, r#"L{:.1} {:.1}"/></g>"#, last.x, last.y)
}

fn write_card(
    f: &mut Formatter<'_>,
    card: &Card,
    place: &Placement,
    colour: Colour,
) -> fmt::Result {
    let Point { x, y } = Rect::from_center(place.center, place.size).min;
    let width = place.size.width;
    let height = place.size.height;
    let class = if card.is_focus { "node focus" } else { "node" };
    let radius = if card.category.is_some() { 5 } else { 11 };
    write!(
        f,
        r#"<g class="{class}" transform="translate({x:.1} {y:.1})"><title>{}</title>"#,
        escaped(&card.tooltip)
    )?;
    let outline = format!(r#"width="{width}" height="{height}" rx="{radius}""#);
    write!(f, r#"<rect {outline} fill="{colour}"/>"#)?;
    if !card.lines.is_empty() {
        let side = height - TITLE_HEIGHT - 5.0;
        write!(
            f,
            r##"<path d="M0 {TITLE_HEIGHT}v{side}q0 5 5 5H{}q5 0 5-5v-{side}z" fill="#fff"/>"##,
            width - 5.0
        )?;
    }
    write!(
        f,
        r#"<rect class="border" {outline}/><text x="{}" y="15" font-size="{TITLE_SIZE}" "#,
        width / 2.0
    )?;
    write!(
        f,
        r#"text-anchor="middle" style="fill:{}">{}</text>"#,
        colour.ink(),
        escaped(&card.title)
    )?;
    for (index, line) in card.lines.iter().enumerate() {
        let y = TITLE_HEIGHT + LINE_HEIGHT * (index + 1) as f64;
        write!(f, r#"<text x="{PADDING}" y="{y}">{}</text>"#, escaped(line))?;
    }
    writeln!(f, "</g>")
}
