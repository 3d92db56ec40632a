//! Finds the fewest layers that must be wider for the error to stay within the budget.
//!
//! A layer's sensitivity is the error with that layer alone quantized. The least sensitive go one rung down the ladder of
//! precisions, as many as fit, and then again for the next rung.

use tenfold::ir::{Graph, Module};

use crate::calibration::Bench;
use crate::judge::{Judge, Verdict};
use crate::preparation::main_graph;
use crate::rewrite::Rewriter;
use crate::scheme::Precision;
use crate::weights::Weights;
use crate::{Error, Result};

/// A rung that cannot take every layer leaves this share of the budget to the narrower ones.
const RESERVE: f64 = 0.15;
/// The multiplications that measuring all sensitivities may take, which decides the number of samples for that.
const PROBING_WORK: f64 = 1.5e12;
const MAX_CROSS_CHECKS: usize = 32;
const BLAMED: usize = 5;

pub struct Search<'a> {
    pub module: &'a Module,
    pub rewriter: Rewriter<'a>,
    pub units: &'a [Vec<usize>],
    pub weights: Weights<'a>,
    pub judge: Judge<'a>,
    pub bench: Bench<'a>,
    pub pool: &'a rayon::ThreadPool,
    /// The multiplications of one run.
    pub work: f64,
}

