"""The pages on which a person reads traces and labels them."""
