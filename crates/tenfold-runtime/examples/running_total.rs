//! Two interpreters share one program, and each keeps a variable of its own.

use tenfold_ir::{RunContext, Tensor};
use tenfold_runtime::{Interpreter, Program};

const MODULE: &str = r#"
    variable total: f32[] = 0.0
    x: f32[]
    old: f32[] = read_variable {variable: "total"}
    new = add old, x
    assign_variable new {variable: "total"}
    return new
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Without a delegate, the reference kernels run it.
    let program = Program::builder(MODULE.parse()?).build()?;
    let mut interpreters = [Interpreter::new(&program), Interpreter::new(&program)];
    for (which, x) in [(0, 1.0f32), (1, 10.0), (0, 2.0)] {
        let outputs =
            interpreters[which].run(&[Tensor::scalar(x).into()], &RunContext::default())?;
        let total = outputs[0]
            .as_tensor()
            .ok_or("the total is no tensor")?
            .as_slice::<f32>()?[0];
        println!("interpreter {which} adds {x}, and has {total}");
    }
    Ok(())
}
