//! What shows only on the device itself: its traffic, its faults and its limits. `tests/delegates` checks the kernels.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tenfold_ir::{Datum, RunContext, Tensor};
use tenfold_runtime::{Interpreter, Profile, Program, RunError};

use crate::device::check_workgroups;
use crate::{GpuDelegate, GpuOptions, WaitType, adapters};

const LAYER: &str = "x: f32[n, 2]; p = matmul x, f32[2, 2] [1, 2, 3, 4]; y = relu p; return y";

/// `None` on a machine without an adapter, unless `TENFOLD_REQUIRE_GPU` is set.
fn gpu(options: GpuOptions) -> Option<Arc<GpuDelegate>> {
    let gpu = Arc::new(GpuDelegate::new(options));
    let Err(error) = gpu.adapter() else {
        return Some(gpu);
    };
    assert!(std::env::var_os("TENFOLD_REQUIRE_GPU").is_none(), "{error}");
    // The test harness would hide `eprintln!`.
    std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("skipped: {error}\n").as_bytes(),
    )
    .unwrap();
    None
}

fn load(gpu: &Arc<GpuDelegate>, text: &str, may_fall_back: bool) -> Interpreter {
    Interpreter::new(
        &Program::builder(text.parse().unwrap())
            .delegate(gpu.clone())
            .fall_back(may_fall_back)
            .build()
            .unwrap(),
    )
}

fn run(interpreter: &mut Interpreter, inputs: &[Tensor]) -> Result<Vec<Datum>, RunError> {
    interpreter.run(
        &Vec::from_iter(inputs.iter().map(Into::into)),
        &RunContext::default(),
    )
}

fn profiled(interpreter: &mut Interpreter, inputs: &[Tensor]) -> (Vec<Datum>, Profile) {
    interpreter.start_profile();
    (
        run(interpreter, inputs).unwrap(),
        interpreter.take_profile(),
    )
}

/// The first word of each step on the device, and the name of the delegate for any other.
fn kernels(profile: &Profile) -> Vec<&str> {
    profile
        .steps
        .iter()
        .filter_map(|step| {
            if step.delegate == "gpu" {
                &step.kernel
            } else {
                &step.delegate
            }
            .split(' ')
            .next()
        })
        .collect()
}

fn assert_layer(interpreter: &mut Interpreter, batch: usize) {
    let matrix = |row: fn(f32) -> [f32; 2]| {
        Tensor::new(
            &[batch, 2],
            (0..batch).flat_map(|at| row(at as f32)).collect(),
        )
        .unwrap()
    };
    let outputs = run(interpreter, &[matrix(|at| [at, -1.0])]).unwrap();
    assert_eq!(
        outputs,
        [matrix(|at| [(at - 3.0).max(0.0), (2.0 * at - 4.0).max(0.0)]).into()]
    );
}

/// Buffers, pipelines, submissions and sleeps.
fn counts(gpu: &GpuDelegate) -> [usize; 4] {
    let counts = &gpu.device().unwrap().counts;
    [
        &counts.buffers,
        &counts.pipelines,
        &counts.submissions,
        &counts.sleeps,
    ]
    .map(|count| count.load(Relaxed))
}

#[test]
fn options_are_compared_by_value_and_read_back() {
    let default = GpuDelegate::default().options().clone();
    assert!(!default.is_precision_loss_allowed() && default.is_quantization_enabled());
    assert_eq!(
        (default.wait_type(), default.device()),
        (WaitType::Passive, None)
    );
    let changed = || {
        GpuOptions::default()
            .with_precision_loss(true)
            .with_wait_type(WaitType::Active)
            .with_quantization(false)
    };
    assert_eq!(*GpuDelegate::new(changed()).options(), changed());
    assert_ne!(changed(), default);
}

