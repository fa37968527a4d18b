use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use klamm_client::Error;

use super::{Call, Caller, Erased, Factory, Handler, Needs, States, Unready};
use crate::header_names::TYPE_ID;
use crate::listener::{Failure, Reply};
use crate::misconfigured;

/// A handler that passes each record on to one of several, by a header that names its type.
///
/// ```
/// # use klamm_client::consumer::ConsumerRecord;
/// # use klamm_listener::listener::{ByType, Value, listen};
/// # async fn placed(_: Value<String>) {}
/// # async fn refunded(_: Value<i64>) {}
/// # async fn other(_: ConsumerRecord) {}
/// let orders = listen(ByType::new().on("placed", placed).on("refunded", refunded).fallback(other));
/// ```
#[derive(Clone)]
#[must_use]
pub struct ByType {
    header: String,
    /// The fallback has no name.
    routes: Vec<(Option<String>, Erased)>,
}

impl ByType {
    /// Goes by `__TypeId__`, in which Spring's JSON serializer puts a class name or its alias.
    pub fn new() -> ByType {
        ByType::header(TYPE_ID)
    }

    /// Goes by the header of this name.
    pub fn header(name: impl Into<String>) -> ByType {
        ByType { header: name.into(), routes: Vec::new() }
    }

    /// Handles the records whose header is exactly this.
    pub fn on<Arguments>(
        self,
        name: impl Into<String>,
        handler: impl Handler<Arguments>,
    ) -> ByType {
        self.route(Some(name.into()), handler)
    }

    /// Handles the records of any other type, or of none. Without it they are
    /// [permanent](Failure::permanent) failures.
    pub fn fallback<Arguments>(self, handler: impl Handler<Arguments>) -> ByType {
        self.route(None, handler)
    }

    fn route<Arguments, H: Handler<Arguments>>(
        mut self,
        name: Option<String>,
        handler: H,
    ) -> ByType {
        const {
            let is_plain = !H::NEEDS.batch && !H::NEEDS.failure;
            assert!(is_plain, "a handler of one type can take neither a batch nor a `Failure`");
        };
        self.routes.push((name, handler.erase()));
        self
    }

    fn bind(&self, states: &States) -> Result<Factory, Error> {
        let mut factories = Vec::new();
        for (index, (name, handler)) in self.routes.iter().enumerate() {
            if self.routes[..index].iter().any(|(earlier, _)| earlier == name) {
                let name =
                    name.as_ref().map_or("any other type".into(), |name| format!("{name:?}"));
                return Err(misconfigured(format!("it has two handlers for {name}")));
            }
            factories.push(handler.bind(states)?);
        }
        let table = Arc::new(self.clone());
        Ok(Box::new(move || {
            let callers = factories.iter().map(|factory| factory()).collect();
            Box::new(Switch { table: table.clone(), callers, chosen: 0 })
        }))
    }
}

impl Default for ByType {
    fn default() -> ByType {
        ByType::new()
    }
}

#[diagnostic::do_not_recommend]
impl Handler<ByType> for ByType {
    const NEEDS: Needs = Needs::RECORD;

    fn erase(self) -> Erased {
        let ack = self.routes.iter().any(|(_, handler)| handler.needs.ack);
        let reply = self.routes.iter().any(|(_, handler)| handler.needs.reply);
        let transaction = self.routes.iter().any(|(_, handler)| handler.needs.transaction);
        let bind = Arc::new(move |states: &States| self.bind(states));
        Erased { needs: Needs { ack, reply, transaction, ..Needs::RECORD }, bind }
    }
}

struct Switch {
    table: Arc<ByType>,
    /// One for each route.
    callers: Vec<Box<dyn Caller>>,
    chosen: usize,
}

impl Caller for Switch {
    fn begin(&mut self, call: &mut Call<'_>) -> Result<(), Unready> {
        let ByType { header, routes } = &*self.table;
        let named = call.records[0].headers().last(header).and_then(|header| header.value());
        let find = |wanted: Option<&[u8]>| {
            routes.iter().position(|(name, _)| name.as_ref().map(String::as_bytes) == wanted)
        };
        self.chosen = find(named).or_else(|| find(None)).ok_or_else(|| {
            Unready::Failed(Failure::permanent(match named {
                Some(name) => format!("no handler takes the type \"{}\"", name.escape_ascii()),
                None => format!("the record has no {header} header, and there is no fallback"),
            }))
        })?;
        self.callers[self.chosen].begin(call)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Reply>, Failure>> {
        self.callers[self.chosen].poll(cx)
    }

    fn abandon(&mut self) {
        self.callers[self.chosen].abandon();
    }
}

impl fmt::Debug for ByType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByType").field("header", &self.header).finish_non_exhaustive()
    }
}
