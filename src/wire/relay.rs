//! A streamed reply, judged as it passes.

use super::json::{Document, Edits, Json, Malformed};
use super::sse::{Frame, Reader};
use super::{Exchange, Format, chat, messages, responses};

/// One format's rules for a stream.
pub(super) trait Events: Send {
    /// Handles an event whose data is a JSON object.
    fn event(&mut self, frame: &Frame, data: Json, exchange: &mut Exchange, out: &mut String) -> Outcome;

    /// Releases the text that is still held. `complete` is false if the reply was cut short.
    fn close(&mut self, complete: bool, exchange: &mut Exchange, out: &mut String) -> Outcome;

    /// Whether the upstream has said that the reply is over.
    fn ended(&self) -> bool;

    fn error(&mut self, message: &str, out: &mut String);
}

pub(super) type Outcome = Result<(), Malformed>;

pub struct Relay {
    reader: Reader,
    events: Box<dyn Events>,
}

impl Relay {
    pub fn new(format: Format) -> Self {
        let events: Box<dyn Events> = match format {
            Format::Chat => Box::<chat::Stream>::default(),
            Format::Messages => Box::<messages::Stream>::default(),
            Format::Responses => Box::<responses::Stream>::default(),
        };
        Self { reader: Reader::default(), events }
    }

    /// Takes the upstream's next bytes, and appends the events that may go on to `out`.
    /// After an error, call [`Self::fail`].
    pub fn push(&mut self, mut chunk: &[u8], exchange: &mut Exchange, out: &mut String) -> Outcome {
        while let Some(frame) = self.reader.next(&mut chunk)? {
            self.frame(&frame, exchange, out)?;
        }
        Ok(())
    }

    /// How many bytes wait for their event to end.
    pub fn pending(&self) -> usize {
        self.reader.pending()
    }

    /// Ends the stream where the upstream did.
    pub fn finish(&mut self, exchange: &mut Exchange, out: &mut String) -> Outcome {
        if let Some(frame) = self.reader.finish()? {
            self.frame(&frame, exchange, out)?;
        }
        if !self.events.ended() {
            return Err(Malformed("the stream ended before the reply did".into()));
        }
        self.events.close(false, exchange, out)
    }

    /// Ends the stream with an error event. A tool call that is not yet whole is never released.
    pub fn fail(&mut self, message: &str, exchange: &mut Exchange, out: &mut String) {
        // The stream is failing already, and `message` says why.
        self.events.close(false, exchange, out).ok();
        self.events.error(message, out);
    }

    fn frame(&mut self, frame: &Frame, exchange: &mut Exchange, out: &mut String) -> Outcome {
        match frame.data.trim() {
            "" => frame.pass(out),
            "[DONE]" => {
                self.events.close(true, exchange, out)?;
                frame.pass(out);
            }
            data => {
                let (document, before) = (Document::parse(data.as_bytes())?, out.len());
                if !document.root().is_object() {
                    return Err(Malformed("an event is not a JSON object".into()));
                }
                self.events.event(frame, document.root(), exchange, out)?;
                document.unambiguous().inspect_err(|_| out.truncate(before))?;
            }
        }
        Ok(())
    }
}

/// An event's type. Clients read it from the data, or else from the `event` line.
pub(super) fn kind(frame: &Frame, data: Json) -> String {
    Some(data.tag().into_owned()).filter(|tag| !tag.is_empty()).unwrap_or_else(|| frame.name().into())
}

/// The items of arrays that repeat streamed text, such as log probabilities. They wait for that text.
#[derive(Default)]
pub(super) struct Echo(Vec<String>);

impl Echo {
    /// Holds the items of `array`, and puts all that are held in their place if they may go.
    pub fn relay(&mut self, array: Json, may_go: bool, edits: &mut Edits) {
        if array.items().next().is_some() && !(may_go && self.0.is_empty()) {
            self.0.extend(array.items().map(|item| item.raw().to_owned()));
            edits.replace(array, may_go.then(|| self.take()).flatten().unwrap_or("[]".into()));
        }
    }

    /// What is held, as an array.
    pub fn take(&mut self) -> Option<String> {
        (!self.0.is_empty()).then(|| format!("[{}]", std::mem::take(&mut self.0).join(",")))
    }
}
