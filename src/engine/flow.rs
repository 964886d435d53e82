//! Takes a row through windowless steps to the next windows, shuffles and sinks.

use super::group::Grouper;
use super::shuffle::ShuffleWriter;
use super::windows::{Surroundings, Windows};
use super::{DeadLetter, Destination, Output, Part};
use crate::codec::{Envelope, Message, SinkRow};
use crate::model::{Origin, PaneInfo, Reason, Record, Rejection, Time, Value, Weight, Window};
use crate::plan::{Emit, Group, Map, Operator, SinkId, StepId, TaskId, Topology, Windowing};
use crate::state::Journal;
use crate::window::WindowFn;

/// All of a row but its fields.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub time: Time,
    pub weight: Weight,
    /// The watermark by which it is late or not.
    pub watermark: Time,
    /// That watermark, had idleness not raised it.
    pub earned_watermark: Time,
    pub origin: Origin,
    /// It is a bundle of its own.
    pub alone: bool,
    pub provenance: Provenance<'a>,
}

#[derive(Clone, Copy)]
pub enum Provenance<'a> {
    Record(&'a Record<'a>),
    Pane(&'a Windowing, Window, PaneInfo),
}

/// A windowed step that a task feeds.
#[derive(Debug)]
pub struct Target {
    pub grouper: Grouper,
    pub route: Route,
}

#[derive(Debug)]
pub enum Route {
    Local(Box<Windows>),
    Shuffle(Box<ShuffleWriter>),
}

/// The part of a task that comes after some flow.
pub struct Downstream<'a> {
    pub topology: &'a Topology,
    pub task: TaskId,
    pub clock: Time,
    /// The last of the task's targets, by step. A flow only feeds steps that come after its own.
    pub targets: &'a mut [Option<Target>],
    pub journal: &'a mut Journal,
    pub output: &'a mut Output,
}

