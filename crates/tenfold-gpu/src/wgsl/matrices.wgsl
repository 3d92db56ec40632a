// The operands of a product of stacks of matrices.

struct Batch { number: i32, depth: i32, left: i32, right: i32 }
alias Row = i32;
struct Term { left: i32, right: i32 }

fn batch_of(number: i32) -> Batch {
    return Batch(number, p.depth, left_batch(number), right_batch(number));
}

fn row_of(batch: Batch, row: i32) -> i32 {
    return batch.left + left_row(row);
}

fn term_of(batch: Batch, k: i32) -> Term {
    return Term(k * p.left_step, batch.right + k * p.right_step);
}

fn left_if(is_wanted: bool, row: Row, term: Term) -> vec4<f32> {
    var quad = vec4<f32>();
    if is_wanted {
        quad = left_at(row + term.left);
    }
    return quad;
}

fn right(term: Term, column: i32) -> vec4<f32> {
    return right_at(term.right + column * p.column_step);
}

fn output_of(batch: Batch, row: i32) -> i32 {
    return (batch.number * p.rows + row) * p.columns;
}
