//! A custom aggregate: `weighted_mean(x, weight)`, here for the volume-weighted price of trades.
//!
//! ```sh
//! cargo run --example weighted_mean -- test examples/weighted_mean
//! cargo run --example weighted_mean -- run examples/weighted_mean/pipeline.yaml
//! ```

use serde::{Deserialize, Serialize};
use std::process::ExitCode;
use tidepane::{Aggregate, Error, Registry, Value};

struct WeightedMean;

/// Whole numbers, since a sum of doubles would depend on the order of its rows, and no retraction would be exact.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Sums {
    products: i128,
    weights: i128,
}

impl Sums {
    fn of([x, weight]: [Value; 2]) -> Result<Sums, Error> {
        let x = x.as_i64().ok_or("the value must be a whole number, such as a price in cents")?;
        let weight = weight.as_i64().filter(|weight| *weight >= 0).ok_or("the weight must be a whole number from 0")?;
        Ok(Sums { products: i128::from(x) * i128::from(weight), weights: weight.into() })
    }
}

impl Aggregate<2> for WeightedMean {
    type Accumulator = Sums;

    fn version(&self) -> u32 {
        1
    }

    fn add(&self, sums: &mut Sums, arguments: [Value; 2]) -> Result<(), Error> {
        self.merge(sums, &Sums::of(arguments)?)
    }

    fn merge(&self, sums: &mut Sums, other: &Sums) -> Result<(), Error> {
        sums.products = sums.products.checked_add(other.products).ok_or("the sum is too large")?;
        sums.weights += other.weights;
        Ok(())
    }

    fn finish(&self, sums: &Sums) -> Result<Value, Error> {
        Ok((sums.weights > 0).then(|| sums.products as f64 / sums.weights as f64).into())
    }

    fn can_retract(&self) -> bool {
        true
    }

    fn retract(&self, sums: &mut Sums, arguments: [Value; 2]) -> Result<(), Error> {
        let row = Sums::of(arguments)?;
        self.merge(sums, &Sums { products: -row.products, weights: -row.weights })
    }
}

fn registry() -> Registry {
    Registry::new().aggregate("weighted_mean", WeightedMean)
}

fn main() -> ExitCode {
    tidepane::main(registry())
}

#[test]
fn the_scenario_passes() {
    tidepane::assert_scenarios(&registry(), "examples/weighted_mean");
}
