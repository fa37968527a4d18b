//! Validating tokens against a key set that is kept fresh.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::jwt::{Bearer, Expectations, Invalid, KeySet};
use crate::http::Location;
use crate::{ConfigError, Options, Secret, World};

const URL: &str = "sasl.oauthbearer.jwks.endpoint.url";
/// However many tokens name unknown keys, and however often a fetch fails, none starts sooner.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Validator {
    location: Location,
    max_age: Duration,
    expected: Expectations,
    /// With the time when they were fetched.
    keys: Mutex<(Arc<KeySet>, Instant)>,
    /// Held during a fetch. When the last one that a login caused began.
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

impl Validator {
    /// Blocks.
    pub(super) fn new(options: &Options, jaas: &Options) -> Result<Validator, ConfigError> {
        let own = |name: &str| format!("sasl.oauthbearer.{name}");
        options.check_class(
            &own("jwt.validator.class"),
            &["DefaultJwtValidator", "BrokerJwtValidator"],
        )?;
        let url = options.get(URL).ok_or_else(|| {
            ConfigError(format!("OAUTHBEARER needs {URL}: unsecured tokens are never accepted"))
        })?;
        for claim in ["issuer", "audience"] {
            let (expected, waiver) =
                (own(&format!("expected.{claim}")), own(&format!("allow.unverified.{claim}")));
            if options.list(&expected).is_empty() && !options.flag(&waiver) {
                return Err(ConfigError(format!("OAUTHBEARER needs {expected}, or {waiver}=true")));
            }
        }
        let expected = Expectations {
            issuer: options.get(&own("expected.issuer")).map(str::to_owned),
            audiences: options
                .list(&own("expected.audience"))
                .into_iter()
                .map(Into::into)
                .collect(),
            subject_claim: options.get(&own("sub.claim.name")).unwrap_or("sub").to_owned(),
            clock_skew: Duration::from_secs(options.number(&own("clock.skew.seconds"), 30)?),
        };
        let max_age_ms = options.number(&own("jwks.endpoint.refresh.ms"), 3_600_000)?;
        Ok(Validator {
            location: Location::new(URL, url, jaas)?,
            max_age: Duration::from_millis(max_age_ms),
            expected,
            keys: Mutex::new((Arc::default(), Instant::now())),
            last_attempt: Default::default(),
        })
    }

    pub(super) async fn load(&self, world: &Arc<dyn World>) -> Result<(), String> {
        let location = &self.location;
        let (status, text) = location.fetch(world, None).await?;
        if !status.is_success() {
            return Err(format!("{location} answered {status}"));
        }
        let keys = KeySet::parse(text.expose()).map_err(|why| format!("{location} {why}"))?;
        *self.keys.lock() = (Arc::new(keys), Instant::now());
        Ok(())
    }

    /// Fetches the keys first if they are old, and again if the token names a new one.
    pub(super) async fn validate(
        &self,
        world: &Arc<dyn World>,
        token: &Secret,
    ) -> Result<Bearer, Invalid> {
        let is_old = self.keys.lock().1.elapsed() >= self.max_age;
        // While one login waits for the fetch, the others go by the old keys.
        if is_old && let Ok(mut last_attempt) = self.last_attempt.try_lock() {
            self.refresh(world, &mut last_attempt).await;
        }
        match self.check(world, token).await {
            Err(Invalid::UnknownKey) => {
                self.refresh(world, &mut *self.last_attempt.lock().await).await;
                self.check(world, token).await
            }
            result => result,
        }
    }

    async fn refresh(&self, world: &Arc<dyn World>, last_attempt: &mut Option<Instant>) {
        if last_attempt.is_none_or(|at| at.elapsed() >= MIN_FETCH_INTERVAL.min(self.max_age)) {
            *last_attempt = Some(Instant::now());
            if let Err(why) = self.load(world).await {
                tracing::warn!("the old keys for tokens serve on, since {why}");
            }
        }
    }

    async fn check(&self, world: &Arc<dyn World>, token: &Secret) -> Result<Bearer, Invalid> {
        let (keys, expected) = (self.keys.lock().0.clone(), self.expected.clone());
        let (token, now) = (token.clone(), world.now());
        world.blocking(move || keys.validate(token.expose(), &expected, now)).await
    }
}
