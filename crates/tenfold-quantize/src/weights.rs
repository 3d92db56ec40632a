//! Each layer's weights at each precision that is tried.

use std::collections::HashMap;

use rayon::prelude::*;
use tenfold::tensor::f16;
use tenfold::{DType, Tensor};

use crate::Result;
use crate::layers::Layer;
use crate::moments::Moments;
use crate::rounding::Grid;
use crate::scheme::{Precision, Scheme};

/// One layer's weights in fewer bits.
pub struct Rounded {
    /// Bytes or halves in the layer's own shape, or else nibbles with a row for each output channel.
    pub codes: Tensor,
    pub scales: Vec<f32>,
    /// What to add to the bias.
    pub corrections: Vec<f32>,
}

/// They are rounded when a plan first needs them.
pub struct Weights<'a> {
    layers: &'a [Layer],
    /// For each layer.
    moments: Vec<Option<&'a Moments>>,
    scheme: Scheme,
    rounded: HashMap<(usize, usize), Rounded>,
}

impl<'a> Weights<'a> {
    pub fn new(layers: &'a [Layer], moments: Vec<Option<&'a Moments>>, scheme: Scheme) -> Self {
        Weights {
            layers,
            moments,
            scheme,
            rounded: HashMap::new(),
        }
    }

    /// Rounds what this precision for each layer still lacks.
    pub fn provide(
        &mut self,
        precisions: &[Precision],
        pool: &rayon::ThreadPool,
        report: impl Fn(usize, usize),
    ) -> Result<()> {
        let keys = precisions
            .iter()
            .enumerate()
            .filter(|(_, own)| **own != Precision::Float);
        let keys = keys.map(|(index, own)| (index, own.bits()));
        let missing = Vec::from_iter(keys.filter(|key| !self.rounded.contains_key(key)));
        // In turns, so that the caller hears of the progress and can give up.
        let turn = 4 * pool.current_num_threads();
        for (done, keys) in (0..).step_by(turn).zip(missing.chunks(turn)) {
            report(done, missing.len());
            let round = |&key: &(usize, usize)| Ok((key, self.round(key.0, key.1)?));
            let rounded: Result<Vec<_>> =
                pool.install(|| keys.par_iter().with_max_len(1).map(round).collect());
            self.rounded.extend(rounded?);
        }
        Ok(())
    }

    /// They must have been [provided](Self::provide).
    pub fn get(&self, index: usize, precision: Precision) -> &Rounded {
        &self.rounded[&(index, precision.bits())]
    }

    fn round(&self, index: usize, bits: usize) -> Result<Rounded> {
        let layer = &self.layers[index];
        let matrix = layer.matrix()?;
        let grid = match bits {
            16 => {
                let halves = layer.in_own_order(matrix.into_iter().map(f16::from_f32).collect());
                return Ok(Rounded {
                    codes: Tensor::new(&layer.shape, halves)?,
                    scales: Vec::new(),
                    corrections: Vec::new(),
                });
            }
            8 => Grid::of_bytes(&matrix, layer.depth),
            _ if self.scheme.is_for_onnx => {
                Grid::of_nibbles(&matrix, |scale| if scale.is_normal() { scale } else { 1.0 })
            }
            _ => Grid::of_nibbles(&matrix, |scale| {
                f16::from_f32(scale.abs())
                    .clamp(f16::MIN_POSITIVE, f16::MAX)
                    .to_f32()
            }),
        };
        let moments = self.moments[index].filter(|own| own.is_usable());
        let signed = grid.round(&matrix, layer.depth, moments, layer.bias.is_some());
        let corrections = moments.map(|moments| grid.mean_errors(&matrix, &signed, moments));
        let stored = |offset: i64| {
            Vec::from_iter(signed.iter().map(|&code| (i64::from(code) + offset) as u8))
        };
        let codes = match bits {
            8 => Tensor::from_bytes(
                self.scheme.bytes(),
                &layer.shape,
                layer.in_own_order(stored(self.scheme.offset())),
            )?,
            _ => Tensor::from_codes(DType::U4, &[layer.rows, layer.depth], &stored(8))?,
        };
        Ok(Rounded {
            codes,
            scales: grid.scales,
            corrections: corrections.unwrap_or_default(),
        })
    }
}
