//! SCRAM users.

use std::collections::BTreeMap;
use std::fmt;

use klamm_protocol::messages::alter_user_scram_credentials::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_protocol::messages::describe_user_scram_credentials::{
    DescribeUserScramCredentialsResult, UserName,
};
use klamm_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest,
};
use klamm_security::sasl::Mechanism;
use klamm_security::sasl::scram::{Hash, MIN_ITERATIONS, Salted};
use klamm_security::{Secret, System, World};

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, fits};
use super::question::{Question, Reply};
use super::{Admin, Results, owned};
use crate::Error;

/// Far more than any broker takes. The password is not salted for more, since that could take hours.
const MAX_ITERATIONS: u32 = 1_000_000;

/// One of the two forms of SCRAM. It displays as `sasl.mechanism` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ScramMechanism {
    /// `SCRAM-SHA-256`.
    Sha256,
    /// `SCRAM-SHA-512`.
    Sha512,
}

impl ScramMechanism {
    fn hash(self) -> Hash {
        match self {
            ScramMechanism::Sha256 => Hash::Sha256,
            ScramMechanism::Sha512 => Hash::Sha512,
        }
    }
}

impl fmt::Display for ScramMechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Mechanism::Scram(self.hash()).fmt(f)
    }
}

/// What a cluster tells of a user's password for one mechanism.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScramCredential {
    mechanism: ScramMechanism,
    iterations: u32,
}

impl ScramCredential {
    /// The mechanism that it serves.
    pub fn mechanism(&self) -> ScramMechanism {
        self.mechanism
    }

    /// How often the password was hashed.
    pub fn iterations(&self) -> u32 {
        self.iterations
    }
}

/// A change to one user's password for one mechanism. `Debug` does not show the password.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ScramChange {
    user: String,
    mechanism: ScramMechanism,
    /// None deletes it.
    password: Option<Secret>,
    iterations: u32,
}

impl ScramChange {
    /// Gives the user this password, in place of any other. Only a salted hash of it is sent.
    pub fn set(
        user: impl Into<String>,
        mechanism: ScramMechanism,
        password: impl Into<String>,
    ) -> ScramChange {
        ScramChange {
            password: Some(password.into().into()),
            ..ScramChange::delete(user, mechanism)
        }
    }

    /// Takes the user's password away. Connections that have logged in with it stay open.
    pub fn delete(user: impl Into<String>, mechanism: ScramMechanism) -> ScramChange {
        ScramChange { user: user.into(), mechanism, password: None, iterations: MIN_ITERATIONS }
    }

    /// How often a new password is hashed, in place of 4,096. Brokers take up to 16,384.
    pub fn iterations(self, iterations: u32) -> ScramChange {
        ScramChange { iterations, ..self }
    }
}

impl Admin {
    /// Sets and deletes passwords. Each result is named by the user and the mechanism.
    ///
    /// # Cancel safety
    ///
    /// Any of the changes may still happen.
    pub async fn alter_scram_credentials(
        &self,
        changes: impl IntoIterator<Item = ScramChange>,
    ) -> Results<(String, ScramMechanism), ()> {
        let changes = Vec::from_iter(changes);
        let salt_all = || changes.into_iter().map(Prepared::new).collect();
        let prepared = self.core.run(async { tokio::task::spawn_blocking(salt_all).await }).await;
        self.perform(Alter, prepared.expect("salting does not panic")).await
    }

    /// These users' credentials. One who has none is refused with `RESOURCE_NOT_FOUND`.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_scram_credentials(
        &self,
        users: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, Vec<ScramCredential>> {
        self.perform(Describe, owned(users)).await
    }

    /// The credentials of every user who has any.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_scram_credentials(
        &self,
    ) -> Result<BTreeMap<String, Vec<ScramCredential>>, Error> {
        self.ask(List).await
    }
}

/// A change, with the salt and the salted password if it sets one.
struct Prepared(ScramChange, Option<([u8; 24], Salted)>);

impl Prepared {
    fn new(change: ScramChange) -> Prepared {
        let is_sane = (1..=MAX_ITERATIONS).contains(&change.iterations);
        let salted = change.password.as_ref().filter(|_| is_sane).map(|password| {
            let salt = System.random();
            (salt, change.mechanism.hash().salt(password, &salt, change.iterations))
        });
        Prepared(change, salted)
    }
}

