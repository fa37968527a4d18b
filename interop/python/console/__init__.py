"""The web console in headless Chromium. `cargo xtask interop console` runs it."""