impl Downstream<'_> {
    #[inline]
    pub fn push(&mut self, operators: &mut [Operator], slots: &mut [Value], row: &Row) {
        for operator in operators {
            let (part, outcome) = match operator {
                Operator::Map(map) => (Part::Step(map.step), self.map(map, slots, row)),
                Operator::Group(group) => (Part::Step(group.step), self.group(group, slots, row)),
                Operator::Emit(emit) => (Part::Sink(emit.sink), self.emit(emit, slots, row)),
            };
            if let Err(rejection) = outcome {
                self.reject(rejection, part, slots, row);
            }
        }
    }

    /// Ends a bundle whose rows did not come alone.
    pub fn end_bundle(&mut self, operators: &mut [Operator], slots: &[Value], last: &Row) {
        for operator in operators {
            match operator {
                Operator::Map(map) => self.end_bundle(&mut map.next, slots, last),
                Operator::Group(group) => match &mut target(self.targets, self.topology, group.step).route {
                    Route::Local(windows) => {
                        windows.end_bundle(Surroundings {
                            plan: &self.topology.plan,
                            clock: self.clock,
                            journal: self.journal,
                        });
                    }
                    Route::Shuffle(writer) => writer.end_bundle(&mut self.output.messages),
                },
                Operator::Emit(emit) => {
                    let mut outcome = Ok(());
                    emit.encoder.end_bundle(&mut |message| self.send(emit.sink, message, 0, &mut outcome));
                    if let Err(rejection) = outcome {
                        self.reject(rejection, Part::Sink(emit.sink), slots, last);
                    }
                }
            }
        }
    }

    fn map(&mut self, map: &mut Map, slots: &mut [Value], row: &Row) -> Result<(), Rejection> {
        if let Some(filter) = &map.filter
            && !filter.holds(slots)?
        {
            self.output.tally[Part::Step(map.step)].filtered += 1;
            return Ok(());
        }
        for (slot, expr) in &map.columns {
            slots[*slot] = expr.eval(slots)?.into_owned();
        }
        self.output.tally[Part::Step(map.step)].accepted += 1;
        self.push(&mut map.next, slots, row);
        Ok(())
    }

    #[inline]
    fn group(&mut self, group: &Group, slots: &[Value], row: &Row) -> Result<(), Rejection> {
        let plan = &self.topology.plan;
        let windowing = plan.windowing(group.step);
        let Target { grouper, route } = target(self.targets, self.topology, group.step);
        let counts = &mut self.output.tally[Part::Step(group.step)];
        let Some(grouped) = grouper.group(group, windowing, slots, row, counts)? else {
            counts.filtered += 1;
            return Ok(());
        };
        match route {
            Route::Local(windows) => {
                windows.join(&grouped.contribution, Surroundings { plan, clock: self.clock, journal: self.journal })?;
                counts.accepted += 1;
                Ok(())
            }
            Route::Shuffle(writer) => {
                // Only the receiver knows its key's expired sessions, and only a row this far behind can overlap one.
                let in_doubt = matches!(windowing.window, WindowFn::Session(_))
                    && row.time + windowing.allowed_lateness < row.watermark;
                let evidence = if in_doubt { row.json(slots) } else { Vec::new() };
                writer.send(&grouped, &evidence, windowing, &mut self.output.messages)
            }
        }
    }

    fn emit(&mut self, emit: &mut Emit, slots: &[Value], row: &Row) -> Result<(), Rejection> {
        let (pane, record_key, record_value) = match row.provenance {
            Provenance::Record(record) => (None, record.key, record.value),
            Provenance::Pane(_, window, pane) => (Some((window, pane)), None, None),
        };
        // A retraction must leave if, and only if, its pane did.
        let names_its_op = self.topology.plan.sinks[emit.sink].envelope == Envelope::Pane;
        let allowance = if names_its_op && row.weight == Weight::Retract { "retract".len() - "add".len() } else { 0 };
        let (mut outcome, limit) = (Ok(()), self.output.limits.0[emit.sink]);
        let mut send = |message: Message| self.send(emit.sink, message, allowance, &mut outcome);
        let encoded = emit.encoder.encode(
            &SinkRow { slots, weight: row.weight, pane, record_key, record_value },
            limit,
            &mut send,
        );
        if row.alone {
            emit.encoder.end_bundle(&mut send);
        }
        encoded.and(outcome)
    }

    fn send(&mut self, sink: SinkId, message: Message, allowance: usize, outcome: &mut Result<(), Rejection>) {
        let (size, limit) = (message.size(), self.output.limits.0[sink]);
        if size - allowance > limit {
            let detail = format!(
                "its message has {size} bytes, and the sink's topic takes {limit}. \
                 Raise that topic's `max.message.bytes`, or select less"
            );
            *outcome = Err(Rejection::new(Reason::TooLarge, detail));
            return;
        }
        self.output.tally[Part::Sink(sink)].accepted += 1;
        self.output.messages.push(Destination::Sink { sink, from: self.task.partition }, message);
    }

    #[cold]
    fn reject(&mut self, rejection: Rejection, part: Part, slots: &[Value], row: &Row) {
        let letter = match row.provenance {
            Provenance::Record(record) => DeadLetter::of_record(rejection, part, self.task, record),
            Provenance::Pane(..) => DeadLetter::of_row(rejection, part, self.task.stage, row.origin, row.json(slots)),
        };
        self.output.reject(self.topology, letter);
    }
}

#[inline]
fn target<'a>(last_targets: &'a mut [Option<Target>], topology: &Topology, step: StepId) -> &'a mut Target {
    let skipped = topology.plan.steps.len() - last_targets.len();
    last_targets[step - skipped].as_mut().expect("a task has a target for each step that it feeds")
}

impl Row<'_> {
    /// The row as it entered its flow.
    fn json(&self, slots: &[Value]) -> Vec<u8> {
        match self.provenance {
            Provenance::Record(record) => record.value.unwrap_or_default().to_vec(),
            Provenance::Pane(windowing, ..) => {
                let names = windowing.key_names.iter().chain(&windowing.value_names).map(String::as_str);
                let fields = names.chain(["window_start", "window_end"]).zip(slots);
                let retraction = (self.weight == Weight::Retract).then_some(("_retraction", &Value::Bool(true)));
                let mut json = Vec::new();
                Value::write_json_object(fields.chain(retraction), &mut json);
                json
            }
        }
    }
}