#[test]
fn options_that_differ_in_any_one_field_are_unequal() {
    let default = GpuOptions::default;
    let all = || {
        [
            default(),
            default().with_precision_loss(true),
            default().with_quantization(false),
            default().with_wait_type(WaitType::None),
            default().with_wait_type(WaitType::Active),
            default().with_wait_type(WaitType::Aggressive),
            default().with_device("0"),
            default().with_device("1"),
        ]
    };
    for (place, options) in all().iter().enumerate() {
        for (other_place, other) in all().iter().enumerate() {
            assert_eq!(
                options == other,
                place == other_place,
                "{options:?}, {other:?}"
            );
        }
    }
}

#[test]
fn a_missing_adapter_is_an_error_that_says_what_to_install() {
    assert!(
        adapters::position(&[], None)
            .unwrap_err()
            .to_string()
            .contains("mesa-vulkan-drivers")
    );
    let names = ["Iris Xe".into(), "RTX 4090".into()];
    assert_eq!(
        ["1", "iris", "4090"].map(|wanted| adapters::position(&names, Some(wanted)).unwrap()),
        [1, 0, 1]
    );

    let absent = Arc::new(GpuDelegate::new(
        GpuOptions::default().with_device("no such card"),
    ));
    assert!(
        Program::builder(LAYER.parse().unwrap())
            .delegate(absent.clone())
            .build()
            .is_err()
    );
    let mut interpreter = load(&absent, LAYER, true);
    assert_layer(&mut interpreter, 3);
    assert_eq!(interpreter.program().failures().count(), 1);
}

#[test]
fn a_warm_run_only_submits_and_each_wait_type_waits_in_its_way() {
    for (wait_type, submissions) in [
        (WaitType::None, 1),
        (WaitType::Passive, 1),
        (WaitType::Active, 1),
        (WaitType::Aggressive, 2),
    ] {
        let Some(gpu) = gpu(GpuOptions::default().with_wait_type(wait_type)) else {
            return;
        };
        let mut interpreter = load(&gpu, LAYER, false);
        assert_layer(&mut interpreter, 5000);
        let cold = counts(&gpu);
        assert_layer(&mut interpreter, 5000);
        let warm = counts(&gpu);
        assert_eq!(warm[..3], [cold[0], cold[1], cold[2] + submissions]);
        assert_eq!(warm[3] > 0, wait_type == WaitType::Passive);
    }
}

#[test]
fn other_batches_share_the_weights_and_the_pipelines() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let mut interpreter = load(&gpu, LAYER, false);
    let after = [8, 1, 5, 8].map(|batch| {
        assert_layer(&mut interpreter, batch);
        counts(&gpu)
    });
    // Only the first plan has a buffer for the weights.
    assert_eq!(after[1][0] - after[0][0], after[0][0] - 1);
    assert_eq!((after[2][1], after[3][0]), (after[1][1], after[2][0]));
}

#[test]
fn threads_that_share_a_program_get_their_own_answers() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let program = load(&gpu, "x: f32[1]; y = neg x; return y", false)
        .program()
        .clone();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let mut interpreter = Interpreter::new(&program);
            scope.spawn(move || {
                for x in (0..20).map(|turn| (100 * thread + turn) as f32) {
                    assert_eq!(
                        run(&mut interpreter, &[Tensor::vector(vec![x])]).unwrap(),
                        [Tensor::vector(vec![-x]).into()]
                    );
                }
            });
        }
    });
}

#[test]
fn precision_loss_holds_weights_in_halves_and_computes_in_floats() {
    for (rows, is_allowed) in [(1, false), (1, true), (8, false), (8, true)] {
        let Some(gpu) = gpu(GpuOptions::default().with_precision_loss(is_allowed)) else {
            return;
        };
        // No half holds this weight, the inputs or the sum.
        let weight = 1.0 + 2f64.powi(-12);
        let text = format!(
            "x: f32[{rows}, 3001]; w = expand {weight}, [3001, 8]; y = matmul x, w; return y"
        );
        let x = Tensor::new(&[rows, 3001], vec![131_072f32; rows * 3001]).unwrap();
        let sum = run(&mut load(&gpu, &text, false), &[x]).unwrap()[0]
            .as_tensor()
            .unwrap()
            .to_f64s()
            .unwrap()[0];
        let held = if is_allowed && gpu.adapter().unwrap().has_f16 {
            1.0
        } else {
            weight
        };
        assert_eq!(sum, 131_072.0 * 3001.0 * held);
    }
}

