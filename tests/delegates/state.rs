//! State that is appended to.

use tenfold_cpu::Isa;
use tenfold_ir::{DType, Datum, RunContext, Tensor};
use tenfold_ops::Evaluator;
use tenfold_runtime::Interpreter;

use crate::harness::{Case, filled};

const LOG: &str = r#"variable log: f32[1, ?] = f32[1, 0] []
    x: f32[1, 1]
    past: f32[1, ?] = read_variable {variable: "log"}
    all = concat past, x {axis: 1}
    assign_variable all {variable: "log"}
    return all"#;

fn add(interpreter: &mut Interpreter, number: usize) -> Tensor {
    let x = Tensor::new(&[1, 1], vec![number as f32]).unwrap();
    let outputs = interpreter
        .run(&[x.into()], &RunContext::default())
        .unwrap();
    outputs[0].as_tensor().unwrap().clone()
}

fn counting(len: usize) -> Tensor {
    Tensor::new(&[1, len], (0..len).map(|number| number as f32).collect()).unwrap()
}

#[test]
fn a_variable_grows_in_place() {
    let mut interpreter = Case::without_inputs(LOG).interpreter(Isa::best(), 1);
    let mut addresses =
        Vec::from_iter((0..1000).map(|number| add(&mut interpreter, number).bytes().as_ptr()));
    addresses.dedup();
    assert!(addresses.len() < 20, "it moved {} times", addresses.len());
    assert_eq!(add(&mut interpreter, 1000), counting(1001));
}

#[test]
fn what_a_caller_holds_never_changes() {
    let mut interpreter = Case::without_inputs(LOG).interpreter(Isa::best(), 1);
    let held = Vec::from_iter((0..20).map(|number| add(&mut interpreter, number)));
    assert_eq!(held, Vec::from_iter((1..=20).map(counting)));
}

#[test]
fn a_loop_appends_to_what_it_carries() {
    let case = Case::without_inputs(
        "x: f32[1, 2]; turns: i64[]
        all, lengths = loop turns, _, x body {
            i: i64[]; c: bool[]; so_far: f32[?, 2]
            sums = reduce_sum so_far, [0]; more = concat so_far, sums {axis: 0}; length = size so_far; return c, more, length
        }
        return all, lengths, x",
    );
    let inputs: Vec<Datum> = vec![
        Tensor::new(&[1, 2], vec![1f32, -3.0]).unwrap().into(),
        Tensor::scalar(12i64).into(),
    ];
    let cx = RunContext::default();
    let mut interpreter = case.interpreter(Isa::best(), 1);
    interpreter.start_profile();
    let outputs = interpreter
        .run(&Vec::from_iter(inputs.iter().map(Into::into)), &cx)
        .unwrap();
    assert_eq!(
        outputs,
        Evaluator::new(&case.module).run(inputs, &cx).unwrap()
    );
    assert!(
        interpreter
            .take_profile()
            .plans
            .iter()
            .any(|plan| plan.contains("append so_far"))
    );
}

#[test]
fn a_weight_that_loops_hand_on_unchanged_is_packed() {
    let turn = "p = matmul s, k; t = tanh p; same = identity k";
    let inner =
        format!("i: i64[]; c: bool[]; k: f32[3, 3]; s: f32[2, 3]; {turn}; return c, same, t");
    for nodes in [
        format!("last, y = loop 3, _, w, h body {{ {inner} }}"),
        format!(
            "last, y = loop 2, _, w, h body {{
                j: i64[]; d: bool[]; outer: f32[3, 3]; r: f32[2, 3]
                kept, next = loop 2, _, outer, r body {{ {inner} }}
                return d, outer, next
            }}"
        ),
        format!(
            "last, y = scan w, h, x {{scanned: 1}} body {{ k: f32[3, 3]; s: f32[2, 3]; v: f32[]; {turn}; return same, t }}"
        ),
    ] {
        let case = Case::new(&format!(
            "w: f32[3, 3]; h: f32[2, 3]; x: f32[4]; {nodes}\nreturn last, y"
        ));
        let kernels = case.compare(|_, _| 5e-6);
        assert!(
            kernels.contains(&"matmul".into()) && !kernels.contains(&"batched_matmul".into()),
            "{kernels:?}"
        );
    }
}

#[test]
fn a_sequence_changes_in_place_only_if_nothing_else_reads_it() {
    let case = Case::new(
        "x: f32[5, 2]; rows = split_to_sequence x {keep_dims: false}
        grown, twin, shrunk, lengths = loop 4, _, rows, rows, rows body {
            i: i64[]; c: bool[]; a: sequence<f32[2]>; unused: sequence<f32[2]>; b: sequence<f32[2]>
            row = sequence_at rows, i; other = sequence_insert rows, row; first = sequence_at other, 0; sum = add row, first
            front = sequence_insert a, sum, 0; back = sequence_insert front, row; next = identity back
            fewer = sequence_erase b, 0; length = sequence_length b
            return c, next, next, fewer, length
        }
        p = concat_from_sequence grown {axis: 0}; q = concat_from_sequence twin {axis: 0}
        r = concat_from_sequence shrunk {axis: 0}; s = concat_from_sequence rows {axis: 0}
        return p, q, r, s, lengths",
    );
    assert_eq!(case.run(Isa::best(), 1).0, case.expected());
}

