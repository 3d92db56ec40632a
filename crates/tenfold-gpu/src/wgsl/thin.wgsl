// A product with too few rows or columns for tiles. Its operands are those of `matrices.wgsl` or `windows.wgsl`.
// An item is WIDTH neighbouring outputs, which is 4 or 1.

alias Partial = vec4<Sum>;

// The batch, row and column of an item's first output.
fn position_of(item: i32) -> vec3<i32> {
    let line = over(WIDTH * item, p.columns);
    let batch = rest(over(line, p.batch_period), p.batches);
    return vec3(batch, rest(over(line, p.row_period), p.rows), WIDTH * item - line * p.columns);
}

fn product(batch: Batch, row: Row, column: i32, k: i32) -> vec4<f32> {
    let term = term_of(batch, min(k, batch.depth - 1));
    return select(vec4<f32>(), left_if(true, row, term) * right(term, column), k < batch.depth);
}

fn partial(item: i32, lane: i32) -> Partial {
    let position = position_of(item);
    let batch = batch_of(position.x);
    let row = row_of(batch, position.y);
    var total = Partial();
    for (var k = lane; k < batch.depth; k += AT_ONCE * LANES) {
        total += Partial(product(batch, row, position.z, k + $turn * LANES));
    }
    return select(Partial(total.x), total, WIDTH == 4);
}

fn combine(a: Partial, b: Partial) -> Partial {
    return a + b;
}

fn complete(item: i32, total: Partial) {
    let position = position_of(item);
    let start = output_of(batch_of(position.x), position.y);
    if start >= 0 {
        finish_quad(start + position.z, total, WIDTH);
    }
}
