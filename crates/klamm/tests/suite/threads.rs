//! Which types may cross threads. A private field can take that away, and then this fails to compile.

use klamm::admin::Admin;
use klamm::consumer::{Consumer, ConsumerBuilder, ConsumerHandle, ConsumerRecord};
use klamm::producer::{
    Delivery, Producer, ProducerBuilder, SendError, Transaction, TransactionError,
    TransactionalProducer,
};
use klamm::{Client, Error};

const _: () = {
    const fn shared<T: Send + Sync + 'static>() {}
    const fn sent<T: Send + 'static>() {}

    shared::<(Client, Admin, Error, SendError, TransactionError)>();
    shared::<(Producer<String, String>, Delivery, ConsumerHandle, ConsumerRecord)>();
    shared::<(TransactionalProducer<String, String>, Transaction<String, String>)>();
    sent::<(Consumer, ConsumerBuilder, ProducerBuilder<String, String>)>();
};
