//! Counts what a model holds on to.

use std::alloc::System;

use cap::Cap;
use tenfold::{Model, Tensor};

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

#[test]
fn memory_levels_off_over_two_thousand_shapes() {
    let text = "x: f32[1, 1, height, width]
        a = conv x, f32[2, 1, 2, 2] [1, 2, 3, 4, 5, 6, 7, 8] {window: {pads: [1, 1, 0, 0]}}; b = relu a
        c = reshape b, [2, -1]; d = softmax c; y = matmul f32[1, 2] [1, -1], d; return y";
    let model = Model::from_bytes(text.as_bytes().to_vec()).unwrap();
    // The largest shape comes first, so that the arena has its final size at once.
    // No size is so small that it gets a plan of its own.
    let shapes = (11..=60)
        .rev()
        .flat_map(|height| (11..=50).rev().map(move |width| (height, width)));
    let mut held = Vec::with_capacity(2000);
    for (height, width) in shapes {
        model
            .run([Tensor::new(&[1, 1, height, width], vec![1.0f32; height * width]).unwrap()])
            .unwrap();
        held.push(ALLOCATOR.allocated());
    }
    let (early, late) = (
        held[..1000].iter().max().unwrap(),
        held[1000..].iter().max().unwrap(),
    );
    // A leak of eight bytes for each shape would fail this.
    assert!(*late < early + 8 * 1000, "{early} bytes became {late}");
}
