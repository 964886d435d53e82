//! Fires what is due in a task's windowed steps, and takes their panes on to the next steps.

use super::{Task, windows, windows_mut};
use crate::engine::flow::{Downstream, Provenance, Row};
use crate::engine::panes::{Fired, FiredRow};
use crate::engine::result::bounds;
use crate::engine::windows::Surroundings;
use crate::engine::{Output, Part};
use crate::model::{Key, Origin, Time, Value, Weight};
use crate::plan::{Operator, Plan, Stage, StepId, Upstream};

/// The most cells that fire before the driver has a turn.
const BUDGET: usize = 1024;

/// A windowed step whose state is in this task.
#[derive(Debug)]
pub struct LocalStep {
    pub step: StepId,
    /// The local step that it reads, unless it reads the task's input.
    after: Option<StepId>,
    operators: Vec<Operator>,
    slots: Vec<Value>,
}

impl LocalStep {
    pub fn new(plan: &Plan, stage: &Stage, step: StepId) -> LocalStep {
        let windowing = plan.windowing(step);
        let after = match windowing.upstreams[..] {
            [Upstream::Step(upstream)] if stage.steps.contains(&upstream) => Some(upstream),
            _ => None,
        };
        let slots = vec![Value::Null; windowing.flow.width];
        LocalStep { step, after, operators: windowing.flow.operators.clone(), slots }
    }

    /// Sends on what has fired, under the watermark that the next steps have had so far.
    fn send(&mut self, fired: &mut Fired, watermark: Time, downstream: &mut Downstream) {
        let windowing = downstream.topology.plan.windowing(self.step);
        let (key_fields, value_fields) = (windowing.key_names.len(), windowing.value_names.len());
        let part = Part::Step(self.step);
        downstream.output.tally[part].pane_errors += fired.evaluator.errors.len() as u64;
        if let Some(error) = fired.evaluator.errors.drain(..).next() {
            downstream.output.pane_errors.entry(self.step).or_insert(error);
        }

        let mut values = fired.values.drain(..);
        let mut starts_bundle = true;
        for FiredRow { key, window, pane, weight, fields, ends_bundle } in fired.rows.drain(..) {
            let (key_slots, rest) = self.slots.split_at_mut(key_fields);
            // The evaluator has already reported a key that cannot be read.
            let _ = Key::read_fields(key.as_bytes(), key_slots);
            for (at, value) in values.by_ref().take(fields).enumerate().filter(|(at, _)| *at < value_fields) {
                rest[at] = value;
            }
            let time = window.pane_time();
            [rest[value_fields], rest[value_fields + 1]] = bounds(window);
            rest[value_fields + 2] = if window.is_global() { Value::Null } else { Value::Time(time) };

            let counts = &mut downstream.output.tally[part];
            match weight {
                Weight::Add => counts.panes[pane.timing as usize] += 1,
                Weight::Retract => counts.retractions += 1,
            }
            let alone = starts_bundle && ends_bundle;
            let provenance = Provenance::Pane(windowing, window, pane);
            let row =
                Row { time, weight, watermark, earned_watermark: watermark, origin: Origin::NONE, alone, provenance };
            downstream.push(&mut self.operators, &mut self.slots, &row);
            if ends_bundle && !alone {
                downstream.end_bundle(&mut self.operators, &self.slots, &row);
            }
            starts_bundle = ends_bundle;
        }
    }
}

impl Task {
    /// Goes on with what is due. Afterwards every pane that has fired is in `output` or in a later step.
    #[inline]
    pub fn work(&mut self, output: &mut Output) {
        if self.busy && self.survey() {
            return;
        }
        let input_watermark = self.watermark();
        let Task { topology, id, targets, local_steps, journal, .. } = self;
        let (plan, clock) = (&topology.plan, self.clock);
        let mut budget = BUDGET;
        if self.deadlines_due {
            for local in local_steps.iter() {
                windows_mut(targets, local.step).fire_deadlines(&mut budget, Surroundings { plan, clock, journal });
            }
            self.deadlines_due = budget == 0;
        }
        for local in local_steps {
            let watermark = local.after.map_or(input_watermark, |upstream| windows(targets, upstream).handed_on);
            let (earlier, later) = targets.split_at_mut(local.step + 1);
            let windows = windows_mut(earlier, local.step);
            if budget > 0 {
                windows.follow_watermark(watermark, &mut budget, Surroundings { plan, clock, journal });
            }
            if !windows.fired.rows.is_empty() || !windows.fired.evaluator.errors.is_empty() {
                let mut downstream = Downstream { topology, task: *id, clock, targets: later, journal, output };
                local.send(&mut windows.fired, windows.handed_on, &mut downstream);
            }
            if budget > 0 {
                windows.hand_on();
            }
        }
        // A task that was busy may have had no cell left, and only now hands its watermark on.
        self.changed |= self.busy || budget < BUDGET;
        self.busy = budget == 0;
    }
}
