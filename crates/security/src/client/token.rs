//! Bearer tokens, and keeping one for as long as it is good.

use std::sync::Arc;

use klamm_net::BoxFuture;
use klamm_protocol::Timestamp;
use tokio::sync::Mutex;

use super::Failure;
use crate::sasl::bearer;
use crate::{Secret, World};

/// A bearer token.
#[derive(Clone, Debug)]
pub struct Token {
    pub value: Secret,
    /// Without one, the token serves one login.
    pub expiry: Option<Timestamp>,
    pub extensions: Vec<(String, Secret)>,
}

/// Gives a new token each time that it is asked.
pub trait TokenSource: Send + Sync + 'static {
    /// Safe to cancel.
    fn token(&self) -> BoxFuture<'_, Result<Token, Failure>>;
}

pub(super) struct Tokens {
    source: Box<dyn TokenSource>,
    /// For every token.
    extensions: Vec<(String, Secret)>,
    kept: Mutex<Option<Kept>>,
}

struct Kept {
    token: Token,
    renew_at: Timestamp,
}

impl Tokens {
    pub(super) fn new(source: Box<dyn TokenSource>, extensions: Vec<(String, Secret)>) -> Tokens {
        Tokens { source, extensions, kept: Mutex::default() }
    }

    /// OAUTHBEARER's message, with a token that has a fifth of its life left if one can be had.
    pub(super) async fn message(&self, world: &Arc<dyn World>) -> Result<Vec<u8>, Failure> {
        let token = self.current(world).await?;
        let mut extensions = self.extensions.clone();
        extensions.retain(|(name, _)| token.extensions.iter().all(|(own, _)| own != name));
        extensions.extend(token.extensions);
        bearer::message(&token.value, &extensions).map_err(Failure::refused)
    }

    /// For a token that was refused.
    pub(super) async fn forget(&self) {
        *self.kept.lock().await = None;
    }

    async fn current(&self, world: &Arc<dyn World>) -> Result<Token, Failure> {
        let mut kept = self.kept.lock().await;
        if let Some(kept) = kept.as_ref().filter(|kept| world.now() < kept.renew_at) {
            return Ok(kept.token.clone());
        }
        let (fetched, now) = (self.source.token().await, world.now());
        match (fetched, &*kept) {
            (Ok(token), _) => {
                let life_ms = token.expiry.map_or(0, |expiry| expiry.0.saturating_sub(now.0));
                let renew_at = Timestamp(now.0.saturating_add(life_ms / 5 * 4));
                *kept = Some(Kept { token: token.clone(), renew_at });
                Ok(token)
            }
            (Err(failure), Some(old)) if old.token.expiry > Some(now) => {
                tracing::warn!("the old token serves on, since {failure}");
                Ok(old.token.clone())
            }
            (Err(failure), _) => Err(failure),
        }
    }
}