impl Search<'_> {
    /// For each layer, given a precision for each unit.
    pub fn precisions(&self, plan: &[Precision]) -> Vec<Precision> {
        let Rewriter { layers, scheme, .. } = self.rewriter;
        let mut precisions = vec![Precision::Float; layers.len()];
        for (unit, &wanted) in self.units.iter().zip(plan) {
            for &index in unit {
                precisions[index] = scheme.nearest(&layers[index], wanted);
            }
        }
        precisions
    }

    pub fn module_for(&mut self, plan: &[Precision]) -> Result<Module> {
        let precisions = self.precisions(plan);
        let bench = self.bench;
        self.weights
            .provide(&precisions, self.pool, |done, total| {
                bench.report("rounding weights", done, total)
            })?;
        let graph: Graph = self.rewriter.quantized(&precisions, &self.weights)?;
        let mut module = self.module.clone();
        *main_graph(&mut module) = graph;
        Ok(module)
    }

    fn measure(&mut self, plan: &[Precision], samples: &[usize]) -> Result<Verdict> {
        let model = self.bench.model.beside(self.module_for(plan)?)?;
        self.judge.measure(&model, samples)
    }

    /// A few held-out samples may miss the rare inputs with large errors, so those of the calibration must fit too.
    fn fits(&mut self, plan: &[Precision], allowed: f64) -> Result<bool> {
        let (mut calibration, held_out) = self.bench.samples.split();
        calibration.truncate(MAX_CROSS_CHECKS);
        let model = self.bench.model.beside(self.module_for(plan)?)?;
        for samples in [held_out, calibration] {
            if self.judge.measure(&model, &samples)?.cautious_error() > allowed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// These units at this precision, the least sensitive first.
    fn by_sensitivity(&mut self, units: Vec<usize>, precision: Precision) -> Result<Vec<usize>> {
        let (mut samples, _) = self.bench.samples.split();
        samples.truncate(((PROBING_WORK / self.work / units.len() as f64) as usize).clamp(2, 16));
        let mut errors = Vec::new();
        for (done, &unit) in units.iter().enumerate() {
            self.bench
                .report("measuring each layer's share", done, units.len());
            let mut plan = vec![Precision::Float; self.units.len()];
            plan[unit] = precision;
            errors.push((self.measure(&plan, &samples)?.error(), unit));
        }
        errors.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(errors.into_iter().map(|(_, unit)| unit).collect())
    }

    /// A precision for each unit.
    pub fn within(&mut self, budget: f64) -> Result<Vec<Precision>> {
        let ladder = self.rewriter.scheme.ladder();
        let count = self.units.len();
        let narrowest = vec![ladder[0]; count];
        if self.fits(&narrowest, budget)? {
            return Ok(narrowest);
        }
        let mut plan = vec![Precision::Float; count];
        let mut candidates = Vec::from_iter(0..count);
        let mut is_size_decided = false;
        for (rung, &precision) in ladder
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, own)| **own != Precision::Float)
        {
            let lowered = |units: &[usize]| {
                let mut own = plan.clone();
                units.iter().for_each(|&unit| own[unit] = precision);
                own
            };
            if (rung == 0 && candidates.len() == count)
                || !self.fits(&lowered(&candidates), budget)?
            {
                candidates = self.by_sensitivity(candidates, precision)?;
                // Where the same bits serve two rungs, the first of them decides the size.
                let decides_size = precision.bits() == ladder[0].bits() && !is_size_decided;
                let allowed = if rung == 0 {
                    budget
                } else {
                    budget * (1.0 - RESERVE)
                };
                let least = if decides_size {
                    self.least_count(&candidates)
                } else {
                    0
                };
                if decides_size && !self.fits(&lowered(&candidates[..least]), budget)? {
                    let reached = self
                        .measure(
                            &lowered(&candidates[..least]),
                            &self.bench.samples.split().1,
                        )?
                        .error();
                    return Err(self.failure(&candidates, reached, budget));
                }
                let fitting = self.most_that_fit(least..candidates.len(), allowed, |count| {
                    lowered(&candidates[..count])
                })?;
                candidates.truncate(fitting);
            }
            is_size_decided |= precision.bits() == ladder[0].bits();
            plan = lowered(&candidates);
        }
        self.with_halves(plan, budget)
    }

    /// Stores the weights of all units that stay in floats in 16 bits, if that fits.
    fn with_halves(&mut self, plan: Vec<Precision>, budget: f64) -> Result<Vec<Precision>> {
        let halve = |&own: &Precision| match own {
            Precision::Float => Precision::Weights16,
            _ => own,
        };
        let halved = Vec::from_iter(plan.iter().map(halve));
        let fits = halved != plan && self.fits(&halved, budget)?;
        Ok(if fits { halved } else { plan })
    }

    /// How many of these units must be narrow for the result to count as quantized: those with half of all weights.
    fn least_count(&self, units: &[usize]) -> usize {
        let Rewriter { layers, scheme, .. } = self.rewriter;
        if scheme.is_integer_only {
            return units.len();
        }
        let size = |index: &usize| layers[*index].rows * layers[*index].depth;
        let mut missing = (0..layers.len())
            .map(|index| size(&index))
            .sum::<usize>()
            .div_ceil(2);
        let completes = |&unit: &usize| {
            missing = missing.saturating_sub(self.units[unit].iter().map(size).sum());
            missing == 0
        };
        units
            .iter()
            .position(completes)
            .map_or(units.len(), |last| last + 1)
    }

    /// Bisects between a count that fits and one that does not.
    fn most_that_fit(
        &mut self,
        counts: std::ops::Range<usize>,
        allowed: f64,
        plan: impl Fn(usize) -> Vec<Precision>,
    ) -> Result<usize> {
        let (mut fits, mut fails) = (counts.start, counts.end);
        let steps = counts.len().next_power_of_two().ilog2() as usize;
        for done in 0..steps {
            self.bench.report("widening layers", done, steps);
            let middle = fits.midpoint(fails);
            match middle == fits || self.fits(&plan(middle), allowed)? {
                true => fits = middle,
                false => fails = middle,
            }
        }
        Ok(fits)
    }

    fn failure(&self, by_sensitivity: &[usize], reached: f64, budget: f64) -> Error {
        let layers = by_sensitivity
            .iter()
            .rev()
            .flat_map(|&unit| &self.units[unit]);
        let names = layers
            .take(BLAMED)
            .map(|&index| self.rewriter.layers[index].name.clone());
        Error::OverBudget {
            reached,
            budget,
            layers: names.collect(),
        }
    }
}
