"""The papers' networks. Each maps unscaled [rows, features] to [rows, classes] logits."""
