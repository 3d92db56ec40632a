//! A picture in Graphviz's language.

use std::fmt::{self, Formatter};

use super::Picture;
use super::palette::Colour;

/// Graphviz reads both backslashes and entities inside quotes.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace('\n', "\\n")
    )
}

/// The cards and the frames that lie directly in a frame.
#[derive(Clone, Default)]
struct Members {
    cards: Vec<usize>,
    frames: Vec<usize>,
}

impl Picture {
    /// The picture as a Graphviz `digraph`.
    pub fn to_dot(&self) -> String {
        // The top level is last.
        let top = self.frames.len();
        let mut members = vec![Members::default(); top + 1];
        self.cards
            .iter()
            .enumerate()
            .for_each(|(index, card)| members[card.frame.unwrap_or(top)].cards.push(index));
        for (index, _) in self
            .used_frames()
            .into_iter()
            .enumerate()
            .filter(|&(_, is_used)| is_used)
        {
            members[self.frames[index].parent.unwrap_or(top)]
                .frames
                .push(index);
        }
        fmt::from_fn(|f| {
            writeln!(f, "digraph model {{")?;
            writeln!(
                f,
                "  node [shape=box, style=\"rounded,filled\", fontname=\"Helvetica\", fontsize=11];"
            )?;
            writeln!(f, "  edge [fontname=\"Helvetica\", fontsize=9];")?;
            self.write_members(f, &members, top, &self.colours(self.hottest()))?;
            for link in &self.links {
                let label = quoted(&link.label);
                let tooltip = quoted(&link.name);
                writeln!(
                    f,
                    "  n{} -> n{} [label={label}, tooltip={tooltip}];",
                    link.from, link.to
                )?;
            }
            writeln!(f, "}}")
        })
        .to_string()
    }

    fn write_members(
        &self,
        f: &mut Formatter<'_>,
        all: &[Members],
        frame: usize,
        colours: &[Colour],
    ) -> fmt::Result {
        for &index in &all[frame].cards {
            let card = &self.cards[index];
            let fill = colours[index];
            let ink = colours[index].ink();
            let label = quoted(
                &card
                    .lines
                    .iter()
                    .fold(card.title.clone(), |label, line| label + "\n" + line),
            );
            let tooltip = quoted(&card.tooltip);
            let border = if card.is_focus { ", penwidth=4" } else { "" };
            let colours = format!("fillcolor=\"{fill}\", fontcolor=\"{ink}\"");
            writeln!(
                f,
                "  n{index} [label={label}, tooltip={tooltip}, {colours}{border}];"
            )?;
        }
        for &inner in &all[frame].frames {
            writeln!(
                f,
                "  subgraph cluster_{inner} {{\n  label={};",
                quoted(&self.frames[inner].title)
            )?;
            self.write_members(f, all, inner, colours)?;
            writeln!(f, "  }}")?;
        }
        Ok(())
    }
}
