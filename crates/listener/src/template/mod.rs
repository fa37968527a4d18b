//! Sending with defaults, and request/reply.
