//! Runs a graph on the CPU delegate, on the GPU's and on the reference kernels, and compares.

use std::sync::Arc;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tenfold_cpu::{CpuDelegate, CpuOptions, Isa};
use tenfold_ir::{DType, Datum, Module, RunContext, Tensor};
use tenfold_ops::Evaluator;
use tenfold_runtime::{Interpreter, Program};

use crate::open_sizes;

/// Calls `test` with the same `cases` values every time.
pub fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(10),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    assert!(outcome.is_ok(), "{}", outcome.unwrap_err());
}

/// Numbers from -1 to 1 that look random.
fn noise(seed: usize, len: usize) -> impl Iterator<Item = f32> {
    (0..len as u64).map(move |index| {
        let mixed = (index + ((seed as u64 + 1) << 40)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as f32
            / (1 << 23) as f32
            - 1.0
    })
}

pub fn filled(seed: usize, dtype: DType, shape: &[usize]) -> Tensor {
    let noise = noise(seed, shape.iter().product());
    match dtype {
        DType::F32 => Tensor::new(shape, noise.collect()),
        DType::F64 => Tensor::new(shape, noise.map(|x| f64::from(x) / 0.9).collect()),
        DType::Bool => Tensor::new(shape, noise.map(|x| x > 0.0).collect()),
        DType::U8 => Tensor::new(shape, noise.map(|x| (x.abs() * 255.0) as u8).collect()),
        DType::I8 => Tensor::new(shape, noise.map(|x| (x * 129.0) as i8).collect()),
        DType::U2 | DType::I2 | DType::U4 | DType::I4 => Tensor::from_bytes(
            dtype,
            shape,
            noise
                .step_by(8 / dtype.bits())
                .map(|x| (x.abs() * 256.0) as u8)
                .collect::<Vec<_>>(),
        ),
        DType::F16 => Tensor::new(shape, noise.map(tenfold_tensor::f16::from_f32).collect()),
        DType::BF16 => Tensor::new(shape, noise.map(tenfold_tensor::bf16::from_f32).collect()),
        DType::I16 => Tensor::new(shape, noise.map(|x| (x * 30000.0) as i16).collect()),
        DType::I32 => Tensor::new(shape, noise.map(|x| (x * 3.0) as i32).collect()),
        _ => Tensor::new(shape, noise.map(|x| (x * 3.0) as i64).collect()),
    }
    .unwrap()
}

/// The same tensor at an odd address, as a weight in a model file may be.
fn unaligned(tensor: &Tensor) -> Tensor {
    let bytes = bytes::Bytes::from([&[0], tensor.bytes()].concat()).slice(1..);
    Tensor::from_bytes(tensor.dtype(), tensor.shape(), bytes).unwrap()
}

/// A graph and its inputs. Those whose names start with `w` become weights.
pub struct Case {
    pub text: String,
    pub module: Module,
    pub inputs: Vec<Datum>,
}

impl Case {
    pub fn new(text: &str) -> Case {
        Case::parse(text)
            .unwrap_or_else(|| panic!("{text}: {}", text.parse::<Module>().unwrap_err()))
    }

    pub fn without_inputs(text: &str) -> Case {
        Case {
            text: text.into(),
            module: text.parse().unwrap(),
            inputs: Vec::new(),
        }
    }

    /// `None` if the type rules refuse the graph.
    pub fn parse(text: &str) -> Option<Case> {
        let mut module: Module = text.parse().ok()?;
        let (graph, mut inputs) = (&mut module.functions[0].graph, Vec::new());
        for (seed, input) in graph.inputs().to_vec().into_iter().enumerate() {
            let ty = graph.ty(input).as_tensor().unwrap();
            let tensor = filled(seed, ty.dtype, &ty.static_shape().unwrap());
            if graph.value(input).name().unwrap().starts_with('w') {
                let weight = graph.add_constant(unaligned(&tensor));
                graph.replace_uses(input, weight);
            }
            inputs.push(tensor.into());
        }
        Some(Case {
            text: text.into(),
            module,
            inputs,
        })
    }

    pub fn interpreter(&self, isa: Isa, threads: usize) -> Interpreter {
        let cpu =
            CpuDelegate::new(CpuOptions::default().with_isa(isa).with_threads(threads)).unwrap();
        Interpreter::new(
            &Program::builder(self.module.clone())
                .delegate(Arc::new(cpu))
                .build()
                .unwrap(),
        )
    }

    /// The outputs, and the names of the kernels that ran.
    pub fn run(&self, isa: Isa, threads: usize) -> (Vec<Datum>, Vec<String>) {
        let mut interpreter = self.interpreter(isa, threads);
        interpreter.start_profile();
        let outputs = interpreter.run(
            &self.inputs.iter().map(Into::into).collect::<Vec<_>>(),
            &RunContext::default(),
        );
        let name = |step: tenfold_runtime::StepProfile| match step.delegate.as_str() {
            "cpu" => step.kernel.split(' ').next().unwrap().to_string(),
            other => other.to_string(),
        };
        (
            outputs.unwrap(),
            interpreter
                .take_profile()
                .steps
                .into_iter()
                .map(name)
                .collect(),
        )
    }

    /// Every element must be within `allowed(expected, largest expected)`. Gives the CPU's kernels that ran.
    pub fn compare(&self, allowed: impl Fn(f64, f64) -> f64) -> Vec<String> {
        self.compare_apart(&allowed, &allowed)
    }

    /// The same, where the two delegates state different errors.
    pub fn compare_apart(
        &self,
        on_cpu: &dyn Fn(f64, f64) -> f64,
        on_gpu: &dyn Fn(f64, f64) -> f64,
    ) -> Vec<String> {
        let expected = self.expected();
        for outputs in crate::gpu::run(self) {
            self.assert_close("gpu", &outputs, &expected, on_gpu);
        }
        self.compare_with(&expected, on_cpu)
    }

    /// The same for values that are beyond a GPU's types or functions.
    pub fn compare_on_cpu(&self, allowed: &dyn Fn(f64, f64) -> f64) -> Vec<String> {
        self.compare_with(&self.expected(), allowed)
    }

    /// What the reference kernels give.
    pub fn expected(&self) -> Vec<Datum> {
        Evaluator::new(&self.module)
            .run(self.inputs.clone(), &RunContext::default())
            .unwrap()
    }

    fn compare_with(&self, expected: &[Datum], on_cpu: &dyn Fn(f64, f64) -> f64) -> Vec<String> {
        let mut kernels = Vec::new();
        for isa in Isa::available() {
            let outputs;
            (outputs, kernels) = self.run(isa, 1);
            assert!(
                self.run(isa, 3).0 == outputs,
                "{isa}: three threads give other bits than one in {}",
                self.text
            );
            self.assert_close(isa.name(), &outputs, expected, on_cpu);
        }
        let cpu = Arc::new(CpuDelegate::new(CpuOptions::default().with_threads(1)).unwrap());
        let outputs = open_sizes::check(
            self,
            &[cpu],
            &[|size| size + 1, |size| size - 1, |size| 2 * size],
        );
        self.assert_close("cpu with open sizes", &outputs, expected, on_cpu);
        kernels
    }

    fn assert_close(
        &self,
        engine: &str,
        outputs: &[Datum],
        expected: &[Datum],
        allowed: &dyn Fn(f64, f64) -> f64,
    ) {
        let text = &self.text;
        for (got, want) in outputs
            .iter()
            .zip(expected)
            .map(|(a, b)| (a.as_tensor().unwrap(), b.as_tensor().unwrap()))
        {
            assert_eq!(
                (got.dtype(), got.shape()),
                (want.dtype(), want.shape()),
                "{engine}: {text}"
            );
            let (got, want) = (got.to_f64s().unwrap(), want.to_f64s().unwrap());
            let largest = want
                .iter()
                .filter(|x| x.is_finite())
                .fold(0.0f64, |largest, x| largest.max(x.abs()));
            for (index, (&got, &want)) in got.iter().zip(&want).enumerate() {
                let is_close = got == want
                    || (got.is_nan() && want.is_nan())
                    || (want.is_finite() && (got - want).abs() <= allowed(want, largest));
                assert!(
                    is_close,
                    "{engine}: element {index} is {got:e}, not {want:e}, in {text}"
                );
            }
        }
    }

    /// Allows the rounding of `f32` sums, and requires that the delegate ran every node.
    pub fn check(&self) -> Vec<String> {
        let kernels = self.compare(|_, largest| 5e-6 * largest.max(1.0));
        assert!(
            !kernels.iter().any(|kernel| kernel == "reference"),
            "the delegate left a node of {}",
            self.text
        );
        kernels
    }
}

pub fn check(text: &str) -> Vec<String> {
    Case::new(text).check()
}

pub fn check_exact(text: &str) -> Vec<String> {
    let kernels = Case::new(text).compare(|_, _| 0.0);
    assert!(
        !kernels.iter().any(|kernel| kernel == "reference"),
        "the delegate left a node of {text}"
    );
    kernels
}

/// Declares `name` with this shape, as a transpose of an input, so that its axes lie in `order` in memory.
pub fn laid_out(name: &str, dtype: &str, shape: &[usize], order: &[usize]) -> String {
    let stored: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let perm: Vec<_> = (0..order.len())
        .map(|axis| order.iter().position(|&own| own == axis).unwrap())
        .collect();
    format!("{name}_: {dtype}{stored:?}; {name} = transpose {name}_ {{perm: {perm:?}}}")
}

/// A shape of this rank with sizes up to `most`, and an order of its axes.
pub fn layouts(rank: usize, most: usize) -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    (proptest::collection::vec(1..=most, rank), orders(rank))
}

pub fn orders(rank: usize) -> impl Strategy<Value = Vec<usize>> {
    proptest::strategy::Just(Vec::from_iter(0..rank)).prop_shuffle()
}
