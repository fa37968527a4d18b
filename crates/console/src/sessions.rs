//! Who is signed in. Each session has a client of its own, while its pages are asking.

use std::cell::RefCell;
use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use hyper::StatusCode;
use subtle::ConstantTimeEq;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::link::Link;
use crate::login::Identity;
use crate::problem::{Problem, Result};

const MAX_SESSIONS: usize = 64;
/// One more ends that user's stalest, so that forgotten tabs do not take all the places.
const MAX_SESSIONS_OF_A_USER: usize = 8;
/// After this long without a call, a session's client is closed until the next.
const LINK_IDLE: Duration = Duration::from_mins(1);
const SESSION_IDLE: Duration = Duration::from_mins(30);
const SESSION_LIFE: Duration = Duration::from_hours(12);

struct Session {
    token: String,
    identity: Identity,
    link: Option<Rc<Link>>,
    started: Instant,
    used: Instant,
}

impl Session {
    fn end(&self) -> Instant {
        (self.used + SESSION_IDLE).min(self.started + SESSION_LIFE)
    }

    fn has(&self, token: &str) -> bool {
        self.token.as_bytes().ct_eq(token.as_bytes()).into()
    }
}

#[derive(Default)]
pub(crate) struct Sessions {
    all: RefCell<Vec<Session>>,
    changed: Notify,
}

impl Sessions {
    /// Gives the new session's token.
    pub(crate) fn begin(&self, identity: Identity) -> Result<String> {
        let mut all = self.all.borrow_mut();
        all.sort_by_key(|session| session.used);
        let own =
            Vec::from_iter((0..all.len()).filter(|&i| all[i].identity.owner == identity.owner));
        if own.len() >= MAX_SESSIONS_OF_A_USER {
            all.remove(own[0]);
        }
        if all.len() >= MAX_SESSIONS {
            let why = format!("the console has its {MAX_SESSIONS} sessions; try again later");
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, why));
        }
        let mut token = String::new();
        for byte in rand::random::<[u8; 32]>() {
            let _ = write!(token, "{byte:02x}");
        }
        let now = Instant::now();
        all.push(Session { token: token.clone(), identity, link: None, started: now, used: now });
        self.changed.notify_one();
        Ok(token)
    }

    pub(crate) fn end(&self, token: &str) {
        self.all.borrow_mut().retain(|session| !session.has(token));
    }

    /// Who is signed in with this token.
    pub(crate) fn name(&self, token: &str) -> Option<String> {
        let all = self.all.borrow();
        Some(all.iter().find(|session| session.has(token))?.identity.name.clone())
    }

    /// The session's way to the cluster.
    pub(crate) fn link(&self, token: &str) -> Result<Rc<Link>> {
        let mut all = self.all.borrow_mut();
        let session = all.iter_mut().find(|session| session.has(token));
        let session = session.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "sign in"))?;
        session.used = Instant::now();
        if let Some(link) = &session.link {
            return Ok(link.clone());
        }
        let link = Rc::new(Link::new(session.identity.builder.clone().build()?));
        self.changed.notify_one();
        Ok(session.link.insert(link).clone())
    }

    /// Closes idle clients and ends old sessions, for ever.
    pub(crate) async fn sweep(&self) {
        loop {
            match self.expire(Instant::now()) {
                Some(next) => _ = timeout_at(next, self.changed.notified()).await,
                None => self.changed.notified().await,
            }
        }
    }

    /// Gives the time at which there may be more to do.
    fn expire(&self, now: Instant) -> Option<Instant> {
        let mut all = self.all.borrow_mut();
        all.retain(|session| session.end() > now);
        let next = all.iter_mut().map(|session| {
            let idle = session.used + LINK_IDLE;
            session.link.take_if(|_| idle <= now);
            if session.link.is_some() { idle.min(session.end()) } else { session.end() }
        });
        next.min()
    }
}

#[cfg(test)]
mod tests {
    use klamm_client::Client;
    use tokio::time::sleep;

    use super::*;

    /// Its client is never asked for anything, and so never connects.
    fn user(name: &str) -> Identity {
        let builder = Client::builder().bootstrap_servers("127.0.0.1:1");
        Identity { builder, name: name.into(), owner: name.into() }
    }

    #[test]
    fn one_user_cannot_take_the_places_of_others() {
        let sessions = Sessions::default();
        let ann = sessions.begin(user("ann")).unwrap();
        let bobs = Vec::from_iter((0..100).map(|_| sessions.begin(user("bob")).unwrap()));
        let live = Vec::from_iter(bobs.iter().filter(|token| sessions.name(token).is_some()));
        assert_eq!(live, Vec::from_iter(&bobs[92..]));
        let admitted = (0..100).filter(|n| sessions.begin(user(&n.to_string())).is_ok()).count();
        assert_eq!(admitted, MAX_SESSIONS - 9);
        assert_eq!(sessions.name(&ann).unwrap(), "ann");
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_client_is_closed_and_an_old_session_ends() {
        let sessions = Sessions::default();
        let visit = async {
            let [idle, busy] = ["ann", "bob"].map(|name| sessions.begin(user(name)).unwrap());
            let link = Rc::downgrade(&sessions.link(&idle).unwrap());
            sleep(LINK_IDLE / 2).await;
            assert!(link.upgrade().is_some());
            sleep(LINK_IDLE).await;
            assert!(link.upgrade().is_none() && sessions.name(&idle).is_some());
            for _ in 0..36 {
                sessions.link(&busy).unwrap();
                sleep(Duration::from_mins(20)).await;
            }
            assert_eq!([sessions.name(&idle), sessions.name(&busy)], [None, None]);
            assert_eq!(sessions.expire(Instant::now()), None);
        };
        tokio::select! {
            () = sessions.sweep() => unreachable!(),
            () = visit => {}
        }
    }
}
