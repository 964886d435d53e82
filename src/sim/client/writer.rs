//! The transactional producer. It takes the same steps as the real one, and a trap can be set before each.

use super::consumer::Consumer;
use super::{Client, unanswered};
use crate::runtime::{GroupOffset, LogResult, Partition, Write, Writer};
use crate::sim::broker::{Message, Place, Producer, place_of};
use crate::sim::{Mishap, Point};

pub struct SimWriter {
    client: Client,
    consumer: Consumer,
    producer: Producer,
    /// Each with whether it is tracked.
    unsent: Vec<(Place, Message, bool)>,
    tracked: Vec<i64>,
    /// It doubles within a transaction, since the real writer does not wait for one batch before it sends the next.
    batch: u32,
}

impl SimWriter {
    pub fn new(client: &Client, consumer: Consumer, id: &str) -> LogResult<SimWriter> {
        let producer = client.call(|broker| Ok(broker.new_producer(id)))?;
        let batch = client.process.timing.batch;
        Ok(SimWriter { client: client.clone(), consumer, producer, unsent: Vec::new(), tracked: Vec::new(), batch })
    }

    fn deliver(&mut self, count: usize) -> LogResult<()> {
        let SimWriter { client, producer, unsent, tracked, .. } = self;
        if count == 0 {
            return Ok(());
        }
        client.call(|broker| {
            unsent.drain(..count).try_for_each(|(place, message, is_tracked)| {
                let offset = broker.produce(producer, &place, message)?;
                tracked.extend(is_tracked.then_some(offset));
                Ok(())
            })
        })
    }
}

impl Writer for SimWriter {
    fn send(&mut self, write: &Write) -> LogResult<()> {
        let own = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
        let headers = write.headers.iter().map(|&(name, value)| (name.to_owned(), own(value))).collect();
        let message = Message { key: own(write.key), value: own(write.value), headers };
        self.unsent.push((place_of(write.partition), message, write.tracked));
        if !self.client.process.scheduler.one_in(self.batch) {
            return Ok(());
        }
        self.batch = self.batch.saturating_mul(2);
        self.deliver(self.unsent.len())
    }

    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> LogResult<Vec<i64>> {
        let process = self.client.process.clone();
        self.batch = process.timing.batch;
        process.pass(Point::BeforeProof);
        let proof = self.consumer.proof_of_ownership()?;
        process.pass(Point::BeforeOffsets);
        let offsets = Vec::from_iter(offsets.iter().map(|(partition, offset)| (place_of(*partition), offset.clone())));
        // librdkafka does not send an empty list, so nothing is checked then.
        if !offsets.is_empty() {
            self.client.call(|broker| broker.add_offsets(&self.producer, &proof, offsets))?;
        }
        process.pass(Point::AfterOffsets);
        self.deliver(process.scheduler.up_to(self.unsent.len() as i64) as usize)?;
        process.pass(Point::AmidRecords);
        self.deliver(self.unsent.len())?;
        match process.pass(Point::BeforeEnd) {
            Some(Mishap::RequestLost) => return Err(unanswered()),
            Some(Mishap::RequestDelayed) => {
                self.client.broker.lock().commit_later(&self.producer);
                return Err(unanswered());
            }
            _ => self.client.call(|broker| broker.end(&self.producer, true))?,
        }
        match process.pass(Point::AfterEnd) {
            Some(Mishap::AnswerLost) => Err(unanswered()),
            _ => Ok(std::mem::take(&mut self.tracked)),
        }
    }
}
