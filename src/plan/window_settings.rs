//! What `emit_empty`, `retain` and the kind of window ask of a step.

use super::Windowing;
use super::problems::Problems;
use super::spec::StepSpec;
use crate::window::WindowFn;

pub fn check(step: &StepSpec, windowing: &Windowing, problems: &mut Problems) {
    for (name, setting) in [("emit_empty", &step.emit_empty), ("retain", &step.retain)] {
        if let Some(setting) = setting {
            problems.add(&setting.span, format!("`{name}` is not built yet"), "remove it");
        }
    }
    if let (Some(window), WindowFn::Session(_), true) = (&step.window, &windowing.window, windowing.reads_retractions) {
        let fix = "give the earlier step `trigger: never`, so that each of its windows gives one final pane";
        problems.add(&window.span, "retractions into a session window are not built yet", fix);
    }
}

/// Those of them on which the meaning of stored state depends, each with its value in one spelling.
pub fn fingerprint(_: &Windowing) -> Vec<(&'static str, String)> {
    Vec::new()
}