impl PartialEq for Prepared {
    fn eq(&self, other: &Prepared) -> bool {
        self.0 == other.0
    }
}

struct Alter;

impl Operation for Alter {
    type Item = Prepared;
    type Key = (String, ScramMechanism);
    type Output = ();
    type Request = AlterUserScramCredentialsRequest;

    fn key(Prepared(change, _): &Prepared) -> Self::Key {
        (change.user.clone(), change.mechanism)
    }

    fn what(&self, (user, mechanism): &Self::Key) -> String {
        format!("changing the {mechanism} credential of user {user:?}")
    }

    fn check(&self, Prepared(change, salted): &Prepared) -> Result<(), &'static str> {
        match &change.password {
            Some(password) if password.expose().is_empty() => Err("the password is empty"),
            Some(_) if salted.is_none() => Err("the iterations must be from 4096 to 16384"),
            _ => fits(&change.user),
        }
    }

    fn route<'a>(&'a self, _: &'a Prepared) -> Route<'a> {
        Route::Controller
    }

    /// A request may name a user only once.
    fn switch(Prepared(change, _): &Prepared) -> bool {
        change.mechanism == ScramMechanism::Sha512
    }

    fn request(&self, items: &[&Prepared], _: i32) -> AlterUserScramCredentialsRequest {
        let mut request = AlterUserScramCredentialsRequest::default();
        for Prepared(change, salted) in items {
            let (name, mechanism) = (change.user.clone(), change.mechanism.hash() as i8);
            match salted {
                None => request.deletions.push(ScramCredentialDeletion { name, mechanism }),
                Some((salt, salted)) => request.upsertions.push(ScramCredentialUpsertion {
                    name,
                    mechanism,
                    iterations: change.iterations.cast_signed(),
                    salt: salt.to_vec().into(),
                    salted_password: salted.expose().to_vec().into(),
                }),
            }
        }
        request
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, items: &[&Prepared], response: Response<Self>) -> Answers<Self> {
        let (mechanism, results) = (items[0].0.mechanism, response.results.into_iter());
        Ok(results
            .map(|it| ((it.user, mechanism), accepted(it.error_code, it.error_message)))
            .collect())
    }
}

struct Describe;

impl Operation for Describe {
    type Item = String;
    type Key = String;
    type Output = Vec<ScramCredential>;
    type Request = DescribeUserScramCredentialsRequest;

    fn key(user: &String) -> String {
        user.clone()
    }

    fn what(&self, user: &String) -> String {
        format!("describing the SCRAM credentials of user {user:?}")
    }

    fn check(&self, user: &String) -> Result<(), &'static str> {
        fits(user)
    }

    fn route<'a>(&'a self, _: &'a String) -> Route<'a> {
        Route::Any
    }

    fn request(&self, users: &[&String], _: i32) -> DescribeUserScramCredentialsRequest {
        let users = users.iter().map(|&name| UserName { name: name.clone() });
        DescribeUserScramCredentialsRequest { users: Some(users.collect()) }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, response.error_message)?;
        Ok(response.results.into_iter().map(credentials).collect())
    }
}

struct List;

impl Question for List {
    type Request = DescribeUserScramCredentialsRequest;
    type Answer = BTreeMap<String, Vec<ScramCredential>>;

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        "listing SCRAM credentials".to_owned()
    }

    fn request(&self, _: i32) -> DescribeUserScramCredentialsRequest {
        DescribeUserScramCredentialsRequest { users: None }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Self::Answer, Fault> {
        accepted(reply.error_code, reply.error_message)?;
        reply.results.into_iter().map(credentials).map(|(user, found)| Ok((user, found?))).collect()
    }
}

fn credentials(
    result: DescribeUserScramCredentialsResult,
) -> (String, Result<Vec<ScramCredential>, Fault>) {
    let known =
        [ScramMechanism::Sha256, ScramMechanism::Sha512].into_iter().filter_map(|mechanism| {
            let info =
                result.credential_infos.iter().find(|it| it.mechanism == mechanism.hash() as i8)?;
            Some(ScramCredential { mechanism, iterations: info.iterations.cast_unsigned() })
        });
    let known = known.collect();
    (result.user, accepted(result.error_code, result.error_message).map(|()| known))
}
