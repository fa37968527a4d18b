//! Authenticating the peers of the controller listener.

use bytes::{Bytes, BytesMut};
use klamm_cluster::metadata::Image;
use klamm_cluster::metadata::record::ScramRecord;
use klamm_net::BoxFuture;
use klamm_protocol::wire::Reader;
use klamm_protocol::{RequestHeader, Uuid};
use klamm_security::sasl::scram::{Credential, Hash};
use klamm_security::server::Backend;

use super::node::Node;
use super::server::api_versions;

/// What the metadata knows of a user's password.
pub fn scram_credential(image: &Image, user: &str, hash: Hash) -> Option<Credential> {
    credential(image.scram_users().get(user, hash as i8)?)
}

/// The same of the first user that has one, if that is among the first hundred.
pub fn any_scram_credential(image: &Image, hash: Hash) -> Option<Credential> {
    credential(image.scram_users().iter().take(100).find(|it| it.mechanism == hash as i8)?)
}

fn credential(record: &ScramRecord) -> Option<Credential> {
    Some(Credential {
        salt: record.salt.0.clone(),
        iterations: record.iterations.try_into().ok()?,
        stored_key: record.stored_key.0.clone(),
        server_key: record.server_key.0.clone(),
    })
}

impl Backend for Node {
    fn credential(&self, user: &str, hash: Hash) -> Option<Credential> {
        scram_credential(&self.images.borrow(), user, hash)
    }

    fn any_credential(&self, hash: Hash) -> Option<Credential> {
        any_scram_credential(&self.images.borrow(), hash)
    }

    fn cluster_id(&self) -> Uuid {
        self.identity().cluster_id
    }

    fn api_versions(&self, request: Bytes) -> BoxFuture<'_, Option<BytesMut>> {
        let reply = RequestHeader::decode(&mut Reader::new(&request)).ok().map(api_versions);
        Box::pin(async { reply })
    }
}
