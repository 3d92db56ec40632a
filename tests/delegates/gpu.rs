//! Runs a case on the GPU delegate, with the CPU's behind it.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use tenfold::runtime::Profile;
use tenfold::{Datum, Delegate, GpuDelegate, Interpreter, Options, RunContext, Tensor};
use tenfold_cpu::{CpuDelegate, CpuOptions};
use tenfold_runtime::Program;

use crate::harness::Case;
use crate::open_sizes;

const OPEN_CASES_APART: usize = 4;

/// One for all tests, so that each shader is compiled once. Without an adapter there is none, unless
/// `TENFOLD_REQUIRE_GPU` is set.
static GPU: LazyLock<Option<Arc<dyn Delegate>>> = LazyLock::new(|| {
    let gpu = Arc::new(GpuDelegate::default());
    let Err(error) = gpu.adapter() else {
        return Some(gpu);
    };
    assert!(std::env::var_os("TENFOLD_REQUIRE_GPU").is_none(), "{error}");
    // The test harness would hide `eprintln!`.
    std::io::stderr()
        .write_all(format!("skipped on the GPU: {error}\n").as_bytes())
        .unwrap();
    None
});

/// The operators that it must take wherever the tests have them.
const ALWAYS_TAKEN: &str = "conv conv_transpose conv_integer matmul matmul_integer gemm attention pool global_pool softmax \
    layer_norm rms_norm group_norm batch_norm reduce_sum reduce_mean reduce_max dynamic_quantize relu gelu";

/// The outputs with the case's sizes fixed, and for some cases those with them open. Without an adapter there are none.
pub fn run(case: &Case) -> Vec<Vec<Datum>> {
    let Some(gpu) = GPU.clone() else {
        return Vec::new();
    };
    let cpu = Arc::new(CpuDelegate::new(CpuOptions::default().with_threads(1)).unwrap());
    let program = Program::builder(case.module.clone())
        .delegate(gpu.clone())
        .delegate(cpu.clone())
        .build()
        .unwrap();
    let mut interpreter = tenfold_runtime::Interpreter::new(&program);
    let inputs = Vec::from_iter(case.inputs.iter().map(Into::into));
    let run = |interpreter: &mut tenfold_runtime::Interpreter| {
        interpreter
            .run(&inputs, &RunContext::default())
            .unwrap_or_else(|error| panic!("{error}, in {}", case.text))
    };
    let outputs = run(&mut interpreter);
    interpreter.start_profile();
    assert!(
        run(&mut interpreter) == outputs,
        "a second run gives other bits in {}",
        case.text
    );
    for refusal in interpreter
        .take_profile()
        .refusals
        .iter()
        .filter(|refusal| refusal.delegate == "gpu")
    {
        let is_expected = !ALWAYS_TAKEN
            .split(' ')
            .any(|operator| refusal.node.split(' ').next() == Some(operator));
        assert!(is_expected, "{refusal:?} in {}", case.text);
    }
    // Other sizes need other shaders, which a software adapter is slow to compile.
    let is_sampled = case
        .text
        .bytes()
        .map(usize::from)
        .sum::<usize>()
        .is_multiple_of(OPEN_CASES_APART);
    let open = is_sampled.then(|| open_sizes::check(case, &[gpu, cpu], &[|size| size + 4]));
    [outputs].into_iter().chain(open).collect()
}

#[test]
fn an_interpreter_runs_multi_add_from_its_tflite_file_on_the_device() {
    let Some(gpu) = GPU.clone() else { return };
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../crates/tenfold-tflite/tests/models/multi_add.tflite"
    );
    let ramp = |factor: f32| {
        Tensor::new(
            &[1, 8, 8, 3],
            (0..192).map(|at| factor * at as f32).collect(),
        )
        .unwrap()
    };
    for (options, threads) in [
        (None, None),
        (Some(Options::new().threads(1)), Some(Some(1))),
    ] {
        let mut interpreter = Interpreter::open(file, options, Some(vec![gpu.clone()])).unwrap();
        assert_eq!(
            (
                interpreter.delegates().unwrap().len(),
                interpreter.options().map(Options::thread_count)
            ),
            (1, threads)
        );
        interpreter.allocate_tensors().unwrap();
        let inputs = ["a", "b", "c", "d"].into_iter().zip([1.0, 2.0, 4.0, 8.0]);
        for (name, factor) in inputs {
            let mut runner = interpreter.signature_runner("serving_default").unwrap();
            runner.set_input(name, ramp(factor)).unwrap();
        }
        interpreter.start_profile();
        interpreter.invoke().unwrap();
        assert_eq!(
            ["output_0", "output_1"].map(|name| {
                let runner = interpreter.signature_runner("serving_default").unwrap();
                runner.output(name).unwrap().tensor
            }),
            [ramp(7.0), ramp(14.0)]
        );
        let Profile { steps, .. } = interpreter.take_profile();
        let sums = steps
            .iter()
            .filter(|step| step.kernel.starts_with("elementwise"));
        assert!(
            sums.count() == 3 && steps.iter().all(|step| step.delegate == "gpu"),
            "{steps:?}"
        );
    }
}

#[test]
fn large_tiles_and_sums_in_parts_are_exact_on_whole_numbers() {
    let Some(gpu) = GPU.clone() else { return };
    let cpu: Arc<dyn Delegate> = Arc::new(CpuDelegate::new(CpuOptions::default()).unwrap());
    let cases = [
        ([2040, 20, 2044], "128x128"),
        ([2040, 20, 1020], "128x64"),
        ([1020, 20, 1022], "64x64"),
        ([40, 1030, 44], "sum_parts"),
    ];
    for ([rows, depth, columns], kernel) in cases {
        let matrix = |shape: [usize; 2]| {
            let numbers = (0..shape[0] * shape[1]).map(|index| (index * index % 11) as f32 - 5.0);
            Tensor::new(&shape, numbers.collect()).unwrap().into()
        };
        let inputs = [matrix([rows, depth]), matrix([depth, columns])];
        let [(got, profile), (want, _)] = [&gpu, &cpu].map(|delegate| {
            let module = "a: f32[m, k]; b: f32[k, n]; p = matmul a, b; y = relu p; return y"
                .parse()
                .unwrap();
            let program = Program::builder(module)
                .delegate(delegate.clone())
                .build()
                .unwrap();
            let mut interpreter = tenfold_runtime::Interpreter::new(&program);
            interpreter.start_profile();
            (
                interpreter.run(&inputs, &RunContext::default()).unwrap(),
                interpreter.take_profile(),
            )
        });
        assert!(
            profile
                .steps
                .iter()
                .any(|step| step.kernel.contains(kernel)),
            "{:?}",
            profile.steps
        );
        assert!(got == want, "{kernel}");
    }
}
