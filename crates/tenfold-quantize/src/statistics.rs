//! Gathers in one pass over the samples what rounding and ranges need.

use std::collections::HashMap;

use tenfold::Options;
use tenfold::ir::expr::Place;
use tenfold::ir::{Module, ValueId};

use crate::calibration::Bench;
use crate::layers::{Kind, Layer};
use crate::moments::{self, Moments};
use crate::placement::Placement;
use crate::preparation::main_graph;
use crate::ranges::{Histogram, Range, RowNoise};
use crate::scheme::Scheme;
use crate::{Error, Result, To, rewrite};

/// What the samples show of the float model.
#[derive(Default)]
pub struct Statistics {
    /// For each unit of layers.
    pub moments: Vec<Option<Moments>>,
    pub ranges: HashMap<ValueId, Range>,
    /// For the inputs whose rows get their scales as the model runs.
    pub zero_points: HashMap<ValueId, i64>,
    /// The multiplications of a run.
    pub work: f64,
}

impl Statistics {
    pub fn gather(
        module: &Module,
        layers: &[Layer],
        units: &[Vec<usize>],
        scheme: Scheme,
        bench: Bench<'_>,
        options: &Options,
    ) -> Result<Statistics> {
        let mut statistics = Statistics::default();
        if !scheme.has_samples {
            return Ok(statistics);
        }
        let mut module = module.clone();
        let graph = main_graph(&mut module);
        let narrowest = Vec::from_iter(
            layers
                .iter()
                .map(|layer| scheme.nearest(layer, scheme.ladder()[0])),
        );
        let calibrated = rewrite::calibrated(layers, &narrowest, scheme);
        let mut values = Placement::of(graph, &calibrated, scheme.is_integer_only).measured();
        // A layer may come to round an input that has another value's range now.
        values.extend(calibrated.iter().map(|layer| layer.input));
        let mut histograms: HashMap<_, _> = values
            .iter()
            .map(|&value| (value, Histogram::default()))
            .collect();
        let shape_of = |layer: &Layer| {
            graph.build(Place::EndOf(graph.root()), |builder| {
                builder.value(layer.output).shape().id()
            })
        };
        let shapes = Vec::from_iter(layers.iter().map(shape_of));
        let graph = graph.clone();
        let firsts = Vec::from_iter(units.iter().map(|unit| unit[0]));
        statistics.moments = firsts
            .iter()
            .map(|&first| Moments::of(&graph, &layers[first]).filter(|_| scheme.to != To::F16))
            .collect();
        values.extend(
            shapes
                .iter()
                .copied()
                .chain(layers.iter().map(|layer| layer.input)),
        );

        let is_dynamic = |layer: &&Layer| scheme.to == To::Int8 && scheme.is_dynamic(layer);
        let mut row_noises: HashMap<_, _> = layers
            .iter()
            .filter(is_dynamic)
            .map(|layer| (layer.input, (layer.depth, RowNoise::default())))
            .collect();

        let multiplier = moments::multiplier(options)?;
        bench.observe("calibrating", &module, values, |values| {
            for (value, histogram) in &mut histograms {
                histogram.add(values[value].as_slice()?);
            }
            for (value, (depth, noise)) in &mut row_noises {
                noise.add(values[value].as_slice()?, *depth);
            }
            let shape = |index: usize| {
                Ok::<_, Error>(Vec::from_iter(
                    values[&shapes[index]]
                        .to_i64s()?
                        .into_iter()
                        .map(|size| size as usize),
                ))
            };
            for (&first, moments) in firsts.iter().zip(&mut statistics.moments) {
                let layer = &layers[first];
                if let Some(moments) = moments {
                    moments.add(
                        graph.node(layer.node).op(),
                        layer,
                        &values[&layer.input],
                        &shape(first)?,
                        &multiplier,
                    )?;
                }
            }
            let mut work = 0.0;
            for (index, layer) in layers
                .iter()
                .enumerate()
                .filter(|(_, own)| own.kind != Kind::Table)
            {
                work += shape(index)?.iter().product::<usize>() as f64 * layer.depth as f64;
            }
            statistics.work = statistics.work.max(work);
            Ok(())
        })?;
        statistics.ranges = histograms
            .into_iter()
            .map(|(value, own)| (value, own.best_range()))
            .collect();
        statistics.zero_points = row_noises
            .into_iter()
            .map(|(value, (_, noise))| (value, noise.best_zero_point()))
            .collect();
        Ok(statistics)
    }
}
