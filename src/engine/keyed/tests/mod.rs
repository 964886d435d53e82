mod case;
mod holder;
mod promise;
mod stored;

pub use holder::registry;

use crate::config::{Config, Environment};
use crate::plan::Input;

/// Its files are in the folder of the scenarios.
fn config(pipeline: &str) -> Config {
    let pipeline = pipeline.replace("NAMES", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios/keyed/names.csv"));
    let parsed = Config::parse(&pipeline, "pipeline", &Environment::new(), &registry(), Input::Ends);
    parsed.unwrap_or_else(|error| panic!("{error}\n{pipeline}"))
}