#[test]
fn only_the_index_of_constant_keys_is_kept() {
    let case = Case::without_inputs(
        "keys: i64[3]; x: i64[2]; a = lookup keys, [7, 8, 9], x; b = lookup [2, 1, 2], [7, 8, 9], x; return a, b",
    );
    let mut interpreter = case.interpreter(Isa::best(), 1);
    let list = |numbers: &[i64]| Datum::from(Tensor::vector(numbers.to_vec()));
    for (keys, x, expected) in [
        ([1, 2, 3], [3, 2], [[9, 8], [0, 7]]),
        ([3, 1, 1], [1, 3], [[8, 7], [8, 0]]),
    ] {
        let outputs = interpreter.run(
            &[list(&keys).into(), list(&x).into()],
            &RunContext::default(),
        );
        assert_eq!(outputs.unwrap(), expected.map(|row| list(&row)));
    }
}

const DECODER: &str = "past: f32[2, 3, n, 16]; x: f32[2, 3, m, 16]; q: f32[2, 6, 1, 16]
    present = concat past, x {axis: 2}
    y = attention q, present, present {scale: 0.25}
    return present, y";

/// Adds rows to a cache, and holds both results against the reference kernels.
fn decode(case: &Case, interpreter: &mut Interpreter, past: &Tensor, rows: usize) -> Tensor {
    let seed = past.shape()[2] + rows;
    let [x, q] = [[2, 3, rows, 16], [2, 6, 1, 16]].map(|shape| filled(seed, DType::F32, &shape));
    let inputs: Vec<Datum> = vec![past.clone().into(), x.into(), q.into()];
    let cx = RunContext::default();
    let outputs = interpreter
        .run(&Vec::from_iter(inputs.iter().map(Into::into)), &cx)
        .unwrap();
    let expected = Evaluator::new(&case.module).run(inputs, &cx).unwrap();
    assert_eq!(outputs[0], expected[0]);
    let [got, wanted] =
        [&outputs, &expected].map(|all| all[1].as_tensor().unwrap().to_f64s().unwrap());
    assert!(
        got.iter()
            .zip(wanted)
            .all(|(got, wanted)| (got - wanted).abs() < 1e-6)
    );
    outputs[0].as_tensor().unwrap().clone()
}

fn memory_of(cache: &Tensor) -> *const u8 {
    cache.as_deferred().unwrap().strided().unwrap().0.as_ptr()
}

#[test]
fn a_cache_that_comes_back_grows_in_place() {
    let case = Case::without_inputs(DECODER);
    for isa in Isa::available() {
        let mut interpreter = case.interpreter(isa, 2);
        let mut cache = filled(0, DType::F32, &[2, 3, 5, 16]);
        let mut addresses = Vec::new();
        for step in 0..60 {
            cache = decode(&case, &mut interpreter, &cache, 1 + step % 4);
            addresses.push(memory_of(&cache));
        }
        addresses.dedup();
        assert_eq!(addresses.len(), 2);
    }
}

#[test]
fn two_continuations_of_one_cache_leave_each_other_alone() {
    let case = Case::without_inputs(DECODER);
    let mut interpreter = case.interpreter(Isa::best(), 1);
    let start = decode(
        &case,
        &mut interpreter,
        &filled(0, DType::F32, &[2, 3, 5, 16]),
        2,
    );
    let [first, second] = [2, 3].map(|rows| decode(&case, &mut interpreter, &start, rows));
    assert_ne!(memory_of(&first), memory_of(&second));
    for cache in [start, first, second] {
        let (now, _) = cache.as_deferred().unwrap().strided().unwrap();
        let row =
            |head: usize, row: usize| &cache.bytes()[(head * cache.shape()[2] + row) * 64..][..64];
        let by_row =
            (0..cache.shape()[2]).flat_map(|at| (0..6).flat_map(move |head| row(head, at)));
        assert!(now.iter().eq(by_row));
    }
}

#[test]
fn a_reshaped_cache_is_read_in_its_new_shape() {
    let case = Case::without_inputs(
        "past: f32[b, h, n, 16]; x: f32[b, h, 1, 16]; y = concat past, x {axis: 2}; return y",
    );
    let mut interpreter = case.interpreter(Isa::best(), 1);
    let cx = RunContext::default();
    let mut cache = filled(0, DType::F32, &[2, 3, 5, 16]);
    for shape in [[2, 3, 5, 16], [2, 6, 3, 16]] {
        let more = filled(1, DType::F32, &[shape[0], shape[1], 1, 16]);
        let inputs: Vec<Datum> = vec![cache.reshape(&shape).unwrap().into(), more.into()];
        let outputs = interpreter
            .run(&Vec::from_iter(inputs.iter().map(Into::into)), &cx)
            .unwrap();
        assert_eq!(
            outputs,
            Evaluator::new(&case.module).run(inputs, &cx).unwrap()
        );
        cache = outputs[0].as_tensor().unwrap().clone();
    }
}
