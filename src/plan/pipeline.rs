//! A checked pipeline, with every expression compiled.

use super::Source;
use crate::aggregate::Aggregator;
use crate::codec::{Encoder, Envelope};
use crate::expr::Expr;
use crate::model::{Millis, Mode, Slot, Time};
use crate::trigger::TriggerMachine;
use crate::window::WindowFn;

pub type SourceId = usize;
pub type StepId = usize;
pub type SinkId = usize;

#[derive(Debug)]
pub struct Plan {
    pub name: String,
    pub sources: Vec<Source>,
    /// Each after all that it reads.
    pub steps: Vec<Step>,
    pub sinks: Vec<Sink>,
    pub dead_letter_topic: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metadata {
    Key,
    Topic,
    Partition,
    Offset,
    Timestamp,
    Source,
    Header(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    At(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    DeadLetter,
    Stop,
}

/// The stateless work between a source or a window and the next windows and sinks.
///
/// All of it shares one row of `width` slots. A step that is reached by several ways is compiled once for each.
#[derive(Clone, Debug)]
pub struct Flow {
    pub width: usize,
    pub operators: Vec<Operator>,
}

#[derive(Clone, Debug)]
pub enum Operator {
    Map(Map),
    Group(Group),
    Emit(Emit),
}

/// A step without a window.
#[derive(Clone, Debug)]
pub struct Map {
    pub step: StepId,
    pub filter: Option<Expr>,
    /// Its `key` and `select`, evaluated in order into slots of their own. One that only names a slot needs none.
    pub columns: Vec<(Slot, Expr)>,
    pub next: Vec<Operator>,
}

/// The part of a windowed step that comes before its shuffle.
#[derive(Clone, Debug)]
pub struct Group {
    pub step: StepId,
    pub filter: Option<Expr>,
    pub key: Vec<Expr>,
    pub gap_by: Option<Expr>,
    /// `arity()` arguments for each aggregator in turn. A `FILTER` is folded into each of its aggregate's arguments.
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Emit {
    pub sink: SinkId,
    pub encoder: Encoder,
}

#[derive(Debug)]
pub struct Step {
    pub name: String,
    pub windowing: Option<Windowing>,
}

/// The source or windowed step in whose flow a [`Group`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upstream {
    Source(SourceId),
    Step(StepId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emission {
    Always,
    IfChanged,
}

/// The stateful part of a windowed step.
#[derive(Debug)]
pub struct Windowing {
    /// Each once, in the order of their names.
    pub upstreams: Vec<Upstream>,
    /// All of a key's rows are in one partition: `partitioned: true`, or the key is `[_key]` of one topic.
    pub partitioned: bool,
    pub reads_retractions: bool,
    pub key_names: Vec<String>,
    pub window: WindowFn,
    pub trigger: TriggerMachine,
    pub allowed_lateness: Millis,
    pub mode: Mode,
    /// Whether one window can give more than one pane.
    pub repeats: bool,
    pub on_time: Emission,
    pub on_close: Emission,
    pub emit_empty: Millis,
    pub retain: Millis,
    pub aggregators: Vec<Aggregator>,
    /// Each aggregator's call, in one spelling.
    pub calls: Vec<String>,
    pub result: ResultProgram,
    pub value_names: Vec<String>,
    /// Its row starts with the key's fields, the value's fields, `window_start` and `window_end`, then `_time`.
    /// The last three are null for the global window.
    pub flow: Flow,
    /// Each setting on which the meaning of stored state depends, with its value in one spelling.
    pub fingerprint: Vec<(String, String)>,
}

impl Windowing {
    /// How many arguments a row has for all its aggregates.
    pub fn arity(&self) -> usize {
        self.aggregators.iter().map(Aggregator::arity).sum()
    }

    /// A window that gives one pane never has a standing one to retract.
    pub fn retracts(&self) -> bool {
        self.mode == Mode::Retracting && self.repeats
    }
}

/// Turns accumulators into a pane's value.
///
/// It works on a row of the key's fields, `window_start`, `window_end`, each aggregator's result, then each of `aggregates`.
#[derive(Debug)]
pub struct ResultProgram {
    pub aggregates: Vec<Expr>,
    pub having: Option<Expr>,
    /// Without it, the value is `aggregates`.
    pub select: Option<Vec<Expr>>,
}

#[derive(Debug)]
pub struct Sink {
    pub name: String,
    pub topic: String,
    pub envelope: Envelope,
}
