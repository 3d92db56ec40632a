//! Where a run's time goes, by step and by kernel.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::runtime::{Profile, Refusal, StepProfile};
use serde_json::{Value, json};

use crate::cli::bench::{median, milliseconds};
use crate::cli::table::Table;

#[derive(Clone, Copy, Default)]
struct Cost {
    steps: usize,
    time: Duration,
    flops: f64,
    bytes: f64,
}

impl Cost {
    fn plus(self, step: &StepProfile) -> Cost {
        let (flops, bytes) = (
            self.flops + step.work.flops as f64,
            self.bytes + step.work.bytes as f64,
        );
        Cost {
            steps: self.steps + 1,
            time: self.time + step.time,
            flops,
            bytes,
        }
    }
}

/// The steps of one run, each with its median time.
pub struct Breakdown {
    steps: Vec<StepProfile>,
    refusals: Vec<Refusal>,
    total: Duration,
}

impl Breakdown {
    pub fn of(runs: &[Profile]) -> Breakdown {
        let mut steps = runs
            .first()
            .map(|run| run.steps.clone())
            .unwrap_or_default();
        for (index, step) in steps.iter_mut().enumerate() {
            // A run may take another path than the first one did.
            let same = runs
                .iter()
                .filter_map(|run| run.steps.get(index))
                .filter(|other| other.node == step.node);
            step.time = median(&mut same.map(|other| other.time).collect::<Vec<_>>());
        }
        let refusals = runs
            .first()
            .map(|run| run.refusals.clone())
            .unwrap_or_default();
        Breakdown {
            total: steps.iter().map(|step| step.time).sum(),
            steps,
            refusals,
        }
    }

    /// The cost of each delegate's kernels, whatever their details, from the greatest down.
    fn kernels(&self) -> Vec<((&str, &str), Cost)> {
        let mut kernels = BTreeMap::<_, Cost>::new();
        for step in &self.steps {
            let cost = kernels
                .entry((
                    &*step.delegate,
                    step.kernel.split(' ').next().unwrap_or_default(),
                ))
                .or_default();
            *cost = cost.plus(step);
        }
        let mut kernels = Vec::from_iter(kernels);
        kernels.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.time));
        kernels
    }

    /// Milliseconds, percent of the run, GFLOP/s and GB/s.
    fn figures(&self, cost: Cost) -> [f64; 4] {
        let nanoseconds = |time: Duration| time.as_nanos().max(1) as f64;
        let time = nanoseconds(cost.time);
        [
            milliseconds(cost.time),
            100.0 * time / nanoseconds(self.total),
            cost.flops / time,
            cost.bytes / time,
        ]
    }

    fn cells(&self, cost: Cost) -> [String; 4] {
        let [ms, percent, gflops, gbytes] = self.figures(cost);
        let rate = |rate: f64| {
            if rate == 0.0 {
                "-".into()
            } else {
                format!("{rate:.1}")
            }
        };
        [
            format!("{ms:.4}"),
            format!("{percent:.1}%"),
            rate(gflops),
            rate(gbytes),
        ]
    }

    pub fn to_json(&self) -> Value {
        let entry = |delegate: &str, kernel: &str, cost: Cost, (key, value): (&str, Value)| {
            let [ms, percent, gflops, gbytes] = self.figures(cost);
            json!({
                "delegate": delegate, "kernel": kernel, key: value,
                "ms": ms, "percent": percent, "gflop_per_s": gflops, "gb_per_s": gbytes,
            })
        };
        let step = |step: &StepProfile| {
            entry(
                &step.delegate,
                &step.kernel,
                Cost::default().plus(step),
                ("node", json!(step.node)),
            )
        };
        let kernel = |((delegate, kernel), cost): ((&str, &str), Cost)| {
            entry(delegate, kernel, cost, ("steps", json!(cost.steps)))
        };
        let refusal = |own: &Refusal| json!({"delegate": own.delegate, "node": own.node, "reason": own.reason});
        json!({
            "refusals": self.refusals.iter().map(refusal).collect::<Value>(),
            "steps": self.steps.iter().map(step).collect::<Value>(),
            "kernels": self.kernels().into_iter().map(kernel).collect::<Value>(),
        })
    }
}

impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = Table::new([
            ">ms",
            ">share",
            ">GFLOP/s",
            ">GB/s",
            "<delegate",
            "<kernel",
            "<node",
        ]);
        for step in &self.steps {
            let [ms, share, gflops, gbytes] = self.cells(Cost::default().plus(step));
            steps.row([
                ms,
                share,
                gflops,
                gbytes,
                step.delegate.clone(),
                step.kernel.clone(),
                step.node.clone(),
            ]);
        }
        let mut kernels = Table::new([
            ">ms",
            ">share",
            ">GFLOP/s",
            ">GB/s",
            "<delegate",
            "<kernel",
            ">steps",
        ]);
        for ((delegate, kernel), cost) in self.kernels() {
            let [ms, share, gflops, gbytes] = self.cells(cost);
            kernels.row([
                ms,
                share,
                gflops,
                gbytes,
                delegate.into(),
                kernel.into(),
                cost.steps.to_string(),
            ]);
        }
        write!(f, "{steps}\n{kernels}")?;
        if self.refusals.is_empty() {
            Ok(())
        } else {
            write!(f, "\n{}", refusal_table(&self.refusals))
        }
    }
}

/// The nodes that each delegate left, counted by the reason and the operator.
pub fn refusal_table(refusals: &[Refusal]) -> Table<4> {
    let mut counts = BTreeMap::new();
    for Refusal {
        node,
        delegate,
        reason,
        ..
    } in refusals
    {
        counts
            .entry((delegate, *reason, node.split(' ').next()))
            .or_insert((0, node))
            .0 += 1;
    }
    let mut table = Table::new(["<left by", ">nodes", "<because", "<the first"]);
    for ((delegate, reason, _), (count, first)) in counts {
        table.row([
            delegate.clone(),
            count.to_string(),
            reason.into(),
            first.clone(),
        ]);
    }
    table
}