#[test]
fn quantized_models_run_on_the_device_only_if_that_is_enabled() {
    let text =
        "x: u8[2]; a = dequantize x, 0.5; b = add a, a; y = quantize b, 0.25 {to: u8}; return y";
    for (is_enabled, expected) in [
        (true, ["upload", "elementwise", "download"]),
        (false, ["reference"; 3]),
    ] {
        let Some(gpu) = gpu(GpuOptions::default().with_quantization(is_enabled)) else {
            return;
        };
        let (outputs, profile) = profiled(
            &mut load(&gpu, text, false),
            &[Tensor::vector(vec![3u8, 200])],
        );
        assert_eq!(
            (outputs, kernels(&profile)),
            (
                vec![Tensor::vector(vec![12u8, 255]).into()],
                expected.to_vec()
            )
        );
    }
}

#[test]
fn an_island_that_would_not_pay_for_its_copies_stays_on_the_cpu() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let text = "x: f32[1, 2]; a = neg x; s = sin a; p = mul s, s; q = add p, p; c = cos q; y = neg c; return y";
    let (_, profile) = profiled(
        &mut load(&gpu, text, false),
        &[Tensor::new(&[1, 2], vec![0f32; 2]).unwrap()],
    );
    assert_eq!(
        kernels(&profile),
        [
            "reference",
            "reference",
            "upload",
            "elementwise",
            "download",
            "reference",
            "reference"
        ]
    );
    let reasons = |part: &str| {
        profile
            .refusals
            .iter()
            .filter(|refusal| refusal.reason.contains(part))
            .count()
    };
    assert_eq!([reasons("no kernel"), reasons("too small")], [2, 2]);
}

#[test]
fn a_tensor_may_need_more_workgroups_than_one_dispatch_takes() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let repeated = |pattern: [f32; 5]| Tensor::vector(pattern.repeat(3_400_001));
    let mut interpreter = load(&gpu, "x: f32[n]; y = relu x; return y", false);
    let (outputs, profile) = profiled(&mut interpreter, &[repeated([1.0, -2.0, 3.0, -4.0, 5.0])]);
    assert_eq!(
        kernels(&profile),
        ["upload", "elementwise", "elementwise", "download"]
    );
    assert!(outputs[0].as_tensor().unwrap().bytes() == repeated([1.0, 0.0, 3.0, 0.0, 5.0]).bytes());
}

#[test]
fn what_the_device_cannot_bind_or_has_no_elements_is_left_to_others() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let empty = |shape: [usize; 2]| Tensor::new(&shape, Vec::<f32>::new()).unwrap();
    let mut interpreter = load(
        &gpu,
        "a: f32[2, 0]; b: f32[0, 1]; p = matmul a, b; y = add p, 1.0; return y",
        false,
    );
    assert_eq!(
        run(&mut interpreter, &[empty([2, 0]), empty([0, 1])]).unwrap(),
        [Tensor::new(&[2, 1], vec![1f32; 2]).unwrap().into()]
    );

    // Bytes, so that the test needs a quarter of the memory that the device would.
    let len = gpu.device().unwrap().max_len() + 1;
    let mut interpreter = load(
        &gpu,
        "x: u8[n]; y = slice x, [-2], [9999999999]; return y",
        false,
    );
    let mut bytes = vec![0u8; len];
    bytes[len - 1] = 7;
    let (outputs, profile) = profiled(&mut interpreter, &[Tensor::vector(bytes)]);
    assert_eq!(outputs, [Tensor::vector(vec![0u8, 7]).into()]);
    assert!(
        profile.refusals[0]
            .reason
            .contains("larger than the device can bind")
    );
}

