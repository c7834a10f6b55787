"""Who said what of which message, and which label stands. It knows no model and reads no clock."""
