//! `/v1/status`.

use super::parameters::Parameters;
use super::problem::Problem;
use super::{JSON, Watermark};
use crate::plan::{Plan, StageInput, TaskId, Topology};
use crate::runtime::{Address, Board, Clock, Owner, Placement, View};
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Serialize;
use std::sync::Arc;

#[derive(Serialize)]
struct Status<'a> {
    pipeline: &'a str,
    version: &'static str,
    #[serde(flatten)]
    this: Instance,
    ready: bool,
    unready_reason: Option<String>,
    steps: Vec<Step<'a>>,
    partitions: Vec<Partition<'a>>,
}

#[derive(Serialize)]
struct Step<'a> {
    step: &'a str,
    #[serde(flatten)]
    watermark: Watermark,
    open_windows: usize,
    waiting_for: String,
}

#[derive(Serialize)]
struct Partition<'a> {
    topic: String,
    partition: usize,
    #[serde(flatten)]
    reader: Reader<'a>,
    state: &'static str,
    #[serde(flatten)]
    owner: Instance,
    offset: Option<i64>,
    committed_offset: Option<i64>,
    end_offset: Option<i64>,
    lag: Option<i64>,
    #[serde(flatten)]
    watermark: Watermark,
    idle: bool,
    silent_for_ms: Option<i64>,
    held: Option<String>,
}

#[derive(Serialize)]
struct Instance {
    instance: Option<String>,
    address: Option<String>,
}

impl Instance {
    fn new(owner: Option<&Owner>) -> Instance {
        let address = owner.and_then(|owner| owner.address.as_ref());
        Instance { instance: owner.map(|owner| owner.instance.clone()), address: address.map(Address::to_string) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Reader<'a> {
    Source(&'a str),
    Step(&'a str),
}

pub async fn get(
    State(board): State<Arc<Board>>,
    Query(parameters): Query<Parameters>,
) -> Result<impl IntoResponse, Problem> {
    if let Some((name, _)) = parameters.first() {
        return Err(Problem::parameter(name, "is unknown; this route takes none"));
    }
    // People read this one with curl.
    let text = serde_json::to_string_pretty(&status(&board)).expect("a status is plain data");
    Ok(([(CONTENT_TYPE, JSON)], text + "\n"))
}

fn status(board: &Board) -> Status<'_> {
    let (view, plan, clock) = (board.view(), &*board.plan, &*board.clock);
    // A part that keeps no state has nothing of its own to say.
    let shown = plan.steps.iter().enumerate().filter(|(_, step)| step.name == step.written || step.keyed.is_some());
    let steps = shown.map(|(id, step)| {
        let (status, waiting_for) = (view.step(plan, id), view.waiting_for(plan, id, clock).sentence);
        let watermark = Watermark::new(status.watermark);
        Step { step: &step.name, watermark, open_windows: status.open_windows, waiting_for }
    });
    let partitions = view
        .topology()
        .map(|topology| topology.tasks().map(|task| partition(&view, plan, topology, task, clock)).collect());
    let unready_reason = view.unready(board.is_stopping());
    Status {
        pipeline: &plan.name,
        version: env!("CARGO_PKG_VERSION"),
        this: Instance::new(Some(&view.this)),
        ready: unready_reason.is_none(),
        unready_reason,
        steps: steps.collect(),
        partitions: partitions.unwrap_or_default(),
    }
}

fn partition<'a>(view: &View, plan: &'a Plan, topology: &Topology, task: TaskId, clock: &dyn Clock) -> Partition<'a> {
    let (stage, status) = (&topology.stages[task.stage], view.partition(task, clock));
    Partition {
        topic: stage.topic.clone(),
        partition: task.partition,
        reader: match stage.input {
            StageInput::Source(source) => Reader::Source(&plan.sources[source].name),
            StageInput::Shuffle(step) => Reader::Step(&plan.steps[step].name),
        },
        state: match status.placement {
            Placement::Running => "running",
            Placement::Restoring => "restoring",
            Placement::Elsewhere => "elsewhere",
        },
        owner: Instance::new(status.owner.as_ref()),
        offset: status.offset,
        committed_offset: status.committed_offset,
        end_offset: status.end_offset,
        lag: status.lag,
        watermark: Watermark::new(status.watermark),
        idle: status.idle,
        silent_for_ms: status.silent_for,
        held: status.held.map(|hold| format!("It is not read {}.", hold.describe(topology))),
    }
}
