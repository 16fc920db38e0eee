//! Bounded hold-back of streamed model text.