#[test]
fn an_index_out_of_range_is_an_error_of_the_run_and_not_of_the_device() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let mut interpreter = load(
        &gpu,
        "i: i64[2]; y = gather [1.0, 2.0, 3.0], i; return y",
        true,
    );
    assert!(
        run(&mut interpreter, &[Tensor::vector(vec![0i64, 3])])
            .unwrap_err()
            .to_string()
            .contains("index 3 is out of range")
    );
    let (outputs, profile) = profiled(&mut interpreter, &[Tensor::vector(vec![-1i64, 1])]);
    assert_eq!(
        (outputs, kernels(&profile)[1]),
        (vec![Tensor::vector(vec![3f32, 2.0]).into()], "gather")
    );
}

#[test]
fn a_lost_device_is_an_error_or_a_fallback() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let (mut strict, mut lenient) = (load(&gpu, LAYER, false), load(&gpu, LAYER, true));
    assert_layer(&mut strict, 2);
    assert_layer(&mut lenient, 2);
    gpu.device().unwrap().raw.destroy();
    for batch in [2, 2, 3] {
        let error = run(
            &mut strict,
            &[Tensor::new(&[batch, 2], vec![0f32; 2 * batch]).unwrap()],
        )
        .unwrap_err();
        assert!(error.to_string().contains("the GPU"), "{error}");
        assert_layer(&mut lenient, batch);
    }
    assert_eq!(lenient.program().failures().count(), 1);
}

#[test]
fn a_driver_error_while_waiting_is_an_error_or_a_fallback() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let mut lenient = load(&gpu, LAYER, true);
    assert_layer(&mut lenient, 2);
    // No driver fails on demand, so this panics as wgpu's `poll` then does.
    let outcome = gpu
        .device()
        .unwrap()
        .survive(|| std::panic::panic_any(String::from("Parent device is lost")));
    assert!(outcome.is_err_and(|error| {
        error
            .to_string()
            .contains("was lost: Parent device is lost")
    }));
    assert_layer(&mut lenient, 2);
    assert_eq!(lenient.program().failures().count(), 1);
}

#[test]
fn an_adapter_whose_workgroups_are_too_small_is_refused() {
    let usual = wgpu::Limits::default();
    assert!(check_workgroups("usual", &usual).is_ok());
    let few_threads = wgpu::Limits {
        max_compute_invocations_per_workgroup: 128,
        ..usual.clone()
    };
    assert!(
        check_workgroups("phone", &few_threads)
            .unwrap_err()
            .to_string()
            .contains("have 128 threads")
    );
    assert!(
        check_workgroups(
            "phone",
            &wgpu::Limits {
                max_compute_workgroup_storage_size: 8192,
                ..usual
            }
        )
        .is_err()
    );
}

#[test]
fn long_work_is_submitted_in_parts_and_a_limit_stops_it_between_them() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let side = (2.0 * gpu.device().unwrap().max_flops_at_once() as f64).cbrt() as usize;
    let mut interpreter = load(&gpu, "x: f32[n, n]; y = matmul x, x; return y", false);
    let filled = |value: f32| Tensor::new(&[side, side], vec![value; side * side]).unwrap();
    let submissions = || counts(&gpu)[2];
    assert!(run(&mut interpreter, &[filled(1.0)]).unwrap() == [filled(side as f32).into()]);
    let first = submissions();
    assert!(first >= 4, "{first}");

    let watched = gpu.clone();
    let cx = RunContext::default().with_cancellation_check(move || counts(&watched)[2] > first);
    assert!(interpreter.run(&[(&filled(1.0)).into()], &cx).is_err());
    assert_eq!(submissions(), first + 1);
    assert!(run(&mut interpreter, &[filled(2.0)]).unwrap() == [filled(4.0 * side as f32).into()]);
}

#[test]
fn a_buffer_that_the_device_cannot_give_is_an_error_and_leaves_it_usable() {
    let Some(gpu) = gpu(GpuOptions::default()) else {
        return;
    };
    let device = gpu.device().unwrap();
    assert!(
        device
            .guard(|| Ok(device.buffer(usize::MAX / 2 - 3, wgpu::BufferUsages::STORAGE, false)))
            .is_err()
    );
    assert!(device.last_fault().is_some());
    assert_layer(&mut load(&gpu, LAYER, false), 4);
}
