//! TLS and SASL for both ends of a connection. Internal to Klamm.
