//! The checks that let a step refuse a row before any of its aggregates or windows has changed.

use super::group::Contribution;
use super::panes::samples;
use crate::aggregate::Accumulator;
use crate::model::{Rejection, Value};
use crate::plan::Windowing;

impl Windowing {
    /// Whether [`admit`](Windowing::admit) can refuse a row.
    pub(super) fn can_refuse(&self) -> bool {
        self.aggregators.iter().any(|aggregator| aggregator.can_refuse())
    }

    /// Lets users' aggregates try a row by itself, while its record is still at hand for a dead letter.
    #[inline]
    pub(super) fn vet(&self, mut arguments: &[Value]) -> Result<(), Rejection> {
        for aggregator in &self.aggregators {
            let own;
            (own, arguments) = arguments.split_at(aggregator.arity());
            aggregator.vet(own)?;
        }
        Ok(())
    }

    /// Checks that every accumulator can take the row, before any does.
    #[inline]
    pub(super) fn admit(&self, accumulators: &[Accumulator], row: &Contribution) -> Result<(), Rejection> {
        let accumulators = self.aggregators.iter().zip(accumulators);
        accumulators.zip(samples(self, row)).try_for_each(|((each, held), sample)| each.admits(held, &sample))
    }
}
