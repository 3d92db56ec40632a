//! Measures a model's error beside the float model's answers, which wait on disk.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tenfold::{DType, Datum, Deviation, Model, Port, Tensor};

use crate::calibration::Bench;
use crate::{Error, Result};

pub struct Judge<'a> {
    bench: Bench<'a>,
    folder: TempDir,
    /// The type and the shape of each output of each sample that is on disk.
    stored: HashMap<usize, Vec<(DType, Vec<usize>)>>,
}

/// For each output, its deviation on each of some samples.
pub struct Verdict(Vec<Vec<Deviation>>);

impl<'a> Judge<'a> {
    pub fn new(bench: Bench<'a>) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(tenfold::Error::writing(&std::env::temp_dir()))?;
        Ok(Judge {
            bench,
            folder,
            stored: HashMap::new(),
        })
    }

    fn path(&self, sample: usize, output: usize) -> PathBuf {
        self.folder.path().join(format!("{sample}-{output}"))
    }

    fn store(&mut self, sample: usize) -> Result<()> {
        let Bench { model, samples, .. } = self.bench;
        let mut types = Vec::new();
        for (place, (datum, port)) in samples
            .run(model, sample)?
            .iter()
            .zip(model.outputs())
            .enumerate()
        {
            let tensor = numbers(datum, port)?;
            let path = self.path(sample, place);
            fs::write(&path, tensor.bytes()).map_err(tenfold::Error::writing(&path))?;
            types.push((tensor.dtype(), tensor.shape().to_vec()));
        }
        self.stored.insert(sample, types);
        Ok(())
    }

    pub fn measure(&mut self, model: &Model, samples: &[usize]) -> Result<Verdict> {
        let mut deviations = vec![Vec::new(); model.outputs().len()];
        for &sample in samples {
            if !self.stored.contains_key(&sample) {
                self.store(sample)?;
            }
            let outputs = self.bench.samples.run(model, sample)?;
            for (place, (dtype, shape)) in self.stored[&sample].iter().enumerate() {
                let path = self.path(sample, place);
                let bytes = fs::read(&path).map_err(tenfold::Error::writing(&path))?;
                let expected = Tensor::from_bytes(*dtype, shape, bytes)?;
                let [own, port] = [self.bench.model, model].map(|model| &model.outputs()[place]);
                let found = numbers(&outputs[place], port)?;
                deviations[place].push(Deviation::between((&expected, &own.ty), (found, &port.ty)));
            }
        }
        Ok(Verdict(deviations))
    }
}

fn numbers<'t>(datum: &'t Datum, port: &Port) -> Result<&'t Tensor> {
    datum
        .as_tensor()
        .filter(|own| own.dtype() != DType::String)
        .ok_or_else(|| {
            Error::Unsuitable(format!(
                "output {:?} holds no numbers, so it has no error: choose other outputs",
                port.name
            ))
        })
}

impl Verdict {
    /// That of each output, over all the samples.
    pub fn deviations(&self) -> impl Iterator<Item = Deviation> {
        self.0.iter().map(|all| all.iter().copied().sum())
    }

    /// The worst output's.
    pub fn error(&self) -> f64 {
        self.deviations().map(Deviation::error).fold(0.0, f64::max)
    }

    /// The same with two standard errors added. Other samples differ by about one, and a search that stops at the
    /// first plan to fit favours those that were lucky on these.
    pub fn cautious_error(&self) -> f64 {
        let of_output = |(all, total): (&Vec<Deviation>, Deviation)| {
            let error = total.error();
            let excess = |own: &Deviation| (own.noise() - error * error * own.signal()).powi(2);
            let spread = all.iter().map(excess).sum::<f64>().sqrt() / total.signal();
            if spread.is_finite() {
                (error * error + 2.0 * spread).sqrt()
            } else {
                error
            }
        };
        self.0
            .iter()
            .zip(self.deviations())
            .map(of_output)
            .fold(0.0, f64::max)
    }
}
