//! An operator's options. One that is absent counts as zero, as it does in LiteRT.

use tenfold_ir::{Attribute, UnaryOp};

use super::Call;
use crate::error::refuse;
use crate::file::flexbuffer::Settings;
use crate::read::Result;
use tenfold_ir::expr::Expr;

impl<'c> Call<'c> {
    /// Those of a custom operator.
    pub fn settings(&self) -> Result<Settings<'c>> {
        Settings::parse(&self.operator.custom_options)
    }

    pub fn int(&self, name: &str) -> i64 {
        if let Some(&Attribute::Int(value)) = self.operator.options.get(name) {
            value
        } else {
            0
        }
    }

    pub fn positive(&self, name: &str) -> Result<usize> {
        match self.int(name) {
            value @ 1.. => Ok(value as usize),
            value => refuse!("`{name}` is {value}, but must be positive"),
        }
    }

    pub fn float(&self, name: &str) -> f32 {
        if let Some(&Attribute::Float(value)) = self.operator.options.get(name) {
            value
        } else {
            0.0
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        matches!(self.operator.options.get(name), Some(Attribute::Bool(true)))
    }

    pub fn items(&self, name: &str) -> &'c [Attribute] {
        if let Some(Attribute::List(items)) = self.operator.options.get(name) {
            items
        } else {
            &[]
        }
    }

    pub fn ints(&self, name: &str) -> Vec<i64> {
        let int = |item: &Attribute| {
            if let &Attribute::Int(value) = item {
                Some(value)
            } else {
                None
            }
        };
        self.items(name).iter().filter_map(int).collect()
    }

    /// Applies the fused activation, where runtimes only know those that clip.
    pub fn activate(&self, x: Expr<'c>) -> Result<Expr<'c>> {
        match self.int("fused_activation_function") {
            0..=3 => self.activate_freely(x),
            other => refuse!("it cannot fuse activation {other}"),
        }
    }

    pub fn activate_freely(&self, x: Expr<'c>) -> Result<Expr<'c>> {
        Ok(match self.int("fused_activation_function") {
            0 => x,
            1 => x.unary(UnaryOp::Relu),
            2 => x.clip(-1.0, 1.0),
            3 => x.clip(0.0, 6.0),
            4 => x.tanh(),
            other => refuse!("tenfold does not know activation {other}"),
        })
    }
}
