//! Records with receipts.
