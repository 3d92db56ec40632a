use tenfold_ir::{Graph, RunContext, Type};

use super::{Numbers, Size, Tape};

/// Records `plan` with two open sizes of 6 and 10.
fn record<T>(plan: impl FnOnce(Size, Size) -> T) -> (T, Tape) {
    let mut graph = Graph::new();
    let input = graph.add_input(graph.root(), "x", Type::Unknown);
    let open =
        |axis, traced| Tape::with(|tape| tape.read(axis, input, axis, traced)).never_below(2);
    let (result, tape, _) = Tape::record(|| plan(open(0, 6), open(1, 10)));
    (result, tape)
}

fn replay(tape: &Tape, key: [usize; 2]) -> Option<Numbers> {
    tape.replay(&key, &|_| None, &RunContext::default())
}

#[test]
fn arithmetic_replays_as_it_would_be_done_and_needs_no_guard() {
    let (sizes, tape) = record(|a, b| {
        [
            a * 12 / 4,
            a * 3 * 4 / (a * 6),
            a * 6 / 4,
            a * 6 % 4,
            a * 8 % (a * 2),
            a * b / b,
            (a + b) * 2 - b,
            b.div_ceil(a),
            a - b,
        ]
    });
    for [a, b] in [[6usize, 10], [2, 2], [7, 3], [101, 64]] {
        let expected = [
            a * 3,
            2,
            a * 6 / 4,
            a * 6 % 4,
            0,
            a,
            2 * a + b,
            b.div_ceil(a),
            a.saturating_sub(b),
        ];
        assert_eq!(*replay(&tape, [a, b]).unwrap().all(&sizes), expected);
    }
}

#[test]
fn each_comparison_limits_the_class_by_no_more_than_it_asked() {
    let ((), tape) = record(|a, b| assert!(a <= b && a != 4 && b % 2 == 0 && a > 1));
    let serves = |key| replay(&tape, key).is_some();
    assert_eq!(
        [[2, 2], [7, 100], [11, 10], [4, 10], [6, 11]].map(serves),
        [true, true, false, false, false]
    );
}

#[test]
fn a_pinned_size_serves_only_its_value() {
    let (value, tape) = record(|a, b| (a + b).pinned());
    assert_eq!(value, 16);
    assert!(replay(&tape, [8, 8]).is_some() && replay(&tape, [8, 9]).is_none());
}
