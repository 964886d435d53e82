//! The transactional producer. It takes the same steps as the real one, and a trap can be set before each.

use super::consumer::Consumer;
use super::{Client, unanswered};
use crate::runtime::{GroupOffset, LogError, LogResult, Partition, Write, Writer};
use crate::sim::broker::{Message, Place, Producer, Rejection, place_of};
use crate::sim::{Mishap, Point, Strike};

/// How often a transaction that a rebalance has spoilt is sent again.
const RESENDS: usize = 3;

pub struct SimWriter {
    client: Client,
    consumer: Consumer,
    producer: Producer,
    /// Of the open transaction, each with whether it is tracked.
    writes: Vec<(Place, Message, bool)>,
    delivered: usize,
    tracked: Vec<i64>,
    /// It doubles within a transaction, since the real writer does not wait for one batch before it sends the next.
    batch: u32,
}

impl SimWriter {
    pub fn new(client: &Client, consumer: Consumer, id: &str) -> LogResult<SimWriter> {
        let (producer, batch) = (client.call(|broker| Ok(broker.new_producer(id)))?, client.process.timing.batch);
        let (client, writes, tracked) = (client.clone(), Vec::new(), Vec::new());
        Ok(SimWriter { client, consumer, producer, writes, delivered: 0, tracked, batch })
    }

    fn deliver_to(&mut self, end: usize) -> LogResult<()> {
        let SimWriter { client, producer, writes, delivered, tracked, .. } = self;
        if end <= *delivered {
            return Ok(());
        }
        client.call(|broker| {
            writes[std::mem::replace(delivered, end)..end].iter().try_for_each(|(place, message, is_tracked)| {
                let offset = broker.produce(producer, place, message.clone())?;
                tracked.extend(is_tracked.then_some(offset));
                Ok(())
            })
        })
    }

    /// The real writer delivers all its records first. The trait does not promise that, so here some may come after.
    fn send_offsets(&mut self, offsets: &[(Place, GroupOffset)]) -> LogResult<()> {
        let (process, all) = (self.client.process.clone(), self.writes.len());
        for _ in 0..=RESENDS {
            let records_go_first = process.scheduler.one_in(2);
            self.deliver_to(process.scheduler.pick(&[0, 0, all / 2]))?;
            process.pass(Point::AmidRecords);
            self.deliver_to(if records_go_first { all } else { 0 })?;
            process.pass(Point::BeforeProof);
            let proof = self.consumer.proof_of_ownership()?;
            process.pass(Point::BeforeOffsets);
            // librdkafka does not send an empty list, so nothing is checked then.
            if offsets.is_empty() {
                return Ok(());
            }
            match self.client.call(|broker| broker.add_offsets(&self.producer, Some(&proof), offsets))? {
                Ok(()) => return Ok(()),
                // One that is too large to have been kept is not sent again.
                Err(Rejection::OldGeneration) if !process.scheduler.one_in(4) => {
                    process.scheduler.strike(Strike::TransactionResent);
                    self.client.call(|broker| broker.end(&self.producer, false))?;
                    (self.delivered, self.tracked) = (0, Vec::new());
                }
                Err(_) => break,
            }
        }
        Err(LogError::Unavailable("the group refuses these offsets".into()))
    }
}

impl Writer for SimWriter {
    fn send(&mut self, write: &Write) -> LogResult<()> {
        let own = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
        let headers = write.headers.iter().map(|&(name, value)| (name.to_owned(), own(value))).collect();
        let message = Message { key: own(write.key), value: own(write.value), headers };
        self.writes.push((place_of(write.partition), message, write.tracked));
        if !self.client.process.scheduler.one_in(self.batch) {
            return Ok(());
        }
        self.batch = self.batch.saturating_mul(2);
        self.deliver_to(self.writes.len())
    }

    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> LogResult<Vec<i64>> {
        let process = self.client.process.clone();
        process.pass(Point::BeforeRecords);
        self.send_offsets(&Vec::from_iter(offsets.iter().map(|(at, offset)| (place_of(*at), offset.clone()))))?;
        process.pass(Point::AfterOffsets);
        self.deliver_to(self.writes.len())?;
        match process.pass(Point::BeforeEnd) {
            Some(Mishap::RequestLost) => return Err(unanswered()),
            Some(Mishap::RequestDelayed) => {
                self.client.broker.lock().commit_later(&self.producer);
                return Err(unanswered());
            }
            _ => self.client.call(|broker| broker.end(&self.producer, true))?,
        }
        (self.writes, self.delivered, self.batch) = (Vec::new(), 0, process.timing.batch);
        match process.pass(Point::AfterEnd) {
            Some(Mishap::AnswerLost) => Err(unanswered()),
            _ => Ok(std::mem::take(&mut self.tracked)),
        }
    }
}
