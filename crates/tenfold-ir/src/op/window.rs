//! The sliding window of a convolution or a pool.

use std::collections::BTreeMap;

use super::attribute::{Attribute, Field, take_field};
use super::{Layout, Padding};

/// The sliding window of a convolution or a pool. An empty list stands for the default on every spatial axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// Where the input and the output keep their channels.
    pub layout: Layout,
    /// 1 by default.
    pub strides: Vec<usize>,
    /// 1 by default.
    pub dilations: Vec<usize>,
    /// Where the padding comes from.
    pub padding: Padding,
    /// The padding before each axis, then that after each. 0 by default.
    pub pads: Vec<usize>,
}

impl Default for Window {
    fn default() -> Self {
        Window {
            layout: Layout::ChannelsFirst,
            strides: Vec::new(),
            dilations: Vec::new(),
            padding: Padding::Explicit,
            pads: Vec::new(),
        }
    }
}

impl Window {
    fn fields(&self) -> [(&'static str, Attribute); 5] {
        [
            ("layout", self.layout.to_attribute()),
            ("strides", self.strides.to_attribute()),
            ("dilations", self.dilations.to_attribute()),
            ("padding", self.padding.to_attribute()),
            ("pads", self.pads.to_attribute()),
        ]
    }
}

impl Field for Window {
    const EXPECTED: &str = "a record of layout, strides, dilations, padding and pads";

    fn to_attribute(&self) -> Attribute {
        let changed = self
            .fields()
            .into_iter()
            .zip(Window::default().fields())
            .filter(|(own, default)| own != default);
        Attribute::Record(
            changed
                .map(|((name, value), _)| (name.into(), value))
                .collect(),
        )
    }

    fn from_attribute(attribute: &Attribute) -> Option<Self> {
        let mut given = BTreeMap::from_attribute(attribute)?;
        let default = Window::default();
        let window = Window {
            layout: take_field(&mut given, "layout", Some(default.layout)).ok()?,
            strides: take_field(&mut given, "strides", Some(default.strides)).ok()?,
            dilations: take_field(&mut given, "dilations", Some(default.dilations)).ok()?,
            padding: take_field(&mut given, "padding", Some(default.padding)).ok()?,
            pads: take_field(&mut given, "pads", Some(default.pads)).ok()?,
        };
        given.is_empty().then_some(window)
    }
}
