//! Lets the sequences of one model take turns, and joins their steps.
//!
//! It has no thread of its own. Whoever needs a token runs the model, and takes the other sequences along. Their tokens
//! wait until they are asked for, so no caller ever waits for another to come.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::batch::MAX_SEQUENCES;
use crate::cache::Cache;
use crate::decoder::Decoder;
use crate::network::Fed;
use crate::sequence::{Ending, Sequence};
use crate::{Error, Result};

/// A sequence is not taken along while so many of its tokens wait.
const MAX_WAITING: usize = 8;

/// Stands for one sequence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

pub enum Event {
    Token(u32),
    Ended(Ending),
    Failed(Error),
}

struct Entry {
    /// Absent while it runs, and after it has failed.
    sequence: Option<Sequence>,
    events: VecDeque<Event>,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<Ticket, Entry>,
    tickets: u64,
    is_running: bool,
}

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
    has_run: Condvar,
}

/// The right to run the model. It is given back also after a panic.
struct Turn<'a>(&'a Scheduler);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.lock().is_running = false;
        self.0.has_run.notify_all();
    }
}

impl Scheduler {
    pub fn add(&self, sequence: Sequence) -> Ticket {
        let mut state = self.lock();
        state.tickets += 1;
        let ticket = Ticket(state.tickets);
        let entry = Entry {
            events: sequence.ending.map(Event::Ended).into_iter().collect(),
            sequence: Some(sequence),
        };
        state.entries.insert(ticket, entry);
        ticket
    }

    /// Gives the sequence's cache, unless it is running.
    pub fn remove(&self, ticket: Ticket) -> Option<Cache> {
        let entry = self.lock().entries.remove(&ticket);
        Some(entry?.sequence?.cache)
    }

    /// The next event of a sequence that has not ended. It runs the model at most once, so there may be none yet.
    pub fn poll(&self, ticket: Ticket, decoder: &Decoder) -> Option<Event> {
        let is_blocked =
            |state: &mut State| state.is_running && state.entries[&ticket].events.is_empty();
        let mut state = self
            .has_run
            .wait_while(self.lock(), is_blocked)
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(event) = state.next_event(ticket) {
            return Some(event);
        }
        let Some(mut batch) = state.take_batch(ticket, decoder) else {
            return Some(Event::Failed(Error::Request(
                "a run that this answer shared was cut short".into(),
            )));
        };
        state.is_running = true;
        drop(state);

        let _turn = Turn(self);
        let results = run(decoder, &batch);
        let events = Vec::from_iter(
            batch
                .iter_mut()
                .zip(results)
                .map(|((_, sequence), fed)| events(sequence, fed)),
        );
        let mut state = self.lock();
        for ((ticket, sequence), events) in batch.into_iter().zip(events) {
            if let Some(entry) = state.entries.get_mut(&ticket) {
                entry.sequence =
                    (!matches!(events.last(), Some(Event::Failed(_)))).then_some(sequence);
                entry.events.extend(events);
            }
        }
        state.next_event(ticket)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn next_event(&mut self, ticket: Ticket) -> Option<Event> {
        self.entries.get_mut(&ticket)?.events.pop_front()
    }

    /// A sequence, and if it only steps, others that do. They are in a fixed order, so that one plan serves all steps.
    fn take_batch(&mut self, ticket: Ticket, decoder: &Decoder) -> Option<Vec<(Ticket, Sequence)>> {
        let own = self.entries.get_mut(&ticket)?.sequence.take()?;
        let steps =
            |sequence: &Sequence| sequence.ending.is_none() && sequence.feed(decoder).is_step();
        let room = if steps(&own) { MAX_SEQUENCES - 1 } else { 0 };
        let ready = self
            .entries
            .iter_mut()
            .filter(|(_, entry)| entry.events.len() < MAX_WAITING);
        let others = ready
            .filter_map(|(&other, entry)| Some((other, entry.sequence.take_if(|own| steps(own))?)));
        let mut batch = Vec::from_iter(others.take(room).chain([(ticket, own)]));
        batch.sort_by_key(|&(ticket, _)| ticket);
        Some(batch)
    }
}

/// If a batch fails, each runs by itself, so that the error reaches only the one that caused it.
fn run(decoder: &Decoder, batch: &[(Ticket, Sequence)]) -> Vec<Result<Fed>> {
    let feeds = Vec::from_iter(batch.iter().map(|(_, sequence)| sequence.feed(decoder)));
    match (feeds.len() > 1).then(|| decoder.run_together(&feeds)) {
        Some(Ok(all)) => all.into_iter().map(Ok).collect(),
        _ => feeds.into_iter().map(|feed| decoder.run(feed)).collect(),
    }
}

fn events(sequence: &mut Sequence, fed: Result<Fed>) -> Vec<Event> {
    match fed.and_then(|fed| sequence.accept(fed)) {
        Ok(token) => token
            .map(Event::Token)
            .into_iter()
            .chain(sequence.ending.map(Event::Ended))
            .collect(),
        Err(error) => vec![Event::Failed(error)],
    }
}
