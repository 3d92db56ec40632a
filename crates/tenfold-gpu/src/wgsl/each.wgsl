// A thread for each WIDTH of `p.items` outputs, whose values are `compute(item)`.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let item = WIDTH * (workgroup_number(id) * THREADS + i32(thread));
    if item < p.items {
        finish_quad(item, vec4(compute(item)), WIDTH);
    }
}
