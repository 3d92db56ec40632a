//! Walks a graph from the start of a stage: computes what sizes decide, and traces the rest.

mod finish;
mod inputs;
mod nodes;
mod scan;
mod state;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenfold_ir::{BlockId, Graph, NodeId, Op, RunContext, Type, ValueId};
use tenfold_ops::EvalError;

use super::key::PatternWriter;
use super::{Binding, FunctionFacts, Position, Stage};
use crate::execute::{Frame, Scope};
use crate::program::Shared;
use crate::sizes::Tape;
use crate::trace::Runner;
use crate::{Size, StaticId, StaticNode, Trace};

/// A value of the graph, as the stage sees it.
#[derive(Clone, Copy)]
struct Local {
    id: StaticId,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A constant that is the same in every plan.
    Weight,
    /// Any other tensor whose sizes are known.
    Tensor,
    /// A tensor whose sizes only running the stage can tell.
    Unsized,
    /// A sequence, or another value that only the reference kernels handle.
    Other,
}

/// Where a walk stopped.
#[derive(Clone, Copy)]
enum Exit {
    Return,
    Sizes(NodeId),
    Control(NodeId),
}

enum Visit {
    Done,
    Enter(BlockId),
    Stop(Exit),
}

struct Tracer<'a> {
    program: &'a Shared,
    graph: &'a Graph,
    facts: &'a FunctionFacts,
    frame: &'a Frame<'a>,
    cx: &'a RunContext,
    /// The block whose outputs end the chain of stages.
    top: BlockId,
    leaves_sizes_open: bool,
    pattern: PatternWriter,
    /// The values that come from the frame.
    inputs: Vec<(ValueId, StaticId)>,
    locals: FxHashMap<ValueId, Local>,
    /// The open sizes, by their values in this run.
    open_sizes: FxHashMap<usize, Size>,
    trace: Trace,
    nodes: Vec<StaticNode>,
}

/// Plans the stage at a position for the class of the inputs in a frame, and binds it to them.
pub fn make_stage(
    program: &Shared,
    scope: Scope<'_>,
    start: Position,
    frame: &Frame<'_>,
    cx: &RunContext,
) -> Result<Binding, EvalError> {
    let mut tracer = Tracer {
        program,
        graph: scope.graph,
        facts: &program.facts[scope.function],
        frame,
        cx,
        top: scope.top,
        leaves_sizes_open: program
            .working_delegates()
            .flatten()
            .all(|delegate| delegate.leaves_sizes_open()),
        pattern: PatternWriter::default(),
        inputs: Vec::new(),
        locals: FxHashMap::default(),
        open_sizes: FxHashMap::default(),
        trace: Trace {
            cx: cx.clone(),
            ..Trace::default()
        },
        nodes: Vec::new(),
    };
    let (outcome, tape, numbers) = Tape::record(|| {
        let exit = tracer.walk(scope.top, start)?;
        tracer.finish(exit)
    });
    let (stage, plans) = outcome?;
    let bytes = stage.bytes.saturating_add(tape.bytes());
    let stage = Arc::new(Stage {
        tape,
        bytes,
        ..stage
    });
    Ok(Binding {
        stage,
        numbers,
        plans,
        key: tracer.pattern.key.into(),
    })
}

pub fn chosen_branch(graph: &Graph, node: NodeId, condition: &[u8]) -> Result<BlockId, EvalError> {
    match (condition, graph.node(node).bodies()) {
        ([1], &[then, _]) => Ok(then),
        ([0], &[_, otherwise]) => Ok(otherwise),
        _ => Err(EvalError::new("the condition must be one bool")),
    }
}

