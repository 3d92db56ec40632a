//! Compiles one network for two inputs. The second does not fit, and gets a compiler's message.

use tenfold_graphmode::{Program, Value};
use tenfold_ir::DType;

const SOURCE: &str = "
from mindspore import nn

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(4, 2)

    def construct(self, x):
        return self.dense(x)
";

fn main() {
    let program = Program::from_source(SOURCE).allow_random_parameters(true);
    for shape in [[3, 4], [3, 5]] {
        match program.compile(&[Value::tensor(DType::F32, &shape)]) {
            Ok(compiled) => print!("{}", compiled.module),
            Err(error) => println!("{error}"),
        }
    }
}