impl Tracer<'_> {
    /// Goes on until the end of `top`, or until a node at which a stage must end.
    fn walk(&mut self, top: BlockId, mut position: Position) -> Result<Exit, EvalError> {
        let graph = self.graph;
        loop {
            self.cx.check()?;
            let Some(node) = position.next else {
                let owner = graph.block(position.block).owner();
                let Some(owner) = owner.filter(|_| position.block != top) else {
                    return Ok(Exit::Return);
                };
                self.leave(position.block, owner);
                position = Position::after(graph, owner);
                continue;
            };
            position = match self
                .visit(node)
                .map_err(|error| error.at(graph.describe(node)))?
            {
                Visit::Done => Position::after(graph, node),
                Visit::Enter(body) => Position::start_of(graph, body),
                Visit::Stop(exit) => return Ok(exit),
            };
        }
    }

    /// Makes the outputs of a branch or of a composite's body those of its node.
    fn leave(&mut self, body: BlockId, owner: NodeId) {
        let owner = self.graph.node(owner);
        for (&inner, &outer) in self.graph.block(body).outputs().iter().zip(owner.outputs()) {
            let mut local = self.local(inner);
            // Another plan may take the other branch.
            if local.kind == Kind::Weight && matches!(owner.op(), Op::If) {
                local.kind = Kind::Tensor;
            }
            self.locals.insert(outer, local);
        }
    }

    fn visit(&mut self, id: NodeId) -> Result<Visit, EvalError> {
        let graph = self.graph;
        let node = graph.node(id);
        let control = Visit::Stop(Exit::Control(id));
        match (node.op(), node.bodies(), node.inputs()) {
            (Op::Identity, _, &[Some(input)]) => {
                let local = self.local(input);
                self.locals
                    .extend(node.outputs().iter().map(|&output| (output, local)));
                Ok(Visit::Done)
            }
            (Op::Composite { .. }, &[body], operands) => {
                for (&input, &operand) in graph
                    .block(body)
                    .inputs()
                    .iter()
                    .zip(operands.iter().flatten())
                {
                    let local = self.local(operand);
                    self.locals.insert(input, local);
                }
                Ok(Visit::Enter(body))
            }
            (Op::If, _, &[Some(condition)]) => {
                let condition = self.local(condition);
                match self.trace[condition.id].pinned() {
                    Some(condition) => {
                        Ok(Visit::Enter(chosen_branch(graph, id, condition.bytes())?))
                    }
                    None => Ok(control),
                }
            }
            _ if !graph.is_deterministic(id) => Ok(control),
            (Op::Scan { .. }, &[body], _) => self.scan(id, body),
            (_, [], _) => self.plain_node(id),
            _ => Ok(control),
        }
    }

    fn plain_node(&mut self, id: NodeId) -> Result<Visit, EvalError> {
        let node = self.graph.node(id);
        let operands: SmallVec<[Option<Local>; 4]> = node
            .inputs()
            .iter()
            .map(|input| input.map(|input| self.local(input)))
            .collect();
        let has = |kind| {
            operands
                .iter()
                .flatten()
                .any(|operand| operand.kind == kind)
        };
        let traced = StaticNode::new(
            node.op().clone(),
            operands.iter().map(|own| own.map(|own| own.id)),
            id,
        );
        if has(Kind::Other) {
            self.add_unsized(traced);
        } else if has(Kind::Unsized) {
            return Ok(Visit::Stop(Exit::Sizes(id)));
        } else {
            self.fold_or_trace(traced, !has(Kind::Tensor))?;
        }
        Ok(Visit::Done)
    }

    /// Adds a node whose results have no known sizes. The stage goes on until something needs those.
    fn add_unsized(&mut self, mut node: StaticNode) {
        for &output in self.graph.node(node.source).outputs() {
            let may_be_tensor = matches!(self.graph.ty(output), Type::Tensor(_) | Type::Unknown);
            let local = self.placeholder(if may_be_tensor {
                Kind::Unsized
            } else {
                Kind::Other
            });
            self.locals.insert(output, local);
            node.outputs.push(local.id);
        }
        self.nodes.push(StaticNode {
            runner: Runner::Reference,
            ..node
        });
    }
}
